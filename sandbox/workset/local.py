"""The operations that deliver a memory's files to a working set, on this machine or over HTTP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from brain.errors import NotFoundError
from brain.ops.context.operation import DEFAULT_BUDGET, Budget
from brain.ops.context.tokens import BYTES_PER_TOKEN
from brain.ops.definition import Limits, operation
from brain.ops.workspace import Workspace
from brain.wiki.tree import Tree
from sandbox.exploring.paths import locate, tree_path
from sandbox.workset.delivery import BATCH_TOKENS, START_TOKENS, Delivery, FileVersions, is_deliverable
from sandbox.workset.packing import Packer, starting_files, with_evidence, with_summaries

_MAX_FILE_TOKENS = 8_000_000


@operation("reads")
def start(
    workspace: Workspace,
    budget: Annotated[int, Limits(http=(1, _MAX_FILE_TOKENS))] = START_TOKENS,
    held: FileVersions | None = None,
) -> Delivery:
    """The files that a new working set starts with, in at most `budget` tokens."""
    with workspace.tree() as tree:
        return starting_files(tree, budget, held or {})


@operation("reads")
def fetch(
    workspace: Workspace,
    names: Annotated[Sequence[str], Limits(http=(0, 1000))] = (),
    budget: Annotated[int, Limits(http=(0, _MAX_FILE_TOKENS))] = BATCH_TOKENS,
    held: FileVersions | None = None,
) -> Delivery:
    """Files, folders, pages or sessions, with the sessions that they cite. With no names, a refresh."""
    with workspace.tree() as tree:
        paths_by_name = {name: _resolve(tree, name) for name in names}
        packer = Packer(tree, held or {})
        requested = (path for paths in paths_by_name.values() for path in paths)
        packer.take(with_evidence(tree, requested), budget * BYTES_PER_TOKEN, at_least_one=True)
        missing = [name for name, paths in paths_by_name.items() if packer.withheld.issuperset(paths)]
        return replace(packer.delivery, missing=missing)


@operation("reads", name="recall")
def recall_files(
    workspace: Workspace,
    need: str,
    budget: Budget = DEFAULT_BUDGET,
    held: FileVersions | None = None,
    engine: str | None = None,
    model: str | None = None,
) -> Delivery:
    """The text of a recall, in about `budget` tokens, and the files that support it."""
    from sandbox.recalling import recall

    recalled = recall(workspace, need, budget=budget, engine=engine, model=model)
    with workspace.tree() as tree:
        packer = Packer(tree, held or {})
        packer.take(with_summaries(recalled.files), BATCH_TOKENS * BYTES_PER_TOKEN, at_least_one=True)
        return replace(packer.delivery, text=recalled.text, engine=recalled.engine)


@dataclass(frozen=True, slots=True)
class LocalSource:
    """A `Source` for a memory on this machine."""

    workspace: Workspace
    engine: str | None = None
    model: str | None = None

    def start(self, budget: int, held: FileVersions) -> Delivery:
        return start(self.workspace, budget, held)

    def fetch(self, names: Sequence[str], budget: int, held: FileVersions) -> Delivery:
        return fetch(self.workspace, names, budget, held)

    def recall(self, need: str, budget: int, held: FileVersions) -> Delivery:
        return recall_files(self.workspace, need, budget, held, self.engine, self.model)


def _resolve(tree: Tree, name: str) -> list[str]:
    """The deliverable files that a name refers to. A turn's address refers to its session."""
    try:
        paths = [locate(tree, name)]
    except NotFoundError:
        address, anchor, _ = name.rpartition("#")
        paths = (
            _resolve(tree, address) if anchor and "#" not in address else tree.paths(f"{tree_path(name)}/")
        )
    return list(filter(is_deliverable, paths))
