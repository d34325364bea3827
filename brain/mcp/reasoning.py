"""The tools that ask what is true, and why."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from brain.errors import NotFoundError, UsageError
from brain.formatting import answer_lines, change_lines, claim_line, proof_lines
from brain.mcp.offers import Call, Offer, Skip, paged
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.results import Absence

_COMMITS = 10

_AsOf = Annotated[str | None, "What held at this time: 2026, 2026-06 or 2026-06-01. Default: now."]
_KnownAt = Annotated[str | None, "What the memory believed at this time or commit. Default: now."]


def query(
    call: Call,
    goal: Annotated[str, "Such as: works_at(P, acme), not lives_in(P, oslo). Variables are capitalised."],
    as_of: _AsOf = None,
    known_at: _KnownAt = None,
    skip: Skip = 0,
) -> str:
    """Answer a Datalog goal exactly, from the claims' facts and the rules. `rules` lists the relations.

    Names are lower_snake_case, and `owner` is the user. Not every claim has facts, so "no" means only that
    no fact says so: try `context` too. `why` shows whose word an answer rests on.
    """
    answers = call.memory.query(goal, as_of=as_of, known_at=known_at)
    return paged(counted_answers(answers), skip)


def why(
    call: Call,
    target: Annotated[str, "A claim's id, or a fact without variables, such as works_at(nadia, acme)."],
    as_of: _AsOf = None,
    known_at: _KnownAt = None,
    skip: Skip = 0,
) -> str:
    """The proof of a claim or fact, down to the quoted words. If a fact does not hold: why not."""
    memory = call.memory
    try:
        return paged(proof_lines(memory.why(target, as_of=as_of, known_at=known_at)), skip)
    except NotFoundError:
        if re.fullmatch(r"(?:c:)?[0-9a-z]{10}", target):
            raise NotFoundError(f"There is no claim {target!r}. `search` gives claims' ids.") from None
        if not re.match(r"\s*[a-z]", target):
            raise
    return paged(absence_lines(memory.why_not(target, as_of=as_of, known_at=known_at)), skip)


def what_if(
    call: Call,
    add: Annotated[list[str] | None, "Facts to suppose."] = None,
    remove: Annotated[list[str] | None, "Facts or claims' ids to suppose retracted."] = None,
    skip: Skip = 0,
) -> str:
    """What would start (+) and stop (-) holding if facts were added or retracted. Changes nothing."""
    if not (add or remove):
        raise UsageError("Give `add`, `remove` or both.")
    return paged(change_lines(call.memory.what_if(add=add or (), remove=remove or ())), skip)


def changes(
    call: Call,
    since: Annotated[str | None, "A time, such as 2026-06-01, or a commit. Default: the last write."] = None,
    skip: Skip = 0,
) -> str:
    """What the memory has come to believe (+) and stopped believing (-) since, and its latest commits."""
    memory = call.memory
    commits = memory.log(limit=_COMMITS)
    lines = change_lines(memory.changes(since or "HEAD~1")) if since or commits[1:] else ["No change."]
    latest = (f"  {each.commit[:10]} {each.time} {each.subject}" for each in commits)
    return paged([*lines, "Latest commits:", *latest], skip)


def rules(call: Call, skip: Skip = 0) -> str:
    """The relations in use, each with an example, and the rule files. Look here before you write a goal or a
    fact, so that you use the names that exist."""
    memory, lines = call.memory, []
    for each in memory.vocabulary():
        about = (
            counted(each.facts, "claim"),
            each.rules and counted(each.rules, "rule"),
            each.single and "one value at a time",
            each.example and f"such as {each.example}",
        )
        lines.append(f"{each.name}/{each.arity}: {', '.join(str(part) for part in about if part)}")
    files = [f"\nRule file {each.name}:\n{each.text.rstrip()}" for each in memory.rules()]
    return paged([*(lines or ["No claim has a fact yet."]), *files], skip)


def counted_answers(answers: Sequence[Mapping[str, object]]) -> list[str]:
    """With their number first, since a model miscounts lines."""
    total = [f"{counted(len(answers), 'answer')}:"] if len(answers) > 1 else []
    return [*total, *answer_lines(answers)]


def absence_lines(absence: "Absence") -> list[str]:
    return [
        absence.explanation,
        *(f"Stated, but not in force: {claim_line(each)}" for each in absence.claims),
    ]


OFFERS = (
    Offer(query, "Query the facts"),
    Offer(why, "Show a proof"),
    Offer(what_if, "Suppose a change"),
    Offer(changes, "Show what changed"),
    Offer(rules, "List relations and rules"),
)
