"""What a name that matches nothing probably meant. A guess is only ever told, never acted on."""

import posixpath
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from brain.formats import layout
from brain.text.words import clip
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree

_SHOWN = 3
_SHORTEST_PART = 4
_LIKENESS = 0.8
_LABEL_CHARACTERS = 60


def claim_hint(tree: Tree, typed: str) -> str:
    """A sentence to put after an error's own, with its leading space; or nothing."""
    part = typed.strip().removeprefix("c:")
    ids = {each: each for (each,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen}") if each}
    found = (held for each in _near(part, ids) if (held := claims.get(tree, each)))
    named = [
        _labelled(f"claim {held.id}", pages.plain_text(tree, held.claim.text, held.files[0]))
        for held in found
    ]
    if not named and (session := sessions.by_id(tree, part)):
        return f" {session.id} is a session, which `retract` and `forget` take after --session."
    return _question(named)


def session_hint(tree: Tree, typed: str) -> str:
    """As `claim_hint`. A session's folder is what people see, and is not always named as its id."""
    every = {each.id: each for each in sessions.list_all(tree)}
    names = {posixpath.basename(posixpath.dirname(each.path)): each.id for each in every.values()}
    names |= {each: each for each in every}
    return _question([_labelled(f"session {each}", every[each].title) for each in _near(typed, names)])


def page_hint(tree: Tree, typed: str) -> str:
    """As `claim_hint`."""
    return _question(similar_pages(tree, typed))


def similar_pages(tree: Tree, typed: str) -> list[str]:
    """The paths of the pages that have a title, alias or file name like this one."""
    rows = tree.rows("SELECT path, name FROM {db}.names WHERE {seen}")
    return _near(
        typed, {layout.name_of(path): path for path, _ in rows} | {name: path for path, name in rows}
    )


def _near(typed: str, meanings: Mapping[str, str]) -> list[str]:
    """What the names mean that start with this text, else those that hold it, else those spelt like it."""
    key, known = layout.name_key(typed), {layout.name_key(name): meant for name, meant in meanings.items()}
    holding = sorted(name for name in known if key in name) if len(key) >= _SHORTEST_PART else []
    found = (
        [name for name in holding if name.startswith(key)]
        or holding
        or get_close_matches(key, known, _SHOWN, _LIKENESS)
    )
    return list(dict.fromkeys(known[name] for name in found))[:_SHOWN]


def _labelled(name: str, label: str | None) -> str:
    return f"{name} ({clip(label, _LABEL_CHARACTERS)})" if label else name


def _question(options: Sequence[str]) -> str:
    return f" Did you mean {' or '.join(options)}?" if options else ""
