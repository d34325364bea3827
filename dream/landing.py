"""The controlled sync: from a stage, through the gate, into the memory.

The stage is compared with the commit that it started from, and that difference is merged into whatever
has landed since. Only this step takes the lock.
"""

import difflib
from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding, RefusedError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.gate import form
from brain.gate.edits import Edit, Mandate
from brain.progress import Progress
from brain.results import DreamResult, Report
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import judge, writing
from dream.pruning import prune
from dream.stage import Edits, Stage, writable

MANDATE = Mandate("dream", writable, unattended=True)

_PAGES_NAMED = 20


def check(git: Git, stage: Stage, progress: Progress) -> Report:
    """What the gate says of the stage now. Changes nothing."""
    with Tree.at_head(git, progress) as tree:
        return lay_over(tree, stage, stage.edits(git), progress)


def land(git: Git, stage: Stage, progress: Progress, *, partial: bool) -> DreamResult:
    """Commit the stage. With `partial`, what fails is left out; without, it refuses the whole."""
    edits = stage.edits(git)
    left_out: list[Finding] = []
    with writing(git, progress) as locked:
        while True:
            with locked.afresh() as writer:
                report = lay_over(writer.tree, stage, edits, progress)
                if report.ok:
                    result = outcome(writer.tree, stage, report, left_out)
                    commit = writer.commit(MANDATE, _message(stage, result))
                    return replace(result, commit=commit, commits=(commit,) if commit else ())
            if not (partial and prune(git, stage, edits, report.findings)):
                raise RefusedError(report.findings)
            left_out += report.findings


def rehearse(git: Git, stage: Stage, progress: Progress) -> DreamResult:
    """As `land` with `partial`, but gives the diff instead of committing it."""
    edits = stage.edits(git)
    left_out: list[Finding] = []
    while True:
        with Tree.at_head(git, progress) as tree:
            report = lay_over(tree, stage, edits, progress)
            if report.ok:
                return replace(outcome(tree, stage, report, left_out), diff="".join(_diff(tree)))
        if not prune(git, stage, edits, report.findings):
            raise RefusedError(report.findings)
        left_out += report.findings


def lay_over(tree: Tree, stage: Stage, edits: Edits, progress: Progress) -> Report:
    """Merge the stage's edits into the tree, and judge the result."""
    findings, warnings = list(edits.findings), list(edits.warnings)
    for path, data in edits.files.items():
        original, now = stage.original(tree.git, path), tree.read(path)
        staged = Document(path, data) if data is not None and layout.holds_claims(path) else None
        if staged and staged.problems:
            findings += form.problems(staged)
            continue
        merged = merge_file(path, original, now, data) if writable(path) else data
        if merged == now != data and now != original and not _mergeable(tree, path):
            message = (
                "The file changed during this run in a way that cannot be merged, so its edit is dropped."
            )
            warnings.append(Finding(path, 1, "changed-meanwhile", message, "Run `brain lint`."))
        tree.write(path, merged)
    _cover(tree, stage)
    findings += (_in_stage(tree, edits, finding) for finding in judge(tree, MANDATE, progress))
    return Report(findings=tuple(findings), warnings=tuple(warnings))


def _mergeable(tree: Tree, path: str) -> bool:
    document = tree.parsed(path) if layout.holds_claims(path) else None
    return document is not None and not document.problems


def _cover(tree: Tree, stage: Stage) -> None:
    """A summary that does not say how far it goes covers the session as it was staged."""
    for session in stage.sessions:
        path = layout.summary_of(session.path)
        summary = tree.document(path) if path in tree.change else None
        if summary and not summary.problems and not summary.front.text("through"):
            summary.set_field("through", session.turns)
            tree.save(summary)


def _in_stage(tree: Tree, edits: Edits, finding: Finding) -> Finding:
    """The finding at its line in the stage's file, which merging and bookkeeping may have moved."""
    data, path = edits.files.get(finding.file), finding.file
    judged = tree.parsed(path) if data is not None and layout.holds_claims(path) else None
    if judged is None or data is None:
        return finding
    raw = next((block.raw for block in judged.blocks if block.line == finding.line), None)
    for block in Document(path, data).blocks:
        claim_id = block.claim and (block.claim.id or block.claim.fresh_id())
        if (
            claim_id == finding.claim
            if finding.claim
            else block.raw == raw and finding.code != "persons-text"
        ):
            return replace(finding, line=block.line)
    return finding


def outcome(tree: Tree, stage: Stage, report: Report, left_out: list[Finding]) -> DreamResult:
    edits = [Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path)]
    changed = {claim.id: claim for edit in edits for _, claim in edit.added_claims() if claim.id}
    before = {claim_id: claims.get(tree.base, claim_id) for claim_id in changed}
    return DreamResult(
        sessions=sum(layout.summary_of(session.path) in tree.change for session in stage.sessions),
        added=sum(held is None for held in before.values()),
        closed=sum(
            bool(held and not held.claim.closed and changed[held.id].closed) for held in before.values()
        ),
        pages=tuple(sorted(edit.path for edit in edits if layout.is_page(edit.path))),
        left_out=tuple(dict.fromkeys(left_out)),
        warnings=report.warnings,
    )


def _message(stage: Stage, result: DreamResult) -> Message:
    closed = f", {result.closed:,} closed" if result.closed else ""
    subject = (
        f"Dream over {counted(result.sessions, 'session')}: {counted(result.added, 'new claim')}{closed}"
    )
    more = len(result.pages) - _PAGES_NAMED
    details = [*result.pages[:_PAGES_NAMED], *([f"and {counted(more, 'more page')}"] if more > 0 else [])]
    details += [f"left out: {finding.code} in {finding.file}" for finding in result.left_out[:_PAGES_NAMED]]
    return Message(subject, tuple(details), {"Brain-Engine": stage.engine, "Brain-Run": stage.run})


def _diff(tree: Tree) -> Iterator[str]:
    for path in sorted(tree.change):
        old, new = (
            (each.read(path) or b"").decode(errors="replace").splitlines(True) for each in (tree.base, tree)
        )
        yield from difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
