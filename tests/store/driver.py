"""Runs Brain's operations, one a line of input, each in a fork that is stopped at a chosen moment.

A moment is just after a Git process has started, or just before a file is renamed or the journal deleted.
The reply lists the moments that the operation reached, and gives its exit status.
"""

import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from brain import Memory

OPERATIONS = {
    "init": lambda job: Memory.create(job["root"]),
    "import": lambda job: Memory.open(job["root"]).import_paths([job["file"]]),
    "dream": lambda job: Memory.open(job["root"]).dream(),
    "search": lambda job: Memory.open(job["root"]).search("anything"),
}


def watch(job, report):
    reached = []

    def reach(name):
        reached.append(name)
        os.write(report, f"{name}\n".encode())
        if job["moment"] in (len(reached) - 1, name):
            (os.killpg if job["how"] == "group" else os.kill)(os.getpid(), signal.SIGKILL)

    class Watched(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            reach("git " + next(part for part in command[1:] if part[0] != "-" and "=" not in part))

    def audit(event, arguments):
        if event == "os.rename":
            reach(f"replace {os.path.relpath(arguments[1], job['root'])}")
        elif event == "os.remove" and str(arguments[0]).endswith(("journal", "state.json")):
            reach(f"remove {os.path.relpath(arguments[0], job['root'])}")

    subprocess.Popen = Watched
    sys.addaudithook(audit)


@functools.cache
def rehearse_a_dream():
    """The engine takes a second to load its languages, which each fork would pay again."""
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder, "memory")) as memory:
        file = Path(folder, "chat.json")
        file.write_text(json.dumps([{"role": "user", "content": "I prefer tea. I decided to move in May."}]))
        memory.import_paths([file])
        memory.dream()


def run(job):
    if job["operation"] == "dream":
        rehearse_a_dream()
    moments, report = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setsid()
            watch(job, report)
            OPERATIONS[job["operation"]](job)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(report)
    with os.fdopen(moments) as stream:
        reached = stream.read().splitlines()
    return {"moments": reached, "status": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}


if __name__ == "__main__":
    # Loaded once, so that each fork starts at once.
    for module in ("brain.ops.creating", "brain.ops.importing.operation", "dream.run", "importlib.metadata"):
        import_module(module)
    for line in sys.stdin:
        os.write(1, f"{json.dumps(run(json.loads(line)))}\n".encode())
