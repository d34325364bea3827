"""Measure how the time and memory of importing a ChatGPT export grow with its size."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from brain import BrainError
from brain.progress import Progress, track
from evals.scratch import scratch_memory
from evals.speed.synthetic import SyntheticHistory
from evals.speed.timing import run_brain

MEGABYTE = 1_000_000
_START = 1_672_531_200
_SECONDS_APART = 3_600
_SENTENCES = 10_000
_MEAN_EXCHANGES = 7
_SEARCH_SHARE, _THOUGHT_SHARE, _REGENERATED_SHARE, _CODE_SHARE = 0.15, 0.25, 0.05, 0.25


class Export:
    """A synthetic ChatGPT export, with realistic metadata, searches, thoughts and regenerated replies."""

    def __init__(self, seed: int) -> None:
        self.conversations = 0
        self.dialogue = 0
        self._random, history = Random(seed), SyntheticHistory(seed)
        self._sentences = [
            f"{history.prose(self._random.randint(6, 22)).capitalize()}." for _ in range(_SENTENCES)
        ]
        self._time = 0.0

    def write(self, file: Path, megabytes: float) -> int:
        """Write the export on one line, as ChatGPT does, and return its size in bytes."""
        with file.open("w", encoding="ascii") as stream:
            size = 0
            while size < megabytes * MEGABYTE:
                size += stream.write((", " if size else "[") + json.dumps(self._conversation()))
            return size + stream.write("]")

    def _id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _prose(self, mean: float) -> str:
        return " ".join(self._random.choices(self._sentences, k=1 + int(self._random.expovariate(1 / mean))))

    def _reply(self) -> str:
        parts = [self._prose(1.5) for _ in range(self._random.randint(1, 6))]
        parts += ["\n".join(f"- **It’s so** — {self._prose(0.5)}" for _ in range(self._random.randint(2, 6)))]
        if self._random.random() < _CODE_SHARE:
            names = self._prose(2).lower().replace(".", "").split()
            parts.append(
                "```python\n" + "\n".join(f'    {name} = load("{name}")' for name in names) + "\n```"
            )
        return "\n\n".join(parts)

    def _conversation(self) -> dict[str, Any]:
        self._time = started = _START + _SECONDS_APART * self.conversations + self._random.random()
        self.conversations += 1
        chance, root = self._random.random, self._id()
        mapping: dict[str, Any] = {root: {"id": root, "message": None, "parent": None, "children": []}}
        last = self._add(mapping, root, "system", _text(""), is_visually_hidden_from_conversation=True)
        for _ in range(1 + int(self._random.expovariate(1 / _MEAN_EXCHANGES))):
            prompt, reply, sources = self._prose(2), self._reply(), []
            self.dialogue += len(prompt) + len(reply)
            last = self._add(mapping, last, "user", _text(prompt))
            if chance() < _REGENERATED_SHARE:
                self._add(mapping, last, "assistant", _text(self._reply()))
            if chance() < _THOUGHT_SHARE:
                thoughts = [{"summary": self._prose(0.1), "content": self._prose(5)}]
                last = self._add(
                    mapping, last, "assistant", {"content_type": "thoughts", "thoughts": thoughts}
                )
            if chance() < _SEARCH_SHARE:
                sources = [self._source() for _ in range(self._random.randint(4, 16))]
                last = self._add(mapping, last, "tool", _text(""), search_result_groups=sources)
                reply += " \ue200cite\ue202turn0search1\ue201"
            last = self._add(mapping, last, "assistant", _text(reply), content_references=sources)
        identity = self._id()
        return {
            "title": self._prose(0.1)[:40],
            "create_time": started,
            "update_time": self._time,
            "mapping": mapping,
            "moderation_results": [],
            "current_node": last,
            "conversation_id": identity,
            "is_archived": False,
            "is_do_not_remember": False,
            "default_model_slug": "auto",
            "id": identity,
        }

    def _source(self) -> dict[str, object]:
        url = f"https://example.com/{self._id()}"
        return {"type": "search_result", "url": url, "title": self._prose(0.1), "snippet": self._prose(2)}

    def _add(self, mapping: dict[str, Any], parent: str, role: str, content: object, **more: object) -> str:
        name = self._id()
        self._time += self._random.uniform(2, 60)
        metadata = {"request_id": self._id(), "message_source": None, "timestamp_": "absolute", **more}
        if role == "assistant":
            finish = {"type": "stop", "stop_tokens": [200002]}
            metadata |= {"finish_details": finish, "citations": [], "model_slug": "auto", "parent_id": parent}
        message = {
            "id": name,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": self._time,
            "update_time": None,
            "content": content,
            "status": "finished_successfully",
            "end_turn": role == "assistant" or None,
            "weight": 1.0,
            "metadata": metadata,
            "recipient": "all",
            "channel": None,
        }
        mapping[name] = {"id": name, "message": message, "parent": parent, "children": []}
        mapping[parent]["children"].append(name)
        return name


def _text(text: str) -> dict[str, object]:
    return {"content_type": "text", "parts": [text]}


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
