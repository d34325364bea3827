"""Brain's exceptions, grouped by who can fix them. Every message gives the cause and the next step."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass

DOCTOR_HINT = "`brain doctor` checks the memory and your settings."
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space, and run it again.",
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG), "Check the path."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Check its owner and permissions."),
}


class BrainError(Exception):
    """A refusal or failure that the user can act on."""


class UsageError(BrainError, ValueError):
    """The caller passed an invalid argument."""


class NotFoundError(BrainError):
    """There is no such memory, claim, session, commit or run."""


class FormatError(BrainError, ValueError):
    """A file or value is malformed."""


class StoreError(BrainError):
    """A Git or disk operation failed."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem that the gate or `lint` found, with enough detail for an agent to fix it."""

    file: str
    line: int
    code: str
    message: str
    remedy: str
    claim: str | None = None
    heuristic: bool = False
    """True for a guess from the claim's wording, which a reviewer's verdict can overrule."""

    def __str__(self) -> str:
        claim = f" (c:{self.claim})" if self.claim else ""
        return f"{self.file}:{self.line}: {self.code}: {self.message} {self.remedy}{claim}"


class RefusedError(BrainError):
    """The gate refused a change, and nothing was written."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__("\n".join(("The gate refused the change:", *map(str, findings))))
        self.findings = tuple(findings)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        """Keep the findings when the error is pickled by a worker process."""
        return type(self), (self.findings,)


def explain_os_error(error: OSError, place: object = None) -> str:
    """A message with the file, the cause and a remedy. `place` is used if the error names no file."""
    place = error.filename or place
    cause = f"{error.strerror or error}. {_REMEDIES.get(error.errno, DOCTOR_HINT)}"
    return f"{place}: {cause}" if place else cause
