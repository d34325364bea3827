"""The state of one run of setup: the request, the prompter that asks the user, and the result so far."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from brain.disk import absolute
from brain.errors import BrainError, explain_os_error
from brain.ops.importing.filtering import Filters
from brain.progress import Progress, silent
from brain.results import ProjectHistory, SetupResult


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    path: Path
    owner: str | None = None
    engine: str | None = None
    model: str | None = None
    base_url: str | None = None
    projects: Sequence[str] = ()
    since: str | None = None
    paths: Sequence[Path] = ()
    """Logs or exports to import, instead of the hosts' usual folders."""
    connect: bool = True
    schedule: bool = True
    by_agent: bool = False
    """Whether setup runs in an agent's shell, which may have a terminal."""


class Prompter:
    """Setup's questions and messages. This base class takes every default, as `--yes` does."""

    is_interactive = False
    """Whether a person is answering. Only then is a model offered."""

    def __init__(self, progress: Progress = silent) -> None:
        self._progress = progress

    def say(self, *lines: str) -> None:
        pass

    def show_progress(self) -> contextlib.AbstractContextManager[Progress]:
        """A progress callback. Do not prompt or print inside the block."""
        return contextlib.nullcontext(self._progress)

    def confirm(self, question: str, *, default: bool = True) -> bool:
        return default

    def ask(self, question: str, *, default: str | None = None) -> str:
        return default or ""

    def choose(self, question: str, labels: Sequence[str]) -> int:
        return 0

    def choose_projects(self, histories: Sequence[ProjectHistory]) -> list[ProjectHistory]:
        return list(histories)


class Run:
    def __init__(self, request: Request, prompter: Prompter) -> None:
        self.request, self.prompter, self.root = request, prompter, absolute(request.path)
        self.filters = Filters.checked(request.since, None, request.projects)
        self.result = SetupResult(path=str(self.root))
        self.projects = request.projects
        """The projects to dream. Empty means all."""

    def attempt(self, step: str, work: Callable[[], None]) -> bool:
        """Run a step, and return whether it succeeded. An error is added to the result's failures."""
        try:
            work()
        except (BrainError, OSError) as error:
            failure = f"{step} failed: {explain_os_error(error) if isinstance(error, OSError) else error}"
            self.update(failures=(*self.result.failures, failure))
            self.prompter.say(failure)
            return False
        return True

    def update(self, **fields: Any) -> None:
        self.result = replace(self.result, **fields)

    def note(self, text: str) -> None:
        """Add something that the user should know or do to the closing message."""
        self.update(notes=(*self.result.notes, text))
