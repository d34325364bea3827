"""The consistency check: a change must not break a Datalog constraint or leave rules that cannot run."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.scope import Audience
from brain.logic import checks
from brain.logic.diagnostics import RuleError
from brain.logic.engine import Violation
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


def _key(violation: Violation) -> tuple[str, tuple[str, ...]]:
    return str(violation.constraint), tuple(map(str, violation.facts))


def new_violations(tree: Tree, audience: Audience | None = None) -> list[Finding]:
    """Return findings for the constraints that the change breaks.

    Constraints apply to the whole memory, but findings reveal only the facts that `audience` may see.
    """
    findings = _new_violations(tree)
    if not (findings and audience):
        return findings
    scoped = scoped_to(tree, audience)
    visible = {finding.message: finding for finding in all_violations(scoped)}
    return [visible.get(finding.message) or _without_details(scoped, finding) for finding in findings]


def _without_details(scoped: Tree, finding: Finding) -> Finding:
    message = "Together with other projects' facts, this change breaks a rule."
    remedy = "Leave its facts or rules out, or tell the owner."
    if scoped.read(finding.file) is None or (finding.claim and not claims.get(scoped, finding.claim)):
        return Finding("knowledge/rules", 1, finding.code, message, remedy)
    return replace(finding, message=message, remedy=remedy)


def _new_violations(tree: Tree) -> list[Finding]:
    changed = maintenance.changed_relations(tree)
    if changed == set():
        return []
    world = World(tree)
    try:
        checks.check(world.programs)
        # Evaluate changed rules in full once, so that a runaway rule is refused now and not at every query.
        wanted = world.signatures if any(map(layout.is_rules, tree.change)) else world.constrained
        if not maintenance.affects(world, changed, wanted):
            return []
        explainer = Explainer(world, wanted)
        violations = explainer.engine.violations()
    except RuleError as error:
        return [rule_finding(error)]
    old = _old_violations(World(tree.base, world.moment)) if violations else set()
    return [_finding(tree, explainer, violation) for violation in violations if _key(violation) not in old]


def _old_violations(world: World) -> set[tuple[str, tuple[str, ...]]]:
    try:
        return set(map(_key, world.engine(world.constrained).violations()))
    except RuleError:
        return set()


def all_violations(tree: Tree) -> Iterator[Finding]:
    """Yield a finding for every broken constraint, new or old."""
    world = World(tree)
    try:
        checks.check(world.programs)
        explainer = Explainer(world, world.constrained)
        yield from (_finding(tree, explainer, violation) for violation in explainer.engine.violations())
    except RuleError as error:
        yield rule_finding(error)


def _finding(tree: Tree, explainer: Explainer, violation: Violation) -> Finding:
    """Report a violation at a changed claim if one is involved, so that dropping that claim fixes it."""
    involved = [stored for fact in violation.facts for stored in explainer.supporting_claims(fact)]
    message = (
        f"`{violation.constraint}` is broken by {', '.join(map(str, violation.facts)) or 'what is missing'}."
    )
    remedy = (
        f"Retract or close one of {', '.join(stored.id for stored in involved)}."
        if involved
        else "Add a claim with the fact that the constraint requires."
    )
    for stored in involved:
        old, document = claims.get(tree.base, stored.id), tree.parsed(stored.files[0])
        if (
            (old is None or old.claim != stored.claim)
            and document
            and (index := document.index_of(stored.id)) is not None
        ):
            return Finding(
                document.path, document.blocks[index].line, "constraint", message, remedy, stored.id
            )
    position = violation.constraint.position
    return Finding(position.file, position.line, "constraint", message, remedy)


def unknown_relations(tree: Tree, path: str | None = None) -> list[Finding]:
    """Warn of relations that rules use but nothing defines: all in `path`, or else only likely typos."""
    world = World(tree)
    try:
        warnings = checks.warnings(world.programs, world.base_signatures)
    except RuleError:
        return []
    return [
        Finding(
            warning.file,
            warning.line,
            "unknown-relation",
            f"{warning.message[0].upper()}{warning.message[1:]}.",
            warning.remedy,
        )
        for warning in warnings
        if (warning.file == path if path else warning.near_miss)
    ]
