"""A program that runs a server, and ends its process group when the server or Brain ends.

The SDK leaves a server's children alone if the server itself exits, and can do nothing once Brain is
killed. It starts this program as the leader of a new group. POSIX only: Windows has no such groups, so
there a server is started directly.
"""

import contextlib
import os
import signal
import subprocess
import sys

_POLL_SECONDS = 0.2


def main(brain: int, command: list[str]) -> None:
    if os.getpgrp() != os.getpid():
        sys.exit("This must lead a process group of its own.")
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    while server.returncode is None and os.getppid() == brain:
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
