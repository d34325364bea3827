"""The three states that a merge compares: the base, ours and theirs."""

from collections.abc import Iterable
from dataclasses import dataclass

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.session import Session
from brain.formats.transcript import Transcript
from brain.store import history
from brain.store.git import Git

_VERSIONS_SEARCHED = 50


class Side:
    """A commit's files, with in-memory edits that make both sides name things alike before the merge."""

    def __init__(self, git: Git, commit: str | None, changed: Iterable[str] = ()) -> None:
        self.git = git
        self.commit = commit
        self.changed = set(changed)
        """The paths that may differ from the base."""
        self._overlay: dict[str, bytes | None] = {}

    def read(self, path: str) -> bytes | None:
        if path in self._overlay:
            return self._overlay[path]
        return self.git.blob(f"{self.commit}:{path}") if self.commit else None

    def write(self, path: str, data: bytes | None) -> None:
        if data != self.read(path):
            self._overlay[path] = data
            self.changed.add(path)

    def versions(self, path: str) -> Iterable[bytes]:
        return history.versions(self.git, self.commit, path, _VERSIONS_SEARCHED) if self.commit else ()

    def document(self, path: str) -> Document | None:
        """The file or, where an edit broke it, its last good version."""
        data = self.read(path)
        document = None if data is None else Document(path, data)
        if document is None or not document.problems:
            return document
        return next(
            (version for old in self.versions(path) if not (version := Document(path, old)).problems), None
        )

    def session(self, path: str) -> Session | None:
        """None if the transcript is absent or does not parse."""
        try:
            return Transcript.parse(data).session if (data := self.read(path)) else None
        except FormatError:
            return None

    @property
    def deletions(self) -> list[Deletion]:
        return deletions.parse(self.read(layout.DELETIONS))


@dataclass(frozen=True, slots=True)
class Sides:
    """`theirs` is published, so `ours` gives way where one side must, as in numbering turns."""

    base: Side
    ours: Side
    theirs: Side

    @classmethod
    def of(cls, git: Git, base: str | None, ours: str, theirs: str) -> "Sides":
        def side(commit: str) -> Side:
            return Side(git, commit, (delta.path for delta in history.deltas(git, base, commit)))

        return cls(Side(git, base), side(ours), side(theirs))

    @property
    def changed(self) -> list[str]:
        return sorted(self.ours.changed | self.theirs.changed)

    def read(self, path: str) -> tuple[bytes | None, bytes | None, bytes | None]:
        return self.base.read(path), self.ours.read(path), self.theirs.read(path)
