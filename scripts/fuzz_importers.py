"""Coverage-guided fuzzing of the importers. Run by scripts/fuzz-importers.

An input is a sample's number, a line feed, and new content for that sample's file, which keeps its name and
its neighbours. A database's content is its rows, as JSON. Any exception is a crash, and so is a slow input.
"""

# ruff: noqa: T201

import json
import os
import pkgutil
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import atheris

with atheris.instrument_imports(include=["brain"], enable_loader_override=False):
    from brain import importers
    from brain.formats.source import Notice, SourceSession
    from brain.importers import transcripts
    from brain.importers.documents import read_text_file
    from brain.importers.files import is_document

    # Readers are otherwise loaded on first use, which is too late to instrument them.
    for module in pkgutil.walk_packages(importers.__path__, "brain.importers."):
        import_module(module.name)

MAX_BYTES, MAX_SAMPLES, SLOW_SECONDS = 40_000, 60, 10
SQLITE = b"SQLite format 3\0"
ODD_VALUES: list[object] = [
    *(None, True, False, 0, -1, 1, 0.5, 10**30, -(10**18), 1e308, float("nan")),
    *("", " ", "\0", "\ud800", "<", "../..", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
    *([], {}, [None], [[]], [{}], {"": None}),
]


def read(file: Path) -> list[Any]:
    return list(read_text_file(file) if is_document(file) else transcripts.read_path(file))


class Sample:
    """A file whose content can be replaced."""

    def __init__(self, file: Path) -> None:
        self.file, self.original = file, file.read_bytes()

    def content(self) -> bytes:
        if not self.original.startswith(SQLITE):
            return self.original
        with closing(sqlite3.connect(self.file)) as database:
            names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in names}
        return json.dumps(rows, default=lambda blob: {"blob": blob.decode("latin-1")}).encode()

    def write(self, content: bytes) -> None:
        is_database = self.original.startswith(SQLITE)
        self.file.write_bytes(self.original if is_database else content)
        if not is_database:
            return
        unfit = (sqlite3.Error, ValueError, TypeError, AttributeError, KeyError, OverflowError)
        with closing(sqlite3.connect(self.file, isolation_level=None)) as database, suppress(*unfit):
            database.execute("PRAGMA synchronous = OFF")
            for name, rows in json.loads(content).items():
                database.execute(f'DELETE FROM "{name}"')
                for row in rows:
                    with suppress(*unfit):
                        cells = [c["blob"].encode("latin-1") if isinstance(c, dict) else c for c in row]
                        database.execute(f'INSERT INTO "{name}" VALUES ({",".join("?" * len(row))})', cells)


def collect(folder: Path) -> None:
    """Sort the samples by format, and start each format's corpus with the largest of them."""
    found: dict[str, dict[bytes, Path]] = defaultdict(dict)
    for file in sorted((folder / "samples").rglob("*")):
        is_stored = any(part == ".git" for part in file.parts) or file.name == "transcript.md"
        if is_stored or not file.is_file() or file.is_symlink() or file.stat().st_size > 10 * MAX_BYTES:
            continue
        item = next((item for item in read(file) if not isinstance(item, Notice)), None)
        if item and len(content := Sample(file).content()) < MAX_BYTES / 2:
            found[item.source if isinstance(item, SourceSession) else "documents"][content] = file
    files = {}
    for name, samples in found.items():
        (corpus := folder / "corpus" / name).mkdir(parents=True, exist_ok=True)
        contents = sorted(samples, key=lambda content: -len(set(content.split(b'"'))))[:MAX_SAMPLES]
        for number, content in enumerate(contents):
            (corpus / str(number)).write_bytes(b"%d\n" % number + content)
        files[name] = [str(samples[content]) for content in contents]
    (folder / "samples.json").write_text(json.dumps(files), encoding="utf-8")


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def change_one_value(values: list[Any], chance: random.Random) -> None:
    found = list(places(values))
    (container, key), (other, other_key) = chance.choice(found), chance.choice(found)
    value, borrowed, roll = container[key], json.loads(json.dumps(other[other_key])), chance.random()
    if isinstance(value, str) and value.startswith(("{", "[")) and roll < 0.8:
        change_one_value(inner := [json.loads(value)], chance)
        container[key] = json.dumps(inner[0])
    elif isinstance(value, str) and roll < 0.3:
        container[key] = atheris.Mutate(value.encode(errors="replace"), len(value) + 50).decode("latin-1")
    elif roll < 0.45:
        del container[key]
    elif roll < 0.75:
        container[key] = chance.choice(ODD_VALUES)
    elif roll < 0.85 and isinstance(container, list):
        container.insert(key, borrowed)
    else:
        container[other_key if isinstance(container, dict) and roll < 0.9 else key] = borrowed


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly change one value of the JSON, since random bytes seldom get past its parser."""
    chance, (number, _, content) = random.Random(seed), data.partition(b"\n")
    with suppress(ValueError, IndexError, RecursionError):
        if chance.random() < 0.85:
            is_indented = content[1:2] == b"\n"
            values = [json.loads(part) for part in ([content] if is_indented else content.splitlines())]
            change_one_value(values, chance)
            return b"\n".join((number, *(json.dumps(value).encode() for value in values), b""))[:max_size]
    return number + b"\n" + bytes(atheris.Mutate(content, max_size - len(number) - 1))


def fuzz(folder: Path, name: str, seconds: int) -> None:
    files = json.loads((folder / "samples.json").read_text(encoding="utf-8"))[name]
    samples, corpus, runs = [Sample(Path(file)) for file in files], folder / "corpus" / name, 0

    def run(data: bytes, use: Any) -> None:
        number, _, content = data.partition(b"\n")
        sample = samples[int(number) % len(samples) if number.isdigit() else 0]
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
        try:
            sample.write(content)
            use(sample.file)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            sample.file.write_bytes(sample.original)

    def test(data: bytes) -> None:
        nonlocal runs
        runs += 1
        run(data, read)
        if time.process_time() > seconds:
            finish()

    def finish() -> NoReturn:
        """Store some of the inputs that reached new code, which tests the rest of an import too."""
        from brain import Memory

        inputs = sorted(corpus.iterdir())
        with tempfile.TemporaryDirectory() as scratch, Memory.create(Path(scratch, "memory")) as memory:
            for file in inputs[:: len(inputs) // 100 + 1]:
                print(f"Importing {file}", file=sys.stderr)
                run(file.read_bytes(), lambda log: memory.import_paths([log]))
        print(f"{name}: no crash in {runs:,} runs; {len(inputs):,} inputs in the corpus", flush=True)
        os._exit(0)

    def too_slow(*_: object) -> NoReturn:
        raise AssertionError(f"one input took more than {SLOW_SECONDS} seconds")

    signal.signal(signal.SIGVTALRM, too_slow)
    options = [f"-max_len={MAX_BYTES}", f"-artifact_prefix={folder}/{name}-", "-report_slow_units=1200"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], test, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) == 2:
        collect(Path(sys.argv[1]))
    else:
        fuzz(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
