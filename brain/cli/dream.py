"""`brain dream`: a run with one of the engines."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brain.cli import dream_stage, dream_write, offering
from brain.cli.connectors import probe
from brain.cli.dream_report import repository, show_fleet, show_result
from brain.cli.dream_schedule import schedule
from brain.cli.locating import is_agents_shell, open_workspace
from brain.cli.output import AsJson, progress_bar, show, warn
from brain.errors import UsageError
from brain.operations import Operations
from brain.settings import LOCAL_SERVER, Settings, choice_error
from dream.engine_names import OFFLINE, check_engine

if TYPE_CHECKING:
    from dream.estimate import Estimate

app = typer.Typer(add_completion=False)
app.command()(schedule)
app.command(rich_help_panel=dream_stage.PANEL)(probe)
app.add_typer(dream_stage.app)
app.add_typer(dream_write.app)

_LARGE_BACKLOG = 20
_FLEETS = "Many memories"


def _fleet_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_FLEETS)


@app.callback(invoke_without_command=True)
def dream(
    ctx: typer.Context,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help="offline, anthropic, openai or command. Default: the setting dream.engine.",
            autocompletion=offering.engines,
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the setting model.name.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the first batch's diff; commit nothing.")
    ] = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say what a model would spend.")] = False,
    since: dream_stage.Since = None,
    project: dream_stage.Projects = None,
    redo: dream_stage.Redo = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try the sessions that were set aside again.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Start on a large backlog without asking.")
    ] = False,
    fleet: Annotated[
        Path | None, _fleet_option("LIST", "Dream each memory in this file: a path or Git URL a line.")
    ] = None,
    workers: Annotated[int | None, _fleet_option("N", "How many at once. Default: one a core.")] = None,
    ray: Annotated[str | None, _fleet_option("ADDRESS", "Run on this Ray cluster, or `local`.")] = None,
    timeout: Annotated[
        float | None, _fleet_option("SECONDS", "Give up on a memory. Default: budget.run_seconds + 600.")
    ] = None,
    total_tokens: Annotated[
        int | None, _fleet_option("N", "Tokens for all of them together. Default: budget.day_tokens.")
    ] = None,
    total_steps: Annotated[
        int | None, _fleet_option("N", "Requests for all of them together. Default: budget.day_steps.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn waiting sessions into summaries, notes and linked, cited pages.

    Example: brain dream
    Example: brain dream --engine anthropic --estimate
    Example: brain dream --since 2026-06 --project shop
    Example: brain dream schedule --install
    """
    if fleet is None and any(each is not None for each in (workers, ray, timeout, total_tokens, total_steps)):
        raise UsageError("--workers, --ray, --timeout and the totals are for a fleet. Add --fleet LIST.")
    if fleet is not None and (dry_run or estimate or since or project or ctx.invoked_subcommand):
        raise UsageError(
            "--fleet runs whole Dreams. "
            "It takes no --dry-run, --estimate, --since, --project or further command."
        )
    if ctx.invoked_subcommand:
        if dry_run or estimate:
            raise UsageError(
                "--dry-run and --estimate are for `brain dream` alone. To try a stage: `brain dream check`."
            )
        if since or project:
            raise UsageError(
                "Put --since and --project after the command, as in `brain dream begin --since 2026-06`."
            )
        return
    settings = Settings.load()
    if not estimate:
        _require_known(engine, settings)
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
        show_fleet(without_reasons(report) if is_agents_shell() else report, as_json)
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
    # Reaching a cap is how a run over a large backlog is meant to end.
    if result.set_aside or (result.stopped and not (result.cap and result.commit)):
        raise typer.Exit(1)


def _require_known(engine: str | None, settings: Settings) -> None:
    """The remedy depends on whether the name came from --engine or from the setting."""
    if engine:
        try:
            check_engine(engine)
        except UsageError as error:
            raise UsageError(f"{error} {LOCAL_SERVER}") from None
    elif fault := choice_error("dream.engine", name := settings.text("dream.engine")):
        raise UsageError(f"There is no engine {name!r}. {fault}")


@dataclass(frozen=True, slots=True)
class _Backlog:
    ctx: typer.Context
    settings: Settings
    engine: str
    model: str | None
    since: str | None
    projects: Sequence[str]
    redo: bool | None

    def import_and_confirm(self, yes: bool) -> int:
        """Warn of a large backlog before a model is paid for it. Gives how many sessions were imported."""
        from brain.ops.importing import incremental

        # Before the estimate, which must count what the sources bring. The run repeats their warnings.
        with repository(self.ctx, self.projects) as (git, progress):
            imported, _ = incremental.refresh(git, progress)
        cost, line = self.estimate()
        if cost.sessions >= _LARGE_BACKLOG:
            warn(line)
            if not yes and sys.stdin.isatty() and sys.stderr.isatty():
                typer.confirm("Start?", default=True, abort=True, err=True)
        return imported

    def estimate(self) -> tuple["Estimate", str]:
        from dream.estimate import describe, estimate

        with repository(self.ctx, self.projects) as (git, progress):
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
