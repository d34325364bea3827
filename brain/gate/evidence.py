"""Putting a claim of the tree before the grounding check."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import span_of
from brain.formats.session import Session, Turn
from brain.gate.edits import Edit, new_citations
from brain.gate.grounding import Evidence, Fault, Names, Statement, ground
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_fact
from brain.logic.syntax import signature_of
from brain.text.words import fold_space
from brain.truth.conditions import is_revivable
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims, pages
from brain.wiki.tree import Tree


def _evidence_of(tree: Tree, citations: Sequence[Citation]) -> list[Evidence]:
    """The citations that lead to live turns."""
    return [
        Evidence(session, citation.turn, citation.quote)
        for citation in citations
        if (session := tree.session(citation.path)) and (turn := session.turn(citation.turn)) and turn.live
    ]


def supporting_evidence(tree: Tree, claim: Claim) -> list[Evidence]:
    """A claim's own evidence, and that of the claims from which it is drawn."""
    citations, seen, premises = list(claim.citations), {claim.id}, list(claim.premises)
    while premises:
        premise = premises.pop()
        if premise not in seen and (held := claims.get(tree, premise)):
            citations += held.claim.citations
            premises += held.claim.premises
        seen.add(premise)
    return _evidence_of(tree, list(dict.fromkeys(citations)))


def speakers_of(tree: Tree, claim: Claim) -> list[str | None]:
    """Who spoke each turn that supports a claim."""
    return [
        turn.speaker for each in supporting_evidence(tree, claim) if (turn := each.session.turn(each.turn))
    ]


def evidence_dates(tree: Tree, claim: Claim) -> list[str]:
    """The date of each turn that supports a claim, where it has one."""
    times = (
        each.session.time_of(each.session.turns[each.turn - 1]) for each in supporting_evidence(tree, claim)
    )
    return [time.date().isoformat() for time in times if time]


def proof_of(tree: Tree, claim: Claim) -> Evidence:
    """A conditional claim's evidence, as one turn: its atom, and the claims in that atom's proof."""
    world, lines = World(tree), [claim.when or ""]
    with contextlib.suppress(RuleError):
        fact = world.fact(lines[0])
        lines += (
            pages.plain_text(tree, held.claim.text)
            for held in Explainer(world, {signature_of(fact)}).claims_under(fact)
        )
    text = "\n".join((*lines, lines[0].replace("_", " ")))
    return Evidence(Session("proof", (Turn(1, "user", text),), kind="document"), 1, text)


def statement_of(tree: Tree, claim: Claim, path: str) -> Statement:
    """A copy in a note has the subject of the page on which the claim also stands."""
    homes = [path] if layout.is_page(path) else filter(layout.is_page, claims.copies(tree, claim.id or ""))
    page = next((pages.by_path(tree, home) for home in homes), None)
    return Statement(
        text=pages.plain_text(tree, claim.text, path),
        subject=page.title if page else None,
        facts=tuple(map(parse_fact, claim.facts)),
        kind=claim.kind,
        since=claim.since,
        until=claim.until,
        code=claim.code,
    )


def _names_in(tree: Tree) -> Names:
    return Names(tree.policy.owner or None, lambda name: pages.names_of(tree, name))


def faults(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """What grounding has against a claim in a file, less what a review of it has settled."""
    found = _all_faults(tree, claim, path)
    if found and claim.reviewed:
        earlier = claims.copies(tree.base, claim.id or "").values()
        if all({*old.citations} <= {*claim.citations} or old.closed for old in earlier):
            return [fault for fault in found if not fault.heuristic]
    return found


def _all_faults(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """A person's words need only a true quote."""
    evidence = supporting_evidence(tree, claim)
    if claim.when and not (claim.citations or claim.by_hand):
        statement = replace(statement_of(tree, claim, path), kind="inference")
        return ground(statement, [proof_of(tree, claim), *evidence], _names_in(tree))
    if not evidence:
        return [
            Fault(
                "unresolved-citation",
                "No citation leads to a live turn.",
                "Cite a turn that is not withdrawn.",
            )
        ]
    if claim.by_hand:
        return list(quote_faults(tree, claim.citations))
    return ground(statement_of(tree, claim, path), evidence, _names_in(tree))


def quote_faults(tree: Tree, citations: Sequence[Citation]) -> Iterator[Fault]:
    for citation in citations:
        session = tree.session(citation.path)
        turn = session.turn(citation.turn) if session else None
        if turn is None:
            message = f"There is no turn {citation.turn} in {citation.path}."
            yield Fault(
                "unresolved-citation", message, "Give the path from this file to the transcript, and #tN."
            )
        elif not turn.forgotten and not (
            citation.quote.strip() and fold_space(citation.quote) in fold_space(turn.text)
        ):
            message = f"{citation.quote[:60]!r} is not in turn {citation.turn} of {citation.path}."
            yield Fault("quote-not-in-turn", message, "Copy the words exactly from that turn.")


def stale_facts(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """The facts that a claim's own words no longer carry, after a person reworded it."""
    statement = replace(statement_of(tree, claim, path), since=None, until=None, code=None)
    words = f"{statement.text} {statement.subject or ''}"
    speaker = next(iter(speakers_of(tree, claim)), None)
    own = [Evidence(Session("", (Turn(1, "user", words, speaker),), project=claim.project), 1, words)]
    without = ground(replace(statement, facts=()), own, _names_in(tree))
    return [
        Fault(
            "stale-fact",
            f"The claim's words no longer carry its fact {fact}.",
            "Correct or delete the fact in its comment.",
        )
        for fact in statement.facts
        if ground(replace(statement, facts=(fact,)), own, _names_in(tree)) != without
    ]


def check_claims(tree: Tree, edit: Edit) -> Iterator[Finding]:
    for block, claim in edit.added_claims():
        for fault in _new_faults(tree, claim, edit.path):
            yield fault.at(edit.path, block.line, claim.id)


def _new_faults(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """Judges a claim when what it says, what it cites or where it stands is new."""
    earlier = claims.copies(tree.base, claim.id or "")
    new = new_citations(claim, earlier)
    if misquoted := list(quote_faults(tree, new)):
        return misquoted
    if len(_evidence_of(tree, new)) < len(new):
        return [Fault("withdrawn-turn", "A cited turn was withdrawn by its source.", "Cite a live turn.")]
    if not (claim.citations or claim.premises or claim.when) or _stands_as_judged(claim, earlier, path):
        return []
    found = faults(tree, claim, path)
    if earlier or not all(fault.heuristic for fault in found):
        return found
    return _relearnt(tree, claim, path, found) or found


def _relearnt(tree: Tree, claim: Claim, path: str, known: Sequence[Fault]) -> list[Fault]:
    """Grounding reads the whole turn, so a new claim must also stand without the turn's retracted words."""
    whole = supporting_evidence(tree, claim) if tree.deletions else []
    rest = [_less_retracted(tree, each) for each in whole]
    if rest != whole and {*ground(statement_of(tree, claim, path), rest, _names_in(tree))} - {*known}:
        return [
            Fault("deleted", "It rests on words that the owner retracted.", "Leave it out; see deletions.md.")
        ]
    return []


def _less_retracted(tree: Tree, each: Evidence) -> Evidence:
    turns = list(each.session.turns)
    own = span_of(each.quote, turns[each.turn - 1].text) or (0, 0)
    for entry in tree.deletions:
        if entry.session == each.session.id and entry.span and entry.turn and entry.turn <= len(turns):
            (start, end), turn = entry.span, turns[entry.turn - 1]
            if entry.turn != each.turn or end <= own[0] or own[1] <= start:
                # Blanked with as many characters, so that the next entry's span still fits.
                text = fold_space(turn.text)
                turns[entry.turn - 1] = replace(turn, text=text[:start] + "." * (end - start) + text[end:])
    return replace(each, session=replace(each.session, turns=tuple(turns)))


def _stands_as_judged(claim: Claim, earlier: dict[str, Claim], path: str) -> bool:
    old = earlier.get(path) or (next(iter(earlier.values()), None) if claim.closed else None)
    if old is None or old.content != claim.content or claim.code not in (None, old.code):
        return False
    # Bookkeeping keeps the evidence of a dormant claim up to date, so one that reopens is as it was judged.
    return bool(claim.closed) or (old.citations == claim.citations and is_revivable(old))
