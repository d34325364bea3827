"""Import: from files to transcripts, in one commit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from brain.errors import Finding, FormatError, RefusedError
from brain.formats import layout, transcript
from brain.formats.projects import Checkout
from brain.formats.session import Session
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.importers import Notice, SourceSession, find_files, read_path
from brain.importers.documents import SourceDocument, as_met_in_a_folder, read_text_file
from brain.importers.files import is_document
from brain.importers.projects import Place
from brain.ops.forgetting import admitting, finish_if_owed
from brain.ops.importing import identifying
from brain.ops.importing.documents import Documents, deleted
from brain.ops.importing.placing import Placer
from brain.ops.importing.reconcile import reconciled, stays_clipped
from brain.ops.importing.selecting import Exclusions, Filters, Selection
from brain.ops.intake import is_redacted, safe_session
from brain.ops.projects import learning, merging
from brain.progress import Progress
from brain.results import ImportResult, Skipped
from brain.store import history
from brain.store.git import Git
from brain.text.words import counted
from brain.truth.effects import effects_of
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer

_LISTS = (layout.PROJECTS, layout.DELETIONS)
_MANDATE = WritePolicy("import", lambda path: layout.is_transcript(path) or path in _LISTS, recording=True)
_SESSIONS_NAMED = 20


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
    """Every import comes through here, so all obey the user's exclusions.

    A file is read only if `wants` says so. Without `restore`, a session whose transcript a person
    deleted is not added again. `seen` is as `Placer` takes it.
    A document is withdrawn if its file is gone and `was_here`.
    """
    finish_if_owed(git, progress)
    named = dict.fromkeys(paths)
    exclusions = Exclusions.load()
    with open_writer(git, progress) as writer:
        placer = Placer(learning.known_in(writer.tree), seen)
        selection = Selection(filters or Filters(), exclusions, placer.known)
        batch = _Batch(writer.tree, tool_chars, progress, selection, placer, restore)
        for file in selection.among(find_files(named)):
            if isinstance(file, Notice):
                batch.notices.append(file)
            # Whoever is asked would keep a note of the name.
            elif wants is None or writer.tree.barrier.phrases.found_in(str(file)) or wants(file):
                batch.read(file, named=file in named)
        batch.withdraw_withheld()
        if was_here:
            batch.withdraw_deleted(was_here)
        placer.save(writer.tree)
        while findings := normalize_and_check(writer.tree, _MANDATE, progress):
            refused = {finding.file: finding for finding in findings if finding.file in batch.written}
            if not refused:
                raise RefusedError(findings)
            batch.withhold(refused.values())
            placer.save(writer.tree)
        # What only updates the lists is no import that the user would undo.
        mandate = _MANDATE if batch.written else replace(_MANDATE, operation="follow")
        commit = writer.commit(mandate, batch.message())
        result = batch.result(commit if batch.written else None)
    merging.follow(git, progress)
    return result


def add_session(tree: Tree, session: Session) -> str:
    """Write a new session to a folder of its own, and give its transcript's path."""
    name = layout.slug(session.id)
    while tree.alike(path := layout.transcript_path(name, session.started)):
        name = f"{layout.slug(session.id)}-{layout.short_hash(name + session.id)}"
    tree.write(path, transcript.render(session))
    return path


class _Batch:
    """The transcripts of one import, laid over a tree, and what there is to report."""

    def __init__(
        self,
        tree: Tree,
        tool_chars: int,
        progress: Progress,
        selection: Selection,
        placer: Placer,
        restore: bool,
    ) -> None:
        self.tree = tree
        self.notices: list[Notice] = []
        self.written: dict[str, tuple[str, Path]] = {}
        """For each transcript added or updated: its title, and the file that it came from."""
        self._added: set[str] = set()
        self._read = self._unchanged = self._redacted = 0
        self._tool_chars = tool_chars
        self._progress = progress
        self._selection = selection
        self._placer = placer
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
                self.notices.append(read if named else as_met_in_a_folder(read, file))
                continue
            self._read += 1
            self._progress("Reading sessions", self._read, None)
            item, place = self._placer.placed(read)
            if not self._selection.takes(item, place, file):
                continue
            try:
                if isinstance(item, SourceDocument):
                    self._take_document(item, place, file)
                else:
                    self._take(item, place, file)
            except FormatError as error:
                self.notices.append(Notice(str(file), str(error)))

    def _take_document(self, document: SourceDocument, place: Place | None, file: Path) -> None:
        path, stored = self._documents.stored(document)
        if path is None and document.is_empty:
            self.notices.append(Notice(str(file), "the file is empty", lost=False))
            return
        path, stored, session = admitting.document(self.tree, self._documents, document, path, stored)
        if session is None or (path is None and self._placer.is_forgotten(self.tree, place)):
            self._leave_out(file)
        else:
            self._store(path, stored, session, place, file)

    def withdraw_deleted(self, was_here: Callable[[Path], bool]) -> None:
        """Call it after reading, when a file that only moved has been found."""
        for path, session, file in deleted(self.tree, was_here):
            self._withdraw(path, session, file)

    def withdraw_withheld(self) -> None:
        """Call it after reading, since an export from before the mark may be read last."""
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

    def _leave_out(self, file: Path) -> None:
        self.notices.append(Notice(str(file), "deleted: This session was forgotten.", lost=False))

    def _take(self, item: SourceSession, place: Place | None, file: Path) -> None:
        barrier = self.tree.barrier
        whole = safe_session(item, self._tool_chars, barrier.phrases)
        clean = admitting.scrubbed(barrier, whole)
        names = identifying.names_for(item, whole, self._tool_chars)
        path, stored = identifying.stored_as(self.tree, names, whole, clean)
        incoming = admitting.as_part_of(barrier, stored, whole, clean)
        emptied = bool(whole.messages) and not incoming.messages
        forgotten = self._placer.is_forgotten(self.tree, place) or barrier.bars_project(whole.project)
        if path is None and (emptied or barrier.bars(stored) or forgotten):
            self._leave_out(file)
            return
        own = (each for each in incoming.messages if not identifying.is_copy(self.tree, each, path))
        if barrier:
            own = (replace(each, branch=each.branch and barrier.branch(each.branch)) for each in own)
        incoming = replace(incoming, messages=tuple(own))
        stored = stored if path else replace(stored, title=incoming.title)
        session = reconciled(stored, incoming) if incoming.messages else stored
        if clipped := stays_clipped(stored, incoming):
            reason = (
                f"{counted(clipped, 'tool turn')} of session {stored.id} will stay clipped as first imported"
            )
            self.notices.append(Notice(str(file), reason, lost=False))
        self._store(path, stored, session, None if forgotten else place, file)

    def _store(
        self, path: str | None, stored: Session, session: Session, place: Place | None, file: Path
    ) -> None:
        if path is not None:
            self._placer.learn(place, session, is_new=stored.project is None)
        if session == stored:
            self._unchanged += 1
            return
        if path is None and layout.transcript_path(layout.slug(session.id), session.started) in self._deleted:
            return
        self._redacted += sum(is_redacted(turn.text) for turn in session.turns[len(stored.turns) :])
        if path is None:
            path = add_session(self.tree, session)
            self._added.add(path)
            self._placer.learn(place, session, is_new=True)
        else:
            self._update(path, session)
        self.written[path] = (session.title or session.id, file)
        if path not in self.tree.change:
            # One copy of the session took back what another had changed.
            del self.written[path]
            self._unchanged += 1

    def _update(self, path: str, session: Session) -> None:
        try:
            self.tree.write(path, Transcript.parse(self.tree.read(path) or b"").to_bytes(session))
        except FormatError as error:
            raise FormatError(
                f"its stored transcript {path} does not parse ({error}); mend that first"
            ) from None

    def withhold(self, findings: Iterable[Finding]) -> None:
        """Take out the refused transcripts, and the bookkeeping that was done with them in place."""
        for finding in findings:
            file, reason = self.written.pop(finding.file)[1], f"{finding.code}: {finding.message}"
            # Leaving out a forgotten session is what the user asked for.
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
        more = [f"and {len(titles) - _SESSIONS_NAMED:,} more"] if len(titles) > _SESSIONS_NAMED else []
        return history.Message(
            subject if added else f"Update {counted(updated, 'session')}", (*titles[:_SESSIONS_NAMED], *more)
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
