"""Only files that belong to the memory are committed."""

import shutil

import pytest
from support import edit, git

from brain import BrainError

ENV = "DB_PASSWORD=" + "plum42tree\n"
CONFLICT = "<<<<<<< Updated upstream\nOurs.\n=======\nTheirs.\n>>>>>>> Stashed changes\n"


def put(memory, files):
    for path, text in files.items():
        (memory.path / path).parent.mkdir(parents=True, exist_ok=True)
        (memory.path / path).write_text(text)


def tracked(memory):
    return set(git(memory.path, "ls-tree", "-r", "--name-only", "HEAD").splitlines())


def diagnoses(cli, memory):
    checks = cli("--memory", memory.path, "doctor", "--json").json["checks"]
    return [(check["state"], check["message"].split()[0]) for check in checks if check["check"] == "files"]


@pytest.mark.parametrize("staged", [False, True])
def test_a_stray_file_is_named_and_never_committed_or_pushed(memory, cli, tmp_path, staged):
    strays = [".env", ".hidden/a.md", "id_rsa", "knowledge/dump.sql", "screenshot.png", "secrets.toml"]
    put(memory, dict.fromkeys(strays, ENV) | {"Ideas.md": "Mine.\n"})
    if staged:
        git(memory.path, "add", "-A")
    git(tmp_path, "init", "--bare", "remote.git")
    memory.sync(str(tmp_path / "remote.git"))
    assert "Ideas.md" in tracked(memory) and tracked(memory).isdisjoint(strays)
    assert "plum42tree" not in git(tmp_path / "remote.git", "log", "--all", "-p")
    assert all((memory.path / path).read_text() == ENV for path in strays)
    assert list(memory.status().strays) == strays and ".env" in cli("--memory", memory.path, "status").out
    assert diagnoses(cli, memory) == [("warning", path) for path in strays]


def test_an_attachment_is_committed_once_a_page_links_to_it(memory):
    put(memory, dict.fromkeys(("Pasted image.png", "files/floor plan.pdf", "image.png"), "x"))
    put(
        memory,
        {"knowledge/House.md": "![[Pasted image.png|200]] [plan](../files/floor%20plan.pdf) image.png\n"},
    )
    memory.remember("I like tea.")
    assert {"Pasted image.png", "files/floor plan.pdf"} <= tracked(memory)
    assert memory.status().strays == ("image.png",)


def test_a_stray_that_git_already_holds_takes_no_new_text_and_can_be_removed(memory, cli):
    put(memory, {".env": ENV})
    git(memory.path, "add", ".env")
    git(memory.path, "commit", "-m", "Edit .env by hand")
    put(memory, {".env": ENV + "NEWER=1\n", "instructions.md": "Be brief.\n"})
    memory.remember("I like tea.")
    assert "NEWER" not in git(memory.path, "log", "-p")
    assert diagnoses(cli, memory) == [("fault", ".env")]
    (memory.path / ".env").unlink()
    memory.remember("I like figs.")
    assert ".env" not in tracked(memory)


@pytest.mark.parametrize(
    "ending", [" (conflicted copy 2026-03-01)", ".sync-conflict-20260301-A1", " 2", "-LAPTOP"]
)
def test_a_sync_services_copy_is_named_and_left_alone(memory, ending):
    remembered = memory.remember("Ada lives in Leeds.", subject="Ada")
    originals = [*remembered.files, "knowledge/index.md", memory.claims()[0].citations[0].path]
    copies = [path.replace(".md", f"{ending}.md") for path in originals]
    for original, copy in zip(originals, copies, strict=True):
        shutil.copy(memory.path / original, memory.path / copy)
    assert memory.remember("Ada loves sushi.", subject="Ada").files == remembered.files
    assert memory.status().strays == tuple(sorted(copies))
    assert not any("sushi" in (memory.path / copy).read_text() for copy in copies)


def test_a_copy_with_a_title_of_its_own_is_a_page(memory):
    page = memory.path / memory.remember("Ada lives in Leeds.", subject="Ada").files[0]
    edit(shutil.copy(page, page.with_name("ada-king.md")), "title: Ada", "title: Ada King")
    assert memory.status().strays == ()


def test_conflict_markers_stop_a_write_until_they_are_resolved(memory):
    put(memory, {"knowledge/Git.md": f"```\n{CONFLICT}```\n", "knowledge/Plan.md": f"Plan.\n\n{CONFLICT}"})
    with pytest.raises(BrainError, match=r"Plan\.md:3: Git's conflict markers"):
        memory.remember("I like tea.")
    assert [(finding.file, finding.code) for finding in memory.lint().findings] == [
        ("knowledge/Plan.md", "conflict-markers")
    ]
    assert "knowledge/Plan.md" not in tracked(memory)
    put(memory, {"knowledge/Plan.md": "Ours.\n"})
    memory.remember("I like tea.")
    assert {"knowledge/Git.md", "knowledge/Plan.md"} <= tracked(memory)
