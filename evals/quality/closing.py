"""Whether the offline engine closes the claims that Memora's preference updates and deletions outdate.

The labels alone decide. Each preference session leaves an item liked, disliked or, if it deletes it, neither.
The session is *overtaken* if the next one about that item changes this, or names it as the `old_item` that
another replaces. A claim in a note or page is *outdated* if every turn that it cites is one that Memora marks
as worth remembering in an overtaken session.

That takes in asides, such as the reason given for a taste, which a correction may leave true. So recall is
also given over the outdated claims that name the item. Precision is over every claim closed in notes and
pages for any reason; closing one from an unmarked turn counts as wrong, whatever it says.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from brain.results import ClaimInfo
from brain.text.words import stems
from evals.datasets import memora
from evals.quality.admission import kept_claims, share


@dataclass(frozen=True, slots=True)
class Row:
    persona: str
    outdated: int
    closed: int
    rightly_closed: int
    recall: float
    precision: float
    naming_item: int
    """How many of the outdated claims have every word of their item."""
    naming_recall: float


@dataclass(frozen=True, slots=True)
class _Verdict:
    closed: bool
    outdated: bool
    names_item: bool


def measure(folder: Path) -> list[Row]:
    """A row for each persona, and a last for all together."""
    verdicts = {persona.name: _verdicts(persona) for persona in memora.load(folder)}
    verdicts["all"] = [each for found in verdicts.values() for each in found]
    return [_row(name, found) for name, found in verdicts.items()]


def _overtaken(persona: memora.Persona) -> Iterator[tuple[str, str]]:
    """The id and item of each session whose preference a later one changes."""
    open_sessions: dict[tuple[str, str], list[tuple[str, str | None]]] = {}
    for session in persona.sessions:
        label = persona.labels[session["id"]]
        if label.type != "preference":
            continue
        details = label.details
        left = None if label.operation == "delete" else details.get("preference")
        changes = {details["old_item"]: None} if details.get("old_item") else {}
        for item, state in (changes | {details["item"]: left}).items():
            earlier = open_sessions.setdefault((details.get("subcategory", ""), item), [])
            yield from ((session_id, item) for session_id, was in earlier if was != state)
            earlier[:] = [each for each in earlier if each[1] == state]
        open_sessions[details.get("subcategory", ""), details["item"]].append((session["id"], left))


def _verdicts(persona: memora.Persona) -> list[_Verdict]:
    items = dict(_overtaken(persona))
    return [_verdict(claim, persona, items) for claim in kept_claims(persona)]


def _verdict(claim: ClaimInfo, persona: memora.Persona, items: dict[str, str]) -> _Verdict:
    cited = [(each.session, each.turn) for each in claim.citations]
    outdated = bool(cited) and all(turn in persona.marked and turn[0] in items for turn in cited)
    names_item = outdated and set(stems(items[cited[0][0]])) <= set(stems(claim.text))
    return _Verdict(claim.status != "current", outdated, names_item)


def _row(name: str, verdicts: list[_Verdict]) -> Row:
    outdated = [each.closed for each in verdicts if each.outdated]
    closed = [each.outdated for each in verdicts if each.closed]
    naming = [each.closed for each in verdicts if each.names_item]
    return Row(
        persona=name,
        outdated=len(outdated),
        closed=len(closed),
        rightly_closed=sum(closed),
        recall=share(sum(outdated), len(outdated)),
        precision=share(sum(closed), len(closed)),
        naming_item=len(naming),
        naming_recall=share(sum(naming), len(naming)),
    )
