"""The `command` engine: runs the user's own agent program, which edits the stage's files."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.errors import Finding, FormatError
from brain.formats.scope import Audience
from brain.progress import Progress
from brain.settings import Settings
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK
from brain.text.secrets import redact
from brain.wiki.scoped import scoped_to
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream import prompts
from dream.backlog import BacklogFilter, PendingSession
from dream.brief import audiences_with_upkeep, brief_for
from dream.engine_names import COMMAND
from dream.engines.base import FINDINGS_SHOWN, Reviewer, batch_characters, write_and_repair
from dream.review.cases import Case, request_for
from dream.review.verdicts import Verdict, parse_verdicts
from dream.stage import Stage
from sandbox.agent.budget import Budget, Usage
from sandbox.agent.model import ModelError, estimate_tokens
from sandbox.agent.trace import Trace
from sandbox.presets import ProgramError
from sandbox.processes import run_program

# Smaller than the model engine's batch, because one agent reads every digest itself.
_MAX_SESSIONS = 15
_MAX_RUN_SECONDS = 86_400
_TAIL_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class Command:
    words: Sequence[str]
    budget: Budget
    trace: Trace

    def run(
        self, role: str, prompt: str, folder: Path, memory: Path | None = None, project: str | None = None
    ) -> str:
        """Run the program as one step of the budget. Only the prompt's tokens can be counted."""
        words, env = list(self.words), None
        if memory:
            env = {**os.environ, "BRAIN_MEMORY": str(memory), "BRAIN_PROJECT": project or ""}
            words = [
                word.replace("{memory}", memory.as_posix()).replace("{stage}", str(folder)) for word in words
            ]
        self.trace.record(role, "prompt", command=words, text=prompt)
        with self.budget.request(Usage(input=estimate_tokens(prompt))):
            try:
                result = run_program(
                    words, prompt, folder, env, min(self.budget.seconds_left(), _MAX_RUN_SECONDS)
                )
            except subprocess.TimeoutExpired:
                raise self.budget.out_of_time() from None
        self.trace.record(role, "reply", text=result.stdout, errors=result.stderr, status=result.returncode)
        if result.returncode:
            tail = redact((result.stderr or result.stdout).strip())[-_TAIL_CHARACTERS:]
            raise ProgramError(f"{words[0]} exited with status {result.returncode}: {tail}")
        return result.stdout

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        # Run in an empty folder, so that the reviewer sees only the cases.
        with tempfile.TemporaryDirectory() as folder:
            answer = self.run("review", f"{DREAM_MARK}\n{request_for(cases)}", Path(folder))
        try:
            return parse_verdicts(answer)
        except FormatError as error:
            raise ModelError(str(error)) from None


@dataclass(frozen=True, slots=True)
class CommandEngine:
    command: Command
    reviewer: Reviewer | None
    settings: Settings
    name: str = COMMAND

    def audiences_with_upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        return audiences_with_upkeep(tree)

    def batch(
        self, tree: Tree, selection: BacklogFilter, backlog: Sequence[SessionInfo]
    ) -> list[PendingSession]:
        return selection.batch(tree, backlog, batch_characters(self.settings), _MAX_SESSIONS)

    def summarise(
        self, git: Git, batch: Sequence[PendingSession], progress: Progress
    ) -> Mapping[str, Exception]:
        return {}

    def begin(self, tree: Tree, batch: Sequence[PendingSession]) -> Stage:
        return Stage.begin(tree, self.name, batch, with_files=True, needs_review=self.reviewer is not None)

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        with Tree.at_head(git, progress) as tree:
            author = _Author(
                self.command, stage, git.root, brief_for(scoped_to(tree, stage.audience), stage.sessions)
            )
        write_and_repair(git, author, self.reviewer, stage, progress)
        return []


@dataclass(frozen=True, slots=True)
class _Author:
    command: Command
    stage: Stage
    memory: Path
    brief: str

    def write(self) -> None:
        self._run("Do this Dream now.")

    def repair(self, findings: Sequence[Finding]) -> bool:
        if findings:
            task = prompts.prompt("repair", findings="\n".join(map(str, findings[:FINDINGS_SHOWN])))
            self._run(f"The stage already holds this Dream's work. {task}")
        return bool(findings)

    def _run(self, task: str) -> None:
        skill = f"{prompts.guide()}\n\n{prompts.skill_section('Working with files')}"
        prompt = prompts.prompt("command", skill=skill, brief=self.brief, task=task)
        self.command.run("dream", prompt, self.stage.folder, self.memory, self.stage.project)
