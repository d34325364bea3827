"""`remember`: a claim whose evidence is the request to remember it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from brain.errors import FormatError, UsageError
from brain.formats import layout, markup
from brain.formats.citation import Citation
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.session import Session, Turn
from brain.formats.times import start_of
from brain.gate.edits import Mandate
from brain.logic.parser import parse_fact
from brain.ops.importing import add_session
from brain.ops.intake import safe_label, safe_text
from brain.progress import Progress
from brain.results import Remembered
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import clip, fold_space, stems
from brain.wiki import claims, notes, pages, sessions
from brain.wiki.tree import Tree
from brain.write.writer import writing

_MANDATE = Mandate("remember", lambda path: layout.is_transcript(path) or layout.holds_claims(path))
_LONGEST = 4000


def remember(
    git: Git, text: str, subject: str | None, facts: Sequence[str], since: str | None, progress: Progress
) -> Remembered:
    text, subject = safe_text(fold_space(safe_text(text))), safe_label(subject)
    if not text:
        raise UsageError("There is nothing to remember: the text is empty.")
    if len(text) > _LONGEST:
        raise UsageError(f"A claim is one statement, of at most {_LONGEST:,} characters. Import longer text.")
    try:
        claim = Claim(markup.escape(text), facts=tuple(str(parse_fact(fact)) for fact in facts), since=since)
        if since:
            start_of(since)
    except FormatError as error:
        raise UsageError(str(error)) from None
    with writing(git, progress) as writer:
        tree, now = writer.tree, datetime.now(UTC).replace(microsecond=0)
        session = _session(tree, text, subject, claim, now)
        claim = claim.citing(Citation(add_session(tree, session), 1, text))
        document = (
            _page_of(tree, subject) if subject else notes.note_for(tree, "remembered", now.date().isoformat())
        )
        claim_id = _file(tree, claim, document)
        commit = writer.land(
            _MANDATE, Message(f"Remember {claim_id}" + (f" on {document.path}" if subject else ""))
        )
        return Remembered(
            id=claim_id, session=session.id, files=tuple(claims.copies(tree, claim_id)), commit=commit
        )


def _session(tree: Tree, text: str, subject: str | None, claim: Claim, now: datetime) -> Session:
    """Its one turn records every argument."""
    named = [("subject", subject), *(("fact", fact) for fact in claim.facts), ("since", claim.since)]
    record = "\n".join((text, *(f"{key}: {value}" for key, value in named if value)))
    identifier = f"remember-{now:%Y%m%d}-{layout.short_hash(f'{now} {record}')}"
    while sessions.by_id(tree, identifier):
        identifier = f"remember-{now:%Y%m%d}-{layout.short_hash(identifier)}"
    return Session(identifier, (Turn(1, "user", record, time=now),), "remember", "brain", clip(text, 60), now)


def _page_of(tree: Tree, subject: str) -> Document:
    found = pages.for_subject(tree, subject)
    if len(found) > 1:
        raise UsageError(
            f"{subject!r} could mean {' or '.join(found)}. Name the one you mean by its file name."
        )
    return (tree.document(found[0]) if found else None) or pages.new_page(tree, subject)


def _file(tree: Tree, claim: Claim, document: Document) -> str:
    """Add the claim, or one more citation to a current claim that says the same in the same place."""
    others = [held.claim for held in claims.with_terms(tree, stems(markup.plain(claim.text)), 20)]
    for other in document.claims() if layout.is_page(document.path) else others:
        if other.id and other.content == claim.content and not other.closed:
            claims.update(tree, other.citing(*claim.citations))
            return other.id
    claim_id = claim.fresh_id()
    document.add(replace(claim, id=claim_id))
    tree.save(document)
    return claim_id
