"""The tools that find and read."""

import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from brain.cli.session_lines import session_lines
from brain.cli.status_lines import status_lines
from brain.errors import NotFoundError
from brain.hits import Hit
from brain.mcp.offers import Call, Offer, Skip, paged, unmarked
from brain.memory import handles_of
from brain.ops import searching
from brain.search.request import Request
from brain.store.guess_filter import search_without_guesses
from sandbox.agent.tools import within

if TYPE_CHECKING:
    from sandbox.exploring.read_tools import Reader

ELSEWHERE = "There is a better match outside this project. all_projects=true includes it."

_MOST_TOKENS = 7500
_MOST_HITS = 30

_Budget = Annotated[int, f"The most tokens to return, up to {_MOST_TOKENS}. Default: 2000."]


def _tokens(budget: int) -> int:
    return within("budget", budget, 100, _MOST_TOKENS)


def _hint_at_others(call: Call, query: str) -> None:
    if searching.matches_elsewhere(handles_of(call.shared), query):
        call.remarks.append(ELSEWHERE)


def index(call: Call, budget: _Budget = 2000) -> str:
    """What the memory holds: whose it is, and its main pages with a line each. Open one with `read`."""
    return call.shared.context(budget=_tokens(budget)).text


def status(call: Call, skip: Skip = 0) -> str:
    """Whether the memory is up to date: what is waiting, and why a Dream failed or is overdue."""
    return paged(status_lines(call.memory.status()), skip)


def context(
    call: Call, question: Annotated[str, "A whole question, in plain words."], budget: _Budget = 2000
) -> str:
    """Start here. What the memory knows that bears on a question: current claims, what no longer holds, and
    the passages of past conversations, each dated and cited. Fast, and uses no model."""
    _hint_at_others(call, question)
    return call.shared.context(question, budget=_tokens(budget)).text


def recall(
    call: Call, need: Annotated[str, "What you need to know, and what for."], budget: _Budget = 2000
) -> str:
    """Have the memory agent search the whole memory, and report with citations and the files to `read` next.

    For broad needs that `context` did not meet. Slower. If the user has set up no model, it is as `context`.
    """
    from sandbox.recalling import recall

    found = recall(call.shared, need, budget=_tokens(budget))
    return "\n".join((unmarked(found.text), *(["Files:", *found.files] if found.files else [])))


def search(
    call: Call,
    query: Annotated[str, "A question or some keywords."],
    area: Annotated[
        Literal["knowledge", "notes", "summaries", "sessions"] | None,
        "knowledge is the wiki's pages, and sessions the conversations themselves. Default: all.",
    ] = None,
    since: Annotated[str | None, "Only from this time on: 2026, 2026-06 or 2026-06-01."] = None,
    until: Annotated[str | None, "Only before this time."] = None,
    limit: Annotated[int, f"Up to {_MOST_HITS}. Default: 10."] = 10,
    skip: Skip = 0,
) -> str:
    """The most relevant claims and conversation turns, best first, with each claim's id."""
    end = within("skip", skip, 0, 1000) + within("limit", limit, 1, _MOST_HITS)
    notices: list[str] = []

    def best(limit: int) -> list[Hit]:
        request = Request(query, limit=limit, area=area, since=since, until=until)
        found, notices[:] = searching.search(handles_of(call.shared), request)
        return found

    hits = search_without_guesses(best, end + 1)
    _hint_at_others(call, query)
    with _reader(call) as reader:
        lines = [reader.hit_line(hit) for hit in hits[skip:end]]
    more = [f"[More: call again with skip={end}.]"] if len(hits) > end else []
    return (
        "\n".join(notices + lines + more) or "Nothing found. Try other words, or `grep` for part of a name."
    )


def sessions(
    call: Call,
    on: Annotated[str | None, "A day or month: 2026-06-01, 2026-06 or yesterday."] = None,
    since: Annotated[str | None, "Only those active from this time on."] = None,
    file: Annotated[str | None, "A file that they read or changed: its path, or the end of it."] = None,
    branch: Annotated[str | None, "A Git branch."] = None,
    project: Annotated[str | None, "A project's name or folder."] = None,
    skip: Skip = 0,
) -> str:
    """Past sessions by day, file, branch or project, the last active first. Open one's id with `read`."""
    found = call.memory.sessions(on=on, since=since, file=file, branch=branch, project=project)
    return paged((line for record in found for line in session_lines(record)), skip) or "No session matches."


@contextlib.contextmanager
def _reader(call: Call) -> Iterator["Reader"]:
    from sandbox.exploring.read_tools import Reader

    with call.handles.tree() as tree:
        yield Reader(tree)


def grep(
    call: Call,
    pattern: Annotated[str, "A regular expression, matched against each line whatever its case."],
    path: Annotated[str, "A folder or file to keep to, such as `notes`. Default: everything."] = "",
    skip: Skip = 0,
    fixed: Annotated[bool, "Take the pattern as plain text."] = False,
) -> str:
    """Every line that matches a pattern. For exact words, and for lists and counts that must be complete."""
    with _reader(call) as reader:
        return reader.grep(pattern, path, fixed=fixed, skip=skip)


def read(
    call: Call,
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
    if cited := re.fullmatch(r"\[(c:\w+|[^][]+#t\d+|[^][]+\.md:\d+)]", path):
        path = cited[1]
    with _reader(call) as reader:
        if re.fullmatch(r"c:\w+|.+#t\d+", path):
            return reader.follow(path)
        with contextlib.suppress(NotFoundError):
            return reader.read(path, start, offset)
        if line := re.fullmatch(r"(.+\.(?:md|dl)):(\d{1,9})", path):
            return reader.read_from_line(line[1], int(line[2]))
        with contextlib.suppress(NotFoundError):
            listing = reader.list_folder(path, skip=within("start", start, 1, 10**9) - 1)
            return re.sub(r"skip=(\d+)\.]\Z", lambda found: f"start={int(found[1]) + 1}.]", listing)
        if re.fullmatch(r"[0-9a-z]{10}", path):
            with contextlib.suppress(NotFoundError):
                return reader.follow(path)
    raise NotFoundError(
        f"There is no file, folder, page, session or claim {path!r}. Try `search` or `index`."
    )


OFFERS = (
    Offer(index, "Show the memory's index"),
    Offer(context, "Get context for a question"),
    Offer(search, "Search the memory"),
    Offer(sessions, "List past sessions"),
    Offer(grep, "Find exact text"),
    Offer(read, "Read a page or conversation"),
    Offer(recall, "Ask the memory agent"),
    Offer(status, "Show the memory's status"),
)
