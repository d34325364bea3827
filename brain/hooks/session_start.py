"""Build the text that an agent is given at the start of a conversation.

It is read from the catalog each time, with bounded queries, so it never shows a retracted claim and does not
slow down as the memory grows.
"""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.formats.scope import SHARED_NOTES, Audience
from brain.hooks.recent import last_conversations
from brain.hooks.trial import NOTICE
from brain.ops.audience import project_at
from brain.ops.context.compact_index import (
    ListedPage,
    head_lines,
    lines_that_fit,
    listed_pages,
    owner_page,
    page_lines,
    size_of,
)
from brain.ops.projects.identity import Projects
from brain.store import last_dream
from brain.store.catalog_reader import RowSource, StaleCatalogError, open_catalog
from brain.store.scope_filter import FILE
from brain.text.own_output import mark
from brain.text.words import clip

_MAX_BYTES = 9000
"""Within every host's limit, about 10,000, beyond which the host shows the model only a preview."""

_CLAIM_ID = re.compile(r" c:(\w+)$", re.MULTILINE)
_INDEX_BYTES = 1500
_LAST_LINE_BYTES = 80
_MAX_PAGES = 100
_MAX_NOTE_ROWS = 40
_MAX_PAGE_ROWS = 400
_BYTES_PER_PAGE = 200
_SESSIONS = "SELECT count(*) FROM {db}.sessions WHERE {seen} AND project IS ?"
_PREVIEWS = "SELECT path, id, role, text, stop, place FROM {db}.previews WHERE {seen} AND "
_PREFERENCES, _ABOUT, _PROMOTED = "The owner's preferences", "About the owner", "For all projects"
_POINTER, _MORE = "- More in ", "- … and more: search for it"
# A project's sections by role: the heading, and how many lines it gets before spare room is shared out.
_PROJECT_SECTIONS = {
    "preference": ("preferences and conventions", 10),
    "open": ("open work", 8),
    "command": ("commands", 8),
    "place": ("where the work happens", 3),
    "error": ("recurring errors", 4),
    "ruled-out": ("approaches ruled out", 8),
    "decision": ("decisions and lessons", 6),
    "other": ("facts", 6),
}
_GUIDE = (
    "Keep to the user's preferences unless they now say otherwise. Before you ask them to repeat something, "
    "or repeat work, search it with the `brain` MCP tools or command. `brain why ID` gives a line's evidence."
)


class _Preview(NamedTuple):
    """A row of the catalog's previews: one claim, or one line that a person wrote, clipped for display."""

    path: str
    id: str | None
    role: str
    text: str
    stop: float | None
    place: str


_Candidates = tuple[list[_Preview], str | None]
"""The previews that a section draws on, and the role that it selects from them."""


def start_context(
    root: Path,
    folder: str,
    session: str = "",
    on_rebuild: Callable[[], None] = lambda: None,
    *,
    index: bool = True,
) -> str:
    """The text for a conversation in `folder`, marked as Brain's own. `session` is the host's id for it.

    `on_rebuild` is called if the catalog is stale and must be updated first. With `index=False`, only the
    preferences are included: a trial must not make an agent break the owner's rules.
    """
    if not (root / layout.POLICY).is_file() or not (root / ".git").exists():
        raise NotFoundError(f"There is no memory at {root}. Make one with `brain init`.")
    owner = Policy.parse((root / layout.POLICY).read_bytes()).owner
    try:
        with open_catalog(root) as catalog:
            projects = Projects.read(root, catalog)
            project = project_at(projects, folder, root)
            builder = _StartContextBuilder(
                catalog.for_audience(Audience(project)), catalog, projects, root, owner
            )
            text = builder.build(project, session, index)
            catalog.require_unchanged(builder.sources)
            catalog.require_evidence(_CLAIM_ID.findall(text))
            return text
    except StaleCatalogError:
        on_rebuild()
    from brain.ops.snapshot import snapshot
    from brain.progress import silent
    from brain.store.git import Git
    from brain.store.transaction import recover
    from brain.wiki.scoped import scoped_to

    with Git(root) as git:
        recover(git)
        with snapshot(git, silent) as tree:
            projects = Projects.read(root, tree)
            project = project_at(projects, folder, root)
            builder = _StartContextBuilder(scoped_to(tree, Audience(project)), tree, projects, root, owner)
            return builder.build(project, session, index)


class _StartContextBuilder:
    def __init__(
        self, catalog: RowSource, unscoped: RowSource, projects: Projects, root: Path, owner: str
    ) -> None:
        """Lines come only from the scoped `catalog`. `unscoped` is used for counts and warnings."""
        self.sources = {layout.DELETIONS}
        """The files that the text came from, to be checked for uncommitted edits."""
        self._catalog, self._root, self._owner = catalog, root, owner
        self._unscoped, self._projects = unscoped, projects
        self._shown: set[str] = set()

    def build(self, project: str | None, session: str, with_index: bool) -> str:
        name = clip(layout.project_short_name(project), 60) if project else ""
        listed = listed_pages(self._catalog, self._owner)
        pages, counts = len(listed), self._unscoped.rows(_SESSIONS, project)
        sessions = sum(count for (count,) in counts)
        head = head_lines(self._root, clip(self._owner, 80), pages, sessions, scoped=True)
        head = lines_that_fit([*head, _GUIDE, *self._dream_warning()], _MAX_BYTES // 3)
        owners_page = owner_page(self._catalog, self._owner)
        # Check the owner's page even if none of it is in scope: an edit may have added a line that is.
        self.sources.update(filter(None, [owner_page(self._unscoped, self._owner)]))
        personal = self._page_previews(owners_page)
        shared, promoted = self._shared_previews()
        preferences = [*(preview for preview in personal if not preview.id), *shared, *personal]
        sections = {_PREFERENCES: self._take_lines(preferences, "preference", 15)}
        candidates: dict[str, _Candidates] = {
            _PREFERENCES: (preferences, "preference"),
            _ABOUT: (personal, None),
        }
        sections[_PROMOTED], candidates[_PROMOTED] = self._take_lines(promoted, None, 10), (promoted, None)
        page = self._project_page(project, name) if project else None
        # A project's folder may be named after the owner, whose page is not the project's.
        on_page = self._page_previews(None if page == owners_page else page)
        for role, (heading, limit) in _PROJECT_SECTIONS.items() if project else ():
            # Take open work and facts only from the page: notes do not say which still matter.
            from_notes = [] if role in ("other", "open") else self._newest_previews(role, project)
            if with_index or role == "preference":
                sections[f"{name}: {heading}"] = self._take_lines([*on_page, *from_notes], role, limit)
                candidates[f"{name}: {heading}"] = on_page, role
        room = _MAX_BYTES - size_of([mark(""), *head]) - _LAST_LINE_BYTES
        if not with_index:
            return mark("\n".join((*head, NOTICE, *_fit_round_robin(sections, room - size_of([NOTICE])))))
        recent = last_conversations(self._catalog, self._projects, self._root, project, session, self._shown)
        self.sources.update(recent.sources)
        sections["Last conversations"] = recent.lines
        sections[_ABOUT] = self._take_lines(personal, None, 8)
        remembered = [
            preview for origin in {project, None} for preview in self._newest_previews("remembered", origin)
        ]
        remembered.sort(key=lambda preview: (preview.place, preview.path), reverse=True)
        sections["Lately remembered"] = self._take_lines(remembered, None, 5)
        body_room = room - min(_INDEX_BYTES, pages * _BYTES_PER_PAGE)
        self._fill_spare_room(sections, candidates, body_room)
        body = _fit_round_robin(sections, body_room)
        index = page_lines(self._best_pages(listed), pages, room - size_of(body))
        return mark("\n".join((*head, *body, *(["\nPages:", *index] if index else []))))

    def _dream_warning(self) -> list[str]:
        """At most one line. The wording is fixed, since an error can quote a provider or a session."""
        if last_dream.last_failure(self._root):
            problem = "the last Dream failed"
        elif any(last_dream.overdue_sessions(self._unscoped, self._root)):
            problem = "Dream is overdue"
        elif last_dream.has_set_aside(self._unscoped, self._root):
            problem = "Dream set some sessions aside"
        else:
            return []
        return [f"This memory may be out of date: {problem}. The user can run `brain status` for the fix."]

    def _fill_spare_room(
        self, sections: dict[str, list[str]], candidates: dict[str, _Candidates], room: int
    ) -> None:
        """Extend the truncated sections, one line each in turn, until `room` bytes are used."""
        room -= sum(size_of([f"\n{heading}:", *lines, _MORE]) for heading, lines in sections.items() if lines)
        truncated = [heading for heading in candidates if any(map(_is_pointer, sections[heading][-1:]))]
        while truncated and room > 0:
            heading = truncated.pop(0)
            lines, (previews, role) = sections[heading], candidates[heading]
            extra = self._take_lines(previews, role, 1)
            if extra and (cost := size_of(extra) - size_of(lines[-1:])) <= room:
                room -= cost
                lines[-1:] = extra
                truncated += [heading] if _is_pointer(extra[-1]) else []

    def _shared_previews(self) -> tuple[list[_Preview], list[_Preview]]:
        """The preferences that apply in every project, and the other promoted claims, without duplicates."""
        query = "SELECT path, id, way FROM {db}.origins WHERE {seen} AND general = 1"
        by_key: dict[str, _Preview] = {}
        for path, claim_id, preference_key in sorted(
            self._catalog.rows(query + " AND id != ?", FILE), key=itemgetter(0, 1)
        ):
            for row in self._catalog.rows(_PREVIEWS + "path = ? AND id = ?", path, claim_id):
                if by_key.setdefault(preference_key or claim_id, _Preview(*row)).id != claim_id:
                    self._shown.add(claim_id)
        previews = sorted(by_key.values(), key=lambda preview: preview.place, reverse=True)
        promoted = [
            preview
            for preview in previews
            if preview.path.startswith(SHARED_NOTES) and preview.role != "preference"
        ]
        return [
            preview._replace(role="preference") for preview in previews if preview not in promoted
        ], promoted

    def _project_page(self, project: str, name: str) -> str | None:
        """The project's page, or else an unowned page of that name, such as `remember --subject` creates."""
        query = "SELECT path FROM {db}.documents WHERE {seen} AND project IS ? AND folder = 'knowledge'"
        by_path = "SELECT path FROM {db}.documents WHERE {seen} AND path = ? AND +project IS NULL"
        rows = self._catalog.rows(query, project) or [
            row for (path,) in self._pages_named(name) for row in self._catalog.rows(by_path, path)
        ]
        return min((path for (path,) in rows), default=None)

    def _pages_named(self, name: str) -> list[tuple[str]]:
        return self._catalog.rows(
            "SELECT path FROM {db}.names WHERE {seen} AND key = ?", layout.name_key(name)
        )

    def _page_previews(self, page: str | None) -> list[_Preview]:
        if page is None:
            return []
        self.sources.add(page)
        rows = self._catalog.rows(_PREVIEWS + "path = ? ORDER BY rowid LIMIT ?", page, _MAX_PAGE_ROWS)
        # A person's own lines first, then the newest, because a long section is cut at its end.
        return sorted(
            (_Preview(*row) for row in rows),
            key=lambda preview: (not preview.id, preview.place),
            reverse=True,
        )

    def _newest_previews(self, role: str, project: str | None) -> list[_Preview]:
        query = _PREVIEWS + "role = ? AND project IS ? ORDER BY place DESC, rowid DESC LIMIT ?"
        previews = [_Preview(*row) for row in self._catalog.rows(query, role, project, _MAX_NOTE_ROWS)]
        return sorted(previews, key=lambda preview: preview.place, reverse=True)

    def _take_lines(self, previews: Iterable[_Preview], role: str | None, limit: int) -> list[str]:
        """Up to `limit` lines that are not yet shown, followed by a pointer to the file if there are more."""
        lines: list[str] = []
        for preview in previews:
            if (
                role in (None, preview.role)
                and (preview.id or preview.text) not in self._shown
                and self._is_current(preview)
            ):
                if len(lines) == limit:
                    return [*lines, f"{_POINTER}{preview.path}"]
                self._shown.add(preview.id or preview.text)
                lines.append(f"- {preview.text}{f' c:{preview.id}' if preview.id else ''}")
        return lines

    def _is_current(self, preview: _Preview) -> bool:
        copies = self._catalog.rows(
            "SELECT path, closed FROM {db}.claims WHERE {seen} AND id = ?", preview.id
        )
        self.sources.update(path for path, _ in copies if not layout.is_summary(path) or path == preview.path)
        return not any(closed for _, closed in copies) and (
            preview.stop is None or preview.stop > time.time()
        )

    def _best_pages(self, listed: list[ListedPage]) -> list[tuple[str, str, str]]:
        best = listed[:_MAX_PAGES]
        self.sources.update(page.path for page in best)
        return [(page.path, clip(page.title, 80), page.lead) for page in best]


def _is_pointer(line: str) -> bool:
    return line.startswith(_POINTER) and line.endswith(".md")


def _fit_round_robin(sections: dict[str, list[str]], room: int) -> Sequence[str]:
    """Fit the sections into `room` bytes, one line each in turn, so a long one cannot crowd out the rest."""
    counts = {heading: 0 for heading, lines in sections.items() if lines}
    room -= sum(size_of([f"\n{heading}:", _MORE]) for heading in counts)
    for index in range(max(map(len, sections.values()))):
        for heading, count in counts.items():
            line = sections[heading][index : index + 1]
            if line and count == index and size_of(line) <= room:
                counts[heading] += 1
                room -= size_of(line)
    body = []
    for heading, count in counts.items():
        body += [f"\n{heading}:", *sections[heading][:count]]
        body += [_MORE] if count < len(sections[heading]) else []
    return body
