"""A worker process: makes one attempt to clone, dream and push a memory.

A retry is safe, because the memory itself records which sessions are waiting, and a push moves the branch
only from the commit that was cloned.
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
from dream.brief import read_examined, write_examined
from dream.fleet.messages import Done, Job, Message
from dream.run import dream_for_fleet
from sandbox.agent.budget import Budget, BudgetError, Limits

_GRACE_SECONDS = 2


class _Connection:
    """The connection to the coordinator. If it closes, the work is no longer wanted and the process exits."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._out = os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(2, 1)
        self._answers = queue.SimpleQueue[Message]()
        self._lock = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for data in sys.stdin.buffer:
            if data.endswith(b"\n"):
                self._answers.put(json.loads(data))
        # SIGTERM raises an exception, which stops any running Git process. On Windows it exits at once.
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        self.exit()

    def exit(self) -> NoReturn:
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)

    def receive(self) -> Message:
        return self._answers.get()

    def ask(self, kind: str, **fields: object) -> Message:
        with self._lock:
            self._out.write(json.dumps({"kind": kind, **fields}) + "\n")
            self._out.flush()
            answer = self.receive()
        if "cap" in answer:
            raise BudgetError(answer["cap"], answer["reason"])
        return answer


class _Account:
    """Forwards budget requests to the coordinator, which holds the memory's and the fleet's budgets."""

    def __init__(self, connection: _Connection, job: Job) -> None:
        self.limits = Limits(seconds=job.day_seconds)
        self._connection, self._deadline = connection, time.monotonic() + job.day_seconds_left

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def reserve(self, tokens: int) -> str:
        return str(self._connection.ask("reserve", tokens=tokens)["date"])

    def settle(self, date: str, reserved: int, spent: int) -> None:
        self._connection.ask("settle", date=date, reserved=reserved, spent=spent)


def _attempt(job: Job, connection: _Connection, clone: Path) -> None:
    if job.in_place:
        with Workspace(job.address) as workspace, Git(workspace.root) as git:
            connection.ask("done", done=asdict(_dream(git, job, connection)))
        return
    remote.clone(job.address, clone)
    if not (clone / layout.POLICY).is_file():
        raise NotFoundError(f"This repository is not a memory: it has no {layout.POLICY}.")
    # A committed .brain would be mistaken for this worker's own traces, stages and caches.
    with Git(clone) as git:
        if git.run("ls-files", "--", layout.LOCAL):
            raise BrainError(
                f"This repository has committed its {layout.LOCAL} folder. Remove that from Git."
            )
    with Workspace(clone), Git(clone) as git:
        cloned = remote.RemoteBranch(remote.current_branch(git), git.head())
        arrived = [commit for commit in job.announced if history.is_ancestor(git, commit, "HEAD")]
        connection.ask("arrived", commits=arrived)
        _restore_state(git, job)
        done = _dream(git, job, connection)
        if (head := git.head()) and head != cloned.commit:
            connection.ask("pushing", commit=head, done=asdict(done))
            if not remote.push(git, job.address, head, cloned):
                connection.ask("moved")
                return
        connection.ask("done", done=asdict(done))


def _restore_state(git: Git, job: Job) -> None:
    if job.examined:
        write_examined(git, job.examined)
    with Tree.at_head(git) as tree:
        entries = (
            SetAside(session=session, reason="It failed before.", engine=job.engine)
            for session in job.set_aside
        )
        set_aside.save(tree, list(entries))


def _dream(git: Git, job: Job, connection: _Connection) -> Done:
    result = dream_for_fleet(
        git,
        engine=job.engine,
        redo=job.redo,
        retry=job.retry,
        model=job.model,
        settings=Settings(job.settings),
        budget=Budget(Limits(seconds=job.seconds), account=_Account(connection, job)),
    )
    with Tree.at_head(git) as tree:
        set_aside_ids = [entry.session for entry in set_aside.load(tree)]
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
        set_aside=set_aside_ids,
        examined=read_examined(git),
    )


def _reason(error: Exception) -> str:
    if isinstance(error, RefusedError):
        return (
            f"The gate refused the Dream: {', '.join(sorted({finding.code for finding in error.findings}))}."
        )
    return str(error) if isinstance(error, BrainError) else f"{type(error).__name__}: {error}"


def main(folder: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    connection = _Connection(folder)
    try:
        _attempt(Job(**connection.receive()), connection, folder / "work" / "memory")
    except Exception as error:
        connection.ask("failed", reason=_reason(error))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        connection.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
