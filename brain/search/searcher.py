"""Search for one memory, kept open between questions.

Whatever a lexical search of a fresh index does not need is imported where it is used: start-up is most of
the time that `brain search` takes.
"""

import contextlib
import errno
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from brain.errors import BrainError, StoreError
from brain.hits import Hit
from brain.progress import Progress
from brain.search import question, ranking, remarks, schema, state
from brain.search.candidates import VectorQuery
from brain.search.index_view import IndexView
from brain.search.request import Request

if TYPE_CHECKING:
    from brain.search.embedding import SemanticIndex
    from brain.search.indexer import OpenTree

_LOCAL = ".brain"
"""`layout.LOCAL`, whose module loads OpenSSL."""
_ALWAYS_SWEPT = 400
_SWEEP_SECONDS = 0.25
_ROOM_BYTES = 1 << 20
_TOLD = "lexical-notice"


class Searcher:
    """While the files stand still, a search runs no Git, takes no lock and opens nothing."""

    def __init__(
        self, root: Path, open_tree: "OpenTree", progress: Progress, warn: Callable[[str], None]
    ) -> None:
        self._root, self._open_tree, self._progress, self._warn = root, open_tree, progress, warn
        self._local = root / _LOCAL
        self._guard = threading.RLock()
        self._resources = contextlib.ExitStack()
        self._view: IndexView | None = None
        self._state_stamp = 0
        self._swept = 0.0
        self._meanings: SemanticIndex | None = None
        self._told = False

    def close(self) -> None:
        with self._guard:
            self._view = self._meanings = None
            self._local = self._root / _LOCAL
            self._resources.close()

    @property
    def _folder(self) -> Path:
        return self._local / state.FOLDER

    def search(self, request: Request, given: Mapping[str, bool] | None = None) -> list[Hit]:
        """`given` is an audience's `Visibility`."""
        request.check()
        try:
            view = self._current()
            hits = self._ranked(view.seen_with(given), request)
            # Not every session is watched, but no hit is given from a file that has changed.
            if state.touched_since(self._root, {hit.path for hit in hits}, view.state.checked):
                hits = self._ranked(self._follow().seen_with(given), request)
        except BaseException as error:
            if not _may_be_damage(error):
                raise
            hits = self._ranked(self._built_anew().seen_with(given), request)
        return hits

    def remarks_on(self, request: Request, hits: list[Hit]) -> list[str]:
        """For a person who has just been given these hits."""
        return remarks.remarks_on(self._current(), request, hits)

    def has_project(self, project: str) -> bool:
        return remarks.has_project(self._current(), project)

    def _built_anew(self) -> IndexView:
        # tantivy reports a full disk as it does damage, and a new index would need more room still.
        _require_room(self._local)
        try:
            return self._follow(anew=True)
        except (ValueError, OSError) as error:
            _require_room(self._local)
            raise StoreError(f"The search index in {self._local} could not be built: {error}") from error

    def rebuild(self) -> int:
        """Index everything again, and give the number of passages."""
        return self._built_anew().passages()

    def embed(self, *, nightly: bool = False) -> int:
        """Give vectors to the passages that have none, and say to how many. May download the model."""
        from brain.search.model_choice import model_name

        if (name := model_name()) is None:
            return 0
        from brain.search.embedding import embed
        from brain.search.model import ModelError

        try:
            return embed(self._local, name, self._current, self._progress, nightly=nightly)
        except ModelError as error:
            self._warn(f"Nothing was embedded: {error}.")
            return 0

    def _ranked(self, view: IndexView, request: Request) -> list[Hit]:
        asked = question.parse_question(view, request)
        if not (asked.terms or asked.minor):
            return []
        return ranking.rank(view, request, asked, self._nearest(request.mode, asked.topic))

    # Following the files

    def _current(self) -> IndexView:
        with self._guard:
            stamp = state.stamp(self._folder, [state.FILE])
            if self._view is None or stamp != self._state_stamp:
                self._view, self._state_stamp, self._swept = self._opened(stamp), stamp, time.monotonic()
            elif not self._is_fresh(self._view.state, sweep=self._sweep_is_due(self._view.state)):
                self._view = None
            return self._view or self._follow()

    def _sweep_is_due(self, held: state.State) -> bool:
        now = time.monotonic()
        if len(held.watched) > _ALWAYS_SWEPT and now - self._swept < _SWEEP_SECONDS:
            return False
        self._swept = now
        return True

    def _is_fresh(self, held: state.State, *, sweep: bool) -> bool:
        if state.stamp(self._root, held.pivots) != held.pivots_stamp:
            return False
        return not sweep or (
            state.stamp(self._folder, held.own) == held.own_stamp
            and state.stamp(self._root, held.watched) == held.watched_stamp
        )

    def _opened(self, stamp: int) -> IndexView | None:
        """The index as it lies, if that is up to date and nobody changes it while it is being opened."""
        held = state.read(self._folder)
        if held is None or not self._is_fresh(held, sweep=True):
            return None
        try:
            view = IndexView(self._folder, held)
        except (ValueError, OSError):
            return None
        return view if state.stamp(self._folder, [state.FILE]) == stamp else None

    def _follow(self, *, anew: bool = False) -> IndexView:
        from brain.search.indexer import update_index

        with self._guard, self._locked():
            self._view = None
            reached = update_index(self._root, self._folder, self._open_tree, self._progress, anew=anew)
            self._view = IndexView(self._folder, reached)
            self._state_stamp = state.stamp(self._folder, [state.FILE])
            return self._view

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """A temporary folder serves a read-only disk, or a path that tantivy refuses."""
        from tempfile import TemporaryDirectory

        from filelock import FileLock

        from brain.store.paths import local_folder

        with contextlib.ExitStack() as held:
            try:
                if self._local.parent == self._root:
                    schema.tantivy_path(local_folder(self._root))
                held.enter_context(FileLock(self._local / "search.lock"))
            except (OSError, UnicodeError):
                self._local = Path(self._resources.enter_context(TemporaryDirectory()))
            yield

    # Meaning

    def _nearest(self, mode: str, topic: str) -> VectorQuery | None:
        if mode == "lexical":
            return None
        if not (self._local / state.VECTORS).is_dir():
            self._say_lexical(mode, "this memory has no embeddings yet; `brain reindex` makes them")
            return None
        try:
            with self._guard:
                return self._loaded().nearest_to(topic)
        except BrainError as error:
            self._say_lexical(mode, str(error))
            return None

    def _loaded(self) -> "SemanticIndex":
        from brain.search.embedding import SemanticIndex

        if self._meanings is None or not self._meanings.is_current():
            self._meanings = SemanticIndex(self._local)
        return self._meanings

    def preload(self, mode: str) -> None:
        """Start loading the model, for a caller that has to wait for Git before it searches."""

        def load() -> None:
            # The search meets any error again, and reports it.
            with self._guard, contextlib.suppress(Exception):
                self._loaded()

        if mode != "lexical" and self._meanings is None and (self._local / state.VECTORS).is_dir():
            threading.Thread(target=load).start()

    def _say_lexical(self, mode: str, reason: str) -> None:
        """Once to a program that asks for hybrid search, and otherwise once for the memory."""
        marker = self._local / _TOLD
        if self._told or (mode == "auto" and os.path.lexists(marker)):
            return
        from brain.search.model_choice import model_name

        if model_name() is None:
            if mode == "auto":
                return
            reason = "embeddings are switched off"
        self._told = True
        self._warn(f"Search is lexical: {reason}.")
        with contextlib.suppress(OSError):
            marker.touch()


def _require_room(folder: Path) -> None:
    from tempfile import TemporaryFile

    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_ROOM_BYTES))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoreError(
                f"The search index in {folder} cannot be brought up to date: {error.strerror}. Make room."
            ) from None


def _may_be_damage(error: BaseException) -> bool:
    """Damage shows as any error, or as a Rust panic, which is no `Exception`. A real fault recurs."""
    return not isinstance(error, BrainError | KeyboardInterrupt | SystemExit | Warning | MemoryError)
