"""Selects the sessions, and the turns of each, that a Dream will cover."""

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
from dream.engine_names import OFFLINE


@dataclass(frozen=True, slots=True)
class PendingSession:
    """A session that a Dream is to cover. The fields are stored in a stage's `run.json`."""

    id: str
    path: str
    turns: int
    """The last turn that this run covers."""
    through: int
    """The last turn that an earlier Dream covered, or 0."""
    again: bool = False
    """Whether the session was dreamt offline, so that a model now reads it from the start."""

    @property
    def first(self) -> int:
        """The first turn that this run covers."""
        return 1 if self.again else self.through + 1

    def digest(self, tree: Tree) -> Digest:
        return digest_of(tree, self.path, self.first, self.turns)

    def is_done(self, tree: Tree) -> bool:
        return last_covered_turn(tree, self.path) >= self.turns and not (
            self.again and sessions.is_dreamt_offline(tree, self.path)
        )


@dataclass(frozen=True, slots=True)
class BacklogFilter:
    """Selects the part of the backlog that a run covers."""

    redo: bool = False
    """Whether to include sessions that only the offline engine has read."""
    filters: Filters = field(default_factory=Filters)

    @classmethod
    def of(
        cls, engine: str, redo: bool | None, since: str | None, projects: Sequence[str]
    ) -> "BacklogFilter":
        return cls(engine != OFFLINE and redo is not False, Filters.checked(since, None, projects))

    def sessions(self, tree: Tree, engine: str | None = None) -> list[SessionInfo]:
        """The selected sessions, oldest first.

        With `engine`, those that its kind of engine set aside are left out.
        """
        infos = sessions.unread_by_model(tree) if self.redo else sessions.waiting(tree)
        failed = set_aside.load(tree) if engine else ()
        skipped = {entry.session for entry in failed if (entry.engine == OFFLINE) == (engine == OFFLINE)}
        if self.filters.projects:
            known = load_projects(tree)
            selected = {project for name in self.filters.projects for project in naming.matching(known, name)}
            infos = [info for info in infos if info.project in selected]
        return [info for info in infos if info.id not in skipped and self._is_recent(tree, info)]

    def require_projects(self, tree: Tree) -> None:
        """Raise for an unknown project, so that a typo is not mistaken for an empty backlog."""
        known = {info.project for info in sessions.list_all(tree)} if self.filters.projects else ()
        for name in self.filters.projects:
            if not naming.matching(load_projects(tree), name):
                listed = ", ".join(sorted(filter(None, known))[:10]) or "none"
                raise NotFoundError(
                    f"No session belongs to the project {name!r}. The projects are: {listed}."
                )

    def _is_recent(self, tree: Tree, info: SessionInfo) -> bool:
        """Whether any turn of the session is after the `since` filter."""
        if self.filters.since is None:
            return True
        since = start_of(self.filters.since)
        if info.moment is not None and info.moment >= since.timestamp():
            return True
        session = tree.session(info.path)
        return session is not None and any(turn.time and turn.time >= since for turn in session.turns)

    def pending(self, tree: Tree, info: SessionInfo) -> PendingSession:
        """The session, with the range of its turns that this run is to cover."""
        again = self.redo and sessions.is_dreamt_offline(tree, info.path)
        return PendingSession(info.id, info.path, info.turns, last_covered_turn(tree, info.path), again)

    def batch(
        self, tree: Tree, backlog: Sequence[SessionInfo], characters: int, max_sessions: int
    ) -> list[PendingSession]:
        """The newest sessions of one project whose digests fit in `characters`, oldest first.

        A session that is too long by itself is taken in parts.
        """
        batch: list[PendingSession] = []
        for info in (info for info in reversed(backlog) if info.project == backlog[-1].project):
            pending = self.pending(tree, info)
            first, *rest = pending.digest(tree).by_number().parts(characters)
            if batch and (rest or len(first.text) > characters or len(batch) == max_sessions):
                break
            batch.append(replace(pending, turns=rest[0].entries[0][0] - 1) if rest else pending)
            if rest:
                break
            characters -= len(first.text)
        return batch[::-1]


def last_covered_turn(tree: Tree, transcript: str) -> int:
    """The last turn that the session's summary covers."""
    rows = tree.rows(
        "SELECT through FROM {db}.documents WHERE {seen} AND path = ?", layout.summary_of(transcript)
    )
    return int(rows[0][0]) if rows else 0
