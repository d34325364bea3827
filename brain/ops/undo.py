"""The `undo` operation: reverts one write in a new commit, and keeps what came later."""

import contextlib
from dataclasses import replace
from difflib import SequenceMatcher

from brain.errors import BrainError, FormatError, NotFoundError
from brain.formats import decisions, deletions, layout, projects
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.merge import merge_file
from brain.formats.projects import Entry
from brain.formats.scope import SHARED_NOTES, Audience
from brain.formats.transcript import Transcript
from brain.gate import evidence
from brain.gate.edits import WritePolicy, claim_edits
from brain.ops import access
from brain.ops.definition import operation
from brain.ops.erasure import finish_if_pending
from brain.ops.erasure.scrubbed_history import ScrubbedHistory
from brain.ops.erasure.sweeping import sweep
from brain.ops.log_and_diff import UNDOES, operation_of, undone_commits
from brain.ops.pages import duplicates, naming, relinking
from brain.ops.projects import merging, tracking
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Undone
from brain.store import checkout, history
from brain.store.git import Git
from brain.store.history import Commit, Delta, Message
from brain.truth.effects import effects_of
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree
from brain.write.closings import update_history_sections
from brain.write.writer import open_writer

_UNDO_POLICY = WritePolicy("undo", lambda path: True, restoring=True)
_SKIPPED_BY_DEFAULT = ("edit", "follow", "undo", "init", history.SYNC, history.CHECK_CODE)
_OWNERS_DECISIONS = ("keep", "reword", "reopen", "confirm")
_NO_CONTENT = ("blank", "spacer", "heading", "links")


@operation("destroys")
def undo(workspace: Workspace, commit: str | None = None) -> Undone:
    """Revert a write in a new commit; by default the newest that is not undone, and not a hook's."""
    workspace.require_whole("undo")
    with workspace.git() as git:
        return _undo(git, commit, workspace.audience, workspace.progress)


def _undo(git: Git, revision: str | None, audience: Audience | None, progress: Progress) -> Undone:
    finish_if_pending(git, progress)
    # Resolve the name before locking: taking the lock commits hand edits, which changes `HEAD~1`.
    named = history.find_commit(git, revision) if revision else None
    with open_writer(git, progress) as writer:
        target = named or _latest(git)
        _require_undoable(git, target)
        if _original_operation(git, target) in _OWNERS_DECISIONS:
            access.require_owner(audience, "undo")
        _revert(writer.tree, target)
        _require_same_scope(writer.tree, audience)
        subject = ScrubbedHistory(git).commit(target).subject
        if writer.tree.tombstones:
            sweep(writer.tree, list(writer.tree.change))
        commit = writer.land(_UNDO_POLICY, Message(f"Undo: {subject}", (), {UNDOES: target.id}))
        effects = effects_of(writer.tree)
    return Undone(
        undone=target.id,
        subject=subject,
        commit=commit,
        closed=effects.closed,
        reopened=effects.reopened,
    )


def _require_undoable(git: Git, target: Commit) -> None:
    if operation_of(target) in ("edit", "init") or not target.parents:
        raise BrainError(
            f"{target.id[:10]} is not one of Brain's writes. To take back an edit, use `git revert`."
        )
    if operation_of(target) == history.SYNC:
        raise BrainError(
            f"{target.id[:10]} is a sync, and undoing it would take another clone's work from every "
            "clone. Undo the write that you mean; `brain log` lists them."
        )
    if operation_of(target) == "forget":
        raise BrainError(
            f"{target.id[:10]} is a forget, which cannot be undone. To undo an earlier write, name it."
        )
    if not history.is_ancestor(git, target.id, "HEAD"):
        raise NotFoundError(f"{target.id[:10]} is not in this branch's history. `brain log` lists what is.")


def _require_same_scope(tree: Tree, audience: Audience | None) -> None:
    """An agent's undo must not change who is given what: shared notes, pins, private marks or merges.

    Nor may it take back the owner's decisions in the inbox.
    """
    is_owners = any(path.startswith(SHARED_NOTES) or path == layout.INBOX for path in tree.change)
    if is_owners or (audience and _changes_pins(tree)):
        access.require_owner(audience, "undo")
    if audience and (layout.POLICY in tree.change or _merges(tree) != _merges(tree.base)):
        access.require_owner_if_private(audience, tree.base.policy, "undo")


def _changes_pins(tree: Tree) -> bool:
    edits = claim_edits(tree)
    before = {claim.id for edit in edits for _, claim in edit.removed_claims() if claim.pinned}
    return before != {claim.id for edit in edits for _, claim in edit.added_claims() if claim.pinned}


def _merges(tree: Tree) -> set[projects.Entry]:
    return {entry for entry in projects.parse(tree.read(layout.PROJECTS)) if entry.was}


def _latest(git: Git) -> Commit:
    """The newest write that the user asked for and has not undone."""
    already_undone = undone_commits(git)
    for commit in history.commits(git, "HEAD", "--"):
        is_skipped = operation_of(commit) in _SKIPPED_BY_DEFAULT or history.BY_HOOK in commit.trailers
        if not (is_skipped or commit.id in already_undone):
            return commit
    raise NotFoundError("There is nothing to undo.")


def _revert(tree: Tree, target: Commit) -> None:
    deltas = history.changes_of(tree.git, target)
    deltas = [delta for delta in deltas if not layout.is_generated(delta.path)]
    remembered = [delta.path for delta in deltas if _adds_a_remember(tree, delta)]
    if not remembered:
        _refuse_if_dreamt(tree, deltas)
        _refuse_if_moved(tree, target, deltas)
    for stored in (claim for transcript in remembered for claim in claims.citing(tree, transcript)):
        if stored.claim.by_hand and len(stored.claim.citations) == 1:
            raise BrainError(
                f"You have reworded claim {stored.id} since. To close it, use `brain retract {stored.id}`."
            )
    old, new = _rename_deltas(tree.git, target, deltas) or (None, None)
    for delta in deltas:
        if delta not in (old, new):
            tree.write(delta.path, _revert_file(tree, delta))
    # A page that is at its old path and not at its new one has already been moved back.
    if old and new and (tree.read(new.path) is not None or tree.read(old.path) is None):
        tree.write(new.path, _revert_file(tree, replace(new, old=old.old)))
        _move_page_back(tree, new.path, old.path)
    for delta in deltas:
        if delta.path == layout.PROJECTS:
            _revert_projects(tree, delta)
        elif layout.holds_claims(delta.path) and operation_of(target) in ("retract", "promote"):
            _revert_edited_claims(tree, target, delta)
    for transcript in remembered:
        _remove_remembered(tree, transcript)


def _adds_a_remember(tree: Tree, delta: Delta) -> bool:
    session = None if delta.old else sessions.by_path(tree, delta.path)
    return session is not None and session.kind == "remember"


def _refuse_if_dreamt(tree: Tree, deltas: list[Delta]) -> None:
    for delta in deltas:
        if layout.is_transcript(delta.path) and _is_dreamt_beyond(tree, delta):
            raise BrainError(
                f"{tree.tombstones.scrub_path(delta.path)} has been dreamt since. Undo that Dream first."
            )


def _refuse_if_moved(tree: Tree, target: Commit, deltas: list[Delta]) -> None:
    """The commit's change to a page that was later renamed or merged is in another file, and would stay."""
    for delta in deltas:
        if delta.new and layout.is_page(delta.path) and tree.read(delta.path) is None:
            last = next(history.commits(tree.git, "-1", f"{target.id}..HEAD", "--", delta.path), None)
            if last is None or last.trailers.get(UNDOES) == target.id:
                continue
            if _original_operation(tree.git, last) in ("rename", "merge"):
                raise BrainError(
                    f"{tree.tombstones.scrub_path(delta.path)} has been renamed or merged since. "
                    f"Undo {last.id[:10]} first."
                )


def _original_operation(git: Git, commit: Commit) -> str:
    """The commit's operation or, for an undo, that of the write which it reverts or restores."""
    while UNDOES in commit.trailers and git.attempt("cat-file", "-t", commit.trailers[UNDOES]):
        commit = history.find_commit(git, commit.trailers[UNDOES])
    return operation_of(commit)


def _rename_deltas(git: Git, target: Commit, deltas: list[Delta]) -> tuple[Delta, Delta] | None:
    """The file that a rename removed, and the file that it created."""
    old = [delta for delta in deltas if layout.is_page(delta.path) and not delta.new]
    new = [delta for delta in deltas if layout.is_page(delta.path) and not delta.old]
    return (old[0], new[0]) if old and new and _original_operation(git, target) == "rename" else None


def _revert_file(tree: Tree, delta: Delta) -> bytes | None:
    """The file without the commit's change, but with every later change."""
    before, after = delta.contents(tree.git)
    now = tree.base.read(delta.path)
    if delta.path == layout.DELETIONS and (now != after or tree.base.tombstones):
        old, new = deletions.parse(before), deletions.parse(after)
        added = (entry for entry in new if entry not in old and entry.action != "forgotten")
        return deletions.amend(now, add=(entry for entry in old if entry not in new), drop=added)
    if delta.path == layout.PROJECTS:
        return now
    if delta.path == layout.INBOX:
        return decisions.apply_change(now, after, before)
    if layout.is_transcript(delta.path) and (with_old_project := _revert_session_project(before, after, now)):
        return with_old_project
    document = tree.base.parsed(delta.path) if layout.holds_claims(delta.path) else None
    if now is None or now in (before, after):
        return merge_file(delta.path, after, now, before)
    if document and not document.problems:
        return _revert_document(delta.path, before, after, now)
    # Never merge a transcript by line: removing turns from its middle would renumber the rest.
    by_line = not (document or layout.is_transcript(delta.path))
    if (
        by_line
        and before
        and after
        and now
        and (merged := checkout.merge_lines(tree.git, after, now, before))
    ):
        return merged
    raise BrainError(
        f"{tree.tombstones.scrub_path(delta.path)} has changed since, in a way that cannot be merged. "
        "Undo that change first; `brain log` has its id."
    )


def _is_dreamt_beyond(tree: Tree, transcript: Delta) -> bool:
    """Whether the summary covers turns that would be removed. Their replacements would never be dreamt."""
    summary = tree.base.parsed(layout.summary_of(transcript.path))
    restored = tree.git.blob(transcript.old) if transcript.old else None
    if summary is None or restored is None:
        return summary is not None
    through = summary.front.text("through") or ""
    return through.isdecimal() and int(through) > len(Transcript.parse(restored).session.turns)


# Pages and remembered claims


def _revert_document(path: str, before: bytes | None, after: bytes | None, now: bytes) -> bytes | None:
    """Revert a document that has changed since.

    A plain merge would reformat the lines whose links were rewritten, and would only ever add aliases.
    """
    if before is None or after is None:
        return merge_file(path, after, now, before)
    rewritten = _relinked_lines(before, after)
    merged = merge_file(path, _with_lines(after, rewritten), _with_lines(now, rewritten), before)
    old, new, current = (Document(path, data).aliases for data in (before, after, now))
    if merged is None or new in (old, current):
        return merged
    document = Document(path, merged)
    kept = naming.without_names(current, naming.without_names(new, old))
    naming.set_aliases(document, [*kept, *naming.without_names(old, [*new, *kept])])
    return document.to_bytes()


def _revert_edited_claims(tree: Tree, target: Commit, delta: Delta) -> None:
    """Take back a retraction or promotion of a claim that was edited since, which a merge would keep."""
    before, after = (Document(delta.path, data or b"") for data in delta.contents(tree.git))
    retracted = {entry.claim for entry in tree.deletions if entry.action == "retracted"}
    for claim in after.claims():
        old = before.claim(claim.id or "")
        if old == claim or not (stored := claims.get(tree, claim.id or "")):
            continue
        was_closed_here = old and not old.closed and claim.closed
        if operation_of(target) == "promote":
            if old is None and delta.path in stored.files and len(stored.files) > 1:
                _remove_claims(tree, delta.path, [stored.id])
        elif was_closed_here and claim.id not in retracted and stored.claim == stored.claim.closed_as(claim):
            claims.update(tree, stored.claim.reopen())
            update_history_sections(tree, move_closed=False)


def _lines(data: bytes) -> list[str]:
    return split_lines(Encoding.read(data)[1])


def _relinked_lines(before: bytes, after: bytes) -> list[tuple[str, str]]:
    """Each line in which only links changed, as (new text, old text)."""
    old, new = _lines(before), _lines(after)
    first, second = ([relinking.without_links(line) for line in lines] for lines in (old, new))
    return [
        (new_line, old_line)
        for start, other, size in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
        for old_line, new_line in zip(old[start : start + size], new[other : other + size], strict=True)
        # Lines that are a single link all compare equal, so skip one that is in both versions.
        if old_line != new_line and old_line not in new
    ]


def _with_lines(data: bytes, replacements: list[tuple[str, str]]) -> bytes:
    lines = _lines(data)
    for new_line, old_line in replacements:
        if new_line in lines:
            lines[lines.index(new_line)] = old_line
    return Encoding.read(data)[0].encode("".join(lines))


def _move_page_back(tree: Tree, renamed: str, path: str) -> None:
    """Move a renamed page back to its old path. Links and deletions made since the rename follow it."""
    data, page = tree.read(renamed), tree.base.parsed(renamed)
    if data is None or page is None:
        raise BrainError(f"{renamed} has been deleted since. Restore it first.")
    if tree.read(path) is not None:
        raise BrainError(f"There is another page at {path} now. Rename or merge that one first.")
    tree.write(renamed, None)
    tree.write(path, data)
    links = relinking.inbound(tree.base, page)
    broken = {
        file: {target: link for target, link in targets.items() if pages.resolve(tree, target, file) != path}
        for file, targets in links.display_texts.items()
    }
    relinking.redirect(tree, replace(links, display_texts=broken), path)
    naming.move_deletions(tree, renamed, Document(path, data))


def _remove_remembered(tree: Tree, transcript: str) -> None:
    """Remove the claims that depend on an undone `remember`, wherever they have been copied since."""
    removed: list[str] = []
    touched: set[str] = set()
    for stored in claims.citing(tree.base, transcript):
        rest = tuple(citation for citation in stored.claim.citations if citation.path != transcript)
        copies = claims.copies(tree, stored.id)
        if not rest:
            removed.append(stored.id)
            touched.update(copies)
        elif copies:
            _drop_citations(tree, stored.id, transcript)
    for path in sorted(touched):
        _remove_claims(tree, path, removed)
    for claim_id in removed:
        _update_dependents(tree, claim_id)
    summary = tree.parsed(layout.summary_of(transcript))
    if summary and not _is_empty(tree, summary):
        raise BrainError(f"{summary.path} holds text that would be lost. Move it or delete the file first.")
    if summary:
        tree.write(summary.path, None)


def _drop_citations(tree: Tree, claim_id: str, transcript: str) -> None:
    """Drop the claim's citations of the transcript. It is closed unless its other citations support it."""
    stored = claims.get(tree, claim_id)
    assert stored
    claim = replace(
        stored.claim,
        citations=tuple(citation for citation in stored.claim.citations if citation.path != transcript),
    )
    is_supported = claim.closed or not evidence.faults(tree, claim, stored.files[0])
    claims.update(tree, claim if is_supported else claim.close("unsupported", "Its evidence was undone."))


def _remove_claims(tree: Tree, path: str, claim_ids: list[str]) -> None:
    document = naming.open_page(tree, path)
    keep = {heading.prose for heading in (*document.empty_sections(), *_handwritten_blocks(tree, path))}
    for claim_id in claim_ids:
        document.remove(claim_id)
    document.drop_empty_sections(keep)
    names = (document.name, document.title, *document.aliases)
    linked = any(source != path for name in names for source in pages.linking_to(tree, name))
    tree.write(path, None if _is_empty(tree, document) and not linked else document.to_bytes())


def _handwritten_blocks(tree: Tree, path: str) -> list[Block]:
    committed = tree.base.parsed(path)
    lines = history.hand_written_lines(tree.git, tree.commit, path) if committed else set()
    return [block for block in committed.blocks if block.line in lines] if committed else []


def _is_empty(tree: Tree, document: Document) -> bool:
    """Whether the file has no content, and no person has written in it."""
    return all(block.kind in _NO_CONTENT for block in document.blocks) and not (
        tree.base.read(document.path) and history.hand_written_lines(tree.git, tree.commit, document.path)
    )


def _update_dependents(tree: Tree, removed: str) -> None:
    """Close the claims that were drawn from a removed claim, and reopen those that it superseded."""
    for claim in duplicates.referring_to(tree, removed):
        rest = replace(claim, premises=tuple(premise for premise in claim.premises if premise != removed))
        if claim.by == removed:
            rest = rest.reopen()
        if removed in claim.premises and not rest.closed:
            rest = rest.close("unsupported", "Its premise was undone.")
        claims.update(tree, rest)


# Projects


def _revert_session_project(before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """The current transcript with its old project, if the write changed nothing else. Otherwise None."""
    with contextlib.suppress(FormatError):
        old, new, last = (Transcript.parse(data or b"") for data in (before, after, now))
        project, aliases = old.session.project, old.session.project_aliases
        only_moved = replace(new.session, project=project, project_aliases=aliases) == old.session
        if only_moved and last.session.project == new.session.project:
            return last.to_bytes(replace(last.session, project=project, project_aliases=aliases))
    return None


def _revert_projects(tree: Tree, delta: Delta) -> None:
    """Revert projects.md, after the other files. A project that remains keeps its checkouts."""
    before, after = ({*projects.parse(data)} for data in delta.contents(tree.git))
    known = tracking.load_projects(tree)
    merges = sorted(entry for entry in after - before if entry.was)
    removed = [
        entry
        for entry in after - before
        if entry.was or entry.apart or known.canonical(entry.project) not in known.stored
    ]
    restored = sorted(entry for entry in before - after if not entry.left)
    apart = [Entry(entry.project, apart=entry.was) for entry in merges]
    tree.write(layout.PROJECTS, projects.amend(tree.read(layout.PROJECTS), [*restored, *apart], removed))
    for entry in merges:
        _return_later_sessions(tree, entry.was, entry.project)


def _return_later_sessions(tree: Tree, project: str, merged: str) -> None:
    """Move back the sessions held in its folders since the merge, and the claims that cite only them."""
    known = tracking.load_projects(tree)
    folders = set(known.folders(project)).difference(known.folders(merged))
    for info in sessions.list_all(tree):
        session = tree.session(info.path) if info.project == merged else None
        if session and session.root in folders:
            merging.move_session(tree, info.path, project)
            for stored in claims.citing(tree, info.path):
                cited = (sessions.by_path(tree, citation.path) for citation in stored.claim.citations)
                if all(source and source.project == project for source in cited):
                    merging.move_claim(tree, stored.id, lambda name: project if name == merged else name)
