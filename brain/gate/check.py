"""The gate. It judges only what a change adds or alters: an old fault elsewhere blocks nothing."""

from collections.abc import Iterable, Iterator

from brain.errors import Finding
from brain.formats import layout
from brain.gate import conservation, consistency, evidence, files, forgotten, form, scope
from brain.gate.edits import Edit, WritePolicy
from brain.progress import Progress, silent, track
from brain.wiki.tree import Tree

CHECKS = ("form", "conservation", "grounding", "consistency")


def check_paths(tree: Tree, mandate: WritePolicy) -> list[Finding]:
    """Comes before bookkeeping, which writes indexes and the deletion log on any operation's behalf."""
    paths = [] if mandate.erasing else list(tree.change)
    return [finding for path in paths for finding in files.check_path(tree, path, mandate)]


def check(tree: Tree, mandate: WritePolicy, progress: Progress = silent) -> list[Finding]:
    paths = list(tree.change)
    found: list[Finding] = []
    edits = []
    for path in track(paths, "Checking", progress):
        found += files.check_symlink(tree, path)
        found += forgotten.check_file(tree, path)
        if layout.is_transcript(path):
            found += files.check_transcript(tree, path, mandate)
            if not mandate.erasing:
                found += files.orphaned_citations(tree, path)
        elif layout.is_rules(path):
            if mandate.erasing:
                continue
            found += files.check_rule_syntax(tree, path)
            found += files.check_rule_changes(tree, path, mandate)
        elif layout.holds_claims(path):
            edits.append(Edit.of(tree, path))
            found += _document(tree, edits[-1], mandate)
    if not mandate.recording:
        found += consistency.new_violations(tree, mandate.audience)
    if mandate.unattended:
        found += conservation.check_closed_share(tree, edits)
    return sort_findings(found)


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line))


def _document(tree: Tree, edit: Edit, mandate: WritePolicy) -> Iterator[Finding]:
    yield from forgotten.check_document(tree, edit)
    if mandate.erasing:
        return
    yield from conservation.check_deletion_log(tree, edit, unattended=mandate.unattended)
    yield from form.orphaned_links(tree, edit)
    if mandate.restoring:
        return
    document = edit.new
    if document and document.problems:
        yield from form.parse_errors(document)
        return
    yield from conservation.check_losses(tree, edit)
    if document is None:
        return
    # A page that a person made may have any front matter, or none.
    if edit.old is None or layout.is_summary(edit.path) or not any(form.check_front_matter(tree, edit.old)):
        yield from form.check_front_matter(tree, document)
    lost = {block.labels[0] for block in edit.removed if block.kind == "definition"}
    for block in (*edit.added, *(block for block in document.blocks if lost.intersection(block.labels))):
        yield from form.undefined_citations(document, block)
    for block in edit.written:
        yield from form.check_block(tree, edit.path, block)
        yield from form.broken_links(tree, edit, block)
    if mandate.unattended:
        yield from conservation.check_rewrites(tree, edit)
        yield from form.check_field_prose(edit)
    if mandate.by_model:
        yield from conservation.unexplained_closings(tree, edit)
        yield from form.check_redact_patterns(tree, edit)
        yield from scope.check_scope(tree, edit, mandate.audience)
    yield from form.check_successors(tree, edit)
    yield from form.check_secrets(edit)
    yield from evidence.check_claims(tree, edit)
