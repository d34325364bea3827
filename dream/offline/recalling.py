"""Earlier claims that a page may want. Every look back is bounded, so a Dream's cost follows its batch."""

from collections.abc import Iterable
from itertools import chain, islice, zip_longest

from brain.formats import layout
from brain.text.words import stems
from brain.wiki import claims, indexes, notes
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.reading import CODING_TOPIC, DOCUMENT_TOPIC, DRAFT_TOPIC, project_name

_PERSONAL = 600
_OF_A_PROJECT = 180
_MENTIONS = 80
_UNSUPPORTED = 200


def own(tree: Tree, ids: Iterable[str | None]) -> list[Held]:
    """Those of the claims that are the engine's own."""
    found = (claims.get(tree, claim_id) for claim_id in dict.fromkeys(ids) if claim_id)
    return [held for held in found if held and wording.is_own(held)]


def current(tree: Tree, ids: Iterable[str | None]) -> list[Held]:
    """Those of the engine's own that are not closed."""
    return [held for held in own(tree, ids) if not held.claim.closed]


def mentioning(tree: Tree, name: str) -> list[Held]:
    """The newest of the engine's current claims that have every word of a name."""
    found = claims.with_terms(tree, stems(name), _MENTIONS)
    return [held for held in found if not held.claim.closed and wording.is_own(held)]


def unsupported(tree: Tree) -> list[Held]:
    """Of the engine's claims in notes that were said more than once, the latest to lose their evidence."""
    query = (
        "SELECT id FROM {db}.claims AS lost WHERE {seen} AND closed = 'unsupported' AND path LIKE 'notes/%' "
        "AND (SELECT count(*) FROM {db}.cites WHERE path = lost.path AND id = lost.id) > 1 "
        "ORDER BY rowid DESC LIMIT ?"
    )
    found = own(tree, (claim_id for (claim_id,) in tree.rows(query, _UNSUPPORTED)))
    return [held for held in found if wording.topic_of(held) != wording.REMEMBERED]


def ids_in(tree: Tree, path: str) -> list[str]:
    query = "SELECT id FROM {db}.claims WHERE {seen} AND path = ? ORDER BY rowid"
    return [claim_id for (claim_id,) in tree.rows(query, path)]


def personal(tree: Tree) -> list[str]:
    """The claims of each topic's newest notes, less drafts, documents and projects."""
    by_topic = [
        [note.path for note in reversed(held) if notes.subject_of(note.path) is None]
        for folder, held in indexes.topics(tree).items()
        if folder not in (f"notes/{DRAFT_TOPIC}", f"notes/{DOCUMENT_TOPIC}")
    ]
    return _newest(tree, filter(None, chain.from_iterable(zip_longest(*by_topic))), _PERSONAL)


def of_project(tree: Tree, project: str) -> list[str]:
    """The claims of a project's newest notes, which another project of the same name may share."""
    name = layout.slug(project_name(project))
    paths = [path for path in tree.paths(f"notes/{CODING_TOPIC}/{name}-") if notes.subject_of(path) == name]
    return _newest(tree, sorted(paths, key=notes.age, reverse=True), _OF_A_PROJECT)


def latest_sessions(tree: Tree, project: str, limit: int) -> list[str]:
    """The transcripts of a project, newest first."""
    query = "SELECT moment, path FROM {db}.sessions WHERE {seen} AND project = ? ORDER BY moment DESC LIMIT ?"
    rows = sorted(((moment or 0, path) for moment, path in tree.rows(query, project, limit)), reverse=True)
    return [path for _, path in rows[:limit]]


def _newest(tree: Tree, paths: Iterable[str], limit: int) -> list[str]:
    ids = (claim_id for path in paths for claim_id in ids_in(tree, path))
    return list(islice(ids, limit))
