"""Merging claim by claim, across all the files that hold each one."""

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
from brain.ops.syncing.sides import Side, Sides
from brain.truth.conflicts import RIVAL
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.normalize import keep_or_close, recheck_withdrawn_turns

_Claims = dict[str, Claim]
# Of two closings, the later one here wins.
_FINALITY = (None, "superseded", "merged", "unsupported", "ended", "retracted")


class Agreement:
    """The claims of the files that either side changed. Copies agree, so any claim that changed is here."""

    def __init__(self, tree: Tree, sides: Sides) -> None:
        self._tree = tree
        self._sides = sides
        self._homes: dict[str, tuple[str, str]] = {}
        """For each claim, a file that held it, a page by preference, and that file's front matter."""
        paths = list(filter(layout.holds_claims, sides.changed))
        self._base, self._ours, self._theirs = (
            self._read(side, paths) for side in (sides.base, sides.ours, sides.theirs)
        )

    def _read(self, side: Side, paths: list[str]) -> _Claims:
        found: _Claims = {}
        for document in filter(None, map(side.document, paths)):
            for claim in document.claims():
                key = claim.id or ""
                found[key] = found[key].united(claim) if key in found else claim
                if key not in self._homes or layout.is_page(document.path):
                    self._homes[key] = document.path, document.front.raw
        return found

    def unite(self) -> None:
        for key in sorted(self._ours.keys() & self._theirs.keys()):
            base, ours, theirs = self._base.get(key), self._ours[key], self._theirs[key]
            if ours == theirs:
                continue
            claim = _merged(base, ours, theirs)
            claims.update(self._tree, claim)
            for side in (ours, theirs):
                if _words(side) != _words(claim) and _is_reworded(base, side):
                    self._add_rival(claim, side)
        self._keep_unplaced()

    def _add_rival(self, claim: Claim, wording: Claim) -> None:
        extra = {**dict(wording.extra), RIVAL: claim.id or ""}
        rival = replace(wording.reopen(), extra=tuple(extra.items()))
        rival = rival.closed_as(claim) if claim.closed else rival
        key = rival.fresh_id()
        if key == claim.id:
            key = replace(rival, text=repr(_words(rival))).fresh_id()
        for path in claims.copies(self._tree, claim.id or ""):
            document = self._tree.document(path)
            if (
                document
                and not document.claim(key)
                and (index := document.index_of(claim.id or "")) is not None
            ):
                with contextlib.suppress(FormatError), document.editing():
                    beside = document.blocks[index]
                    block = document.claim_block(replace(rival, id=key), beside.prefix)
                    document.insert(document.position_of(beside) + 1, block)
                    self._tree.save(document)
        self._keep(replace(rival, id=key))

    def _keep_unplaced(self) -> None:
        """A claim that is new, or has new evidence, outlives the file that the other side deleted."""
        logged = {entry.claim for entry in self._tree.deletions if entry.file is None}
        for side, other in ((self._ours, self._theirs), (self._theirs, self._ours)):
            for key, claim in side.items():
                base = self._base.get(key)
                news = tuple(each for each in claim.citations if not base or each not in base.citations)
                if key not in logged and (news or not base):
                    self._keep(claim if key in other else replace(claim, citations=news))

    def _keep(self, claim: Claim) -> None:
        """Put it back where it stood, or else in a note."""
        tree = self._tree
        if claims.copies(tree, claim.id or ""):
            return
        path, front = self._homes.get(claim.id or "", ("", ""))
        if layout.is_page(path) and not claims.is_deleted_from(tree, claim.id or "", path):
            with contextlib.suppress(FormatError):
                page = tree.document(path) or Document(path, front.encode())
                page.add(claim)
                tree.save(page)
                return
        note = pages.note_for(tree, "merged", None)
        note.add(claim)
        tree.save(note)

    def keep_evidence(self) -> None:
        """A transcript that one side took out comes back if the other has since built on it."""
        tree, sides = self._tree, self._sides
        for side, found in ((sides.ours, self._ours), (sides.theirs, self._theirs)):
            news = [c for key in found for c in self._new_citations(key, found, {})]
            summarised = {
                layout.transcript_of(p) for p in side.changed if layout.is_summary(p) and tree.read(p)
            }
            needed = dict.fromkeys(summarised, 1)
            for citation in news:
                needed[citation.path] = max(needed.get(citation.path, 0), citation.turn)
            for path in filter(layout.is_transcript, needed.keys() & set(sides.changed)):
                session = tree.session(path)
                if not (session and session.turn(needed[path])) and (data := side.read(path)):
                    tree.write(path, data)

    def _new_citations(self, key: str, side: _Claims, other: _Claims) -> list[Citation]:
        known = {each for found in (self._base, other) if key in found for each in found[key].citations}
        return [each for each in side[key].citations if each not in known]

    def obey_log(self) -> None:
        """Hold each side's work to what the other retracted, deleted or withdrew meanwhile."""
        tree, sides, known = self._tree, self._sides, set(self._sides.base.deletions)
        pairs = ((sides.ours, self._ours, self._theirs), (sides.theirs, self._theirs, self._ours))
        for side, own, other in pairs:
            entries = [each for each in side.deletions if each not in known and each.action != "forgotten"]
            for entry in entries:
                self._obey(entry, side)
            for key in sorted(other) if entries else ():
                news = self._new_citations(key, other, own)
                barred = [each for each in news if claims.blocking_deletion(tree, each) in entries]
                if barred and (held := claims.get(tree, key)):
                    self._do_without(held, barred)
        for path in filter(layout.is_transcript, sides.changed):
            recheck_withdrawn_turns(tree, path)

    def _obey(self, entry: Deletion, side: Side) -> None:
        held = claims.get(self._tree, entry.claim) if entry.claim else None
        if held and entry.action == "retracted" and not held.claim.owner_retracted:
            claims.update(self._tree, replace(held.claim.close("retracted"), ended=None))
        elif held and entry.file and entry.file in held.files and len(held.files) > 1:
            put_back = (saved := side.document(entry.file)) and saved.claim(held.id)
            if not put_back and (page := self._tree.document(entry.file)):
                with contextlib.suppress(FormatError):
                    page.remove(held.id)
                    self._tree.save(page)

    def _do_without(self, held: StoredClaim, barred: list[Citation]) -> None:
        rest = [each for each in held.claim.citations if each not in barred]
        keep_or_close(self._tree, held, rest, "What it quotes was retracted.")

    def merge_duplicates(self) -> None:
        """Claims that each side made, and that say the same of the same subject, become the lowest id."""
        theirs = dict(self._meanings(self._theirs, self._ours))
        for meaning, key in list(self._meanings(self._ours, self._theirs)) if theirs else ():
            if twin := theirs.get(meaning):
                homes = claims.copies(self._tree, max(key, twin))
                duplicates.merge_claims(self._tree, key, twin)
                theirs[meaning] = min(key, twin)
                self._stand_in(min(key, twin), [path for path in homes if layout.is_page(path)])

    def _stand_in(self, key: str, paths: list[str]) -> None:
        """The claim that stays takes its duplicate's place on a page."""
        held = claims.get(self._tree, key)
        for path in paths:
            page = self._tree.document(path)
            if held and page and path not in held.files and not claims.is_deleted_from(self._tree, key, path):
                with contextlib.suppress(FormatError):
                    page.add(held.claim)
                    self._tree.save(page)

    def _meanings(self, side: _Claims, other: _Claims) -> Iterator[tuple[object, str]]:
        for key in sorted(side.keys() - other.keys() - self._base.keys()):
            held = claims.get(self._tree, key)
            if held and not held.claim.closed:
                homes = [path for path in held.files if not layout.is_note(path)]
                yield (duplicates.duplicate_key(self._tree, held.claim, held.files[0]), *homes[:1]), key


def _words(claim: Claim) -> tuple[object, ...]:
    """What a claim says, whatever its links now point at."""
    return replace(claim, text=relinking.without_links(claim.text)).content


def _is_reworded(base: Claim | None, side: Claim) -> bool:
    """A claim that both sides made has its first words on any side where no person changed them."""
    return _words(side) != _words(base) if base else side.by_hand


def _merged(base: Claim | None, ours: Claim, theirs: Claim) -> Claim:
    """Unlike two copies, two sides have a base: what one of them took back stays taken back."""
    if base in (ours, theirs):
        return theirs if ours == base else ours
    # A person's wording counts for more than one that only followed a renamed page.
    if _is_reworded(base, ours) and not _is_reworded(base, theirs):
        claim = merge_claim(base, ours, theirs)
    else:
        claim = merge_claim(base, theirs, ours)
    dropped = set(base.citations if base else ()) - (set(ours.citations) & set(theirs.citations))
    claim = replace(claim, citations=tuple(c for c in claim.citations if c not in dropped) or claim.citations)
    turned = [each for each in (theirs, ours) if not base or (each.closed, each.by) != (base.closed, base.by)]
    state = max(turned, key=lambda each: _FINALITY.index(each.closed), default=claim)
    if state.closed:
        return claim.closed_as(state)
    coded = ours if base and theirs.code == base.code else theirs
    return replace(claim.reopen(), code=coded.code, language=coded.language)
