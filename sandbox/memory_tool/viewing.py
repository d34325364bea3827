"""Parses paths under /memories, and formats its files and folders. Nothing here touches the file system."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from brain.errors import UsageError
from brain.formats import layout
from brain.ops.paging import PAGE_CHARS, retraction_label
from brain.text.decoding import clean
from brain.text.words import counted
from brain.wiki.tree import Tree
from sandbox.exploring.paths import is_visible
from sandbox.memory_tool.notebook import MAX_FILE_CHARS

ROOT = "/memories"

_ENTRIES = 200


def parse_path(path: object) -> str:
    """The path in the tree's form, which is empty for the root."""
    if not isinstance(path, str) or not f"{path}/".startswith(f"{ROOT}/"):
        raise UsageError(f"A path must start with {ROOT}, and {path!r} does not.")
    inner = "/".join(part for part in path.removeprefix(ROOT).split("/") if part not in ("", "."))
    if not is_visible(inner) or clean(inner) != inner or re.search(r"(?i)[\\\n\t]|%2[ef]|%5c", inner):
        raise UsageError(
            f"{path!r} is not allowed: no part of a path may start with a dot, or hold a backslash, "
            "an escape or a control character."
        )
    return inner


def listing(folder: str, paths: Iterable[str], size: Callable[[str], int], span: object) -> str:
    """Two levels of the files below a folder, in the order given."""
    prefix = f"{folder}/" if folder else ""
    counts: Counter[str] = Counter()
    for path in paths:
        parts = path.removeprefix(prefix).split("/")
        for depth in range(1, min(len(parts), 2) + 1):
            counts[prefix + "/".join(parts[:depth]) + ("/" if depth < len(parts) else "")] += 1
    first, last = _parse_range(span, len(counts))
    end = min(last, first - 1 + _ENTRIES)
    lines = [
        f"{counted(count, 'file') if name.endswith('/') else f'{size(name)}B'}\t{ROOT}/{name}"
        for name, count in list(counts.items())[first - 1 : end]
    ]
    return "\n".join(lines + _more_notice(end, last, "entries"))


def numbered(text: str, span: object) -> str:
    lines = text.split("\n")
    first, last = _parse_range(span, len(lines))
    shown: list[str] = []
    room = PAGE_CHARS
    for number in range(first, last + 1):
        line = lines[number - 1]
        room -= len(line) + 8
        if shown and room < 0:
            break
        cut = f" [{len(line) - MAX_FILE_CHARS:,} more characters]" if len(line) > MAX_FILE_CHARS else ""
        shown.append(f"{number:6}\t{line[:MAX_FILE_CHARS]}{cut}")
    return "\n".join(shown + _more_notice(first - 1 + len(shown), last, "lines"))


def retractions(tree: Tree, path: str) -> list[str]:
    """Notes on which turns were retracted, which the transcript itself does not show."""
    session = tree.session(path) if layout.is_transcript(path) else None
    if session is None:
        return []
    labels = {turn.number: retraction_label(session, turn, tree.deletions) for turn in session.turns}
    if set(labels.values()) == {"[retracted]"}:
        return ["[All of this session was retracted, and is not evidence.]"]
    return [f"Not evidence: t{number} {label}" for number, label in labels.items() if label][:_ENTRIES]


def _parse_range(span: object, total: int) -> tuple[int, int]:
    if span is None:
        return 1, total
    if isinstance(span, Sequence) and len(span) == 2 and all(type(number) is int for number in span):
        first, last = max(span[0], 1), total if span[1] == -1 else min(span[1], total)
        if first <= last:
            return first, last
    raise UsageError(f"`view_range` must be [first, last] within 1 to {total}; -1 as last means the end.")


def _more_notice(end: int, last: int, what: str) -> list[str]:
    if end >= last:
        return []
    return [f"[{last - end:,} more {what}. View them with view_range [{end + 1}, {last}].]"]
