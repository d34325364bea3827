"""The owner's two controls over scope: `set_private` for a project, and `promote` for a claim."""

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
from brain.ops.projects.tracking import load_projects
from brain.ops.scoping import project_named
from brain.ops.suggestions import claim_hint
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

_PRIVATE_POLICY = WritePolicy("config", lambda path: path == layout.POLICY)
_PROMOTE_POLICY = WritePolicy("promote", lambda path: path.startswith(SHARED_NOTES), restoring=True)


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
        known, marked = load_projects(writer.tree), set(writer.tree.policy.private)
        others = {name for name in marked if known.canonical(name) != project} - {mask_name(project)}
        write_private(writer.tree, marked | {project} if private else others)
        if not private and is_private(project, writer.tree.policy):
            raise UsageError(f"{project} lies in a private folder. `brain project list` shows which.")
        commit = writer.land(
            _PRIVATE_POLICY, Message(f"Mark a project {'private' if private else 'not private'}")
        )
    if commit:
        copies.mark_stale(git.root)
    return Privacy(project=project, private=private, commit=commit)


@operation("adds")
def promote(workspace: Workspace, *claims: str, undo: bool = False) -> Promoted:
    """Share claims, by id, with all projects; with `undo`, stop. Their quotes stay in their own project."""
    with workspace.git() as git:
        return _promote(git, claims, undo, workspace.audience, workspace.progress)


def _promote(
    git: Git, ids: Sequence[str], undo: bool, audience: Audience | None, progress: Progress
) -> Promoted:
    access.require_owner(audience, "promote")
    if not ids:
        raise UsageError("Name a claim by its id. `brain claims` lists them.")
    with open_writer(git, progress) as writer:
        tree = writer.tree
        by_id = {stored.id: stored for stored in (_find_claim(tree, name) for name in ids)}
        for stored in by_id.values():
            if undo:
                _unshare(tree, stored)
            elif stored.claim.closed:
                raise UsageError(f"Claim {stored.id} is closed, as {stored.claim.status}.")
            else:
                share(tree, stored.claim)
        subject = f"{'Stop giving' if undo else 'Give'} {counted(len(by_id), 'claim')} to all projects"
        commit = writer.land(_PROMOTE_POLICY, Message(subject, tuple(by_id)))
        return Promoted(claims=tuple(by_id), promoted=not undo, commit=commit)


def _find_claim(tree: Tree, name: str) -> StoredClaim:
    if stored := claims.lookup(tree, name):
        return stored
    raise NotFoundError(
        f"There is no claim {name!r}.{claim_hint(tree, name)} `brain claims` lists their ids."
    )


def share(tree: Tree, claim: Claim) -> None:
    """Put a copy of the claim among the shared notes."""
    if not any(path.startswith(SHARED_NOTES) for path in claims.copies(tree, claim.id or "")):
        note = pages.note_for(tree, "All projects", today())
        note.add(claim)
        tree.save(note)


def _unshare(tree: Tree, stored: StoredClaim) -> None:
    shared = [path for path in stored.files if path.startswith(SHARED_NOTES)]
    if len(shared) == len(stored.files):
        raise BrainError(f"Claim {stored.id} is only in {shared[0]}. Move its line to a page, or retract it.")
    for note in filter(None, map(tree.document, shared)):
        note.remove(stored.id)
        tree.save(note)
