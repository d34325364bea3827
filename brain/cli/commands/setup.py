"""The `setup` command: its options, and its prompts in a terminal."""

import contextlib
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.options import Projects
from brain.cli.output import AsJson, has_terminal, progress_bar, say, show, warn
from brain.cli.workspace import find_memory, is_agents_shell, shell_access
from brain.errors import UsageError
from brain.hosts import presets
from brain.ops import access
from brain.progress import Progress
from brain.results import ProjectHistory, SetupResult
from brain.setup.run import Prompter

app = typer.Typer()

_ENGINES = (*presets(), "anthropic", "openai", "offline")
_RESUME_HINT = "The finished steps are saved. Run `brain setup` to continue."


@app.command()
def setup(
    ctx: typer.Context,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Ask nothing. Without --engine, nothing is sent or spent.")
    ] = False,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Your name.")] = None,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help=f"{', '.join(presets())}, anthropic, openai (also for a local server) or offline.",
            autocompletion=lambda: list(_ENGINES),
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model, for anthropic or openai.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server, such as http://localhost:11434/v1.")
    ] = None,
    projects: Projects = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only sessions since this time.")] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            metavar="PATH",
            help="A folder of logs or an export, instead of your agents' default folders. Repeatable.",
            readable=False,
        ),
    ] = None,
    no_connect: Annotated[bool, typer.Option("--no-connect", help="Do not connect any agent.")] = False,
    no_schedule: Annotated[bool, typer.Option("--no-schedule", help="Do not schedule a Dream.")] = False,
    as_json: AsJson = False,
) -> None:
    """Create a memory, import your history, connect your agents, and schedule a nightly Dream.

    It asks before each step that reads, sends or spends. If you run it again, it skips finished steps.

    Example: brain setup --yes --engine offline --no-schedule
    Example: brain setup --yes --engine claude-code --project shop --since 2026-06
    Example: brain setup
    """
    from brain.setup import steps
    from brain.setup.run import Request

    if not yes and not has_terminal():
        raise UsageError(
            "There is no terminal to ask in, so nothing was done. Add --yes to set up offline, and "
            f"--engine to agree to a model ({', '.join(_ENGINES[:-1])}). --project, --since, --from, "
            "--no-connect and --no-schedule narrow what it does."
        )
    request = Request(
        path=find_memory(ctx) or Path.home() / "brain-memory",
        owner=owner,
        engine=engine,
        model=model,
        base_url=base_url,
        projects=projects or (),
        since=since,
        paths=paths or (),
        connect=not no_connect,
        schedule=not no_schedule,
        by_agent=is_agents_shell(),
    )
    access.require_owner_if_private(*shell_access(request.path), "setup")
    # Interactive output goes to stderr with the questions, so it is visible when stdout is redirected.
    prompter = _PrintingPrompter(warn if as_json else say) if yes else _TerminalPrompter(warn)
    try:
        result = steps.setup(request, prompter)
    except (KeyboardInterrupt, typer.Abort):
        if not yes:
            warn("", _RESUME_HINT)
        raise
    show(result, as_json, _closing_lines(result))
    if result.failures:
        warn("", *(f"brain: {failure}" for failure in result.failures), _RESUME_HINT)
        raise typer.Exit(1)


def _closing_lines(result: SetupResult) -> Iterator[str]:
    if result.notes:
        yield ""
        yield from (_wrap(f"- {note}", "  ") for note in result.notes)
    if result.ok and result.engine:
        yield ""
        yield "Done. `brain view` opens the wiki, and `brain status` shows its state."


def _wrap(line: str, indent: str = "") -> str:
    """Wrap prose to the terminal's width, without breaking table rows or commands in backticks."""
    if line.startswith(" ") or not sys.stdout.isatty():
        return line
    joined = re.sub(r"`[^`]+`", lambda command: command[0].replace(" ", "\0"), line)
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        joined, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    ).replace("\0", " ")


class _PrintingPrompter(Prompter):
    def __init__(self, write: Callable[..., None]) -> None:
        super().__init__()
        self._print = write

    def say(self, *lines: str) -> None:
        self._print(*map(_wrap, lines))
        sys.stdout.flush()

    def show_progress(self) -> contextlib.AbstractContextManager[Progress]:
        return progress_bar()


class _TerminalPrompter(_PrintingPrompter):
    is_interactive = True

    def confirm(self, question: str, *, default: bool = True) -> bool:
        return typer.confirm(question, default=default, err=True)

    def ask(self, question: str, *, default: str | None = None) -> str:
        while True:
            answer = str(
                typer.prompt(question, default=default, show_default=bool(default), err=True)
            ).strip()
            if answer or default is not None:
                return answer

    def choose(self, question: str, labels: Sequence[str]) -> int:
        self.say(*(f"{number:>3}  {label}" for number, label in enumerate(labels, 1)))
        numbers = [str(number) for number in range(1, len(labels) + 1)]
        while (answer := self.ask(question, default="1")) not in numbers:
            self.say(f"Enter a number from 1 to {len(labels)}.")
        return numbers.index(answer)

    def choose_projects(self, histories: Sequence[ProjectHistory]) -> list[ProjectHistory]:
        self.say("A project that you leave out also stays out of later imports and captures.")
        while True:
            answer = self.ask("Import which? all, none, or numbers such as 1 3-5", default="all")
            if (numbers := _parse_selection(answer, len(histories))) is not None:
                return [history for number, history in enumerate(histories, 1) if number in numbers]
            self.say(f"Enter all, none, or numbers from 1 to {len(histories)}.")


def _parse_selection(answer: str, count: int) -> set[int] | None:
    """Parse `all`, `none` or numbers such as `1 3-5`. None if the answer is invalid."""
    if answer.lower() in ("all", "none"):
        return set(range(1, count + 1)) if answer.lower() == "all" else set()
    numbers: set[int] = set()
    for part in answer.replace(",", " ").split():
        span = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", part)
        if not span or not 1 <= (first := int(span[1])) <= (last := int(span[2] or span[1])) <= count:
            return None
        numbers.update(range(first, last + 1))
    return numbers or None
