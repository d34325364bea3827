"""Commands that configure Brain and the shell: `config` and `completion`."""

import json
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

import typer

from brain.cli import completion
from brain.cli.output import AsJson, say, show, warn
from brain.cli.workspace import find_memory, open_workspace, shell_access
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
    str, typer.Argument(help="A key that `brain config` lists.", autocompletion=completion.setting_keys)
]


def _current_values(ctx: typer.Context) -> dict[str, Value]:
    settings, path = Settings.load(), find_memory(ctx)
    values = {key: settings.value(key) for key in SETTINGS}
    if path and (path / "brain.toml").is_file():
        values |= asdict(Policy.parse((path / "brain.toml").read_bytes()))
        if hidden := hidden_projects(*shell_access(path)):
            warn("brain: in an agent's shell, list items that name another private project are hidden.")
            return {key: _without_projects(hidden, value) for key, value in values.items()}
    return values


def _without_projects(projects: list[str], value: Value) -> Value:
    if not isinstance(value, list | tuple):
        return value
    return [item for item in value if not any(short_name_key(name) in name_key(item) for name in projects)]


def _checked_key(key: str) -> str:
    if key not in SETTINGS and key not in _POLICY:
        matches = get_close_matches(key, (*SETTINGS, *_POLICY), 1)
        guess = f" Did you mean {matches[0]!r}?" if matches else ""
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
    """Show all settings.

    Example: brain config list
    """
    values, lines = _current_values(ctx), []
    for heading, keys in ((f"# {settings_file()}", SETTINGS), ("# the memory's brain.toml", _POLICY)):
        rows = [f"{key} = {json.dumps(values[key], ensure_ascii=False)}" for key in keys if key in values]
        lines += [heading, *rows] if rows else []
    show(values, as_json, lines)


@config.command()
def get(ctx: typer.Context, key: Key, as_json: AsJson = False) -> None:
    """Show one setting.

    Example: brain config get dream.engine
    """
    value = _current_values(ctx).get(_checked_key(key), _POLICY.get(key))
    show({key: value}, as_json, [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)])


@config.command("set")
def set_value(
    ctx: typer.Context,
    key: Key,
    value: Annotated[
        str,
        typer.Argument(
            help="Text, a number, true or false, or a list as in TOML.",
            autocompletion=completion.setting_values,
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Change a setting.

    Example: brain config set owner "Your Name"
    """
    if _checked_key(key) == "memory":
        store_setting(key, _make_private(value))
    elif key in SETTINGS:
        store_setting(key, parse_value(key, value, SETTINGS[key].default))
        if problem := choice_error(key, value, completion.setting_choices(key)):
            warn(f"warning: {problem}")
    else:
        _set_policy(ctx, key, value)
    show({"set": key}, as_json, ())


@config.command()
def unset(ctx: typer.Context, key: Key, as_json: AsJson = False) -> None:
    """Reset a setting to its default.

    Example: brain config unset dream.engine
    """
    if _checked_key(key) in SETTINGS:
        store_setting(key, None)
    else:
        _set_policy(ctx, key, None)
    show({"unset": key}, as_json, ())


def _set_policy(ctx: typer.Context, key: str, text: str | None) -> None:
    """Set a key of the memory's brain.toml. A `text` of None resets it."""
    if key == "private":
        raise UsageError("To mark a project private, or remove the mark, run `brain project private`.")
    value = _POLICY[key] if text is None else parse_value(key, text, _POLICY[key])
    assert not isinstance(value, list)
    with open_workspace(ctx) as workspace:
        Operations(workspace).set_policy(key, value)


@config.command()
def trust(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Default: the current folder.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Trust a cloned memory, so that commands run inside its folder use it.

    Example: brain config trust ~/work-memory
    """
    path = _make_private(folder)
    store_setting("trusted", [path], append=True)
    show({"trusted": path}, as_json, ())


def _make_private(folder: Path | str) -> str:
    """Restrict a memory to its owner, since a clone gets the umask's permissions. Returns its path."""
    from brain.ops.create import restrict_to_owner

    path = Memory.open(folder).path
    try:
        if restrict_to_owner(path):
            warn(f"brain: {path} was open to other users. Now only you can read it.")
    except OSError as error:
        warn(f"brain: {path} is open to other users, and that could not be changed: {error.strerror}.")
    return str(path)


@app.command("completion")
def print_completion_script(
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"],
        typer.Argument(metavar="SHELL", help="bash, zsh, fish or powershell."),
    ],
) -> None:
    """Print the script that makes Tab complete commands and options.

    Add it to your shell's start-up file. In zsh, it must come after `compinit`.

    Example: brain completion bash >> ~/.bashrc
    Example: brain completion zsh >> ~/.zshrc
    Example: brain completion fish > ~/.config/fish/completions/brain.fish
    Example: brain completion powershell >> $PROFILE
    """
    # Typer's own options for this guess the shell and edit its start-up file without asking.
    from typer._completion_shared import get_completion_script

    # Start with a newline, in case the start-up file does not end with one.
    say("", get_completion_script(prog_name="brain", complete_var="_BRAIN_COMPLETE", shell=shell))
