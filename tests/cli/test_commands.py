"""The everyday commands: their text and JSON output, and their exit statuses."""

import io
import json

import pytest
from support import imported, session


@pytest.fixture
def file(cli, tmp_path):
    assert cli("init", "m", "--owner", "Nadia").status == 0
    path = tmp_path / "s.json"
    path.write_text(json.dumps(session("s1", "I prefer green tea.")))
    return path


def test_json_has_the_documented_fields_and_nothing_else_is_printed(cli, file):
    documented = [
        (["import", file], "added updated unchanged skipped"),
        (["status"], "sessions waiting pages claims"),
        (["dream"], "commit"),
        (["lint"], "ok findings"),
        (["claims", "--all"], "id text status files facts citations"),
        (["remember", "Ola has the key"], "id session"),
        (["search", "tea"], "path session turn text score"),
        (["context"], "text tokens"),
        (["log"], "commit subject"),
        (["diff"], "files patch"),
        (["undo"], "undone commit"),
        (["reindex"], "passages"),
        (["config"], "owner import.tool_chars"),
        (["init", "other"], "path"),
    ]
    for command, fields in documented:
        run = cli(*command, "--json")
        assert (run.status, run.err) == (0, ""), command
        listed = command[0] in ("claims", "search", "log")
        assert set(fields.split()) <= set(run.json[0] if listed else run.json), command
    citation = cli("claims", "--json").json[0]["citations"][0]
    assert (citation["session"], citation["turn"]) == ("s1", 1) and "green tea" in citation["quote"]
    assert cli("dream", "--json").json["commit"] is None


def test_plain_output(cli, file):
    for command, words in [
        (["import", file], "1 session added"),
        (["status"], "1 waiting"),
        (["search", "green", "tea"], "sessions/2026/03/s1/transcript.md:"),
        (["remember", "Ola has the key"], "Remembered"),
        (["claims"], "Ola has the key"),
        (["diff"], "+++ b/notes/"),
        (["undo"], "Undid"),
        (["log"], "Import 1 session"),
        (["lint"], "No findings"),
        (["reindex"], "Indexed 1 passage."),
        (["--version"], "brain 0."),
    ]:
        run = cli(*command)
        assert (run.status, run.err) == (0, "") and words in run.out, command


def test_a_bad_file_fails_the_import_and_the_rest_is_imported(cli, file, tmp_path):
    (tmp_path / "bad.json").write_text("{oops")
    run = cli("import", "bad.json", file, "--json")
    assert (run.status, run.json["added"]) == (1, 1)
    [skipped] = run.json["skipped"]
    assert skipped["path"] == "bad.json" and f"bad.json: {skipped['reason']}" in run.err


def test_findings_fail_lint(cli, file, tmp_path):
    (tmp_path / "m/knowledge/bad.md").write_text('---\ntitle: "a "b" c"\n---\n')
    run = cli("lint", "--json")
    assert (run.status, run.json["ok"]) == (1, False)
    assert {"file", "line", "code", "message"} <= set(run.json["findings"][0])


def test_hybrid_falls_back_and_says_so(cli, file):
    cli("import", file)
    hybrid, lexical = (cli("search", "tea", "--mode", mode, "--json") for mode in ("hybrid", "lexical"))
    assert hybrid.json == lexical.json != []
    assert (hybrid.status, lexical.err) == (0, "") and "lexical" in hybrid.err


def test_no_hits_is_not_an_error(cli, file):
    run = cli("search", "kumquat")
    assert (run.status, run.out, run.err) == (0, "", "Nothing matches.\n")


def test_text_cannot_drive_the_terminal(cli, file, tmp_path):
    (tmp_path / "m/knowledge/mine.md").write_text("kumquat \x1b]0;title\x07\n")
    assert "kumquat ]0;title\n" in cli("search", "kumquat").out


def test_context_prints_a_context_or_else_the_compact_index(cli, memory):
    imported(memory, session("a", "I keep bees."))
    asked = cli("--memory", memory.path, "context", "any", "bees?", "--now", "2026-07", "--mode", "lexical")
    assert asked.out == memory.context("any bees?", now="2026-07", mode="lexical").text + "\n"
    assert cli("--memory", memory.path, "context").out == memory.context().text + "\n"


def test_the_page_commands(cli, file):
    for name in ("Bob", "Robert"):
        cli("remember", f"{name} has a key", "--subject", name)
    assert cli("page", "alias", "Bob", "Bobby", "--json").json["aliases"] == ["Bobby"]
    refused = cli("page", "alias", "Robert", "Bobby")
    assert refused.status == 1 and "brain page merge" in refused.err
    okafor = "knowledge/entities/robert-okafor.md"
    assert okafor in cli("page", "rename", "Robert", "Robert Okafor").out
    assert f"Merged knowledge/entities/bob.md into {okafor}" in cli("page", "merge", "Bobby", "Robert").out


def test_forget_shows_its_plan_and_needs_a_yes(cli, file, monkeypatch):
    cli("remember", "I live in Ghent")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Ghent\n")))
    asked = cli("forget", "--text", "-")
    assert (asked.status, asked.out) == (1, "")
    assert "I live in Ghent" in asked.err and "--yes" in asked.err
    assert len(cli("log", "--json").json) == 2
    assert "Forgot: 1 claim" in cli("forget", "--text", "Ghent", "--yes").out


BAD_USAGE = [
    *(["nope"], ["import"], ["status", "--nope"], ["search"], ["remember", " "], ["log", "--limit", "0"]),
    *(["search", "x", "--in", "y"], ["search", "x", "--mode", "y"], ["context", "--budget", "1"]),
    *(["import", "x", "--tool-chars", "-1"], ["remember", "x", "--fact", "("], ["config", "get", "nope"]),
    ["config", "set", "import.tool_chars", "many"],
    ["config", "set", "import.tool_chars", "true"],
    ["config", "set", "max_closed_share", "nan"],
    ["config", "set", "trusted", "[1]"],
    ["config", "set", "dream.engine", "\udcff"],
]
FAILURES = [
    *(
        ["undo"],
        ["undo", "nope"],
        ["diff", "^HEAD"],
        ["diff", "\udcff"],
        ["log", "../x"],
        ["import", "\udcff"],
    ),
    *(["init", "m"], ["init", "s.json"], ["init", "s.json/m"], ["init", "x" * 999], ["import", "m"]),
    *(["--memory", name, "status"] for name in ("absent", "s.json", "~no-such-user", "loop", "x" * 999)),
    *(["config", "trust"], ["config", "set", "memory", "absent"]),
]


@pytest.mark.parametrize(("status", "commands"), [(2, BAD_USAGE), (1, FAILURES)])
def test_bad_input_gets_a_message_and_its_status(cli, file, tmp_path, status, commands):
    (tmp_path / "loop").symlink_to("loop")
    for command in commands:
        run = cli(*command)
        assert run.status == status and run.err, command
        assert run.out == "" or command[0] == "import", command
    assert len(cli("log", "--json").json) == 1


def test_a_failure_is_json_too(cli, file):
    run = cli("undo", "--json")
    assert (run.status, run.json["ok"]) == (1, False) and run.json["error"] in run.err


def test_a_misspelt_command_or_setting_gets_a_suggestion(cli):
    assert "Did you mean 'dream.engine'?" in cli("config", "get", "dream.engin").err
    assert "Did you mean 'search'?" in cli("serch").err
