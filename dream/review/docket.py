"""The verdicts given so far, and what follows from them for a change."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from brain.disk import write_atomically
from brain.errors import Finding, FormatError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.text.words import clip
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from dream.review.cases import Case, case_of, changed_claims
from dream.review.verdicts import Verdict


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
        self._shown: dict[str, _Shown] = {}
        self._judged: dict[str, tuple[_Shown, Verdict]] = {}
        # It is not synced to disk, so a power cut can leave it empty. Its claims are then reviewed again.
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            record = json.loads(file.read_bytes())
            self._shown = {key: _Shown(**value) for key, value in record["shown"].items()}
            self._judged = {
                key: (_Shown(**seen), Verdict(**said)) for key, (seen, said) in record["judged"].items()
            }

    def save(self) -> None:
        record = json.dumps({"shown": self._shown, "judged": self._judged}, default=asdict)
        write_atomically(self._file, record.encode(), scratch=self._file.with_suffix(".tmp"), sync=False)

    def verdict_on(self, held: StoredClaim) -> Verdict | None:
        """A pass survives further citations. A failure is lifted by any, as they may be the repair."""
        if held.id not in self._judged:
            return None
        (seen, verdict), now = self._judged[held.id], _Shown.of(held.claim)
        same = {*seen.citations} <= {*now.citations} if verdict.passed else seen.citations == now.citations
        return verdict if same and seen.content == now.content else None

    @property
    def judged(self) -> set[str]:
        return set(self._judged)

    def has_settled(self, tree: Tree, claim_id: str | None) -> bool:
        """Whether a verdict, for or against, takes the place of the heuristics' doubts about a claim."""
        held = claims.get(tree, claim_id or "")
        return held is not None and self.verdict_on(held) is not None

    def present(self, tree: Tree, candidates: Iterable[StoredClaim]) -> list[Case]:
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


def review_findings(tree: Tree, docket: Docket, *, required: bool) -> Iterator[Finding]:
    for held in changed_claims(tree, docket.judged):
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
        elif verdict and not verdict.useful and _is_new_on_a_page(tree, held):
            said = f"The reviewer: {clip(verdict.reason, 300)}"
            remedy = "Say what a later reader should know or do, or move it to a topic's note."
            yield Finding(path, 1, "review-not-useful", said, remedy, held.id)


def _is_new_on_a_page(tree: Tree, held: StoredClaim) -> bool:
    """Notes, summaries and History may tell what merely happened, and a successor must stay."""
    is_new = not (held.claim.closed or claims.get(tree.base, held.id) or claims.replaced_by(tree, held.id))
    return is_new and any(map(layout.is_page, held.files))


def mark_passed(tree: Tree, docket: Docket, candidates: Sequence[StoredClaim]) -> bool:
    """Mark the claims that passed. True if there were some, and all of them did."""
    passed = [held for held in candidates if (verdict := docket.verdict_on(held)) and verdict.passed]
    for held in passed:
        claims.update(tree, replace(held.claim, reviewed=True))
    return 0 < len(passed) == len(candidates)
