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
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tantivy import DocAddress

from brain.formats import layout
from brain.progress import Progress
from brain.search import model, schema, state
from brain.search.candidates import VectorQuery
from brain.search.index_view import MAX_INTEGER, IndexView, Part
from brain.search.model import ModelError, ModelFiles
from brain.search.model_choice import model_name
from brain.settings import Settings

_SEAL = np.uint64(0x5BD1E9955BD1E995)
_SHORTLIST = 1500
_ALL_UP_TO = 4000
_BLOCK = 16_384
_SAMPLE_STEP = 16

_PARTS = (schema.CLAIMS, schema.TURNS)
_SAVED_TOGETHER = 64
_NIGHTLY_DOWNLOAD_SECONDS = 90
_RETRY_SECONDS = 20 * 3600
_FAILED = "download-failed"


class VectorFile:
    """A record ends with a seal made from its start, so one that is torn or spoilt reads as absent."""

    def __init__(self, file: Path, dimensions: int) -> None:
        self.file = file
        self._record = np.dtype(
            [("content", "<u8"), ("scale", "<f4"), ("values", "i1", dimensions), ("seal", "<u8")]
        )

    def read(self) -> NDArray[Any]:
        try:
            records = np.fromfile(self.file, self._record, self.file.stat().st_size // self._record.itemsize)
        except FileNotFoundError:
            return np.zeros(0, self._record)
        sound = records["content"] ^ _SEAL == records["seal"]
        return records if sound.all() else records[sound]

    def missing(self, contents: Collection[int]) -> list[int]:
        wanted = np.array(list(contents), np.uint64)
        return list(wanted[~np.isin(wanted, self.read()["content"])].tolist()) if contents else []

    def append(self, vectors: Mapping[int, NDArray[np.float32]]) -> None:
        records = np.zeros(len(vectors), self._record)
        for row, (content, vector) in enumerate(vectors.items()):
            scale = max(float(np.abs(vector).max()), 1e-9) / 127
            records[row] = (content, scale, np.rint(vector / scale), np.uint64(content) ^ _SEAL)
        with self.file.open("ab") as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.truncate(size - size % self._record.itemsize)
            stream.write(records.tobytes())

    def keep(self, contents: Collection[int]) -> None:
        """Drop the vectors of all other content."""
        records, scratch = self.read(), self.file.with_suffix(".tmp")
        records[np.isin(records["content"], np.array(list(contents), np.uint64))].tofile(scratch)
        scratch.replace(self.file)


class Vectors:
    """What a file held when it was read."""

    def __init__(self, file: VectorFile) -> None:
        self._records = file.read()
        self._contents = np.ascontiguousarray(self._records["content"])
        self._sorted = np.sort(self._contents)
        large = len(self._records) > _ALL_UP_TO
        self._signs = np.ascontiguousarray(_signs(self._records["values"]).T) if large else None

    def __len__(self) -> int:
        return len(self._records)

    def lacking(self, contents: Collection[int]) -> set[int]:
        wanted = np.array(list(contents), np.uint64)
        absent = self._sorted.searchsorted(wanted) == self._sorted.searchsorted(wanted, "right")
        return set(wanted[absent].tolist())

    def nearest(
        self, vector: NDArray[np.float32], count: int, among: Collection[int] | None
    ) -> dict[int, float]:
        """The cosine of the nearest contents."""
        rows = (
            None
            if among is None
            else np.flatnonzero(np.isin(self._contents, np.array(list(among), np.uint64)))
        )
        records = self._records.take(self._shortlist(vector, max(_SHORTLIST, count * 4), rows))
        cosines = np.einsum("ij,j->i", records["values"].astype(np.float32), vector) * records["scale"]
        best = np.argsort(-cosines)[:count]
        return dict(zip(records["content"][best].tolist(), cosines[best].tolist(), strict=True))

    def _shortlist(
        self, vector: NDArray[np.float32], size: int, rows: NDArray[np.intp] | None
    ) -> NDArray[np.intp]:
        if self._signs is None or len(self if rows is None else rows) <= size:
            return np.arange(len(self)) if rows is None else rows
        distances = _distances(self._signs, _signs(vector[np.newaxis])[0])
        if rows is not None:
            distances = distances[rows]
        # A sample tells nearly the same cut-off as a partition of everything would.
        cut_off = np.sort(distances[::_SAMPLE_STEP])[size // _SAMPLE_STEP]
        near = np.flatnonzero(distances <= cut_off)
        return near if rows is None else rows[near]


def _distances(signs: NDArray[np.uint64], asked: NDArray[np.uint64]) -> NDArray[np.uint16]:
    """How many signs differ, worked out in blocks that fit the processor's cache."""
    distances = np.zeros(signs.shape[1], np.uint16)
    for start in range(0, len(distances), _BLOCK):
        block = distances[start : start + _BLOCK]
        for column, word in zip(signs, asked, strict=True):
            block += np.bitwise_count(column[start : start + _BLOCK] ^ word)
    return distances


def _signs(values: NDArray[Any]) -> NDArray[np.uint64]:
    bits = np.packbits(values > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)


class VectorStore:
    def __init__(self, local: Path, name: str, files: ModelFiles) -> None:
        self.model = model.load(files)
        identity = layout.short_hash(f"{name} {files.weights.stat().st_size}", 12)
        self.folder = local / state.VECTORS / f"{identity}-{self.model.dimensions}"
        self.files = _files_in(self.folder)
        self._note = self.folder / "finished"

    def stamp(self) -> int:
        return state.stamp(self.folder, [each.file.name for each in self.files.values()])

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


class SemanticIndex:
    """The model and the vectors, as search needs them. Raises `ModelError` if either is missing."""

    def __init__(self, local: Path) -> None:
        name = model_name()
        files = model.find(name) if name else None
        if not (name and files):
            raise ModelError(f"the model {name} is not on this machine; `brain reindex` fetches it")
        self._name = name
        self._store = VectorStore(local, name, files)
        # A context packet searches for one question several times.
        self._embed = lru_cache(maxsize=4)(self._store.model.embed)
        self._stamp = self._store.stamp()
        self._vectors = {part: Vectors(file) for part, file in self._store.files.items()}
        if not any(self._vectors.values()):
            raise ModelError(f"this memory has no embeddings by {name} yet; `brain reindex` makes them")

    def is_current(self) -> bool:
        return self._store.stamp() == self._stamp and model_name() == self._name

    def nearest_to(self, text: str) -> VectorQuery:
        return _Nearest(self._vectors, self._embed(schema.embedded_text(text)))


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

    def text(self, view: IndexView) -> str:
        return schema.embedded_text(view.part(self.part).stored(self.address)["hit"]["text"])


def embed(
    local: Path, name: str, current: Callable[[], IndexView], progress: Progress, *, nightly: bool
) -> int:
    """A nightly run does a bounded share, and waits neither for a slow hub nor for another run."""
    from filelock import FileLock, Timeout

    most = Settings.load().number("search.dream_passages") if nightly else MAX_INTEGER
    files = _obtain(local, name, nightly=nightly) if most else None
    if files is None:
        return 0
    store, view = VectorStore(local, name, files), current()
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


def embeddable_passages(part: Part, after: int) -> Iterator[tuple[DocAddress, int, int]]:
    addresses = part.search(part.between("batch", after + 1, MAX_INTEGER), part.size).addresses
    rows = zip(addresses, part.column("content", addresses), part.column("traits", addresses), strict=True)
    return (row for row in rows if row[1] is not None)


def _wanted(view: IndexView, store: VectorStore, after: int) -> list[_Wanted]:
    """The likeliest to answer a question first, and of those the newest."""
    wanted = []
    for name, file in store.files.items():
        held = {
            content: (address, traits)
            for address, content, traits in embeddable_passages(view.part(name), after)
        }
        for content in file.missing(held):
            address, traits = held[content]
            flags, _, _, _, day = schema.unpack(traits)
            worth = (_worth(name, flags), not flags & schema.CLOSED, day)
            wanted.append(_Wanted(name, content, address, worth))
    return sorted(wanted, key=lambda each: each.worth, reverse=True)


def _worth(part: str, flags: int) -> int:
    if flags & (schema.NARRATION | schema.PASTED):
        return 0
    return 2 if part == schema.CLAIMS or flags & (schema.USER | schema.CONTINUATION) == schema.USER else 1


def _make(view: IndexView, store: VectorStore, wanted: list[_Wanted], progress: Progress) -> None:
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


def prune(local: Path, view: IndexView) -> None:
    """Drop every model's vectors of text that the memory no longer holds."""
    for name in _PARTS:
        contents = [content for _, content, _ in embeddable_passages(view.part(name), 0)]
        for file in (local / state.VECTORS).glob(f"*-[0-9]*/{name}.bin"):
            _files_in(file.parent)[name].keep(contents)
