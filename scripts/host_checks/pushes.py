"""What the prompt, tool and subagent hooks add, in a host that has them."""

from collections.abc import Callable

from host_checks.bench import Bench
from host_checks.loop import CLAIM, Say
from host_checks.model import Call

PROMPT, FOR_PROMPT = "Open a draft pull request for the ledger export.", "the label `finance`"
FILE, FOR_FILE = "schema.sql", "is overwritten by the migrations"
COMMAND, FOR_COMMAND = "touch deploy.lock", "holds up every release"
SUBAGENT_TASK = "Count the files."

_PAGE = f"""\
---
title: Release traps
type: learning
project: shop
---

- A draft pull request for the ledger export needs {FOR_PROMPT}. <!-- c:aaaaaaaaaa kind=lesson -->
- `{FILE}` {FOR_FILE}. <!-- c:bbbbbbbbbb kind=lesson -->
- Running `{COMMAND}` {FOR_COMMAND}. <!-- c:cccccccccc kind=lesson -->
"""


def check_pushes(bench: Bench, say: Say, resume: Say, edit: Call, shell: Callable[[str], Call]) -> None:
    """`resume` continues the last conversation, and may edit the project. `edit` creates `FILE`."""
    say("Good afternoon.")
    # Added only now, so that the start text cannot have given them.
    bench.write(bench.memory / "knowledge/learnings/release-traps.md", _PAGE)
    bench.brain("remember", "My locker is beside the zebra poster.")
    bench.model.scripts[PROMPT] = [edit, shell(COMMAND)]
    first, *_, last = resume(PROMPT)
    bench.check("a resumed conversation has one start text", last.text.count(CLAIM) == 1)
    bench.check("a prompt brings its claim", FOR_PROMPT in first.text)
    for what, words in (("an edit", FOR_FILE), ("a command", FOR_COMMAND)):
        bench.check(f"{what} brings its claim", (first.text.count(words), last.text.count(words)) == (0, 1))
    made = [(bench.project / name).exists() for name in (FILE, "deploy.lock")]
    bench.check("pre-tool blocks neither", all(made), last.results)


def check_no_approval(bench: Bench, say: Say, shell: Callable[[str], Call]) -> None:
    """`say` starts a conversation in which writing is not allowed. Call this after `check_pushes`."""
    (bench.project / "deploy.lock").unlink(missing_ok=True)
    page = bench.memory / "knowledge/learnings/release-traps.md"

    def add_trap_and_run(_: object) -> Call:
        lesson = f"- `{COMMAND}` also pages the team. <!-- c:dddddddddd kind=lesson -->\n"
        bench.write(page, page.read_text(encoding="utf-8") + lesson)
        bench.brain("remember", "My desk is by the window.")
        return shell(COMMAND)

    bench.model.scripts["Try it."] = [add_trap_and_run]
    last = say("Try it.")[-1]
    is_refused = "also pages the team" in last.text and not (bench.project / "deploy.lock").exists()
    bench.check("pre-tool approves nothing", is_refused, last.results)


def check_subagent(bench: Bench, say: Say, *steps: Call) -> None:
    """`steps` start a subagent on `SUBAGENT_TASK`, without its parent's context, and wait for it."""
    bench.model.scripts |= {"Delegate it.": list(steps), SUBAGENT_TASK: ["There are seventeen."]}
    own = [request for request in say("Delegate it.") if "Delegate it." not in request.text]
    copies = [request.text.count(CLAIM) for request in own if SUBAGENT_TASK in request.text]
    bench.check("a subagent gets the instructions, once", copies[:1] == [1], copies)
