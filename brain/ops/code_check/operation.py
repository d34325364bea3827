"""The `check_code` operation: marks the claims whose code is gone, and unmarks those whose code is back."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from brain.disk import write_atomically
from brain.errors import Finding, StoreError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.outdated import Gone
from brain.formats.tombstones import read_tombstones
from brain.formats.work import RECORDED
from brain.gate.edits import WritePolicy
from brain.ops.code_check import reports
from brain.ops.code_check.history import Names, describe
from brain.ops.code_check.judgement import is_outdated_by
from brain.ops.code_check.subjects import Subject, git_folders, subjects_of
from brain.ops.definition import operation
from brain.ops.importing.filtering import Exclusions
from brain.ops.list_claims import claim_info
from brain.ops.projects.identity import Projects
from brain.ops.projects.tracking import load_projects
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent
from brain.results import CodeCheck
from brain.settings import Settings
from brain.store import history
from brain.store.git import Git
from brain.store.history import Message
from brain.store.mainline import Mainline, open_mainline
from brain.store.paths import local_folder
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_CACHE = "code-check-1.json"
_REMEDY = "Run `brain outdated` to try again."
_HASH_CHARACTERS = 10
_POLICY = WritePolicy(
    history.CHECK_CODE,
    lambda path: layout.holds_claims(path) or layout.is_transcript(path),
    restoring=True,
    recording=True,
)


@dataclass
class Outcome:
    updates: list[tuple[Claim, Claim]] = field(default_factory=list)
    """Each claim whose mark changes, before and after."""
    news: dict[str, list[reports.Item]] = field(default_factory=dict)
    """The new marks of each project."""
    checked: list[str] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    files_read: int = 0
    commit: str | None = None


@operation("adds")
def check_code(workspace: Workspace) -> CodeCheck:
    """Check the paths and identifiers in claims against each project's checkout. Lists the outdated."""
    with workspace.git() as git:
        outcome = check(git, workspace.progress, [workspace.audience.project] if workspace.audience else None)
    with workspace.tree() as tree:
        return CodeCheck(
            outdated=tuple(claim_info(tree, stored) for stored in claims.outdated(tree)),
            cleared=tuple(
                old.id for old, new in outcome.updates if old.id and old.outdated and not new.outdated
            ),
            checked=tuple(outcome.checked),
            unchecked=tuple(f"{project}: {reason}" for project, reason in outcome.unchecked.items()),
            files_read=outcome.files_read,
            commit=outcome.commit,
        )


def check_unasked(git: Git, progress: Progress = silent) -> list[Finding]:
    """The check as Dream and the hooks run it, unless it is turned off. A failure is only a warning."""
    try:
        if Settings.load().value("code.check"):
            check(git, progress)
    except Exception as error:
        return [
            Finding(
                layout.LOCAL,
                1,
                "code-unchecked",
                f"Claims were not checked against the code: {error}",
                _REMEDY,
            )
        ]
    return []


def check(git: Git, progress: Progress, only: list[str | None] | None = None) -> Outcome:
    """The memory is locked only to write, since the first check of a long history takes a while."""
    outcome, file = Outcome(), local_folder(git.root) / _CACHE
    with Tree.at_head(git, progress) as tree:
        projects, tombstones = load_projects(tree), tree.tombstones
        stamp = layout.short_hash(repr((projects.entries, tree.policy.private)), 12)
        cached = _load(file.read_bytes() if file.exists() else b"")
        subjects = subjects_of(tree, projects, cached["subjects"] if cached["stamp"] == stamp else {})
        by_project: dict[str, dict[str, Subject]] = {}
        for digest, subject in subjects.items():
            if subject.project and subject.names and (only is None or subject.project in only):
                by_project.setdefault(subject.project, {})[digest] = subject
        for project, own in sorted(by_project.items()):
            progress("Checking the code", 0, None)
            try:
                state = _check_project(tree, projects, project, own, cached["projects"].get(project), outcome)
                cached["projects"][project] = state
                outcome.checked.append(project)
            except Exception as error:  # A repository may hold anything, and must not stop the others.
                outcome.unchecked[project] = str(error) or type(error).__name__
    if outcome.updates:
        outcome.commit = _land(git, progress, outcome)
    # The cache holds names from claims, so it must not outlive a `forget` that ran meanwhile.
    if read_tombstones(git.root).entries == tombstones.entries:
        data = json.dumps({**cached, "stamp": stamp, "subjects": subjects})
        write_atomically(file, data.encode(), sync=False)
    return outcome


def _load(data: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
        cached: dict[str, Any] = json.loads(data)
        for state in cached["projects"].values():
            Names(**state["names"])
        if isinstance(cached["subjects"], dict) and cached["stamp"]:
            return cached
    return {"stamp": "", "subjects": {}, "projects": {}}


def _check_project(
    tree: Tree,
    projects: Projects,
    project: str,
    subjects: Mapping[str, Subject],
    state: Mapping[str, Any] | None,
    outcome: Outcome,
) -> dict[str, Any]:
    """Add to the outcome, and return what to cache."""
    if Exclusions.load().excludes(project, None, projects):
        raise StoreError("it is excluded from imports")
    with contextlib.ExitStack() as stack:
        folders = git_folders(projects, project)
        mainlines = list(filter(None, (stack.enter_context(open_mainline(folder)) for folder in folders)))
        if not mainlines:
            raise StoreError("it has no main branch" if folders else "it has no checkout on this machine")
        mainline = max(
            mainlines, key=lambda clone: len(mainlines) > 1 and clone.commits("-1", clone.tip)[0].time
        )
        names = Names(**state["names"]) if state else Names()
        were_gone, wanted = set(names.removed_by), dict[str, float]()
        for subject in subjects.values():
            wanted |= {name: min(subject.since, wanted.get(name, subject.since)) for name in subject.names}
        names.update(mainline, wanted)
        marker = _Marker(tree, mainline, names, were_gone, set(state["spared"] if state else ()))
        marked = {claim_id for (claim_id,) in tree.rows("SELECT id FROM {db}.marks WHERE {seen}")}
        for digest, subject in subjects.items():
            if subject.claim in marked or marker.unjudged(digest, subject):
                marker.revise(digest, subject)
        outcome.updates += marker.updates
        outcome.news[project] = marker.news
        outcome.files_read += mainline.files_read
        spared = sorted(key for key in marker.spared if key.partition(" ")[0] in subjects)
        return {"names": asdict(names), "spared": spared}


class _Marker:
    """Works out the marks of one project's claims."""

    def __init__(
        self, tree: Tree, mainline: Mainline, names: Names, were_gone: set[str], spared: set[str]
    ) -> None:
        self._tree, self._mainline, self._names, self._were_gone = tree, mainline, names, were_gone
        self._describe = cache(partial(describe, mainline))
        self._is_ancestor = cache(mainline.is_ancestor)
        self.spared = spared
        """The removals that were judged not to outdate a version of a claim."""
        self.updates: list[tuple[Claim, Claim]] = []
        self.news: list[reports.Item] = []

    def unjudged(self, digest: str, subject: Subject) -> dict[str, str]:
        """Each of the claim's names that a commit removed, with its key in `spared`."""
        removed_by = self._names.removed_by
        keys = {name: f"{digest} {name} {removed_by[name]}" for name in subject.names if name in removed_by}
        return {name: key for name, key in keys.items() if key not in self.spared}

    def revise(self, digest: str, subject: Subject) -> None:
        stored = claims.get(self._tree, subject.claim)
        assert stored
        claim, mark = stored.claim, stored.claim.mark
        for gone in (gone for gone in mark.gone if gone.name in self._names.present):
            # A checkout that lacks the removal may only be behind, so it must leave the mark alone. One that
            # has it records the return, or a machine that is behind would mark the claim again.
            if self._is_ancestor(gone.commit, self._mainline.tip):
                mark = mark.settling(gone)
            elif gone.name in self._were_gone:  # The history was rewritten.
                mark = mark.without(gone)
        settled = {*mark.holds, *(gone.name for gone in mark.gone)}
        for name, key in () if claim.closed else self.unjudged(digest, subject).items():
            if name not in settled and (item := self._judge(claim, subject, name)):
                mark = mark._replace(gone=tuple(sorted((*mark.gone, item.gone))))
                # Code rewrites the lines that it recorded, so those need no Dream.
                self.news += [] if RECORDED in dict(claim.extra) else [item]
            else:
                self.spared.add(key)
        if mark != claim.mark:
            self.updates.append((claim, replace(claim, mark=mark)))

    def _judge(self, claim: Claim, subject: Subject, name: str) -> reports.Item | None:
        removal = self._describe(name, self._names.removed_by[name])
        time = datetime.fromtimestamp(removal.landed.time, UTC)
        new_name = removal.new_name if reports.is_storable(self._tree, removal.new_name) else ""
        gone = Gone(name, removal.author[:_HASH_CHARACTERS], time.date().isoformat(), new_name)
        if gone.key in claim.mark.holds:
            return None
        if not is_outdated_by(self._tree, self._mainline, claim, subject.names, name, removal):
            return None
        return reports.Item(subject.claim, gone, time, self._mainline.message(removal.author))


def _land(git: Git, progress: Progress, outcome: Outcome) -> str | None:
    with open_writer(git, progress) as writer:
        tree, changed = writer.tree, []
        for old, new in outcome.updates:
            # A claim that was edited meanwhile waits for the next check.
            if (
                (stored := claims.get(tree, old.id or ""))
                and stored.claim == old
                and claims.update(tree, new)
            ):
                changed.append(stored.id)
        for project, items in outcome.news.items():
            reports.store(tree, project, [item for item in items if item.claim in changed])
        message = Message(f"Follow the code in {counted(len(changed), 'claim')}", tuple(changed))
        return writer.land(_POLICY, message)
