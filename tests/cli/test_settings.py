"""How a command finds its memory, and `brain config`."""

import json
import shutil
from pathlib import Path

import pytest
from support import git, session

from brain.settings import SETTINGS, settings_file


def memory_used(cli, *options):
    return Path(cli(*options, "status", "--json").json["path"]).name


def test_without_a_memory_the_error_says_how_to_make_one(cli):
    run = cli("status")
    assert run.status == 1 and "brain init" in run.err


def test_init_with_no_folder_makes_the_default(cli, home):
    assert cli("init", "--json").json == {"path": str(home.resolve() / "brain-memory"), "default": True}


def test_the_option_then_the_variable_then_the_nearest_then_the_default(cli, tmp_path, monkeypatch):
    for name in ("default", "near", "variable", "option"):
        cli("init", name)
    assert memory_used(cli) == "default"
    monkeypatch.chdir(tmp_path / "near" / "knowledge")
    assert memory_used(cli) == "near"
    monkeypatch.setenv("BRAIN_MEMORY", str(tmp_path / "variable"))
    assert memory_used(cli) == "variable"
    assert memory_used(cli, "--memory", tmp_path / "option") == "option"


def test_a_clone_is_ignored_until_it_is_trusted(cli, tmp_path, monkeypatch):
    cli("init", "mine")
    git(tmp_path, "clone", "mine", "theirs")
    monkeypatch.chdir(tmp_path / "theirs")
    assert memory_used(cli) == "mine" and "brain config trust" in cli("status").err
    assert cli("config", "trust").status == 0
    assert memory_used(cli) == "theirs" and cli("status").err == ""


def test_a_default_that_is_gone_is_replaced_by_the_next_init(cli, tmp_path):
    cli("init", "first")
    assert "--memory '" in cli("init", "with space").out
    shutil.rmtree(tmp_path / "first")
    assert cli("status").status == 1
    cli("init", "next")
    assert memory_used(cli) == "next"


@pytest.mark.parametrize(
    ("key", "typed", "value", "file"),
    [
        ("import.tool_chars", "50", 50, None),
        ("owner", 'Zoë "Z" K.', 'Zoë "Z" K.', "m/brain.toml"),
        ("max_closed_share", "0.5", 0.5, "m/brain.toml"),
        ("require_review", "true", True, "m/brain.toml"),
    ],
)
def test_set_get_and_unset(cli, tmp_path, key, typed, value, file):
    cli("init", "m")
    default = cli("config", "get", key, "--json").json
    assert cli("config", "set", key, typed).status == 0
    assert cli("config", "get", key, "--json").json == {key: value}
    assert cli("config", "get", key).out == f"{typed}\n"
    assert len(cli("log", "--json").json) == (2 if file else 1)
    assert cli("config", "unset", key).status == 0
    assert cli("config", "get", key, "--json").json == default


def test_the_tool_limit_comes_from_the_option_then_the_user_and_never_the_tree(cli, tmp_path):
    cli("init", "m")
    with (tmp_path / "m" / "brain.toml").open("a") as policy:
        policy.write('[import]\ntool_chars = 4\n[dream]\nengine = "command"\n')
    assert cli("config", "get", "dream.engine").out == "offline\n"

    def stored_chars(name, *options):
        (tmp_path / "s.json").write_text(json.dumps(session(name, ("tool", "z" * 100))))
        cli("import", "s.json", *options)
        return (tmp_path / f"m/sessions/2026/03/{name}/transcript.md").read_text().count("z")

    assert stored_chars("a") == 100
    cli("config", "set", "import.tool_chars", "20")
    assert (stored_chars("b"), stored_chars("c", "--tool-chars", "0")) == (20, 100)


def test_comments_and_unknown_settings_are_stored_chars(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAIN_CONFIG", str(tmp_path / "mine.toml"))
    settings_file().write_text("# Mine\nlater = 1\n")
    cli("config", "set", "import.tool_chars", "5")
    assert (tmp_path / "mine.toml").read_text() == "# Mine\nlater = 1\n\n[import]\ntool_chars = 5\n"


@pytest.mark.parametrize("text", [b"memory = ", b"memory = 3", b"trusted = 'x'", b"\xff"])
def test_broken_settings_are_named_and_stored_chars(cli, text):
    settings_file().parent.mkdir(parents=True)
    settings_file().write_bytes(text)
    run = cli("status")
    assert run.status == 1 and str(settings_file()) in run.err
    assert settings_file().read_bytes() == text


def test_every_key_is_documented(cli):
    cli("init", "m")
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / name).read_text(encoding="utf-8") for name in ("cli.md", "format.md"))
    keys = cli("config", "--json").json
    assert set(SETTINGS) < set(keys)
    assert [key for key in keys if f"| `{key}` |" not in manual.replace("`policy.", "`")] == []
