"""Setup's Dream: choosing an engine, agreeing to its cost, and running it.

No model is contacted or saved unless the request named it, or a person agreed after seeing its cost.
"""

from collections.abc import Sequence
from dataclasses import replace

from brain.errors import BrainError, UsageError
from brain.memory import Memory
from brain.ops.importing import incremental
from brain.ops.projects.naming import is_named, project_name
from brain.settings import Settings, store_setting
from brain.setup import engines
from brain.setup.engines import EngineChoice
from brain.setup.run import Request, Run
from brain.store import last_dream
from brain.store.git import Git
from brain.text.words import counted
from brain.wiki import sessions, set_aside
from brain.wiki.tree import Tree
from dream.engines import OFFLINE
from dream.estimate import Estimate, describe, estimate
from sandbox.clients import PROVIDERS

_LARGE_BACKLOG = 30
_RECENT_SESSIONS = 15


def flagged_engine(request: Request) -> EngineChoice | None:
    if request.engine is None:
        if request.model or request.base_url:
            raise UsageError("--model and --base-url need --engine anthropic or openai.")
        return None
    settings = Settings.load()
    offer = engines.named(request.engine, request.model, request.base_url, settings)
    engines.check(offer, settings)
    return offer


def dream(run: Run, flagged: EngineChoice | None) -> None:
    # Before the estimate, which must count all that the Dream would send.
    with run.guide.working() as progress, Git(run.root) as git:
        incremental.refresh(git, progress)
        with Tree.at_head(git, progress) as tree:
            stored = {info.project for info in sessions.list_all(tree)}
            has_set_aside = bool(set_aside.load(tree))
    # Dream takes a project without sessions for a typo, but here it may only have none in the period.
    present = [name for name in run.projects if any(is_named(held, project_name(name)) for held in stored)]
    run.projects = present or run.projects
    settings = Settings.load()
    offer, since = flagged or _choose_engine(run, settings), run.request.since
    if offer and offer.engine != OFFLINE:
        since, cost = _choose_period(run, offer, settings)
        if not _consents(run, offer, settings, cost):
            offer, since = _offline_instead(run, settings), run.request.since
        elif not cost.sessions:
            _save(run, offer, settings)
            run.guide.tell("There is nothing new to dream.")
            if has_set_aside:
                run.note("Some sessions are set aside. `brain dream --retry` tries them again.")
            return
    if offer is None:
        return
    _save(run, offer, settings)
    _run_dream(run, offer, since)


def _run_dream(run: Run, offer: EngineChoice, since: str | None) -> None:
    with run.guide.working() as progress, Memory.open(run.root, progress=progress) as memory:
        result = memory.dream(engine=offer.engine, since=since, projects=run.projects)
    run.set(dream=result)
    done = f"{counted(result.added, 'new claim')}, {counted(len(result.pages), 'page')}"
    spent = f" Spent {result.tokens:,} tokens." if result.tokens else ""
    if result.commit:
        run.guide.tell(f"Dreamt {counted(result.sessions, 'session')}: {done}.{spent}")
    elif not (result.stopped or result.set_aside):
        run.guide.tell("There is nothing new to dream.")
    if result.set_aside:
        aside = f"{counted(len(result.set_aside), 'session')} set aside"
        if not result.commit:
            raise BrainError(f"{aside}: {result.set_aside[0].reason} `brain dream --retry` tries again.")
        run.note(f"Dream left {aside}. `brain status` says why, and `brain dream --retry` tries again.")
    # Reaching a cap is how a run over a large backlog is meant to end.
    if result.stopped and not (result.cap and result.commit):
        raise BrainError(result.stopped)
    if result.stopped:
        run.note(f"{result.stopped} The next Dream goes on from there.")
    elif since != run.request.since:
        run.note(f"Sessions from before {since} wait for the next `brain dream`.")


def _choose_engine(run: Run, settings: Settings) -> EngineChoice | None:
    """None if nobody is there to agree to the model in the settings."""
    current = engines.saved(settings)
    if not run.guide.attended:
        if current.engine == OFFLINE:
            run.note("The offline engine keeps little. To have a model redo its work: `brain setup`.")
            return current
        run.note(f"Dream was not run: your engine is a model. To agree to it, add --engine {current.flag}.")
        return None
    if current.engine != OFFLINE and not last_dream.last_failure(run.root):
        return current
    found = engines.offers(settings)
    while True:
        run.guide.tell("", "Dream turns your sessions into a wiki. It can use:")
        offer = found[run.guide.choose("Which one?", [engines.label(option, settings) for option in found])]
        if offer.address == "":
            offer = replace(offer, address=run.guide.ask("Its address, such as http://localhost:8080/v1"))
        if offer.engine in PROVIDERS:
            model = run.guide.ask("The model's name", default=engines.model_of(offer, settings))
            offer = replace(offer, model=model)
        try:
            engines.check(offer, settings)
        except BrainError as error:
            run.guide.tell(str(error))
        else:
            return offer


def cost_of(
    run: Run, offer: EngineChoice, settings: Settings, since: str | None, projects: Sequence[str]
) -> Estimate:
    own = engines.settings_with(offer, settings)
    with run.guide.working() as progress, Git(run.root) as git:
        return estimate(git, own, offer.engine, since=since, projects=projects, progress=progress)


def _choose_period(run: Run, offer: EngineChoice, settings: Settings) -> tuple[str | None, Estimate]:
    """Where to start dreaming, and what that costs."""
    since, projects = run.request.since, run.projects
    whole = cost_of(run, offer, settings, since, projects)
    if since or not run.guide.attended or whole.sessions < _LARGE_BACKLOG:
        return since, whole
    with Git(run.root) as git, Tree.at_head(git) as tree:
        start = sessions.list_all(tree)[-_RECENT_SESSIONS].date
    recent = cost_of(run, offer, settings, start, projects)
    if not 0 < recent.sessions < whole.sessions:
        return since, whole
    own = engines.settings_with(offer, settings)
    run.guide.tell("", "That is a large backlog. Recent work is useful soonest; the rest can follow later.")
    labels = [f"Since {start}: {describe(recent, own)}", f"Everything: {describe(whole, own)}"]
    return (since, whole) if run.guide.choose("How much now?", labels) else (start, recent)


def _consents(run: Run, offer: EngineChoice, settings: Settings, cost: Estimate) -> bool:
    changes = engines.changes(offer, settings)
    if not cost.sessions and not changes:
        return True
    run.guide.tell(
        "", f"Your sessions' text, with secrets redacted, goes to {engines.destination(offer, settings)}."
    )
    if cost.sessions:
        run.guide.tell(describe(cost, engines.settings_with(offer, settings)))
    if changes:
        run.guide.tell("It becomes the engine of your later Dreams, nightly ones included.")
    if removed := [key for key, value in changes.items() if value is None]:
        run.guide.tell(f"These settings of your last engine are removed: {', '.join(removed)}.")
    question = "Send it and dream now?" if cost.sessions else "Use this engine?"
    return run.guide.agree(question, default=not run.guide.attended)


def _offline_instead(run: Run, settings: Settings) -> EngineChoice | None:
    """A model that was saved earlier stays, and does not run."""
    run.note("Setup sent nothing. `brain setup` offers a model again.")
    if engines.saved(settings).engine == OFFLINE and run.guide.agree("Dream offline for now? It is free."):
        return EngineChoice(OFFLINE)
    return None


def _save(run: Run, offer: EngineChoice, settings: Settings) -> None:
    for key, value in engines.changes(offer, settings).items():
        store_setting(key, value)
    run.set(engine=offer.engine)
