"""How many made-up secrets an import keeps out, and how much harmless text it changes."""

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
from brain.importers.reading import read_path
from brain.progress import Progress, silent, track
from brain.text.decoding import decode
from brain.text.secrets import redact
from brain.text.secrets.private import without_user_patterns
from evals.quality import made_up_secrets
from evals.quality.made_up_secrets import Sample
from evals.scratch import scratch_memory

_TELLING = 8
"""A secret has leaked if this many of its characters in a row are stored."""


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
    """Harmless samples, and the texts of each real file or folder, that did not come through whole."""


def measure(samples: int, seed: int, real: Sequence[Path] = (), progress: Progress = silent) -> Report:
    """`samples` of each kind. The user's own patterns are left out, so that figures compare."""
    rng = random.Random(seed)
    secrets = [each for _ in range(samples) for each in made_up_secrets.secrets(rng)]
    harmless = [each for _ in range(samples) for each in made_up_secrets.harmless(rng)]
    with without_user_patterns():
        removed = _shares((each.kind, not leaks(each, text)) for each, text in imported(secrets))
        changed = _shares((each.kind, "[redacted:" in text) for each, text in imported(harmless))
        for path in track(real, "Reading real text", progress):
            changed += _shares((path.name, redact(text) != text) for text in set(texts_in(path)))
    return Report(removed, changed)


def imported(samples: Sequence[Sample]) -> list[tuple[Sample, str]]:
    """Each with the text of the turn that it became."""
    roles = ("user", "assistant", "tool")
    messages = [{"role": roles[n % len(roles)], "content": each.text} for n, each in enumerate(samples)]
    with scratch_memory([{"id": "samples", "messages": messages}]) as memory:
        (file,) = memory.path.glob("sessions/**/transcript.md")
        turns = Transcript.parse(file.read_bytes()).session.turns
    return list(zip(samples, (turn.text for turn in turns), strict=True))


def leaks(sample: Sample, stored: str) -> bool:
    value = sample.value
    return any(value[at : at + _TELLING] in stored for at in range(max(1, len(value) - _TELLING + 1)))


def _shares(outcomes: Iterable[tuple[str, bool]]) -> tuple[Share, ...]:
    counts = Counter(outcomes)
    totals = {kind: counts[kind, True] + counts[kind, False] for kind, _ in counts}
    return tuple(
        Share(kind, counts[kind, True], total, round(counts[kind, True] / total, 5))
        for kind, total in totals.items()
    )


def texts_in(path: Path) -> Iterator[str]:
    """Messages and documents; from JSON in no importer's format, every string that has a space."""
    for file in find_files([path]):
        if isinstance(file, Notice):
            continue
        if is_document(file):
            yield decode(file.read_bytes())
        elif file.name.endswith(".json.gz"):
            yield from _strings(json.loads(gzip.decompress(file.read_bytes())))
        elif sessions := [each for each in read_path(file) if isinstance(each, SourceSession)]:
            yield from (message.text for session in sessions for message in session.messages)
        elif file.suffix == ".json":
            yield from _strings(json.loads(file.read_bytes()))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and " " in value:
        yield value
