"""Merges projects. Every file is rewritten to use the surviving name, so readers only compare strings."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace

from brain.errors import BrainError, FormatError, UsageError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.scope import rules_mark
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.logic.terms import format_value
from brain.ops.pages.restructure import merge_pages
from brain.ops.projects import tracking
from brain.ops.projects.identity import Projects
from brain.progress import Progress
from brain.store.catalog_tables import load_claim
from brain.store.git import Git
from brain.store.history import Message
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

MERGE_POLICY = WritePolicy("merge-projects", lambda path: True, restoring=True, recording=True)
_AUTOMATIC_POLICY = replace(MERGE_POLICY, operation="follow")
_NAMED_IN_FILES = "SELECT DISTINCT project FROM {db}.documents WHERE {seen} AND project IS NOT NULL"


def track_checkouts(git: Git, progress: Progress) -> None:
    """Record what has changed in the known checkouts, and merge the projects that turn out to be one.

    Call this without the writer's lock. It takes the lock only if there is something to write.
    """
    with Tree.at_head(git, progress) as tree:
        known = tracking.scan_projects(tree)
        tracking.save(tree, known)
        if not (tree.change or _uses_merged_names(tree, known)):
            return
    with open_writer(git, progress) as first:
        # A page that cannot be merged stays beside the other, and must not stop the caller's work.
        for with_pages in (True, False):
            with contextlib.suppress(FormatError, UsageError), first.retry() as writer:
                known = tracking.scan_projects(writer.tree)
                merged = sorted(name for name in known.stored if known.canonical(name) != name)
                apply_merges(writer.tree, known, with_pages=with_pages)
                lines = tuple(f"{name} is {known.canonical(name)}" for name in merged)
                subject = "Merge projects that are one" if merged else "Follow the projects' checkouts"
                with contextlib.suppress(BrainError):
                    writer.land(_AUTOMATIC_POLICY, Message(subject, lines))
                return


def _uses_merged_names(tree: Tree, known: Projects) -> bool:
    """Whether a merged name is still in use, as when another clone had not received the merge."""
    if not any(entry.was for entry in known.entries):
        return False
    names = known.stored | {name for (name,) in tree.rows(_NAMED_IN_FILES)}
    return any(known.canonical(name) != name for name in names) or bool(
        _claims_with_merged_names(tree, known)
    )


def _claims_with_merged_names(tree: Tree, known: Projects) -> list[Claim]:
    query = "SELECT data FROM {db}.claims WHERE {seen} AND instr(data, ?)"
    return [
        claim
        for name in {entry.was or entry.project for entry in known.entries} | {*known.stored}
        if known.canonical(name) != name
        for (data,) in tree.rows(query, json.dumps(name))
        if (claim := load_claim(data)).project == name
    ]


def apply_merges(tree: Tree, known: Projects, *, with_pages: bool) -> None:
    """Save projects.md, and rename the merged projects in every other file."""
    tracking.save(tree, known)
    rename_in_files(tree, known, with_pages=with_pages)


def rename_in_files(tree: Tree, known: Projects, *, with_pages: bool) -> None:
    """Give each session, claim, rule file and page the current name of its project."""
    for info in sessions.list_all(tree):
        if info.project and (project := known.canonical(info.project)) != info.project:
            move_session(tree, info.path, project)
    for claim in _claims_with_merged_names(tree, known):
        move_claim(tree, claim.id or "", known.canonical)
    for path, old in tree.rows("SELECT path, project FROM {db}.rules WHERE {seen} AND project IS NOT NULL"):
        marks = (rules_mark(name).encode() for name in (old, known.canonical(old)))
        tree.write(path, (tree.read(path) or b"").replace(next(marks), next(marks)))
    query = "SELECT path, project, type FROM {db}.documents WHERE {seen} AND project IS NOT NULL"
    files = sorted(tree.rows(query))
    project_pages = {project: path for path, project, kind in reversed(files) if kind == "project"}
    for path, old, kind in files:
        project, document = known.canonical(old), tree.parsed(path)
        if project == old or document is None or document.problems:
            continue
        document.set_field("project", project)
        tree.write(path, document.to_bytes())
        if (
            with_pages
            and kind == "project"
            and layout.is_page(path)
            and project_pages.setdefault(project, path) != path
        ):
            merge_pages(tree, path, project_pages[project])


def move_session(tree: Tree, path: str, project: str) -> None:
    """A transcript that does not parse is skipped, and is moved once it is fixed."""
    with contextlib.suppress(FormatError):
        transcript = Transcript.parse(tree.read(path) or b"")
        old = transcript.session
        aliases = tuple(dict.fromkeys(filter(None, (*old.project_aliases, old.project))))
        tree.write(path, transcript.to_bytes(replace(old, project=project, project_aliases=aliases)))


def move_claim(tree: Tree, claim_id: str, renamed: Callable[[str], str]) -> None:
    stored = claims.get(tree, claim_id)
    if stored is None or stored.claim.project is None:
        return
    claim, old, new = stored.claim, stored.claim.project, renamed(stored.claim.project)

    def moved(atom: str) -> str:
        return atom.replace(f"({format_value(old)}, ", f"({format_value(new)}, ", 1)

    facts, when = tuple(map(moved, claim.facts)), claim.when and moved(claim.when)
    claims.update(tree, replace(claim, project=new, facts=facts, when=when))
