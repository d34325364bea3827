"""What hosts keep beside their transcripts. Passing over these loses nothing."""

from pathlib import Path

from brain.importers.source import Notice
from brain.importers.streams.archives import EXPORT_NAME
from brain.importers.streams.fields import Fields

SIDE_FOLDERS = ("tool-results",)

_SIDE_SUFFIXES = (".meta.json", "sessions-index.json")
_OF_AN_EXPORT = (
    *("user.json", "users.json", "user_settings.json", "message_feedback.json", "model_comparisons.json"),
    *("shared_conversations.json", "group_chats.json", "shopping.json", "sora.json", "export_manifest.json"),
    *("projects.json", "memories.json"),
)
_INDEX_KEYS = (
    ("sessionid", "ts", "text"),  # Codex's history.jsonl
    ("id", "threadname", "updatedat"),  # Codex's session_index.jsonl
    ("sessionid", "messageid", "message"),  # Gemini CLI's logs.json
    ("display", "pastedcontents"),  # Claude Code's history.jsonl
)


def passed_over(path: Path) -> Notice:
    return Notice(str(path), "a host's side file, not a transcript", lost=False)


def is_named_as_side_file(path: Path) -> bool:
    """Whether its place alone shows it, so that it need not be opened."""
    index = path.parts[-2:] == ("sessions", "sessions.json") and path.parts[-4:-3] == ("agents",)
    return index or path.name.endswith(_SIDE_SUFFIXES) or path.parent.name in SIDE_FOLDERS


def is_side_file(path: Path, first: object) -> bool:
    """For a file in no known format, and its first value."""
    if path.name.lower() in _OF_AN_EXPORT and path.is_file():
        return any(EXPORT_NAME.fullmatch(other.name) for other in path.parent.iterdir())
    if path.name == "sessions.json" and isinstance(first, dict):  # OpenClaw's index
        return all(Fields(entry).has("sessionid") for entry in first.values())
    if path.name == "logs.json" and first == []:
        return True
    entry = Fields(first[0] if isinstance(first, list) and first else first)
    return any(all(map(entry.has, keys)) for keys in _INDEX_KEYS)
