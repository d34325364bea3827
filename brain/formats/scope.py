"""Who is given what. This is the only module that decides it.

Each line of a memory has an `Origin`, which `store/origins.py` records. An `Audience` is an agent at work
somewhere, and its `Visibility` says which origins it is given. A person has no audience, and sees everything.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from brain.formats.deletions import is_masked, mask_name
from brain.formats.layout import name_key, project_short_name
from brain.formats.policy import Policy

OUTSIDE = ""
"""In an origin, what was said outside any project."""

SHARED_NOTES = "notes/all-projects/"
"""What stands in this folder is given everywhere. Only the owner puts anything there."""

_HOME = re.compile(r"(?:[A-Za-z]:)?(?:/|/root|/(?:var/)?(?:home|Users)/[^/]+)?")


def project_or_none(project: str | None) -> str | None:
    """A home folder, of this machine or another, is no project. Nor is the root of a disk."""
    return None if not project or _HOME.fullmatch(project) or project == Path.home().as_posix() else project


def is_private(project: str | None, policy: Policy) -> bool:
    """A private project covers the folders under it, also once it is forgotten and its name is masked."""
    if project is None:
        return False
    if any(map(is_masked, policy.private)):
        parts = project.split("/")
        if any(mask_name("/".join(parts[: end + 1])) in policy.private for end in range(len(parts))):
            return True
    return any(f"{project}/".startswith(f"{name}/") for name in policy.private)


def short_name_key(project: str) -> str:
    """A project's short name, in the form in which page names are compared."""
    return name_key(project_short_name(project))


def rules_mark(project: str) -> str:
    """The comment that keeps a rule file to one project."""
    return f"% project: {project}"


def rules_project(data: bytes) -> str | None:
    marks = re.findall(r"(?m)^% project: (.+?)\s*$", data.decode(errors="replace"))
    return marks[-1] if marks else None


class Origin(NamedTuple):
    """With no projects, only a person is shown it."""

    projects: tuple[str, ...] = ()
    everywhere: bool = False
    """The owner gave it to all projects, or it is one of the memory's own files."""
    verbatim: bool = False
    """Each of its projects said all of it. Otherwise it may join what they said."""
    way_of_working: bool = False
    also_in: tuple[str, ...] = ()
    """The projects that have this way of working in the same words."""
    page_names: tuple[str, ...] = ()
    """For the owner's own words on a page, the page's names: it may be a project's, or the owner's."""

    @classmethod
    def of(cls, projects: Iterable[str | None]) -> "Origin":
        return cls(tuple(sorted({project or OUTSIDE for project in projects})))

    @property
    def label(self) -> str:
        """As the catalog and the search index hold it."""
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, label: str) -> "Origin":
        projects, everywhere, verbatim, way_of_working, also_in, page_names = json.loads(label)
        return cls(tuple(projects), everywhere, verbatim, way_of_working, tuple(also_in), tuple(page_names))

    @property
    def places(self) -> set[str | None]:
        """Its projects, with None for outside any."""
        return set(map(project_or_none, self.projects))

    @property
    def project(self) -> str | None:
        """Its project, if it has just one."""
        return project_or_none(self.projects[0]) if len(self.projects) == 1 else None

    def is_everywhere(self, policy: Policy) -> bool:
        if self.everywhere or not self.way_of_working:
            return self.everywhere
        if _is_owners_page(self, policy):
            return True
        named = map(project_or_none, (*self.projects, *self.also_in))
        said_in = {project for project in named if project and not is_private(project, policy)}
        is_open = not said_in.isdisjoint(self.places) if self.verbatim else said_in >= self.places
        return is_open and len(said_in) > 1


def _is_owners_page(origin: Origin, policy: Policy) -> bool:
    return not {name_key(policy.owner), "owner"}.isdisjoint(origin.page_names)


class Audience(NamedTuple):
    project: str | None
    """Where the agent works. None is outside any project."""
    all_projects: bool = False
    """It has asked for everything that is not private."""


ALL_BUT_PRIVATE = Audience(None, all_projects=True)
"""For what is handed on, when no project was named."""


class Visibility(dict[str, bool]):
    """By label, whether an origin is given to an audience. Each is worked out when it is first looked up."""

    def __init__(self, audience: Audience, policy: Policy) -> None:
        self.audience, self._policy = audience, policy
        self._here = project_or_none(audience.project)

    def __bool__(self) -> bool:
        return True

    def __missing__(self, label: str) -> bool:
        found = self[label] = self._admits(Origin.parse(label))
        return found

    def reaches(self, project: str | None) -> bool:
        """Whether the audience is given a session of this project."""
        project = project_or_none(project)
        return project == self._here or (self.audience.all_projects and not is_private(project, self._policy))

    def _admits(self, origin: Origin) -> bool:
        if origin.is_everywhere(self._policy):
            return True
        if origin.page_names and not _is_owners_page(origin, self._policy):
            if private := [
                name for name in self._policy.private if short_name_key(name) in origin.page_names
            ]:
                return self._here in private
            if self._here and short_name_key(self._here) in origin.page_names:
                return True
        reached = [self.reaches(project) for project in origin.projects]
        return any(reached) and (origin.verbatim or all(reached))
