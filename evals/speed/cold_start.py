"""Time `brain search`, `context`, `query` and the frequent hooks as whole commands, from a cold start."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from brain import Memory
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.hooks import PROMPT, TOOL
from brain.ops.workspace import Workspace
from brain.progress import Progress
from evals.scratch import build_memory, fail_on_warning, scratch_memory
from evals.speed.synthetic import SyntheticHistory, questions_for
from evals.speed.timing import Cost, as_installed, run_brain, run_interleaved, run_python

_BASELINE = "import typer, tantivy"
_INVENTED_SESSIONS = 100
_MAIN_PROJECT = "SELECT project FROM {db}.sessions WHERE {seen} GROUP BY project ORDER BY count(*) DESC"


@dataclass(frozen=True, slots=True)
class Row:
    command: str
    ms: float
    """The median of the runs."""
    ratio: float
    """The median over rounds of the command's time divided by the baseline's in that round."""
    cpu_ratio: float | None
    """The same ratio for CPU time, including Git and every thread. None on Windows."""


def measure(
    source: Path | None, questions: Sequence[str], runs: int, seed: int, progress: Progress
) -> list[Row]:
    """Time the memory at `source`, or else a synthetic one. Missing embeddings are computed first."""
    questions = questions or questions_for(seed)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        path = source or build_memory(
            list(SyntheticHistory(seed).sessions(0, _INVENTED_SESSIONS)), folder, engine="offline"
        )
        with Memory.open(path, progress=progress, warn=fail_on_warning) as memory:
            memory.reindex(embed=True)
            # If the embedding model is unavailable, this warns and so stops the run.
            memory.search(questions[0], mode="hybrid")
        with Workspace(path).tree() as tree:
            project = next((project for (project,) in tree.rows(_MAIN_PROJECT)), None) or str(Path.home())

        def ask(number: int, *command: str) -> Cost:
            progress("Timing", number, runs)
            return run_brain(path, *command, questions[number % len(questions)], "--all-projects")

        def hook(event: str, **fields: object) -> Cost:
            # With no conversation id, nothing is recorded, and no line is held back as already shown.
            return run_brain(path, "hook", event, feed=json.dumps({"cwd": project, **fields}).encode())

        commands: dict[str, Callable[[int], Cost]] = {
            _BASELINE: lambda _: run_python("-c", _BASELINE),
            "brain search": lambda number: ask(number, "search"),
            "brain context": lambda number: ask(number, "context"),
            "brain search --mode lexical": lambda number: ask(number, "search", "--mode", "lexical"),
            "brain hook user-prompt": lambda number: hook(PROMPT, prompt=questions[number % len(questions)]),
            "brain hook pre-tool": lambda _: hook(TOOL, tool_name="Bash", tool_input={"command": "ls -l"}),
        }
        with as_installed(folder):
            costs = run_interleaved(runs, *commands.values())
    return [_row(command, timings, costs[0]) for command, timings in zip(commands, costs, strict=True)]


def _row(command: str, costs: Sequence[Cost], baseline: Sequence[Cost]) -> Row:
    rounds = list(zip(costs, baseline, strict=True))
    cpu = [
        cost.cpu_seconds / base.cpu_seconds for cost, base in rounds if cost.cpu_seconds and base.cpu_seconds
    ]
    return Row(
        command=command,
        ms=round(statistics.median(cost.seconds for cost in costs) * 1000),
        ratio=round(statistics.median(cost.seconds / base.seconds for cost, base in rounds), 2),
        cpu_ratio=round(statistics.median(cpu), 2) if cpu else None,
    )


_FACTS_PER_CLAIM = 4
_CLAIMS_PER_NOTE = 50
_QUERY_RUNS = 5
_RULES = """
colleague(A, B) :- works_at(A, Org), works_at(B, Org), A != B.
shared(A, B, Thing) :- colleague(A, B), likes(A, Thing), likes(B, Thing), not dislikes(B, Thing).
could_help(A, B) :- shared(A, B, _), uses(B, Tool), not uses(A, Tool).
"""


@dataclass(frozen=True, slots=True)
class QueryRow:
    goal: str
    facts: int
    seconds: float
    """The median time of the whole command."""
    share_of_parsing: float
    """`seconds` divided by the time to parse the wiki once."""


def measure_query(facts: int, seed: int) -> list[QueryRow]:
    with scratch_memory() as memory:
        _write_facts(memory.path, facts // _FACTS_PER_CLAIM, Random(seed))
        started = time.perf_counter()
        for file in (memory.path / "notes").glob("*.md"):
            Document(file.name, file.read_bytes())
        parsing = time.perf_counter() - started
        memory.remember("The notes are committed with this, as a person's own.")
        rows = []
        for goal in ("works_at(p1, Org)", "could_help(p1, B)"):
            seconds = statistics.median(
                run_brain(memory.path, "query", goal).seconds for _ in range(_QUERY_RUNS)
            )
            rows.append(QueryRow(goal, facts, seconds, round(seconds / parsing, 3)))
        return rows


def _write_facts(root: Path, people: int, random: Random) -> None:
    """Write the rules and facts. The `could_help` goal reads every one of these facts."""
    (root / "knowledge" / "rules" / "people.dl").write_text(_RULES, encoding="utf-8")
    (root / "notes").mkdir()
    for first in range(0, people, _CLAIMS_PER_NOTE):
        note = Document.new(f"notes/{first}.md", {"title": "People"})
        for person in range(first, min(first + _CLAIMS_PER_NOTE, people)):
            sizes = {"works_at": people // 50 + 1, "likes": 10, "dislikes": 10, "uses": 30}
            stated = tuple(f"{name}(p{person}, x{random.randrange(size)})" for name, size in sizes.items())
            claim = Claim(f"About person {person}.", facts=stated, since="2024")
            note.add(replace(claim, id=claim.fresh_id()))
        (root / note.path).write_bytes(note.to_bytes())
