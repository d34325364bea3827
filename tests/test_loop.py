"""Capture, Dream, context and retraction end to end, through the commands that `brain connect` installs."""

import json
import os
import re
import subprocess

import anyio
from host_logs import shell, write_log
from mcp import Client, StdioServerParameters

from brain import Memory
from brain.connect.edits import apply
from brain.connect.plan import plan_connect


def test_a_conversation_is_captured_dreamt_shown_and_retracted(tmp_path, home):
    memory = Memory.create(tmp_path / "Ana's memory")
    project = tmp_path / "shop"
    project.mkdir()
    apply(plan_connect("claude-code", memory.path))
    hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    server = json.loads((home / ".claude.json").read_text())["mcpServers"]["brain"]

    def fire(event, **call):
        command, payload = hooks[event][0]["hooks"][0]["command"], json.dumps({"cwd": str(project), **call})
        process = subprocess.run(command, shell=True, input=payload, capture_output=True, encoding="utf-8")
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout

    log = write_log(
        tmp_path,
        "monday",
        project,
        "Never store prices as floats, use whole cents.",
        *shell("uv run pytest -q", "12 passed in 0.31s"),
        ("assistant", "Caching the totals didn't help, so I reverted it."),
    )
    assert fire("SessionEnd", session_id="monday", transcript_path=str(log)) == ""
    memory.dream()

    shown = fire("SessionStart", session_id="tuesday")
    assert "`uv run pytest -q`" in shown.partition("How to check work here:")[2]
    assert "Caching the totals" in shown.partition("Last conversations")[2]
    (claim,) = re.findall(r"(?m)^- .*whole cents.* c:(\w{10})", shown)

    async def use():
        launch = StdioServerParameters(
            command=server["command"], args=server["args"], env=dict(os.environ), cwd=project
        )
        async with Client(launch) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result
                return result.content[0].text

            assert claim in await call("search", query="how are prices stored?")
            proof = await call("why", target=claim)
            assert "Never store prices as floats" in proof
            assert "monday" in proof
            assert claim in await call("retract", target=claim)

    anyio.run(use)
    shown = fire("SessionStart", session_id="wednesday")
    assert "floats" not in shown
    assert "uv run pytest -q" in shown
