"""Brain inside Gemini CLI."""

import json
from collections.abc import Iterator

from host_checks import pushes
from host_checks.bench import Bench
from host_checks.loop import CLAIM, Say, check_ending, check_loop, dream
from host_checks.model import Api, Call, Json, Part, Request, text_in

PACKAGE = "@google/gemini-cli@0.72.0"
PROGRAM = "gemini"

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "--prompt", prompt)

    def type_in(prompt: str) -> list[Request]:
        return bench.type_in(prompt, PROGRAM, ready="Type your message", leave="/quit")

    def resume(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "--resume", "latest", "--yolo", "--prompt", prompt)

    bench.model.apis[":streamGenerateContent"] = Api(_parts, _events)
    bench.env |= {"GOOGLE_GEMINI_BASE_URL": bench.model.url, "GEMINI_API_KEY": "made-up"}
    bench.write(".gemini/trustedFolders.json", json.dumps({str(bench.project): "TRUST_FOLDER"}))
    text = f"// My settings.\n{json.dumps(_SETTINGS, indent=2)}\n"
    settings = bench.write(".gemini/settings.json", text)
    bench.brain("connect", bench.host, "--yes")
    check_loop(bench, type_in)
    edit = Call("write_file", {"file_path": pushes.FILE, "content": "-- empty"})
    pushes.check_pushes(bench, say, resume, edit, shell)
    bench.check("resuming keeps the first prompt", "Good afternoon." in bench.model.requests[-1].text)
    bench.model.scripts["Note it."] = [shell("brain remember 'Staging resets nightly.'")]
    resume("Note it.")
    claims = bench.brain("claims")
    bench.check("its shell is an agent's", "(gemini-cli)" in claims, claims)
    check_permissions(bench, say)
    delegate = Call("invoke_agent", {"agent_name": "generalist", "prompt": pushes.SUBAGENT_TASK})
    pushes.check_subagent(bench, say, delegate)
    check_disabled(bench, say)
    bench.kill_while_waiting(PROGRAM, "--prompt", "This one is killed.")
    dream(bench)
    bench.check("a killed conversation is captured", "This one is killed." in bench.transcripts())
    check_ending(bench, say)
    bench.check("the settings are as they were", settings.read_text() == text, settings.read_text())


def shell(command: str) -> Call:
    return Call("run_shell_command", {"command": command})


def check_permissions(bench: Bench, say: Say) -> None:
    bench.model.scripts["Look it up."] = [
        Call("activate_skill", {"name": "brain-memory"}),
        Call("mcp_brain_search", {"query": "locker"}),
        Call("mcp_brain_remember", {"text": "The sky is plaid."}),
    ]
    skill, search, remember = say("Look it up.")[-1].results
    bench.check("the skill loads with no prompt", "Using the user's memory" in skill, skill)
    bench.check("reading needs no prompt", "zebra" in search, search)
    bench.check("writing still needs one", "plaid" not in bench.brain("claims"), remember)


def check_disabled(bench: Bench, say: Say) -> None:
    file = bench.home / ".gemini/settings.json"
    text = file.read_text("utf-8")
    file.write_text(text.replace("{", '{"hooksConfig": {"disabled": ["brain-prompt"]},', 1), "utf-8")
    is_silent, state = CLAIM not in say("Anyone there?")[-1].text, bench.run("brain", "doctor").stdout
    file.write_text(text, "utf-8")
    bench.check(
        "doctor names a disabled hook", is_silent and "hooks: user-prompt." in " ".join(state.split()), state
    )


def _parts(body: Json) -> Iterator[Part]:
    for content in body["contents"]:
        if content["role"] == "user":
            yield from (Part("functionResponse" in part, text_in(part)) for part in content["parts"])


def _events(step: str | Call) -> Iterator[Json]:
    part: Json = {"text": step}
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    }
