"""The steps of setup, in order. Each skips what is done, so another run goes on from where one stopped."""

import shlex
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from brain.connect import edits as settings_files
from brain.connect import plan
from brain.connect.status import Connection, connections
from brain.disk import absolute
from brain.errors import NotFoundError
from brain.formats import layout
from brain.hosts import all_hosts, integrations, title_of
from brain.memory import Memory
from brain.progress import Progress, silent
from brain.results import SetupResult
from brain.settings import Settings, store_setting
from brain.setup import engines
from brain.setup.engines import EngineChoice
from brain.setup.first_dream import cost_of, dream, flagged_engine
from brain.setup.guide import Guide
from brain.setup.history import import_history
from brain.setup.run import Request, Run
from dream import schedule
from dream.engines import OFFLINE
from dream.estimate import describe

_NIGHTLY_AT = "03:30"


def unattended(*, progress: Progress = silent, **request: Any) -> SetupResult:
    return setup(Request(**request), Guide(progress))


def setup(request: Request, guide: Guide) -> SetupResult:
    """A wrong request raises before anything is changed. A step that fails is in the result's `failures`."""
    run, flagged = Run(request, guide), flagged_engine(request)
    for path in request.paths:
        if not absolute(path).exists():
            raise NotFoundError(f"There is no file or folder {path}. Nothing was changed.")
    # Without the choice of projects, the later steps would take in what the user meant to leave out.
    if _memory(run) and run.attempt("Importing", partial(import_history, run)):
        dreamt = run.attempt("Dream", partial(dream, run, flagged))
        if request.connect:
            _hosts(run)
        if request.schedule and dreamt:
            run.attempt("Scheduling", partial(_schedule, run))
        elif request.schedule:
            run.note("Nothing was newly scheduled, since Dream failed.")
    return run.result


def _memory(run: Run) -> bool:
    owner = run.request.owner
    if (run.root / layout.POLICY).is_file():
        with Memory.open(run.root) as memory:
            if owner:
                memory.set_policy("owner", owner)
        run.guide.tell(f"Using the memory in {run.root}.")
    elif run.guide.agree(f"Make a memory in {run.root}?"):
        Memory.create(run.root, owner=owner or run.guide.ask("Your name (optional)", default="")).close()
        run.set(created=True)
        run.guide.tell(f"Made a memory in {run.root}.")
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


def _hosts(run: Run) -> None:
    installed = {host.name for host in all_hosts() if host.is_on_path() or host.folder().is_dir()}
    present = [connection for connection in connections() if connection.host in installed]
    if not present:
        titles = ", ".join(map(title_of, integrations()))
        run.note(f"No agent to connect was found ({titles}). For any MCP host: `brain connect other`.")
    for connection in present:
        run.attempt(f"Connecting {connection.host}", partial(_connect, run, connection))


def _connect(run: Run, connection: Connection) -> None:
    host, name = connection.host, title_of(connection.host)
    edits = plan.plan_connect(host, run.root)
    if changes := settings_files.preview(edits):
        other = connection.memory if connection.memory != str(run.root) else None
        taken = other is not None and Path(other, layout.POLICY).is_file()
        run.guide.tell(
            "", f"Connecting {name} gives it the memory, and captures its conversations. It changes:"
        )
        run.guide.tell(*(f"  {change.file} ({change.what})" for change in changes))
        instead = f", in place of the memory in {other}" if taken else ""
        if not run.guide.agree(f"Connect {name}{instead}?", default=not taken):
            state = f"stays connected to {other}" if taken else "was left as it is"
            run.note(f"{name} {state}. `brain connect {host}` connects it to this memory.")
            return
        settings_files.apply(edits)
        if next_step := integrations()[host].next_step:
            run.note(next_step)
    run.set(connected=(*run.result.connected, host))
    run.guide.tell(f"{name} is connected.")


def _schedule(run: Run) -> None:
    settings = Settings.load()
    current = engines.saved(settings)
    kind, words = next(schedule.installed(run.root), (None, [""]))
    if kind is None:
        agreed = current.engine == OFFLINE or run.result.engine is not None
        if not agreed or not _wants_nightly(run, current, settings):
            run.note("No nightly Dream is scheduled. `brain dream schedule --install` adds one.")
            return
        kind = schedule.default_kind()
        schedule.install(schedule.job_for(run.root, _NIGHTLY_AT, None), kind)
    engine = next((name for flag, name in pairwise(words) if flag == "--engine"), current.engine)
    run.set(scheduled=kind)
    run.guide.tell(f"Dream runs every night through {kind}, with the {engine} engine.")
    if engine != current.engine:
        run.note("The nightly entry names its own engine. `brain dream schedule --install` replaces it.")
    elif variable := engines.key_in_environment(current, settings):
        run.note(
            f"The nightly Dream cannot get the key in ${variable}, so it will fail if the server needs one. "
            "Give it a command that prints the key: "
            """`brain config set model.key_command '["cat", "FILE"]'`."""
        )


def _wants_nightly(run: Run, offer: EngineChoice, settings: Settings) -> bool:
    run.guide.tell("")
    if offer.engine == OFFLINE:
        return run.guide.agree(f"Dream offline every night at {_NIGHTLY_AT}?")
    cap = settings.number("budget.run_tokens")
    limit = f" A run stops at {cap:,} tokens." if cap else ""
    run.guide.tell(f"A nightly Dream sends new sessions to {engines.destination(offer, settings)}.{limit}")
    if (rest := cost_of(run, offer, settings, None, ())).sessions:
        run.guide.tell(f"It also takes up what is still waiting. {describe(rest, settings)}")
    return run.guide.agree(f"Dream every night at {_NIGHTLY_AT}?", default=not run.guide.attended)
