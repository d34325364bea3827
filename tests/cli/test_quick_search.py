import pytest
from support import imported, session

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
