"""Runs commands in the test's own process, and copies memories: both are faster than starting afresh."""

import contextlib
import io
import shutil
import subprocess
from unittest import mock

from brain import Memory
from brain.cli.main import main


def brain(*arguments, input="", cwd="."):
    """Like `support.brain`, through the real entry point, but in this process."""
    command, out, err = ["brain", *map(str, arguments)], io.StringIO(), io.StringIO()
    stdin = io.TextIOWrapper(io.BytesIO(input.encode()), encoding="utf-8")
    status = 0
    with contextlib.chdir(cwd), mock.patch.multiple("sys", argv=command, stdin=stdin, stdout=out, stderr=err):
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
    return subprocess.CompletedProcess(command, status, out.getvalue(), err.getvalue())


def copy_of(original, folder):
    """Open a private copy of a shared memory."""
    return Memory.open(shutil.copytree(original, folder / "memory"))
