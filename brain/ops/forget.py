"""The `forget` operation: plans the change, asks for confirmation, commits it and starts the clean-up."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from brain.errors import BrainError, RefusedError
from brain.formats import deletions, layout, markup
from brain.formats.deletions import Deletion
from brain.formats.encoding import Encoding, split_lines
from brain.formats.phrases import words_of
from brain.formats.times import today
from brain.formats.tombstones import TombstoneFilter
from brain.ops import copy_registry
from brain.ops.definition import operation
from brain.ops.erasure import cleanup, document_scrubbing, file_scrubbing, purging, verification
from brain.ops.erasure.scrubber import Scrubber
from brain.ops.erasure.selection import ForgetRequest, report_tombstones, tombstones_for
from brain.ops.erasure.sweeping import FORGET_POLICY, sweep
from brain.ops.importing import captures
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Forgotten, Passage
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.catalog_tables import load_claim
from brain.store.git import Git, decode_path
from brain.store.history import Message
from brain.text.words import counted
from brain.truth.effects import changed_claims, effects_of
from brain.wiki import claims, indexes
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer

_PARAPHRASE_WARNING = "The same thing in other words is not caught."
_HASH_WARNING = (
    "deletions.md keeps a salted hash of each phrase, and a short phrase can be guessed from its hash."
)
_HISTORY_WARNING = (
    "Git's history still has the text. Brain neither shows nor sends it, but `git` can. "
    "`brain forget --purge` rewrites the history."
)
_COPIES_WARNING = (
    "Out of reach: other clones, backups, working sets on other machines, the original exports and "
    "transcripts, and whatever was sent to a model."
)
_PUBLISHED_WARNING = (
    "If you have published it, run `brain publish` again and commit. That repository's history keeps it."
)
_DREAM_WARNING = "A Dream was running. It will not land, and the next write after it ends clears its trace."
_MAX_LEFTOVERS_SHOWN = 10
_SIMILAR_SHARE = 0.6
"""The share of a forgotten claim's words that another claim must have to be listed as similar."""


@operation("destroys")
def forget(
    workspace: Workspace,
    claim: str | None = None,
    *,
    session: str | None = None,
    project: str | None = None,
    text: str | None = None,
    purge: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Forgotten], bool] | None = None,
) -> Forgotten:
    """Remove a claim, session, project or phrase, and keep it out. It cannot be undone.

    `purge` also rewrites Git's history. `confirm` is shown the plan, and can decline it.
    """
    workspace.require_whole("forget")
    if text is not None:
        # The phrase is also erased from project names, in private marks too.
        workspace.require_owner_if_private("forget --text")
    workspace.close()
    with workspace.git() as git:
        return _forget(
            git, ForgetRequest(claim, session, project, text, purge), dry_run, confirm, workspace.progress
        )


def _forget(
    git: Git,
    request: ForgetRequest,
    dry_run: bool,
    confirm: Callable[[Forgotten], bool] | None,
    progress: Progress,
) -> Forgotten:
    """`confirm` is shown the plan while no lock is held. If it declines, the plan is returned."""
    request.check()
    if request.purge:
        purging.require_possible(git)
    if not dry_run:
        # Import the hook queue first: a queued session may hold the text.
        captures.drain(git, progress)
    shown = None
    if dry_run or confirm:
        with Tree.on_disk(git, progress) as tree:
            shown = _apply_request(tree, request, progress)
            shown = replace(shown, limits=tuple(_warnings(git, request, tree.tombstones, shown)))
        if dry_run or (confirm and not confirm(shown)):
            return shown
    with open_writer(git, progress) as writer:
        purge = secrets.token_hex(8) if request.purge else None
        result = _apply_request(writer.tree, request, progress, purge)
        tombstones = writer.tree.tombstones
        if not tombstones:
            raise BrainError("Nothing has been forgotten, so there is nothing to purge.")
        if shown and _removes_more(result, shown):
            raise BrainError(
                "The memory has changed, and more would be removed than was shown. Run it again."
            )
        cleanup.mark_pending(git, purge)
        commit = writer.commit(FORGET_POLICY, _message(request, result))
    finished = cleanup.finish(git, progress)
    if purge and (leftovers := verification.find_leftovers(git, tombstones, progress)):
        more = (
            f" and {len(leftovers) - _MAX_LEFTOVERS_SHOWN:,} more" if leftovers[_MAX_LEFTOVERS_SHOWN:] else ""
        )
        raise BrainError(
            f"The purge is not complete: {', '.join(leftovers[:_MAX_LEFTOVERS_SHOWN])}{more} "
            "may still hold what is forgotten, and Brain cannot change that. Edit, move or delete each, "
            "then run `brain forget --purge`."
        )
    return replace(
        result,
        commit=git.head() if purge else commit,
        done=True,
        purged=request.purge,
        limits=(*_warnings(git, request, tombstones, None), *([] if finished else [_DREAM_WARNING])),
    )


def _message(request: ForgetRequest, result: Forgotten) -> Message:
    named = {"claim": request.claim, "session": request.session, "project": request.project}
    kind = "phrase" if request.text else next((name for name, value in named.items() if value), None)
    subject = (
        f"Forget a {kind}{' and purge' if request.purge else ''}" if kind else "Purge what was forgotten"
    )
    counts = {"session": len(result.sessions), "turn": result.turns, "claim": len(result.removed)}
    return Message(subject, tuple(counted(number, noun) for noun, number in counts.items() if number))


def _warnings(
    git: Git, request: ForgetRequest, tombstones: TombstoneFilter, plan: Forgotten | None
) -> Iterator[str]:
    """Warnings about the places that this `forget` does not reach."""
    yield _PARAPHRASE_WARNING
    if tombstones.phrases:
        yield _HASH_WARNING
        handled = {*plan.changed, *plan.deleted} if plan else set()
        for path in verification.leftover_files(git, tombstones):
            if path not in handled:
                yield f"{path} may hold the phrase, but Git ignores it, and Brain does not change it."
        for delta in history.deltas(git, None, "HEAD"):
            if not delta.regular and tombstones.phrases.found_in(
                delta.path, decode_path(git.blob(delta.new or "") or b"")
            ):
                yield f"{delta.path} holds the phrase, but is a link, which Brain does not change."
    if not request.purge:
        yield _HISTORY_WARNING
    for remote in git.text("remote").split():
        yield f"The remote {remote} keeps what it has until its history is replaced and pruned."
    for origin in copy_registry.copies_of(git.root):
        if origin.is_export:
            yield (
                f"The export in {origin.folder} is written again, from the memory as it is now. "
                "A copy that was published from it keeps the text."
            )
    yield _COPIES_WARNING
    yield _PUBLISHED_WARNING


# Planning


def _apply_request(
    tree: Tree, request: ForgetRequest, progress: Progress, purge: str | None = None
) -> Forgotten:
    """Make the change in the tree, pass it through the gate and describe it.

    `purge` is the coming purge's id.
    """
    target = claims.lookup(tree, request.claim) if request.claim else None
    _add_to_log(tree, tombstones_for(tree, request))
    if not tree.tombstones:
        return Forgotten()
    own_lines = tuple(line for path in tree.paths() for line in _handwritten_lines(tree, path))
    uncommitted = [
        file
        for file in file_scrubbing.uncommitted_changes(tree.git, tree.tombstones, tree.read)
        if _is_outside_tree(tree, file)
    ]
    own_lines += tuple(line for file in uncommitted for line in _uncommitted_lines(tree, file))
    scrubber = sweep(tree, tree.paths(), progress)
    if path := next(_unscrubbable_files(tree, scrubber), None):
        raise BrainError(
            f"{path} does not parse, so Brain reads its last good version, which has the text to forget. "
            "Fix it first: `brain lint` shows the line."
        )
    _remove_reports(tree, scrubber)
    removed = _removed_claims(tree)
    _add_to_log(
        tree,
        (Deletion(today(), "forgotten", old.id) for old in removed if old.id not in tree.tombstones.claims),
    )
    _add_to_log(tree, [Deletion(today(), "forgotten", purged=purge)] if purge else [])
    if findings := normalize_and_check(tree, FORGET_POLICY, progress):
        raise RefusedError(findings)
    effects, gone = effects_of(tree), {stored.id for stored in removed}
    kept = [*effects.survived, *(_similar_claims(tree, target) if target else ())]
    survives = {path: data is not None for path, data in tree.change.items() if not layout.is_generated(path)}
    survives |= {file.path: file.new is not None and file.new_path == file.path for file in uncommitted}
    return Forgotten(
        own_lines=own_lines,
        sessions=tuple(dict.fromkeys(scrubber.forgotten_sessions.values())),
        turns=sum(len(lost) for path, lost in scrubber.old_texts.items() if tree.read(path) is not None),
        removed=tuple(map(_passage, removed)),
        closed=_passages(tree, (claim_id for claim_id in effects.closed if claim_id not in gone)),
        reopened=_passages(tree, effects.reopened),
        kept=_passages(tree, kept),
        changed=tuple(path for path in sorted(survives) if survives[path]),
        deleted=tuple(path for path in sorted(survives) if not survives[path]),
    )


def _removed_claims(tree: Tree) -> list[StoredClaim]:
    return [old for old, new in changed_claims(tree) if old and new is None]


def _remove_reports(tree: Tree, scrubber: Scrubber) -> None:
    """Forget the code check's reports on the removed claims, and record that in `scrubber`."""
    if reports := list(report_tombstones(tree, [stored.claim for stored in _removed_claims(tree)])):
        _add_to_log(tree, (entry for _, entry in reports))
        paths = {file for path, _ in reports for file in (path, layout.summary_of(path))}
        second = sweep(tree, sorted(paths))
        scrubber.forgotten_sessions |= second.forgotten_sessions
        for path, texts in second.old_texts.items():
            scrubber.old_texts[path] |= texts


def _removes_more(now: Forgotten, shown: Forgotten) -> bool:
    """Whether more would be removed than the user agreed to."""
    before, after = (
        {*plan.own_lines, *plan.sessions, *(replace(claim, file="") for claim in plan.removed)}
        for plan in (shown, now)
    )
    return bool(after - before)


def _unscrubbable_files(tree: Tree, scrubber: Scrubber) -> Iterator[str]:
    """The files that do not parse and whose last good version, which Brain reads, has forgotten text."""
    for path in scrubber.broken:
        session = tree.session(path)
        if session and (tree.tombstones.blocks(session) or tree.tombstones.scrub_session(session) != session):
            yield path
    for path in filter(layout.holds_claims, list(tree.change)):
        document = tree.parsed(path)
        if document and document.problems:
            rows = tree.rows("SELECT data FROM {db}.claims WHERE {seen} AND path = ?", path)
            if not all(document_scrubbing.surviving_claim(scrubber, load_claim(data)) for (data,) in rows):
                yield path


def _add_to_log(tree: Tree, entries: Iterable[Deletion]) -> None:
    if new := list(entries):
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=new))


def _passage(stored: StoredClaim) -> Passage:
    return Passage(id=stored.id, file=stored.files[0], text=markup.plain(stored.claim.text))


def _passages(tree: Tree, ids: Iterable[str]) -> tuple[Passage, ...]:
    return tuple(
        _passage(stored) for claim_id in dict.fromkeys(ids) if (stored := claims.get(tree, claim_id))
    )


def _similar_claims(tree: Tree, target: StoredClaim) -> Iterator[str]:
    """The claims that state one of the target's facts, or say much the same, on other evidence."""
    words = set(words_of(markup.plain(target.claim.text)))
    for stored in claims.list_all(tree):
        shared = words.intersection(words_of(stored.claim.text))
        if {*stored.claim.facts} & {*target.claim.facts} or len(shared) > max(_SIMILAR_SHARE * len(words), 2):
            yield stored.id


def _is_outside_tree(tree: Tree, file: file_scrubbing.UncommittedChange) -> bool:
    """False for a person's edit to one of the memory's own files, which the plan's tree already has."""
    return not is_text_path(file.path) or tree.read(file.path) != file.old


def _uncommitted_lines(tree: Tree, file: file_scrubbing.UncommittedChange) -> Iterator[Passage]:
    if not file_scrubbing.kind_of_copy(file.path, file.old):
        yield from _lines_with_phrases(tree, file.path, [Encoding.read(file.old)[1]])


def _handwritten_lines(tree: Tree, path: str) -> Iterator[Passage]:
    phrases = tree.tombstones.phrases
    if not phrases or layout.is_transcript(path) or path == layout.DELETIONS:
        return
    text = Encoding.read(tree.read(path) or b"")[1]
    if not phrases.found_in(text):
        return
    if layout.holds_claims(path):
        document = tree.parsed(path)
        texts = [
            block.raw
            for block in (document.blocks if document else ())
            if block.kind == "text" or (block.claim and (block.claim.by_hand or not block.claim.id))
        ]
    else:
        texts = [indexes.handwritten_part(text)]
    yield from _lines_with_phrases(tree, path, texts)


def _lines_with_phrases(tree: Tree, path: str, texts: Iterable[str]) -> Iterator[Passage]:
    for text in texts:
        spans, start = tree.tombstones.phrases.spans(text), 0
        if spans and "\0" in text:
            yield Passage(file=path, text="(not text, so the whole file is deleted)")
            continue
        for line in split_lines(text) if spans else ():
            if any(first < start + len(line) and start < last for first, last in spans):
                yield Passage(file=path, text=line.strip())
            start += len(line)
