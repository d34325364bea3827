"""Sessions that a Dream failed on. They go on waiting, but no engine is paid to fail on them every night.

The list is local, like the engine that failed. Losing it costs one more attempt.
"""

import json
from dataclasses import asdict
from pathlib import Path

from brain.disk import write_atomically
from brain.results import SetAside
from brain.store.paths import local_folder
from brain.wiki import sessions
from brain.wiki.tree import Tree


def _file(tree: Tree) -> Path:
    return local_folder(tree.git.root) / "set-aside.json"


def load(tree: Tree) -> list[SetAside]:
    """Those that their kind of engine would still take."""
    try:
        entries = [SetAside(**entry) for entry in json.loads(_file(tree).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    waiting = {info.id for info in sessions.waiting(tree)} if entries else set()
    unread = {info.id for info in sessions.unread(tree)} if entries else set()
    return [entry for entry in entries if entry.session in (waiting if entry.engine == "offline" else unread)]


def save(tree: Tree, entries: list[SetAside]) -> None:
    record = json.dumps([asdict(entry) for entry in entries])
    write_atomically(_file(tree), record.encode(), scratch=_file(tree).with_suffix(".tmp"), sync=False)
