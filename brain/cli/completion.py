"""Values for shell completion. Outside an agent's shell no memory is opened, so Tab never waits or writes."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from brain.cli.workspace import is_agents_shell, open_workspace_at, resolve_memory
from brain.formats import layout
from brain.formats.policy import Policy
from brain.progress import silent
from brain.settings import SETTINGS

# Bash inserts a completion unquoted, so only names that need no quotes are offered.
_SHELL_SAFE = re.compile(r"\w[\w.-]*")


def setting_keys() -> list[str]:
    return [*SETTINGS, *asdict(Policy())]


def setting_choices(key: str) -> list[str]:
    """A setting's allowed values, or an empty list if any value is allowed."""
    from brain.hosts import presets

    return list(presets() if key == "command.preset" else SETTINGS[key].choices)


def setting_values(ctx: typer.Context) -> list[str]:
    key = ctx.params.get("key") or ""
    if key in SETTINGS:
        return setting_choices(key)
    return ["true", "false"] if isinstance(asdict(Policy()).get(key), bool) else []


def engines() -> list[str]:
    return list(SETTINGS["dream.engine"].choices)


def page_names(ctx: typer.Context) -> list[str]:
    return _stems(Path(path) for path in _files(ctx, "knowledge/**/*.md") if layout.is_page(path))


def rule_names(ctx: typer.Context) -> list[str]:
    return _stems(map(Path, _files(ctx, "knowledge/rules/*.dl")))


def _files(ctx: typer.Context, pattern: str) -> list[str]:
    program = ctx.find_root()
    root = resolve_memory(program.obj or program.params.get("memory"))
    paths = [file.relative_to(root).as_posix() for file in root.glob(pattern)] if root else []
    if not (paths and is_agents_shell()):
        return paths
    # File names can reveal other projects, so an agent is offered only the files in its scope.
    with open_workspace_at(root, silent) as workspace, workspace.tree() as tree:
        return sorted(set(paths).intersection(tree.paths("knowledge/")))


def _stems(files: Iterable[Path]) -> list[str]:
    return sorted({file.stem for file in files if _SHELL_SAFE.fullmatch(file.stem)})


def offer_search_choices(option: Any) -> None:
    """Complete `--in` and `--mode`, which take the same values in every command."""
    from typer._click.shell_completion import CompletionItem

    from brain.search.request import AREAS, MODES

    if choices := {"AREA": AREAS, "MODE": MODES}.get(option.metavar):
        option.shell_complete = lambda ctx, typed: [
            CompletionItem(choice) for choice in choices if choice.startswith(typed)
        ]
