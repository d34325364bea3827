"""A history's conversations in time order, split into periods, and as they stood at an earlier moment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from brain.errors import NotFoundError
from brain.formats.order import Order
from brain.formats.session import Session
from brain.ops.projects.identity import Projects
from brain.store.git import Git
from brain.wiki import sessions
from brain.wiki.tree import Tree


class UserTurn(NamedTuple):
    """Sorts by time."""

    time: datetime
    session: str
    number: int
    """The turn's position in its conversation. `History.stored_number` gives its number in the memory."""
    text: str


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    sessions: list[Session]
    """The conversations that began in it."""

    @property
    def name(self) -> str:
        return self.start.date().isoformat()


class History:
    def __init__(self, root: Path, days: int) -> None:
        """Reads the dated conversations of the memory at `root`, and nothing that was made from them."""
        with Git(root) as git, Tree.at_head(git) as tree:
            self.policy, self.projects = tree.policy, Projects.read(root, tree)
            stored = {info.path: tree.session(info.path) for info in sessions.list_all(tree)}
        self._by_path = {
            path: _renumbered(session)
            for path, session in stored.items()
            if session and session.kind == "conversation" and session.started and session.turns
        }
        if not self._by_path:
            raise NotFoundError("The history has no dated conversation. Import some, or name their logs.")
        ordered = sorted(self._by_path.values(), key=began)
        self._orders = {session.id: session.order for session in stored.values() if session}
        self.sessions = {session.id: session for session in ordered}
        self.turns = sorted(
            UserTurn(moment, session.id, turn.number, turn.text)
            for session in ordered
            for turn, moment in zip(session.turns, _times(session), strict=True)
            if turn.role == "user" and turn.live
        )
        first = began(ordered[0]).date()

        def period_start(session: Session) -> date:
            return first + timedelta((began(session).date() - first).days // days * days)

        self.periods = [
            Period(datetime.combine(start, time(), UTC), list(members))
            for start, members in groupby(ordered, period_start)
        ]
        self.period_of = {session.id: period for period in self.periods for session in period.sessions}

    def before(self, moment: datetime) -> Iterator[tuple[str, Session]]:
        """Each transcript's path and session, without the turns from `moment` on."""
        for path, session in self._by_path.items():
            count = sum(turn_time < moment for turn_time in _times(session))
            if count == len(session.turns):
                yield path, session
            elif count:
                # A host writes the title from the whole conversation.
                branches = tuple(branch for branch in session.branches if branch[0] <= count)
                yield path, replace(session, turns=session.turns[:count], title=None, branches=branches)

    def stored_number(self, turn: UserTurn) -> int:
        return next(self._orders[turn.session].numbers([turn.number]))

    def folder_of(self, session: Session) -> str:
        """The working folder that a host would report. The home folder is outside every project."""
        if session.project is None:
            return str(Path.home())
        return next(iter(self.projects.folders(session.project)), session.project)


def _renumbered(session: Session) -> Session:
    """Number the turns in the order said, so that what came before a moment is a prefix."""
    position = session.order.position
    turns = tuple(
        replace(turn, number=position(turn.number), answers=turn.answers and position(turn.answers))
        for turn in session.in_order()
    )
    branches = tuple(sorted((position(number), name) for number, name in session.branches))
    return replace(session, turns=turns, branches=branches, order=Order())


def began(session: Session) -> datetime:
    return next(_times(session))


def _times(session: Session) -> Iterator[datetime]:
    """Each turn's time in UTC. It never decreases, so no turn counts as earlier than one before it."""
    started = session.started
    assert started
    return accumulate(((turn.time or started).astimezone(UTC) for turn in session.turns), max)
