"""Searches for forgotten text that a purge missed. It reads raw bytes, and shares no scrubbing code."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from brain.formats.encoding import Encoding
from brain.formats.phrases import Phrases
from brain.formats.tombstones import TombstoneFilter
from brain.gate.forgotten import GENERATED_FIELDS
from brain.ops.erasure import file_scrubbing, purging
from brain.progress import Progress, track
from brain.store import history, objects, worktree
from brain.store.git import Git, decode_path

# Dates and the format's own words. A phrase that happens to equal one is not a leak there.
_SYNTAX = re.compile(
    r"\d{4}[-/]\d\d(?:-\d\d(?:T[\d:.]+Z?)?)?"
    rf"|^(?:{'|'.join(GENERATED_FIELDS)}|kind|Brain-[\w-]+): .*"
    r"|^(?:user|assistant|agent|tool|event|system|author|committer|tagger|tree|parent|object|\w+(?=:))\b"
    r"|^- \S+ (?:retracted|forgotten|removed) `.*"
    rf"|{history.BRAIN_IDENTITY[0]} <{history.BRAIN_IDENTITY[1]}>| \d{{10}} [-+]\d{{4}}$|<!--.*?-->|^\w+ =",
    re.MULTILINE,
)
_BUNDLE = re.compile(rb"# v\d git bundle\n(.*?)\n\n", re.DOTALL)
# Files in `.git` that are searched through Git, were just rebuilt, or hold no user text.
_NOT_SEARCHED = re.compile(
    r"(?:objects|refs|reftable|logs|brain-[^/]*)(?:/.*)?|index|packed-refs|HEAD|config|description"
    r"|info/attributes|hooks/.*\.sample"
)
_CHUNK = 8 << 20
_OVERLAP = 1 << 16


def find_leftovers(git: Git, tombstones: TombstoneFilter, progress: Progress) -> list[str]:
    """After a purge: the files and Git objects that contain a phrase, and copies of the old history."""
    leftovers = [*leftover_files(git, tombstones), *_in_git_folder(git, tombstones.phrases)]
    if tombstones.phrases:
        leftovers += _in_objects(git, tombstones.phrases, progress)
    return list(dict.fromkeys(leftovers))


def leftover_files(git: Git, tombstones: TombstoneFilter) -> Iterator[str]:
    """The uncommitted files in the memory's folder that contain a phrase or the old history."""
    for path in (
        *file_scrubbing.uncommitted_paths(git, ignored=False),
        *file_scrubbing.uncommitted_paths(git, ignored=True),
    ):
        entry = worktree.disk_path(git.root, path)
        if path.endswith("/") and _is_old_clone(git, entry):
            yield path
        for file in entry.rglob("*") if path.endswith("/") else [entry]:
            name = file.relative_to(git.root).as_posix()
            if "/.git/" not in name and _file_has_leftover(git, tombstones.phrases, file, name):
                yield name


def _in_git_folder(git: Git, phrases: Phrases) -> Iterator[str]:
    for file in git.directory.rglob("*"):
        name = file.relative_to(git.directory).as_posix()
        if not _NOT_SEARCHED.fullmatch(name) and _file_has_leftover(git, phrases, file, name):
            yield f".git/{name}"
    settings = git.text("config", "--local", "--list").splitlines()
    if phrases.found_in(*(line.partition(".")[2] for line in settings if not line.startswith("core."))):
        yield ".git/config"
    yield from (f".git/{name}" for name in purging.list_refs(git) if phrases.found_in(name.split("/", 2)[-1]))


def _in_objects(git: Git, phrases: Phrases, progress: Progress) -> Iterator[str]:
    matches = []
    for name in track(list(objects.list_objects(git)), "Checking the purge", progress):
        kind, data = git.read(name) or ("", b"")
        if kind == "tree":
            entries = re.findall(rb"\d+ ([^\0]*)\0.{%d}" % (len(name) // 2), data, re.DOTALL)
            data = b" 0 ".join(entry for entry in entries if not entry.isdigit())
        if _has_phrase(phrases, data):
            matches.append(name)
    rows = decode_path(git.run("rev-list", "--objects", "--all")).split("\n") if matches else []
    paths = dict(row.partition(" ")[::2] for row in rows)
    yield from (paths.get(name) or f"Git's object {name}" for name in matches)


def _has_phrase(phrases: Phrases, data: bytes) -> bool:
    text = Encoding.read(data)[1]
    return phrases.found_in(text) and phrases.found_in(_SYNTAX.sub(" 0 ", text))


def _file_has_leftover(git: Git, phrases: Phrases, file: Path, name: str) -> bool:
    if phrases.found_in(name):
        return True
    if file.is_symlink():
        return phrases.found_in(str(file.readlink()))
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        data = stream.read(_CHUNK)
        if bundle := _BUNDLE.match(data):
            return _any_dropped(git, re.findall(r"(?m)^([0-9a-f]{40,64}) ", decode_path(bundle[1])))
        while phrases and data:
            if _has_phrase(phrases, data):
                return True
            more = stream.read(_CHUNK)
            data = more and data[-_OVERLAP:] + more
    return False


def _is_old_clone(git: Git, folder: Path) -> bool:
    with Git(folder) as nested:
        return nested.has("HEAD:deletions.md") and _any_dropped(git, [nested.head() or ""])


def _any_dropped(git: Git, commits: Iterable[str]) -> bool:
    return not all(map(git.has, commits))
