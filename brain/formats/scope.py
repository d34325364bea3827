"""Decide which content an agent may see. No other module makes this decision.

Each line of a memory has an `Origin`, which the catalog records. An `Audience` is an agent working in some
project, and its `Visibility` says which origins it may see. A person has no audience and sees everything.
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
"""The project name, in an origin, for content from outside any project."""

SHARED_NOTES = "notes/all-projects/"
"""Notes in this folder are visible in every project. Only the owner adds to it."""

_HOME = re.compile(r"(?:[A-Za-z]:)?(?:/|/root|/(?:var/)?(?:home|Users)/[^/]+)?")


def project_or_none(project: str | None) -> str | None:
    """None for a home folder, on any machine, or the root of a disk: these are not projects."""
    return None if not project or _HOME.fullmatch(project) or project == Path.home().as_posix() else project


def is_private(project: str | None, policy: Policy) -> bool:
    """Whether the project is, or is under, a private project, even one whose name is now masked."""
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
    """The comment that limits a rule file to one project."""
    return f"% project: {project}"


def rules_project(data: bytes) -> str | None:
    marks = re.findall(r"(?m)^% project: (.+?)\s*$", data.decode(errors="replace"))
    return marks[-1] if marks else None


class Origin(NamedTuple):
    """Where a line came from. A line with no projects is shown only to a person."""

    projects: tuple[str, ...] = ()
    everywhere: bool = False
    """True if the owner shared the line with all projects, or it is in one of the memory's own files."""
    verbatim: bool = False
    """True if the whole line was said in each of its projects; otherwise it may combine their content."""
    way_of_working: bool = False
    """True for a preference or instruction. It is shown everywhere once two public projects have it."""
    also_in: tuple[str, ...] = ()
    """Other projects that have the same way of working, in the same words."""
    page_names: tuple[str, ...] = ()
    """For hand-written text, its page's names, which show whether it is a project's or the owner's."""

    @classmethod
    def of(cls, projects: Iterable[str | None]) -> "Origin":
        return cls(tuple(sorted({project or OUTSIDE for project in projects})))

    @property
    def label(self) -> str:
        """The origin serialised for the catalog and the search index."""
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, label: str) -> "Origin":
        projects, everywhere, verbatim, way_of_working, also_in, page_names = json.loads(label)
        return cls(tuple(projects), everywhere, verbatim, way_of_working, tuple(also_in), tuple(page_names))

    @property
    def places(self) -> set[str | None]:
        """The origin's projects, with None for outside any project."""
        return set(map(project_or_none, self.projects))

    @property
    def project(self) -> str | None:
        """The origin's project, if it has exactly one."""
        return project_or_none(self.projects[0]) if len(self.projects) == 1 else None

    def is_everywhere(self, policy: Policy) -> bool:
        if self.everywhere or not self.way_of_working:
            return self.everywhere
        if _is_owners_page(self, policy):
            return True
        projects = map(project_or_none, (*self.projects, *self.also_in))
        public = {project for project in projects if project and not is_private(project, policy)}
        is_public = not public.isdisjoint(self.places) if self.verbatim else public >= self.places
        return is_public and len(public) > 1


def _is_owners_page(origin: Origin, policy: Policy) -> bool:
    return not {name_key(policy.owner), "owner"}.isdisjoint(origin.page_names)


class Audience(NamedTuple):
    project: str | None
    """The project that the agent works in; None outside any project."""
    all_projects: bool = False
    """True if the agent asked for everything that is not private."""


ALL_BUT_PRIVATE = Audience(None, all_projects=True)
"""The audience for content that is exported when no project was named."""


class Visibility(dict[str, bool]):
    """Maps an origin's label to whether the audience may see it. Entries are computed on first lookup."""

    def __init__(self, audience: Audience, policy: Policy) -> None:
        self.audience, self._policy = audience, policy
        self._here = project_or_none(audience.project)

    def __bool__(self) -> bool:
        return True

    def __missing__(self, label: str) -> bool:
        visible = self[label] = self._sees_origin(Origin.parse(label))
        return visible

    def sees_project(self, project: str | None) -> bool:
        """Whether the audience may see a session of this project."""
        project = project_or_none(project)
        return project == self._here or (self.audience.all_projects and not is_private(project, self._policy))

    def _sees_origin(self, origin: Origin) -> bool:
        if origin.is_everywhere(self._policy):
            return True
        if origin.page_names and not _is_owners_page(origin, self._policy):
            if private := [
                name for name in self._policy.private if short_name_key(name) in origin.page_names
            ]:
                return self._here in private
            if self._here and short_name_key(self._here) in origin.page_names:
                return True
        visible_projects = [self.sees_project(project) for project in origin.projects]
        return any(visible_projects) and (origin.verbatim or all(visible_projects))
