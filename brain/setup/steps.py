"""Run the steps of setup in order. Each skips what is already done, so a second run resumes the first."""

import shlex
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from brain.connect.edits import apply, preview
from brain.connect.plan import plan_connect, shell_warning
from brain.connect.status import Connection, connections
from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.hosts import all_hosts, integrations, title_of
from brain.operations import Operations
from brain.ops.create import create
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent
from brain.results import SetupResult
from brain.settings import Settings, store_setting
from brain.setup import background, engines
from brain.setup.engines import EngineChoice
from brain.setup.first_dream import estimate_cost, first_dream, requested_engine
from brain.setup.first_import import import_history
from brain.setup.run import Prompter, Request, Run
from brain.store.background_dream import read_agreement
from dream import schedule
from dream.engine_names import OFFLINE
from dream.estimate import describe

_NIGHTLY_AT = "03:30"


def unattended(*, progress: Progress = silent, **request: Any) -> SetupResult:
    return setup(Request(**request), Prompter(progress))


def setup(request: Request, prompter: Prompter) -> SetupResult:
    """An invalid request raises before anything changes. Steps that fail are in the result's `failures`."""
    run, requested = Run(request, prompter), requested_engine(request)
    for path in request.paths:
        if not absolute(path).exists():
            raise NotFoundError(f"There is no file or folder {path}. Nothing was changed.")
    # Stop if the import fails: later steps would import projects that the user meant to exclude.
    if _create_or_open_memory(run) and run.attempt("Importing", partial(import_history, run)):
        dreamt = run.attempt("Dream", partial(first_dream, run, requested))
        if request.connect:
            _connect_hosts(run)
        if request.schedule and dreamt:
            run.attempt("Scheduling", partial(_schedule, run))
            run.attempt("Background Dream", partial(_offer_background, run))
        elif request.schedule:
            run.note("Nothing was newly scheduled, since Dream failed.")
    return run.result


def _create_or_open_memory(run: Run) -> bool:
    owner = run.request.owner
    if (run.root / layout.POLICY).is_file():
        with Workspace(run.root) as workspace:
            if owner:
                Operations(workspace).set_policy("owner", owner)
        run.prompter.say(f"Using the memory in {run.root}.")
    elif run.prompter.confirm(f"Make a memory in {run.root}?"):
        create(run.root, owner or run.prompter.ask("Your name (optional)", default=""))
        run.update(created=True)
        run.prompter.say(f"Made a memory in {run.root}.")
    else:
        run.note("Nothing was changed. `brain setup --memory DIR` makes the memory elsewhere.")
        return False
    default = Settings.load().text("memory")
    store_setting("trusted", [str(run.root)], append=True)
    if not default or not absolute(default).exists():
        store_setting("memory", str(run.root))
    elif absolute(default) != run.root:
        run.note(f"This is not your default memory: add --memory {shlex.quote(str(run.root))} to commands.")
    return True


def _connect_hosts(run: Run) -> None:
    installed = {host.name for host in all_hosts() if host.is_on_path() or host.folder().is_dir()}
    present = [connection for connection in connections() if connection.host in installed]
    if not present:
        titles = ", ".join(map(title_of, integrations()))
        run.note(f"No agent to connect was found ({titles}). For any MCP host: `brain connect other`.")
    for connection in present:
        run.attempt(f"Connecting {connection.host}", partial(_connect, run, connection))


def _connect(run: Run, connection: Connection) -> None:
    host, name = connection.host, title_of(connection.host)
    edits = [] if connection.plugin and not connection.mcp else plan_connect(host, run.root)
    if changes := preview(edits):
        other = connection.memory if connection.memory != str(run.root) else None
        has_other_memory = other is not None and Path(other, layout.POLICY).is_file()
        run.prompter.say(
            "", f"Connecting {name} gives it the memory, and captures its conversations. It changes:"
        )
        run.prompter.say(*(f"  {change.file} ({change.what})" for change in changes))
        instead = f", in place of the memory in {other}" if has_other_memory else ""
        if not run.prompter.confirm(f"Connect {name}{instead}?", default=not has_other_memory):
            state = f"stays connected to {other}" if has_other_memory else "was left as it is"
            run.note(f"{name} {state}. `brain connect {host}` connects it to this memory.")
            return
        apply(edits)
        if warning := shell_warning(host):
            run.note(warning)
        if next_step := integrations()[host].next_step:
            run.note(next_step)
    run.update(connected=(*run.result.connected, host))
    run.prompter.say(f"{name} is connected.")


def _schedule(run: Run) -> None:
    settings = Settings.load()
    current = engines.saved_engine(settings)
    kind, words = next(schedule.installed(run.root), (None, [""]))
    if kind is None:
        agreed = current.engine == OFFLINE or run.result.engine is not None
        if not agreed or not _wants_nightly(run, current, settings):
            run.note("No nightly Dream is scheduled. `brain dream schedule --install` adds one.")
            return
        kind = schedule.default_kind()
        schedule.install(schedule.job_for(run.root, _NIGHTLY_AT, None), kind)
    engine = next((name for flag, name in pairwise(words) if flag == "--engine"), current.engine)
    run.update(scheduled=kind)
    run.prompter.say(f"Dream runs every night through {kind}, with the {engine} engine.")
    if engine != current.engine:
        run.note("The nightly entry names its own engine. `brain dream schedule --install` replaces it.")
    elif variable := engines.key_in_environment(current, settings):
        run.note(
            f"The nightly Dream cannot get the key in ${variable}, so it will fail if the server needs one. "
            "Give it a command that prints the key: "
            """`brain config set model.key_command '["cat", "FILE"]'`."""
        )


def _offer_background(run: Run) -> None:
    """Only a person's own answer is agreement: neither `--yes` nor an agent's."""
    settings = Settings.load()
    agreement, choice = read_agreement(run.root, settings), engines.saved_engine(settings)
    if not run.result.connected or (agreement and agreement.is_current):
        return
    later = "`brain dream background --on` makes up a missed night when a conversation starts."
    if run.request.by_agent or not run.prompter.is_interactive or run.result.engine is None:
        run.note(later)
        return
    try:
        background.environment(settings)
    except UsageError as error:
        run.note(f"{error} Then {later}")
        return
    run.prompter.say("", "When a day passes without a Dream, your agent's start hook can begin one.")
    if choice.engine != OFFLINE:
        _say_what_is_sent(run, "A background Dream", choice, settings)
    if run.prompter.confirm("Dream in the background when one is overdue?", default=choice.engine == OFFLINE):
        background.turn_on(run.root)
    else:
        run.note(later)


def _wants_nightly(run: Run, choice: EngineChoice, settings: Settings) -> bool:
    run.prompter.say("")
    if choice.engine == OFFLINE:
        return run.prompter.confirm(f"Dream offline every night at {_NIGHTLY_AT}?")
    _say_what_is_sent(run, "A nightly Dream", choice, settings)
    return run.prompter.confirm(
        f"Dream every night at {_NIGHTLY_AT}?", default=not run.prompter.is_interactive
    )


def _say_what_is_sent(run: Run, subject: str, choice: EngineChoice, settings: Settings) -> None:
    cap = settings.number("budget.run_tokens")
    limit = f" A run stops at {cap:,} tokens." if cap else ""
    run.prompter.say(
        f"{subject} sends new sessions to {engines.describe_destination(choice, settings)}.{limit}"
    )
    if (rest := estimate_cost(run, choice, settings, None, ())).sessions:
        run.prompter.say(f"It also dreams what is still waiting. {describe(rest, settings)}")
