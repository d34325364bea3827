"""The stage: a folder laid out like the tree, and the only place that a Dream writes to."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from brain.errors import Finding
from brain.formats import layout
from brain.gate import files
from brain.store import worktree
from brain.store.git import Git, decode_path
from brain.store.transaction import local_folder
from brain.wiki.tree import Tree
from dream.orient import Waiting

_LARGEST_FILE = 4 << 20


def writable(path: str) -> bool:
    return layout.holds_claims(path) or layout.is_rules(path)


@dataclass(slots=True)
class Edits:
    """How a stage differs from the commit that it started from."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class Stage:
    home: Path
    """The run's folder. Its record is beside the stage, out of an engine's reach."""
    base: str
    engine: str
    sessions: tuple[Waiting, ...]
    laid: set[str] = field(default_factory=set)
    """The tree's files that were put in the stage. Only for these does absence mean deletion."""

    @property
    def run(self) -> str:
        return self.home.name

    @property
    def folder(self) -> Path:
        return self.home / "stage"

    @classmethod
    def begin(
        cls, tree: Tree, engine: str, sessions: Sequence[Waiting], paths: Iterable[str] = ()
    ) -> "Stage":
        run = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        stage = cls(_runs(tree.git) / run, tree.commit, engine, tuple(sessions))
        stage.folder.mkdir(parents=True)
        stage.put({path: tree.read(path) for path in paths})
        return stage

    @classmethod
    def unfinished(cls, git: Git) -> list["Stage"]:
        stages = []
        for file in sorted(_runs(git).glob("*/run.json")):
            record = json.loads(file.read_bytes())
            sessions = tuple(Waiting(**each) for each in record["sessions"])
            stages.append(cls(file.parent, record["base"], record["engine"], sessions, set(record["laid"])))
        return stages

    def put(self, contents: Mapping[str, bytes | None]) -> None:
        for path, data in contents.items():
            file = worktree.place(self.folder, path)
            self.laid.add(path)
            file.unlink(missing_ok=True)
            if data is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        record = {
            "base": self.base,
            "engine": self.engine,
            "sessions": list(map(asdict, self.sessions)),
            "laid": sorted(self.laid),
        }
        worktree.write_atomically(
            self.home / "run.json", json.dumps(record).encode(), self.home / "run.tmp", sync=False
        )

    def original(self, git: Git, path: str) -> bytes | None:
        return git.blob(f"{self.base}:{path}")

    def edits(self, git: Git) -> Edits:
        edits, present = Edits(), set()
        for path, entry in _walk(self.folder, ""):
            present.add(path)
            if entry.is_symlink():
                edits.findings.append(files.symlink(path))
            elif not layout.is_generated(path):
                self._compare(git, path, Path(entry), edits)
        for path in self.laid - present:
            if not layout.is_generated(path) and self.original(git, path) is not None:
                edits.files[path] = None
        return edits

    def _compare(self, git: Git, path: str, file: Path, edits: Edits) -> None:
        original = self.original(git, path)
        if not file.is_file() or (original is None and not writable(path) and not layout.is_transcript(path)):
            message = "This is not a page, note, summary or rule, so it is ignored."
            edits.warnings.append(Finding(path, 1, "stray-file", message, "Delete it from the stage."))
        elif file.stat().st_size > max(_LARGEST_FILE, 2 * len(original or b"")):
            edits.findings.append(Finding(path, 1, "too-large", "The file is over 4 MB.", "Split it."))
        elif (data := file.read_bytes()) != original:
            edits.files[path] = data

    def discard(self) -> None:
        (self.home / "run.json").unlink(missing_ok=True)
        shutil.rmtree(self.home, ignore_errors=True)


def _runs(git: Git) -> Path:
    return local_folder(git.root) / "runs"


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = prefix + decode_path(os.fsencode(entry.name))
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                yield from _walk(Path(entry), f"{path}/")
            else:
                yield path, entry
