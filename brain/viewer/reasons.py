"""What the rules conclude, and what was said of a subject in order of time."""

import contextlib
from dataclasses import dataclass
from itertools import islice

from brain.errors import BrainError
from brain.logic.syntax import Atom, Goal, Variable
from brain.logic.terms import Fact
from brain.ops.reasoning.comparing import periods_of
from brain.results import Period
from brain.viewer.site import Site
from brain.wiki.claims import StoredClaim

FACTS_A_RELATION = 200


@dataclass(frozen=True, slots=True)
class Derived:
    relation: str
    facts: list[str]
    total: int = 0
    error: str | None = None


def derived(site: Site) -> list[Derived]:
    """Each relation that has a rule and a fact. One that cannot be worked out says why."""
    world, found = site.world, []
    try:
        heads = sorted({rule.head.signature for program in world.programs for rule in program.rules})
    except BrainError as error:
        return [Derived("The rules cannot run", [], error=str(error))]
    for head in heads:
        names = [f"V{index}" for index in range(head.arity)]
        try:
            answers = world.answer(Goal((Atom(head.name, tuple(map(Variable, names))),)))
        except BrainError as error:
            found.append(Derived(str(head), [], error=str(error)))
            continue
        facts = (str(Fact(head.name, tuple(each[name] for name in names))) for each in answers)
        if answers:
            found.append(Derived(str(head), list(islice(facts, FACTS_A_RELATION)), len(answers)))
    return found


def periods(site: Site, path: str) -> list[Period]:
    """Rules that do not run are reported among the conflicts, and leave the rest of a timeline standing."""
    with contextlib.suppress(BrainError):
        # A bracket would make the title read as an atom.
        return periods_of(site.world, site.title(path).replace("(", " "))
    return []


def dated_claims(site: Site, path: str) -> list[tuple[str, StoredClaim]]:
    """A page's claims, each with when it began or else was first said. The undated have "" and come last."""
    rows = site.tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND path = ? ORDER BY rowid", path)
    found = []
    for held in filter(None, (site.claim(claim_id) for (claim_id,) in rows)):
        said = (site.sessions.get(citation.path) for citation in held.claim.citations)
        first = min((each.date for each in said if each and each.date), default="")
        found.append(((held.claim.since or first)[:10], held))
    return sorted(found, key=lambda pair: (not pair[0], pair[0]))
