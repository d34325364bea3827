"""The fleet's coordinator: runs a task for each memory, holds the budgets, and builds the report.

A worker asks before each request to a model, so the limits hold across machines and retries.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from typing import Literal

from brain.errors import BrainError, UsageError
from brain.progress import Progress, silent
from brain.settings import SETTINGS, Settings
from dream.engine_names import COMMAND, OFFLINE, check_engine
from dream.fleet.members import Member, SavedState, members
from dream.fleet.messages import Done, FleetResult, Job, MemberResult, Message
from dream.fleet.processes import Process, Worker, WorkerLostError
from dream.privacy import NOT_SHOWN
from sandbox.agent.budget import BudgetError, DailyAccount, Ledger, Limits, check_limits
from sandbox.providers import limits_for

_TRANSFER_SECONDS = 600

_MAX_ATTEMPTS = 4
_POLL_SECONDS = 0.5


@dataclass(slots=True)
class Spent:
    tokens: int = 0
    steps: int = 0
    open: int = 0
    """How many requests are in flight."""


class FleetBudget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spent = Spent()
        self.changed = threading.Condition()


class MemoryBudget:
    """One memory's spending, over all its attempts."""

    def __init__(self, fleet: FleetBudget, run: Limits, daily: DailyAccount) -> None:
        self.spent = Spent()
        self.daily = daily
        self._fleet, self._run = fleet, run

    def reserve(self, tokens: int) -> str:
        """Reserve tokens for a request, or raise BudgetError. Returns the date that it is recorded under."""
        fleet, total = self._fleet, self._fleet.spent
        with fleet.changed:
            check_limits("run", self._run, self.spent.steps, self.spent.tokens, tokens)
            while True:
                try:
                    check_limits("fleet", fleet.limits, total.steps, total.tokens, tokens)
                    break
                except BudgetError as error:
                    # Wait for other workers' requests, which usually cost less than they reserved. A worker
                    # with its own requests in flight does not wait here, so two workers never deadlock.
                    if error.cap != "fleet.tokens" or self.spent.open or not total.open:
                        raise
                    fleet.changed.wait()
            self._record(tokens, steps=1, opened=1)
        try:
            return self.daily.reserve(tokens)
        except BaseException:
            self._record(-tokens, steps=-1, opened=-1)
            raise

    def settle(self, date: str, reserved: int, spent: int) -> None:
        self._record(spent - reserved, opened=-1)
        self.daily.settle(date, reserved, spent)

    def write_off(self) -> None:
        """Close a lost worker's open requests. What they reserved counts as spent."""
        self._record(0, opened=-self.spent.open)

    def _record(self, tokens: int, *, steps: int = 0, opened: int) -> None:
        with self._fleet.changed:
            for spent in (self.spent, self._fleet.spent):
                spent.tokens += tokens
                spent.steps += steps
                spent.open += opened
            self._fleet.changed.notify_all()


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
    fleet_budget = FleetBudget(Limits(total_tokens or day.tokens, total_steps or day.steps))
    workers = min(workers or os.cpu_count() or 1, len(fleet))
    timeout = timeout or settings.number("budget.run_seconds") + _TRANSFER_SECONDS
    with contextlib.ExitStack() as stack:
        start: Callable[[], Worker] = Process
        if ray is not None:
            from dream.fleet.processes import cluster

            start = stack.enter_context(cluster(ray, workers, timeout * workers))
        options = _FleetOptions(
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
        futures = [pool.submit(_MemoryTask(member, options).run) for member in fleet]
        progress("Dreaming memories", 0, len(fleet))
        for count, _ in enumerate(as_completed(futures), 1):
            progress("Dreaming memories", count, len(fleet))
    results = tuple(future.result() for future in futures)
    return FleetResult(memories=results, tokens=fleet_budget.spent.tokens, steps=fleet_budget.spent.steps)


@dataclass(frozen=True, slots=True, kw_only=True)
class _FleetOptions:
    """The options and shared state of one fleet run."""

    engine: str
    model: str | None
    redo: bool | None
    retry: bool
    timeout: float
    settings: Settings
    fleet_budget: FleetBudget
    start: Callable[[], Worker]
    cancelled: threading.Event


class _MemoryTask:
    """Dreams one memory of the fleet, starting a new worker whenever one is lost."""

    def __init__(self, member: Member, options: _FleetOptions) -> None:
        self._member, self._options = member, options
        self._attempts = 0
        self._seconds = 0.0
        self._announced: dict[str, Done] = {}
        self._landed: dict[str, Done] = {}
        self._budget: MemoryBudget | None = None

    def run(self) -> MemberResult:
        try:
            return self._report(self._run_attempts())
        except (BrainError, OSError) as error:
            return self._report(None, str(error))

    def _run_attempts(self) -> Done:
        options = self._options
        ledger = Ledger(None if options.engine == OFFLINE else self._member.ledger_file())
        daily = DailyAccount(limits_for("day", options.settings), ledger)
        self._budget = budget = MemoryBudget(options.fleet_budget, limits_for("run", options.settings), daily)
        while not options.cancelled.is_set():
            self._attempts += 1
            try:
                with contextlib.closing(options.start()) as worker:
                    done = self._attempt(worker, budget)
            except WorkerLostError as error:
                if self._attempts == _MAX_ATTEMPTS:
                    raise BrainError(f"{error} {self._push_warning()}".strip()) from None
            else:
                if not self._member.in_place:
                    self._member.save_state(SavedState(done.set_aside, done.examined))
                return done
        raise BrainError("The fleet was stopped.")

    def _push_warning(self) -> str:
        unknown = self._announced.keys() - self._landed.keys()
        return "Its last push may have arrived; running again is safe." if unknown else ""

    def _attempt(self, worker: Worker, budget: MemoryBudget) -> Done:
        started = time.monotonic()
        try:
            worker.send(asdict(self._job(budget)))
            while (left := started + self._options.timeout - time.monotonic()) > 0:
                if self._options.cancelled.is_set():
                    raise WorkerLostError("The fleet was stopped.")
                if (message := worker.receive(min(left, _POLL_SECONDS))) is None:
                    continue
                if message["kind"] == "done":
                    return Done(**message["done"])
                worker.send(self._answer(message, budget))
            raise BrainError(
                f"It was not done after {self._options.timeout:g} s. {self._push_warning()}".strip()
            )
        finally:
            self._seconds += time.monotonic() - started
            budget.write_off()

    def _job(self, budget: MemoryBudget) -> Job:
        options = self._options
        state = SavedState() if self._member.in_place else self._member.load_state()
        shared: dict[str, dict[str, object]] = {"model": {}, "dream": {}}
        for key in SETTINGS:
            table, _, name = key.partition(".")
            if table in shared:
                shared[table][name] = options.settings.value(key)
        return Job(
            address=self._member.address,
            in_place=self._member.in_place,
            engine=options.engine,
            model=options.model,
            redo=options.redo,
            retry=options.retry,
            settings=shared,
            seconds=max(options.settings.number("budget.run_seconds") - int(self._seconds), 0),
            day_seconds=budget.daily.limits.seconds,
            day_seconds_left=budget.daily.seconds_left(),
            set_aside=state.set_aside,
            examined=state.oriented,
            announced=list(self._announced),
        )

    def _answer(self, message: Message, budget: MemoryBudget) -> Message:
        try:
            match message["kind"]:
                case "reserve":
                    return {"date": budget.reserve(message["tokens"])}
                case "settle":
                    budget.settle(message["date"], message["reserved"], message["spent"])
                case "arrived":
                    self._landed = {commit: self._announced[commit] for commit in message["commits"]}
                case "pushing":
                    self._announced[message["commit"]] = Done(**message["done"])
                case "moved":
                    self._announced.popitem()
                    raise WorkerLostError("Its remote moved during each attempt, so nothing was pushed.")
                case _:
                    raise BrainError(message["reason"])
        except BudgetError as error:
            return {"cap": error.cap, "reason": str(error)}
        return {}

    def _report(self, last: Done | None, reason: str | None = None) -> MemberResult:
        parts = [*self._landed.values(), *([last] if last else [])]
        commits = tuple(commit for part in parts for commit in part.commits)
        set_aside_count = sum(part.newly_set_aside for part in parts)
        # As in a single Dream, reaching a cap after landing something is not a failure.
        failed = last is None or set_aside_count or (last.stopped and not (last.cap and commits))
        outcome: Literal["dreamt", "unchanged"] = "dreamt" if commits else "unchanged"
        reasons = (
            reason,
            last and last.stopped,
            set_aside_count and f"Sessions set aside: {set_aside_count}. Try --retry.",
        )
        spent = self._budget.spent if self._budget else None
        return MemberResult(
            memory=self._member.name,
            status="failed" if failed else outcome,
            reason=self._member.scrubbed(" ".join(str(text) for text in reasons if text)) or None,
            cap=last.cap if last else None,
            commits=commits,
            sessions=sum(part.sessions for part in parts),
            added=sum(part.added for part in parts),
            closed=sum(part.closed for part in parts),
            left_out=sum(part.left_out for part in parts),
            waiting=last.waiting if last else None,
            attempts=self._attempts,
            tokens=spent.tokens if spent else 0,
            steps=spent.steps if spent else 0,
        )


def without_reasons(result: FleetResult) -> FleetResult:
    """The fleet's result without reasons, because any of its memories may have a private project."""
    redacted = (
        replace(member, reason=NOT_SHOWN) if member.reason and not member.cap else member
        for member in result.memories
    )
    return replace(result, memories=tuple(redacted))
