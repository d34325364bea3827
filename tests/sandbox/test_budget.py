import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.agent.budget import Budget, BudgetError, Limits, Usage


def spend(budget, tokens, reserved=None):
    with budget.request(Usage(reserved or tokens)) as charge:
        charge.usage = Usage(tokens)


def budget_error(budget, tokens=1):
    with pytest.raises(BudgetError) as caught:
        spend(budget, tokens)
    return caught.value


def test_a_reservation_is_settled_and_a_failure_keeps_it():
    budget = Budget(Limits(tokens=100))
    spend(budget, 10, reserved=100)
    with pytest.raises(KeyboardInterrupt), budget.request(Usage(50)):
        raise KeyboardInterrupt
    assert budget_error(budget, 41).cap == "run.tokens"
    assert (budget.usage.total, budget.steps) == (60, 2)


def test_a_child_has_its_own_cap_and_also_charges_its_parent():
    parent = Budget(Limits(steps=3))
    child = parent.child(steps=1)
    spend(child.child(), 5)
    assert (budget_error(child).cap, budget_error(child).is_child_cap) == ("child.steps", True)
    assert budget_error(parent.child(tokens=4), 5).is_child_cap
    spend(parent, 1)
    spend(parent, 1)
    assert (budget_error(child).cap, budget_error(child).is_child_cap) == ("run.steps", False)
    assert (parent.usage.total, child.usage.total) == (7, 5)


def test_threads_use_the_whole_cap_and_no_more():
    budget = Budget(Limits(tokens=1000))

    def work(_):
        with contextlib.suppress(BudgetError):
            while True:
                spend(budget.child(), 10, reserved=400)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert budget.usage.total == 610


def test_a_killed_process_keeps_its_reservation_in_the_ledger(tmp_path):
    ledger = tmp_path / "day.json"
    program = """
import os, pathlib, sys
from sandbox.agent.budget import Budget, Limits, Usage
with Budget(Limits(), Limits(), pathlib.Path(sys.argv[1])).request(Usage(70)):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", program, ledger], check=False).returncode == 9
    budget = Budget(Limits(), Limits(tokens=100, steps=2), ledger)
    assert budget_error(budget, 31).cap == "day.tokens"
    spend(budget, 5, reserved=30)
    assert json.loads(ledger.read_text())["tokens"] == 75
    assert budget_error(budget).cap == "day.steps"


def test_time_is_capped_by_run_and_day_and_a_new_day_starts_afresh(tmp_path):
    assert budget_error(Budget(Limits(seconds=0)).child()).cap == "run.seconds"
    ledger = tmp_path / "day.json"
    budget = Budget(Limits(), Limits(seconds=500), ledger)
    spend(budget, 1)
    day = json.loads(ledger.read_text()) | {"seconds": 500}
    ledger.write_text(json.dumps(day))
    assert budget_error(budget).cap == "day.seconds"
    ledger.write_text(json.dumps(day | {"date": "2001-01-01"}))
    spend(budget, 1)
    assert budget.steps == 2


def test_a_damaged_ledger_allows_nothing(tmp_path):
    (tmp_path / "day.json").write_text("{")
    error = budget_error(Budget(Limits(), Limits(tokens=100), tmp_path / "day.json"))
    assert error.cap == "day.ledger"
    assert "day.json" in str(error)
