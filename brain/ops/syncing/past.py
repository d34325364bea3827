"""One side's history, by the marks that outlast a purge."""

from collections.abc import Container

from brain.ops.forgetting import marks
from brain.store import history
from brain.store.git import Git


class Past:
    def __init__(self, git: Git, tip: str) -> None:
        self.tip = tip
        self.commits = {commit.id: commit for commit in history.commits(git, tip, "--")}
        """Each comes before its parents."""
        self.held = self.held_by(tip)

    def held_by(self, tip: str | None) -> set[str]:
        """The marks of all the commits whose work one has taken in."""
        found: set[str] = set()
        reached = {tip}
        for commit in self.commits.values():
            if commit.id in reached:
                reached.update(commit.parents)
                found.update((marks.of(commit), *marks.carried_by(commit)))
        return found

    def newest_of(self, wanted: Container[str]) -> str | None:
        return next((commit.id for commit in self.commits.values() if marks.of(commit) in wanted), None)
