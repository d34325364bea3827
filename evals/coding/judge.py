"""Write the task for a blind judge, and score the judge's verdicts.

The task does not reveal which candidates cite a label's evidence, or which engine dreamt the memory. An
item's id is a hash of its content, so verdicts on other labels or another sample are rejected.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError
from brain.formats import layout
from brain.formats.session import Session, Turn
from brain.results import CitationInfo, ClaimInfo
from brain.text.words import counted, fold_space
from evals.coding.labels import Contents, Label, Labels, normalize_quote
from evals.readers import prompt
from evals.studies.records import digest, read_lines

SAMPLE = 60
_CANDIDATES, _SEARCH_LIMIT = 5, 50
_AROUND_QUOTE = 3000
"""Long enough to show nearly every turn whole: a claim may rest on any part of a cited turn."""
_BEFORE_REPLY = 700
_SHORT_TURN = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeScores:
    confirmed: int
    """How many `keep` labels are stated by a claim that cites their evidence."""
    said_otherwise: list[str]
    """The labels stated only by claims with other citations."""
    not_said: list[str]
    clean: int
    stale: dict[str, list[str]]
    """For each reversal, the claims that present its old state as current."""
    seed: int
    sampled: int
    true_and_useful: int
    untrue: list[str]
    not_useful: list[str]


class Task:
    def __init__(self, labels: Labels, contents: Contents, seed: int) -> None:
        self._contents, self._seed = contents, seed
        sample = random.Random(seed).sample(contents.on_pages, min(SAMPLE, len(contents.on_pages)))
        self._keep = {_item_id("k", label): label for label in labels.keep}
        self._reversals = {_item_id("r", label): label for label in labels.reversals}
        self._sample = {_item_id("s", claim): claim for claim in sample}

    def text(self, memory: Memory, mode: str) -> str:
        return "\n".join(self._lines(memory, mode)) + "\n"

    def _lines(self, memory: Memory, mode: str) -> Iterator[str]:
        def candidates(
            label: Label, claims: list[ClaimInfo], queries: Sequence[str], areas: Sequence[str]
        ) -> list[str]:
            ids = {claim.id for claim in claims}
            chosen = {claim.id for claim in claims if self._contents.cites(claim, *label.evidence)}
            for query in queries:
                for area in areas:
                    hits = memory.search(query, limit=_SEARCH_LIMIT, area=area, mode=mode)
                    chosen.update([hit.claim for hit in hits if hit.claim and hit.claim in ids][:_CANDIDATES])
            shown = [f"- {claim.id} {self._with_title(claim)}" for claim in claims if claim.id in chosen]
            return shown or ["No candidates."]

        yield prompt("coding_judge")
        yield "\n## Part 1: things to keep"
        for name, label in self._keep.items():
            yield f"\n### {name}\nThing: {fold_space(label.text)}"
            yield from candidates(label, self._contents.on_pages, [label.text], ["knowledge"])
        yield "\n## Part 2: reversals"
        for name, label in self._reversals.items():
            old, new = (fold_space(item.quote) for item in label.evidence)
            yield f"\n### {name}\nChange: {fold_space(label.text)}\nSaid before: {old}\nSaid after: {new}"
            claims = self._contents.on_pages_or_notes
            yield from candidates(label, claims, [label.text, old], ["knowledge", "notes"])
        yield "\n## Part 3: sampled claims"
        for name, claim in self._sample.items():
            yield f"\n### {name}\nClaim: {self._with_title(claim)}"
            evidence = dict.fromkeys(line for cited in claim.citations for line in self._evidence(cited))
            yield from evidence or ["It cites nothing."]

    def _with_title(self, claim: ClaimInfo) -> str:
        page = next(filter(layout.is_page, claim.files), "")
        return fold_space(f"[{self._contents.titles.get(page, 'a note')}] {claim.text}")

    def _evidence(self, citation: CitationInfo) -> Iterator[str]:
        session = self._contents.sessions.get(citation.session)
        if session is None or (turn := session.turn(citation.turn)) is None:
            yield "- A cited turn is not in the memory."
            return
        text, quote = normalize_quote(turn.text), normalize_quote(citation.quote)
        # A short reply, such as "yes, do that", is meaningless without the turn that it answers.
        if len(text) < _SHORT_TURN and (earlier := _turn_replied_to(session, turn)):
            reply_to = fold_space(earlier.text)
            tail = _excerpt(reply_to, len(reply_to) - _BEFORE_REPLY, len(reply_to))
            yield f"- Before it, {earlier.role}: {tail}"
        start, time = max(text.find(quote), 0), session.time_of(turn)
        shown = _excerpt(text, start - _AROUND_QUOTE, start + len(quote) + _AROUND_QUOTE)
        speaker = fold_space(f"{turn.role} {turn.speaker or ''}")
        yield f"- {time.date() if time else 'Undated'}, {speaker}: {shown}"

    def score(self, file: Path) -> JudgeScores:
        """Score a file of verdicts. One invalid or missing verdict rejects the whole file."""
        verdicts = self._read(file)
        contents = self._contents
        said_otherwise, not_said = [], []
        for name, label in self._keep.items():
            if not (stating := _named_claims(*verdicts[name], contents.on_pages)):
                not_said.append(label.id)
            elif not any(contents.cites(claim, *label.evidence) for claim in stating):
                said_otherwise.append(label.id)
        stale = {
            label.id: [claim.id for claim in stale_claims]
            for name, label in self._reversals.items()
            if (stale_claims := _named_claims(*verdicts[name], contents.on_pages_or_notes))
        }
        unresolved = {
            label.id
            for label in self._reversals.values()
            if not all(contents.turns[item] for item in label.evidence)
        }
        untrue, not_useful = (
            [claim.id for name, claim in self._sample.items() if not _flag(*verdicts[name], key)]
            for key in ("true", "useful")
        )
        return JudgeScores(
            confirmed=len(self._keep) - len(said_otherwise) - len(not_said),
            said_otherwise=said_otherwise,
            not_said=not_said,
            clean=len(self._reversals) - len({*stale, *unresolved}),
            stale=stale,
            seed=self._seed,
            sampled=len(self._sample),
            true_and_useful=len(self._sample) - len({*untrue, *not_useful}),
            untrue=untrue,
            not_useful=not_useful,
        )

    def _read(self, file: Path) -> dict[str, tuple[str, dict[str, Any]]]:
        items = [*self._keep, *self._reversals, *self._sample]
        verdicts = {}
        for where, record in read_lines(file):
            name = record["id"]
            if name not in items:
                raise FormatError(
                    f"{where}: the task has no item {name!r}. Use the same memory, labels and --seed."
                )
            if name in verdicts:
                raise FormatError(f"{where}: {name} appears twice.")
            verdicts[name] = where, record
        if missing := [name for name in items if name not in verdicts]:
            raise FormatError(
                f"{file} has no verdict on {counted(len(missing), 'item')}: {', '.join(missing)}."
            )
        return verdicts


def _item_id(part: str, subject: Label | ClaimInfo) -> str:
    return part + digest(subject.id, subject.text)[:8]


def _turn_replied_to(session: Session, turn: Turn) -> Turn | None:
    if turn.answers:
        return session.turn(turn.answers)
    earlier = session.earlier(turn.number)
    return next((other for other in earlier if other.live and other.role in ("user", "assistant")), None)


def _excerpt(text: str, start: int, end: int) -> str:
    return ("…" if start > 0 else "") + text[max(start, 0) : end] + ("…" if end < len(text) else "")


def _named_claims(where: str, record: dict[str, Any], claims: list[ClaimInfo]) -> list[ClaimInfo]:
    ids, known = record.get("claims"), {claim.id: claim for claim in claims}
    if not isinstance(ids, list):
        raise FormatError(f'{where}: "claims" must be a list of claim ids, or [].')
    for name in ids:
        if not isinstance(name, str) or name not in known:
            raise FormatError(f"{where}: {name!r} is not the id of a candidate claim.")
    return [known[name] for name in dict.fromkeys(ids)]


def _flag(where: str, record: dict[str, Any], key: str) -> bool:
    if not isinstance(value := record.get(key), bool):
        raise FormatError(f'{where}: "{key}" must be true or false.')
    return value
