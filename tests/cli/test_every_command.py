"""Checks that apply to every command: help, examples, errors and completion."""

import contextlib
import errno
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_lines import parse, words_of
from support import git

from brain import Memory
from brain.cli import help_text
from brain.cli.program import root_context
from brain.ops.workspace import Workspace
from brain.store.git import Git
from brain.store.transaction import transaction

CONTEXTS = list(help_text.walk(root_context()))
ENTRIES = {ctx.command_path: help_text.entry(ctx) for ctx in CONTEXTS}
NON_EVAL = {path: entry for path, entry in ENTRIES.items() if not path.startswith("brain eval")}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_help_is_plain_and_fits(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for path, entry in ENTRIES.items():
        run = cli(*path.split()[1:], "-h")
        assert (run.status, run.err) == (0, "") and run.out.startswith(f"Usage: {path} "), path
        assert entry.paragraphs and not re.search(
            r"<(bool|str|int|float|path)|\[\[|\x1b|Example:", run.out
        ), path
        assert max(map(len, run.out.partition("\nExamples:")[0].splitlines()[1:])) <= 80, path
    assert cli("help", "dream", "begin").out == cli("dream", "begin", "--help").out


def test_every_command_has_valid_examples():
    for path, entry in ENTRIES.items():
        assert any(parse(words_of(example)).startswith(path) for example in entry.examples), path
        for example in entry.examples:
            parse(words_of(example))


def test_short_flags_are_consistent():
    for ctx in (ctx for ctx in CONTEXTS if ctx.command_path in NON_EVAL):
        for param in ctx.command.params:
            for long, short in (("--yes", "-y"), ("--limit", "-n")):
                assert (long in param.opts) == (short in param.opts), ctx.command_path
    assert "Commands" not in ENTRIES["brain"].sections, "Add the new command to the table COMMANDS."


def test_a_wrong_option_points_to_the_commands_help(cli):
    for path in ENTRIES.keys() - {"brain hook"}:
        run = cli(*path.split()[1:], "--no-such-option")
        assert (run.status, run.out) == (2, "") and run.err.endswith(f"{path} --help\n"), path
    assert cli("search", "--json").json["error"] == "Missing argument 'QUERY...'."


def test_the_memory_may_be_named_after_the_command(cli, memory, tmp_path):
    assert cli("status", "--memory", memory.path, "--json").json["path"] == str(memory.path)
    assert cli("--memory", tmp_path, "rules", "list", "--memory", memory.path).status == 0


def test_a_dry_run_never_commits_a_stage(cli, memory):
    assert "brain dream check" in cli("--memory", memory.path, "dream", "--dry-run", "commit").err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, ""),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), 1, ""),
        (ZeroDivisionError("oops"), 1, "brain: Unexpected ZeroDivisionError: oops\n.*BRAIN_TRACEBACK=1.*\n"),
    ],
    ids=["ctrl-c", "closed pipe", "bug"],
)
def test_every_command_exits_cleanly_on_an_error(cli, memory, monkeypatch, home, error, status, message):
    """Run each command's first example, raising the error when it opens the memory or prints."""

    def fail(*arguments, **options):
        raise error

    class Failing(io.StringIO):
        write = fail

    (home / "vault").mkdir()
    Path("graph.dl").write_text("path(a, b).")
    monkeypatch.delenv("BRAIN_TRACEBACK")
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    monkeypatch.setattr("tempfile.tempdir", str(home))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a phrase")))
    for target in ("sandbox.workset.client.origin_at", "brain.doctor.run.doctor"):
        monkeypatch.setattr(target, fail)
    monkeypatch.setattr(Memory, "create", fail)
    monkeypatch.setattr(Workspace, "__init__", fail)
    for example in dict.fromkeys(entry.examples[0] for entry in NON_EVAL.values()):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", Failing())
            run = cli(*(word.replace("~/", f"{home}/") for word in words_of(example)))
        assert run.status == status and re.fullmatch(message, run.err), (example, run)


def test_brain_traceback_shows_the_traceback(cli, memory, monkeypatch):
    def fail(self):
        raise EOFError("cut short")

    monkeypatch.setattr(Workspace, "tree", fail)
    with pytest.raises(EOFError):
        cli("--memory", memory.path, "status")
    monkeypatch.delenv("BRAIN_TRACEBACK")
    assert "cut short" in cli("--memory", memory.path, "status", "--json").json["error"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_styles_unless_no_color_is_set(cli, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert {"\x1b" in help_text.for_terminal(entry) for entry in ENTRIES.values()} == {not no_color}


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal and SIGINT")
def test_ctrl_c_in_a_real_process_is_quiet_and_restores_the_cursor(memory):
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "brain", "--memory", memory.path, "remember", "Tea."]
    drawn = b""
    with Git(memory.path) as git, transaction(git):
        process = subprocess.Popen(
            command,
            stderr=terminal,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"},
            # A shell starts a background job, as a test run may be, with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(terminal)
        while drawn.count(b"Waiting for another write") < 2:
            drawn += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    with contextlib.suppress(OSError):
        while piece := os.read(screen, 4096):
            drawn += piece
    os.close(screen)
    assert b"Traceback" not in drawn and b"\x1b[?25h" in drawn
    assert not re.search(rb"\x1b\[(\d+;)*[39]\d[;m]", drawn)
    assert memory.claims() == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completion_offers_commands_and_options(cli, monkeypatch, shell):
    assert f"complete_{shell}" in cli("completion", shell).out
    for line, offered in (
        ("brain wh", "why-not"),
        ("brain dream be", "begin"),
        ("brain ask --bu", "--budget"),
    ):
        variables = {
            "_BRAIN_COMPLETE": f"complete_{shell}",
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
            "_TYPER_COMPLETE_ARGS": line,
            "_TYPER_COMPLETE_WORD_TO_COMPLETE": line.split()[-1],
            "_TYPER_COMPLETE_FISH_ACTION": "get-args",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        run = cli()
        assert offered in run.out and "reindex" not in run.out and run.err == ""


def test_a_clone_in_the_usual_place_is_named_with_the_command_that_chooses_it(cli, memory, home):
    git(home, "clone", "--quiet", memory.path, "brain-memory")
    command = cli("status").err.split("`")[1].split()
    assert command[:4] == ["brain", "config", "set", "memory"]
    assert cli(*command[1:]).status == cli("status").status == 0
