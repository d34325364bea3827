"""The commands, as Typer knows them. A command's module is imported only when that command is wanted."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command, get_group

_MODULES = {
    "setup": ("init", "config"),
    "importing": ("import", "sources"),
    "writing": ("remember", "retract", "undo"),
    "forgetting": ("forget",),
    "syncing": ("sync",),
    "pages": ("page",),
    "searching": ("search", "context", "reindex"),
    "reasoning": ("query", "why", "why-not", "what-if", "changes", "timeline"),
    "ruling": ("rules", "vocabulary", "datalog"),
    "reading": ("status", "claims", "lint", "log", "diff"),
}
_COMMANDS = {name: f"brain.cli.{module}" for module, names in _MODULES.items() for name in names}


def _added_commands() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="brain.commands")}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*_COMMANDS, *_added_commands()]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in _COMMANDS:
            return get_group(import_module(_COMMANDS[cmd_name]).app).commands[cmd_name]
        entry = _added_commands().get(cmd_name)
        if entry is None:
            return None
        command = get_command(entry.load())
        command.name = cmd_name
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Typer suggests only among commands that are already loaded."""
        if args[0] not in _COMMANDS and args[0] not in (names := self.list_commands(ctx)):
            from difflib import get_close_matches

            for near in get_close_matches(args[0], names, 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"brain {version('brain-memory')}")
        raise typer.Exit


@app.callback()
def _options(
    ctx: typer.Context,
    memory: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The memory. Else $BRAIN_MEMORY, the one you are in, or your default."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Long-term memory for AI agents, as a Git-versioned Markdown wiki.

    Start with `brain demo`, or with `brain init`, `brain import PATH` and `brain dream`.
    """
    ctx.obj = memory
