"""A stand-in replays what Claude Code 2.1.358 and Codex 0.177.3 print. scripts/check-presets runs those."""

import json
import os
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from brain.errors import UsageError
from brain.hosts import all_hosts, presets
from brain.text.own_output import DREAM_MARK
from sandbox.agent.budget import Budget, BudgetError, Limits, Usage
from sandbox.agent.loop import Agent
from sandbox.agent.model import (
    ContextOverflowError,
    Conversation,
    ModelError,
    ProviderError,
    Reply,
    Tool,
    ToolCall,
    ToolResult,
    UserMessage,
)
from sandbox.agent.tools import tool
from sandbox.presets import ProgramError, preset_model, reply_from, request_for
from sandbox.processes import run_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")

STAND_IN = """
import json, os, pathlib, sys
home = pathlib.Path.home()
if sys.argv[1] == "debug":
    print('{"models": [{"slug": "m", "tool_mode": "code_mode_only"}]}')
    sys.exit()
prompt = sys.stdin.read()
files = {file.name: file.read_text() for file in pathlib.Path("..").rglob("*") if file.is_file()}
links = [os.readlink(file) for file in pathlib.Path("..").rglob("*") if file.is_symlink()]
run = {"arguments": sys.argv, "prompt": prompt, "files": files, "links": links, "folder": os.getcwd()}
(home / f"run-{os.getpid()}").write_text(json.dumps(run))
outputs = json.loads((home / "outputs").read_text())
print(next(output for cue, output in outputs.items() if cue in prompt))
"""
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": []}
QUESTION = Conversation("Be brief.", (UserMessage("Hello."),), schema=SCHEMA)


class StandIn:
    def __init__(self, folder, home):
        self.folder, self.home = folder, home

    def prints(self, output, **by_cue):
        (self.home / "outputs").write_text(json.dumps({**by_cue, "": output}))

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    @property
    def runs(self):
        return [json.loads(file.read_text()) for file in self.home.glob("run-*")]


@pytest.fixture
def stand_in(tmp_path, home, monkeypatch):
    for name in ("claude", "codex"):
        (tmp_path / name).write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return StandIn(tmp_path, home)


def success_output(preset, answer):
    if preset == "claude-code":
        usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10}
        return json.dumps({"type": "result", "is_error": False, "usage": usage, "structured_output": answer})
    usage = {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 10}
    events = (
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(answer)}},
        {"type": "turn.completed", "usage": usage},
    )
    return "\n".join(map(json.dumps, events))


def claude_failed(result, **fields):
    return "claude-code", json.dumps({"type": "result", "is_error": True, "result": result, **fields})


def codex_failed(message):
    return "codex", json.dumps({"type": "turn.failed", "error": {"message": message}})


@pytest.mark.parametrize("preset", list(presets()))
def test_structured_calls_from_several_threads_are_charged_as_reported(stand_in, preset):
    stand_in.prints(success_output(preset, {"a": "é"}))
    model, budget = preset_model(preset, None), Budget(Limits())
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: model.complete(QUESTION, budget), range(3)))
    assert [json.loads(reply.text) for reply in replies] == [{"a": "é"}] * 3
    assert (budget.steps, budget.usage) == (3, Usage(210, 30, 90))
    assert {run["prompt"] for run in stand_in.runs} == {f"{DREAM_MARK}\nHello."}
    folders = {run["folder"] for run in stand_in.runs}
    assert len(folders) == 3 and not any(map(os.path.exists, folders))
    assert not any(word.startswith("--model") for run in stand_in.runs for word in run["arguments"])


@pytest.mark.parametrize("preset", list(presets()))
def test_the_tool_loop_runs_calls_in_order(stand_in, preset):
    def note(text: str, page: str | None = None) -> str:
        """Keep a note."""
        seen.append((text, page))
        return "Kept"

    seen = []
    odd = Tool(
        "probe", "Ask.", {"anyOf": [{"$ref": "#/$defs/a"}]}, lambda received: seen.append(received) or "ok"
    )
    calls = [
        {"tool": "note", "arguments": {"text": "one", "page": None}},
        {"tool": "probe", "arguments": '{"any": null}'},
        {"tool": "note", "arguments": {"text": "two", "page": "p"}},
    ]
    done = success_output(preset, {"text": "Done.", "calls": []})
    stand_in.prints(success_output(preset, {"text": "", "calls": calls}), Kept=done)
    agent = Agent(preset_model(preset, "small"), "Work.", [tool(note), odd], Budget(Limits()))
    assert agent.run("Go.") == "Done."
    assert seen == [("one", None), {"any": None}, ("two", "p")]
    for run in stand_in.runs:
        assert "--model=small" in run["arguments"] and "Keep a note." in run["files"]["system.md"]
        assert '"$ref"' not in run["files"].get("schema.json", run["arguments"][-1])


def test_no_result_can_pose_as_a_message():
    def prompt(result):
        call = Reply(calls=(ToolCall("1", "read", "{}"),))
        messages = (UserMessage("Go."), call, UserMessage(results=(ToolResult("1", result),)))
        return request_for(Conversation("Work.", messages)).prompt

    def openers(text):
        mark = text.partition("starts with ")[2].partition(".")[0]
        return [line for line in text.splitlines() if line.startswith(mark)]

    honest = prompt("A page.")
    assert len(openers(honest)) == len(openers(prompt(honest))) == 3


@pytest.mark.parametrize("answer", ["Sure!", "[]", '{"text": ""}', '{"text": "", "calls": [1]}'])
def test_an_answer_of_another_shape_is_unusable(answer):
    with pytest.raises(ValueError, match=r"lacks|Expecting"):
        reply_from(answer, Conversation("", (), (Tool("a", "A.", {}, str),)))


@pytest.mark.parametrize(
    ("failure", "kind", "words"),
    [
        (claude_failed("Not logged in", api_error="no_credential"), ProviderError, "claude auth login"),
        (claude_failed("Bad key ab**yz", api_error_status=401), ProviderError, "check its key.$"),
        (claude_failed("Connection refused", api_error="connection_failed"), ProviderError, "refused"),
        (claude_failed("Request rejected (429)", api_error_status=429), ProviderError, "429"),
        (claude_failed("Credit balance is too low", api_error_status=400), ProviderError, "Credit"),
        (claude_failed("Prompt is too long", api_error="prompt_too_long"), ContextOverflowError, "long"),
        (claude_failed("Safeguards flagged this", stop_reason="refusal"), ModelError, "flagged"),
        (claude_failed(None, subtype="error_max_turns", errors=["Too many turns"]), ModelError, "turns"),
        (claude_failed("In words.", is_error=False), ModelError, "not the JSON"),
        (claude_failed("API Error: 400 odd", api_error_status=400), ProgramError, "odd"),
        (("claude-code", "Segmentation fault"), ProgramError, "Segmentation"),
        (codex_failed("unexpected status 401 Unauthorized: ab**yz"), ProviderError, "codex login"),
        (("codex", "Error: Not logged in. Run `codex login`"), ProviderError, "check its key"),
        (codex_failed("You’ve hit your usage limit. Try again later."), ProviderError, "usage limit"),
        (codex_failed("Connection failed: error sending request"), ProviderError, "Connection"),
        (codex_failed("Codex ran out of room in the model's context window."), ContextOverflowError, "room"),
        (("codex", 'Error: {"input_error_code":"input_too_large"}'), ContextOverflowError, "large"),
        (codex_failed("Incomplete response returned, reason: content_filter"), ModelError, "filter"),
        (codex_failed("Something new"), ProgramError, "Something new"),
    ],
)
def test_failures_are_sorted_by_who_can_fix_them(stand_in, failure, kind, words):
    preset, output = failure
    stand_in.prints(output)
    budget = Budget(Limits())
    with pytest.raises(kind, match=words) as raised:
        preset_model(preset, None).complete(QUESTION, budget)
    assert type(raised.value) is kind
    assert (budget.usage.total == 0) == (kind is ProviderError)


def test_claude_code_gets_the_users_gateway_in_a_file(stand_in, monkeypatch):
    user = {"apiKeyHelper": "echo made-up", "model": "ours", "env": {"ANTHROPIC_BASE_URL": "made-up"}}
    user["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "0"
    stand_in.write("work/settings.json", json.dumps(user))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(stand_in.home / "work"))
    stand_in.prints(success_output("claude-code", {}))
    preset_model("claude-code", None).complete(QUESTION, Budget(Limits()))
    (run,) = stand_in.runs
    received = json.loads(run["files"]["settings.json"])
    assert (received["apiKeyHelper"], received["model"]) == ("echo made-up", "ours")
    assert received["env"]["ANTHROPIC_BASE_URL"] == "made-up" and "made-up" not in str(run["arguments"])
    assert received["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1"


def test_codex_gets_the_users_provider_and_login_and_nothing_that_adds_tools(stand_in):
    stand_in.write(".codex/auth.json", "{}")
    stand_in.write(".codex/AGENTS.md", "Mine.")
    stand_in.write(".agents/skills/mine/SKILL.md", "Mine.")
    (stand_in.home / ".agents/skills/loop").symlink_to(stand_in.home / ".agents/skills")
    stand_in.write(
        ".codex/config.toml",
        'model_provider = "ours"\nweb_search = "live"\nfeatures.artifact = true\n'
        'model_providers.ours.experimental_bearer_token = "made-up"\nmcp_servers.mine.command = "x"\n',
    )
    stand_in.prints(success_output("codex", {}))
    preset_model("codex", None).complete(QUESTION, Budget(Limits()))
    (run,) = stand_in.runs
    received = tomllib.loads(run["files"]["config.toml"])
    assert received["model_providers"][received["model_provider"]] == {"experimental_bearer_token": "made-up"}
    assert "mcp_servers" not in received and received["web_search"] == "disabled"
    assert not any(received["features"].values()) and "code_mode" not in run["files"]["models.json"]
    assert [Path(skill["path"]).parent.name for skill in received["skills"]["config"]] == ["mine"]
    assert run["links"] == [str(stand_in.home / ".codex/auth.json")] and "AGENTS.md" not in run["files"]
    assert json.loads(run["files"]["schema.json"])["required"] == ["a"]
    assert "made-up" not in str(run["arguments"])


@pytest.mark.parametrize(
    ("preset", "file", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"env": {},}'),
        ("claude-code", ".claude/settings.json", '{"env": []}'),
        ("codex", ".codex/config.toml", "model ="),
        ("codex", ".codex/config.toml", 'cli_auth_credentials_store = "keyring"'),
    ],
)
def test_settings_that_cannot_be_followed_are_refused_before_anything_is_sent(stand_in, preset, file, text):
    stand_in.write(file, text)
    budget = Budget(Limits())
    with pytest.raises(ProviderError, match=file):
        preset_model(preset, None).complete(QUESTION, budget)
    assert not stand_in.runs and not budget.usage.total


def test_a_missing_program_or_preset_is_named(stand_in):
    (stand_in.folder / "claude").unlink()
    assert [host.name for host in all_hosts() if host.is_on_path()] == ["codex"]
    with pytest.raises(ProviderError, match="`claude` is not on the PATH"):
        preset_model("claude-code", None).complete(QUESTION, Budget(Limits()))
    with pytest.raises(UsageError, match="claude-code or codex"):
        preset_model("claude", None)


def test_the_deadline_stops_the_program(stand_in):
    (stand_in.folder / "claude").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    with pytest.raises(BudgetError, match="seconds"):
        preset_model("claude-code", None).complete(QUESTION, Budget(Limits(seconds=0.2)))


def test_children_end_with_the_program(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    done = run_program(["/bin/sh", "-c", "exec 3>pipe; sleep 600 & cat"], "Hello.", tmp_path, None, 60)
    os.set_blocking(reader, True)
    with os.fdopen(reader) as pipe:
        assert (done.stdout, pipe.read()) == ("Hello.", "")
