"""The coordinator: sets the fleet's terms, sends an errand for each memory, and makes the report."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed

from brain.errors import UsageError
from brain.progress import Progress, silent
from brain.settings import Settings
from dream.engines import COMMAND, check_engine
from dream.fleet.errand import Errand, Terms
from dream.fleet.members import members
from dream.fleet.processes import Process, Worker
from dream.fleet.results import FleetResult
from dream.fleet.treasury import Treasury
from sandbox.agent.budget import Limits
from sandbox.providers import limits_for

_TRANSFER_SECONDS = 600


def dream_fleet(
    memories: Iterable[str | os.PathLike[str]],
    *,
    engine: str = "offline",
    model: str | None = None,
    redo: bool | None = None,
    retry: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
    total_tokens: int | None = None,
    total_steps: int | None = None,
    progress: Progress = silent,
) -> FleetResult:
    """Dream each path or Git URL. A memory that fails is in the report, and raises nothing."""
    check_engine(engine, redo=redo)
    if engine == COMMAND:
        raise UsageError(
            "A fleet cannot use the command engine: your agent could read your files and write them into "
            "someone else's memory, and its tokens cannot be counted. Choose another with --engine."
        )
    given = {"workers": workers, "timeout": timeout, "total-tokens": total_tokens, "total-steps": total_steps}
    for name, value in given.items():
        if value is not None and not 0 < value < float("inf"):
            raise UsageError(f"--{name} must be a number above 0, not {value}.")
    fleet, settings = members(os.fspath(each) for each in memories), Settings.load()
    day = limits_for("day", settings)
    treasury = Treasury(Limits(total_tokens or day.tokens, total_steps or day.steps))
    workers = min(workers or os.cpu_count() or 1, len(fleet))
    timeout = timeout or settings.number("budget.run_seconds") + _TRANSFER_SECONDS
    with contextlib.ExitStack() as held:
        start: Callable[[], Worker] = Process
        if ray is not None:
            from dream.fleet.cluster import cluster

            start = held.enter_context(cluster(ray, workers, timeout * workers))
        terms = Terms(
            engine=engine,
            model=model,
            redo=redo,
            retry=retry,
            timeout=timeout,
            settings=settings,
            treasury=treasury,
            start=start,
            cancelled=threading.Event(),
        )
        pool = held.enter_context(ThreadPoolExecutor(workers))
        held.callback(terms.cancelled.set)
        futures = [pool.submit(Errand(member, terms).run) for member in fleet]
        progress("Dreaming memories", 0, len(fleet))
        for count, _ in enumerate(as_completed(futures), 1):
            progress("Dreaming memories", count, len(fleet))
    results = tuple(future.result() for future in futures)
    return FleetResult(memories=results, tokens=treasury.spent.tokens, steps=treasury.spent.steps)
