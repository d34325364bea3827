"""The files and folders that a memory imports from. They are settings, so no clone or `sync` adds one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError
from brain.formats import layout
from brain.settings import Settings, Value, settings_file, store_setting
from brain.store import history
from brain.store.git import Git

_TEXT_KEYS = ("memory", "path", "since", "until", "commit")


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    since: str | None = None
    until: str | None = None
    projects: tuple[str, ...] = ()
    tool_chars: int | None = None
    """None means the setting `import.tool_chars`."""
    commit: str | None = None
    """The last explicit import of this source. Undoing that commit pauses the source.

    Without one it is the memory's first commit. Either identifies the memory after a move.
    """


def source_paths(root: Path) -> list[Path]:
    """Return the paths of the sources of the memory at `root`. They need not exist."""
    return [source.path for source in load(root)]


def load(root: Path) -> list[Source]:
    return list(_by_key(root).values())


def store(root: Path, source: Source) -> None:
    table = {
        "memory": str(absolute(root)),
        "path": str(source.path),
        "since": source.since,
        "until": source.until,
        "projects": list(source.projects) or None,
        "tool_chars": source.tool_chars,
        "commit": source.commit or _first_commit(root),
    }
    existing = (key for key, other in _by_key(root).items() if other.path == source.path)
    key = next(existing, layout.short_hash(f"{table['memory']}\n{source.path}", 12))
    values = {name: value for name, value in table.items() if value is not None}
    store_setting(f"sources.{key}", cast(Value, values))


def remove(root: Path, path: Path) -> None:
    keys = [key for key, source in _by_key(root).items() if source.path == absolute(path)]
    if not keys:
        raise NotFoundError(f"{path} is not a source of this memory. `brain sources` lists them.")
    for key in keys:
        store_setting(f"sources.{key}", None)


def update_commit_ids(root: Path, new_ids: Mapping[str, str]) -> None:
    """Update commit ids after a purge rewrites history, so that a paused source stays paused."""
    for source in load(root):
        if (new := new_ids.get(source.commit or "")) and new != source.commit:
            store(root, replace(source, commit=new))


def _by_key(root: Path) -> dict[str, Source]:
    tables = Settings.load().table.get("sources", {})
    if not isinstance(tables, Mapping):
        raise FormatError(f"{settings_file()}: `sources` must hold tables such as [sources.notes].")
    parsed = {key: _parse(key, table) for key, table in tables.items()}
    own = {key: source for key, (memory, source) in parsed.items() if memory == absolute(root)}
    paths = {source.path for source in own.values()}
    for key, (memory, source) in parsed.items():
        if source.path not in paths and _has_moved(memory, root, source.commit):
            own[key] = source
            paths.add(source.path)
    return own


def _has_moved(old: Path, root: Path, commit: str | None) -> bool:
    """Whether a source's memory is now at `root`: it is gone from its folder, and `root` has its commit."""
    if not (commit and commit.isalnum()) or os.path.isfile(old / layout.POLICY) or not _is_repository(root):  # noqa: PTH113
        return False
    with Git(root) as git:
        return history.is_ancestor(git, commit, "HEAD")


def _first_commit(root: Path) -> str | None:
    if not _is_repository(root):
        return None
    with Git(root) as git:
        return git.text("rev-list", "--max-parents=0", "--max-count=1", "HEAD")


def _is_repository(root: Path) -> bool:
    return os.path.exists(root / ".git")  # noqa: PTH110


def _parse(key: str, table: object) -> tuple[Path, Source]:
    def error(cause: str) -> FormatError:
        return FormatError(f"{settings_file()}: [sources.{key}]: {cause}. Fix that table, or delete it.")

    if "." in key or not isinstance(table, Mapping) or not {"memory", "path"} <= table.keys():
        raise error("a source has a name without a dot, a `memory` and a `path`")
    # Reject unknown keys: a misspelt filter would import what it was meant to keep out.
    if unknown := sorted(table.keys() - {*_TEXT_KEYS, "projects", "tool_chars"}):
        raise error(f"`{unknown[0]}` is not a setting of a source")
    if wrong := [name for name in _TEXT_KEYS if not isinstance(table.get(name, ""), str)]:
        raise error(f"`{wrong[0]}` must be text in quotes")
    projects, tool_chars = table.get("projects", []), table.get("tool_chars")
    if not isinstance(projects, list) or not all(isinstance(name, str) for name in projects):
        raise error('`projects` must be a list such as ["a", "b"]')
    if tool_chars is not None and (type(tool_chars) is not int or tool_chars < 0):
        raise error("`tool_chars` must be a whole number")
    if not all(table[name].startswith("~") or Path(table[name]).is_absolute() for name in ("memory", "path")):
        raise error("`memory` and `path` must be absolute paths")
    filters = table.get("since"), table.get("until"), tuple(projects)
    return absolute(table["memory"]), Source(
        absolute(table["path"]), *filters, tool_chars, table.get("commit")
    )
