"""The user's agreement to Dreams that a start hook begins, and when the next one may begin.

The agreement is a table in the user's settings, one for each memory. It holds the Dream's whole environment,
and a hash of the settings that decide where text is sent. If those settings change, it is paused.
Hooks import this module, so it must stay quick to load.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from brain.disk import absolute, write_atomically
from brain.errors import FormatError
from brain.formats import layout
from brain.settings import Settings, settings_file, store_setting
from brain.store import last_dream
from brain.store.paths import local_folder

TABLE = "background"

_DESTINATION_SETTINGS = (
    *("dream.engine", "model.base_url", "model.key_command"),
    *("command.preset", "command.run", "command.review"),
)
_ATTEMPT_FILE = "background-dream.json"
_HOUR, _DAY = 3600, 86400


class Agreement(NamedTuple):
    environment: Mapping[str, str]
    is_current: bool
    """False if the engine's settings have changed since the user agreed."""


class Attempts(NamedTuple):
    """The background Dreams that were started since the last Dream that succeeded."""

    total: int = 0
    last_started: float = 0


def read_agreement(root: Path, settings: Settings) -> Agreement | None:
    table = settings.table.get(TABLE)
    match table.get(_key(root)) if isinstance(table, Mapping) else None:
        case {"destination": str(destination), "environment": list(pairs)} if all(
            isinstance(pair, str) and "=" in pair for pair in pairs
        ):
            environment = dict(pair.split("=", 1) for pair in pairs)
            return Agreement(environment, destination == _destination(settings))
        case {"destination": _}:
            raise FormatError(
                f"{settings_file()}: [{TABLE}.{_key(root)}] is damaged. "
                "Run `brain dream background` with --on or --off."
            )
    return None


def store_agreement(root: Path, settings: Settings, environment: Mapping[str, str]) -> None:
    # The destination is written last: without it, the table is no agreement.
    remove_agreement(root)
    prefix = f"{TABLE}.{_key(root)}"
    store_setting(f"{prefix}.memory", str(absolute(root)))
    store_setting(f"{prefix}.environment", [f"{name}={value}" for name, value in environment.items()])
    store_setting(f"{prefix}.destination", _destination(settings))
    (root / layout.LOCAL / _ATTEMPT_FILE).unlink(missing_ok=True)


def remove_agreement(root: Path) -> None:
    if TABLE in Settings.load().table:
        store_setting(f"{TABLE}.{_key(root)}", None)


def _key(root: Path) -> str:
    return layout.short_hash(str(absolute(root)), 10)


def _destination(settings: Settings) -> str:
    return layout.short_hash(json.dumps([settings.value(key) for key in _DESTINATION_SETTINGS]), 16)


def read_attempts(root: Path) -> Attempts:
    try:
        total, started = json.loads((root / layout.LOCAL / _ATTEMPT_FILE).read_bytes())
        attempts = Attempts(int(total), float(started))
    except (OSError, ValueError, TypeError):
        return Attempts()
    last = last_dream.read(root)
    return Attempts() if last and last.succeeded and last.time >= attempts.last_started else attempts


def record_attempt(root: Path) -> None:
    """Call before starting a Dream, so that one which dies without a trace still delays the next."""
    attempts = Attempts(read_attempts(root).total + 1, time.time())
    write_atomically(local_folder(root) / _ATTEMPT_FILE, json.dumps(attempts).encode(), sync=False)


def next_start(root: Path) -> float:
    """A day after a success. An hour after a failure, doubled by each further one up to a day."""
    last, attempts = last_dream.read(root), read_attempts(root)
    if last and last.succeeded and not attempts.total:
        since, wait = last.time, _DAY
    else:
        since = max(last.time if last else 0, attempts.last_started)
        wait = min(_HOUR << min(max(attempts.total - 1, 0), 5), _DAY)
    # A time from a clock that was far ahead must not stop Dreams until that date.
    return since + wait if since < time.time() + _DAY else 0
