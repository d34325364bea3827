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
    before = dict(edits.files), list(edits.findings)
    edits.findings.clear()
    documents = {
        path: (Document(path, stage.original(git, path) or b""), Document(path, data))
        for path, data in edits.files.items()
        if data is not None and layout.holds_claims(path)
    }
    sound = {path: pair for path, pair in documents.items() if not pair[1].problems}
    refused = {finding.claim for finding in findings if finding.claim}
    if any(finding.code == "too-many-closed" for finding in findings):
        refused |= {claim.id for old, new in sound.values() for claim in _newly_closed(old, new) if claim.id}
        edits.files = {path: data for path, data in edits.files.items() if not layout.is_rules(path)}
    for finding in findings:
        if (
            finding.code in ("constraint", "bad-rule")
            and not finding.claim
            and finding.file not in edits.files
        ):
            # No one claim is to blame, so every change to facts and rules goes.
            refused |= _with_logic(sound.values())
            edits.files = {path: data for path, data in edits.files.items() if not layout.is_rules(path)}
    for path, (old, new) in sound.items():
        lines = {f.line for f in findings if f.file == path and f.code in _OF_ONE_BLOCK and not f.claim}
        _restore(old, new, refused, lines)
        edits.files[path] = new.to_bytes()
    for finding in findings:
        whole = not finding.claim and finding.code not in (*_OF_ONE_BLOCK, "too-many-closed")
        if whole or edits.files.get(finding.file, b"") == before[0].get(finding.file):
            edits.files.pop(finding.file, None)
    for path, (old, new) in sound.items():
        if not old.blocks and not layout.is_summary(path) and not any(block.claim for block in new.blocks):
            edits.files.pop(path, None)
    return (edits.files, edits.findings) != before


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
