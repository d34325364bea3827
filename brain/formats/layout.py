"""The paths and file names in a memory. Paths are POSIX and relative to its root."""

import posixpath
import re
import unicodedata
from datetime import datetime

POLICY = "brain.toml"
DELETIONS = "deletions.md"
PROJECTS = "projects.md"
INBOX = "inbox.md"
INSTRUCTIONS = "instructions.md"
KNOWLEDGE_INDEX = "knowledge/index.md"
SESSIONS_INDEX = "sessions/index.md"
LOCAL = ".brain"
CONFLICT_RECORD = re.compile(r"conflicts/(?P<kind>file|text)-\w+/(?P<about>.+)\.txt")
"""The path at which `sync` saves the other version of a file that two clones changed."""

PAGE_FOLDERS = {"entity": "entities", "concept": "concepts", "project": "projects", "learning": "learnings"}
PAGE_GROUPS = {
    "entity": "People and things",
    "project": "Projects",
    "concept": "Concepts",
    "learning": "Learnings",
    None: "Other pages",
}
"""The index heading for each type of page, in display order."""

_SESSION_FILE = re.compile(r"sessions/(?:\d{4}/\d\d|undated)/[^/]+/(transcript|summary)\.md")
_GENERATED = re.compile(r"knowledge/index\.md|sessions/(?:\d{4}/\d\d/|undated/)?index\.md")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?", re.IGNORECASE)
# On a case-insensitive file system, coding agents would load a page with such a name as instructions.
_RESERVED = ("index", "agents", "claude", "gemini")
_SIGNS = {"+": "-plus", "#": "-sharp"}
_LONGEST_SLUG = 80
_SETTINGS_FILES = (POLICY, ".gitignore", ".gitattributes")
_ATTACHMENTS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".pdf")


def is_transcript(path: str) -> bool:
    return path.endswith("transcript.md") and bool(_SESSION_FILE.fullmatch(path))


def is_summary(path: str) -> bool:
    return path.endswith("summary.md") and bool(_SESSION_FILE.fullmatch(path))


def is_session_file(path: str) -> bool:
    """Whether the path is a transcript or a summary."""
    return bool(_SESSION_FILE.fullmatch(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.fullmatch(path))


def is_page(path: str) -> bool:
    return path.startswith("knowledge/") and path.endswith(".md") and path != KNOWLEDGE_INDEX


def is_note(path: str) -> bool:
    return path.startswith("notes/") and path.endswith(".md")


def is_rules(path: str) -> bool:
    return path.startswith("knowledge/rules/") and path.endswith(".dl")


def holds_claims(path: str) -> bool:
    return is_page(path) or is_note(path) or is_summary(path)


def is_memory_file(path: str) -> bool:
    """Whether the path is a kind of file that Brain manages.

    Hand edits to other files are never committed.
    """
    if path in _SETTINGS_FILES or CONFLICT_RECORD.fullmatch(path):
        return True
    if path.startswith("sessions/"):
        return is_session_file(path) or is_generated(path)
    return not _is_hidden(path) and (path.endswith(".md") or is_rules(path))


def is_attachment(path: str) -> bool:
    return path.lower().endswith(_ATTACHMENTS) and not _is_hidden(path)


def _is_hidden(path: str) -> bool:
    return "/." in f"/{path}"


def name_of(path: str) -> str:
    """A Markdown file's name as used in a wikilink: without its folder or `.md`."""
    return posixpath.basename(path).removesuffix(".md")


def summary_of(transcript: str) -> str:
    return f"{posixpath.dirname(transcript)}/summary.md"


def transcript_of(summary: str) -> str:
    return f"{posixpath.dirname(summary)}/transcript.md"


def month_of(session_file: str) -> str:
    """The month folder of a session file: `sessions/2026/03` or `sessions/undated`."""
    return session_file.rsplit("/", 2)[0]


def transcript_path(name: str, started: datetime | None) -> str:
    month = f"{started.year:04}/{started.month:02}" if started else "undated"
    return f"sessions/{month}/{name}/transcript.md"


def is_portable(path: str) -> bool:
    """Whether the path stays inside the tree, is not hidden, and can exist on every file system."""
    return all(
        part
        and not part.startswith(".")
        and not part.endswith((".", " "))
        and not re.search(r'[\x00-\x1f<>:"\\|?*\ud800-\udfff]', part)
        and not _WINDOWS_DEVICE.fullmatch(part)
        and part.lower() != "git~1"  # NTFS's short name for .git
        and len(part.encode()) <= 255
        for part in path.split("/")
    )


def short_hash(text: str, length: int = 6) -> str:
    import hashlib  # Slow to load, and a search does not need it.

    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def plain_name(name: str) -> str:
    """The name in lower case with hyphens between its words. Letters of any script are kept."""
    text = unicodedata.normalize("NFKC", name).casefold()
    text = re.sub(r"(?<=[\w+])[+#]", lambda match: _SIGNS[match[0]], text)
    hyphenated = "".join(
        char if unicodedata.category(char)[0] in "LNM" or char == "_" else "-" for char in text
    )
    return unicodedata.normalize("NFC", re.sub(r"-+", "-", hyphenated).strip("-"))


def slug(name: str) -> str:
    """A portable file name for any text. Different names can have the same slug."""
    whole = plain_name(name)
    short = whole.encode()[:_LONGEST_SLUG].decode(errors="ignore").strip("-")
    if short != whole or not short or short in _RESERVED or _WINDOWS_DEVICE.fullmatch(short):
        return f"{short or 'x'}-{short_hash(name)}"
    return short


def project_short_name(project: str) -> str:
    """The last part of a project's path or remote, such as `shop` for `github.com/acme/shop`."""
    return project.rstrip("/").rpartition("/")[2] or project


def name_key(name: str) -> str:
    """The key for comparing names. As in Obsidian, case is ignored."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())
