"""Setup's Dream step: choose an engine, confirm its cost, and run it.

No model is contacted or saved unless the request named it, or a person agreed after seeing the cost.
"""

from collections.abc import Sequence
from dataclasses import replace

from brain.errors import BrainError, UsageError
from brain.formatting import news_lines
from brain.operations import Operations, refresh_copies
from brain.ops.importing import incremental
from brain.ops.projects.naming import is_named, project_name
from brain.ops.workspace import Workspace
from brain.settings import Settings, store_setting
from brain.setup import engines
from brain.setup.engines import EngineChoice
from brain.setup.run import Request, Run
from brain.store import last_dream
from brain.store.git import Git
from brain.text.words import counted
from brain.wiki import sessions, set_aside
from brain.wiki.tree import Tree
from dream.engine_names import OFFLINE
from dream.estimate import Estimate, describe, estimate
from sandbox.clients import PROVIDERS

_LARGE_BACKLOG = 30
_RECENT_SESSIONS = 15


def requested_engine(request: Request) -> EngineChoice | None:
    if request.engine is None:
        if request.model or request.base_url:
            raise UsageError("--model and --base-url need --engine anthropic or openai.")
        return None
    settings = Settings.load()
    choice = engines.engine_from_flags(request.engine, request.model, request.base_url, settings)
    engines.require_usable(choice, settings)
    return choice


def first_dream(run: Run, requested: EngineChoice | None) -> None:
    # Import first, so that the estimate covers everything that Dream would send.
    with run.prompter.show_progress() as progress, Git(run.root) as git:
        incremental.import_pending(git, progress)
        with Tree.at_head(git, progress) as tree:
            stored = {info.project for info in sessions.list_all(tree)}
            has_set_aside = bool(set_aside.load(tree))
    # Dream rejects a project with no sessions as a typo, but here it may just have none in the period.
    present = [
        name for name in run.projects if any(is_named(project, project_name(name)) for project in stored)
    ]
    run.projects = present or run.projects
    settings = Settings.load()
    choice, since = requested or _choose_engine(run, settings), run.request.since
    if choice and choice.engine != OFFLINE:
        since, cost = _choose_period(run, choice, settings)
        if not _user_consents(run, choice, settings, cost):
            choice, since = _fall_back_to_offline(run, settings), run.request.since
        elif not cost.sessions:
            _save_engine(run, choice, settings)
            run.prompter.say("There is nothing new to dream.")
            if has_set_aside:
                run.note("Some sessions are set aside. `brain dream --retry` tries them again.")
            return
    if choice is None:
        return
    _save_engine(run, choice, settings)
    _run_dream(run, choice, since)


def _run_dream(run: Run, choice: EngineChoice, since: str | None) -> None:
    with (
        run.prompter.show_progress() as progress,
        Workspace(run.root, progress, refresh_copies=refresh_copies) as workspace,
    ):
        result = Operations(workspace).dream(engine=choice.engine, since=since, projects=run.projects)
    run.update(dream=result)
    summary = f"{counted(result.added, 'new claim')}, {counted(len(result.pages), 'page')}"
    spent = f" Spent {result.tokens:,} tokens." if result.tokens else ""
    if result.commit:
        run.prompter.say(f"Dreamt {counted(result.sessions, 'session')}: {summary}.{spent}")
        for line in news_lines(result):
            run.prompter.say(line)
    elif not (result.stopped or result.set_aside):
        run.prompter.say("There is nothing new to dream.")
    if result.set_aside:
        aside = f"{counted(len(result.set_aside), 'session')} set aside"
        if not result.commit:
            raise BrainError(f"{aside}: {result.set_aside[0].reason} `brain dream --retry` tries again.")
        run.note(f"Dream left {aside}. `brain status` says why, and `brain dream --retry` tries again.")
    # Reaching a budget cap is the normal end for a run over a large backlog.
    if result.stopped and not (result.cap and result.commit):
        raise BrainError(result.stopped)
    if result.stopped:
        run.note(f"{result.stopped} The next Dream goes on from there.")
    elif since != run.request.since:
        run.note(f"Sessions from before {since} wait for the next `brain dream`.")


def _choose_engine(run: Run, settings: Settings) -> EngineChoice | None:
    """None if the saved engine is a model and nobody is there to confirm it."""
    current = engines.saved_engine(settings)
    if not run.prompter.is_interactive:
        if current.engine == OFFLINE:
            run.note("The offline engine keeps little. To have a model redo its work: `brain setup`.")
            return current
        run.note(f"Dream was not run: your engine is a model. To agree to it, add --engine {current.flag}.")
        return None
    if current.engine != OFFLINE and not last_dream.last_failure(run.root):
        return current
    choices = engines.available_engines(settings)
    while True:
        run.prompter.say("", "Dream turns your sessions into a wiki. It can use:")
        choice = choices[
            run.prompter.choose("Which one?", [engines.menu_label(option, settings) for option in choices])
        ]
        if choice.address == "":
            choice = replace(
                choice, address=run.prompter.ask("Its address, such as http://localhost:8080/v1")
            )
        if choice.engine in PROVIDERS:
            model = run.prompter.ask("The model's name", default=engines.model_name(choice, settings))
            choice = replace(choice, model=model)
        try:
            engines.require_usable(choice, settings)
        except BrainError as error:
            run.prompter.say(str(error))
        else:
            return choice


def estimate_cost(
    run: Run, choice: EngineChoice, settings: Settings, since: str | None, projects: Sequence[str]
) -> Estimate:
    effective = engines.settings_with(choice, settings)
    with run.prompter.show_progress() as progress, Git(run.root) as git:
        return estimate(git, effective, choice.engine, since=since, projects=projects, progress=progress)


def _choose_period(run: Run, choice: EngineChoice, settings: Settings) -> tuple[str | None, Estimate]:
    """The date from which to dream, and the estimated cost."""
    since, projects = run.request.since, run.projects
    everything = estimate_cost(run, choice, settings, since, projects)
    if since or not run.prompter.is_interactive or everything.sessions < _LARGE_BACKLOG:
        return since, everything
    with Git(run.root) as git, Tree.at_head(git) as tree:
        start = sessions.list_all(tree)[-_RECENT_SESSIONS].date
    recent = estimate_cost(run, choice, settings, start, projects)
    if not 0 < recent.sessions < everything.sessions:
        return since, everything
    effective = engines.settings_with(choice, settings)
    run.prompter.say("", "That is a large backlog. Recent work is useful soonest; the rest can follow later.")
    labels = [
        f"Since {start}: {describe(recent, effective)}",
        f"Everything: {describe(everything, effective)}",
    ]
    return (since, everything) if run.prompter.choose("How much now?", labels) else (start, recent)


def _user_consents(run: Run, choice: EngineChoice, settings: Settings, cost: Estimate) -> bool:
    changes = engines.setting_changes(choice, settings)
    if not cost.sessions and not changes:
        return True
    destination = engines.describe_destination(choice, settings)
    run.prompter.say(
        "",
        f"Your sessions' text, with secrets redacted, goes to {destination}.",
    )
    if cost.sessions:
        run.prompter.say(describe(cost, engines.settings_with(choice, settings)))
    if changes:
        run.prompter.say("It becomes the engine of your later Dreams, nightly ones included.")
    if removed := [key for key, value in changes.items() if value is None]:
        run.prompter.say(f"These settings of your last engine are removed: {', '.join(removed)}.")
    question = "Send it and dream now?" if cost.sessions else "Use this engine?"
    return run.prompter.confirm(question, default=not run.prompter.is_interactive)


def _fall_back_to_offline(run: Run, settings: Settings) -> EngineChoice | None:
    """Offer the offline engine, unless a model was saved earlier: that one stays saved and is not run."""
    run.note("Setup sent nothing. `brain setup` offers a model again.")
    if engines.saved_engine(settings).engine == OFFLINE and run.prompter.confirm(
        "Dream offline for now? It is free."
    ):
        return EngineChoice(OFFLINE)
    return None


def _save_engine(run: Run, choice: EngineChoice, settings: Settings) -> None:
    for key, value in engines.setting_changes(choice, settings).items():
        store_setting(key, value)
    run.update(engine=choice.engine)
