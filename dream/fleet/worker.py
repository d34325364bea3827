"""One attempt at one memory, in a process of its own: clone, dream, push.

A retry is harmless because the memory itself says which sessions wait, and a push moves the branch only
from the commit that was dreamt on.
"""

import json
import os
import queue
import shutil
import signal
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from brain.errors import BrainError, NotFoundError, RefusedError
from brain.formats import layout
from brain.ops.workspace import Workspace
from brain.results import SetAside
from brain.settings import Settings
from brain.store import history, remote
from brain.store.git import Git
from brain.wiki import set_aside
from brain.wiki.tree import Tree
from dream.brief import last_seen, note_seen
from dream.fleet.job import Done, Job, Message
from dream.run import dream_as_guest
from sandbox.agent.budget import Budget, BudgetError, Limits

_GRACE_SECONDS = 2


class _Line:
    """To the coordinator. When it closes, nobody wants this work any more, and the process ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._out = os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(2, 1)
        self._answers = queue.SimpleQueue[Message]()
        self._turn = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):
                self._answers.put(json.loads(line))
        # First as an exception, which stops the Git processes under way. On Windows this ends it at once.
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        self.leave()

    def leave(self) -> NoReturn:
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)

    def hear(self) -> Message:
        return self._answers.get()

    def ask(self, kind: str, **fields: object) -> Message:
        with self._turn:
            self._out.write(json.dumps({"kind": kind, **fields}) + "\n")
            self._out.flush()
            answer = self.hear()
        if "cap" in answer:
            raise BudgetError(answer["cap"], answer["reason"])
        return answer


class _Account:
    """The memory's and the fleet's budgets, which the coordinator keeps."""

    def __init__(self, line: _Line, job: Job) -> None:
        self.limits = Limits(seconds=job.day_seconds)
        self._line, self._deadline = line, time.monotonic() + job.day_seconds_left

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def reserve(self, tokens: int) -> str:
        return str(self._line.ask("reserve", tokens=tokens)["date"])

    def settle(self, date: str, reserved: int, spent: int) -> None:
        self._line.ask("settle", date=date, reserved=reserved, spent=spent)


def _attempt(job: Job, line: _Line, clone: Path) -> None:
    if job.in_place:
        with Workspace(job.address) as workspace, Git(workspace.root) as git:
            line.ask("done", done=asdict(_dream(git, job, line)))
        return
    remote.clone(job.address, clone)
    if not (clone / layout.POLICY).is_file():
        raise NotFoundError(f"This repository is not a memory: it has no {layout.POLICY}.")
    # Its traces, stages and caches would be taken for this worker's own.
    with Git(clone) as git:
        if git.run("ls-files", "--", layout.LOCAL):
            raise BrainError(
                f"This repository has committed its {layout.LOCAL} folder. Remove that from Git."
            )
    with Workspace(clone), Git(clone) as git:
        seen = remote.RemoteBranch(remote.current_branch(git), git.head())
        arrived = [commit for commit in job.announced if history.is_ancestor(git, commit, "HEAD")]
        line.ask("arrived", commits=arrived)
        _restore_notes(git, job)
        done = _dream(git, job, line)
        if (head := git.head()) and head != seen.commit:
            line.ask("pushing", commit=head, done=asdict(done))
            if not remote.push(git, job.address, head, seen):
                line.ask("moved")
                return
        line.ask("done", done=asdict(done))


def _restore_notes(git: Git, job: Job) -> None:
    if job.oriented:
        note_seen(git, job.oriented)
    with Tree.at_head(git) as tree:
        entries = (
            SetAside(session=each, reason="It failed before.", engine=job.engine) for each in job.set_aside
        )
        set_aside.save(tree, list(entries))


def _dream(git: Git, job: Job, line: _Line) -> Done:
    result = dream_as_guest(
        git,
        engine=job.engine,
        redo=job.redo,
        retry=job.retry,
        model=job.model,
        settings=Settings(job.settings),
        budget=Budget(Limits(seconds=job.seconds), account=_Account(line, job)),
    )
    with Tree.at_head(git) as tree:
        aside = [each.session for each in set_aside.load(tree)]
    return Done(
        commits=list(result.commits),
        sessions=result.sessions,
        added=result.added,
        closed=result.closed,
        left_out=len(result.left_out),
        waiting=result.waiting,
        stopped=result.stopped,
        cap=result.cap,
        newly_set_aside=len(result.set_aside),
        set_aside=aside,
        oriented=last_seen(git),
    )


def _reason(error: Exception) -> str:
    if isinstance(error, RefusedError):
        return f"The gate refused the Dream: {', '.join(sorted({each.code for each in error.findings}))}."
    return str(error) if isinstance(error, BrainError) else f"{type(error).__name__}: {error}"


def main(folder: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    line = _Line(folder)
    try:
        _attempt(Job(**line.hear()), line, folder / "work" / "memory")
    except Exception as error:
        line.ask("failed", reason=_reason(error))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        line.leave()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
