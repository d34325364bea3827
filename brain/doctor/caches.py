"""Checks of `.brain`. Everything there except an unfinished stage can be rebuilt from the files."""

import contextlib
import shutil
import sqlite3
from functools import partial
from pathlib import Path

from brain.doctor.results import DAY, Result, Results, Target, age_seconds, repair
from brain.formats import layout
from brain.ops.snapshot import snapshot
from brain.search import state
from brain.search.index_view import IndexView
from brain.search.model_choice import has_runtime, model_name
from brain.search.searcher import Searcher
from brain.store import catalog
from brain.store.paths import CATALOG
from brain.wiki.tree import Tree
from dream import own_agent
from dream.stage import Stage


def check_folder(target: Target) -> Results:
    local = target.root / layout.LOCAL
    if local.is_symlink() or local.is_file():
        yield Result("fault", f"{local} is not a folder.", "Move it away; Brain keeps only caches there.")


def check_catalog(target: Target, fresh: Tree) -> Results:
    """Compare the stored catalog with `fresh`, which was read from Git alone, and bring it up to date."""

    def update() -> None:
        catalog.Catalog(target.git, target.progress).close()

    def rebuild() -> None:
        catalog.discard(target.git)
        update()

    file = target.root / layout.LOCAL / CATALOG
    if file.exists() and not _is_intact(file, fresh):
        yield repair(target.dry_run, "The catalog is damaged.", "build it again", rebuild)
    elif not target.dry_run:
        update()


def _is_intact(file: Path, fresh: Tree) -> bool:
    """A catalog that is only behind the last commit is intact: it catches up when it is next opened."""
    try:
        with contextlib.closing(
            sqlite3.connect(f"{file.as_uri()}?mode=rw", timeout=30, uri=True)
        ) as connection:
            connection.execute("BEGIN")
            if connection.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                return False
            if connection.execute("SELECT head FROM state").fetchall() != [(fresh.commit,)]:
                return True
            queries = ("SELECT path, blob FROM {db}.files", "SELECT path, id, turns FROM {db}.sessions")
            return all(
                set(connection.execute(query.format(db="main"))) == set(fresh.base.rows(query))
                for query in queries
            )
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN):
            raise
        return False


def check_search_index(target: Target) -> Results:
    def rebuild() -> None:
        opener = partial(snapshot, target.git, target.progress)
        with contextlib.closing(
            Searcher(target.root, opener, target.progress, lambda text: None)
        ) as searcher:
            searcher.rebuild()

    folder = target.root / layout.LOCAL / state.FOLDER
    saved = state.read(folder)
    if not (folder / state.FILE).exists():
        yield Result("ok", "There is none yet; the next search builds it.")
    elif saved is None or not _index_opens(folder, saved):
        yield repair(target.dry_run, "The search index is damaged.", "build it again", rebuild)
    elif state.stamp(folder, saved.own) != saved.own_stamp:
        problem = "The search index's files were copied or changed since Brain wrote them."
        yield repair(target.dry_run, problem, "build it again", rebuild, "warning")


def _index_opens(folder: Path, saved: state.State) -> bool:
    try:
        IndexView(folder, saved).passages()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # Damage can show as a Rust panic, which is not an `Exception`.
        return False
    return True


def check_embeddings(target: Target) -> Results:
    if (name := model_name()) is None:
        yield Result("ok", "They are switched off.")
        return
    alternative = "or `brain config set search.model off`."
    if not has_runtime():
        message = (
            "Search is lexical, because onnxruntime is not installed. Brain is installed without it on "
            "Python 3.15 and later and on some Macs, where it has no wheel. Everything else works."
        )
        remedy = "If a wheel now exists, run `pip install onnxruntime` in Brain's environment,"
        yield Result("warning", message, f"{remedy} {alternative}")
        return
    from brain.search import model

    if (files := model.find(name)) is None:
        message = f"The model {name} is not on this machine, so search is lexical."
        yield Result("warning", message, f"Run `brain reindex` to fetch it, {alternative}")
        return
    try:
        model.load(files)
    except model.ModelError as error:
        yield Result("fault", f"Search is lexical: {error}.", f"Replace its files, {alternative}")
        return
    if not (target.root / layout.LOCAL / state.VECTORS).is_dir():
        yield Result("warning", "Nothing is embedded yet, so search is lexical.", "Run `brain reindex`.")


def check_stages(target: Target) -> Results:
    homes = sorted((target.root / layout.LOCAL / "runs").glob("*/"))
    usable = {stage.home: stage for stage in Stage.unfinished(target.git)} if homes else {}
    for home in homes:
        if age_seconds(home) < DAY:
            continue
        if stage := usable.get(home):
            command = (
                "brain dream commit"
                if stage.engine == own_agent.ENGINE
                else f"brain dream --engine {stage.engine}"
            )
            remedy = f"`{command}` finishes it, and `brain dream abort` drops it."
            yield Result("warning", f"The Dream {stage.run} has been unfinished for over a day.", remedy)
        else:
            problem = f"The Dream {home.name} left a stage that cannot be resumed."
            yield repair(target.dry_run, problem, "remove it", partial(shutil.rmtree, home), "warning")
