"""Pages for the owner and for others who speak, chosen from their own words."""

from collections.abc import Iterable, Sequence

from brain.formats import layout
from brain.formats.document import Document
from brain.store.history import persons_lines
from brain.wiki import pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, recalling, wording
from dream.offline.pages import choosing, composing, history
from dream.offline.pages.standing import Standing, standing


def update_people(tree: Tree, new: Sequence[Held], past: Sequence[Held], present: Iterable[str]) -> None:
    """Compose the page of each person who made one of the new claims, or of those just closed.

    So too for the owner, and those `present` in the sessions, if a retraction has left their page behind.
    """
    ended = _by_speaker(tree, past)
    guests = (each for each in sorted(present) if not _is_owner(tree, each))
    behind = [each for each in (None, *guests) if _is_behind(tree, each)]
    speakers: dict[str | None, list[Held]] = {speaker: [] for speaker in (*ended, *behind)}
    speakers |= _by_speaker(tree, new)
    earlier = _by_speaker(tree, recalling.current(tree, recalling.personal(tree))) if speakers else {}
    for speaker, said in speakers.items():
        _person(tree, speaker, [*earlier.get(speaker, ()), *said], ended.get(speaker, []))


def page_of(tree: Tree, speaker: str | None) -> str | None:
    if _is_owner(tree, speaker):
        return pages.of_owner(tree)
    return next(iter(pages.for_subject(tree, speaker or "")), None)


def name_owner(tree: Tree) -> None:
    """Give the page of an owner who had no name the one that they have since set. Its file stays."""
    path = pages.of_owner(tree) if tree.policy.owner else None
    page = tree.document(path) if path else None
    if page is None or page.problems or page.title != pages.UNNAMED_OWNER or page.title == tree.policy.owner:
        return
    if not persons_lines(tree.git, tree.commit, page.path).intersection(page.front.lines_of("title")):
        page.set_field("title", tree.policy.owner)
        page.set_field("aliases", [*page.aliases, pages.UNNAMED_OWNER])
        tree.save(page)


def _is_owner(tree: Tree, speaker: str | None) -> bool:
    if speaker is None or layout.name_key(speaker) == layout.name_key(tree.policy.owner):
        return True
    return pages.of_owner(tree) in pages.named(tree, speaker)


def _is_behind(tree: Tree, speaker: str | None) -> bool:
    path = page_of(tree, speaker)
    page = tree.parsed(path) if path else None
    return page is not None and history.is_behind(tree, page)


def _by_speaker(tree: Tree, found: Iterable[Held]) -> dict[str | None, list[Held]]:
    """The owner is None. Of what is said in a project, only a preference tells of the person."""
    by_name: dict[str | None, list[Held]] = {}
    for held in found:
        claim, speaker = held.claim, wording.speaker_of(held.claim)
        spoken = speaker not in wording.MACHINES and claim.kind not in ("procedure", "outcome")
        if spoken and (not claim.project or claim.kind == "preference"):
            by_name.setdefault(speaker, []).append(held)
    grouped: dict[str | None, list[Held]] = {}
    for name, said in by_name.items():
        grouped.setdefault(None if _is_owner(tree, name) else name, []).extend(said)
    return grouped


def _person(tree: Tree, speaker: str | None, said: list[Held], past: list[Held]) -> None:
    path = page_of(tree, speaker)
    if path is None and speaker:
        said = [*_by_speaker(tree, recalling.mentioning(tree, speaker)).get(speaker, ()), *said]
        # Until the owner gives their name, a named user may well be them.
        if tree.policy.owner and len({each.path for held in said for each in held.claim.citations}) < 2:
            return
    if page := composing.open_page(tree, path, _blank(tree, speaker)):
        history.record(tree, page, past)
        ranked = [standing(tree, held) for held in composing.candidates(tree, page, said)]
        chosen = choosing.best(ranked, composing.room(tree, page))
        own_words = {held.id for held in _by_speaker(tree, (each.held for each in chosen)).get(speaker, ())}
        composing.compose(
            tree, page, chosen, lead=_lead(each for each in chosen if each.held.id in own_words)
        )


def _lead(said: Iterable[Standing]) -> Standing | None:
    """The latest word on who someone is. Where they live opens the page only for want of more."""

    def relations(each: Standing) -> set[str]:
        return {facts.relation_of(fact) for fact in each.held.claim.facts if facts.is_single(fact)}

    def rank(each: Standing) -> tuple[bool, float, int]:
        return relations(each) != {"lives_in"}, each.last, len(each.held.claim.text)

    leads = (each for each in said if relations(each) or (each.seen and each.seen.introduces == "speaker"))
    return max(leads, key=rank, default=None)


def _blank(tree: Tree, speaker: str | None) -> Document:
    unnamed = pages.new_page(tree, pages.UNNAMED_OWNER)
    if speaker is None and (not tree.policy.owner or composing.was_deleted(tree, unnamed)):
        return unnamed
    return pages.new_page(tree, speaker or tree.policy.owner)
