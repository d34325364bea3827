"""`brain view`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.locating import narrowed, open_workspace, require_whole
from brain.cli.output import AsJson, show, warn
from brain.cli.scoping import Project
from brain.errors import UsageError
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.text.words import counted

app = typer.Typer(add_completion=False)


@app.command()
def view(
    ctx: typer.Context,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a copy that opens without a server.")
    ] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="Export whole transcripts, not only the cited turns.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Print the link, and start no browser.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Look at the memory in a browser: pages, evidence, the graph, changes and proofs.

    Example: brain view --export ~/memory-site
    """
    if transcripts and export is None:
        raise UsageError("--transcripts goes with --export DIR. The live view always has whole transcripts.")
    if project is not None and export is None:
        raise UsageError("--project goes with --export DIR. The live view shows everything.")
    if port and export is not None:
        raise UsageError("An export is not served. Leave out either --port or --export.")
    if export is not None:
        _export(ctx, export, transcripts, project, as_json)
        return
    require_whole(ctx)
    with open_workspace(ctx) as workspace:
        # Indexes that lag catch up now, with a progress bar, rather than behind a request.
        Operations(workspace).search("memory", mode="lexical")
    _serve(workspace.root, port, not (no_open or as_json) and sys.stdout.isatty(), as_json)


def _export(ctx: typer.Context, folder: Path, transcripts: bool, project: str | None, as_json: bool) -> None:
    with open_workspace(ctx) as workspace:
        result = Operations(narrowed(workspace, project)).export(folder, transcripts=transcripts)
    turns = "whole transcripts" if transcripts else "only the cited turns"
    held = f"{counted(result.pages, 'page or note', 'pages and notes')}, and {turns}"
    lines = [f"Exported {held} of {counted(result.sessions, 'session')}."]
    if result.left_out:
        lines.append(
            f"Left out as private: {', '.join(result.left_out)}. To export one, give --project NAME."
        )
    show(result, as_json, (*lines, f"Open {result.index}"))


def _serve(root: Path, port: int, opening: bool, as_json: bool) -> None:
    import secrets
    import threading
    import webbrowser

    from brain.viewer.server import create_app
    from brain.web import http_server

    token, ticket = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    with Workspace(root, warn=warn) as workspace, http_server.listen("127.0.0.1", port) as listener:
        url, once = (f"{http_server.url_of(listener)}/?token={each}" for each in (token, ticket))
        show({"url": url}, as_json, (f"Showing {root}, read-only. Ctrl-C stops it.", url))
        sys.stdout.flush()
        if opening:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(once,), daemon=True).start()
        http_server.create_server(create_app(workspace, token, ticket)).run([listener])
