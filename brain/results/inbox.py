"""Results of `inbox`, and of the owner's decisions on its items."""

from dataclasses import dataclass

from brain.results.reads import ClaimInfo

OVERVIEW_ITEMS = 5
"""How many items of each group a long inbox shows."""
SHORT_INBOX = 15
"""An inbox of at most this many items is shown whole."""


@dataclass(frozen=True, slots=True, kw_only=True)
class QuoteInContext:
    session: str
    path: str
    turn: int
    role: str
    speaker: str
    """A name if one is known, otherwise the role."""
    time: str | None
    before: str
    """The words before the quote, with the space that follows them. `…` marks a cut."""
    quote: str
    after: str


@dataclass(frozen=True, slots=True, kw_only=True)
class InboxItem:
    id: str
    """A claim's id. For a conflict, failure or rule change, an id that only `decide` knows."""
    group: str
    change: str
    """Of a claim: `added`, `changed`, `reopened`, `closed`, or `replaced` if it took the place of others.

    It is `outdated` if only the code changed. Otherwise `conflict`, `failure` or `rules`.
    """
    text: str
    """Plain text: the claim as it reads now, or what happened."""
    actions: tuple[str, ...]
    """What `decide` accepts for it."""
    claim: ClaimInfo | None = None
    wording: str | None = None
    """The text to edit for `reword`: with its code spans and wikilinks."""
    page: str | None = None
    """The path of the page or note that it is on."""
    was: str | None = None
    """A changed claim's earlier text, unless that may hold something forgotten or out of scope."""
    note: str | None = None
    """Why a claim is closed, or what to do about a failure."""
    replaced: tuple[ClaimInfo, ...] = ()
    """The claims that Dream closed in favour of this one."""
    rivals: tuple[ClaimInfo, ...] = ()
    """The claims in a conflict."""
    evidence: tuple[QuoteInContext, ...] = ()
    """Up to three of the claim's citations, the user's own words first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InboxGroup:
    name: str
    """`instructions`, `reversals`, `outdated`, `conflicts`, `failures`, `rules`, or a page's path."""
    title: str
    ids: tuple[str, ...]
    """The ids of all its items, whatever the limit."""
    is_page: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class RoutineChanges:
    """What is counted instead of listed."""

    summary_lines: int = 0
    record_lines: int = 0
    """Lines that code wrote from the record of work."""
    confirmed: int = 0
    """Claims that only gained evidence or bookkeeping."""
    merged: int = 0
    """Claims closed as duplicates."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Inbox:
    """What Dream changed that the owner has not decided on. The most consequential comes first."""

    commit: str
    """The memory's commit when it was listed. Pass it to `decide` as `through`."""
    waiting: int
    """How many items there are in all, whatever the group and limit."""
    since: str | None = None
    """When the oldest Dream with undecided changes landed."""
    until: str | None = None
    """When the newest did."""
    groups: tuple[InboxGroup, ...] = ()
    items: tuple[InboxItem, ...] = ()
    routine: RoutineChanges = RoutineChanges()


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What a decision did or, in a dry run, would do."""

    action: str
    items: tuple[str, ...]
    """The ids that it applies to."""
    claims: tuple[ClaimInfo, ...] = ()
    """Those that are claims, as they read afterwards."""
    closed: tuple[ClaimInfo, ...] = ()
    """The other claims that fall with them."""
    reopened: tuple[ClaimInfo, ...] = ()
    survived: tuple[ClaimInfo, ...] = ()
    """Claims that lose some support, but still have other support."""
    same_words: tuple[ClaimInfo, ...] = ()
    """Claims that stay current and quote the same words as a dropped one, so they may say the same."""
    removed_facts: tuple[str, ...] = ()
    """The facts that a new wording no longer states."""
    redacted: bool = False
    """Whether a secret was redacted from the wording or the reason."""
    waiting: int = 0
    """How many items are left in the inbox."""
    commit: str | None = None
    """None if nothing changed, and in a dry run."""
    dry_run: bool = False
