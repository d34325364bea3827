"""`brain recall`."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.locating import hint_at_others, named_memory, open_workspace, scoped
from brain.cli.options import Engine, ModelName, warn_of_unknown_engine
from brain.cli.output import AsJson, show
from brain.cli.scoping import AllProjects, Project
from brain.cli.working_set import file_lines
from brain.disk import absolute
from brain.errors import UsageError
from brain.operations import Operations
from brain.ops import copy_registry
from brain.ops.context.operation import DEFAULT_BUDGET
from brain.text.own_output import mark
from sandbox.workset import opening
from sandbox.workset.folder import Folder

app = typer.Typer(add_completion=False)


@app.command()
def recall(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="NEED...", help="What you need to know.")],
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="How much evidence to gather.")
    ] = DEFAULT_BUDGET,
    into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The working set. Default: the one you are in.")
    ] = None,
    engine: Engine = None,
    model: ModelName = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Search the memory, report with citations, and bring the files into the working set.

    Example: brain recall "how the release is signed"
    """
    need = " ".join(words)
    if into or _means_working_set(ctx):
        if project is not None or all_projects:
            raise UsageError(
                "A working set keeps to its own project. Choose another with `brain sandbox init`."
            )
        origin = opening.origin_at(absolute(into or "."))
        with opening.source_of(origin, engine, model) as source:
            update = Folder(Path(origin.folder)).exchange(lambda held: source.recall(need, budget, held))
        show(update, as_json, _lines(update.text, update.folder, list(file_lines(update))))
        return
    warn_of_unknown_engine(engine)
    with open_workspace(ctx) as workspace:
        given = scoped(workspace, project, all_projects)
        found = Operations(given).recall(need, budget=budget, engine=engine, model=model)
        hint_at_others(given, need)
    result = {"text": found.text, "files": found.files, "engine": found.engine, "folder": str(workspace.root)}
    show(result, as_json, _lines(found.text, str(workspace.root), list(found.files)))


def _means_working_set(ctx: typer.Context) -> bool:
    """Not if another memory was named: its files must not mix with those of this one."""
    folder, named = copy_registry.enclosing(absolute(".")), named_memory(ctx)
    origin = copy_registry.origin_of(folder) if folder else None
    return folder is not None and (named is None or (origin is not None and origin.memory == str(named)))


def _lines(text: str, folder: str, files: list[str]) -> list[str]:
    return [text, mark("\n".join((f"Files, in {folder}:", *files)))] if files else [text]
