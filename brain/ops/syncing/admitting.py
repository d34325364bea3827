"""The gate, as it applies to what another clone sends.

What could do harm here refuses the sync. A fault in someone's words is a warning, as it is for an edit
made on this machine, since only they can mend it.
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

MANDATE = WritePolicy(history.SYNC, lambda path: True, restoring=True, recording=True)

_NOT_THE_TREES = (".git", "git~1", layout.LOCAL, "brain~1", "")


def require_memory(git: Git, commit: str, where: str) -> None:
    policy = git.blob(f"{commit}:{layout.POLICY}")
    if policy is None:
        raise FormatError(f"{where} holds something other than a memory: it has no {layout.POLICY}.")
    try:
        Policy.parse(policy)
        deletions.parse(git.blob(f"{commit}:{layout.DELETIONS}"))
    except FormatError as error:
        raise FormatError(f"Nothing was taken from {where}. {error}") from None


def require_safe(git: Git, old: str | None, new: str, where: str) -> None:
    """Links, and names that would be written outside the tree's own files, pass in neither direction."""
    remedy = f"Remove it {where}, then sync again."
    findings = []
    for delta in history.deltas(git, old, new):
        if delta.new and not delta.regular:
            findings.append(
                Finding(delta.path, 1, "symlink", "This is a symlink or another repository.", remedy)
            )
        elif delta.new and not _is_safe(delta.path):
            findings.append(
                Finding(ascii(delta.path), 1, "bad-path", "No file of a memory can have this name.", remedy)
            )
    if findings:
        raise RefusedError(findings)


def _is_safe(path: str) -> bool:
    """As any file system would read it: some ignore case, final dots, or characters without width."""
    shown = "".join(char for char in path if unicodedata.category(char) != "Cf").replace("\\", "/")
    parts = [part.partition(":")[0].rstrip(". ").casefold() for part in shown.split("/")]
    return is_text_path(path) and path[1:2] != ":" and not any(part in _NOT_THE_TREES for part in parts)


def judge(tree: Tree, theirs: str, progress: Progress) -> list[Finding]:
    documents = list(filter(layout.holds_claims, list(tree.change)))
    warnings = [
        each for path in track(documents, "Grounding", progress) for each in _arrived(tree, theirs, path)
    ]
    normalize(tree, MANDATE)
    found = check(tree, MANDATE, progress)
    if _still_forgets_all(tree):
        found = [each for each in found if (each.file, each.code) != (layout.DELETIONS, "deleted")]
    refusals = [each for each in found if each.code == "symlink"]
    for path in list(tree.change):
        refusals += _in_the_way(tree, path)
        if tree.barrier and layout.holds_claims(path):
            refusals += forgotten.check_document(tree, Edit.of(tree, path))
    if refusals:
        raise RefusedError(sort_findings(refusals))
    return sort_findings((*warnings, *found, *consistency.new_violations(tree)))


def _still_forgets_all(tree: Tree) -> bool:
    """An entry follows its session to another id and its turn to another number, and is still that entry."""
    before, after = (
        {
            replace(entry, session=None, turn=None, within=None) if entry.keys or entry.within else entry
            for entry in each.barrier.entries
        }
        for each in (tree.base, tree)
    )
    return before <= after


def _in_the_way(tree: Tree, path: str) -> Iterator[Finding]:
    folders = (path[:index] for index, char in enumerate(path) if char == "/")
    if path in tree.alike(path) and (
        tree.paths(f"{path}/") or any(each in tree.alike(each) for each in folders)
    ):
        message = "One clone has a file where the other has a folder."
        yield Finding(path, 1, "bad-path", message, "Rename one of the two, then sync again.")


def _arrived(tree: Tree, theirs: str, path: str) -> Iterator[Finding]:
    edit = Edit.of(tree, path)
    if edit.new is None:
        return
    yield from form.parse_errors(edit.new)
    yield from form.check_secrets(edit)

    @cache
    def persons_claims() -> set[str | None]:
        data = tree.git.blob(f"{theirs}:{path}")
        lines = history.hand_written_lines(tree.git, theirs, path) if data else set()
        blocks = Document(path, data or b"").blocks
        return {block.claim.id for block in blocks if block.claim and block.line in lines}

    for block in edit.written:
        yield from form.broken_links(tree, edit, block)
        for finding in _ungrounded(tree, path, block):
            yield finding
            held = claims.get(tree, finding.claim or "")
            cited = held.claim.citations if held else ()
            true = [each for each in cited if not any(evidence.quote_faults(tree, [each]))]
            # Other faults can come of a later edit, such as a new name for the owner, and close nothing.
            if held and len(true) < len(cited) and held.id not in persons_claims():
                keep_or_close(tree, held, true, "What it quotes is not in its turn.")


def _ungrounded(tree: Tree, path: str, block: Block) -> Iterator[Finding]:
    claim = block.claim
    if claim and claim.id and not claim.closed:
        faults = list(evidence.quote_faults(tree, claim.citations)) or evidence.faults(tree, claim, path)
        for fault in faults[:1]:
            yield Finding(path, block.line, fault.code, fault.message, fault.remedy, claim.id)
