"""Review after the fact, for claims that landed without one."""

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
from dream.review.docket import Docket, mark_passed
from dream.review.verdicts import Verdict

_MANDATE = WritePolicy("review", layout.holds_claims, unattended=True)


def _docket(git: Git) -> Docket:
    return Docket(local_folder(git.root) / "docket.json")


def cases(git: Git, limit: int, progress: Progress, caller: Audience | None = None) -> list[Case]:
    """A `caller` that is an agent is shown no private project but its own."""
    with Tree.at_head(git, progress) as whole:
        tree, docket = scoped_to(whole, caller and caller._replace(all_projects=True)), _docket(git)
        held = (each for claim_id in claims.unreviewed(tree) if (each := claims.get(tree, claim_id)))
        return docket.present(tree, islice((each for each in held if not docket.verdict_on(each)), limit))


def apply(git: Git, verdicts: Sequence[Verdict], progress: Progress) -> str | None:
    """Mark what passed, and close what its evidence does not support.

    A claim that is supported but inconsistent stays open and unreviewed: the fault may be its neighbour's.
    """
    with open_writer(git, progress) as writer:
        tree, docket = writer.tree, _docket(git)
        docket.note(verdicts)
        judged = _current(tree, (each.id for each in verdicts))
        failed = [held for held in judged if (verdict := docket.verdict_on(held)) and not verdict.supported]
        for held in failed:
            claims.update(tree, held.claim.close("unsupported"))
        if findings := normalize_and_check(tree, _MANDATE, progress):
            raise RefusedError(findings)
        mark_passed(tree, docket, _current(tree, (held.id for held in judged)))
        message = Message(f"Review {counted(len(judged), 'claim')}: {len(failed)} unsupported")
        commit = writer.commit(_MANDATE, message, [*CHECKS, "review"])
        docket.save()
        return commit


def _current(tree: Tree, ids: Iterable[str]) -> list[StoredClaim]:
    return [held for each in ids if (held := claims.get(tree, each)) and not held.claim.closed]
