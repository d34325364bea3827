"""The offline engine: records each session's work, files its statements, and copies those to pages.

On a page, only this engine's own claims are added or removed. A claim that leaves a page stays in its note.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from brain.errors import Finding, FormatError
from brain.formats import layout
from brain.formats.document import HISTORY, Document
from brain.formats.scope import Audience
from brain.gate import evidence, form
from brain.logic.diagnostics import RuleError
from brain.progress import Progress, track
from brain.store.git import Git
from brain.store.history import hand_written_lines
from brain.text.words import words
from brain.truth.maintenance import reconcile_claims
from brain.wiki import claims, pages
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections, update_history_sections
from dream import record
from dream.backlog import BacklogFilter, PendingSession
from dream.engine_names import OFFLINE
from dream.offline import statements
from dream.offline.filing import file_statements
from dream.offline.statements import REMEMBERED, FiledStatement, close_reversed, reversed_claims
from dream.record.page import project_page
from dream.stage import Stage

_BATCH_SIZE = 300

# In order of priority when a page is full. Events are not listed: they stay in their notes.
_SECTIONS = {
    "rule": "Standing instructions",
    "self": "About",
    REMEMBERED: "Remembered",
    "memo": "Remembered",
    "tool": "Tools",
    "taste": "Likes and dislikes",
}


class OfflineEngine:
    name = OFFLINE

    def audiences_with_upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        """There is work if the last Dream found more to close than it was allowed."""
        return [None] if reversed_claims(tree, statements.filed_statements(tree)) else []

    def batch(
        self, tree: Tree, selection: BacklogFilter, backlog: Sequence[SessionInfo]
    ) -> list[PendingSession]:
        return [selection.pending(tree, info) for info in backlog[:_BATCH_SIZE]]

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
            for pending in track(stage.sessions, "Dreaming", progress):
                session, summary = tree.session(pending.path), tree.document(layout.summary_of(pending.path))
                if summary and summary.problems:
                    skipped += form.parse_errors(summary)
                elif session:
                    record.summarise(tree, session, pending.path)
                    file_statements(tree, session, pending.path)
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


def update_pages(tree: Tree, statements: Sequence[FiledStatement]) -> None:
    subjects: defaultdict[tuple[str | None, str | None], list[FiledStatement]] = defaultdict(list)
    for filed in (filed for filed in statements if filed.sort in _SECTIONS):
        project = filed.claim.project
        subjects[project, None if project else filed.speaker].append(filed)
    for (project, speaker), own_statements in subjects.items():
        page = project_page(tree, project) if project else _personal_page(tree, speaker, own_statements)
        if page and _is_editable(tree, page):
            # Leave a page alone if its layout cannot be edited safely.
            with contextlib.suppress(FormatError), page.editing():
                _fill_page(tree, page, own_statements)
    update_history_sections(tree, move_closed=True)


def _personal_page(
    tree: Tree, speaker: str | None, own_statements: Sequence[FiledStatement]
) -> Document | None:
    path = next(iter(pages.for_subject(tree, speaker)), None) if speaker else pages.of_owner(tree)
    if path:
        page = tree.document(path)
        if page and not speaker:
            _name_owner(tree, page)
        return page
    # Until the owner's name is set, a named user may be the owner. After that, a page needs two sessions.
    if (
        speaker
        and tree.policy.owner
        and len({citation.path for filed in own_statements for citation in filed.claim.citations}) < 2
    ):
        return None
    unnamed = pages.new_page(tree, pages.UNNAMED_OWNER)
    name = speaker or (tree.policy.owner if not _was_deleted(tree, unnamed) else None)
    return pages.new_page(tree, name) if name else unnamed


def _name_owner(tree: Tree, page: Document) -> None:
    """Retitle the unnamed owner's page once the owner has set a name. The file keeps its path."""
    owner = tree.policy.owner
    if page.problems or page.title != pages.UNNAMED_OWNER or owner in ("", page.title):
        return
    if not hand_written_lines(tree.git, tree.commit, page.path).intersection(page.front.lines_of("title")):
        page.set_field("title", owner)
        page.set_field("aliases", [*page.aliases, pages.UNNAMED_OWNER])
        tree.save(page)


def _was_deleted(tree: Tree, page: Document) -> bool:
    return tree.read(page.path) is None and any(entry.file == page.path for entry in tree.deletions)


def _is_editable(tree: Tree, page: Document) -> bool:
    """False for a page that a person deleted, or one that they added and Brain does not manage."""
    in_page_folder = page.path.startswith(
        tuple(f"knowledge/{folder}/" for folder in layout.PAGE_FOLDERS.values())
    )
    is_managed = in_page_folder or page.front.text("type") in layout.PAGE_FOLDERS or bool(page.claims())
    return is_managed and not page.problems and not _was_deleted(tree, page)


def _fill_page(tree: Tree, page: Document, own_statements: Sequence[FiledStatement]) -> None:
    present = {claim.id for claim in page.claims()}
    wanted, seen = [], set()
    # A statement that a person deleted from the page stays off it, even if it is said again.
    deleted = {
        _repeat_key(filed)
        for filed in own_statements
        if claims.is_deleted_from(tree, filed.stored.id, page.path)
    }
    for filed in sorted(own_statements, key=_precedence, reverse=True):
        claim_id = filed.stored.id
        if not filed.claim.closed and _repeat_key(filed) in seen:
            continue
        if claim_id in present or (_repeat_key(filed) not in deleted and _may_add(tree, filed)):
            wanted.append(filed)
            seen.add(_repeat_key(filed))
    own = present & {filed.stored.id for filed in own_statements}
    chosen = wanted[: max(tree.policy.page_claims - len(present - own), 0)]
    # Remove at most one claim for each one added, so the page never shrinks more than the gate allows.
    added = [
        new
        for new in chosen
        if new.stored.id not in present and not evidence.faults(tree, new.claim, page.path)
    ]
    for leaving in sorted(own - {filed.stored.id for filed in chosen}, key=str)[: len(added)]:
        page.remove(leaving or "")
    for filed in sorted(added, key=lambda filed: filed.order):
        page.add(filed.claim, HISTORY if filed.claim.closed else _SECTIONS[filed.sort])
    if added:
        drop_empty_sections(tree, page)
        tree.save(page)


def _precedence(filed: FiledStatement) -> tuple[object, ...]:
    return not filed.claim.closed, -list(_SECTIONS).index(filed.sort), filed.order


def _repeat_key(filed: FiledStatement) -> object:
    """A key shared by repeats of a statement. A page shows only the latest."""
    return filed.claim.facts or tuple(words(filed.claim.citations[0].quote))


def _may_add(tree: Tree, filed: FiledStatement) -> bool:
    claim = filed.claim
    # Do not add a quote from a session that a model has read: the model chose to leave it off.
    replaced = filed.sort != REMEMBERED and not all(
        is_unread_by_model(tree, citation.path) for citation in claim.citations
    )
    is_news = not claim.closed or (bool(claim.by) and not claims.get(tree.base, filed.stored.id))
    return is_news and not replaced


def is_unread_by_model(tree: Tree, transcript: str) -> bool:
    """Whether no model has read the session."""
    query = "SELECT engine FROM {db}.documents WHERE {seen} AND path = ?"
    return all(engine in (None, "offline") for (engine,) in tree.rows(query, layout.summary_of(transcript)))
