"""The fleet's budgets. A worker asks before each request, so they hold across machines and retries."""

import threading
from dataclasses import dataclass

from sandbox.agent.budget import BudgetError, DailyAccount, Limits, check_limits


@dataclass(slots=True)
class Spent:
    tokens: int = 0
    steps: int = 0
    open: int = 0
    """How many of the requests are under way."""


class Treasury:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spent = Spent()
        self.changed = threading.Condition()


class Purse:
    """One memory's spending, over all its attempts."""

    def __init__(self, treasury: Treasury, run: Limits, daily: DailyAccount) -> None:
        self.spent = Spent()
        self.daily = daily
        self._treasury, self._run = treasury, run

    def reserve(self, tokens: int) -> str:
        """The date that the request is booked under."""
        treasury, total = self._treasury, self._treasury.spent
        with treasury.changed:
            check_limits("run", self._run, self.spent.steps, self.spent.tokens, tokens)
            while True:
                try:
                    check_limits("fleet", treasury.limits, total.steps, total.tokens, tokens)
                    break
                except BudgetError as error:
                    # Others' requests mostly cost less than they reserved. A worker with requests of its own
                    # under way waits for those instead, so no two wait for each other.
                    if error.cap != "fleet.tokens" or self.spent.open or not total.open:
                        raise
                    treasury.changed.wait()
            self._book(tokens, steps=1, opened=1)
        try:
            return self.daily.reserve(tokens)
        except BaseException:
            self._book(-tokens, steps=-1, opened=-1)
            raise

    def settle(self, date: str, reserved: int, spent: int) -> None:
        self._book(spent - reserved, opened=-1)
        self.daily.settle(date, reserved, spent)

    def write_off(self) -> None:
        """The worker is gone. What it had reserved stays spent."""
        self._book(0, opened=-self.spent.open)

    def _book(self, tokens: int, *, steps: int = 0, opened: int) -> None:
        with self._treasury.changed:
            for spent in (self.spent, self._treasury.spent):
                spent.tokens += tokens
                spent.steps += steps
                spent.open += opened
            self._treasury.changed.notify_all()
