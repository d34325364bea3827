"""Discovery, remembered sources, filters and exclusions."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support import brain, git, session

from brain import Memory
from brain.ops.importing import checkpoints, incremental, reading
from brain.ops.source_registry import source_paths
from brain.settings import settings_file


def write_old(file, *sessions):
    """Write a file with an old modification time, so that the import cache trusts its size and time."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(sessions[0] if isinstance(sessions[0], str) else json.dumps(sessions), encoding="utf-8")
    os.utime(file, (1.7e9, 1.7e9))
    return file


def log(identifier, cwd):
    message = {"role": "user", "content": "Fix the cart"}
    return json.dumps(
        {"type": "user", "uuid": identifier, "sessionId": identifier, "cwd": cwd, "message": message}
    )


@pytest.fixture
def run(cli, memory, monkeypatch):
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    return cli


@pytest.fixture
def logs(tmp_path):
    return write_old(tmp_path / "logs/a.json", session("a", "I love rye bread.")).parent


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that imports open."""
    names, real = [], reading.read_path
    monkeypatch.setattr(reading, "read_path", lambda path, ids: names.append(path.name) or real(path, ids))
    return names


def test_discovery_lists_then_asks(run, memory, home, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "cc"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "cx"))
    wanted = ["cc/projects", "cc/CLAUDE.md", "cx/AGENTS.md"]
    write_old(tmp_path / "cc/projects/-shop/s.jsonl", log("s", "/srv/shop"))
    write_old(tmp_path / "cc/projects/-shop/memory/MEMORY.md", "- The cart tests need Redis running.")
    write_old(tmp_path / "cc/projects/-shop/s/tool-results/out.txt", "Spilled output.")
    for name in (*wanted[1:], "cx/auth.json", "cc/settings.json"):
        write_old(tmp_path / name, "Keep replies short.")
    write_old(home / ".claude/projects/-x/other.jsonl", log("other", "/srv/x"))
    write_old(home / ".gemini/tmp/shop/logs.json", "[]")
    listing = run("import", "--discover", "--json")
    assert [location["path"] for location in listing.json["found"]] == [
        str(tmp_path / name) for name in wanted
    ]
    assert (listing.status, listing.json["commit"], source_paths(memory.path)) == (0, None, [])
    for answer, sessions in (("n\n", 0), ("y\n", 4)):
        with monkeypatch.context() as terminal:
            terminal.setattr(sys, "stdin", io.StringIO(answer))
            for stream in (sys.stdin, sys.stderr):
                terminal.setattr(stream, "isatty", lambda: True)
            assert run("import", "--discover").status == 0
        assert memory.status().sessions == sessions
    assert source_paths(memory.path) == [tmp_path / name for name in wanted]
    assert run("import", "--discover", "--yes", "--project", "shop", "--json").json["unchanged"] == 2
    assert run("import").status == run("import", "--discover", "x").status == 2


def test_dream_reads_only_what_is_new_and_the_cache_is_never_wrong(run, memory, logs, reads, monkeypatch):
    def dream(*options):
        reads.clear()
        return run("dream", "--json", *options).json["imported"], sorted(reads)

    run("import", "logs")
    assert dream() == (0, [])
    write_old(logs / "b.json", session("b", "I moved to Porto."))
    assert dream("--dry-run") == (0, [])
    assert dream() == (1, ["b.json"])
    write_old(logs / "a.json", session("a", "I love oat bread."))  # The same size and modification time
    assert dream() == (1, ["a.json"])
    memory.undo()
    memory.undo()
    assert dream() == (1, ["a.json", "b.json"])
    git(memory.path, "reset", "--hard", "HEAD~2")
    assert dream() == (1, ["a.json", "b.json"])
    monkeypatch.setattr(incremental, "importer_version", lambda: "next")
    assert dream() == (0, ["a.json", "b.json"])
    for cache in memory.path.glob(".brain/sources/*"):
        cache.write_text("[")
    assert dream() == (0, ["a.json", "b.json"])
    assert dream() == (0, [])


@pytest.mark.parametrize("file", ["importers/readers/native.py", "ops/sanitize.py"])
def test_the_importers_version_follows_their_code(tmp_path, monkeypatch, file):
    shutil.copytree(Path(incremental.__file__).parents[2], tmp_path / "brain")
    monkeypatch.setattr(checkpoints, "__file__", str(tmp_path / "brain/ops/importing/checkpoints.py"))
    before = incremental.importer_version.__wrapped__()
    assert (tmp_path / "brain" / file).exists()
    (tmp_path / "brain" / file).write_text("NEW = 1")
    assert incremental.importer_version.__wrapped__() != before


def test_an_undone_import_is_not_repeated_automatically(run, memory, logs):
    run("import", logs)
    memory.undo()
    assert (memory.dream().commit, memory.sources()[0].state) == (None, "paused")
    assert run("import", logs, "--json").json["added"] == 1
    assert memory.sources()[0].state == "active"
    shutil.rmtree(next(memory.path.glob("sessions/*/*/a")))
    shutil.rmtree(memory.path / ".brain")
    write_old(logs / "b.json", session("b", "I moved to Porto."))
    assert [entry["id"] for entry in run("dream", "begin", "--json").json["sessions"]] == ["b"]


def test_a_source_stays_paused_when_a_purge_gives_its_import_another_id(memory, logs):
    memory.remember("The blue heron nests here.")
    memory.import_paths([logs], remember=True)
    memory.undo()
    memory.forget(text="blue heron", purge=True)
    assert memory.sources()[0].state == "paused"


def test_a_problem_in_a_source_is_a_warning_each_time(run, memory, logs, reads):
    write_old(logs / "bad.json", "{")
    assert run("import", logs).status == 1
    reads.clear()
    assert [warning.code for warning in memory.dream().warnings] == ["not-imported"]
    assert reads == []
    shutil.rmtree(logs)
    dreamt = run("dream")
    assert dreamt.status == 0 and "source-missing" in dreamt.err
    assert run("sources", "remove", "logs").status == 0
    assert run("sources", "remove", "logs").status == 1
    assert run("sources", "--json").json["sources"] == []


def test_which_imports_are_remembered_and_for_whom(run, memory, logs, tmp_path):
    memory.import_paths([logs])
    run("import", logs / "a.json")
    run("import", logs, "--no-remember")
    assert source_paths(memory.path) == []
    run("import", logs / "a.json", "--remember")
    assert source_paths(memory.path) == [logs / "a.json"]
    assert Memory.create(tmp_path / "other").sources() == []
    assert git(memory.path, "status", "--porcelain") == ""
    shutil.rmtree(memory.path)
    assert Memory.create(memory.path).sources() == []


def test_filters_choose_whole_sessions_and_last_with_the_source(run, memory, logs):
    late = {"role": "user", "content": "Still here", "time": "2026-06-02T00:00:00Z"}
    shop = {"project": "example.org/acme/shop"}
    write_old(logs / "b.json", session("long", "Hi", late, **shop), session("old", "Hello", **shop))
    result = run(
        "import", logs, "--since", "2026-06", "--until", "2027", "--project", "Acme/Shop", "--json"
    ).json
    assert (result["added"], result["filtered"]) == (1, 2)
    others = (("workshop", "2026-07-01"), ("shop", "2027-01-01"), ("shop", "2026-12-31"))
    write_old(
        logs / "c.json",
        *(session(f"{name}{day}", day, started=day, project=f"acme/{name}") for name, day in others),
    )
    assert memory.dream().imported == 1
    assert run("import", logs, "--since", "soon").status == 2
    assert run("import", logs, "--since", "2027", "--until", "2026").status == 2


def test_every_import_obeys_the_exclusions(run, memory, logs, tmp_path):
    write_old(logs / "private/b.json", session("b", "My diagnosis"))
    write_old(logs / "c.draft.md", "A draft.")
    write_old(logs / "d.json", session("d", "Client work", project="example.org/client/app"))
    write_old(logs / "e.jsonl", log("e", str(tmp_path / "clients/bank")))
    run("sources", "exclude", "logs/private", "*.draft.md", "clients", "--project", "client/*")
    result = run("import", logs)
    assert "1 session added" in result.out and "4 left out" in result.out
    assert memory.import_paths([logs / "private/b.json"]).excluded == 1
    assert memory.dream().imported == 0
    assert run("sources", "include", "--project", "nothing").status == 1
    run("sources", "include", "--project", "client/*")
    assert memory.dream().imported == 1


def test_settings_written_by_hand_are_obeyed_or_refused(run, memory, logs):
    settings_file().parent.mkdir(parents=True)
    settings_file().write_text('[Import]\nExclude-Paths = ["logs"]\n')
    assert memory.import_paths([logs]).excluded == 1
    settings_file().write_text(f"[sources.x]\nmemory = '{memory.path}'\npath = '{logs}'\nproject = 'shop'\n")
    assert "`project` is not a setting" in run("dream").err


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names do not depend on the locale")
def test_a_scheduled_dream_under_an_ascii_locale_follows_the_same_paths(run, memory, tmp_path):
    run("import", write_old(tmp_path / "Zürich/Café.md", "We open in May.").parent)
    run("sources", "exclude", "Zürich/日記")
    write_old(tmp_path / "Zürich/日記/x.md", "Private.")
    write_old(tmp_path / "Zürich/Crème.md", "Order more.")
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = json.loads(brain("dream", "--json", env=ascii_locale).stdout)
    assert (result["imported"], result["warnings"]) == (1, [])
    assert run("import", "Zürich", "--json").json["commit"] is None


def test_remember_takes_an_agents_name(run, memory):
    run("remember", "The build needs Node 22", "--agent", "builder")
    assert "builder" in memory.claims()[0].text
