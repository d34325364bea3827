"""What an agent is told at the start of a conversation.

It is read afresh from the catalog each time, by queries with limits, so it neither outlives a retraction nor
slows as the memory grows.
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
from brain.ops.compact_index import Listed, fitting, head_lines, listed_pages, owner_page, page_lines, size_of
from brain.ops.projects.identity import Projects
from brain.ops.scoping import project_at
from brain.store import last_dream
from brain.store.catalog_reader import RowSource, StaleCatalogError, open_catalog
from brain.store.scope_filter import FILE
from brain.text.own_output import mark
from brain.text.words import clip

MOST_BYTES = 9000
"""Claude Code takes 10,000 characters and Codex about 10,000 bytes; more becomes a preview."""

_CLAIM_ID = re.compile(r" c:(\w+)$", re.MULTILINE)
_FOR_INDEX = 1500
_FOR_LAST_LINE = 80
_PAGES_RANKED = 100
_LINES_READ = 40
_PAGE_LINES_READ = 400
_BYTES_A_PAGE = 200
_SESSIONS = "SELECT count(*) FROM {db}.sessions WHERE {seen} AND project IS ?"
_GISTS = "SELECT path, id, role, text, stop, place FROM {db}.gists WHERE {seen} AND "
_PREFERENCES, _ABOUT, _PROMOTED = "The owner's preferences", "About the owner", "For all projects"
_POINTER, _MORE = "- More in ", "- … and more: search for it"
# For each role: its heading, and how many lines it gets before the spare room is shared out.
_OF_A_PROJECT = {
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


class _Gist(NamedTuple):
    path: str
    id: str | None
    role: str
    text: str
    stop: float | None
    place: str


_Source = tuple[list[_Gist], str | None]
"""A page's lines, and the role that a section takes from them."""


def start_context(
    root: Path, folder: str, session: str = "", slow: Callable[[], None] = lambda: None, *, index: bool = True
) -> str:
    """Marked text for a conversation that begins in `folder`. `session` is the host's id for it.

    `slow` is called if the catalog is behind the files, and must first be brought up to them.
    Without `index`, only the preferences are given: no trial may make an agent break the owner's rules.
    """
    if not (root / layout.POLICY).is_file() or not (root / ".git").exists():
        raise NotFoundError(f"There is no memory at {root}. Make one with `brain init`.")
    owner = Policy.parse((root / layout.POLICY).read_bytes()).owner
    try:
        with open_catalog(root) as catalog:
            known = Projects.read(root, catalog)
            project = project_at(known, folder, root)
            composer = _Composer(catalog.seen_by(Audience(project)), catalog, known, root, owner)
            text = composer.compose(project, session, index)
            catalog.confirm(composer.sources)
            catalog.confirm_evidence(_CLAIM_ID.findall(text))
            return text
    except StaleCatalogError:
        slow()
    from brain.ops.snapshot import snapshot
    from brain.progress import silent
    from brain.store.git import Git
    from brain.store.transaction import recover
    from brain.wiki.scoped import scoped_to

    with Git(root) as git:
        recover(git)
        with snapshot(git, silent) as tree:
            known = Projects.read(root, tree)
            project = project_at(known, folder, root)
            composer = _Composer(scoped_to(tree, Audience(project)), tree, known, root, owner)
            return composer.compose(project, session, index)


class _Composer:
    def __init__(self, catalog: RowSource, whole: RowSource, known: Projects, root: Path, owner: str) -> None:
        """Every line comes from `catalog`. The `whole` memory gives only counts and warnings."""
        self.sources = {layout.DELETIONS}
        """The files that the text was drawn from."""
        self._catalog, self._root, self._owner = catalog, root, owner
        self._whole, self._known = whole, known
        self._shown: set[str] = set()

    def compose(self, project: str | None, session: str, with_index: bool) -> str:
        name = clip(layout.project_short_name(project), 60) if project else ""
        listed = listed_pages(self._catalog, self._owner)
        pages, counts = len(listed), self._whole.rows(_SESSIONS, project)
        sessions = sum(count for (count,) in counts)
        head = head_lines(self._root, clip(self._owner, 80), pages, sessions, scoped=True)
        head = fitting([*head, _GUIDE, *self._dream_warning()], MOST_BYTES // 3)
        owners = owner_page(self._catalog, self._owner)
        # An edit may have added the first line that is given here.
        self.sources.update(filter(None, [owner_page(self._whole, self._owner)]))
        personal = self._gists_on(owners)
        general, promoted = self._general()
        wishes = [*(gist for gist in personal if not gist.id), *general, *personal]
        sections = {_PREFERENCES: self._lines(wishes, "preference", 15)}
        of_pages: dict[str, _Source] = {_PREFERENCES: (wishes, "preference"), _ABOUT: (personal, None)}
        sections[_PROMOTED], of_pages[_PROMOTED] = self._lines(promoted, None, 10), (promoted, None)
        page = self._project_page(project, name) if project else None
        # A folder may have its owner's name.
        on_page = self._gists_on(None if page == owners else page)
        for role, (heading, most) in _OF_A_PROJECT.items() if project else ():
            # A page knows which work is still open, and which facts matter.
            noted = [] if role in ("other", "open") else self._newest(role, project)
            if with_index or role == "preference":
                sections[f"{name}: {heading}"] = self._lines([*on_page, *noted], role, most)
                of_pages[f"{name}: {heading}"] = on_page, role
        room = MOST_BYTES - size_of([mark(""), *head]) - _FOR_LAST_LINE
        if not with_index:
            return mark("\n".join((*head, NOTICE, *_take_turns(sections, room - size_of([NOTICE])))))
        recent = last_conversations(self._catalog, self._known, self._root, project, session, self._shown)
        self.sources.update(recent.sources)
        sections["Last conversations"] = recent.lines
        sections[_ABOUT] = self._lines(personal, None, 8)
        remembered = [gist for place in {project, None} for gist in self._newest("remembered", place)]
        remembered.sort(key=lambda gist: (gist.place, gist.path), reverse=True)
        sections["Lately remembered"] = self._lines(remembered, None, 5)
        for_body = room - min(_FOR_INDEX, pages * _BYTES_A_PAGE)
        self._fill(sections, of_pages, for_body)
        body = _take_turns(sections, for_body)
        index = page_lines(self._best_pages(listed), pages, room - size_of(body))
        return mark("\n".join((*head, *body, *(["\nPages:", *index] if index else []))))

    def _dream_warning(self) -> list[str]:
        """At most one line, in fixed words: an error can quote a provider or a session."""
        if last_dream.last_failure(self._root):
            problem = "the last Dream failed"
        elif any(last_dream.overdue_sessions(self._whole, self._root)):
            problem = "Dream is overdue"
        elif last_dream.has_set_aside(self._whole, self._root):
            problem = "Dream set some sessions aside"
        else:
            return []
        return [f"This memory may be out of date: {problem}. The user can run `brain status` for the fix."]

    def _fill(self, sections: dict[str, list[str]], of_pages: dict[str, _Source], room: int) -> None:
        """Spare room goes to what the pages hold beyond each section's share, a line for each in turn."""
        room -= sum(size_of([f"\n{heading}:", *lines, _MORE]) for heading, lines in sections.items() if lines)
        cut = [heading for heading in of_pages if any(map(_is_pointer, sections[heading][-1:]))]
        while cut and room > 0:
            heading = cut.pop(0)
            lines, (gists, role) = sections[heading], of_pages[heading]
            further = self._lines(gists, role, 1)
            if further and (cost := size_of(further) - size_of(lines[-1:])) <= room:
                room -= cost
                lines[-1:] = further
                cut += [heading] if _is_pointer(further[-1]) else []

    def _general(self) -> tuple[list[_Gist], list[_Gist]]:
        """The ways of working that hold in every project, and what else was promoted. Each comes once."""
        query = "SELECT path, id, way FROM {db}.origins WHERE {seen} AND general = 1"
        found: dict[str, _Gist] = {}
        for path, claim_id, way in sorted(
            self._catalog.rows(query + " AND id != ?", FILE), key=itemgetter(0, 1)
        ):
            for row in self._catalog.rows(_GISTS + "path = ? AND id = ?", path, claim_id):
                if found.setdefault(way or claim_id, _Gist(*row)).id != claim_id:
                    self._shown.add(claim_id)
        gists = sorted(found.values(), key=lambda gist: gist.place, reverse=True)
        promoted = [
            gist for gist in gists if gist.path.startswith(SHARED_NOTES) and gist.role != "preference"
        ]
        return [gist._replace(role="preference") for gist in gists if gist not in promoted], promoted

    def _project_page(self, project: str, name: str) -> str | None:
        """Else one of its name that belongs to no project, as `remember --subject` makes."""
        query = "SELECT path FROM {db}.documents WHERE {seen} AND project IS ? AND folder = 'knowledge'"
        by_path = "SELECT path FROM {db}.documents WHERE {seen} AND path = ? AND +project IS NULL"
        found = self._catalog.rows(query, project) or [
            row for (path,) in self._named(name) for row in self._catalog.rows(by_path, path)
        ]
        return min((path for (path,) in found), default=None)

    def _named(self, name: str) -> list[tuple[str]]:
        return self._catalog.rows(
            "SELECT path FROM {db}.names WHERE {seen} AND key = ?", layout.name_key(name)
        )

    def _gists_on(self, page: str | None) -> list[_Gist]:
        if page is None:
            return []
        self.sources.add(page)
        rows = self._catalog.rows(_GISTS + "path = ? ORDER BY rowid LIMIT ?", page, _PAGE_LINES_READ)
        # A person's own lines first, then the newest: it is the end of a long section that is cut.
        return sorted((_Gist(*row) for row in rows), key=lambda gist: (not gist.id, gist.place), reverse=True)

    def _newest(self, role: str, project: str | None) -> list[_Gist]:
        query = _GISTS + "role = ? AND project IS ? ORDER BY place DESC, rowid DESC LIMIT ?"
        found = [_Gist(*row) for row in self._catalog.rows(query, role, project, _LINES_READ)]
        return sorted(found, key=lambda gist: gist.place, reverse=True)

    def _lines(self, gists: Iterable[_Gist], role: str | None, most: int) -> list[str]:
        lines: list[str] = []
        for gist in gists:
            if role in (None, gist.role) and (gist.id or gist.text) not in self._shown and self._stands(gist):
                if len(lines) == most:
                    return [*lines, f"{_POINTER}{gist.path}"]
                self._shown.add(gist.id or gist.text)
                lines.append(f"- {gist.text}{f' c:{gist.id}' if gist.id else ''}")
        return lines

    def _stands(self, gist: _Gist) -> bool:
        copies = self._catalog.rows("SELECT path, closed FROM {db}.claims WHERE {seen} AND id = ?", gist.id)
        self.sources.update(path for path, _ in copies if not layout.is_summary(path) or path == gist.path)
        return not any(closed for _, closed in copies) and (gist.stop is None or gist.stop > time.time())

    def _best_pages(self, listed: list[Listed]) -> list[tuple[str, str, str]]:
        best = listed[:_PAGES_RANKED]
        self.sources.update(page.path for page in best)
        return [(page.path, clip(page.title, 80), page.lead) for page in best]


def _is_pointer(line: str) -> bool:
    return line.startswith(_POINTER) and line.endswith(".md")


def _take_turns(sections: dict[str, list[str]], room: int) -> Sequence[str]:
    """Each section takes a line in turn, so that a long one cannot crowd out the rest."""
    taken = {heading: 0 for heading, lines in sections.items() if lines}
    room -= sum(size_of([f"\n{heading}:", _MORE]) for heading in taken)
    for place in range(max(map(len, sections.values()))):
        for heading, count in taken.items():
            line = sections[heading][place : place + 1]
            if line and count == place and size_of(line) <= room:
                taken[heading] += 1
                room -= size_of(line)
    body = []
    for heading, count in taken.items():
        body += [f"\n{heading}:", *sections[heading][:count]]
        body += [_MORE] if count < len(sections[heading]) else []
    return body
