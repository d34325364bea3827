"""Results of the operations that read: sessions, claims, status, history and answers."""

from dataclasses import dataclass
from typing import Literal

from brain.errors import Finding


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceInfo:
    """A file or folder that each Dream imports from."""

    path: str
    state: str
    """`active`; `missing` while it is not there; `paused` once its import has been undone."""
    since: str | None = None
    until: str | None = None
    projects: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    command: str
    status: int | None
    """Its exit status, or None if the log does not show that it ended."""
    turn: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit:
    id: str
    subject: str
    turn: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionRecord:
    """A session and its record of work. Files are named from the project's root, where they lie under it."""

    id: str
    path: str
    kind: str
    title: str | None
    project: str | None
    started: str | None
    last: str | None
    """The time of its last turn."""
    turns: int
    asked: str | None
    """The start of its first request."""
    days: tuple[str, ...]
    branches: tuple[str, ...]
    read: tuple[str, ...]
    changed: tuple[str, ...]
    commands: tuple[Command, ...]
    commits: tuple[Commit, ...]
    pull_requests: tuple[str, ...]
    tickets: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class SetAside:
    """A session that an engine failed on. Dream skips it until `dream --retry`."""

    session: str
    reason: str
    engine: str = ""
    """A model still takes a session that the offline engine set aside, and vice versa."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedDream:
    time: str
    engine: str
    reason: str
    remedy: str


@dataclass(frozen=True, slots=True, kw_only=True)
class BackgroundDream:
    state: str
    """`off`, `on`, `running`, or `paused` because the engine's settings changed after the user agreed."""
    next_start: str | None = None
    """From when a start hook begins a Dream, if sessions are waiting."""
    unfinished: int = 0
    """How many background Dreams were started since the last Dream that succeeded."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Conflict:
    kind: str
    """`value`: rival values of a `#single` relation. `alias`: a name that several pages have.

    From `sync`: `wording`, `file`, `constraint` and `rules`.
    """
    message: str
    claims: tuple[str, ...] = ()
    pages: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    path: str
    sessions: int
    waiting: int
    pages: int
    notes: int
    claims: int
    """Current claims, each counted once however many files hold it."""
    edited: int
    """Files with a person's uncommitted edits."""
    unreviewed: int
    """Current claims that paraphrase their evidence, and that no second model has judged."""
    set_aside: tuple[SetAside, ...]
    conflicts: tuple[Conflict, ...]
    queued: int = 0
    """Conversations that a hook has captured, and that the next write imports."""
    hook_failures: int = 0
    failed_dream: FailedDream | None = None
    """The last Dream on this machine, if it failed or was killed."""
    overdue: int = 0
    """Waiting or queued sessions that arrived over two days ago, with no Dream since."""
    strays: tuple[str, ...] = ()
    """Files in the folder that are not part of the memory, and are never committed."""
    pushed: int = 0
    """How often the hooks on this machine added a claim to a prompt or tool call."""
    opened: int = 0
    """How often such a claim was then read, found by a search, or asked about with `why`."""
    background_dream: BackgroundDream = BackgroundDream(state="off")
    inbox: int = 0
    """Items in the inbox. Nothing waits on them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    findings: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.findings


@dataclass(frozen=True, slots=True, kw_only=True)
class CitationInfo:
    session: str
    turn: int
    quote: str
    path: str
    date: str | None = None
    """The day on which the turn was said. Only `why` looks it up."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClaimInfo:
    id: str
    text: str
    """Plain text, without Markdown."""
    status: str
    """`current`, or why it is closed."""
    files: tuple[str, ...]
    facts: tuple[str, ...]
    citations: tuple[CitationInfo, ...]
    kind: str | None
    project: str | None
    since: str | None
    until: str | None
    when: str | None
    by: str | None
    by_hand: bool = False
    """A person has changed its words or facts, so its citations may say something else."""
    pinned: bool = False
    outdated: str | None = None
    """Why a current claim is in doubt: which path or identifier that it names is gone, and since when."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleFile:
    name: str
    path: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LogEntry:
    commit: str
    time: str
    author: str
    operation: str
    """Brain's name for the write, or `edit` for a person's."""
    subject: str
    checks: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    commit: str
    files: tuple[str, ...]
    patch: str


Verdict = Literal["answered", "unknown", "false premise", "unverified", "evidence only"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Cited:
    mark: str
    """The citation as written in the answer, without its brackets."""
    path: str
    session: str | None = None
    turn: int | None = None
    claim: str | None = None
    quote: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    text: str
    verdict: Verdict
    citations: tuple[Cited, ...] = ()
    faults: tuple[str, ...] = ()
    """Why the verdict is `unverified`."""
    engine: str = "offline"
    tokens: int = 0
    """Tokens that the model read and wrote, including the memory agent's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Recalled:
    text: str
    files: tuple[str, ...]
    engine: str
    """`offline` when no model was asked, and the text is that of `context`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Exported:
    path: str
    index: str
    """The file to open."""
    files: int
    pages: int
    """Pages and notes."""
    sessions: int
    transcripts: bool
    """Whether it holds every turn, or only those that are cited."""
    left_out: tuple[str, ...] = ()
    """The private projects, if the export is of the whole memory."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectInfo:
    name: str
    sessions: int
    last: str | None
    """The date of its newest session."""
    page: str | None
    aliases: tuple[str, ...] = ()
    """Its remotes, and the projects that were merged into it."""
    folders: tuple[str, ...] = ()
    """The project's folders, on any machine."""
    private: bool = False
