"""`forget`: plan, ask, commit, and clear what is kept beside the tree."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace

from brain.errors import BrainError
from brain.formats.tombstones import TombstoneFilter
from brain.ops import working_sets
from brain.ops.forgetting import checking, finishing, planning, purging
from brain.ops.forgetting.choosing import Request
from brain.ops.forgetting.enforcing import MANDATE
from brain.ops.importing import captures
from brain.progress import Progress, silent
from brain.results import Forgotten
from brain.store import history
from brain.store.git import Git, decode_path
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_PARAPHRASE = "The same thing in other words is not caught."
_GUESS = "deletions.md keeps a salted hash of each phrase, and a short phrase can be guessed from its hash."
_HISTORY = (
    "Git's history still has the text. Brain neither shows nor sends it, but `git` can. "
    "`brain forget --purge` rewrites the history."
)
_ELSEWHERE = (
    "Out of reach: other clones, backups, working sets on other machines, the original exports and "
    "transcripts, and whatever was sent to a model."
)
_DREAMING = "A Dream was running. It will not land, and the next write after it ends clears its trace."
_NAMED = 10


def forget(
    git: Git,
    request: Request,
    *,
    dry_run: bool = False,
    confirm: Callable[[Forgotten], bool] | None = None,
    progress: Progress = silent,
) -> Forgotten:
    """`confirm` is shown the plan while no lock is held. If it declines, the plan is the result."""
    request.check()
    if request.purge:
        purging.require_possible(git)
    if not dry_run:
        # A queued conversation is part of what may have to go.
        captures.drain(git, progress)
    shown = None
    if dry_run or confirm:
        with Tree.on_disk(git, progress) as tree:
            shown = planning.lay_over(tree, request, progress)
            shown = replace(shown, limits=tuple(_limits(git, request, tree.barrier, shown)))
        if dry_run or (confirm and not confirm(shown)):
            return shown
    with open_writer(git, progress) as writer:
        purge = secrets.token_hex(8) if request.purge else None
        result, barrier = planning.lay_over(writer.tree, request, progress, purge), writer.tree.barrier
        if not barrier:
            raise BrainError("Nothing has been forgotten, so there is nothing to purge.")
        if shown and planning.goes_further(result, shown):
            raise BrainError("The memory has changed, and more would go than was shown. Run it again.")
        finishing.owe(git, purge)
        commit = writer.commit(MANDATE, _message(request, result))
    finished = finishing.finish(git, progress)
    if purge and (holders := checking.holders(git, barrier, progress)):
        more = f" and {len(holders) - _NAMED:,} more" if holders[_NAMED:] else ""
        raise BrainError(
            f"The purge is not complete: {', '.join(holders[:_NAMED])}{more} may still hold what is "
            "forgotten, and Brain cannot change that. Edit, move or delete each, "
            "then run `brain forget --purge`."
        )
    return replace(
        result,
        commit=git.head() if purge else commit,
        done=True,
        purged=request.purge,
        limits=(*_limits(git, request, barrier, None), *([] if finished else [_DREAMING])),
    )


def _message(request: Request, result: Forgotten) -> Message:
    named = {"claim": request.claim, "session": request.session, "project": request.project}
    kind = "phrase" if request.text else next((name for name, value in named.items() if value), None)
    subject = (
        f"Forget a {kind}{' and purge' if request.purge else ''}" if kind else "Purge what was forgotten"
    )
    counts = {"session": len(result.sessions), "turn": result.turns, "claim": len(result.removed)}
    return Message(subject, tuple(counted(number, noun) for noun, number in counts.items() if number))


def _limits(git: Git, request: Request, barrier: TombstoneFilter, plan: Forgotten | None) -> Iterator[str]:
    yield _PARAPHRASE
    if barrier.phrases:
        yield _GUESS
        handled = {*plan.changed, *plan.deleted} if plan else set()
        for path in checking.in_files(git, barrier):
            if path not in handled:
                yield f"{path} may hold the phrase, but Git ignores it, and Brain does not change it."
        for delta in history.deltas(git, None, "HEAD"):
            if not delta.regular and barrier.phrases.found_in(
                delta.path, decode_path(git.blob(delta.new or "") or b"")
            ):
                yield f"{delta.path} holds the phrase, but is a link, which Brain does not change."
    if not request.purge:
        yield _HISTORY
    for remote in git.text("remote").split():
        yield f"The remote {remote} keeps what it has until its history is replaced and pruned."
    for origin in working_sets.made_from(git.root):
        if origin.is_export:
            yield (
                f"The export in {origin.folder} is written again, from the memory as it is now. "
                "A copy that was published from it keeps the text."
            )
    yield _ELSEWHERE
