"""Merges two clones' claims one by one, across all the files that hold each claim."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.merge import merge_claim
from brain.ops.pages import duplicates, relinking
from brain.ops.sync.sides import Side, Sides
from brain.truth.conflicts import RIVAL
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.normalize import keep_or_close, recheck_withdrawn_turns
from brain.write.withdrawn_turns import carry_retractions

_Claims = dict[str, Claim]
# If the sides closed a claim in different ways, the later status in this list wins.
_FINALITY = (None, "superseded", "merged", "unsupported", "ended", "retracted")


class ClaimMerger:
    """Holds the claims of the files that either side changed.

    Copies of a claim agree, so no change is missed.
    """

    def __init__(self, tree: Tree, sides: Sides) -> None:
        self._tree = tree
        self._sides = sides
        self._locations: dict[str, tuple[str, str]] = {}
        """For each claim, a file that held it (preferably a page) and that file's front matter."""
        paths = list(filter(layout.holds_claims, sides.changed))
        self._base, self._ours, self._theirs = (
            self._read(side, paths) for side in (sides.base, sides.ours, sides.theirs)
        )

    def _read(self, side: Side, paths: list[str]) -> _Claims:
        by_id: _Claims = {}
        for document in filter(None, map(side.document, paths)):
            for claim in document.claims():
                claim_id = claim.id or ""
                by_id[claim_id] = by_id[claim_id].merged_with(claim) if claim_id in by_id else claim
                if claim_id not in self._locations or layout.is_page(document.path):
                    self._locations[claim_id] = document.path, document.front.raw
        return by_id

    def merge_shared(self) -> None:
        """Merge the claims that both sides have. A wording that loses is kept as a rival claim."""
        for claim_id in sorted(self._ours.keys() & self._theirs.keys()):
            base, ours, theirs = self._base.get(claim_id), self._ours[claim_id], self._theirs[claim_id]
            if ours == theirs:
                continue
            claim = _merge_versions(base, ours, theirs)
            claims.update(self._tree, claim)
            for side in (ours, theirs):
                if _wording(side) != _wording(claim) and _is_reworded(base, side):
                    self._add_rival(claim, side)
        self._restore_orphans()

    def _add_rival(self, claim: Claim, wording: Claim) -> None:
        extra = {**dict(wording.extra), RIVAL: claim.id or ""}
        rival = replace(wording.reopen(), extra=tuple(extra.items()))
        rival = rival.closed_as(claim) if claim.closed else rival
        claim_id = rival.fresh_id()
        if claim_id == claim.id:
            claim_id = replace(rival, text=repr(_wording(rival))).fresh_id()
        for path in claims.copies(self._tree, claim.id or ""):
            document = self._tree.document(path)
            if (
                document
                and not document.claim(claim_id)
                and (index := document.index_of(claim.id or "")) is not None
            ):
                with contextlib.suppress(FormatError), document.editing():
                    beside = document.blocks[index]
                    block = document.claim_block(replace(rival, id=claim_id), beside.prefix)
                    document.insert(document.position_of(beside) + 1, block)
                    self._tree.save(document)
        self._restore(replace(rival, id=claim_id))

    def _restore_orphans(self) -> None:
        """A claim that is new, or has new evidence, survives the other side's deletion of its file."""
        logged = {entry.claim for entry in self._tree.deletions if entry.file is None}
        for side, other in ((self._ours, self._theirs), (self._theirs, self._ours)):
            for claim_id, claim in side.items():
                base = self._base.get(claim_id)
                new_citations = tuple(
                    citation for citation in claim.citations if not base or citation not in base.citations
                )
                if claim_id not in logged and (new_citations or not base):
                    self._restore(claim if claim_id in other else replace(claim, citations=new_citations))

    def _restore(self, claim: Claim) -> None:
        """Put a claim that is in no file back on its page, or else in a note."""
        tree = self._tree
        if claims.copies(tree, claim.id or ""):
            return
        path, front = self._locations.get(claim.id or "", ("", ""))
        if layout.is_page(path) and not claims.is_deleted_from(tree, claim.id or "", path):
            with contextlib.suppress(FormatError):
                page = tree.document(path) or Document(path, front.encode())
                page.add(claim)
                tree.save(page)
                return
        note = pages.note_for(tree, "merged", None)
        note.add(claim)
        tree.save(note)

    def restore_evidence(self) -> None:
        """Restore a transcript that one side removed if the other has since cited or summarised it."""
        tree, sides = self._tree, self._sides
        for side, by_id in ((sides.ours, self._ours), (sides.theirs, self._theirs)):
            new_citations = [
                citation for claim_id in by_id for citation in self._new_citations(claim_id, by_id, {})
            ]
            summarised = {
                layout.transcript_of(path)
                for path in side.changed
                if layout.is_summary(path) and tree.read(path)
            }
            needed = dict.fromkeys(summarised, 1)
            for citation in new_citations:
                needed[citation.path] = max(needed.get(citation.path, 0), citation.turn)
            for path in filter(layout.is_transcript, needed.keys() & set(sides.changed)):
                session = tree.session(path)
                if not (session and session.turn(needed[path])) and (data := side.read(path)):
                    tree.write(path, data)

    def _new_citations(self, claim_id: str, side: _Claims, other: _Claims) -> list[Citation]:
        known = {
            citation
            for by_id in (self._base, other)
            if claim_id in by_id
            for citation in by_id[claim_id].citations
        }
        return [citation for citation in side[claim_id].citations if citation not in known]

    def apply_log(self) -> None:
        """Apply to each side's changes what the other side retracted, deleted or withdrew meanwhile."""
        tree, sides, known = self._tree, self._sides, set(self._sides.base.deletions)
        pairs = ((sides.ours, self._ours, self._theirs), (sides.theirs, self._theirs, self._ours))
        for side, own, other in pairs:
            entries = [
                entry for entry in side.deletions if entry not in known and entry.action != "forgotten"
            ]
            for entry in entries:
                self._apply_entry(entry, side)
            for claim_id in sorted(other) if entries else ():
                new_citations = self._new_citations(claim_id, other, own)
                blocked = [
                    citation
                    for citation in new_citations
                    if claims.blocking_deletion(tree, citation) in entries
                ]
                if blocked and (stored := claims.get(tree, claim_id)):
                    self._drop_citations(stored, blocked)
        for path in filter(layout.is_transcript, sides.changed):
            if tree.deletions and path in sides.ours.changed:
                shared = sides.base.session(path)
                carry_retractions(tree, path, len(shared.turns) if shared else 0)
            recheck_withdrawn_turns(tree, path)

    def _apply_entry(self, entry: Deletion, side: Side) -> None:
        stored = claims.get(self._tree, entry.claim) if entry.claim else None
        if stored and entry.action == "retracted" and not stored.claim.owner_retracted:
            claims.update(self._tree, replace(stored.claim.close("retracted"), ended=None))
        elif stored and entry.file and entry.file in stored.files and len(stored.files) > 1:
            put_back = (saved := side.document(entry.file)) and saved.claim(stored.id)
            if not put_back and (page := self._tree.document(entry.file)):
                with contextlib.suppress(FormatError):
                    page.remove(stored.id)
                    self._tree.save(page)

    def _drop_citations(self, stored: StoredClaim, blocked: list[Citation]) -> None:
        rest = [citation for citation in stored.claim.citations if citation not in blocked]
        keep_or_close(self._tree, stored, rest, "What it quotes was retracted.")

    def merge_duplicates(self) -> None:
        """Merge claims that the two sides added and that say the same thing. The lowest id is kept."""
        theirs = dict(self._duplicate_keys(self._theirs, self._ours))
        for meaning, claim_id in list(self._duplicate_keys(self._ours, self._theirs)) if theirs else ():
            if twin := theirs.get(meaning):
                paths = claims.copies(self._tree, max(claim_id, twin))
                duplicates.merge_claims(self._tree, claim_id, twin)
                theirs[meaning] = min(claim_id, twin)
                self._add_to_pages(min(claim_id, twin), [path for path in paths if layout.is_page(path)])

    def _add_to_pages(self, claim_id: str, paths: list[str]) -> None:
        """Put the surviving claim on the pages where its duplicate was."""
        stored = claims.get(self._tree, claim_id)
        for path in paths:
            page = self._tree.document(path)
            if (
                stored
                and page
                and path not in stored.files
                and not claims.is_deleted_from(self._tree, claim_id, path)
            ):
                with contextlib.suppress(FormatError):
                    page.add(stored.claim)
                    self._tree.save(page)

    def _duplicate_keys(self, side: _Claims, other: _Claims) -> Iterator[tuple[object, str]]:
        for claim_id in sorted(side.keys() - other.keys() - self._base.keys()):
            stored = claims.get(self._tree, claim_id)
            if stored and not stored.claim.closed:
                page_paths = [path for path in stored.files if not layout.is_note(path)]
                yield (
                    (duplicates.duplicate_key(self._tree, stored.claim, stored.files[0]), *page_paths[:1]),
                    claim_id,
                )


def _wording(claim: Claim) -> tuple[object, ...]:
    """A claim's content, ignoring the targets of its links."""
    return replace(claim, text=relinking.without_links(claim.text)).content


def _is_reworded(base: Claim | None, side: Claim) -> bool:
    """Without a base both sides added the claim, and only a person's edit counts as rewording."""
    return _wording(side) != _wording(base) if base else side.by_hand


def _merge_versions(base: Claim | None, ours: Claim, theirs: Claim) -> Claim:
    """A three-way merge: unlike a merge of two copies, what either side removed stays removed."""
    if base in (ours, theirs):
        return theirs if ours == base else ours
    # A person's rewording outranks a change that only followed a renamed page.
    if _is_reworded(base, ours) and not _is_reworded(base, theirs):
        claim = merge_claim(base, ours, theirs)
    else:
        claim = merge_claim(base, theirs, ours)
    dropped = set(base.citations if base else ()) - (set(ours.citations) & set(theirs.citations))
    claim = replace(
        claim,
        citations=tuple(citation for citation in claim.citations if citation not in dropped)
        or claim.citations,
    )
    status_changed = [
        side for side in (theirs, ours) if not base or (side.closed, side.by) != (base.closed, base.by)
    ]
    state = max(status_changed, key=lambda side: _FINALITY.index(side.closed), default=claim)
    if state.closed:
        return claim.closed_as(state)
    code_source = ours if base and theirs.code == base.code else theirs
    return replace(claim.reopen(), code=code_source.code, language=code_source.language)
