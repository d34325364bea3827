"""A session as `brain sessions` and the MCP tool list it."""

from collections.abc import Iterator

from brain.formats.layout import project_short_name
from brain.results import SessionRecord
from brain.text.words import clip, counted


def session_lines(record: SessionRecord) -> Iterator[str]:
    first, last = (record.started or "undated")[:10], (record.last or "undated")[:10]
    counts = (
        (record.changed, "file changed", "files changed"),
        (record.commits, "commit", "commits"),
        (record.pull_requests, "pull request", "pull requests"),
    )
    about = (
        None if record.kind == "conversation" else record.kind,
        record.project and project_short_name(record.project),
        ", ".join(record.branches),
        *(counted(len(found), one, several) for found, one, several in counts if found),
    )
    days = first if first == last else f"{first} to {last}"
    yield clip(f"{record.id} · {' · '.join(filter(None, (days, *about)))}", 400)
    if said := record.title or record.asked:
        yield f"    {clip(said, 160)}"
