"""Taking out of a tree all that entries of the deletion log forget."""

from collections.abc import Collection

from brain.formats import layout
from brain.gate import evidence
from brain.gate.edits import WritePolicy
from brain.ops.forgetting import conclusions, versions
from brain.ops.forgetting import pages as page_files
from brain.ops.forgetting.scrubbing import Scrubber
from brain.progress import Progress, silent, track
from brain.wiki import claims, indexes, pages
from brain.wiki.tree import Tree
from brain.write.normalize import with_earliest_date

MANDATE = WritePolicy("forget", lambda path: True, restoring=True, recording=True, erasing=True)


def forgets_more(tree: Tree) -> bool:
    """Whether the change adds to what the log forgets, so that every file must be swept."""
    return not set(tree.barrier.entries) <= set(tree.base.barrier.entries)


def sweep(tree: Tree, paths: Collection[str], progress: Progress = silent) -> Scrubber:
    """Scrub these files by the tree's log."""
    scrubber = Scrubber(tree.barrier)
    documents = [path for path in paths if layout.holds_claims(path)]
    query = "SELECT id, transcript FROM {db}.cites WHERE {seen} AND path = ?"
    cited = {row for path in documents for row in tree.rows(query, path)}
    names = {
        path: page_files.names_of(path, tree.read(path) or b"") for path in filter(layout.is_page, documents)
    }
    transcripts = set(filter(layout.is_transcript, paths))
    for path in track(sorted(transcripts), "Searching sessions", progress):
        if (data := tree.read(path)) is not None:
            _put(tree, scrubber, path, data, scrubber.transcript(path, data))
    for path in {scrubber.barrier.path(each) for _, each in cited} - transcripts:
        if (data := tree.read(path)) is not None:
            scrubber.transcript(path, data)
    harmed = {
        claim_id
        for claim_id, path in cited
        if scrubber.is_gone(path) or scrubber.barrier.path(path) in scrubber.left
    }
    before = {claim_id: claims.get(tree, claim_id) for claim_id in harmed}
    for path in track(documents, "Searching pages", progress):
        if (data := tree.read(path)) is not None:
            _put(tree, scrubber, path, data, versions.scrubbed(scrubber, path, data))
    _drop_uncarried(tree, scrubber, before)
    if tree.barrier:
        _drop_conclusions(tree, scrubber)
    for path in (each for each in paths if each not in transcripts and not layout.holds_claims(each)):
        if (data := tree.read(path)) is not None:
            _put(tree, scrubber, path, data, versions.scrubbed(scrubber, path, data))
    _unlink(tree, names)
    indexes.refresh(tree, list(tree.change))
    return scrubber


def _put(tree: Tree, scrubber: Scrubber, path: str, old: bytes, new: bytes | None) -> None:
    moved = scrubber.barrier.path(path)
    if moved != path:
        tree.write(path, None)
        # A clone that knew of the forgetting has moved the file already. The longer one has grown since.
        if new is not None and len(new) >= len(tree.read(moved) or b""):
            tree.write(moved, new)
    elif new != old:
        tree.write(path, new)


def _drop_uncarried(tree: Tree, scrubber: Scrubber, before: dict[str, claims.StoredClaim | None]) -> None:
    """A claim that lost a citation stays only if the others carry it. Closed, it would keep its words."""
    doomed = {}
    for claim_id, old in before.items():
        held = claims.get(tree, claim_id)
        if not (old and held and len(held.claim.citations) < len(old.claim.citations)):
            continue
        forms = (held.claim, with_earliest_date(tree, held.claim))
        if carried := next((each for each in forms if not evidence.faults(tree, each, held.files[0])), None):
            claims.update(tree, carried)
        else:
            doomed[claim_id] = held
    _drop(tree, scrubber, doomed)


def _drop_conclusions(tree: Tree, scrubber: Scrubber) -> None:
    """And what was concluded from those in turn. One in a file that does not parse is tried only once."""
    while True:
        drawn = conclusions.drawn_from(tree, scrubber.barrier.claims, scrubber.dropped)
        if scrubber.conclusions.issuperset(drawn):
            return
        scrubber.conclusions.update(drawn)
        _drop(tree, scrubber, drawn)


def _drop(tree: Tree, scrubber: Scrubber, doomed: dict[str, claims.StoredClaim]) -> None:
    for path in {path for held in doomed.values() for path in held.files}:
        tree.write(path, page_files.scrubbed(scrubber, path, tree.read(path) or b"", doomed))


def _unlink(tree: Tree, names: dict[str, set[str]]) -> None:
    dead = {name for path, each in names.items() if path in tree.change for name in each}
    dead = {name for name in dead if pages.resolve(tree, name) is None}
    keys = set(map(layout.name_key, dead))

    def is_dead(target: str) -> bool:
        return layout.name_key(target.rpartition("/")[2]) in keys and pages.resolve(tree, target) is None

    for path in {path for name in dead for path in pages.linking_to(tree, name)}:
        tree.write(path, page_files.unlinked(path, tree.read(path) or b"", is_dead))
