import pytest
from support import git, imported, session

from brain.cli import quick_search


@pytest.mark.parametrize(
    ("line", "is_quick"),
    [
        ("tea", True),
        ("green --limit 1 tea --json", True),
        ("--in=sessions --per-session --mode lexical tea", True),
        ("tea --since 2026 --until=2027 --speaker assistant --now 2026-04-01", True),
        ("tea --project shop", True),
        ("tea --in nowhere --json", True),
        ("tea --limit 0", False),
        ("tea --limit", False),
        ("tea --json=1", False),
        ("-- -tea", False),
        ("--help", False),
        ("--json", False),
    ],
)
def test_the_quick_way_does_what_typer_would(cli, memory, monkeypatch, line, is_quick):
    imported(memory, session("s1", "Green tea", ("assistant", "More tea")))
    arguments = ["--memory", str(memory.path), "search", *line.split()]
    assert bool(quick_search.parse(arguments)) == is_quick
    quick = cli(*arguments)
    monkeypatch.setattr(quick_search, "parse", lambda arguments: None)
    assert cli(*arguments) == quick


def test_a_project_may_be_a_folder_and_a_wrong_name_gets_a_hint(cli, memory, tmp_path, monkeypatch):
    (folder := tmp_path / "checkout/src").mkdir(parents=True)
    git(folder.parent, "init", "-q")
    git(folder, "remote", "add", "origin", "git@example.invalid:acme/bakery.git")
    said = {"role": "user", "name": "Ines Duarte", "content": "Green tea"}
    imported(memory, session("s1", said, project="example.invalid/acme/bakery"), session("s2", "Black tea"))
    monkeypatch.chdir(folder)

    def search(*arguments):
        return cli("--memory", memory.path, "search", *arguments)

    here = search("tea", "--project", ".")
    assert ("Green" in here.out, "Black" in here.out, here.err) == (True, False, "")
    assert "Did you mean 'bakery'?" in search("tea", "--project", "bakry").err
    assert "The projects are: bakery." in search("tea", "--project", "zoo").err
    assert "Did you mean 'duarte'?" in search("tea", "--speaker", "Duart").err
    assert search("coffee", "--project", ".", "--speaker", "Ines").err == "Nothing matches.\n"
