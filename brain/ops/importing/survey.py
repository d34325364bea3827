"""What history some paths hold, by project. Nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from brain.importers import Notice, SourceSession, find_files, read_path
from brain.importers.documents import read_text_file
from brain.importers.files import is_document
from brain.ops.importing.placing import Placer
from brain.ops.importing.selecting import Exclusions, Filters, Selection, times_of
from brain.ops.projects.identity import Projects
from brain.progress import Progress, track
from brain.results import ProjectHistory


def survey(paths: Iterable[Path], progress: Progress) -> list[ProjectHistory]:
    """What an import would take, the most recent project first."""
    placer = Placer(Projects(()))
    selection = Selection(Filters(), Exclusions.load(), placer.known)
    files = [file for file in selection.among(find_files(paths)) if isinstance(file, Path)]
    sessions: dict[str | None, set[object]] = defaultdict(set)
    days: dict[str | None, set[str]] = defaultdict(set)
    for file in track(files, "Reading logs", progress):
        for number, read in enumerate(read_text_file(file) if is_document(file) else read_path(file)):
            if isinstance(read, Notice):
                continue
            item, place = placer.placed(read)
            if not selection.takes(item, place, file):
                continue
            times = times_of(item, file)
            # One session can lie in several files, and two sessions can share an id.
            has_id = isinstance(item, SourceSession) and item.id
            sessions[item.project].add((has_id, times[0]) if has_id else (file, number))
            days[item.project].update(time.date().isoformat() for time in times)
    found = (
        ProjectHistory(project=project, sessions=len(ids), first=min(days[project]), last=max(days[project]))
        for project, ids in sessions.items()
    )
    return sorted(found, key=lambda history: (history.last, history.sessions), reverse=True)
