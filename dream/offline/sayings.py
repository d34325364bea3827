"""Reads the offline engine's claims back as statements, and closes those that were later reversed."""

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
_IDS_QUERY = (
    "SELECT id FROM {db}.claims WHERE {seen} AND path >= 'notes/' AND path < 'notes0' "
    f"AND (path GLOB 'notes/remembered/*' OR instr(data, '[\"{wording.QUOTED}\", '))"
)


@dataclass(frozen=True, slots=True)
class Saying:
    """A claim that the offline engine filed, with who said it, when, and what it asserts."""

    stored: StoredClaim
    sort: str
    """The statement's sort, or `REMEMBERED`."""
    speaker: str | None
    """None means the owner."""
    day: date | None
    order: tuple[float, str, int]
    """The time, transcript and turn at which it was last said."""
    statement: Statement | None
    """None unless the words parse as exactly one statement."""

    @property
    def claim(self) -> Claim:
        return self.stored.claim

    def follows(self, other: "Saying") -> bool:
        """Whether this was said after `other`: by turn within a session, and by time between sessions."""
        if self.order[1] == other.order[1]:
            return self.order[2] > other.order[2]
        return self.order[0] > other.order[0] > 0


def every(tree: Tree) -> list[Saying]:
    """All filed statements, oldest first, closed ones too. Reads only the catalog, not transcripts."""
    stored_claims = filter(
        None, (claims.get(tree, claim_id) for (claim_id,) in sorted(set(tree.rows(_IDS_QUERY))))
    )
    return sorted(
        filter(None, (_read_statement(tree, stored) for stored in stored_claims)),
        key=lambda filed: filed.order,
    )


def _read_statement(tree: Tree, stored: StoredClaim) -> Saying | None:
    claim = stored.claim
    sort = wording.sort_of(claim) or (REMEMBERED if is_remembered(tree, stored) else None)
    info = sessions.by_path(tree, claim.citations[0].path) if claim.citations else None
    if sort is None or info is None:
        return None
    name, day = (None, info.date) if sort == REMEMBERED else wording.signature_of(claim)
    # In a long session, a turn may be days after the start.
    moment = start_of(day).timestamp() if day and day != info.date else info.moment
    first, *repeats = claim.citations
    repeat_orders = (
        (later.moment or 0, cited.path, cited.turn)
        for cited in repeats
        if (later := sessions.by_path(tree, cited.path))
    )
    order = max(((moment or 0, first.path, first.turn), *repeat_orders))
    quote = first.quote if sort == REMEMBERED else wording.words_of(claim)
    parsed = parse_statements(quote) or ([] if sort == REMEMBERED else parse_statements(f"I {quote}"))
    is_whole = len(parsed) == 1 and (sort != REMEMBERED or quote.endswith(parsed[0].quote))
    speaker = None if _is_owner(tree, name) else name
    said_on = date.fromisoformat(day) if day else None
    return Saying(stored, sort, speaker, said_on, order, parsed[0] if is_whole else None)


def _is_owner(tree: Tree, name: str | None) -> bool:
    if name is None or layout.name_key(name) == layout.name_key(tree.policy.owner):
        return True
    return pages.of_owner(tree) in pages.by_name(tree, name)
