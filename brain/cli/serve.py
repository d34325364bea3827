"""`brain serve`."""

import sys
from typing import Annotated

import typer

from brain.cli.locating import open_workspace, scoped
from brain.cli.options import Engine, ModelName, TokenFile, token_from
from brain.cli.output import AsJson, show, warn
from brain.cli.scoping import AllProjects, Project
from brain.settings import Settings

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    ctx: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 7411,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name that clients reach it by.")
    ] = None,
    writable: Annotated[
        bool,
        typer.Option("--writable/--read-only", help="Offer MCP's tools that write. Default: --read-only."),
    ] = False,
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
    from brain.http import app as serving
    from brain.web import http_server
    from brain.web.loopback import is_loopback
    from sandbox.providers import provider_for

    provider_for(engine, Settings.load())
    with open_workspace(ctx) as workspace:
        file = token_file or (None if token_from(None) else serving.token_file(workspace.root))
        hosts = [host, *(allow_host or ())]
        with (
            serving.application(
                scoped(workspace, project, all_projects),
                token_from(file),
                hosts=hosts,
                writable=writable,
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
