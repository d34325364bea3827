"""The gate's inputs: `WritePolicy` (what an operation may do) and `Edit` (one file before and after)."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.outdated import UNMARKED
from brain.formats.scope import Audience
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class WritePolicy:
    """What an operation may write, and which normalization steps and checks apply to it."""

    operation: str
    writable: Callable[[str], bool]
    unattended: bool = False
    """No person approved the change, so stricter checks apply and the share of closed claims is capped."""
    by_model: bool = False
    """A model wrote the change. Its claims get a project, and each claim it closes needs a successor."""
    restoring: bool = False
    """The change has no new text: it restores an earlier state or propagates a hand edit."""
    recording: bool = False
    """The change records what has already happened, so constraints cannot refuse it. `lint` reports them."""
    erasing: bool = False
    """The change only removes content, so errors in what remains must not block it."""
    audience: Audience | None = None
    """Set when the writer can see only part of the memory."""


@dataclass
class Edit:
    """A page, note or summary before and after a change. `lint` passes `old=None` to check all of it."""

    path: str
    old: Document | None
    new: Document | None

    @classmethod
    def of(cls, tree: Tree, path: str) -> "Edit":
        return cls(path, tree.base.parsed(path), tree.parsed(path))

    @cached_property
    def added(self) -> list[Block]:
        return _missing_from(self.old, self.new)

    @cached_property
    def removed(self) -> list[Block]:
        return _missing_from(self.new, self.old)

    @cached_property
    def written(self) -> list[Block]:
        """The added blocks, except claims that were only closed or reopened, whose errors are not new."""
        before = {claim.id: claim for _, claim in self.removed_claims()}

        def only_state_changed(new: Claim) -> bool:
            old = before.get(new.id)
            return (
                old is not None
                and old != new
                and new.code in (None, old.code)
                and _without_state(old) == _without_state(new)
            )

        return [block for block in self.added if not (block.claim and only_state_changed(block.claim))]

    def added_claims(self) -> Iterable[tuple[Block, Claim]]:
        """Yield the new and altered claims that have an id."""
        return ((block, block.claim) for block in self.added if block.claim and block.claim.id)

    def removed_claims(self) -> Iterable[tuple[Block, Claim]]:
        """Yield the old versions of the claims that were altered or removed."""
        return ((block, block.claim) for block in self.removed if block.claim and block.claim.id)


def claim_edits(tree: Tree) -> list[Edit]:
    """Return an `Edit` for each page, note and summary that the tree's change touches."""
    return [Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path)]


def new_citations(claim: Claim, earlier: Mapping[str, Claim]) -> list[Citation]:
    """Return the citations that none of the claim's earlier copies had."""
    cited = {citation for copy in earlier.values() for citation in copy.citations}
    return [citation for citation in claim.citations if citation not in cited]


def _without_state(claim: Claim) -> Claim:
    return replace(claim.reopen(), code=None, language="", mark=UNMARKED)


def _missing_from(other: Document | None, document: Document | None) -> list[Block]:
    """Return the non-blank blocks of `document` that `other` lacks, counting duplicates."""
    spare = Counter(_identity(block) for block in (other.blocks if other else ()))
    missing = []
    for block in document.blocks if document else ():
        spare[_identity(block)] -= 1
        if spare[_identity(block)] < 0 and block.kind != "blank":
            missing.append(block)
    return missing


def _identity(block: Block) -> tuple[str, Claim | None]:
    return block.raw.replace("\r\n", "\n").rstrip("\n"), block.claim
