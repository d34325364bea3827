"""Leaving out of a stage's edits what the gate refused, so that the rest can be checked again."""

from collections.abc import Iterable, Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.store.git import Git
from dream.staging.stage import Edits, Stage

_BLOCK_LEVEL_CODES = ("uncited", "broken-link", "markup", "undefined-citation")


def prune(git: Git, stage: Stage, edits: Edits, findings: Sequence[Finding]) -> bool:
    """Revert the smallest edit behind each finding. Returns False if there was nothing to revert.

    Whatever depended on a reverted edit fails the next check, and is reverted in the next round.
    """
    files_before, findings_before = dict(edits.files), list(edits.findings)
    edits.findings.clear()
    documents = _parsed_documents(git, stage, edits)
    refused = {finding.claim for finding in findings if finding.claim}
    if any(finding.code == "too-many-closed" for finding in findings):
        refused |= {
            claim.id for old, new in documents.values() for claim in _newly_closed(old, new) if claim.id
        }
        _drop_rules(edits)
    if any(_blames_no_edit(finding, edits) for finding in findings):
        refused |= _changed_claims_with_logic(documents.values())
        _drop_rules(edits)
    for path, (old, new) in documents.items():
        lines = {
            finding.line
            for finding in findings
            if finding.file == path and finding.code in _BLOCK_LEVEL_CODES and not finding.claim
        }
        _restore(old, new, refused, lines)
        edits.files[path] = new.to_bytes()
    for finding in findings:
        is_about_file = not finding.claim and finding.code not in (*_BLOCK_LEVEL_CODES, "too-many-closed")
        is_unchanged = edits.files.get(finding.file, b"") == files_before.get(finding.file)
        if is_about_file or is_unchanged:
            edits.files.pop(finding.file, None)
    # Drop a new page or note that has lost all its claims.
    for path, (old, new) in documents.items():
        if not old.blocks and not layout.is_summary(path) and not any(block.claim for block in new.blocks):
            edits.files.pop(path, None)
    return edits.files != files_before or bool(findings_before)


def _parsed_documents(git: Git, stage: Stage, edits: Edits) -> dict[str, tuple[Document, Document]]:
    """The original and staged version of each edited page, note or summary that still parses."""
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
    """Whether the logic broke with no single claim or file at fault, so all logic edits must be reverted."""
    return (
        finding.code in ("constraint", "bad-rule") and not finding.claim and finding.file not in edits.files
    )


def _drop_rules(edits: Edits) -> None:
    edits.files = {path: data for path, data in edits.files.items() if not layout.is_rules(path)}


def _changed_claims_with_logic(pairs: Iterable[tuple[Document, Document]]) -> set[str]:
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
        if claim.closed and (original := old.claim(claim.id or "")) and not original.closed
    )


def _restore(old: Document, new: Document, refused: set[str], lines: set[int]) -> None:
    for block in list(new.blocks):
        claim_id = (block.claim.id or block.claim.fresh_id()) if block.claim else None
        if claim_id in refused and (original := old.claim(claim_id or "")):
            new.replace(original)
        elif claim_id in refused or (block.line in lines and block.kind != "blank"):
            new.remove_at(new.position_of(block))
    for section, block in old.sectioned():
        if block.claim and block.claim.id in refused and new.claim(block.claim.id or "") is None:
            new.add(block.claim, section, paragraph=not block.prefix)
    new.drop_empty_sections(keep={block.prose for block in old.blocks if block.level})
