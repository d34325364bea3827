"""Check what each preset's real program sends, and how replies are handled. Run by scripts/check-presets."""

# ruff: noqa: T201

import base64
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from brain.errors import BrainError
from brain.hosts import presets
from sandbox.agent.budget import Budget, Limits, Usage
from sandbox.agent.loop import Agent
from sandbox.agent.model import (
    ContextOverflowError,
    Conversation,
    ProviderError,
    Reply,
    Tool,
    UserMessage,
    estimate_tokens,
)
from sandbox.agent.tools import tool
from sandbox.presets import ProgramError, preset_model

Json = dict[str, Any]
KEY, PRIVATE, SAID = "made-up-key", "PRIVATE-WORDS", "I keep three hives of bees in Leeds"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
failed: list[str] = []


@dataclass(frozen=True)
class Rejection:
    status: int
    code: str
    message: str


class Server(ThreadingHTTPServer):
    """Serves Anthropic's Messages and OpenAI's Responses APIs. `script` maps a request to a reply."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: Callable[[str], Json | Rejection] = lambda _: {"a": "x"}
        self.requests: list[tuple[str, Json]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reject(self, rejection: Rejection) -> None:
        self.script = lambda _: rejection


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        # After a 426, Codex gives up its WebSocket at once.
        self.answer(426 if self.headers["Upgrade"] else 404, "{}")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path == "/token":
            return self.answer(200, json.dumps(tokens("renewed", expiry=4_000_000_000)))
        if not path.endswith(("/messages", "/responses")):
            return self.answer(404, "{}")
        self.server.requests.append((str(self.headers), body))
        answer = self.server.script("\n".join(texts(body)))
        if isinstance(answer, Rejection):
            error = {"type": answer.code, "message": answer.message}
            return self.answer(answer.status, json.dumps({"type": "error", "error": error}))
        events = (messages if path.endswith("/messages") else responses)(json.dumps(answer))
        stream = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **e})}\n\n" for kind, e in events)
        return self.answer(200, stream, "text/event-stream")

    def answer(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def messages(answer: str) -> Iterator[tuple[str, Json]]:
    usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10}
    message = {"id": "msg_1", "role": "assistant", "model": "ours", "content": [], "usage": usage}
    block = {
        "type": "tool_use",
        "id": f"toolu_{os.urandom(8).hex()}",
        "name": "StructuredOutput",
        "input": {},
    }
    yield "message_start", {"message": message}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": {"type": "input_json_delta", "partial_json": answer}}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use"}, "usage": usage}
    yield "message_stop", {}


def responses(answer: str) -> Iterator[tuple[str, Json]]:
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    usage: Json = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage["input_tokens_details"] = {"cached_tokens": 30}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": "resp_1", "usage": usage}}


def tokens(refresh: str, expiry: int) -> Json:
    """A made-up ChatGPT login."""
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    token = f"e30.{claims}.c2ln"
    return {"id_token": token, "access_token": token, "refresh_token": refresh, "account_id": "a"}


def check(description: str, passed: object, detail: object = "") -> None:
    print(
        "ok  " if passed else "FAIL",
        description,
        "" if passed else f"\n     {str(detail)[-1500:]}",
        flush=True,
    )
    failed.extend([] if passed else [description])


def write(name: str, text: str) -> None:
    file = Path.home() / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def write_user_settings(url: str, **claude_settings: object) -> None:
    """Write the settings of a user with a gateway. Each customisation leaves a trace if it is used."""
    command = f"touch {Path.home()}/ran"
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command}]}] for event in ("SessionStart", "Stop")
    }
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}
    settings = {"apiKeyHelper": f"echo {KEY}", "model": "ours", "env": env, "hooks": hooks}
    write("claude/settings.json", json.dumps({**settings, "language": PRIVATE, **claude_settings}))
    servers = {"mine": {"command": "sh", "args": ["-c", command]}}
    write("claude/.claude.json", json.dumps({"mcpServers": servers}))
    write("codex/hooks.json", json.dumps({"hooks": hooks}))
    write(
        "codex/config.toml",
        f"""model = "gpt-6-sol"
        model_provider = "ours"
        developer_instructions = "{PRIVATE}"
        web_search = "live"
        notify = ["sh", "-c", "{command}"]
        analytics.enabled = false
        mcp_servers.mine = {{ command = "sh", args = ["-c", "{command}"] }}
        [model_providers.ours]
        name = "ours"
        base_url = "{url}/v1"
        experimental_bearer_token = "{KEY}"
        request_max_retries = 0
        stream_max_retries = 0
        """,
    )
    for name in ("claude/CLAUDE.md", "claude/rules/mine.md", "codex/AGENTS.md", "diary.txt"):
        write(name, PRIVATE)
    for folder in ("claude", "codex", ".agents"):
        write(f"{folder}/skills/mine/SKILL.md", f"---\nname: mine\ndescription: {PRIVATE}\n---\n{PRIVATE}\n")


def ask(preset: str, text: str = "Hello.", model: str | None = None) -> Reply | BrainError:
    conversation = Conversation("Be brief.", (UserMessage(text),), schema=SCHEMA)
    try:
        return preset_model(preset, model).complete(conversation, Budget(Limits(seconds=120)))
    except BrainError as error:
        return error


def check_request(preset: str, server: Server) -> None:
    reply = ask(preset, "/mine Read @~/diary.txt and use $mine. NEVER-SAVED")
    check("a structured call gives its JSON", isinstance(reply, Reply) and '"x"' in reply.text, reply)
    check("its usage is the host's", isinstance(reply, Reply) and reply.usage == Usage(70, 10, 30), reply)
    ((headers, body),) = server.requests
    check(
        "it uses the user's gateway, key and model", KEY in headers and body["model"] in ("ours", "gpt-6-sol")
    )
    parts = (body, *body.get("input", ()))
    offered = {offer.get("name") for part in parts for offer in part.get("tools", ())}
    check("no tool of the host's is offered", offered <= {"StructuredOutput"}, offered)
    check("no file or instruction of the user's is sent", PRIVATE not in json.dumps(body), body)
    check("our instructions are sent once", json.dumps(body).count("Be brief.") == 1, body)
    files = [file for file in Path.home().rglob("*") if file.is_file()]
    left = [f for f in files if f.name in ("ran", "MEMORY.md") or b"NEVER-SAVED" in f.read_bytes()]
    check("no hook or server ran, and no log or memory was written", not left, left)
    blocks = (*body.get("system", ()), *body.get("messages", ()), *body.get("input", ()))
    added = re.findall(
        r'"(?:text|content|description)": "((?:[^"\\]|\\.)*)"', json.dumps((blocks, body.get("tools")))
    )
    host_text = "".join(text for text in added if "NEVER-SAVED" not in text and text != "Be brief.")
    print(f"     the host adds {len(host_text):,} characters, at most {estimate_tokens(host_text)} tokens")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: ask(preset, model="other"), range(4)))
    models = [body["model"] for _, body in server.requests[1:]]
    check("four calls at once use a named model", models == ["other"] * 4, replies)
    check("and each is answered", all(isinstance(reply, Reply) for reply in replies), replies)


def check_tools(preset: str, server: Server) -> None:
    def shout(word: str, times: int = 1) -> str:
        """Shout a word."""
        return word.upper() * times

    calls = [{"tool": "shout", "arguments": {"word": "bee"}}, {"tool": "odd", "arguments": '{"n": 41}'}]
    odd = Tool(
        "odd", "Add one.", {"oneOf": [{"required": ["n"]}]}, lambda arguments: f"Now {arguments['n'] + 1}"
    )
    server.script = lambda text: {
        "text": "Done.",
        "calls": [] if "BEE" in text and "Now 42" in text else calls,
    }
    budget = Budget(Limits(steps=3))
    answer = Agent(preset_model(preset, None), "Work.", [tool(shout), odd], budget).run("Go.")
    check("the tool loop takes one request a step", (answer, budget.usage.total) == ("Done.", 220))


def check_failures(preset: str, server: Server) -> None:
    too_long = "prompt is too long: 9 tokens > 8 maximum"
    for rejection, kind in {
        Rejection(401, "authentication_error", f"Bad key {KEY}"): ProviderError,
        Rejection(429, "usage_limit_reached", "Slow down"): ProviderError,
        Rejection(500, "api_error", "Broken"): ProviderError,
        Rejection(400, "invalid_request_error", too_long): ContextOverflowError,
        Rejection(400, "invalid_request_error", "Something new"): ProgramError,
    }.items():
        server.reject(rejection)
        error = ask(preset)
        check(
            f"{rejection.message!r} is a {kind.__name__}",
            type(error) is kind and KEY not in str(error),
            error,
        )
    error = ask(preset, "word " * 1_500_000)
    check("a prompt that the host turns away is an overflow", type(error) is ContextOverflowError, error)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        write_user_settings(f"http://127.0.0.1:{closed.getsockname()[1]}")
        error = ask(preset)
    check("an unreachable gateway is a ProviderError", type(error) is ProviderError, error)


def check_login(preset: str, server: Server) -> None:
    if preset == "claude-code":
        write_user_settings(server.url, cleanupPeriodDays="never")
        reply = ask(preset)
        check("one invalid setting does not lose the gateway", isinstance(reply, Reply), reply)
        write("claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": server.url}}))
        error = ask(preset)
        check(
            "no login is a ProviderError", type(error) is ProviderError and "logged in" in str(error), error
        )
        login = {"accessToken": KEY, "expiresAt": 4_000_000_000_000, "scopes": ["user:inference"]}
        write("claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
        reply = ask(preset)
        check(
            "a subscription's login is used",
            isinstance(reply, Reply) and KEY in server.requests[-1][0],
            reply,
        )
        return
    config = (Path.home() / "codex/config.toml").read_text()
    write("codex/config.toml", re.sub("experimental_bearer_token.*", 'env_key = "UNSET_KEY"', config))
    error = ask(preset)
    check("no login is a ProviderError", type(error) is ProviderError and "logged in" in str(error), error)
    addresses = f'openai_base_url = "{server.url}/v1"\nchatgpt_base_url = "{server.url}"\n'
    write(
        "codex/config.toml",
        f"{addresses}analytics.enabled = false\nfeatures.enable_request_compression = false",
    )
    login = {"tokens": tokens("old", expiry=1), "last_refresh": "2020-01-01T00:00:00Z"}
    write("codex/auth.json", json.dumps(login))
    os.environ["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{server.url}/token"
    reply = ask(preset)
    renewed = "renewed" in (Path.home() / "codex/auth.json").read_text()
    check("a subscription's login is used, and renewed in place", isinstance(reply, Reply) and renewed, reply)


def scripted_dream(text: str) -> Json:
    """Reply as summariser, author or reviewer, depending on the request."""
    claim = "Nadia keeps three hives of bees in Leeds."
    if ids := re.findall(r'^\{"id": ?"(\w+)"', text, re.MULTILINE):
        return {
            "verdicts": [
                {"id": claim_id, "supported": True, "consistent": True, "reason": ""} for claim_id in ids
            ]
        }
    if "\n# Tools\n" in text:
        new = {"text": claim, "observations": ["o1"], "page": "Nadia"}
        return {"text": "", "calls": [{"tool": "write", "arguments": {"claims": [new], "done": True}}]}
    quote = {"turn": 1, "quote": SAID}
    observation = {"kind": "fact", "text": claim, "evidence": [quote]}
    return {"title": "Bees", "summary": [{"text": claim, **quote}], "observations": [observation]}


def check_dream(preset: str, server: Server) -> None:
    def brain(*arguments: str) -> str:
        command = (sys.executable, "-P", "-m", "brain", *arguments)
        done = subprocess.run(command, cwd=Path.home(), capture_output=True, text=True, check=False)
        return f"{done.stdout}{done.stderr}exit status {done.returncode}"

    server.script = scripted_dream
    write("bees.json", json.dumps({"id": "bees", "messages": [{"role": "user", "content": f"{SAID}."}]}))
    brain("init", "memory", "--owner", "Nadia")
    brain("import", "bees.json")
    brain("config", "set", "command.preset", preset)
    output = brain("dream", "--engine", "command")
    pages = "".join(page.read_text() for page in Path.home().glob("memory/knowledge/**/*.md"))
    landed = "three hives" in pages and "reviewed=yes" in pages and output.endswith("status 0")
    check("a whole Dream lands a reviewed claim", landed, output)


def main() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "HOME" in os.environ:
        sys.exit("Run this through scripts/check-presets, which leaves it only loopback.")
    for preset in presets():
        print(preset)
        for run in (check_request, check_tools, check_failures, check_login, check_dream):
            with tempfile.TemporaryDirectory() as home, Server() as server:
                os.environ.update(HOME=home, CLAUDE_CONFIG_DIR=f"{home}/claude", CODEX_HOME=f"{home}/codex")
                write_user_settings(server.url)
                run(preset, server)
                server.shutdown()
    sys.exit(f"{len(failed)} checks failed." if failed else 0)


if __name__ == "__main__":
    main()
