"""A memory on this machine as a working set's source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from brain.errors import NotFoundError
from brain.memory import Memory, handles_of
from brain.ops.tokens import BYTES_A_TOKEN
from brain.wiki.tree import Tree
from sandbox.exploring.naming import inside, locate
from sandbox.workset import choosing
from sandbox.workset.delivery import BATCH_TOKENS, Delivery, Held, is_deliverable
from sandbox.workset.packing import Packer, starting_map


@dataclass(frozen=True, slots=True)
class LocalSource:
    memory: Memory
    engine: str | None = None
    model: str | None = None

    def start(self, budget: int, held: Held) -> Delivery:
        with handles_of(self.memory).tree() as tree:
            return starting_map(tree, budget, held)

    def fetch(self, names: Sequence[str], budget: int, held: Held) -> Delivery:
        with handles_of(self.memory).tree() as tree:
            meant = {name: _meant(tree, name) for name in names}
            packer = Packer(tree, held)
            asked = (path for paths in meant.values() for path in paths)
            packer.take(choosing.with_evidence(tree, asked), budget * BYTES_A_TOKEN, at_least_one=True)
            missing = [name for name, paths in meant.items() if packer.withheld.issuperset(paths)]
            return replace(packer.delivery, missing=missing)

    def recall(self, need: str, budget: int, held: Held) -> Delivery:
        from sandbox.recalling import recall

        recalled = recall(self.memory, need, budget=budget, engine=self.engine, model=self.model)
        with handles_of(self.memory).tree() as tree:
            packer = Packer(tree, held)
            packer.take(
                choosing.with_summaries(recalled.files), BATCH_TOKENS * BYTES_A_TOKEN, at_least_one=True
            )
            return replace(packer.delivery, text=recalled.text, engine=recalled.engine)


def _meant(tree: Tree, name: str) -> list[str]:
    """A turn's address means its session."""
    try:
        paths = [locate(tree, name)]
    except NotFoundError:
        address, anchor, _ = name.rpartition("#")
        paths = _meant(tree, address) if anchor and "#" not in address else tree.paths(f"{inside(name)}/")
    return list(filter(is_deliverable, paths))
