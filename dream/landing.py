"""Lands a stage: merges its edits into the memory, runs the gate, and commits.

The stage is compared with the commit that it started from, and that difference is merged into whatever has
landed since. This is the only step of a Dream that takes the write lock.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from brain.errors import BrainError, Finding, RefusedError, UsageError
from brain.formats import deletions, layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.formats.session import Session
from brain.gate import form
from brain.gate.check import CHECKS
from brain.gate.edits import Edit, WritePolicy
from brain.progress import Progress
from brain.results import DreamResult, Report
from brain.store import history
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims, pages, rules, sessions
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import Writer, normalize_and_check, open_writer
from dream import citation_shorthand, connectors, record
from dream.backlog import last_covered_turn
from dream.brief import ENGINE_TRAILER, PROJECT_TRAILER, audience_key
from dream.engine_names import OFFLINE
from dream.offline import quotes
from dream.review.cases import Case, changed_claims
from dream.review.verdict_store import mark_passed, review_findings
from dream.stage import Edits, Stage, is_writable
from sandbox.exploring.patches import staged_patch

WRITE_POLICY = WritePolicy("dream", is_writable, unattended=True)

_PAGES_NAMED = 20

_BLOCK_LEVEL_CODES = ("uncited", "broken-link", "markup", "undefined-citation")


def check(git: Git, stage: Stage, progress: Progress) -> Report:
    """Run the gate on the stage. Changes nothing."""
    with Tree.at_head(git, progress) as tree:
        return apply(tree, stage, stage.edits(git), progress)


def land(git: Git, stage: Stage, progress: Progress, *, partial: bool) -> DreamResult:
    """Commit the stage. With `partial`, edits that fail are left out; without, any failure refuses all."""
    edits = stage.edits(git)
    left_out: list[Finding] = []
    with open_writer(git, progress) as locked:
        while True:
            with locked.retry() as writer:
                report = apply(writer.tree, stage, edits, progress, final=True)
                if report.ok:
                    return _commit(writer, stage, _result(writer.tree, stage, report, left_out))
            if not (partial and _revert_refused(git, stage, edits, report.findings)):
                raise RefusedError(report.findings)
            left_out += report.findings


def _commit(writer: Writer, stage: Stage, result: DreamResult) -> DreamResult:
    tree = writer.tree
    changed = [] if stage.engine == OFFLINE else changed_claims(tree, stage.verdicts().judged)
    checks = [*CHECKS, "review"] if mark_passed(tree, stage.verdicts(), changed) else [*CHECKS]
    commit = writer.commit(WRITE_POLICY, _commit_message(tree, stage, result), checks)
    return replace(result, commit=commit, commits=(commit,) if commit else ())


def dry_run(git: Git, stage: Stage, progress: Progress) -> DreamResult:
    """Like `land` with `partial`, but returns the diff instead of committing."""
    edits = stage.edits(git)
    left_out: list[Finding] = []
    while True:
        with Tree.at_head(git, progress) as tree:
            report = apply(tree, stage, edits, progress, final=True)
            if report.ok:
                patch = staged_patch(tree, "")
                return replace(_result(tree, stage, report, left_out), diff=patch and f"{patch}\n")
        if not _revert_refused(git, stage, edits, report.findings):
            raise RefusedError(report.findings)
        left_out += report.findings


def review_cases(git: Git, stage: Stage, progress: Progress) -> list[Case]:
    """The review cases for the stage's claims that pass the other checks and have no verdict yet."""
    with Tree.at_head(git, progress) as tree:
        findings = apply(tree, stage, stage.edits(git), progress).findings
        refused = {
            finding.claim
            for finding in findings
            if not (finding.heuristic or finding.code.startswith("review-"))
        }
        due = changed_claims(tree, {finding.claim for finding in findings if finding.heuristic})
        visible = scoped_to(tree, stage.audience)
        shown = (
            replace(stored, claim=visible.without_hidden_parts(stored.claim))
            for stored in due
            if stored.id not in refused
        )
        return stage.verdicts().pending_cases(visible, shown)


def apply(tree: Tree, stage: Stage, edits: Edits, progress: Progress, *, final: bool = False) -> Report:
    """Merge the stage's edits into the tree and run the gate. If `final`, required reviews must be done."""
    _refuse_if_forgotten(tree, stage)
    findings, warnings = list(edits.findings), list(edits.warnings)
    fetched = stage.fetched()
    for path, data in list(edits.files.items()):
        original, current = stage.original(tree.git, path), tree.read(path)
        if data is not None and layout.holds_claims(path):
            old = Document(path, original or b"")
            edits.files[path] = data = citation_shorthand.expand(
                tree, old, data, functools.partial(_transcript_of, scoped_to(tree, stage.audience), fetched)
            )
            if problems := list(form.parse_errors(Document(path, data))):
                findings += problems
                continue
            if stage.engine != OFFLINE:
                edits.files[path] = data = record.without_forged_marks(tree.base, path, data)
            path = path if current is not None else _renamed_to(tree, old) or path
            current = tree.read(path)
        if layout.is_rules(path):
            try:
                data = rules.scope_to_project(scoped_to(tree.base, stage.audience), path, data)
            except UsageError as error:
                findings.append(Finding(path, 1, "crosses-projects", str(error), "Leave it as it was."))
                continue
        merged = merge_file(path, original, current, data) if is_writable(path) else data
        if merged == current != data and current != original and not _has_staged_claims(tree, path, data):
            message = (
                "The file changed during this run in a way that cannot be merged, so its edit is dropped."
            )
            warnings.append(Finding(path, 1, "changed-meanwhile", message, "Run `brain lint`."))
        tree.write(path, merged)
    failed_files = {finding.file for finding in findings}
    warnings += [warning for warning in _stamp_summaries(tree, stage) if warning.file not in failed_files]
    quotes.remove_quotes_from_pages(tree, [session.path for session in stage.sessions if session.again])
    cited = _store_cited_replies(tree, fetched, edits)
    by_model = stage.engine != OFFLINE
    if by_model and final:
        # Only in the final pass, so that no author is asked to repair these lines.
        for project in _projects_of(tree, stage):
            record.update_project_page(tree, project)
    policy = replace(
        WRITE_POLICY,
        writable=lambda path: is_writable(path) or path in cited,
        by_model=by_model,
        audience=stage.audience,
    )
    gate_findings = normalize_and_check(tree, policy, progress)
    # The offline engine only quotes, so it needs no review.
    if by_model:
        verdicts = stage.verdicts()
        gate_findings = [
            finding
            for finding in gate_findings
            if not (finding.heuristic and verdicts.has_settled(tree, finding.claim))
        ]
        required = final and not gate_findings and (stage.needs_review or tree.policy.require_review)
        gate_findings += review_findings(tree, verdicts, required=required)
    findings += (_at_stage_line(tree, edits, finding) for finding in gate_findings)
    return Report(findings=tuple(findings), warnings=tuple(warnings))


def _refuse_if_forgotten(tree: Tree, stage: Stage) -> None:
    """Discard the stage if anything was forgotten since it began: its author may have paraphrased that."""
    known = deletions.parse(stage.original(tree.git, layout.DELETIONS)) if tree.tombstones else []
    if not set(tree.tombstones.entries).issubset(known):
        stage.discard()
        raise BrainError("Something was forgotten during this Dream, so its stage is discarded. Dream again.")


def _renamed_to(tree: Tree, page: Document) -> str | None:
    """The page that `page` was renamed to, or merged into, during the run."""
    holders = {path for claim in page.claims() for path in claims.copies(tree.base, claim.id or "")}
    target = pages.resolve(tree.base, page.name) if layout.is_page(page.path) and page.blocks else None
    return target if target in holders else None


def _transcript_of(tree: Tree, fetched: Mapping[str, Session], session_id: str) -> str:
    """The session's transcript path. An unknown id gets a path that the gate will report as missing."""
    if session_id in fetched:
        return connectors.path_of(tree, fetched[session_id])
    info = sessions.lookup(tree, session_id)
    return info.path if info else layout.transcript_path(layout.slug(session_id), None)


def _store_cited_replies(tree: Tree, fetched: Mapping[str, Session], edits: Edits) -> set[str]:
    """Store the connector replies that are cited. They come from the run's folder, never from the stage."""
    stored_paths = set()
    for session in fetched.values():
        path = connectors.path_of(tree, session)
        documents = filter(None, map(tree.parsed, filter(layout.holds_claims, edits.files)))
        cited = any(
            citation and citation.path == path
            for document in documents
            for citation in document.definitions().values()
        )
        if cited and path not in edits.files:
            stored_paths.add(connectors.store_session(tree, session)[0])
    return stored_paths


def _has_staged_claims(tree: Tree, path: str, data: bytes | None) -> bool:
    """Whether the file already has all of the stage's claims, which explains a merge with no effect."""
    current = tree.parsed(path) if layout.holds_claims(path) else None
    staged = (block.claim for block in Document(path, data or b"").blocks if block.claim)
    return current is not None and all(current.claim(claim.id or claim.fresh_id()) for claim in staged)


def _stamp_summaries(tree: Tree, stage: Stage) -> Iterator[Finding]:
    """Set each summary's `engine`, and its `through` unless the author did. Warns of missing summaries."""
    for session in stage.sessions:
        path = layout.summary_of(session.path)
        summary = tree.document(path) if path in tree.change else None
        if summary is None:
            remedy = "Write its summary, or add to the one that it has."
            yield Finding(path, 1, "not-summarised", f"Session {session.id} will go on waiting.", remedy)
        elif not summary.problems:
            if summary.front.text("through") in (None, str(session.through)):
                summary.set_field("through", session.turns)
            summary.set_field("engine", stage.engine)
            tree.save(summary)
    for path in _summarised_transcripts(tree, stage):
        if (summary := tree.document(layout.summary_of(path))) and not summary.problems:
            summary.set_field("engine", stage.engine)
            tree.save(summary)


def _summarised_transcripts(tree: Tree, stage: Stage) -> list[str]:
    """The transcripts whose summaries the stage writes, whether or not they were in its brief."""
    briefed = {session.path for session in stage.sessions}
    changed = map(layout.transcript_of, filter(layout.is_summary, list(tree.change)))
    return [
        path
        for path in changed
        if path in briefed
        or (
            sessions.by_path(tree.base, path)
            and last_covered_turn(tree, path) > last_covered_turn(tree.base, path)
        )
    ]


def _projects_of(tree: Tree, stage: Stage) -> list[str]:
    infos = (sessions.by_path(tree, path) for path in _summarised_transcripts(tree, stage))
    return sorted({info.project for info in infos if info and info.project})


def _at_stage_line(tree: Tree, edits: Edits, finding: Finding) -> Finding:
    """Point the finding at its line in the stage's file: merging and normalising may have moved it."""
    data, path = edits.files.get(finding.file), finding.file
    checked = tree.parsed(path) if data is not None and layout.holds_claims(path) else None
    if checked is None or data is None:
        return finding
    raw = next((block.raw for block in checked.blocks if block.line == finding.line), None)
    for block in Document(path, data).blocks:
        if finding.claim:
            is_match = block.claim is not None and (block.claim.id or block.claim.fresh_id()) == finding.claim
        else:
            is_match = block.raw == raw and finding.code != "persons-text"
        if is_match:
            return replace(finding, line=block.line)
    return finding


def _result(tree: Tree, stage: Stage, report: Report, left_out: list[Finding]) -> DreamResult:
    edits = [Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path)]
    changed = {claim.id: claim for edit in edits for _, claim in edit.added_claims() if claim.id}
    before = {claim_id: claims.get(tree.base, claim_id) for claim_id in changed}
    return DreamResult(
        sessions=len(_summarised_transcripts(tree, stage)),
        added=sum(stored is None for stored in before.values()),
        closed=sum(
            bool(changed[key].closed) and not (stored and stored.claim.closed)
            for key, stored in before.items()
        ),
        pages=tuple(sorted(edit.path for edit in edits if layout.is_page(edit.path))),
        left_out=tuple(dict.fromkeys(left_out)),
        warnings=(*report.warnings, *map(_rules_warning, filter(layout.is_rules, tree.change))),
    )


def _rules_warning(path: str) -> Finding:
    """Warn of every rule change, because no check can tell whether a rule is sensible."""
    return Finding(
        path, 1, "rules-changed", "This Dream changed these rules.", "Read them with `brain diff`."
    )


def _commit_message(tree: Tree, stage: Stage, result: DreamResult) -> Message:
    closed = f", {result.closed:,} closed" if result.closed else ""
    subject = (
        f"Dream over {counted(result.sessions, 'session')}: {counted(result.added, 'new claim')}{closed}"
    )
    more = len(result.pages) - _PAGES_NAMED
    details = [*result.pages[:_PAGES_NAMED], *([f"and {counted(more, 'more page')}"] if more > 0 else [])]
    details += [f"left out: {finding.code} in {finding.file}" for finding in result.left_out]
    details = list(map(tree.tombstones.phrases.scrub, details))
    trailers = {ENGINE_TRAILER: stage.engine, history.RUN: stage.run, history.INBOX: "yes"}
    trailers |= {PROJECT_TRAILER: audience_key(stage.audience)} if stage.audience else {}
    return Message(subject, tuple(details), trailers)


def _revert_refused(git: Git, stage: Stage, edits: Edits, findings: Sequence[Finding]) -> bool:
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
    for section, block in old.blocks_with_sections():
        if block.claim and block.claim.id in refused and new.claim(block.claim.id or "") is None:
            new.add(block.claim, section, paragraph=not block.prefix)
    new.drop_empty_sections(keep={block.prose for block in old.blocks if block.level})
