"""Brain inside Codex."""

import json
import subprocess

from host_checks.bench import Bench
from host_checks.loop import check_ending, check_loop
from host_checks.model import Request

PACKAGE = "@openai/codex@0.177.3"
PROGRAM = "codex"

_CONFIG = """\
openai_base_url = "{url}/v1"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[sandbox_workspace_write]
# This home is in /tmp, which the sandbox would leave writable. A real home is not.
exclude_slash_tmp = true
"""


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "exec", "--strict-config", prompt)

    bench.env["CODEX_API_KEY"] = "sk-made-up"
    bench.write(".codex/config.toml", _CONFIG.format(url=bench.model.url))
    bench.brain("connect", bench.host, "--yes")
    trust_hooks(bench)
    check_loop(bench, say)
    check_ending(bench, say)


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
