"""What one reading of the memory may show. Every view asks here, so all leave out the same."""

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
    """Without `transcripts`, only cited turns are shown. Without `search`, the browser does the searching."""

    def __init__(self, tree: Tree, *, transcripts: bool, search: Search | None = None) -> None:
        self.tree = tree
        self.world = World(tree)
        self.world.take_over(None)
        self.transcripts = transcripts
        self.search = search
        self._titles: dict[str, str] = {}

    @cached_property
    def documents(self) -> dict[str, PageInfo]:
        """Pages and notes, by path."""
        found = (*pages.in_folder(self.tree, "knowledge"), *pages.in_folder(self.tree, "notes"))
        return {each.path: each for each in found}

    @cached_property
    def sessions(self) -> dict[str, SessionInfo]:
        """By their transcripts' paths, oldest first."""
        every = sessions.list_all(self.tree)
        return {each.path: each for each in every if self.transcripts or each.path in self._cited}

    @cached_property
    def paths(self) -> dict[str, str]:
        """The file that each key stands for."""
        return {urls.key(path): path for path in (*self.documents, *self.sessions)}

    @cached_property
    def _cited(self) -> dict[str, set[int]]:
        cited: dict[str, set[int]] = {}
        for path, turn in self.tree.rows("SELECT transcript, turn FROM {db}.cites WHERE {seen}"):
            cited.setdefault(path, set()).add(turn)
        return cited

    @cached_property
    def claim_ids(self) -> set[str]:
        """The claims with a view of their own. One that only a summary has is shown beside its turn."""
        query = "SELECT id FROM {db}.claims WHERE {seen} AND (path < 'sessions/' OR conditional)"
        return {claim_id for (claim_id,) in self.tree.rows(query)}

    @cached_property
    def commits(self) -> dict[str, Commit]:
        # Old versions have no origins, so a site for one project has no history.
        if self.tree.abridged():
            return {}
        return {each.id: each for each in history.commits(self.tree.git, self.tree.commit, "--")}

    @cached_property
    def has_forgotten(self) -> bool:
        """The log's entries can be deleted, so the history is asked too."""
        operations = (each.trailers.get(history.OPERATION) for each in self.commits.values())
        return bool(self.tree.barrier) or "forget" in operations

    def shows(self, transcript: str, turn: Turn) -> bool:
        return self.transcripts or turn.number in self._cited.get(transcript, ())

    def claim(self, claim_id: str) -> StoredClaim | None:
        return claims.get(self.tree, claim_id)

    def is_by_hand(self, held: StoredClaim) -> bool:
        return claims.is_by_hand(self.tree, held.claim)

    def text_of(self, held: StoredClaim) -> str:
        return pages.plain_text(self.tree, held.claim.text, held.files[0])

    def address(self, path: str) -> str | None:
        """None for a file that has no view."""
        shown = path in self.documents or (
            layout.is_session_file(path) and layout.transcript_of(path) in self.sessions
        )
        return urls.file_url(path) if shown else None

    def claim_address(self, held: StoredClaim) -> str | None:
        if held.id in self.claim_ids:
            return f"claim/{held.id}.html"
        summary = self.address(held.files[0])
        return summary and f"{summary}#c-{held.id}"

    def citation_address(self, citation: Citation) -> str | None:
        return urls.citation_url(citation) if citation.path in self.sessions else None

    def gist(self, transcript: str) -> str:
        """A line of a session's summary, if it has one."""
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
        if title and not self._tells_of_hidden_turns(info, title):
            return title
        return f"Session of {info.date}" if info.date else "Undated session"

    def _tells_of_hidden_turns(self, info: SessionInfo, title: str) -> bool:
        """Many a title is the start of the first message."""
        session = None if self.transcripts else self.tree.session(info.path)
        turns = session.turns if session else ()
        hidden = (turn.text for turn in turns if not self.shows(info.path, turn))
        shown = (turn.text for turn in turns if self.shows(info.path, turn))
        return is_from_removed_text(title, hidden, shown)
