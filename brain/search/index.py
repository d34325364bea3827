"""The keyword index. It is a cache: it follows the tree, and is built again if anything is wrong with it."""

import hashlib
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import tantivy
from filelock import FileLock

from brain.errors import StoreError, UsageError
from brain.progress import Progress, track
from brain.results import Hit
from brain.search.passages import passages
from brain.store import history
from brain.store.transaction import local_folder
from brain.text.words import stem, stems, words
from brain.wiki.tree import Tree

AREAS = ("knowledge", "notes", "sessions")

_FOLDER = "search-1"
_CLOSED_WEIGHT = 0.5


def search(
    tree: Tree, query: str, limit: int, area: str | None, per_session: bool, progress: Progress
) -> list[Hit]:
    if area is not None and area not in AREAS:
        raise UsageError(f"There is no area {area!r}. Choose from {', '.join(AREAS)}.")
    folder = local_folder(tree.git.root) / _FOLDER
    with FileLock(folder.with_suffix(".lock")):
        try:
            return _ranked(_follow(tree, folder, progress), query, limit, area, per_session)
        except (ValueError, KeyError, OSError, StoreError):
            shutil.rmtree(folder, ignore_errors=True)
            return _ranked(_follow(tree, folder, progress), query, limit, area, per_session)


def _open(folder: Path) -> tantivy.Index:
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("path", tokenizer_name="raw")
    schema.add_text_field("area", tokenizer_name="raw")
    schema.add_text_field("words", tokenizer_name="en_stem", index_option="freq")
    schema.add_bytes_field("hit", stored=True)
    folder.mkdir(exist_ok=True)
    return tantivy.Index(schema.build(), str(folder))


def _follow(tree: Tree, folder: Path, progress: Progress) -> tantivy.Index:
    """Index what differs from the saved state. That is saved last, so a kill only repeats work."""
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
        writer = index.writer(50_000_000, 1)
        for path in track(sorted({*changed, *held["edited"], *tree.change}), "Indexing", progress):
            if path.isprintable():
                writer.delete_documents_by_term("path", path)
                for hit, also in passages(tree, path):
                    writer.add_document(_document(hit, also))
        writer.commit()
        writer.wait_merging_threads()
        state_file.write_text(json.dumps(state), encoding="utf-8")
        index.reload()
    return index


def _document(hit: Hit, also: str) -> tantivy.Document:
    text = f"{hit.text} {also}"
    if not text.isascii():
        # tantivy's English analyser does the rest; it neither folds accents nor cuts unspaced scripts.
        text = " ".join(word if word.isascii() else stem(word) for word in words(text))
    document = tantivy.Document(path=hit.path, area=hit.path.partition("/")[0], words=text)
    document.add_bytes("hit", json.dumps(asdict(hit)).encode())
    return document


def _ranked(index: tantivy.Index, text: str, limit: int, area: str | None, per_session: bool) -> list[Hit]:
    terms = [
        tantivy.Query.term_query(index.schema, "words", term, "freq") for term in dict.fromkeys(stems(text))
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
