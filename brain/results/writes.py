"""Results of the operations that write, and of `setup`."""

from dataclasses import dataclass

from brain.errors import Finding
from brain.results.reads import ClaimInfo, Conflict, SetAside


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportCount:
    """The stored sessions of one host and project that an import read, changed or not."""

    source: str
    project: str | None
    sessions: int
    user_turns: int
    """How many the sessions have after the import, without withdrawn or forgotten ones."""
    added_turns: int
    """How many of those the import added."""
    withdrawn_turns: int
    """How many user turns the import withdrew."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportResult:
    added: int
    updated: int
    unchanged: int
    skipped: tuple[Skipped, ...]
    """Files, or parts of files, that could not be imported."""
    notices: tuple[Skipped, ...]
    """Files that were skipped without losing anything, such as a log without dialogue."""
    redacted: int
    """How many of the new turns had a secret redacted."""
    commit: str | None
    closed: tuple[str, ...] = ()
    """The claims that were closed because the source withdrew their turns."""
    excluded: int = 0
    """The files and sessions that the user's saved exclusions kept out."""
    filtered: int = 0
    """The sessions outside the dates or projects that were asked for."""
    remembered: tuple[str, ...] = ()
    """The paths that each Dream will now import from."""
    counts: tuple[ImportCount, ...] = ()
    dry_run: bool = False
    """Whether nothing was changed. The other fields say what the import would do, but `commit` is None."""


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
    """The findings for what the gate refused. The rest of the change was committed."""
    warnings: tuple[Finding, ...] = ()
    diff: str | None = None
    """In a dry run, what would have changed."""
    tokens: int = 0
    steps: int = 0
    trace: str | None = None
    """The file that records the run's steps."""
    set_aside: tuple[SetAside, ...] = ()
    stopped: str | None = None
    """Why the run ended early. Earlier commits stay, and the next run continues from them."""
    cap: str | None = None
    """If a budget ended it, which one, such as `run.tokens`."""
    imported: int = 0
    """The sessions that were first added or updated from remembered sources."""
    news: tuple[str, ...] = ()
    """A few lines on the most consequential changes."""
    inbox: int = 0
    """After a commit: how many items are in the inbox, from this Dream and earlier ones."""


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
    redacted: bool = False
    """Whether a secret was redacted from the text or the subject."""
    new_page: str | None = None
    """The page that was made, since none had the subject's name."""
    similar_pages: tuple[str, ...] = ()
    """With a new page: existing pages with similar names, in case one of them was meant."""
    project: str | None = None
    """The project that it was remembered in."""
    everywhere: bool = False
    """Whether agents see the claim in all projects."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Effects:
    """How a write affected existing claims, by id."""

    closed: tuple[str, ...] = ()
    reopened: tuple[str, ...] = ()
    survived: tuple[str, ...] = ()
    """Claims that lost some support, but still have other support."""
    warnings: tuple[Finding, ...] = ()
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class PageChanged:
    """A page after `alias`, `rename` or `merge`."""

    path: str
    title: str
    aliases: tuple[str, ...]
    removed: str | None = None
    """The file that this page replaced."""
    relinked: tuple[str, ...] = ()
    """The files in which links were rewritten."""
    merged: tuple[str, ...] = ()
    """The claims closed as duplicates."""
    notices: tuple[Skipped, ...] = ()
    """Problems for a person to look at, such as a file that does not parse."""
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Undone:
    undone: str
    subject: str
    commit: str | None
    closed: tuple[str, ...] = ()
    reopened: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """A claim, or a hand-written line, as it read before the change."""

    file: str
    text: str
    id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """What `forget` removed, or would remove. It quotes that text for review, so do not store it."""

    own_lines: tuple[Passage, ...] = ()
    """Hand-written lines from which a phrase is removed."""
    sessions: tuple[str, ...] = ()
    """The ids of the sessions that are removed entirely."""
    turns: int = 0
    """How many turns of other sessions lose some or all of their text."""
    removed: tuple[Passage, ...] = ()
    closed: tuple[Passage, ...] = ()
    """Claims that depended on a removed claim. They keep their text, and are struck through."""
    reopened: tuple[Passage, ...] = ()
    kept: tuple[Passage, ...] = ()
    """Claims that stay because they have independent evidence."""
    changed: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    """Files that are deleted or renamed."""
    commit: str | None = None
    done: bool = False
    """False for a plan."""
    purged: bool = False
    limits: tuple[str, ...] = ()
    """The places that `forget` cannot clean."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Synced:
    remote: str
    """The remote's name, or its address without credentials."""
    branch: str
    before: str | None
    """The commit from which `changes` shows what arrived. None if nothing did, or that history is gone."""
    commit: str
    """The commit that both this clone and the remote now have."""
    received: bool
    sent: bool
    replaced: tuple[str, ...] = ()
    """Whose history was replaced since it came from before a purge: `local`, `remote`, or both."""
    conflicts: tuple[Conflict, ...] = ()
    """The whole conflict queue."""
    warnings: tuple[Finding, ...] = ()
    """The gate's findings on the hand edits that arrived, and the claims that it closed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settled:
    kept: str
    commit: str | None
    conflicts: tuple[Conflict, ...]
    """The conflicts that remain."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reindexed:
    passages: int
    """The turns, claims and paragraphs that search can find."""
    embedded: int = 0
    """How many texts were embedded now. The others already had a vector."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectMerged:
    project: str
    merged: str
    """The name of the project that was merged away."""
    sessions: int
    """How many sessions that project had."""
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Privacy:
    project: str
    private: bool
    commit: str | None
    """None if nothing changed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CodeCheck:
    outdated: tuple[ClaimInfo, ...]
    """Every current claim that is marked now."""
    cleared: tuple[str, ...]
    """The claims that this check unmarked, because their code is back."""
    checked: tuple[str, ...]
    """The projects whose checkouts were read."""
    unchecked: tuple[str, ...]
    """Each other project whose claims name code, with the reason."""
    files_read: int
    commit: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Confirmed:
    claims: tuple[str, ...]
    commit: str | None
    """None if none of them was outdated."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pinned:
    claims: tuple[str, ...]
    pinned: bool
    """False if they were unpinned."""
    commit: str | None
    """None if nothing changed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Promoted:
    claims: tuple[str, ...]
    promoted: bool
    """False if the promotion was undone."""
    commit: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectHistory:
    project: str | None
    """None for what belongs to no project."""
    sessions: int
    first: str
    last: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SetupResult:
    path: str
    created: bool = False
    chosen: tuple[ProjectHistory, ...] = ()
    left_out: tuple[ProjectHistory, ...] = ()
    imported: ImportResult | None = None
    engine: str | None = None
    """The engine that was agreed to, if any was."""
    dream: DreamResult | None = None
    connected: tuple[str, ...] = ()
    """The hosts that are now connected to this memory."""
    scheduled: str | None = None
    """The scheduler that now has the nightly Dream."""
    notes: tuple[str, ...] = ()
    """What is left for the user to do."""
    failures: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    project: str
    folder: str
    statements: int
    """How many the memory has for the project that may go out."""
    held: dict[str, str]
    """The text, by id, of claims that may be personal or another project's. They go out only if included."""
    left_out: dict[str, str]
    """The project's other claims, by id, each with the reason."""
    changed: tuple[str, ...]
    """The files that are added or changed, as paths from the folder."""
    deleted: tuple[str, ...]
    diff: str
    notes: tuple[str, ...]
    written: bool
    """False if the changes were only shown, or there are none."""
