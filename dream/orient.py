"""Dream's first phase: which sessions a run is about, and which of their turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.times import start_of
from brain.ops.importing.filtering import Filters
from brain.ops.projects import naming
from brain.ops.projects.tracking import load_projects
from brain.wiki import sessions, set_aside
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream.digest import Digest, digest_of
from dream.engines import OFFLINE


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    path: str
    turns: int
    """The last turn that this run covers."""
    through: int
    """The last turn that an earlier Dream covered, or 0."""
    again: bool = False
    """Whether it was dreamt offline, and a model now reads it from the start."""

    @property
    def first(self) -> int:
        return 1 if self.again else self.through + 1

    def digest(self, tree: Tree) -> Digest:
        return digest_of(tree, self.path, self.first, self.turns)

    def is_done(self, tree: Tree) -> bool:
        return covered(tree, self.path) >= self.turns and not (
            self.again and sessions.dreamt_offline(tree, self.path)
        )


@dataclass(frozen=True, slots=True)
class Scope:
    """The part of the backlog that a run takes."""

    redo: bool = False
    """Also the sessions that only the offline engine has read."""
    filters: Filters = field(default_factory=Filters)

    @classmethod
    def of(cls, engine: str, redo: bool | None, since: str | None, projects: Sequence[str]) -> "Scope":
        return cls(engine != OFFLINE and redo is not False, Filters.checked(since, None, projects))

    def sessions(self, tree: Tree, engine: str | None = None) -> list[SessionInfo]:
        """Oldest first. With an `engine`, less those that were set aside by its kind of engine."""
        found = sessions.unread(tree) if self.redo else sessions.waiting(tree)
        failed = set_aside.load(tree) if engine else ()
        passed = {entry.session for entry in failed if (entry.engine == OFFLINE) == (engine == OFFLINE)}
        if self.filters.projects:
            known = load_projects(tree)
            meant = {project for name in self.filters.projects for project in naming.matching(known, name)}
            found = [info for info in found if info.project in meant]
        return [info for info in found if info.id not in passed and self._admits(tree, info)]

    def require_projects(self, tree: Tree) -> None:
        """A mistyped project must not read as one with nothing waiting."""
        known = {info.project for info in sessions.list_all(tree)} if self.filters.projects else ()
        for name in self.filters.projects:
            if not naming.matching(load_projects(tree), name):
                listed = ", ".join(sorted(filter(None, known))[:10]) or "none"
                raise NotFoundError(f"No session is of the project {name!r}. The projects are: {listed}.")

    def _admits(self, tree: Tree, info: SessionInfo) -> bool:
        """A session is recent if any of its turns is."""
        if self.filters.since is None:
            return True
        since = start_of(self.filters.since)
        if info.moment is not None and info.moment >= since.timestamp():
            return True
        session = tree.session(info.path)
        return session is not None and any(turn.time and turn.time >= since for turn in session.turns)

    def waiting(self, tree: Tree, info: SessionInfo) -> Waiting:
        again = self.redo and sessions.dreamt_offline(tree, info.path)
        return Waiting(info.id, info.path, info.turns, covered(tree, info.path), again)

    def batch(self, tree: Tree, backlog: Sequence[SessionInfo], characters: int, most: int) -> list[Waiting]:
        """The newest sessions of one project whose digests fit a size together, oldest first.

        A session that is too long alone is taken in parts.
        """
        batch: list[Waiting] = []
        for info in (info for info in reversed(backlog) if info.project == backlog[-1].project):
            waiting = self.waiting(tree, info)
            first, *rest = waiting.digest(tree).parts(characters)
            if batch and (rest or len(first.text) > characters or len(batch) == most):
                break
            batch.append(replace(waiting, turns=rest[0].entries[0][0] - 1) if rest else waiting)
            if rest:
                break
            characters -= len(first.text)
        return batch[::-1]


def covered(tree: Tree, transcript: str) -> int:
    """The last turn that the session's summary covers."""
    rows = tree.rows(
        "SELECT through FROM {db}.documents WHERE {seen} AND path = ?", layout.summary_of(transcript)
    )
    return int(rows[0][0]) if rows else 0
