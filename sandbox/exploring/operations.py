"""The `grep` and `read` operations, which give an MCP client the read tools under two names."""

import contextlib
import re
from typing import Annotated

from brain.errors import NotFoundError
from brain.ops.definition import ToolSpec, operation, require_range
from brain.ops.workspace import Workspace


@operation("reads", tool=ToolSpec("Find exact text"))
def grep(
    workspace: Workspace,
    pattern: Annotated[str, "A regular expression, matched against each line whatever its case."],
    path: Annotated[str, "A folder or file to keep to, such as `notes`. Default: everything."] = "",
    skip: Annotated[int, "To see more: the number that the last line of the previous reply gave."] = 0,
    fixed: Annotated[bool, "Take the pattern as plain text."] = False,
) -> str:
    """Every line that matches a pattern. For exact words, and for lists and counts that must be complete."""
    from sandbox.exploring.read_tools import Reader

    with workspace.tree() as tree:
        return Reader(tree).grep(pattern, path, fixed=fixed, skip=skip)


@operation("reads", tool=ToolSpec("Read a page or conversation"))
def read(
    workspace: Workspace,
    path: Annotated[
        str,
        "A file or folder (`.` is the root), a page's name, a session's id, a turn as SESSION#t3, "
        "or a claim as c:ID.",
    ],
    start: Annotated[int, "The first line of a file, turn of a session or entry of a folder."] = 1,
    offset: Annotated[int, "Only to go on inside one very long line or turn, as the last line says."] = 0,
) -> str:
    """Read a page, note or conversation, or list a folder. A turn comes with its neighbours, and a claim with
    the turns that it cites. A long text comes in pages, whose last line says how to go on."""
    from sandbox.exploring.read_tools import Reader

    if citation := re.fullmatch(r"\[(c:\w+|[^][]+#t\d+|[^][]+\.md:\d+)]", path):
        path = citation[1]
    with workspace.tree() as tree:
        reader = Reader(tree)
        if re.fullmatch(r"c:\w+|.+#t\d+", path):
            return reader.follow(path)
        with contextlib.suppress(NotFoundError):
            return reader.read(path, start, offset)
        if line := re.fullmatch(r"(.+\.(?:md|dl)):(\d{1,9})", path):
            return reader.read_from_line(line[1], int(line[2]))
        with contextlib.suppress(NotFoundError):
            listing = reader.list_folder(path, skip=require_range("start", start, 1, 10**9) - 1)
            return re.sub(r"skip=(\d+)\.]\Z", lambda match: f"start={int(match[1]) + 1}.]", listing)
        if re.fullmatch(r"[0-9a-z]{10}", path):
            with contextlib.suppress(NotFoundError):
                return reader.follow(path)
    raise NotFoundError(
        f"There is no file, folder, page, session or claim {path!r}. Try `search` or `index`."
    )
