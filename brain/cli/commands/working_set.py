"""Commands that copy part of a memory into a working set: `sandbox` and `recall`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import fast_paths
from brain.cli.options import (
    AllProjects,
    Engine,
    ModelName,
    Project,
    TokenFile,
    read_token,
    warn_of_unknown_engine,
)
from brain.cli.output import AsJson, show, warn
from brain.cli.workspace import agent_view, explicit_memory, open_workspace, warn_of_matches_elsewhere
from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.operations import Operations
from brain.ops import copy_registry
from brain.ops.context.operation import DEFAULT_BUDGET
from brain.ops.copy_registry import CopyOrigin
from brain.text.own_output import mark
from brain.text.words import counted
from sandbox.workset import client
from sandbox.workset.client import Folder, Update
from sandbox.workset.delivery import BATCH_TOKENS, START_TOKENS

app = typer.Typer()
sandbox_app = typer.Typer(
    no_args_is_help=True,
    help="Copy part of a memory into a folder (a working set), for an agent with a shell.",
)
app.add_typer(sandbox_app, name="sandbox")

_FILES_SHOWN = 40

Budget = Annotated[int, typer.Option(min=1, metavar="TOKENS", help="The size limit. A token is four bytes.")]


@sandbox_app.command()
def init(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    budget: Budget = START_TOKENS,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Copy from a `brain serve` server, not a local memory.")
    ] = None,
    token_file: TokenFile = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Create a working set: the index, and the most useful pages, notes and summaries.

    Example: brain sandbox init working-set
    """
    if server:
        origin = CopyOrigin(
            str(absolute(folder)),
            server=server,
            token=read_token(token_file),
            project=project,
            all_projects=all_projects,
        )
    else:
        origin = fast_paths.local_origin(folder, ctx.find_root().obj, project, all_projects)
    fast_paths.run_sandbox_init(origin, budget, as_json)


@sandbox_app.command()
def fetch(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="Page names, session ids, files or folders.")
    ],
    budget: Budget = BATCH_TOKENS,
    as_json: AsJson = False,
) -> None:
    """Copy files into the current working set, with the sessions that they cite.

    Example: brain sandbox fetch northwind
    """
    update = _exchange(Path.cwd(), names, budget)
    if update.missing and not update.files:
        raise NotFoundError(_not_found_message(update.missing))
    if update.missing:
        warn(f"warning: {_not_found_message(update.missing)}")
    show(update, as_json, _file_lines(update))


@sandbox_app.command()
def refresh(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Default: the current one.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Update a working set's files, and remove those that the memory no longer has.

    Example: brain sandbox refresh working-set
    """
    update = _exchange(folder, (), 0)
    changed = f"Updated {counted(len(update.updated), 'file')} and removed {len(update.removed):,}."
    show(update, as_json, [changed if update.updated or update.removed else "It is up to date."])


def _exchange(start: Path, names: Sequence[str], budget: int) -> Update:
    origin = client.origin_at(absolute(start))
    root = Path(origin.folder)
    relative_names = [_relative_to_root(root, name) for name in names]
    with client.source_of(origin) as source:
        return Folder(root).exchange(lambda held: source.fetch(relative_names, budget, held))


def _relative_to_root(root: Path, name: str) -> str:
    """Convert an absolute path, `.` or `../x` inside the working set to a path from its root."""
    path = Path(name)
    if name == "." or path.is_absolute() or path.parts[:1] == ("..",):
        target, resolved_root = path.resolve(), root.resolve()
        if resolved_root in target.parents:
            return target.relative_to(resolved_root).as_posix()
    return name


def _not_found_message(names: Sequence[str]) -> str:
    return f"The memory has no page, session or file {' or '.join(map(repr, names))}. Try `brain recall`."


def _file_lines(update: Update) -> Iterator[str]:
    """List the new files. A summary is left out if its transcript is listed."""
    files, added = set(update.files), set(update.added)
    shown = [
        path
        for path in update.files
        if path in added
        and not (path.endswith("/summary.md") and path.replace("/summary.md", "/transcript.md") in files)
    ]
    yield from shown[:_FILES_SHOWN]
    if len(shown) > _FILES_SHOWN:
        yield f"… and {len(shown) - _FILES_SHOWN:,} more."
    if existing := len(files - added):
        yield f"{counted(existing, 'file')} here already."
    if update.left:
        yield f"{counted(len(update.left), 'more file')} did not fit. Run it again for the next batch."


@app.command()
def recall(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="NEED...", help="What you need to know.")],
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="How much evidence to gather.")
    ] = DEFAULT_BUDGET,
    into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The working set. Default: the current one.")
    ] = None,
    engine: Engine = None,
    model: ModelName = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Search the memory, print a report with citations, and copy the files into the working set.

    Example: brain recall "how the release is signed"
    """
    need = " ".join(words)
    if into or _uses_working_set(ctx):
        if project is not None or all_projects:
            raise UsageError(
                "A working set is tied to its own project. To change it, run `brain sandbox init`."
            )
        origin = client.origin_at(absolute(into or "."))
        with client.source_of(origin, engine, model) as source:
            update = Folder(Path(origin.folder)).exchange(lambda held: source.recall(need, budget, held))
        show(update, as_json, _recall_lines(update.text, update.folder, list(_file_lines(update))))
        return
    warn_of_unknown_engine(engine)
    with open_workspace(ctx) as workspace:
        view = agent_view(workspace, project, all_projects)
        report = Operations(view).recall(need, budget=budget, engine=engine, model=model)
        warn_of_matches_elsewhere(view, need)
    result = {
        "text": report.text,
        "files": report.files,
        "engine": report.engine,
        "folder": str(workspace.root),
    }
    show(result, as_json, _recall_lines(report.text, str(workspace.root), list(report.files)))


def _uses_working_set(ctx: typer.Context) -> bool:
    """Whether the current folder is in a working set. False if --memory names another memory than its own."""
    folder, memory = copy_registry.enclosing_working_set(absolute(".")), explicit_memory(ctx)
    origin = copy_registry.origin_of(folder) if folder else None
    return folder is not None and (memory is None or (origin is not None and origin.memory == str(memory)))


def _recall_lines(text: str, folder: str, files: list[str]) -> list[str]:
    return [text, mark("\n".join((f"Files, in {folder}:", *files)))] if files else [text]
