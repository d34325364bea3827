"""A temporary home with a project and a memory, in which one host runs."""

# ruff: noqa: T201

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path

from host_checks.model import Model, Request

_TIMEOUT_SECONDS = 180
_CODES = re.compile(rb"(?:\x1b\[[0-9;?>]*\w|\s)+")


class Bench:
    def __init__(self, host: str, program: Path) -> None:
        self.host = host
        self.failed: list[str] = []
        self.root = Path(tempfile.mkdtemp(prefix=f"brain-{host}-")).resolve()
        self.home, self.bin = self.root / "home", self.root / "bin"
        self.project, self.memory = self.home / "shop", self.home / "memory"
        for folder in (self.project, self.bin, self.root / "tmp"):
            folder.mkdir(parents=True)
        for target in (
            program,
            Path(sys.executable).with_name("brain"),
            Path(shutil.which("node") or "node"),
        ):
            (self.bin / target.name).symlink_to(target)
        self.model = Model(self.root / "requests.jsonl")
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "C.UTF-8",
            "BRAIN_SEARCH_MODEL": "off",
        }
        """The whole environment of every program. A host's module adds its endpoint and made-up key."""
        # A login shell would otherwise reset the PATH.
        self.write(".profile", f"PATH={self.env['PATH']}\n")
        self.run("git", "init", "--quiet").check_returncode()
        self.brain("init", self.memory, "--owner", "Nadia")

    def write(self, path: str | Path, text: str) -> Path:
        """Write a file, given its path from the home folder."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def run(self, *command: str | Path) -> "subprocess.CompletedProcess[str]":
        """Run a program in the project."""
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )

    def brain(self, *arguments: str | Path) -> str:
        """Run `brain`, which must succeed, and return what it printed."""
        done = self.run("brain", *arguments)
        if done.returncode:
            raise RuntimeError(f"brain {arguments[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def connect_as_installed(self) -> None:
        """Connect from this checkout, which gets no shell rules, and then as if Brain were installed."""
        said = self.run("brain", "connect", self.host, "--yes").stderr
        files = (self.home / ".claude/settings.json", self.home / ".codex/rules/brain.rules")
        rules = "".join(file.read_text("utf-8") for file in files if file.exists())
        has_none = "Bash(" not in rules and "prefix_rule" not in rules
        self.check("a checkout gets no shell rules", has_none and "No rule allows" in said, said)
        script = (
            "import runpy; from brain.connect import permissions; permissions.exposed_code = lambda: None; "
            "runpy.run_module('brain', run_name='__main__')"
        )
        self.run(sys.executable, "-P", "-c", script, "connect", self.host, "--yes").check_returncode()

    def talk(self, *command: str | Path) -> list[Request]:
        """Run the host, which must succeed, and return the requests that reached the model."""
        before = len(self.model.requests)
        done = self.run(*command)
        if done.returncode or len(self.model.requests) == before:
            raise RuntimeError(f"{command} exited with {done.returncode}: {done.stdout}{done.stderr}")
        return self.model.requests[before:]

    def type_in(self, prompt: str, *command: str, ready: str, leave: str) -> list[Request]:
        """Type a prompt into the host's own screen once it shows `ready`, then the command to `leave`."""
        self.model.scripts[prompt], before, screen = ["Understood."], len(self.model.requests), bytearray()
        keyboard, terminal = os.openpty()
        termios.tcsetwinsize(terminal, (40, 120))

        def watch() -> None:
            with contextlib.suppress(OSError):
                while chunk := os.read(keyboard, 65536):
                    screen.extend(chunk)

        def enter(text: str, when: str) -> None:
            if not wait_for(lambda: when.encode() in screen, 60):
                raise RuntimeError(f"{command[0]} never showed {when!r}: {_CODES.sub(b' ', screen)[-900:]}")
            # Keys that follow each other at once would count as a paste.
            for keys in (text, "\r"):
                time.sleep(1)
                os.write(keyboard, keys.encode())

        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        env = self.env | {"TERM": "xterm-256color"}
        with subprocess.Popen(command, cwd=self.project, env=env, start_new_session=True, **streams) as host:
            os.close(terminal)
            threading.Thread(target=watch, daemon=True).start()
            try:
                enter(prompt, ready)
                enter(leave, "Understood.")
                host.wait(60)
            finally:
                host.kill()
        os.close(keyboard)
        return self.model.requests[before:]

    def kill_while_waiting(self, *command: str) -> None:
        """Kill the host and its hooks while it waits for the model. The prompt is the last argument."""
        is_waiting, is_killed = threading.Event(), threading.Event()

        def stall(_: Request) -> str:
            is_waiting.set()
            is_killed.wait(_TIMEOUT_SECONDS)
            return "Too late."

        self.model.scripts[command[-1]] = [stall]
        null = subprocess.DEVNULL
        with subprocess.Popen(
            command, cwd=self.project, env=self.env, stdin=null, stdout=null, stderr=null, process_group=0
        ) as host:
            is_waiting.wait(60)
            # A hook in the background queues the log, and the host writes it a little later.
            wait_for(lambda: self._is_queued(command[-1]))
            os.killpg(host.pid, signal.SIGKILL)
        is_killed.set()

    def _is_queued(self, words: str) -> bool:
        from brain.store import capture_queue

        logs = (capture.transcript for capture in capture_queue.list_all(self.memory))
        return any(log.exists() and words.encode() in log.read_bytes() for log in logs)

    def transcripts(self) -> str:
        """Every stored transcript, joined."""
        files = sorted(self.memory.glob("sessions/**/transcript.md"))
        return "\n".join(file.read_text(encoding="utf-8") for file in files)

    def check(self, what: str, holds: object, detail: object = "") -> None:
        print("  ok  " if holds else "  FAIL", what, flush=True)
        if not holds:
            self.failed.append(what)
            print(f"       {str(detail).strip()[-1200:]}", flush=True)


def wait_for(condition: Callable[[], object], seconds: float = 20) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return bool(condition())
