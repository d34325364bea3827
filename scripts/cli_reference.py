"""Generate docs/cli.md from the commands' help. Run it with the project's Python after changing a command."""

import re
from collections.abc import Iterator
from pathlib import Path

from brain.cli import manual
from brain.cli.program import root_context

PAGE = Path(__file__).resolve().parents[1] / "docs" / "cli.md"

_OPENING = """\
# Commands

<!-- Generated: change a command's help, then run `.venv/bin/python scripts/cli_reference.py`. -->

This is the text of each command's `--help`. [Concepts](concepts.md) explains the words.

| In every command | |
|---|---|
| `--memory DIR` | Names the [memory](configuration.md), before the command's name or after it. |
| `--json` | Where there is a result, prints it as JSON. A failure is `{"ok": false, "error": …}`. |
| Output | Results go to standard output. Progress, warnings and errors go to standard error. |
| Exit status | 0 done; 1 refused or failed, or the pipe was closed; 2 a wrong command line; 130 Ctrl-C. |
| `NO_COLOR=1` | Turns colour off. A file or a pipe never gets any. |
| `BRAIN_TRACEBACK=1` | Shows the trace of an unexpected error, for a bug report. |
"""


def _escaped(text: str) -> str:
    """Escape Markdown in help text, except inside code spans."""
    return re.sub(r"(`[^`]*`)|([*<\[_~$])", lambda match: match[1] or f"\\{match[2]}", text)


def _section(ctx: object, path: str) -> Iterator[str]:
    entry = manual.entry(ctx)
    yield from (f"{'###' if path.count(' ') > 1 else '##'} {path}", "", f"`{entry.usage}`", "")
    for paragraph in entry.paragraphs:
        yield from (_escaped(paragraph), "")
    below = manual.subcommands(ctx)
    for title, rows in entry.sections.items():
        yield from (f"| {title} | |", "|---|---|")
        for name, about in rows:
            cell = f"[`{name}`](#{path.replace(' ', '-')}-{name})" if name in below else f"`{name}`"
            yield "| " + " | ".join(text.replace("|", "\\|") for text in (cell, _escaped(about))) + " |"
        yield ""
    if entry.examples:
        yield from ("```sh", *entry.examples, "```", "")


def reference() -> str:
    lines = (line for ctx in manual.walk(root_context()) for line in _section(ctx, ctx.command_path))
    return "\n".join((_OPENING, *lines))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
