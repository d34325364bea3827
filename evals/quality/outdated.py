"""Measures which claims the code check marks on a generated repository, and what checking costs."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from brain import Memory
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from evals.quality import moving_repository
from evals.quality.moving_repository import FATES, SAID
from evals.scratch import scratch_memory, write_sessions

_CLAIMS_PER_PAGE = 40
_GROWTH = 10


@dataclass(frozen=True, slots=True)
class Fate:
    fate: str
    removed: bool
    claims: int
    marked: int


@dataclass(frozen=True, slots=True)
class Cost:
    check: str
    other_files: int
    """Files in the repository that no claim is about."""
    files_read: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Report:
    removed_marked: float
    """The share of the claims about removed things that are marked."""
    others_marked: float
    fates: tuple[Fate, ...]
    costs: tuple[Cost, ...]


def measure(claims: int, files: int, seed: int) -> Report:
    """Runs twice, the second time with ten times as many other files."""
    fates, costs = _run(claims, files, seed)
    _, larger = _run(claims, files * _GROWTH, seed)

    def share(*, removed: bool) -> float:
        rows = [fate for fate in fates if fate.removed == removed]
        return sum(fate.marked for fate in rows) / max(sum(fate.claims for fate in rows), 1)

    return Report(share(removed=True), share(removed=False), fates, (*costs, *larger))


def _run(claims: int, files: int, seed: int) -> tuple[tuple[Fate, ...], list[Cost]]:
    with scratch_memory() as memory:
        folder = memory.path.parent.resolve() / "shop"
        cases = moving_repository.generate(folder, claims, files, seed)
        ids = add_claims(memory, folder, "said", SAID, [case.text for case in cases])
        costs = []

        def check(label: str) -> set[str]:
            started = time.perf_counter()
            result = memory.check_code()
            costs.append(Cost(label, files, result.files_read, round(time.perf_counter() - started, 2)))
            return {claim.id for claim in result.outdated}

        marked = check("first")
        check("again")
        check("nothing changed")
        moving_repository.commit(folder, {"vendor/part0/file0.py": "def late_helper(x):\n    pass\n"}, 30)
        check("one new commit")
        add_claims(memory, folder, "later", "2026-05-01T09:00:00Z", ["`late_helper` does nothing."])
        check("one new claim")
    outcomes = [(case.fate, claim_id in marked) for case, claim_id in zip(cases, ids, strict=True)]
    fates = tuple(
        Fate(fate, removed, sum(other == fate for other, _ in outcomes), outcomes.count((fate, True)))
        for fate, removed in FATES.items()
    )
    return fates, [cost for cost in costs if cost.check != "again"]


def add_claims(memory: Memory, folder: Path, name: str, said: str, texts: Sequence[str]) -> list[str]:
    """Import a conversation in the project, write a claim for each of its turns, and return their ids."""
    messages = [{"role": "user", "content": text} for text in texts]
    session = {"id": name, "started": said, "project": folder.as_posix(), "messages": messages}
    memory.import_paths([write_sessions(memory.path.parent / f"{name}.jsonl", [session])])
    transcript = next(record.path for record in memory.sessions() if record.id == name)
    drafts = (Claim(text, (Citation(transcript, turn, text),)) for turn, text in enumerate(texts, 1))
    claims = [replace(claim, id=claim.fresh_id()) for claim in drafts]
    for start in range(0, len(claims), _CLAIMS_PER_PAGE):
        _write_page(memory, f"{name}-{start}", claims[start : start + _CLAIMS_PER_PAGE])
    # Any write commits the pages.
    memory.remember(f"The pages of {name} are written.")
    return [claim.id or "" for claim in claims]


def _write_page(memory: Memory, title: str, claims: Iterable[Claim]) -> None:
    page = Document.new(f"knowledge/concepts/{title}.md", {"title": title, "type": "concept"})
    for claim in claims:
        page.add(claim, "Code")
    (memory.path / page.path).parent.mkdir(parents=True, exist_ok=True)
    (memory.path / page.path).write_bytes(page.to_bytes())
