"""A scripted model on a loopback server. It implements each API, and rejects invalid requests.

with ModelServer([call("read", path="AGENTS.md"), say("Done.")]) as server:
    model = connect("anthropic", "any-model", server.url_for("anthropic"), server.key)
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model_dialects import DIALECTS, Message, Rejection, Request

__all__ = ["Message", "Request"]

PROVIDERS = ("anthropic", "openai")


@dataclass(frozen=True)
class Scripted:
    text: str = ""
    calls: tuple = ()
    """(name, arguments as JSON text) pairs."""
    thinking: str = ""
    stop: str = "done"
    status: int = 200
    code: str = ""
    fault: str = ""
    headers: dict = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    """Counts to report instead of the true ones."""
    reason: str = ""
    """A raw stop reason to send instead of the usual one."""
    details: dict | None = None
    """Anthropic's `stop_details`, or the `metadata` of an error."""
    deltas: tuple = ()
    """Raw deltas to send at the start of a chat completion."""


def say(text):
    return Scripted(text)


def call(name, /, **arguments):
    return Scripted(calls=((name, json.dumps(arguments)),))


def calls(*replies):
    """Several `call`s, and perhaps a `say`, in one reply."""
    return Scripted("".join(reply.text for reply in replies), sum((reply.calls for reply in replies), ()))


def thinking(thought, reply):
    return replace(reply, thinking=thought)


def bad_arguments(name):
    return Scripted(calls=((name, '{"path": "a", oops}'),))


def cut_off(reply=None):
    """The reply, with its last call half written, stopped by the length limit."""
    reply = reply or say("I was about to")
    halved = tuple((name, arguments[: len(arguments) // 2]) for name, arguments in reply.calls[-1:])
    return replace(reply, calls=reply.calls[:-1] + halved, stop="cut_off")


def refusal():
    return Scripted("I cannot help with that.", stop="refusal")


def fail(status, message="Scripted failure.", *, retry_after="0", code=""):
    return Scripted(message, status=status, code=code, headers={"retry-after": retry_after})


def overflow():
    return Scripted(status=400, code="context_length_exceeded")


def dropped(reply=None, *, how="reset"):
    """Breaks off before the stop reason: by a `reset`, a clean `end`, an `error` event or `garbage`."""
    return replace(reply or say("This reply never ends"), fault=how)


def stalled():
    """Begins, then only keeps the connection alive until the client hangs up."""
    return dropped(how="stall")


class ModelServer:
    """`script` is a list of replies, or a function from a Request to one. A string is a `say`.

    `quirks` are those of local servers: no_key, no_usage, no_ids, no_index, same_ids, no_stream_options,
    new_limit_name; signed_calls (Gemini); responses_only (a gateway to OpenAI).
    Leaving the block fails the test if the script broke or a conversation was malformed.
    """

    key = "loopback-test-key"

    def __init__(self, script, *, quirks=()):
        self.requests = []
        self.rejections = []
        self.quirks = frozenset(quirks)
        self.hung_up = threading.Event()
        self.closing = threading.Event()
        self.signatures = {}
        self.numbers = itertools.count(1)
        self._script = script if callable(script) else list(script)
        self._faults = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()
        if self._faults:
            raise self._faults[0]
        assert not self.rejections, f"malformed conversation: {self.rejections}"

    def url_for(self, provider):
        return f"http://127.0.0.1:{self._http.server_port}{DIALECTS[provider].base}"

    def reply_to(self, dialect, body, headers):
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key != self.key and "no_key" not in self.quirks:
            return fail(401, f"Incorrect API key provided: {key}")
        if "responses_only" in self.quirks and dialect is DIALECTS["openai"]:
            return fail(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses.")
        if "no_stream_options" in self.quirks and "stream_options" in body:
            return fail(400, "Unknown parameter: stream_options")
        if "new_limit_name" in self.quirks and "max_tokens" in body:
            return fail(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        try:
            request = replace(dialect.read(body, self), body=body, headers=headers)
        except (Rejection, LookupError, TypeError, ValueError) as error:
            self.rejections.append(repr(error))
            return fail(400, str(error))
        try:
            reply = self._next(request)
        except BaseException as error:
            self._faults.append(error)
            return fail(400, f"The script failed: {error!r}")
        return say(reply) if isinstance(reply, str) else reply

    def _next(self, request):
        with self._lock:
            self.requests.append(request)
            if not callable(self._script):
                assert self._script, f"the script has no reply left for: {request.last_text[:300]}"
                return self._script.pop(0)
        reply = self._script(request)
        assert reply is not None, f"the script gave no reply to: {request.last_text[:300]}"
        return reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        dialect = next((candidate for candidate in DIALECTS.values() if candidate.path == self.path), None)
        if dialect is None:
            return self._send_json(404, {"error": "no such path"}, {})
        reply = model.reply_to(dialect, body, {name.lower(): value for name, value in self.headers.items()})
        if reply.status != 200:
            return self._send_json(reply.status, dialect.error(reply), reply.headers)
        if not body.get("stream"):
            return self._send_json(200, dialect.whole(reply, body, model), {})
        try:
            return self._stream(dialect, reply, *dialect.events(reply, body, model))
        except OSError:
            return model.hung_up.set()

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {"connection": "close", **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status, value, headers):
        data = json.dumps(value).encode()
        with contextlib.suppress(OSError):
            self._begin(status, {"content-type": "application/json", "content-length": len(data), **headers})
            self.wfile.write(data)

    def _stream(self, dialect, reply, content, ending):
        self._begin(
            200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", "retry-after": 0}
        )
        endings = {
            "": ending,
            "error": [dialect.stream_error],
            "garbage": ["event: message_delta\ndata: {\n\n"],
        }
        for event in content + endings.get(reply.fault, []):
            self._chunk(event)
        while reply.fault == "stall" and not self.server.model.closing.wait(0.02):
            self._chunk(": still here\n\n")
        if reply.fault != "reset":
            self._chunk("")

    def _chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
