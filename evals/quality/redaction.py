"""Measure how many fake secrets an import redacts, and how much harmless text it changes."""

import gzip
import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.formats.source import Notice, SourceSession
from brain.formats.transcript import Transcript
from brain.importers.files import find_files, is_document
from brain.importers.transcripts import read_path
from brain.progress import Progress, silent, track
from brain.text.decoding import decode
from brain.text.secrets import redact
from brain.text.secrets.private import without_user_patterns
from evals.quality import fake_secrets
from evals.quality.fake_secrets import Sample
from evals.scratch import scratch_memory

_LEAK_CHARACTERS = 8
"""A secret has leaked if this many consecutive characters of it are stored."""


@dataclass(frozen=True, slots=True)
class Share:
    kind: str
    count: int
    of: int
    share: float


@dataclass(frozen=True, slots=True)
class Report:
    removed: tuple[Share, ...]
    changed: tuple[Share, ...]
    """The harmless samples, and the texts of each real file or folder, that redaction altered."""


def measure(samples: int, seed: int, real: Sequence[Path] = (), progress: Progress = silent) -> Report:
    """Import `samples` of each kind. The user's own patterns are ignored, so that figures are comparable."""
    rng = random.Random(seed)
    secrets = [sample for _ in range(samples) for sample in fake_secrets.secrets(rng)]
    harmless = [sample for _ in range(samples) for sample in fake_secrets.harmless(rng)]
    with without_user_patterns():
        removed = _shares((sample.kind, not leaks(sample, text)) for sample, text in import_samples(secrets))
        changed = _shares((sample.kind, "[redacted:" in text) for sample, text in import_samples(harmless))
        for path in track(real, "Reading real text", progress):
            changed += _shares((path.name, redact(text) != text) for text in set(texts_in(path)))
    return Report(removed, changed)


def import_samples(samples: Sequence[Sample]) -> list[tuple[Sample, str]]:
    """Import the samples, and pair each with the text of its stored turn."""
    roles = ("user", "assistant", "tool")
    messages = [{"role": roles[n % len(roles)], "content": sample.text} for n, sample in enumerate(samples)]
    with scratch_memory([{"id": "samples", "messages": messages}]) as memory:
        (file,) = memory.path.glob("sessions/**/transcript.md")
        turns = Transcript.parse(file.read_bytes()).session.turns
    return list(zip(samples, (turn.text for turn in turns), strict=True))


def leaks(sample: Sample, stored: str) -> bool:
    value = sample.value
    return any(
        value[at : at + _LEAK_CHARACTERS] in stored for at in range(max(1, len(value) - _LEAK_CHARACTERS + 1))
    )


def _shares(outcomes: Iterable[tuple[str, bool]]) -> tuple[Share, ...]:
    counts = Counter(outcomes)
    totals = {kind: counts[kind, True] + counts[kind, False] for kind, _ in counts}
    return tuple(
        Share(kind, counts[kind, True], total, round(counts[kind, True] / total, 5))
        for kind, total in totals.items()
    )


def texts_in(path: Path) -> Iterator[str]:
    """Yield messages and documents and, from JSON in an unknown format, every string with a space."""
    for file in find_files([path]):
        if isinstance(file, Notice):
            continue
        if is_document(file):
            yield decode(file.read_bytes())
        elif file.name.endswith(".json.gz"):
            yield from _strings(json.loads(gzip.decompress(file.read_bytes())))
        elif sessions := [item for item in read_path(file) if isinstance(item, SourceSession)]:
            yield from (message.text for session in sessions for message in session.messages)
        elif file.suffix == ".json":
            yield from _strings(json.loads(file.read_bytes()))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and " " in value:
        yield value
