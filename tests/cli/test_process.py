"""Behaviour that needs a real process: imports at start-up, pipes and terminals."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from support import brain, session

from brain.store.git import Git
from brain.store.transaction import transaction


def test_help_loads_nothing_heavy():
    run = brain("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.returncode == 0 and all(
        name in run.stdout for name in ("import", "search", "reindex", "dream")
    )
    listed = [line.strip("│| ").split()[:1] for line in run.stdout.splitlines()]
    assert ["dream"] in listed and ["eval"] in listed
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "brain.cli.main" in loaded
    heavy = {"tantivy", "yaml", "sqlite3", "filelock", "tomlkit", "brain.gate", "brain.wiki", "dream.offline"}
    assert loaded & heavy == set()


def test_a_closed_pipe_is_quiet(memory):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "brain", "--memory", memory.path, "diff"]
    run = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert run.stderr == b""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_long_work_draws_a_bar_on_the_terminal_and_not_among_the_results(memory, tmp_path):
    file = tmp_path / "s.json"
    file.write_text(json.dumps(session("s1", "Hello")))
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "brain", "--memory", memory.path, "import", file, "--json"]
    drawn = b""
    # Holding the lock makes the work long, however fast the machine is.
    with Git(memory.path) as git, transaction(git):
        env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env)
        os.close(terminal)
        while b"Waiting for another write" not in drawn:
            drawn += os.read(screen, 4096)
    with contextlib.suppress(OSError):
        while piece := os.read(screen, 4096):
            drawn += piece
    os.close(screen)
    assert json.loads(process.communicate()[0])["added"] == 1
    assert b"Cataloguing" in drawn
    cursor_hidden, cursor_shown = b"\x1b[?25l", b"\x1b[?25h"
    assert drawn.rindex(cursor_shown) > drawn.rindex(cursor_hidden)
