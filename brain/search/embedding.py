"""Giving passages their vectors, and comparing a question with them.

Each model has a folder, so that trying another loses nothing. In it each part has a file of vectors, and a
note of the last batch of passages that was finished, so that a Dream looks only at what is new.
"""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tantivy import DocAddress

from brain.formats import layout
from brain.progress import Progress
from brain.search import model, schema, state, watch
from brain.search.choice import model_name
from brain.search.gathering import Nearest
from brain.search.model import ModelError, ModelFiles
from brain.search.vectors import VectorFile, Vectors
from brain.search.view import ENDLESS, Part, View
from brain.settings import Settings

_PARTS = (schema.CLAIMS, schema.TURNS)
_SAVED_TOGETHER = 64
_NIGHTLY_DOWNLOAD_SECONDS = 90
_RETRY_SECONDS = 20 * 3600
_FAILED = "download-failed"


class Store:
    def __init__(self, local: Path, name: str, files: ModelFiles) -> None:
        self.model = model.load(files)
        identity = layout.short_hash(f"{name} {files.weights.stat().st_size}", 12)
        self.folder = local / state.VECTORS / f"{identity}-{self.model.dimensions}"
        self.files = _files_in(self.folder)
        self._note = self.folder / "finished"

    def stamp(self) -> int:
        return watch.stamp(self.folder, [each.file.name for each in self.files.values()])

    def finished(self) -> int:
        """The batch up to which every passage has a vector, unless the files have been touched since."""
        with contextlib.suppress(OSError, ValueError):
            batch, stamp = map(int, self._note.read_bytes().split())
            if stamp == self.stamp():
                return batch
        return 0

    def finish(self, batch: int) -> None:
        self._note.write_text(f"{batch} {self.stamp()}", encoding="ascii")


def _files_in(folder: Path) -> dict[str, VectorFile]:
    dimensions = int(folder.name.rpartition("-")[2])
    return {part: VectorFile(folder / f"{part}.bin", dimensions) for part in _PARTS}


class Meanings:
    """The model and the vectors, as search needs them. Raises `ModelError` if either is missing."""

    def __init__(self, local: Path) -> None:
        name = model_name()
        files = model.find(name) if name else None
        if not (name and files):
            raise ModelError(f"the model {name} is not on this machine; `brain reindex` fetches it")
        self._name = name
        self._store = Store(local, name, files)
        # A context packet searches for one question several times.
        self._embed = lru_cache(maxsize=4)(self._store.model.embed)
        self._stamp = self._store.stamp()
        self._vectors = {part: Vectors(file) for part, file in self._store.files.items()}
        if not any(self._vectors.values()):
            raise ModelError(f"this memory has no embeddings by {name} yet; `brain reindex` makes them")

    def is_current(self) -> bool:
        return self._store.stamp() == self._stamp and model_name() == self._name

    def nearest_to(self, text: str) -> Nearest:
        return _Nearest(self._vectors, self._embed(schema.embedded(text)))


class _Nearest:
    def __init__(self, vectors: Mapping[str, Vectors], question: NDArray[np.float32]) -> None:
        self._vectors, self._question = vectors, question

    def cosines(self, part: str, count: int, among: Collection[int] | None) -> Mapping[int, float]:
        return self._vectors[part].nearest(self._question, count, among)

    def lacking(self, part: str, contents: Collection[int]) -> Collection[int]:
        return self._vectors[part].lacking(contents)


@dataclass(frozen=True, slots=True)
class _Wanted:
    part: str
    content: int
    address: DocAddress
    worth: tuple[int, bool, int]

    def text(self, view: View) -> str:
        return schema.embedded(view.part(self.part).stored(self.address)["hit"]["text"])


def embed(local: Path, name: str, current: Callable[[], View], progress: Progress, *, nightly: bool) -> int:
    """A nightly run does a bounded share, and waits neither for a slow hub nor for another run."""
    from filelock import FileLock, Timeout

    most = Settings.load().number("search.dream_passages") if nightly else ENDLESS
    files = _obtain(local, name, nightly=nightly) if most else None
    if files is None:
        return 0
    store, view = Store(local, name, files), current()
    store.folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(Timeout), FileLock(local / "vectors.lock", timeout=0 if nightly else -1):
        if not nightly:
            prune(local, view)
        wanted = _wanted(view, store, store.finished() if nightly else 0)
        _make(view, store, wanted[:most], progress)
        if len(wanted) <= most:
            store.finish(view.state.batch)
        return min(len(wanted), most)
    return 0


def _obtain(local: Path, name: str, *, nightly: bool) -> ModelFiles | None:
    """After a failed download, Dreams go without the model for most of a day, and do not say so again."""
    if files := model.find(name):
        return files
    failed = local / f"{_FAILED}-{layout.short_hash(name)}"
    if nightly and failed.exists() and abs(time.time() - failed.stat().st_mtime) < _RETRY_SECONDS:
        return None
    try:
        return model.fetch(name, _NIGHTLY_DOWNLOAD_SECONDS if nightly else None)
    except ModelError:
        failed.touch()
        raise


def passages(part: Part, after: int) -> Iterator[tuple[DocAddress, int, int]]:
    addresses = part.search(part.between("batch", after + 1, ENDLESS), part.size).addresses
    rows = zip(addresses, part.column("content", addresses), part.column("traits", addresses), strict=True)
    return (row for row in rows if row[1] is not None)


def _wanted(view: View, store: Store, after: int) -> list[_Wanted]:
    """The likeliest to answer a question first, and of those the newest."""
    wanted = []
    for name, file in store.files.items():
        held = {content: (address, traits) for address, content, traits in passages(view.part(name), after)}
        for content in file.missing(held):
            address, traits = held[content]
            flags, _, _, _, day = schema.unpack(traits)
            worth = (_worth(name, flags), not flags & schema.CLOSED, day)
            wanted.append(_Wanted(name, content, address, worth))
    return sorted(wanted, key=lambda each: each.worth, reverse=True)


def _worth(part: str, flags: int) -> int:
    if flags & (schema.NARRATION | schema.PASTED):
        return 0
    return 2 if part == schema.CLAIMS or flags & (schema.USER | schema.LATER) == schema.USER else 1


def _make(view: View, store: Store, wanted: list[_Wanted], progress: Progress) -> None:
    """Saved as it goes, so that an interrupted run loses little."""
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as threads:
        for start in range(0, len(wanted), _SAVED_TOGETHER):
            progress("Embedding", start, len(wanted))
            for name, file in store.files.items():
                group = [each for each in wanted[start : start + _SAVED_TOGETHER] if each.part == name]
                vectors = threads.map(store.model.embed, [each.text(view) for each in group])
                file.append(dict(zip((each.content for each in group), vectors, strict=True)))
    if wanted:
        progress("Embedding", len(wanted), len(wanted))


def prune(local: Path, view: View) -> None:
    """Drop every model's vectors of text that the memory no longer holds."""
    for name in _PARTS:
        contents = [content for _, content, _ in passages(view.part(name), 0)]
        for file in (local / state.VECTORS).glob(f"*-[0-9]*/{name}.bin"):
            _files_in(file.parent)[name].keep(contents)
