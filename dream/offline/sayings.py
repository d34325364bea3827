"""The engine's claims read back: who said each, when, and what it asserts."""

from dataclasses import dataclass
from datetime import date

from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.statements.grammar import Statement, parse_statements
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.filing import is_remembered

REMEMBERED = "remembered"
_IDS = (
    "SELECT id FROM {db}.claims WHERE {seen} AND path >= 'notes/' AND path < 'notes0' "
    f"AND (path GLOB 'notes/remembered/*' OR instr(data, '[\"{wording.QUOTED}\", '))"
)


@dataclass(frozen=True, slots=True)
class Saying:
    held: StoredClaim
    sort: str
    """Its statement's, or `REMEMBERED`."""
    speaker: str | None
    """None is the owner."""
    day: date | None
    order: tuple[float, str, int]
    """The time, transcript and turn of its latest telling."""
    statement: Statement | None
    """None if its words make no statement, or several."""

    @property
    def claim(self) -> Claim:
        return self.held.claim

    def follows(self, other: "Saying") -> bool:
        """Within a session the turns decide. Between sessions only times do."""
        if self.order[1] == other.order[1]:
            return self.order[2] > other.order[2]
        return self.order[0] > other.order[0] > 0


def every(tree: Tree) -> list[Saying]:
    """Oldest first, closed ones too. It reads the catalog, and no conversation."""
    found = filter(None, (claims.get(tree, claim_id) for (claim_id,) in sorted(set(tree.rows(_IDS)))))
    return sorted(filter(None, (_saying(tree, held) for held in found)), key=lambda saying: saying.order)


def _saying(tree: Tree, held: StoredClaim) -> Saying | None:
    claim = held.claim
    sort = wording.sort_of(claim) or (REMEMBERED if is_remembered(tree, held) else None)
    info = sessions.by_path(tree, claim.citations[0].path) if claim.citations else None
    if sort is None or info is None:
        return None
    name, day = (None, info.date) if sort == REMEMBERED else wording.signature_of(claim)
    # A long session's turn may be days later than its start.
    moment = start_of(day).timestamp() if day and day != info.date else info.moment
    first, *repeats = claim.citations
    again = (
        (later.moment or 0, c.path, c.turn) for c in repeats if (later := sessions.by_path(tree, c.path))
    )
    order = max(((moment or 0, first.path, first.turn), *again))
    quote = first.quote if sort == REMEMBERED else wording.words_of(claim)
    found = parse_statements(quote) or ([] if sort == REMEMBERED else parse_statements(f"I {quote}"))
    is_all = len(found) == 1 and (sort != REMEMBERED or quote.endswith(found[0].quote))
    speaker = None if _is_owner(tree, name) else name
    said_on = date.fromisoformat(day) if day else None
    return Saying(held, sort, speaker, said_on, order, found[0] if is_all else None)


def _is_owner(tree: Tree, name: str | None) -> bool:
    if name is None or layout.name_key(name) == layout.name_key(tree.policy.owner):
        return True
    return pages.of_owner(tree) in pages.by_name(tree, name)
