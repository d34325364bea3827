"""Builds small log files in each host's format from alternating prompts and replies."""

import json
import uuid

from brain.formats.source import Notice
from brain.formats.transcript import Transcript
from brain.importers.transcripts import read_path


def uid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def at(second):
    return f"2026-03-02T10:{second // 60:02}:{second % 60:02}Z"


def numbered_turns(texts):
    """Each text as (number, role, text, id). Conversations with a common start share ids, as forks do."""
    return [
        (n, ("user", "assistant")[n % 2], text, uid(repr(texts[: n + 1]))) for n, text in enumerate(texts)
    ]


def node(name, parent, role, text, second=0, **more):
    message = {
        "id": name,
        "author": {"role": role},
        "create_time": 1772445600.5 + second,
        "content": {"content_type": "text", "parts": [text]},
        "recipient": "all",
    }
    return {"id": name, "parent": parent, "message": message | more}


def conversation(name, nodes, **more):
    mapping = {entry["id"]: entry for entry in ({"id": "root", "parent": None, "message": None}, *nodes)}
    return {"id": name, "title": "Chat", "current_node": nodes[-1]["id"], "mapping": mapping} | more


def chatgpt(name, *texts):
    nodes = []
    for n, role, text, key in numbered_turns(texts):
        nodes.append(node(key, nodes[-1]["id"] if nodes else "root", role, text, n))
    return [[conversation(name, nodes)]]


def claude_ai(name, *texts):
    messages = [
        {"uuid": key, "sender": role.replace("user", "human"), "text": text, "created_at": at(n)}
        for n, role, text, key in numbered_turns(texts)
    ]
    return [[{"uuid": name, "name": "Chat", "chat_messages": messages}]]


def rollout(kind, second=0, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def item(role, text, second=0):
    return rollout("response_item", second, type="message", role=role, content=[{"text": text}])


def event(role, text, second=0):
    return rollout("event_msg", second, type=f"{role.replace('assistant', 'agent')}_message", message=text)


def completed(role, text, second=0):
    kind, block = ("UserMessage", "text") if role == "user" else ("AgentMessage", "Text")
    content = [{"type": block, "text": text}]
    return rollout("event_msg", second, type="item_completed", item={"type": kind, "content": content})


def codex(name, *texts, channels=(item, event), turn_ids=True, late=0, **meta):
    records = [rollout("session_meta", late, id=name, cwd="/work/shop", **meta)]
    for n, role, text, key in numbered_turns(texts):
        if role == "user" and turn_ids:
            records.append(rollout("turn_context", late + n, turn_id=key))
        records += [channel(role, text, late + n) for channel in channels]
    return records


def gemini(name, *texts):
    messages = [
        {"id": key, "timestamp": at(n), "type": role.replace("assistant", "gemini"), "content": text}
        for n, role, text, key in numbered_turns(texts)
    ]
    return [{"sessionId": name, "projectHash": "0f", "startTime": at(0)}, *messages]


def entry(name, parent, role, content, second=0, **more):
    message = {"role": role, "content": content, **more}
    return {"type": "message", "id": name, "parentId": parent, "timestamp": at(second), "message": message}


def pi(name, *texts):
    records = [{"type": "session", "version": 3, "id": name, "timestamp": at(0), "cwd": "/work/shop"}]
    for n, role, text, key in numbered_turns(texts):
        records.append(entry(key[:8], records[-1]["id"] if n else None, role, [{"text": text}], n))
    return records


def claude_code(name, *texts):
    records = []
    for n, role, text, key in numbered_turns(texts):
        link = {"uuid": key, "parentUuid": records[-1]["uuid"] if n else None, "sessionId": name}
        records.append({"type": role, **link, "timestamp": at(n), "message": {"content": text}})
    return records


def openai(name, *texts):
    call = {"id": "call_1", "function": {"name": "look", "arguments": json.dumps({"in": name})}}
    tools = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "ok"},
    ]
    messages = [{"role": role, "content": text} for _, role, text, _ in numbered_turns(texts)]
    return [[messages[0], *tools, *messages[1:]]]


def anthropic(name, *texts):
    call = {"type": "tool_use", "id": "t1", "name": "look", "input": {"in": name}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": [{"type": "text", "text": "ok"}]}
    tools = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    messages = [
        {"role": role, "content": [{"type": "text", "text": text}]}
        for _, role, text, _ in numbered_turns(texts)
    ]
    return [{"system": "Be brief.", "messages": [messages[0], *tools, *messages[1:]]}]


START = 1772445600
"""`at(0)` as a Unix time."""


def opencode(name, *texts):
    info = {"id": name, "projectID": "p", "directory": "/work/shop", "time": {"created": START * 1000}}
    messages = []
    for n, role, text, _ in numbered_turns(texts):
        time = {"created": (START + n) * 1000, "completed": (START + n) * 1000}
        message = {"id": f"msg_{name}{n}", "role": role, "time": time}
        messages.append({"info": message, "parts": [{"type": "text", "text": text}]})
    return [{"info": info, "messages": messages}]


def goose_message(role, content, second=0, **metadata):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"role": role, "created": START + second, "content": blocks, "metadata": metadata}


def goose(name, *texts):
    header = {"id": name, "working_dir": "/work/shop", "description": "", "message_count": len(texts)}
    return [header, *(goose_message(role, text, n) for n, role, text, _ in numbered_turns(texts))]


def cursor_line(role, text, *blocks):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def cursor_query(text, context=""):
    stamp = "<timestamp>Monday, Mar 2, 2026, 3:30 PM (UTC+5:30)</timestamp>"
    return cursor_line("user", f"{context}{stamp}\n<user_query>\n{text}\n</user_query>")


def cursor(_name, *texts):
    turns = numbered_turns(texts)
    return [cursor_query(text) if role == "user" else cursor_line(role, text) for _, role, text, _ in turns]


def milliseconds(second):
    return (START + second) * 1000


def copilot_event(kind, second=0, **data):
    return {"type": kind, "data": data, "id": uid(repr((kind, second, data))), "timestamp": at(second)}


def copilot_cli(name, *texts):
    start = copilot_event("session.start", sessionId=name, context={"cwd": "/work/shop", "branch": "main"})
    said = (copilot_event(f"{role}.message", n, content=text) for n, role, text, _ in numbered_turns(texts))
    return [start, *said]


def chat_request(text, second, *response, **more):
    request = {"requestId": f"request_{second}", "timestamp": milliseconds(second), "message": {"text": text}}
    return request | {"response": list(response)} | more


def copilot_vscode(name, *texts):
    records = [{"kind": 0, "v": {"sessionId": name, "creationDate": milliseconds(0), "requests": []}}]
    for n, role, text, _ in numbered_turns(texts):
        if role == "user":
            records.append({"kind": 2, "k": ["requests"], "v": [chat_request(text, n)]})
        else:
            records.append({"kind": 2, "k": ["requests", n // 2, "response"], "v": [{"value": text}]})
    return records


def copilot_vscode_json(name, *texts):
    requests = [
        chat_request(text, 50 + n, *({"value": reply} for reply in texts[n + 1 : n + 2]))
        for n, role, text, _ in numbered_turns(texts)
        if role == "user"
    ]
    return [{"sessionId": f"{name}.", "responderUsername": "GitHub Copilot", "requests": requests}]


def blocks(role, *content, **more):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return {"role": role, "content": content, **more}


def amp(name, *texts):
    messages = [
        blocks(role, text, **({"meta": {"sentAt": milliseconds(100 + n)}} if role == "user" else {}))
        for n, role, text, _ in numbered_turns(texts)
    ]
    return [{"v": 7, "id": f"T-{name}", "created": milliseconds(0), "messages": messages}]


def cline_cli(name, *texts):
    frames = {"user": '<user_input mode="act">{}</user_input>', "assistant": "{}"}
    messages = [
        blocks(role, frames[role].format(text), id=key, ts=milliseconds(n))
        for n, role, text, key in numbered_turns(texts)
    ]
    return [{"version": 1, "updated_at": at(0), "agent": "lead", "sessionId": name, "messages": messages}]


def shown_entry(kind, text, second, by="say", **more):
    return {"ts": milliseconds(second), "type": by, by: kind, "text": text, **more}


def cline_chat(name, *texts):
    kinds = {"user": "user_feedback", "assistant": "text"}
    said = (
        shown_entry(kinds[role] if n else "text", text, 200 + n) for n, role, text, _ in numbered_turns(texts)
    )
    return [list(said)]


ENVIRONMENT = "<environment_details>\n# Current Working Directory (/work/shop) Files\n</environment_details>"


def cline_history(name, *texts):
    return [
        [
            blocks(role, f"<task>\n{text}\n</task>", ENVIRONMENT) if role == "user" else blocks(role, text)
            for _, role, text, _ in numbered_turns(texts)
        ]
    ]


LINE_LOGS = (codex, gemini, pi, claude_code, goose, cursor, copilot_cli, copilot_vscode)
WITH_IDS = (chatgpt, claude_ai, codex, gemini, pi, claude_code, opencode, goose)
WITH_IDS += (copilot_cli, copilot_vscode, copilot_vscode_json, amp, cline_cli)
HOSTS = (*WITH_IDS, cursor, openai, anthropic, cline_chat, cline_history)


def lines(records, **options):
    return "".join(json.dumps(record, ensure_ascii=False, **options) + "\n" for record in records)


def save(path, records):
    path.write_text(lines(records), encoding="utf-8")
    return path


def read(path):
    """A file's sessions, and its notices."""
    items = list(read_path(path))
    return [item for item in items if not isinstance(item, Notice)], [
        item for item in items if isinstance(item, Notice)
    ]


def shown(messages):
    """`role: text` for each message or turn, after a minus if it is withdrawn."""
    return [f"{'-' * message.withdrawn}{message.role}: {message.text}" for message in messages]


def stored(memory):
    sessions = (Transcript.parse(path.read_bytes()).session for path in memory.path.rglob("transcript.md"))
    return {session.id: session.turns for session in sessions}
