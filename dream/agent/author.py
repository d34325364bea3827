"""A model as Dream's author and reviewer: one agent that writes, and bounded subagents."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

from brain.formats import layout
from brain.progress import Progress, silent
from brain.settings import Settings
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK
from brain.wiki.tree import Tree
from dream import orient, prompts
from dream.agent.logic_tools import LogicTools
from dream.agent.workbench import Workbench
from dream.agent.write_tools import WriteTools
from dream.connectors import Probes
from dream.orient import Waiting
from dream.review import Case, Verdict, packet
from dream.staging import landing
from dream.staging.stage import Stage
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError
from sandbox.agent.tools import Tool, tool
from sandbox.agent.trace import Trace
from sandbox.exploring.paging import session_page
from sandbox.exploring.read_tools import read_tools

_SUBAGENT_STEPS = 12
_REVIEW_STEPS = 4
_PAGE_CHARACTERS = 24_000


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
        with Tree.at_head(git, progress) as tree, Probes(self.settings, git.root, stage.home) as probes:
            yield _Author(self, Workbench(tree, stage), probes, progress)

    def subagent(self, name: str, system: str, tools: Sequence[Tool]) -> Agent:
        return Agent(self.model, system, tools, self.budget.child(steps=_SUBAGENT_STEPS), self.trace, name)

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
    def __init__(self, engine: ModelEngine, bench: Workbench, probes: Probes, progress: Progress) -> None:
        self._engine, self._bench, self._progress = engine, bench, progress
        self._writing = WriteTools(bench)
        self._reading = read_tools(bench.tree, bench.guard)
        own = [self._writing.summary_tool(bench.stage.sessions), tool(self.recall), tool(self.check)]
        tools = [*self._reading, *self._writing.tools(), *LogicTools(bench).tools(), *own, *probes.tools()]
        self._agent = Agent(engine.model, prompts.skill_body(), tools, engine.budget, engine.trace, "dream")

    def write(self) -> None:
        tree, batch = self._bench.tree, self._bench.stage.sessions
        resumed = [path for path in tree.change if not layout.is_transcript(path)]
        todo = [waiting for waiting in batch if layout.summary_of(waiting.path) not in tree.change]
        leads = []
        pool = ThreadPoolExecutor(max(self._engine.settings.number("dream.parallel"), 1))
        try:
            for done, lead in enumerate(pool.map(self._summarise, todo), 1):
                self._progress("Summarising", done, len(todo))
                leads.append(lead)
        finally:
            pool.shutdown(cancel_futures=True)
        self._progress("Writing pages", 0, None)
        parts = [DREAM_MARK, orient.brief(tree, batch)]
        parts += (
            ["## Leads\n\nOther agents have summarised these. Read a session before you cite it.", *leads]
            if leads
            else []
        )
        parts += (
            [f"## So far\n\nAn interrupted run already changed: {', '.join(resumed)}."] if resumed else []
        )
        self._agent.run("\n\n".join(parts))

    def repair(self, findings: str) -> None:
        self._agent.run(findings)

    def _summarise(self, waiting: Waiting) -> str:
        bench, first = self._bench, waiting.first
        with bench.guard:
            session, earlier = (
                bench.tree.session(waiting.path),
                bench.tree.read(layout.summary_of(waiting.path)),
            )
            prompt = prompts.prompt(
                "summarise",
                owner=bench.tree.policy.owner or "unnamed",
                instructions=orient.instructions(bench.tree),
                session=waiting.id,
                first=first,
                last=waiting.turns,
                earlier=f" Its summary so far:\n\n{earlier.decode(errors='replace')}" if earlier else "",
                text=session_page(session, first, _PAGE_CHARACTERS, log=bench.tree.deletions).text
                if session
                else "",
            )
        tools = [
            *(each for each in self._reading if each.name == "read"),
            self._writing.summary_tool([waiting]),
        ]
        agent = self._engine.subagent(f"summary {waiting.id}", prompts.skill_body(), tools)
        with _bounded():
            return f"### {waiting.id}\n\n{agent.run(prompt)}"

    def recall(self, question: Annotated[str, "What you need to know."]) -> str:
        """Have another agent search the whole memory, and report with citations. Slower than `search`."""
        with _bounded():
            return self._engine.subagent("recall", prompts.prompt("recall"), self._reading).run(question)

    def check(self) -> str:
        """Put everything that you have written through the gate."""
        report = landing.check(self._bench.tree.git, self._bench.stage, silent)
        return "\n".join(map(str, (*report.findings, *report.warnings))) or "No findings."


@contextlib.contextmanager
def _bounded() -> Iterator[None]:
    """A subagent that uses up its own steps has failed at its task; the run's budget is still good."""
    try:
        yield
    except BudgetError as error:
        if error.own:
            raise ModelError(f"A subagent did not finish. {error}") from None
        raise
