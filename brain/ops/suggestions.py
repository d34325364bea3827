""" "Did you mean" hints for a claim, session or page that was not found. A hint is never acted on."""

import posixpath
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from brain.errors import NotFoundError
from brain.formats import layout
from brain.text.words import clip
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree

_SHOWN = 3
_SHORTEST_PART = 4
_MIN_SIMILARITY = 0.8
_LABEL_CHARACTERS = 60


def claim_not_found(tree: Tree, typed: str) -> NotFoundError:
    return NotFoundError(
        f"There is no claim {typed!r}.{claim_hint(tree, typed)} `brain claims` lists their ids."
    )


def claim_hint(tree: Tree, typed: str) -> str:
    """A sentence to append to an error, with a leading space, or an empty string."""
    part = typed.strip().removeprefix("c:")
    ids = {
        claim_id: claim_id for (claim_id,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen}") if claim_id
    }
    matches = (stored for claim_id in _closest(part, ids) if (stored := claims.get(tree, claim_id)))
    options = [
        _labelled(f"claim {stored.id}", pages.plain_text(tree, stored.claim.text, stored.files[0]))
        for stored in matches
    ]
    if not options and (session := sessions.by_id(tree, part)):
        return f" {session.id} is a session, which `retract` and `forget` take after --session."
    return _did_you_mean(options)


def session_hint(tree: Tree, typed: str) -> str:
    """Like `claim_hint`. It also matches folder names, which people see and which may differ from the ids."""
    by_id = {info.id: info for info in sessions.list_all(tree)}
    names = {posixpath.basename(posixpath.dirname(info.path)): info.id for info in by_id.values()}
    names |= {session_id: session_id for session_id in by_id}
    return _did_you_mean(
        [_labelled(f"session {session_id}", by_id[session_id].title) for session_id in _closest(typed, names)]
    )


def page_hint(tree: Tree, typed: str) -> str:
    """Like `claim_hint`, for a page."""
    return _did_you_mean(similar_pages(tree, typed))


def similar_pages(tree: Tree, typed: str) -> list[str]:
    """The paths of the pages that have a title, alias or file name like this one."""
    rows = tree.rows("SELECT path, name FROM {db}.names WHERE {seen}")
    return _closest(
        typed, {layout.name_of(path): path for path, _ in rows} | {name: path for path, name in rows}
    )


def _closest(typed: str, values: Mapping[str, str]) -> list[str]:
    """The values of the names that start with the text, else contain it, else are spelt like it."""
    key, known = layout.name_key(typed), {layout.name_key(name): value for name, value in values.items()}
    containing = sorted(name for name in known if key in name) if len(key) >= _SHORTEST_PART else []
    matches = (
        [name for name in containing if name.startswith(key)]
        or containing
        or get_close_matches(key, known, _SHOWN, _MIN_SIMILARITY)
    )
    return list(dict.fromkeys(known[name] for name in matches))[:_SHOWN]


def _labelled(name: str, label: str | None) -> str:
    return f"{name} ({clip(label, _LABEL_CHARACTERS)})" if label else name


def _did_you_mean(options: Sequence[str]) -> str:
    return f" Did you mean {' or '.join(options)}?" if options else ""
