"""Read a labels file (what a wiki should say, what was later changed, questions), and find their turns."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain import Memory
from brain.errors import FormatError, NotFoundError
from brain.formats import layout
from brain.ops.workspace import Workspace
from brain.results import ClaimInfo
from brain.text.words import fold_space
from brain.wiki import pages, sessions
from evals.cases import TurnAddress, read_json


@dataclass(frozen=True, slots=True)
class Evidence:
    session: str
    quote: str


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    text: str
    """The label's gist, or the question."""
    evidence: tuple[Evidence, ...]
    """A reversal has two items, old and then new. An unanswerable question has none."""
    is_instruction: bool = False


@dataclass(frozen=True, slots=True)
class Labels:
    keep: tuple[Label, ...]
    reversals: tuple[Label, ...]
    questions: tuple[Label, ...]

    def __iter__(self) -> Iterator[Label]:
        return iter((*self.keep, *self.reversals, *self.questions))


def read_labels(path: Path) -> Labels:
    file = path / "labels.json" if path.is_dir() else path
    if not file.exists():
        raise NotFoundError(f"{file} does not exist. Name a labels file, or a folder with a labels.json.")
    data = read_json(file)

    def part(name: str) -> tuple[Label, ...]:
        records = enumerate(_list(data, name, str(file)), 1)
        return tuple(_label(record, name, f'{file}, "{name}" item {number}') for number, record in records)

    labels = Labels(part("keep"), part("reversals"), part("questions"))
    ids = Counter(label.id for label in labels)
    if not ids:
        raise FormatError(f"{file} has no labels.")
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise FormatError(f"{file}: the id {repeated[0]!r} is used more than once.")
    return labels


def _label(record: Any, part: str, where: str) -> Label:
    name = _text(record, "id", where)
    text = _text(record, "question" if part == "questions" else "gist", where)
    if part == "reversals":
        items = {f'"{key}"': _field(record, key, where) for key in ("old", "new")}
    else:
        items = {f"evidence {n}": item for n, item in enumerate(_list(record, "evidence", where), 1)}
    if part == "keep" and not items:
        raise FormatError(f'{where}: "evidence" is empty.')
    evidence = (
        Evidence(_text(item, "session", f"{where}, {place}"), _text(item, "quote", f"{where}, {place}"))
        for place, item in items.items()
    )
    return Label(name, text, tuple(evidence), record.get("kind") == "instruction")


def _field(record: Any, key: str, where: str) -> Any:
    if not isinstance(record, dict):
        raise FormatError(f"{where} must be a JSON object.")
    if key not in record:
        raise FormatError(f'{where} has no "{key}".')
    return record[key]


def _list(record: Any, key: str, where: str) -> list[Any]:
    if not isinstance(value := _field(record, key, where), list):
        raise FormatError(f'{where}: "{key}" must be a list.')
    return value


def _text(record: Any, key: str, where: str) -> str:
    if not isinstance(value := _field(record, key, where), str) or not value.strip():
        raise FormatError(f'{where}: "{key}" must be text, and not empty.')
    return value


def normalize_quote(text: str) -> str:
    """Normalize white space and accent encoding, the only ways in which a quote may differ."""
    return fold_space(unicodedata.normalize("NFC", text))


def cited_by(claims: Iterable[ClaimInfo]) -> set[TurnAddress]:
    return {(citation.session, citation.turn) for claim in claims for citation in claim.citations}


class Contents:
    """A memory's current claims, and the turns in which the labels' evidence is found."""

    def __init__(self, memory: Memory, labels: Labels) -> None:
        self.claims = sorted(memory.claims(), key=lambda claim: claim.id)
        self.on_pages = [claim for claim in self.claims if any(map(layout.is_page, claim.files))]
        self.on_pages_or_notes = [
            claim
            for claim in self.claims
            if any(layout.is_page(path) or layout.is_note(path) for path in claim.files)
        ]
        evidence = {item for label in labels for item in label.evidence}
        wanted = {item.session for item in evidence} | {session for session, _ in cited_by(self.on_pages)}
        with Workspace(memory.path, audience=memory.scope).tree() as tree:
            self.titles = {page.path: page.title for page in pages.in_folder(tree, "knowledge")}
            self.sessions = {
                info.id: session
                for info in sessions.list_all(tree)
                if info.id in wanted and (session := tree.session(info.path))
            }
        self.turns = {item: self._find(item) for item in evidence}
        """For each piece of evidence, the turns of its session that contain the quote."""

    def _find(self, evidence: Evidence) -> set[TurnAddress]:
        session, quote = self.sessions.get(evidence.session), normalize_quote(evidence.quote)
        turns = session.turns if session else ()
        return {(evidence.session, turn.number) for turn in turns if quote in normalize_quote(turn.text)}

    def cites(self, claim: ClaimInfo, *evidence: Evidence) -> bool:
        cited = cited_by([claim])
        return any(self.turns[item] & cited for item in evidence)
