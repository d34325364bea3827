"""The offline engine's part of a Dream: summarise, attach, update the wiki."""

from collections.abc import Mapping, Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.formats.session import Session
from brain.gate import form
from brain.progress import Progress, track
from brain.store.git import Git
from brain.wiki import claims
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream.engines import OFFLINE
from dream.offline.attaching import attach, read_remembered, reattach
from dream.offline.corrections.closing import Closer
from dream.offline.corrections.superseding import supersede
from dream.offline.pages import history
from dream.offline.pages.updating import Dreamt, update_wiki
from dream.offline.reading import read
from dream.offline.summaries import summarise
from dream.orient import Scope, Waiting
from dream.staging.stage import Stage

_BATCH = 300


class OfflineEngine:
    name = OFFLINE

    def has_upkeep(self, tree: Tree) -> bool:
        """Whether a page opens with a claim that has closed."""
        return bool(history.with_closed_openings(tree))

    def batch(self, tree: Tree, scope: Scope, backlog: Sequence[SessionInfo]) -> list[Waiting]:
        """Oldest first: its cues close a statement when they come to the one that reverses it."""
        return [scope.waiting(tree, info) for info in backlog[:_BATCH]]

    def summarise(self, git: Git, batch: Sequence[Waiting], progress: Progress) -> Mapping[str, Exception]:
        return {}

    def begin(self, tree: Tree, batch: Sequence[Waiting]) -> Stage:
        return Stage.begin(tree, OFFLINE, batch)

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        with Tree.at_head(git, progress) as tree:
            obstacles = _fill(tree, stage.sessions, progress)
            stage.base = tree.commit
            stage.put(tree.change)
        return obstacles


def _fill(tree: Tree, batch: Sequence[Waiting], progress: Progress) -> list[Finding]:
    """Lay the batch's summaries, notes and pages over the tree. Gives why any session still waits."""
    dreamt = [Dreamt.of(session, attached) for session, attached in reattach(tree)]
    obstacles: list[Finding] = []
    remembered: list[str] = []
    closer = Closer(tree)
    closer.weigh(each.claim_id for session in dreamt for each in session.attached)
    for waiting in track(batch, "Dreaming", progress):
        session, summary = tree.session(waiting.path), tree.document(layout.summary_of(waiting.path))
        if summary and summary.problems:
            obstacles += form.problems(summary)
        elif session:
            remembered += read_remembered(tree, session, waiting.path)
            dreamt.append(_dream(tree, session, waiting))
            closer.weigh(each.claim_id for each in dreamt[-1].attached)
    closer.catch_up({each.project for each in dreamt if each.project})
    new = [each.claim_id for session in dreamt for each in session.attached] + closer.added
    supersede(tree, [*new, *remembered])
    update_wiki(tree, dreamt, [*new, *closer.closed])
    return obstacles


def _dream(tree: Tree, session: Session, waiting: Waiting) -> Dreamt:
    reading = read(session)
    unread = [each for each in reading.observations if each.turn > waiting.through]
    attached = tuple(attach(tree, session, waiting.path, unread))
    weightiest = sorted(
        (each for each in attached if each.seen.kind != "command"), key=lambda each: -each.seen.weight
    )
    kept = [held.claim for each in weightiest if (held := claims.get(tree, each.claim_id))]
    # A repeat is worded and dated for another session.
    highlights = [claim for claim in kept if not claim.closed and claim.citations[0].path == waiting.path]
    summarise(tree, session, waiting.path, reading, highlights)
    return Dreamt.of(session, attached)
