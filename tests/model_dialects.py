"""The wire formats behind `model_server`: how each API validates a request and encodes a reply."""

import hashlib
import json
import re
from dataclasses import dataclass, field


class Rejection(Exception):
    """The real API would answer 400."""


@dataclass(frozen=True)
class Message:
    role: str
    """`user`, `assistant` or `tool`."""
    text: str
    calls: tuple = ()
    """(name, arguments) pairs."""
    is_error: bool = False


@dataclass(frozen=True)
class Request:
    system: str
    messages: list
    tools: list
    """The tools' names."""
    schema: dict | None = None
    """A structured call's schema, as sent. Reply with `say(json.dumps(...))`."""
    limit: int = 0
    """The output token limit."""
    body: dict = field(default_factory=dict, repr=False)
    headers: dict = field(default_factory=dict, repr=False)

    @property
    def text(self):
        """Every message's text, without the system prompt."""
        return "\n".join(message.text for message in self.messages)

    @property
    def last_text(self):
        """Everything sent to the model since its last reply: tool results, then any prompt."""
        replies = [index for index, message in enumerate(self.messages) if message.role == "assistant"]
        return "\n".join(message.text for message in self.messages[max(replies, default=-1) + 1 :])

    @property
    def step(self):
        """How many replies the conversation holds, so that a script needs no state."""
        return sum(message.role == "assistant" for message in self.messages)


def require(condition, message):
    if not condition:
        raise Rejection(message)


def _tokens(value):
    return len(json.dumps(value, ensure_ascii=False).encode()) // 4 + 1


def _output_tokens(reply):
    return reply.output_tokens or _tokens([reply.text, reply.thinking, reply.calls])


def _halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def _tool_names(tools, schema):
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tool names must be unique")
    require(all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names), "bad tool name")
    require(all(tool[schema]["type"] == "object" for tool in tools), "a tool's schema must be an object")
    for tool in tools:
        require(
            not tool[schema].keys() & {"anyOf", "oneOf", "allOf", "not"}, "a schema's top has alternatives"
        )
    return names


def _checked(schema, *, all_required):
    """Validate and return the schema of a structured call."""
    if "properties" in schema:
        require(schema.get("additionalProperties") is False, "additionalProperties must be false")
        require(not all_required or schema["required"] == list(schema["properties"]), "a field is optional")
    items = [schema["items"]] if "items" in schema else []
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items):
        _checked(inner, all_required=all_required)
    return schema


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content):
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _data(value):
    return f"data: {json.dumps(value)}\n\n"


def _digest(messages):
    """A hash of a conversation that ignores its cache breakpoints."""
    blocks = [
        block | {"cache_control": None} for message in messages for block in _blocks(message["content"])
    ]
    return hashlib.sha256(json.dumps(blocks, sort_keys=True).encode()).hexdigest()


class Anthropic:
    base, path = "", "/v1/messages"
    stream_error = _event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def read(self, body, server):
        require(body["model"] and body["max_tokens"] > 0, "model and max_tokens are required")
        turns, system, tools = body["messages"], _blocks(body.get("system", [])), body.get("tools", [])
        roles = [turn["role"] for turn in turns]
        require(roles == ["user", "assistant"] * (len(turns) // 2) + ["user"], "roles must alternate")
        blocks = [*system, *tools, *(block for turn in turns for block in _blocks(turn["content"]))]
        require(sum("cache_control" in block for block in blocks) <= 4, "at most 4 cache breakpoints")
        require(all(block["text"].strip() for block in blocks if "text" in block), "empty text block")
        ids = [block["id"] for block in blocks if block.get("type") == "tool_use"]
        require(len(set(ids)) == len(ids), "tool_use ids must be unique")
        messages, asked = [], []
        for index, turn in enumerate(turns):
            content = _blocks(turn["content"])
            require(content, "empty content")
            if turn["role"] == "user":
                messages += self._user(content, asked)
            else:
                asked = [block for block in content if block["type"] == "tool_use"]
                require(all(isinstance(use["input"], dict) for use in asked), "input must be an object")
                for block in content:
                    if block["type"] == "thinking":
                        signed = server.signatures.get(block["signature"])
                        require(signed == (block["thinking"], _digest(turns[:index])), "invalid signature")
                messages.append(
                    Message("assistant", _text(content), tuple((u["name"], u["input"]) for u in asked))
                )
        schema = None
        if format_ := body.get("output_config", {}).get("format"):
            require(format_.keys() == {"type", "schema"} and format_["type"] == "json_schema", "bad format")
            schema = _checked(format_["schema"], all_required=False)
        return Request(
            _text(system), messages, _tool_names(tools, "input_schema"), schema, body["max_tokens"]
        )

    def _user(self, content, asked):
        results = [block for block in content if block["type"] == "tool_result"]
        answered = sorted(result["tool_use_id"] for result in results)
        require(answered == sorted(use["id"] for use in asked), "each tool_use needs exactly its tool_result")
        require(content[: len(results)] == results, "tool_result blocks must come first")
        require(all(result["content"] for result in results if result.get("is_error")), "empty error result")
        tool_messages = [
            Message("tool", _text(result["content"]), is_error=result.get("is_error", False))
            for result in results
        ]
        return tool_messages + ([Message("user", _text(content))] if _text(content) else [])

    def error(self, reply):
        kinds = {
            400: "invalid_request",
            401: "authentication",
            404: "not_found",
            429: "rate_limit",
            529: "overloaded",
        }
        message = reply.text or "prompt is too long: 210000 tokens > 200000 maximum"
        return {
            "type": "error",
            "error": {"type": f"{kinds.get(reply.status, 'api')}_error", "message": message},
        }

    def _content(self, reply, body, server):
        """Each block as it starts, with its deltas."""
        if reply.thinking:
            signature = f"signature-{next(server.numbers)}"
            server.signatures[signature] = (reply.thinking, _digest(body["messages"]))
            deltas = [{"type": "thinking_delta", "thinking": part} for part in _halves(reply.thinking)]
            signed = {"type": "signature_delta", "signature": signature}
            yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]
        if reply.text:
            yield (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": p} for p in _halves(reply.text)],
            )
        for name, arguments in reply.calls:
            block = {"type": "tool_use", "id": f"toolu_{next(server.numbers)}", "name": name, "input": {}}
            yield block, [{"type": "input_json_delta", "partial_json": part} for part in _halves(arguments)]

    def _message(self, body):
        fixed = _tokens([body.get("system"), body.get("tools")])
        cache = "cache_read_input_tokens" if len(body["messages"]) > 1 else "cache_creation_input_tokens"
        usage = {"input_tokens": _tokens(body["messages"]), cache: fixed, "output_tokens": 1}
        return {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}

    def _stop(self, reply):
        stops = {"cut_off": "max_tokens", "refusal": "refusal"}
        return reply.reason or stops.get(reply.stop, "tool_use" if reply.calls else "end_turn")

    def events(self, reply, body, server):
        content = [_event("message_start", message=self._message(body) | {"content": []}), _event("ping")]
        for index, (block, deltas) in enumerate(self._content(reply, body, server)):
            content.append(_event("content_block_start", index=index, content_block=block))
            content += [_event("content_block_delta", index=index, delta=delta) for delta in deltas]
            content.append(_event("content_block_stop", index=index))
        usage = {"output_tokens": _output_tokens(reply)}
        delta = {"stop_reason": self._stop(reply), "stop_details": reply.details}
        stop = _event("message_delta", delta=delta, usage=usage)
        return content, [stop, _event("message_stop")]

    def whole(self, reply, body, server):
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        for name, arguments in reply.calls:
            identifier = f"toolu_{next(server.numbers)}"
            content.append(
                {"type": "tool_use", "id": identifier, "name": name, "input": json.loads(arguments)}
            )
        return self._message(body) | {"content": content, "stop_reason": self._stop(reply)}


class OpenAI:
    base, path = "/v1", "/v1/chat/completions"
    stream_error = _data({"error": {"type": "server_error", "message": "The server had an error"}})

    def read(self, body, server):
        require(body["model"] and body.get("tools") != [], "model is required, and tools cannot be empty")
        turns = list(body["messages"])
        system = _text(turns.pop(0)["content"]) if turns[0]["role"] == "system" else ""
        messages, asked, previous = [], set(), "assistant"
        for turn in turns:
            role, text, uses = turn["role"], _text(turn.get("content") or ""), turn.get("tool_calls", [])
            require(role in ("user", "assistant", "tool"), "unknown or misplaced role")
            require(text.strip() or uses, "empty content")
            if role == "tool":
                require(turn["tool_call_id"] in asked, "a tool message must answer a call")
                asked.remove(turn["tool_call_id"])
            else:
                require(not asked, "each tool call needs its tool message")
                require(role != previous, "roles must alternate")
                asked = {use["id"] for use in uses}
                require(all(asked) and len(asked) == len(uses), "tool call ids must be given and unique")
                require(turn.get("tool_calls") != [], "tool_calls cannot be empty")
            if uses and "signed_calls" in server.quirks:
                signed = {"google": {"thought_signature": f"signed-{uses[0]['function']['name']}"}}
                require(uses[0].get("extra_content") == signed, "a call is missing its thought_signature")
            made = tuple((use["function"]["name"], json.loads(use["function"]["arguments"])) for use in uses)
            is_error = role == "tool" and text.startswith("Error: ")
            messages.append(Message(role, text.removeprefix("Error: ") if is_error else text, made, is_error))
            previous = role
        require(
            not asked and previous != "assistant", "the conversation must end with a user or every result"
        )
        schema = None
        if format_ := body.get("response_format"):
            require(format_["type"] == "json_schema" and format_["json_schema"]["name"], "bad format")
            schema = _checked(format_["json_schema"]["schema"], all_required=format_["json_schema"]["strict"])
        tools = _tool_names([tool["function"] for tool in body.get("tools", [])], "parameters")
        return Request(
            system, messages, tools, schema, body.get("max_tokens") or body["max_completion_tokens"]
        )

    def error(self, reply):
        message = reply.text or "This model's maximum context length is 8192 tokens."
        return {
            "error": {
                "message": message,
                "type": "error",
                "code": reply.code or None,
                "metadata": reply.details,
            }
        }

    def _stop(self, reply):
        usual = "length" if reply.stop == "cut_off" else "tool_calls" if reply.calls else "stop"
        return reply.reason or usual

    def _usage(self, reply, body):
        cached = _tokens(body.get("tools")) if len(body["messages"]) > 2 else 0
        return {
            "prompt_tokens": reply.input_tokens or _tokens(body["messages"]) + _tokens(body.get("tools")),
            "completion_tokens": _output_tokens(reply),
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def _deltas(self, reply, server):
        yield {"role": "assistant"}
        yield from reply.deltas
        yield from ({"reasoning_content": part} for part in _halves(reply.thinking))
        yield from (
            {"refusal" if reply.stop == "refusal" else "content": part} for part in _halves(reply.text)
        )
        for index, (name, arguments) in enumerate(reply.calls):
            place = {} if "no_index" in server.quirks else {"index": index}
            number = 0 if "same_ids" in server.quirks else next(server.numbers)
            identity = {} if "no_ids" in server.quirks else {"id": f"call_{number}"}
            if "signed_calls" in server.quirks and index == 0:
                identity["extra_content"] = {"google": {"thought_signature": f"signed-{name}"}}
            yield {"tool_calls": [{**place, **identity, "type": "function", "function": {"name": name}}]}
            for part in _halves(arguments):
                yield {"tool_calls": [{**place, "function": {"arguments": part}}]}

    def events(self, reply, body, server):
        def chunk(*choices, **more):
            return _data({"id": "c1", "object": "chat.completion.chunk", "choices": choices, **more})

        content = [chunk({"index": 0, "delta": delta}) for delta in self._deltas(reply, server)]
        ending = [chunk({"index": 0, "delta": {}, "finish_reason": self._stop(reply)})]
        if body.get("stream_options", {}).get("include_usage") and "no_usage" not in server.quirks:
            ending.append(chunk(usage=self._usage(reply, body)))
        return content, [*ending, "data: [DONE]\n\n"]

    def whole(self, reply, body, server):
        uses = [
            {
                "id": f"call_{next(server.numbers)}",
                "type": "function",
                "function": {"name": n, "arguments": a},
            }
            for n, a in reply.calls
        ]
        message = {"role": "assistant", "content": reply.text, "tool_calls": uses or None}
        choice = {"index": 0, "message": message, "finish_reason": self._stop(reply)}
        return {
            "id": "c1",
            "object": "chat.completion",
            "choices": [choice],
            "usage": self._usage(reply, body),
        }


class Responses:
    base, path = "/v1", "/v1/responses"
    stream_error = _event("error", code="server_error", message="The server had an error")
    error = OpenAI.error

    def read(self, body, server):
        require(body["store"] is False, "the conversation would be stored")
        tools = body.get("tools", [])
        require(all(tool["strict"] is False for tool in tools), "optional arguments would become required")
        messages, asked, reasoning = [], set(), None
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "reasoning":
                reasoning = item["id"]
                require(item.get("encrypted_content") == f"sealed-{reasoning}", "no stored item has this id")
                continue
            require(server.signatures.get(item.get("id")) in (None, reasoning), "an item lacks its reasoning")
            if kind == "function_call":
                asked.add(item["call_id"])
                said = messages.pop() if messages[-1].role == "assistant" else Message("assistant", "")
                made = (*said.calls, (item["name"], item["arguments"]))
                messages.append(Message("assistant", said.text, made))
            elif kind == "function_call_output":
                asked.remove(item["call_id"])
                text = item["output"].removeprefix("Error: ")
                messages.append(Message("tool", text, is_error=text != item["output"]))
            else:
                require(not asked, "each function call needs its output")
                messages.append(
                    Message(item["role"], "".join(part["text"] for part in _blocks(item["content"])))
                )
        require(
            not asked and messages[-1].role != "assistant", "the input must end with a user or every output"
        )
        schema = None
        if format_ := body.get("text", {}).get("format"):
            require(format_["type"] == "json_schema" and format_["name"], "bad format")
            schema = _checked(format_["schema"], all_required=format_["strict"])
        names = _tool_names(tools, "parameters")
        return Request(body.get("instructions", ""), messages, names, schema, body["max_output_tokens"])

    def _output(self, reply, body, server):
        items, reasoning = [], None
        if reply.text:
            part = {"type": "output_text", "text": reply.text, "annotations": []}
            part = {"type": "refusal", "refusal": reply.text} if reply.stop == "refusal" else part
            phase = "commentary" if reply.calls else "final_answer"
            items.append({"type": "message", "role": "assistant", "content": [part], "phase": phase})
        for name, arguments in reply.calls:
            call_id = f"call_{next(server.numbers)}"
            items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
        if reply.thinking:
            reasoning = f"rs_{next(server.numbers)}"
            sealed = (
                f"sealed-{reasoning}" if "reasoning.encrypted_content" in body.get("include", ()) else None
            )
            yield {"type": "reasoning", "id": reasoning, "summary": [], "encrypted_content": sealed}
        for item in items:
            identifier = f"item_{next(server.numbers)}"
            server.signatures[identifier] = reasoning
            yield item | {"id": identifier, "status": "completed"}

    def events(self, reply, body, server):
        output = list(self._output(reply, body, server))
        content = [_event("response.created", response={"status": "in_progress", "output": []})]
        content += [_event("response.output_item.done", item=item) for item in output]
        if reply.code:
            error = {"code": reply.code, "message": reply.text}
            return content, [_event("response.failed", response={"status": "failed", "error": error})]
        fixed = _tokens([body.get("instructions"), body.get("tools")])
        usage = {
            "input_tokens": fixed + _tokens(body["input"]),
            "input_tokens_details": {
                "cached_tokens" if len(body["input"]) > 1 else "cache_write_tokens": fixed
            },
            "output_tokens": _output_tokens(reply),
        }
        reason = reply.reason or ("max_output_tokens" if reply.stop == "cut_off" else None)
        status = "incomplete" if reason else "completed"
        response = {"status": status, "incomplete_details": reason and {"reason": reason}, "output": output}
        return content, [_event(f"response.{status}", response=response | {"usage": usage})]


DIALECTS = {"anthropic": Anthropic(), "openai": OpenAI(), "responses": Responses()}
