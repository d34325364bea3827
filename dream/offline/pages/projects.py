"""A project's page: what lasts, from its notes, and how the work stands, from its newest summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from brain.formats import layout
from brain.wiki import pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording
from dream.offline.pages import choosing, composing, history, linking
from dream.offline.pages.standing import OPEN_WORK, RECENT_WORK, Standing, standing
from dream.offline.reading import describes, project_name, themes

_SESSIONS_READ = 24
_MOST_RECENT = 8
_MOST_OPEN = 6
_SESSIONS_OPEN = 5


@dataclass(frozen=True, slots=True)
class _Work:
    """The lines of one session's summary."""

    asked: list[Held]
    outcomes: list[Held]
    changed: list[Held]
    left_open: list[Held]

    @classmethod
    def of(cls, tree: Tree, transcript: str) -> "_Work":
        lines = recalling.current(tree, recalling.ids_in(tree, layout.summary_of(transcript)))
        labels = (wording.ASKED, wording.OUTCOME, wording.CHANGED, wording.LEFT_OPEN)
        return cls(*([held for held in lines if held.claim.text.startswith(label)] for label in labels))

    @property
    def done(self) -> list[Held]:
        return self.outcomes or ([*self.asked, *self.changed[:1]] if self.changed else [])

    def settles(self, item: Held) -> bool:
        """Whether the session came to an outcome on most of what an earlier one left open."""
        said = (_themes(held) for held in (*self.asked, *self.outcomes)) if self.outcomes else ()
        wanted = _themes(item)
        return 2 * len(wanted & frozenset().union(*said)) >= max(len(wanted), 1)


def update_project(tree: Tree, project: str, new: Sequence[Held], past: Sequence[Held]) -> None:
    path = pages.of_project(tree, project)
    page = composing.open_page(tree, path, pages.new_page(tree, project_name(project), "project", project))
    if page is None:
        return
    history.record(tree, page, past)
    works = [_Work.of(tree, each) for each in recalling.latest_sessions(tree, project, _SESSIONS_READ)]
    noted = [
        held
        for held in recalling.current(tree, recalling.of_project(tree, project))
        if held.claim.project == project
    ]
    state = [*list(_still_open(works))[:_MOST_OPEN], *_recent(works)[:_MOST_RECENT]]
    offered = composing.candidates(tree, page, (*state, *noted, *new))
    ranked = [standing(tree, held, in_project=True) for held in offered]
    room = composing.room(tree, page)
    told = [each for each in ranked if each.held in state][: room // 2]
    known = [each for each in ranked if each.section not in (OPEN_WORK, RECENT_WORK)]
    descriptions = [each for each in known if _describes(each.held)]
    lead = min(descriptions, key=_authority, default=None) if room else None
    fixed = [lead, *told] if lead else told
    # An assistant describes a project afresh in every session.
    spent = [each for each in descriptions if each is lead or each.held.claim.kind == "lesson"]
    lasting = choosing.best([each for each in known if each not in spent], room - len(fixed))
    if path or _earns_a_page(works, lasting, len(fixed)):
        composing.compose(tree, page, [*lasting, *fixed], lead=lead)
        if path is None:
            linking.relate(tree, pages.of_project(tree, project), pages.of_owner(tree))


def _describes(held: Held) -> bool:
    claim = held.claim
    return any(describes(each.quote, claim.project, as_caption=True) for each in claim.citations[:1])


def _authority(each: Standing) -> tuple[bool, tuple[float, str, int]]:
    """A person's description comes before what an assistant made of the project, and then the earliest."""
    return each.held.claim.kind == "lesson", each.order


def _recent(works: Sequence[_Work]) -> list[Held]:
    """The latest piece of work in full, and of earlier ones what came of them."""
    done = [work for work in works if work.done]
    in_full = [held for work in done[:1] for held in (*work.asked, *work.changed[:1], *work.outcomes)]
    return [*in_full, *(held for work in done[1:] for held in work.done)]


def _still_open(works: Sequence[_Work]) -> Iterator[Held]:
    """A mere question between two pieces of work neither ends nor ages what was left open."""
    working = [work for work in works if work.done or work.left_open][:_SESSIONS_OPEN]
    said: set[frozenset[str]] = set()
    for index, work in enumerate(working):
        for item in work.left_open:
            if _themes(item) not in said and not any(later.settles(item) for later in working[:index]):
                said.add(_themes(item))
                yield item


def _earns_a_page(works: Sequence[_Work], lasting: Sequence[Standing], other_lines: int) -> bool:
    """One run of a build does not, nor one line of a summary.

    Something must have been learnt, files have changed, or work have recurred.
    """
    learnt = any(each.held.claim.kind != "procedure" or len(each.sessions) > 1 for each in lasting)
    worked = any(work.changed for work in works) or sum(bool(work.done) for work in works) > 1
    return learnt or (worked and len(lasting) + other_lines > 1)


def _themes(held: Held) -> frozenset[str]:
    return frozenset().union(*(themes(citation.quote) for citation in held.claim.citations))
