"""Applies the deletion log to a tree: removes forgotten text, and the claims and links that depend on it."""

from collections.abc import Collection

from brain.formats import layout
from brain.gate import evidence
from brain.gate.edits import WritePolicy
from brain.ops.erasure import conclusions, document_scrubbing, file_scrubbing
from brain.ops.erasure.scrubber import Scrubber
from brain.progress import Progress, silent, track
from brain.wiki import claims, indexes, pages
from brain.wiki.tree import Tree
from brain.write.normalize import with_earliest_date

FORGET_POLICY = WritePolicy("forget", lambda path: True, restoring=True, recording=True, erasing=True)


def adds_tombstones(tree: Tree) -> bool:
    """Whether the change adds tombstones to the log, so that every file must be swept."""
    return not set(tree.tombstones.entries) <= set(tree.base.tombstones.entries)


def sweep(tree: Tree, paths: Collection[str], progress: Progress = silent) -> Scrubber:
    """Scrub these files with the tree's tombstones. The returned scrubber records what was removed."""
    scrubber = Scrubber(tree.tombstones)
    documents = [path for path in paths if layout.holds_claims(path)]
    query = "SELECT id, transcript FROM {db}.cites WHERE {seen} AND path = ?"
    cited = {row for path in documents for row in tree.rows(query, path)}
    names = {
        path: document_scrubbing.page_names(path, tree.read(path) or b"")
        for path in filter(layout.is_page, documents)
    }
    transcripts = set(filter(layout.is_transcript, paths))
    for path in track(sorted(transcripts), "Searching sessions", progress):
        if (data := tree.read(path)) is not None:
            _replace_file(tree, scrubber, path, data, scrubber.transcript(path, data))
    for path in {scrubber.tombstones.scrub_path(transcript) for _, transcript in cited} - transcripts:
        if (data := tree.read(path)) is not None:
            scrubber.transcript(path, data)
    affected = {
        claim_id
        for claim_id, path in cited
        if scrubber.is_forgotten(path) or scrubber.tombstones.scrub_path(path) in scrubber.remaining_texts
    }
    before = {claim_id: claims.get(tree, claim_id) for claim_id in affected}
    for path in track(documents, "Searching pages", progress):
        if (data := tree.read(path)) is not None:
            _replace_file(tree, scrubber, path, data, file_scrubbing.scrub_file(scrubber, path, data))
    _drop_unsupported(tree, scrubber, before)
    if tree.tombstones:
        _drop_conclusions(tree, scrubber)
    for path in (other for other in paths if other not in transcripts and not layout.holds_claims(other)):
        if (data := tree.read(path)) is not None:
            _replace_file(tree, scrubber, path, data, file_scrubbing.scrub_file(scrubber, path, data))
    _remove_dead_links(tree, names)
    indexes.refresh(tree, list(tree.change))
    return scrubber


def _replace_file(tree: Tree, scrubber: Scrubber, path: str, old: bytes, new: bytes | None) -> None:
    new_path = scrubber.tombstones.scrub_path(path)
    if new_path != path:
        tree.write(path, None)
        # Another clone may have renamed the file already. Keep the longer version, which is the newer.
        if new is not None and len(new) >= len(tree.read(new_path) or b""):
            tree.write(new_path, new)
    elif new != old:
        tree.write(path, new)


def _drop_unsupported(tree: Tree, scrubber: Scrubber, before: dict[str, claims.StoredClaim | None]) -> None:
    """Remove each claim that lost a citation, unless its other citations support it.

    Closing the claim would not do, because a closed claim keeps its text.
    """
    unsupported = {}
    for claim_id, old in before.items():
        stored = claims.get(tree, claim_id)
        if not (old and stored and len(stored.claim.citations) < len(old.claim.citations)):
            continue
        forms = (stored.claim, with_earliest_date(tree, stored.claim))
        if supported := next(
            (form for form in forms if not evidence.faults(tree, form, stored.files[0])), None
        ):
            claims.update(tree, supported)
        else:
            unsupported[claim_id] = stored
    _remove_claims(tree, scrubber, unsupported)


def _drop_conclusions(tree: Tree, scrubber: Scrubber) -> None:
    """Remove conclusions transitively. A claim in a file that does not parse is tried only once."""
    while True:
        derived = conclusions.find_conclusions(tree, scrubber.tombstones.claims, scrubber.dropped)
        if scrubber.conclusions.issuperset(derived):
            return
        scrubber.conclusions.update(derived)
        _remove_claims(tree, scrubber, derived)


def _remove_claims(tree: Tree, scrubber: Scrubber, unwanted: dict[str, claims.StoredClaim]) -> None:
    for path in {path for stored in unwanted.values() for path in stored.files}:
        tree.write(path, document_scrubbing.scrub_document(scrubber, path, tree.read(path) or b"", unwanted))


def _remove_dead_links(tree: Tree, names: dict[str, set[str]]) -> None:
    dead = {name for path, page_names in names.items() if path in tree.change for name in page_names}
    dead = {name for name in dead if pages.resolve(tree, name) is None}
    keys = set(map(layout.name_key, dead))

    def is_dead(target: str) -> bool:
        return layout.name_key(target.rpartition("/")[2]) in keys and pages.resolve(tree, target) is None

    for path in {path for name in dead for path in pages.linking_to(tree, name)}:
        tree.write(path, document_scrubbing.remove_dead_links(path, tree.read(path) or b"", is_dead))
