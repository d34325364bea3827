"""Where a secret stands in a text."""

from collections.abc import Iterable
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def merged(found: Iterable[Secret]) -> list[Secret]:
    """In order and without overlaps. Of two that start together, the one given first names the kind."""
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if secrets and secret.start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(secrets[-1].end, secret.end))
        else:
            secrets.append(secret)
    return secrets
