"""Checks of the user's settings, engine, sources, hosts, nightly Dream and file permissions.

No key is read, and no engine, command or connector is run.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from brain.connect.status import connections
from brain.disk import absolute
from brain.doctor.results import DAY, Result, Results, State, Target, age_seconds, repair, truncate_results
from brain.errors import BrainError
from brain.hosts import integrations
from brain.ops.create import is_open_to_others, restrict_to_owner
from brain.ops.importing import incremental
from brain.settings import PATTERNS, SETTINGS, Settings, compile_patterns, settings_file
from brain.store import capture_queue, failures
from brain.store.paths import state_folder
from brain.text.words import counted
from dream import schedule
from dream.engine_names import COMMAND, OFFLINE
from sandbox.clients import PROVIDERS
from sandbox.providers import base_url, key_variable

_FREE_FORM_TABLES = ("sources", "connectors", "background")


def check_settings() -> Results:
    remedy = f"Edit {settings_file()}."
    try:
        settings = Settings.load()
    except (BrainError, OSError) as error:
        yield Result("fault", str(error), remedy)
        return
    for key in SETTINGS:
        try:
            value = settings.value(key)
            if key == PATTERNS:
                compile_patterns(settings.texts(key))
        except BrainError as error:
            yield Result("fault", str(error), remedy)
            continue
        if key == "memory" and value and not absolute(str(value)).is_dir():
            yield Result(
                "warning", f"The default memory {value} is not there.", "Run `brain config set memory DIR`."
            )
    for key in _dotted_keys(settings.table, ""):
        if (normalized := key.lower().replace("-", "_")) not in SETTINGS:
            near = get_close_matches(normalized, SETTINGS, 1)
            advice = f"Did you mean {near[0]}?" if near else "`brain config` lists those that exist."
            yield Result("warning", f"{key} is not a setting, and has no effect.", advice)


def _dotted_keys(table: Mapping[str, object], prefix: str) -> Iterator[str]:
    for name, value in table.items():
        # A quoted name with dots is a single key, so it matches no setting.
        key = prefix + (f'"{name}"' if "." in name else name)
        if key not in _FREE_FORM_TABLES:
            yield from _dotted_keys(value, f"{key}.") if isinstance(value, Mapping) else [key]


def check_engine() -> Results:
    settings = Settings.load()
    name = settings.text("dream.engine")
    if name in PROVIDERS:
        yield from _check_model(name, settings)
    elif name == COMMAND:
        from dream.engines.factory import command_programs

        for command in command_programs(settings):
            yield from _check_program(command)
    elif name != OFFLINE:
        remedy = "Set dream.engine to offline, anthropic, openai or command."
        yield Result("fault", f"There is no engine {name!r}.", remedy)


def _check_model(name: str, settings: Settings) -> Results:
    if name == "openai" and not settings.text("model.name"):
        yield Result(
            "fault", "No model is named for the openai engine.", "Run `brain config set model.name NAME`."
        )
    variable = key_variable(name, settings)
    if command := settings.texts("model.key_command"):
        yield from _check_program(command[0])
    elif not base_url(name, settings) and not os.environ.get(variable):
        yield Result("fault", f"The {name} engine has no key.", f"Set ${variable}, or model.key_command.")


def _check_program(program: str) -> Results:
    if not shutil.which(program):
        yield Result(
            "fault", f"The engine needs `{program}`, which cannot be run.", "Install it, or give its path."
        )


def check_sources(target: Target) -> Results:
    drop = "or drop it with `brain sources remove`."
    for source in incremental.list_sources(target.git):
        if source.state == "missing":
            yield Result("warning", f"{source.path} is not there.", f"Bring it back, {drop}")
        elif source.state == "paused":
            yield Result("warning", f"The import of {source.path} was undone.", f"Import it again, {drop}")
        elif not os.access(source.path, os.R_OK):
            yield Result("fault", f"{source.path} cannot be read.", f"Give yourself access, {drop}")


_MISSED_NIGHTS = 3


def check_hosts(root: Path | None) -> Results:
    for connection in connections():
        if connection.state == "broken":
            yield Result(
                "fault",
                f"{connection.host}: {' '.join(connection.problems)}",
                f"Run `brain connect {connection.host}`.",
            )
        elif connection.state == "connected":
            elsewhere = f" to {connection.memory}" if connection.memory not in (None, str(root)) else ""
            text = f"{connection.host} is connected{elsewhere}. {connection.activity}".strip()
            if connection.untrusted or (connection.hooks and not connection.fired):
                step = integrations()[connection.host].next_step
                yield Result("warning", text, step or "Start a conversation there, and check again.")
            else:
                yield Result("ok", text)
            if connection.plugin and connection.mcp:
                text = f"{connection.host} also has Brain's plugin, which then only lists the skill again."
                yield Result("warning", text, "Uninstall the plugin there.")
    remedy = "Once the cause is gone, `brain hook status --clear` drops this."
    failed = failures.list_recent(root)
    yield from truncate_results(
        (
            Result("warning", f"{failure.time} hook {failure.event}: {failure.reason}", remedy)
            for failure in failed
        ),
        remedy,
    )
    if root and (due := capture_queue.list_due(root)):
        yield Result(
            "warning", f"{counted(len(due), 'conversation')} queued for import.", "Run `brain dream`."
        )


def check_schedule(root: Path) -> Results:
    entries, again = dict(schedule.installed(root)), "Run `brain dream schedule --install` again."
    if not entries:
        yield Result("ok", "No nightly Dream is scheduled.")
    for kind, words in entries.items():
        program = words[words.index("-P") - 1] if "-P" in words else None
        if program is None or not shutil.which(program):
            yield Result(
                "fault", f"The {kind} entry runs {program or 'something'}, which cannot be run.", again
            )
    if len(entries) > 1:
        yield Result("warning", f"Dream is scheduled twice: by {' and '.join(entries)}.", again)
    log = schedule.log_path(root)
    if entries and (days := int(age_seconds(log) // DAY)) >= _MISSED_NIGHTS:
        yield Result("warning", f"The nightly Dream last ran {days} days ago.", f"Read {log}. {again}")


def check_permissions(folders: list[Path], dry_run: bool) -> Results:
    """`folders` are the memory's: its working tree, and its Git folder if that is elsewhere."""
    # Files in the state folder have their own modes, so a readable folder reveals only their names.
    paths: list[tuple[Path, State]] = [
        *((folder, "fault") for folder in folders),
        (settings_file(), "fault"),
        (state_folder(), "warning"),
    ]
    for path, state in paths:
        if path.exists() and is_open_to_others(path):
            problem = f"{path} is open to other users."
            result = repair(dry_run, problem, "restrict it to you", partial(restrict_to_owner, path), state)
            if result.state == "mended" and is_open_to_others(path):
                result = Result(state, problem, "Its file system keeps no modes. Move it to one that does.")
            yield result
