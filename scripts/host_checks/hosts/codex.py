"""Brain inside Codex."""

import json
import subprocess
import sys

from host_checks import pushes
from host_checks.bench import Bench
from host_checks.loop import check_capture, check_ending, check_loop
from host_checks.model import Call, Request

PACKAGE = "@openai/codex@0.177.3"
PROGRAM = "codex"

_CONFIG = """\
openai_base_url = "{url}/v1"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
features.daemon_auto_start = false

[sandbox_workspace_write]
# This home is in /tmp, which the sandbox would leave writable. A real home is not.
exclude_slash_tmp = true

[projects."{project}"]
trust_level = "trusted"
"""


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "exec", "--strict-config", "--sandbox", "read-only", prompt)

    def type_in(prompt: str) -> list[Request]:
        return bench.type_in(prompt, PROGRAM, ready="›", leave="/quit")

    def resume(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "exec", "--sandbox", "workspace-write", "resume", "--last", prompt)

    bench.write(".codex/config.toml", _CONFIG.format(url=bench.model.url, project=bench.project))
    bench.write(".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": "sk-made-up"}))
    bench.connect_as_installed()
    is_silent = "<brain-memory>\n" not in say("Hello.")[-1].text
    state = bench.run("brain", "doctor").stdout
    bench.check("doctor reports untrusted hooks", is_silent and "untrusted" in state, state)
    trust_hooks(bench)
    check_changed_hook(bench)
    check_loop(bench, type_in)
    sent = "".join(request.text for request in bench.model.requests)
    bench.check("the skill is listed with its description", "brain-memory: The user's long-term" in sent)
    patch = f"*** Begin Patch\n*** Add File: {pushes.FILE}\n+-- empty\n*** End Patch"
    pushes.check_pushes(bench, say, resume, tool("apply_patch", patch), shell)
    pushes.check_no_approval(bench, say, shell)
    spawn = {"task_name": "count", "message": pushes.SUBAGENT_TASK, "fork_turns": "none"}
    steps = (Call("spawn_agent", spawn, "collaboration"), Call("wait_agent", {}, "collaboration"))
    pushes.check_subagent(bench, say, *steps)
    for mode in ("read-only", "workspace-write"):
        check_sandbox(bench, mode)
    check_capture(bench, PROGRAM, "exec")
    check_ending(bench, say)


def tool(name: str, arguments: object) -> Call:
    """Codex's default model calls tools from JavaScript."""
    return Call("exec", f"text(await tools.{name}({json.dumps(arguments)}))")


def shell(command: str) -> Call:
    return tool("exec_command", {"cmd": command})


def check_sandbox(bench: Bench, mode: str) -> None:
    program, prompt = f"{sys.executable} -P -m brain --memory {bench.memory}", f"Try the {mode} sandbox."
    bench.model.scripts[prompt] = [
        shell("brain search locker"),
        shell(f"{program} remember 'The sky is plaid.'"),
        tool("mcp__brain__remember", {"text": f"Backups run at noon ({mode})."}),
        shell("brain search Backups"),
        shell(f"{program} search locker"),
        shell(f"touch {bench.memory}/outside.md"),
        tool("exec_command", {"cmd": f"{program} remember 'The sea is plaid.'", "workdir": str(bench.bin)}),
    ]
    results = bench.talk(PROGRAM, "exec", "--sandbox", mode, prompt)[-1].results
    claims = bench.brain("claims")
    is_found = "zebra" in results[0] and f"noon ({mode})" in results[3] and "zebra" in results[4]
    bench.check(f"{mode}: search works", is_found, results)
    bench.check(f"{mode}: the remember tool works", f"noon ({mode})" in claims, results[2])
    is_refused = "plaid" not in claims and all("MCP tool" in results[index] for index in (1, 6))
    bench.check(f"{mode}: the command names that tool, and writes from no folder", is_refused, results)
    bench.check(f"{mode}: the memory's files stay read-only", not (bench.memory / "outside.md").exists())


def check_changed_hook(bench: Bench) -> None:
    file = bench.home / ".codex/hooks.json"
    text, before = file.read_text("utf-8"), bench.brain("connect")
    file.write_text(text.replace("Bash|apply_patch", "Bash"), "utf-8")
    after = bench.brain("connect")
    file.write_text(text, "utf-8")
    is_named = "skips" not in before and "disabled hooks: pre-tool." in after
    bench.check("a trusted hook that changed is untrusted", is_named, before + after)


def trust_hooks(bench: Bench) -> None:
    """Record what Codex records when its user reviews the hooks and trusts them."""
    messages = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "check", "version": "0"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(bench.project)]}},
    )
    pipe, command = subprocess.PIPE, (PROGRAM, "app-server")
    with subprocess.Popen(
        command, env=bench.env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as server:
        server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
        server.stdin.flush()
        listed = next(reply["result"] for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
    with (bench.home / ".codex/config.toml").open("a", encoding="utf-8") as config:
        for hook in listed["data"][0]["hooks"]:
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
