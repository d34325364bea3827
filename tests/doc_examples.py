"""Parse the docs' fenced blocks, and run them in this process with a minimal shell.

An `sh` block has one command per line. In a `console` block each command follows `$ `, and the lines
under it must appear in its output in order; `…` matches any text. `cat > FILE` writes the lines under it.
From a comment line that begins `# Needs `, the rest of a block is not run.
"""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from command_lines import parse, words_of
from in_process import brain

_FENCE = re.compile(r"^( *)(`{3,})(\w*)\n(.*?)^\1\2$", re.DOTALL | re.MULTILINE)
_NEEDS = re.compile(r"^# Needs ", re.MULTILINE)
_EXTERNAL = re.compile(r"--(install|ray|server)\b|\b(anthropic|openai)\b|engine command|://|\w@")


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def runnable(self):
        return _NEEDS.split(self.text)[0]

    @property
    def runs(self):
        return self.language in ("sh", "console", "python") and bool(self.runnable)


def blocks_of(page):
    return [Block(language, text) for _, _, language, text in _FENCE.findall(page)]


def prose_of(page):
    return _FENCE.sub("", page)


def run(block):
    if block.language == "python":
        exec(block.runnable, {})
    elif block.runs:
        for line, body in _steps(block):
            _run_step(line, body)


def _steps(block):
    text = block.runnable.replace("\\\n", " ")
    if block.language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    return [(line, "") for line in text.splitlines() if line and not line.startswith("#")]


def _run_step(line, body):
    assert _is_safe(line), f"A test must not run `{line}`. Put a `# Needs …` line above it."
    match [os.path.expanduser(word) for word in shlex.split(line, comments=True)]:  # noqa: PTH111
        case ["cat", ">", name]:
            Path(name).write_text(body, encoding="utf-8")
        case ["cd", folder]:
            os.chdir(folder)
        case ["git", *words]:
            subprocess.run(["git", *words], check=True, capture_output=True)
        case ["brain", *words]:
            done = brain(*words, *(["--yes"] if _asks(words) else []))
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
            _compare(line, body, done.stdout)
        case _:
            raise AssertionError(f"The tests cannot run `{line}`.")


def _asks(words):
    """Whether the command asks for confirmation. A bare `connect` only reports."""
    return words[0] in ("forget", "connect", "disconnect") and len(words) > 1


def _is_safe(line):
    """Whether the command ends by itself, and touches no scheduler, cluster, network or model."""
    if _EXTERNAL.search(line.partition(" # ")[0]):
        return False
    if not line.startswith("brain "):
        return True
    words = words_of(line)
    match parse(words).split()[1:]:
        case ["serve" | "mcp" | "watch"]:
            return False
        case ["view"]:
            return "--export" in words
        case ["dream", "schedule"]:
            return "--remove" not in words
    return True


def _compare(line, shown, output):
    printed = iter(output.splitlines())
    for wanted in shown.splitlines():
        pattern = ".*".join(map(re.escape, wanted.split("…")))
        assert any(re.fullmatch(pattern, text) for text in printed), f"{line}\nlacks {wanted}\n{output}"
