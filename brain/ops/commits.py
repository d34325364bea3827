"""Looking back at commits: what each one did, and which have been undone."""

from brain.ops.forgetting.history_views import ScrubbedHistory
from brain.results import Diff, LogEntry
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit

UNDOES = "Brain-Undoes"
"""The trailer in which an undo names the commit that it takes back."""


def operation_of(commit: Commit) -> str:
    return commit.trailers.get(history.OPERATION, "edit")


def undone(git: Git) -> set[str]:
    """The commits that have been undone, and not brought back by undoing that."""
    found: set[str] = set()
    for commit in history.commits(git, f"--grep=^{UNDOES}: ", "HEAD", "--"):
        if commit.id not in found:
            found.add(commit.trailers.get(UNDOES, ""))
    return found


def log(git: Git, limit: int, path: str | None) -> list[LogEntry]:
    found = history.commits(git, f"--max-count={limit}", "HEAD", "--", *filter(None, [path]))
    return [
        LogEntry(
            commit=commit.id,
            time=commit.time.isoformat(),
            author=commit.author,
            operation=operation_of(commit),
            subject=commit.subject,
            checks=_checks(commit),
        )
        for commit in map(ScrubbedHistory(git).commit, found)
    ]


def _checks(commit: Commit) -> tuple[str, ...]:
    named = commit.trailers.get(history.CHECKS, "").split(", ")
    return tuple(each for each in named if each not in ("", "none"))


def diff(git: Git, revision: str) -> Diff:
    commit = history.find(git, revision)
    files, patches = ScrubbedHistory(git).patch(commit)
    return Diff(commit=commit.id, files=tuple(files), patch="".join(patches))
