"""Resolves the paths and names that an agent gives. None of them can lead outside the tree."""

import re

from brain.errors import NotFoundError, UsageError
from brain.wiki import pages, sessions
from brain.wiki.tree import Tree

_CITED = re.compile(r"(?:\.\./)+(sessions/.+/transcript\.md)")
"""A transcript's relative path, as written in a page's citations."""


def is_visible(path: str) -> bool:
    """Whether the read tools show a path. No part may start with a dot, as `.git`, `.brain` and `..` do."""
    return not any(part.startswith(".") for part in path.split("/"))


def is_under(path: str, prefix: str) -> bool:
    return not prefix or path == prefix or path.startswith(f"{prefix}/")


def tree_path(path: str) -> str:
    """Normalize a path to the tree's form, which is empty for the root. Refuses a path outside the tree."""
    cleaned = "/".join(part for part in path.strip().replace("\\", "/").split("/") if part not in ("", "."))
    if re.match(r"[/\\~]|[A-Za-z]:[/\\]", path.strip()) and (cleaned or len(path.strip()) > 1):
        raise UsageError(f"{path!r} is outside the memory. Paths are relative, such as knowledge/index.md.")
    if not is_visible(cleaned) or re.search(r"[\x00-\x1f\ud800-\udfff]", cleaned):
        raise UsageError(f"{path!r} is outside the memory: no part of a path may start with a dot.")
    return cleaned


def locate(tree: Tree, name: str) -> str:
    """The path of the file that a path, a session's id or a page's name refers to."""
    # A session's id can be any text, including text that would be refused as a path.
    if (info := sessions.by_id(tree, name)) and tree.read(name) is None:
        return info.path
    path = tree_path(cited[1] if (cited := _CITED.fullmatch(name)) else name)
    for candidate in (path, f"{path}/transcript.md"):
        if tree.read(candidate) is not None:
            return candidate
    link = path.removeprefix("[[").removesuffix("]]").partition("|")[0]
    if link and (page := pages.resolve(tree, link)) and is_visible(page):
        return page
    if info := sessions.lookup(tree, name):
        return info.path
    raise NotFoundError(f"There is no file, session or page {name!r}. Try `list`, `grep` or `search`.")


def turn_at(tree: Tree, transcript: str, line: int) -> int:
    """The number of the turn that a transcript's line belongs to; 0 above the first."""
    above = (tree.read(transcript) or b"").split(b"\n", line)[:line]
    return sum(bool(re.fullmatch(rb"## t\d+\s*", text)) for text in above)
