"""What a study compares, and the memories that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brain import Memory
from brain.errors import UsageError
from brain.ops.workspace import Workspace
from brain.wiki import sessions
from evals import arms
from evals.datasets.cases import Case, DataSet
from evals.scratch import built
from evals.studies.scoring import Prices
from evals.usage import MODES, require_known

NO_INDEX = "no-index"
"""The whole memory, but the reader is not given the compact index beforehand."""
BASELINES = ("bm25", "full")
ARMS = (*arms.WITHHELD, NO_INDEX, *BASELINES)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    arms: Sequence[str]
    """The first is compared with each of the others."""
    seed: int = 0
    engine: str = "offline"
    dreamt: Path | None = None
    """A memory of the one case, which `engine` has dreamt already."""
    index: bool = True
    budget: int = 2000
    mode: str = "lexical"
    runs: int = 1
    max_tokens: int = 2_000_000
    prices: Prices | None = None

    def check(self, data: DataSet) -> None:
        require_known("arm", self.arms, ARMS)
        if len(set(self.arms)) < len(self.arms):
            raise UsageError("An arm is named twice.")
        require_known("mode", [self.mode], MODES)
        if self.dreamt:
            if len(data.cases) != 1:
                raise UsageError(
                    f"Say with --case which history {self.dreamt} holds, such as {data.cases[0].id}."
                )
            _require_history(self.dreamt, data.cases[0])

    def preloads(self, arm: str) -> bool:
        return self.index and arm != NO_INDEX

    def budget_of(self, baseline: str) -> int | None:
        """None for the whole history."""
        return self.budget if baseline == "bm25" else None

    def memory_of(self, case: Case, workspace: Path) -> Path:
        return self.dreamt or built(case.sessions, workspace, engine=self.engine, owner=case.owner)


def content_of(arm: str) -> str:
    return "wiki" if arm == NO_INDEX else arm


def _require_history(path: Path, case: Case) -> None:
    """Gold is tied to session ids, so a memory of anything else would score nothing and look merely bad."""
    with Memory.open(path) as memory, Workspace(memory.path).tree() as tree:
        held = {session.id for session in sessions.list_all(tree)}
    if missing := [session["id"] for session in case.sessions if session["id"] not in held]:
        raise UsageError(
            f"{path} lacks {len(missing)} of the sessions of {case.id}, such as {missing[0]}. "
            "Import what `brain eval history` prints."
        )
