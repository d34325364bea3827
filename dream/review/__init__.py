"""The gate's fifth check: a second judge, shown only a claim, its evidence and its neighbours."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from brain.disk import write_atomically
from brain.errors import Finding, FormatError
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


@dataclass(frozen=True, slots=True)
class Verdict:
    id: str
    supported: bool
    consistent: bool
    reason: str = ""

    @property
    def passed(self) -> bool:
        return self.supported and self.consistent


def parse_verdicts(text: str) -> list[Verdict]:
    """The last JSON list in an agent's answer, which may have prose or a code fence around it."""
    decoder = json.JSONDecoder()
    for start in reversed([index for index, char in enumerate(text) if char == "["]):
        try:
            found = decoder.raw_decode(text, start)[0]
        except ValueError:
            continue
        if found and all(isinstance(item, dict) for item in found):
            return [_verdict(item) for item in found]
    raise FormatError('No verdicts found. Give a JSON list of {"id", "supported", "consistent", "reason"}.')


def _verdict(item: Mapping[str, object]) -> Verdict:
    claim_id, supported, consistent = item.get("id"), item.get("supported"), item.get("consistent")
    if not (isinstance(claim_id, str) and isinstance(supported, bool) and isinstance(consistent, bool)):
        raise FormatError(f"A verdict needs an id, and `supported` and `consistent` as true or false: {item}")
    return Verdict(claim_id.removeprefix("c:"), supported, consistent, str(item.get("reason") or ""))


def changed_claims(tree: Tree) -> list[Held]:
    """The current claims in a change that assert something new."""
    edits = (Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path))
    found = []
    for claim_id in dict.fromkeys(claim.id or "" for edit in edits for _, claim in edit.added_claims()):
        held, old = claims.get(tree, claim_id), claims.get(tree.base, claim_id)
        judged = old and held and old.claim.content == held.claim.content and is_revivable(old.claim)
        # A claim that lands closed is still read as history, and code may reopen it, so it is judged now.
        if (
            held
            and (
                not held.claim.closed
                or is_suspended(held.claim)
                or (old is None and is_revivable(held.claim))
            )
            and not judged
        ):
            found.append(held)
    return found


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
    return " ".join(
        filter(None, (session.kind if session.kind == "connector" else None, turn.role, turn.speaker))
    )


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


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class _Shown:
    """A claim as a reviewer saw it, so that a verdict never outlives the words that it was about."""

    content: str
    citations: list[str]
    neighbours: str

    @classmethod
    def of(cls, claim: Claim, neighbours: Sequence[str] = ()) -> "_Shown":
        return cls(_digest(claim.content), sorted(map(_digest, claim.citations)), _digest(neighbours))


class Docket:
    """The cases that were put to a reviewer and its verdicts, kept in a file between processes."""

    def __init__(self, file: Path) -> None:
        self._file = file
        record = json.loads(file.read_bytes()) if file.exists() else {"shown": {}, "judged": {}}
        self._shown = {key: _Shown(**value) for key, value in record["shown"].items()}
        self._judged = {
            key: (_Shown(**seen), Verdict(**said)) for key, (seen, said) in record["judged"].items()
        }

    def save(self) -> None:
        record = json.dumps({"shown": self._shown, "judged": self._judged}, default=asdict)
        write_atomically(self._file, record.encode(), scratch=self._file.with_suffix(".tmp"), sync=False)

    def verdict_on(self, held: Held) -> Verdict | None:
        """A pass survives further citations. A failure is lifted by any, as they may be the repair."""
        if held.id not in self._judged:
            return None
        (seen, verdict), now = self._judged[held.id], _Shown.of(held.claim)
        same = {*seen.citations} <= {*now.citations} if verdict.passed else seen.citations == now.citations
        return verdict if same and seen.content == now.content else None

    def present(self, tree: Tree, candidates: Iterable[Held]) -> list[Case]:
        """The cases still to be judged. An inconsistent claim is heard again if its neighbours change."""
        cases = []
        for held in candidates:
            verdict = self.verdict_on(held)
            if verdict is None or (verdict.supported and not verdict.consistent):
                case = case_of(tree, held)
                self._shown[held.id] = _Shown.of(held.claim, case.neighbours)
                if verdict is None or self._judged[held.id][0] != self._shown[held.id]:
                    cases.append(case)
        self.save()
        return cases

    def record(self, verdicts: Sequence[Verdict]) -> None:
        self.note(verdicts)
        self.save()

    def note(self, verdicts: Sequence[Verdict]) -> None:
        if unknown := [verdict.id for verdict in verdicts if verdict.id not in self._shown]:
            raise FormatError(f"No claim {unknown[0]} was put up for review. Take the ids from the packet.")
        self._judged |= {verdict.id: (self._shown[verdict.id], verdict) for verdict in verdicts}


def findings(tree: Tree, docket: Docket, *, required: bool) -> Iterator[Finding]:
    for held in changed_claims(tree):
        verdict, path = docket.verdict_on(held), held.files[0]
        if verdict is None and required:
            remedy = "Have it reviewed: see `brain dream review`."
            yield Finding(
                path, 1, "unreviewed", "The claim needs a review, and has had none.", remedy, held.id
            )
        elif verdict and not verdict.passed:
            code = "review-inconsistent" if verdict.supported else "review-unsupported"
            remedy = (
                "Close what it replaces, or date it." if verdict.supported else "Say only what the turn says."
            )
            yield Finding(path, 1, code, f"The reviewer: {clip(verdict.reason, 300)}", remedy, held.id)


def mark_passed(tree: Tree, docket: Docket, candidates: Sequence[Held]) -> bool:
    """Mark the claims that passed. True if there were some, and all of them did."""
    passed = [held for held in candidates if (verdict := docket.verdict_on(held)) and verdict.passed]
    for held in passed:
        claims.update(tree, replace(held.claim, reviewed=True))
    return 0 < len(passed) == len(candidates)


def packet(cases: Sequence[Case]) -> str:
    """One case a line, as JSON, in which no text can pose as another case."""
    return "\n".join(json.dumps(asdict(case), ensure_ascii=False) for case in cases)
