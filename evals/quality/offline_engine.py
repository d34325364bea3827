"""Score the offline engine on Memora: which turns it keeps (admission) and which claims it closes.

For closing, only the labels decide. Each preference session leaves an item liked, disliked or, if it deletes
the item, neither. The session is *superseded* if the next session about that item changes this state, or
names it as the `old_item` that another replaces. A claim in a note or page is *outdated* if every turn that
it cites is marked as worth remembering and is in a superseded session.

That includes asides, such as the reason for a preference, which a correction may leave true. So recall is
also given over the outdated claims that name the item. Precision is over every claim closed in notes and
pages for any reason; closing a claim from an unmarked turn counts as wrong, whatever it says.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from brain.results import ClaimInfo
from brain.text.words import stems
from evals.datasets import memora
from evals.scratch import scratch_memory

_Turn = tuple[str, int]


@dataclass(frozen=True, slots=True)
class AdmissionRow:
    persona: str
    cited: int
    marked: int
    precision: float
    recall: float


def measure_admission(folder: Path) -> list[AdmissionRow]:
    """Compare cited turns with Memora's marked turns: a row for each persona, then a total."""
    personas = memora.load(folder)
    cited = {
        (citation.session, citation.turn)
        for persona in personas
        for claim in offline_claims(persona)
        for citation in claim.citations
    }
    return [
        *(compare(persona.name, [persona], cited) for persona in personas),
        compare("all", personas, cited),
    ]


def offline_claims(persona: memora.Persona) -> list[ClaimInfo]:
    """The claims that an offline Dream puts in notes and pages, including closed ones."""
    with scratch_memory(persona.sessions) as memory:
        memory.dream()
        claims = memory.claims(all=True)
    return [
        claim for claim in claims if any(file.startswith(("notes/", "knowledge/")) for file in claim.files)
    ]


def compare(name: str, personas: Iterable[memora.Persona], cited: Iterable[_Turn]) -> AdmissionRow:
    """Count only these personas' user turns."""
    user_turns: set[_Turn] = set()
    marked: set[_Turn] = set()
    for persona in personas:
        marked |= persona.marked
        user_turns.update(
            (session["id"], number)
            for session in persona.sessions
            for number, message in enumerate(session["messages"], 1)
            if message["role"] == "user"
        )
    cited_user_turns = user_turns.intersection(cited)
    agreed = len(cited_user_turns & marked)
    return AdmissionRow(
        name,
        len(cited_user_turns),
        len(marked),
        share(agreed, len(cited_user_turns)),
        share(agreed, len(marked)),
    )


def share(count: int, total: int) -> float:
    return round(count / total, 3) if total else 0.0


@dataclass(frozen=True, slots=True)
class ClosingRow:
    persona: str
    outdated: int
    closed: int
    rightly_closed: int
    recall: float
    precision: float
    naming_item: int
    """How many of the outdated claims contain every word of their item."""
    naming_recall: float


@dataclass(frozen=True, slots=True)
class _Verdict:
    closed: bool
    outdated: bool
    names_item: bool


def measure_closing(folder: Path) -> list[ClosingRow]:
    """Compare closed claims with outdated ones: a row for each persona, then a total."""
    verdicts = {persona.name: _verdicts(persona) for persona in memora.load(folder)}
    verdicts["all"] = [verdict for group in verdicts.values() for verdict in group]
    return [_closing_row(name, group) for name, group in verdicts.items()]


def _superseded_sessions(persona: memora.Persona) -> Iterator[tuple[str, str]]:
    """Yield the id and item of each session whose preference a later session changes."""
    open_sessions: dict[tuple[str, str], list[tuple[str, str | None]]] = {}
    for session in persona.sessions:
        label = persona.labels[session["id"]]
        if label.type != "preference":
            continue
        details = label.details
        new_state = None if label.operation == "delete" else details.get("preference")
        changes = {details["old_item"]: None} if details.get("old_item") else {}
        for item, state in (changes | {details["item"]: new_state}).items():
            earlier = open_sessions.setdefault((details.get("subcategory", ""), item), [])
            yield from ((session_id, item) for session_id, old_state in earlier if old_state != state)
            earlier[:] = [entry for entry in earlier if entry[1] == state]
        open_sessions[details.get("subcategory", ""), details["item"]].append((session["id"], new_state))


def _verdicts(persona: memora.Persona) -> list[_Verdict]:
    items = dict(_superseded_sessions(persona))
    return [_verdict(claim, persona, items) for claim in offline_claims(persona)]


def _verdict(claim: ClaimInfo, persona: memora.Persona, items: dict[str, str]) -> _Verdict:
    cited = [(citation.session, citation.turn) for citation in claim.citations]
    outdated = bool(cited) and all(turn in persona.marked and turn[0] in items for turn in cited)
    names_item = outdated and set(stems(items[cited[0][0]])) <= set(stems(claim.text))
    return _Verdict(claim.status != "current", outdated, names_item)


def _closing_row(name: str, verdicts: list[_Verdict]) -> ClosingRow:
    outdated = [verdict.closed for verdict in verdicts if verdict.outdated]
    closed = [verdict.outdated for verdict in verdicts if verdict.closed]
    naming = [verdict.closed for verdict in verdicts if verdict.names_item]
    return ClosingRow(
        persona=name,
        outdated=len(outdated),
        closed=len(closed),
        rightly_closed=sum(closed),
        recall=share(sum(outdated), len(outdated)),
        precision=share(sum(closed), len(closed)),
        naming_item=len(naming),
        naming_recall=share(sum(naming), len(naming)),
    )
