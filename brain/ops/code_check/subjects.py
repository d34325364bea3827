"""The claims to check, with their projects and names, and each project's checkout on this machine."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from brain.formats.scope import project_or_none
from brain.formats.times import start_of
from brain.importers.checkouts import common_git_folder, is_local, place_of
from brain.ops.code_check.names import names_in
from brain.ops.projects.identity import Projects
from brain.wiki import claims, sessions
from brain.wiki.scoped import is_global, origins_of
from brain.wiki.tree import Tree

# A summary says what happened on one day, which no later commit changes.
_CLAIMS = """SELECT id, path, data FROM {db}.claims WHERE {seen} AND path < 'sessions/'
    AND (closed IS NULL OR id IN (SELECT id FROM {db}.marks))"""


class Subject(NamedTuple):
    """What a claim is about. It is stored as JSON, under a digest of the claim's copies."""

    claim: str
    project: str | None
    names: Sequence[str]
    since: float
    """It was last said at this time or later."""


def subjects_of(tree: Tree, projects: Projects, cached: Mapping[str, Any]) -> dict[str, Subject]:
    """Only the claims that `cached` lacks are read."""
    copies: dict[str, list[str]] = {}
    for claim_id, path, data in tree.rows(_CLAIMS):
        copies.setdefault(claim_id, []).append(f"{path} {data}")
    digests = {
        hashlib.sha256("".join(sorted(rows)).encode()).hexdigest()[:20]: claim_id
        for claim_id, rows in copies.items()
    }
    return {
        digest: Subject(*cached[digest]) if digest in cached else _subject(tree, projects, claim_id)
        for digest, claim_id in digests.items()
    }


def _subject(tree: Tree, projects: Projects, claim_id: str) -> Subject:
    """A claim that several projects share is about no one repository."""
    stored = claims.get(tree, claim_id)
    assert stored
    claim = stored.claim
    own = {project for origin in origins_of(tree, claim_id) for project in origin.projects}
    infos = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    times = [info.moment for info in infos if info and info.moment is not None]
    times += [start_of(claim.since).timestamp()] if claim.since and not claim.citations else []
    project = project_or_none(own.pop()) if len(own) == 1 else None
    if not (project and times) or is_global(tree, claim_id):
        return Subject(claim_id, None, (), 0)
    project = projects.canonical(project)
    return Subject(claim_id, project, names_in(claim, projects.folders(project)), max(times))


def git_folders(projects: Projects, project: str) -> list[Path]:
    """The repositories here that are the project's. Another may have taken the place of one."""
    found = []
    for folder in filter(is_local, projects.folders(project)):
        checkout = place_of(folder).checkout
        if checkout and folder in checkout.folders and projects.of_checkout(checkout) == project:
            found.append(common_git_folder(Path(checkout.root)))
    return list(dict.fromkeys(filter(None, found)))
