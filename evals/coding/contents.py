"""A memory's current claims and turns, and where the labels' evidence stands among them."""

import unicodedata
from collections.abc import Iterable

from brain import Memory
from brain.formats import layout
from brain.ops.workspace import Workspace
from brain.results import ClaimInfo
from brain.text.words import fold_space
from brain.wiki import pages, sessions
from evals.coding.labels import Evidence, Labels
from evals.datasets.cases import Place


def normalize_quote(text: str) -> str:
    """Normalize white space and accent encoding, the only ways in which a quote may differ."""
    return fold_space(unicodedata.normalize("NFC", text))


def cited_by(claims: Iterable[ClaimInfo]) -> set[Place]:
    return {(citation.session, citation.turn) for claim in claims for citation in claim.citations}


class Contents:
    """A memory's current claims, and the turns in which the labels' evidence is found."""

    def __init__(self, memory: Memory, labels: Labels) -> None:
        self.claims = sorted(memory.claims(), key=lambda claim: claim.id)
        self.on_pages = [claim for claim in self.claims if any(map(layout.is_page, claim.files))]
        self.on_pages_or_notes = [
            claim
            for claim in self.claims
            if any(layout.is_page(path) or layout.is_note(path) for path in claim.files)
        ]
        evidence = {item for label in labels for item in label.evidence}
        wanted = {item.session for item in evidence} | {session for session, _ in cited_by(self.on_pages)}
        with Workspace(memory.path, audience=memory.scope).tree() as tree:
            self.titles = {page.path: page.title for page in pages.in_folder(tree, "knowledge")}
            self.sessions = {
                info.id: session
                for info in sessions.list_all(tree)
                if info.id in wanted and (session := tree.session(info.path))
            }
        self.turns = {item: self._find(item) for item in evidence}
        """For each piece of evidence, the turns of its session that contain the quote."""

    def _find(self, evidence: Evidence) -> set[Place]:
        session, quote = self.sessions.get(evidence.session), normalize_quote(evidence.quote)
        turns = session.turns if session else ()
        return {(evidence.session, turn.number) for turn in turns if quote in normalize_quote(turn.text)}

    def cites(self, claim: ClaimInfo, *evidence: Evidence) -> bool:
        cited = cited_by([claim])
        return any(self.turns[item] & cited for item in evidence)
