"""Brain inside opencode."""

import json
import re

from host_checks import pushes
from host_checks.bench import Bench
from host_checks.loop import check_capture, check_ending, check_loop
from host_checks.model import Call, Request

PACKAGE = "opencode-ai@1.19.5"
PROGRAM = "opencode"

_MODEL = "anthropic/claude-sonnet-4-5"
_TEMPLATE = "Follow the shipping checklist for"


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "run", *prompt.split())

    def type_in(prompt: str) -> list[Request]:
        return bench.type_in(prompt, PROGRAM, ready="Ask anything", leave="/exit")

    def resume(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "run", "--continue", *prompt.split())

    configure(bench)
    bench.brain("connect", bench.host, "--yes")
    check_loop(bench, type_in)
    edit = Call("write", {"filePath": str(bench.project / pushes.FILE), "content": "-- empty"})
    pushes.check_pushes(bench, say, resume, edit, shell)
    delegate = {"description": "Count", "prompt": pushes.SUBAGENT_TASK, "subagent_type": "general"}
    pushes.check_subagent(bench, say, Call("task", delegate))
    bench.model.scripts[_TEMPLATE] = [
        Call("brain_search", {"query": "locker"}),
        shell("brain remember 'Staging resets nightly.'"),
    ]
    last = bench.talk(PROGRAM, "run", "--command", "ship", "today")[-1]
    # Loading a skill needs ripgrep, which opencode would download.
    bench.check("the skill is listed", "<name>brain-memory</name>" in last.text)
    bench.check("the MCP server answers", "zebra" in last.results[0], last.results)
    claims = bench.brain("claims")
    bench.check("its shell is an agent's", "(opencode)" in claims, claims)
    check_capture(bench, PROGRAM, "run")
    stored = bench.transcripts()
    bench.check("a command is stored as typed", "/ship today" in stored and _TEMPLATE not in stored, stored)
    bench.check("a last reply is captured", re.search(r"Good morning\.\s+## t2\s+assistant", stored), stored)
    copies = list(bench.home.glob(".local/state/brain/**/ses_*.json"))
    bench.check("no copy is left after the import", not copies, copies)
    check_ending(bench, say)


def shell(command: str) -> Call:
    return Call("bash", {"command": command, "description": "Run it"})


def configure(bench: Bench) -> None:
    config = {
        "model": _MODEL,
        "small_model": _MODEL,
        "provider": {"anthropic": {"options": {"baseURL": f"{bench.model.url}/v1", "apiKey": "made-up"}}},
        "command": {"ship": {"template": f"{_TEMPLATE} $ARGUMENTS."}},
        "agent": {"title": {"disable": True}},
        "autoupdate": False,
        "share": "disabled",
    }
    bench.write(".config/opencode/opencode.json", json.dumps(config))
    bench.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}
    # opencode installs its plugin library before it loads any plugin. Brain's does not use that library.
    bench.env["npm_config_offline"] = "true"
