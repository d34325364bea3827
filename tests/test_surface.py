"""A program written against a release keeps working: no public name, argument, flag, tool or setting goes."""

import runpy
from pathlib import Path
from types import SimpleNamespace

SCRIPT = SimpleNamespace(**runpy.run_path(str(Path(__file__).resolve().parents[1] / "scripts/surface.py")))


def test_the_interface_is_the_recorded_one():
    recorded, offered = SCRIPT.recorded(), SCRIPT.offered()
    assert SCRIPT.breaks(recorded, offered) == [], "These were released, and must keep working."
    assert SCRIPT.missing(offered, recorded) == [], "If these are meant to be public, run scripts/surface.py."


def test_a_break_would_be_noticed():
    released = {"f()": ["0:text", "limit?", "area"], "g()": []}
    later = {"f()": ["0:text", "area?", "mode", "now?"]}
    assert SCRIPT.breaks(released, later) == ["f() limit? has gone", "g() has gone", "f() now needs mode"]
