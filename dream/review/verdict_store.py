"""Stores a reviewer's verdicts, and turns them into findings and `reviewed` marks."""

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


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class _Fingerprint:
    """Hashes of a claim as the reviewer saw it, so that a verdict lapses when the claim changes."""

    content: str
    citations: list[str]
    neighbours: str

    @classmethod
    def of(cls, claim: Claim, neighbours: Sequence[str] = ()) -> "_Fingerprint":
        return cls(_hash(claim.content), sorted(map(_hash, claim.citations)), _hash(neighbours))


class VerdictStore:
    """The cases shown to a reviewer and its verdicts, saved in a file that outlives the process."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._shown: dict[str, _Fingerprint] = {}
        self._judged: dict[str, tuple[_Fingerprint, Verdict]] = {}
        # The file is not synced, so a power cut can leave it empty. Its claims are then reviewed again.
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            record = json.loads(file.read_bytes())
            self._shown = {key: _Fingerprint(**value) for key, value in record["shown"].items()}
            self._judged = {
                key: (_Fingerprint(**reviewed), Verdict(**verdict))
                for key, (reviewed, verdict) in record["judged"].items()
            }

    def save(self) -> None:
        record = json.dumps({"shown": self._shown, "judged": self._judged}, default=asdict)
        write_atomically(self._file, record.encode(), scratch=self._file.with_suffix(".tmp"), sync=False)

    def verdict_on(self, stored: StoredClaim) -> Verdict | None:
        """The verdict, if it still applies.

        A pass survives added citations. A failure lapses on any change to the citations, which may be the
        repair.
        """
        if stored.id not in self._judged:
            return None
        (reviewed, verdict), now = self._judged[stored.id], _Fingerprint.of(stored.claim)
        same = (
            {*reviewed.citations} <= {*now.citations}
            if verdict.passed
            else reviewed.citations == now.citations
        )
        return verdict if same and reviewed.content == now.content else None

    @property
    def judged(self) -> set[str]:
        return set(self._judged)

    def has_settled(self, tree: Tree, claim_id: str | None) -> bool:
        """Whether the claim has a verdict, which overrides the heuristics' doubts either way."""
        stored = claims.get(tree, claim_id or "")
        return stored is not None and self.verdict_on(stored) is not None

    def pending_cases(self, tree: Tree, candidates: Iterable[StoredClaim]) -> list[Case]:
        """Record and return the cases still to judge.

        An inconsistent claim returns if its neighbours change.
        """
        cases = []
        for stored in candidates:
            verdict = self.verdict_on(stored)
            if verdict is None or (verdict.supported and not verdict.consistent):
                case = case_of(tree, stored)
                self._shown[stored.id] = _Fingerprint.of(stored.claim, case.neighbours)
                if verdict is None or self._judged[stored.id][0] != self._shown[stored.id]:
                    cases.append(case)
        self.save()
        return cases

    def record(self, verdicts: Sequence[Verdict]) -> None:
        self.add(verdicts)
        self.save()

    def add(self, verdicts: Sequence[Verdict]) -> None:
        if unknown := [verdict.id for verdict in verdicts if verdict.id not in self._shown]:
            raise FormatError(
                f"No claim {unknown[0]} was put up for review. Take the ids from the review's task."
            )
        self._judged |= {verdict.id: (self._shown[verdict.id], verdict) for verdict in verdicts}


def review_findings(tree: Tree, store: VerdictStore, *, required: bool) -> Iterator[Finding]:
    for stored in changed_claims(tree, store.judged):
        verdict, path = store.verdict_on(stored), stored.files[0]
        if verdict is None and required:
            remedy = "Have it reviewed: see `brain dream review`."
            yield Finding(
                path, 1, "unreviewed", "The claim needs a review, and has had none.", remedy, stored.id
            )
        elif verdict and not verdict.passed:
            code = "review-inconsistent" if verdict.supported else "review-unsupported"
            remedy = (
                "Close what it replaces, or date it." if verdict.supported else "Say only what the turn says."
            )
            yield Finding(path, 1, code, f"The reviewer: {clip(verdict.reason, 300)}", remedy, stored.id)
        elif verdict and not verdict.useful and _is_new_on_a_page(tree, stored):
            message = f"The reviewer: {clip(verdict.reason, 300)}"
            remedy = "Say what a later reader should know or do, or move it to a topic's note."
            yield Finding(path, 1, "review-not-useful", message, remedy, stored.id)


def _is_new_on_a_page(tree: Tree, stored: StoredClaim) -> bool:
    """Only these claims must be useful.

    Notes, summaries and History may record mere events, and a successor must stay.
    """
    is_new = not (
        stored.claim.closed or claims.get(tree.base, stored.id) or claims.replaced_by(tree, stored.id)
    )
    return is_new and any(map(layout.is_page, stored.files))


def mark_passed(tree: Tree, store: VerdictStore, candidates: Sequence[StoredClaim]) -> bool:
    """Mark the claims that passed as reviewed. Returns True if there were some, and all passed."""
    passed = [stored for stored in candidates if (verdict := store.verdict_on(stored)) and verdict.passed]
    for stored in passed:
        claims.update(tree, replace(stored.claim, reviewed=True))
    return 0 < len(passed) == len(candidates)
