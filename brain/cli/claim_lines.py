"""Lines about claims that several commands print."""

from collections.abc import Iterator, Sequence

from brain.formatting import claim_line
from brain.operations import Operations
from brain.ops.workspace import Workspace

_SHOWN = 40


def effect_lines(
    workspace: Workspace, closed: Sequence[str], reopened: Sequence[str] = (), survived: Sequence[str] = ()
) -> Iterator[str]:
    groups = {"Closed:": closed, "Reopened:": reopened, "Still standing on other support:": survived}
    known = (
        {claim.id: claim for claim in Operations(workspace).claims(all=True)} if any(groups.values()) else {}
    )
    for heading, ids in groups.items():
        if found := [known[each] for each in ids if each in known]:
            yield heading
            yield from (f"  {claim_line(claim)}" for claim in found[:_SHOWN])
            if len(found) > _SHOWN:
                yield f"  and {len(found) - _SHOWN:,} more"
