"""The gate. It judges only what a change adds or alters: an old fault elsewhere blocks nothing."""

from collections.abc import Iterable, Iterator

from brain.errors import Finding
from brain.formats import layout
from brain.gate import conservation, consistency, continuity, evidence, files, forgotten, form, scope
from brain.gate.edits import Edit, Mandate
from brain.progress import Progress, silent, track
from brain.wiki.tree import Tree

CHECKS = ("form", "conservation", "grounding", "consistency")


def check_paths(tree: Tree, mandate: Mandate) -> list[Finding]:
    """Comes before bookkeeping, which writes indexes and the deletion log on any operation's behalf."""
    paths = [] if mandate.erasing else list(tree.change)
    return [finding for path in paths for finding in files.path_faults(tree, path, mandate)]


def check(tree: Tree, mandate: Mandate, progress: Progress = silent) -> list[Finding]:
    paths = list(tree.change)
    found: list[Finding] = []
    edits = []
    for path in track(paths, "Checking", progress):
        found += files.symlink_faults(tree, path)
        found += forgotten.in_file(tree, path)
        if layout.is_transcript(path):
            found += files.transcript_faults(tree, path, mandate)
            if not mandate.erasing:
                found += files.evidence_left_behind(tree, path)
        elif layout.is_rules(path):
            if mandate.erasing:
                continue
            found += files.rule_faults(tree, path)
            found += files.changed_rule_faults(tree, path, mandate)
        elif layout.holds_claims(path):
            edits.append(Edit.of(tree, path))
            found += _document(tree, edits[-1], mandate)
    if not mandate.recording:
        found += consistency.newly_broken(tree, mandate.audience)
    if mandate.unattended:
        found += conservation.closings(tree, edits)
    return in_order(found)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line))


def _document(tree: Tree, edit: Edit, mandate: Mandate) -> Iterator[Finding]:
    yield from forgotten.in_document(tree, edit)
    if mandate.erasing:
        return
    yield from conservation.returns(tree, edit, unattended=mandate.unattended)
    yield from form.links_left_behind(tree, edit)
    if mandate.restoring:
        return
    document = edit.new
    if document and document.problems:
        yield from form.problems(document)
        return
    yield from conservation.losses(tree, edit)
    if document is None:
        return
    # A page that a person made may have any front matter, or none.
    if edit.old is None or layout.is_summary(edit.path) or not any(form.front_matter(tree, edit.old)):
        yield from form.front_matter(tree, document)
    lost = {block.labels[0] for block in edit.removed if block.kind == "definition"}
    for block in (*edit.added, *(block for block in document.blocks if lost.intersection(block.labels))):
        yield from form.undefined_citations(document, block)
    for block in edit.written:
        yield from form.statement(tree, edit.path, block)
        yield from form.broken_links(tree, edit, block)
    if mandate.unattended:
        yield from continuity.breaks(tree, edit)
        yield from form.statements_in_fields(edit)
    if mandate.by_model:
        yield from conservation.unexplained_closings(tree, edit)
        yield from form.own_patterns_in(tree, edit)
        yield from scope.crossings(tree, edit, mandate.audience)
    yield from form.successors(tree, edit)
    yield from form.secrets_in(edit)
    yield from evidence.findings(tree, edit)
