"""A connector gives a project's files, or a project's server, only to that project's Dream."""

import os
import re
from pathlib import Path
from unittest import mock

import pytest
from in_process import brain
from probing import Probing
from support import git

from brain.errors import BrainError
from brain.formats.scope import Audience
from brain.settings import Settings, store_setting
from brain.store.git import Git
from dream.connectors import Probes, refresh
from dream.connectors.server import Server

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


@pytest.fixture
def offered(memory, src, monkeypatch):
    """The projects whose Dream is offered a connector in the settings. No server is started."""
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    monkeypatch.setattr(Server, "list_tools", lambda self: {})
    audiences = {name: Audience(str(src / name)) for name in ("shop", "blog", "deal")}
    audiences |= {"outside": Audience(None), "unscoped": None}

    def projects_with(connector):
        return [
            name
            for name, audience in audiences.items()
            for tools in [Probes(Settings.load(), memory.path, src.parent / "run", audience).tools()]
            if any(tool.name.startswith(f"probe_{connector}_") for tool in tools)
        ]

    return projects_with


SERVER = ("--tool", "look", "--", "git")


def test_a_server_belongs_to_the_project_that_it_was_added_for(memory, src, cli, offered, monkeypatch):
    for name, folder, options, expected in (
        ("here", src / "shop" / "docs", (), ["shop"]),
        ("named", src / "shop", ("--project", "blog"), ["blog"]),
        ("private", src / "deal", (), ["deal"]),
        ("home", Path.home(), (), ["outside"]),
        ("no-sessions", src / "papers", (), []),
        ("all", src / "shop", ("--all-projects",), ["shop", "blog", "outside"]),
    ):
        monkeypatch.chdir(folder)
        cli("connector", "add", name, *options, *SERVER)
        assert offered(name) == expected, name
    cli("connector", "add", "papers", "--folder", str(src / "papers"), "--project", "blog")
    assert offered("papers") == ["blog"]
    memory.merge_projects(src / "blog", src / "shop")
    assert "shop" in offered("named") and "shop" in offered("here")


def test_a_server_from_the_first_release_stays_where_it_was_added(src, offered):
    for name, folder, expected in (
        ("shop", src / "shop" / "docs", ["shop"]),
        ("home", Path.home(), ["outside"]),
        ("private", src / "deal" / "docs", []),
    ):
        store_setting(f"connectors.{name}", {"command": ["git"], "tools": ["look"], "cwd": str(folder)})
        assert offered(name) == expected, name


def test_only_the_owner_offers_a_server_beyond_the_current_project(memory):
    def add(*options, **env):
        arguments = ("--memory", memory.path, "connector", "add", "desk", *options, *SERVER)
        with mock.patch.dict(os.environ, env):
            return brain(*arguments)

    assert "not both" in add("--all-projects", "--project", ".").stderr
    assert "No session has the project" in add("--project", "typo").stderr
    for options in (["--all-projects"], ["--project", "."]):
        assert "owner's to run" in add(*options, BRAIN_PROJECT="").stderr
    assert "connectors" not in Settings.load().table
