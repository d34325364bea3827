import pytest
from support import git

from brain.importers.checkouts import project_of
from brain.importers.documents import read_text_file


@pytest.fixture
def repository(tmp_path):
    root = tmp_path.resolve() / "shop"
    (root / "src").mkdir(parents=True)
    git(root, "init")
    return root


@pytest.mark.parametrize(
    "url",
    [
        "https://ann:pw@Git.example/acme/shop.git",
        "git@git.example:acme/shop.git",
        "ssh://git@git.example:22/acme/shop/",
    ],
)
def test_a_remote_names_the_project(repository, url):
    git(repository, "remote", "add", "backup", "https://other.example/a/b")
    git(repository, "remote", "add", "origin", url)
    assert project_of(str(repository / "src")) == "git.example/acme/shop"
    assert project_of(str(repository / ".worktrees/deleted")) == "git.example/acme/shop"


def test_without_a_remote_worktrees_and_subfolders_share_the_root(repository):
    git(repository, "commit", "--allow-empty", "-m", "Start")
    git(repository, "worktree", "add", "../side")
    assert (
        project_of(str(repository.parent / "side"))
        == project_of(str(repository / "src"))
        == repository.as_posix()
    )


def test_a_folder_of_another_machine_is_kept_less_its_worktree():
    assert project_of("/nowhere/shop/.claude/worktrees/fix/src") == "/nowhere/shop"
    assert project_of("Q:\\nowhere\\shop\\") == "Q:/nowhere/shop"


@pytest.mark.parametrize("variable", ["CODEX_HOME", "PI_CODING_AGENT_DIR", "OPENCLAW_STATE_DIR"])
def test_the_instructions_in_a_hosts_moved_folder_are_for_every_project(tmp_path, monkeypatch, variable):
    (tmp_path / "AGENTS.md").write_text("Use tabs.")
    monkeypatch.delenv(variable, raising=False)
    assert next(read_text_file(tmp_path / "AGENTS.md")).folder == str(tmp_path.resolve())
    monkeypatch.setenv(variable, str(tmp_path))
    assert next(read_text_file(tmp_path / "AGENTS.md")).folder is None
