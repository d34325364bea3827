"""What makes a claim apply: the words that a prompt may share with it, and its files, commands and names.

They are worked out when a file is catalogued, so that a hook only looks them up. Quick to import.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from brain.text.english import FUNCTION_WORDS, root
from brain.text.words import plain_words

APPLIES = "applies"
"""The claim attribute that lists situations, commands and paths, separated by semicolons."""
MAX_APPLIES_CHARACTERS = 400

_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)
_JOINED = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9][_.][A-Za-z]")
_CAMEL_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])")
_CONTRACTION = re.compile(r"\b\w+n['’]t\b|(?<=\w)['’](?:s|m|d|ll|re|ve)\b", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w.*-]*\.[a-z][a-z0-9]{0,9}")
_PLACEHOLDER = re.compile(r"<[^<>]*>")
_MIN_NAME_CHARACTERS = 6


def terms(text: str) -> list[str]:
    """The roots of a text's content words, in order."""
    return [
        root(word)
        for word in plain_words(_CONTRACTION.sub(" ", text))
        if word not in FUNCTION_WORDS and not (word.isascii() and (len(word) < 2 or word.isdecimal()))
    ]


def name_parts(text: str) -> list[str]:
    """The terms of a text in which each name in camel case is split into its words."""
    return terms(_CAMEL_JOINT.sub(" ", text))


def without_folders(text: str) -> str:
    """Cut long paths and addresses to their last part: their folders would count as many shared words."""
    return " ".join(
        word.rstrip("/").rpartition("/")[2] if word.count("/") > 2 else word for word in text.split()
    )


def phrase(text: str) -> str:
    """The roots of all of a text's words, in a form in which one phrase can be found in another."""
    return f" {' '.join(map(root, plain_words(text)))} "


def pairs(sequence: Iterable[str]) -> list[str]:
    """Each two neighbouring terms, as one term."""
    return [" ".join(sorted(pair)) for pair in pairwise(sequence)]


def names(code: str) -> set[str]:
    """The compound names in some code, such as `os.Getwd`, with each one's compound parts."""
    whole = set(_NAME.findall(code))
    parts = {part for name in whole for part in name.split(".")}
    return {name for name in whole | parts if len(name) >= _MIN_NAME_CHARACTERS and _JOINED.search(name)}


class Trigger(NamedTuple):
    """A file, command, name in code or situation that a claim is about."""

    kind: Literal["path", "command", "name", "situation"]
    key: str
    """A word that every match contains, to look the trigger up by."""
    pattern: str


def triggers(item: str, *, stated: bool) -> Iterator[Trigger]:
    """The readings of a code span in a claim, or of an item that is `stated` in its `applies`.

    In a claim's text, a bare program, a top folder or a type's name would match too much.
    """
    item = item.strip("` ").removeprefix("./")
    first, *rest = _PLACEHOLDER.sub("*", item).split() or [""]
    if rest or (stated and first):
        yield Trigger("command", first.rpartition("/")[2], " ".join((first, *rest)))
    if stated and (rest or item.isalnum()) and (item_terms := terms(item)):
        yield Trigger("situation", item_terms[-1], item)
    if rest:
        return
    *folders, last = first.strip("/").split("/")
    if folders or _FILE_NAME.fullmatch(last) or (stated and first):
        literal = [part for part in (*folders, last) if part and not set(part) & set("*?[")]
        if literal or stated:
            yield Trigger("path", literal[-1] if literal else "*", first.strip("/"))
    is_used = stated or first.endswith("()") or ("." in first and not _FILE_NAME.fullmatch(first))
    if is_used and (name := first.removesuffix("()")) in names(name):
        yield Trigger("name", name, name)
