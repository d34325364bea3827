"""The fast paths for `search` and `context`, which bypass Typer."""

import pytest
from support import git, imported, session

from brain import Memory
from brain.cli import fast_paths


@pytest.fixture(scope="module")
def tea(tmp_path_factory):
    """A memory shared by the tests that only search it."""
    folder = tmp_path_factory.mktemp("tea")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BRAIN_CONFIG", str(folder / "config.toml"))
        with Memory.create(folder / "memory", owner="Nadia") as memory:
            imported(memory, session("s1", "Green tea", ("assistant", "More tea")))
    return memory


@pytest.mark.parametrize(
    ("line", "is_fast"),
    [
        ("search tea", True),
        ("search green --limit 1 tea --json", True),
        ("search --in=sessions --per-session --mode lexical tea", True),
        ("search tea --since 2026 --until=2027 --speaker assistant --now 2026-04-01", True),
        ("search tea --project shop", True),
        ("search tea --in nowhere --json", True),
        ("search tea --limit 0", False),
        ("search tea --limit", False),
        ("search tea --json=1", False),
        ("search -- -tea", False),
        ("search --help", False),
        ("search --json", False),
        ("search tea -n 1", True),
        ("search tea -n=1", False),
        ("search tea --budget 300", False),
        ("context green tea", True),
        ("context tea --budget=300 --mode lexical --now 2026-04-01 --json", True),
        ("context tea --mode none", True),
        ("context tea --budget 0", False),
        ("context tea --limit 3", False),
        ("context", False),
    ],
)
def test_the_fast_path_does_what_typer_would(cli, tea, monkeypatch, line, is_fast):
    arguments = ["--memory", str(tea.path), *line.split()]
    assert bool(fast_paths.parse_search(arguments)) == is_fast
    fast = cli(*arguments)
    monkeypatch.setattr(fast_paths, "parse_search", lambda arguments: None)
    assert cli(*arguments) == fast


def test_a_project_may_be_a_folder_and_a_wrong_name_gets_a_hint(cli, memory, tmp_path, monkeypatch):
    (folder := tmp_path / "checkout/src").mkdir(parents=True)
    git(folder.parent, "init", "-q")
    git(folder, "remote", "add", "origin", "git@example.invalid:acme/bakery.git")
    turn = {"role": "user", "name": "Ines Duarte", "content": "Green tea"}
    imported(memory, session("s1", turn, project="example.invalid/acme/bakery"), session("s2", "Black tea"))
    monkeypatch.chdir(folder)

    def search(*arguments):
        return cli("--memory", memory.path, "search", *arguments)

    here = search("tea", "--project", ".")
    assert ("Green" in here.out, "Black" in here.out, here.err) == (True, False, "")
    assert "Did you mean 'bakery'?" in search("tea", "--project", "bakry").err
    assert "The projects are: bakery." in search("tea", "--project", "zoo").err
    assert "Did you mean 'duarte'?" in search("tea", "--speaker", "Duart").err
    assert search("coffee", "--project", ".", "--speaker", "Ines").err == "Nothing matches.\n"
