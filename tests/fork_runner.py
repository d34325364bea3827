"""Runs many `brain` commands, each in its own process, but imports Brain only once. POSIX only.

Starting Python and importing Brain is most of a short command's time, so each command is forked from here.
Its argument is a JSON list of `[arguments, is_server]`, and it prints a JSON list of exit statuses.
Every command reads the file `input` and writes the file `output`, in the current folder.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import brain.operations  # noqa: F401 (imported for the children)
import dream.run  # noqa: F401
from brain.cli import help_text
from brain.cli.main import main
from brain.cli.program import root_context

# These read their telemetry switches when imported, so each command must import them for itself.
NOT_PRELOADED = {"onnxruntime", "huggingface_hub", "tokenizers"}
TIMEOUT_SECONDS = 300


def run_in_child(arguments):
    """Never returns. The child leaves by SystemExit, so that exit handlers run as usual."""
    signal.alarm(TIMEOUT_SECONDS)
    os.dup2(os.open("input", os.O_RDONLY), 0)
    os.dup2(os.open("output", os.O_WRONLY), 1)
    os.dup2(1, 2)
    sys.argv = ["brain", *arguments]
    main()
    sys.exit(0)


def run(arguments, is_server):
    """Return the command's exit status. A server is stopped once it has printed something."""
    output = Path("output")
    output.write_bytes(b"")
    if (child := os.fork()) == 0:
        run_in_child(arguments)
    while is_server and not output.stat().st_size:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.05)
    if is_server:
        os.kill(child, signal.SIGTERM)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    list(help_text.walk(root_context()))
    # Typer imports its validators when it first parses a command line.
    root_context().command.make_context("brain", ["status"])
    assert NOT_PRELOADED.isdisjoint(sys.modules)
    json.dump([run(*command) for command in json.loads(sys.argv[1])], sys.stdout)
