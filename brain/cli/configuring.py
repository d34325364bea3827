"""`brain config`."""

import json
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.locating import find_memory, open_workspace, shell_access
from brain.cli.output import AsJson, show, warn
from brain.errors import UsageError
from brain.formats.layout import name_key
from brain.formats.policy import Policy
from brain.formats.scope import short_name_key
from brain.memory import Memory
from brain.operations import Operations
from brain.ops.access import hidden_projects
from brain.settings import SETTINGS, Settings, Value, choice_error, parse_value, settings_file, store_setting

app = typer.Typer()
config = typer.Typer()
app.add_typer(config, name="config")

_POLICY: dict[str, Value] = asdict(Policy())

Key = Annotated[
    str, typer.Argument(help="A key that `brain config` lists.", autocompletion=offering.setting_keys)
]


def _values(ctx: typer.Context) -> dict[str, Value]:
    settings, path = Settings.load(), find_memory(ctx)
    values = {key: settings.value(key) for key in SETTINGS}
    if path and (path / "brain.toml").is_file():
        values |= asdict(Policy.parse((path / "brain.toml").read_bytes()))
        if hidden := hidden_projects(*shell_access(path)):
            warn("brain: in an agent's shell, lists leave out what names another private project.")
            return {key: _without(hidden, value) for key, value in values.items()}
    return values


def _without(projects: list[str], value: Value) -> Value:
    if not isinstance(value, list | tuple):
        return value
    return [each for each in value if not any(short_name_key(name) in name_key(each) for name in projects)]


def _known(key: str) -> str:
    if key not in SETTINGS and key not in _POLICY:
        near = get_close_matches(key, (*SETTINGS, *_POLICY), 1)
        guess = f" Did you mean {near[0]!r}?" if near else ""
        raise UsageError(f"There is no setting {key!r}.{guess} `brain config` lists them.")
    return key


@config.callback(invoke_without_command=True)
def _config(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show or change your settings and the memory's policy.

    Example: brain config
    Example: brain config set dream.engine anthropic
    """
    if ctx.invoked_subcommand is None:
        list_values(ctx, as_json)


@config.command("list")
def list_values(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show every value.

    Example: brain config list
    """
    values, lines = _values(ctx), []
    for heading, keys in ((f"# {settings_file()}", SETTINGS), ("# the memory's brain.toml", _POLICY)):
        found = [f"{key} = {json.dumps(values[key], ensure_ascii=False)}" for key in keys if key in values]
        lines += [heading, *found] if found else []
    show(values, as_json, lines)


@config.command()
def get(ctx: typer.Context, key: Key, as_json: AsJson = False) -> None:
    """Show one value.

    Example: brain config get dream.engine
    """
    value = _values(ctx).get(_known(key), _POLICY.get(key))
    show({key: value}, as_json, [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)])


@config.command("set")
def set_value(
    ctx: typer.Context,
    key: Key,
    value: Annotated[
        str,
        typer.Argument(
            help="Text, a number, true or false, or a list as in TOML.",
            autocompletion=offering.setting_values,
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Change a value.

    Example: brain config set owner "Your Name"
    """
    if _known(key) == "memory":
        store_setting(key, _adopted(value))
    elif key in SETTINGS:
        store_setting(key, parse_value(key, value, SETTINGS[key].default))
        if fault := choice_error(key, value, offering.setting_choices(key)):
            warn(f"warning: {fault}")
    else:
        _set_policy(ctx, key, value)
    show({"set": key}, as_json, ())


@config.command()
def unset(ctx: typer.Context, key: Key, as_json: AsJson = False) -> None:
    """Put a value back to its default.

    Example: brain config unset dream.engine
    """
    if _known(key) in SETTINGS:
        store_setting(key, None)
    else:
        _set_policy(ctx, key, None)
    show({"unset": key}, as_json, ())


def _set_policy(ctx: typer.Context, key: str, text: str | None) -> None:
    """With no text, the default."""
    if key == "private":
        raise UsageError("To mark a project private, or remove the mark, run `brain project private`.")
    value = _POLICY[key] if text is None else parse_value(key, text, _POLICY[key])
    assert not isinstance(value, list)
    with open_workspace(ctx) as workspace:
        Operations(workspace).set_policy(key, value)


@config.command()
def trust(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Default: the one you are in.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Use a memory that you cloned whenever you work inside it.

    Example: brain config trust ~/work-memory
    """
    path = _adopted(folder)
    store_setting("trusted", [path], append=True)
    show({"trusted": path}, as_json, ())


def _adopted(folder: Path | str) -> str:
    """Git gives a clone whatever access the umask allows."""
    from brain.ops.create import restrict_to_owner

    path = Memory.open(folder).path
    try:
        if restrict_to_owner(path):
            warn(f"brain: {path} was open to other users, and is now yours alone.")
    except OSError as error:
        warn(f"brain: {path} is open to other users, and that could not be changed: {error.strerror}.")
    return str(path)
