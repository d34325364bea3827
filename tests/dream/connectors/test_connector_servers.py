import json
import subprocess
import sys

import pytest
import typer
from filelock import FileLock
from in_process import brain
from probing import KEY, Probing
from staging import Staged
from typer.testing import CliRunner

from brain.cli.commands.connectors import probe as probe_command
from brain.errors import BrainError
from brain.settings import settings_file
from dream.connectors import fetched_sessions

# Starts a child that ignores its parent's end, and holds a lock for as long as it lives.
WITH_CHILD = """
import subprocess, sys
HOLD = "import fcntl, sys, time; f = open(sys.argv[1], 'w'); fcntl.flock(f, fcntl.LOCK_EX)"
HOLD += "; print(flush=True); time.sleep(600)"
child = subprocess.Popen([sys.executable, "-S", "-c", HOLD, sys.argv[1]], stdout=subprocess.PIPE)
child.stdout.readline()
"""
SDK_SERVER = '''
import os
from mcp.server import MCPServer

server = MCPServer("tickets")

@server.tool()
def ticket(number: int) -> str:
    """Look a ticket up."""
    if number == 0:
        raise ValueError("no such ticket")
    if number == 3:
        return "\\n\\n".join(f"Comment {n} " + "word " * 60 for n in range(50))
    return f"Ticket {number} was closed by Ines.\\n\\n{os.environ.get('GIVEN')} {os.environ.get('WITHHELD')}"

@server.tool()
def delete(number: int) -> str:
    return "deleted"

server.run()
'''
# Written without the SDK, which takes a second to import. Ticket 1 makes it die, and ticket 2 hang.
FAULTY_SERVER = """
import json, os, time
TOOL = {"name": "ticket", "description": "Look a ticket up.", "inputSchema": {"type": "object"}}

def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tickets", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    number = params["arguments"]["number"]
    if number == 1:
        print("the disk is full", file=sys.stderr, flush=True)
        os._exit(3)
    if number == 2:
        time.sleep(600)
    return {"result": {"content": [{"type": "text", "text": f"Ticket {number}"}]}}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def server_table(tmp_path, program):
    (tmp_path / "server.py").write_text(WITH_CHILD + program)
    command = [sys.executable, str(tmp_path / "server.py"), str(tmp_path / "alive")]
    return {"command": command, "tools": ["ticket"], "env": ["GIVEN"]}


def wait_for_its_end(tmp_path):
    with FileLock(tmp_path / "alive", timeout=60):
        pass


def test_only_named_tools_are_offered_and_their_replies_can_be_cited(memory, tmp_path, monkeypatch):
    table = server_table(tmp_path, SDK_SERVER)
    monkeypatch.setenv("GIVEN", KEY)
    monkeypatch.setenv("WITHHELD", "private")
    probe = Probing(memory, tmp_path / "run", desk=table)
    with probe.open() as probes:
        ticket, more = probes.tools()
        assert (ticket.name, list(ticket.schema["properties"])) == ("probe_desk_ticket", ["number"])
        with pytest.raises(BrainError, match="no tool"):
            probes.tool("probe_desk_delete")
        reply, long = ticket.run({"number": 41}), ticket.run({"number": 3})
        assert ticket.run({"number": 41}) == reply
        assert "Comment 49" not in long
        assert "Comment 49" in more.run({"session": probe.session(long).id, "page": 2})
        for arguments in ({"number": 0}, {"number": "many"}):
            with pytest.raises(BrainError, match="ticket failed"):
                ticket.run(arguments)
    wait_for_its_end(tmp_path)
    assert "> [redacted:anthropic-key] None" in reply
    assert len(fetched_sessions(probe.home)) == 2
    probe.cite(reply, "Ticket 41 was closed by Ines")
    assert memory.lint().ok and (memory.status().sessions, memory.status().waiting) == (1, 0)


def test_a_server_that_dies_or_hangs_is_an_error_and_is_started_again(memory, tmp_path, monkeypatch):
    # The SDK gives a hung server two seconds to exit by itself.
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1, raising=False)
    table = server_table(tmp_path, FAULTY_SERVER)
    with Probing(memory, tmp_path / "run", desk=table).open() as probes:
        ticket = probes.tool("probe_desk_ticket")
        with pytest.raises(BrainError, match="the disk is full"):
            ticket.run({"number": 1})
        assert "Ticket 7" in ticket.run({"number": 7})
        # Shortened only now, so that a slow start cannot fail the test.
        object.__setattr__(probes._connectors[0], "timeout", 0.2)
        with pytest.raises(BrainError, match="timed out"):
            ticket.run({"number": 2})
        wait_for_its_end(tmp_path)


@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [
        (["/no/such/program"], 60, "No such file"),
        ([sys.executable, "-c", "print('hello'); raise SystemExit('no token')"], 60, "no token"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], 0.2, "timed out"),
    ],
)
def test_a_server_that_does_not_start_says_why(memory, tmp_path, monkeypatch, command, timeout, cause):
    # The SDK's first probe has a wait of its own, of ten seconds.
    monkeypatch.setattr("mcp.client.session.DISCOVER_TIMEOUT_SECONDS", timeout, raising=False)
    table = {"command": command, "tools": ["a.b/c"], "timeout": timeout}
    with Probing(memory, tmp_path / "run", desk=table).open() as probes:
        tool = probes.tools()[0]
        assert tool.name.startswith("probe_desk_a_b_c_") and cause in tool.description
        with pytest.raises(BrainError, match=cause):
            tool.run({})


def test_no_process_outlives_a_dream_that_is_killed(memory, tmp_path):
    table = server_table(tmp_path, FAULTY_SERVER)
    script = f"""
import os
from pathlib import Path
from brain.settings import Settings
from dream.connectors import Probes
probes = Probes(Settings({{"connectors": {{"desk": {table!r}}}}}), Path({str(memory.path)!r}), Path("run"))
print(probes.tools()[0].description, flush=True)
os._exit(9)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False)
    assert done.stdout.startswith(b"Look a ticket up.")
    wait_for_its_end(tmp_path)


def test_connectors_are_added_listed_and_removed(memory, tmp_path):
    def connector(*arguments):
        return brain("--memory", memory.path, "connector", *arguments, cwd=memory.path)

    assert connector("add", "docs", "--folder", tmp_path, "--this-memory").returncode == 0
    assert connector("add", "desk", "--tool", "a", "--tool", "b", "--", "git", "--x", "y").returncode == 0
    before = settings_file().read_text()
    for status, *bad in (
        (2, "docs", "--folder", tmp_path),
        (2, "Bad.Name", "--folder", tmp_path),
        (2, "x", "--", "git"),
        (2, "x", "--tool", "a", "--env", "TOKEN=abc", "--", "git"),
        (1, "x", "--git", tmp_path),
    ):
        done = connector("add", *bad)
        assert (done.returncode, done.stderr[:6]) == (status, "brain:")
    assert settings_file().read_text() == before
    docs, desk = json.loads(connector("list", "--json").stdout)
    assert docs == {
        "name": "docs",
        "kind": "folder",
        "path": str(tmp_path),
        "memory": str(memory.path),
        "project": None,
    }
    assert (desk["tools"], desk["command"][1:]) == (["a", "b"], ["--x", "y"])
    assert desk["path"] != str(memory.path)
    assert [connector("remove", "docs").returncode for _ in range(2)] == [0, 1]
    assert connector("list").stdout.startswith("desk: a, b of /")


def test_a_misspelt_limit_is_refused(memory, tmp_path):
    with pytest.raises(BrainError, match=r"connectors\.docs.*memroy"):
        Probing(memory, tmp_path, docs={"folder": str(tmp_path), "memroy": "/other"}).open()


def test_an_outside_agent_probes_for_the_open_stage(memory, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "2019").write_text("The Oslo office opened in 2019.")
    brain("connector", "add", "docs", "--folder", tmp_path / "papers")
    app = typer.Typer()
    app.command()(probe_command)

    def probe(*arguments):
        return CliRunner().invoke(app, arguments, obj=memory.path)

    assert "dream begin" in str(probe("probe_docs_list").exception)
    home = Staged(memory).stage.home
    assert "probe_docs_read path=… [page=…]" in probe().stdout
    assert "## t1\n> The Oslo office" in probe("probe_docs_read", "path=2019", "page=1").stdout
    assert [session.title for session in fetched_sessions(home).values()] == ["2019"]
    assert "KEY=VALUE" in str(probe("probe_docs_read", "2019").exception)
