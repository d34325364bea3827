"""The routes under /v1, derived from the operations that brain/operations.py lists for "http".

Each takes a POST whose JSON keys are the operation's parameters, and returns its result as JSON.
"""

import contextlib
import json
import queue
from collections.abc import Awaitable, Callable, Iterator, Mapping

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from brain.errors import BrainError, NotFoundError, UsageError
from brain.formatting import json_value
from brain.operations import offered_by
from brain.ops.audience import in_project
from brain.ops.definition import Operation
from brain.ops.workspace import Workspace
from brain.web.guard import error_response
from sandbox.agent.operation_tools import LimitedArguments
from sandbox.agent.tools import without_surrogates

_CONCURRENT_REQUESTS = 4
_MAX_CHARACTERS = 10_000


class _Endpoint:
    def __init__(self, operation: Operation[..., object], server_options: Mapping[str, object]) -> None:
        if operation.effect != "reads":
            raise TypeError(f"The operation {operation.name} writes, and the routes under /v1 only read.")
        parameters = operation.parameters(operation.route_shows)
        shown = [parameter for parameter in parameters if parameter.name not in server_options]
        self._operation = operation
        self._arguments = LimitedArguments(shown, "http")
        self._filters_by_project = any(parameter.name == "project" for parameter in shown)
        names = {parameter.name for parameter in operation.parameters()}
        self._server_options = {name: value for name, value in server_options.items() if name in names}

    def run(self, workspace: Workspace, values: dict[str, object]) -> object:
        """Every route also takes `all_projects`, and `project` unless the operation has its own."""
        for name, value in values.items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str) and len(item) > _MAX_CHARACTERS:
                    raise UsageError(f"`{name}` may have at most {_MAX_CHARACTERS:,} characters.")
        project = None if self._filters_by_project else values.pop("project", None)
        all_projects = values.pop("all_projects", None) or False
        if not (isinstance(project, str | None) and isinstance(all_projects, bool)):
            raise UsageError("`project` must be a string, and `all_projects` true or false.")
        if project is not None:
            workspace = in_project(workspace, project, all_projects)
        elif all_projects:
            workspace = workspace.with_all_projects()
        return self._operation.run(workspace, self._arguments.validate(values) | self._server_options)


class Api:
    """Each request in progress has a workspace to itself, whose search index stays open for the next."""

    def __init__(self, workspace: Workspace, engine: str | None = None, model: str | None = None) -> None:
        # The server chooses these, so that a client cannot choose what is spent.
        options = {"engine": engine, "model": model}
        self._endpoints = {operation.name: _Endpoint(operation, options) for operation in offered_by("http")}
        self._workspaces = [
            Workspace(workspace.root, audience=workspace.audience) for _ in range(_CONCURRENT_REQUESTS)
        ]
        self._limiter = anyio.CapacityLimiter(_CONCURRENT_REQUESTS)
        self._idle: queue.LifoQueue[Workspace] = queue.LifoQueue()
        for idle in self._workspaces:
            self._idle.put(idle)

    def close(self) -> None:
        for workspace in self._workspaces:
            workspace.close()

    def routes(self) -> list[Route]:
        return [Route(f"/v1/{name}", self._handler(name), methods=["POST"]) for name in self._endpoints]

    def _handler(self, name: str) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            body = await request.body()
            return await anyio.to_thread.run_sync(self.answer, name, body, limiter=self._limiter)

        return handle

    def answer(self, name: str, body: bytes) -> Response:
        try:
            values = _json_object(body)
            with self._workspace() as workspace:
                result = self._endpoints[name].run(workspace, values)
            return Response(json.dumps(result, default=json_value), media_type="application/json")
        except BrainError as error:
            return error_response(_status_of(error), without_surrogates(str(error)))

    @contextlib.contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        workspace = self._idle.get()
        try:
            yield workspace
        finally:
            self._idle.put(workspace)


def _status_of(error: BrainError) -> int:
    if isinstance(error, ValueError):
        return 400
    return 404 if isinstance(error, NotFoundError) else 500


def _json_object(body: bytes) -> dict[str, object]:
    try:
        values = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request is not JSON: {error}.") from None
    if not isinstance(values, dict):
        raise UsageError("The request must be a JSON object.")
    return values
