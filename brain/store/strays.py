"""Which of the files in a memory's folder are the memory's, and so are committed. The rest is left alone."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.store import worktree
from brain.store.git import Git

_TITLE = re.compile(r"\A\s*---\r?\n(?:(?!---).*\n)*?title:(.*)")
_CLAIM_ID = re.compile(r"<!-- c:(\w+)")
_WORD_END = re.compile(r"(?<=.)(?=[\W_])")
_LINK = r"\[\[[^]|#]+|\]\(<[^>#]+|\]\([^) #]+"


class Edits(NamedTuple):
    """The paths that differ from the last commit."""

    own: list[str]
    attachments: list[str]
    """The memory's only if a page links to them."""
    stray: list[str]


def edits(git: Git) -> Edits:
    found = Edits([], [], [])
    for path, is_new in worktree.changed_paths(git).items():
        if layout.is_own(path):
            is_own = not (is_new and _is_copy(git.root, path))
        else:
            is_own = not is_new and not worktree.exists(git.root, path)
        (found.own if is_own else found.attachments if layout.is_attachment(path) else found.stray).append(
            path
        )
    return found


def to_commit(git: Git) -> list[str]:
    found = edits(git)
    return [*found.own, *_linked(git, found.attachments)]


def uncommitted(git: Git) -> list[str]:
    """The files that no write will commit, ignored ones aside."""
    found = edits(git)
    return sorted({*found.stray, *found.attachments}.difference(_linked(git, found.attachments)))


def _linked(git: Git, attachments: list[str]) -> list[str]:
    if not attachments:
        return []
    links = git.attempt("grep", "--untracked", "-IhoE", "-e", _LINK, "--", "knowledge", "notes") or ""
    targets = (unquote(link[2:].strip("<\\ ")) for link in links.splitlines())
    names = {layout.name_key(posixpath.basename(target)) for target in targets}
    return [path for path in attachments if layout.name_key(posixpath.basename(path)) in names]


def _is_copy(root: Path, path: str) -> bool:
    """Whether it is a second version of a file beside it, as sync services and file managers make.

    Each service has its own wording, but all add it to the original's name.
    """
    return any(_same_subject(root, original, path) for original in _shorter_names(path))


def _shorter_names(path: str) -> Iterator[str]:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    for end in _WORD_END.finditer(stem):
        yield posixpath.join(folder, stem[: end.start()] + suffix)


def _same_subject(root: Path, original: str, copy: str) -> bool:
    if not (data := worktree.read(root, original)):
        return False
    old, new = (Encoding.read(content)[1] for content in (data, worktree.read(root, copy) or b""))
    if not (layout.holds_claims(original) or old.startswith("---")):
        return old.splitlines()[:1] == new.splitlines()[:1]
    titles = [match[1].strip() if (match := _TITLE.match(text)) else None for text in (old, new)]
    if any(titles):
        return titles[0] == titles[1]
    return not set(_CLAIM_ID.findall(old)).isdisjoint(_CLAIM_ID.findall(new))
