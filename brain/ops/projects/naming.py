"""Resolves a name, folder or remote that the user typed to projects."""

import contextlib
import posixpath
import re
from functools import cache
from pathlib import Path

from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.importers.checkouts import place_of, project_of, remote_name
from brain.ops.projects.identity import Projects

EXACT_PREFIX = "="


def project_name(typed: str) -> str:
    """A folder gives its repository's name, and a remote's URL gives host/owner/name."""
    if not typed.strip():
        raise UsageError("A project needs a name, such as shop, acme/shop or its folder.")
    if typed.startswith(EXACT_PREFIX):
        return typed
    return project_of(str(absolute(typed))) if is_path(typed) else remote_name(typed) or typed


def matching(known: Projects, typed: str) -> list[str]:
    """For filters: every project that has this name now, or once had it."""
    name = project_name(typed)
    if (in_folder := _project_in_folder(known, typed)) and place_of(str(absolute(typed))).checkout:
        return [in_folder]
    return [
        project
        for project in known.names
        if project == in_folder
        or any(is_named(alias, name) for alias in known.aliases(project))
        or any(names_folder(folder, name) for folder in known.folders(project))
    ]


def find(known: Projects, typed: str) -> str:
    """The single project that the name means. Raises if there is none, or several."""
    matches = candidates(known, typed)
    if not matches:
        raise NotFoundError(
            f"No session has the project {typed!r}. The projects are: {', '.join(known.names) or 'none'}."
        )
    if len(matches) > 1:
        raise ambiguity_error(typed, matches)
    return matches[0]


def ambiguity_error(typed: str, matches: list[str]) -> UsageError:
    return UsageError(f"{typed!r} could mean {' or '.join(matches)}. Name one in full, after `=` if need be.")


def candidates(known: Projects, typed: str, *, by_ending: bool = True) -> list[str]:
    """The best matches: by name or folder, else by a former name, else by the end of one of those."""
    keys = {_normalize(name) for name in (typed.removeprefix(EXACT_PREFIX), project_name(typed))}
    endings = tuple(f"/{key}" for key in keys) if by_ending and not typed.startswith(EXACT_PREFIX) else ()
    in_folder = _project_in_folder(known, typed)
    literal = {_normalize(typed)} if in_folder else keys
    names = {
        project: [*map(_normalize, (*known.aliases(project), *known.folders(project)))]
        for project in known.names
    }
    return (
        [project for project in names if project == in_folder or _normalize(project) in literal]
        or [project for project in names if keys.intersection(names[project])]
        or [project for project in names if any(name.endswith(endings) for name in names[project])]
    )


def _project_in_folder(known: Projects, typed: str) -> str | None:
    project = known.of(place_of(str(absolute(typed)))) if is_path(typed) else None
    return project if project in known.names else None


def is_path(typed: str) -> bool:
    return typed in (".", "..") or typed.startswith(("~", "./", "../")) or Path(typed).is_absolute()


def is_named(full_name: str | None, name: str) -> bool:
    if full_name is not None and name.startswith(EXACT_PREFIX):
        return _normalize(full_name) == _normalize(name.removeprefix(EXACT_PREFIX))
    return full_name is not None and _pattern(name).search(_normalize(full_name)) is not None


def names_folder(folder: str, name: str) -> bool:
    """Whether a name means this very folder, and not one above it."""
    return is_named(folder, name) and not is_named(posixpath.dirname(folder), name)


def _normalize(path: str) -> str:
    """Under an ASCII locale, a path's UTF-8 arrives as escaped bytes."""
    with contextlib.suppress(UnicodeError):
        path = path.encode(errors="surrogateescape").decode()
    return layout.name_key(path.replace("\\", "/")).rstrip("/")


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """An absolute path matches all that is under it; any other name, whole parts anywhere in a path."""
    body = ".*".join(map(re.escape, re.split(r"\*+", _normalize(name))))
    start = "^" if Path(name).is_absolute() or name.startswith("*") else "(?:^|/)"
    return re.compile(f"{start}{body}(?:/|$)") if name.strip() else re.compile("(?!)")
