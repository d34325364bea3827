"""Vectors by the content that they were made from, in a file that only grows.

A search compares sign bits first, which reads an eighth of the bytes, and scores only the nearest exactly.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SEAL = np.uint64(0x5BD1E9955BD1E995)
_SHORTLIST = 1500
_ALL_UP_TO = 4000
_BLOCK = 16_384
_SAMPLE_STEP = 16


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
