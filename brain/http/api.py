"""The routes under /v1. Each is a function, whose parameters are the keys of the request's JSON."""

import contextlib
import json
import queue
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from brain import Memory
from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats.scope import Audience
from brain.http.wire import to_json
from brain.memory import seen_by, widened
from brain.web.guard import refusal
from sandbox.agent.schemas import bind
from sandbox.agent.tools import sendable, within
from sandbox.workset.delivery import BATCH_TOKENS, PACKET_TOKENS, START_TOKENS, Held
from sandbox.workset.local import LocalSource

_AT_ONCE = 4
_MOST_NAMES = 1000
_MOST_HITS = 200
_MOST_CHARACTERS = 10_000
_MOST_TEXT_TOKENS = 50_000
_MOST_FILE_TOKENS = 8_000_000


def _text(name: str, text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(f"`{name}` may have at most {_MOST_CHARACTERS:,} characters.")
    return text


class _Call:
    def __init__(self, source: LocalSource, held: Held) -> None:
        self._source, self._memory, self._held = source, source.memory, held

    def search(
        self,
        query: str,
        limit: int = 10,
        area: str | None = None,
        mode: str = "auto",
        per_session: bool = False,
        since: str | None = None,
        until: str | None = None,
        project: str | None = None,
    ) -> object:
        hits = self._memory.search(
            _text("query", query),
            limit=within("limit", limit, 1, _MOST_HITS),
            area=area,
            mode=mode,
            per_session=per_session,
            since=since,
            until=until,
            project=project,
        )
        return [asdict(hit) for hit in hits]

    def context(self, question: str | None = None, budget: int = PACKET_TOKENS) -> object:
        tokens = within("budget", budget, 1, _MOST_TEXT_TOKENS)
        return asdict(self._memory.context(question and _text("question", question), budget=tokens))

    def start(self, budget: int = START_TOKENS) -> object:
        return to_json(self._source.start(within("budget", budget, 1, _MOST_FILE_TOKENS), self._held))

    def fetch(self, names: list[str] | None = None, budget: int = BATCH_TOKENS) -> object:
        if len(names or ()) > _MOST_NAMES:
            raise UsageError(f"One request may name at most {_MOST_NAMES:,} files. Name their folder.")
        tokens = within("budget", budget, 0, _MOST_FILE_TOKENS)
        return to_json(self._source.fetch([_text("names", name) for name in names or ()], tokens, self._held))

    def recall(self, need: str, budget: int = PACKET_TOKENS) -> object:
        tokens = within("budget", budget, 1, _MOST_TEXT_TOKENS)
        return to_json(self._source.recall(_text("need", need), tokens, self._held))


class Api:
    """Each request under way has a `Memory` to itself, and leaves it warm for the next."""

    def __init__(self, root: Path, audience: Audience | None, engine: str | None, model: str | None) -> None:
        self._idle: queue.LifoQueue[LocalSource] = queue.LifoQueue()
        self._sources = [
            LocalSource(seen_by(Memory.open(root), audience), engine, model) for _ in range(_AT_ONCE)
        ]
        self._limiter = anyio.CapacityLimiter(_AT_ONCE)
        for source in self._sources:
            self._idle.put(source)

    def close(self) -> None:
        for source in self._sources:
            source.memory.close()

    def routes(self) -> list[Route]:
        names = ("search", "context", "start", "fetch", "recall")
        return [Route(f"/v1/{name}", self._endpoint(name), methods=["POST"]) for name in names]

    def _endpoint(self, name: str) -> Callable[[Request], Any]:
        async def endpoint(request: Request) -> Response:
            body = await request.body()
            return await anyio.to_thread.run_sync(self._answer, name, body, limiter=self._limiter)

        return endpoint

    def _answer(self, name: str, body: bytes) -> Response:
        try:
            given, held = _arguments(body)
            with self._source() as source:
                method = getattr(
                    _Call(replace(source, memory=_asked_for(source.memory, name, given)), held), name
                )
                return Response(json.dumps(method(**bind(method, given))), media_type="application/json")
        except BrainError as error:
            return refusal(_status_of(error), sendable(str(error)))

    @contextlib.contextmanager
    def _source(self) -> Iterator[LocalSource]:
        source = self._idle.get()
        try:
            yield source
        finally:
            self._idle.put(source)


def _asked_for(memory: Memory, route: str, given: dict[str, Any]) -> Memory:
    """Takes the keys that every route has. For `search`, a project is a filter."""
    project = None if route == "search" else given.pop("project", None)
    all_projects = given.pop("all_projects", None) or False
    if not (isinstance(project, str | None) and isinstance(all_projects, bool)):
        raise UsageError("`project` must be a string, and `all_projects` true or false.")
    if project is not None:
        return memory.within(_text("project", project), all_projects=all_projects)
    return widened(memory) if all_projects else memory


def _status_of(error: BrainError) -> int:
    if isinstance(error, ValueError):
        return 400
    return 404 if isinstance(error, NotFoundError) else 500


def _arguments(body: bytes) -> tuple[dict[str, Any], Held]:
    try:
        given = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request is not JSON: {error}.") from None
    if not isinstance(given, dict):
        raise UsageError("The request must be a JSON object.")
    held = given.pop("held", None) or {}
    if not (isinstance(held, dict) and all(isinstance(version, str) for version in held.values())):
        raise UsageError("`held` must be an object of paths and versions.")
    return given, held
