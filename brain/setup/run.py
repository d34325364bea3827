"""One run of setup: what was asked for, and what has been done so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from brain.disk import absolute
from brain.errors import BrainError, explain_os_error
from brain.ops.importing.filtering import Filters
from brain.results import SetupResult
from brain.setup.guide import Guide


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
    """Where the history is, in place of the hosts' usual folders."""
    connect: bool = True
    schedule: bool = True


class Run:
    def __init__(self, request: Request, guide: Guide) -> None:
        self.request, self.guide, self.root = request, guide, absolute(request.path)
        self.filters = Filters.checked(request.since, None, request.projects)
        self.result = SetupResult(path=str(self.root))
        self.projects = request.projects
        """The projects to dream. Empty is all."""

    def attempt(self, step: str, work: Callable[[], None]) -> bool:
        try:
            work()
        except (BrainError, OSError) as error:
            failure = f"{step} failed: {explain_os_error(error) if isinstance(error, OSError) else error}"
            self.set(failures=(*self.result.failures, failure))
            self.guide.tell(failure)
            return False
        return True

    def set(self, **fields: Any) -> None:
        self.result = replace(self.result, **fields)

    def note(self, text: str) -> None:
        self.set(notes=(*self.result.notes, text))
