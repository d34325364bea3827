"""Sessions that a Dream failed on. They go on waiting, but no engine is paid to fail on them every night.

The list is local, like the engine that failed. Losing it costs one more attempt.
"""

import json
from pathlib import Path

from brain.disk import write_atomically
from brain.results import SetAside
from brain.store.places import local_folder
from brain.wiki import sessions
from brain.wiki.tree import Tree


def _file(tree: Tree) -> Path:
    return local_folder(tree.git.root) / "set-aside.json"


def current(tree: Tree) -> list[SetAside]:
    """Those that are still waiting."""
    try:
        entries = [SetAside(**entry) for entry in json.loads(_file(tree).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    waiting = {info.id for info in sessions.waiting(tree)} if entries else set()
    return [entry for entry in entries if entry.session in waiting]


def store(tree: Tree, entries: list[SetAside]) -> None:
    record = json.dumps([{"session": entry.session, "reason": entry.reason} for entry in entries])
    write_atomically(_file(tree), record.encode(), scratch=_file(tree).with_suffix(".tmp"), sync=False)
