"""What lies in `.brain`. All but an open stage can be made again from the files."""

import contextlib
import shutil
import sqlite3
from functools import partial
from pathlib import Path

from brain.doctor.visit import DAY, Note, Notes, Visit, age, mend
from brain.formats import layout
from brain.ops.snapshot import snapshot
from brain.search import state
from brain.search.index_view import IndexView
from brain.search.model_choice import has_runtime, model_name
from brain.search.searcher import Searcher
from brain.store import catalog
from brain.store.paths import CATALOG
from brain.wiki.tree import Tree
from dream import manual
from dream.staging.stage import Stage


def folder(visit: Visit) -> Notes:
    local = visit.root / layout.LOCAL
    if local.is_symlink() or local.is_file():
        yield Note("fault", f"{local} is not a folder.", "Move it away; Brain keeps only caches there.")


def catalogue(visit: Visit, fresh: Tree) -> Notes:
    """`fresh` was read from Git alone."""

    def rebuild() -> None:
        catalog.discard(visit.git)
        with Tree.at_head(visit.git, visit.progress):
            pass

    file = visit.root / layout.LOCAL / CATALOG
    if file.exists() and not _is_sound(file, fresh):
        yield mend(visit.dry_run, "The catalog is damaged.", "build it again", rebuild)


def _is_sound(file: Path, fresh: Tree) -> bool:
    """One that is merely behind the last commit catches up when it is next opened."""
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", timeout=30, uri=True)) as held:
            held.execute("BEGIN")
            if held.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                return False
            if held.execute("SELECT head FROM state").fetchall() != [(fresh.commit,)]:
                return True
            queries = ("SELECT path, blob FROM {db}.files", "SELECT path, id, turns FROM {db}.sessions")
            return all(
                set(held.execute(query.format(db="main"))) == set(fresh.base.rows(query)) for query in queries
            )
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN):
            raise
        return False


def index(visit: Visit) -> Notes:
    def rebuild() -> None:
        opener = partial(snapshot, visit.git, visit.progress)
        with contextlib.closing(Searcher(visit.root, opener, visit.progress, lambda text: None)) as searcher:
            searcher.rebuild()

    place = visit.root / layout.LOCAL / state.FOLDER
    held = state.read(place)
    if not (place / state.FILE).exists():
        yield Note("ok", "There is none yet; the next search builds it.")
    elif held is None or not _opens(place, held):
        yield mend(visit.dry_run, "The search index is damaged.", "build it again", rebuild)
    elif state.stamp(place, held.own) != held.own_stamp:
        problem = "The search index's files were copied or changed since Brain wrote them."
        yield mend(visit.dry_run, problem, "build it again", rebuild, "warning")


def _opens(place: Path, held: state.State) -> bool:
    try:
        IndexView(place, held).passages()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # Damage can show as a Rust panic, which is no `Exception`.
        return False
    return True


def embeddings(visit: Visit) -> Notes:
    if (name := model_name()) is None:
        yield Note("ok", "They are switched off.")
        return
    otherwise = "or `brain config set search.model off`."
    if not has_runtime():
        message = (
            "Search is lexical, because onnxruntime is not installed. Brain is installed without it on "
            "Python 3.15 and later and on some Macs, which it has no wheel for. Everything else works."
        )
        remedy = "Install Brain with its `embeddings` extra if a wheel now exists, or on Python 3.13,"
        yield Note("warning", message, f"{remedy} {otherwise}")
        return
    from brain.search import model

    if (files := model.find(name)) is None:
        message = f"The model {name} is not on this machine, so search is lexical."
        yield Note("warning", message, f"Run `brain reindex` to fetch it, {otherwise}")
        return
    try:
        model.load(files)
    except model.ModelError as error:
        yield Note("fault", f"Search is lexical: {error}.", f"Replace its files, {otherwise}")
        return
    if not (visit.root / layout.LOCAL / state.VECTORS).is_dir():
        yield Note("warning", "Nothing is embedded yet, so search is lexical.", "Run `brain reindex`.")


def stages(visit: Visit) -> Notes:
    homes = sorted((visit.root / layout.LOCAL / "runs").glob("*/"))
    usable = {stage.home: stage for stage in Stage.unfinished(visit.git)} if homes else {}
    for home in homes:
        if age(home) < DAY:
            continue
        if stage := usable.get(home):
            going_on = (
                "brain dream commit"
                if stage.engine == manual.ENGINE
                else f"brain dream --engine {stage.engine}"
            )
            remedy = f"`{going_on}` finishes it, and `brain dream abort` drops it."
            yield Note("warning", f"The Dream {stage.run} has been unfinished for over a day.", remedy)
        else:
            problem = f"The Dream {home.name} left a stage that cannot be taken up."
            yield mend(visit.dry_run, problem, "remove it", partial(shutil.rmtree, home), "warning")
