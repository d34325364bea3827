"""Lines about claims that several commands print."""

from collections.abc import Iterator, Sequence

from brain.formatting import claim_line
from brain.memory import Memory
from brain.results import Conflict

_SHOWN = 40


def conflict_line(conflict: Conflict) -> str:
    return f"conflict: {conflict.message} ({', '.join(conflict.claims + conflict.pages)})"


def effect_lines(
    memory: Memory, closed: Sequence[str], reopened: Sequence[str] = (), survived: Sequence[str] = ()
) -> Iterator[str]:
    groups = {"Closed:": closed, "Reopened:": reopened, "Still standing on other support:": survived}
    known = {claim.id: claim for claim in memory.claims(all=True)} if any(groups.values()) else {}
    for heading, ids in groups.items():
        if found := [known[each] for each in ids if each in known]:
            yield heading
            yield from (f"  {claim_line(claim)}" for claim in found[:_SHOWN])
            if len(found) > _SHOWN:
                yield f"  and {len(found) - _SHOWN:,} more"
