import json
import socket
import subprocess
import sys

import pytest
from model_server import PROVIDERS, ModelServer, call, calls, fail, say, thinking

from sandbox.agent.budget import Budget, Limits
from sandbox.agent.loop import Agent
from sandbox.agent.model import Conversation, ProviderError, Reply, ToolCall, ToolResult, UserMessage
from sandbox.agent.tools import tool
from sandbox.clients import connect, sending


@tool
def echo(word: str) -> str:
    """Say it back."""
    return word


def agent(provider, url, key=ModelServer.key):
    return Agent(connect(provider, "scripted", url, key), "Be brief.", [echo], Budget(Limits()))


def test_anthropic_gets_moving_breakpoints_and_its_thinking_back():
    script = [thinking("Let me see.", call("echo", word=word)) for word in "abc"]
    with ModelServer([*script, "Done."]) as server:
        agent("anthropic", server.url_for("anthropic")).run("Go")
    body = server.requests[-1].body
    assert body["stream"]
    assert "cache_control" in body["system"][-1]
    assert "cache_control" in body["tools"][-1]
    assert [n for n, each in enumerate(body["messages"]) if "cache_control" in json.dumps(each)] == [4, 6]
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": "signature-1"}
    assert body["messages"][1]["content"][0] == thought


@pytest.mark.parametrize(
    "quirks",
    ["no_usage", "no_ids", "same_ids", "no_index", "no_ids no_index", "no_stream_options new_limit_name"],
)
def test_local_servers_quirks(quirks):
    two = calls(call("echo", word="a"), call("echo", word="b"))
    with ModelServer(
        [two, call("echo", word="c"), "<think>Hm.</think>Done."], quirks=["no_key", *quirks.split()]
    ) as server:
        it = agent("openai", server.url_for("openai"), None)
        assert it.run("Go") == "Done."
    assert [request.last_text for request in server.requests] == ["Go", "a\nb", "c"]
    assert min(it.budget.usage.input, it.budget.usage.output) > 0


def test_a_server_that_ignores_the_output_limit_is_cut_off():
    with ModelServer([say("la " * 1000)]) as server:
        model = connect("openai", "scripted", server.url_for("openai"), server.key)
        reply = model.complete(Conversation("", (UserMessage("Go"),), max_output=10), Budget(Limits()))
    assert reply.stop == "cut_off"


@pytest.mark.parametrize("key", [None, ModelServer.key])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_nothing_is_taken_from_the_environment(provider, key, monkeypatch):
    with ModelServer(["Done."], quirks=["no_key"]) as server, ModelServer([]) as other:
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE"):
            monkeypatch.setenv(f"{provider.upper()}_{name}", "ambient")
        monkeypatch.setenv(
            f"{provider.upper()}_CUSTOM_HEADERS", "X-A: ambient\nAuthorization: Bearer ambient"
        )
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", other.url_for(provider))
        monkeypatch.setenv("http_proxy", other.url_for("anthropic"))
        monkeypatch.setenv("no_proxy", "")
        assert agent(provider, server.url_for(provider), key).run("Go") == "Done."
    assert "ambient" not in str(server.requests[0].headers)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_server_that_is_down(provider, monkeypatch):
    monkeypatch.setattr(sending, "FIRST_PAUSE_SECONDS", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        it = agent(provider, f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(ProviderError, match="cannot be reached"):
            it.run("Go")
    assert (it.budget.steps, it.budget.usage.total) == (sending.ATTEMPTS, 0)


def test_pauses_grow_unless_the_server_names_one(monkeypatch):
    pauses = []
    with ModelServer([*[fail(503, retry_after=None)] * 3, fail(429, retry_after="7"), "Done."]) as server:
        monkeypatch.setattr(sending.time, "sleep", pauses.append)
        agent("anthropic", server.url_for("anthropic")).run("Go")
    assert 1 <= pauses[0] < 2 <= pauses[1] < 4 <= pauses[2] < pauses[3] == 7


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("gemini", "m", None, "k"), "no provider"),
        (("anthropic", "m", None, None), "no API key"),
        (("anthropic", "m", None, "a\nb"), "character"),
        (("openai", "m", "localhost:11434", None), "base URL"),
    ],
)
def test_bad_settings_are_named(arguments, words):
    with pytest.raises(ProviderError, match=words):
        connect(*arguments)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ProviderError, match=r"brain-memory\[openai\]"):
        connect("openai", "m", None, "k")


def test_no_sdk_is_imported_before_it_is_needed():
    program = (
        "import sys, sandbox.agent.loop, sandbox.clients, sandbox.exploring.read_tools; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"anthropic", "openai", "httpx2"} & set(loaded.stdout.split())


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    "rest",
    [
        (Reply("Hi"),),
        (UserMessage("Again"),),
        (Reply(""), UserMessage("Go")),
        (Reply(calls=(ToolCall("a", "echo", "{}"),)), UserMessage("Go")),
        (Reply("Hi"), UserMessage(results=(ToolResult("b", "x"),))),
    ],
)
def test_the_scripted_server_rejects_a_malformed_conversation(provider, rest):
    with pytest.raises(AssertionError, match="malformed"), ModelServer(["Done."]) as server:
        model = connect(provider, "scripted", server.url_for(provider), server.key)
        with pytest.raises(ProviderError, match="HTTP 400"):
            model.complete(Conversation("", (UserMessage("Go"), *rest)), Budget(Limits()))
