import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def interrupt(home):
    """Runs a job in a process of its own, which is killed or paused at a moment. See `driver.py`."""
    command = [sys.executable, str(Path(__file__).with_name("driver.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:

        def run(operation, root, *, moment=None, how="group", file=None):
            job = {"operation": operation, "root": str(root), "file": str(file), "moment": moment, "how": how}
            print(json.dumps(job), file=driver.stdin, flush=True)
            return json.loads(driver.stdout.readline())

        yield run
