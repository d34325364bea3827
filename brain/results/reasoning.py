"""Results of the reasoning operations: proofs, missing premises, changes, periods and relations."""

from dataclasses import dataclass

from brain.results.reads import ClaimInfo


@dataclass(frozen=True, slots=True, kw_only=True)
class ProofStep:
    fact: str | None
    """None for a claim that was asked about by id."""
    holds: bool = True
    rule: str | None = None
    claims: tuple[ClaimInfo, ...] = ()
    """The claims that state it. With no rule and no claim, it comes from a rule file or the clock.

    If it does not hold: the closed claims that stated it or a missing premise.
    """
    conditions: tuple[str, ...] = ()
    """Negations and comparisons that were met, or why it does not hold."""
    premises: tuple["ProofStep", ...] = ()
    confidence: float | None = None
    """For the top step: the product along a proof, and the best across proofs."""
    elided: bool = False
    """Its premises are shown earlier, or lie too deep; ask `why` of this fact."""
    successor: ClaimInfo | None = None
    """For a closed claim: the claim that took its place."""
    dependents: tuple[ClaimInfo, ...] = ()
    """For the claim that was asked about: the conclusions that rest on it, nearest first."""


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
    """How many current claims state a fact of this relation."""
    rules: int
    single: bool
    example: str | None
