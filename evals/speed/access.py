"""Time each way that an agent reaches a large memory, against a baseline from the same run."""

import contextlib
import json
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from starlette.types import Receive, Scope, Send

from brain import BrainError, Memory
from brain.http.app import application
from brain.ops.context.operation import DEFAULT_BUDGET
from brain.ops.copy_registry import CopyOrigin
from brain.ops.workspace import Workspace
from brain.progress import Progress, track
from brain.store import failures
from brain.web.http_server import serve_in_background
from evals.scratch import cached_memory
from evals.speed.synthetic import SyntheticHistory, questions_for
from evals.speed.timing import as_installed, run_brain, run_interleaved, run_python, timed
from sandbox.workset import client
from sandbox.workset.client import Folder
from sandbox.workset.delivery import START_TOKENS

_COPY = "import shutil, sys; shutil.copytree(*sys.argv[1:], ignore=shutil.ignore_patterns('.git', '.brain'))"
_MCP_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "x", "version": "1"},
    },
}


@dataclass(frozen=True, slots=True)
class Row:
    measure: str
    value: float
    baseline: str
    baseline_value: float
    ratio: float
    """The value divided by the baseline's."""


def _row(measure: str, value: float, baseline: str, baseline_value: float) -> Row:
    return Row(measure, round(value, 2), baseline, round(baseline_value, 2), round(value / baseline_value, 4))


def measure(sessions: int, runs: int, workspace: Path | None, seed: int, progress: Progress) -> list[Row]:
    """Measure in a dreamt memory of synthetic sessions. Times are medians, in milliseconds."""
    history, questions = list(SyntheticHistory(seed).sessions(0, sessions)), questions_for(seed)
    with (
        tempfile.TemporaryDirectory() as scratch,
        as_installed(Path(scratch)),
        cached_memory(history, workspace, dream=True, warn=warnings.warn) as memory,
    ):
        bench = _Bench(memory, Path(scratch), runs, questions)
        parts = (bench.working_set, bench.remote_recall, bench.hooks, bench.mcp)
        return [row for part in track(parts, "Timing", progress) for row in part()]


@dataclass(frozen=True, slots=True)
class _Bench:
    memory: Memory
    scratch: Path
    runs: int
    questions: Sequence[str]

    def _medians(self, *tasks: Callable[[int], float]) -> list[float]:
        return [statistics.median(seconds) * 1000 for seconds in run_interleaved(self.runs, *tasks)]

    def _question(self, number: int) -> str:
        return self.questions[number % len(self.questions)]

    def working_set(self) -> Iterator[Row]:
        root, part, whole = self.memory.path, self.scratch / "part", self.scratch / "whole"

        def emptied(folder: Path) -> Path:
            shutil.rmtree(folder, ignore_errors=True)
            return folder

        # The synthetic sessions belong to no project.
        outside = {"BRAIN_PROJECT": ""}
        command, copy, call = self._medians(
            lambda _: run_brain(root, "sandbox", "init", emptied(part), env=outside).seconds,
            lambda _: run_python("-c", _COPY, root, emptied(whole)).seconds,
            lambda _: timed(partial(client.create, CopyOrigin(str(emptied(part)), str(root)), START_TOKENS))[
                0
            ],
        )
        baseline = "copying the tree, less .git"
        yield _row("sandbox init, ms", command, baseline, copy)
        yield _row("the same without starting Python, ms", call, baseline, copy)
        yield _row("working set, MB", _megabytes(part), baseline, _megabytes(whole))

    def remote_recall(self) -> Iterator[Row]:
        token, requests, sent = secrets.token_urlsafe(), [], []
        with application(Workspace(self.memory.path), token) as app:

            async def counting_app(scope: Scope, receive: Receive, send: Send) -> None:
                requests.append(scope["type"])
                await app(scope, receive, send)

            with serve_in_background(counting_app) as url:
                origin = CopyOrigin(str(self.scratch / "remote"), server=url, token=token)
                client.create(origin, START_TOKENS)
                for number in range(self.runs):
                    before = requests.count("http")
                    files = _recall(origin, self._question(number))
                    sent.append((requests.count("http") - before, files))
        most, median_files = max(sent)[0], statistics.median(files for _, files in sent)
        yield _row("requests of a recall over HTTP, at most", most, "files that support it", median_files)

    def hooks(self) -> Iterator[Row]:
        root, transcript = self.memory.path, self.scratch / "conversation.jsonl"
        transcript.write_text(json.dumps({"type": "summary"}) + "\n", encoding="utf-8")
        call = {"session_id": "timed", "transcript_path": str(transcript), "cwd": str(root)}
        events = ("session-start", "session-end", "pre-compact")

        def hook(event: str) -> Callable[[int], float]:
            return lambda _: run_brain(root, "hook", event, feed=json.dumps(call).encode()).seconds

        def search(number: int) -> float:
            return run_brain(root, "search", "--mode", "lexical", self._question(number)).seconds

        cold, *times = self._medians(search, *map(hook, events))
        # A hook always exits 0, and a failed one would look fast.
        if failed := failures.list_recent(root):
            raise BrainError(f"A hook failed: {failed[0]}")
        for event, milliseconds in zip(events, times, strict=True):
            yield _row(f"hook {event}, ms", milliseconds, "cold lexical search", cold)

    def mcp(self) -> Iterator[Row]:
        server, bare = self._medians(
            lambda _: _seconds_to_first_line("-m", "brain", "--memory", str(self.memory.path), "mcp"),
            lambda _: _seconds_to_first_line("-c", "import mcp.server; print('result', flush=True)"),
        )
        yield _row("MCP's first reply, ms", server, "importing the SDK", bare)


def _recall(origin: CopyOrigin, question: str) -> int:
    with client.source_of(origin) as source:
        folder = Folder(Path(origin.folder))
        return len(folder.exchange(lambda cached: source.recall(question, DEFAULT_BUDGET, cached)).files)


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def _seconds_to_first_line(*arguments: str) -> float:
    started, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen([sys.executable, *arguments], stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(json.dumps(_MCP_INITIALIZE).encode() + b"\n")
        line = process.stdout.readline()
        seconds = time.perf_counter() - started
    if b"result" not in line:
        raise BrainError(f"The process gave no reply to time. It printed {line[:200]!r}.")
    return seconds
