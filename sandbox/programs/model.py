"""What every preset shares: the temporary folder, the budget, the deadline and the kinds of failure."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from brain.errors import BrainError
from brain.text.secrets import redact
from sandbox.agent.budget import Budget
from sandbox.agent.model import (
    USUAL_OUTPUT,
    ContextOverflowError,
    Conversation,
    ModelError,
    ProviderError,
    Reply,
    Usage,
    estimate_tokens,
)
from sandbox.clients.failures import RequestError
from sandbox.processes import run_program
from sandbox.programs.prompting import Request, reply_from, request_for

_LONGEST_RUN_SECONDS = 3600.0
_SHOWN_CHARACTERS = 400
_TAIL_CHARACTERS = 360
PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")


class ProgramError(ModelError):
    """The program failed for no known cause: it may be this piece of work, or all work."""


Failure = Literal["login", "provider", "overflow", "model", "unknown"]


@dataclass(frozen=True, slots=True)
class Outcome:
    text: str
    """The answer, or what the program said of its failure."""
    usage: Usage | None = None
    """None if the program reported none."""
    failure: Failure | None = None


@dataclass(frozen=True, slots=True)
class Workspace:
    """One call's private folder. The program runs in an empty folder inside it."""

    folder: Path
    executable: str
    deadline: float

    def write(self, name: str, text: str) -> str:
        file = self.folder / name
        file.write_text(text, encoding="utf-8")
        return str(file)

    def run(
        self, arguments: Sequence[str], prompt: str, variables: Mapping[str, str]
    ) -> "subprocess.CompletedProcess[str]":
        empty = self.folder / "empty"
        empty.mkdir(exist_ok=True)
        command, env = (self.executable, *arguments), {**os.environ, **variables}
        return run_program(command, prompt, empty, env, self.deadline - time.monotonic())


class Program(Protocol):
    executable: ClassVar[str]
    login: ClassVar[str]
    """The command that logs in."""

    def __init__(self, model: str | None) -> None: ...

    def ask(self, request: Request, workspace: Workspace) -> Outcome:
        """Raises ProviderError, with nothing sent, if the user's settings cannot be followed."""

    @staticmethod
    def variables() -> tuple[list[str], str]: ...


class ProgramModel:
    def __init__(self, name: str, program: Program) -> None:
        self.name = name
        self._program = program

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        executable = shutil.which(self._program.executable)
        if executable is None:
            raise ProviderError(
                f"`{self._program.executable}` is not on the PATH. Install it, or change command.preset."
            )
        request = request_for(conversation)
        estimate = estimate_tokens(f"{request.system}{request.prompt}{request.schema or ''}")
        # The program keeps its own output limit, so a reply can cost more than is reserved.
        with budget.request(Usage(estimate, conversation.max_output or USUAL_OUTPUT)) as charge:
            try:
                outcome = self._ask(request, Path(executable).absolute(), budget)
            except ProviderError:
                charge.usage = Usage()
                raise
            charge.usage = _spent(outcome, estimate)
        if outcome.failure:
            raise self._explained(outcome.failure, outcome.text)
        try:
            return replace(reply_from(outcome.text, conversation), usage=charge.usage)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{self.name}'s answer is not the JSON that was asked for: {error}.") from None

    def _ask(self, request: Request, executable: Path, budget: Budget) -> Outcome:
        seconds = min(budget.seconds_left(), _LONGEST_RUN_SECONDS)
        with tempfile.TemporaryDirectory(prefix="brain-", ignore_cleanup_errors=True) as folder:
            workspace = Workspace(Path(folder), str(executable), time.monotonic() + seconds)
            try:
                return self._program.ask(request, workspace)
            except subprocess.TimeoutExpired:
                if seconds < _LONGEST_RUN_SECONDS:
                    raise budget.out_of_time(f", so `{executable.name}` was stopped") from None
                raise ProgramError(f"`{executable.name}` gave no answer in an hour.") from None

    def _explained(self, failure: Failure, text: str) -> BrainError:
        program = f"`{self._program.executable}`"
        said = " ".join(redact(text).split())[:_SHOWN_CHARACTERS]
        match failure:
            case "login":
                # Servers quote part of a bad key, which no redaction would recognise.
                remedy = f"Run `{self._program.login}`, or check its key."
                return ProviderError(f"{program} is not logged in, or its login was refused. {remedy}")
            case "provider":
                return ProviderError(f"{program} cannot use its model: {said}")
            case "overflow":
                return ContextOverflowError(f"The work does not fit in {self.name}'s context: {said}")
            case "model":
                return ModelError(f"{self.name} gave no usable answer: {said}")
        return ProgramError(f"{program} failed: {said}")


def _spent(outcome: Outcome, estimate: int) -> Usage:
    """The program's counts. Where it has none, an estimate, unless the provider served nothing."""
    if outcome.usage and outcome.usage.total:
        return outcome.usage
    if outcome.failure in ("login", "provider"):
        return Usage()
    return Usage(estimate, 0 if outcome.failure else estimate_tokens(outcome.text))


def crashed(done: "subprocess.CompletedProcess[str]") -> Outcome:
    """For a run that ended without its report."""
    said = re.sub(r"(?m)^WARNING.*", "", done.stderr).strip() or done.stdout.strip()
    return Outcome(f"{redact(said)[-_TAIL_CHARACTERS:]} (exit status {done.returncode})", failure="unknown")


def failure_for(status: int | None, message: str) -> Failure:
    """What a provider's HTTP status and message mean. None is no status."""
    error = RequestError(message, status)
    if status == 401:
        return "login"
    if error.is_overflow:
        return "overflow"
    if error.is_filtered:
        return "model"
    if status is None or status in (400, 422):
        # Only an account with no credit makes an error without a status lasting.
        return "unknown" if RequestError(message).is_passing else "provider"
    return "provider"


def count(usage: object, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return max(value, 0) if isinstance(value, int) else 0
