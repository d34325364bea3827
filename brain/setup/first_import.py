"""Setup's import step: find the history, let the user choose projects, and exclude the others."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.importers.discovery import discover
from brain.ops import source_registry
from brain.ops.importing import filtering, incremental
from brain.ops.importing.batch import preview_import
from brain.ops.importing.filtering import Exclusions, Filters
from brain.ops.projects.naming import is_named
from brain.ops.source_registry import Source
from brain.results import ProjectHistory
from brain.settings import Settings
from brain.setup.run import Run
from brain.store.git import Git
from brain.text.words import counted

_ANY_PROJECT = "*"


def import_history(run: Run) -> None:
    remembered = source_registry.load(run.root)
    # The projects of a remembered source were chosen earlier. Only --project chooses again.
    followed = set() if run.filters.projects else {source.path for source in remembered}
    if followed:
        run.prompter.say(f"Each Dream already imports from {counted(len(followed), 'place')}.")
    named = [absolute(path) for path in run.request.paths]
    paths = [path for path in named if path not in followed] if named else _confirm_host_logs(run, followed)
    if not paths:
        return
    with run.prompter.show_progress() as progress:
        histories = preview_import(paths, progress)
    if not histories and named:
        words = shlex.join(map(str, paths))
        raise NotFoundError(f"There is no history to import in {words}. `brain import {words}` says why.")
    chosen = _choose_projects(run, histories)
    left_out = [history for history in histories if history not in chosen]
    run.update(chosen=tuple(chosen), left_out=tuple(left_out))
    if excluded := [history.project for history in left_out if history.project]:
        filtering.exclude_projects(excluded, keeping=[history.project for history in chosen])
        run.note(
            f"Left out of every later import and capture: {counted(len(excluded), 'project')}. "
            "`brain sources` lists them, and `brain sources include --project NAME` lets one in."
        )
    only_projects = any(history.project is None for history in left_out)
    earlier = next((source for source in remembered if source.path in paths), Source(paths[0]))
    since = run.filters.since or earlier.since
    _import(run, paths, Filters(since, earlier.until, (_ANY_PROJECT,) if only_projects else ()))


def _confirm_host_logs(run: Run, followed: set[Path]) -> list[Path]:
    """The hosts' log folders, if the user agrees to have them read."""
    discovered = discover(Exclusions.load().excludes_file, run.root)
    locations = [
        location for location in discovered if location.files and absolute(location.path) not in followed
    ]
    if not locations:
        if run.filters.projects:
            raise NotFoundError("There are no agents' logs to choose a --project from. Add --from PATH.")
        if not followed:
            run.note("No agents' logs were found. `brain setup --from PATH` takes a folder or an export.")
        return []
    run.prompter.say("", "Your agents keep their history here:")
    run.prompter.say(
        *(f"  {location.host}: {location.path} ({counted(location.files, 'file')})" for location in locations)
    )
    if run.prompter.confirm("Read it, to list your projects? Nothing is sent anywhere."):
        return [absolute(location.path) for location in locations]
    if run.filters.projects:
        raise UsageError("--project chooses among the logs, and they were not read.")
    run.note("Your agents' logs were not read. `brain setup` asks again.")
    return []


def _choose_projects(run: Run, histories: Sequence[ProjectHistory]) -> list[ProjectHistory]:
    names = run.filters.projects
    for name in names:
        if not any(is_named(history.project, name) for history in histories):
            known = ", ".join(history.project for history in histories if history.project) or "none"
            raise NotFoundError(
                f"No project matches {name!r}. The history has: {known}. "
                "`brain sources` lists any that you have excluded."
            )
    if not histories:
        return []
    run.prompter.say("", *_project_table(histories))
    if names:
        return [history for history in histories if any(is_named(history.project, name) for name in names)]
    return run.prompter.choose_projects(histories)


def _import(run: Run, paths: Sequence[Path], filters: Filters) -> None:
    to_remember = list(filter(os.path.isdir, paths)) if run.request.paths else paths
    chars = Settings.load().number("import.tool_chars")
    with run.prompter.show_progress() as progress, Git(run.root) as git:
        imported = incremental.import_and_remember(git, paths, to_remember, chars, filters, progress)
    run.update(imported=imported)
    later = " Each Dream will import what is new there, new projects included." if imported.remembered else ""
    period = f" from {filters.since} on" if filters.since else ""
    run.prompter.say(f"Imported {counted(imported.added, 'new session')}{period}.{later}")
    if skipped := {entry.path for entry in imported.skipped}:
        first = imported.skipped[0]
        run.note(
            f"{counted(len(skipped), 'file')} could not be read in full, such as {first.path}: {first.reason}"
        )


def _project_table(histories: Sequence[ProjectHistory]) -> list[str]:
    rows = [
        f"{number:>3}  {history.sessions:>8,}  {history.first}  {history.last}  "
        f"{history.project or '(no project)'}"
        for number, history in enumerate(histories, 1)
    ]
    return ["     Sessions  From        To          Project", *rows]
