"""Detecting which host a database belongs to, and reading it one session at a time."""

import contextlib
import re
from collections.abc import Container, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.hosts import all_hosts
from brain.importers.messages import digest
from brain.importers.report import Report
from brain.importers.streams.sqlite import Database


class DatabaseFormat(Protocol):
    """The interface of the module that a host names as its `database_reader`."""

    TABLES: tuple[str, ...]
    """The only tables that it can read."""

    def recognises_database(self, database: Database) -> bool:
        """Whether `database.tables` are this host's."""

    def session_ids(self, database: Database) -> Iterable[object]:
        """Every session's id, oldest first, so that a fork comes after its parent."""

    def stamp(self, database: Database, session_id: str) -> object:
        """A value that changes whenever the session does, and costs less than reading it."""

    def read_session(self, database: Database, session_id: str, report: Report) -> SourceSession | None:
        """None if the session is not to be imported."""


def read_database(path: Path, unchanged: Container[str] = ()) -> Iterator[SourceSession | Notice]:
    """Yield the sessions, except those whose ids are in `unchanged`. Raises FormatError or OSError."""
    with _open(path) as (database, reader, host):
        report = Report(path, host)
        for session_id in _ids(database, reader):
            if session_id not in unchanged:
                report.place = f"session {session_id}"
                if session := reader.read_session(database, session_id, report):
                    yield from report.if_has_dialogue(session)
        yield from report.notices(explained=bool(unchanged))


def session_named_in(reason: str) -> str | None:
    """The id of the session that a notice of `read_database` is about, unless it is about the whole file."""
    place = re.match(r"session (\S+): ", reason)
    return place[1] if place else None


def session_stamps(path: Path) -> dict[str, str]:
    """Each session's stamp by its id, or none if the database cannot be read."""
    with contextlib.suppress(FormatError, OSError), _open(path) as (database, reader, _):
        return {name: digest(reader.stamp(database, name))[:16] for name in _ids(database, reader)}
    return {}


def check_database(path: Path) -> None:
    """Raise FormatError or OSError if the database cannot be opened. Reads only the names of its tables."""
    with _open(path):
        pass


def _ids(database: Database, reader: DatabaseFormat) -> list[str]:
    return list(dict.fromkeys(str(name) for name in reader.session_ids(database) if name))


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple[Database, DatabaseFormat, str]]:
    hosts = [host for host in all_hosts() if host.database_reader]
    with contextlib.closing(Database(path)) as database:
        for host in hosts:
            reader = cast(DatabaseFormat, import_module(host.database_reader))
            if reader.recognises_database(database):
                database.readable = reader.TABLES
                yield database, reader, host.title
                return
    *titles, last = (host.title for host in hosts)
    raise FormatError(
        f"format not recognised: this database has no sessions of {', '.join(titles)} or {last}"
    )
