"""Embedding passages, storing their vectors, and finding those nearest to a query.

Each model has its own folder, so that switching models loses nothing. The folder holds a vector file for each
index part, and the number of the last fully embedded batch, so that a Dream looks only at new passages.
Vectors are keyed by a hash of their text, called `content`.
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

_CHECK_MASK = np.uint64(0x5BD1E9955BD1E995)
_SHORTLIST = 1500
_MAX_EXACT_SEARCH = 4000
_BLOCK = 16_384
_SAMPLE_STEP = 16

_PARTS = (schema.CLAIMS, schema.TURNS)
_SAVE_EVERY = 64
_NIGHTLY_DOWNLOAD_SECONDS = 90
_RETRY_SECONDS = 20 * 3600
_FAILED = "download-failed"


class VectorFile:
    """An append-only file of quantised vectors.

    Each record ends with a check value derived from its key, so a torn or corrupt record reads as absent.
    """

    def __init__(self, file: Path, dimensions: int) -> None:
        self.file = file
        self._record = np.dtype(
            [("content", "<u8"), ("scale", "<f4"), ("values", "i1", dimensions), ("check", "<u8")]
        )

    def read(self) -> NDArray[Any]:
        try:
            records = np.fromfile(self.file, self._record, self.file.stat().st_size // self._record.itemsize)
        except FileNotFoundError:
            return np.zeros(0, self._record)
        valid = records["content"] ^ _CHECK_MASK == records["check"]
        return records if valid.all() else records[valid]

    def missing(self, contents: Collection[int]) -> list[int]:
        wanted = np.array(list(contents), np.uint64)
        return list(wanted[~np.isin(wanted, self.read()["content"])].tolist()) if contents else []

    def append(self, vectors: Mapping[int, NDArray[np.float32]]) -> None:
        records = np.zeros(len(vectors), self._record)
        for row, (content, vector) in enumerate(vectors.items()):
            scale = max(float(np.abs(vector).max()), 1e-9) / 127
            records[row] = (content, scale, np.rint(vector / scale), np.uint64(content) ^ _CHECK_MASK)
        with self.file.open("ab") as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.truncate(size - size % self._record.itemsize)
            stream.write(records.tobytes())

    def keep(self, contents: Collection[int]) -> None:
        """Delete all vectors except those of `contents`."""
        records, scratch = self.read(), self.file.with_suffix(".tmp")
        records[np.isin(records["content"], np.array(list(contents), np.uint64))].tofile(scratch)
        scratch.replace(self.file)


class Vectors:
    """The vectors of one file, loaded for nearest-neighbour search.

    A large file is first shortlisted by sign bits, an eighth of the bytes. Only the shortlist is scored
    exactly.
    """

    def __init__(self, file: VectorFile) -> None:
        self._records = file.read()
        self._contents = np.ascontiguousarray(self._records["content"])
        self._sorted = np.sort(self._contents)
        large = len(self._records) > _MAX_EXACT_SEARCH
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
        """The cosines of the `count` nearest vectors, by content, optionally only `among` some."""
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
        # Estimate the cut-off from a sample, which is faster than partitioning all distances.
        cut_off = np.sort(distances[::_SAMPLE_STEP])[size // _SAMPLE_STEP]
        near = np.flatnonzero(distances <= cut_off)
        return near if rows is None else rows[near]


def _distances(signs: NDArray[np.uint64], query_signs: NDArray[np.uint64]) -> NDArray[np.uint16]:
    """Hamming distances between sign bits, computed in blocks that fit the CPU cache."""
    distances = np.zeros(signs.shape[1], np.uint16)
    for start in range(0, len(distances), _BLOCK):
        block = distances[start : start + _BLOCK]
        for column, word in zip(signs, query_signs, strict=True):
            block += np.bitwise_count(column[start : start + _BLOCK] ^ word)
    return distances


def _signs(values: NDArray[Any]) -> NDArray[np.uint64]:
    bits = np.packbits(values > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)


class VectorStore:
    """One model's vector files for one memory."""

    def __init__(self, local: Path, name: str, files: ModelFiles) -> None:
        self.model = model.load(files)
        identity = layout.short_hash(f"{name} {files.weights.stat().st_size}", 12)
        self.folder = local / state.VECTORS / f"{identity}-{self.model.dimensions}"
        self.files = _vector_files(self.folder)
        self._progress_file = self.folder / "finished"

    def stamp(self) -> int:
        return state.stamp(self.folder, [vector_file.file.name for vector_file in self.files.values()])

    def finished(self) -> int:
        """The last batch whose passages all have vectors; 0 if the files have changed since."""
        with contextlib.suppress(OSError, ValueError):
            batch, stamp = map(int, self._progress_file.read_bytes().split())
            if stamp == self.stamp():
                return batch
        return 0

    def finish(self, batch: int) -> None:
        self._progress_file.write_text(f"{batch} {self.stamp()}", encoding="ascii")


def _vector_files(folder: Path) -> dict[str, VectorFile]:
    dimensions = int(folder.name.rpartition("-")[2])
    return {part: VectorFile(folder / f"{part}.bin", dimensions) for part in _PARTS}


class SemanticIndex:
    """The model and vectors, loaded for search. Raises `ModelError` if either is missing."""

    def __init__(self, local: Path) -> None:
        name = model_name()
        files = model.find(name) if name else None
        if not (name and files):
            raise ModelError(f"the model {name} is not on this machine; `brain reindex` fetches it")
        self._name = name
        self._store = VectorStore(local, name, files)
        # Building a context searches for the same question several times.
        self._embed = lru_cache(maxsize=4)(self._store.model.embed)
        self._stamp = self._store.stamp()
        self._vectors = {part: Vectors(file) for part, file in self._store.files.items()}
        if not any(self._vectors.values()):
            raise ModelError(f"this memory has no embeddings by {name} yet; `brain reindex` makes them")

    def is_current(self) -> bool:
        return self._store.stamp() == self._stamp and model_name() == self._name

    def nearest_to(self, text: str) -> VectorQuery:
        return _VectorQuery(self._vectors, self._embed(schema.embedded_text(text)))


class _VectorQuery:
    def __init__(self, vectors: Mapping[str, Vectors], question: NDArray[np.float32]) -> None:
        self._vectors, self._question = vectors, question

    def cosines(self, part: str, count: int, among: Collection[int] | None) -> Mapping[int, float]:
        return self._vectors[part].nearest(self._question, count, among)

    def lacking(self, part: str, contents: Collection[int]) -> Collection[int]:
        return self._vectors[part].lacking(contents)


@dataclass(frozen=True, slots=True)
class _PendingPassage:
    part: str
    content: int
    address: DocAddress
    priority: tuple[int, bool, int]

    def text(self, view: IndexView) -> str:
        return schema.embedded_text(view.part(self.part).stored(self.address)["hit"]["text"])


def embed(
    local: Path, name: str, current: Callable[[], IndexView], progress: Progress, *, nightly: bool
) -> int:
    """Embed the passages that have no vector, and return how many.

    A nightly run embeds a limited number, and waits neither for a slow download nor for another run.
    """
    from filelock import FileLock, Timeout

    limit = Settings.load().number("search.dream_passages") if nightly else MAX_INTEGER
    files = _find_or_fetch_model(local, name, nightly=nightly) if limit else None
    if files is None:
        return 0
    store, view = VectorStore(local, name, files), current()
    store.folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(Timeout), FileLock(local / "vectors.lock", timeout=0 if nightly else -1):
        if not nightly:
            prune(local, view)
        pending = _pending_passages(view, store, store.finished() if nightly else 0)
        _embed_passages(view, store, pending[:limit], progress)
        if len(pending) <= limit:
            store.finish(view.state.batch)
        return min(len(pending), limit)
    return 0


def _find_or_fetch_model(local: Path, name: str, *, nightly: bool) -> ModelFiles | None:
    """After a failed download, nightly runs skip the model silently for most of a day."""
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
    """The address, content hash and traits of each embeddable passage added after a batch."""
    addresses = part.search(part.between("batch", after + 1, MAX_INTEGER), part.size).addresses
    rows = zip(addresses, part.column("content", addresses), part.column("traits", addresses), strict=True)
    return (row for row in rows if row[1] is not None)


def _pending_passages(view: IndexView, store: VectorStore, after: int) -> list[_PendingPassage]:
    """The passages without a vector: the most likely to answer a question first, then the newest."""
    pending = []
    for name, file in store.files.items():
        by_content = {
            content: (address, traits)
            for address, content, traits in embeddable_passages(view.part(name), after)
        }
        for content in file.missing(by_content):
            address, traits = by_content[content]
            flags, _, _, _, day = schema.unpack(traits)
            priority = (_priority_class(name, flags), not flags & schema.CLOSED, day)
            pending.append(_PendingPassage(name, content, address, priority))
    return sorted(pending, key=lambda passage: passage.priority, reverse=True)


def _priority_class(part: str, flags: int) -> int:
    if flags & (schema.NARRATION | schema.PASTED):
        return 0
    return 2 if part == schema.CLAIMS or flags & (schema.USER | schema.CONTINUATION) == schema.USER else 1


def _embed_passages(
    view: IndexView, store: VectorStore, pending: list[_PendingPassage], progress: Progress
) -> None:
    """Saves as it goes, so that an interrupted run loses little."""
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as threads:
        for start in range(0, len(pending), _SAVE_EVERY):
            progress("Embedding", start, len(pending))
            for name, file in store.files.items():
                group = [passage for passage in pending[start : start + _SAVE_EVERY] if passage.part == name]
                vectors = threads.map(store.model.embed, [passage.text(view) for passage in group])
                file.append(dict(zip((passage.content for passage in group), vectors, strict=True)))
    if pending:
        progress("Embedding", len(pending), len(pending))


def prune(local: Path, view: IndexView) -> None:
    """Delete every model's vectors for text that is no longer in the memory."""
    for name in _PARTS:
        contents = [content for _, content, _ in embeddable_passages(view.part(name), 0)]
        for file in (local / state.VECTORS).glob(f"*-[0-9]*/{name}.bin"):
            _vector_files(file.parent)[name].keep(contents)
