"""The fleet's coordinator: runs a task for each memory, answers its workers, and builds the report."""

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
    """Dream each path or Git URL. A memory that fails is listed in the result, and raises no error."""
    check_engine(engine, redo=redo)
    if engine == COMMAND:
        raise UsageError(
            "A fleet cannot use the command engine: your agent could read your files and write them into "
            "someone else's memory, and its tokens cannot be counted. Choose another with --engine."
        )
    limits = {
        "workers": workers,
        "timeout": timeout,
        "total-tokens": total_tokens,
        "total-steps": total_steps,
    }
    for name, value in limits.items():
        if value is not None and not 0 < value < float("inf"):
            raise UsageError(f"--{name} must be a number above 0, not {value}.")
    fleet, settings = members(os.fspath(memory) for memory in memories), Settings.load()
    day = limits_for("day", settings)
    fleet_budget = Treasury(Limits(total_tokens or day.tokens, total_steps or day.steps))
    workers = min(workers or os.cpu_count() or 1, len(fleet))
    timeout = timeout or settings.number("budget.run_seconds") + _TRANSFER_SECONDS
    with contextlib.ExitStack() as stack:
        start: Callable[[], Worker] = Process
        if ray is not None:
            from dream.fleet.cluster import cluster

            start = stack.enter_context(cluster(ray, workers, timeout * workers))
        options = Terms(
            engine=engine,
            model=model,
            redo=redo,
            retry=retry,
            timeout=timeout,
            settings=settings,
            fleet_budget=fleet_budget,
            start=start,
            cancelled=threading.Event(),
        )
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(options.cancelled.set)
        futures = [pool.submit(Errand(member, options).run) for member in fleet]
        progress("Dreaming memories", 0, len(fleet))
        for count, _ in enumerate(as_completed(futures), 1):
            progress("Dreaming memories", count, len(fleet))
    results = tuple(future.result() for future in futures)
    return FleetResult(memories=results, tokens=fleet_budget.spent.tokens, steps=fleet_budget.spent.steps)
