"""The fields of the three keyword indexes ("parts"), and the packing of a passage's flags and key.

Turns, claims and whole sessions are indexed separately, so that each part has its own term statistics and a
Dream does not change how turns score.
"""

import math
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import tantivy

TURNS, CLAIMS, SESSIONS = PARTS = ("turns", "claims", "sessions")

WORD_FIELDS = ("words", "minor", "exact")
"""Word roots, function words, and exact identifiers."""

POSITION_BITS = 20
"""A key is a hash of the file's path, then this many bits for the turn or line number.

All passages of a turn share its key.
"""

MAX_POSITION = (1 << POSITION_BITS) - 1

OWNER = "(owner)"
"""The speaker term for a user turn with no speaker name."""

# A passage's traits are packed into one integer: these flags, then the other fields of `Traits`.
USER = 1
MACHINE = 2
"""A tool, system or event turn."""
QUESTION = 4
FIRST_PERSON = 8
"""The user makes a statement in the first person."""
DATED = 16
CLOSED = 32
ON_PAGE = 64
WORK = 128
"""In a work session: one that has a project or calls tools. Any other session is a chat."""
NARRATION = 256
"""An assistant's short remark before a tool call."""
CONCLUSION = 512
"""An assistant's last message before the next prompt."""
PASTED = 1024
CONTINUATION = 2048
"""Not the first passage of its turn."""
SPLIT = 4096
"""One of several passages of its turn."""

EMBEDDED_CHARACTERS = 1500
MAX_LENGTH = 40
LENGTH_SHARES = [math.log1p(length) / math.log1p(MAX_LENGTH) for length in range(MAX_LENGTH + 1)]
FIRST_PERSON_STEPS = 15


class Traits(NamedTuple):
    flags: int
    length: int = 0
    """The number of terms, up to `MAX_LENGTH`."""
    first_person: int = 0
    """The share of the session's user turns in the first person, out of `FIRST_PERSON_STEPS`."""
    speaker: int = 0
    day: int = 0
    """The date's ordinal; 0 if unknown."""

    def pack(self) -> int:
        return self.flags | self.length << 13 | self.first_person << 19 | self.day << 23 | self.speaker << 45


def unpack(traits: int) -> tuple[int, int, int, int, int]:
    """The fields of `Traits`, in order, as a plain tuple."""
    return traits & 8191, traits >> 13 & 63, traits >> 19 & 15, traits >> 45, traits >> 23 & 0x3FFFFF


def embedded_text(text: str) -> str:
    """The part of a claim or query that is embedded. A turn's passages are always shorter."""
    return text[:EMBEDDED_CHARACTERS]


def speaker_number(name: str) -> int:
    return zlib.crc32(name.encode()) >> 14


def pack_days(start: int, days: int) -> int:
    return start << 10 | min(days, 1023)


def unpack_days(packed: int) -> range:
    return range(packed >> 10, (packed >> 10) + (packed & 1023))


def tantivy_path(folder: Path) -> str:
    """tantivy takes a path as UTF-8, whatever the locale."""
    return os.fsencode(folder).decode()


def fields() -> tantivy.Schema:
    schema = tantivy.SchemaBuilder()
    for name in WORD_FIELDS:
        schema.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
    for name in ("path", "area", "speaker", "project", "claim", "name", "near", "origin"):
        schema.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("key", "first", "bounds", "content"):
        schema.add_integer_field(name, indexed=True, fast=True)
    for name in ("traits", "time", "mentioned", "exchange", "batch"):
        schema.add_integer_field(name, fast=True)
    schema.add_bytes_field("stored", stored=True)
    return schema.build()


def open_index(folder: Path | None) -> tantivy.Index:
    """Open an index, creating it if the folder is empty. With None, create one in memory."""
    index = tantivy.Index(fields(), tantivy_path(folder) if folder else None)
    # By default, a thread remaps the files whenever they change, and a truncated file would kill the process.
    index.config_reader(reload_policy="manual")
    return index
