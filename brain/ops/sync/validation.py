"""The gate for what another clone sends.

Anything that could do harm here refuses the sync. An error in someone's text is only a warning, as it is for
a local hand edit, since only they can fix it.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from brain.errors import Finding, FormatError, RefusedError
from brain.formats import deletions, layout
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.formats.policy import Policy
from brain.gate import consistency, evidence, forgotten, form
from brain.gate.check import check, sort_findings
from brain.gate.edits import Edit, WritePolicy
from brain.progress import Progress, track
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.normalize import keep_or_close, normalize

_SYNC_POLICY = WritePolicy(history.SYNC, lambda path: True, restoring=True, recording=True)

_RESERVED_NAMES = (".git", "git~1", layout.LOCAL, "brain~1", "")


def require_memory(git: Git, commit: str, where: str) -> None:
    policy = git.blob(f"{commit}:{layout.POLICY}")
    if policy is None:
        raise FormatError(f"{where} holds something other than a memory: it has no {layout.POLICY}.")
    try:
        Policy.parse(policy)
        deletions.parse(git.blob(f"{commit}:{layout.DELETIONS}"))
    except FormatError as error:
        raise FormatError(f"Nothing was taken from {where}. {error}") from None


def require_safe_paths(git: Git, old: str | None, new: str, where: str) -> None:
    """Refuse symlinks, and paths that would be written outside the memory's files, in either direction."""
    remedy = f"Remove it {where}, then sync again."
    findings = []
    for delta in history.deltas(git, old, new):
        if delta.new and not delta.regular:
            findings.append(
                Finding(delta.path, 1, "symlink", "This is a symlink or another repository.", remedy)
            )
        elif delta.new and not _is_safe_path(delta.path):
            findings.append(
                Finding(ascii(delta.path), 1, "bad-path", "No file of a memory can have this name.", remedy)
            )
    if findings:
        raise RefusedError(findings)


def _is_safe_path(path: str) -> bool:
    """Read the path as any file system might: some ignore case, trailing dots or zero-width characters."""
    visible = "".join(char for char in path if unicodedata.category(char) != "Cf").replace("\\", "/")
    parts = [part.partition(":")[0].rstrip(". ").casefold() for part in visible.split("/")]
    return is_text_path(path) and path[1:2] != ":" and not any(part in _RESERVED_NAMES for part in parts)


def check_merge(tree: Tree, theirs: str, progress: Progress) -> list[Finding]:
    """Normalize and check a merged tree. Returns the warnings, and raises for what must not land."""
    documents = list(filter(layout.holds_claims, list(tree.change)))
    warnings = [
        finding
        for path in track(documents, "Grounding", progress)
        for finding in _check_incoming(tree, theirs, path)
    ]
    normalize(tree, _SYNC_POLICY)
    findings = check(tree, _SYNC_POLICY, progress)
    if _keeps_all_tombstones(tree):
        findings = [
            finding for finding in findings if (finding.file, finding.code) != (layout.DELETIONS, "deleted")
        ]
    refusals = [finding for finding in findings if finding.code == "symlink"]
    for path in list(tree.change):
        refusals += _file_folder_clashes(tree, path)
        if tree.tombstones and layout.holds_claims(path):
            refusals += forgotten.check_document(tree, Edit.of(tree, path))
    if refusals:
        raise RefusedError(sort_findings(refusals))
    return sort_findings((*warnings, *findings, *consistency.new_violations(tree)))


def _keeps_all_tombstones(tree: Tree) -> bool:
    """A tombstone counts as kept even if its session has a new id, or its turn a new number."""
    before, after = (
        {
            replace(entry, session=None, turn=None, within=None) if entry.keys or entry.within else entry
            for entry in state.tombstones.entries
        }
        for state in (tree.base, tree)
    )
    return before <= after


def _file_folder_clashes(tree: Tree, path: str) -> Iterator[Finding]:
    folders = (path[:index] for index, char in enumerate(path) if char == "/")
    if path in tree.case_collisions(path) and (
        tree.paths(f"{path}/") or any(folder in tree.case_collisions(folder) for folder in folders)
    ):
        message = "One clone has a file where the other has a folder."
        yield Finding(path, 1, "bad-path", message, "Rename one of the two, then sync again.")


def _check_incoming(tree: Tree, theirs: str, path: str) -> Iterator[Finding]:
    edit = Edit.of(tree, path)
    if edit.new is None:
        return
    yield from form.parse_errors(edit.new)
    yield from form.check_secrets(edit)

    @cache
    def handwritten_claims() -> set[str | None]:
        data = tree.git.blob(f"{theirs}:{path}")
        lines = history.hand_written_lines(tree.git, theirs, path) if data else set()
        blocks = Document(path, data or b"").blocks
        return {block.claim.id for block in blocks if block.claim and block.line in lines}

    for block in edit.written:
        yield from form.broken_links(tree, edit, block)
        for finding in _grounding_findings(tree, path, block):
            yield finding
            stored = claims.get(tree, finding.claim or "")
            cited = stored.claim.citations if stored else ()
            valid = [citation for citation in cited if not any(evidence.quote_faults(tree, [citation]))]
            # Only a false quote closes a claim. A later edit, such as to the owner's name, can cause others.
            if stored and len(valid) < len(cited) and stored.id not in handwritten_claims():
                keep_or_close(tree, stored, valid, "What it quotes is not in its turn.")


def _grounding_findings(tree: Tree, path: str, block: Block) -> Iterator[Finding]:
    claim = block.claim
    if claim and claim.id and not claim.closed:
        faults = list(evidence.quote_faults(tree, claim.citations)) or evidence.faults(tree, claim, path)
        for fault in faults[:1]:
            yield Finding(path, block.line, fault.code, fault.message, fault.remedy, claim.id)
