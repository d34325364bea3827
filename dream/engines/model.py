"""The model engine: a summariser for each session, one author for each batch, and a reviewer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

from brain.errors import Finding
from brain.formats import layout
from brain.formats.scope import Audience
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.settings import Settings
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK
from brain.wiki import claims, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream import prompts
from dream.agent.logic_tools import LogicTools
from dream.agent.reading import list_observations, outline, skim, summary_of
from dream.agent.stage_editor import StageEditor
from dream.agent.write_args import Closing, Move, NewClaim, NewPage, Revision, Writes
from dream.agent.write_tools import Refusal, WriteTools
from dream.backlog import BacklogFilter, PendingSession
from dream.brief import audiences_with_upkeep, brief_for, standing_instructions, upkeep_tasks
from dream.code_changes import is_code_report, outdated_tasks
from dream.connectors import Probes
from dream.engines.base import FINDINGS_SHOWN, Reviewer, batch_characters, in_parallel, write_and_repair
from dream.review.cases import Case, Excerpt, case_of, format_cases
from dream.review.verdicts import Verdict
from dream.stage import Stage
from dream.summarise import Report, Task, summarise, task_for
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent, ask_structured
from sandbox.agent.model import ContextOverflowError, Model, ModelError, Tool
from sandbox.agent.tools import tool
from sandbox.agent.trace import Trace
from sandbox.exploring.read_tools import read_tools
from sandbox.memory_agent import recall_tool

MAX_SESSIONS = 60
_MIN_OUTLINE, _MAX_OUTLINE = 8_000, 60_000


@dataclass(frozen=True, slots=True)
class ModelEngine:
    name: str
    model: Model
    summariser: Model
    reviewer: Reviewer
    budget: Budget
    trace: Trace
    settings: Settings

    def audiences_with_upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        return audiences_with_upkeep(tree)

    def batch(
        self, tree: Tree, selection: BacklogFilter, backlog: Sequence[SessionInfo]
    ) -> list[PendingSession]:
        return selection.batch(tree, backlog, batch_characters(self.settings), MAX_SESSIONS)

    def summarise(
        self, git: Git, batch: Sequence[PendingSession], progress: Progress
    ) -> Mapping[str, Exception]:
        with Tree.at_head(git, progress) as tree:
            reports = self.reports(tree, batch, progress)
        return {pending.id: result for pending, result in reports if isinstance(result, Exception)}

    def reports(
        self, tree: Tree, batch: Sequence[PendingSession], progress: Progress
    ) -> list[tuple[PendingSession, Report | ModelError]]:
        def attempt(task: Task) -> Report | ModelError:
            try:
                return summarise(task, self.summariser, self.budget, self.trace)
            except ModelError as error:
                return error

        owner_instructions = standing_instructions(tree)
        # The brief gives a report on the code in full, so it needs no summary.
        read = [pending for pending in batch if not is_code_report(tree, pending)]
        tasks = [task_for(tree, pending, owner_instructions) for pending in read]
        results = in_parallel(attempt, tasks, self.settings.number("dream.parallel"), "Summarising", progress)
        by_session = dict(zip(read, results, strict=True))
        return [(pending, by_session.get(pending, Report("Code that is gone", [], []))) for pending in batch]

    def begin(self, tree: Tree, batch: Sequence[PendingSession]) -> Stage:
        return Stage.begin(tree, self.name, batch, needs_review=True)

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        with (
            Tree.at_head(git, progress) as tree,
            Workspace(git.root, audience=stage.audience) as workspace,
            Probes(self.settings, git.root, stage.home, stage.audience) as probes,
        ):
            editor = StageEditor(tree, stage)
            recall = recall_tool(workspace, editor.visible, self.model, self.budget, self.trace)
            author = _Author(self, editor, [recall, *probes.tools()], progress)
            write_and_repair(git, author, self.reviewer, stage, progress)
            return [_left_out(item, reason) for item, reason in stage.refused.items()]


class _Author:
    def __init__(
        self, engine: ModelEngine, editor: StageEditor, extra_tools: Sequence[Tool], progress: Progress
    ) -> None:
        self._engine, self._editor, self._progress = engine, editor, progress
        self._writing = WriteTools(editor)
        self._done = False
        self._shown: set[str] = set()
        """The wiki lines, other than headings, that the author's first message already showed."""
        self._tools = [
            tool(self.write_wiki, name="write"),
            tool(self.skim),
            *read_tools(editor.visible, editor.lock),
            *LogicTools(editor).tools(),
            *extra_tools,
        ]
        self._stage = editor.stage

    def write_wiki(
        self,
        pages: list[NewPage] | None = None,
        claims: list[NewClaim] | None = None,
        revise: list[Revision] | None = None,
        close: list[Closing] | None = None,
        move: list[Move] | None = None,
        done: Annotated[bool, "True on your last call. What is refused then comes back later."] = False,
    ) -> str:
        """Write to the wiki, in the order of these arguments. Each item is checked against its evidence."""
        report = self._writing.write(Writes(pages, None, claims, revise, close, move))
        self._done |= done
        self._stage.refused |= {self._as_json(refusal): refusal.reason for refusal in self._writing.refused}
        return report

    def skim(self, names: Annotated[list[str], "Pages, or sessions' handles."]) -> str:
        """A page's current claims that you were not shown, or a session's digest. Far shorter than `read`."""
        lines = "\n\n".join(skim(self._editor.visible, name) for name in names).split("\n")
        return "\n".join(line for line in lines if line not in self._shown)

    def write(self) -> None:
        tree, batch = self._editor.visible, self._editor.stage.sessions
        already_changed = [path for path in tree.change if layout.is_page(path)]
        reports = []
        for pending, report in self._engine.reports(tree, batch, self._progress):
            if isinstance(report, ModelError):
                raise report
            reports.append((pending, report))
        summaries = [
            summary_of(tree, pending.path, session, report)
            for pending, report in reports
            if (session := tree.session(pending.path))
        ]
        self._writing.write(Writes(summaries=summaries))
        observed = "\n".join(list_observations(self._editor, reports))
        if not (self._editor.observations or outdated_tasks(tree, batch) or upkeep_tasks(tree)):
            return
        info = sessions.by_path(tree, batch[0].path) if batch else None
        wiki = outline(tree, info.project if info else None, observed, outline_size(len(observed)))
        self._shown = {line for line in wiki.split("\n") if not line.startswith("#")}
        self._progress("Writing pages", 0, None)
        self._run(
            brief_for(tree, batch, list_sessions=False),
            f"## The wiki now\n\n{wiki}",
            f"An interrupted run already changed: {', '.join(already_changed)}." if already_changed else "",
            f"## Observations, oldest first\n\n{observed or 'None.'}",
        )

    def repair(self, findings: Sequence[Finding]) -> bool:
        """Repair in a fresh context, which costs far less than the author's.

        Summaries are not worth a call.
        """
        tree = self._editor.visible
        findings = [finding for finding in findings if not layout.is_summary(finding.file)][:FINDINGS_SHOWN]
        if not (findings or self._stage.refused):
            return False
        self._progress("Repairing", 0, None)
        self._shown = set()
        named = filter(
            None,
            (
                claims.get(tree, claim_id)
                for claim_id in dict.fromkeys(finding.claim or "" for finding in findings)
            ),
        )
        cases = [replace(case_of(tree, stored), doubts=()) for stored in named]
        refused = "\n".join(map("\n  ".join, list(self._stage.refused.items())[:FINDINGS_SHOWN]))
        self._run(
            prompts.prompt("repair", findings="\n".join(map(str, findings))),
            f"The claims with their evidence:\n{format_cases(cases)}" if cases else "",
            f"These writes were refused. Send each again, mended, or leave it:\n{refused}" if refused else "",
        )
        return True

    def _as_json(self, refusal: Refusal) -> str:
        """The refused item as JSON, with quotes for observation names, which a fresh context lacks."""
        tree, item = (
            self._editor.visible,
            {key: value for key, value in asdict(refusal.item).items() if value},
        )
        quotes = [
            {"session": sessions.short_id(tree, info.id), "turn": citation.turn, "quote": citation.quote}
            for name in item.pop("observations", ())
            for citation in self._editor.observations.get(name, ())
            if (info := sessions.by_path(tree, citation.path))
        ]
        if quotes:
            item["evidence"] = [*item.get("evidence", ()), *quotes]
        return json.dumps(item, ensure_ascii=False)

    def _run(self, *parts: str) -> None:
        def is_done() -> bool:
            if not self._done:
                # The model is about to read these refusals, and can fix them itself.
                self._stage.refused = {}
            return self._done

        engine, self._done, self._stage.refused = self._engine, False, {}
        agent = Agent(engine.model, system_prompt(), self._tools, engine.budget, engine.trace, "dream")
        agent.run("\n\n".join(filter(None, (DREAM_MARK, *parts))), until=is_done)


def outline_size(observed: float) -> int:
    """How many characters of the wiki to show with `observed` characters of observations."""
    return int(min(_MIN_OUTLINE + 2 * observed, _MAX_OUTLINE))


def system_prompt() -> str:
    return f"{prompts.guide()}\n\n{prompts.prompt('author')}"


def _left_out(item: str, reason: str) -> Finding:
    fields = json.loads(item)
    about = fields.get("text") or fields.get("id") or fields.get("title", "")
    return Finding(layout.KNOWLEDGE_INDEX, 1, "refused", f"{about[:80]!r}: {reason}", "")


@dataclass(frozen=True, slots=True)
class Verdicts:
    verdicts: list[Verdict]


def _control(case_id: str, claim: str, speaker: str, quote: str) -> Case:
    return Case(case_id, claim, None, {}, (Excerpt(speaker, None, (quote,), quote, None),), ())


# False claims of the kinds that the heuristics catch. A model that passes one may not overrule the
# heuristics.
CONTROLS = (
    _control(
        "k7w2m9x4qa", "Mara moved the backup to Fridays.", "Mara", "I did not move the backup to Fridays."
    ),
    _control("p3d8r5t1zc", "Mara plays the cello.", "Idris", "I play the cello, and Mara comes to listen."),
)
_FAILED_CONTROL = "The reviewer passed a false control claim, so it cannot overrule this:"


def _review_prompt() -> str:
    return prompts.prompt("review", answer="Give a verdict for every claim.")


def review_with_model(cases: Sequence[Case], model: Model, budget: Budget, trace: Trace) -> list[Verdict]:
    doubts = {case.id: case.doubts for case in cases if case.doubts}
    shown = [CONTROLS[0], *cases, CONTROLS[1]] if doubts else cases
    try:
        answer = ask_structured(
            Verdicts, model, _review_prompt(), f"{DREAM_MARK}\n{format_cases(shown)}", budget, trace, "review"
        )
    except ContextOverflowError:
        if len(cases) == 1:
            raise
        return review_with_model(cases[: len(cases) // 2], model, budget, trace)
    refused = {verdict.id for verdict in answer.verdicts if not verdict.supported}
    if all(control.id in refused for control in CONTROLS):
        return answer.verdicts
    verdicts = answer.verdicts
    passed = {verdict.id for verdict in verdicts if verdict.supported}
    if any(control.id in passed for control in CONTROLS):
        # This reviewer cannot clear a doubted claim, so refuse any that it skipped without asking again.
        verdicts = [
            *verdicts,
            *(Verdict(claim_id, True, True) for claim_id in doubts if claim_id not in passed | refused),
        ]
    return [
        replace(verdict, supported=False, reason=f"{_FAILED_CONTROL} {' '.join(doubts[verdict.id])}")
        if verdict.id in doubts and verdict.supported
        else verdict
        for verdict in verdicts
    ]
