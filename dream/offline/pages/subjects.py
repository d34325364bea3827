"""Pages for the names that recur, and links to them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from brain.formats.document import Document
from brain.formats.session import DOCUMENT
from brain.wiki import claims, pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording
from dream.offline.pages import choosing, composing, linking, people
from dream.offline.pages.standing import Standing, standing
from dream.offline.reading import DRAFT_TOPIC, Subject

_MOST_CLAIMS = 20
_SESSIONS_IF_SURE = 2
_SESSIONS_IF_UNSURE = 3


def update_subjects(tree: Tree, named: Iterable[Subject], speakers: set[str]) -> None:
    """Longest names first, so that `Ann Lee` takes her mentions before `Ann` can."""
    found: dict[str, list[Subject]] = {}
    for subject in named:
        found.setdefault(subject.name, []).append(subject)
    for name in sorted(found, key=lambda name: (-len(name), name)):
        paths = pages.for_subject(tree, name)
        nickname = any(speaker.startswith(name) for speaker in speakers)
        if len(paths) == 1 or not (paths or nickname):
            _subject(tree, name, found[name], next(iter(paths), None), speaks=name in speakers)


def _subject(tree: Tree, name: str, readings: list[Subject], path: str | None, *, speaks: bool) -> None:
    naming = _mentions(tree, name)
    if path is None and len(naming) < 2:
        return
    ranked = [standing(tree, held) for held in naming]
    readings = [*readings, *(s for each in ranked if each.seen for s in each.seen.subjects if s.name == name)]
    if path is None and not _recurs(readings, ranked):
        return
    blank = pages.new_page(tree, name, _page_type(readings))
    page = composing.open_page(tree, path, blank)
    if page and not speaks and not _has_its_own_words(tree, page):
        known = {each.held.id: each for each in ranked}
        offered = [
            known.get(held.id) or standing(tree, held) for held in composing.candidates(tree, page, naming)
        ]
        chosen = choosing.weightiest(offered, min(composing.room(tree, page), _MOST_CLAIMS))
        composing.compose(tree, page, chosen, sectioned=False)
    if (target := page.path if page else path) and pages.at(tree, target):
        _link(tree, name, target, naming)


def _mentions(tree: Tree, name: str) -> list[Held]:
    """The engine's current claims in notes that name the subject, whether or not they link it yet."""
    return [
        held
        for held in recalling.mentioning(tree, name)
        if wording.topic_of(held) not in (None, DRAFT_TOPIC)
        and linking.names(held.claim, name)
        and not wording.leaves_out(held.claim, name)
    ]


def _recurs(readings: Sequence[Subject], ranked: Sequence[Standing]) -> bool:
    """A page needs more than one thing to say, from more than one session."""
    telling = [each for each in ranked if each.weight >= choosing.SELF_CONTAINED]
    needed = _SESSIONS_IF_SURE if any(each.sure for each in readings) else _SESSIONS_IF_UNSURE
    return len(telling) > 1 and len({path for each in telling for path in each.sessions}) >= needed


def _page_type(readings: Sequence[Subject]) -> str:
    kinds = Counter(each.kind for each in readings if each.kind != "unknown")
    return "concept" if kinds and kinds["tool"] * 2 > kinds.total() else "entity"


def _has_its_own_words(tree: Tree, page: Document) -> bool:
    """A speaker's or a project's page is chosen from what was said there, not from every mention."""
    speakers = {wording.speaker_of(claim) for claim in page.claims()} - {DOCUMENT} | {None}
    theirs = any(people.page_of(tree, speaker) == page.path for speaker in speakers)
    return theirs or bool(page.front.text("project"))


def _link(tree: Tree, name: str, path: str, naming: Sequence[Held]) -> None:
    """A claim's copies share their words, so one that is on the subject's page cannot link to it."""
    link = pages.link_to(tree, path, name)
    # `[[heroku]]` reads as its page's title, and "git push Heroku" would be a misquotation.
    reads_alike = pages.plain(tree, link) == name
    for held in recalling.current(tree, (each.id for each in naming)):
        if path in held.files:
            linking.relate_holders(tree, path, held)
        elif reads_alike and (claim := linking.linked(held.claim, name, link)) != held.claim:
            claims.update(tree, claim)
    for project, speaker in dict.fromkeys(
        (held.claim.project, wording.speaker_of(held.claim)) for held in naming
    ):
        if speaker != DOCUMENT:
            other = pages.of_project(tree, project) if project else people.page_of(tree, speaker)
            linking.relate(tree, path, other)
