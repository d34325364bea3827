"""Assigns a model's new claims to their project, links them to decisions, and keeps projects private."""

import contextlib
from dataclasses import replace
from importlib import resources

from brain.formats import layout, projects
from brain.formats.claim import Claim
from brain.formats.encoding import Encoding
from brain.formats.scope import Audience
from brain.gate import evidence
from brain.gate.edits import claim_edits
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_fact
from brain.logic.syntax import Signature
from brain.logic.terms import Fact, format_value
from brain.settings import edit_toml
from brain.store import history
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.tree import Tree

RULES = "knowledge/rules/projects.dl"
RELATIONS = ("chosen", "renamed", "depends_on")

_IN_USE = Signature("in_use", 2)


def with_project(tree: Tree, claim: Claim, audience: Audience | None = None) -> Claim:
    """Set the claim's project if all its evidence comes from one, and add it to the project facts."""
    sessions = (item.session for item in evidence.supporting_evidence(tree, claim))
    projects = {session.project for session in sessions if session.kind != "connector"}
    # A claim that cites no conversation belongs to the writer's project.
    if audience and not projects:
        claim = replace(claim, project=audience.project)
    project = claim.project or (projects.pop() if len(projects) == 1 else None)
    if project is None:
        return claim

    def completed(atom: str) -> str:
        fact = parse_fact(atom)
        short = len(fact.args) == (2 if fact.relation in RELATIONS else 1)
        if short and fact.relation in (*RELATIONS, _IN_USE.name):
            return str(Fact(fact.relation, (project, *fact.args)))
        return atom

    return replace(
        claim,
        project=project,
        facts=tuple(map(completed, claim.facts)),
        when=claim.when and completed(claim.when),
    )


def inherit_privacy(tree: Tree) -> None:
    """Mark a project private if a private project was merged into it, by any clone."""
    private = set(tree.policy.private)
    merges = [entry for entry in projects.parse(tree.read(layout.PROJECTS)) if entry.was] if private else []
    while targets := {entry.project for entry in merges if entry.was in private} - private:
        private |= targets
    write_private(tree, private)


def write_private(tree: Tree, private: set[str]) -> None:
    if private != set(tree.policy.private):
        encoding, text = Encoding.read(tree.read(layout.POLICY) or b"")
        text = edit_toml(edit_toml(text, "private", None), "policy.private", sorted(private))
        tree.write(layout.POLICY, encoding.encode(text))


def without_project(atom: str, claim: Claim) -> str:
    """Remove the project argument from one of the claim's atoms, giving the form that a model writes."""
    return atom.replace(f"({format_value(claim.project)}, ", "(", 1) if claim.project else atom


def complete_claims(tree: Tree, audience: Audience | None) -> None:
    """Give each new claim its project, a start date for its project facts, and a `when` condition."""
    dependent = []
    for edit in claim_edits(tree):
        for _, claim in edit.added_claims():
            old = claims.get(tree.base, claim.id or "")
            if layout.is_summary(edit.path) or (old and old.claim.facts == claim.facts):
                continue
            claim = with_project(tree, claim, audience)
            if facts := _project_facts(claim):
                _install_rules(tree)
                # An undated value would supersede nothing.
                claim = replace(
                    claim, since=claim.since or min(evidence.evidence_dates(tree, claim), default=None)
                )
            claims.update(tree, claim)
            if not (claim.when or claim.closed):
                dependent += [(claim, fact) for fact in facts if fact.relation == "depends_on"][:1]
    with contextlib.suppress(RuleError):
        _add_conditions(tree, dependent)


def _project_facts(claim: Claim) -> list[Fact]:
    facts = map(parse_fact, claim.facts)
    return [fact for fact in facts if fact.relation in RELATIONS and fact.args[:-2] == (claim.project,)]


def _install_rules(tree: Tree) -> None:
    """Add the project rules to a memory that never had them. If the owner deleted them, do not."""
    if tree.read(RULES) is None and not any(history.commits(tree.git, "-1", tree.commit, "--", RULES)):
        tree.write(RULES, resources.files("memory_template").joinpath(RULES).read_bytes())


def _add_conditions(tree: Tree, dependent: list[tuple[Claim, Fact]]) -> None:
    """Add `when=in_use(...)` to each dependent claim whose dependency traces back to a `chosen` fact."""
    if not dependent:
        return
    world = World(tree)
    engine = world.engine({_IN_USE})
    pending = {(fact.args[0], fact.args[1]) for _, fact in dependent}
    # Work bottom-up. Conditions on a dependency cycle would leave every claim in it without a proof.
    while ready := [
        (claim, fact)
        for claim, fact in dependent
        if fact.args[::2] not in pending and engine.holds(world.fact(_in_use(fact)))
    ]:
        for claim, fact in ready:
            claims.update(tree, replace(claim, when=_in_use(fact)))
            pending.discard((fact.args[0], fact.args[1]))
        dependent = [pair for pair in dependent if pair not in ready]
        if not dependent:
            return


def _in_use(dependency: Fact) -> str:
    return str(Fact(_IN_USE.name, dependency.args[::2]))
