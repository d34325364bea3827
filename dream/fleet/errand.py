"""One memory of a fleet: handing it to a worker, and again when a worker is lost."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Literal

from brain.errors import BrainError
from brain.settings import SETTINGS, Settings
from dream.engines import OFFLINE
from dream.fleet.job import Done, Job, Message
from dream.fleet.members import Member, Notes
from dream.fleet.processes import LostError, Worker
from dream.fleet.results import MemberResult
from dream.fleet.treasury import Purse, Treasury
from sandbox.agent.budget import BudgetError, DailyAccount, Ledger
from sandbox.providers import limits_for

_ATTEMPTS = 4
_POLL_SECONDS = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    engine: str
    model: str | None
    redo: bool | None
    retry: bool
    timeout: float
    settings: Settings
    treasury: Treasury
    start: Callable[[], Worker]
    cancelled: threading.Event


class Errand:
    """One memory, through all its attempts."""

    def __init__(self, member: Member, terms: Terms) -> None:
        self._member, self._terms = member, terms
        self._attempts = 0
        self._seconds = 0.0
        self._announced: dict[str, Done] = {}
        self._landed: dict[str, Done] = {}
        self._purse: Purse | None = None

    def run(self) -> MemberResult:
        try:
            return self._report(self._until_done())
        except (BrainError, OSError) as error:
            return self._report(None, str(error))

    def _until_done(self) -> Done:
        terms = self._terms
        ledger = Ledger(None if terms.engine == OFFLINE else self._member.ledger())
        daily = DailyAccount(limits_for("day", terms.settings), ledger)
        self._purse = purse = Purse(terms.treasury, limits_for("run", terms.settings), daily)
        while not terms.cancelled.is_set():
            self._attempts += 1
            try:
                with contextlib.closing(terms.start()) as worker:
                    done = self._attempt(worker, purse)
            except LostError as error:
                if self._attempts == _ATTEMPTS:
                    raise BrainError(f"{error} {self._doubt()}".strip()) from None
            else:
                if not self._member.in_place:
                    self._member.keep(Notes(done.set_aside, done.oriented))
                return done
        raise BrainError("The fleet was stopped.")

    def _doubt(self) -> str:
        unknown = self._announced.keys() - self._landed.keys()
        return "Its last push may have arrived; running again is safe." if unknown else ""

    def _attempt(self, worker: Worker, purse: Purse) -> Done:
        started = time.monotonic()
        try:
            worker.send(asdict(self._job(purse)))
            while (left := started + self._terms.timeout - time.monotonic()) > 0:
                if self._terms.cancelled.is_set():
                    raise LostError("The fleet was stopped.")
                if (message := worker.receive(min(left, _POLL_SECONDS))) is None:
                    continue
                if message["kind"] == "done":
                    return Done(**message["done"])
                worker.send(self._answer(message, purse))
            raise BrainError(f"It was not done after {self._terms.timeout:g} s. {self._doubt()}".strip())
        finally:
            self._seconds += time.monotonic() - started
            purse.write_off()

    def _job(self, purse: Purse) -> Job:
        terms = self._terms
        notes = Notes() if self._member.in_place else self._member.notes()
        shared: dict[str, dict[str, object]] = {"model": {}, "dream": {}}
        for key in SETTINGS:
            table, _, name = key.partition(".")
            if table in shared:
                shared[table][name] = terms.settings.value(key)
        return Job(
            address=self._member.address,
            in_place=self._member.in_place,
            engine=terms.engine,
            model=terms.model,
            redo=terms.redo,
            retry=terms.retry,
            settings=shared,
            seconds=max(terms.settings.number("budget.run_seconds") - int(self._seconds), 0),
            day_seconds=purse.daily.limits.seconds,
            day_seconds_left=purse.daily.seconds_left(),
            set_aside=notes.set_aside,
            oriented=notes.oriented,
            announced=list(self._announced),
        )

    def _answer(self, message: Message, purse: Purse) -> Message:
        try:
            match message["kind"]:
                case "reserve":
                    return {"date": purse.reserve(message["tokens"])}
                case "settle":
                    purse.settle(message["date"], message["reserved"], message["spent"])
                case "arrived":
                    self._landed = {commit: self._announced[commit] for commit in message["commits"]}
                case "pushing":
                    self._announced[message["commit"]] = Done(**message["done"])
                case "moved":
                    self._announced.popitem()
                    raise LostError("Its remote moved during each attempt, so nothing was pushed.")
                case _:
                    raise BrainError(message["reason"])
        except BudgetError as error:
            return {"cap": error.cap, "reason": str(error)}
        return {}

    def _report(self, last: Done | None, reason: str | None = None) -> MemberResult:
        parts = [*self._landed.values(), *([last] if last else [])]
        commits = tuple(commit for each in parts for commit in each.commits)
        aside = sum(each.newly_set_aside for each in parts)
        # As for one memory: reaching a cap is how a run over a large backlog is meant to end.
        failed = last is None or aside or (last.stopped and not (last.cap and commits))
        outcome: Literal["dreamt", "unchanged"] = "dreamt" if commits else "unchanged"
        reasons = (reason, last and last.stopped, aside and f"Sessions set aside: {aside}. Try --retry.")
        spent = self._purse.spent if self._purse else None
        return MemberResult(
            memory=self._member.name,
            status="failed" if failed else outcome,
            reason=self._member.scrubbed(" ".join(str(each) for each in reasons if each)) or None,
            cap=last.cap if last else None,
            commits=commits,
            sessions=sum(each.sessions for each in parts),
            added=sum(each.added for each in parts),
            closed=sum(each.closed for each in parts),
            left_out=sum(each.left_out for each in parts),
            waiting=last.waiting if last else None,
            attempts=self._attempts,
            tokens=spent.tokens if spent else 0,
            steps=spent.steps if spent else 0,
        )
