"""Passes the requests of the live viewer's page to `decide` and `undo`, unless that page is out of date."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, Field

from brain.errors import BrainError
from brain.ops.inbox.deciding import StaleError, decide_if
from brain.ops.undo import undo
from brain.ops.workspace import Workspace
from brain.store.transaction import WAITING_FOR_LOCK
from brain.viewer.inbox import version_of
from brain.wiki import claims
from brain.wiki.tree import Tree

LOCK_WAIT_SECONDS = 4.0

_CommitId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Reply = dict[str, Any]


class DecideRequest(BaseModel, extra="forbid", strict=True):
    action: str
    items: dict[str, str] = {}
    """Each item's id, and the version of its claim that the page shows."""
    group: str | None = None
    all: bool = False
    text: str | None = None
    reason: str | None = None
    ended: bool = False
    through: _CommitId
    """The commit that the page shows."""
    dry_run: bool = False
    previewed: _CommitId | None = None
    """The commit at which the page showed the consequences."""


class UndoRequest(BaseModel, extra="forbid", strict=True):
    commit: _CommitId


class BusyError(BrainError):
    """Another process holds the writer's lock."""


class Writes:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace.with_caller(workspace.agent, workspace.warn)
        self._workspace.progress = _refuse_to_wait
        self._one_at_a_time = threading.Lock()
        self._undoable: set[str] = set()

    def decide(self, body: bytes) -> Reply:
        request = DecideRequest.model_validate_json(body)
        return self._when_free(lambda: self._decide(request))

    def undo(self, body: bytes) -> Reply:
        commit = UndoRequest.model_validate_json(body).commit
        return self._when_free(lambda: self._undo(commit))

    def _when_free(self, attempt: Callable[[], Reply]) -> Reply:
        """Wait for another writer only briefly, since a Dream can hold the lock for minutes."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        with self._one_at_a_time:
            while True:
                try:
                    return attempt()
                except BusyError:
                    if time.monotonic() >= deadline:
                        raise

    def _decide(self, request: DecideRequest) -> Reply:
        head = ""

        def check(tree: Tree) -> None:
            nonlocal head
            head = tree.commit
            if not request.dry_run:
                _require_as_shown(tree, request)

        if request.dry_run:
            # A dry run reads the last commit, but the page also showed uncommitted edits.
            with self._workspace.tree() as shown:
                _require_as_shown(shown, request)
        options = request.model_dump(exclude={"action", "items", "previewed"})
        decision = decide_if(check, self._workspace, request.action, *request.items, **options)
        if decision.commit:
            self._undoable.add(decision.commit)
        return {**asdict(decision), "head": head}

    def _undo(self, commit: str) -> Reply:
        if commit not in self._undoable:
            raise StaleError("That change is already undone, or was not made here. `brain log` lists them.")
        undone = undo.handler(self._workspace, commit)
        self._undoable.remove(commit)
        return asdict(undone)


def _require_as_shown(tree: Tree, request: DecideRequest) -> None:
    for claim_id, seen in request.items.items():
        stored = claims.get(tree, claim_id)
        if seen != (version_of(stored) if stored else ""):
            raise StaleError("A claim has changed since this page showed it, so nothing was done.")
    if request.previewed not in (None, tree.commit):
        raise StaleError("The memory has changed since this preview, so nothing was done.")


def _refuse_to_wait(task: str, done: int, total: int | None) -> None:
    if task == WAITING_FOR_LOCK:
        raise BusyError(
            "A Dream or another command is writing to the memory, so nothing was done. Try again in a moment."
        )
