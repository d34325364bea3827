"""Taking back what a write did to projects."""

import contextlib
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import layout, projects
from brain.formats.projects import Entry
from brain.formats.transcript import Transcript
from brain.ops.projects import learning, merging
from brain.store.history import Delta
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree


def transcript(before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """A transcript as it is now with its old project, if that is all that the write changed."""
    with contextlib.suppress(FormatError):
        old, new, last = (Transcript.parse(data or b"") for data in (before, after, now))
        project, aliases = old.session.project, old.session.project_aliases
        only_moved = replace(new.session, project=project, project_aliases=aliases) == old.session
        if only_moved and last.session.project == new.session.project:
            return last.to_bytes(replace(last.session, project=project, project_aliases=aliases))
    return None


def take_back(tree: Tree, delta: Delta) -> None:
    """Call it once the other files are reverted. A project that stays keeps its checkouts."""
    before, after = (
        {*projects.parse(tree.git.blob(blob) if blob else None)} for blob in (delta.old, delta.new)
    )
    known = learning.known_in(tree)
    merges = sorted(entry for entry in after - before if entry.was)
    gone = [e for e in after - before if e.was or e.apart or known.canonical(e.project) not in known.stored]
    back = sorted(entry for entry in before - after if not entry.left)
    apart = [Entry(entry.project, apart=entry.was) for entry in merges]
    tree.write(layout.PROJECTS, projects.amend(tree.read(layout.PROJECTS), [*back, *apart], gone))
    for entry in merges:
        _return_later_sessions(tree, entry.was, entry.project)


def _return_later_sessions(tree: Tree, project: str, merged: str) -> None:
    """Those that were held in its folders since the merge, and the claims that rest on them alone."""
    known = learning.known_in(tree)
    folders = set(known.folders(project)).difference(known.folders(merged))
    for info in sessions.list_all(tree):
        session = tree.session(info.path) if info.project == merged else None
        if session and session.root in folders:
            merging.move_session(tree, info.path, project)
            for held in claims.citing(tree, info.path):
                cited = (sessions.by_path(tree, citation.path) for citation in held.claim.citations)
                if all(each and each.project == project for each in cited):
                    merging.move_claim(tree, held.id, lambda name: project if name == merged else name)
