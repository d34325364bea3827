"""Setup's import: finding the history, choosing among its projects, and keeping the rest out."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.importers.discovery import discover
from brain.ops.importing import filtering, incremental, sources
from brain.ops.importing.filtering import Exclusions, Filters
from brain.ops.importing.operation import survey
from brain.ops.importing.sources import Source
from brain.ops.projects.naming import is_named
from brain.results import ProjectHistory
from brain.settings import Settings
from brain.setup.run import Run
from brain.store.git import Git
from brain.text.words import counted

_ANY_PROJECT = "*"


def import_history(run: Run) -> None:
    held = sources.load(run.root)
    # A source has had its choice of projects, and only --project makes that again.
    done = set() if run.filters.projects else {source.path for source in held}
    if done:
        run.guide.tell(f"Each Dream already imports from {counted(len(done), 'place')}.")
    named = [absolute(path) for path in run.request.paths]
    paths = [path for path in named if path not in done] if named else _host_logs(run, done)
    if not paths:
        return
    with run.guide.working() as progress:
        found = survey(paths, progress)
    if not found and named:
        words = shlex.join(map(str, paths))
        raise NotFoundError(f"There is no history to take in {words}. `brain import {words}` says why.")
    chosen = _choose_projects(run, found)
    left_out = [history for history in found if history not in chosen]
    run.set(chosen=tuple(chosen), left_out=tuple(left_out))
    if barred := [history.project for history in left_out if history.project]:
        filtering.exclude_projects(barred, keeping=[history.project for history in chosen])
        run.note(
            f"Left out of every later import and capture: {counted(len(barred), 'project')}. "
            "`brain sources` lists them, and `brain sources include --project NAME` lets one in."
        )
    only_projects = any(history.project is None for history in left_out)
    earlier = next((source for source in held if source.path in paths), Source(paths[0]))
    since = run.filters.since or earlier.since
    _import(run, paths, Filters(since, earlier.until, (_ANY_PROJECT,) if only_projects else ()))


def _host_logs(run: Run, done: set[Path]) -> list[Path]:
    """Those that the user agrees to have read."""
    usual = discover(Exclusions.load().bars_file)
    places = [found for found in usual if found.files and absolute(found.path) not in done]
    if not places:
        if run.filters.projects:
            raise NotFoundError("There are no agents' logs to choose a --project from. Add --from PATH.")
        if not done:
            run.note("No agents' logs were found. `brain setup --from PATH` takes a folder or an export.")
        return []
    run.guide.tell("", "Your agents keep their history here:")
    run.guide.tell(*(f"  {found.host}: {found.path} ({counted(found.files, 'file')})" for found in places))
    if run.guide.agree("Read it, to list your projects? Nothing is sent anywhere."):
        return [absolute(found.path) for found in places]
    if run.filters.projects:
        raise UsageError("--project chooses among the logs, and they were not read.")
    run.note("Your agents' logs were not read. `brain setup` asks again.")
    return []


def _choose_projects(run: Run, found: Sequence[ProjectHistory]) -> list[ProjectHistory]:
    names = run.filters.projects
    for name in names:
        if not any(is_named(history.project, name) for history in found):
            known = ", ".join(history.project for history in found if history.project) or "none"
            raise NotFoundError(
                f"No project matches {name!r}. The history has: {known}. "
                "`brain sources` lists any that you have excluded."
            )
    if not found:
        return []
    run.guide.tell("", *_table(found))
    if names:
        return [h for h in found if any(is_named(h.project, name) for name in names)]
    return run.guide.choose_projects(found)


def _import(run: Run, paths: Sequence[Path], filters: Filters) -> None:
    kept = list(filter(os.path.isdir, paths)) if run.request.paths else paths
    chars = Settings.load().number("import.tool_chars")
    with run.guide.working() as progress, Git(run.root) as git:
        imported = incremental.import_and_remember(git, paths, kept, chars, filters, progress)
    run.set(imported=imported)
    later = " Each Dream will import what is new there, new projects included." if imported.remembered else ""
    period = f" from {filters.since} on" if filters.since else ""
    run.guide.tell(f"Imported {counted(imported.added, 'new session')}{period}.{later}")
    if skipped := {entry.path for entry in imported.skipped}:
        first = imported.skipped[0]
        run.note(
            f"{counted(len(skipped), 'file')} could not be read in full, such as {first.path}: {first.reason}"
        )


def _table(found: Sequence[ProjectHistory]) -> list[str]:
    rows = [
        f"{number:>3}  {history.sessions:>8,}  {history.first}  {history.last}  "
        f"{history.project or '(no project)'}"
        for number, history in enumerate(found, 1)
    ]
    return ["     Sessions  From        To          Project", *rows]
