"""Commands that start a server: `mcp`, `serve` and `view`."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.options import AllProjects, Engine, ModelName, Project, TokenFile, read_token
from brain.cli.output import AsJson, show, warn
from brain.cli.workspace import agent_view, open_workspace, require_whole, user_view
from brain.errors import UsageError
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.settings import Settings
from brain.text.words import counted

app = typer.Typer()

AllTools = Annotated[
    bool, typer.Option("--all-tools", help="Also list the MCP tools for logic, history and Dream.")
]


@app.command()
def mcp(
    ctx: typer.Context,
    read_only: Annotated[
        bool,
        typer.Option("--read-only/--writable", help="Leave out the tools that write. Default: --writable."),
    ] = False,
    all_tools: AllTools = False,
    project: Project = None,
    all_projects: AllProjects = False,
    plugin: Annotated[
        bool,
        typer.Option(
            "--plugin", help="For Claude Code's plugin: offer nothing if `connect` has added a server."
        ),
    ] = False,
) -> None:
    """Serve the memory to an MCP host, on standard input and output.

    By default it serves only the project of the folder that it is started in.

    Example: brain mcp --read-only
    """
    host = os.getppid()
    if plugin:
        from brain.connect.status import connection_of

        if connection_of("claude-code").mcp:
            from mcp.server import Server

            from brain.mcp import stdio

            stdio.serve(Server("brain"), host)
            return
    with open_workspace(ctx) as workspace:
        with _without_garbage_collection():
            from brain.mcp import server, stdio

            view = agent_view(workspace, project, all_projects, is_agent=True)
            mcp_server = server.build(view, read_only=read_only, all_tools=all_tools)
        stdio.serve(mcp_server, host)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Speed up imports, which create many long-lived objects. Later collections skip those objects too."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@app.command()
def serve(
    ctx: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")] = 7411,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another host name that clients may use.")
    ] = None,
    writable: Annotated[
        bool,
        typer.Option(
            "--writable/--read-only", help="Include the MCP tools that write. Default: --read-only."
        ),
    ] = False,
    all_tools: AllTools = False,
    token_file: TokenFile = None,
    engine: Engine = None,
    model: ModelName = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Serve the memory over HTTP, to remote working sets and MCP clients. It always needs a token.

    Example: brain serve --port 7411
    """
    from brain.http import app as http_app
    from brain.web import http_server
    from brain.web.loopback import is_loopback
    from sandbox.providers import provider_for

    provider_for(engine, Settings.load())
    with open_workspace(ctx) as workspace:
        file = token_file or (None if read_token(None) else http_app.token_file(workspace.root))
        hosts = [host, *(allow_host or ())]
        with (
            http_app.application(
                agent_view(workspace, project, all_projects),
                read_token(file),
                hosts=hosts,
                writable=writable,
                all_tools=all_tools,
                engine=engine,
                model=model,
            ) as application,
            http_server.listen(host, port) as listener,
        ):
            url = http_server.url_of(listener)
            if not is_loopback(host):
                warn("warning: other machines can reach this, and HTTP is not encrypted. Put TLS in front.")
            lines = (
                f"Serving {workspace.root} at {url}, {'writable' if writable else 'read-only'}.",
                f"MCP is at {url}/mcp. The token is in {file or '$BRAIN_TOKEN'}.",
            )
            show({"url": url, "mcp": f"{url}/mcp", "token_file": file, "writable": writable}, as_json, lines)
            sys.stdout.flush()
            http_server.create_server(application).run([listener])


@app.command()
def view(
    ctx: typer.Context,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a static site that needs no server.")
    ] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="Export whole transcripts, not only the cited turns.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Print the link, and start no browser.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Review and browse the memory in a web browser: the inbox, pages, evidence, changes and proofs.

    Example: brain view --export ~/memory-site
    """
    if transcripts and export is None:
        raise UsageError("--transcripts goes with --export DIR. The live view always has whole transcripts.")
    if project is not None and export is None:
        raise UsageError("--project goes with --export DIR. The live view shows everything.")
    if port and export is not None:
        raise UsageError("An export is not served. Leave out either --port or --export.")
    if export is not None:
        _export_site(ctx, export, transcripts, project, as_json)
        return
    require_whole(ctx)
    with open_workspace(ctx) as workspace:
        # A search updates stale indexes. Do that now, with a progress bar, rather than during a request.
        Operations(workspace).search("memory", mode="lexical")
    open_browser = not (no_open or as_json) and sys.stdout.isatty()
    # An agent that starts the viewer reads its token, and could then act as the owner.
    _serve_viewer(ctx, workspace.root, port, open_browser, as_json, writable=workspace.audience is None)


def _export_site(
    ctx: typer.Context, folder: Path, transcripts: bool, project: str | None, as_json: bool
) -> None:
    with open_workspace(ctx) as workspace:
        result = Operations(user_view(workspace, project)).export(folder, transcripts=transcripts)
    turns = "whole transcripts" if transcripts else "only the cited turns"
    contents = f"{counted(result.pages, 'page or note', 'pages and notes')}, and {turns}"
    lines = [f"Exported {contents} of {counted(result.sessions, 'session')}."]
    if result.left_out:
        lines.append(
            f"Left out as private: {', '.join(result.left_out)}. To export one, give --project NAME."
        )
    show(result, as_json, (*lines, f"Open {result.index}"))


def _serve_viewer(
    ctx: typer.Context, root: Path, port: int, open_browser: bool, as_json: bool, *, writable: bool
) -> None:
    import secrets
    import threading
    import webbrowser

    from brain.operations import refresh_copies
    from brain.viewer.server import create_app
    from brain.web import http_server

    token, ticket = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    mode = "" if writable else ", read-only because an agent started it"
    with (
        Workspace(root, warn=warn, refresh_copies=refresh_copies) as workspace,
        http_server.listen("127.0.0.1", port) as listener,
    ):
        url, one_time_url = (f"{http_server.url_of(listener)}/?token={key}" for key in (token, ticket))
        show({"url": url}, as_json, (f"Showing {root}{mode}. Ctrl-C stops it.", url))
        sys.stdout.flush()
        if open_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(one_time_url,), daemon=True).start()
        # A project can become private while an agent's viewer runs.
        viewer = create_app(
            workspace, token, ticket, writable=writable, check_access=lambda: require_whole(ctx, root)
        )
        http_server.create_server(viewer).run([listener])
