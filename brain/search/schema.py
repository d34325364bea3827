"""What the three keyword indexes hold.

Turns, claims and whole sessions are indexed apart, so that each has its own word statistics, and a Dream
does not change how turns score.
"""

import math
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import tantivy

TURNS, CLAIMS, SESSIONS = PARTS = ("turns", "claims", "sessions")

WORD_FIELDS = ("words", "minor", "exact")
"""Roots, function words, and identifiers as they are spelt."""

POSITION_BITS = 20
"""A key is a hash of a file, then this many bits for a turn or line. A turn's passages share its key."""

MAX_POSITION = (1 << POSITION_BITS) - 1

OWNER = "(owner)"
"""The speaker of a user's turn that has no name."""

# A passage's traits are one number: these flags, then the counts of `pack`.
USER = 1
MACHINE = 2
"""A tool's, the system's or an event."""
QUESTION = 4
FIRST_PERSON = 8
"""The speaker says something in the first person."""
DATED = 16
CLOSED = 32
ON_PAGE = 64
WORK = 128
"""Of a session in which an agent works: it has a project, or calls tools."""
NARRATION = 256
"""An assistant's short remark before a tool call."""
CONCLUSION = 512
"""An assistant's last message before the user speaks again."""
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
    """Terms, up to `LONGEST`."""
    telling: int = 0
    """The share of the session's user turns that tell something, in `TELLING_STEPS`."""
    speaker: int = 0
    day: int = 0
    """The date's ordinal; 0 if unknown."""

    def pack(self) -> int:
        return self.flags | self.length << 13 | self.telling << 19 | self.day << 23 | self.speaker << 45


def unpack(traits: int) -> tuple[int, int, int, int, int]:
    """The fields of `Traits`, in their order."""
    return traits & 8191, traits >> 13 & 63, traits >> 19 & 15, traits >> 45, traits >> 23 & 0x3FFFFF


def embedded_text(text: str) -> str:
    """The part of a claim or a question that gets a vector. A turn's passage is shorter."""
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


def open_index(folder: Path) -> tantivy.Index:
    """Made if the folder is empty."""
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
    index = tantivy.Index(schema.build(), tantivy_path(folder))
    # By default a thread maps the files again whenever they change, and one cut short then kills the process.
    index.config_reader(reload_policy="manual")
    return index
