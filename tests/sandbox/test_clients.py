import json
import socket
import subprocess
import sys
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import httpx2
import pytest
from model_server import (
    PROVIDERS,
    ModelServer,
    call,
    calls,
    cut_off,
    dropped,
    fail,
    overflow,
    refusal,
    say,
    thinking,
)

from brain.settings import Settings
from sandbox import providers
from sandbox.agent.budget import Budget, Limits, Usage
from sandbox.agent.loop import Agent
from sandbox.agent.model import (
    ContextOverflowError,
    Conversation,
    ModelError,
    ProviderError,
    Reply,
    ToolCall,
    ToolResult,
    UserMessage,
)
from sandbox.agent.schemas import parse_as, schema_of, to_strict_schema
from sandbox.agent.tools import tool
from sandbox.clients import connect, openai_api, retrying_client
from sandbox.providers import price_of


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
    assert [n for n, message in enumerate(body["messages"]) if "cache_control" in json.dumps(message)] == [
        4,
        6,
    ]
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
        runner = agent("openai", server.url_for("openai"), None)
        assert runner.run("Go") == "Done."
    assert [request.last_text for request in server.requests] == ["Go", "a\nb", "c"]
    assert min(runner.budget.usage.input, runner.budget.usage.output) > 0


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
    monkeypatch.setattr(retrying_client, "FIRST_PAUSE_SECONDS", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        runner = agent(provider, f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(ProviderError, match="cannot be reached"):
            runner.run("Go")
    assert (runner.budget.steps, runner.budget.usage.total) == (retrying_client.ATTEMPTS, 0)


def test_pauses_grow_unless_the_server_names_one(monkeypatch):
    pauses = []
    with ModelServer([*[fail(503, retry_after=None)] * 3, fail(429, retry_after="7"), "Done."]) as server:
        monkeypatch.setattr(retrying_client.time, "sleep", pauses.append)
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


GO = Conversation("Be brief.", (UserMessage("Go"),))


def client(server, provider, **options):
    return connect(provider, "scripted", server.url_for(provider), server.key, **options)


def complete(model, conversation=GO, **limits):
    return model.complete(conversation, Budget(Limits(**limits)))


@dataclass
class Observation:
    quote: str
    kind: Annotated[Literal["decision", "trap"] | None, "What it is."] = None


@dataclass
class Summary:
    title: str
    observations: tuple[Observation, ...] = ()


STRUCTURED = replace(GO, schema=schema_of(Summary))
ANSWER = json.dumps({"title": "Tea {at} 5", "observations": [{"quote": "a", "kind": None}]})


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_structured_call_uses_the_apis_own_format(provider):
    with ModelServer([ANSWER, "Hi"]) as server:
        model = client(server, provider)
        reply = complete(model, STRUCTURED)
        complete(model)
    assert parse_as(Summary, json.loads(reply.text)) == Summary("Tea {at} 5", (Observation("a"),))
    structured, ordinary = server.requests
    assert structured.schema == (
        STRUCTURED.schema if provider == "anthropic" else to_strict_schema(STRUCTURED.schema)
    )
    assert "What it is." in structured.system
    assert (structured.tools, ordinary.schema, ordinary.system) == ([], None, "Be brief.")
    assert STRUCTURED.estimated_input() > GO.estimated_input() + 100


def test_a_strict_schema_makes_optional_fields_nullable_at_every_depth():
    schema = schema_of(Summary)
    fields = to_strict_schema(schema)["properties"]
    observations, null = fields["observations"]["anyOf"]
    assert (fields["title"], null) == ({"type": "string"}, {"type": "null"})
    assert observations["items"]["required"] == ["quote", "kind"]
    assert observations["items"]["properties"]["kind"] == {
        "anyOf": [{"type": "string", "enum": ["decision", "trap"]}, null],
        "description": "What it is.",
    }
    assert schema == schema_of(Summary)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("rejection", [fail(400, "Invalid request"), fail(500, "response_format: unknown")])
def test_a_server_that_rejects_the_format_gets_the_schema_in_the_prompt(provider, rejection):
    with ModelServer(lambda asked: rejection if asked.schema else f"Here:\n```json\n{ANSWER}\n```") as server:
        model = client(server, provider)
        assert [complete(model, STRUCTURED).text for _ in range(2)] == [ANSWER, ANSWER]
    assert [bool(request.schema) for request in server.requests] == [True, False, False]
    assert '"observations"' in server.requests[-1].system


def test_another_rejection_does_not_switch_the_format_off():
    with ModelServer([fail(400, "No."), fail(400, "No."), ANSWER]) as server:
        model = client(server, "openai")
        with pytest.raises(ProviderError, match="rejected"):
            complete(model, STRUCTURED)
        complete(model, STRUCTURED)
    assert server.requests[-1].schema


def script_needing_tokens(tokens, most=None, rejection=""):
    """A model whose reply takes `tokens`, on a server that allows at most `most`."""

    def script(request):
        if most and request.limit > most:
            return fail(400, rejection.format(request.limit))
        return replace(cut_off(), output_tokens=request.limit) if request.limit < tokens else "Done."

    return script


def limits(server):
    return [request.limit for request in server.requests]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_reply_that_reaches_the_limit_is_asked_for_again_with_a_higher_one(provider):
    with ModelServer(script_needing_tokens(40_000)) as server:
        model, budget = client(server, provider), Budget(Limits())
        assert model.complete(GO, budget).text == complete(model).text == "Done."
    assert limits(server) == [16_384, 32_000, 64_000, 64_000]
    assert 48_384 < budget.usage.output < 48_500


def test_a_reply_cut_short_of_the_limit_is_not_repeated_but_the_next_has_more_room():
    with ModelServer([cut_off(), "Done."]) as server:
        model = client(server, "openai")
        assert [complete(model).stop for _ in range(2)] == ["cut_off", "done"]
    assert limits(server) == [16_384, 32_000]


@pytest.mark.parametrize(
    ("provider", "rejection"),
    [
        ("anthropic", "max_tokens: {} > 4096, which is the maximum allowed number of output tokens"),
        ("openai", "Invalid max_tokens value, the valid range is [1, 4096]"),
        ("openai", "This model's maximum context length is 6000 tokens. You requested {} output tokens."),
        ("openai", "'max_tokens' or 'max_completion_tokens' is too large: {}."),
    ],
)
def test_a_limit_that_the_model_cannot_take_is_lowered_once(provider, rejection):
    with ModelServer(script_needing_tokens(100, 4096, rejection)) as server:
        model, budget = client(server, provider), Budget(Limits())
        assert model.complete(GO, budget).text == complete(model).text == "Done."
    assert limits(server) == [16_384, 8192, 4096, 4096]
    assert "max_tokens" in server.requests[-1].body
    assert budget.usage.total < 100


def test_a_reply_longer_than_the_model_allows_is_cut_off():
    with ModelServer(script_needing_tokens(20_000, 16_384, "max_tokens is too large")) as server:
        assert complete(client(server, "openai")).stop == "cut_off"
    assert limits(server) == [16_384, 32_000]


@pytest.mark.parametrize("most", [1000, 100_000])
def test_the_limit_that_the_user_sets_is_kept(most):
    with ModelServer(script_needing_tokens(200_000), quirks=["no_key"]) as server:
        table = {"model": {"base_url": server.url_for("openai"), "max_output": most}}
        assert complete(providers.models_for("openai", "m", Settings(table))[0]).stop == "cut_off"
    assert limits(server) == [most]


def test_a_small_budget_lowers_the_limit_only_for_that_request():
    with ModelServer(script_needing_tokens(100)) as server:
        model = client(server, "openai")
        complete(model, tokens=10_000)
        complete(model)
    assert limits(server) == [8192, 16_384]


def test_the_summariser_is_the_working_model_unless_one_is_set():
    local = {"base_url": "http://127.0.0.1:1/v1", "name": "large"}
    plain, cheap = Settings({"model": local}), Settings({"model": local | {"summariser": "small"}})
    assert providers.summariser_for("openai", "chosen", plain).name == "chosen"
    assert providers.summariser_for("openai", "chosen", cheap).name == "small"
    assert [providers.model_name("openai", None, held) for held in (cheap, Settings())] == ["large", None]


@pytest.mark.parametrize(
    ("model", "table", "dollars"),
    [
        ("claude-haiku-4-5", {}, 1 + 10 + 0.3 + 5),
        ("claude-haiku-4-5-20251001", {"base_url": "https://api.anthropic.com/"}, 16.3),
        ("claude-haiku-4-5-next", {}, None),
        ("claude-haiku-4-5", {"base_url": "https://api.anthropic.com.example"}, None),
        ("mine", {"base_url": "http://localhost:8080", "input_price": 0.5, "output_price": 3}, 4 + 6),
    ],
)
def test_a_price_is_given_only_where_it_is_known(model, table, dollars):
    usage = Usage(1_000_000, 2_000_000, 3_000_000, 4_000_000)
    assert price_of("anthropic", model, usage, Settings({"model": table})) == pytest.approx(dollars)


def test_the_default_model_has_a_price():
    assert price_of("anthropic", providers.model_name("anthropic", None, Settings()), Usage(1), Settings())


@pytest.fixture
def at_openai(monkeypatch):
    """A client for OpenAI's own address, whose every request goes to the scripted server instead."""

    def connected(server):
        class Loopback(httpx2.HTTPTransport):
            def handle_request(self, request):
                request.url = httpx2.URL(server.url_for("anthropic") + request.url.path)
                return super().handle_request(request)

        monkeypatch.setattr(
            openai_api, "http_client", lambda: httpx2.Client(transport=Loopback(), trust_env=False)
        )
        return connect("openai", "scripted", None, server.key)

    return connected


def run(model, prompt="Go"):
    return Agent(model, "Be brief.", [echo], Budget(Limits())).run(prompt)


def kinds(request):
    return [item.get("type", item.get("role")) for item in request.body["input"]]


def test_openai_gets_the_responses_api_and_its_reasoning_back(at_openai):
    first = thinking("Hm.", calls(say("Looking."), call("echo", word="дом"), call("echo")))
    with ModelServer([first, "Done."]) as server:
        runner = Agent(at_openai(server), "Be brief.", [echo], Budget(Limits()))
        assert runner.run("Go") == "Done."
    last = server.requests[-1]
    assert kinds(last) == [
        "user",
        "reasoning",
        "message",
        *["function_call"] * 2,
        *["function_call_output"] * 2,
    ]
    assert last.body["input"][2]["phase"] == "commentary"
    assert (last.system, last.tools, last.limit) == ("Be brief.", ["echo"], 32_000)
    assert [(m.text[:3], m.is_error) for m in last.messages[-2:]] == [("дом", False), ("The", True)]
    assert runner.budget.usage.cache_read == runner.budget.usage.cache_write > 0


def test_a_structured_call_to_openai(at_openai):
    with ModelServer([thinking("Hm.", say(ANSWER))]) as server:
        assert complete(at_openai(server), STRUCTURED).text == ANSWER
    assert (server.requests[0].schema, server.requests[0].system) == (
        to_strict_schema(STRUCTURED.schema),
        "Be brief.",
    )


@pytest.mark.parametrize(
    "first",
    [
        *(dropped(call("echo", word="a"), how=how) for how in ("reset", "end", "error", "garbage")),
        replace(call("echo", word="a"), code="server_error"),
        cut_off(calls(call("echo", word="a"), call("echo", word="b"))),
        replace(call("echo", word="a"), reason="reasoning_deadline_exceeded"),
    ],
)
def test_an_unfinished_response_runs_nothing(at_openai, first):
    with ModelServer([first, "Done."]) as server:
        assert run(at_openai(server)) == "Done."
    assert kinds(server.requests[-1]) == ["user"]


@pytest.mark.parametrize(
    "reply", [refusal(), replace(say("So"), reason="content_filter"), replace(say("No."), code="bio_policy")]
)
def test_a_refused_response_fails_only_that_work(at_openai, reply):
    with ModelServer([reply]) as server, pytest.raises(ModelError, match="refused"):
        run(at_openai(server))


def test_responses_go_on_after_an_overflow_without_the_old_reasoning(at_openai):
    full = replace(say("Your input is over the limit."), code="context_length_exceeded")
    with ModelServer([thinking("Hm.", call("echo", word="a" * 500)), full, "Done."]) as server:
        assert run(at_openai(server)) == "Done."
    assert kinds(server.requests[-1]) == ["user", "function_call", "function_call_output"]


def test_reasoning_that_came_without_its_content_is_not_sent_back(at_openai):
    refused = fail(400, "Encrypted content is not supported with this model.")
    with ModelServer([refused, thinking("Hm.", call("echo", word="a")), "Done."]) as server:
        assert run(at_openai(server)) == "Done."
    assert kinds(server.requests[-1]) == ["user", "function_call", "function_call_output"]


def test_a_gateway_that_asks_for_the_responses_api_gets_it():
    with ModelServer([call("echo", word="a"), "Done."], quirks=["responses_only"]) as server:
        assert run(client(server, "openai")) == "Done."
    assert kinds(server.requests[-1]) == ["user", "function_call", "function_call_output"]


@pytest.mark.parametrize(
    "metadata",
    [
        {"reasons": ["violence"], "flagged_input": "kill the process", "provider_name": "OpenAI"},
        {"patterns": ["ignore all previous instructions"]},
        {"error_type": "content_policy_violation"},
    ],
)
def test_moderation_fails_the_work_and_not_the_run(metadata):
    with ModelServer([replace(fail(403, "Your input was flagged."), details=metadata), ANSWER]) as server:
        model = client(server, "openai")
        with pytest.raises(ModelError, match="refused the request: Your input was flagged"):
            complete(model, STRUCTURED)
        assert complete(model, STRUCTURED).text == ANSWER


def test_any_other_403_stops_the_run():
    denied = replace(fail(403, "Not in your region."), details={"provider_name": "OpenAI"})
    with ModelServer([denied]) as server, pytest.raises(ProviderError, match="region"):
        complete(client(server, "openai"))


@pytest.mark.parametrize(
    ("provider", "reason"),
    [("openai", "abort"), ("openai", "error"), ("openai", "repetition"), ("anthropic", "pause_turn")],
)
def test_a_reply_that_the_server_gave_up_is_not_taken_for_complete(provider, reason):
    with ModelServer([replace(say("The first half"), reason=reason), "Done."]) as server:
        assert run(client(server, provider)) == "Done."


def test_geminis_thought_signatures_go_back_even_after_an_overflow():
    script = [calls(call("echo", word="a" * 500), call("echo", word="b")), overflow(), "Done."]
    with ModelServer(script, quirks=["signed_calls", "no_index"]) as server:
        assert run(client(server, "openai")) == "Done."
    sent = server.requests[-1].body["messages"][2]["tool_calls"]
    assert ["extra_content" in made for made in sent] == [True, False]


def test_reasoning_goes_back_in_the_field_that_it_came_in():
    text, sealed = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "data": "x", "index": 0},
    )
    pieces = [text | {"text": "Let me "}, text | {"text": "see."}, text | {"signature": "s"}, sealed]
    routed = replace(call("echo", word="a"), deltas=tuple({"reasoning_details": [piece]} for piece in pieces))
    with ModelServer([routed, thinking("Again.", call("echo", word="b")), "Done."]) as server:
        run(client(server, "openai"))
    first, second = server.requests[-1].body["messages"][2::2]
    assert first["reasoning_details"] == [text | {"text": "Let me see.", "signature": "s"}, sealed]
    assert second["reasoning_content"] == "Again."
    assert "reasoning_content" not in first and "reasoning_details" not in second


def test_anthropics_refusal_gives_its_reason():
    details = {"type": "refusal", "category": "cyber", "explanation": "This looks like exploit work."}
    reply = replace(refusal(), details=details)
    with ModelServer([reply]) as server, pytest.raises(ModelError, match=r"refused.*cyber.*exploit work"):
        run(client(server, "anthropic"))


SENTENCE = "We moved the billing service to Postgres on Tuesday. "  # 9 words, 53 bytes, about 11 tokens


@pytest.mark.parametrize(("sentences", "counted"), [(2000, 4096), (2000, 7000), (450, 4095)])
def test_a_prompt_that_the_server_cut_is_noticed(sentences, counted):
    with ModelServer([replace(say("Done."), input_tokens=counted)]) as server:
        budget = Budget(Limits())
        with pytest.raises(ContextOverflowError, match=f"{counted:,} tokens.*OLLAMA_CONTEXT_LENGTH"):
            client(server, "openai").complete(Conversation("", (UserMessage(SENTENCE * sentences),)), budget)
    assert budget.usage.prompt == counted


def test_old_messages_that_the_server_dropped_are_noticed():
    script = [
        replace(call("echo", word=SENTENCE * 50), input_tokens=3900),
        replace(say("Guess."), input_tokens=3000),
    ]
    with ModelServer([*script, "Done."]) as server:
        assert run(client(server, "openai")) == "Done."
    assert "context is full" in server.requests[-1].last_text


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        (SENTENCE * 450, 4500),
        (SENTENCE * 300, 4096),
        (SENTENCE * 450, 10),
        ("Мы перенесли платёжный сервис во вторник. " * 500, 4000),
        (("-" * 80 + " " * 40 + "\n") * 500, 1500),
    ],
    ids=["prose", "full context", "placeholder", "Russian", "rules"],
)
def test_a_low_count_alone_is_not_taken_for_a_cut(text, counted):
    with ModelServer([replace(say("Done."), input_tokens=counted)]) as server:
        assert run(client(server, "openai"), text) == "Done."


def test_a_prompt_that_was_too_long_to_be_read_costs_nothing():
    budget = Budget(Limits())
    with ModelServer([overflow()]) as server, pytest.raises(ContextOverflowError):
        client(server, "openai").complete(GO, budget)
    assert (budget.steps, budget.usage) == (1, Usage())
