"""The plan of a study: its arms and options, and the memories that they need."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brain import Memory
from brain.errors import UsageError
from brain.ops.workspace import Workspace
from brain.wiki import sessions
from evals import arms
from evals.cases import Case, DataSet
from evals.scratch import build_memory
from evals.studies.scoring import Prices
from evals.validation import MODES, require_known

NO_INDEX = "no-index"
"""The arm with the whole memory, but without the compact index in the reader's first message."""
BASELINES = ("bm25", "full")
ARMS = (*arms.WITHHELD, NO_INDEX, *BASELINES)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    arms: Sequence[str]
    """The first is compared with each of the others."""
    seed: int = 0
    engine: str = "offline"
    dreamt: Path | None = None
    """An existing memory of the single case, already dreamt by `engine`."""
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
        """The baseline's token budget, or None for the whole history."""
        return self.budget if baseline == "bm25" else None

    def memory_of(self, case: Case, workspace: Path) -> Path:
        return self.dreamt or build_memory(case.sessions, workspace, engine=self.engine, owner=case.owner)


def memory_arm_of(arm: str) -> str:
    return "wiki" if arm == NO_INDEX else arm


def _require_history(path: Path, case: Case) -> None:
    """Evidence refers to session ids, so a memory of another history would silently score zero."""
    with Memory.open(path) as memory, Workspace(memory.path).tree() as tree:
        session_ids = {session.id for session in sessions.list_all(tree)}
    if missing := [session["id"] for session in case.sessions if session["id"] not in session_ids]:
        raise UsageError(
            f"{path} lacks {len(missing)} of the sessions of {case.id}, such as {missing[0]}. "
            "Import what `brain eval history` prints."
        )
