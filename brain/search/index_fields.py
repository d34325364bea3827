"""The fields that the index's documents share. A document is a plain dict, which a worker can send."""

import hashlib
from datetime import datetime
from functools import lru_cache
from typing import Any

from brain.search import schema
from brain.search.schema import Traits
from brain.search.terms import IndexTerms, project_terms

Fields = dict[str, Any]
Indexed = tuple[str, Fields]
"""The name of an index part, and a document for it."""

_project_terms = lru_cache(maxsize=16)(project_terms)


def content_hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


@lru_cache(maxsize=16)
def _file_key(path: str) -> int:
    return content_hash(path) & ~schema.MAX_POSITION


def key_of(path: str, position: int) -> int:
    return _file_key(path) | min(position, schema.MAX_POSITION)


def new_document(path: str, position: int, terms: IndexTerms, traits: Traits, batch: int) -> Fields:
    return {
        "path": path,
        "words": terms.main,
        "minor": terms.minor,
        "key": key_of(path, position),
        "traits": traits.pack(),
        "batch": batch,
    }


def filters(time: datetime | None, project: str | None) -> Fields:
    return {
        "time": [int(time.timestamp())] if time else [],
        "project": _project_terms(project) if project else [],
    }
