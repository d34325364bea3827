"""The import operation: reading files and storing their sessions as transcripts, in one commit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from brain.errors import Finding, FormatError, RefusedError
from brain.formats import layout, transcript
from brain.formats.projects import Checkout
from brain.formats.session import Session
from brain.formats.source import Notice, SourceSession
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.importers.documents import SourceDocument, downgrade_if_unrelated, read_text_file
from brain.importers.files import find_files, is_document
from brain.importers.projects import Place
from brain.importers.reading import read_path
from brain.ops.forgetting import finish_if_pending, import_filter
from brain.ops.importing.documents import Documents, deleted_documents
from brain.ops.importing.filtering import Exclusions, Filters, Selection, times_of
from brain.ops.importing.project_assigner import ProjectAssigner
from brain.ops.importing.reconcile import candidate_ids, count_clipped, find_stored, is_copy, reconcile
from brain.ops.projects import merging, tracking
from brain.ops.projects.identity import Projects
from brain.ops.sanitizing import is_redacted, safe_session
from brain.progress import Progress, track
from brain.results import ImportResult, ProjectHistory, Skipped
from brain.store import history
from brain.store.git import Git
from brain.text.words import counted
from brain.truth.effects import effects_of
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer

_INDEX_FILES = (layout.PROJECTS, layout.DELETIONS)
_POLICY = WritePolicy(
    "import", lambda path: layout.is_transcript(path) or path in _INDEX_FILES, recording=True
)
_MAX_TITLES_LISTED = 20


def import_paths(
    git: Git,
    paths: Iterable[Path],
    tool_chars: int,
    progress: Progress,
    filters: Filters | None = None,
    *,
    wants: Callable[[Path], bool] | None = None,
    restore: bool = True,
    seen: Mapping[str, Checkout] | None = None,
    was_here: Callable[[Path], bool] | None = None,
) -> ImportResult:
    """Import files in one commit. Every import goes through here, so all obey the user's exclusions.

    A file is read only if `wants` returns True. Unless `restore` is set, a session whose transcript was
    deleted by hand is not added again. `seen` maps folders to the checkouts that hooks found there. A
    document is withdrawn if its file is gone and `was_here` returns True for it.
    """
    finish_if_pending(git, progress)
    named = dict.fromkeys(paths)
    exclusions = Exclusions.load()
    with open_writer(git, progress) as writer:
        assigner = ProjectAssigner(tracking.load_projects(writer.tree), seen)
        selection = Selection(filters or Filters(), exclusions, assigner.known)
        batch = _Batch(writer.tree, tool_chars, progress, selection, assigner, restore)
        for file in selection.filter_files(find_files(named)):
            if isinstance(file, Notice):
                batch.notices.append(file)
            # Skip the callback for forgotten paths: it would cache the file name.
            elif wants is None or writer.tree.tombstones.phrases.found_in(str(file)) or wants(file):
                batch.read(file, named=file in named)
        batch.withdraw_do_not_remember()
        if was_here:
            batch.withdraw_deleted(was_here)
        assigner.save(writer.tree)
        while findings := normalize_and_check(writer.tree, _POLICY, progress):
            refused = {finding.file: finding for finding in findings if finding.file in batch.written}
            if not refused:
                raise RefusedError(findings)
            batch.drop_refused(refused.values())
            assigner.save(writer.tree)
        # A commit that changes no transcript is not labelled as an import, so `undo` does not pick it.
        policy = _POLICY if batch.written else replace(_POLICY, operation="follow")
        commit = writer.commit(policy, batch.message())
        result = batch.result(commit if batch.written else None)
    merging.track_checkouts(git, progress)
    return result


def add_session(tree: Tree, session: Session) -> str:
    """Write a new session to its own folder, and return its transcript's path."""
    name = layout.slug(session.id)
    while tree.case_collisions(path := layout.transcript_path(name, session.started)):
        name = f"{layout.slug(session.id)}-{layout.short_hash(name + session.id)}"
    tree.write(path, transcript.render(session))
    return path


class _Batch:
    """Writes one import's transcripts to a tree, and collects the counts and notices to report."""

    def __init__(
        self,
        tree: Tree,
        tool_chars: int,
        progress: Progress,
        selection: Selection,
        assigner: ProjectAssigner,
        restore: bool,
    ) -> None:
        self.tree = tree
        self.notices: list[Notice] = []
        self.written: dict[str, tuple[str, Path]] = {}
        """The title and source file of each transcript added or updated."""
        self._added: set[str] = set()
        self._read = self._unchanged = self._redacted = 0
        self._tool_chars = tool_chars
        self._progress = progress
        self._selection = selection
        self._assigner = assigner
        self._restore = restore

    @cached_property
    def _deleted(self) -> set[str]:
        return set() if self._restore else sessions.deleted_by_hand(self.tree)

    @cached_property
    def _documents(self) -> Documents:
        return Documents(self.tree)

    def read(self, file: Path, *, named: bool) -> None:
        for read in read_text_file(file) if is_document(file) else read_path(file):
            if isinstance(read, Notice):
                self.notices.append(read if named else downgrade_if_unrelated(read, file))
                continue
            self._read += 1
            self._progress("Reading sessions", self._read, None)
            item, place = self._assigner.assign(read)
            if not self._selection.accepts(item, place, file):
                continue
            try:
                if isinstance(item, SourceDocument):
                    self._import_document(item, place, file)
                else:
                    self._import_session(item, place, file)
            except FormatError as error:
                self.notices.append(Notice(str(file), str(error)))

    def _import_document(self, document: SourceDocument, place: Place | None, file: Path) -> None:
        path, stored = self._documents.find_stored(document)
        if path is None and document.is_empty:
            self.notices.append(Notice(str(file), "the file is empty", lost=False))
            return
        path, stored, session = import_filter.scrub_source_document(
            self.tree, self._documents, document, path, stored
        )
        if session is None or (path is None and self._assigner.is_forgotten(self.tree, place)):
            self._report_forgotten(file)
        else:
            self._store(path, stored, session, place, file)

    def withdraw_deleted(self, was_here: Callable[[Path], bool]) -> None:
        """Withdraw documents whose files are gone. Call after reading, so that moved files are known."""
        for path, session, file in deleted_documents(self.tree, was_here):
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
        try:
            self._update(path, session)
        except FormatError as error:
            self.notices.append(Notice(str(file), str(error)))
        else:
            self.written[path] = (session.title or session.id, file)

    def _report_forgotten(self, file: Path) -> None:
        self.notices.append(Notice(str(file), "deleted: This session was forgotten.", lost=False))

    def _import_session(self, item: SourceSession, place: Place | None, file: Path) -> None:
        tombstones = self.tree.tombstones
        redacted = safe_session(item, self._tool_chars, tombstones.phrases)
        clean = import_filter.scrub_session(tombstones, redacted)
        names = candidate_ids(item, redacted, self._tool_chars)
        path, stored = find_stored(self.tree, names, redacted, clean)
        incoming = import_filter.scrub_update(tombstones, stored, redacted, clean)
        emptied = bool(redacted.messages) and not incoming.messages
        forgotten = self._assigner.is_forgotten(self.tree, place) or tombstones.blocks_project(
            redacted.project
        )
        if path is None and (emptied or tombstones.blocks(stored) or forgotten):
            self._report_forgotten(file)
            return
        messages = (message for message in incoming.messages if not is_copy(self.tree, message, path))
        if tombstones:
            messages = (
                replace(message, branch=message.branch and tombstones.branch(message.branch))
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
        self._store(path, stored, session, None if forgotten else place, file)

    def _store(
        self, path: str | None, stored: Session, session: Session, place: Place | None, file: Path
    ) -> None:
        if path is not None:
            self._assigner.learn(place, session, is_new=stored.project is None)
        if session == stored:
            self._unchanged += 1
            return
        if path is None and layout.transcript_path(layout.slug(session.id), session.started) in self._deleted:
            return
        self._redacted += sum(is_redacted(turn.text) for turn in session.turns[len(stored.turns) :])
        if path is None:
            path = add_session(self.tree, session)
            self._added.add(path)
            self._assigner.learn(place, session, is_new=True)
        else:
            self._update(path, session)
        self.written[path] = (session.title or session.id, file)
        if path not in self.tree.change:
            # A second copy of the session reverted the first copy's change.
            del self.written[path]
            self._unchanged += 1

    def _update(self, path: str, session: Session) -> None:
        try:
            self.tree.write(path, Transcript.parse(self.tree.read(path) or b"").to_bytes(session))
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
            unchanged=self._unchanged,
            skipped=tuple(Skipped(path=n.path, reason=n.reason) for n in self.notices if n.lost),
            notices=tuple(Skipped(path=n.path, reason=n.reason) for n in self.notices if not n.lost),
            redacted=self._redacted,
            commit=commit,
            closed=effects_of(self.tree).closed,
            excluded=self._selection.excluded,
            filtered=self._selection.filtered,
        )


# Previewing an import: counting sessions by project without storing anything.


def survey(paths: Iterable[Path], progress: Progress) -> list[ProjectHistory]:
    """Summarise what an import would store, most recent project first."""
    assigner = ProjectAssigner(Projects(()))
    selection = Selection(Filters(), Exclusions.load(), assigner.known)
    files = [file for file in selection.filter_files(find_files(paths)) if isinstance(file, Path)]
    session_ids: dict[str | None, set[object]] = defaultdict(set)
    days: dict[str | None, set[str]] = defaultdict(set)
    for file in track(files, "Reading logs", progress):
        for number, read in enumerate(read_text_file(file) if is_document(file) else read_path(file)):
            if isinstance(read, Notice):
                continue
            item, place = assigner.assign(read)
            if not selection.accepts(item, place, file):
                continue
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
