"""The consistency check: a change may not break a constraint."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.scope import Audience
from brain.logic import checks, demand
from brain.logic.diagnostics import RuleError
from brain.logic.engine import Violation
from brain.logic.syntax import Signature
from brain.truth import maintenance
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree


def rule_finding(error: RuleError) -> Finding:
    return Finding(
        error.file, error.line, "bad-rule", f"Column {error.column}: {error.message}.", error.remedy
    )


def _constrained(world: World) -> set[Signature]:
    return {
        each
        for program in world.programs
        for rule in program.constraints
        for each in demand.relations_in(rule.body)
    }


def _key(violation: Violation) -> tuple[str, tuple[str, ...]]:
    return str(violation.constraint), tuple(map(str, violation.facts))


def new_violations(tree: Tree, audience: Audience | None = None) -> list[Finding]:
    """Constraints hold over the whole memory, but a writer is told only of facts that it is given."""
    found = _newly_broken(tree)
    if not (found and audience):
        return found
    given = scoped_to(tree, audience)
    seen = {each.message: each for each in all_violations(given)}
    return [seen.get(each.message) or _without_particulars(given, each) for each in found]


def _without_particulars(given: Tree, finding: Finding) -> Finding:
    message = "Together with what is kept for other projects, this change breaks a rule."
    remedy = "Leave its facts or rules out, or tell the owner."
    if given.read(finding.file) is None or (finding.claim and not claims.get(given, finding.claim)):
        return Finding("knowledge/rules", 1, finding.code, message, remedy)
    return replace(finding, message=message, remedy=remedy)


def _newly_broken(tree: Tree) -> list[Finding]:
    changed = maintenance.changed_relations(tree)
    if changed == set():
        return []
    world = World(tree)
    try:
        checks.check(world.programs)
        # New rules are run in full once, so that a runaway one is refused now and not met by every query.
        wanted = world.signatures if any(map(layout.is_rules, tree.change)) else _constrained(world)
        if not maintenance.affects(world, changed, wanted):
            return []
        explainer = Explainer(world, wanted)
        violations = explainer.engine.violations()
    except RuleError as error:
        return [rule_finding(error)]
    old = _old_violations(World(tree.base, world.moment)) if violations else set()
    return [_finding(tree, explainer, each) for each in violations if _key(each) not in old]


def _old_violations(world: World) -> set[tuple[str, tuple[str, ...]]]:
    try:
        return set(map(_key, world.engine(_constrained(world)).violations()))
    except RuleError:
        return set()


def all_violations(tree: Tree) -> Iterator[Finding]:
    """For `lint`."""
    world = World(tree)
    try:
        checks.check(world.programs)
        explainer = Explainer(world, _constrained(world))
        yield from (_finding(tree, explainer, each) for each in explainer.engine.violations())
    except RuleError as error:
        yield rule_finding(error)


def _finding(tree: Tree, explainer: Explainer, violation: Violation) -> Finding:
    """At a claim of this change that it rests on, if there is one, so that leaving that out mends it."""
    under = [held for fact in violation.facts for held in explainer.claims_under(fact)]
    message = (
        f"`{violation.constraint}` is broken by {', '.join(map(str, violation.facts)) or 'what is missing'}."
    )
    remedy = (
        f"Retract or close one of {', '.join(held.id for held in under)}." if under else "Add what it needs."
    )
    for held in under:
        old, document = claims.get(tree.base, held.id), tree.parsed(held.files[0])
        if (
            (old is None or old.claim != held.claim)
            and document
            and (index := document.index_of(held.id)) is not None
        ):
            return Finding(document.path, document.blocks[index].line, "constraint", message, remedy, held.id)
    position = violation.constraint.position
    return Finding(position.file, position.line, "constraint", message, remedy)


def unknown_relations(tree: Tree, path: str | None = None) -> list[Finding]:
    """Relations that rules read and nothing defines: all those in one file, or else only the near misses."""
    world = World(tree)
    try:
        found = checks.warnings(world.programs, world.given)
    except RuleError:
        return []
    return [
        Finding(
            each.file,
            each.line,
            "unknown-relation",
            f"{each.message[0].upper()}{each.message[1:]}.",
            each.remedy,
        )
        for each in found
        if (each.file == path if path else each.near_miss)
    ]
