"""Imports a batch of files: reads them and stores their sessions as transcripts, in one commit."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from brain.errors import Finding, FormatError, RefusedError
from brain.formats import deletions, layout
from brain.formats.projects import Checkout
from brain.formats.session import Session
from brain.formats.source import Message, Notice, SourceSession
from brain.formats.times import start_of
from brain.formats.work import project_path
from brain.gate.edits import WritePolicy
from brain.gate.files import check_early
from brain.importers.checkouts import Place, is_folder, place_of
from brain.importers.documents import SourceDocument, downgrade_if_unrelated
from brain.importers.files import find_files
from brain.ops.erasure import finish_if_pending
from brain.ops.importing import copies, tombstone_checks
from brain.ops.importing.appending import appended
from brain.ops.importing.checkpoints import Checkpoints
from brain.ops.importing.documents import DocumentMatcher, deleted_documents
from brain.ops.importing.filtering import Exclusions, Filters, ImportSelector, times_of
from brain.ops.importing.misreads import Misreads
from brain.ops.importing.reading import Item, Read, read_file, read_files
from brain.ops.importing.reconcile import candidate_ids, count_clipped, find_stored, is_copy, reconcile
from brain.ops.importing.tally import Tally
from brain.ops.projects import merging, project_tombstones, tracking
from brain.ops.projects.identity import Projects
from brain.ops.sanitize import is_redacted, safe_messages, with_safe_labels
from brain.progress import Progress, track
from brain.results import ImportResult, ProjectHistory, Skipped
from brain.store import history
from brain.store.git import Git
from brain.text.words import counted
from brain.truth.effects import effects_of
from brain.wiki import sessions
from brain.wiki.sessions import add_session
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer

_INDEX_FILES = (layout.PROJECTS, layout.DELETIONS)
_POLICY = WritePolicy(
    "import", lambda path: layout.is_transcript(path) or path in _INDEX_FILES, recording=True
)
_MAX_TITLES_LISTED = 20


def import_files(
    git: Git,
    paths: Iterable[Path],
    tool_chars: int,
    progress: Progress,
    filters: Filters | None = None,
    *,
    wants: Callable[[Path], bool] | None = None,
    unchanged: Mapping[Path, Container[str]] | None = None,
    restore: bool = True,
    hook_checkouts: Mapping[str, Checkout] | None = None,
    in_source: Callable[[Path], bool] | None = None,
    exclusions: Exclusions | None = None,
    add: bool = True,
    resume: bool = False,
    by_hook: bool = False,
) -> ImportResult:
    """Import files in one commit. Every import goes through here, so all obey the user's exclusions.

    A file is read only if `wants` returns True. Unless `restore` is set, a session whose transcript was
    deleted by hand is not added again. `hook_checkouts` maps folders to the checkouts that hooks found there.
    A document is withdrawn if its file is gone and `in_source` returns True for it. `unchanged`,
    which `wants` may fill, has the ids of the sessions to pass over in each database.
    Without `add`, only sessions that are already stored are updated. With `resume`, a log that has only
    grown is read from its checkpoint. A plain `undo` passes over an import that is `by_hook`.
    """
    finish_if_pending(git, progress)
    named = dict.fromkeys(paths)
    exclusions = exclusions or Exclusions.load()
    with open_writer(git, progress) as writer:
        assigner = _ProjectAssigner(tracking.load_projects(writer.tree), hook_checkouts)
        selection = ImportSelector(filters or Filters(), exclusions, assigner.known)
        batch = _Batch(writer.tree, tool_chars, progress, selection, assigner, restore, add)
        forgotten, since = writer.tree.tombstones.phrases, selection.filters.since
        entries = [
            entry
            for entry in selection.filter_files(find_files(named))
            # Skip the callback for forgotten paths: it would cache the file name.
            if isinstance(entry, Notice) or wants is None or forgotten.found_in(str(entry)) or wants(entry)
        ]
        logs = [entry for entry in entries if isinstance(entry, Path)]
        files = {
            log: (unchanged or {}).get(log, ()) for log in logs if not (resume and batch.checkpoints.has(log))
        }
        start = start_of(since) if since else None
        read = partial(read_files, tool_chars=tool_chars, forgotten=forgotten, since=start, resumable=resume)
        with read(files) as contents:
            for entry in entries:
                if isinstance(entry, Notice):
                    batch.notices.append(entry)
                elif entry in files:
                    batch.add(entry, next(contents), named=entry in named)
                elif not batch.resume(entry, named=entry in named):
                    with read({entry: ()}) as whole:
                        batch.add(entry, next(whole), named=entry in named)
        batch.add_copies()
        batch.withdraw_do_not_remember()
        if in_source:
            batch.withdraw_deleted(in_source)
        assigner.save(writer.tree)
        while findings := normalize_and_check(writer.tree, _POLICY, progress):
            refused = {finding.file: finding for finding in findings if finding.file in batch.written}
            if not refused:
                raise RefusedError(findings)
            batch.drop_refused(refused.values())
            assigner.save(writer.tree)
        # A commit that changes no transcript is not labelled as an import, so `undo` does not pick it.
        policy = _POLICY if batch.written else replace(_POLICY, operation="follow")
        trailers = {history.BY_HOOK: "yes"} if by_hook else {}
        commit = writer.commit(policy, replace(batch.message(), trailers=trailers))
        if batch.has_updates:
            writer.transaction.repack_afterwards()
        result = batch.result(commit if batch.written else None)
    merging.track_checkouts(git, progress)
    return result


class _ProjectAssigner:
    """Assigns sessions and documents to projects, and records what they show about checkouts."""

    def __init__(self, known: Projects, hook_checkouts: Mapping[str, Checkout] | None = None) -> None:
        """`hook_checkouts` maps folders to the checkouts that hooks found there, which may be gone by now."""
        self.known = known
        self._hook_checkouts = hook_checkouts or {}
        self._places: dict[str, Place] = {}
        self._forgotten_keys: dict[str, None] = {}

    def assign(self, item: Item) -> tuple[Item, Place | None]:
        """Return the item with its canonical project name, and its place."""
        if not item.folder:
            project = item.project and (*self.known.with_remote(item.project), item.project)[0]
            return replace(item, project=project and self.known.canonical(project)), None
        place = self._place_of(item.folder)
        if isinstance(item, SourceDocument):
            return replace(item, project=self.known.of(place)), place
        started = item.started or next((message.time for message in item.messages if message.time), None)
        place = place._replace(remote=item.project or "", time=started.timestamp() if started else None)
        project = self.known.of(place)
        roots = place.checkout.folders if place.checkout else self.known.folders(project)
        root = max((folder for folder in roots if f"{place.folder}/".startswith(f"{folder}/")), default=None)
        root = root or (None if place.checkout or place.remote else place.folder)
        aliases = (root,) if root and project_path(root, project) != "." else ()
        return replace(item, project=project, project_aliases=aliases), place

    def _place_of(self, folder: str) -> Place:
        if folder not in self._places:
            place = place_of(folder)
            hook_checkouts = self._hook_checkouts.get(folder)
            if hook_checkouts and not (place.checkout and place.checkout.mark == hook_checkouts.mark):
                place = place._replace(checkout=hook_checkouts, exists=True)
            self._places[folder] = place
        return self._places[folder]

    def is_forgotten(self, tree: Tree, place: Place | None) -> bool:
        if place is None or not project_tombstones.is_forgotten(tree.tombstones, self.known, place):
            return False
        self._forgotten_keys |= dict.fromkeys(project_tombstones.new_keys(tree.tombstones, place))
        return True

    def record(self, place: Place | None, session: Session, *, is_new: bool) -> None:
        """Record what a stored session shows about its project."""
        if place is None or session.project is None:
            return
        project, remote = self.known.canonical(session.project), place.remote
        if is_new:
            tracking.record_new_session(self.known, place, project)
        elif not (remote or session.project_aliases or is_folder(session.project)):
            # An earlier import named the project after the remote that the folder had then.
            remote = session.project
        tracking.record_session(self.known, place, project, remote)

    def save(self, tree: Tree) -> None:
        tracking.save(tree, self.known)
        if self._forgotten_keys:
            salt = next(entry.salt for entry in tree.deletions if entry.salt)
            entries = project_tombstones.tombstones_for_keys(salt, self._forgotten_keys)
            tree.write(layout.DELETIONS, deletions.amend(tree.base.read(layout.DELETIONS), add=entries))


def _select(
    read: Item, file: Path, assigner: _ProjectAssigner, selection: ImportSelector
) -> tuple[Item, Place | None] | None:
    """Return the item with its project, and its place. None if the filters or exclusions keep it out."""
    item, place = assigner.assign(read)
    return (item, place) if selection.accepts(item, place, file) else None


class _Batch:
    """Writes one import's transcripts to a tree, and collects the counts and notices to report."""

    def __init__(
        self,
        tree: Tree,
        tool_chars: int,
        progress: Progress,
        selection: ImportSelector,
        assigner: _ProjectAssigner,
        restore: bool,
        add: bool,
    ) -> None:
        self.tree = tree
        self.notices: list[Notice] = []
        self.written: dict[str, tuple[str, Path]] = {}
        """The title and source file of each transcript added or updated."""
        self._added: set[str] = set()
        self._unchanged: set[str] = set()
        self._read = self._redacted = 0
        self._tool_chars = tool_chars
        self._progress = progress
        self._selection = selection
        self._assigner = assigner
        self._restore, self._add = restore, add
        self._tally = Tally()
        self._misreads = Misreads(tree)
        self._copies: list[tuple[SourceSession, Place | None, Path]] = []

    @property
    def has_updates(self) -> bool:
        return len(self.written) > len(self._added)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.tree, self._tool_chars)

    @cached_property
    def _deleted(self) -> set[str]:
        return set() if self._restore else sessions.deleted_by_hand(self.tree)

    @cached_property
    def _documents(self) -> DocumentMatcher:
        return DocumentMatcher(self.tree)

    def add(self, file: Path, contents: Iterable[Read | Notice], *, named: bool) -> None:
        for read in contents:
            if isinstance(read, Notice):
                self.notices.append(read if named else downgrade_if_unrelated(read, file))
                continue
            self._read += 1
            self._progress("Reading sessions", self._read, None)
            if not (selected := _select(read.item, file, self._assigner, self._selection)):
                continue
            item, place = selected
            try:
                if isinstance(item, SourceDocument):
                    self._import_document(item, place, file)
                    continue
                if self._misreads.was_forgotten(item, file):
                    self._report_forgotten(file)
                elif item.copied:
                    safe = read.safe or safe_messages(item, self._tool_chars, self.tree.tombstones.phrases)
                    self._copies.append((replace(item, messages=safe), place, file))
                elif (path := self._import_session(item, read.safe, place, file)) and read.reached:
                    self.checkpoints.save_whole(file, read, path)
                for path, misread in self._misreads.withdrawn(item, file):
                    self._withdraw(path, misread, file)
            except FormatError as error:
                self.notices.append(Notice(str(file), str(error)))

    def resume(self, file: Path, *, named: bool) -> bool:
        """Add what a log has gained since its checkpoint. If False, nothing was done: read it whole."""
        if not (tail := self.checkpoints.take(file)):
            return False
        # A session that is kept out is counted by the whole read.
        item, place = _select(tail.item, file, self._assigner, replace(self._selection)) or (None, None)
        if not isinstance(item, SourceSession):
            return False
        safe, path = with_safe_labels(item, item.messages), tail.settled.path
        result = None
        with contextlib.suppress(FormatError):  # The whole read reports a transcript that does not parse.
            result = appended(self.tree, tail.settled, safe, tail.reached.messages)
        if not result:
            return False
        data, settled = result
        stored, session = (
            self.tree.catalog.transcript(d).session for d in (self.tree.read(path) or b"", data)
        )
        place = None if self._is_forgotten(place, safe) else place
        if self._store(path, stored, session, place, file, data):
            check_early(self.tree, path, _POLICY, {message.text for message in safe.messages})
        self.checkpoints.save(file, tail._replace(settled=settled))
        self.add(file, tail.notices, named=named)
        return True

    def _is_forgotten(self, place: Place | None, item: SourceSession) -> bool:
        tree = self.tree
        return self._assigner.is_forgotten(tree, place) or tree.tombstones.blocks_project(item.project)

    def add_copies(self) -> None:
        """Import the sessions that copy another host's. Call after reading: the original may come last."""
        for item, place, file in self._copies:
            try:
                session = copies.without_known_copy(self.tree, item)
                self._import_session(session, session.messages, place, file)
            except FormatError as error:
                self.notices.append(Notice(str(file), str(error)))

    def _import_document(self, document: SourceDocument, place: Place | None, file: Path) -> None:
        why_empty = "this memory published it" if document.published else "the file is empty"
        document = self._documents.without_own_statements(document)
        path, stored = self._documents.find_stored(document)
        if path is None and document.is_empty:
            self.notices.append(Notice(str(file), why_empty, lost=False))
            return
        path, stored, session = tombstone_checks.scrub_source_document(
            self.tree, self._documents, document, path, stored
        )
        if session is None or (path is None and self._assigner.is_forgotten(self.tree, place)):
            self._report_forgotten(file)
        else:
            self._store(path, stored, session, place, file)

    def withdraw_deleted(self, in_source: Callable[[Path], bool]) -> None:
        """Withdraw documents whose files are gone. Call after reading, so that moved files are known."""
        for path, session, file in deleted_documents(self.tree, in_source):
            self._withdraw(path, session, file)

    def withdraw_do_not_remember(self) -> None:
        """Withdraw "do not remember" conversations. Call after reading: an older export may come last."""
        marked = [(name, Path(notice.path)) for notice in self.notices for name in notice.withheld]
        for (source, source_id), file in marked:
            for info in sessions.from_source(self.tree, source, source_id) if source_id else ():
                if info.path in self._added:
                    self._added.remove(info.path)
                    del self.written[info.path]
                    self.tree.write(info.path, None)
                elif (session := self.tree.session(info.path)) and any(turn.live for turn in session.turns):
                    turns = tuple(
                        replace(turn, withdrawn=True) if turn.live else turn for turn in session.turns
                    )
                    self._withdraw(info.path, replace(session, turns=turns), file)

    def _withdraw(self, path: str, session: Session, file: Path) -> None:
        self._tally.note(path, self.tree.session(path), session)
        try:
            self._update(path, session)
        except FormatError as error:
            self.notices.append(Notice(str(file), str(error)))
        else:
            self.written[path] = (session.title or session.id, file)

    def _report_forgotten(self, file: Path) -> None:
        self.notices.append(Notice(str(file), "deleted: This session was forgotten.", lost=False))

    def _import_session(
        self, item: SourceSession, safe: tuple[Message, ...] | None, place: Place | None, file: Path
    ) -> str | None:
        """Return the path of the session's transcript, if it has one and no other host has copied it."""
        tombstones = self.tree.tombstones
        redacted = with_safe_labels(item, safe or safe_messages(item, self._tool_chars, tombstones.phrases))
        has_messages, earlier = bool(redacted.messages), dict(copies.copies_of(self.tree, redacted))
        redacted = copies.without_forgotten_turns(self.tree, redacted, list(earlier.values()))
        clean = tombstone_checks.scrub_session(tombstones, redacted)
        names = candidate_ids(item, redacted, self._tool_chars)
        path, stored = find_stored(self.tree, names, redacted, clean)
        incoming = tombstone_checks.scrub_update(tombstones, stored, redacted, clean)
        emptied = has_messages and not incoming.messages
        forgotten = self._is_forgotten(place, redacted)
        if path is None and (emptied or tombstones.blocks(stored) or forgotten):
            self._report_forgotten(file)
            return None
        shared = sessions.keys_elsewhere(self.tree, [message.key for message in incoming.messages], path)
        messages = (m for m in incoming.messages if not (m.key in shared and is_copy(self.tree, m, path)))
        if tombstones:
            messages = (
                replace(message, branch=message.branch and tombstones.scrub_branch(message.branch))
                for message in messages
            )
        incoming = replace(incoming, messages=tuple(messages))
        stored = stored if path else replace(stored, title=incoming.title)
        session = reconcile(stored, incoming) if incoming.messages else stored
        if clipped := count_clipped(stored, incoming):
            reason = (
                f"{counted(clipped, 'tool turn')} of session {stored.id} will stay clipped as first imported"
            )
            self.notices.append(Notice(str(file), reason, lost=False))
        if written := self._store(path, stored, session, None if forgotten else place, file):
            check_early(self.tree, written, _POLICY, {message.text for message in redacted.messages})
        for copy_path, copy in earlier.items() if path or written else ():
            if (rest := copies.without_copied_turns(copy, clean)) != copy:
                self._withdraw(copy_path, rest, file)
        return None if earlier else path or written

    def _store(
        self,
        path: str | None,
        stored: Session,
        session: Session,
        place: Place | None,
        file: Path,
        data: bytes = b"",
    ) -> str | None:
        """Return the transcript's path if it now differs from the commit. `data` is its text, if known."""
        if path is not None:
            self._assigner.record(place, session, is_new=stored.project is None)
            self._tally.note(path, stored, session)
        elif not self._add:
            return None
        if session == stored:
            self._unchanged.add(path or session.id)
            return None
        if path is None and layout.transcript_path(layout.slug(session.id), session.started) in self._deleted:
            return None
        self._redacted += sum(is_redacted(turn.text) for turn in session.turns[len(stored.turns) :])
        if path is None:
            path = add_session(self.tree, session)
            self._added.add(path)
            self._tally.note(path, None, session)
            self._assigner.record(place, session, is_new=True)
        elif data:
            self.tree.write(path, data)
        else:
            self._update(path, session)
        self.written[path] = (session.title or session.id, file)
        if path not in self.tree.change:
            # A second copy of the session reverted the first copy's change.
            del self.written[path]
            self._unchanged.add(path)
        return path if path in self.written else None

    def _update(self, path: str, session: Session) -> None:
        try:
            self.tree.write(path, self.tree.catalog.transcript(self.tree.read(path) or b"").to_bytes(session))
        except FormatError as error:
            raise FormatError(
                f"its stored transcript {path} does not parse ({error}); fix it first"
            ) from None

    def drop_refused(self, findings: Iterable[Finding]) -> None:
        """Revert the transcripts that the gate refused, and the other files that were updated for them."""
        for finding in findings:
            file, reason = self.written.pop(finding.file)[1], f"{finding.code}: {finding.message}"
            # Skipping a forgotten session is what the user asked for, so it is not a loss.
            self.notices.append(Notice(str(file), reason, lost=finding.code != "deleted"))
            self._added.discard(finding.file)
        for path in [path for path in self.tree.change if path not in self.written]:
            self.tree.write(path, self.tree.base.read(path))

    def message(self) -> history.Message:
        if not self.written:
            return history.Message("Follow the projects' checkouts")
        added, updated = len(self._added), len(self.written) - len(self._added)
        subject = f"Import {counted(added, 'session')}{f' and update {updated:,}' if updated else ''}"
        titles = [title for title, _ in self.written.values()]
        more = [f"and {len(titles) - _MAX_TITLES_LISTED:,} more"] if len(titles) > _MAX_TITLES_LISTED else []
        return history.Message(
            subject if added else f"Update {counted(updated, 'session')}",
            (*titles[:_MAX_TITLES_LISTED], *more),
        )

    def result(self, commit: str | None) -> ImportResult:
        return ImportResult(
            added=len(self._added),
            updated=len(self.written) - len(self._added),
            unchanged=len(self._unchanged - self.written.keys()),
            skipped=tuple(Skipped(path=n.path, reason=n.reason) for n in self.notices if n.lost),
            notices=tuple(Skipped(path=n.path, reason=n.reason) for n in self.notices if not n.lost),
            redacted=self._redacted,
            commit=commit,
            closed=effects_of(self.tree).closed,
            excluded=self._selection.excluded,
            filtered=self._selection.filtered,
            counts=self._tally.counts(self.written),
        )


# Previewing an import: counting sessions by project without storing anything.


def preview_import(paths: Iterable[Path], progress: Progress) -> list[ProjectHistory]:
    """List the projects that an import would find, most recent first. Unlike a dry run, it only reads."""
    assigner = _ProjectAssigner(Projects(()))
    selection = ImportSelector(Filters(), Exclusions.load(), assigner.known)
    files = [file for file in selection.filter_files(find_files(paths)) if isinstance(file, Path)]
    session_ids: dict[str | None, set[object]] = defaultdict(set)
    days: dict[str | None, set[str]] = defaultdict(set)
    for file in track(files, "Reading logs", progress):
        for number, read in enumerate(read_file(file)):
            if isinstance(read, Notice) or not (selected := _select(read, file, assigner, selection)):
                continue
            item = selected[0]
            times = times_of(item, file)
            # One session can span several files, and two sessions can share an id.
            has_id = isinstance(item, SourceSession) and item.id
            session_ids[item.project].add((has_id, times[0]) if has_id else (file, number))
            days[item.project].update(time.date().isoformat() for time in times)
    histories = (
        ProjectHistory(project=project, sessions=len(ids), first=min(days[project]), last=max(days[project]))
        for project, ids in session_ids.items()
    )
    return sorted(histories, key=lambda history: (history.last, history.sessions), reverse=True)
