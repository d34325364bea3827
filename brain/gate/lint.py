"""`brain lint`: runs the gate's checks over the whole memory, including hand edits."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.deletions import DeletionLogError
from brain.formats.document import Document
from brain.formats.merge import conflict_lines
from brain.formats.transcript import Transcript, TranscriptError
from brain.gate import consistency, evidence, files, form
from brain.gate.check import sort_findings
from brain.gate.edits import Edit
from brain.gate.grounding import Fault
from brain.progress import Progress, track
from brain.results import Report
from brain.wiki import claims, rules
from brain.wiki.tree import Tree


def lint(tree: Tree, progress: Progress) -> Report:
    """Check every file. A broken link in a person's own text is only a warning."""
    findings = [finding for path in rules.rule_files(tree) for finding in files.check_rule_syntax(tree, path)]
    findings += consistency.all_violations(tree)
    warnings = consistency.unknown_relations(tree)
    try:
        _ = tree.deletions
    except DeletionLogError as error:
        findings.append(
            Finding(
                layout.DELETIONS,
                error.line,
                "bad-deletion",
                "This entry does not parse.",
                "Fix the line, or restore deletions.md from Git.",
            )
        )
    for path in track(tree.paths(), "Checking", progress):
        if layout.is_transcript(path):
            findings += _lint_transcript(path, tree.read(path) or b"")
        elif layout.holds_claims(path) and (document := tree.parsed(path)):
            findings += _lint_document(tree, document)
            edit = Edit(path, None, document)
            findings += form.check_secrets(edit)
            for block in document.blocks:
                destination = findings if block.claim and block.claim.id else warnings
                destination.extend(form.broken_links(tree, edit, block))
    return Report(findings=tuple(sort_findings(findings)), warnings=tuple(sort_findings(warnings)))


def _lint_transcript(path: str, data: bytes) -> Iterator[Finding]:
    try:
        transcript = Transcript.parse(data)
    except TranscriptError as error:
        yield files.broken_transcript(path, error)
    else:
        yield from files.transcript_secrets(path, transcript, None)


def _lint_document(tree: Tree, document: Document) -> Iterator[Finding]:
    yield from form.parse_errors(document)
    for line in conflict_lines(document.to_bytes()):
        remedy = "Keep the lines that you want, and delete the markers."
        yield Finding(document.path, line, "conflict-markers", "Git could not merge these lines.", remedy)
    if layout.is_summary(document.path):
        yield from form.check_front_matter(tree, document)
    for block in document.blocks:
        if block.labels:
            yield from form.undefined_citations(document, block)
        if block.claim:
            yield from _lint_claim(tree, document.path, block, block.claim)


def _lint_claim(tree: Tree, path: str, block: Block, claim: Claim) -> Iterator[Finding]:
    committed = claims.copies(tree.base, claim.id).get(path) if claim.id else None
    if committed and committed.text != claim.text:
        claim = replace(claim, by_hand=True)
    # A closed claim may outlive its session.
    cited = [citation for citation in claim.citations if not claim.closed or tree.session(citation.path)]
    faults: list[Fault] = list(evidence.quote_faults(tree, cited))
    if claim.id and not claim.closed:
        if claim.by_hand:
            faults += evidence.stale_facts(tree, claim, path)
        else:
            yield from form.check_block(tree, path, block)
            if not faults and (claim.citations or claim.premises or claim.when):
                faults = evidence.faults(tree, claim, path)
    for fault in faults:
        yield fault.at(path, block.line, claim.id)
