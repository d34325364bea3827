"""Records the sessions that Dream failed on, so that later runs do not pay to fail on them again.

The sessions still count as waiting. The list is a local cache, because engines are local settings too. Losing
it costs one more attempt.
"""

import json
from dataclasses import asdict
from pathlib import Path

from brain.disk import write_atomically
from brain.results import SetAside
from brain.store.paths import SET_ASIDE, local_folder
from brain.wiki import sessions
from brain.wiki.tree import Tree


def _file(tree: Tree) -> Path:
    return local_folder(tree.git.root) / SET_ASIDE


def load(tree: Tree) -> list[SetAside]:
    """Return the entries whose session the same kind of engine would otherwise try again."""
    try:
        entries = [SetAside(**entry) for entry in json.loads(_file(tree).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    waiting = {info.id for info in sessions.waiting(tree)} if entries else set()
    unread = {info.id for info in sessions.unread_by_model(tree)} if entries else set()
    return [entry for entry in entries if entry.session in (waiting if entry.engine == "offline" else unread)]


def save(tree: Tree, entries: list[SetAside]) -> None:
    record = json.dumps([asdict(entry) for entry in entries])
    write_atomically(_file(tree), record.encode(), scratch=_file(tree).with_suffix(".tmp"), sync=False)
