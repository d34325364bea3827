"""Turns connector files and replies into sessions, stores the cited ones, and follows changes to their files.

A paragraph is a turn, so an edit to a file affects only the turns that it touches.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote, unquote

from brain.errors import BrainError, FormatError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.scope import Audience
from brain.formats.session import Session, Turn
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.ops.sanitize import safe_label, safe_text
from brain.progress import Progress, silent, track
from brain.settings import Settings
from brain.store.git import Git
from brain.store.history import Message
from brain.text.secrets import comparison_key, redact
from brain.text.words import counted
from brain.wiki import sessions
from brain.wiki.sessions import add_session
from brain.wiki.tree import Tree
from brain.write.writer import open_writer, read_policy
from dream.connectors.config import Connector, approved
from dream.connectors.files import Files, Folder, MissingFileError, normalize_path, text_of
from dream.connectors.repository import Repository
from dream.connectors.visibility import FolderProjects

SESSION_KIND = "connector"

_FILE = "file:"
_MAX_TURN_CHARACTERS = 2000
_SEPARATORS = ("\n", ". ", "。", " ")

_WRITE_POLICY = WritePolicy("refresh", layout.is_transcript, recording=True)
_FILES_NAMED = 20


def for_file(connector: str, path: str, time: datetime) -> Session:
    """An empty session for a file. Its id is the same on every machine."""
    return _empty_session(connector, path, _FILE + quote(path), path, time)


def for_call(connector: str, call: str, reply: str, time: datetime) -> Session:
    """A session for a reply. It never changes: a different reply to the same call is a new session."""
    title = safe_label(call) or "call"
    blank = _empty_session(connector, title, f"call:{title}", f"{safe_text(call)}\0{safe_text(reply)}", time)
    return revise(blank, reply, time)[0]


def _empty_session(connector: str, title: str, source_id: str, identity: str, time: datetime) -> Session:
    name = layout.slug(f"{connector} {(safe_label(title) or '')[:32]}").encode()[:60].decode(errors="ignore")
    digest = layout.short_hash(f"{connector}\0{identity}", 10)
    return Session(
        f"{name.strip('-')}-{digest}", (), SESSION_KIND, connector, safe_label(title), time, None, source_id
    )


def file_of(session: Session) -> str | None:
    named = session.source_id or ""
    return (
        unquote(named.removeprefix(_FILE))
        if session.kind == SESSION_KIND and named.startswith(_FILE)
        else None
    )


def paragraphs(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", safe_text(text)):
        for piece in _pieces(paragraph):
            # Redact again: cutting changes a word's context, which can make the gate see a secret.
            if piece := redact(piece.strip("\n").rstrip()):
                yield piece


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _MAX_TURN_CHARACTERS:
        end = start + _MAX_TURN_CHARACTERS
        cuts = (at + len(bound) for bound in _SEPARATORS if (at := text.rfind(bound, start + 200, end)) >= 0)
        end = next(cuts, end)
        yield text[start:end]
        start = end
    yield text[start:]


def revise(session: Session, text: str | None, time: datetime) -> tuple[Session, list[Turn]]:
    """Update a session to match `text`, which is None if the file was deleted.

    Also returns the live turns in the text's order. Turns are matched by a hash of their text. A forgotten
    turn keeps its hash, so its text does not come back.
    """
    unmatched: defaultdict[str | None, deque[Turn]] = defaultdict(deque)
    for turn in session.turns:
        if turn.role == "tool" and (turn.forgotten or not turn.withdrawn):
            unmatched[turn.key].append(turn)
    forgotten = {turn.key for turn in session.turns if turn.forgotten}
    # Matches turns that were stored before a redaction pattern was added.
    by_redacted_text = cache(
        lambda: {comparison_key(turn.text): turn.key for turn in session.turns if turn.live}
    )
    # In a stored session, a notice of the change comes before the new turns.
    first = len(session.turns) + (2 if session.turns else 1)
    new: list[Turn] = []
    order = []
    for piece in paragraphs(text or ""):
        key = layout.short_hash(f"{session.id}\n{piece}", 16)
        if key in forgotten:
            continue
        if not unmatched[key] and "[redacted:" in piece:
            old_key = by_redacted_text().get(comparison_key(piece))
            key = old_key if old_key and unmatched[old_key] else key
        if unmatched[key]:
            order.append(unmatched[key].popleft())
        else:
            new.append(Turn(first + len(new), "tool", piece, session.source, time, "result", key=key))
            order.append(new[-1])
    gone = {turn.number for turns in unmatched.values() for turn in turns if turn.live}
    if session.turns and (gone or new):
        # The notice makes the session wait even if text was only removed, and keeps an old turn from being
        # read as the context of a new one.
        new.insert(0, Turn(first - 1, "event", _notice(text is None, gone), time=time))
    old_turns = (replace(turn, withdrawn=True) if turn.number in gone else turn for turn in session.turns)
    return replace(session, turns=(*old_turns, *new)), order


def apply_tombstones(tombstones: TombstoneFilter, known: Session, later: Session) -> Session:
    """`later` with the tombstones applied to the turns that it adds to `known`. Turns keep their keys."""
    count = len(known.turns)
    return replace(
        later,
        turns=(
            *later.turns[:count],
            *(tombstones.scrub_turn(later.id, turn) for turn in later.turns[count:]),
        ),
    )


def _notice(deleted: bool, gone: set[int]) -> str:
    if deleted:
        return "The file is gone, and its turns are withdrawn."
    withdrawn = f" Withdrawn: {', '.join(f't{number}' for number in sorted(gone))}." if gone else ""
    return f"The file changed.{withdrawn}"


def continues(later: Session, earlier: Session) -> bool:
    """Whether `later` equals `earlier`, or is a revision of it."""
    return len(later.turns) >= len(earlier.turns) and all(
        new == replace(old, withdrawn=old.withdrawn or new.withdrawn)
        for old, new in zip(earlier.turns, later.turns, strict=False)
    )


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
        if stored and stored.turns != session.turns and continues(session, stored):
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
    return sorted(path for name in connectors for (path,) in tree.rows(query, SESSION_KIND, name))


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
            yield path, apply_tombstones(tree.tombstones, stored, now)


def _refreshed(stored: Session, files: Files) -> Session:
    # A transcript may come from another clone, so only read the file that its id was derived from.
    path, now = file_of(stored), datetime.now(UTC).replace(microsecond=0)
    if path is None or for_file(stored.source, path, now).id != stored.id:
        return stored
    try:
        text = text_of(path, files.read(normalize_path(path)))
        if revise(stored, text, now)[0] == stored:
            return stored
        return revise(stored, text, files.changed(path))[0]
    except MissingFileError:
        return revise(stored, None, now)[0] if _is_available(files) else stored
    except BrainError:
        # A file that cannot be read now may well be unchanged.
        return stored


def _commit_message(changed: list[Session]) -> Message:
    names = [f"{session.source}: {session.title}" for session in changed]
    more = [f"and {len(names) - _FILES_NAMED:,} more"] if len(names) > _FILES_NAMED else []
    return Message(f"Follow {counted(len(names), 'changed file')}", (*names[:_FILES_NAMED], *more))
