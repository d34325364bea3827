"""What the hooks have shown in each conversation, and how often a shown claim was then opened.

The ledger is a local file in `.brain`. It holds claim ids, hashes and times, and no text. Losing it only
means that a line may be shown again, so a ledger that cannot be used never raises.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from brain.errors import StoreError
from brain.formats import layout
from brain.store.paths import git_folder, local_folder

if TYPE_CHECKING:
    import sqlite3

_FILE = "ledger-1.db"
_DAY = 86_400
_CONVERSATION_DAYS, _COUNT_DAYS = 30, 90
_OPENED_WITHIN = 3600
_BUSY_SECONDS = 0.25
_STARTED = ""
"""In place of a claim's id, records that the conversation has had its start text."""
_OWED = "owed"
"""The same, if the start hook gave up while the catalog was being built."""
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS shown (conversation, claim, time, PRIMARY KEY (conversation, claim));
    CREATE TABLE IF NOT EXISTS counts (claim PRIMARY KEY, pushed, opened, time, awaited);
"""


class Counts(NamedTuple):
    pushed: int = 0
    opened: int = 0

    @property
    def boost(self) -> float:
        """A factor of 1 to 1.5 for its rank. A line stands alone, so an unopened one loses nothing."""
        return 1 + 0.5 * self.opened / (self.pushed + 2)


class Ledger:
    """One conversation's part of the ledger. A conversation without an id has no past."""

    def __init__(self, root: Path, session: str, agent: str = "") -> None:
        """A subagent has the `session` of its parent but not its context, so `agent` tells them apart."""
        self._root = root
        self._key = layout.short_hash(ascii((session, agent)), 16) if session else None

    def shown(self) -> set[str]:
        """The ids of the claims that the conversation's context holds."""
        return self._entries() - {_STARTED, _OWED}

    def has_started(self) -> bool:
        """Whether the conversation's context holds a start text."""
        return _STARTED in self._entries()

    def is_start_owed(self) -> bool:
        return self._entries() & {_STARTED, _OWED} == {_OWED}

    def record_start_owed(self) -> None:
        with _transaction(self._root, create=True) as ledger:
            if ledger and self._key:
                ledger.execute("REPLACE INTO shown VALUES (?, ?, ?)", (self._key, _OWED, time.time()))

    def record_start(self, claim_ids: Iterable[str]) -> None:
        """Record a start text and its claims. They are shown whatever the task, so they are not counted."""
        now = time.time()
        with _transaction(self._root, create=True) as ledger:
            if ledger and self._key:
                rows = [(self._key, claim_id, now) for claim_id in (_STARTED, *claim_ids)]
                ledger.executemany("INSERT OR REPLACE INTO shown VALUES (?, ?, ?)", rows)
                ledger.execute(
                    "DELETE FROM shown WHERE conversation IN"
                    " (SELECT conversation FROM shown GROUP BY conversation HAVING max(time) < ?)",
                    (now - _CONVERSATION_DAYS * _DAY,),
                )
                ledger.execute("DELETE FROM counts WHERE time < ?", (now - _COUNT_DAYS * _DAY,))

    def record_push(self, claim_ids: Iterable[str]) -> list[str]:
        """Record and count claims, and return those to print: hooks run in parallel, and one of them wins."""
        new, now = list(claim_ids), time.time()
        with _transaction(self._root, create=True) as ledger:
            if ledger and self._key:
                insert = "INSERT OR IGNORE INTO shown VALUES (?, ?, ?)"
                new = [claim for claim in new if ledger.execute(insert, (self._key, claim, now)).rowcount]
                ledger.executemany(
                    "INSERT INTO counts VALUES (?, 1, 0, ?, 1) ON CONFLICT (claim)"
                    " DO UPDATE SET pushed = pushed + 1, time = excluded.time, awaited = 1",
                    [(claim_id, now) for claim_id in new],
                )
        return new

    def reset(self) -> None:
        """Forget what was shown, because the conversation's context was compacted or cleared."""
        with _transaction(self._root) as ledger:
            if ledger:
                ledger.execute("DELETE FROM shown WHERE conversation = ?", (self._key,))

    def _entries(self) -> set[str]:
        rows = _rows(self._root, "SELECT claim FROM shown WHERE conversation = ?", self._key)
        return {claim_id for (claim_id,) in rows}


class Unrecorded(Ledger):
    """A conversation that a benchmark imagines, which leaves the ledger as it is."""

    def __init__(self, shown: Iterable[str] = ()) -> None:
        self._shown = set(shown)

    def shown(self) -> set[str]:
        return self._shown

    def record_push(self, claim_ids: Iterable[str]) -> list[str]:
        return list(claim_ids)


def counts(root: Path) -> dict[str, Counts]:
    """For each claim pushed in the last 90 days, how often it was pushed, and then opened."""
    rows = _rows(root, "SELECT claim, pushed, opened FROM counts")
    return {claim_id: Counts(pushed, opened) for claim_id, pushed, opened in rows}


def awaited(root: Path) -> set[str]:
    """The claims that were pushed within the last hour, and have not been opened since."""
    try:
        # Every search asks, and most can be answered without loading SQLite.
        if (root / layout.LOCAL / _FILE).stat().st_mtime < time.time() - _OPENED_WITHIN:
            return set()
    except OSError:
        return set()
    query = "SELECT claim FROM counts WHERE awaited AND time > ?"
    return {claim_id for (claim_id,) in _rows(root, query, time.time() - _OPENED_WITHIN)}


def record_opened(root: Path, claim_ids: Iterable[str]) -> None:
    """Count those of the claims that are `awaited` as opened."""
    if opened := awaited(root).intersection(claim_ids):
        with _transaction(root) as ledger:
            if ledger:
                update = "UPDATE counts SET opened = opened + 1, awaited = 0 WHERE claim = ? AND awaited"
                ledger.executemany(update, [(claim_id,) for claim_id in opened])


def _rows(root: Path, query: str, *parameters: object) -> list[Any]:
    with _transaction(root) as ledger:
        if ledger:
            return ledger.execute(query, parameters).fetchall()
    return []


@contextlib.contextmanager
def _transaction(root: Path, *, create: bool = False) -> Iterator["sqlite3.Connection | None"]:
    """Yields None if there is no usable ledger. A damaged one is deleted, so the next call starts afresh."""
    import sqlite3

    file, connection = root / layout.LOCAL / _FILE, None
    with contextlib.suppress(OSError, StoreError, sqlite3.Error):
        if file.exists() or (create and git_folder(root).is_dir()):
            connection = sqlite3.connect(local_folder(root) / _FILE, timeout=_BUSY_SECONDS)
    if connection is None:
        yield None
        return
    entered = False
    try:
        with contextlib.closing(connection), connection:
            connection.executescript(_SCHEMA)
            entered = True
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with contextlib.suppress(OSError):
                file.unlink()
        if not entered:
            yield None
