"""Making the demo's memory, and gathering what the tour shows from it."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.transcript import Transcript
from brain.memory import Memory
from brain.progress import Progress, silent
from brain.results import CitationInfo, ClaimInfo, Hit, LogEntry, Status

OWNER = "Nadia"
QUERY = "why did the timestamps drift"
NOTICE = f"{OWNER} and her history are invented. The wiki was made from it just now, without a model."

_HITS = 3


@dataclass(frozen=True, slots=True)
class Traced:
    """A claim, followed through a citation to the turn that it rests on."""

    claim: ClaimInfo
    citation: CitationInfo
    turn_text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Tour:
    path: str
    notice: str
    status: Status
    findings: int
    """How many `lint` has."""
    index: str
    page: str
    page_text: str
    traced: Traced
    query: str
    hits: tuple[Hit, ...]
    log: tuple[LogEntry, ...]


def run_demo(folder: Path, progress: Progress = silent) -> Tour:
    """Import and dream the history in a new or empty folder. No setting of the user's is read or changed."""
    history = resources.files(__package__) / "invented_history.json"
    with Memory.create(folder, owner=OWNER, progress=progress) as memory, resources.as_file(history) as file:
        memory.import_paths([file])
        pages = memory.dream(embed=False).pages
        claims = memory.claims()
        if not pages:
            raise BrainError(
                f"The demo's Dream made no page. Run `brain --memory {memory.path} dream` to see why."
            )
        page = max(pages, key=lambda path: sum(path in claim.files for claim in claims))
        return Tour(
            path=str(memory.path),
            notice=NOTICE,
            status=memory.status(),
            findings=len(memory.lint().findings),
            index=(memory.path / layout.KNOWLEDGE_INDEX).read_text(encoding="utf-8"),
            page=page,
            page_text=(memory.path / page).read_text(encoding="utf-8"),
            traced=_trace(memory, [claim for claim in claims if page in claim.files]),
            query=QUERY,
            hits=tuple(memory.search(QUERY, limit=_HITS, mode="lexical")),
            log=tuple(memory.log()),
        )


def _trace(memory: Memory, claims: list[ClaimInfo]) -> Traced:
    claim = next((each for each in claims if each.kind == "decision"), claims[0])
    citation = claim.citations[0]
    session = Transcript.parse((memory.path / citation.path).read_bytes()).session
    return Traced(claim, citation, session.turns[citation.turn - 1].text)
