"""Structured calls on a server that may not show the model the schema, or hold it to it."""

import json
from dataclasses import replace

from sandbox.agent.model import Conversation, Reply


def with_schema_in_prompt(conversation: Conversation) -> Conversation:
    schema = json.dumps(conversation.schema, ensure_ascii=False, separators=(",", ":"))
    demand = f"Reply with one JSON object and nothing else. It must follow this JSON Schema:\n{schema}"
    return replace(conversation, system=f"{conversation.system}\n\n{demand}".lstrip())


def json_only(reply: Reply) -> Reply:
    """Without a code fence or words around the object. Any other text is left for the caller to refuse."""
    inner = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
    try:
        json.loads(inner)
    except (ValueError, RecursionError):
        return reply
    return replace(reply, text=inner) if reply.stop == "done" else reply
