"""Decides what the viewer may show of a memory. Every view goes through `Site`, so all hide the same."""

from collections.abc import Callable
from functools import cached_property

from brain.formats import layout
from brain.formats.claim import Citation
from brain.formats.session import Turn
from brain.formats.tombstones import is_from_removed_text
from brain.results import Hit
from brain.store import history
from brain.store.history import Commit
from brain.truth.world import World
from brain.viewer import urls
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.pages import PageInfo
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

Search = Callable[[str], list[Hit]]


class Site:
    """One snapshot of a memory.

    Without `transcripts`, only cited turns are shown. Without `search`, the browser searches a static index.
    """

    def __init__(self, tree: Tree, *, transcripts: bool, search: Search | None = None) -> None:
        self.tree = tree
        self.world = World(tree)
        self.world.reuse_caches(None)
        self.transcripts = transcripts
        self.search = search
        self._titles: dict[str, str] = {}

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
        """The claims that have their own view. A claim found only in a summary is shown with its session."""
        query = "SELECT id FROM {db}.claims WHERE {seen} AND (path < 'sessions/' OR conditional)"
        return {claim_id for (claim_id,) in self.tree.rows(query)}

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

    def shows_turn(self, transcript: str, turn: Turn) -> bool:
        return self.transcripts or turn.number in self._cited_turns.get(transcript, ())

    def claim(self, claim_id: str) -> StoredClaim | None:
        return claims.get(self.tree, claim_id)

    def is_by_hand(self, stored: StoredClaim) -> bool:
        return claims.is_by_hand(self.tree, stored.claim)

    def text_of(self, stored: StoredClaim) -> str:
        return pages.plain_text(self.tree, stored.claim.text, stored.files[0])

    def url_of(self, path: str) -> str | None:
        """The URL of a file's view, or None if it has none."""
        shown = path in self.documents or (
            layout.is_session_file(path) and layout.transcript_of(path) in self.sessions
        )
        return urls.file_url(path) if shown else None

    def claim_url(self, stored: StoredClaim) -> str | None:
        if stored.id in self.claim_ids:
            return f"claim/{stored.id}.html"
        summary = self.url_of(stored.files[0])
        return summary and f"{summary}#c-{stored.id}"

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
            return self.documents[path].title
        info = self.sessions.get(layout.transcript_of(path)) if layout.is_session_file(path) else None
        if info is None:
            return path
        title = info.title or pages.summary_title(pages.by_path(self.tree, layout.summary_of(info.path)))
        if title and not self._title_quotes_hidden_turns(info, title):
            return title
        return f"Session of {info.date}" if info.date else "Undated session"

    def _title_quotes_hidden_turns(self, info: SessionInfo, title: str) -> bool:
        """A session's title is often the start of its first message, which may be hidden."""
        session = None if self.transcripts else self.tree.session(info.path)
        turns = session.turns if session else ()
        hidden = (turn.text for turn in turns if not self.shows_turn(info.path, turn))
        shown = (turn.text for turn in turns if self.shows_turn(info.path, turn))
        return is_from_removed_text(title, hidden, shown)
