"""How importing a ChatGPT export grows with its size, in time and in memory."""

from dataclasses import dataclass

from brain import BrainError
from brain.progress import Progress, track
from evals.scratch import scratch_memory
from evals.speed.chatgpt_export import MEGABYTE, Export
from evals.speed.timing import run_brain


@dataclass(frozen=True, slots=True)
class Row:
    export_megabytes: float
    conversations: int
    dialogue_share: float
    """The share of the export that is the text of prompts and final replies."""
    seconds: float
    peak_megabytes: float | None


@dataclass(frozen=True, slots=True)
class Report:
    rows: tuple[Row, ...]
    size_ratio: float
    time_ratio: float


def measure(megabytes: float, times: float, seed: int, progress: Progress) -> Report:
    small, large = (_row(size, seed) for size in track((megabytes / times, megabytes), "Timing", progress))
    return Report(
        rows=(small, large),
        size_ratio=round(large.export_megabytes / small.export_megabytes, 2),
        time_ratio=round(large.seconds / small.seconds, 2),
    )


def _row(megabytes: float, seed: int) -> Row:
    with scratch_memory() as memory:
        export, file = Export(seed), memory.path.parent / "conversations.json"
        size = export.write(file, megabytes)
        cost = run_brain(memory.path, "import", file)
        if (stored := memory.status().sessions) != export.conversations:
            raise BrainError(f"{stored:,} of {export.conversations:,} conversations were imported.")
    share = round(export.dialogue / size, 2)
    return Row(round(size / MEGABYTE, 3), export.conversations, share, cost.seconds, cost.megabytes)
