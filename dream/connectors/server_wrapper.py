"""A script that runs an MCP server, and kills its process group when the server or Brain exits.

The MCP SDK leaves a server's children running if the server exits, and can do nothing if Brain is killed. It
starts this script as the leader of a new group. POSIX only: on Windows the server is started directly.
"""

import contextlib
import os
import signal
import subprocess
import sys

_POLL_SECONDS = 0.2


def main(brain_pid: int, command: list[str]) -> None:
    if os.getpgrp() != os.getpid():
        sys.exit("This must lead a process group of its own.")
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    while server.returncode is None and os.getppid() == brain_pid:
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
