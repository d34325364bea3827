"""Fixtures for every test: an isolated home folder, an empty memory and the in-process CLI."""

import gc
import itertools
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from prebuilt import prebuilt_memory
from seeding import pytest_pyfunc_call  # noqa: F401 (a hook)

from brain.cli.main import main
from brain.progress import silent
from brain.store.catalog import Catalog
from brain.store.git import Git

settings.register_profile("brain", deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.load_profile("brain")

# Set here too, for fixtures with a wider scope than `home`. Only the embedding tests enable the model.
os.environ["BRAIN_SEARCH_MODEL"] = "off"

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collection creates half a million objects that last the whole run. Never scan them for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """Makes numbered folders. To find the next number, pytest would list the thousands made so far."""
    numbers = itertools.count()
    return lambda name: tmp_path_factory.mktemp(f"{name}-{next(numbers)}", numbered=False)


@pytest.fixture
def tmp_path(request, new_folder):
    return new_folder(re.sub(r"\W", "_", request.node.name)[:26])


@pytest.fixture(autouse=True)
def home(new_folder, monkeypatch):
    """Every test runs in an empty home folder, with no Git identity and no model variables."""
    folder = new_folder("home")
    for name in list(os.environ):
        if name.startswith(
            (
                *("ANTHROPIC", "OPENAI", "CLAUDE", "CODEX", "GEMINI", "OPENCODE", "OPENCLAW", "GOOSE"),
                *("BRAIN_", "GIT_", "XDG_"),
            )
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(folder))
    # Run from this repository, a command would be scoped to it as a project.
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", "off")
    monkeypatch.setenv("BRAIN_TRACEBACK", "1")
    return folder


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@prebuilt_memory
def memory(empty):
    """An empty memory at `tmp_path / "memory"`, with its catalog. Copying both is faster than making them."""
    with Git(empty.path) as git:
        Catalog(git, silent).close()


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """The real entry point, in this process. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRAIN_TRACEBACK", "1")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["brain", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Run(exit_.value.code or 0, *capfd.readouterr())

    return run
