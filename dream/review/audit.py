"""Reviews claims that have already landed without a review."""

from collections.abc import Iterable, Sequence
from itertools import islice

from brain.errors import RefusedError
from brain.formats import layout
from brain.formats.scope import Audience
from brain.gate.check import CHECKS
from brain.gate.edits import WritePolicy
from brain.progress import Progress
from brain.store.git import Git
from brain.store.history import Message
from brain.store.paths import local_folder
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer
from dream.review.cases import Case
from dream.review.verdict_store import VerdictStore, mark_passed
from dream.review.verdicts import Verdict

_WRITE_POLICY = WritePolicy("review", layout.holds_claims, unattended=True)


def _verdict_store(git: Git) -> VerdictStore:
    return VerdictStore(local_folder(git.root) / "docket.json")


def cases(git: Git, limit: int, progress: Progress, caller: Audience | None = None) -> list[Case]:
    """The cases for unreviewed claims. An agent, given as `caller`, sees no private project but its own."""
    with Tree.at_head(git, progress) as whole:
        tree, store = scoped_to(whole, caller and caller._replace(all_projects=True)), _verdict_store(git)
        unreviewed = (
            stored for claim_id in claims.unreviewed(tree) if (stored := claims.get(tree, claim_id))
        )
        return store.pending_cases(
            tree, islice((stored for stored in unreviewed if not store.verdict_on(stored)), limit)
        )


def apply(git: Git, verdicts: Sequence[Verdict], progress: Progress) -> str | None:
    """Mark the claims that passed as reviewed, and close the unsupported ones.

    A supported but inconsistent claim stays open and unreviewed, because the other claim may be the wrong
    one.
    """
    with open_writer(git, progress) as writer:
        tree, store = writer.tree, _verdict_store(git)
        store.add(verdicts)
        judged = _current_claims(tree, (verdict.id for verdict in verdicts))
        failed = [
            stored for stored in judged if (verdict := store.verdict_on(stored)) and not verdict.supported
        ]
        for stored in failed:
            claims.update(tree, stored.claim.close("unsupported"))
        if findings := normalize_and_check(tree, _WRITE_POLICY, progress):
            raise RefusedError(findings)
        mark_passed(tree, store, _current_claims(tree, (stored.id for stored in judged)))
        message = Message(f"Review {counted(len(judged), 'claim')}: {len(failed)} unsupported")
        commit = writer.commit(_WRITE_POLICY, message, [*CHECKS, "review"])
        store.save()
        return commit


def _current_claims(tree: Tree, ids: Iterable[str]) -> list[StoredClaim]:
    return [stored for claim_id in ids if (stored := claims.get(tree, claim_id)) and not stored.claim.closed]
