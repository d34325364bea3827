"""Laying a forgetting over a tree, and describing it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from brain.errors import BrainError, RefusedError
from brain.formats import deletions, layout, markup
from brain.formats.deletions import Deletion
from brain.formats.encoding import Encoding, split_lines
from brain.formats.phrases import words_of
from brain.formats.times import today
from brain.ops.forgetting import pages, uncommitted, versions
from brain.ops.forgetting.choosing import Request, entries_for
from brain.ops.forgetting.enforcing import MANDATE, sweep
from brain.ops.forgetting.scrubbing import Scrubber
from brain.progress import Progress
from brain.results import Forgotten, Passage
from brain.store.catalog import is_text_path
from brain.store.catalog_tables import load_claim
from brain.truth.effects import changed_claims, effects_of
from brain.wiki import claims, indexes
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check

_ALIKE = 0.6
"""The share of a forgotten claim's words that makes another worth showing."""


def lay_over(tree: Tree, request: Request, progress: Progress, purge: str | None = None) -> Forgotten:
    """Make the change and put it through the gate. `purge` names the purge that will follow."""
    named = claims.lookup(tree, request.claim) if request.claim else None
    _log(tree, entries_for(tree, request))
    if not tree.barrier:
        return Forgotten()
    own_lines = tuple(line for path in tree.paths() for line in _own_lines(tree, path))
    loose = [
        each for each in uncommitted.rewrites(tree.git, tree.barrier, tree.read) if _is_loose(tree, each)
    ]
    own_lines += tuple(line for each in loose for line in _loose_lines(tree, each))
    scrubber = sweep(tree, tree.paths(), progress)
    if path := next(_read_from_history(tree, scrubber), None):
        raise BrainError(
            f"{path} does not parse, so Brain reads its last good version, which holds what is to go. "
            "Mend it first: `brain lint` shows the line."
        )
    pairs = [(old, new) for old, new in changed_claims(tree) if old]
    removed = [old for old, new in pairs if new is None]
    _log(
        tree, (Deletion(today(), "forgotten", old.id) for old in removed if old.id not in tree.barrier.claims)
    )
    _log(tree, [Deletion(today(), "forgotten", purged=purge)] if purge else [])
    if findings := normalize_and_check(tree, MANDATE, progress):
        raise RefusedError(findings)
    effects, gone = effects_of(tree), {held.id for held in removed}
    kept = [*effects.survived, *(_alike(tree, named) if named else ())]
    stays = {path: data is not None for path, data in tree.change.items() if not layout.is_generated(path)}
    stays |= {each.path: each.new is not None and each.moved == each.path for each in loose}
    return Forgotten(
        own_lines=own_lines,
        sessions=tuple(dict.fromkeys(scrubber.gone.values())),
        turns=sum(len(lost) for path, lost in scrubber.lost.items() if tree.read(path) is not None),
        removed=tuple(map(_passage, removed)),
        closed=_passages(tree, (each for each in effects.closed if each not in gone)),
        reopened=_passages(tree, effects.reopened),
        kept=_passages(tree, kept),
        changed=tuple(path for path in sorted(stays) if stays[path]),
        deleted=tuple(path for path in sorted(stays) if not stays[path]),
    )


def goes_further(now: Forgotten, shown: Forgotten) -> bool:
    """Whether more would go than the user agreed to."""
    before, after = (
        {*each.own_lines, *each.sessions, *(replace(claim, file="") for claim in each.removed)}
        for each in (shown, now)
    )
    return bool(after - before)


def _read_from_history(tree: Tree, scrubber: Scrubber) -> Iterator[str]:
    """The files that do not parse, and whose last good version holds what is forgotten."""
    for path in scrubber.broken:
        session = tree.session(path)
        if session and (tree.barrier.bars(session) or tree.barrier.session(session) != session):
            yield path
    for path in filter(layout.holds_claims, list(tree.change)):
        document = tree.parsed(path)
        if document and document.problems:
            rows = tree.rows("SELECT data FROM {db}.claims WHERE {seen} AND path = ?", path)
            if not all(pages.fate(scrubber, load_claim(data)) for (data,) in rows):
                yield path


def _log(tree: Tree, entries: Iterable[Deletion]) -> None:
    if new := list(entries):
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=new))


def _passage(held: StoredClaim) -> Passage:
    return Passage(id=held.id, file=held.files[0], text=markup.plain(held.claim.text))


def _passages(tree: Tree, ids: Iterable[str]) -> tuple[Passage, ...]:
    return tuple(_passage(held) for each in dict.fromkeys(ids) if (held := claims.get(tree, each)))


def _alike(tree: Tree, named: StoredClaim) -> Iterator[str]:
    """The claims that state one of its facts, or say much the same, on other evidence."""
    words = set(words_of(markup.plain(named.claim.text)))
    for held in claims.list_all(tree):
        shared = words.intersection(words_of(held.claim.text))
        if {*held.claim.facts} & {*named.claim.facts} or len(shared) > max(_ALIKE * len(words), 2):
            yield held.id


def _is_loose(tree: Tree, file: uncommitted.Rewrite) -> bool:
    """A plan's tree already has a person's edits to the memory's own files."""
    return not is_text_path(file.path) or tree.read(file.path) != file.old


def _loose_lines(tree: Tree, file: uncommitted.Rewrite) -> Iterator[Passage]:
    if not versions.kind_of_copy(file.path, file.old):
        yield from _lines_with_phrases(tree, file.path, [Encoding.read(file.old)[1]])


def _own_lines(tree: Tree, path: str) -> Iterator[Passage]:
    phrases = tree.barrier.phrases
    if not phrases or layout.is_transcript(path) or path == layout.DELETIONS:
        return
    whole = Encoding.read(tree.read(path) or b"")[1]
    if not phrases.found_in(whole):
        return
    if layout.holds_claims(path):
        document = tree.parsed(path)
        texts = [
            block.raw
            for block in (document.blocks if document else ())
            if block.kind == "text" or (block.claim and (block.claim.by_hand or not block.claim.id))
        ]
    else:
        texts = [indexes.handwritten_part(whole)]
    yield from _lines_with_phrases(tree, path, texts)


def _lines_with_phrases(tree: Tree, path: str, texts: Iterable[str]) -> Iterator[Passage]:
    for text in texts:
        places, start = tree.barrier.phrases.places(text), 0
        if places and "\0" in text:
            yield Passage(file=path, text="(not text, so the whole file goes)")
            continue
        for line in split_lines(text) if places else ():
            if any(first < start + len(line) and start < last for first, last in places):
                yield Passage(file=path, text=line.strip())
            start += len(line)
