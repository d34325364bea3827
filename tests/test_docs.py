"""Check the docs against the product: examples run, links resolve, and command lines parse."""

import io
import json
import re
import runpy
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import transcripts
from command_lines import parse, words_of
from doc_examples import Block, blocks_of, prose_of, run
from host_logs import write_log
from in_process import brain

from brain.cli.main import main
from brain.demo.tour import run_demo

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The README's quick start has its own test, and the reference's examples are the commands' own help.
MANUAL = [page for page in PAGES if page.parent != ROOT and page.name != "cli.md"]
WITH_EXAMPLES = [page for page in MANUAL if any(block.runs for block in blocks_of(page.read_text("utf-8")))]


def for_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def readers_home(tmp_path_factory):
    """A home folder with the demo's memory and the other files that the examples use."""
    home = tmp_path_factory.mktemp("reader")
    run_demo(home / "brain-memory")
    for name in ("vault/Health/knee.md", "vault/Garden.md", "Documents/work/offices.md"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"This is about the {Path(name).stem}.\n")
    (home / "Downloads").mkdir()
    with zipfile.ZipFile(home / "Downloads/export.zip", "w") as export:
        export.writestr("conversations.json", transcripts.lines(transcripts.chatgpt("c1", "I keep bees.")))
    logs = home / ".claude/projects/shop"
    logs.mkdir(parents=True)
    write_log(logs, "c2", home / "shop", "We deploy with make ship.", day="2026-06-02")
    return home


@pytest.fixture
def as_reader(readers_home, home, monkeypatch):
    shutil.copytree(readers_home, home, dirs_exist_ok=True)
    monkeypatch.chdir(home)
    monkeypatch.setattr("tempfile.tempdir", str(home))
    assert brain("config", "set", "memory", home / "brain-memory").returncode == 0


@for_pages(WITH_EXAMPLES)
def test_the_examples_run(page, as_reader):
    for block in blocks_of(page.read_text("utf-8")):
        run(block)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("$ brain retract nothing\n", "No claim"),
        ("$ brain config get owner\nInes\n", "lacks Ines"),
        ("$ brain config get owner\nNadia\nNadia\n", "lacks Nadia"),
        ("$ make\n", "cannot run"),
    ],
)
def test_a_wrong_example_would_be_noticed(text, complaint, as_reader):
    with pytest.raises(AssertionError, match=complaint):
        run(Block("console", text))


@pytest.mark.parametrize(
    "line",
    [
        "serve",
        "view --no-open",
        "dream schedule --install",
        "dream schedule --remove",
        "dream --fleet list --ray local",
        "ask why --engine openai",
        "sync git@example.com:memory.git",
    ],
)
def test_what_a_test_must_not_run_has_to_be_marked(line, monkeypatch):
    monkeypatch.setattr("doc_examples.brain", lambda *words: pytest.fail(f"{words} was run"))
    run(Block("sh", f"# Needs more than a test has.\nbrain {line}\n"))
    with pytest.raises(AssertionError, match="must not run"):
        run(Block("sh", f"brain {line}\n"))


@for_pages(MANUAL)
def test_data_and_code_are_well_formed(page):
    readers = {"json": json.loads, "toml": tomllib.loads, "python": lambda text: compile(text, page, "exec")}
    for block in blocks_of(page.read_text("utf-8")):
        if block.language in readers:
            readers[block.language](block.text)


def anchors_of(page):
    """The anchors that GitHub generates from the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page.read_text("utf-8")))
    for link in dict.fromkeys(re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def missing_paths(page):
    """Repository paths that the page names and that do not exist. A module may omit `.py`."""
    folders = r"brain|sandbox|dream|evals|memory_template|scripts|tests|docs|\.ci|\.github"
    named = re.findall(rf"(?<=[` \n])(?:{folders})/[\w./-]*", page.read_text("utf-8"))
    return [
        path for path in named if not any((ROOT / (path.rstrip(".") + end)).exists() for end in ("", ".py"))
    ]


@for_pages(PAGES)
def test_links_and_paths_lead_somewhere(page):
    assert [*broken_links(page), *missing_paths(page)] == []


def test_pages_named_in_the_source_exist():
    command = ["git", "grep", "-ohE", r"docs/[a-z-]+\.md", "--", ".", ":!tests"]
    named = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout.split()
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_a_wrong_link_or_path_would_be_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# It's `here`\n[a](#its-here) [b](page.md#there) [c](gone.md) `brain/cli/` `brain/gone.py`"
    )
    assert [*broken_links(page), *missing_paths(page)] == ["page.md#there", "gone.md", "brain/gone.py"]


def command_lines(text):
    """Yield each `brain …` line, and whether it must be complete. Prose may omit arguments."""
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


def parse_errors(text):
    for line, whole in command_lines(text):
        try:
            parse(words_of(line), whole=whole)
        except Exception as error:
            yield f"{line}: {error}"


@for_pages(PAGES)
def test_every_command_line_parses(page):
    assert list(parse_errors(page.read_text("utf-8"))) == []


@pytest.mark.parametrize(
    "line", ["serch tea", "search", "search tea --limt 3", "log --limit few", "dream beginn", "lint all"]
)
def test_a_wrong_command_line_would_be_noticed(line):
    assert len(list(parse_errors(f"```sh\nbrain {line}  # a comment\n```\n"))) == 1


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/cli_reference.py"))
    fresh = script["PAGE"].read_text("utf-8") == script["reference"]()
    assert fresh, "docs/cli.md is stale. Run `.venv/bin/python scripts/cli_reference.py`."


def test_the_quick_start_runs(home, tmp_path, monkeypatch, capfd):
    """The README's block that begins with `brain init`, for a user who answers yes."""
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    block = next(block for block in blocks if re.search("^brain init", block, re.MULTILINE))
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
