"""The lines that the `user-prompt` and `pre-tool` hooks add to a conversation: usually none.

Everything is read from the catalog. A claim whose file has uncommitted edits is left out.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from brain.formats import layout
from brain.hooks.host_context import NOTHING, Loaded
from brain.ops.context.tokens import BYTES_PER_TOKEN, bytes_in
from brain.store import ledger
from brain.store.catalog_reader import CatalogReader, StaleCatalogError, open_catalog
from brain.store.ledger import Ledger
from brain.text.own_output import mark
from brain.text.words import clip

PROMPT_TOKENS = 450

_TOOL_LINES = 2
_TITLE_CHARACTERS, _SESSION_TITLE_CHARACTERS = 40, 60
_CLAIMS_OF = "SELECT id FROM claims WHERE path = ?"
_PROMPT_HEAD = "From memory, in case it bears on this (Brain's `read` tool gives an ID's evidence):"
_TOOL_HEAD = "From memory, about this file or command:"


def for_prompt(
    root: Path,
    folder: str,
    prompt: str,
    conversation: Ledger,
    on_rebuild: Callable[[], None] = lambda: None,
    loaded: Loaded = NOTHING,
) -> str:
    """The claims that bear on a prompt typed in `folder`. `on_rebuild` is called if the catalog is stale."""
    from brain.hooks.prompt_match import matching_claims

    def compose() -> str:
        with open_catalog(root) as whole:
            catalog = _scoped(root, whole, folder)
            claim_ids = matching_claims(catalog, prompt, ledger.counts(root))
            return _text(root, catalog, _PROMPT_HEAD, claim_ids, len(claim_ids), conversation, loaded)

    try:
        return compose()
    except StaleCatalogError:
        on_rebuild()
    from brain.ops.workspace import Workspace

    with Workspace(root) as workspace, workspace.tree():
        pass
    try:
        return compose()
    except StaleCatalogError:
        return ""


def for_tool(
    root: Path,
    folder: str,
    tool: str,
    arguments: Mapping[str, object],
    conversation: Ledger,
    loaded: Loaded = NOTHING,
) -> str:
    """The traps and rules for a tool call. Calls are frequent, so none waits for a stale catalog."""
    from brain.hooks.tool_match import Action, matching_claims

    action = Action.of(tool, arguments, folder)
    try:
        with open_catalog(root) as whole:
            if page := _page_in(root, arguments):
                ledger.record_opened(root, [row[0] for row in whole.rows(_CLAIMS_OF, page)])
            if not matching_claims(whole, action, {}):
                return ""
            catalog = _scoped(root, whole, folder)
            claim_ids = matching_claims(catalog, action, ledger.counts(root))
            return _text(root, catalog, _TOOL_HEAD, claim_ids, _TOOL_LINES, conversation, loaded)
    except StaleCatalogError:
        return ""


def _page_in(root: Path, arguments: Mapping[str, object]) -> str | None:
    """The file of the memory that a tool call names, if any."""
    texts = " ".join(value[:500] for value in arguments.values() if isinstance(value, str))
    page = re.search(rf"{re.escape(root.as_posix())}/(\S+\.md)", texts.replace("\\", "/"))
    return page[1] if page else None


def _scoped(root: Path, whole: CatalogReader, folder: str) -> CatalogReader:
    from brain.formats.scope import Audience
    from brain.ops.audience import project_at
    from brain.ops.projects.identity import Projects

    whole.require_unchanged([layout.DELETIONS])
    return whole.for_audience(Audience(project_at(Projects.read(root, whole), folder, root)))


def _text(
    root: Path,
    catalog: CatalogReader,
    head: str,
    claim_ids: Iterable[str],
    limit: int,
    conversation: Ledger,
    loaded: Loaded,
) -> str:
    """The best `limit` claims, less those already shown: worse ones do not move up to take their place."""
    room, shown = PROMPT_TOKENS * BYTES_PER_TOKEN - bytes_in(f"{mark(head)}\n"), conversation.shown()
    lines: dict[str, str] = {}
    for claim_id in claim_ids:
        if claim_id in shown or _is_loaded(catalog, claim_id, loaded):
            limit -= 1
        elif (line := _line(catalog, claim_id)) and bytes_in(line) < room:
            lines[claim_id], room = line, room - bytes_in(line) - 1
        if len(lines) >= limit:
            break
    new = conversation.record_push(lines) if lines else []
    return mark("\n".join((head, *(lines[claim_id] for claim_id in new)))) if new else ""


def _is_loaded(catalog: CatalogReader, claim_id: str, loaded: Loaded) -> bool:
    query = (
        "SELECT text, evidence FROM {db}.previews WHERE id = ?"
        " AND path IN (SELECT path FROM {db}.claims WHERE id = ?)"
    )
    return bool(loaded.statements) and any(
        loaded.has(*row) for row in catalog.rows(query, claim_id, claim_id)
    )


def _line(catalog: CatalogReader, claim_id: str) -> str | None:
    """The claim under its file's title. None unless it is surely current."""
    copies = catalog.whole.rows("SELECT path, closed FROM claims WHERE id = ?", claim_id)
    rows = sorted(catalog.rows("SELECT path, text, stop FROM {db}.pushable WHERE id = ?", claim_id))
    if not rows or any(closed for _, closed in copies):
        return None
    path, text, stop = rows[0]
    if stop is not None and stop <= time.time():
        return None
    try:
        catalog.require_unchanged(path for path, _ in copies)
        catalog.require_evidence([claim_id])
    except (StaleCatalogError, OSError):
        return None
    return f"- {_subject(catalog, path)}{text} c:{claim_id}"


def _subject(catalog: CatalogReader, path: str) -> str:
    """A page's title, which often names the subject. A summary's has its date, as it may no longer hold."""
    titles = catalog.rows("SELECT title FROM {db}.documents WHERE path = ?", path)
    title = titles[0][0] if titles else ""
    if layout.is_summary(path):
        starts = catalog.rows("SELECT started FROM {db}.sessions WHERE path = ?", layout.transcript_of(path))
        day = f" of {starts[0][0][:10]}" if starts and starts[0][0] else ""
        return f"Past session{day}, “{clip(title, _SESSION_TITLE_CHARACTERS)}”: "
    return f"{clip(title, _TITLE_CHARACTERS)}: " if title and layout.is_page(path) else ""
