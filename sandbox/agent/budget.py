"""Budgets: hard caps on tokens, steps and time, per run and per day.

A step is one request to a model. Its maximum cost is reserved before it is sent and replaced by the actual
cost afterwards, so parallel requests cannot exceed a cap together.
"""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from brain.disk import write_atomically
from brain.errors import BrainError, StoreError

_SCOPE_LABELS = {"run": "This run's", "day": "Today's", "child": "This task's", "fleet": "The fleet's"}

_LOCK_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. They do not overlap: `input` excludes tokens read from or written to a cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def prompt(self) -> int:
        return self.total - self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )


@dataclass(frozen=True, slots=True)
class Limits:
    """Caps on spending. None means unlimited."""

    tokens: int | None = None
    steps: int | None = None
    seconds: float | None = None


class BudgetError(BrainError):
    """A cap was reached.

    `cap` is a scope (`run`, `day`, `child`, `fleet`) and a unit (`.tokens`, `.steps`, `.seconds`), or
    `day.ledger` if the ledger file cannot be used.
    """

    def __init__(self, cap: str, message: str) -> None:
        super().__init__(message)
        self.cap = cap

    @property
    def is_child_cap(self) -> bool:
        """Whether only a subagent's cap was reached, so that its parent can continue."""
        return self.cap.startswith("child.")


@dataclass(slots=True)
class Charge:
    """A request's cost: the whole reservation, until the sender sets the actual usage."""

    usage: Usage


def _cap_error(scope: str, unit: str, limit: float | None, detail: str = "") -> BudgetError:
    message = f"{_SCOPE_LABELS[scope]} cap of {limit:,} {unit} is reached{detail}."
    return BudgetError(f"{scope}.{unit}", message)


def check_limits(scope: str, limits: Limits, steps: int, tokens: int, requested: int) -> None:
    """Raise BudgetError unless `limits` allow one more request of `requested` tokens."""
    if limits.steps is not None and steps >= limits.steps:
        raise _cap_error(scope, "steps", limits.steps)
    if limits.tokens is not None and tokens + requested > limits.tokens:
        detail = f": {tokens:,} are spent, and the next request could take {requested:,}"
        raise _cap_error(scope, "tokens", limits.tokens, detail)


class Account(Protocol):
    """Caps that outlast one run. A reservation that is never settled counts as spent."""

    @property
    def limits(self) -> Limits: ...

    def seconds_left(self) -> float: ...

    def reserve(self, tokens: int) -> str: ...

    def settle(self, date: str, reserved: int, spent: int) -> None: ...


class DailyAccount:
    """Charges one run to the daily caps. Time counts from the run's start to its latest request."""

    def __init__(self, limits: Limits, ledger: "Ledger") -> None:
        self.limits = limits
        self._ledger = ledger
        self._recorded_until = time.monotonic()
        self._seconds = 0.0

    def seconds_left(self) -> float:
        if self.limits.seconds is None:
            return float("inf")
        return self.limits.seconds - self._seconds - (time.monotonic() - self._recorded_until)

    def reserve(self, tokens: int) -> str:
        """Reserve tokens and one step. Returns the date that they are recorded under."""
        with self._update_today() as day:
            if self.seconds_left() <= 0:
                raise _cap_error("day", "seconds", self.limits.seconds)
            check_limits("day", self.limits, day.steps, day.tokens, tokens)
            day.steps += 1
            day.tokens += tokens
            return day.date

    def settle(self, date: str, reserved: int, spent: int) -> None:
        with self._update_today() as day:
            day.tokens = max(0, day.tokens + spent - (reserved if day.date == date else 0))

    @contextlib.contextmanager
    def _update_today(self) -> Iterator["DailySpending"]:
        cap_error = None
        try:
            with self._ledger.updating() as day:
                now = time.monotonic()
                day.seconds += now - self._recorded_until
                self._seconds, self._recorded_until = day.seconds, now
                try:
                    yield day
                except BudgetError as error:
                    # Raise after the ledger is saved: the time is spent even if the request is refused.
                    cap_error = error
        except StoreError as error:
            raise BudgetError("day.ledger", str(error)) from None
        if cap_error:
            raise cap_error


class Budget:
    """One run's spending and caps. The clock starts on construction. Thread-safe."""

    def __init__(
        self,
        run: Limits,
        day: Limits | None = None,
        ledger: Path | None = None,
        *,
        account: Account | None = None,
    ) -> None:
        """If `account` is passed, it replaces `day` and `ledger`."""
        self.limits = run
        self.usage = Usage()
        self.steps = 0
        self.before_request: Callable[[], None] = lambda: None
        """Called before every request, including subagents'. It may raise to stop the run."""
        self._reserved = 0
        self._scope = "run"
        self._started = time.monotonic()
        self._account: Account = account or DailyAccount(day or Limits(), Ledger(ledger))
        self._condition = threading.Condition()
        self._chain: tuple[Budget, ...] = (self,)

    def child(self, steps: int | None = None, tokens: int | None = None) -> "Budget":
        """A subagent's budget, with its own caps. Its spending also counts against this budget."""
        child = Budget(Limits(tokens, steps))
        child._scope, child._account, child._condition = "child", self._account, self._condition
        child._chain = (*self._chain, child)
        return child

    def seconds_left(self) -> float:
        with self._condition:
            return min(self._run_seconds_left(), self._account.seconds_left())

    def _run_seconds_left(self) -> float:
        run = self._chain[0]
        limit = float("inf") if run.limits.seconds is None else run.limits.seconds
        return limit - (time.monotonic() - run._started)

    def out_of_time(self, detail: str = "") -> BudgetError:
        """The error for the run's or the day's time cap, whichever expires first."""
        if self._account.seconds_left() < self._run_seconds_left():
            return _cap_error("day", "seconds", self._account.limits.seconds, detail)
        return _cap_error("run", "seconds", self._chain[0].limits.seconds, detail)

    @contextlib.contextmanager
    def request(self, max_usage: Usage) -> Iterator[Charge]:
        """Reserve `max_usage` for the request made in the block, or raise BudgetError before it runs."""
        date = self._reserve(max_usage.total)
        charge = Charge(max_usage)
        try:
            yield charge
        finally:
            with self._condition:
                for budget in self._chain:
                    budget._reserved -= max_usage.total
                    budget.usage += charge.usage
                self._condition.notify_all()
                self._account.settle(date, max_usage.total, charge.usage.total)

    def _reserve(self, tokens: int) -> str:
        with self._condition:
            while True:
                try:
                    return self._try_reserve(tokens)
                except BudgetError as error:
                    # Wait for requests in flight: they usually cost less than they reserved.
                    if not (error.cap.endswith(".tokens") and self._chain[0]._reserved):
                        raise
                    self._condition.wait()

    def _try_reserve(self, tokens: int) -> str:
        self._chain[0].before_request()
        if self._run_seconds_left() <= 0:
            raise self.out_of_time()
        for budget in self._chain:
            spent = budget.usage.total + budget._reserved
            check_limits(budget._scope, budget.limits, budget.steps, spent, tokens)
        date = self._account.reserve(tokens)
        for budget in self._chain:
            budget.steps += 1
            budget._reserved += tokens
        return date


@dataclass(slots=True)
class DailySpending:
    date: str
    tokens: int = 0
    steps: int = 0
    seconds: float = 0.0


def _today() -> str:
    return datetime.now().astimezone().date().isoformat()


class Ledger:
    """Today's spending, in a file shared between processes. Without a file, it is held in memory."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._day = DailySpending(_today())

    def read(self) -> DailySpending:
        day = self._load(self._file) if self._file else self._day
        return day if day.date == _today() else DailySpending(_today())

    @contextlib.contextmanager
    def updating(self) -> Iterator[DailySpending]:
        """Yield today's entry under a lock, and save it to disk when the block ends."""
        if self._file is None:
            self._day = self.read()
            yield self._day
            return
        from filelock import FileLock

        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS):
                day = self.read()
                yield day
                write_atomically(self._file, json.dumps(asdict(day)).encode())
        except OSError as error:
            raise StoreError(f"Spending cannot be recorded in {self._file}: {error}") from None

    @staticmethod
    def _load(file: Path) -> DailySpending:
        try:
            saved = json.loads(file.read_bytes())
            return DailySpending(
                str(saved["date"]), int(saved["tokens"]), int(saved["steps"]), float(saved["seconds"])
            )
        except FileNotFoundError:
            return DailySpending(_today())
        except (OSError, ValueError, KeyError, TypeError):
            raise StoreError(
                f"Today's spending cannot be read from {file}. Delete the file to count again from zero."
            ) from None
