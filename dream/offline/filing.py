"""Filing a session's statements in notes, as new claims or as further evidence for old ones."""

import re
from dataclasses import replace

from brain.formats.claim import Citation, Claim
from brain.formats.layout import project_short_name
from brain.formats.session import Session, Turn
from brain.formats.times import format_instant
from brain.gate import evidence
from brain.statements.grammar import Statement, parse_statements
from brain.statements.typed import sentences, typed_statements
from brain.store.legacy_guesses import quotes_overlap
from brain.text.words import stems, words
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from dream.offline import facts, wording
from dream.record.lines import admitted

_KINDS = {"taste": "preference", "rule": "instruction"}
_MOST_CITATIONS = 12
_CLAIMS_COMPARED = 20
_NEW_SUBJECT = re.compile(r",? and (?=I\b|my )|; ")


def file_statements(tree: Tree, session: Session, path: str) -> None:
    """Can be repeated: words that a claim already quotes are passed over."""
    if session.kind == "remember":
        _read_remembered(tree, session, path)
        return
    quotes = (held.claim for held in claims.citing(tree, path) if _is_filed(held))
    cited = [citation for claim in quotes for citation in claim.citations if citation.path == path]
    for said in typed_statements(session):
        if not any(
            old.turn == said.turn.number and quotes_overlap(old.quote, said.statement.quote) for old in cited
        ):
            _file(tree, session, path, said.turn, said.statement)


def _is_filed(held: StoredClaim) -> bool:
    return held.claim.closed != "unsupported" and wording.QUOTED in dict(held.claim.extra)


def _file(tree: Tree, session: Session, path: str, turn: Turn, statement: Statement) -> None:
    project = session.project if statement.sort in ("tool", "rule", "memo") else None
    claim = Claim(
        text=wording.quotation(session, turn, statement.quote),
        citations=(Citation(path, turn.number, statement.quote),),
        kind=_KINDS.get(statement.sort),
        project=project,
        extra=((wording.QUOTED, statement.sort),),
    )
    topic, about = ("coding", project_short_name(project)) if project else ("statements", None)
    note = pages.note_for(tree, topic, wording.date_of(session, turn), about)
    stated, since = facts.facts_of(statement, session, turn)
    forms = (admitted(tree, form, note.path) for form in (replace(claim, facts=stated, since=since), claim))
    new = next(filter(None, forms), None)
    if new is None or claims.copies(tree, new.id or ""):
        return
    # Someone may leave a job and return to it, and coffee on two days is two things.
    dated = statement.sort == "event" or any(said.relation in facts.SINGLE for said in statement.asserts)
    old = None if dated else _repeated(tree, new)
    if old is None:
        note.add(new)
        tree.save(note)
    else:
        # A full claim still gains its latest telling, which decides whether it has been reversed.
        claims.update(
            tree, replace(old, citations=old.citations[: _MOST_CITATIONS - 1]).citing(*new.citations)
        )


def _repeated(tree: Tree, claim: Claim) -> Claim | None:
    quote = claim.citations[0].quote
    for old in (held.claim for held in claims.with_terms(tree, stems(quote), _CLAIMS_COMPARED)):
        alike = wording.sort_of(old) and not old.closed and old.project == claim.project and old.citations
        same = alike and words(old.citations[0].quote) == words(quote)
        if same and wording.signature_of(old)[0] == wording.signature_of(claim)[0]:
            return old
    return None


def _read_remembered(tree: Tree, session: Session, path: str) -> None:
    """Give what the owner had remembered the home or job that lets it supersede, and be superseded.

    Whatever else it says would close with it, so that becomes claims of its own.
    """
    turn = session.turns[0]
    if turn.role != "user" or turn.time is None:
        return
    for held in claims.citing(tree, path):
        claim = held.claim
        if not is_remembered(tree, held) or claim.citations[0].path != path or claim.facts or claim.closed:
            continue
        parts = _parts(claim.citations[0].quote)
        single = next((part for part in parts if any(facts.is_single(part, a) for a in part.asserts)), None)
        if single is None or claim.when or claim.until:
            continue
        stated, since = facts.facts_of(single, session, turn)
        # To the second, as `remember` dates a fact that it is given, so that a day's news has an order.
        since = format_instant(turn.time) if since == wording.date_of(session, turn) else since
        read = replace(claim, facts=stated, since=claim.since or since)
        if not evidence.faults(tree, read, held.files[0]) and claims.update(tree, read):
            for other in (part for part in parts if part is not single):
                _file(tree, session, path, turn, other)


def is_remembered(tree: Tree, held: StoredClaim) -> bool:
    """Whether the owner gave it to `remember` about themselves. On another page, "I" may be its subject."""
    claim = held.claim
    session = tree.session(claim.citations[0].path) if claim.citations else None
    if claim.by_hand or claim.extra or not session or session.kind != "remember":
        return False
    own = any(path.startswith("notes/remembered/") or path == pages.of_owner(tree) for path in held.files)
    return own and session.turns[0].role == "user"


def _parts(text: str) -> list[Statement]:
    parts = []
    for sentence in sentences(text):
        found = parse_statements(sentence)
        rest = (
            clause
            for clause in _NEW_SUBJECT.split(sentence)
            if not any(quotes_overlap(clause, s.quote) for s in found)
        )
        parts += [*found, *(Statement(clause, "memo") for clause in rest)]
    return parts
