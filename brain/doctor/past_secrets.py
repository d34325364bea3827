"""Credentials that have left the files and are still in Git's history."""

import re
from collections.abc import Iterator

from brain.formats import layout
from brain.formats.encoding import Encoding, split_lines
from brain.progress import Progress, track
from brain.store.git import Git, decode_path
from brain.text.secrets import find_secrets
from brain.wiki.tree import Tree

_COMMENT = re.compile(r"<!--.*?-->")


def holders(tree: Tree, progress: Progress) -> Iterator[str]:
    """The files of which an earlier version has one. Only the lines that a commit took out are searched."""
    found = set()
    for path, old, new in track(sorted(_replaced(tree)), "Searching earlier commits", progress):
        if path in found or path in (layout.DELETIONS, layout.PROJECTS) or layout.is_generated(path):
            continue
        kept = set(_lines(tree.git, path, new))
        text = "".join(line for line in _lines(tree.git, path, old) if line not in kept)
        values = [text[secret.start : secret.end] for secret in find_secrets(text)]
        if any(value not in Encoding.read(tree.read(path) or b"")[1] for value in values):
            found.add(path)
            yield path


def _replaced(tree: Tree) -> set[tuple[str, str, str]]:
    """Each changed or deleted file's path, with its blobs before and after."""
    options = ("--format=", "--raw", "-z", "-m", "--no-abbrev", "--no-renames", "--diff-filter=MD")
    fields = tree.git.run("log", *options, tree.commit, "--").split(b"\0")
    rows = zip((field.decode().split() for field in fields[::2]), fields[1::2], strict=False)
    return {(decode_path(path), status[2], status[3]) for status, path in rows}


def _lines(git: Git, path: str, blob: str) -> list[str]:
    """Without Brain's own keys and ids."""
    data = git.blob(blob) if blob.strip("0") else None
    text = Encoding.read(data or b"")[1]
    if "\0" in text:
        return []
    if layout.is_transcript(path):
        return [line[1:] for line in split_lines(text) if line.startswith(">")]
    return list(split_lines(_COMMENT.sub("", text) if layout.holds_claims(path) else text))
