import json
import os
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import brain

from brain.connect import json_editing
from brain.connect.edits import apply, preview
from brain.connect.plan import plan_connect, plan_disconnect
from brain.connect.status import connections
from brain.errors import FormatError

OWN_HOOK = '{"type": "command", "command": "brain hook session-end && say bye"}'
SETTINGS = (
    "{}\n",
    '{\n  "mcpServers": {},\n  "hooks": {"SessionEnd": []}\n}',
    '{"z":1.10,"a":"\\u00e9"}',
    '\ufeff{\r\n\t"model": "opus" // cheap\r\n}',
    '{\n  /* mine */\n  "hooks": {\n    "SessionEnd": [{"hooks": [' + OWN_HOOK + ']}]\n  },\n  "é": []\n}\n',
    '{\n  "mcpServers": {\n    "other": {"command": "x"}\n  }\n}\n',
)
CONFIGS = (
    'model = "o3"  # mine',
    '# top\r\n[mcp_servers.other]\r\ncommand = "x"\r\n\r\n[tui]\r\nx = 1\r\n',
    'mcp_servers = { other = { command = "x" } }\n',
)


def files_in(folder):
    return {
        file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and ".local" not in file.parts
    }


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def connection_of(host):
    return next(connection for connection in connections() if connection.host == host)


@pytest.fixture
def root(tmp_path):
    return write(
        tmp_path / 'a "b" \\ $c é/brain.toml'.replace('"b" \\', "b" if os.name == "nt" else '"b" \\'), ""
    ).parent


@pytest.mark.parametrize("text", SETTINGS)
def test_claude_codes_files_come_back_byte_for_byte(home, root, text):
    write(home / ".claude/settings.json", text)
    write(home / ".claude.json", text)
    before = files_in(home)
    apply(plan_connect("claude-code", root))
    assert (connection_of("claude-code").state, connection_of("claude-code").memory) == (
        "connected",
        str(root),
    )
    assert preview(plan_connect("claude-code", root)) == []
    apply(plan_disconnect("claude-code"))
    assert files_in(home) == before
    assert connection_of("claude-code").state == "not connected"


@pytest.mark.parametrize("text", CONFIGS)
def test_codex_keeps_its_settings(tmp_path, home, root, monkeypatch, text):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "my codex"))
    config = write(tmp_path / "my codex/config.toml", text)
    apply(plan_connect("codex", root))
    assert tomllib.loads(config.read_text("utf-8"))["mcp_servers"]["brain"]["args"][-2:] == [str(root), "mcp"]
    assert connection_of("codex").state == "connected"
    assert (preview(plan_connect("codex", root)), files_in(home)) == ([], {})
    apply(plan_disconnect("codex"))
    assert list(files_in(config.parent)) == [config]
    assert tomllib.loads(config.read_text("utf-8")) == tomllib.loads(text)
    assert "{" in text or config.read_bytes() == text.encode()


def test_what_the_user_adds_later_survives_reconnecting_and_disconnecting(home, root, tmp_path):
    apply(plan_connect("codex", root))
    config, hooks = home / ".codex/config.toml", home / ".codex/hooks.json"
    later = "\n# my colours\n[tui]\nx = 1\n"
    write(config, config.read_text("utf-8").replace('"mcp"', '"mcp", "--read-only"') + later)
    original = json.loads(hooks.read_bytes())
    original["hooks"]["SessionEnd"][0]["hooks"].append(json.loads(OWN_HOOK))
    write(hooks, json.dumps(original, indent=1))
    apply(plan_connect("codex", tmp_path / "gone"))
    assert '"--read-only"' in config.read_text("utf-8")
    assert connection_of("codex").problems == (f"There is no memory at {tmp_path / 'gone'}.",)
    apply(plan_disconnect("codex"))
    assert config.read_text("utf-8") == later
    assert json.loads(hooks.read_bytes()) == {"hooks": {"SessionEnd": [{"hooks": [json.loads(OWN_HOOK)]}]}}


@pytest.mark.skipif(os.name == "nt", reason="modes and links")
def test_links_and_modes_are_kept(tmp_path, home, root, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder := tmp_path / "my claude"))
    real = write(tmp_path / "dotfiles/settings.json", "{}\n")
    real.chmod(0o640)
    folder.mkdir()
    (folder / "settings.json").symlink_to(real)
    apply(plan_connect("claude-code", root))
    assert "session-start" in real.read_text("utf-8")
    assert (real.stat().st_mode & 0o777, (folder / ".claude.json").stat().st_mode & 0o777) == (0o640, 0o600)
    skill = folder / "skills/brain-memory/SKILL.md"
    front = yaml.safe_load(skill.read_text("utf-8").split("---")[1])
    assert front["name"] == skill.parent.name
    assert len(front["description"]) <= 1024
    assert "--agent claude-code" in skill.read_text("utf-8")
    apply(plan_disconnect("claude-code"))
    assert (folder / "settings.json").is_symlink()
    assert (real.read_text(), files_in(home)) == ("{}\n", {})


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"a": 1,'),
        ("claude-code", ".claude/settings.json", '{"hooks": {"PreCompact": {}}}'),
        ("claude-code", ".claude.json", '{"mcpServers": {"brain": {"command": "another", "args": []}}}'),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/hooks.json", "[]"),
    ],
)
def test_a_file_that_cannot_take_the_change_stops_all_of_it(home, root, host, file, text):
    write(home / file, text)
    before = files_in(home)
    with pytest.raises(FormatError, match=Path(file).name):
        apply(plan_connect(host, root))
    assert files_in(home) == before
    assert connection_of(host).state != "connected"


def test_the_command_shows_and_asks_and_prints_none_of_the_users_values(memory, home):
    write(home / ".claude.json", '{"key":"hush"}')
    write(home / ".claude/settings.json", '{\n  "key": "hush"\n}')
    before, command = files_in(home), ("--memory", memory.path, "connect", "claude-code")
    planned = json.loads(brain(*command, "--dry-run", "--json").stdout)
    refused = brain(*command, input="")
    assert (planned["applied"], len(planned["changes"]), refused.returncode) == (False, 3, 1)
    assert "hook pre-compact" in refused.stdout
    assert "hush" not in refused.stdout
    assert files_in(home) == before
    assert brain(*command, input="y\n").returncode == 0
    assert connection_of("claude-code").state == "connected"
    assert brain("disconnect", "claude-code", "--yes").returncode == 0
    assert files_in(home) == before


@pytest.mark.parametrize(
    "program", ["/opt/bin/brain", "/opt/python -m brain", "/opt/python -P -m brain --memory /m"]
)
def test_entries_that_earlier_releases_or_the_user_wrote_are_updated_in_place_and_removed(
    home, root, program
):
    command, *arguments = program.split()
    handler = {"type": "command", "command": f"{program} hook session-end", "timeout": 2}
    settings = write(
        home / ".claude/settings.json", json.dumps({"hooks": {"SessionEnd": [{"hooks": [handler]}]}})
    )
    servers = write(
        home / ".claude.json",
        json.dumps({"mcpServers": {"brain": {"command": command, "args": [*arguments, "mcp"]}}}),
    )
    assert (connection_of("claude-code").mcp, connection_of("claude-code").hooks) == (True, ("session-end",))
    apply(plan_connect("claude-code", root))
    (group,) = json.loads(settings.read_bytes())["hooks"]["SessionEnd"]
    assert [(hook["timeout"], hook["command"].split()[-4:]) for hook in group["hooks"]] == [
        (2, ["hook", "session-end", "--host", "claude-code"])
    ]
    apply(plan_disconnect("claude-code"))
    assert (json.loads(settings.read_bytes()), json.loads(servers.read_bytes())) == ({}, {})


TEXTS = st.text('a/*"\\,{}]é\n', max_size=5)
VALUES = st.recursive(
    st.none() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=60)
@given(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3), VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_json_edits_change_one_value_and_undo_exactly(original, value, indent):
    text = json.dumps(original, indent=indent)
    added = json_editing.put(text, ["new", "list", 0], value)
    assert json.loads(added) == original | {"new": {"list": [value]}}
    assert json_editing.delete(added, ["new"]) == text
    for key in original:
        assert json.loads(json_editing.delete(text, [key])) == {k: v for k, v in original.items() if k != key}
