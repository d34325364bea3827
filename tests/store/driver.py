"""Runs one operation for each line of input, in a fork that is killed at a chosen moment.

A moment is just after a Git process starts, or just before a file is renamed or the journal is deleted. The
reply lists the moments that the operation reached, and its exit status.
"""

import functools
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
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
def warm_up(operation):
    """Run the operation once, so that each fork does not load its modules and patterns again."""
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder, "memory")) as memory:
        file = Path(folder, "chat.json")
        for texts in (["I prefer tea."], ["I prefer tea.", "I decided to move in May."]):
            file.write_text(json.dumps([{"role": "user", "content": text} for text in texts]))
            memory.import_paths([file])
        if operation == "dream":
            memory.dream()
    # The collector would otherwise touch, and so copy, all of this in each fork.
    gc.freeze()


def run(job):
    os.environ.clear()
    os.environ.update(job["environment"])
    warm_up("dream" if job["operation"] == "dream" else "import")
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
    for line in sys.stdin:
        os.write(1, f"{json.dumps(run(json.loads(line)))}\n".encode())
