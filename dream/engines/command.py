"""The engine that is the user's own coding agent, run in the stage with the skill on its standard input."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from brain.errors import FormatError, UsageError
from brain.progress import Progress
from brain.settings import Settings
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK
from brain.text.secrets import redact
from brain.wiki.tree import Tree
from dream import prompts
from dream.brief import brief_for
from dream.engines import COMMAND
from dream.orient import Waiting
from dream.review.cases import Case, request_for
from dream.review.verdicts import Verdict, parse_verdicts
from dream.staging.stage import Stage, wiki_paths
from sandbox.agent.budget import Budget
from sandbox.agent.model import ModelError, ProviderError, Usage, estimate_tokens
from sandbox.agent.trace import Trace

# Neither preset may run a command with write access outside the stage, reach the network, or load the user's
# MCP servers and hooks. Brain runs the gate itself and hands the findings back, so the agent needs no shell.
_CLAUDE = ("claude", "--print", "--no-session-persistence", "--strict-mcp-config", "--setting-sources", "")
_CODEX = ("codex", "exec", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config")
_CLAUDE_MAY = (
    *("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob,Edit,Write"),
    *("--allowedTools", "Edit(./**)", "Read(./**)", "Read(/{memory}/sessions/**)"),
)
PRESETS: Mapping[str, tuple[Sequence[str], Sequence[str]]] = {
    "claude-code": (
        (*_CLAUDE, "--max-turns", "80", *_CLAUDE_MAY),
        (*_CLAUDE, "--max-turns", "2", "--tools", ""),
    ),
    "codex": ((*_CODEX, "--sandbox", "workspace-write", "-"), (*_CODEX, "--sandbox", "read-only", "-")),
}
"""The author's command, and the reviewer's."""

_LONGEST_RUN_SECONDS = 86_400
_TAIL_CHARACTERS = 400


def commands(settings: Settings) -> tuple[Sequence[str], Sequence[str]]:
    """The author's command and the reviewer's, which may be empty."""
    preset, own = settings.text("command.preset"), settings.texts("command.run")
    if not own and preset not in PRESETS:
        raise UsageError(
            f"Set command.preset to {' or '.join(PRESETS)}, or command.run to your agent's command."
        )
    author, reviewer = (own, ()) if own else PRESETS[preset]
    return author, settings.texts("command.review") or reviewer


@dataclass(frozen=True, slots=True)
class CommandEngine:
    run_command: Sequence[str]
    review_command: Sequence[str]
    budget: Budget
    trace: Trace
    name: str = COMMAND

    @property
    def reviews(self) -> bool:
        return bool(self.review_command)

    def staged_paths(self, tree: Tree, batch: Sequence[Waiting]) -> list[str]:
        return wiki_paths(tree, batch)

    @contextlib.contextmanager
    def author(self, git: Git, stage: Stage, progress: Progress) -> Iterator["_Author"]:
        with Tree.at_head(git, progress) as tree:
            brief = brief_for(tree, stage.sessions)
        yield _Author(self, stage, git.root, brief)

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        # In an empty folder: a reviewer is shown the packet and nothing else.
        with tempfile.TemporaryDirectory() as folder:
            task = f"{DREAM_MARK}\n{request_for(cases)}"
            answer = self.call("review", self.review_command, task, Path(folder))
        try:
            asked = {case.id for case in cases}
            return [verdict for verdict in parse_verdicts(answer) if verdict.id in asked]
        except FormatError as error:
            raise ModelError(str(error)) from None

    def call(
        self, role: str, command: Sequence[str], prompt: str, folder: Path, memory: Path | None = None
    ) -> str:
        """One run of the agent is one step. Of its tokens, only the prompt's can be counted from here."""
        env = {**os.environ, "BRAIN_MEMORY": str(memory)} if memory else None
        self.trace.record(role, "prompt", command=command, text=prompt)
        with self.budget.request(Usage(input=estimate_tokens(prompt))):
            try:
                done = _run(
                    command, prompt, folder, env, min(self.budget.seconds_left(), _LONGEST_RUN_SECONDS)
                )
            except subprocess.TimeoutExpired:
                raise self.budget.out_of_time() from None
        self.trace.record(role, "reply", text=done.stdout, errors=done.stderr, status=done.returncode)
        if done.returncode:
            tail = redact((done.stderr or done.stdout).strip())[-_TAIL_CHARACTERS:]
            raise ProviderError(f"{command[0]} exited with status {done.returncode}: {tail}")
        return done.stdout


def _run(
    command: Sequence[str], prompt: str, folder: Path, env: Mapping[str, str] | None, seconds: float
) -> "subprocess.CompletedProcess[str]":
    """Unlike `subprocess.run`, it ends the agent's children too, and no child that holds a pipe delays it."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise ProviderError(
                f"Cannot run {command[0]}: {error.strerror}. Check the command settings."
            ) from None
        with process:
            try:
                process.communicate(prompt.encode(errors="replace"), seconds)
            finally:
                _end(process)
        return subprocess.CompletedProcess(command, process.returncode, _text(output), _text(errors))


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read().decode(errors="replace")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """The agent and whatever it started. Windows has no process groups to signal."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


@dataclass(frozen=True, slots=True)
class _Author:
    engine: CommandEngine
    stage: Stage
    memory: Path
    brief: str

    def write(self) -> None:
        self._run("Do this Dream now.")

    def repair(self, findings: str) -> None:
        self._run(f"The stage already holds this Dream's work. {findings}")

    def _run(self, task: str) -> None:
        prompt = prompts.prompt(
            "command", skill=prompts.skill_body(), brief=self.brief, memory=self.memory, task=task
        )
        places = {"{memory}": self.memory.as_posix(), "{stage}": str(self.stage.folder)}
        command = list(self.engine.run_command)
        for mark, value in places.items():
            command = [part.replace(mark, value) for part in command]
        self.engine.call("dream", command, prompt, self.stage.folder, self.memory)
