"""What `undo` does beyond merging files: following a page's names, and a remembered claim's copies."""

from dataclasses import replace
from difflib import SequenceMatcher

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.merge import merge_file
from brain.gate import evidence
from brain.ops.pages import duplicates, naming, relinking
from brain.store import history
from brain.wiki import claims, pages
from brain.wiki.tree import Tree

_NO_CONTENT = ("blank", "spacer", "heading", "links")


def reverted_document(path: str, before: bytes | None, after: bytes | None, now: bytes) -> bytes | None:
    """A file that has changed since. Merging alone would respell rewritten lines, and only add aliases."""
    if before is None or after is None:
        return merge_file(path, after, now, before)
    rewritten = _relinked_lines(before, after)
    merged = merge_file(path, _with_lines(after, rewritten), _with_lines(now, rewritten), before)
    old, new, held = (Document(path, data).aliases for data in (before, after, now))
    if merged is None or new in (old, held):
        return merged
    document = Document(path, merged)
    kept = naming.without(held, naming.without(new, old))
    naming.set_aliases(document, [*kept, *naming.without(old, [*new, *kept])])
    return document.to_bytes()


def _lines(data: bytes) -> list[str]:
    return split_lines(Encoding.read(data)[1])


def _relinked_lines(before: bytes, after: bytes) -> list[tuple[str, str]]:
    """Each line of which only links changed, as it became and as it was."""
    old, new = _lines(before), _lines(after)
    first, second = ([relinking.without_links(line) for line in lines] for lines in (old, new))
    return [
        (became, was)
        for start, other, size in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
        for was, became in zip(old[start : start + size], new[other : other + size], strict=True)
        # Lines that are each one link look alike, so one that is in both versions was not rewritten.
        if was != became and was not in new
    ]


def _with_lines(data: bytes, replacements: list[tuple[str, str]]) -> bytes:
    lines = _lines(data)
    for became, was in replacements:
        if became in lines:
            lines[lines.index(became)] = was
    return Encoding.read(data)[0].encode("".join(lines))


def move_back(tree: Tree, renamed: str, path: str) -> None:
    """Put a page in its old file. Links and deletions that came after its rename follow it."""
    data, page = tree.read(renamed), tree.base.parsed(renamed)
    if data is None or page is None:
        raise BrainError(f"{renamed} has been deleted since. Restore it first.")
    if tree.read(path) is not None:
        raise BrainError(f"There is another page at {path} now. Rename or merge that one first.")
    tree.write(renamed, None)
    tree.write(path, data)
    links = relinking.inbound(tree.base, page)
    broken = {
        file: {target: each for target, each in targets.items() if pages.resolve(tree, target, file) != path}
        for file, targets in links.readings.items()
    }
    relinking.redirect(tree, replace(links, readings=broken), path)
    naming.move_deletions(tree, renamed, Document(path, data))


def take_along(tree: Tree, transcript: str) -> None:
    """Take out what rests on a `remember` that is being undone, wherever it has been copied since."""
    gone: list[str] = []
    touched: set[str] = set()
    for held in claims.citing(tree.base, transcript):
        rest = tuple(citation for citation in held.claim.citations if citation.path != transcript)
        copies = claims.copies(tree, held.id)
        if not rest:
            gone.append(held.id)
            touched.update(copies)
        elif copies:
            _keep_on(tree, held.id, transcript)
    for path in sorted(touched):
        _remove(tree, path, gone)
    for claim_id in gone:
        _release(tree, claim_id)
    summary = tree.parsed(layout.summary_of(transcript))
    if summary and not _is_bare(tree, summary):
        raise BrainError(f"{summary.path} holds text that would be lost. Move it or delete the file first.")
    if summary:
        tree.write(summary.path, None)


def _keep_on(tree: Tree, claim_id: str, transcript: str) -> None:
    """A claim with other evidence stays if that carries it."""
    held = claims.get(tree, claim_id)
    assert held
    claim = replace(held.claim, citations=tuple(c for c in held.claim.citations if c.path != transcript))
    carried = claim.closed or not evidence.faults(tree, claim, held.files[0])
    claims.update(tree, claim if carried else claim.close("unsupported", "Its evidence was undone."))


def _remove(tree: Tree, path: str, claim_ids: list[str]) -> None:
    document = naming.open_page(tree, path)
    keep = {heading.prose for heading in (*document.empty_sections(), *_persons_blocks(tree, path))}
    for claim_id in claim_ids:
        document.remove(claim_id)
    document.drop_empty_sections(keep)
    names = (document.name, document.title, *document.aliases)
    linked = any(source != path for name in names for source in pages.linking_to(tree, name))
    tree.write(path, None if _is_bare(tree, document) and not linked else document.to_bytes())


def _persons_blocks(tree: Tree, path: str) -> list[Block]:
    committed = tree.base.parsed(path)
    lines = history.hand_written_lines(tree.git, tree.commit, path) if committed else set()
    return [block for block in committed.blocks if block.line in lines] if committed else []


def _is_bare(tree: Tree, document: Document) -> bool:
    """Whether the file says nothing, and no person has written in it."""
    return all(block.kind in _NO_CONTENT for block in document.blocks) and not (
        tree.base.read(document.path) and history.hand_written_lines(tree.git, tree.commit, document.path)
    )


def _release(tree: Tree, gone: str) -> None:
    """What was drawn from a claim that is gone closes, and what it replaced reopens."""
    for claim in duplicates.referring_to(tree, gone):
        rest = replace(claim, premises=tuple(each for each in claim.premises if each != gone))
        if claim.by == gone:
            rest = rest.reopen()
        if gone in claim.premises and not rest.closed:
            rest = rest.close("unsupported", "Its premise was undone.")
        claims.update(tree, rest)
