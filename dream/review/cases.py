"""Chooses the claims that need a review, and builds the case that a reviewer sees for each."""

import json
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.session import Session, Turn
from brain.gate import evidence
from brain.gate.edits import Edit
from brain.gate.grounding import Evidence
from brain.text.english import FUNCTION_WORDS
from brain.text.words import clip, excerpt, fold_space, stem, words
from brain.truth.conditions import is_revivable, is_suspended
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.projects import without_project
from dream.prompts import prompt
from dream.record import is_recorded

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_SENTENCE_CHARACTERS = 260
_EXTRA_SENTENCES = 4
_SHORT_REPLY = 80
_NEIGHBOURS = 2
_NEIGHBOUR_CHARACTERS = 200
_TERMS_TRIED = 5
_CANDIDATES = 12


@dataclass(frozen=True, slots=True)
class Excerpt:
    """An excerpt of one cited turn."""

    speaker: str
    date: str | None
    quotes: tuple[str, ...]
    turn: str
    """The quoted sentences, and other sentences of the turn that share words with the claim."""
    turn_before: str | None


@dataclass(frozen=True, slots=True)
class Case:
    """Everything that a reviewer sees of a claim."""

    id: str
    claim: str
    page: str | None
    attributes: Mapping[str, object]
    evidence: tuple[Excerpt, ...]
    neighbours: tuple[str, ...]
    doubts: tuple[str, ...] = ()
    """The messages of the gate's heuristic findings on the claim."""


def changed_claims(tree: Tree, also: Container[str | None] = ()) -> list[StoredClaim]:
    """The changed claims that assert something new, and any other changed claims whose ids are in `also`."""
    edits = (Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path))
    ids = dict.fromkeys(claim.id or "" for edit in edits for _, claim in edit.added_claims())
    changed = filter(None, (claims.get(tree, claim_id) for claim_id in ids))
    return [
        stored
        for stored in changed
        if stored.id in also or _needs_review(stored.claim, claims.get(tree.base, stored.id))
    ]


def _needs_review(claim: Claim, old: StoredClaim | None) -> bool:
    # Code wrote this line from the record of work, and it passed the other checks with no doubts.
    if is_recorded(claim):
        return False
    if old and old.claim.content == claim.content and is_revivable(old.claim):
        return old.claim.reviewed and not (claim.reviewed or claim.closed)
    # Review a claim that lands closed too: it is read as history, and code may reopen it.
    return not claim.closed or is_suspended(claim) or (old is None and is_revivable(claim))


def case_of(tree: Tree, stored: StoredClaim) -> Case:
    claim = stored.claim
    statement = evidence.statement_of(tree, claim, stored.files[0])
    named = {
        "kind": claim.kind,
        "holds while": claim.when and without_project(claim.when, claim),
        "facts": [without_project(fact, claim) for fact in claim.facts],
        "since": None if claim.since in evidence.evidence_dates(tree, claim) else claim.since,
        "until": claim.until,
        "code": claim.code,
        "no longer holds": bool(claim.closed),
        "replaces": _replaced_by(tree, stored.id),
    }
    proof = [evidence.proof_evidence(tree, claim)] if claim.when and not claim.citations else []
    turns: dict[tuple[str, int], list[Evidence]] = {}
    for item in (*proof, *sorted(evidence.supporting_evidence(tree, claim), key=_chronological_key)):
        turns.setdefault((item.session.id, item.turn), []).append(item)
    return Case(
        id=stored.id,
        claim=statement.text,
        page=statement.subject,
        attributes={key: value for key, value in named.items() if value},
        evidence=_excerpts(list(turns.values()), f"{statement.text} {claim.code or ''}", tree.policy.owner),
        neighbours=tuple(_neighbours(tree, stored, statement.text)),
        doubts=tuple(
            fault.message for fault in evidence.faults(tree, claim, stored.files[0]) if fault.heuristic
        ),
    )


def _chronological_key(item: Evidence) -> tuple[float, str, int]:
    time = item.session.time_of(item.session.turns[item.turn - 1])
    return time.timestamp() if time else 0, item.session.id, item.turn


def _replaced_by(tree: Tree, claim_id: str) -> list[str]:
    replaced = claims.replaced_by(tree, claim_id)
    return [clip(markup.plain(stored.claim.text), _NEIGHBOUR_CHARACTERS) for stored in replaced]


def _speaker(session: Session, turn: Turn, owner: str) -> str:
    if session.kind == "document":
        return f"the document {session.title or session.id!r}"
    if turn.role == "user":
        return turn.speaker or (f"{owner} (the owner)" if owner else "the owner")
    role = f"connector {turn.role}" if session.kind == "connector" else turn.role
    return f"{role} {turn.speaker}" if turn.speaker else role


def _excerpts(turns: Sequence[Sequence[Evidence]], text: str, owner: str) -> tuple[Excerpt, ...]:
    """Excerpt each cited turn: its quoted sentences, then the few that best cover the claim's other words."""
    passages = {
        (item.session.id, turn.number): list(filter(None, map(fold_space, _SENTENCE_END.split(turn.text))))
        for item, *_ in turns
        for turn in (item.session.turns[item.turn - 1], item.session.before(item.turn))
        if turn
    }
    chosen: dict[tuple[str, int], dict[int, str]] = {key: {} for key in passages}
    for item in (item for citations in turns for item in citations):
        key = item.session.id, item.turn
        chosen[key] |= _quoted_sentences(passages[key], fold_space(item.quote))
    missing = _terms(text) - _terms(" ".join(part for parts in chosen.values() for part in parts.values()))
    others = [
        (_terms(sentence) & missing, key, index)
        for key, sentences in passages.items()
        for index, sentence in enumerate(sentences)
        if index not in chosen[key]
    ]
    for _ in range(_EXTRA_SENTENCES if others else 0):
        terms, key, index = max(others, key=lambda other: sum(map(len, other[0] & missing)))
        if terms := terms & missing:
            chosen[key][index] = excerpt(passages[key][index], " ".join(sorted(terms)), _SENTENCE_CHARACTERS)
            missing -= _terms(chosen[key][index])
    cited = {(item.session.id, item.turn) for item, *_ in turns}
    return tuple(_excerpt_of_turn(citations, chosen, cited, owner) for citations in turns)


def _quoted_sentences(sentences: Sequence[str], quote: str) -> dict[int, str]:
    """The sentences that overlap the quote, by index, each clipped to a margin around the quote."""
    whole = " ".join(sentences)
    first = max(whole.find(quote), 0)
    clipped, start = {}, 0
    for index, sentence in enumerate(sentences):
        end = start + len(sentence)
        if start < first + len(quote) and first < end:
            left = max(start, first - _SENTENCE_CHARACTERS)
            right = min(end, first + len(quote) + _SENTENCE_CHARACTERS)
            clipped[index] = "…" * (left > start) + whole[left:right] + "…" * (right < end)
        start = end + 1
    return clipped


def _joined(sentences: Mapping[int, str]) -> str:
    return " ".join(
        sentence if index - 1 in sentences or index == min(sentences) else f"… {sentence}"
        for index, sentence in sorted(sentences.items())
    )


def _excerpt_of_turn(
    citations: Sequence[Evidence],
    chosen: Mapping[tuple[str, int], Mapping[int, str]],
    cited: Container[tuple[str, int]],
    owner: str,
) -> Excerpt:
    """Build the excerpt for all the citations of one turn."""
    session, number = citations[0].session, citations[0].turn
    turn, before = session.turns[number - 1], session.before(number)
    time, earlier = session.time_of(turn), None
    if before and (session.id, before.number) not in cited:
        # A short reply such as "Yes, do that" needs the end of the turn that it answers.
        answers = turn.role == "user" and len(turn.text) < _SHORT_REPLY
        ending = f"…{fold_space(before.text)[-_SENTENCE_CHARACTERS:]}" if answers else ""
        if shown := f"{_joined(chosen[session.id, before.number])} {ending}".strip():
            earlier = f"{_speaker(session, before, owner)}: {shown}"
    return Excerpt(
        speaker=_speaker(session, turn, owner),
        date=f"{time:%Y-%m-%d, %a}" if time else None,
        quotes=tuple(citation.quote for citation in citations),
        turn=_joined(chosen[session.id, number]),
        turn_before=earlier,
    )


def _terms(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word not in FUNCTION_WORDS and not word.isdigit()}


def _neighbours(tree: Tree, stored: StoredClaim, text: str) -> list[str]:
    """The current claims, on the same pages or elsewhere, that share the most words with this one."""
    if all(map(layout.is_summary, stored.files)) or stored.claim.closed:
        return []
    terms = _terms(text)
    longest = sorted(terms, key=lambda term: (-len(term), term))[:_TERMS_TRIED]
    near = {other.id: other for term in longest for other in claims.with_terms(tree, [term], _CANDIDATES)}
    for page in filter(None, map(tree.document, filter(layout.is_page, stored.files))):
        near |= {claim.id: StoredClaim(claim.id, claim, (page.path,)) for claim in page.claims() if claim.id}
    others = [other for other in near.values() if other.id != stored.id and not other.claim.closed]
    shared = {other.id: len(terms & _terms(markup.plain(other.claim.text))) for other in others}
    best = sorted(
        (other for other in others if shared[other.id] * 4 >= len(terms)),
        key=lambda other: (-shared[other.id], other.id),
    )
    statements = (evidence.statement_of(tree, other.claim, other.files[0]) for other in best[:_NEIGHBOURS])
    return [
        clip(
            f"[{statement.subject}] {statement.text}" if statement.subject else statement.text,
            _NEIGHBOUR_CHARACTERS,
        )
        for statement in statements
    ]


def format_cases(cases: Sequence[Case]) -> str:
    """One case per line, as JSON, so that no text can pose as another case."""
    return "\n".join(json.dumps(_compact(case), ensure_ascii=False, separators=(",", ":")) for case in cases)


def _compact(case: Case) -> dict[str, object]:
    lines = [
        line
        for cited in case.evidence
        for line in (
            cited.turn_before,
            f"{', '.join(filter(None, (cited.speaker, cited.date)))}: {cited.turn}",
        )
        if line
    ]
    fields = {"id": case.id, "claim": case.claim, "page": case.page, **case.attributes, "evidence": lines}
    fields |= {"neighbours": case.neighbours, "doubts": case.doubts}
    return {key: value for key, value in fields.items() if value}


def request_for(cases: Sequence[Case]) -> str:
    """The complete review prompt, for a reviewer that answers in text."""
    if not cases:
        return "No claim awaits a review."
    answer = (
        'Answer with only a JSON list, one entry a claim: [{"id": "…", "supported": true, '
        '"consistent": true, "useful": true, "reason": ""}]. The claims follow, one a line.'
    )
    return f"{prompt('review', answer=answer)}\n\n{format_cases(cases)}"
