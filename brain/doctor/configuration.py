"""This user's settings. No key is read, and no engine, command or connector is run."""

import os
import shutil
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from brain.disk import absolute
from brain.doctor.visit import Note, Notes, Visit
from brain.errors import BrainError
from brain.ops.importing import incremental
from brain.settings import PATTERNS, SETTINGS, Settings, compile_patterns, settings_file
from dream.engines import COMMAND, OFFLINE
from sandbox.clients import PROVIDERS
from sandbox.providers import base_url, key_variable

_TABLES = ("sources", "connectors")


def settings() -> Notes:
    remedy = f"Edit {settings_file()}."
    try:
        held = Settings.load()
    except (BrainError, OSError) as error:
        yield Note("fault", str(error), remedy)
        return
    for key in SETTINGS:
        try:
            value = held.value(key)
            if key == PATTERNS:
                compile_patterns(held.texts(key))
        except BrainError as error:
            yield Note("fault", str(error), remedy)
            continue
        if key == "memory" and value and not absolute(str(value)).is_dir():
            yield Note(
                "warning", f"The default memory {value} is not there.", "Run `brain config set memory DIR`."
            )
    for key in _keys(held.table, ""):
        if (spelt := key.lower().replace("-", "_")) not in SETTINGS:
            near = get_close_matches(spelt, SETTINGS, 1)
            advice = f"Did you mean {near[0]}?" if near else "`brain config` lists those that exist."
            yield Note("warning", f"{key} is no setting, and has no effect.", advice)


def _keys(table: Mapping[str, object], prefix: str) -> Iterator[str]:
    for name, value in table.items():
        # In quotes, a name with dots is one key, which no setting is looked up by.
        key = prefix + (f'"{name}"' if "." in name else name)
        if key not in _TABLES:
            yield from _keys(value, f"{key}.") if isinstance(value, Mapping) else [key]


def engine() -> Notes:
    held = Settings.load()
    name = held.text("dream.engine")
    if name in PROVIDERS:
        yield from _model(name, held)
    elif name == COMMAND:
        from dream.engines.making import programs

        for command in programs(held):
            yield from _runnable(command)
    elif name != OFFLINE:
        remedy = "Set dream.engine to offline, anthropic, openai or command."
        yield Note("fault", f"There is no engine {name!r}.", remedy)


def _model(name: str, held: Settings) -> Notes:
    if name == "openai" and not held.text("model.name"):
        yield Note(
            "fault", "No model is named for the openai engine.", "Run `brain config set model.name NAME`."
        )
    variable = key_variable(name, held)
    if command := held.texts("model.key_command"):
        yield from _runnable(command[0])
    elif not base_url(name, held) and not os.environ.get(variable):
        yield Note("fault", f"The {name} engine has no key.", f"Set ${variable}, or model.key_command.")


def _runnable(program: str) -> Notes:
    if not shutil.which(program):
        yield Note(
            "fault", f"The engine needs `{program}`, which cannot be run.", "Install it, or give its path."
        )


def sources(visit: Visit) -> Notes:
    drop = "or drop it with `brain sources remove`."
    for source in incremental.list_sources(visit.git):
        if source.state == "missing":
            yield Note("warning", f"{source.path} is not there.", f"Bring it back, {drop}")
        elif source.state == "paused":
            yield Note("warning", f"The import of {source.path} was undone.", f"Import it again, {drop}")
        elif not os.access(source.path, os.R_OK):
            yield Note("fault", f"{source.path} cannot be read.", f"Give yourself access, {drop}")
