"""Commands for connectors, the read-only sources that Dream may consult: `connector` and `dream probe`."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brain.cli.output import AsJson, show
from brain.cli.workspace import agent_view, find_memory, is_agents_shell, open_workspace, require_whole
from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.settings import Settings

if TYPE_CHECKING:
    from dream.connectors.config import Connector
    from sandbox.agent.model import Tool

app = typer.Typer(
    name="connector", no_args_is_help=True, help="Approve read-only sources that Dream may consult."
)

_NO_CONNECTORS = "No connector is approved for this Dream's project."


@app.command()
def add(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(help="A name for the connector.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The command of an MCP stdio server.")
    ] = None,
    folder: Annotated[str | None, typer.Option(metavar="DIR", help="A folder of text files.")] = None,
    git: Annotated[str | None, typer.Option(metavar="DIR", help="The root of a Git repository.")] = None,
    tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A read-only tool of the server. Repeatable.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An environment variable to pass to the server.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long to wait for a reply. Default: 60.")
    ] = None,
    project: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For this project only. A server's default: this folder's project."
        ),
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Offer a server to every project that is not private.")
    ] = False,
    this_memory: Annotated[
        bool, typer.Option("--this-memory", help="Approve it for this memory only.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Approve a folder, a Git repository, or named tools of an MCP server.

    Example: brain connector add vault --folder ~/vault
    Example: brain connector add tracker --tool get_issue -- tracker-mcp --stdio
    """
    from brain.formats.scope import ALL_BUT_PRIVATE
    from brain.ops import access
    from dream.connectors.config import TIMEOUT, Connector, approve

    require_whole(ctx)
    if [bool(folder), bool(git), bool(command or tool)].count(True) != 1:
        raise UsageError("Give one of --folder DIR, --git DIR, and --tool NAME -- COMMAND.")
    if (folder or git) and (env or timeout is not None or all_projects):
        raise UsageError("--env, --timeout and --all-projects apply only to an MCP server.")
    if project is not None and all_projects:
        raise UsageError("Give --project or --all-projects, not both.")
    if project is not None or all_projects:
        caller = ALL_BUT_PRIVATE if is_agents_shell() else None
        access.require_owner(caller, f"connector add {'--all-projects' if all_projects else '--project'}")
    memory = None
    if this_memory:
        with open_workspace(ctx) as workspace:
            memory = absolute(workspace.root)
    if project is not None or not (folder or git or all_projects):
        project = _project_name(ctx, project) or ""
    if location := folder or git:
        path = _checked_folder(location, bool(git))
        connector = Connector(name, "folder" if folder else "git", path, memory=memory, project=project)
    else:
        seconds = TIMEOUT if timeout is None else timeout
        tools, names = tuple(tool or ()), tuple(env or ())
        connector = Connector(
            name,
            "mcp",
            _server_folder(),
            _with_full_path(command),
            tools,
            names,
            seconds,
            memory,
            project,
            all_projects,
        )
    approve(connector)
    warning = "What Dream reads there goes to its engine, and what it cites is kept in the memory."
    lines = [f"Approved {_connector_line(connector)}", warning]
    if command and not all_projects:
        lines.append("To offer it elsewhere, add it with --project NAME or --all-projects.")
    show(_as_json(connector), as_json, lines)


def _project_name(ctx: typer.Context, typed: str | None) -> str | None:
    """The project that the user named, or else the current folder's. There may be no memory yet."""
    from brain.formats.scope import project_or_none
    from brain.ops.projects.naming import project_name

    if find_memory(ctx) is None:
        return project_or_none(project_name("." if typed is None else typed))
    with open_workspace(ctx) as workspace:
        # As for an agent, a folder with no sessions yet counts as a project.
        audience = agent_view(workspace, typed, is_agent=True).audience
    return audience.project if audience else None


def _checked_folder(location: str, is_repository: bool) -> Path:
    from dream.connectors.repository import Repository

    path = absolute(location)
    if not path.is_dir():
        raise NotFoundError(f"{path} is not a folder.")
    if is_repository:
        Repository(path, None).check()
    return path


def _server_folder() -> Path:
    """The server's working folder: the current one, unless it is in a memory, whose files must never run."""
    here = Path.cwd()
    return Path.home() if any((path / layout.POLICY).exists() for path in (here, *here.parents)) else here


def _with_full_path(command: Sequence[str] | None) -> tuple[str, ...]:
    """Replace the program's name with its full path, since a scheduled run has a different PATH."""
    if not command:
        raise UsageError("Give the server's command after `--`.")
    program = shutil.which(command[0])
    if program is None:
        raise NotFoundError(f"There is no program {command[0]!r} on the PATH.")
    # Not resolved: a virtual environment's Python is a symlink.
    return (os.path.abspath(program), *command[1:])  # noqa: PTH100


@app.command("list")
def list_connectors(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the approved connectors.

    Example: brain connector list
    """
    from dream.connectors.config import all_connectors

    require_whole(ctx)
    connectors = all_connectors(Settings.load())
    show(
        list(map(_as_json, connectors)),
        as_json,
        list(map(_connector_line, connectors))
        or ["No connector is approved. Add one with `brain connector add`."],
    )


@app.command()
def remove(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(help="As `brain connector list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Remove a connector. Text already cited from it stays in the memory.

    Example: brain connector remove vault
    """
    from dream.connectors.config import revoke

    require_whole(ctx)
    revoke(name)
    show({"removed": name}, as_json, [f"Removed {name}. What was cited from it stays in the memory."])


def _as_json(connector: "Connector") -> dict[str, object]:
    server = ("command", "tools", "env", "timeout", "all_projects") if connector.kind == "mcp" else ()
    return {key: getattr(connector, key) for key in ("name", "kind", "path", "memory", "project", *server)}


def _connector_line(connector: "Connector") -> str:
    target = f"{connector.kind} {connector.path}"
    if connector.kind == "mcp":
        target = f"{', '.join(connector.tools)} of {shlex.join(connector.command)}"
    if connector.project is not None:
        target += f", only for {connector.project or 'conversations outside any project'}"
    elif connector.all_projects:
        target += ", for all but private projects"
    elif connector.kind == "mcp":
        target += f", only for the project of {connector.path}, unless it is private"
    return f"{connector.name}: {target}{f' (only for {connector.memory})' if connector.memory else ''}"


def probe(
    ctx: typer.Context,
    tool: Annotated[str | None, typer.Argument(help="Leave it out to list the tools.")] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="KEY=VALUE...", help="The tool's arguments.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the tools of your connectors, or call one for the open stage.

    Example: brain dream probe
    """
    from brain.cli.commands.dream_stage import open_for_stage
    from brain.ops import access
    from brain.write.writer import read_policy
    from dream import own_agent
    from dream.connectors import Probes

    with open_for_stage(ctx) as (git, _, caller):
        # An MCP server runs with the owner's rights, so it could read a private project's files.
        access.require_whole(caller, read_policy(git), "dream probe")
        stage = own_agent.open_stage(git)
    with Probes(Settings.load(), git.root, stage.home, stage.audience) as probes:
        if tool is None:
            tools = probes.tools()
            records = [
                {"name": item.name, "description": item.description, "schema": item.schema} for item in tools
            ]
            show(
                records,
                as_json,
                list(_usage_lines(tools)) or [_NO_CONNECTORS],
            )
        else:
            chosen = probes.tool(tool)
            text = chosen.run(_parse_arguments(arguments or (), chosen.schema.get("properties", {})))
            show({"text": text}, as_json, [text])


def _usage_lines(tools: Sequence["Tool"]) -> Iterator[str]:
    for tool in tools:
        required = tool.schema.get("required", ())
        keys = (f"{key}=…" if key in required else f"[{key}=…]" for key in tool.schema.get("properties", {}))
        yield f"{' '.join((tool.name, *keys))}\n    {tool.description}"


def _parse_arguments(pairs: Sequence[str], properties: Mapping[str, Any]) -> dict[str, object]:
    """Parse KEY=VALUE pairs. A value is read as JSON only if the schema does not accept a string for it."""
    arguments: dict[str, object] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"{pair!r} is not KEY=VALUE.")
        try:
            arguments[key] = value if _takes_text(properties.get(key)) else json.loads(value)
        except ValueError:
            arguments[key] = value
    return arguments


def _takes_text(schema: object) -> bool:
    if not isinstance(schema, Mapping):
        return True
    return "string" in schema.get("type", ()) or any(map(_takes_text, schema.get("anyOf", ())))
