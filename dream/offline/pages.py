"""Copying statements from notes to the pages of those who made them, and of their projects.

Only the engine's own claims are added or taken away, and what leaves a page stays in its note.
"""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.document import HISTORY, Document
from brain.gate import evidence
from brain.store.history import hand_written_lines
from brain.text.words import words
from brain.wiki import claims, pages
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections, update_history_sections
from dream.offline.sayings import REMEMBERED, Saying
from dream.record.page import project_page

# In the order in which they get the room on a page. An event does not last, so it stays in its note.
_SECTIONS = {
    "rule": "Standing instructions",
    "self": "About",
    REMEMBERED: "Remembered",
    "memo": "Remembered",
    "tool": "Tools",
    "taste": "Likes and dislikes",
}


def update_pages(tree: Tree, sayings: Sequence[Saying]) -> None:
    subjects: defaultdict[tuple[str | None, str | None], list[Saying]] = defaultdict(list)
    for saying in (saying for saying in sayings if saying.sort in _SECTIONS):
        project = saying.claim.project
        subjects[project, None if project else saying.speaker].append(saying)
    for (project, speaker), said in subjects.items():
        page = project_page(tree, project) if project else _personal_page(tree, speaker, said)
        if page and _is_open(tree, page):
            # A page that is too oddly laid out to edit stays as it is.
            with contextlib.suppress(FormatError), page.editing():
                _compose(tree, page, said)
    update_history_sections(tree, closed_too=True)


def _personal_page(tree: Tree, speaker: str | None, said: Sequence[Saying]) -> Document | None:
    path = next(iter(pages.for_subject(tree, speaker)), None) if speaker else pages.of_owner(tree)
    if path:
        page = tree.document(path)
        if page and not speaker:
            _name_owner(tree, page)
        return page
    # Until the owner gives their name, a named user may well be them. After that, one visit earns no page.
    if speaker and tree.policy.owner and len({c.path for s in said for c in s.claim.citations}) < 2:
        return None
    unnamed = pages.new_page(tree, pages.UNNAMED_OWNER)
    name = speaker or (tree.policy.owner if not _was_deleted(tree, unnamed) else None)
    return pages.new_page(tree, name) if name else unnamed


def _name_owner(tree: Tree, page: Document) -> None:
    """Give the page of an owner who had no name the one that they have since set. Its file stays."""
    owner = tree.policy.owner
    if page.problems or page.title != pages.UNNAMED_OWNER or owner in ("", page.title):
        return
    if not hand_written_lines(tree.git, tree.commit, page.path).intersection(page.front.lines_of("title")):
        page.set_field("title", owner)
        page.set_field("aliases", [*page.aliases, pages.UNNAMED_OWNER])
        tree.save(page)


def _was_deleted(tree: Tree, page: Document) -> bool:
    return tree.read(page.path) is None and any(entry.file == page.path for entry in tree.deletions)


def _is_open(tree: Tree, page: Document) -> bool:
    """A page that a person deleted stays deleted, and one that they dropped in is not added to."""
    filed = page.path.startswith(tuple(f"knowledge/{folder}/" for folder in layout.PAGE_FOLDERS.values()))
    brains = filed or page.front.text("type") in layout.PAGE_FOLDERS or bool(page.claims())
    return brains and not page.problems and not _was_deleted(tree, page)


def _compose(tree: Tree, page: Document, said: Sequence[Saying]) -> None:
    present = {claim.id for claim in page.claims()}
    wanted, told = [], set()
    # What a person deleted from the page stays off it, though it is said again.
    deleted = {_gist(saying) for saying in said if claims.is_deleted_from(tree, saying.held.id, page.path)}
    for saying in sorted(said, key=_precedence, reverse=True):
        claim_id = saying.held.id
        if not saying.claim.closed and _gist(saying) in told:
            continue
        if claim_id in present or (_gist(saying) not in deleted and _may_add(tree, saying)):
            wanted.append(saying)
            told.add(_gist(saying))
    own = present & {saying.held.id for saying in said}
    chosen = wanted[: max(tree.policy.page_claims - len(present - own), 0)]
    # One leaves for each that comes, so the page never shrinks by more than the gate allows.
    added = [s for s in chosen if s.held.id not in present and not evidence.faults(tree, s.claim, page.path)]
    for leaving in sorted(own - {saying.held.id for saying in chosen}, key=str)[: len(added)]:
        page.remove(leaving or "")
    for saying in sorted(added, key=lambda saying: saying.order):
        page.add(saying.claim, HISTORY if saying.claim.closed else _SECTIONS[saying.sort])
    if added:
        drop_empty_sections(tree, page)
        tree.save(page)


def _precedence(saying: Saying) -> tuple[object, ...]:
    return not saying.claim.closed, -list(_SECTIONS).index(saying.sort), saying.order


def _gist(saying: Saying) -> object:
    """A page needs only the latest telling of a thing."""
    return saying.claim.facts or tuple(words(saying.claim.citations[0].quote))


def _may_add(tree: Tree, saying: Saying) -> bool:
    claim = saying.claim
    # What a model has read and left off its pages stays off them.
    replaced = saying.sort != REMEMBERED and not all(is_unread(tree, c.path) for c in claim.citations)
    is_news = not claim.closed or (bool(claim.by) and not claims.get(tree.base, saying.held.id))
    return is_news and not replaced


def is_unread(tree: Tree, transcript: str) -> bool:
    """Whether no model has read a session."""
    query = "SELECT engine FROM {db}.documents WHERE {seen} AND path = ?"
    return all(engine in (None, "offline") for (engine,) in tree.rows(query, layout.summary_of(transcript)))
