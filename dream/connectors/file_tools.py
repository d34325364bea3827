"""The tools of a folder or a repository."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from brain.errors import UsageError
from dream.connectors.approvals import Connector
from dream.connectors.files import Files, grep, inside, text_of
from dream.connectors.replies import CITABLE, Replies
from dream.connectors.repository import Repository
from sandbox.agent.model import Tool
from sandbox.agent.tools import tool

_ENTRIES_PER_PAGE = 200

_Path = Annotated[str, "Relative to the connector's top."]


def file_tools(connector: Connector, files: Files, replies: Replies) -> Iterator[Tool]:
    reader = _FileTools(connector.name, files, replies)
    citable = {"read": tool(reader.read)}
    if isinstance(files, Repository):
        history = _HistoryTools(connector.name, files, replies)
        citable |= {"log": tool(history.log), "show": tool(history.show)}
    where = f"In the {'Git repository' if connector.kind == 'git' else 'folder'} `{connector.name}`:"
    tools = {"list": tool(reader.list), "grep": tool(reader.grep)} | citable
    for verb, file_tool in tools.items():
        about = f"{where} {file_tool.description}{f' {CITABLE}' if verb in citable else ''}"
        yield replace(file_tool, name=f"probe_{connector.name}_{verb}", description=about)


def _checked_path(files: Files, path: str) -> str:
    files.check()
    return inside(path)


class _FileTools:
    def __init__(self, name: str, files: Files, replies: Replies) -> None:
        self._name = name
        self._files = files
        self._replies = replies

    def list(self, path: _Path = "", page: int = 1) -> str:
        """List a folder."""
        if page < 1:
            raise UsageError("Pages are counted from 1.")
        entries, end = self._files.entries(_checked_path(self._files, path)), page * _ENTRIES_PER_PAGE
        more = [f"{len(entries) - end:,} more: list it again with page={page + 1}."] if entries[end:] else []
        return "\n".join((*entries[end - _ENTRIES_PER_PAGE : end], *more)) or "Nothing is offered here."

    def grep(self, text: Annotated[str, "Plain text, not a pattern; in any case."], path: _Path = "") -> str:
        """Find the lines that hold a text."""
        return grep(self._files.contents(_checked_path(self._files, path)), text)

    def read(
        self, path: _Path, page: int = 1, find: Annotated[str, "Open the first page with this text."] = ""
    ) -> str:
        """Read a text file."""
        path = _checked_path(self._files, path)
        text = text_of(path, self._files.read(path))
        return self._replies.of_file(self._name, path, text, self._files.changed(path), page, find)


class _HistoryTools:
    def __init__(self, name: str, repository: Repository, replies: Replies) -> None:
        self._name = name
        self._repository = repository
        self._replies = replies

    def log(self, path: _Path = "", skip: Annotated[int, "How many commits to pass over."] = 0) -> str:
        """The latest thirty commits, newest first."""
        path, skip = _checked_path(self._repository, path), max(skip, 0)
        call = f"log {path}{f' after {skip}' if skip else ''}"
        reply, time = self._repository.log(path, skip), self._repository.changed("")
        return self._replies.of_call(self._name, call, reply, time)

    def show(self, commit: Annotated[str, "An id from the log, HEAD or HEAD~N."], path: _Path = "") -> str:
        """A commit's message and diff."""
        path, commit = _checked_path(self._repository, path), self._repository.commit(commit)
        reply, time = self._repository.show(commit, path), self._repository.changed("", commit)
        return self._replies.of_call(self._name, f"show {commit[:10]} {path}", reply, time)
