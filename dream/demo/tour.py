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
QUESTION = "Where do I live?"
DEPENDENT = "I can walk to the office."
NOTICE = f"{OWNER} and her history are invented. The wiki was made from it just now, without a model."

_HITS = 3


@dataclass(frozen=True, slots=True)
class Traced:
    """A claim, followed through a citation to the turn that it rests on."""

    claim: ClaimInfo
    citation: CitationInfo
    turn_text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Retraction:
    """A fact is withdrawn, and a claim that rested on it goes too."""

    fact: str
    dependent: str
    page: str
    before: tuple[str, ...]
    """The page's lines that changed, as they were."""
    after: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tour:
    path: str
    notice: str
    status: Status
    """As the Dream left it."""
    findings: int
    """How many `lint` has."""
    index: str
    page: str
    page_text: str
    question: str
    traced: Traced
    retraction: Retraction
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
        status, index = memory.status(), _read(memory, layout.KNOWLEDGE_INDEX)
        traced = _answer(memory, claims)
        retraction = _retract(memory, traced.claim)
        return Tour(
            path=str(memory.path),
            notice=NOTICE,
            status=status,
            findings=len(memory.lint().findings),
            index=index,
            page=page,
            page_text=_read(memory, page),
            question=QUESTION,
            traced=traced,
            retraction=retraction,
            query=QUERY,
            hits=tuple(memory.search(QUERY, limit=_HITS, mode="lexical")),
            log=tuple(memory.log()),
        )


def _read(memory: Memory, path: str) -> str:
    return (memory.path / path).read_text(encoding="utf-8")


def _answer(memory: Memory, claims: list[ClaimInfo]) -> Traced:
    """The claim on a page that best matches the question."""
    (best,) = memory.search(QUESTION, limit=1, area="knowledge", mode="lexical")
    claim = next(each for each in claims if each.id == best.claim)
    citation = claim.citations[0]
    session = Transcript.parse((memory.path / citation.path).read_bytes()).session
    return Traced(claim, citation, session.turns[citation.turn - 1].text)


def _retract(memory: Memory, claim: ClaimInfo) -> Retraction:
    fact, page = claim.facts[0], claim.files[0]
    memory.remember(DEPENDENT, subject=OWNER, when=fact)
    before = _read(memory, page).splitlines()
    memory.retract(fact)
    after = _read(memory, page).splitlines()
    return Retraction(
        fact=fact,
        dependent=DEPENDENT,
        page=page,
        before=tuple(line for line in before if line not in after and "<!-- c:" in line),
        after=tuple(line for line in after if line not in before and "<!-- c:" in line),
    )
