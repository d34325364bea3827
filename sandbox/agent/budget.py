"""Hard caps on tokens, steps and time.

A step is one request to a model. The most that it could cost is reserved before it is sent and
settled afterwards, so requests in parallel cannot pass a cap together.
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

_OWNERS = {"run": "This run's", "day": "Today's", "child": "This task's", "fleet": "The fleet's"}

_LOCK_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens. The four counts do not overlap: `input` is what no cache took part in."""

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
    """None is no limit."""

    tokens: int | None = None
    steps: int | None = None
    seconds: float | None = None


class BudgetError(BrainError):
    """`cap` is `run`, `day`, `child` or `fleet`, then `.tokens`, `.steps` or `.seconds`; or `day.ledger`."""

    def __init__(self, cap: str, message: str) -> None:
        super().__init__(message)
        self.cap = cap

    @property
    def own(self) -> bool:
        """Whether only a child's bound was reached, so that its parent can go on."""
        return self.cap.startswith("child.")


@dataclass(slots=True)
class Charge:
    """What a request costs: all that was reserved for it, until its sender knows better."""

    usage: Usage


def _reached(scope: str, unit: str, limit: float | None, detail: str = "") -> BudgetError:
    message = f"{_OWNERS[scope]} cap of {limit:,} {unit} is reached{detail}."
    return BudgetError(f"{scope}.{unit}", message)


def check_limits(scope: str, limits: Limits, steps: int, tokens: int, wanted: int) -> None:
    if limits.steps is not None and steps >= limits.steps:
        raise _reached(scope, "steps", limits.steps)
    if limits.tokens is not None and tokens + wanted > limits.tokens:
        detail = f": {tokens:,} are spent, and the next request could take {wanted:,}"
        raise _reached(scope, "tokens", limits.tokens, detail)


class Account(Protocol):
    """Caps that outlast one run. What is reserved and never settled stays spent."""

    @property
    def limits(self) -> Limits: ...

    def seconds_left(self) -> float: ...

    def reserve(self, tokens: int) -> str: ...

    def settle(self, date: str, reserved: int, spent: int) -> None: ...


class DailyAccount:
    """One run's part in the day's caps. Time counts from the run's start to its latest request."""

    def __init__(self, limits: Limits, ledger: "Ledger") -> None:
        self.limits = limits
        self._ledger = ledger
        self._counted_until = time.monotonic()
        self._seconds = 0.0

    def seconds_left(self) -> float:
        if self.limits.seconds is None:
            return float("inf")
        return self.limits.seconds - self._seconds - (time.monotonic() - self._counted_until)

    def reserve(self, tokens: int) -> str:
        """The date that the request is booked under."""
        with self._today() as day:
            if self.seconds_left() <= 0:
                raise _reached("day", "seconds", self.limits.seconds)
            check_limits("day", self.limits, day.steps, day.tokens, tokens)
            day.steps += 1
            day.tokens += tokens
            return day.date

    def settle(self, date: str, reserved: int, spent: int) -> None:
        with self._today() as day:
            day.tokens = max(0, day.tokens + spent - (reserved if day.date == date else 0))

    @contextlib.contextmanager
    def _today(self) -> Iterator["DailySpending"]:
        refusal = None
        try:
            with self._ledger.updating() as day:
                now = time.monotonic()
                day.seconds += now - self._counted_until
                self._seconds, self._counted_until = day.seconds, now
                try:
                    yield day
                except BudgetError as error:
                    # The time is spent even though the request is refused.
                    refusal = error
        except StoreError as error:
            raise BudgetError("day.ledger", str(error)) from None
        if refusal:
            raise refusal


class Budget:
    """One run's spending. The clock starts when it is made. Threads may share it."""

    def __init__(
        self,
        run: Limits,
        day: Limits | None = None,
        ledger: Path | None = None,
        *,
        account: Account | None = None,
    ) -> None:
        """An `account` takes the place of `day` and `ledger`."""
        self.limits = run
        self.usage = Usage()
        self.steps = 0
        self.before_request: Callable[[], None] = lambda: None
        """Raises to stop the run. Its subagents' requests call it too."""
        self._reserved = 0
        self._scope = "run"
        self._started = time.monotonic()
        self._account: Account = account or DailyAccount(day or Limits(), Ledger(ledger))
        self._settled = threading.Condition()
        self._chain: tuple[Budget, ...] = (self,)

    def child(self, steps: int | None = None, tokens: int | None = None) -> "Budget":
        """A budget for a subagent, with bounds of its own. What it spends, this one spends too."""
        child = Budget(Limits(tokens, steps))
        child._scope, child._account, child._settled = "child", self._account, self._settled
        child._chain = (*self._chain, child)
        return child

    def seconds_left(self) -> float:
        with self._settled:
            return min(self._run_seconds_left(), self._account.seconds_left())

    def _run_seconds_left(self) -> float:
        run = self._chain[0]
        limit = float("inf") if run.limits.seconds is None else run.limits.seconds
        return limit - (time.monotonic() - run._started)

    def out_of_time(self, detail: str = "") -> BudgetError:
        """The error for whichever time cap comes first."""
        if self._account.seconds_left() < self._run_seconds_left():
            return _reached("day", "seconds", self._account.limits.seconds, detail)
        return _reached("run", "seconds", self._chain[0].limits.seconds, detail)

    @contextlib.contextmanager
    def request(self, most: Usage) -> Iterator[Charge]:
        """Reserve `most` for the request made in the block, or raise BudgetError before it runs."""
        date = self._reserve(most.total)
        charge = Charge(most)
        try:
            yield charge
        finally:
            with self._settled:
                for budget in self._chain:
                    budget._reserved -= most.total
                    budget.usage += charge.usage
                self._settled.notify_all()
                self._account.settle(date, most.total, charge.usage.total)

    def _reserve(self, tokens: int) -> str:
        with self._settled:
            while True:
                try:
                    return self._take(tokens)
                except BudgetError as error:
                    # Requests under way mostly cost less than they reserved, which may leave room.
                    if not (error.cap.endswith(".tokens") and self._chain[0]._reserved):
                        raise
                    self._settled.wait()

    def _take(self, tokens: int) -> str:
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
    """Without a file, it knows only of this process's spending."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._day = DailySpending(_today())

    def read(self) -> DailySpending:
        day = self._load(self._file) if self._file else self._day
        return day if day.date == _today() else DailySpending(_today())

    @contextlib.contextmanager
    def updating(self) -> Iterator[DailySpending]:
        """Today's entry, locked. What the block leaves in it is on disk before anything goes on."""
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
