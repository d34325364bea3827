"""A model as Dream's author and reviewer: one agent that writes, and bounded subagents."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from brain import Memory
from brain.formats import layout
from brain.progress import Progress, silent
from brain.settings import Settings
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK
from brain.wiki.tree import Tree
from dream import prompts
from dream.agent.logic_tools import LogicTools
from dream.agent.workbench import Workbench
from dream.agent.write_tools import WriteTools
from dream.brief import brief_for, instructions
from dream.connectors import Probes
from dream.orient import Waiting
from dream.review.cases import Case, packet
from dream.review.verdicts import Verdict
from dream.staging import landing
from dream.staging.stage import Stage
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent, delegated
from sandbox.agent.model import Model
from sandbox.agent.tools import Tool, tool
from sandbox.agent.trace import Trace
from sandbox.exploring.paging import session_page
from sandbox.exploring.read_tools import read_tools
from sandbox.memory_agent import recall_tool

_SUMMARY_STEPS = 12
_REVIEW_STEPS = 4


@dataclass(frozen=True, slots=True)
class ModelEngine:
    name: str
    model: Model
    reviewer: Model
    budget: Budget
    trace: Trace
    settings: Settings

    @property
    def reviews(self) -> bool:
        return True

    def staged_paths(self, tree: Tree, batch: Sequence[Waiting]) -> list[str]:
        """None: the tools read the memory itself."""
        return []

    @contextlib.contextmanager
    def author(self, git: Git, stage: Stage, progress: Progress) -> Iterator["_Author"]:
        with (
            Tree.at_head(git, progress) as tree,
            Memory.open(git.root) as memory,
            Probes(self.settings, git.root, stage.home) as probes,
        ):
            recall = recall_tool(memory, tree, self.model, self.budget, self.trace)
            yield _Author(self, Workbench(tree, stage), [recall, *probes.tools()], progress)

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        given: dict[str, Verdict] = {}

        def give_verdicts(verdicts: list[Verdict]) -> str:
            """Give your verdict on each claim."""
            given.update((verdict.id, verdict) for verdict in verdicts)
            missing = [case.id for case in cases if case.id not in given]
            return (
                f"Still missing: {', '.join(missing)}."
                if missing
                else "All are in. Reply with the word done."
            )

        system = prompts.prompt("review", answer="Call `give_verdicts` with a verdict for every claim.")
        budget = self.budget.child(steps=_REVIEW_STEPS)
        Agent(self.reviewer, system, [tool(give_verdicts)], budget, self.trace, "review").run(packet(cases))
        return [given[case.id] for case in cases if case.id in given]


class _Author:
    def __init__(
        self, engine: ModelEngine, bench: Workbench, further: Sequence[Tool], progress: Progress
    ) -> None:
        self._engine, self._bench, self._progress = engine, bench, progress
        self._writing = WriteTools(bench)
        self._reading = read_tools(bench.tree, bench.guard)
        own = [self._writing.summary_tool(bench.stage.sessions), tool(self.check)]
        tools = [*self._reading, *self._writing.tools(), *LogicTools(bench).tools(), *own, *further]
        self._agent = Agent(engine.model, prompts.skill_body(), tools, engine.budget, engine.trace, "dream")

    def write(self) -> None:
        tree, batch = self._bench.tree, self._bench.stage.sessions
        resumed = [path for path in tree.change if not layout.is_transcript(path)]
        leads = self._summarise_all(
            [each for each in batch if layout.summary_of(each.path) not in tree.change]
        )
        self._progress("Writing pages", 0, None)
        parts = [DREAM_MARK, brief_for(tree, batch)]
        if leads:
            parts += [
                "## Leads\n\nOther agents have summarised these. Read a session before you cite it.",
                *leads,
            ]
        if resumed:
            parts.append(f"## So far\n\nAn interrupted run already changed: {', '.join(resumed)}.")
        self._agent.run("\n\n".join(parts))

    def repair(self, findings: str) -> None:
        self._agent.run(findings)

    def _summarise_all(self, batch: Sequence[Waiting]) -> list[str]:
        """What each session's summariser found worth keeping."""
        leads = []
        pool = ThreadPoolExecutor(max(self._engine.settings.number("dream.parallel"), 1))
        try:
            for done, lead in enumerate(pool.map(self._summarise, batch), 1):
                self._progress("Summarising", done, len(batch))
                leads.append(lead)
        finally:
            pool.shutdown(cancel_futures=True)
        return leads

    def _summarise(self, waiting: Waiting) -> str:
        with self._bench.guard:
            task = _summary_task(self._bench.tree, waiting)
        tools = [
            *(each for each in self._reading if each.name == "read"),
            self._writing.summary_tool([waiting]),
        ]
        engine, name = self._engine, f"summary {waiting.id}"
        budget = engine.budget.child(steps=_SUMMARY_STEPS)
        agent = Agent(engine.model, prompts.skill_body(), tools, budget, engine.trace, name)
        with delegated("A subagent"):
            return f"### {waiting.id}\n\n{agent.run(task)}"

    def check(self) -> str:
        """Put everything that you have written through the gate."""
        report = landing.check(self._bench.tree.git, self._bench.stage, silent)
        return "\n".join(map(str, (*report.findings, *report.warnings))) or "No findings."


def _summary_task(tree: Tree, waiting: Waiting) -> str:
    session, earlier = tree.session(waiting.path), tree.read(layout.summary_of(waiting.path))
    return prompts.prompt(
        "summarise",
        owner=tree.policy.owner or "unnamed",
        instructions=instructions(tree),
        session=waiting.id,
        first=waiting.first,
        last=waiting.turns,
        earlier=f" Its summary so far:\n\n{earlier.decode(errors='replace')}" if earlier else "",
        text=session_page(session, waiting.first, log=tree.deletions).text if session else "",
    )
