"""What an agent had been shown before a user's turn: by Brain's real hooks, and by the baseline."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from brain import Memory
from brain.errors import BrainError
from brain.ops.context.tokens import BYTES_PER_TOKEN
from brain.search.model_choice import model_name
from evals.arms import copy_arm
from evals.coding.report import prepare_search
from evals.repeats.history import History, UserTurn, began

BASELINE_TOKENS = 1650


def by_hooks(history: History, root: Path, commit: str, turns: Sequence[UserTurn]) -> list[str]:
    """For each turn, the start text and the replies to its conversation's earlier prompts, at a commit."""
    shown: dict[UserTurn, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        copy = copy_arm(root, Path(folder) / "memory", commit=commit)
        with Memory.open(copy) as memory:
            memory.reindex()
            prepare_search(memory)
        last_turns = {turn.session: turn for turn in sorted(turns)}
        for last in last_turns.values():
            shown.update(_replay(history, copy, last))
    return [shown[turn] for turn in turns]


def _replay(history: History, root: Path, last: UserTurn) -> Iterator[tuple[UserTurn, str]]:
    fields = {"session_id": last.session, "cwd": history.folder_of(history.sessions[last.session])}
    text = _run_hook(root, "session-start", fields | {"source": "startup"})
    for turn in history.turns:
        if turn.session == last.session:
            yield turn, text
            if turn == last:
                return
            text += _run_hook(root, "user-prompt", fields | {"prompt": turn.text})


def _run_hook(root: Path, event: str, fields: dict[str, str]) -> str:
    """The user's settings and state are out of reach, so no trial applies and nothing is counted there."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BRAIN_")} | {
        "BRAIN_CONFIG": str(root.parent / "config.toml"),
        "XDG_STATE_HOME": str(root.parent / "state"),
        "BRAIN_SEARCH_MODEL": model_name() or "off",
    }
    process = subprocess.run(
        (sys.executable, "-P", "-m", "brain", "--memory", str(root), "hook", event),
        input=json.dumps(fields),
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    # A hook that gave up would be scored as one that had nothing to say.
    if process.returncode or "brain hook:" in process.stderr:
        raise BrainError(f"The hook {event} failed, so its period was not measured. {process.stderr.strip()}")
    # Without the temporary path, the same text keeps its verdict when the hooks are run again.
    return process.stdout.replace(str(root), "~/brain-memory")


def by_baseline(history: History, turn: UserTurn) -> str:
    """The end of what the user had typed in this project when the turn's conversation began."""
    session = history.sessions[turn.session]
    start = began(session)
    earlier = (
        other.text
        for other in history.turns
        if other.time < start and history.sessions[other.session].project == session.project
    )
    data = "\n".join(earlier).encode(errors="replace")
    return data[-BASELINE_TOKENS * BYTES_PER_TOKEN :].decode(errors="ignore")
