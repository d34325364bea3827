"""Separates unrelated repositories that two clones each named after the same folder path.

Ours takes the name that it would have had if the sync had come first. The rename is a separate commit before
the merge, which then sees two projects. If one side has forgotten its project, the surviving one is renamed,
on whichever side it is, because the deletion log blocks the old name.
"""

from collections.abc import Iterator
from dataclasses import replace

from brain.formats import layout, projects
from brain.formats.policy import Policy
from brain.formats.projects import Entry
from brain.formats.scope import is_private
from brain.formats.tombstones import TombstoneFilter
from brain.gate.edits import WritePolicy
from brain.importers.checkouts import is_folder
from brain.ops import copy_registry
from brain.ops.projects import project_tombstones
from brain.ops.projects.identity import Projects, suffixed_name
from brain.ops.projects.merging import rename_in_files
from brain.ops.sync.sides import Side
from brain.progress import silent
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.history import Message
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.projects import write_private
from brain.write.writer import Writer

_RENAME_POLICY = WritePolicy("follow", lambda path: True, restoring=True, recording=True)
_SUBJECT = "Tell apart projects that have the same folder"


def rename_ours(writer: Writer, base: str | None, commit: str) -> bool:
    """Rename our projects whose names `commit` uses, or forgot, for another repository. True if any."""
    tree = writer.tree
    before, theirs = Side(tree.git, base), Side(tree.git, commit)
    names = dict((*_names_for_collisions(tree, before, theirs), *_names_for_survivors(tree, before, theirs)))
    if not names:
        return False
    _rename(tree, names, theirs)
    lines = tuple(f"{old} here is {new}" for old, new in names.items())
    writer.land(_RENAME_POLICY, Message(_SUBJECT, lines))
    for origin in copy_registry.copies_of(tree.git.root):
        if origin.project in names:
            copy_registry.register(replace(origin, project=names[origin.project]))
    return True


def rename_theirs(writer: Writer, base: str | None, commit: str) -> str:
    """The commit to merge: `commit`, or a child that renames their projects whose names we forgot."""
    git = writer.tree.git
    before, ours, theirs = (Side(git, revision) for revision in (base, writer.tree.commit, commit))
    if not _forgotten_names(theirs.read(layout.PROJECTS), before, ours):
        return commit
    with Tree.at_head(git, silent) as tree:
        paths = {delta.path for delta in history.deltas(git, commit, tree.commit) if is_text_path(delta.path)}
        for path in paths:
            tree.write(path, theirs.read(path))
        if not (names := dict(_names_for_survivors(tree, before, ours))):
            return commit
        _rename(tree, names, ours)
        files = {
            path: data for path in {*paths, *tree.change} if (data := tree.read(path)) != theirs.read(path)
        }
    return writer.transaction.build(
        commit, files, Message(_SUBJECT, (), {history.OPERATION: _RENAME_POLICY.operation})
    )


def _rename(tree: Tree, names: dict[str, str], other: Side) -> None:
    data = tree.read(layout.PROJECTS)
    entries = projects.parse(data)
    renamed = [_renamed_entry(entry, names) for entry in entries]
    tree.write(layout.PROJECTS, projects.amend(data, renamed, set(entries).difference(renamed)))
    # A private mark on either side may have been meant for both projects.
    policies = (tree.policy, Policy.parse(other.read(layout.POLICY) or b""))
    private = {new for old, new in names.items() if any(is_private(old, policy) for policy in policies)}
    write_private(tree, private.union(tree.policy.private))
    rename_in_files(tree, Projects(Entry(new, was=old) for old, new in names.items()), with_pages=False)


def _names_for_collisions(tree: Tree, base: Side, theirs: Side) -> Iterator[tuple[str, str]]:
    ours, others = (_repositories(projects.parse(side.read(layout.PROJECTS))) for side in (tree, theirs))
    shared = {entry.project for entry in projects.parse(base.read(layout.PROJECTS))}
    for name in sorted((ours.keys() & others.keys()) - shared):
        paths = (info.path for info in sessions.list_all(tree) if info.project == name)
        if _fingerprints(ours[name]).isdisjoint(_fingerprints(others[name])) and not any(
            map(theirs.read, paths)
        ):
            yield name, suffixed_name(name, ours[name][0].checkout)


def _names_for_survivors(tree: Tree, base: Side, other: Side) -> Iterator[tuple[str, str]]:
    """New names for the tree's projects whose name the other side forgot for a different repository."""
    data = tree.read(layout.PROJECTS)
    for name, entries in _forgotten_names(data, base, other).items():
        tombstones, new = TombstoneFilter(other.deletions), suffixed_name(name, entries[0].checkout)
        if not project_tombstones.meant_another_repository(
            tombstones, name, [entry for entry in projects.parse(data) if entry.project == name]
        ):
            continue
        # A shared session makes them one project, unless the other side has already separated them.
        is_apart = any(entry.project == new for entry in projects.parse(other.read(layout.PROJECTS)))
        ids = (info.id for info in sessions.list_all(tree) if info.project == name)
        if is_apart or not any(map(tombstones.blocks_id, ids)):
            yield name, new


def _forgotten_names(data: bytes | None, base: Side, other: Side) -> dict[str, list[Entry]]:
    """The repositories in a projects.md whose name `other` has forgotten since the base."""
    tombstones = TombstoneFilter(set(other.deletions).difference(base.deletions))
    return {
        name: entries
        for name, entries in _repositories(projects.parse(data)).items()
        if tombstones.blocks_project(name)
    }


def _repositories(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The checkouts of each project that is named after a folder."""
    by_project: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.checkout and is_folder(entry.project):
            by_project.setdefault(entry.project, []).append(entry)
    return by_project


def _fingerprints(entries: list[Entry]) -> set[str]:
    """What a copy or clone of these repositories would share with them: creation time or remote."""
    return {value for entry in entries for value in (entry.checkout.partition("-")[0], entry.remote) if value}


def _renamed_entry(entry: Entry, names: dict[str, str]) -> Entry:
    project, was, apart = (names.get(name, name) for name in (entry.project, entry.was, entry.apart))
    return entry._replace(project=project, was=was, apart=apart)
