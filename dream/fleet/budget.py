"""The fleet's budgets. A worker asks before each request, so limits hold across machines and retries."""

import threading
from dataclasses import dataclass

from sandbox.agent.budget import BudgetError, DailyAccount, Limits, check_limits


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
