"""The session in docs/rules.md is run as it stands. `…` in its output stands for anything."""

import re
import shlex
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "rules.md"


def test_the_worked_investigation(memory, cli, tmp_path):
    (script,) = re.findall(r"```console\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", script, re.MULTILINE)
    assert len(steps) > 10
    for command, shown in steps:
        words = shlex.split(command)
        if words[:2] == ["cat", ">"]:
            (tmp_path / words[2]).write_text(shown)
            continue
        if words[0] == "cat":
            output = (memory.path / words[1]).read_text("utf-8")
        else:
            done = cli("--memory", memory.path, *words[1:])
            assert done.status == 0, done.err
            output = done.out
        lines = iter(output.splitlines())
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{command}: {line}\n{output}"
    assert memory.lint().ok
