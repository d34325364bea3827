"""Which claims go before a reviewer, and what it is shown of each."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.session import Session, Turn
from brain.gate import evidence
from brain.gate.edits import Edit
from brain.gate.grounding import Evidence
from brain.text.english import FUNCTION_WORDS
from brain.text.words import clip, excerpt, stem, words
from brain.truth.conditions import is_revivable, is_suspended
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.prompts import prompt

_TURN_CHARACTERS = 1500
_BEFORE_CHARACTERS = 500
_NEIGHBOURS = 6
_TERMS_TRIED = 5


@dataclass(frozen=True, slots=True)
class Said:
    speaker: str
    date: str | None
    quotes: tuple[str, ...]
    turn: str
    turn_before: str | None


@dataclass(frozen=True, slots=True)
class Case:
    """All that a reviewer sees of a claim."""

    id: str
    claim: str
    page: str | None
    attributes: Mapping[str, object]
    evidence: tuple[Said, ...]
    neighbours: tuple[str, ...]


def changed_claims(tree: Tree) -> list[Held]:
    """The current claims in a change that assert something new."""
    edits = (Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path))
    ids = dict.fromkeys(claim.id or "" for edit in edits for _, claim in edit.added_claims())
    found = filter(None, (claims.get(tree, claim_id) for claim_id in ids))
    return [held for held in found if _asserts_anew(held.claim, claims.get(tree.base, held.id))]


def _asserts_anew(claim: Claim, old: Held | None) -> bool:
    if old and old.claim.content == claim.content and is_revivable(old.claim):
        return False
    # A claim that lands closed is still read as history, and code may reopen it, so it is judged now.
    return not claim.closed or is_suspended(claim) or (old is None and is_revivable(claim))


def case_of(tree: Tree, held: Held) -> Case:
    claim = held.claim
    statement = evidence.statement_of(tree, claim, held.files[0])
    named = {
        "kind": claim.kind,
        "holds while": claim.when,
        "facts": claim.facts,
        "since": claim.since,
        "until": claim.until,
        "code": claim.code,
    }
    proof = [evidence.proof_of(tree, claim)] if claim.when else []
    turns: dict[tuple[str, int], list[Evidence]] = {}
    for each in (*proof, *evidence.support(tree, claim)):
        turns.setdefault((each.session.id, each.turn), []).append(each)
    return Case(
        id=held.id,
        claim=statement.text,
        page=statement.subject,
        attributes={key: value for key, value in named.items() if value},
        evidence=tuple(_said(group, tree.policy.owner) for group in turns.values()),
        neighbours=tuple(_neighbours(tree, held, statement.text)),
    )


def _speaker(session: Session, turn: Turn, owner: str) -> str:
    if session.kind == "document":
        return f"the document {session.title or session.id!r}"
    if turn.role == "user":
        return turn.speaker or (f"{owner} (the owner)" if owner else "the owner")
    role = f"connector {turn.role}" if session.kind == "connector" else turn.role
    return f"{role} {turn.speaker}" if turn.speaker else role


def _said(citations: Sequence[Evidence], owner: str) -> Said:
    """For all the citations of one turn."""
    each = citations[0]
    session = each.session
    turn, before = session.turns[each.turn - 1], session.before(each.turn)
    time = session.time_of(turn)
    return Said(
        speaker=_speaker(session, turn, owner),
        date=f"{time:%Y-%m-%d, %A}" if time else None,
        quotes=tuple(citation.quote for citation in citations),
        turn=excerpt(turn.text, each.quote, _TURN_CHARACTERS),
        turn_before=f"{_speaker(session, before, owner)}: {clip(before.text, _BEFORE_CHARACTERS)}"
        if before
        else None,
    )


def _terms(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word not in FUNCTION_WORDS and not word.isdigit()}


def _neighbours(tree: Tree, held: Held, text: str) -> list[str]:
    """The current claims, on its pages or anywhere in the wiki, that share most words with it."""
    terms = _terms(text)
    longest = sorted(terms, key=lambda term: (-len(term), term))[:_TERMS_TRIED]
    near = {other.id: other for term in longest for other in claims.with_terms(tree, [term], _NEIGHBOURS * 2)}
    for page in filter(None, map(tree.document, filter(layout.is_page, held.files))):
        near |= {claim.id: Held(claim.id, claim, (page.path,)) for claim in page.claims() if claim.id}
    others = [other for other in near.values() if other.id != held.id and not other.claim.closed]
    shared = {other.id: len(terms & _terms(markup.plain(other.claim.text))) for other in others}
    best = sorted(
        (other for other in others if shared[other.id]), key=lambda other: (-shared[other.id], other.id)
    )
    statements = (evidence.statement_of(tree, other.claim, other.files[0]) for other in best[:_NEIGHBOURS])
    return [f"[{each.subject}] {each.text}" if each.subject else each.text for each in statements]


def packet(cases: Sequence[Case]) -> str:
    """One case a line, as JSON, in which no text can pose as another case."""
    return "\n".join(json.dumps(asdict(case), ensure_ascii=False) for case in cases)


def request_for(cases: Sequence[Case]) -> str:
    """The whole task, for a reviewer that answers in text."""
    if not cases:
        return "No claim awaits a review."
    answer = (
        'Answer with only a JSON list, one entry a claim: [{"id": "…", "supported": true, '
        '"consistent": true, "reason": ""}]. The claims follow, one a line.'
    )
    return f"{prompt('review', answer=answer)}\n\n{packet(cases)}"
