"""The `dream` command, which runs an engine over the waiting sessions, and its unattended runs."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from brain.cli import completion
from brain.cli.commands import dream_stage
from brain.cli.commands.connectors import probe
from brain.cli.commands.dream_stage import show_result
from brain.cli.output import AsJson, progress_bar, show, warn
from brain.cli.workspace import find_memory, is_agents_shell, open_workspace
from brain.errors import NotFoundError, UsageError
from brain.operations import Operations
from brain.progress import Progress
from brain.settings import LOCAL_SERVER, Settings, choice_error
from brain.store.git import Git
from brain.text.words import counted
from dream.engine_names import OFFLINE, check_engine

if TYPE_CHECKING:
    from dream.estimate import Estimate
    from dream.fleet.messages import FleetResult

app = typer.Typer(name="dream")

_LARGE_BACKLOG = 20
_FLEET_PANEL = "Many memories"

_KEY_NOTE = "The job stores no API key. To give it one, set model.key_command with `brain config set`."
_MISSED_RUN_NOTES = {
    "cron": "Cron skips a night on which this machine is asleep or off; the next run catches up.",
    "systemd": "A missed run starts later. To run while you are logged out: `loginctl enable-linger`.",
    "launchd": "A run that was missed during sleep starts when the machine wakes.",
}


def _fleet_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_FLEET_PANEL)


@app.callback(invoke_without_command=True)
def dream(
    ctx: typer.Context,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help="offline, anthropic, openai or command. Default: the setting dream.engine.",
            autocompletion=completion.engines,
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model. Default: the setting model.name.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the first batch's diff; commit nothing.")
    ] = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only estimate a model's cost.")] = False,
    since: dream_stage.Since = None,
    project: dream_stage.Projects = None,
    redo: dream_stage.Redo = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Retry the sessions that failed and were set aside.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Start on a large backlog without asking.")
    ] = False,
    fleet: Annotated[
        Path | None, _fleet_option("LIST", "Dream every memory in this file: one path or Git URL per line.")
    ] = None,
    workers: Annotated[
        int | None, _fleet_option("N", "How many memories at once. Default: one per core.")
    ] = None,
    ray: Annotated[str | None, _fleet_option("ADDRESS", "Run on this Ray cluster, or `local`.")] = None,
    timeout: Annotated[
        float | None, _fleet_option("SECONDS", "Time limit per memory. Default: budget.run_seconds + 600.")
    ] = None,
    total_tokens: Annotated[
        int | None, _fleet_option("N", "Token limit for all memories together. Default: budget.day_tokens.")
    ] = None,
    total_steps: Annotated[
        int | None, _fleet_option("N", "Request limit for all memories together. Default: budget.day_steps.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn imported sessions into summaries, notes and wiki pages with citations.

    Example: brain dream
    Example: brain dream --engine anthropic --estimate
    Example: brain dream --since 2026-06 --project shop
    Example: brain dream schedule --install
    """
    if fleet is None and any(
        value is not None for value in (workers, ray, timeout, total_tokens, total_steps)
    ):
        raise UsageError("--workers, --ray, --timeout, --total-tokens and --total-steps need --fleet LIST.")
    if fleet is not None and (dry_run or estimate or since or project or ctx.invoked_subcommand):
        raise UsageError(
            "--fleet cannot be combined with --dry-run, --estimate, --since, --project or a subcommand."
        )
    if ctx.invoked_subcommand:
        if dry_run or estimate:
            raise UsageError(
                "--dry-run and --estimate take no subcommand. To check a stage, run `brain dream check`."
            )
        if since or project:
            raise UsageError(
                "Put --since and --project after the command, as in `brain dream begin --since 2026-06`."
            )
        return
    settings = Settings.load()
    if not estimate:
        _require_known_engine(engine, settings)
    engine = engine or settings.text("dream.engine")
    if fleet is not None:
        from dream.fleet.coordinator import dream_fleet, without_reasons
        from dream.fleet.members import read_list

        with progress_bar() as progress:
            report = dream_fleet(
                read_list(fleet),
                engine=engine,
                model=model,
                redo=redo,
                retry=retry,
                workers=workers,
                ray=ray,
                timeout=timeout,
                total_tokens=total_tokens,
                total_steps=total_steps,
                progress=progress,
            )
        visible = without_reasons(report) if is_agents_shell() else report
        show(visible, as_json, _fleet_lines(visible))
        raise typer.Exit(0 if report.ok else 1)
    backlog = _Backlog(ctx, settings, engine, model, since, project or (), redo)
    if estimate:
        cost, line = backlog.estimate()
        show({"commit": None, **asdict(cost)}, as_json, [line])
        return
    check_engine(engine, redo=redo)
    imported = 0 if engine == OFFLINE or dry_run else backlog.import_and_confirm(yes)
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).dream(
            engine=engine,
            dry_run=dry_run,
            redo=redo,
            retry=retry,
            model=model,
            since=since,
            projects=project or (),
        )
    show_result(replace(result, imported=result.imported + imported), as_json)
    # Reaching a budget cap after a commit is the normal end of a run over a large backlog.
    if result.set_aside or (result.stopped and not (result.cap and result.commit)):
        raise typer.Exit(1)


def _require_known_engine(engine: str | None, settings: Settings) -> None:
    """Refuse an unknown engine. The advice depends on whether --engine or the setting named it."""
    if engine:
        try:
            check_engine(engine)
        except UsageError as error:
            raise UsageError(f"{error} {LOCAL_SERVER}") from None
    elif problem := choice_error("dream.engine", name := settings.text("dream.engine")):
        raise UsageError(f"There is no engine {name!r}. {problem}")


@dataclass(frozen=True, slots=True)
class _Backlog:
    """The waiting sessions that a run with these options would process."""

    ctx: typer.Context
    settings: Settings
    engine: str
    model: str | None
    since: str | None
    projects: Sequence[str]
    redo: bool | None

    def import_and_confirm(self, yes: bool) -> int:
        """Import from the sources, and confirm the cost of a large backlog. Returns the number imported."""
        from brain.ops.importing import incremental

        # Import first, so that the estimate counts the new sessions. The run repeats the warnings.
        with _open_repository(self.ctx, self.projects) as (git, progress):
            imported, _ = incremental.import_pending(git, progress)
        cost, line = self.estimate()
        if cost.sessions >= _LARGE_BACKLOG:
            warn(line)
            if not yes and sys.stdin.isatty() and sys.stderr.isatty():
                typer.confirm("Start?", default=True, abort=True, err=True)
        return imported

    def estimate(self) -> tuple["Estimate", str]:
        from dream.estimate import describe, estimate

        with _open_repository(self.ctx, self.projects) as (git, progress):
            cost = estimate(
                git,
                self.settings,
                self.engine,
                self.model,
                since=self.since,
                projects=self.projects,
                redo=self.redo is not False,
                progress=progress,
            )
        return cost, describe(cost, self.settings)


@contextlib.contextmanager
def _open_repository(ctx: typer.Context, projects: Sequence[str]) -> Iterator[tuple[Git, Progress]]:
    from dream.privacy import hide_private_errors

    with (
        open_workspace(ctx) as workspace,
        Git(workspace.root) as git,
        progress_bar() as progress,
        hide_private_errors(git, workspace.audience, projects),
    ):
        yield git, progress


def _fleet_lines(result: "FleetResult") -> Iterator[str]:
    for member in result.memories:
        parts = [
            member.commits
            and f"{counted(member.sessions, 'session')}, {counted(member.added, 'new claim')}.",
            member.left_out and f"{counted(member.left_out, 'finding')} left out.",
            member.waiting and f"{member.waiting:,} still waiting.",
            member.attempts > 1 and f"{member.attempts} attempts.",
            member.reason,
        ]
        yield "  ".join(
            (f"{member.status:9}", member.memory, " ".join(str(part) for part in parts if part))
        ).rstrip()
    counts = Counter(member.status for member in result.memories)
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    spent = f" Spent {result.tokens:,} tokens in {counted(result.steps, 'step')}." if result.steps else ""
    yield f"{tally}.{spent}"
    if any(member.commits for member in result.memories):
        yield "Each owner's `brain inbox` shows what changed."


@app.command()
def schedule(
    ctx: typer.Context,
    at: Annotated[str, typer.Option(metavar="HH:MM", help="The local time to run at.")] = "03:30",
    kind: Annotated[
        Literal["cron", "systemd", "launchd"] | None,
        typer.Option(help="The scheduler. Default: this machine's."),
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help="Default: the setting dream.engine, read each night.",
            autocompletion=completion.engines,
        ),
    ] = None,
    install: Annotated[
        bool, typer.Option("--install", help="Install the job, replacing any old one.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove this memory's job.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print, install or remove a scheduled job that runs Dream every night.

    Example: brain dream schedule
    Example: brain dream schedule --at 02:00 --install
    """
    from dream import schedule as scheduling

    if install and remove:
        raise UsageError("Give --install or --remove, not both.")
    if remove:
        _remove_schedule(find_memory(ctx), kind, as_json)
        return
    with open_workspace(ctx) as workspace:
        job = scheduling.job_for(workspace.root, at, engine)
    chosen = kind or scheduling.default_kind()
    texts = scheduling.entry_texts(job, chosen)
    replaced = scheduling.install(job, chosen) if install else []
    time, log = f"{job.hour:02}:{job.minute:02}", scheduling.log_path(job.memory)
    if install:
        lines = [f"Dream will run at {time} every day, through {chosen}. Its log is {log}."]
        lines += (f"Removed the old job from {other}." for other in replaced)
    else:
        lines = [(f"# {place}\n" * (len(texts) > 1) + text).rstrip() for place, text in texts.items()]
    result = {"kind": chosen, "at": time, "log": log, "entry": texts, "installed": install}
    show({**result, "removed": replaced}, as_json, lines)
    warn(
        _MISSED_RUN_NOTES[chosen],
        _KEY_NOTE,
        *([] if install else ["Nothing is installed until you add --install."]),
    )


def _remove_schedule(memory: Path | None, kind: str | None, as_json: bool) -> None:
    """Does not open the memory, so that the job of a moved or deleted memory can still be removed."""
    from dream import schedule as scheduling

    if memory is None:
        raise NotFoundError("Add --memory DIR to say which memory's job to remove.")
    removed = [name for name in ([kind] if kind else scheduling.KINDS) if scheduling.remove(memory, name)]
    lines = [f"Removed the job from {name}." for name in removed] or [f"{memory} has no scheduled job."]
    show({"installed": False, "removed": removed}, as_json, lines)


@app.command()
def background(
    ctx: typer.Context,
    on: Annotated[
        bool | None, typer.Option("--on/--off", help="Agree, for this memory and engine, or stop agreeing.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or choose whether a conversation's start begins an overdue Dream in the background.

    Example: brain dream background
    Example: brain dream background --on
    """
    from brain.ops import access, status
    from brain.store.background_dream import remove_agreement

    with open_workspace(ctx) as workspace:
        if on:
            from brain.setup import engines
            from brain.setup.background import turn_on

            access.require_owner(workspace.audience, "dream background --on")
            turn_on(workspace.root)
            settings = Settings.load()
            if (choice := engines.saved_engine(settings)).engine != OFFLINE:
                warn(f"It sends waiting sessions to {engines.describe_destination(choice, settings)}.")
        elif on is not None:
            remove_agreement(workspace.root)
        state = status.background_state(workspace.root)
    show(state, as_json, [status.background_line(state)])


# Added last, so that the help lists `schedule` first.
app.command(rich_help_panel=dream_stage.PANEL)(probe)
app.add_typer(dream_stage.app)
