"""Counts an import's sessions and user turns, by host and project."""

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from brain.formats.lazy_turns import user_turns
from brain.formats.session import Session
from brain.results import ImportCount


class _State(NamedTuple):
    source: str
    project: str | None
    user_turns: frozenset[int]


def _state(session: Session) -> _State:
    numbers = frozenset(turn.number for turn in user_turns(session))
    return _State(session.source, session.project, numbers)


class Tally:
    """A session that is in several files counts once."""

    def __init__(self) -> None:
        self._before: dict[str, _State | None] = {}
        self._after: dict[str, _State] = {}

    def note(self, path: str, before: Session | None, after: Session) -> None:
        self._before.setdefault(path, _state(before) if before else None)
        self._after[path] = _state(after)

    def counts(self, written: Container[str]) -> tuple[ImportCount, ...]:
        """Most user turns first. A change to a transcript that is not among `written` was taken back."""
        groups: defaultdict[tuple[str, str | None], list[tuple[frozenset[int], frozenset[int]]]] = (
            defaultdict(list)
        )
        for path, before in self._before.items():
            if after := self._after[path] if path in written else before:
                old = before.user_turns if before else frozenset()
                groups[after.source, after.project].append((old, after.user_turns))
        counts = (
            ImportCount(
                source=source,
                project=project,
                sessions=len(pairs),
                user_turns=sum(len(new) for _, new in pairs),
                added_turns=sum(len(new - old) for old, new in pairs),
                withdrawn_turns=sum(len(old - new) for old, new in pairs),
            )
            for (source, project), pairs in groups.items()
        )
        return tuple(sorted(counts, key=lambda count: (-count.user_turns, count.source, count.project or "")))
