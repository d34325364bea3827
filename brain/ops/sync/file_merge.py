"""Merges one file that both sides changed. Theirs wins a clash, and ours is kept under `conflicts/`."""

import contextlib
import tomllib
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

from brain.errors import FormatError
from brain.formats import decisions, deletions, layout, projects
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.merge import keyed_blocks, merge_file
from brain.formats.policy import Policy
from brain.formats.transcript import Transcript
from brain.logic.parser import parse_program
from brain.ops.pages import naming
from brain.ops.sync.sides import Sides
from brain.settings import edit_toml
from brain.store import checkout
from brain.truth.conflicts import write_conflict_record
from brain.wiki import indexes
from brain.wiki.tree import Tree

_BOOKKEEPING = ("created", "updated", "through", "engine", "aliases")


def set_aside_broken(tree: Tree, sides: Sides) -> None:
    """Replace a file that an edit broke with its last good version, and record the edit as a conflict."""
    for path in sorted(sides.ours.changed & sides.theirs.changed):
        base, ours, theirs = sides.read(path)
        if len({base, ours, theirs}) < 3 or not (layout.holds_claims(path) or layout.is_transcript(path)):
            continue
        for side in (sides.ours, sides.theirs):
            if (data := side.read(path)) and not _parses(path, data):
                good = next((version for version in side.versions(path) if _parses(path, version)), None)
                known = set(_text(good).splitlines())
                typed = "".join(f"{line}\n" for line in _text(data).splitlines() if line not in known)
                note = f"These lines were left out, as the file did not parse with them:\n\n{typed}"
                write_conflict_record(tree, "text", path, note.encode(errors="replace"))
                side.write(path, good)


def merge_path(tree: Tree, sides: Sides, path: str) -> bytes | None:
    """The merged content of a path, or None if it is deleted."""
    base, ours, theirs = sides.read(path)
    if ours == base or theirs in (base, ours):
        return theirs if ours == base else ours
    if path == layout.DELETIONS:
        return _merge_deletion_log(sides)
    if path == layout.PROJECTS:
        return projects.apply_change(theirs, base, ours)
    if path == layout.INBOX:
        return decisions.apply_change(theirs, base, ours)
    if layout.holds_claims(path):
        old, mine, other = (side.document(path) for side in (sides.base, sides.ours, sides.theirs))
        return merge_documents(tree, path, old, mine, other)
    if ours is None or theirs is None:
        # An edit wins over a deletion, which is the easier of the two to repeat.
        return ours if theirs is None else theirs
    if layout.is_generated(path):
        return _merge_index(tree, base, ours, theirs)
    by_line = checkout.merge_lines(tree.git, base or b"", theirs, ours)
    if by_line is None and base and _only_appended(base, ours, theirs) and not _is_strict(path):
        by_line = theirs + ours.removeprefix(base)
    if by_line is not None and _parses(path, by_line):
        return by_line
    if path == layout.POLICY:
        theirs, whole = _merge_policy(base, ours, theirs)
        if whole:
            return theirs
    if _parses(path, ours) and not _parses(path, theirs):
        ours, theirs = theirs, ours
    write_conflict_record(tree, "text" if layout.is_transcript(path) else "file", path, ours)
    return theirs


def _merge_deletion_log(sides: Sides) -> bytes:
    """An entry that one side removed, by undoing a retraction, stays removed."""
    base, ours, theirs = sides.read(layout.DELETIONS)
    old, mine = set(sides.base.deletions), sides.ours.deletions
    known = {line for data in (base, theirs) for line in _text(data).splitlines()}
    remarks = [line for line in _text(deletions.amend(ours, drop=mine)).splitlines() if line not in known]
    if remarks and theirs:
        encoding, text = Encoding.read(theirs)
        theirs = encoding.encode(encoding.newline.join((text.rstrip("\r\n"), *remarks, "")))
    return deletions.amend(theirs, [entry for entry in mine if entry not in old], old.difference(mine))


def _text(data: bytes | None) -> str:
    return Encoding.read(data or b"")[1]


def _merge_index(tree: Tree, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    """Merge only the handwritten part above the marker. The rest is regenerated."""
    old, mine, other = (indexes.handwritten_part(_text(data)) for data in (base, ours, theirs))
    if mine in (old, other):
        return theirs
    head = checkout.merge_lines(tree.git, old.encode(), other.encode(), mine.encode(), "--union")
    encoding, text = Encoding.read(theirs)
    return encoding.encode((head.decode() if head else other + mine) + text.removeprefix(other))


def _only_appended(base: bytes, *sides: bytes) -> bool:
    return base.endswith(b"\n") and all(side.startswith(base) and side.endswith(b"\n") for side in sides)


def _is_strict(path: str) -> bool:
    """Whether lines that both sides added at the end might not make sense together."""
    return not (layout.is_rules(path) or path.endswith((".md", ".txt", ".gitignore")))


def _parses(path: str, data: bytes) -> bool:
    with contextlib.suppress(FormatError):
        if path == layout.POLICY:
            Policy.parse(data)
        elif layout.is_rules(path):
            parse_program(_text(data), path)
        elif layout.is_transcript(path):
            Transcript.parse(data)
        return not (layout.holds_claims(path) and Document(path, data).problems)
    return False


def _merge_policy(base: bytes | None, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """Their brain.toml with the keys that only we changed, and whether that keeps all our changes."""
    try:
        old, mine, other = (dict(_flatten(tomllib.loads(_text(data)))) for data in (base, ours, theirs))
        encoding, text = Encoding.read(theirs)
        changed = [key for key in {**old, **mine} if mine.get(key) not in (old.get(key), other.get(key))]
        uncontested = [key for key in changed if other.get(key) == old.get(key)]
        for key in uncontested:
            text = edit_toml(text, key, mine.get(key))
        if (key := "policy.private") in changed and key not in uncontested:
            in_base, in_ours, in_theirs = (set(side.get(key, ())) for side in (old, mine, other))
            text = edit_toml(text, key, sorted((in_ours & in_theirs) | ((in_ours | in_theirs) - in_base)))
            changed.remove(key)
    except ValueError:
        return theirs, False
    known = {*_text(base).splitlines(), *text.splitlines()}
    comments = any("#" in line and line not in known for line in _text(ours).splitlines())
    return encoding.encode(text), uncontested == changed and not comments


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def merge_documents(
    tree: Tree, path: str, base: Document | None, ours: Document | None, theirs: Document | None
) -> bytes | None:
    old, mine, other = (document.to_bytes() if document else None for document in (base, ours, theirs))
    if ours is None or theirs is None:
        # The deleted file is restored only to hold what was added to it.
        return merge_file(path, old, None, mine or other)
    result = Document(path, merge_file(path, old, other, mine) or b"")
    if base and not result.problems:
        dropped = [
            name for side in (ours, theirs) for name in naming.without_names(base.aliases, side.aliases)
        ]
        naming.set_aliases(result, naming.without_names(result.aliases, [*dropped, result.title]))
    clashes = (
        _field_conflicts(base, ours, theirs),
        _text_conflicts(base, ours, theirs),
        _unplaced_text(base, ours, result),
    )
    if note := "\n".join(chain(*clashes)):
        write_conflict_record(tree, "text", path, note.encode())
    return result.to_bytes()


def _unplaced_text(base: Document | None, ours: Document, result: Document) -> Iterator[str]:
    """Handwritten passages that the merge could not place, as after an unclosed code fence."""
    known = {*keyed_blocks(result), *(keyed_blocks(base) if base else ())}
    for key, (_, block) in keyed_blocks(ours).items():
        if key not in known and not _is_generated(block):
            yield f"This could not be put in:\n\n{block.raw.strip()}\n"


def _field_conflicts(base: Document | None, ours: Document, theirs: Document) -> Iterator[str]:
    if base is None and layout.is_summary(ours.path):
        return
    for key, mine in ours.front.fields.items():
        old, other = base.front.fields.get(key) if base else None, theirs.front.fields.get(key)
        one_name = base is None and layout.name_key(str(mine)) == layout.name_key(str(other))
        if key not in _BOOKKEEPING and mine not in (old, other) and other != old and not one_name:
            yield f"The field `{key}` stands as {other!r}. The other clone had {mine!r}.\n"


def _text_conflicts(base: Document | None, ours: Document, theirs: Document) -> Iterator[str]:
    """Handwritten passages that the two sides replaced differently. Both versions stay on the page."""
    if base is None:
        return
    mine, other = _replaced_passages(base, ours), _replaced_passages(base, theirs)
    for key in (key for key in mine if key in other and mine[key] != other[key]):
        yield f"One clone wrote:\n\n{other[key]}\n\nThe other wrote:\n\n{mine[key]}\n"


def _replaced_passages(base: Document, side: Document) -> dict[object, str]:
    old, new = (
        {
            key: block.raw.strip()
            for key, (_, block) in keyed_blocks(document).items()
            if not _is_generated(block)
        }
        for document in (base, side)
    )
    first, second = list(old), list(new)
    return {
        key: "\n\n".join(new[new_key] for new_key in second[start:end])
        for change, low, high, start, end in SequenceMatcher(None, first, second, False).get_opcodes()
        if change == "replace"
        for key in first[low:high]
    }


def _is_generated(block: Block) -> bool:
    return block.kind in ("heading", "links") or bool(block.claim and block.claim.id)
