"""Decides what the viewer may show of a memory. Every view goes through `Site`, so all hide the same."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache

from brain.formats import layout
from brain.formats.claim import Citation
from brain.formats.deletions import Deletion, Span
from brain.formats.session import Session, Turn
from brain.formats.tombstones import is_from_removed_text
from brain.results import Hit
from brain.store import history
from brain.store.history import Commit
from brain.text.words import fold_space
from brain.truth.world import World
from brain.viewer import urls
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.pages import PageInfo
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

Search = Callable[[str, int], list[Hit]]
"""From a query and a limit to the hits."""

_SESSIONS_KEPT = 256


class Site:
    """One snapshot of a memory.

    Without `transcripts`, only cited turns are shown. Without `search`, the browser searches a static index.
    """

    def __init__(
        self, tree: Tree, *, transcripts: bool, search: Search | None = None, writable: bool = False
    ) -> None:
        self.tree = tree
        self.world = World(tree)
        self.world.reuse_caches(None)
        self.transcripts = transcripts
        self.search = search
        self.is_live = search is not None
        self.writable = writable
        """Whether its buttons write. Otherwise they give the command to copy."""
        self.session: Callable[[str], Session | None] = lru_cache(_SESSIONS_KEPT)(self._lazy_session)
        """A visible session. Its turns are parsed as they are read."""
        self._titles: dict[str, str] = {}

    def _lazy_session(self, path: str) -> Session | None:
        return self.tree.lazy_session(path) if path in self.sessions else None

    @cached_property
    def documents(self) -> dict[str, PageInfo]:
        """Pages and notes, by path."""
        documents = (*pages.in_folder(self.tree, "knowledge"), *pages.in_folder(self.tree, "notes"))
        return {page.path: page for page in documents}

    @cached_property
    def sessions(self) -> dict[str, SessionInfo]:
        """Visible sessions by transcript path, oldest first."""
        infos = sessions.list_all(self.tree)
        return {info.path: info for info in infos if self.transcripts or info.path in self._cited_turns}

    @cached_property
    def paths(self) -> dict[str, str]:
        """File paths by URL key."""
        return {urls.key(path): path for path in (*self.documents, *self.sessions)}

    @cached_property
    def _cited_turns(self) -> dict[str, set[int]]:
        cited: dict[str, set[int]] = {}
        for path, turn in self.tree.rows("SELECT transcript, turn FROM {db}.cites WHERE {seen}"):
            cited.setdefault(path, set()).add(turn)
        return cited

    @cached_property
    def claim_ids(self) -> set[str]:
        """The claims that have their own view: all but those in the summary of a hidden session."""
        rows = self.tree.rows("SELECT id, path, conditional FROM {db}.claims WHERE {seen}")
        return {claim_id for claim_id, path, conditional in rows if conditional or self._shows_file(path)}

    @cached_property
    def commits(self) -> dict[str, Commit]:
        # Old versions of files cannot be filtered by project, so a filtered site shows no history.
        if self.tree.filtered_paths():
            return {}
        return {commit.id: commit for commit in history.commits(self.tree.git, self.tree.commit, "--")}

    @cached_property
    def has_forgotten(self) -> bool:
        """Whether anything was ever forgotten. Tombstones can be deleted, so the history is checked too."""
        operations = (commit.trailers.get(history.OPERATION) for commit in self.commits.values())
        return bool(self.tree.tombstones) or "forget" in operations

    def shows_turn(self, transcript: str, number: int) -> bool:
        return self.transcripts or number in self._cited_turns.get(transcript, ())

    def turns(self, transcript: str) -> list[Turn]:
        """A session's visible turns, by number."""
        session = self.session(transcript)
        numbers = range(1, len(session.turns) + 1) if session else ()
        return [session.turns[n - 1] for n in numbers if session and self.shows_turn(transcript, n)]

    def speaker_of(self, turn: Turn) -> str:
        return turn.speaker or (self.tree.policy.owner if turn.role == "user" else None) or turn.role

    @cached_property
    def _retractions(self) -> dict[str | None, list[Deletion]]:
        """By session id. A claim retracted by hand reaches the deletion log only with the next write."""
        entries = [entry for entry in self.tree.deletions if entry.action == "retracted"]
        logged = {entry.claim for entry in entries}
        for (claim_id,) in self.tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND closed = 'retracted'"):
            if claim_id not in logged and (stored := self.claim(claim_id)) and stored.claim.owner_retracted:
                entries += claims.retraction_entries(self.tree, stored.claim)
        by_session = defaultdict(list)
        for entry in entries:
            by_session[entry.session].append(entry)
        return by_session

    def retracted_spans(self, transcript: str, turn: Turn) -> tuple[Span, ...]:
        """The retracted parts of a turn, counted in its text with white space collapsed."""
        entries = self._retractions.get(self.sessions[transcript].id, ())
        return tuple(
            entry.span or (0, len(fold_space(turn.text)))
            for entry in entries
            if entry.turn in (None, turn.number)
        )

    def day_of(self, citation: Citation) -> str:
        """The day on which the cited turn was said, or "" if that is not known."""
        session = self.session(citation.path)
        turn = session.turn(citation.turn) if session else None
        time = session.time_of(turn) if session and turn else None
        return time.date().isoformat() if time else ""

    def date_of(self, stored: StoredClaim) -> str:
        """The day on which a claim was first said, or "" if that is not known."""
        return min(filter(None, map(self.day_of, stored.claim.citations)), default="")

    def claim(self, claim_id: str) -> StoredClaim | None:
        return claims.get(self.tree, claim_id)

    def is_by_hand(self, stored: StoredClaim) -> bool:
        return claims.is_by_hand(self.tree, stored.claim)

    def text_of(self, stored: StoredClaim) -> str:
        return pages.plain_text(self.tree, stored.claim.text, stored.files[0])

    def url_of(self, path: str) -> str | None:
        """The URL of a file's view, or None if it has none."""
        return urls.file_url(path) if self._shows_file(path) else None

    def _shows_file(self, path: str) -> bool:
        return path in self.documents or (
            layout.is_session_file(path) and layout.transcript_of(path) in self.sessions
        )

    def claim_url(self, stored: StoredClaim) -> str | None:
        return f"claim/{stored.id}.html" if stored.id in self.claim_ids else None

    def citation_url(self, citation: Citation) -> str | None:
        return urls.citation_url(citation) if citation.path in self.sessions else None

    def summary_preview(self, transcript: str) -> str:
        """The first line of a session's summary, or "" if there is none."""
        summary = pages.by_path(self.tree, layout.summary_of(transcript))
        return summary.lead if summary else ""

    def title(self, path: str) -> str:
        if path not in self._titles:
            self._titles[path] = self._title(path)
        return self._titles[path]

    def _title(self, path: str) -> str:
        if layout.is_note(path):
            return path.removeprefix("notes/").removesuffix(".md").replace("/", " / ")
        if path in self.documents:
            return self._page_title(self.documents[path])
        info = self.sessions.get(layout.transcript_of(path)) if layout.is_session_file(path) else None
        if info is None:
            return path
        title = info.title or pages.summary_title(pages.by_path(self.tree, layout.summary_of(info.path)))
        if title and not self._title_quotes_hidden_turns(info, title):
            return title
        return f"Session of {info.date}" if info.date else "Undated session"

    @cached_property
    def _pages_by_title(self) -> dict[str, list[PageInfo]]:
        by_title = defaultdict(list)
        for page in self.documents.values():
            if layout.is_page(page.path):
                by_title[layout.name_key(page.title)].append(page)
        return by_title

    def _page_title(self, page: PageInfo) -> str:
        """If other pages have the same title, add the first thing that tells them all apart."""
        same = self._pages_by_title.get(layout.name_key(page.title), [])
        if len(same) < 2:
            return page.title
        traits = {
            other.path: (
                layout.project_short_name(other.project or ""),
                other.type,
                layout.name_of(other.path),
            )
            for other in same
        }
        columns = zip(traits[page.path], zip(*traits.values(), strict=True), strict=True)
        distinct = (own for own, column in columns if all(column) and len(set(column)) == len(same))
        return f"{page.title} ({next(distinct, page.path)})"

    def _title_quotes_hidden_turns(self, info: SessionInfo, title: str) -> bool:
        """A session's title is often the start of its first message, which may be hidden."""
        session = None if self.transcripts else self.tree.session(info.path)
        turns = session.turns if session else ()
        hidden = (turn.text for turn in turns if not self.shows_turn(info.path, turn.number))
        shown = (turn.text for turn in turns if self.shows_turn(info.path, turn.number))
        return is_from_removed_text(title, hidden, shown)
