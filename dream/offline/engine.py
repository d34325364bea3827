"""The offline engine's steps: record each session's work, file its statements, and update pages."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.formats.scope import Audience
from brain.gate import form
from brain.logic.diagnostics import RuleError
from brain.progress import Progress, track
from brain.store.git import Git
from brain.truth.maintenance import reconcile_claims
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream import record
from dream.backlog import BacklogFilter, PendingSession
from dream.engine_names import OFFLINE
from dream.offline import statements
from dream.offline.filing import file_statements
from dream.offline.pages import update_pages
from dream.offline.statements import close_reversed, reversed_claims
from dream.stage import Stage

_BATCH_SIZE = 300


class OfflineEngine:
    name = OFFLINE

    def upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        """There is work if the last Dream found more to close than it was allowed."""
        return [None] if reversed_claims(tree, statements.filed_statements(tree)) else []

    def batch(self, tree: Tree, scope: BacklogFilter, backlog: Sequence[SessionInfo]) -> list[PendingSession]:
        return [scope.waiting(tree, info) for info in backlog[:_BATCH_SIZE]]

    def summarise(
        self, git: Git, batch: Sequence[PendingSession], progress: Progress
    ) -> Mapping[str, Exception]:
        return {}

    def begin(self, tree: Tree, batch: Sequence[PendingSession]) -> Stage:
        return Stage.begin(tree, OFFLINE, batch)

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        skipped: list[Finding] = []
        projects = set()
        with Tree.at_head(git, progress) as tree:
            for waiting in track(stage.sessions, "Dreaming", progress):
                session, summary = tree.session(waiting.path), tree.document(layout.summary_of(waiting.path))
                if summary and summary.problems:
                    skipped += form.parse_errors(summary)
                elif session:
                    record.summarise(tree, session, waiting.path)
                    file_statements(tree, session, waiting.path)
                    projects.add(session.project)
            update_wiki(tree, projects)
            stage.base = tree.commit
            stage.put(tree.change)
        return skipped


def update_wiki(tree: Tree, projects: Iterable[str | None]) -> None:
    """Close reversed and superseded statements, then update the pages."""
    close_reversed(tree, statements.filed_statements(tree))
    # The gate and `lint` report rules that do not compile.
    with contextlib.suppress(RuleError):
        reconcile_claims(tree, everything=False)
    update_pages(tree, statements.filed_statements(tree))
    for project in sorted(filter(None, projects)):
        record.update_project_page(tree, project)
