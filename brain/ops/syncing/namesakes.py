"""Unrelated repositories that two clones each named after the same folder, before either knew of the other.

Ours takes the name that it would have had if the sync had come first. That is a write of its own, before the
merge, which then sees two projects.
"""

from collections.abc import Iterator
from dataclasses import replace

from brain.formats import layout, projects
from brain.formats.policy import Policy
from brain.formats.projects import Entry
from brain.formats.scope import is_private
from brain.gate.edits import Mandate
from brain.importers.projects import is_folder
from brain.ops import working_sets
from brain.ops.projects.identity import Projects, second_name
from brain.ops.projects.merging import rename_in_files
from brain.ops.syncing.sides import Side
from brain.store.history import Message
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.projects import write_private
from brain.write.writer import Writer

_MANDATE = Mandate("follow", lambda path: True, restoring=True, recording=True)


def tell_apart(writer: Writer, base: str | None, commit: str) -> bool:
    """Whether it renamed a project of ours, for which `commit` has a namesake."""
    tree, theirs = writer.tree, Side(writer.tree.git, commit)
    data = tree.read(layout.PROJECTS)
    held = projects.parse(data)
    names = dict(_new_names(tree, held, Side(tree.git, base), theirs))
    if not names:
        return False
    renamed = [_renamed(entry, names) for entry in held]
    tree.write(layout.PROJECTS, projects.amended(data, renamed, set(held).difference(renamed)))
    # A mark on either side may have been meant for both.
    policies = (tree.policy, Policy.parse(theirs.read(layout.POLICY) or b""))
    private = {new for old, new in names.items() if any(is_private(old, each) for each in policies)}
    write_private(tree, private.union(tree.policy.private))
    rename_in_files(tree, Projects(Entry(new, was=old) for old, new in names.items()), with_pages=False)
    lines = tuple(f"{old} here is {new}" for old, new in names.items())
    writer.land(_MANDATE, Message("Tell apart projects that have the same folder", lines))
    for origin in filter(None, map(working_sets.origin_of, working_sets.made_from(tree.git.root))):
        if origin.project in names:
            working_sets.register(replace(origin, project=names[origin.project]))
    return True


def _new_names(tree: Tree, held: list[Entry], base: Side, theirs: Side) -> Iterator[tuple[str, str]]:
    ours, others = _repositories(held), _repositories(projects.parse(theirs.read(layout.PROJECTS)))
    shared = {entry.project for entry in projects.parse(base.read(layout.PROJECTS))}
    for name in sorted((ours.keys() & others.keys()) - shared):
        paths = (info.path for info in sessions.every(tree) if info.project == name)
        if _signs(ours[name]).isdisjoint(_signs(others[name])) and not any(map(theirs.read, paths)):
            yield name, second_name(name, ours[name][0].checkout)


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
