"""The tools with which Brain's own agents explore a memory. MCP clients get them as `grep` and `read`.

They read Git's objects and the staged change, never the file system, so no path can lead outside.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated, Any

from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.formats.claim import Citation
from brain.formats.scope import Origin
from brain.ops.definition import ToolSpec, operation, require_range
from brain.ops.paging import (
    PAGE_CHARS,
    indented,
    other_projects_note,
    quoted,
    session_page,
    text_page,
    turn_address,
    turn_excerpt,
)
from brain.ops.search import search
from brain.ops.workspace import Workspace
from brain.store import history, ledger
from brain.store.guess_filter import is_guess, without_guesses
from brain.text.own_output import claim_ids
from brain.wiki import claims
from brain.wiki.tree import Tree
from sandbox.agent.model import Tool
from sandbox.agent.operation_tools import OperationTool
from sandbox.agent.tools import tool
from sandbox.exploring.git_grep import Match, git_grep
from sandbox.exploring.paths import is_visible, locate, tree_path, turn_at

_ENTRIES = 200
_MATCHES = 50
_MAX_COMMITS = 50
_NEIGHBOUR_CHARS = 1200
_CITED_CHARS = 6000

_Under = Annotated[str, "A folder or file to keep to, such as `knowledge`. Default: everything."]
_Skip = Annotated[int, "How many results to pass over, to see the next ones."]
_Offset = Annotated[int, "Only to go on inside one very long line or turn, as a page's last line says."]


def read_tools(tree: Tree, lock: AbstractContextManager[object] | None = None) -> list[Tool]:
    """`lock` is held during each call, so that threads can share the tree."""
    reader = Reader(tree)
    methods: dict[str, Callable[..., str]] = {
        "list": reader.list_folder,
        "read": reader.read,
        "grep": reader.grep,
        "follow": reader.follow,
        "log": reader.log,
        "diff": reader.diff,
    }
    tools = [tool(method, name=name) for name, method in methods.items()]
    tools.insert(3, _search_tool(tree))
    return [_with_lock(inner, lock) for inner in tools] if lock else tools


def _search_tool(tree: Tree) -> Tool:
    derived = OperationTool(search, shows=("query", "area", "limit"))
    note = "It covers what has been committed. Changes that are only staged are found by `grep` and `read`."

    def run(values: Mapping[str, object]) -> str:
        with Workspace(tree.git.root, audience=tree.audience) as workspace:
            return derived.for_agent(workspace, "reader").run(values)

    return Tool(search.name, f"{derived.description}\n\n{note}", derived.schema, run)


def _with_lock(inner: Tool, lock: AbstractContextManager[object]) -> Tool:
    def run(arguments: Mapping[str, Any]) -> str:
        with lock:
            return inner.run(arguments)

    return replace(inner, run=run)


class Reader:
    """The tools as methods. Each docstring is the description that the model gets."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def list_folder(
        self, path: Annotated[str, "A folder. Default: the memory's root."] = "", skip: _Skip = 0
    ) -> str:
        """List a folder of the memory: its files, and its subfolders with how many files each holds."""
        folder = tree_path(path)
        prefix = f"{folder}/" if folder else ""
        below = (file.removeprefix(prefix) for file in self._tree.paths(prefix) if is_visible(file))
        counts = Counter("".join(file.partition("/")[:2]) for file in below)
        if not counts:
            raise NotFoundError(f"There is no folder {folder!r}, or it is empty. To see a file, use `read`.")
        entries = [
            f"{prefix}{name} ({count} files)" if name.endswith("/") else prefix + name
            for name, count in counts.items()
        ]
        end = require_range("skip", skip, 0, len(entries) - 1) + _ENTRIES
        more = [f"[{len(entries) - end} more. Go on with skip={end}.]"] if end < len(entries) else []
        return "\n".join([*map(indented, entries[skip:end]), *more])

    def read(
        self,
        path: Annotated[str, "A file's path, a session's id, or a page's name as in a [[wikilink]]."],
        start: Annotated[int | None, "The first line, or a session's first turn."] = None,
        offset: _Offset = 0,
    ) -> str:
        """Read a file with line numbers, or a session with turn numbers (t1, t2, …).

        A long one comes in pages, whose last line says how to go on. A turn's further lines are indented.
        A turn marked [withdrawn] or [retracted] is not evidence, nor are the words in [retracted: "…"].
        """
        file = locate(self._tree, path)
        if session := self._tree.session(file):
            page = session_page(session, start, PAGE_CHARS, offset, self._tree.deletions)
            return f"{file}{self._project_note(file)}\n{page}"
        first = 1 if start is None else start
        data = without_guesses(self._tree, file, self._tree.read(file) or b"")
        if b"\0" in data:
            raise UsageError(f"{file} is not text.")
        return text_page(file, data.decode("utf-8-sig", errors="replace"), first, PAGE_CHARS, offset)

    def read_from_line(self, name: str, line: int) -> str:
        """Not a tool. Read from PATH:LINE, as `search` and `grep` print it; a session is read by turns."""
        path = locate(self._tree, name)
        return self.read(
            name, max(turn_at(self._tree, path, line), 1) if layout.is_transcript(path) else line
        )

    def grep(
        self,
        pattern: Annotated[str, "A regular expression, matched against each line."],
        path: _Under = "",
        ignore_case: bool = True,
        fixed: Annotated[bool, "Take the pattern as plain text."] = False,
        skip: _Skip = 0,
    ) -> str:
        """Find every line that matches a pattern. Best for names, exact words and complete lists.

        A match in a file is shown as path:line, and one in a session as path#turn.
        """
        end = require_range("skip", skip, 0, 10_000) + _MATCHES
        matches = git_grep(
            self._tree, pattern, self._prefix_of(path), end + 1, ignore_case=ignore_case, fixed=fixed
        )
        lines = [self._match_line(match) for match in matches[skip:end]]
        more = [f"[More matches. Narrow the search, or go on with skip={end}.]"] if len(matches) > end else []
        return "\n".join(lines + more) or "No match."

    def follow(
        self,
        source: Annotated[str, "A claim's id; or a file, with `cite`; or a session, with `turn`."],
        cite: Annotated[int | None, "The N of a [cite:N] in that file."] = None,
        turn: int | None = None,
    ) -> str:
        """Follow a citation to its evidence: the cited turn, with the turns before and after it."""
        if cite is None and turn is None and (stored := claims.get(self._tree, source.removeprefix("c:"))):
            evidence = "\n\n".join(map(self._evidence, stored.claim.citations)) or "It has no citation."
            status = "guessed" if is_guess(self._tree, stored.id) else stored.claim.status
            status = f"outdated: {stored.claim.outdated}" if stored.claim.outdated else status
            return f"Claim {stored.id} ({status}): {stored.claim.text}\n\n{evidence}"
        if address := re.fullmatch(r"(.+)#t(\d{1,9})", source):
            source, turn = address[1], int(address[2])
        path = locate(self._tree, source)
        if turn is not None and layout.is_transcript(path):
            return self._evidence(Citation(path, turn, ""))
        document = self._tree.parsed(path) if layout.holds_claims(path) else None
        if cite is None or document is None:
            raise UsageError("Give a claim's id, a page or note with `cite`, or a session with `turn`.")
        if citation := document.definitions().get(cite):
            return self._evidence(citation)
        raise NotFoundError(f"{path} defines no [cite:{cite}] that points at a turn.")

    def log(self, path: _Under = "", limit: int = 15, skip: _Skip = 0) -> str:
        """List the memory's commits, newest first: what changed, when, and by whom."""
        from brain.ops.erasure.scrubbed_history import ScrubbedHistory
        from brain.ops.log_and_diff import operation_of

        count, skipped = require_range("limit", limit, 1, _MAX_COMMITS), require_range("skip", skip, 0, 10**9)
        selection = [f"--max-count={count + 1}", f"--skip={skipped}", self._tree.commit, "--"]
        commits = list(history.commits(self._tree.git, *selection, *filter(None, [tree_path(path)])))
        if self._tree.filtered_paths():
            # Hide the subjects: they may name a hidden page or session.
            commits = commits if self._tree.paths(tree_path(path)) else []
            commits = [replace(commit, subject=operation_of(commit)) for commit in commits]
        lines = [
            indented(f"{commit.id[:10]} {commit.time:%Y-%m-%d %H:%M} {commit.author}: {commit.subject}")
            for commit in map(ScrubbedHistory(self._tree.git).commit, commits[:count])
        ]
        more = [f"[Older commits: go on with skip={skip + count}.]"] if len(commits) > count else []
        return "\n".join(lines + more) or "No commit."

    def diff(
        self,
        commit: Annotated[str | None, "An id from `log`. Default: the changes not yet committed."] = None,
        path: _Under = "",
        start: Annotated[int, "The first line of the diff to show."] = 1,
        offset: _Offset = 0,
    ) -> str:
        """Show what one commit changed, or what is staged and not yet committed, as a unified diff."""
        from sandbox.exploring.patches import committed_patch, staged_patch

        prefix = tree_path(path)
        patch = committed_patch(self._tree, commit, prefix) if commit else staged_patch(self._tree, prefix)
        return text_page("The diff", patch, start, PAGE_CHARS, offset) if patch else "No change."

    def _prefix_of(self, path: str) -> str:
        """Resolve a folder or file, so that a typo is an error and not an empty result."""
        prefix = tree_path(path)
        return prefix if not prefix or self._tree.paths(f"{prefix}/") else locate(self._tree, path)

    def _project_note(self, path: str) -> str:
        query = "SELECT DISTINCT origin FROM {db}.origins WHERE {seen} AND path = ? AND NOT general"
        is_wide = self._tree.audience and self._tree.audience.all_projects
        labels = self._tree.rows(query, path) if is_wide else []
        return other_projects_note(
            self._tree, {place for (label,) in labels for place in Origin.parse(label).places}
        )

    def _match_line(self, match: Match) -> str:
        if layout.is_transcript(match.path):
            number = turn_at(self._tree, match.path, match.line)
            if place := turn_address(self._tree, match.path, number):
                return f"{place}{self._project_note(match.path)}: {indented(match.text.removeprefix('> '))}"
        return f"{match.path}:{match.line}{self._project_note(match.path)}: {indented(match.text)}"

    def _evidence(self, citation: Citation) -> str:
        session = self._tree.session(citation.path)
        if session is None or session.turn(citation.turn) is None:
            raise NotFoundError(f"There is no turn {citation.turn} in {citation.path}.")
        quote = f", quoted as {json.dumps(citation.quote, ensure_ascii=False)}" if citation.quote else ""
        lines = [f"{citation.path}#t{citation.turn} in session {quoted(session.id)}{quote}"]
        before = session.before(citation.turn)
        after = next((turn for turn in session.later(citation.turn) if turn.live), None)
        for turn in filter(None, (before, session.turn(citation.turn), after)):
            room = _CITED_CHARS if turn.number == citation.turn else _NEIGHBOUR_CHARS
            lines.append(turn_excerpt(session, turn, room, citation.quote, self._tree.deletions))
        return "\n".join(lines)


@operation("reads", tool=ToolSpec("Find exact text"))
def grep(
    workspace: Workspace,
    pattern: Annotated[str, "A regular expression, matched against each line whatever its case."],
    path: Annotated[str, "A folder or file to keep to, such as `notes`. Default: everything."] = "",
    skip: Annotated[int, "To see more: the number that the last line of the previous reply gave."] = 0,
    fixed: Annotated[bool, "Take the pattern as plain text."] = False,
) -> str:
    """Every line that matches a pattern. For exact words, and for lists and counts that must be complete."""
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
    start: Annotated[int | None, "The first line of a file, turn of a session or entry of a folder."] = None,
    offset: Annotated[int, "Only to go on inside one very long line or turn, as the last line says."] = 0,
) -> str:
    """Read a page, note or conversation, or list a folder. A turn comes with its neighbours, and a claim with
    the turns that it cites. A long text comes in pages, whose last line says how to go on."""
    text = _read(workspace, path, start, offset)
    ledger.record_opened(workspace.root, claim_ids(f"{path} {text}"))
    return text


def _read(workspace: Workspace, path: str, start: int | None, offset: int) -> str:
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
            listing = reader.list_folder(
                path, skip=0 if start is None else require_range("start", start, 1, 10**9) - 1
            )
            return re.sub(r"skip=(\d+)\.]\Z", lambda match: f"start={int(match[1]) + 1}.]", listing)
        if re.fullmatch(r"[0-9a-z]{10}", path):
            with contextlib.suppress(NotFoundError):
                return reader.follow(path)
    raise NotFoundError(f"There is no file, folder, page, session or claim {path!r}. Try `search`.")
