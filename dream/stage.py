"""The stage: a folder laid out like the memory, and the only place that a Dream writes to."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from brain.disk import write_atomically
from brain.errors import BrainError, Finding
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.formats.scope import Audience, project_or_none
from brain.formats.session import Session
from brain.gate import files
from brain.store import worktree
from brain.store.git import Git, decode_path
from brain.store.paths import local_folder
from brain.wiki.scoped import scoped_to
from brain.wiki.sessions import by_path, short_id
from brain.wiki.tree import Tree
from dream import connectors
from dream.backlog import PendingSession
from dream.engine_names import OFFLINE
from dream.review.verdict_store import VerdictStore

DIGESTS = "digests"
"""The stage's folder of session digests. It is not part of the memory."""

_MAX_FILE_BYTES = 4 << 20


def is_writable(path: str) -> bool:
    return layout.holds_claims(path) or layout.is_rules(path)


@dataclass(slots=True)
class Edits:
    """How a stage differs from the commit that it started from."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class Stage:
    """One run's stage. Every field but `home` is stored by name in `run.json`."""

    home: Path
    """The run's folder. `run.json` is here, outside the folder that an engine edits."""
    base: str
    engine: str
    sessions: tuple[PendingSession, ...]
    laid: set[str] = field(default_factory=set)
    """The files that were copied into the stage. Only for these does absence mean deletion."""
    needs_review: bool = False
    rounds: int = 0
    """How many times the author has finished: once for writing, and once for each repair."""
    attempts: int = 0
    """How many runs have failed to finish the stage."""
    refused: dict[str, str] = field(default_factory=dict)
    """The last round's refused writes that still need repair: each as JSON, mapped to the reason."""
    scoped: bool = False
    """Whether the author sees only what an agent in `project` would see."""
    project: str | None = None
    with_files: bool = False
    """Whether the wiki was copied into the stage, for an author that edits files instead of calling tools."""

    @property
    def audience(self) -> Audience | None:
        return Audience(self.project) if self.scoped else None

    @property
    def run(self) -> str:
        """The run's id."""
        return self.home.name

    @property
    def folder(self) -> Path:
        return self.home / "stage"

    @classmethod
    def begin(
        cls,
        tree: Tree,
        engine: str,
        sessions: Sequence[PendingSession],
        *,
        with_files: bool = False,
        needs_review: bool = False,
    ) -> "Stage":
        """Create a stage. `with_files` copies in the wiki and the sessions, for an agent that edits files.

        Every engine but the offline one takes one project's sessions, and sees only that project's view.
        """
        run = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        stage = cls(
            _runs_folder(tree.git) / run, tree.commit, engine, tuple(sessions), needs_review=needs_review
        )
        stage.with_files = with_files
        if engine != OFFLINE and (first := sessions and by_path(tree.whole, sessions[0].path)):
            stage.scoped, stage.project = True, project_or_none(first.project)
        elif tree.audience:
            stage.scoped, stage.project = True, tree.audience.project
        tree = scoped_to(tree, stage.audience)
        stage.folder.mkdir(parents=True)
        if with_files:
            (stage.folder / DIGESTS).mkdir()
            for session in sessions:
                file = stage.folder / DIGESTS / f"{layout.slug(short_id(tree, session.id))}.md"
                with file.open("ab") as stream:
                    stream.write(f"{session.digest(tree).text}\n".encode(errors="replace"))
        stage.add_files(tree.whole, _wiki_paths(tree, sessions) if with_files else ())
        return stage

    @classmethod
    def unfinished(cls, git: Git) -> list["Stage"]:
        """The stages that can be resumed: those whose `run.json` and base commit still exist."""
        stages = []
        for file in sorted(_runs_folder(git).glob("*/run.json")):
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
                record = json.loads(file.read_bytes())
                record |= {
                    "sessions": tuple(PendingSession(**session) for session in record["sessions"]),
                    "laid": set(record["laid"]),
                }
                stage = cls(file.parent, **record)
                if stage.folder.is_dir() and stage.original(git, layout.POLICY) is not None:
                    stages.append(stage)
        return stages

    def add_files(self, tree: Tree, paths: Iterable[str]) -> None:
        """Copy files from `tree` into the stage, without the lines that the author may not see."""
        visible = scoped_to(tree.base, self.audience if self.with_files else None)
        contents = {path: tree.read(path) for path in paths}
        for path, data in contents.items() if visible.audience else ():
            whole, part, record = tree.base.read(path), visible.read(path), self._abridged_file(path)
            if whole is None or part == whole:
                record.unlink(missing_ok=True)
                continue
            part = part or _title_only(path, whole)
            record.parent.mkdir(exist_ok=True)
            write_atomically(record, part, scratch=self.home / "scratch", sync=False)
            contents[path] = merge_file(path, whole, part, data) if layout.holds_claims(path) else part
        self.put(contents)

    def _abridged_file(self, path: str) -> Path:
        """Where the author's partial view of a file's original is saved."""
        return self.home / "abridged" / layout.short_hash(path, 32)

    def _apply_to_whole(self, path: str, original: bytes | None, data: bytes | None) -> bytes | None:
        """Apply the author's edit of an abridged file to the whole file."""
        record = self._abridged_file(path)
        if original is None or not (record.exists() or (self.scoped and path not in self.laid)):
            return data
        abridged = record.read_bytes() if record.exists() else None
        if data == abridged:
            return original
        if not layout.holds_claims(path) or Document(path, data or b"").problems:
            return data
        return merge_file(path, abridged, original, data)

    def put(self, contents: Mapping[str, bytes | None]) -> None:
        for path, data in contents.items():
            file = worktree.disk_path(self.folder, path)
            self.laid.add(path)
            if data is None:
                file.unlink(missing_ok=True)
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, data, scratch=self.home / "scratch", sync=False)
        self._save()

    def count_round(self) -> None:
        self.rounds += 1
        self._save()

    def count_attempt(self) -> None:
        self.attempts += 1
        self._save()

    def _save(self) -> None:
        record = {key: value for key, value in asdict(self).items() if key != "home"}
        data = json.dumps(record, default=sorted).encode()
        write_atomically(self.home / "run.json", data, scratch=self.home / "scratch", sync=False)

    def fetched(self) -> dict[str, Session]:
        """The connectors' replies, assigned to the stage's project."""
        replies = connectors.fetched_sessions(self.home)
        return {key: replace(session, project=self.project) for key, session in replies.items()}

    def verdicts(self) -> VerdictStore:
        return VerdictStore(self.home / "docket.json")

    def original(self, git: Git, path: str) -> bytes | None:
        return git.blob(f"{self.base}:{path}")

    def edits(self, git: Git) -> Edits:
        if not self.folder.is_dir():
            raise BrainError("This Dream's stage is gone, as it is after `brain forget`. Dream again.")
        edits, present = Edits(), set()
        for path, entry in _walk(self.folder, ""):
            present.add(path)
            if entry.is_symlink():
                edits.findings.append(files.symlink_finding(path))
            elif not (layout.is_generated(path) or path.startswith(f"{DIGESTS}/")):
                self._compare(git, path, Path(entry), edits)
        for path in self.laid - present:
            if not layout.is_generated(path) and (original := self.original(git, path)) is not None:
                edits.files[path] = self._apply_to_whole(path, original, None)
        return edits

    def _compare(self, git: Git, path: str, file: Path, edits: Edits) -> None:
        original = self.original(git, path)
        if not file.is_file() or (
            original is None and not is_writable(path) and not layout.is_transcript(path)
        ):
            message = "This is not a page, note, summary or rule, so it is ignored."
            edits.warnings.append(Finding(path, 1, "stray-file", message, "Delete it from the stage."))
        elif file.stat().st_size > max(_MAX_FILE_BYTES, 2 * len(original or b"")):
            edits.findings.append(Finding(path, 1, "too-large", "The file is over 4 MB.", "Split it."))
        elif (data := self._apply_to_whole(path, original, file.read_bytes())) != original:
            edits.files[path] = data

    def discard(self) -> None:
        (self.home / "run.json").unlink(missing_ok=True)
        shutil.rmtree(self.home, ignore_errors=True)


def _title_only(path: str, data: bytes) -> bytes:
    """A stub for a file that the author has named but may see nothing of."""
    if not layout.holds_claims(path):
        return b""
    document = Document(path, data)
    return Document.new(path, {"title": document.title, "type": document.front.text("type")}).to_bytes()


def _wiki_paths(tree: Tree, batch: Sequence[PendingSession]) -> list[str]:
    wiki = (
        path
        for folder in ("knowledge/", "notes/")
        for path in tree.paths(folder)
        if path.endswith((".md", ".dl"))
    )
    own = (path for session in batch for path in (session.path, layout.summary_of(session.path)))
    return [layout.INSTRUCTIONS, layout.DELETIONS, *wiki, *own]


def engine_lock(git: Git) -> FileLock:
    """Allows one engine at a time, so that two never do the same work. Other writers ignore this lock."""
    return FileLock(local_folder(git.root) / "dream.lock")


def _runs_folder(git: Git) -> Path:
    return local_folder(git.root) / "runs"


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = prefix + decode_path(os.fsencode(entry.name))
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                yield from _walk(Path(entry), f"{path}/")
            else:
                yield path, entry
