"""Quicker ways to a command and to a memory, for tests that are not about starting either."""

import contextlib
import io
import shutil
import subprocess
from unittest import mock

from brain import Memory
from brain.cli.main import main


def brain(*arguments, input="", cwd="."):
    """As `support.brain`, through the real entry point but in this process."""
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
    """A test's own copy of a memory that was made once."""
    return Memory.open(shutil.copytree(original, folder / "memory"))
