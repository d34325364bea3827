"""The Typer application: its global options, lazy loading of commands, and usage errors."""

import contextlib
import copy
import functools
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer._click import exceptions
from typer.core import TyperGroup
from typer.main import get_command, get_group

from brain.cli.commands import COMMANDS
from brain.cli.output import report_error, warn
from brain.errors import UsageError

if TYPE_CHECKING:
    from brain.ops.definition import Operation

_HEADINGS = {name: heading for heading, group in COMMANDS.items() for name in group}
_MODULES = {name: module for group in COMMANDS.values() for name, module in group.items() if module}


class _Context(typer.Context):
    def get_help(self) -> str:
        from brain.cli import help_text

        return help_text.for_terminal(help_text.entry(self))


def _store_memory_option(ctx: typer.Context, param: object, memory: Path | None) -> None:
    if memory:
        _refuse_redirection(ctx, memory)
        ctx.find_root().obj = memory


def _refuse_redirection(ctx: typer.Context, memory: Path) -> None:
    """A host allows some commands by their first words, so a later word must not change their memory."""
    from brain.cli.workspace import find_memory, is_agents_shell
    from brain.disk import absolute

    if is_agents_shell():
        from brain.connect.permissions import READING_COMMANDS

        if ctx.info_name in READING_COMMANDS and find_memory(ctx) not in (None, absolute(memory)):
            raise typer.BadParameter(
                f"an agent names another memory first: brain --memory DIR {ctx.info_name}"
            )


def _is_completing() -> bool:
    return bool(os.environ.get("_BRAIN_COMPLETE"))


def _add_shared_behaviour(command: Any, memory_option: Any) -> None:
    """Give a command and its subcommands Brain's help format, a hidden `--memory`, and Tab completion."""
    command.context_class = _Context
    command.params = [param for param in command.params if not param.name.endswith("_completion")]
    if not any("--memory" in param.opts for param in command.params):
        option = copy.copy(memory_option)
        option.name, option.callback = "_memory", _store_memory_option
        option.hidden, option.expose_value = True, False
        command.params.append(option)
    if _is_completing():
        from brain.cli.completion import offer_search_choices

        for param in command.params:
            offer_search_choices(param)
    for subcommand in getattr(command, "commands", {}).values():
        _add_shared_behaviour(subcommand, memory_option)


@functools.cache
def _commands_of(module: str) -> Any:
    """A module's commands by name. An `app` that has a name is itself one command, such as `dream`."""
    module_app = import_module(f"brain.cli.commands.{module}").app
    group = get_group(module_app)
    return {group.name: group} if group.name else group.commands


def _derived_commands() -> dict[str, "Operation[..., object]"]:
    """The operations whose commands are built from their signatures, by command name."""
    from brain.operations import offered_by

    return {operation.name.replace("_", "-"): operation for operation in offered_by("cli")}


class _LazyGroup(TyperGroup):
    """Imports a command's module only when that command is run or listed."""

    context_class = _Context

    def list_commands(self, ctx: Any) -> list[str]:
        present = [*_MODULES, *_derived_commands()]
        return [name for name in dict.fromkeys((*_HEADINGS, *present)) if name in present]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            if cmd_name in _MODULES:
                command = _commands_of(_MODULES[cmd_name])[cmd_name]
            elif operation := _derived_commands().get(cmd_name):
                from brain.cli.derived import app_for

                command = get_command(app_for(operation))
            else:
                return None
            command.name = cmd_name
            command.rich_help_panel = _HEADINGS.get(cmd_name, command.rich_help_panel)
            _add_shared_behaviour(command, next(param for param in self.params if param.name == "memory"))
            self.commands[cmd_name] = command
        return self.commands[cmd_name]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Suggest a similar command. Typer's own suggestions cover only the commands already loaded."""
        if self.get_command(ctx, args[0]) is None and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for match in get_close_matches(args[0], self.list_commands(ctx), 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {match!r}?")
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(ctx: typer.Context, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import version

        typer.echo(f"brain {version('brain-memory')}")
        raise typer.Exit


@app.callback()
def _options(
    ctx: typer.Context,
    memory: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The memory to use. Default: $BRAIN_MEMORY, the one you are in, or the setting memory.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Long-term memory for AI agents, as a Git-versioned Markdown wiki.

    New here? Run `brain demo`. Every command explains itself with --help or -h.

    Example: brain init --owner "Your Name"
    Example: brain import --discover
    Example: brain dream
    Example: brain search "why did we drop redis"
    """
    ctx.obj = memory


def root_context() -> typer.Context:
    """A context for inspecting the commands without running one."""
    command = get_command(app)
    return _Context(command, info_name="brain", **command.context_settings)


def _complete() -> NoReturn:
    """Answer the shell's Tab request. Errors are hidden, since they would garble the line being typed."""
    from typer._completion_classes import completion_init

    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(Exception):
        completion_init()
        get_command(app).main([], prog_name="brain", standalone_mode=False)
    sys.exit(1)


def run(arguments: Sequence[str]) -> NoReturn:
    if _is_completing():
        _complete()
    if arguments and arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        # With explicit arguments, Typer does not expand `*` and `%NAME%` in a user's text on Windows.
        status = get_command(app).main(arguments, prog_name="brain", standalone_mode=False)
    except exceptions.NoArgsIsHelpError as error:
        typer.echo(error.message)
        status = 2
    except exceptions.ClickException as error:
        _report_usage_error(error, "--json" in arguments)
        status = error.exit_code
    except typer.Abort as error:
        # Typer turns Ctrl-C at a prompt, and any EOFError, into Abort.
        if cause := error.__cause__:
            raise cause from None
        warn("brain: stopped.")
        status = 130 if isinstance(error.__context__, KeyboardInterrupt) else 1
    sys.exit(status if isinstance(status, int) else 0)


def _report_usage_error(error: exceptions.ClickException, as_json: bool) -> None:
    from brain.cli import help_text

    report_error(UsageError(" ".join(error.format_message().split())), as_json=as_json)
    if ctx := getattr(error, "ctx", None):
        warn(f"Usage: {help_text.usage(ctx)}", f"For options and examples: {ctx.command_path} --help")
    else:
        warn("For options and examples, add --help.")
