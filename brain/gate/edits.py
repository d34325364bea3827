"""What a change does to each file, and what the operation behind it may do."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.scope import Audience
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class WritePolicy:
    operation: str
    writable: Callable[[str], bool]
    unattended: bool = False
    """Nobody asked for each closing, so their share is capped."""
    by_model: bool = False
    """A model wrote it. Code completes its claims, and it must say what replaces each one that it closes."""
    restoring: bool = False
    """The words are not new: they put back an earlier state, or carry a person's edit to its copies."""
    recording: bool = False
    """It records what has happened anyway. No constraint can refuse that; `lint` shows one that it breaks."""
    erasing: bool = False
    """It only takes away, and what was already wrong with the rest must not stop that."""
    audience: Audience | None = None
    """For a writer that is given only part of the memory."""


@dataclass
class Edit:
    """A page, note or summary before and after. `lint` gives no `old`, and so judges everything."""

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
        """The added blocks, less claims that were only closed or reopened: their faults are old ones."""
        before = {claim.id: claim for _, claim in self.removed_claims()}

        def only_turned(new: Claim) -> bool:
            old = before.get(new.id)
            return (
                old is not None
                and old != new
                and new.code in (None, old.code)
                and _apart_from_state(old) == _apart_from_state(new)
            )

        return [block for block in self.added if not (block.claim and only_turned(block.claim))]

    def added_claims(self) -> Iterable[tuple[Block, Claim]]:
        """The new and altered claims that have an id."""
        return ((block, block.claim) for block in self.added if block.claim and block.claim.id)

    def removed_claims(self) -> Iterable[tuple[Block, Claim]]:
        """The old forms of the claims that were altered or taken out."""
        return ((block, block.claim) for block in self.removed if block.claim and block.claim.id)


def new_citations(claim: Claim, earlier: Mapping[str, Claim]) -> list[Citation]:
    """Those that none of its earlier copies had."""
    cited = {citation for copy in earlier.values() for citation in copy.citations}
    return [citation for citation in claim.citations if citation not in cited]


def _apart_from_state(claim: Claim) -> Claim:
    return replace(claim.reopen(), code=None, language="")


def _missing_from(other: Document | None, document: Document | None) -> list[Block]:
    spare = Counter(_identity(block) for block in (other.blocks if other else ()))
    missing = []
    for block in document.blocks if document else ():
        spare[_identity(block)] -= 1
        if spare[_identity(block)] < 0 and block.kind != "blank":
            missing.append(block)
    return missing


def _identity(block: Block) -> tuple[str, Claim | None]:
    return block.raw.replace("\r\n", "\n").rstrip("\n"), block.claim
