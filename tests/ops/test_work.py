"""The work record: `brain sessions`, and its use in `search` and `context`."""

import re
import shutil
from datetime import date

import pytest
from support import git, imported, session
from work_logs import edit, read, run, write_work

from brain import Memory, UsageError

NOW = "2026-12-20"


@pytest.fixture(scope="module")
def worked(tmp_path_factory, module_home):
    """Shared by the tests that only read."""
    tmp_path = tmp_path_factory.mktemp("worked")
    (logs := tmp_path / "logs").mkdir()
    write_work(
        logs,
        "cart",
        "2026-02-04",
        "Fix SHOP-142, the stale price in the basket",
        read("src/prices.py"),
        edit("src/cart.py"),
        run("make test", "1 failed", status=2),
        run("make test"),
        run("git commit -am fix", "[ada/stale-price 1a2b3c4] Refresh the price\n 1 file changed"),
        run("gh pr create --fill", "https://example.invalid/acme/shop/pull/7"),
        branch="ada/stale-price",
        reply="The price is refreshed. Rounding is still open.",
    )
    write_work(
        logs, "docs", "2026-02-06", "What was I doing with the manual?", read("src/cart.py"), edit("Makefile")
    )
    write_work(
        logs,
        "blog",
        "2026-03-01",
        "Write a post on tea",
        edit("mycart.py"),
        project="/src/blog",
        branch="tea",
    )
    with Memory.create(tmp_path / "memory") as memory:
        memory.import_paths([logs])
        yield memory


@pytest.fixture
def writable(worked, tmp_path):
    with Memory.open(shutil.copytree(worked.path, tmp_path / "copy")) as memory:
        yield memory


def ids(memory, **filters):
    return [record.id for record in memory.sessions(**filters)]


def test_a_session_has_its_record(worked):
    [record] = worked.sessions(on="2026-02-04")
    assert (record.branches, record.read, record.changed) == (
        ("ada/stale-price",),
        ("src/prices.py",),
        ("src/cart.py",),
    )
    assert [(ran.command, ran.status) for ran in record.commands[:2]] == [("make test", 2), ("make test", 0)]
    assert [(commit.id, commit.subject) for commit in record.commits] == [("1a2b3c4", "Refresh the price")]
    assert (record.pull_requests, record.tickets) == (
        ("https://example.invalid/acme/shop/pull/7",),
        ("SHOP-142",),
    )


def test_sessions_are_filtered(worked):
    assert ids(worked) == ["blog", "docs", "cart"]
    assert ids(worked, on="2026-02") == ids(worked, project="shop") == ["docs", "cart"]
    assert ids(worked, on=date(2026, 2, 6)) == ids(worked, on="6 February 2026") == ["docs"]
    assert ids(worked, since="2026-02-05") == ["blog", "docs"]
    for spelling in ("cart.py", "./src/cart.py", "shop/src/cart.py", "/src/shop/src/cart.py", "src\\cart.py"):
        assert ids(worked, file=spelling) == ["docs", "cart"]
    assert ids(worked, file="cart.py", branch="main") == ["docs"]
    assert ids(worked, file="lib/cart.py") == ids(worked, branch="ada") == ids(worked, file="%") == []
    for bad in ({"on": "soon"}, {"since": "x"}, {"file": " "}, {"branch": "\udcff"}, {"project": ""}):
        with pytest.raises(UsageError):
            worked.sessions(**bad)


def test_the_command_line_lists_them(worked, cli):
    def sessions(*arguments):
        return cli("--memory", worked.path, "sessions", *arguments)

    assert sessions("--branch", "ada/stale-price").out.startswith(
        "cart · 2026-02-04 · shop · ada/stale-price"
    )
    assert sessions("--file", "Makefile", "--json").json[0]["changed"] == ["Makefile"]
    assert sessions("--on", "2020-01-01").err == "No session matches.\n"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("what was I doing on February 4?", ["cart"]),
        ("4th of Feb, anything?", ["cart"]),
        ("recap 2026-02-06", ["docs"]),
        ("my work between Feb 3 and Feb 7", ["docs", "cart"]),
        ("which sessions touched cart.py?", ["cart", "docs"]),
        ("history of `/src/shop/src/prices.py:12`", ["cart"]),
        ("who edited the Makefile", ["docs"]),
        ("cart.py on Feb 6", ["docs"]),
        ("continue branch ada/stale-price", ["cart"]),
        ("pick up ada/stale-price again", ["cart"]),
        ("back to the tea branch", ["blog"]),
        ("status of SHOP-142", ["cart"]),
    ],
)
def test_a_question_is_answered_from_the_record(worked, question, expected):
    hits = worked.search(question, now=NOW)
    assert [hit.session for hit in hits[: len(expected)]] == expected
    lines = (worked.path / hits[0].path).read_text(encoding="utf-8").splitlines()
    assert lines[hits[0].line - 1] == f"## t{hits[0].turn}"
    assert re.findall(r"(?m)^- \S+ session (\w+)", worked.context(question, now=NOW).text) == expected


def test_a_branch_is_shown_with_its_last_state(worked):
    text = worked.context("continue ada/stale-price").text
    assert [
        part for part in ("src/cart.py", "1a2b3c4", "pull/7", "Rounding is still open") if part not in text
    ] == []
    assert worked.context("continue ada/stale-price", budget=70).tokens <= 70


@pytest.mark.parametrize(
    ("question", "subject"),
    [
        ("what was I doing on January 9?", "2026-01-09"),
        ("what was I doing with orders.py?", "file orders.py"),
        ("continue branch ada/refunds", "branch ada/refunds"),
    ],
)
def test_it_says_when_there_is_nothing(worked, cli, question, subject):
    notice, remarks = f"No session is on record for {subject}.", []
    with Memory.open(worked.path, warn=remarks.append) as memory:
        assert (memory.search(question, now=NOW), remarks) == ([], [notice])
    assert notice in worked.context(question, now=NOW).text
    assert cli("--memory", worked.path, "search", question, "--now", NOW).err == f"{notice}\n"


@pytest.mark.parametrize("name", ["os.Getwd", "json.load", "example.com", "https://example.com/run.py"])
def test_other_dotted_names_are_not_taken_for_files(worked, name):
    remarks = []
    with Memory.open(worked.path, warn=remarks.append) as memory:
        memory.search(f"why {name}?", now=NOW)
    assert remarks == []


def test_what_is_planned_for_a_day_without_sessions_is_still_found(writable):
    imported(writable, session("chat", "My dentist is on January 9.", started="2026-12-18T10:00:00Z"))
    assert "dentist" in writable.context("what is on January 9?", now=NOW).text


def test_a_plain_word_is_not_a_branch_and_filters_apply(worked):
    assert "Record of work" not in worked.context("the main price, e.g. of tea").text
    assert {hit.session for hit in worked.search("cart.py", since="2026-02-05", project="shop")} == {"docs"}


def test_a_project_may_be_a_folder_in_python(memory, tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", "git@example.invalid:acme/bakery.git")
    imported(
        memory, session("s1", "Green tea", project="example.invalid/acme/bakery"), session("s2", "Black tea")
    )
    assert (
        [hit.session for hit in memory.search("tea", project=folder)] == ids(memory, project=folder) == ["s1"]
    )


def test_a_session_gains_its_branch_when_it_is_imported_again(memory, tmp_path):
    status = run("git status", "On branch shown\nnothing to commit")
    for branch, expected in ((None, ("shown",)), ("logged", ("logged", "shown"))):
        memory.import_paths([write_work(tmp_path, "s1", "2026-02-04", "Look around", status, branch=branch)])
        assert memory.sessions()[0].branches == expected


def test_the_record_obeys_retraction_and_forgetting(writable):
    writable.retract(session="docs")
    assert ids(writable, file="cart.py") == ["cart"]
    writable.forget(text="stale-price")
    writable.forget(text="prices.py")
    [record] = writable.sessions(project="shop")
    assert (record.branches, [name for name in record.read if "prices" in name]) == ((), [])
    writable.forget(session="cart")
    assert ids(writable) == ["blog"]
    leaking = [
        file for file in (writable.path / ".brain").glob("catalog*") if b"1a2b3c4" in file.read_bytes()
    ]
    assert leaking == []


def test_secrets_stay_out_of_the_record(memory, tmp_path):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    log = write_work(tmp_path, "s1", "2026-02-04", "Deploy it", run(f"deploy --token {token}"), branch=token)
    memory.import_paths([log])
    [record] = memory.sessions()
    assert record.commands
    assert token not in repr(record)


def test_a_transcript_deleted_by_hand_leaves_the_record(writable):
    writable.search("cart.py")
    (writable.path / writable.sessions(on="2026-02-04")[0].path).unlink()
    assert "cart" not in {hit.session for hit in writable.search("cart.py")}
