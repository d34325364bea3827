"""The commands, as Typer knows them. A command's module is imported only when that command is wanted."""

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

from brain.cli.output import report_error, warn
from brain.errors import UsageError

if TYPE_CHECKING:
    from brain.ops.definition import Operation

_MODULES = {
    "starting": ("init",),
    "configuring": ("config",),
    "completing": ("completion",),
    "importing": ("import",),
    "sources": ("sources",),
    "writing": ("remember", "retract", "promote", "undo"),
    "forgetting": ("forget",),
    "syncing": ("sync",),
    "pages": ("page",),
    "projects": ("project",),
    "searching": ("search", "context", "reindex"),
    "reasoning": ("query", "why", "why-not", "what-if", "changes", "timeline"),
    "ruling": ("rules", "vocabulary", "datalog"),
    "reading": ("sessions", "claims", "lint", "log", "diff"),
}
_COMMANDS = {name: f"brain.cli.{module}" for module, names in _MODULES.items() for name in names}
# Commands that are a whole Typer application, as module and name.
_APPS = {
    **{
        name: (f"brain.cli.{name}", "app")
        for name in (
            "ask",
            "connect",
            "demo",
            "doctor",
            "dream",
            "hook",
            "mcp",
            "recall",
            "serve",
            "setup",
            "watch",
        )
    },
    "connector": ("brain.cli.connectors", "app"),
    "disconnect": ("brain.cli.connect", "disconnect_app"),
    "eval": ("brain.cli.evaluation.command", "app"),
    "sandbox": ("brain.cli.working_set", "app"),
    "view": ("brain.cli.viewing", "app"),
}

# In the order in which a newcomer needs them. A command that is not here comes last, under its own heading.
_GROUPS = {
    "Start": ("setup", "demo", "init", "import", "dream", "connect"),
    "Find and read": (
        "search",
        "context",
        "sessions",
        "ask",
        "recall",
        "view",
        "status",
        "claims",
        "log",
        "diff",
    ),
    "Change": ("remember", "retract", "promote", "project", "page", "undo", "forget", "sync"),
    "Reason": ("why", "why-not", "query", "what-if", "timeline", "changes", "rules", "vocabulary", "datalog"),
    "Agents": ("mcp", "sandbox", "serve", "watch", "hook", "disconnect"),
    "Set up": ("config", "sources", "connector", "completion"),
    "Check and mend": ("doctor", "lint", "reindex", "eval"),
}
_HEADINGS = {name: heading for heading, names in _GROUPS.items() for name in names}


class _Context(typer.Context):
    def get_help(self) -> str:
        from brain.cli import manual

        return manual.for_terminal(manual.entry(self))


def _name_memory(ctx: typer.Context, param: object, memory: Path | None) -> None:
    if memory:
        ctx.find_root().obj = memory


def _is_completing() -> bool:
    return bool(os.environ.get("_BRAIN_COMPLETE"))


def _adopt(command: Any, memory_option: Any) -> None:
    """Give a command, wherever it comes from, the program's help, and `--memory` after its name too."""
    command.context_class = _Context
    command.params = [each for each in command.params if not each.name.endswith("_completion")]
    if not any("--memory" in each.opts for each in command.params):
        option = copy.copy(memory_option)
        option.name, option.callback = "_memory", _name_memory
        option.hidden, option.expose_value = True, False
        command.params.append(option)
    if _is_completing():
        from brain.cli.offering import offer_search_choices

        for each in command.params:
            offer_search_choices(each)
    for each in getattr(command, "commands", {}).values():
        _adopt(each, memory_option)


@functools.cache
def _commands_of(module: str) -> Any:
    return get_group(import_module(module).app).commands


def _derived() -> dict[str, "Operation[..., object]"]:
    """The operations whose commands are built from their signatures, by command name."""
    from brain.operations import offered_by

    return {operation.name.replace("_", "-"): operation for operation in offered_by("cli")}


class _LazyGroup(TyperGroup):
    context_class = _Context

    def list_commands(self, ctx: Any) -> list[str]:
        present = [*_COMMANDS, *_APPS, *_derived()]
        return [name for name in dict.fromkeys((*_HEADINGS, *present)) if name in present]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            if cmd_name in _COMMANDS:
                command = _commands_of(_COMMANDS[cmd_name])[cmd_name]
            elif cmd_name in _APPS:
                module, name = _APPS[cmd_name]
                command = get_command(getattr(import_module(module), name))
            elif operation := _derived().get(cmd_name):
                from brain.cli.derived import app_for

                command = get_command(app_for(operation))
            else:
                return None
            command.name = cmd_name
            command.rich_help_panel = _HEADINGS.get(cmd_name, command.rich_help_panel)
            _adopt(command, next(each for each in self.params if each.name == "memory"))
            self.commands[cmd_name] = command
        return self.commands[cmd_name]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Typer suggests only among commands that are already loaded."""
        if self.get_command(ctx, args[0]) is None and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for near in get_close_matches(args[0], self.list_commands(ctx), 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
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
            help="The memory, for any command. Else $BRAIN_MEMORY, the one you are in, or your default.",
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
    """For looking at the commands without running one."""
    command = get_command(app)
    return _Context(command, info_name="brain", **command.context_settings)


def _complete() -> NoReturn:
    """A warning or an error would land in the middle of the line being typed, so a failure offers nothing."""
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
        # Given the arguments, Typer does not expand `*` and `%NAME%` in a user's text on Windows.
        status = get_command(app).main(arguments, prog_name="brain", standalone_mode=False)
    except exceptions.NoArgsIsHelpError as error:
        typer.echo(error.message)
        status = 2
    except exceptions.ClickException as error:
        _explain(error, "--json" in arguments)
        status = error.exit_code
    except typer.Abort as error:
        # Typer turns Ctrl-C at a question, and an EOFError from anywhere, into this.
        if cause := error.__cause__:
            raise cause from None
        warn("brain: stopped.")
        status = 130 if isinstance(error.__context__, KeyboardInterrupt) else 1
    sys.exit(status if isinstance(status, int) else 0)


def _explain(error: exceptions.ClickException, as_json: bool) -> None:
    from brain.cli import manual

    report_error(UsageError(" ".join(error.format_message().split())), as_json=as_json)
    if ctx := getattr(error, "ctx", None):
        warn(f"Usage: {manual.usage(ctx)}", f"For options and examples: {ctx.command_path} --help")
    else:
        warn("For options and examples, add --help.")
