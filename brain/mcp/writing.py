"""The tools that write. Each call is one checked commit, which the user can undo."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from brain.formatting import claim_line
from brain.mcp.offers import Call, Offer

_SHOWN = 30


def remember(
    call: Call,
    text: Annotated[str, "One statement that stands alone: name who or what it is about, and give dates."],
    subject: Annotated[
        str | None,
        "The person, project or thing whose page it goes on; `owner` is the user. Default: a note.",
    ] = None,
    facts: Annotated[list[str] | None, "What it states, for `query`: uses(atlas, postgres)."] = None,
    since: Annotated[str | None, "When it became true: 2026, 2026-06 or 2026-06-01."] = None,
    until: Annotated[str | None, "When it ends, if that is known."] = None,
    when: Annotated[str | None, "A fact: the claim stands only while the rules derive it."] = None,
    confidence: Annotated[float | None, "From 0 to 1, if you are unsure."] = None,
) -> str:
    """Keep something for later conversations: a decision, a finding, or what the user asked you to remember.

    It is recorded as your word, under your name, and never replaces what the user said.
    """
    from brain.truth.conflicts import find_conflicts

    memory = call.memory
    result = memory.remember(
        text,
        subject=subject,
        facts=facts or (),
        when=when,
        since=since,
        until=until,
        confidence=confidence,
        agent=call.agent,
    )
    lines = list(
        _effects(call, {"Remembered": [result.id], "Closed": result.closed, "Reopened": result.reopened})
    )
    if result.redacted:
        lines.append("A secret in it was redacted, and is not stored.")
    if result.similar_pages:
        lines.append(f"That page is new. Pages with a name like it: {', '.join(result.similar_pages)}.")
    if facts:
        with call.handles.world() as world:
            lines += [
                f"Conflict between {' and '.join(each.claims)}: {each.message} "
                "If the user said that one is over, `retract` it with ended=true."
                for each in find_conflicts(world)
                if result.id in each.claims
            ]
    return "\n".join(lines)


def retract(
    call: Call,
    target: Annotated[str | None, "A claim's id, or a fact: then every claim that states it."] = None,
    session: Annotated[str | None, "Instead, a session's id: all that rests on that conversation."] = None,
    ended: Annotated[bool, "It was true and no longer is. Default: it was never true."] = False,
    at: Annotated[str | None, "When it ended. Default: now."] = None,
) -> str:
    """Strike through a claim that is wrong or over, and all that was concluded from it.

    Retract what the user said only if they tell you to. `what_if` shows beforehand what would fall. The words
    stay in the history: only the user can erase them.
    """
    result = call.memory.retract(target, session=session, ended=ended, at=at)
    groups = {
        "Closed": result.closed,
        "Reopened": result.reopened,
        "Standing on other support": result.survived,
    }
    nothing_fell = "Done; no claim fell." if result.commit else "Nothing changed."
    return "\n".join(_effects(call, groups)) or nothing_fell


def set_rules(
    call: Call,
    name: Annotated[str, "The rule file's name. One of that name is replaced."],
    text: Annotated[str, "All of the file. Empty removes it."],
) -> str:
    """Add, replace or remove a file of Datalog rules. For example:

    #single works_at/2.   % a newer value supersedes
    open_lead(C) :- candidate(C), not ruled_out(C).
    flights(P, count(Trip)) :- flew(P, Trip).   % also sum, min, max
    :- viable(P), not_viable(P).   % a constraint

    It may hold no facts: state those with `remember`.
    """
    from brain.ops.reasoning import ruling
    from brain.progress import silent

    if text.strip():
        with call.handles.git() as git:
            result = ruling.add_from_agent(git, text, name, call.agent, call.handles.audience, silent)
    else:
        result = call.memory.remove_rules(name)
    call.remarks.extend(map(str, result.warnings))
    done = "The rules are in." if text.strip() else "The rules are gone."
    head = done if result.commit else "Nothing changed."
    return "\n".join((head, *_effects(call, {"Closed": result.closed, "Reopened": result.reopened})))


def alias(
    call: Call,
    page: Annotated[str, "A page, by any of its names or its path."],
    names: Annotated[list[str], "Other names for the same subject."],
    remove: Annotated[bool, "Take these names away instead."] = False,
) -> str:
    """Give a page further names. Links and facts then treat them all as one subject."""
    result = call.memory.alias(page, *names, remove=remove)
    call.remarks.extend(f"{each.path}: {each.reason}" for each in result.notices)
    return f"{result.path} goes by: {', '.join((result.title, *result.aliases))}."


def _effects(call: Call, groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    from brain.ops.reading import describe
    from brain.wiki import claims

    with call.handles.tree() as tree:
        for heading, ids in groups.items():
            for held in filter(None, (claims.get(tree, each) for each in ids[:_SHOWN])):
                yield f"{heading}: {claim_line(describe(tree, held))}"
            if len(ids) > _SHOWN:
                yield f"{heading}: {len(ids) - _SHOWN:,} more; `changes` lists them."


OFFERS = (
    Offer(remember, "Remember something", "adds"),
    Offer(retract, "Retract a claim", "destroys"),
    Offer(set_rules, "Set or remove rules", "destroys"),
    Offer(alias, "Give a page other names", "destroys"),
)
