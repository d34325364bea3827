"""What `Memory`'s methods return. `--json` prints the same fields."""

from dataclasses import dataclass
from typing import Literal

from brain.errors import Finding
from brain.hits import Hit as Hit


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportResult:
    added: int
    updated: int
    unchanged: int
    skipped: tuple[Skipped, ...]
    """Files, or parts of files, that could not be imported."""
    notices: tuple[Skipped, ...]
    """What was passed over with nothing lost, such as a log without dialogue."""
    redacted: int
    """How many of the new turns had a secret taken out."""
    commit: str | None
    closed: tuple[str, ...] = ()
    """The claims that fell because the source withdrew their turns."""
    excluded: int = 0
    """The files and sessions that the user's lasting exclusions kept out."""
    filtered: int = 0
    """The sessions outside the dates or projects that were asked for."""
    remembered: tuple[str, ...] = ()
    """The paths that each Dream will now import from."""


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
class SetAside:
    """A session that an engine failed on. It waits, and is passed over until `dream --retry`."""

    session: str
    reason: str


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


@dataclass(frozen=True, slots=True, kw_only=True)
class ClaimInfo:
    id: str
    text: str
    """As a reader sees it, without Markdown."""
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Remembered:
    id: str
    session: str
    files: tuple[str, ...]
    commit: str | None
    status: str
    """`current`, unless a newer value or a false `when` closed it at once."""
    closed: tuple[str, ...]
    reopened: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Effects:
    """What a write did to the claims that were there before, by id."""

    closed: tuple[str, ...] = ()
    reopened: tuple[str, ...] = ()
    survived: tuple[str, ...] = ()
    """Those that lost some support, and stand on other support."""
    warnings: tuple[Finding, ...] = ()
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProofStep:
    fact: str | None
    """None for a claim that was asked about by id."""
    holds: bool = True
    rule: str | None = None
    claims: tuple[ClaimInfo, ...] = ()
    """The claims that state it. With no rule and no claim, a rule file or the clock does."""
    conditions: tuple[str, ...] = ()
    """Negations and comparisons that were met, or why it does not hold."""
    premises: tuple["ProofStep", ...] = ()
    confidence: float | None = None
    """For the top step: the product along a proof, and the best across proofs."""
    elided: bool = False
    """Its premises are shown earlier, or lie too deep; ask `why` of this fact."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Absence:
    fact: str
    holds: bool
    missing: tuple[str, ...]
    """The premises that no fact matches, nearest first."""
    explanation: str
    claims: tuple[ClaimInfo, ...]
    """Claims that state the fact or a missing premise, but are closed or not in force."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Changes:
    added: tuple[str, ...]
    removed: tuple[str, ...]
    """Facts, stated and derived."""
    opened: tuple[ClaimInfo, ...]
    closed: tuple[ClaimInfo, ...]
    violations: tuple[str, ...] = ()
    """For `what-if`: the constraints that it would break."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    fact: str
    since: str | None
    until: str | None
    claim: str | None
    """None for a derived fact."""
    status: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Relation:
    name: str
    arity: int
    facts: int
    """How many current claims state one."""
    rules: int
    single: bool
    example: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleFile:
    name: str
    path: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Reindexed:
    passages: int
    """The turns, claims and paragraphs that search can find."""
    embedded: int = 0
    """The texts that were given a vector now. The others had theirs already."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    text: str
    tokens: int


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


@dataclass(frozen=True, slots=True, kw_only=True)
class PageChanged:
    """A page after `alias`, `rename` or `merge`."""

    path: str
    title: str
    aliases: tuple[str, ...]
    removed: str | None = None
    """The file that it took the place of."""
    relinked: tuple[str, ...] = ()
    """The files in which links were rewritten."""
    merged: tuple[str, ...] = ()
    """The claims closed as duplicates."""
    notices: tuple[Skipped, ...] = ()
    """What is left for a person to look at, such as a file that does not parse."""
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Undone:
    undone: str
    subject: str
    commit: str | None
    closed: tuple[str, ...] = ()
    reopened: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class DreamResult:
    commit: str | None = None
    """The last commit made; None when nothing changed, and in a dry run."""
    commits: tuple[str, ...] = ()
    sessions: int = 0
    waiting: int = 0
    """Sessions that are still waiting."""
    added: int = 0
    closed: int = 0
    pages: tuple[str, ...] = ()
    """The pages made or changed."""
    left_out: tuple[Finding, ...] = ()
    """What the gate refused. The rest landed without it."""
    warnings: tuple[Finding, ...] = ()
    diff: str | None = None
    """In a dry run, what would have changed."""
    tokens: int = 0
    steps: int = 0
    trace: str | None = None
    """The file that records the run's steps."""
    set_aside: tuple[SetAside, ...] = ()
    stopped: str | None = None
    """Why the run ended early. What had landed stays, and the next run goes on from there."""
    cap: str | None = None
    """If a budget ended it, which one, such as `run.tokens`."""
    imported: int = 0
    """The sessions that were first added or updated from remembered sources."""


Verdict = Literal["answered", "unknown", "false premise", "unverified", "evidence only"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Cited:
    mark: str
    """As it stands in the text, without its brackets."""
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
    """Why it is `unverified`."""
    engine: str = "offline"
    tokens: int = 0
    """What the model read and wrote, the memory agent included."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Recalled:
    text: str
    files: tuple[str, ...]
    engine: str
    """`offline` when the text is the context packet."""
