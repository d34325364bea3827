"""Reader for ChatGPT exports. The branch last shown is the conversation; other branches are withdrawn."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import message_key, paragraphs
from brain.importers.readers import exports
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

_DIALOGUE = ("text", "multimodaltext")
_NOT_DIALOGUE = (
    *("thoughts", "reasoningrecap", "code", "executionoutput", "systemerror", "computeroutput"),
    *("usereditablecontext", "modeleditablecontext", "apppairingcontent", "sonicwebpage", "tether"),
    "citablecodeoutput",
)
_HIDDEN = ("isvisuallyhiddenfromconversation", "isusersystemmessage", "isthinkingpreamblemessage")
_CITATION = re.compile(r" ?(?:【[^【】†\n]{0,40}†[^【】\n]{0,300}】|\ue200(?!entity)[^\ue200\ue201]*\ue201)")
# An entity marker is replaced by the entity's name.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_MARKER = re.compile("[\ue200-\ue206]")


def recognises(value: object) -> bool:
    trees = (Fields(conversation).get("mapping") for conversation in exports.conversations_in(value))
    nodes = (node for tree in trees if isinstance(tree, dict) for node in tree.values())
    return exports.is_export(value, "currentnode") or (
        exports.is_export(value, "mapping") and any(Fields(node).has("message", "parent") for node in nodes)
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    return exports.read(records, Report(path, "ChatGPT"), _session, _do_not_remember_id)


def _do_not_remember_id(conversation: Fields) -> tuple[str, str] | None:
    if not conversation.flag("isdonotremember"):
        return None
    return "chatgpt", conversation.label("conversationid", "id") or ""


def _session(conversation: Fields, report: Report) -> SourceSession:
    identity = conversation.label("conversationid", "id")
    mapping = conversation.get("mapping") or {}
    if not isinstance(mapping, dict):
        raise FormatError('"mapping" must be an object')
    nodes = dict(_nodes(mapping))
    parents = _parents(nodes)
    leaf = conversation.label("currentnode")
    active_path = exports.branch(parents, leaf if leaf in nodes else _latest_leaf(nodes, parents, report))
    active = set(active_path)
    messages = (
        _message(Fields(nodes[name].get("message")), identity, name, report, withdrawn=name not in active)
        for name in (*active_path, *(name for name in nodes if name not in active))
    )
    return SourceSession(
        source="chatgpt",
        id=identity,
        messages=tuple(filter(None, messages)),
        title=conversation.text("title"),
        started=report.time(conversation, "createtime"),
    )


def _nodes(mapping: dict[str, object]) -> Iterator[tuple[str, Fields]]:
    """Yield each node with the name that other nodes use for it: its key, or else its id."""
    nodes = {name: Fields(node) for name, node in mapping.items()}
    by_key = all(parent in nodes for node in nodes.values() if (parent := node.label("parent")))
    return ((name if by_key else node.label("id") or name, node) for name, node in nodes.items())


def _parents(nodes: dict[str, Fields]) -> dict[str, str | None]:
    by_children = {str(child): name for name, node in nodes.items() for child in node.items("children")}
    return {name: node.label("parent") or by_children.get(name) for name, node in nodes.items()}


def _latest_leaf(nodes: dict[str, Fields], parents: dict[str, str | None], report: Report) -> str | None:
    def timestamp(name: str) -> float:
        time = report.time(Fields(nodes[name].get("message")), "createtime")
        return time.timestamp() if time else 0

    inner = set(parents.values())
    return max(reversed([name for name in nodes if name not in inner] or nodes), key=timestamp, default=None)


def _message(
    message: Fields, session: str | None, node: str, report: Report, *, withdrawn: bool
) -> Message | None:
    if not message.has("author", "content"):
        return None
    report.records += 1
    role = Fields(message.get("author")).word("role") or message.word("author", "role")
    if role not in ("user", "assistant"):
        if role not in ("system", "tool", "developer"):
            report.unknown_message("role", role)
        return None
    metadata = Fields(message.get("metadata"))
    if message.word("recipient") not in ("", "all") or any(map(metadata.flag, _HIDDEN)):
        return None
    content = Fields(message.get("content"))
    if not _is_dialogue(content, report, is_prompt=role == "user" and not withdrawn):
        return None
    if message.word("channel") == "analysis":
        return None
    text = paragraphs(map(_part, as_list(content.get("parts", "text"))))
    if not text:
        return None
    return Message(
        "user" if role == "user" else "assistant",
        text if role == "user" else _without_citations(text),
        time=report.time(message, "createtime"),
        key=message_key(session, message.label("id") or node),
        withdrawn=withdrawn,
    )


def _is_dialogue(content: Fields, report: Report, *, is_prompt: bool) -> bool:
    """Whether the content is dialogue. An unknown type is reported, as a loss if it is an active prompt."""
    kind = content.kind("contenttype")
    if kind in _DIALOGUE or (not kind and content.has("parts")):
        return True
    if not kind.startswith(_NOT_DIALOGUE):
        if is_prompt:
            report.unknown_message("content_type", content.get("contenttype"))
        else:
            report.unknown(content.text("contenttype"), content)
    return False


def _part(part: object) -> str | None:
    if isinstance(part, str | int | float):
        return str(part)
    fields = Fields(part)
    return "[image]" if fields.kind("contenttype") == "imageassetpointer" else fields.text("text")


def _without_citations(text: str) -> str:
    if "†" not in text and not _MARKER.search(text):
        return text
    return _MARKER.sub("", _CITATION.sub("", _ENTITY.sub(r"\1", text)))
