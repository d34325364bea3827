"""Running `brain sandbox init` without Typer, which takes longer to load than a working set does to make."""

from collections.abc import Sequence

from brain.cli.locating import require_named
from brain.cli.output import show
from brain.disk import absolute
from brain.ops.working_sets import Origin
from brain.text.words import counted
from sandbox.workset import opening
from sandbox.workset.delivery import START_TOKENS


def run_quickly(arguments: Sequence[str]) -> bool:
    """False for any but the plainest command line, which is then left to Typer."""
    memory, rest = (arguments[1], arguments[2:]) if arguments[0] == "--memory" else (None, arguments)
    match rest:
        case ["sandbox", "init", folder, *flags] if folder[:1] not in "-" and flags in ([], ["--json"]):
            run(Origin(str(absolute(folder)), str(require_named(memory))), START_TOKENS, bool(flags))
            return True
    return False


def run(origin: Origin, budget: int, as_json: bool) -> None:
    update = opening.create(origin, budget)
    size = f"{counted(update.held, 'file')}, {update.bytes / 1000:,.0f} kB"
    show(update, as_json, [f"{update.folder} holds {size}. Point your agent at its AGENTS.md."])
