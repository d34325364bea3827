"""Fleets: real worker processes, remotes and pushes. Only the model is scripted."""

import json
import os
import shutil
import socket
import tempfile
import threading

import dream_script
import pytest
from model_server import ModelServer, call, refusal
from stress import kill_hook
from support import git, imported, session

from brain import Memory
from brain.errors import UsageError
from brain.settings import store_setting
from dream.fleet.coordinator import FleetBudget, MemoryBudget, dream_fleet
from dream.fleet.members import members, read_list
from sandbox.agent.budget import BudgetError, DailyAccount, Ledger, Limits

needs_ps = pytest.mark.skipif(os.name != "posix" or not shutil.which("ps"), reason="the hook needs sh and ps")


@pytest.fixture(autouse=True)
def clones(tmp_path, monkeypatch):
    folder = tmp_path / "clones"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.glob("brain-fleet-*"))


@pytest.fixture
def nadia(memory):
    imported(memory, session("s1", {"role": "user", "name": "Nadia", "content": "I work at Acme."}))
    return memory


def bare_clone(memory, name="remote.git"):
    git(memory.path.parent, "clone", "--bare", str(memory.path), name)
    return memory.path.parent / name


def dream_commits(repository):
    return tuple(git(repository, "rev-list", "--grep=^Brain-Run: ", "main").split())


def test_one_report_for_good_and_bad_memories(nadia, tmp_path, clones, cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    remote = bare_clone(nadia)
    (clones / "brain-fleet-crashed" / "work").mkdir(parents=True)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        listed = tmp_path / "fleet.txt"
        listed.write_text(f"# ours\nhttp://ann:hunter2@{host}/m.git\n\nremote.git\nmemory\n./memory\n")
        run = cli("dream", "--fleet", listed, "--json")
    report = run.json
    assert (run.status, report["ok"]) == (1, False)
    bad, pushed, local = report["memories"]
    assert (bad["memory"], bad["status"]) == (f"http://{host}/m.git", "failed")
    assert "hunter2" not in run.out + run.err
    for result, repository in ((pushed, remote), (local, nadia.path)):
        assert (result["status"], result["sessions"], result["waiting"]) == ("dreamt", 1, 0)
        assert tuple(result["commits"]) == dream_commits(repository)


@needs_ps
def test_a_dream_lands_once_though_its_worker_dies_at_the_push(nadia):
    remotes = {bare_clone(nadia, f"{when}.git"): f"{when} its push" for when in ("before", "after")}
    proofs = [kill_hook.install(*pair) for pair in remotes.items()]
    report = dream_fleet(remotes)
    assert all(proof.exists() for proof in proofs)
    for remote, result in zip(remotes, report.memories, strict=True):
        assert (result.status, result.attempts, result.sessions, len(result.commits)) == ("dreamt", 2, 1, 1)
        assert result.commits == dream_commits(remote)


def test_a_hanging_memory_times_out(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        report = dream_fleet([f"http://127.0.0.1:{silent.getsockname()[1]}/m.git"], timeout=1)
    [result] = report.memories
    assert (result.status, result.attempts, result.reason) == ("failed", 1, "It was not done after 1 s.")


summarising = dream_script.script(call("list"))


@pytest.fixture
def with_model(monkeypatch):
    def run(fleet, script, **options):
        with ModelServer(script) as server:
            monkeypatch.setenv("OPENAI_API_KEY", server.key)
            store_setting("model.base_url", server.url_for("openai"))
            return dream_fleet(fleet, engine="openai", model="scripted", **options), server.requests

    return run


def test_a_moved_remote_loses_nothing_and_the_operators_things_stay_out(nadia, with_model, tmp_path):
    remote, private = bare_clone(nadia), tmp_path / "private"
    private.mkdir()
    store_setting("connectors.diary", {"kind": "folder", "path": str(private)})
    moves = [nadia.remember("Ola brings the tea").commit]

    def script(request):
        if moves:
            git(nadia.path, "push", str(remote), f"{moves.pop()}:refs/heads/main")
        return summarising(request)

    report, requests = with_model([remote], script)
    [result] = report.memories
    assert (result.status, result.attempts, result.waiting, result.steps) == ("dreamt", 2, 0, len(requests))
    assert result.commits == dream_commits(remote) and len(result.commits) == 1
    assert "Ola brings the tea" in git(remote, "grep", "-h", "tea", "main", "--", "notes")
    assert "diary" not in json.dumps([request.body for request in requests])


def test_a_memory_dreamt_in_place_imports_nothing(nadia, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "a.json").write_text(json.dumps(session("s2", "Hello.")))
    nadia.import_paths([source], remember=True)
    (source / "b.json").write_text(json.dumps(session("s3", "The operator's own.")))
    assert dream_fleet([nadia.path]).ok
    with Memory.open(nadia.path) as after:
        assert (after.status().sessions, after.status().waiting) == (2, 0)


def test_the_total_holds_across_workers_and_the_day_across_clones(nadia, with_model):
    remotes = [bare_clone(nadia, name) for name in ("a.git", "b.git")]
    store_setting("budget.day_steps", 2)
    report, requests = with_model(remotes, summarising, workers=2, total_steps=3)
    assert len(requests) == report.steps == 3
    assert not report.ok
    spent = max(report.memories, key=lambda member: member.steps)
    report, requests = with_model([spent.memory], refusal)
    assert (requests, report.memories[0].cap) == ([], "day.steps")


def memory_budget(fleet, run=None):
    return MemoryBudget(fleet, run or Limits(), DailyAccount(Limits(), Ledger(None)))


def test_what_a_dead_worker_reserved_stays_spent():
    fleet = FleetBudget(Limits(tokens=150))
    first = memory_budget(fleet, Limits(tokens=100))
    first.reserve(80)
    first.write_off()
    for budget, cap in ((first, "run.tokens"), (memory_budget(fleet), "fleet.tokens")):
        with pytest.raises(BudgetError) as refused:
            budget.reserve(80)
        assert refused.value.cap == cap
    assert (fleet.spent.tokens, fleet.spent.steps) == (80, 1)


def test_a_request_waits_for_room_that_another_may_leave():
    fleet = FleetBudget(Limits(tokens=100))
    first, second = memory_budget(fleet), memory_budget(fleet)
    threading.Timer(0.05, first.settle, (first.reserve(80), 80, 10)).start()
    second.reserve(80)
    assert fleet.spent.tokens == 90


@pytest.mark.parametrize("address", ["https://ann:p@ss w0rd@host/m", "ann:p@ss w0rd@host:m"])
def test_no_password_is_shown(address):
    [member] = members([address])
    assert "w0rd" not in f"{member} {member.name} {member.scrubbed(f'fatal: {address}, p@ss w0rd')}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"engine": "command"}, "command engine"), ({"workers": 0}, "--workers"), ({}, "no memories")],
)
def test_bad_usage(options, cause):
    with pytest.raises(UsageError, match=cause):
        dream_fleet([], **options)


def test_a_missing_list(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        read_list(tmp_path / "absent")
