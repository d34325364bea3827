"""`brain serve`, on a real socket."""

import contextlib
import http.client
import json
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from histories import POTTERY, fill
from in_process import brain
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.responses import RedirectResponse
from support import git, open_workspace

from brain import BrainError, Memory, UsageError
from brain.http.app import application
from brain.web import http_server
from brain.web.guard import MAX_BODY_BYTES
from sandbox.workset.remote import RemoteSource

TOKEN = "a-token-made-up-for-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}
ROUTES = ["/v1/search", "/v1/context", "/v1/start", "/v1/fetch", "/v1/recall", "/mcp", "/nowhere"]


@contextlib.contextmanager
def serving(memory, **options):
    with (
        application(open_workspace(memory), TOKEN, **options) as app,
        http_server.serve_in_background(app) as url,
    ):
        yield url


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("served") / "memory") as memory, serving(fill(memory)) as url:
        yield url


def post(url, route, body=None, headers=BEARER, **options):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(
            "POST", route, json.dumps(body) if isinstance(body, dict) else body, headers, **options
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@pytest.mark.parametrize("given", [None, "Bearer ", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}é"])
def test_every_route_needs_the_token(served, given):
    for route in ROUTES:
        status, reply = post(served, route, {"query": "sesame"}, {"authorization": given} if given else {})
        assert status == 401 and "token" in reply["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 421),
        ({"host": "localhost.example:7411"}, 421),
        ({"host": "localhost@example"}, 421),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:7411", "origin": "http://localhost:3000"}, 403),
        ({"host": "LocalHost:7411", "origin": "http://localhost:7411"}, 200),
        ({"host": "[::1]:7411"}, 200),
    ],
)
def test_host_and_origin_are_checked(served, headers, status):
    assert post(served, "/v1/context", {}, BEARER | headers)[0] == status


def test_an_oversized_request_is_refused_whether_or_not_it_says_so(served):
    assert post(served, "/mcp", None, BEARER | {"content-length": str(MAX_BODY_BYTES + 1)})[0] == 413
    assert post(served, "/v1/fetch", iter([b" " * MAX_BODY_BYTES, b"{}"]))[0] == 413
    assert post(served, "/v1/fetch", {"names": ["a"] * 1001})[0] == 400
    assert post(served, "/v1/search", {"query": "a" * 10_001})[0] == 400


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        "[" * 100_000,
        b"\xff",
        {},
        {"query": 3},
        {"query": "a", "limit": 0},
        {"query": "a", "held": [1]},
    ],
    ids=range(8),
)
def test_a_bad_request_gets_an_error_message(served, body):
    status, reply = post(served, "/v1/search", body)
    assert status == 400 and reply["error"]


@pytest.mark.parametrize(
    "path",
    ["../x.md", "notes/../../x.md", "notes\\..\\..\\x.md", "/tmp/x.md", ".git/config", ".brain/.gitignore"],
)
def test_a_path_that_climbs_out_or_is_hidden_is_refused(served, path):
    status, reply = post(served, "/v1/fetch", {"names": [path]})
    assert status == 400 and "outside the memory" in reply["error"]
    status, reply = post(served, "/v1/fetch", {"held": {path: ""}})
    assert reply["gone"] == [path] and set(reply["files"]) == {"AGENTS.md", "INDEX.md"}


@pytest.mark.parametrize("committed", [False, True])
def test_no_symlink_is_followed(memory, tmp_path, committed):
    fill(memory)
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "owner.md").write_text("The walrus is private.\n")
    (memory.path / "notes/link.md").symlink_to(outside / "owner.md")
    shutil.rmtree(memory.path / "knowledge/entities")
    (memory.path / "knowledge/entities").symlink_to(outside)
    if committed:
        git(memory.path, "add", "-A")
        git(memory.path, "commit", "-m", "Link")
    names = ["notes/link.md", "knowledge/entities/owner.md"]
    with serving(memory) as url:
        fetched = post(url, "/v1/fetch", {"names": names})[1]
        others = post(url, "/v1/start", {}), post(url, "/v1/recall", {"need": "walrus"})
        assert post(url, "/v1/search", {"query": "walrus"}) == (200, [])
    assert fetched["missing"] == names and "is private" not in json.dumps([fetched, others])


def test_search_and_context_answer_as_the_commands_do(served):
    status, hits = post(served, "/v1/search", {"query": "kiln", "area": "sessions"})
    assert (status, hits[0]["path"], hits[0]["turn"]) == (200, POTTERY, 2)
    assert "Delft" in post(served, "/v1/context", {"question": "kiln?"})[1]["text"]


def tools_at(url):
    async def listed():
        async with (
            httpx2.AsyncClient(headers=BEARER, trust_env=False) as web,
            Client(streamable_http_client(f"{url}/mcp", http_client=web)) as client,
        ):
            assert "Delft" in (await client.call_tool("search", {"query": "kiln"})).content[0].text
            return {tool.name for tool in (await client.list_tools()).tools}

    return anyio.run(listed)


def test_mcp_is_read_only_unless_asked(served, memory):
    assert not {"remember", "retract"} & tools_at(served)
    with serving(fill(memory), writable=True) as url:
        assert {"remember", "retract"} <= tools_at(url)


def test_a_weak_token_is_refused(memory):
    with pytest.raises(UsageError, match="at least 16"), application(open_workspace(memory), "secret"):
        pass


def test_the_client_names_what_went_wrong(served):
    with pytest.raises(BrainError, match="token is missing or wrong"):
        RemoteSource(served, "wrong").start(10_000, {})
    with pytest.raises(BrainError, match="not Brain's server"):
        RemoteSource(f"{served}/elsewhere", TOKEN).start(10_000, {})
    with pytest.raises(UsageError, match="address is like"):
        RemoteSource("file:///x", TOKEN)


def test_the_client_follows_no_redirect_and_uses_no_proxy_for_loopback(served, monkeypatch):
    paths = []

    async def redirect(scope, receive, send):
        if scope["type"] == "http":
            paths.append(scope["path"])
            await RedirectResponse(f"{served}/v1/start")(scope, receive, send)

    with http_server.serve_in_background(redirect) as other:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other)
        assert RemoteSource(served, TOKEN).start(10_000, {}).files and paths == []
        with pytest.raises(BrainError, match="HTTP 307"):
            RemoteSource(other, TOKEN).start(10_000, {})
    assert paths == ["/v1/start"]


def test_a_remote_working_set_through_the_commands(memory, tmp_path):
    fill(memory)
    (memory.path / "notes/windows.md").write_bytes("café\r\n".encode())
    (memory.path / "notes/latin.md").write_bytes(b"caf\xe9\r\n")
    work = tmp_path / "work"
    command = [sys.executable, "-m", "brain", "--memory", memory.path, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            about = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")
            assert about["url"].startswith("http://127.0.0.1:") and not about["writable"]
            made = brain(
                "sandbox", "init", work, "--server", about["url"], "--token-file", about["token_file"]
            )
            assert made.returncode == 0, made.stderr
            assert "Delft" in brain("recall", "kiln", cwd=work).stdout
        finally:
            server.send_signal(signal.SIGTERM)
    # A file that cannot be decoded has no known project, so it is left out.
    assert not (work / "notes/latin.md").exists()
    for path in (POTTERY, "notes/windows.md"):
        assert (work / path).read_bytes() == (memory.path / path).read_bytes()
    stopped = brain("sandbox", "refresh", work)
    assert stopped.returncode == 1 and "Is `brain serve` running?" in stopped.stderr
