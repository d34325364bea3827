import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def driver():
    command = [sys.executable, str(Path(__file__).with_name("driver.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


@pytest.fixture
def interrupt(driver, home):
    """Runs an operation in a separate process, and kills it at a chosen moment. See `driver.py`."""

    def run(operation, root, *, moment=None, how="group", file=None):
        job = {"operation": operation, "root": str(root), "file": str(file), "moment": moment, "how": how}
        print(json.dumps(job | {"environment": dict(os.environ)}), file=driver.stdin, flush=True)
        return json.loads(driver.stdout.readline())

    return run
