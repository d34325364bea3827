"""Both real SDKs, driven through the loop against the scripted server."""

import contextlib
import json
from types import SimpleNamespace

import pytest
from model_server import (
    PROVIDERS,
    ModelServer,
    bad_arguments,
    call,
    calls,
    cut_off,
    dropped,
    fail,
    overflow,
    refusal,
    say,
    stalled,
    thinking,
)

from brain.errors import NotFoundError
from sandbox.agent.budget import Budget, BudgetError, Limits
from sandbox.agent.loop import Agent
from sandbox.agent.model import MIN_OUTPUT_BUDGET, ModelError, ProviderError
from sandbox.agent.tools import tool
from sandbox.agent.trace import Trace
from sandbox.clients import connect
from sandbox.clients.retrying_client import ATTEMPTS


@pytest.fixture(params=PROVIDERS)
def start(request, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(script, *, key=ModelServer.key, more_tools=(), **limits):
            ran = []

            @tool
            def look(word: str, times: int = 1) -> str:
                """Look a word up."""
                ran.append(word)
                if word.startswith("missing"):
                    raise NotFoundError(f"There is no {word}.")
                return f"found {word} " * times

            server = stack.enter_context(ModelServer(script))
            model = connect(request.param, "scripted", server.url_for(request.param), key)
            budget, trace = Budget(Limits(**limits)), Trace(tmp_path / "trace.jsonl")
            agent = Agent(model, "Be brief.", [look, *more_tools], budget, trace)
            return SimpleNamespace(
                run=agent.run, server=server, sent=server.requests, budget=budget, ran=ran, trace=trace
            )

        yield start


def test_calls_are_answered_and_the_conversation_continues(start):
    both = calls(say("Looking."), call("look", word="дом"), call("look", word="b"))
    agent = start([thinking("Two words.", both), say("Both found."), say("Still here.")])
    assert agent.run("Find them") == "Both found."
    assert agent.run("And now?") == "Still here."
    assert agent.ran == ["дом", "b"]
    assert (agent.sent[0].system, agent.sent[0].tools) == ("Be brief.", ["look"])
    assert agent.sent[1].last_text == "found дом \nfound b "
    assert [message.role for message in agent.sent[2].messages] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    assert agent.budget.steps == 3
    assert agent.budget.usage.cache_read > 0
    assert 0 < agent.budget.usage.total < 2000


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
def test_a_transient_failure_is_retried_and_charged(start, status):
    agent = start([fail(status), fail(status), say("Done.")])
    assert agent.run("Go") == "Done."
    assert agent.budget.steps == 3
    assert agent.budget.usage.input > 1200


@pytest.mark.parametrize(
    ("reply", "words"),
    [(fail(429), "limiting requests"), (fail(529), "overloaded"), (dropped(), "broke off")],
)
def test_retries_are_bounded_and_the_run_can_be_resumed(start, reply, words):
    agent = start([call("look", word="a"), *[reply] * ATTEMPTS, say("Done.")])
    with pytest.raises(ProviderError, match=words):
        agent.run("Go")
    assert agent.budget.steps == 1 + ATTEMPTS
    assert agent.run("Go on") == "Done."
    assert agent.sent[-1].last_text == "found a \nGo on"


@pytest.mark.parametrize("how", ["reset", "end", "error", "garbage"])
def test_a_dropped_stream_runs_nothing_and_costs_its_reservation(start, how):
    agent = start([dropped(call("look", word="a"), how=how), say("Done.")])
    assert agent.run("Go") == "Done."
    assert agent.ran == []
    assert agent.budget.usage.output > MIN_OUTPUT_BUDGET


def test_retries_stop_at_the_caps(start):
    agent = start(lambda request: dropped(), tokens=40_000)
    with pytest.raises(BudgetError, match="40,000 tokens"):
        agent.run("Go")
    assert len(agent.sent) == 2
    assert agent.budget.usage.total <= 40_000


def test_a_wait_that_would_pass_the_deadline_is_not_begun(start):
    agent = start([fail(429, retry_after="100")], seconds=90)
    with pytest.raises(BudgetError, match="429") as caught:
        agent.run("Go")
    assert caught.value.cap == "run.seconds"


@pytest.mark.parametrize("wait", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_very_long_wait_stops_the_run(start, wait):
    with pytest.raises(ProviderError, match="asks for a wait"):
        start([fail(429, retry_after=wait)]).run("Go")


def test_a_stream_is_cut_at_the_deadline(start):
    agent = start([stalled()], seconds=2)
    with pytest.raises(BudgetError, match="2 seconds"):
        agent.run("Go")
    assert not agent.sent or agent.server.hung_up.wait(30)


def test_a_request_that_might_not_fit_is_never_sent(start):
    agent = start([], tokens=MIN_OUTPUT_BUDGET)
    with pytest.raises(BudgetError, match="could take"):
        agent.run("Go")
    assert (agent.sent, agent.budget.steps) == ([], 0)


def test_a_cut_off_reply_runs_none_of_its_calls(start):
    agent = start([cut_off(calls(call("look", word="a"), call("look", word="b" * 40))), say("Done.")])
    assert agent.run("Go") == "Done."
    assert agent.ran == []
    assert "length limit" in agent.sent[1].last_text


@pytest.mark.parametrize(
    ("reply", "words"), [(cut_off(), "cut off"), (say(""), "empty"), (say(" \n"), "empty")]
)
def test_unusable_replies_end_the_work(start, reply, words):
    agent = start(lambda request: reply)
    with pytest.raises(ModelError, match=words):
        agent.run("Go")
    assert len(agent.sent) == 3


def test_a_refusal_is_not_retried(start):
    with pytest.raises(ModelError, match="refused"):
        start([refusal()]).run("Go")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (bad_arguments("look"), "not a valid JSON object"),
        (call("look", word="\ud83d"), "not a valid JSON object"),
        (call("look"), "`word` is missing"),
        (call("look", word=3), "`word`: Input should be a valid string"),
        (call("peek"), "no tool 'peek'. The tools are: look"),
        (call("look", word="missing"), "There is no missing."),
    ],
)
def test_a_bad_call_goes_back_to_the_model(start, reply, words):
    agent = start([reply, say("Sorry.")])
    assert agent.run("Go") == "Sorry."
    assert words in agent.sent[1].last_text
    assert agent.sent[1].messages[-1].is_error


def test_overflow_elides_the_oldest_results_and_says_so(start):
    reads = [thinking("Hm.", call("look", word=word, times=100)) for word in "abcd"]
    agent = start([*reads, overflow(), say("Done.")])
    assert agent.run("Go") == "Done."
    results = [message.text for message in agent.sent[-1].messages if message.role == "tool"]
    assert ["context is full" in text for text in results] == [True, True, False, False]


def test_overflow_that_nothing_relieves_ends_the_work(start):
    agent = start(lambda request: overflow())
    with pytest.raises(ModelError, match="does not fit"):
        agent.run("Go")
    assert len(agent.sent) == 2


@pytest.mark.parametrize("words", ["a", "abc"])
def test_an_endless_loop_is_warned_and_then_ended(start, words):
    agent = start(lambda request: call("look", word=words[request.step % len(words)]))
    with pytest.raises(ModelError, match="in a loop"):
        agent.run("Go")
    assert "made these calls before" in agent.sent[-1].last_text
    assert len(agent.sent) == len(words) + 4


def test_consecutive_failed_calls_end_the_task(start):
    with pytest.raises(ModelError, match="failed 8 times in a row: There is no missing7"):
        start(lambda request: call("look", word=f"missing{request.step}")).run("Go")


def test_endless_new_calls_stop_at_the_step_cap(start):
    agent = start(lambda request: call("look", word=str(request.step)), steps=6)
    with pytest.raises(BudgetError, match="6 steps"):
        agent.run("Go")
    assert len(agent.sent) == 6


def test_a_bad_key_is_named_but_never_shown(start):
    agent = start([], key="wrong-horse-battery")
    with pytest.raises(ProviderError, match="did not accept the API key") as caught:
        agent.run("Go")
    assert "horse" not in str(caught.value) + agent.trace.file.read_text()
    assert caught.value.__context__ is None
    assert agent.budget.steps == 1


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (fail(404), "no model 'scripted'"),
        (fail(403, f"{ModelServer.key} may not"), r"\[key\] may not"),
        (fail(429, "Your credit balance is too low"), "credit balance"),
    ],
)
def test_an_error_that_only_the_user_can_fix_is_not_retried(start, reply, words):
    with pytest.raises(ProviderError, match=words):
        start([reply]).run("Go")


@pytest.mark.parametrize("error", [ProviderError("Down."), BudgetError("run.steps", "Spent.")])
def test_a_subagents_stop_passes_through_and_leaves_a_sound_conversation(start, error):
    @tool
    def delegate() -> str:
        """Run a subagent."""
        raise error

    agent = start([calls(call("delegate"), call("look", word="a")), say("Done.")], more_tools=[delegate])
    with pytest.raises(type(error)):
        agent.run("Go")
    assert agent.run("Go on") == "Done."
    assert agent.ran == []


def test_the_trace_has_every_step_with_counts_and_no_secret(start):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    agent = start([call("look", word=secret), say("Done.")])
    agent.run("Go")
    text = agent.trace.file.read_text()
    entries = [json.loads(line) for line in text.splitlines()]
    assert [entry["event"] for entry in entries] == ["start", "prompt", "reply", "call", "result", "reply"]
    assert sum(sum(entry.get("usage", {}).values()) for entry in entries) == agent.budget.usage.total
    assert secret not in text
