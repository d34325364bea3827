"""Renders the viewer's Jinja templates, and loads its static files."""

import json
from functools import cache
from importlib import resources

import jinja2

from brain.formats.claim import Citation
from brain.text.words import counted
from brain.viewer import changes, formatting, graph, urls

CONTENT_SECURITY_POLICY = (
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
    modules = {"urls": urls, "changes": changes, "formatting": formatting, "kind_of": graph.kind_of}
    templates.globals.update(modules, policy=CONTENT_SECURITY_POLICY, counted=counted, Citation=Citation)
    return templates


@cache
def static_files() -> dict[str, bytes]:
    folder = resources.files("brain.viewer") / "static"
    return {f"static/{file.name}": file.read_bytes() for file in folder.iterdir() if file.is_file()}


def render_error(title: str, message: str, root: str) -> bytes:
    """An error page. It does not read the memory."""
    return render_template("notice", root, title=title, message=message)


def render_template(template: str, root: str, **values: object) -> bytes:
    html = _templates().get_template(f"{template}.html").render(root=root, view=template, **values)
    return html.encode(errors="replace")


def render_data_script(name: str, value: object) -> bytes:
    """Wrap data in a script, since a page opened from a `file:` URL cannot fetch JSON."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return f"window.{name} = {data};\n".encode(errors="replace")
