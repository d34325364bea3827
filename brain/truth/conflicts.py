"""The conflict queue. It is worked out from the claims and pages, so there is none to keep in step."""

from collections.abc import Iterator

from brain.logic import checks, demand
from brain.logic.diagnostics import RuleError
from brain.logic.terms import Fact
from brain.results import Conflict
from brain.truth import rivals
from brain.truth.explaining import Explainer
from brain.truth.timeline import rival_groups
from brain.truth.world import World


def conflicts(world: World) -> list[Conflict]:
    return [*_rival_values(world), *_shared_names(world), *rivals.conflicts(world.tree), *_broken(world)]


def _broken(world: World) -> Iterator[Conflict]:
    """What the gate would refuse in one write can still come of two clones' writes, or of an edit."""
    constraints = [rule for program in world.programs for rule in program.constraints]
    try:
        checks.check(world.programs)
        if not constraints:
            return
        explainer = Explainer(world, {each for rule in constraints for each in demand.reads(rule.body)})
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
