"""Whether the offline engine keeps the turns that Memora marks as worth remembering."""

from dataclasses import dataclass
from pathlib import Path

from evals.datasets import memora
from evals.scratch import scratch_memory


@dataclass(frozen=True, slots=True)
class Row:
    persona: str
    cited: int
    marked: int
    precision: float
    recall: float


def measure(folder: Path) -> list[Row]:
    """A row for each persona, and a last for all together."""
    scores = {persona.name: _score(persona) for persona in memora.load(folder)}
    counts = [(score.cited, score.marked, score.agreed) for score in scores.values()]
    scores["all"] = memora.Admission(*map(sum, zip(*counts, strict=True)))
    return [
        Row(name, s.cited, s.marked, round(s.precision, 3), round(s.recall, 3)) for name, s in scores.items()
    ]


def _score(persona: memora.Persona) -> memora.Admission:
    with scratch_memory(persona.sessions) as memory:
        memory.dream()
        kept = (
            c for c in memory.claims(all=True) if any(f.startswith(("notes/", "knowledge/")) for f in c.files)
        )
        return memora.admission(
            persona, ((each.session, each.turn) for claim in kept for each in claim.citations)
        )
