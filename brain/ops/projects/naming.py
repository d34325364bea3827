"""From what a person types to the projects that they mean."""

import contextlib
import posixpath
import re
from functools import cache
from pathlib import Path

from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.importers.projects import place_of, project_of, remote_name
from brain.ops.projects.identity import Projects

EXACTLY = "="


def project_name(given: str) -> str:
    """A folder becomes its repository's name, and a remote's address its name."""
    if not given.strip():
        raise UsageError("A project needs a name, such as shop, acme/shop or its folder.")
    if given.startswith(EXACTLY):
        return given
    return project_of(str(absolute(given))) if is_path(given) else remote_name(given) or given


def matching(known: Projects, given: str) -> list[str]:
    """For a filter: every project that goes by this name now, or once did."""
    name = project_name(given)
    if (held := _in_folder(known, given)) and place_of(str(absolute(given))).checkout:
        return [held]
    return [
        project
        for project in known.names
        if project == held
        or any(is_named(alias, name) for alias in known.aliases(project))
        or any(names_folder(folder, name) for folder in known.folders(project))
    ]


def find(known: Projects, given: str) -> str:
    """The one project that is meant."""
    meant = candidates(known, given)
    if not meant:
        raise NotFoundError(
            f"No session has the project {given!r}. The projects are: {', '.join(known.names) or 'none'}."
        )
    if len(meant) > 1:
        raise ambiguity(given, meant)
    return meant[0]


def ambiguity(given: str, meant: list[str]) -> UsageError:
    return UsageError(f"{given!r} could mean {' or '.join(meant)}. Name one in full, after `=` if need be.")


def candidates(known: Projects, given: str, *, by_ending: bool = True) -> list[str]:
    """The best matches: by name or folder, else by a former name, else by how one of those ends."""
    keys = {_folded(name) for name in (given.removeprefix(EXACTLY), project_name(given))}
    endings = tuple(f"/{key}" for key in keys) if by_ending and not given.startswith(EXACTLY) else ()
    held = _in_folder(known, given)
    literal = {_folded(given)} if held else keys
    names = {each: [*map(_folded, (*known.aliases(each), *known.folders(each)))] for each in known.names}
    return (
        [project for project in names if project == held or _folded(project) in literal]
        or [project for project in names if keys.intersection(names[project])]
        or [project for project in names if any(name.endswith(endings) for name in names[project])]
    )


def _in_folder(known: Projects, given: str) -> str | None:
    project = known.of(place_of(str(absolute(given)))) if is_path(given) else None
    return project if project in known.names else None


def is_path(given: str) -> bool:
    return given in (".", "..") or given.startswith(("~", "./", "../")) or Path(given).is_absolute()


def is_named(whole: str | None, name: str) -> bool:
    if whole is not None and name.startswith(EXACTLY):
        return _folded(whole) == _folded(name.removeprefix(EXACTLY))
    return whole is not None and _pattern(name).search(_folded(whole)) is not None


def names_folder(folder: str, name: str) -> bool:
    """Whether a name means this very folder, and not one above it."""
    return is_named(folder, name) and not is_named(posixpath.dirname(folder), name)


def _folded(path: str) -> str:
    """Under an ASCII locale, a path's UTF-8 arrives as escaped bytes."""
    with contextlib.suppress(UnicodeError):
        path = path.encode(errors="surrogateescape").decode()
    return layout.name_key(path.replace("\\", "/")).rstrip("/")


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """An absolute path matches all that is under it; any other name, whole parts anywhere in a path."""
    body = ".*".join(map(re.escape, re.split(r"\*+", _folded(name))))
    start = "^" if Path(name).is_absolute() or name.startswith("*") else "(?:^|/)"
    return re.compile(f"{start}{body}(?:/|$)") if name.strip() else re.compile("(?!)")
