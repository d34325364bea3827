import io
import re
import runpy
from pathlib import Path

import pytest
from command_lines import parse, words_of
from host_logs import write_log

from brain.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["memory"].status().sessions == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([\w./-]+\.md)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def command_lines(text):
    """Each `brain …` line, and whether it is whole. In prose it may be only a mention."""
    for number, part in enumerate(re.split(r"^ *```.*$", text, flags=re.MULTILINE)):
        if number % 2:
            start = r"(?:^ *(?:\$ )?|[|;&] +)(?:[A-Z_]+=\S+ +)*(?:scripts/|\.venv/bin/)?"
            lines = re.findall(rf"{start}(?=(brain +[-a-z].*))", part.replace("\\\n", " "), re.MULTILINE)
            yield from ((line, True) for line in lines)
        else:
            spans = (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", part))
            # A synopsis is checked up to its first optional part.
            mentions = (re.split(r" \[| …", span)[0] for span in spans if span.startswith("brain "))
            yield from ((mention, False) for mention in mentions)


def faults_in(text):
    for line, whole in command_lines(text):
        try:
            parse(words_of(line), whole=whole)
        except Exception as error:
            yield f"{line}: {error}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_line_parses(page):
    assert list(faults_in(page.read_text("utf-8"))) == []


@pytest.mark.parametrize(
    "line", ["serch tea", "search", "search tea --limt 3", "log --limit few", "dream beginn", "lint all"]
)
def test_a_wrong_command_line_would_be_noticed(line):
    assert len(list(faults_in(f"```sh\nbrain {line}  # a comment\n```\n"))) == 1


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/cli_reference.py"))
    fresh = script["PAGE"].read_text("utf-8") == script["reference"]()
    assert fresh, "docs/cli.md is stale. Run `.venv/bin/python scripts/cli_reference.py`."


def test_the_quick_start_runs(home, tmp_path, monkeypatch, capfd):
    """The README's block that begins with `brain init`, for a user who answers yes."""
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    block = next(each for each in blocks if re.search("^brain init", each, re.MULTILINE))
    logs = home / ".claude/projects/shop"
    logs.mkdir(parents=True)
    write_log(
        logs, "c1", tmp_path, "We decided to drop Redis because it lost writes. We deploy with make ship."
    )
    monkeypatch.chdir(home)
    printed = {}
    for words in (words_of(line) for line in block.splitlines() if line.startswith("brain ")):
        # The viewer would serve until it is stopped.
        added = {"import": ["--yes"], "view": ["--export", tmp_path / "site"]}.get(words[0], [])
        monkeypatch.setattr("sys.argv", ["brain", *words, *map(str, added)])
        monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
        with pytest.raises(SystemExit) as end:
            main()
        printed[words[0]], errors = capfd.readouterr()
        assert not end.value.code, (words, errors)
    assert "Dreamt 1 session" in printed["dream"]
    assert "lost writes" in printed["search"]
