"""Stores cited connector sessions as transcripts, and updates them when their files change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from brain.errors import BrainError, FormatError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.scope import Audience
from brain.formats.session import Session
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.progress import Progress, silent, track
from brain.settings import Settings
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import sessions
from brain.wiki.sessions import add_session
from brain.wiki.tree import Tree
from brain.write.writer import open_writer, read_policy
from dream.connectors import turns
from dream.connectors.config import Connector, approved
from dream.connectors.files import Files, Folder, MissingFileError, normalize_path, text_of
from dream.connectors.repository import Repository
from dream.connectors.visibility import FolderProjects

_WRITE_POLICY = WritePolicy("refresh", layout.is_transcript, recording=True)
_FILES_NAMED = 20


def files_of(connector: Connector, memory: Path, projects: FolderProjects, audience: Audience) -> Files:
    """The connector's files, without those of projects outside the audience."""
    is_hidden = partial(projects.hides, audience, connector.path)
    return (Repository if connector.kind == "git" else Folder)(connector.path, memory, is_hidden)


def path_of(tree: Tree, session: Session) -> str:
    """The path of the session's transcript, or where `store_session` will put it."""
    stored = sessions.by_id(tree, session.id)
    return stored.path if stored else layout.transcript_path(layout.slug(session.id), session.started)


def store_session(tree: Tree, session: Session) -> list[str]:
    """Add a fetched session to the tree. Returns the paths of its transcript and summary.

    A stored session keeps its summary, so it becomes waiting if its file has changed. If the stored session
    has diverged since the fetch, it is left alone and the gate checks citations against it.
    """
    if info := sessions.by_id(tree, session.id):
        stored = tree.session(info.path)
        if stored and stored.turns != session.turns and turns.continues(session, stored):
            _update(tree, info.path, replace(stored, turns=session.turns))
        return [info.path, layout.summary_of(info.path)]
    path = add_session(tree, session)
    summary = Document.new(
        layout.summary_of(path), {"title": session.title or session.id, "session": session.id}
    )
    summary.set_field("through", len(session.turns))
    tree.save(summary)
    return [path, summary.path]


def _update(tree: Tree, path: str, session: Session) -> None:
    tree.write(path, Transcript.parse(tree.read(path) or b"").to_bytes(session))


def refresh(git: Git, settings: Settings, progress: Progress = silent) -> str | None:
    """Update the sessions whose files have changed. Returns the commit, if there was any change."""
    connectors = {source.name: source for source in approved(settings, git.root) if source.kind != "mcp"}
    if not connectors:
        return None
    with Tree.at_head(git, progress) as tree:
        paths = [
            path
            for path, _ in _stale_sessions(tree, _file_transcripts(tree, connectors), connectors, progress)
        ]
    if not paths:
        return None
    with open_writer(git, progress) as writer:
        stale = dict(_stale_sessions(writer.tree, paths, connectors, progress))
        for path, session in stale.items():
            _update(writer.tree, path, session)
        return writer.land(_WRITE_POLICY, _commit_message(list(stale.values())))


def _file_transcripts(tree: Tree, connectors: Mapping[str, Connector]) -> list[str]:
    """The transcripts that hold files of these connectors."""
    query = (
        "SELECT path FROM {db}.sessions WHERE {seen} AND kind = ? AND source = ? AND source_id LIKE 'file:%'"
    )
    return sorted(path for name in connectors for (path,) in tree.rows(query, turns.KIND, name))


def _is_available(files: Files) -> bool:
    try:
        files.check()
    except (BrainError, OSError):
        return False
    return True


def _stale_sessions(
    tree: Tree, paths: list[str], connectors: Mapping[str, Connector], progress: Progress
) -> Iterator[tuple[str, Session]]:
    projects = FolderProjects(tree, read_policy(tree.git))

    @cache
    def source(name: str, project: str | None) -> Files | None:
        # A file that is already cited stays up to date, unless it is in another project that is private.
        files = files_of(connectors[name], tree.git.root, projects, Audience(project, all_projects=True))
        return files if _is_available(files) else None

    for path in track(paths, "Checking connectors", progress):
        try:
            stored = Transcript.parse(tree.read(path) or b"").session
        except FormatError:
            continue  # `lint` reports it, and it must not be overwritten.
        files = source(stored.source, stored.project) if stored.source in connectors else None
        if files and (now := _refreshed(stored, files)) != stored:
            yield path, turns.apply_tombstones(tree.tombstones, stored, now)


def _refreshed(stored: Session, files: Files) -> Session:
    # A transcript may come from another clone, so only read the file that its id was derived from.
    path, now = turns.file_of(stored), datetime.now(UTC).replace(microsecond=0)
    if path is None or turns.for_file(stored.source, path, now).id != stored.id:
        return stored
    try:
        text = text_of(path, files.read(normalize_path(path)))
        if turns.revise(stored, text, now)[0] == stored:
            return stored
        return turns.revise(stored, text, files.changed(path))[0]
    except MissingFileError:
        return turns.revise(stored, None, now)[0] if _is_available(files) else stored
    except BrainError:
        # A file that cannot be read now may well be unchanged.
        return stored


def _commit_message(changed: list[Session]) -> Message:
    names = [f"{session.source}: {session.title}" for session in changed]
    more = [f"and {len(names) - _FILES_NAMED:,} more"] if len(names) > _FILES_NAMED else []
    return Message(f"Follow {counted(len(names), 'changed file')}", (*names[:_FILES_NAMED], *more))
