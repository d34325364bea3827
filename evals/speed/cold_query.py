"""What a query costs from a cold start, in a memory with many facts."""

import statistics
import time
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from brain.formats.claim import Claim
from brain.formats.document import Document
from evals.scratch import scratch_memory
from evals.speed.timing import run_brain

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
