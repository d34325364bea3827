"""The scripted model that a host talks to, on loopback.

A prompt that contains a key of `Model.scripts` plays that key's steps, one for each tool result since the
prompt. The position is read from the request, so a host's retries and side requests do not advance a script.
"""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from brain.text.own_output import without_marked

Json = dict[str, Any]


class Call(NamedTuple):
    tool: str
    arguments: Json | str
    """A string is the input of a free-form tool."""
    namespace: str | None = None


class Part(NamedTuple):
    """A prompt or a tool's result, in a request."""

    is_result: bool
    text: str


class Api(NamedTuple):
    """One provider's streaming protocol."""

    parts: Callable[[Json], Iterator[Part]]
    events: Callable[[str | Call], Iterator[Json]]


@dataclass(frozen=True)
class Request:
    body: Json
    parts: list[Part]

    @property
    def text(self) -> str:
        return text_in(self.body)

    @property
    def results(self) -> list[str]:
        return [part.text for part in self.parts if part.is_result]


Step = str | Call | Callable[[Request], str | Call]


def text_in(value: object) -> str:
    """Every string in a JSON value, a line each."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def _messages_parts(body: Json) -> Iterator[Part]:
    for message in body["messages"]:
        if message["role"] == "user":
            content = message["content"]
            for block in content if isinstance(content, list) else [{"text": content}]:
                yield Part("tool_use_id" in block, text_in(block.get("content") or block.get("text")))


def _messages_events(step: str | Call) -> Iterator[Json]:
    name, usage = uuid.uuid4().hex, {"input_tokens": 1, "output_tokens": 1}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": step}
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": "scripted"}
    reason = "tool_use" if isinstance(step, Call) else "end_turn"
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses_parts(body: Json) -> Iterator[Part]:
    for item in body["input"]:
        if "output" in item or "recipient" in item or item.get("role") == "user":
            yield Part("output" in item, text_in(item.get("output") or item.get("content")))


def _responses_events(step: str | Call) -> Iterator[Json]:
    name = uuid.uuid4().hex
    match step:
        case Call(tool, str(source)):
            item: Json = {"type": "custom_tool_call", "call_id": name, "name": tool, "input": source}
        case Call(tool, arguments, namespace):
            item = {
                "type": "function_call",
                "call_id": name,
                "name": tool,
                "arguments": json.dumps(arguments),
            }
            item |= {"namespace": namespace} if namespace else {}
        case _:
            content = [{"type": "output_text", "text": step}]
            item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}
    response = {"id": f"resp_{name}", "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.log = f"http://127.0.0.1:{self.server_port}", log
        self.scripts: dict[str, list[Step]] = {}
        self.requests: list[Request] = []
        self.apis = {
            "/messages": Api(_messages_parts, _messages_events),
            "/responses": Api(_responses_parts, _responses_events),
        }
        """By the end of the URL's path. A host with another protocol adds its own."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply_to(self, request: Request) -> str | Call:
        self.requests.append(request)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(request.body) + "\n")
        position = 0
        for part in reversed(request.parts):
            # Brain's text quotes earlier prompts.
            typed = without_marked(part.text)
            if part.is_result:
                position += 1
            elif steps := next((steps for cue, steps in self.scripts.items() if cue in typed), None):
                step = steps[position] if position < len(steps) else "Done."
                return step(request) if callable(step) else step
        return "Done."


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        # After a 426, Codex gives up its WebSocket at once.
        self.send_error(426 if self.headers["Upgrade"] else 404)

    def do_POST(self) -> None:
        data, path = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.path.partition("?")[0]
        api = next((api for ending, api in self.server.apis.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        body = json.loads(data)
        events = api.events(self.server.reply_to(Request(body, list(api.parts(body)))))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        ).encode()
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(stream)))
            self.end_headers()
            self.wfile.write(stream)
        except ConnectionError:
            pass  # The host was killed.

    def log_message(self, *_: object) -> None:
        pass
