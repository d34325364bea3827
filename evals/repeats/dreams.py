"""Grow a memory period by period, and record its commit once all that came before a period is dreamt.

A period's sessions enter the memory only after that period's commit is recorded, so no file, index or
earlier commit has anything later than what a Dream may know.
"""

import shlex
from pathlib import Path

from brain import Memory
from brain.errors import BrainError
from brain.formats import layout, projects, transcript
from brain.gate.edits import WritePolicy
from brain.progress import Progress, track
from brain.settings import Settings
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import sessions, set_aside
from brain.wiki.tree import Tree
from brain.write.writer import open_writer
from dream import own_agent
from dream.run import dream_for_fleet
from evals.arms import commit_id
from evals.repeats.history import History, Period
from evals.studies.records import read_object, write_object
from sandbox.providers import budget_for

_IMPORT = WritePolicy("import", lambda path: True, recording=True)


class Dreams:
    def __init__(self, folder: Path, history: History) -> None:
        self.root, self._file, self._history = folder / "memory", folder / "dreams.json", history
        self.commits: dict[str, str] = read_object(self._file) if self._file.exists() else {}
        """By the name of a period: the memory as it was when that period began."""

    def advance(self, engine: str, model: str | None, progress: Progress) -> str | None:
        """Dream the remaining periods. Returns what an outside agent must do first, if anything."""
        if not (self.root / layout.POLICY).exists():
            Memory.create(self.root, owner=self._history.policy.owner or None).close()
        remaining = [period for period in self._history.periods if period.name not in self.commits]
        for period in track(remaining, "Dreaming", progress):
            with Git(self.root) as git:
                self._add_sessions(git, period)
                if engine != own_agent.ENGINE and _waiting(git):
                    _dream(git, engine, model)
                elif (waiting := _waiting(git)) or own_agent.current_stage(git):
                    command = f"brain --memory {shlex.quote(str(self.root))} dream"
                    return (
                        f"Dream {counted(waiting, 'session')} from before {period.name}: have an agent "
                        f"follow `{command} skill` on that memory until none is waiting."
                    )
                self._require_nothing_else(git, period)
            self.commits[period.name] = commit_id(self.root)
            write_object(self._file, self.commits)
        return None

    def sessions_set_aside(self) -> int:
        with Git(self.root) as git, Tree.at_head(git) as tree:
            return len(set_aside.load(tree))

    def _add_sessions(self, git: Git, period: Period) -> None:
        earlier = dict(self._history.before(period.start))
        names = {session.project for session in earlier.values()}
        entries = [entry for entry in self._history.projects.entries if entry.project in names]
        with open_writer(git) as writer:
            tree = writer.tree
            for path, session in earlier.items():
                tree.write(path, transcript.render(session))
            tree.write(layout.PROJECTS, projects.amend(tree.read(layout.PROJECTS), entries))
            writer.land(_IMPORT, Message(f"Import what was said before {period.name}"))
        with Memory.open(self.root) as memory:
            for name in names.intersection(self._history.policy.private):
                memory.set_private(str(name))

    def _require_nothing_else(self, git: Git, period: Period) -> None:
        """An outside agent can import, remember or cite a connector, all of which know the present."""
        allowed = dict(self._history.before(period.start))
        with Tree.at_head(git) as tree:
            others = [info.id for info in sessions.list_all(tree) if info.path not in allowed]
        if others:
            raise BrainError(
                f"{self.root} has the session {others[0]}, which is not from before {period.name}. Undo the "
                "commit that added it and those after it, or start again in a new --workspace."
            )


def _waiting(git: Git) -> int:
    with Tree.at_head(git) as tree:
        return len(sessions.waiting(tree))


def _dream(git: Git, engine: str, model: str | None) -> None:
    """As for a fleet, nothing is imported. Connectors are left out, since they show the present."""
    settings = Settings({key: value for key, value in Settings.load().table.items() if key != "connectors"})
    budget = budget_for(git.root, settings)
    result = dream_for_fleet(
        git, engine=engine, redo=None, retry=False, model=model, settings=settings, budget=budget
    )
    if result.stopped:
        raise BrainError(f"Dream stopped: {result.stopped} The same command goes on from there.")
