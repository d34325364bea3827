"""A connector gives a project's files only to that project's Dream."""

import re

import pytest
from probing import Probing
from support import git

from brain.errors import BrainError
from brain.formats.scope import Audience
from brain.settings import Settings
from brain.store.git import Git
from dream.connectors import Probes, refresh

SECRET = "The merger closes in March"


def commit(folder, message):
    git(folder, "add", "-A")
    git(folder, "-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit", "-qm", message)


@pytest.fixture
def src(memory, tmp_path):
    """Three projects side by side, of which `deal` is not in Git, and a folder that is no project."""
    root = tmp_path / "src"
    for name in ("shop", "blog", "deal", "papers"):
        (root / name / "docs").mkdir(parents=True)
        (root / name / "docs" / "plan.md").write_text(f"{SECRET}, says {name}.\n")
        if name in ("shop", "blog"):
            git(root / name, "init", "-q")
            commit(root / name, "Add a plan")
        if name != "papers":
            memory.remember(f"The {name} team meets on Mondays.", project=root / name)
    memory.set_private(root / "deal")
    return root


def open_probes(memory, src, project, **connector):
    settings = Settings({"connectors": {"it": {key: str(path) for key, path in connector.items()}}})
    return Probes(settings, memory.path, src.parent / "run", Audience(project and str(src / project)))


def test_a_connector_in_a_project_is_offered_to_that_project_alone(memory, src):
    (src / "shop" / "vendor").mkdir()
    git(src / "shop" / "vendor", "init", "-q")

    def offered_to(**connector):
        projects = ("shop", "blog", "deal", None)
        return [name for name in projects if open_probes(memory, src, name, **connector).tools()]

    assert offered_to(git=src / "shop") == offered_to(folder=src / "shop" / "docs") == ["shop"]
    assert offered_to(folder=src / "shop" / "vendor") == ["shop"]
    assert offered_to(folder=src / "deal") == offered_to(folder=src / "deal" / "docs") == ["deal"]
    assert offered_to(folder=src / "papers") == ["shop", "blog", "deal", None]
    with pytest.raises(BrainError, match="no tool"):
        open_probes(memory, src, "blog", git=src / "shop").tool("probe_it_read")


def test_a_wider_folder_leaves_out_other_projects(memory, src):
    for project in ("shop", "deal"):
        probes = open_probes(memory, src, project, folder=src)
        assert set(probes.tool("probe_it_list").run({}).split()) == {"papers/", f"{project}/"}
        matches = probes.tool("probe_it_grep").run({"text": "merger"})
        assert set(re.findall(r"says (\w+)", matches)) == {"papers", project}
    probes = open_probes(memory, src, "shop", folder=src)
    for tool, path in (("read", "deal/docs/plan.md"), ("list", "deal"), ("read", "blog/docs/plan.md")):
        with pytest.raises(BrainError, match="another project"):
            probes.tool(f"probe_it_{tool}").run({"path": path})


def test_a_wider_repository_leaves_out_a_private_projects_files_and_commits(memory, src):
    git(src, "init", "-q")
    (src / ".gitignore").write_text("shop\nblog\n")
    commit(src, "Plan the merger")
    (src / "papers" / "rota.md").write_text("Ann is on call.\n")
    commit(src, "Add the rota")
    probes = open_probes(memory, src, "shop", git=src)

    assert probes.tool("probe_it_list").run({}) == "papers/"
    assert "says deal" not in probes.tool("probe_it_grep").run({"text": "merger"})
    log = probes.tool("probe_it_log").run({})
    assert "Add the rota" in log and "merger" not in log
    for tool, arguments in (("read", {"path": "deal/docs/plan.md"}), ("show", {"commit": "HEAD~1"})):
        with pytest.raises(BrainError):
            probes.tool(f"probe_it_{tool}").run(arguments)


def test_a_cited_file_is_no_longer_followed_once_its_project_is_private(memory, src, tmp_path):
    probe = Probing(memory, tmp_path / "run", it={"folder": str(src)})
    probe.cite(probe("it_read", path="shop/docs/plan.md"), SECRET)
    with Git(memory.path) as repository:
        (src / "shop" / "docs" / "plan.md").write_text("The merger is delayed.\n")
        assert refresh(repository, probe.settings)
        memory.set_private(src / "shop")
        (src / "shop" / "docs" / "plan.md").write_text("The merger is off.\n")
        assert refresh(repository, probe.settings) is None


def test_dream_probe_offers_only_the_open_stages_connectors(memory, src, cli, monkeypatch):
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    for name in ("shop", "deal"):
        cli("connector", "add", name, "--folder", str(src / name))
    cli("dream", "begin", "--project", str(src / "shop"))
    assert set(re.findall(r"probe_([a-z]+)_", cli("dream", "probe").out)) == {"shop"}
