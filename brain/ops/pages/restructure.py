"""Aliasing, renaming and merging pages.

`alias`, `rename` and `merge` each make one commit. `alias_page`, `rename_page` and `merge_pages` take pages
by path and edit a tree; if one raises, the tree may be partly changed.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, product

from brain.errors import Finding, FormatError, NotFoundError, RefusedError, UsageError
from brain.formats import blocks, layout, markup
from brain.formats.blocks import SPACER, Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.frontmatter import FrontMatter
from brain.gate import evidence
from brain.gate.check import sort_findings
from brain.gate.edits import Edit, WritePolicy
from brain.ops.pages import duplicates, naming, relinking
from brain.progress import Progress
from brain.results import PageChanged, Skipped
from brain.store.git import Git
from brain.store.history import Message
from brain.text.words import fold
from brain.wiki import claims, pages
from brain.wiki.tree import Tree
from brain.write.writer import normalize_and_check, open_writer

_PRONOUN = re.compile(r"(?:[Hh](?:e|is|er)|[Ss]he|[Ii]ts?|[Tt]he(?:y|ir))(?:['’]\w+)?(?=[\s,])")
_POSSESSIVES = ("his", "her", "its", "their")


# Commits


def alias(git: Git, page: str, names: Sequence[str], remove: bool, progress: Progress) -> PageChanged:
    def change(tree: Tree) -> tuple[PageChanged, str]:
        path = naming.find(tree, page)
        subject = f"Remove aliases of {path}" if remove else f"Add aliases to {path}"
        return alias_page(tree, path, names, remove=remove), subject

    return _commit_change(git, "alias", change, progress)


def rename(git: Git, page: str, title: str, progress: Progress) -> PageChanged:
    def change(tree: Tree) -> tuple[PageChanged, str]:
        path = naming.find(tree, page)
        result = rename_page(tree, path, title)
        return result, f"Rename {path} to {result.title}"

    return _commit_change(git, "rename", change, progress)


def merge(git: Git, page: str, into: str, progress: Progress) -> PageChanged:
    def change(tree: Tree) -> tuple[PageChanged, str]:
        path, other = naming.find(tree, page), naming.find(tree, into)
        return merge_pages(tree, path, other), f"Merge {path} into {other}"

    return _commit_change(git, "merge", change, progress)


def _commit_change(
    git: Git, operation: str, change: Callable[[Tree], tuple[PageChanged, str]], progress: Progress
) -> PageChanged:
    # `restoring` skips the checks on new text: this text already exists, and the owner asked to move it.
    policy = WritePolicy(
        operation, lambda path: layout.holds_claims(path) or path == layout.DELETIONS, restoring=True
    )
    with open_writer(git, progress) as writer:
        result, subject = change(writer.tree)
        if findings := [
            *normalize_and_check(writer.tree, policy, progress),
            *_check_moved_claims(writer.tree, result.path),
        ]:
            raise RefusedError(sort_findings(findings))
        return replace(result, commit=writer.commit(policy, Message(subject)))


def _check_moved_claims(tree: Tree, page: str) -> Iterator[Finding]:
    """Check what the gate skips for existing text: that no claim vanishes or loses its evidence."""
    for path in filter(layout.holds_claims, list(tree.change)):
        edit = Edit.of(tree, path)
        for block, claim in edit.removed_claims():
            if not claims.copies(tree, claim.id or ""):
                message = f"Claim {claim.id} would vanish."
                yield Finding(path, block.line, "claim-vanished", message, "Move it by hand.", claim.id)
        for block in edit.new.blocks if edit.new and path == page else edit.added:
            new = block.claim
            if not (new and new.id and not new.closed and (faults := evidence.faults(tree, new, path))):
                continue
            earlier = claims.copies(tree.base, new.id)
            if not any(evidence.faults(tree.base, old, file) for file, old in earlier.items()):
                yield from (Finding(path, block.line, f.code, f.message, f.remedy, new.id) for f in faults)


# Changes to a tree


def alias_page(tree: Tree, path: str, names: Sequence[str], *, remove: bool = False) -> PageChanged:
    """Add or remove aliases. Links that used a removed alias are repointed at the file."""
    page = naming.open_page(tree, path)
    if not names:
        raise UsageError("Give at least one name.")
    if not remove:
        naming.add_aliases(page, [naming.new_name(tree, path, name) for name in names])
        tree.write(path, page.to_bytes())
        return PageChanged(path=path, title=page.title, aliases=page.aliases)
    if unknown := naming.without_names(names, page.aliases):
        known = ", ".join(page.aliases) or "none"
        raise NotFoundError(f"{unknown[0]!r} is not an alias of {path}. It has: {known}.")
    links = relinking.inbound(tree, page)
    naming.set_aliases(page, naming.without_names(page.aliases, names))
    return _save_and_relink(tree, links, page)


def rename_page(tree: Tree, path: str, title: str) -> PageChanged:
    """Change a page's title and file name. Its old names become aliases."""
    old = naming.open_page(tree, path)
    title = naming.new_name(tree, path, title)
    links, names = relinking.inbound(tree, old), naming.old_names(tree, old)
    page = Document(naming.path_for(tree, old, title), old.to_bytes())
    if page.front.text("title") != title:
        page.set_field("title", title)
    naming.set_aliases(page, naming.without_names(page.aliases, [title]))
    naming.add_aliases(page, names if page.path != path else [old.title])
    return _save_and_relink(tree, links, page)


def merge_pages(tree: Tree, path: str, into: str) -> PageChanged:
    """Move a page's content into another page, which also gains its names."""
    if path == into:
        raise UsageError(f"Both names mean {path}, so there is nothing to merge.")
    old, page = naming.open_page(tree, path), naming.open_page(tree, into)
    links, names = relinking.inbound(tree, old), naming.old_names(tree, old)
    duplicate_ids = duplicates.duplicate_pairs(tree, old, page)
    moved = relinking.rebase_links(tree, old, into)
    shared = [claim for claim in old.claims() if page.claim(claim.id or "")]
    for claim in shared:
        moved.remove(claim.id or "")
        page.replace((page.claim(claim.id or "") or claim).merged_with(claim))
    notices = [
        Skipped(path=into, reason=f"Both pages had this field; the other's value is kept as `{key}`.")
        for key in _move_content(page, moved)
    ]
    naming.add_aliases(page, names)
    result = _save_and_relink(tree, links, page)
    closed = tuple(duplicates.merge_claims(tree, *pair) for pair in duplicate_ids)
    paired = {claim_id for pair in duplicate_ids for claim_id in pair}
    for claim in moved.claims():
        if claim.id not in paired:
            notices += _resolve_pronoun(tree, claim.id or "", old.title, into)
    return replace(result, merged=closed, notices=(*result.notices, *notices))


def _save_and_relink(tree: Tree, links: relinking.Inbound, page: Document) -> PageChanged:
    """Save the page in place of the links' old target, and update the links."""
    tree.write(links.page, None)
    tree.write(page.path, page.to_bytes())
    rewritten, unparsed = relinking.redirect(tree, links, page.path)
    page = naming.open_page(tree, page.path)
    if page.path != links.page:
        naming.move_deletions(tree, links.page, page)
        # Links that could not be rewritten become aliases, even those written as paths, so they resolve.
        not_rewritten = ((target, file) for file in unparsed for target in sorted(links.display_texts[file]))
        naming.add_aliases(
            page, [target for target, file in not_rewritten if not pages.resolve(tree, target, file)]
        )
        tree.write(page.path, page.to_bytes())
    reason = "It does not parse, so its links were not rewritten. `brain lint` names the line."
    return PageChanged(
        path=page.path,
        title=page.title,
        aliases=page.aliases,
        removed=None if page.path == links.page else links.page,
        relinked=tuple(rewritten),
        notices=tuple(Skipped(path=file, reason=reason) for file in unparsed),
    )


def _resolve_pronoun(tree: Tree, claim_id: str, title: str, path: str) -> list[Skipped]:
    """Replace a moved claim's leading pronoun, which referred to its old page, with that page's title."""
    stored = claims.get(tree, claim_id)
    assert stored
    claim = stored.claim
    pronoun = _PRONOUN.match(claim.text)
    if pronoun is None:
        return []
    word, name = pronoun[0], markup.escape(title)
    if claim.by_hand:
        reason = f"Claim {claim_id} is in your words, which were kept. Its “{word}” meant {title}."
        return [Skipped(path=path, reason=reason)]
    if word.lower() in ("he", "she"):
        opening = name
    elif word.lower() in _POSSESSIVES:
        opening = f"{name}'s"
    else:
        # Replacing `they` or `she'd` with a name would break the grammar of what follows.
        opening = f"{word} ({name})"
    claims.update(tree, replace(claim, text=opening + claim.text[pronoun.end() :]))
    return []


# Moving one page's content into another: its front matter, then its blocks section by section.

_NAME_FIELDS = ("title", "aliases", "alias")
_DATE_FIELDS = {"created": min, "updated": max}
_REFERENCE = re.compile(r" {0,3}\[([^\]]+)\]:")
_LINE_END = re.compile(r"\r\n|\r|\n")


def _move_content(page: Document, other: Document) -> list[str]:
    """Add `other`'s content, except its names, to `page`. Return the new keys of conflicting fields."""
    _check_reference_conflicts(page, other)
    newline = Encoding.read(page.to_bytes())[0].newline
    renamed = _move_fields(page, other, newline)
    numbers = _move_definitions(page, other)
    blocks = [_renumber_block(block, numbers, newline) for block in other.blocks]
    for heading, body in _sections(blocks):
        _move_section(page, other, heading, body, newline)
    for block in blocks:
        if block.kind == "definition" and block.citation is None:
            page.insert(len(page.blocks), block)
    return renamed


def _check_reference_conflicts(page: Document, other: Document) -> None:
    """Refuse if both pages define `[1]` or `[^1]` differently: only one definition would take effect."""

    def references(document: Document) -> dict[str, str]:
        text = (block.raw for block in document.blocks if block.kind == "text")
        return {fold(match[1]): raw.strip() for raw in text if (match := _REFERENCE.match(raw))}

    ours = references(page)
    for label, definition in references(other).items():
        if ours.get(label, definition) != definition:
            raise FormatError(
                f"{other.path} and {page.path} both define [{label}]. Rename one of the two, then try again."
            )


def _move_fields(page: Document, other: Document, newline: str) -> list[str]:
    lines = [_LINE_END.sub(newline, line) for line in split_lines(other.front.raw)]
    remaining, renamed = dict(enumerate(lines, 1)), []
    for key, value in other.front.fields.items():
        existing = page.front.fields.get(key)
        if key in _NAME_FIELDS or existing == value or (key == "type" and existing):
            continue
        if key in _DATE_FIELDS and isinstance(existing, str) and isinstance(value, str):
            page.set_field(key, _DATE_FIELDS[key](existing, value))
            continue
        entry, name = "".join(remaining.pop(number, "") for number in other.front.lines_of(key)), key
        while name in page.front.fields:
            name += "-merged"
        entry = re.sub(re.escape(key), r"\g<0>" + name.removeprefix(key), entry, count=1, flags=re.IGNORECASE)
        page.copy_field(Document(other.path, f"---{newline}{entry}---{newline}".encode()), name)
        if page.front.fields.get(name) != value:
            raise FormatError(
                f"{other.path}: the field `{key}` cannot be moved. Write it as one `key: value` line."
            )
        renamed += [name] if name != key else []
    if comments := [line.lstrip() for line in remaining.values() if line.lstrip().startswith("#")]:
        if not page.front.raw:
            page.set_field("title", page.title)
        *fields, closing = split_lines(page.front.raw)
        page.front = FrontMatter.parse("".join((*fields, *comments, closing)))
    return renamed


def _move_definitions(page: Document, other: Document) -> dict[int, int]:
    """Map `other`'s citation labels to labels in `page`. An undefined label must stay undefined."""
    cited = sorted((label, citation) for label, citation in other.definitions().items() if citation)
    numbers = {label: page.label_for(citation) for label, citation in cited}
    rest = {label for block in other.blocks for label in block.labels}.difference(numbers)
    return numbers | dict(zip(sorted(rest), count(page.unused_label())))


def _renumber_block(block: Block, numbers: Mapping[int, int], newline: str) -> Block:
    labels = tuple(numbers[label] for label in block.labels)

    def renumbered(source: str) -> str:
        """Renumber the leading citations; any later ones are inside the claim's code."""
        remaining = iter(labels)
        return markup.replace(
            source, "cite", lambda match: f"{match[0][:6]}{next(remaining, match['label'])}]"
        )

    raw = _LINE_END.sub(newline, renumbered(block.raw)).removesuffix(newline) + newline
    return replace(block, raw=raw, prose=renumbered(block.prose), labels=labels, line=0)


def _sections(blocks: Sequence[Block]) -> Iterator[tuple[Block | None, list[Block]]]:
    """Yield each outermost heading with the blocks under it, except citation definitions."""
    heading: Block | None = None
    body: list[Block] = []
    for block in blocks:
        if block.level > 1 and (heading is None or block.level <= heading.level):
            yield heading, body
            heading, body = block, []
        elif block.kind != "definition":
            body.append(block)
    yield heading, body


def _move_section(
    page: Document, other: Document, heading: Block | None, body: list[Block], newline: str
) -> None:
    name = markup.plain(heading.prose) if heading else None
    listed = {block.raw.strip() for section, block in page.blocks_with_sections() if section == name}
    body = [block for block in body if not (block.kind == "links" and block.raw.strip() in listed)]
    size = len(page.blocks)
    index = page.end_of(name)
    if heading and len(page.blocks) > size:
        # The section is new to this page, so use the original heading as written.
        index -= 1
        del page.blocks[index]
        body.insert(0, heading)
    elif heading and markup.unescape(heading.prose) != name:
        body.insert(0, heading)
    non_blank = [place for place, block in enumerate(body) if block.kind != "blank"]
    if non_blank and not _insert(page, index, body[non_blank[0] : non_blank[-1] + 1], newline):
        raise FormatError(
            f"{other.path}: the text {f'under {name!r}' if name else 'at its start'} would read differently "
            f"in {page.path}. Close any open code fence or HTML in the two, then try again."
        )


def _insert(page: Document, index: int, run: list[Block], newline: str) -> bool:
    """Insert the blocks with the least spacing that leaves every block parsing as before."""
    head, tail = page.blocks[:index], page.blocks[index:]
    blank, spacer = Block("blank", newline), Block("spacer", SPACER + newline)
    joins = bool(head) and (head[-1].kind == "blank" or _continues(head[-1], run[0]))
    lead = [] if joins else [blank]
    trail = [blank] if tail and tail[0].kind != "blank" else []
    for before, after in product((lead, [blank, spacer, blank]), (trail, [blank, spacer, *trail])):
        page.blocks = [*head, *before, *run, *after, *tail]
        reparsed = Document(page.path, page.to_bytes())
        if not reparsed.problems and blocks.same_structure(page.blocks, reparsed.blocks):
            return True
    page.blocks = [*head, *tail]
    return False


def _continues(last: Block, first: Block) -> bool:
    return first.prefix == "- " and (last.kind == "heading" or last.prefix == "- ")
