"""The paths and identifiers that a claim names, and the files that such a name can mean.

This errs towards too many names: one that the repository never had marks nothing.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from brain.formats import markup
from brain.formats.claim import Claim
from brain.formats.outdated import NAME
from brain.store.cues import APPLIES, MAX_APPLIES_CHARACTERS

_CODE_SPAN = re.compile(r"`+([^`]+)`+")
_ADDRESS = re.compile(r"\b[a-z]+://\S+")
_TOKEN = re.compile(r"[\w.@$+/~*<>{}-]+", re.ASCII)
_WORD = re.compile(r"[A-Za-z_]\w{2,}", re.ASCII)
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|_[A-Za-z0-9]")
_WHOLE_SPAN = re.compile(r"(?:[\w$]+(?:\.|::|#|->))*([A-Za-z_]\w{2,})(\(.*\))?", re.ASCII)
_DOTTED = re.compile(r"\.[A-Za-z]")
_PATTERN = re.compile(r"[*<>{}~]")
_MAX_NAMES = 40


def names_in(claim: Claim, folders: Collection[str] = ()) -> list[str]:
    """`folders` are the project's roots, from which an absolute path is read."""
    # `remember` and the offline engine escape the backticks of a user's text.
    spans = [span.strip() for span in _CODE_SPAN.findall(markup.unescape(claim.text))]
    applies = dict(claim.extra).get(APPLIES, "")[:MAX_APPLIES_CHARACTERS]
    names = [name for span in spans for name in _whole_span(span)]
    for text in (markup.plain(claim.text), applies):
        text = _ADDRESS.sub(" ", text)
        for folder in sorted(folders, key=len, reverse=True):
            text = text.replace(f"{folder}/", " ")
        for token in _TOKEN.finditer(text):
            names += _readings(token[0], is_called=text.startswith("()", token.end()))
    return [name for name in dict.fromkeys(names) if re.fullmatch(NAME, name)][:_MAX_NAMES]


def _whole_span(span: str) -> Iterator[str]:
    """A plain word names code only if it has a code span to itself. `owner.word` may be a file's name."""
    match = _WHOLE_SPAN.fullmatch(span)
    if match and (match[2] or "." not in span or not match[1].islower() or span[0].isupper()):
        yield match[1]
        yield from (owner for owner in _WORD.findall(span[: match.start(1)]) if owner[0].isupper())


def _readings(token: str, *, is_called: bool) -> Iterator[str]:
    token = token.replace("/...", "/").rstrip(".-").removeprefix("./").lstrip("@$")
    if "/" in token:
        # A pattern stands for its folder. A path from outside the project says nothing about it.
        literal = _PATTERN.split(token)[0]
        path = token if literal == token else literal[: literal.rfind("/") + 1]
        if path and not path.startswith(("/", "../")):
            yield path
        return
    if _DOTTED.search(token) and not is_called:
        yield token
    parts = [part for part in re.split(r"[.<>{}]", token) if part]
    # The stem of `old_name.py` is no identifier, and neither is a piece of `--dry_run` or `test_*`.
    for part in parts:
        is_last = part is parts[-1]
        is_member = is_called or bool(_COMPOUND.search(parts[-1]))
        is_code = (is_last and is_called) or (_COMPOUND.search(part) and is_member)
        if is_code and _WORD.fullmatch(part):
            yield part


def is_identifier(name: str) -> bool:
    return bool(_WORD.fullmatch(name))


def is_plain_word(name: str) -> bool:
    """Such a name may be a program's or a value's, so only a declaration shows that it was the project's."""
    return name.isalnum() and name.islower()


class PathNames:
    """Finds the names that mean a file: the end of its path, one of its folders, or its module."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        last_parts = (posixpath.basename(name.rstrip("/")) for name in self._names)
        self._last_parts = {part for last in last_parts for part in (last, last.rpartition(".")[2])}

    def of(self, path: str) -> set[str]:
        *folders, file = path.split("/")
        stem = posixpath.splitext(file)[0]
        ends = [(index, folder, "/") for index, folder in enumerate(folders)]
        found: set[str] = set()
        for index, last, slash in (*ends, (len(folders), file, ""), (len(folders), stem, "")):
            for start in range(index + 1) if last in self._last_parts else ():
                parts = (*folders[start:index], last)
                found |= self._names & {"/".join(parts), "/".join(parts) + slash, ".".join(parts)}
        # `redis` may mean a folder or a script, but hardly `redis.py`, which is named after what it uses.
        return found - {stem} if is_plain_word(stem) and stem not in (*folders, file) else found
