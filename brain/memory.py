"""The Python interface. Each method imports its operation when called, to keep start-up short."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from brain.disk import absolute
from brain.errors import UsageError
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent

if TYPE_CHECKING:
    from datetime import date

    from brain import results
    from brain.formats.scope import Audience
    from brain.ops.reasoning.querying import Row

    _Time = date | str

_PathLike = str | os.PathLike[str]
_Warn = Callable[[str], None]
_M = TypeVar("_M", bound="Memory")


class Memory:
    """One memory. Reads see the files as they are now; each write is one checked commit."""

    def __init__(
        self, path: _PathLike, *, progress: Progress | None = None, warn: _Warn | None = None
    ) -> None:
        """As `open`."""
        self._handles = Workspace(absolute(path), progress or silent, warn or warnings.warn, _refresh_copies)
        self._handles.require_memory()

    @classmethod
    def open(cls, path: _PathLike, *, progress: Progress | None = None, warn: _Warn | None = None) -> Self:
        """Open a memory. Long work calls `progress(task, done, total)`; `total` may be None.

        Remarks that are no part of a result go to `warn(text)`, by default as Python warnings.
        """
        return cls(path, progress=progress, warn=warn)

    @classmethod
    def create(cls, path: _PathLike, *, owner: str | None = None, progress: Progress | None = None) -> Self:
        """Make a memory in a new or empty folder."""
        from brain.ops.creating import create

        create(absolute(path), owner)
        return cls(path, progress=progress)

    @staticmethod
    def setup(
        path: _PathLike,
        *,
        owner: str | None = None,
        engine: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        projects: Sequence[str] = (),
        since: str | None = None,
        paths: Iterable[_PathLike] = (),
        connect: bool = True,
        schedule: bool = True,
        progress: Progress | None = None,
    ) -> results.SetupResult:
        """As `brain setup --yes`. It reads the agents' logs, or `paths`, and changes the user's settings.

        Nothing is sent or spent without `engine`. A step that fails is in the result's `failures`.
        """
        from brain.setup.steps import unattended

        model_options = {"engine": engine, "model": model, "base_url": base_url}
        history = {"projects": _several(projects), "since": since, "paths": _paths(paths)}
        steps = {"connect": connect, "schedule": schedule}
        result: results.SetupResult = unattended(
            path=absolute(path), owner=owner, progress=progress or silent, **model_options, **history, **steps
        )
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release what the memory holds open. No child process outlives a call, even without this."""
        self._handles.close()

    @property
    def path(self) -> Path:
        return self._handles.root

    def within(self, project: _PathLike | None, *, all_projects: bool = False) -> Self:
        """The memory as an agent is given it in a project, named or by its folder; with None, outside any.

        With `all_projects` it is also given the others, unless they are private. What it remembers belongs
        to the project. It refuses what only the owner may do, as an agent's shell does.
        """
        from brain.formats.scope import Audience

        return seen_by(self, Audience(self._project(project), all_projects))

    def _project(self, given: _PathLike | None) -> str | None:
        from brain.ops.scoping import project_named

        spelt = os.fspath(absolute(given)) if isinstance(given, os.PathLike) else given
        return None if spelt is None else project_named(self._handles, spelt)

    # Writing

    def import_paths(
        self,
        paths: Iterable[_PathLike],
        *,
        tool_chars: int = 2000,
        since: str | None = None,
        until: str | None = None,
        projects: Sequence[str] = (),
        remember: bool | Iterable[_PathLike] = False,
    ) -> results.ImportResult:
        """Import files and folders. Each tool call and result keeps `tool_chars` characters; 0 keeps all.

        `since`, `until` and `projects` choose among the sessions. With `remember` (True, or some of the
        paths), each Dream first imports what is new there, on the same terms.
        """
        from brain.ops.importing.filtering import Filters
        from brain.ops.importing.incremental import import_and_remember

        self._handles.require_whole("import")
        given, filters = _paths(paths), Filters.checked(since, until, _several(projects))
        kept = given if remember is True else _paths(remember or ())
        with self._handles.git() as git:
            return import_and_remember(git, given, kept, tool_chars, filters, self._handles.progress)

    def sources(self) -> list[results.SourceInfo]:
        """Where each Dream imports from. They are this user's settings, and no part of the tree."""
        from brain.ops.importing.incremental import list_sources

        self._handles.require_whole("sources")
        with self._handles.git() as git:
            return list_sources(git)

    def remove_source(self, path: _PathLike) -> None:
        """Stop importing from a source. What it has brought stays."""
        from brain.ops.importing.sources import remove

        self._handles.require_whole("sources remove")
        remove(self.path, Path(path))

    def dream(
        self,
        *,
        engine: str = "offline",
        dry_run: bool = False,
        redo: bool | None = None,
        retry: bool = False,
        model: str | None = None,
        embed: bool = True,
        since: str | None = None,
        projects: Sequence[str] = (),
    ) -> results.DreamResult:
        """Import what is new in the sources, and turn the waiting sessions into summaries, notes and pages.

        An engine other than `offline` takes its model and budget from the user's settings, and also reads
        what was dreamt offline unless `redo` is False. If it has to stop, the result's `stopped` says why.
        With `embed`, new passages are then given vectors for search.
        """
        from dream.run import dream

        options = {"dry_run": dry_run, "redo": redo, "retry": retry, "model": model, "embed": embed}
        with self._handles.git() as git:
            result: results.DreamResult = dream(
                git,
                audience=self._handles.audience,
                progress=self._handles.progress,
                engine=engine,
                since=since,
                projects=projects,
                **options,
            )
        return result

    def digest(self, session: str) -> str:
        """What a Dream reads of a session: its dialogue, less bulk, and what came of the work."""
        from dream.manual import read

        with self._handles.git() as git:
            text: str = read(git, [session], self._handles.audience)[0]
        return text

    def remember(
        self,
        text: str,
        *,
        subject: str | None = None,
        facts: Sequence[str] = (),
        when: str | None = None,
        since: str | None = None,
        until: str | None = None,
        confidence: float | None = None,
        agent: str | None = None,
        project: _PathLike | None = None,
        all_projects: bool = False,
    ) -> results.Remembered:
        """Add a claim in the owner's words, to the subject's page or else to a note.

        With `when`, it stands exactly while that atom can be derived. With `agent`, it is recorded and shown
        as the word of the agent of that name, not the owner's. It is kept for `project`, or for the one that
        this memory is `within`; with `all_projects`, it is given everywhere.
        """
        from brain.ops.remembering import Request, remember

        audience = (self if project is None else self.within(project))._handles.audience
        request = Request(
            text, subject, _several(facts), when, since, until, confidence, agent, audience, all_projects
        )
        with self._handles.git() as git:
            return remember(git, request, self._handles.progress, self._handles.warn)

    def retract(
        self,
        target: str | None = None,
        *,
        session: str | None = None,
        ended: bool = False,
        at: str | None = None,
    ) -> results.Effects:
        """Close a claim by id, the claims that state a fact, or all that rests on a session.

        It was never true, unless it has `ended`, now or `at` a time.
        """
        from brain.ops.retracting import retract

        with self._handles.git() as git:
            return retract(git, target, session, ended, at, self._handles.audience, self._handles.progress)

    def promote(self, *claims: str, undo: bool = False) -> results.Promoted:
        """Give claims, by id, to all projects, or with `undo` no longer. Their quotes stay where they are."""
        from brain.ops.sharing import promote

        with self._handles.git() as git:
            return promote(git, claims, undo, self._handles.audience, self._handles.progress)

    def set_private(self, project: _PathLike, private: bool = True) -> results.Privacy:
        """Keep what is said in a project from agents anywhere else, even those that ask for all projects."""
        from brain.ops.sharing import set_private

        name = self._project(project)
        with self._handles.git() as git:
            return set_private(git, name, private, self._handles.audience, self._handles.progress)

    def forget(
        self,
        claim: str | None = None,
        *,
        session: str | None = None,
        project: str | None = None,
        text: str | None = None,
        purge: bool = False,
        dry_run: bool = False,
        confirm: Callable[[results.Forgotten], bool] | None = None,
    ) -> results.Forgotten:
        """Remove a claim, session, project or phrase, and keep it out. It cannot be undone.

        `purge` also rewrites Git's history. `confirm` is shown the plan, and can decline it.
        """
        from brain.ops.forgetting.choosing import Request
        from brain.ops.forgetting.operation import forget

        self._handles.require_whole("forget")
        if text is not None:
            # The phrase is also erased from project names, in private marks too.
            self._handles.require_owner_if_private("forget --text")
        request = Request(claim, session, project, text, purge)
        self.close()
        with self._handles.git() as git:
            return forget(git, request, dry_run=dry_run, confirm=confirm, progress=self._handles.progress)

    def sync(self, remote: str | None = None) -> results.Synced:
        """Merge with a Git remote by claim, and push. It never asks for credentials."""
        from brain.ops.projects.merging import follow
        from brain.ops.syncing.exchanging import sync

        self._handles.require_whole("sync")
        if remote is not None:
            self._handles.require_owner_if_private("sync REMOTE")
        with self._handles.git() as git:
            result = sync(git, self._handles.progress, remote, interactive=self._handles.attended)
            follow(git, self._handles.progress)
            return result

    def settle(self, keep: str) -> results.Settled:
        """End a conflict that `sync` queued, by naming the claim or file to keep."""
        from brain.ops.syncing.settling import settle

        self._handles.require_owner_if_private("sync --keep")
        with self._handles.git() as git:
            return settle(git, self._handles.progress, keep)

    def add_rules(self, file: _PathLike, *, name: str | None = None) -> results.Effects:
        """Copy a rule file into the memory, in place of any of the same name."""
        from brain.ops.reasoning.ruling import add

        with self._handles.git() as git:
            return add(git, Path(file), name, self._handles.audience, self._handles.progress)

    def remove_rules(self, name: str) -> results.Effects:
        from brain.ops.reasoning.ruling import remove

        with self._handles.git() as git:
            return remove(git, name, self._handles.audience, self._handles.progress)

    def alias(self, page: str, *names: str, remove: bool = False) -> results.PageChanged:
        """Give a page further names, or take them away. A page goes by any of its names, or its path."""
        from brain.ops.pages.restructure import alias

        if remove:
            self._keep_page_private("page alias --remove")
        with self._handles.git() as git:
            return alias(git, self._page(page), names, remove, self._handles.progress)

    def rename(self, page: str, title: str) -> results.PageChanged:
        """Change a page's title and file name. Links follow, and the old names become aliases."""
        from brain.ops.pages.restructure import rename

        with self._handles.git() as git:
            return rename(git, self._page(page), title, self._handles.progress)

    def merge(self, page: str, into: str) -> results.PageChanged:
        """Move all of a page into another. Links follow, and its names become aliases."""
        from brain.ops.pages.restructure import merge

        self._keep_page_private("page merge")
        with self._handles.git() as git:
            return merge(git, self._page(page), self._page(into), self._handles.progress)

    def _keep_page_private(self, command: str) -> None:
        """Text typed by hand is private by the page that it is on, and by that page's names."""
        from brain.formats.scope import is_private

        if (audience := self._handles.audience) and is_private(audience.project, self._handles.policy()):
            self._handles.require_owner_if_private(command)

    def _page(self, name: str) -> str:
        if self._handles.audience is None:
            return name
        from brain.ops.pages.naming import find_own

        with self._handles.tree() as tree:
            return find_own(tree, name)

    def projects(self) -> list[results.ProjectInfo]:
        """The projects, the last active first."""
        from brain.ops.projects.listing import list_projects

        with self._handles.tree() as tree:
            return list_projects(tree)

    def merge_projects(self, project: _PathLike, into: _PathLike) -> results.ProjectMerged:
        """Make two projects one, under the name of `into`. Each goes by its name or its folder."""
        from brain.ops.projects.merging import merge

        self._handles.require_owner_if_private("project merge")
        with self._handles.git() as git:
            return merge(git, os.fspath(project), os.fspath(into), self._handles.progress)

    def undo(self, commit: str | None = None) -> results.Undone:
        """Take back a write in a new commit; by default the newest that has not been undone."""
        from brain.ops.undoing.operation import undo

        self._handles.require_whole("undo")
        with self._handles.git() as git:
            return undo(git, commit, self._handles.audience, self._handles.progress)

    def set_policy(self, key: str, value: str | float | bool) -> str | None:
        """Set a key of brain.toml. Gives the commit, or None if it had that value."""
        from brain.ops.configuring import set_policy

        self._handles.require_owner_if_private("config set")
        with self._handles.git() as git:
            return set_policy(git, key, value, self._handles.progress)

    # Reading

    def status(self) -> results.Status:
        from brain.ops.reading import status

        with self._handles.tree() as tree:
            return status(tree)

    def claims(self, *, all: bool = False, page: str | None = None) -> list[results.ClaimInfo]:
        """The current claims; with `all`, the closed ones too. A `page` goes by any of its names."""
        from brain.ops.reading import list_claims

        with self._handles.tree() as tree:
            return list_claims(tree, include_closed=all, page=page)

    def lint(self) -> results.Report:
        """Check every file, uncommitted edits included. Changes nothing."""
        from brain.gate.lint import lint

        self._handles.require_whole("lint")
        with self._handles.whole_tree() as tree:
            return lint(tree, self._handles.progress)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        area: str | None = None,
        mode: str = "auto",
        per_session: bool = False,
        now: _Time | None = None,
        since: _Time | None = None,
        until: _Time | None = None,
        project: _PathLike | None = None,
        speaker: str | None = None,
        without: Sequence[str] = (),
    ) -> list[results.Hit]:
        """The best turns and claims. `area` is `knowledge`, `notes`, `summaries` or `sessions` (turns).

        `mode` is `auto`, `lexical` or `hybrid`; without embeddings, each searches by keywords. "Last week" is
        counted from `now`. `since` and `until` are half-open. `without` names ranking signals to switch off.
        """
        from brain.ops.searching import search
        from brain.search.request import Request

        request = Request(
            query,
            _positive("limit", limit),
            area,
            mode,
            per_session,
            now,
            since,
            until,
            _spelt(project),
            speaker,
            _several(without),
        )
        hits, notices = search(self._handles, request)
        for notice in notices:
            self._handles.warn(notice)
        return hits

    def sessions(
        self,
        *,
        on: _Time | None = None,
        since: _Time | None = None,
        file: _PathLike | None = None,
        branch: str | None = None,
        project: _PathLike | None = None,
    ) -> list[results.SessionRecord]:
        """The sessions that pass every filter, each with its record of work, the last active first.

        A `file` matches by the end of its path. A `project` goes by its name or its folder.
        """
        from brain.ops.work.listing import list_sessions

        with (self if project is None else widened(self))._handles.tree() as tree:
            return list_sessions(tree, on, since, _spelt(file), branch, _spelt(project))

    def reindex(self, *, embed: bool = True) -> results.Reindexed:
        """Build the catalog and the search index again, and embed what has no vector. Commits nothing."""
        from brain.ops.indexing import reindex

        return reindex(self._handles, embed=embed)

    def context(
        self,
        question: str | None = None,
        *,
        budget: int = 2000,
        now: _Time | None = None,
        mode: str = "auto",
    ) -> results.Context:
        """What bears on a question, or else the compact index, in at most `budget` tokens of four bytes.

        `now` is when the question is asked, and `mode` is as for `search`.
        """
        if question:
            self._handles.searcher.preload(mode)
        with self._handles.tree() as tree:
            if question is None:
                from brain.ops.compact_index import compact_index

                return compact_index(tree, budget)
            from brain.ops.context.assembly import build_context

            return build_context(tree, self.search, question, budget, now, mode).as_context()

    def recall(
        self, need: str, *, budget: int = 2000, engine: str | None = None, model: str | None = None
    ) -> results.Recalled:
        """Have the memory agent search everything. With no model, the text is the context packet.

        The default engine is the user's setting `dream.engine`; `offline` asks no model.
        """
        from sandbox.recalling import recall

        result: results.Recalled = recall(self, need, budget=budget, engine=engine, model=model)
        return result

    def ask(
        self, question: str, *, budget: int = 2000, engine: str | None = None, model: str | None = None
    ) -> results.Answer:
        """Answer with citations that are checked to resolve. With no model, the text is the evidence."""
        from sandbox.asking import ask

        result: results.Answer = ask(self, question, budget=budget, engine=engine, model=model)
        return result

    def export(self, folder: _PathLike, *, transcripts: bool = False) -> results.Exported:
        """Write the viewer's pages into a new or empty folder, or in place of an earlier export.

        Without `transcripts`, only the turns that are cited go into it. A private project is left out,
        unless the memory is `within` it.
        """
        from brain.viewer.exporting import export

        with self._handles.tree() as tree:
            return export(tree, self._handles.progress, Path(folder), transcripts=transcripts)

    def log(self, *, limit: int = 20, path: str | None = None) -> list[results.LogEntry]:
        """Commits, newest first; with `path`, those that changed that file or folder of the tree."""
        from brain.ops.commits import log, scoped_log

        if self._handles.audience:
            with self._handles.tree() as tree:
                return scoped_log(tree, _positive("limit", limit), path)
        with self._handles.git() as git:
            return log(git, _positive("limit", limit), path)

    def diff(self, commit: str = "HEAD") -> results.Diff:
        """What a commit changed."""
        from brain.ops.commits import diff, scoped_diff

        if self._handles.audience:
            with self._handles.tree() as tree:
                return scoped_diff(tree, commit)
        with self._handles.git() as git:
            return diff(git, commit)

    # Reasoning. `as_of` is a time in the world; `known_at` is a commit or time in the memory's own history.

    def query(self, goal: str, *, as_of: str | None = None, known_at: str | None = None) -> list[Row]:
        """Each answer's variables. A true goal without any gives `[{}]`, and a false one `[]`."""
        from brain.ops.reasoning.querying import query

        with self._handles.world(as_of, known_at) as world:
            return query(world, goal, self._handles.warn)

    def why(self, target: str, *, as_of: str | None = None, known_at: str | None = None) -> results.ProofStep:
        """The proof of a claim, by id, or of a fact, down to quotes."""
        from brain.ops.reasoning.querying import why

        with self._handles.world(as_of, known_at) as world:
            return why(world, target)

    def why_not(self, fact: str, *, as_of: str | None = None, known_at: str | None = None) -> results.Absence:
        from brain.ops.reasoning.querying import why_not

        with self._handles.world(as_of, known_at) as world:
            return why_not(world, fact)

    def what_if(self, *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> results.Changes:
        """What adding facts, and retracting facts or claims, would do. Changes nothing."""
        from brain.ops.reasoning.comparing import what_if

        with self._handles.world() as world, self._handles.tree() as scratch:
            return what_if(world, scratch, _several(add), _several(remove))

    def changes(self, since: str = "HEAD~1") -> results.Changes:
        """What became true, and what stopped being true, since a commit or time."""
        from brain.ops.reasoning.comparing import changes

        with self._handles.world(known_at=since) as before, self._handles.world() as after:
            return changes(before, after)

    def timeline(self, target: str, *, known_at: str | None = None) -> list[results.Period]:
        """When the facts that match an atom, or name a subject, began and ended."""
        from brain.ops.reasoning.comparing import timeline

        with self._handles.world(known_at=known_at) as world:
            return timeline(world, target)

    def vocabulary(self) -> list[results.Relation]:
        from brain.ops.reasoning.querying import vocabulary

        with self._handles.world() as world:
            return vocabulary(world)

    def rules(self) -> list[results.RuleFile]:
        from brain.ops.reasoning.ruling import listed

        with self._handles.tree() as tree:
            return listed(tree)


def handles_of(memory: Memory) -> Workspace:
    """For the command line and the packages above `brain`. It is no part of the public interface."""
    return memory._handles


def seen_by(memory: _M, audience: Audience | None) -> _M:
    """As `within`, for those above `brain` that know the audience. It is no part of the public interface."""
    other = copy.copy(memory)
    other._handles = memory._handles.seen_by(audience)
    return other


def widened(memory: _M) -> _M:
    """The same memory, for an agent that has asked for all projects."""
    audience = memory._handles.audience
    return seen_by(memory, audience and audience._replace(all_projects=True))


def _refresh_copies(root: Path, progress: Progress) -> None:
    from brain.refresh import refresh_copies

    refresh_copies(root, progress)


def _paths(given: Iterable[_PathLike]) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def _spelt(name: _PathLike | None) -> str | None:
    return None if name is None else os.fspath(name)


def _several(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _positive(name: str, value: int) -> int:
    if value < 1:
        raise UsageError(f"{name} must be at least 1, not {value}.")
    return min(value, 1 << 30)
