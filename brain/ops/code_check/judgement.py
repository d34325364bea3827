"""Decides whether a removal outdates a claim: it does only if the claim was said without knowing of it."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta

from brain.formats.claim import Claim
from brain.formats.session import CHECKOUT, NO_BRANCH
from brain.formats.times import start_of
from brain.ops.code_check.history import Removal, find, find_in, removals
from brain.store.mainline import Mainline
from brain.wiki import sessions, work
from brain.wiki.tree import Tree

# Dream writes what held at the end of a sitting, but a conversation may be resumed weeks later.
_SITTING = timedelta(hours=12)
_FILES_TRIED = 5
_BRANCH_COMMITS = 100
_RULES = ("instruction", "preference", "correction")
_MIN_SUBJECT = 12


def is_outdated_by(
    tree: Tree, mainline: Mainline, claim: Claim, names: Collection[str], name: str, removal: Removal
) -> bool:
    """`names` are all those in the claim, and `name` is the one that was removed."""
    said = max(_times_said(tree, claim), default=None)
    return (
        said is not None
        and not removal.is_untracked
        and _came_first(tree, mainline, claim, name, said, removal)
        and not _names_the_outcome(mainline, claim, set(names) - {name}, removal)
        and not any(_made_it(tree, mainline, path, removal) for path in {c.path for c in claim.citations})
    )


def _came_first(
    tree: Tree, mainline: Mainline, claim: Claim, name: str, said: float, removal: Removal
) -> bool:
    """Whether the claim was said before the removal.

    A commit's date does not say when it was pulled or fast-forwarded, so what was checked out decides where
    that is known. It is not if the checkout was idle, since the claim may then be from another machine.
    """
    infos = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    is_said_here = mainline.was_in_use(said) and not any(info and info.kind == CHECKOUT for info in infos)
    if heads := mainline.checked_out(said) if is_said_here else ():
        if all(_has(mainline, head, name, removal) for head in heads):
            return True
        unmerged = (mainline.commits(head, f"^{removal.landed.parents[0]}") for head in heads)
        if all(removals(mainline, commits[:_BRANCH_COMMITS], [name]) for commits in unmerged):
            return False
    return said < removal.landed.time and _was_there(mainline, claim, name, said, removal)


def _has(mainline: Mainline, commit: str, name: str, removal: Removal) -> bool:
    """Whether the name was then in one of the files that later lost it."""
    return bool(find_in(mainline, mainline.files(commit, removal.files[:_FILES_TRIED]), [name])[0])


def _times_said(tree: Tree, claim: Claim) -> Iterator[float]:
    for citation in claim.citations:
        session = tree.session(citation.path)
        if session and (turn := session.turn(citation.turn)) and (time := session.time_of(turn)):
            later = (other.time for other in session.later(turn.number) if session.kind == "conversation")
            yield max([time, *(end for end in later if end and end < time + _SITTING)]).timestamp()
    if claim.since and not claim.citations:
        yield start_of(claim.since).timestamp()


def _names_the_outcome(mainline: Mainline, claim: Claim, others: set[str], removal: Removal) -> bool:
    """Whether the claim names something that the same commit brought, such as the new name."""
    if not others:
        return False
    parent = removal.landed.parents[0]
    changes = mainline.diff(parent, removal.landed.id)
    brought = find_in(mainline, [change.new for change in changes if change.new], others)[0]
    unseen = find_in(mainline, [change.old for change in changes if change.old], brought)[1]
    return bool(find(mainline, parent, unseen)[1])


def _made_it(tree: Tree, mainline: Mainline, transcript: str, removal: Removal) -> bool:
    """Whether the session's own work is the removal, which reached the main branch later."""
    entries = work.entries(tree, transcript)
    lines = mainline.message(removal.author).splitlines()
    # A squash lists its commits' subjects, and adds its pull request's number to its own.
    subjects = {re.sub(r"^[*-] | \(#\d+\)$", "", line.strip()) for line in lines}
    for entry in (entry for entry in entries if entry.kind == "commit"):
        if removal.author.startswith(entry.value) or (
            len(entry.note) >= _MIN_SUBJECT and entry.note in subjects
        ):
            return True
    # Else: it changed those very files on a side branch, and this is the first change to them that landed.
    branches = {entry.value for entry in entries if entry.kind == "branch"} - {NO_BRANCH, mainline.branch}
    changed = {entry.value: entry.time for entry in entries if entry.kind == "changed" and entry.time}
    if not (branches and removal.files and changed.keys() >= set(removal.files)):
        return False
    since = min(int(start_of(changed[path]).timestamp()) for path in removal.files)
    return not mainline.commits("-1", f"--max-age={since}", removal.landed.parents[0], "--", *removal.files)


def _was_there(mainline: Mainline, claim: Claim, name: str, said: float, removal: Removal) -> bool:
    """Whether the name was on the main branch when the claim was said, or new and on its way there."""
    earlier = mainline.commits_before(int(said))
    if not earlier:
        return True
    if _has(mainline, earlier[0].id, name, removal) or find(mainline, earlier[0].id, [name])[0]:
        return True
    return claim.kind not in _RULES and not removals(mainline, earlier, [name])
