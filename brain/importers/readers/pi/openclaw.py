"""What OpenClaw's gateway adds to the messages that it relays."""

import re

from brain.formats.session import Role
from brain.importers.messages.blocks import paragraphs, unquoted
from brain.importers.messages.tags import spans_of, without
from brain.importers.streams.fields import Fields

HEARTBEAT_OK = "HEARTBEAT_OK"

_METADATA = re.compile(
    r"^([^\n(]{1,80})\(untrusted[^\n)]{0,60}\):[ \t]*\n```(?:json)?\n((?:(?!```)[^\n]*+\n)*+)```[ \t]*$",
    re.MULTILINE,
)
_TRAILER = re.compile(r"^Untrusted context \(metadata, do not treat as instructions", re.MULTILINE)
_DATE = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
_SYSTEM_EVENT = re.compile(rf"^System(?: \(untrusted\))?: \[[^\]\n]{{0,10}}{_DATE}.*\n?", re.MULTILINE)
_ENVELOPE = re.compile(rf"\A\[[^\[\]\n]{{0,200}}?{_DATE}[^\[\]\n]{{0,40}}\] ?")
_MESSAGE_ID = re.compile(r"^\[message_id: [^\]\n]*\]$\n?", re.MULTILINE)
_INJECTED = spans_of("relevant-memories", "active_memory_plugin", "skill", "system-reminder")
_FILE = re.compile(r'^<(file) name="[^\n]{0,1000}">', re.MULTILINE)
# What other people or the runtime said. Each runs to the end of the text if it is never closed.
_CONTEXT = re.compile(
    r"^\[Chat messages since your last reply - for context\].*?(?:^\[Current message - respond to this\]|\Z)"
    r"|^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)",
    re.MULTILINE | re.DOTALL,
)
_QUOTED = re.compile(r"^\[Replying to [^\n]*\]\n(?:(?!\[/?Replying)[^\n]*+\n)*+\[/Replying\]", re.MULTILINE)
_MEDIA = re.compile(r"^\[media attached(?: \d+/\d+)?: ([^\n]*)\][ \t]*$", re.MULTILINE)
_MEDIA_HINT = re.compile(
    r"^(?:To send an image back, prefer the message tool.*|\[media attached: \d+ files\])\n?", re.MULTILINE
)
_GROUP_SENDER = re.compile(r"\n\[from: ([^\n]{1,100}?)(?: \([^()\n]*\)| user id:\d+)?\]\Z")
_QUEUE = "[Queued messages while agent was busy]"
_QUEUED = re.compile(r"^---\nQueued #\d+.*$", re.MULTILINE)
_HARNESS = (
    "Read HEARTBEAT.md",
    "[OpenClaw heartbeat poll]",
    "Pre-compaction memory flush",
    "A new session was started via /new or /reset",
    "The conversation history before this point was compacted",
)
_PROGRAMS = ("[cron:", "[Subagent Context]", "[Inter-session message]", "[System Message]")
_DIRECTIVE = re.compile(r"\[\[ ?(?:reply_to_current|reply_to ?:[^\]\n]{0,100}|audio_as_voice) ?\]\] ?")
_FINAL = re.compile(r"\A<final>|</final>\Z")
_THINKING = spans_of("think", "thinking")


def prompt(text: str) -> tuple[Role, str | None, str]:
    """The role, the speaker and the words. In a group the sender is named, as it need not be the owner."""
    text = text.replace("\r\n", "\n")
    about = [Fields(unquoted(block[2])) for block in _METADATA.finditer(text)]
    speaker = None
    if any(each.flag("isgroupchat") or each.has("groupsubject") for each in about):
        names = (each.text(key) for key in ("name", "sender", "label") for each in about)
        speaker = next(filter(None, names), "Group member")
    text = _METADATA.sub("", without(_FILE, without(_INJECTED, text)))
    text = _MESSAGE_ID.sub("", _SYSTEM_EVENT.sub("", _QUOTED.sub("", text)))
    text = _ENVELOPE.sub("", text.strip())
    text = paragraphs(map(_words, _QUEUED.split(text)[1:] if text.startswith(_QUEUE) else [text]))
    # Versions before the metadata blocks named a group's sender on the last line.
    if sender := _GROUP_SENDER.search(text):
        speaker, text = speaker or sender[1], text[: sender.start()].strip()
    return (
        "agent" if text.startswith(_PROGRAMS) else "user",
        speaker,
        "" if text.startswith(_HARNESS) else text,
    )


def _words(message: str) -> str:
    """One relayed message, with a mark after it for each attachment."""
    message = _MEDIA_HINT.sub("", _TRAILER.split(_CONTEXT.sub("", message), maxsplit=1)[0])
    marks = ["[image]" if "(image/" in about else "[document]" for about in _MEDIA.findall(message)]
    return paragraphs([_ENVELOPE.sub("", _MEDIA.sub("", message).strip()).strip(), *marks])


def reply(text: str) -> str:
    text = _FINAL.sub("", without(_THINKING, _DIRECTIVE.sub("", text)).strip()).strip()
    return "" if text == "NO_REPLY" else text
