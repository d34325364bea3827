"""Brain inside Claude Code."""

import json
import sys
from pathlib import Path

from brain.hosts.claude_code import PLUGIN
from host_checks import pushes
from host_checks.bench import Bench
from host_checks.loop import CLAIM, Say, check_capture, check_ending, check_loop, dream
from host_checks.model import Call, Request

PACKAGE = "@anthropic-ai/claude-code@2.1.358"
PROGRAM = "claude"
REPOSITORY = Path(__file__).resolve().parents[3]


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "--print", prompt)

    def type_in(prompt: str) -> list[Request]:
        """Brain does not take a headless prompt for the user's words."""
        return bench.type_in(prompt, PROGRAM, ready="❯", leave="/exit")

    def resume(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "--print", "--continue", "--allowedTools=Write,Bash", prompt)

    bench.env |= {
        "ANTHROPIC_BASE_URL": bench.model.url,
        "ANTHROPIC_API_KEY": "sk-ant-made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    bench.write(".claude.json", json.dumps(first_run_answers(bench)))
    bench.connect_as_installed()
    check_loop(bench, type_in)
    edit = Call("Write", {"file_path": str(bench.project / pushes.FILE), "content": "-- empty"})
    pushes.check_pushes(bench, say, resume, edit, shell)
    pushes.check_no_approval(bench, say, shell)
    delegate = Call(
        "Agent", {"description": "Count", "prompt": pushes.SUBAGENT_TASK, "run_in_background": False}
    )
    pushes.check_subagent(bench, say, delegate)
    check_permissions(bench, say)
    check_own_tools(bench)
    check_capture(bench, PROGRAM, "--print")
    check_ending(bench, say)
    check_plugin(bench, say)


def first_run_answers(bench: Bench) -> dict[str, object]:
    return {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [bench.env["ANTHROPIC_API_KEY"]], "rejected": []},
        "projects": {str(bench.project): {"hasTrustDialogAccepted": True}},
    }


def shell(command: str) -> Call:
    return Call("Bash", {"command": command})


def results_of(bench: Bench, say: Say, *calls: Call) -> list[str]:
    prompt = f"Look it up ({len(bench.model.requests)})."
    bench.model.scripts[prompt] = [Call("ToolSearch", {"query": "brain", "max_results": 30}), *calls]
    return say(prompt)[-1].results[1:]


def check_permissions(bench: Bench, say: Say) -> None:
    program = f"{sys.executable} -P -m brain --memory {bench.memory}"
    reads = (
        Call("mcp__brain__search", {"query": "locker"}),
        Call("mcp__brain__grep", {"pattern": "locker"}),
        shell(f"{program} search locker"),
        shell(f"{program} context 'Where is my locker?'"),
    )
    refused = (
        Call("mcp__brain__remember", {"text": "The sky is plaid."}),
        shell(f"{program} remember 'The sky is plaid.'"),
        shell("brain search locker"),
        shell(f"{program} search locker > {bench.memory}/plaid.md"),
    )
    results = results_of(bench, say, Call("Skill", {"skill": "brain-memory"}), *reads, *refused)
    bench.check("the skill loads with no prompt", "Using the user's memory" in bench.model.requests[-1].text)
    bench.check("reading needs no prompt", all("zebra" in text for text in results[1:5]), results[1:5])
    is_written = "plaid" in bench.brain("claims") or (bench.memory / "plaid.md").exists()
    bench.check("writing still needs one", len(results) == 9 and not is_written, results)
    bench.check("so does a bare `brain`", "zebra" not in results[7], results[7])


def check_own_tools(bench: Bench) -> None:
    """Claude Code's own `Read` and `Grep`, on the memory's files."""
    bench.brain("remember", "Posts go out on Mondays.", "--subject", "Posts", "--project", bench.bin)
    own, other = (next(bench.memory.glob(f"knowledge/*/{name}.md")) for name in ("release-traps", "posts"))
    bench.model.scripts[prompt := f"Open them ({len(bench.model.requests)})."] = [
        Call("Read", {"file_path": str(own)}),
        Call("Grep", {"pattern": "schema", "path": str(own), "output_mode": "content"}),
        Call("Read", {"file_path": str(other)}),
        Call("Grep", {"pattern": "Posts", "path": str(bench.memory), "output_mode": "content"}),
    ]
    results = bench.talk(PROGRAM, "--print", "--tools=Read,Grep", prompt)[-1].results
    is_read = all(pushes.FOR_FILE in text for text in results[:2])
    bench.check("a page of the project opens with no prompt", is_read, results[:2])
    bench.check("another project's does not", "Mondays" not in "".join(results[2:]), results[2:])


def check_plugin(bench: Bench, say: Say) -> None:
    for step in (
        ("marketplace", "add", REPOSITORY),
        ("install", PLUGIN),
        ("validate", REPOSITORY / "plugin"),
    ):
        done = bench.run(PROGRAM, "plugin", *step)
        bench.check(f"plugin {step[0]} succeeds", not done.returncode, done.stdout + done.stderr)
    search = Call("mcp__plugin_brain_brain__search", {"query": "locker"})
    remember = Call("mcp__plugin_brain_brain__remember", {"text": "The sky is plaid."})
    results = results_of(bench, say, search, remember)
    sent = bench.model.requests[-1].text
    bench.check(
        "the plugin gives the start text and the skill", CLAIM in sent and "brain:brain-memory" in sent
    )
    bench.check("it reads with no prompt", "zebra" in results[0], results)
    bench.check("but does not write", "plaid" not in bench.brain("claims"), results)
    state = bench.brain("connect")
    bench.check("connect sees it", "(by the plugin). A hook last fired" in state, state)
    dream(bench)
    bench.check("it captures the conversation", "mcp__plugin_brain_brain__search" in bench.transcripts())
    bench.brain("connect", bench.host, "--yes")
    results_of(bench, say)
    sent = bench.model.requests[-1].text
    copies = [sent.count(words) for words in (CLAIM, "Brain is the user's long-term memory")]
    bench.check("with connect too, the text comes once", copies == [1, 1], copies)
    bench.check("and so do the tools", "mcp__brain__" in sent and "mcp__plugin_brain" not in sent)
