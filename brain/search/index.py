"""The keyword index. It is a cache: it follows the tree, and is built again if anything is wrong with it."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import tantivy
from filelock import FileLock

from brain.errors import UsageError
from brain.progress import Progress, track
from brain.results import Hit
from brain.search.passages import passages
from brain.store import history
from brain.store.catalog import is_nameable
from brain.store.transaction import local_folder
from brain.text.words import stem, stems, words
from brain.wiki.tree import Tree

AREAS = ("knowledge", "notes", "sessions")

_FOLDER = "search-2"
_CLOSED_WEIGHT = 0.5
_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}


def search(
    tree: Tree, query: str, limit: int, area: str | None, per_session: bool, progress: Progress
) -> list[Hit]:
    if area is not None and area not in AREAS:
        raise UsageError(f"There is no area {area!r}. Choose from {', '.join(AREAS)}.")
    with _held_folder(tree) as folder:
        try:
            return _ranked(_follow(tree, folder, progress), query, limit, area, per_session)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:
            # Damage shows as any error, or as a Rust panic, which is no `Exception`. A real fault recurs.
            shutil.rmtree(folder, ignore_errors=True)
            return _ranked(_follow(tree, folder, progress), query, limit, area, per_session)


def rebuild(tree: Tree, progress: Progress) -> int:
    """Index everything again, and give the number of passages."""
    with _held_folder(tree) as folder:
        shutil.rmtree(folder, ignore_errors=True)
        return _follow(tree, folder, progress).searcher().num_docs


@contextlib.contextmanager
def _held_folder(tree: Tree) -> Iterator[Path]:
    """The index's folder, locked. A temporary one serves a read-only disk, or a path that tantivy refuses."""
    with contextlib.ExitStack() as stack:
        try:
            parent = local_folder(tree.git.root)
            _spelt(parent)
            stack.enter_context(FileLock(parent / f"{_FOLDER}.lock"))
        except (OSError, UnicodeError):
            parent = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield parent / _FOLDER


def _spelt(folder: Path) -> str:
    """tantivy takes a path as UTF-8, whatever the locale."""
    return os.fsencode(folder).decode()


def _open(folder: Path) -> tantivy.Index:
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("path", tokenizer_name="raw")
    schema.add_text_field("area", tokenizer_name="raw")
    schema.add_text_field("words", tokenizer_name="stems", index_option="freq")
    schema.add_text_field("characters", tokenizer_name="whitespace", index_option="freq")
    schema.add_bytes_field("hit", stored=True)
    folder.mkdir(exist_ok=True)
    index = tantivy.Index(schema.build(), _spelt(folder))
    # tantivy's own English analyser drops long words, such as commit ids, and cuts Indic ones apart.
    analyser = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    index.register_tokenizer("stems", analyser.filter(tantivy.Filter.stemmer("english")).build())
    return index


def _follow(tree: Tree, folder: Path, progress: Progress) -> tantivy.Index:
    """Index what differs from the saved state."""
    state_file = folder / "state.json"
    if not (state_file.exists() and (folder / "meta.json").exists()):
        shutil.rmtree(folder, ignore_errors=True)
    held = json.loads(state_file.read_bytes()) if state_file.exists() else {"commit": None, "edited": {}}
    state = {
        "commit": tree.commit,
        "edited": {p: hashlib.sha256(d or b"").hexdigest() for p, d in tree.change.items()},
    }
    index = _open(folder)
    if held != state:
        changed = {delta.path for delta in history.deltas(tree.git, held["commit"], tree.commit)}
        paths = sorted(filter(is_nameable, {*changed, *held["edited"], *tree.change}))
        writer = index.writer(50_000_000, 1)
        try:
            for path in track(paths, "Indexing", progress):
                writer.delete_documents_by_term("path", path)
                for hit, also in passages(tree, path):
                    writer.add_document(_document(hit, also))
            # A kill must not leave a state that describes another index than the one on disk.
            state_file.unlink(missing_ok=True)
            writer.commit()
        finally:
            writer.wait_merging_threads()
        state_file.write_text(json.dumps(state), encoding="utf-8")
        index.reload()
    return index


def _document(hit: Hit, also: str) -> tantivy.Document:
    text, characters = f"{hit.text} {also}", ""
    if text.isascii():
        text = text.lower().translate(_PUNCTUATION)
    else:
        # The analyser stems English. Unspaced scripts come in pairs, which one character would not match.
        found = words(text)
        characters = " ".join(char for word in found if _is_wide(word) for char in word)
        text = " ".join(stem(word) if "\u0400" <= word[0] <= "\u04ff" else word for word in found)
    area = hit.path.partition("/")[0]
    document = tantivy.Document(path=hit.path, area=area, words=text, characters=characters)
    document.add_bytes("hit", json.dumps(asdict(hit)).encode())
    return document


def _is_wide(word: str) -> bool:
    return unicodedata.east_asian_width(word[0]) == "W"


def _field_of(term: str) -> str:
    return "characters" if len(term) == 1 and _is_wide(term) else "words"


def _ranked(index: tantivy.Index, text: str, limit: int, area: str | None, per_session: bool) -> list[Hit]:
    terms = [
        tantivy.Query.term_query(index.schema, _field_of(term), term, "freq")
        for term in dict.fromkeys(stems(text))
    ]
    query = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
    if area:
        inside = tantivy.Query.const_score_query(tantivy.Query.term_query(index.schema, "area", area), 0)
        query = tantivy.Query.boolean_query([(tantivy.Occur.Must, query), (tantivy.Occur.Must, inside)])
    searcher, depth = index.searcher(), limit * 4
    while True:
        found = searcher.search(query, max(min(depth, searcher.num_docs), 1), count=False).hits
        best: dict[object, Hit] = {}
        hits = (_hit(searcher.doc(address)["hit"][0], score) for score, address in found)
        for hit in sorted(hits, key=lambda hit: -hit.score):
            best.setdefault(
                (hit.session or hit.path) if per_session else hit.claim or (hit.path, hit.line), hit
            )
        if len(best) >= limit or len(found) < depth:
            return list(best.values())[:limit]
        depth *= 4


def _hit(stored: bytes, score: float) -> Hit:
    hit = Hit(**json.loads(stored))
    return replace(hit, score=round(score * (1 if hit.status in (None, "current") else _CLOSED_WEIGHT), 4))
