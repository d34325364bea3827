"""Running `brain sandbox init` without Typer, which takes longer to load than a working set does to make."""

from collections.abc import Sequence
from pathlib import Path

from brain.cli.locating import open_named, scoped
from brain.cli.output import show
from brain.disk import absolute
from brain.formats.scope import Audience
from brain.memory import handles_of
from brain.ops.working_sets import Origin, origin_of
from brain.text.words import counted
from sandbox.workset import opening
from sandbox.workset.delivery import START_TOKENS


def run_quickly(arguments: Sequence[str]) -> bool:
    """False for any but the plainest command line, which is then left to Typer."""
    memory, rest = (arguments[1], arguments[2:]) if arguments[0] == "--memory" else (None, arguments)
    match rest:
        case ["sandbox", "init", folder, *flags] if folder[:1] not in "-" and flags in ([], ["--json"]):
            run(local_origin(folder, memory), START_TOKENS, bool(flags))
            return True
    return False


def local_origin(
    folder: Path | str, memory: Path | str | None, project: str | None = None, all_projects: bool = False
) -> Origin:
    """A working set that is made again keeps its project, unless another is named."""
    with open_named(memory) as opened:
        earlier = origin_of(absolute(folder))
        if project is None and earlier and earlier.project and not handles_of(opened).audience:
            audience = earlier.audience._replace(all_projects=all_projects or earlier.all_projects)
        else:
            audience = handles_of(scoped(opened, project, all_projects)).audience or Audience(None)
    return Origin(str(absolute(folder)), str(opened.path), None, None, *audience)


def run(origin: Origin, budget: int, as_json: bool) -> None:
    update = opening.create(origin, budget)
    size = f"{counted(update.held, 'file')}, {update.bytes / 1000:,.0f} kB"
    show(update, as_json, [f"{update.folder} holds {size}. Point your agent at its AGENTS.md."])
