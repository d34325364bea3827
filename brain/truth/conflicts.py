"""Lists open conflicts: between facts, page names, constraints, and the edits of two clones.

Conflicts are computed from the tree on demand, so there is no stored queue to update. When `sync` cannot
merge two edits, it keeps both. A second wording of a claim becomes a claim of its own that names the first in
`rival=`. Anything else becomes a record under `conflicts/`, named after the file in conflict.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from brain.formats import layout
from brain.logic import checks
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
        *_value_conflicts(world),
        *_name_conflicts(world),
        *_sync_conflicts(world.tree),
        *_constraint_conflicts(world),
    ]


def _constraint_conflicts(world: World) -> Iterator[Conflict]:
    """Broken constraints and rules. The gate refuses these, but a merge or a hand edit can cause them."""
    programs = world.programs
    try:
        checks.check(programs)
        if not any(program.constraints for program in programs):
            return
        explainer = Explainer(world, world.constrained)
        for violation in explainer.engine.violations():
            claim_ids = {
                stored.id for fact in violation.facts for stored in explainer.supporting_claims(fact)
            }
            facts = ", ".join(map(str, violation.facts)) or "what is missing"
            yield Conflict(
                kind="constraint",
                message=f"`{violation.constraint}` is broken by {facts}.",
                claims=tuple(sorted(claim_ids)),
                pages=() if claim_ids else (violation.constraint.position.file,),
            )
    except RuleError as error:
        yield Conflict(kind="rules", message=f"The rules cannot run: {error.message}.", pages=(error.file,))


def _value_conflicts(world: World) -> Iterator[Conflict]:
    for signature in sorted(world.singles):
        current = (span for span in world.spans(signature) if span.start <= world.moment < span.end)
        for group in rival_groups(current):
            facts = sorted({str(Fact(signature.name, span.args)) for span in group})
            if len(facts) > 1:
                message = f"{' and '.join(facts)} both hold, but {signature} has one value at a time."
                yield Conflict(
                    kind="value", message=message, claims=tuple(sorted({span.claim for span in group}))
                )


def _name_conflicts(world: World) -> Iterator[Conflict]:
    for name, paths in sorted(world.entities.ambiguous.items()):
        yield Conflict(kind="alias", message=f"{name} could mean {' or '.join(paths)}.", pages=tuple(paths))


@dataclass(frozen=True, slots=True)
class ConflictRecord:
    path: str
    about: str
    whole: bool
    """True if the record holds the whole other version of the file, False if a passage from each side."""


def write_conflict_record(tree: Tree, kind: Literal["file", "text"], about: str, data: bytes) -> None:
    # The `.txt` suffix stops the record from being read as a page, a rule file or a wikilink target.
    tree.write(f"conflicts/{kind}-{layout.short_hash(data.hex())}/{about}.txt", data)


def conflict_records(tree: Tree) -> list[ConflictRecord]:
    matches = filter(None, map(layout.CONFLICT_RECORD.fullmatch, tree.paths("conflicts/")))
    return [ConflictRecord(match[0], match[2], match[1] == "file") for match in matches]


def rival_wordings(tree: Tree) -> list[tuple[str, str]]:
    """The id pairs of current claims that are two wordings of the same claim."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND closed IS NULL AND instr(data, ?)"
    candidates = (
        claims.get(tree, claim_id) for (claim_id,) in sorted(set(tree.rows(query, f'["{RIVAL}", ')))
    )
    return [
        (first.id, second.id)
        for second in candidates
        if second
        and (first := claims.get(tree, dict(second.claim.extra).get(RIVAL, "")))
        and not (first.claim.closed or second.claim.closed)
    ]


def _sync_conflicts(tree: Tree) -> Iterator[Conflict]:
    for pair in rival_wordings(tree):
        message = "Two clones reworded one claim. Choose with `brain sync --keep ID`."
        yield Conflict(kind="wording", message=message, claims=pair)
    for record in conflict_records(tree):
        remedy = (
            "Choose with `brain sync --keep FILE`."
            if record.whole
            else "Edit the file, then run `brain sync --keep FILE`."
        )
        message = f"Two clones changed {record.about} in different ways. {remedy}"
        yield Conflict(kind="file", message=message, pages=(record.about, record.path))
