"""Helpers that many tests use: building sessions, running Git and `brain`, and editing files."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from brain.ops.workspace import Workspace


def session(identifier, *messages, started="2026-03-02T09:14:00Z", **more):
    """A native session. A message is a user's text, a (role, text) pair, or a dict."""

    def message(item):
        if isinstance(item, str):
            return {"role": "user", "content": item}
        return item if isinstance(item, dict) else {"role": item[0], "content": item[1]}

    return {"id": identifier, "started": started, "messages": list(map(message, messages)), **more}


def imported(memory, *sessions):
    """Import native sessions into `memory`, and return the result."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "sessions.json"
        file.write_text(json.dumps(sessions), encoding="utf-8")
        return memory.import_paths([file])


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    # A recent Git repacks in the background after a commit, which would disturb a test that compares files.
    command = ["git", "-C", str(folder), *identity, "-c", "maintenance.auto=false", *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout.strip()


def brain(*arguments, **options):
    command = [sys.executable, "-m", "brain", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text, text
    file.write_text(text.replace(old, new), encoding="utf-8", newline="")


def drop_lines(file, containing):
    lines = file.read_text(encoding="utf-8").splitlines(keepends=True)
    assert any(containing in line for line in lines)
    file.write_text("".join(line for line in lines if containing not in line), encoding="utf-8", newline="")


def open_workspace(memory):
    """A new workspace on the same memory and in the same scope, for tests that call below `Memory`."""
    return Workspace(memory.path, audience=memory.scope)
