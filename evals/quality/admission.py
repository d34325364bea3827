"""Whether the offline engine keeps the turns that Memora marks as worth remembering."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from brain.results import ClaimInfo
from evals.datasets import memora
from evals.scratch import scratch_memory

_Turn = tuple[str, int]


@dataclass(frozen=True, slots=True)
class AdmissionRow:
    persona: str
    cited: int
    marked: int
    precision: float
    recall: float


def measure_admission(folder: Path) -> list[AdmissionRow]:
    """Compare cited turns with Memora's marked turns: a row for each persona, then a total."""
    personas = memora.load(folder)
    cited = {
        (citation.session, citation.turn)
        for persona in personas
        for claim in offline_claims(persona)
        for citation in claim.citations
    }
    return [
        *(compare(persona.name, [persona], cited) for persona in personas),
        compare("all", personas, cited),
    ]


def offline_claims(persona: memora.Persona) -> list[ClaimInfo]:
    """The claims that an offline Dream puts in notes and pages, including closed ones."""
    with scratch_memory(persona.sessions) as memory:
        memory.dream()
        claims = memory.claims(all=True)
    return [
        claim for claim in claims if any(file.startswith(("notes/", "knowledge/")) for file in claim.files)
    ]


def compare(name: str, personas: Iterable[memora.Persona], cited: Iterable[_Turn]) -> AdmissionRow:
    """Count only these personas' user turns."""
    user_turns: set[_Turn] = set()
    marked: set[_Turn] = set()
    for persona in personas:
        marked |= persona.marked
        user_turns.update(
            (session["id"], number)
            for session in persona.sessions
            for number, message in enumerate(session["messages"], 1)
            if message["role"] == "user"
        )
    cited_user_turns = user_turns.intersection(cited)
    agreed = len(cited_user_turns & marked)
    return AdmissionRow(
        name,
        len(cited_user_turns),
        len(marked),
        share(agreed, len(cited_user_turns)),
        share(agreed, len(marked)),
    )


def share(count: int, total: int) -> float:
    return round(count / total, 3) if total else 0.0
