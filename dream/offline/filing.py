"""Files a session's statements in notes, as new claims or as more evidence for existing ones."""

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
_MAX_CITATIONS = 12
_CLAIMS_COMPARED = 20
_NEW_SUBJECT = re.compile(r",? and (?=I\b|my )|; ")


def file_statements(tree: Tree, session: Session, path: str) -> None:
    """File the statements that the user typed. Idempotent: words that a claim already quotes are skipped."""
    if session.kind == "remember":
        _add_facts_to_remembered(tree, session, path)
        return
    quotes = (stored.claim for stored in claims.citing(tree, path) if _is_filed(stored))
    cited = [citation for claim in quotes for citation in claim.citations if citation.path == path]
    for typed in typed_statements(session):
        if not any(
            old.turn == typed.turn.number and quotes_overlap(old.quote, typed.statement.quote)
            for old in cited
        ):
            _file_statement(tree, session, path, typed.turn, typed.statement)


def _is_filed(stored: StoredClaim) -> bool:
    return stored.claim.closed != "unsupported" and wording.QUOTED in dict(stored.claim.extra)


def _file_statement(tree: Tree, session: Session, path: str, turn: Turn, statement: Statement) -> None:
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
    # Never merge dated statements: someone may return to a job, and coffee on two days is two events.
    dated = statement.sort == "event" or any(
        assertion.relation in facts.SINGLE for assertion in statement.asserts
    )
    old = None if dated else _find_duplicate(tree, new)
    if old is None:
        note.add(new)
        tree.save(note)
    else:
        # A claim at its citation limit still gains the latest one, which decides whether it was reversed.
        claims.update(
            tree, replace(old, citations=old.citations[: _MAX_CITATIONS - 1]).citing(*new.citations)
        )


def _find_duplicate(tree: Tree, claim: Claim) -> Claim | None:
    quote = claim.citations[0].quote
    for old in (stored.claim for stored in claims.with_terms(tree, stems(quote), _CLAIMS_COMPARED)):
        alike = wording.sort_of(old) and not old.closed and old.project == claim.project and old.citations
        same = alike and words(old.citations[0].quote) == words(quote)
        if same and wording.signature_of(old)[0] == wording.signature_of(claim)[0]:
            return old
    return None


def _add_facts_to_remembered(tree: Tree, session: Session, path: str) -> None:
    """Add the home or employer fact to a remembered claim, so that it takes part in supersession.

    Anything else in the claim would be closed along with it, so those parts become separate claims.
    """
    turn = session.turns[0]
    if turn.role != "user" or turn.time is None:
        return
    for stored in claims.citing(tree, path):
        claim = stored.claim
        if not is_remembered(tree, stored) or claim.citations[0].path != path or claim.facts or claim.closed:
            continue
        parts = _split_statements(claim.citations[0].quote)
        single = next(
            (part for part in parts if any(facts.is_single(part, fact) for fact in part.asserts)), None
        )
        if single is None or claim.when or claim.until:
            continue
        stated, since = facts.facts_of(single, session, turn)
        # Date it to the second, as `remember` does for explicit facts, so that one day's facts are ordered.
        since = format_instant(turn.time) if since == wording.date_of(session, turn) else since
        with_facts = replace(claim, facts=stated, since=claim.since or since)
        if not evidence.faults(tree, with_facts, stored.files[0]) and claims.update(tree, with_facts):
            for other in (part for part in parts if part is not single):
                _file_statement(tree, session, path, turn, other)


def is_remembered(tree: Tree, stored: StoredClaim) -> bool:
    """Whether the owner gave the claim to `remember` about themselves.

    On another page, "I" may mean that page's subject.
    """
    claim = stored.claim
    session = tree.session(claim.citations[0].path) if claim.citations else None
    if claim.by_hand or claim.extra or not session or session.kind != "remember":
        return False
    own = any(path.startswith("notes/remembered/") or path == pages.of_owner(tree) for path in stored.files)
    return own and session.turns[0].role == "user"


def _split_statements(text: str) -> list[Statement]:
    parts = []
    for sentence in sentences(text):
        parsed = parse_statements(sentence)
        rest = (
            clause
            for clause in _NEW_SUBJECT.split(sentence)
            if not any(quotes_overlap(clause, statement.quote) for statement in parsed)
        )
        parts += [*parsed, *(Statement(clause, "memo") for clause in rest)]
    return parts
