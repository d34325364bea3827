"""Leaving out of a stage's edits what the gate refused, so that the rest can be checked again."""

from collections.abc import Iterable, Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.store.git import Git
from dream.staging.stage import Edits, Stage

_OF_ONE_BLOCK = ("uncited", "broken-link", "markup", "undefined-citation")


def prune(git: Git, stage: Stage, edits: Edits, findings: Sequence[Finding]) -> bool:
    """Take back the smallest edit that each finding is about. False if there was none to take back.

    Whatever depended on it fails the next check, and goes in the next round.
    """
    files_before, findings_before = dict(edits.files), list(edits.findings)
    edits.findings.clear()
    documents = _sound_documents(git, stage, edits)
    refused = {finding.claim for finding in findings if finding.claim}
    if any(finding.code == "too-many-closed" for finding in findings):
        refused |= {
            claim.id for old, new in documents.values() for claim in _newly_closed(old, new) if claim.id
        }
        _drop_rules(edits)
    if any(_blames_no_edit(finding, edits) for finding in findings):
        refused |= _with_logic(documents.values())
        _drop_rules(edits)
    for path, (old, new) in documents.items():
        lines = {f.line for f in findings if f.file == path and f.code in _OF_ONE_BLOCK and not f.claim}
        _restore(old, new, refused, lines)
        edits.files[path] = new.to_bytes()
    for finding in findings:
        of_the_file = not finding.claim and finding.code not in (*_OF_ONE_BLOCK, "too-many-closed")
        still_there = edits.files.get(finding.file, b"") == files_before.get(finding.file)
        if of_the_file or still_there:
            edits.files.pop(finding.file, None)
    # A new page or note that has lost all its claims goes too.
    for path, (old, new) in documents.items():
        if not old.blocks and not layout.is_summary(path) and not any(block.claim for block in new.blocks):
            edits.files.pop(path, None)
    return edits.files != files_before or bool(findings_before)


def _sound_documents(git: Git, stage: Stage, edits: Edits) -> dict[str, tuple[Document, Document]]:
    """Each edited file of claims that still parses, as it was and as it is staged."""
    staged = (
        Document(path, data)
        for path, data in edits.files.items()
        if data is not None and layout.holds_claims(path)
    )
    return {
        new.path: (Document(new.path, stage.original(git, new.path) or b""), new)
        for new in staged
        if not new.problems
    }


def _blames_no_edit(finding: Finding, edits: Edits) -> bool:
    """Whether the logic broke with no one claim or file to blame, so that all changes to it must go."""
    return (
        finding.code in ("constraint", "bad-rule") and not finding.claim and finding.file not in edits.files
    )


def _drop_rules(edits: Edits) -> None:
    edits.files = {path: data for path, data in edits.files.items() if not layout.is_rules(path)}


def _with_logic(pairs: Iterable[tuple[Document, Document]]) -> set[str]:
    return {
        claim.id or claim.fresh_id()
        for old, new in pairs
        for block in new.blocks
        if (claim := block.claim) and (claim.facts or claim.when) and claim != old.claim(claim.id or "")
    }


def _newly_closed(old: Document, new: Document) -> Iterable[Claim]:
    return (
        claim
        for claim in new.claims()
        if claim.closed and (was := old.claim(claim.id or "")) and not was.closed
    )


def _restore(old: Document, new: Document, refused: set[str], lines: set[int]) -> None:
    for block in list(new.blocks):
        claim_id = (block.claim.id or block.claim.fresh_id()) if block.claim else None
        if claim_id in refused and (was := old.claim(claim_id or "")):
            new.replace(was)
        elif claim_id in refused or (block.line in lines and block.kind != "blank"):
            new.remove_at(new.position_of(block))
    for section, block in old.sectioned():
        if block.claim and block.claim.id in refused and new.claim(block.claim.id or "") is None:
            new.add(block.claim, section, paragraph=not block.prefix)
    new.drop_empty_sections(keep={block.prose for block in old.blocks if block.level})
