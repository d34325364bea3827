"""Checks of the memory's files and their history. They hold the user's text, so nothing is repaired."""

import re
from collections.abc import Iterable, Iterator
from typing import Self

from brain.doctor.repository import has_intact_index
from brain.doctor.results import Result, Results, State, Target, truncate_results
from brain.errors import Finding, FormatError
from brain.formats import layout
from brain.formats.encoding import Encoding, split_lines
from brain.gate import forgotten
from brain.gate.edits import Edit
from brain.ops.status import failed_dream
from brain.progress import Progress, silent, track
from brain.results import Report
from brain.store import worktree
from brain.store.catalog import Catalog
from brain.store.git import Git, decode_path
from brain.text.secrets import find_secrets
from brain.text.secrets.private import find_custom, find_private
from brain.text.words import counted
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki import claims, sessions, set_aside
from brain.wiki.tree import Tree

_LINT = "`brain lint` lists them all."
_FORGET_AGAIN = "Run `brain forget` on it again."
_ERASE = "`brain forget --text PHRASE --purge` erases it, from the history too."


class FreshTree(Tree):
    """A tree read from Git alone, which neither trusts nor changes the stored catalog."""

    @classmethod
    def at_head(cls, git: Git, progress: Progress = silent) -> Self:
        return cls(Catalog(git, progress, stored=False))


def _from_findings(findings: Iterable[Finding], state: State, remedy: str | None = None) -> Results:
    for finding in findings:
        yield Result(
            state,
            f"{finding.file}:{finding.line}: {finding.code}: {finding.message}",
            remedy or finding.remedy,
        )


def check_citations(report: Report) -> Results:
    errors = (finding for finding in report.findings if finding.code not in ("secret", "bad-deletion"))
    yield from truncate_results(
        (*_from_findings(errors, "fault"), *_from_findings(report.warnings, "warning")), _LINT
    )


def check_deletions(tree: Tree) -> Results:
    try:
        entries = tree.deletions
    except FormatError as error:
        remedy = f"Fix the entry; `git log -p {layout.DELETIONS}` shows what it was. Deleting it lifts it."
        yield Result("fault", str(error), remedy)
        return
    if tree.read(layout.DELETIONS) is None:
        remedy = f"Bring it back from Git: `git log -- {layout.DELETIONS}` finds it."
        yield Result("fault", f"{layout.DELETIONS} is missing, so what was forgotten can return.", remedy)
    for entry in entries:
        stored = claims.get(tree, entry.claim) if entry.claim and not entry.file else None
        if stored and not stored.claim.closed:
            message = f"Claim {stored.id} was {entry.action}, and is current again."
            command = "forget" if entry.action == "forgotten" else "retract"
            yield Result(
                "fault", message, f"Run `brain {command} {stored.id}`, or delete its entry in the log."
            )
    yield from truncate_results(_check_forgotten_text(tree), _FORGET_AGAIN)


def _check_forgotten_text(tree: Tree) -> Results:
    """Forgotten text can return through a hand edit or a plain Git merge, since neither passes the gate."""
    tombstones = tree.tombstones
    for path in tree.paths() if tombstones else ():
        if layout.is_transcript(path) and (session := tree.session(path)):
            has_text = any(turn.text for turn in session.turns)
            has_returned = (has_text and tombstones.blocks(session)) or tombstones.scrub_session(
                session
            ).turns != session.turns
        elif layout.holds_claims(path) and (document := tree.parsed(path)):
            has_returned = any(forgotten.check_document(tree, Edit(path, None, document)))
        else:
            continue
        if has_returned:
            yield Result(
                "fault", f"{tombstones.scrub_path(path)} holds text that was forgotten.", _FORGET_AGAIN
            )


def check_secrets(target: Target, tree: Tree, report: Report) -> Results:
    """Report where each secret is, never its value."""
    stored = (
        Result("fault", f"{finding.file}:{finding.line} holds a credential.", f"Revoke it. {_ERASE}")
        for finding in report.findings
        if finding.code == "secret"
    )
    yield from truncate_results(stored, _LINT)
    yield from truncate_results(_check_private_text(target, tree), _ERASE)
    past = (
        Result("warning", f"An earlier version of {path} holds a credential.", f"Revoke it. {_ERASE}")
        for path in _files_with_past_secrets(tree, target.progress)
    )
    yield from truncate_results(past, _ERASE)


def _check_private_text(target: Target, tree: Tree) -> Results:
    for path in track(tree.paths(), "Looking for private text", target.progress):
        if layout.is_transcript(path) and (session := tree.session(path)):
            texts = [session.title or "", *(turn.text for turn in session.turns)]
        elif layout.holds_claims(path):
            texts = [Encoding.read(tree.read(path) or b"")[1]]
        else:
            continue
        if count := sum(len(find_private(text) + find_custom(text)) for text in texts):
            message = f"{path} holds text that is marked private or matches your patterns, in "
            yield Result("warning", f"{message}{counted(count, 'place')}.", _ERASE)


def check_stray_files(target: Target, tree: Tree) -> Results:
    """Files that are not part of a memory, whether committed or only in the folder."""
    committed = [
        path for path in tree.paths() if not (layout.is_memory_file(path) or layout.is_attachment(path))
    ]
    yield from truncate_results(
        (_committed_stray(tree, path) for path in committed), "`git ls-files` lists them."
    )
    untracked = worktree.stray_files(target.git) if has_intact_index(target) else []
    remedy = "Take what you need from it and move it away, or name it in .gitignore."
    results = (
        Result("warning", f"{path} is not part of the memory, and is not committed.", remedy)
        for path in untracked
        if path not in committed
    )
    yield from truncate_results(results, "`brain status --json` lists them all.")


def _committed_stray(tree: Tree, path: str) -> Result:
    remedy = "Move it out of the folder; the next write takes it out of Git."
    if find_secrets(Encoding.read(tree.read(path) or b"")[1]):
        return Result("fault", f"{path} is in Git, and holds a credential.", f"Revoke it. {_ERASE} {remedy}")
    return Result("warning", f"{path} is in Git, but is not part of the memory.", remedy)


def check_backlog(target: Target, tree: Tree) -> Results:
    if failed := failed_dream(target.root):
        yield Result("warning", f"The last Dream failed: {failed.reason}", "Fix that, and run `brain dream`.")
    if waiting := len(sessions.waiting(tree)):
        yield Result("warning", f"{counted(waiting, 'session')} waiting.", "Run `brain dream`.")
    entries = set_aside.load(tree) if (target.root / layout.LOCAL).is_dir() else []
    retry = "Run `brain dream --retry`."
    yield from truncate_results(
        (Result("warning", f"{entry.session} is set aside: {entry.reason}", retry) for entry in entries),
        retry,
    )
    remedy = "Retract the claim that is wrong, or take the name from one page."
    results = (Result("warning", conflict.message, remedy) for conflict in find_conflicts(World(tree)))
    yield from truncate_results(results, "`brain status` lists them all.")


_COMMENT = re.compile(r"<!--.*?-->")


def _files_with_past_secrets(tree: Tree, progress: Progress) -> Iterator[str]:
    """Files with a credential that survives only in Git's history. Only removed lines are searched."""
    reported = set()
    for path, old, new in track(sorted(_changed_blobs(tree)), "Searching earlier commits", progress):
        if path in reported or path in (layout.DELETIONS, layout.PROJECTS) or layout.is_generated(path):
            continue
        remaining = set(_searchable_lines(tree.git, path, new))
        text = "".join(line for line in _searchable_lines(tree.git, path, old) if line not in remaining)
        values = [text[secret.start : secret.end] for secret in find_secrets(text)]
        if any(value not in Encoding.read(tree.read(path) or b"")[1] for value in values):
            reported.add(path)
            yield path


def _changed_blobs(tree: Tree) -> set[tuple[str, str, str]]:
    """Each changed or deleted file's path, with its blobs before and after."""
    options = ("--format=", "--raw", "-z", "-m", "--no-abbrev", "--no-renames", "--diff-filter=MD")
    fields = tree.git.run("log", *options, tree.commit, "--").split(b"\0")
    rows = zip((field.decode().split() for field in fields[::2]), fields[1::2], strict=False)
    return {(decode_path(path), status[2], status[3]) for status, path in rows}


def _searchable_lines(git: Git, path: str, blob: str) -> list[str]:
    """A blob's lines without Brain's own keys and ids, which can look like secrets."""
    data = git.blob(blob) if blob.strip("0") else None
    text = Encoding.read(data or b"")[1]
    if "\0" in text:
        return []
    if layout.is_transcript(path):
        return [line[1:] for line in split_lines(text) if line.startswith(">")]
    return list(split_lines(_COMMENT.sub("", text) if layout.holds_claims(path) else text))
