"""Claims whose citations lead nowhere, because a person moved a page or moved or deleted a session."""

import re
from collections.abc import Sequence
from dataclasses import replace

from brain.formats import layout
from brain.formats.citation import spell_definition
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.store.history import Delta
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from brain.write.books import SESSION_DELETED, ground_again, restore_claims

_FROM_ROOT = re.compile(r".*/(sessions/(?:\d{4}/\d\d|undated)/[^/]+/transcript\.md)")


def relinked(document: Document) -> Document:
    """A file that has moved to another depth, with its citations leading to their sessions again."""
    parts = [block.raw for block in document.blocks]
    for index, block in enumerate(document.blocks):
        if block.citation and (meant := _FROM_ROOT.fullmatch(block.citation.path)):
            definition = spell_definition(
                block.labels[0], replace(block.citation, path=meant[1]), document.path
            )
            parts[index] = definition + block.raw[len(block.raw.rstrip("\r\n")) :]
    if document.problems or parts == [block.raw for block in document.blocks]:
        return document
    encoding, _ = Encoding.read(document.to_bytes())
    return Document(document.path, encoding.encode("".join((document.front.raw, *parts))))


def follow(tree: Tree, deltas: Sequence[Delta]) -> None:
    """Covers edits that were committed before `deltas` too."""
    for delta in deltas:
        if layout.is_transcript(delta.path) and not delta.old:
            restore_claims(tree, delta.path)
    gone = {delta.path: delta.old for delta in deltas if layout.is_transcript(delta.path) and not delta.new}
    cited = {path for (path,) in tree.rows("SELECT DISTINCT transcript FROM {db}.cites WHERE {seen}")}
    missing = cited - {info.path for info in sessions.every(tree)}
    deleted = {*gone, *sessions.deleted_by_hand(tree)} if missing - gone.keys() else gone.keys()
    for path in sorted(missing):
        if path not in deleted:
            _relink(tree, path)
        elif (blob := gone.get(path)) and (moved := _moved_to(tree, path, blob)):
            _repoint(tree, path, moved)
        else:
            close_claims(tree, path)


def close_claims(tree: Tree, transcript: str) -> None:
    """A claim stays if the rest of its evidence carries it."""
    for held in claims.citing(tree, transcript):
        rest = [citation for citation in held.claim.citations if citation.path != transcript]
        if rest or not held.claim.closed:
            ground_again(tree, held, rest, SESSION_DELETED)


def _relink(tree: Tree, miscited: str) -> None:
    for path in {path for held in claims.citing(tree, miscited) for path in held.files}:
        if document := tree.parsed(path):
            tree.write(path, relinked(document).to_bytes())


def _moved_to(tree: Tree, path: str, blob: str) -> str | None:
    session = tree.catalog.session_in(path, tree.git.blob(blob) or b"")
    info = session and sessions.by_id(tree, session.id)
    return info.path if info else None


def _repoint(tree: Tree, old: str, new: str) -> None:
    for held in claims.citing(tree, old):
        citations = (
            replace(cited, path=new) if cited.path == old else cited for cited in held.claim.citations
        )
        claims.update(tree, replace(held.claim, citations=tuple(dict.fromkeys(citations))))
