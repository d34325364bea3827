"""Turning values into a view's bytes: the templates, the static files, and data for scripts."""

import json
from functools import cache
from importlib import resources

import jinja2

from brain.formats.claim import Citation
from brain.text.words import counted
from brain.viewer import addresses, changes, graph, prose

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("brain.viewer"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    modules = {"addresses": addresses, "changes": changes, "prose": prose, "kind_of": graph.kind_of}
    templates.globals.update(modules, policy=POLICY, counted=counted, Citation=Citation)
    return templates


@cache
def static_files() -> dict[str, bytes]:
    folder = resources.files("brain.viewer") / "static"
    return {f"static/{file.name}": file.read_bytes() for file in folder.iterdir() if file.is_file()}


def notice(title: str, message: str, root: str) -> bytes:
    """A view that says what went wrong, and needs no memory."""
    return fill("notice", root, title=title, message=message)


def fill(template: str, root: str, **values: object) -> bytes:
    html = _templates().get_template(f"{template}.html").render(root=root, view=template, **values)
    return html.encode(errors="replace")


def script(name: str, value: object) -> bytes:
    """Data comes as a script, since a page opened from a file may not fetch."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return f"window.{name} = {data};\n".encode(errors="replace")
