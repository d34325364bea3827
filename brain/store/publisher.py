"""The tag by which a memory, and every clone of it, knows the statements that it has published."""

import hashlib
from typing import NamedTuple

from brain.store.git import Git

_DIGITS = 8


class Publisher(NamedTuple):
    tag: str
    """The tag for a first publication."""
    own: frozenset[str]
    """Every tag that a clone of this memory can have chosen."""


def publisher_of(git: Git) -> Publisher:
    """A tag is a hash of a commit's id, so nothing is stored. A commit that a purge rewrote keeps its hash.

    The first commit with a session is used, because two empty memories can have the same first commit.
    """

    def tags(*paths: str) -> list[str]:
        log = git.text("log", "--format=%H %(trailers:key=Brain-Was,valueonly,separator=%x20)", "--", *paths)
        commits = map(str.split, log.splitlines())
        return [
            (was[0] if was else hashlib.sha256(name.encode()).hexdigest())[:_DIGITS] for name, *was in commits
        ]

    own = tags()
    return Publisher((tags("sessions") or own)[-1], frozenset(own))
