"""What a check-up gives. `--json` prints the same fields."""

from dataclasses import dataclass
from typing import Literal

State = Literal["ok", "mended", "skipped", "warning", "fault"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    check: str
    state: State
    message: str
    remedy: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkup:
    path: str | None
    """None if no memory was found."""
    checks: tuple[Diagnosis, ...]
    """At least one for each check."""

    @property
    def ok(self) -> bool:
        return all(each.state != "fault" for each in self.checks)
