"""Dream's fourth phase: linked pages for the owner, for projects and for subjects that recur."""

import re
from collections.abc import Iterable, Sequence

from brain.formats import layout, markup
from brain.formats.document import RELATED, Document
from brain.text.words import stems
from brain.wiki import claims, pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import subjects, wording
from dream.offline.attaching import Attached
from dream.offline.composing import compose

_MOST_RELATED = 12
_SAID_READ = 80


def update_wiki(tree: Tree, attached: Sequence[Attached], outcomes: dict[str, list[str]]) -> None:
    """`outcomes` has, for each project, the ids of its sessions' new outcomes."""
    by_speaker: dict[str | None, list[str]] = {}
    by_project = {project: list(ids) for project, ids in outcomes.items()}
    for each in attached:
        if each.project:
            by_project.setdefault(each.project, []).append(each.claim_id)
        if each.from_user and (not each.project or each.seen.kind == "preference"):
            by_speaker.setdefault(None if _is_owner(tree, each.speaker) else each.speaker, []).append(
                each.claim_id
            )
    for speaker, ids in by_speaker.items():
        _person(tree, speaker, _held(tree, ids))
    for project, ids in by_project.items():
        _offer(
            tree,
            pages.of_project(tree, project),
            _project_page(tree, project),
            _held(tree, ids),
            sectioned=True,
        )
    for mentioned in subjects.gather(subject for each in attached for subject in each.seen.subjects):
        _subject(tree, mentioned, speakers={speaker for speaker in by_speaker if speaker})


def _held(tree: Tree, ids: Iterable[str]) -> list[Held]:
    return [held for claim_id in dict.fromkeys(ids) if (held := claims.get(tree, claim_id))]


def _is_owner(tree: Tree, speaker: str | None) -> bool:
    if speaker is None or layout.name_key(speaker) == layout.name_key(tree.policy.owner):
        return True
    return pages.of_owner(tree) in pages.named(tree, speaker)


def _offer(tree: Tree, path: str | None, blank: Document, candidates: list[Held], *, sectioned: bool) -> None:
    """Compose the page at `path`, or else start the blank one. A page that was deleted stays deleted."""
    page = tree.document(path) if path else blank
    deleted = path is None and any(entry.file == blank.path for entry in tree.deletions)
    if page and not page.problems and not deleted:
        compose(tree, page, candidates, sectioned=sectioned)


def _person(tree: Tree, speaker: str | None, new: list[Held]) -> None:
    if speaker is None:
        path, title = pages.of_owner(tree), tree.policy.owner or pages.UNNAMED_OWNER
    else:
        path, title = next(iter(pages.for_subject(tree, speaker)), None), speaker
    if path is None and speaker:
        earlier = claims.with_terms(tree, stems(speaker), _SAID_READ)
        new += [
            held for held in earlier if wording.speaker_of(held.claim) == speaker and not held.claim.project
        ]
        # Until the owner gives their name, a named user may well be them.
        if tree.policy.owner and not subjects.recurs(subjects.Mentioned(speaker, True, "person"), new):
            return
    _offer(tree, path, pages.new_page(tree, title), new, sectioned=True)


def _project_page(tree: Tree, project: str) -> Document:
    title = re.split(r"[/\\]", project.rstrip("/\\"))[-1] or project
    return pages.new_page(tree, title, "project", project)


def _subject(tree: Tree, mentioned: subjects.Mentioned, speakers: set[str]) -> None:
    name = mentioned.name
    found = pages.for_subject(tree, name)
    nickname = any(speaker.startswith(name) for speaker in speakers)
    if len(found) > 1 or (not found and nickname):
        return
    naming = subjects.mentions(tree, name)
    if not found and not subjects.recurs(mentioned, naming):
        return
    blank = pages.new_page(tree, name, "concept" if mentioned.kind == "tool" else "entity")
    path = found[0] if found else blank.path
    page = tree.document(path)
    # A speaker's or a project's page is chosen from their own words, not from every mention of them.
    if page is None or not any(section not in (None, RELATED, "History") for section, _ in page.sectioned()):
        _offer(tree, found[0] if found else None, blank, naming, sectioned=False)
    if pages.at(tree, path) is None:
        return
    link = pages.link_to(tree, path, name)
    for held in _held(tree, (each.id for each in naming)):
        if (claim := subjects.linked(held.claim, name, link)) != held.claim:
            claims.update(tree, claim)
    for other in dict.fromkeys(filter(None, (_source_page(tree, held) for held in naming))):
        _relate(tree, path, other)
        _relate(tree, other, path)


def _source_page(tree: Tree, held: Held) -> str | None:
    """The page of the project in which a claim was made, or else of the person who made it."""
    if held.claim.project:
        return pages.of_project(tree, held.claim.project)
    speaker = wording.speaker_of(held.claim)
    return (
        pages.of_owner(tree)
        if _is_owner(tree, speaker)
        else next(iter(pages.named(tree, speaker or "")), None)
    )


def _relate(tree: Tree, path: str, other: str) -> None:
    page, info = tree.document(path), pages.at(tree, other)
    if page is None or info is None or page.problems or path == other:
        return
    listed = [link for block in page.blocks if block.kind == "links" for link in markup.links(block.prose)]
    if len(listed) < _MOST_RELATED and all(
        pages.resolve(tree, link.target, path) != other for link in listed
    ):
        page.add_link(pages.link_to(tree, other, info.title))
        tree.save(page)
