"""Which of a project's to-dos and plans a user has since said are done."""

from collections.abc import Iterator

from brain.formats import layout
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording
from dream.offline.reading import Task, finished, is_meant, wanted
from dream.offline.sayings import Saying, saying_of, tellings_of

_SESSIONS_READ = 60


def finishings(tree: Tree, project: str) -> Iterator[tuple[Held, Saying]]:
    """Each open item, with each later report that it is done."""
    noted = recalling.current(tree, recalling.of_project(tree, project))
    noted = [held for held in noted if held.claim.project == project and held.claim.citations]
    reports = [said for held in noted if (said := _report(tree, held))]
    if not reports:
        return
    items = [*_left_open(tree, project), *(held for held in noted if held.claim.kind == "plan")]
    tasks = [(held, task) for held in items if (task := wanted(held.claim.citations[0].quote))]
    for held, task in tasks:
        # "The cleanup job" names a to-do only while there is no other cleanup job.
        alone = all(other.terms == task.terms for _, other in tasks if other.head == task.head)
        for report in reports:
            if _finishes(report, task, by_its_head=alone):
                told = tellings_of(tree, held.claim)
                if told and all(report.tellings[0].follows(each) for each in told):
                    yield held, report


def _report(tree: Tree, held: Held) -> Saying | None:
    cited = held.claim.citations[0]
    session = tree.session(cited.path) if finished(cited.quote) else None
    return saying_of(tree, held) if session and is_meant(session, cited) else None


def _finishes(report: Saying, task: Task, *, by_its_head: bool) -> bool:
    done = finished(report.held.claim.citations[0].quote)
    return any(each.finishes(task, by_its_head=by_its_head) for each in done)


def _left_open(tree: Tree, project: str) -> Iterator[Held]:
    for transcript in recalling.latest_sessions(tree, project, _SESSIONS_READ):
        lines = recalling.current(tree, recalling.ids_in(tree, layout.summary_of(transcript)))
        yield from (
            each for each in lines if each.claim.text.startswith(wording.LEFT_OPEN) and each.claim.citations
        )
