import json
import sys
from dataclasses import dataclass

import pytest

from brain.cli.main import main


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
