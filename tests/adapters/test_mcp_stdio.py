"""`brain mcp` as a host runs it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from mcp import Client, StdioServerParameters

from brain.store.git import Git
from brain.write.writer import open_writer

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
PATIENCE = 60


def command(memory, *options):
    return [sys.executable, *options, "-m", "brain", "--memory", str(memory.path), "mcp"]


def send(process, **message):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    process.stdin.flush()


def greeted(arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(arguments, encoding="utf-8", **pipes, **options)
    send(process, id=1, method="initialize", params=HELLO)
    assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "brain"
    send(process, method="notifications/initialized")
    return process


def test_the_sdks_client_sees_another_processs_writes(memory):
    program, *arguments = command(memory)
    server = StdioServerParameters(command=program, args=[*arguments, "--read-only"], env=dict(os.environ))

    async def ask():
        async with Client(server) as client:
            assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
            before = await client.call_tool("search", {"query": "部署"})
            memory.remember("今天讨论了部署方案")
            return before, await client.call_tool("search", {"query": "部署"})

    before, after = (result.content[0].text for result in anyio.run(ask))
    assert "Nothing found" in before and "部署方案" in after


def test_listing_loads_nothing_slow_and_prints_only_the_protocol(memory, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        greeted([*command(memory, "-X", "importtime"), "--all-tools"], stderr=log) as process,
    ):
        send(process, id=2, method="tools/list")
        assert "dream_begin" in {
            tool["name"] for tool in json.loads(process.stdout.readline())["result"]["tools"]
        }
        assert process.communicate(timeout=PATIENCE)[0] == ""
    assert process.returncode == 0
    loaded = {line.rpartition("|")[2].strip() for line in (tmp_path / "log").read_text().splitlines()}
    assert "mcp.server" in loaded
    assert loaded.isdisjoint({"anthropic", "tantivy", "numpy", "markdown_it", "openai", "dream.run"})
    write_path = {"brain.write", "brain.gate.grounding", "brain.ops.importing", "brain.ops.erasure"}
    assert loaded & write_path == set()


def test_it_ends_with_its_input_even_during_a_call(memory):
    with Git(memory.path) as git, open_writer(git), greeted(command(memory)) as process:
        send(process, id=2, method="tools/call", params={"name": "remember", "arguments": {"text": "Tea"}})
        send(process, id=3, method="tools/call", params={"name": "rules", "arguments": {}})
        assert json.loads(process.stdout.readline())["id"] == 3
        process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    assert memory.claims() == []


@pytest.mark.skipif(os.name == "nt", reason="a process there keeps its dead parent's id")
def test_it_ends_with_its_host_though_its_input_stays_open(memory):
    host = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    with ThreadPoolExecutor(1) as pool, greeted([*host, *command(memory)]) as process:
        process.kill()
        try:
            # The output ends only when every process that holds it has gone.
            assert pool.submit(process.stdout.read).result(PATIENCE) == ""
        finally:
            process.stdin.close()
