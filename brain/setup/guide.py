"""What setup asks and tells. This class answers as `--yes` does; the terminal's asks a person."""

import contextlib
from collections.abc import Sequence

from brain.progress import Progress, silent
from brain.results import ProjectHistory


class Guide:
    attended = False
    """Whether a person gives the answers. Only a person is offered a model."""

    def __init__(self, progress: Progress = silent) -> None:
        self._progress = progress

    def tell(self, *lines: str) -> None:
        pass

    def working(self) -> contextlib.AbstractContextManager[Progress]:
        """Nothing is asked or told inside it."""
        return contextlib.nullcontext(self._progress)

    def agree(self, question: str, *, default: bool = True) -> bool:
        return default

    def ask(self, question: str, *, default: str | None = None) -> str:
        return default or ""

    def choose(self, question: str, labels: Sequence[str]) -> int:
        return 0

    def choose_projects(self, found: Sequence[ProjectHistory]) -> list[ProjectHistory]:
        return list(found)
