"""The owner's two controls over scope: marking a project private, and giving a claim to all projects."""

from collections.abc import Sequence

from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.deletions import mask_name
from brain.formats.scope import SHARED_NOTES, Audience, is_private
from brain.formats.times import today
from brain.gate.edits import WritePolicy
from brain.ops import access, copies
from brain.ops.definition import PathLike, operation
from brain.ops.near_misses import claim_hint
from brain.ops.projects.tracking import load_projects
from brain.ops.scoping import project_named
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Privacy, Promoted
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.projects import write_private
from brain.write.writer import open_writer

_PRIVATE = WritePolicy("config", lambda path: path == layout.POLICY)
_PROMOTE = WritePolicy("promote", lambda path: path.startswith(SHARED_NOTES), restoring=True)


@operation("destroys")
def set_private(workspace: Workspace, project: PathLike, private: bool = True) -> Privacy:
    """Keep what is said in a project from agents anywhere else, even those that ask for all projects."""
    if not private:
        access.require_owner(workspace.audience, "project private --undo")
    name = project_named(workspace, project)
    with workspace.git() as git:
        return _set_private(git, name, private, workspace.progress)


def _set_private(git: Git, project: str | None, private: bool, progress: Progress) -> Privacy:
    if project is None:
        raise UsageError("That folder is no project. What is said there is never pushed to one.")
    with open_writer(git, progress) as writer:
        known, held = load_projects(writer.tree), set(writer.tree.policy.private)
        others = {name for name in held if known.canonical(name) != project} - {mask_name(project)}
        write_private(writer.tree, held | {project} if private else others)
        if not private and is_private(project, writer.tree.policy):
            raise UsageError(f"{project} lies in a private folder. `brain project list` shows which.")
        commit = writer.land(_PRIVATE, Message(f"Mark a project {'private' if private else 'not private'}"))
    if commit:
        copies.mark_stale(git.root)
    return Privacy(project=project, private=private, commit=commit)


@operation("adds")
def promote(workspace: Workspace, *claims: str, undo: bool = False) -> Promoted:
    """Share claims, by id, with all projects; with `undo`, stop. Their quotes stay in their own project."""
    with workspace.git() as git:
        return _promote(git, claims, undo, workspace.audience, workspace.progress)


def _promote(
    git: Git, typed: Sequence[str], undo: bool, audience: Audience | None, progress: Progress
) -> Promoted:
    access.require_owner(audience, "promote")
    if not typed:
        raise UsageError("Name a claim by its id. `brain claims` lists them.")
    with open_writer(git, progress) as writer:
        tree = writer.tree
        found = {held.id: held for held in (_claim(tree, name) for name in typed)}
        for held in found.values():
            if undo:
                _unshare(tree, held)
            elif held.claim.closed:
                raise UsageError(f"Claim {held.id} is closed, as {held.claim.status}.")
            else:
                share(tree, held.claim)
        subject = f"{'Stop giving' if undo else 'Give'} {counted(len(found), 'claim')} to all projects"
        commit = writer.land(_PROMOTE, Message(subject, tuple(found)))
        return Promoted(claims=tuple(found), promoted=not undo, commit=commit)


def _claim(tree: Tree, name: str) -> StoredClaim:
    if held := claims.lookup(tree, name):
        return held
    raise NotFoundError(
        f"There is no claim {name!r}.{claim_hint(tree, name)} `brain claims` lists their ids."
    )


def share(tree: Tree, claim: Claim) -> None:
    """Put a copy of the claim among the shared notes."""
    if not any(path.startswith(SHARED_NOTES) for path in claims.copies(tree, claim.id or "")):
        note = pages.note_for(tree, "All projects", today())
        note.add(claim)
        tree.save(note)


def _unshare(tree: Tree, held: StoredClaim) -> None:
    shared = [path for path in held.files if path.startswith(SHARED_NOTES)]
    if len(shared) == len(held.files):
        raise BrainError(f"Claim {held.id} is only in {shared[0]}. Move its line to a page, or retract it.")
    for note in filter(None, map(tree.document, shared)):
        note.remove(held.id)
        tree.save(note)
