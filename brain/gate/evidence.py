"""Runs the grounding check on stored claims: resolves their citations and builds its inputs."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import span_of
from brain.formats.session import Session, Turn, is_same_message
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
    """Resolve citations, keeping those that point to live turns."""
    return [
        Evidence(session, citation.turn, citation.quote)
        for citation in citations
        if (session := tree.session(citation.path)) and (turn := session.turn(citation.turn)) and turn.live
    ]


def supporting_evidence(tree: Tree, claim: Claim) -> list[Evidence]:
    """Return the evidence of a claim and, recursively, of its premises."""
    citations, seen, premises = list(claim.citations), {claim.id}, list(claim.premises)
    while premises:
        premise = premises.pop()
        if premise not in seen and (stored := claims.get(tree, premise)):
            citations += stored.claim.citations
            premises += stored.claim.premises
        seen.add(premise)
    return _evidence_of(tree, list(dict.fromkeys(citations)))


def speakers_of(tree: Tree, claim: Claim) -> list[str | None]:
    """Return the speaker of each turn that supports a claim."""
    return [
        turn.speaker for item in supporting_evidence(tree, claim) if (turn := item.session.turn(item.turn))
    ]


def evidence_dates(tree: Tree, claim: Claim) -> list[str]:
    """Return the date of each dated turn that supports a claim."""
    times = (
        item.session.time_of(item.session.turns[item.turn - 1]) for item in supporting_evidence(tree, claim)
    )
    return [time.date().isoformat() for time in times if time]


def proof_evidence(tree: Tree, claim: Claim) -> Evidence:
    """Build evidence for a conditional claim: a synthetic turn with its atom and its proof's claims."""
    world, lines = World(tree), [claim.when or ""]
    with contextlib.suppress(RuleError):
        fact = world.fact(lines[0])
        lines += (
            pages.plain_text(tree, stored.claim.text)
            for stored in Explainer(world, {signature_of(fact)}).supporting_claims(fact)
        )
    text = "\n".join((*lines, lines[0].replace("_", " ")))
    return Evidence(Session("proof", (Turn(1, "user", text),), kind="document"), 1, text)


def statement_of(tree: Tree, claim: Claim, path: str) -> Statement:
    """Convert a claim to grounding's input. A copy in a note takes its subject from the claim's page."""
    page_paths = (
        [path] if layout.is_page(path) else filter(layout.is_page, claims.copies(tree, claim.id or ""))
    )
    page = next((pages.by_path(tree, page_path) for page_path in page_paths), None)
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
    """Return a claim's grounding faults, leaving out heuristic ones that a review has overruled."""
    all_faults = _all_faults(tree, claim, path)
    if all_faults and claim.reviewed:
        earlier = claims.copies(tree.base, claim.id or "").values()
        if all({*old.citations} <= {*claim.citations} or old.closed for old in earlier):
            return [fault for fault in all_faults if not fault.heuristic]
    # Following its quotes to the turns that replaced them must not reopen doubts that were already settled.
    if all_faults and (old := _before_moving(tree, claim, path)):
        settled = {fault for fault in _all_faults(tree.base, old, path) if fault.heuristic}
        return [fault for fault in all_faults if fault not in settled]
    return all_faults


def _before_moving(tree: Tree, claim: Claim, path: str) -> Claim | None:
    """The committed claim, if it differs only in quoting the same messages under new turn numbers."""
    old = claims.copies(tree.base, claim.id or "").get(path)
    if old is None or old.content != claim.content or old.citations == claim.citations:
        return None

    def is_kept(was: Citation, now: Citation) -> bool:
        session = tree.session(was.path) if (was.path, was.quote) == (now.path, now.quote) else None
        one, other = (session.turn(was.turn), session.turn(now.turn)) if session else (None, None)
        return was == now or bool(one and other and one.withdrawn and is_same_message(one, other))

    return old if all(any(is_kept(was, now) for now in claim.citations) for was in old.citations) else None


def _all_faults(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """A claim that a person worded needs only accurate quotes. Any other gets the full check."""
    evidence = supporting_evidence(tree, claim)
    if claim.when and not (claim.citations or claim.by_hand):
        statement = replace(statement_of(tree, claim, path), kind="inference")
        return ground(statement, [proof_evidence(tree, claim), *evidence], _names_in(tree))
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
                "unresolved-citation",
                message,
                "Cite the transcript's path relative to this file, followed by #tN for turn N.",
            )
        elif not turn.forgotten and not (
            citation.quote.strip() and fold_space(citation.quote) in fold_space(turn.text)
        ):
            message = f"{citation.quote[:60]!r} is not in turn {citation.turn} of {citation.path}."
            yield Fault("quote-not-in-turn", message, "Copy the words exactly from that turn.")


def stale_facts(tree: Tree, claim: Claim, path: str) -> list[Fault]:
    """Return a fault for each fact that the claim's text no longer supports after a person reworded it."""
    statement = replace(statement_of(tree, claim, path), since=None, until=None, code=None)
    # Without brackets, nothing in it passes for Brain's own output, which would end the check early.
    words = f"{statement.text} {statement.subject or ''}".replace("<", " ").replace("[", " ")
    speaker = next(iter(speakers_of(tree, claim)), None)
    own = [Evidence(Session("", (Turn(1, "user", words, speaker),), project=claim.project), 1, words)]
    without = ground(replace(statement, facts=()), own, _names_in(tree))
    return [
        Fault(
            "stale-fact",
            f"The claim's text no longer supports its fact {fact}.",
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
    """Check a claim only if its content, citations or file changed."""
    earlier = claims.copies(tree.base, claim.id or "")
    new = new_citations(claim, earlier)
    if misquoted := list(quote_faults(tree, new)):
        return misquoted
    if len(_evidence_of(tree, new)) < len(new):
        return [Fault("withdrawn-turn", "A cited turn was withdrawn by its source.", "Cite a live turn.")]
    if not (claim.citations or claim.premises or claim.when) or _is_already_checked(claim, earlier, path):
        return []
    claim_faults = faults(tree, claim, path)
    if earlier or not all(fault.heuristic for fault in claim_faults):
        return claim_faults
    return _retracted_word_faults(tree, claim, path, claim_faults) or claim_faults


def _retracted_word_faults(tree: Tree, claim: Claim, path: str, known: Sequence[Fault]) -> list[Fault]:
    """Check that a new claim is still grounded with retracted words removed from its turns.

    Grounding reads whole turns, so quoting another part of a turn could otherwise bring them back.
    """
    whole = supporting_evidence(tree, claim) if tree.deletions else []
    rest = [_mask_retracted(tree, item) for item in whole]
    if rest != whole and {*ground(statement_of(tree, claim, path), rest, _names_in(tree))} - {*known}:
        return [
            Fault("deleted", "It rests on words that the owner retracted.", "Leave it out; see deletions.md.")
        ]
    return []


def _mask_retracted(tree: Tree, item: Evidence) -> Evidence:
    turns = list(item.session.turns)
    quote_span = span_of(item.quote, turns[item.turn - 1].text) or (0, 0)
    for entry in tree.deletions:
        if entry.session == item.session.id and entry.span and entry.turn and entry.turn <= len(turns):
            (start, end), turn = entry.span, turns[entry.turn - 1]
            if entry.turn != item.turn or end <= quote_span[0] or quote_span[1] <= start:
                # Keep the length, so that the offsets of later entries stay valid.
                text = fold_space(turn.text)
                turns[entry.turn - 1] = replace(turn, text=text[:start] + "." * (end - start) + text[end:])
    return replace(item, session=replace(item.session, turns=tuple(turns)))


def _is_already_checked(claim: Claim, earlier: dict[str, Claim], path: str) -> bool:
    old = earlier.get(path) or (next(iter(earlier.values()), None) if claim.closed else None)
    if old is None or old.content != claim.content or claim.code not in (None, old.code):
        return False
    # Normalization keeps a closed claim's citations up to date, so reopening it needs no new check.
    return bool(claim.closed) or (old.citations == claim.citations and is_revivable(old))
