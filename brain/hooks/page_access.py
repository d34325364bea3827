"""Decide whether a host's own tools may read a file of the memory without asking the user.

They may only if the file is, byte for byte, what Brain would show the agent. Anything else is left to the
host's prompt: a folder, a transcript, or a page with a line that is out of scope.
"""

from collections.abc import Mapping
from pathlib import Path

from brain.formats import layout

_READING_TOOLS = {"Read": "file_path", "Grep": "path"}


def may_read(root: Path, folder: str, tool: str, arguments: Mapping[str, object]) -> bool:
    name = arguments.get(_READING_TOOLS[tool]) if tool in _READING_TOOLS else None
    if not (isinstance(name, str) and folder and "\0" not in name and Path(name).is_absolute()):
        return False
    # The host may resolve `..` before or after a link, so only the file's own path is recognised.
    file = Path(name)
    base = next((base for base in (root, root.resolve()) if file.is_relative_to(base)), None)
    if base is None or file.resolve() != root.resolve() / file.relative_to(base):
        return False
    path = file.relative_to(base).as_posix()
    if not (layout.is_page(path) or layout.is_note(path) or path == layout.KNOWLEDGE_INDEX):
        return False
    return file.is_file() and _as_shown(root, folder, path) == file.read_bytes()


def _as_shown(root: Path, folder: str, path: str) -> bytes | None:
    from brain.formats.scope import Audience
    from brain.ops.audience import project_at
    from brain.ops.projects.identity import Projects
    from brain.ops.snapshot import snapshot
    from brain.progress import silent
    from brain.store.git import Git
    from brain.store.guess_filter import without_guesses
    from brain.wiki.scoped import scoped_to

    with Git(root) as git, snapshot(git, silent) as whole:
        tree = scoped_to(whole, Audience(project_at(Projects.read(root, whole), folder, root)))
        data = tree.read(path)
        return None if data is None else without_guesses(tree, path, data)
