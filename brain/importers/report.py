"""Collecting a reader's notices for one file. Formats change, so anything not understood is reported."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.importers.streams import records as record_stream
from brain.importers.streams.archives import contents
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

FORMAT_CHANGED = "format may have changed"

_MAX_LOSSES_LISTED = 20
_MAX_KINDS_LISTED = 5
_FEW, _MANY, _MANY_SHARE = 3, 50, 0.1


@dataclass(slots=True)
class Report:
    path: Path
    host: str
    records: int = 0
    losses: int = 0
    place: str = ""
    """The reader's current position, such as `line 7`."""
    _notices: list[Notice] = field(default_factory=list)
    _unknown: Counter[str] = field(default_factory=Counter)
    _bad_times: int = 0
    _first_bad_time: str = ""
    _roles: set[str] = field(default_factory=set)

    def lines(self, records: Iterable[Record]) -> Iterator[Fields]:
        """Yield the objects of a log, even one that `jq -s` turned into a list, and report the rest."""
        for record in records:
            self.place = f"line {record.line}"
            if record.unfinished:
                self.note(f"{self.place} is cut off; it may still be being written")
            elif record.error:
                self.lose(record.error)
            else:
                yield from self.objects(as_list(record.value))

    def objects(self, values: Iterable[object]) -> Iterator[Fields]:
        for value in values:
            self.records += 1
            if isinstance(value, dict):
                yield Fields(value)
            else:
                self.lose(f"a record must be an object, not {value!r:.60}")

    def parse(self, value: object) -> object:
        """Return the JSON in a database's value, or report the value and return None."""
        try:
            if isinstance(value, str | bytes) and (parsed := json.loads(value, strict=False)) is not None:
                return parsed
        except (ValueError, RecursionError):
            pass
        self.lose("a record is not valid JSON")
        return None

    def decode(self, value: object) -> dict[str, object] | None:
        """The same for a value that must hold an object."""
        if (parsed := self.parse(value)) is None or isinstance(parsed, dict):
            return parsed
        self.lose("a record is not a JSON object")
        return None

    def load(self, file: Path) -> dict[str, object] | None:
        """Return the object in one of a session's JSON files, or report the file and return None."""
        self.place = file.name
        try:
            blocks = next(contents(file)).blocks if file.is_file() else lambda: iter(())
            text = record_stream.text_chunks(blocks, record_stream.stream_encoding(blocks))
            match list(record_stream.read_records(text)):
                case [Record(value=dict(value))]:
                    return value
            self.lose("the file does not hold one JSON object")
        except (FormatError, OSError, UnicodeError) as error:
            self.lose(error)
        return None

    def note(self, reason: str, withheld: Iterable[tuple[str, str]] = ()) -> None:
        self._notices.append(Notice(str(self.path), reason, lost=False, withheld=tuple(withheld)))

    def lose(self, cause: object) -> None:
        """Report a record that could not be imported."""
        self.losses += 1
        if self.losses <= _MAX_LOSSES_LISTED:
            self._notices.append(Notice(str(self.path), f"{self.place}: {cause}"))

    def unknown(self, kind: str | None) -> None:
        """Count a record of an unknown kind. `drift` reports them if they are many."""
        self._unknown[f"{kind:.40}" if kind else "no type"] += 1

    def unknown_message(self, key: str, value: object) -> None:
        """Report a message of an unknown kind. Unlike an unknown record, it always counts as lost."""
        self.lose(f'a message with the unknown "{key}" {value!r:.60} was left out')

    def time(self, fields: Fields, *names: str) -> datetime | None:
        try:
            return fields.instant(*names)
        except FormatError as error:
            self._bad_times += 1
            self._first_bad_time = self._first_bad_time or f"{self.place}: {error}"
            return None

    def if_has_dialogue(self, session: SourceSession) -> Iterator[SourceSession]:
        """Yield the session if it has dialogue to store or withdraw."""
        roles = {message.role for message in session.messages}
        self._roles |= roles
        if roles - {"tool", "event"}:
            yield session

    def recorded_notices(self) -> Iterator[Notice]:
        """Yield the notices recorded while reading."""
        path = str(self.path)
        yield from self._notices
        if self.losses > _MAX_LOSSES_LISTED:
            yield Notice(path, f"{self.losses - _MAX_LOSSES_LISTED:,} more records could not be read")
        if self._bad_times:
            reason = f"{self._bad_times:,} of the records were read without a time; first at "
            yield Notice(path, reason + self._first_bad_time, lost=False)

    def notices(self, *, explained: bool = False) -> Iterator[Notice]:
        """Yield all notices and a verdict on the file. `explained`: they say why it has no dialogue."""
        yield from self.recorded_notices()
        prompted = not self._roles.isdisjoint(("user", "agent"))
        if drift := self.drift(prompted=prompted):
            yield drift
        elif not (prompted or self.losses or explained):
            what = "replies but no prompt" if "assistant" in self._roles else "no dialogue"
            yield Notice(str(self.path), f"{what} in this {self.host} file", lost=False)

    def drift(self, *, prompted: bool) -> Notice | None:
        """Report unknown records: as a warning if they are many, as an error if no prompt was found."""
        count = self._unknown.total()
        if not count or (prompted and count < min(_MANY, max(_FEW, self.records * _MANY_SHARE))):
            return None
        kinds = ", ".join(kind for kind, _ in self._unknown.most_common(_MAX_KINDS_LISTED))
        reason = (
            f"{'' if prompted else 'no dialogue: '}{count:,} of {self.records:,} records are of unknown "
            f"kinds ({kinds}) and were left out; {self.host}'s {FORMAT_CHANGED}"
        )
        return Notice(str(self.path), reason, lost=not prompted)
