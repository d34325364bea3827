"""Runs the gate's checks on a change. Only new or altered content is checked, so old errors block nothing."""

from collections.abc import Iterable, Iterator

from brain.errors import Finding
from brain.formats import layout
from brain.gate import conservation, consistency, evidence, files, forgotten, form, scope
from brain.gate.edits import Edit, WritePolicy
from brain.progress import Progress, silent, track
from brain.wiki.tree import Tree

CHECKS = ("form", "conservation", "grounding", "consistency")


def check_paths(tree: Tree, write_policy: WritePolicy) -> list[Finding]:
    """Check that the operation may write each changed path.

    This runs before normalization, which writes indexes and the deletion log for any operation.
    """
    paths = [] if write_policy.erasing else list(tree.change)
    return [finding for path in paths for finding in files.check_path(tree, path, write_policy)]


def check(tree: Tree, write_policy: WritePolicy, progress: Progress = silent) -> list[Finding]:
    paths = list(tree.change)
    findings: list[Finding] = []
    edits = []
    for path in track(paths, "Checking", progress):
        findings += files.check_symlink(tree, path)
        findings += forgotten.check_file(tree, path)
        if layout.is_transcript(path):
            findings += files.check_transcript(tree, path, write_policy)
            if not write_policy.erasing:
                findings += files.orphaned_citations(tree, path)
        elif layout.is_rules(path):
            if write_policy.erasing:
                continue
            findings += files.check_rule_syntax(tree, path)
            findings += files.check_rule_changes(tree, path, write_policy)
        elif layout.holds_claims(path):
            edits.append(Edit.of(tree, path))
            findings += _check_document(tree, edits[-1], write_policy)
    if not write_policy.recording:
        findings += consistency.new_violations(tree, write_policy.audience)
    if write_policy.unattended:
        findings += conservation.check_closed_share(tree, edits)
    return sort_findings(findings)


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line))


def _check_document(tree: Tree, edit: Edit, write_policy: WritePolicy) -> Iterator[Finding]:
    yield from forgotten.check_document(tree, edit)
    if write_policy.erasing:
        return
    yield from conservation.check_deletion_log(tree, edit, unattended=write_policy.unattended)
    yield from form.orphaned_links(tree, edit)
    if write_policy.restoring:
        return
    document = edit.new
    if document and document.problems:
        yield from form.parse_errors(document)
        return
    yield from conservation.check_losses(tree, edit)
    if document is None:
        return
    # Tolerate front matter that was already invalid: a person's page may have any, or none.
    if edit.old is None or layout.is_summary(edit.path) or not any(form.check_front_matter(tree, edit.old)):
        yield from form.check_front_matter(tree, document)
    lost = {block.labels[0] for block in edit.removed if block.kind == "definition"}
    for block in (*edit.added, *(block for block in document.blocks if lost.intersection(block.labels))):
        yield from form.undefined_citations(document, block)
    for block in edit.written:
        yield from form.check_block(tree, edit.path, block)
        yield from form.broken_links(tree, edit, block)
    if write_policy.unattended:
        yield from conservation.check_rewrites(tree, edit)
        yield from form.check_field_prose(edit)
    if write_policy.by_model:
        yield from conservation.unexplained_closings(tree, edit)
        yield from form.check_redact_patterns(tree, edit)
        yield from scope.check_scope(tree, edit, write_policy.audience)
    yield from form.check_successors(tree, edit)
    yield from form.check_secrets(edit)
    yield from evidence.check_claims(tree, edit)
