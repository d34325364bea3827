"""Dream's fourth phase: linked pages for people, for projects and for subjects that recur."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from brain.formats import layout
from brain.formats.session import Session
from brain.wiki.tree import Tree
from dream.offline import recalling
from dream.offline.attaching import Attached
from dream.offline.pages import composing, history, linking, people
from dream.offline.pages.projects import update_project
from dream.offline.pages.subjects import update_subjects
from dream.offline.reading import DRAFT_TOPIC

_MOST_IN_A_CIRCLE = 6


@dataclass(frozen=True, slots=True)
class Dreamt:
    """What one session brings to the wiki."""

    project: str | None
    speakers: tuple[str | None, ...]
    """Its users. One without a name is the owner."""
    attached: tuple[Attached, ...]

    @classmethod
    def of(cls, session: Session, attached: tuple[Attached, ...]) -> "Dreamt":
        speakers = dict.fromkeys(turn.speaker for turn in session.turns if turn.role == "user")
        return cls(session.project, tuple(speakers), attached)


def update_wiki(tree: Tree, dreamt: Sequence[Dreamt], touched: Sequence[str]) -> None:
    """`touched` are the ids of the claims that the Dream added or closed."""
    past = history.past(tree, touched)
    attached = [each for session in dreamt for each in session.attached if each.seen.topic != DRAFT_TOPIC]
    new = recalling.current(tree, (each.claim_id for each in attached))
    people.name_owner(tree)
    speakers = {speaker for session in dreamt for speaker in session.speakers if speaker}
    people.update_people(tree, new, past, speakers)
    for project in dict.fromkeys(session.project for session in dreamt if session.project):
        its_new, its_past = ([held for held in each if held.claim.project == project] for each in (new, past))
        update_project(tree, project, its_new, its_past)
    for circle in dict.fromkeys(session.speakers for session in dreamt):
        for first, second in combinations(circle if len(circle) <= _MOST_IN_A_CIRCLE else (), 2):
            linking.relate(tree, people.page_of(tree, first), people.page_of(tree, second))
    update_subjects(tree, (subject for each in attached for subject in each.seen.subjects), speakers)
    for stale in history.with_closed_openings(tree):
        if about := stale.front.text("project"):
            update_project(tree, about, (), ())
        else:
            people.update_people(tree, (), (), [stale.title])
    for path in sorted(filter(layout.is_page, tree.change)):
        composing.tidy(tree, path)
        if page := tree.document(path):
            linking.drop_links_to_holders(tree, page)
