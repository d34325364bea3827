"""Build the demo's memory, and collect what `brain demo` shows from it.

`recorded_dreams.json` is what a model sent to Dream's writing commands, after reading the skill and these
sessions. It is replayed through the same commands, so the gate checks it on every run.
"""

import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from brain.errors import BrainError
from brain.formats.transcript import Transcript
from brain.memory import Memory
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent
from brain.results import CitationInfo, ClaimInfo, LogEntry, Status
from dream import own_agent
from dream.agent.write_args import Writes
from dream.backlog import BacklogFilter
from sandbox.agent.schemas import parse_as

OWNER = "Nadia"
PAGE = "knowledge/projects/captionly.md"
QUESTION = "Can a rename go in the same commit?"
NOTICE = (
    f"{OWNER} and her history are invented. The offline engine ran just now. The model's Dreams are"
    " recordings: what a model wrote was replayed through the gate, with no network and no reviewer."
)

_OWNERS_PAGE = "knowledge/entities/nadia.md"
_REVERSAL_DAY = "2026-06-15"


@dataclass(frozen=True, slots=True)
class TracedClaim:
    """A claim, with one of its citations and the text of the cited turn."""

    claim: ClaimInfo
    citation: CitationInfo
    turn_text: str


@dataclass(frozen=True, slots=True)
class Reversal:
    successor: TracedClaim
    closed: tuple[ClaimInfo, ...]
    """The earlier decision, and the claims that depended on it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tour:
    path: str
    notice: str
    status: Status
    findings: int
    """The number of `lint` findings."""
    keyless: dict[str, str]
    """The project's page and the owner's, by path, as the offline engine wrote them."""
    page: str
    page_text: str
    """The page's text after the model's first Dream."""
    question: str
    traced: TracedClaim
    reversal: Reversal
    log: tuple[LogEntry, ...]


def run_demo(folder: Path, progress: Progress = silent) -> Tour:
    """Import and dream the history in a new or empty folder. The user's settings are not changed."""
    with Memory.create(folder, owner=OWNER, progress=progress) as memory:
        files = Path(str(resources.files(__package__)))
        history = [files / "invented_history.json", files / "invented_logs"]
        first, personal, second = json.loads((files / "recorded_dreams.json").read_bytes())

        memory.import_paths(history, until=_REVERSAL_DAY)
        written = memory.dream(embed=False).pages
        keyless = {page: _read(memory, page) for page in (PAGE, _OWNERS_PAGE) if page in written}
        _replay(memory, first, progress, "captionly")
        _replay(memory, personal, progress)
        page_text = _read(memory, PAGE)

        memory.import_paths(history, since=_REVERSAL_DAY)
        _replay(memory, second, progress)
        claims = {claim.id: claim for claim in memory.claims(all=True, page=PAGE)}
        closed = tuple(claim for claim in claims.values() if claim.status in ("superseded", "unsupported"))
        successor = next(claims[claim.by] for claim in closed if claim.by)
        (best,) = memory.search(QUESTION, limit=1, area="knowledge", mode="lexical")
        return Tour(
            path=str(memory.path),
            notice=NOTICE,
            status=memory.status(),
            findings=len(memory.lint().findings),
            keyless=keyless,
            page=PAGE,
            page_text=page_text,
            question=QUESTION,
            traced=_trace(memory, claims[best.claim or ""]),
            reversal=Reversal(_trace(memory, successor), closed),
            log=tuple(memory.log()),
        )


def _replay(memory: Memory, recording: dict[str, Any], progress: Progress, *projects: str) -> None:
    scope = BacklogFilter.of(own_agent.ENGINE, redo=True, since=None, projects=projects)
    with Workspace(memory.path).git() as git:
        own_agent.begin(git, len(recording["summaries"]), progress, scope)
        report, refused = own_agent.write(git, parse_as(Writes, recording))
        if refused:
            raise BrainError(f"The gate refused part of the demo's recorded Dream:\n{report}")
        own_agent.commit(git, progress, partial=False)


def _read(memory: Memory, path: str) -> str:
    return (memory.path / path).read_text(encoding="utf-8")


def _trace(memory: Memory, claim: ClaimInfo) -> TracedClaim:
    """Follow a claim to the last user turn that it cites."""
    traces = []
    for citation in claim.citations:
        session = Transcript.parse((memory.path / citation.path).read_bytes()).session
        if (turn := session.turns[citation.turn - 1]).role == "user":
            traces.append(TracedClaim(claim, citation, turn.text))
    return traces[-1]
