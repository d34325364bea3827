"""Work out which turns a reader saw, from the text shown to it or its own list of what it opened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from brain import Memory
from brain.formats import layout
from brain.ops.workspace import Workspace
from brain.results import ClaimInfo
from evals.cases import Place

_CLAIM = re.compile(r"\b(?:c:|[Cc]laim )([0-9a-z]{10})\b")
_TRANSCRIPT = re.compile(r"sessions/.+?/transcript\.md")
_ADDRESS = re.compile(rf"({_TRANSCRIPT.pattern})(?:#t(\d+)|$)")
_HEADING = re.compile(r"## (.+?) (?:\w{3} \d{4}-\d\d-\d\d|undated)")
_TURN = re.compile(r"t(\d+)\b")
_MARKED = re.compile(r"[^:\[]*\[[^\]]*\b(?:superseded|ended)\b[^\]]*\]:")
_OPENED = re.compile(r"(.*?)(?:\s?#t(\d{1,9})|:\d+)?", re.DOTALL)


@dataclass(frozen=True, slots=True, kw_only=True)
class Seen:
    turns: frozenset[Place] = frozenset()
    """Turns shown verbatim, in whole or in part."""
    cited: frozenset[Place] = frozenset()
    """Turns cited by a claim that was shown."""
    closed: frozenset[Place] = frozenset()
    """Shown or cited turns that were marked as no longer true."""


class SeenTracker:
    def __init__(self, memory: Memory) -> None:
        self._claims = {claim.id: claim for claim in memory.claims(all=True)}
        with Workspace(memory.path, audience=memory.scope).tree() as tree:
            sessions = {
                path: tree.session(path) for path in filter(layout.is_transcript, tree.paths("sessions/"))
            }
        self._ids = {path: session.id for path, session in sessions.items() if session}
        self.turn_counts = {session.id: len(session.turns) for session in sessions.values() if session}

    def shown(self, texts: Iterable[str]) -> Seen:
        """Parse contexts and tool results. Quoted text is indented there, so it cannot forge a turn."""
        turns: set[Place] = set()
        marked: set[Place] = set()
        claims: list[str] = []
        for text in texts:
            session = None
            claims += _CLAIM.findall(text)
            for line in text.split("\n"):
                if heading := _HEADING.match(line):
                    session = heading[1]
                elif address := _ADDRESS.match(line):
                    session = self._ids.get(address[1])
                    if session and address[2]:
                        turns.add((session, int(address[2])))
                elif session and (turn := _TURN.match(line)):
                    turns.add((session, int(turn[1])))
                    if _MARKED.match(line):
                        marked.add((session, int(turn[1])))
        return _seen(
            turns, [self._claims[claim_id] for claim_id in claims if claim_id in self._claims], marked
        )

    def opened(self, names: Iterable[str]) -> Seen:
        """Parse a reader's list of turns, sessions, claims and files. A file counts as fully read."""
        turns: set[Place] = set()
        claims: list[ClaimInfo] = []
        for entry in names:
            parts = _OPENED.fullmatch(entry.strip().strip("[]").replace("\\", "/"))
            assert parts
            name, path = parts[1], _TRANSCRIPT.search(parts[1])
            session = self._ids.get(path[0], name) if path else name
            if session in self.turn_counts:
                numbers = [int(parts[2])] if parts[2] else range(1, self.turn_counts[session] + 1)
                turns.update((session, number) for number in numbers)
            claims += (
                claim
                for claim in self._claims.values()
                if entry.strip("[] ").removeprefix("c:") == claim.id or name.endswith(claim.files)
            )
        return _seen(turns, claims, set())


def _seen(turns: set[Place], claims: list[ClaimInfo], marked: set[Place]) -> Seen:
    def places(group: Iterable[ClaimInfo]) -> frozenset[Place]:
        return frozenset((citation.session, citation.turn) for claim in group for citation in claim.citations)

    closed = places(claim for claim in claims if claim.status != "current")
    return Seen(turns=frozenset(turns), cited=places(claims), closed=closed | marked)
