"""Errors, sorted by who can mend them. Every message names the cause and what to do next."""


class BrainError(Exception):
    """A refusal or failure that the user can act on."""


class UsageError(BrainError, ValueError):
    """The caller passed an argument that makes no sense."""


class NotFoundError(BrainError):
    """There is no such memory, claim, session, commit or run."""


class FormatError(BrainError, ValueError):
    """A file or value is not in the form that it should have."""


class StoreError(BrainError):
    """Git or the disk could not do what was asked."""
