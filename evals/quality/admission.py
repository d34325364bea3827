"""Whether the offline engine keeps the turns that Memora marks as worth remembering."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from brain.results import ClaimInfo
from evals.datasets import memora
from evals.scratch import scratch_memory

_Turn = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Row:
    persona: str
    cited: int
    marked: int
    precision: float
    recall: float


def measure(folder: Path) -> list[Row]:
    """A row for each persona, and a last for all together."""
    personas = memora.load(folder)
    cited = {
        (each.session, each.turn)
        for persona in personas
        for claim in kept_claims(persona)
        for each in claim.citations
    }
    return [*(compare(each.name, [each], cited) for each in personas), compare("all", personas, cited)]


def kept_claims(persona: memora.Persona) -> list[ClaimInfo]:
    """What an offline Dream puts in notes and pages, closed claims too."""
    with scratch_memory(persona.sessions) as memory:
        memory.dream()
        claims = memory.claims(all=True)
    return [
        claim for claim in claims if any(file.startswith(("notes/", "knowledge/")) for file in claim.files)
    ]


def compare(name: str, personas: Iterable[memora.Persona], cited: Iterable[_Turn]) -> Row:
    """Only these personas' own turns count, and not their assistants'."""
    spoken: set[_Turn] = set()
    marked: set[_Turn] = set()
    for persona in personas:
        marked |= persona.marked
        spoken.update(
            (session["id"], number)
            for session in persona.sessions
            for number, message in enumerate(session["messages"], 1)
            if message["role"] == "user"
        )
    kept = spoken.intersection(cited)
    agreed = len(kept & marked)
    return Row(name, len(kept), len(marked), share(agreed, len(kept)), share(agreed, len(marked)))


def share(count: int, total: int) -> float:
    return round(count / total, 3) if total else 0.0
