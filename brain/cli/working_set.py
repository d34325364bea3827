"""`brain sandbox`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import fast_paths
from brain.cli.options import TokenFile, token_from
from brain.cli.output import AsJson, show, warn
from brain.cli.scoping import AllProjects, Project
from brain.disk import absolute
from brain.errors import NotFoundError
from brain.ops.copy_registry import Origin
from brain.text.words import counted
from sandbox.workset import opening
from sandbox.workset.delivery import BATCH_TOKENS, START_TOKENS
from sandbox.workset.folder import Folder, Update

app = typer.Typer(add_completion=False, no_args_is_help=True)

_LISTED = 40

Budget = Annotated[
    int, typer.Option(min=1, metavar="TOKENS", help="The most to bring. A token is four bytes.")
]


@app.callback()
def _sandbox() -> None:
    """Keep part of a memory as plain files, for an agent with a shell."""


@app.command()
def init(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    budget: Budget = START_TOKENS,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Take it from `brain serve`, not from a local memory.")
    ] = None,
    token_file: TokenFile = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Lay down a working set: the index, and the most useful pages, notes and summaries.

    Example: brain sandbox init working-set
    """
    if server:
        origin = Origin(
            str(absolute(folder)),
            server=server,
            token=token_from(token_file),
            project=project,
            all_projects=all_projects,
        )
    else:
        origin = fast_paths.local_origin(folder, ctx.find_root().obj, project, all_projects)
    fast_paths.run_sandbox_init(origin, budget, as_json)


@app.command()
def fetch(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="Pages' names, sessions' ids, files or folders.")
    ],
    budget: Budget = BATCH_TOKENS,
    as_json: AsJson = False,
) -> None:
    """Bring files into the working set that you are in, with the sessions that they cite.

    Example: brain sandbox fetch northwind
    """
    update = _exchange(Path.cwd(), names, budget)
    if update.missing and not update.files:
        raise NotFoundError(_not_there(update.missing))
    if update.missing:
        warn(f"warning: {_not_there(update.missing)}")
    show(update, as_json, file_lines(update))


@app.command()
def refresh(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Default: the one you are in.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Update a working set's files, and remove those that the memory no longer has.

    Example: brain sandbox refresh working-set
    """
    update = _exchange(folder, (), 0)
    changed = f"Updated {counted(len(update.updated), 'file')} and removed {len(update.removed):,}."
    show(update, as_json, [changed if update.updated or update.removed else "It is up to date."])


def _exchange(start: Path, names: Sequence[str], budget: int) -> Update:
    origin = opening.origin_at(absolute(start))
    root = Path(origin.folder)
    meant = [_from_root(root, name) for name in names]
    with opening.source_of(origin) as source:
        return Folder(root).exchange(lambda held: source.fetch(meant, budget, held))


def _from_root(root: Path, name: str) -> str:
    """A shell gives a place in the working set by its full path, or from the folder that one is in."""
    path = Path(name)
    if name == "." or path.is_absolute() or path.parts[:1] == ("..",):
        place, top = path.resolve(), root.resolve()
        if top in place.parents:
            return place.relative_to(top).as_posix()
    return name


def _not_there(names: Sequence[str]) -> str:
    return f"The memory has no page, session or file {' or '.join(map(repr, names))}. Try `brain recall`."


def file_lines(update: Update) -> Iterator[str]:
    """The files that are new. A summary lies beside its transcript, and is not listed with it."""
    files, added = set(update.files), set(update.added)
    shown = [
        path
        for path in update.files
        if path in added
        and not (path.endswith("/summary.md") and path.replace("/summary.md", "/transcript.md") in files)
    ]
    yield from shown[:_LISTED]
    if len(shown) > _LISTED:
        yield f"… and {len(shown) - _LISTED:,} more."
    if held := len(files - added):
        yield f"{counted(held, 'file')} here already."
    if update.left:
        yield f"{counted(len(update.left), 'more file')} did not fit. Run it again for the next batch."
