"""Aliases, renames and merges of pages.

`alias_page`, `rename_page` and `merge_pages` change a tree, and take pages by path. One that raises may
have changed part of it. `alias`, `rename` and `merge` make each one commit.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from brain.errors import Finding, NotFoundError, RefusedError, UsageError
from brain.formats import layout, markup
from brain.formats.document import Document
from brain.gate import evidence
from brain.gate.check import sort_findings
from brain.gate.edits import Edit, WritePolicy
from brain.ops.pages import duplicates, naming, relinking
from brain.ops.pages.absorbing import absorb
from brain.progress import Progress
from brain.results import PageChanged, Skipped
from brain.store.git import Git
from brain.store.history import Message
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

    return _land(git, "alias", change, progress)


def rename(git: Git, page: str, title: str, progress: Progress) -> PageChanged:
    def change(tree: Tree) -> tuple[PageChanged, str]:
        path = naming.find(tree, page)
        result = rename_page(tree, path, title)
        return result, f"Rename {path} to {result.title}"

    return _land(git, "rename", change, progress)


def merge(git: Git, page: str, into: str, progress: Progress) -> PageChanged:
    def change(tree: Tree) -> tuple[PageChanged, str]:
        path, other = naming.find(tree, page), naming.find(tree, into)
        return merge_pages(tree, path, other), f"Merge {path} into {other}"

    return _land(git, "merge", change, progress)


def _land(
    git: Git, operation: str, change: Callable[[Tree], tuple[PageChanged, str]], progress: Progress
) -> PageChanged:
    # The words are not new, and the owner asked for their own text to move.
    mandate = WritePolicy(
        operation, lambda path: layout.holds_claims(path) or path == layout.DELETIONS, restoring=True
    )
    with open_writer(git, progress) as writer:
        result, subject = change(writer.tree)
        if findings := [
            *normalize_and_check(writer.tree, mandate, progress),
            *_lost_or_ungrounded(writer.tree, result.path),
        ]:
            raise RefusedError(sort_findings(findings))
        return replace(result, commit=writer.commit(mandate, Message(subject)))


def _lost_or_ungrounded(tree: Tree, page: str) -> Iterator[Finding]:
    """What the gate does not ask of old words: that no claim vanishes, or loses its grounding."""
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
    """Add aliases, or remove them. A link that went by a removed one is pointed at the file."""
    page = naming.opened(tree, path)
    if not names:
        raise UsageError("Give at least one name.")
    if not remove:
        naming.add_aliases(page, [naming.new_name(tree, path, name) for name in names])
        tree.write(path, page.to_bytes())
        return PageChanged(path=path, title=page.title, aliases=page.aliases)
    if unknown := naming.without(names, page.aliases):
        known = ", ".join(page.aliases) or "none"
        raise NotFoundError(f"{unknown[0]!r} is not an alias of {path}. It has: {known}.")
    links = relinking.inbound(tree, page)
    naming.set_aliases(page, naming.without(page.aliases, names))
    return _save_and_relink(tree, links, page)


def rename_page(tree: Tree, path: str, title: str) -> PageChanged:
    """Give a page a new title and the file to match. Its old names become aliases."""
    old = naming.opened(tree, path)
    title = naming.new_name(tree, path, title)
    links, names = relinking.inbound(tree, old), naming.old_names(tree, old)
    page = Document(naming.path_for(tree, old, title), old.to_bytes())
    if page.front.text("title") != title:
        page.set_field("title", title)
    naming.set_aliases(page, naming.without(page.aliases, [title]))
    naming.add_aliases(page, names if page.path != path else [old.title])
    return _save_and_relink(tree, links, page)


def merge_pages(tree: Tree, path: str, into: str) -> PageChanged:
    """Move all of one page into another, which gains its names."""
    if path == into:
        raise UsageError(f"Both names mean {path}, so there is nothing to merge.")
    old, page = naming.opened(tree, path), naming.opened(tree, into)
    links, names = relinking.inbound(tree, old), naming.old_names(tree, old)
    twins = duplicates.twins(tree, old, page)
    moved = relinking.as_seen_from(tree, old, into)
    shared = [claim for claim in old.claims() if page.claim(claim.id or "")]
    for claim in shared:
        moved.remove(claim.id or "")
        page.replace((page.claim(claim.id or "") or claim).united(claim))
    notices = [
        Skipped(path=into, reason=f"Both pages had this field; the other's value is kept as `{key}`.")
        for key in absorb(page, moved)
    ]
    naming.add_aliases(page, names)
    result = _save_and_relink(tree, links, page)
    closed = tuple(duplicates.merge_claims(tree, *pair) for pair in twins)
    paired = {claim_id for pair in twins for claim_id in pair}
    for claim in moved.claims():
        if claim.id not in paired:
            notices += _keep_subject(tree, claim.id or "", old.title, into)
    return replace(result, merged=closed, notices=(*result.notices, *notices))


def _save_and_relink(tree: Tree, links: relinking.Inbound, page: Document) -> PageChanged:
    """Save the page in place of the one that the links meant, and bring them along."""
    tree.write(links.page, None)
    tree.write(page.path, page.to_bytes())
    rewritten, unparsed = relinking.redirect(tree, links, page.path)
    page = naming.opened(tree, page.path)
    if page.path != links.page:
        naming.carry_removals(tree, links.page, page)
        # Links that could not be rewritten go on working by alias, even those that spell a path.
        stranded = ((target, file) for file in unparsed for target in sorted(links.readings[file]))
        naming.add_aliases(
            page, [target for target, file in stranded if not pages.resolve(tree, target, file)]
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


def _keep_subject(tree: Tree, claim_id: str, title: str, path: str) -> list[Skipped]:
    """A leading pronoun means the page's subject, so a claim that changes pages names its own."""
    held = claims.get(tree, claim_id)
    assert held
    claim = held.claim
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
        # A name in place of `they` or `she'd` would not agree with what follows.
        opening = f"{word} ({name})"
    claims.update(tree, replace(claim, text=opening + claim.text[pronoun.end() :]))
    return []
