"""Unrelated repositories that two clones each named after the same folder, before either knew of the other.

Ours takes the name that it would have had if the sync had come first. That is a write of its own, before the
merge, which then sees two projects. If one side has forgotten its own, the one that is left takes the new
name, whichever side has it, as the deletion log bars the old one.
"""

from collections.abc import Iterator
from dataclasses import replace

from brain.formats import layout, projects
from brain.formats.policy import Policy
from brain.formats.projects import Entry
from brain.formats.scope import is_private
from brain.formats.tombstones import TombstoneFilter
from brain.gate.edits import WritePolicy
from brain.importers.projects import is_folder
from brain.ops import working_sets
from brain.ops.projects import barring
from brain.ops.projects.identity import Projects, second_name
from brain.ops.projects.merging import rename_in_files
from brain.ops.syncing.sides import Side
from brain.progress import silent
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.history import Message
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.projects import write_private
from brain.write.writer import Writer

_MANDATE = WritePolicy("follow", lambda path: True, restoring=True, recording=True)
_SUBJECT = "Tell apart projects that have the same folder"


def tell_apart(writer: Writer, base: str | None, commit: str) -> bool:
    """Whether it renamed a project of ours, for which `commit` has a namesake or has forgotten one."""
    tree = writer.tree
    before, theirs = Side(tree.git, base), Side(tree.git, commit)
    names = dict((*_new_names(tree, before, theirs), *_spared(tree, before, theirs)))
    if not names:
        return False
    _rename(tree, names, theirs)
    lines = tuple(f"{old} here is {new}" for old, new in names.items())
    writer.land(_MANDATE, Message(_SUBJECT, lines))
    for origin in working_sets.made_from(tree.git.root):
        if origin.project in names:
            working_sets.register(replace(origin, project=names[origin.project]))
    return True


def spare_theirs(writer: Writer, base: str | None, commit: str) -> str:
    """The commit to merge: `commit`, or one after it that renames the namesakes of what we forgot."""
    git = writer.tree.git
    before, ours, theirs = (Side(git, each) for each in (base, writer.tree.commit, commit))
    if not _forgotten_names(theirs.read(layout.PROJECTS), before, ours):
        return commit
    with Tree.at_head(git, silent) as tree:
        paths = {each.path for each in history.deltas(git, commit, tree.commit) if is_text_path(each.path)}
        for path in paths:
            tree.write(path, theirs.read(path))
        if not (names := dict(_spared(tree, before, ours))):
            return commit
        _rename(tree, names, ours)
        files = {
            path: data for path in {*paths, *tree.change} if (data := tree.read(path)) != theirs.read(path)
        }
    return writer.held.build(commit, files, Message(_SUBJECT, (), {history.OPERATION: _MANDATE.operation}))


def _rename(tree: Tree, names: dict[str, str], other: Side) -> None:
    data = tree.read(layout.PROJECTS)
    held = projects.parse(data)
    renamed = [_renamed(entry, names) for entry in held]
    tree.write(layout.PROJECTS, projects.amend(data, renamed, set(held).difference(renamed)))
    # A mark on either side may have been meant for both.
    policies = (tree.policy, Policy.parse(other.read(layout.POLICY) or b""))
    private = {new for old, new in names.items() if any(is_private(old, each) for each in policies)}
    write_private(tree, private.union(tree.policy.private))
    rename_in_files(tree, Projects(Entry(new, was=old) for old, new in names.items()), with_pages=False)


def _new_names(tree: Tree, base: Side, theirs: Side) -> Iterator[tuple[str, str]]:
    ours, others = (_repositories(projects.parse(each.read(layout.PROJECTS))) for each in (tree, theirs))
    shared = {entry.project for entry in projects.parse(base.read(layout.PROJECTS))}
    for name in sorted((ours.keys() & others.keys()) - shared):
        paths = (info.path for info in sessions.list_all(tree) if info.project == name)
        if _signs(ours[name]).isdisjoint(_signs(others[name])) and not any(map(theirs.read, paths)):
            yield name, second_name(name, ours[name][0].checkout)


def _spared(tree: Tree, base: Side, other: Side) -> Iterator[tuple[str, str]]:
    """New names for the tree's projects whose name the other side forgot, meaning another repository."""
    data = tree.read(layout.PROJECTS)
    for name, entries in _forgotten_names(data, base, other).items():
        barrier, new = TombstoneFilter(other.deletions), second_name(name, entries[0].checkout)
        if not barring.meant_another(
            barrier, name, [each for each in projects.parse(data) if each.project == name]
        ):
            continue
        # A session that both had makes them one project, unless the other side has told them apart already.
        is_apart = any(each.project == new for each in projects.parse(other.read(layout.PROJECTS)))
        ids = (info.id for info in sessions.list_all(tree) if info.project == name)
        if is_apart or not any(map(barrier.bars_id, ids)):
            yield name, new


def _forgotten_names(data: bytes | None, base: Side, other: Side) -> dict[str, list[Entry]]:
    """The repositories in a projects.md that have a name which `other` has forgotten since the base."""
    barrier = TombstoneFilter(set(other.deletions).difference(base.deletions))
    return {
        name: each for name, each in _repositories(projects.parse(data)).items() if barrier.bars_project(name)
    }


def _repositories(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The checkouts of each project that is named after a folder."""
    found: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.checkout and is_folder(entry.project):
            found.setdefault(entry.project, []).append(entry)
    return found


def _signs(entries: list[Entry]) -> set[str]:
    """What a copy or a clone of these repositories would share with them: when made, or a remote."""
    return {sign for each in entries for sign in (each.checkout.partition("-")[0], each.remote) if sign}


def _renamed(entry: Entry, names: dict[str, str]) -> Entry:
    project, was, apart = (names.get(name, name) for name in (entry.project, entry.was, entry.apart))
    return entry._replace(project=project, was=was, apart=apart)
