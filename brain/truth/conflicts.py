"""The conflict queue. It is worked out from the claims and pages, so there is none to keep in step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from brain.formats import layout
from brain.logic import checks, demand
from brain.logic.diagnostics import RuleError
from brain.logic.terms import Fact
from brain.results import Conflict
from brain.truth.proofs import Explainer
from brain.truth.timeline import rival_groups
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.tree import Tree

RIVAL = "rival"


def find_conflicts(world: World) -> list[Conflict]:
    return [
        *_rival_values(world),
        *_shared_names(world),
        *_sync_conflicts(world.tree),
        *_broken(world),
    ]


def _broken(world: World) -> Iterator[Conflict]:
    """What the gate would refuse in one write can still come of two clones' writes, or of an edit."""
    constraints = [rule for program in world.programs for rule in program.constraints]
    try:
        checks.check(world.programs)
        if not constraints:
            return
        explainer = Explainer(
            world, {each for rule in constraints for each in demand.relations_in(rule.body)}
        )
        for violation in explainer.engine.violations():
            under = {held.id for fact in violation.facts for held in explainer.claims_under(fact)}
            facts = ", ".join(map(str, violation.facts)) or "what is missing"
            yield Conflict(
                kind="constraint",
                message=f"`{violation.constraint}` is broken by {facts}.",
                claims=tuple(sorted(under)),
                pages=() if under else (violation.constraint.position.file,),
            )
    except RuleError as error:
        yield Conflict(kind="rules", message=f"The rules cannot run: {error.message}.", pages=(error.file,))


def _rival_values(world: World) -> Iterator[Conflict]:
    for signature in sorted(world.singles):
        holding = (span for span in world.spans(signature) if span.start <= world.moment < span.end)
        for group in rival_groups(holding):
            facts = sorted({str(Fact(signature.name, span.args)) for span in group})
            if len(facts) > 1:
                message = f"{' and '.join(facts)} both hold, but {signature} has one value at a time."
                yield Conflict(
                    kind="value", message=message, claims=tuple(sorted({span.claim for span in group}))
                )


def _shared_names(world: World) -> Iterator[Conflict]:
    for name, paths in sorted(world.entities.ambiguous.items()):
        yield Conflict(kind="alias", message=f"{name} could mean {' or '.join(paths)}.", pages=tuple(paths))


@dataclass(frozen=True, slots=True)
class ConflictRecord:
    path: str
    about: str
    whole: bool
    """It holds the other version of the file, and not just a passage from each side."""


def write_conflict_record(tree: Tree, kind: Literal["file", "text"], about: str, data: bytes) -> None:
    # The suffix keeps it from being read as a page, a rule or the target of a wikilink.
    tree.write(f"conflicts/{kind}-{layout.short_hash(data.hex())}/{about}.txt", data)


def conflict_records(tree: Tree) -> list[ConflictRecord]:
    found = filter(None, map(layout.CONFLICT_RECORD.fullmatch, tree.paths("conflicts/")))
    return [ConflictRecord(match[0], match[2], match[1] == "file") for match in found]


def rival_wordings(tree: Tree) -> list[tuple[str, str]]:
    """Each claim and its rival, while both are current."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND closed IS NULL AND instr(data, ?)"
    found = (claims.get(tree, each) for (each,) in sorted(set(tree.rows(query, f'["{RIVAL}", '))))
    return [
        (first.id, second.id)
        for second in found
        if second
        and (first := claims.get(tree, dict(second.claim.extra).get(RIVAL, "")))
        and not (first.claim.closed or second.claim.closed)
    ]


def _sync_conflicts(tree: Tree) -> Iterator[Conflict]:
    for pair in rival_wordings(tree):
        message = "Two clones reworded one claim. Choose with `brain sync --keep ID`."
        yield Conflict(kind="wording", message=message, claims=pair)
    for each in conflict_records(tree):
        remedy = (
            "Choose with `brain sync --keep FILE`."
            if each.whole
            else "Edit it as you want it, then run `brain sync --keep FILE`."
        )
        message = f"Two clones changed {each.about} in different ways. {remedy}"
        yield Conflict(kind="file", message=message, pages=(each.about, each.path))
