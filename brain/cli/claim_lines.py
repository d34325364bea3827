"""Claims, as a terminal shows them."""

from collections.abc import Iterator, Sequence

from brain.memory import Memory
from brain.telling import claim_line

_SHOWN = 40


def effect_lines(
    memory: Memory, closed: Sequence[str], reopened: Sequence[str] = (), survived: Sequence[str] = ()
) -> Iterator[str]:
    groups = {"Closed:": closed, "Reopened:": reopened, "Still standing on other support:": survived}
    known = {claim.id: claim for claim in memory.claims(all=True)} if any(groups.values()) else {}
    for heading, ids in groups.items():
        if found := [known[each] for each in ids if each in known]:
            yield heading
            yield from (f"  {claim_line(claim)}" for claim in found[:_SHOWN])
            yield from [f"  and {len(found) - _SHOWN:,} more"] if found[_SHOWN:] else []
