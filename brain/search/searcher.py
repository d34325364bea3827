"""The entry point of search: keeps one memory's index open and up to date between queries.

Anything that a lexical search of a fresh index does not need is imported where it is used, because start-up
is most of the time that `brain search` takes.
"""

import contextlib
import errno
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from brain.errors import BrainError, StoreError
from brain.hits import Hit
from brain.progress import Progress
from brain.search import candidates, question, ranking, schema, state
from brain.search.candidates import VectorQuery
from brain.search.index_view import IndexView
from brain.search.request import Request
from brain.search.terms import analyse, name_term, project_terms
from brain.text.words import clip

if TYPE_CHECKING:
    from brain.search.embedding import SemanticIndex
    from brain.search.indexer import OpenTree

_LOCAL = ".brain"
"""The same as `layout.LOCAL`, whose module would load OpenSSL."""
_ALWAYS_SCAN_UP_TO = 400
_SCAN_SECONDS = 0.25
_MIN_FREE_BYTES = 1 << 20
_LEXICAL_NOTICE_FILE = "lexical-notice"


class Searcher:
    """While the files are unchanged, a search runs no Git command, takes no file lock and opens no file."""

    def __init__(
        self, root: Path, open_tree: "OpenTree", progress: Progress, warn: Callable[[str], None]
    ) -> None:
        self._root, self._open_tree, self._progress, self._warn = root, open_tree, progress, warn
        self._local = root / _LOCAL
        self._lock = threading.RLock()
        self._resources = contextlib.ExitStack()
        self._view: IndexView | None = None
        self._state_stamp = 0
        self._last_scan = 0.0
        self._semantic: SemanticIndex | None = None
        self._warned_lexical = False

    def close(self) -> None:
        with self._lock:
            self._view = self._semantic = None
            self._local = self._root / _LOCAL
            self._resources.close()

    @property
    def _folder(self) -> Path:
        return self._local / state.FOLDER

    def search(self, request: Request, visibility: Mapping[str, bool] | None = None) -> list[Hit]:
        """`visibility` maps origin labels to whether the audience may see them."""
        request.check()
        try:
            view = self._current_view()
            hits = self._rank(view.restricted_to(visibility), request)
            # Old sessions are not watched, so check that no hit comes from a file that has changed.
            if state.touched_since(self._root, {hit.path for hit in hits}, view.state.checked):
                hits = self._rank(self._update_index().restricted_to(visibility), request)
        except BaseException as error:
            if not _may_be_damage(error):
                raise
            hits = self._rank(self._rebuild_index().restricted_to(visibility), request)
        return hits

    def remarks_on(self, request: Request, hits: list[Hit]) -> list[str]:
        """Remarks to show a person beside these hits."""
        view = self._current_view()
        if not hits:
            return _unknown_filters(view, request)
        terms = set(analyse(request.query)[0])
        if any(terms.intersection(analyse(hit.text)[0]) for hit in hits):
            return []
        by_words = request._replace(limit=1)
        if ranking.rank(view, by_words, question.parse_question(view, by_words), None):
            return []
        return [
            "No word of the query was found. These are only the nearest in meaning, and may be unrelated."
        ]

    def has_project(self, project: str) -> bool:
        return _has_project(self._current_view(), project)

    def _rebuild_index(self) -> IndexView:
        # tantivy reports a full disk and corruption alike, and a rebuild would need even more space.
        _require_disk_space(self._local)
        try:
            return self._update_index(rebuild=True)
        except (ValueError, OSError) as error:
            _require_disk_space(self._local)
            raise StoreError(f"The search index in {self._local} could not be built: {error}") from error

    def rebuild(self) -> int:
        """Rebuild the index, and return the number of passages."""
        return self._rebuild_index().passages()

    def embed(self, *, nightly: bool = False) -> int:
        """Embed the passages that have no vector, and return how many. May download the model."""
        from brain.search.model_choice import NO_RUNTIME, has_runtime, model_name

        if (name := model_name()) is None:
            return 0
        if not has_runtime():
            # Search has its own notice, so a Dream does not repeat it every night.
            if not nightly:
                self._warn(f"Nothing was embedded: {NO_RUNTIME}.")
            return 0
        from brain.search.embedding import embed
        from brain.search.model import ModelError

        try:
            count = embed(self._local, name, self._current_view, self._progress, nightly=nightly)
        except ModelError as error:
            self._warn(f"Nothing was embedded: {error}.")
            return 0
        if count:
            # Search is hybrid now. If it becomes lexical again, that deserves a new notice.
            (self._local / _LEXICAL_NOTICE_FILE).unlink(missing_ok=True)
        return count

    def _rank(self, view: IndexView, request: Request) -> list[Hit]:
        parsed = question.parse_question(view, request)
        if not (parsed.terms or parsed.minor):
            return []
        return ranking.rank(view, request, parsed, self._vector_query(request.mode, parsed.topic))

    # Keeping the index up to date

    def _current_view(self) -> IndexView:
        with self._lock:
            stamp = state.stamp(self._folder, [state.FILE])
            if self._view is None or stamp != self._state_stamp:
                self._view, self._state_stamp, self._last_scan = (
                    self._open_if_fresh(stamp),
                    stamp,
                    time.monotonic(),
                )
            elif not self._is_fresh(self._view.state, scan=self._scan_is_due(self._view.state)):
                self._view = None
            return self._view or self._update_index()

    def _scan_is_due(self, indexed: state.State) -> bool:
        now = time.monotonic()
        if len(indexed.watched) > _ALWAYS_SCAN_UP_TO and now - self._last_scan < _SCAN_SECONDS:
            return False
        self._last_scan = now
        return True

    def _is_fresh(self, indexed: state.State, *, scan: bool) -> bool:
        if state.stamp(self._root, indexed.pivots) != indexed.pivots_stamp:
            return False
        return not scan or (
            state.stamp(self._folder, indexed.own) == indexed.own_stamp
            and state.stamp(self._root, indexed.watched) == indexed.watched_stamp
        )

    def _open_if_fresh(self, stamp: int) -> IndexView | None:
        """Open the index on disk, unless it is out of date or changes while being opened."""
        indexed = state.read(self._folder)
        if indexed is None or not self._is_fresh(indexed, scan=True):
            return None
        try:
            view = IndexView(self._folder, indexed)
        except (ValueError, OSError):
            return None
        return view if state.stamp(self._folder, [state.FILE]) == stamp else None

    def _update_index(self, *, rebuild: bool = False) -> IndexView:
        from brain.search.indexer import index_in_memory, update_index

        with self._lock, self._index_lock() as can_write:
            self._view = None
            if can_write:
                updated = update_index(
                    self._root, self._folder, self._open_tree, self._progress, rebuild=rebuild
                )
                self._view = IndexView(self._folder, updated)
            else:
                self._view = index_in_memory(self._root, self._open_tree, self._progress)
            self._state_stamp = state.stamp(self._folder, [state.FILE])
            return self._view

    @contextlib.contextmanager
    def _index_lock(self) -> Iterator[bool]:
        """Falls back to a temporary folder if the disk is read-only or tantivy rejects the path.

        Yields False if there is none either, as in an agent's read-only sandbox.
        """
        from tempfile import TemporaryDirectory

        from filelock import FileLock

        from brain.store.paths import local_folder

        can_write = True
        with contextlib.ExitStack() as stack:
            try:
                if self._local.parent == self._root:
                    schema.tantivy_path(local_folder(self._root))
                stack.enter_context(FileLock(self._local / "search.lock"))
            except (OSError, UnicodeError):
                try:
                    self._local = Path(self._resources.enter_context(TemporaryDirectory()))
                except OSError:
                    can_write = False
            yield can_write

    # Embeddings

    def _vector_query(self, mode: str, topic: str) -> VectorQuery | None:
        if mode == "lexical":
            return None
        if not (self._local / state.VECTORS).is_dir():
            self._warn_lexical(mode, "this memory has no embeddings yet; `brain reindex` makes them")
            return None
        try:
            with self._lock:
                return self._semantic_index().nearest_to(topic)
        except BrainError as error:
            self._warn_lexical(mode, str(error))
            return None

    def _semantic_index(self) -> "SemanticIndex":
        from brain.search.model_choice import NO_RUNTIME, has_runtime

        if self._semantic is None or not self._semantic.is_current():
            if not has_runtime():
                raise BrainError(NO_RUNTIME)
            from brain.search.embedding import SemanticIndex

            self._semantic = SemanticIndex(self._local)
        return self._semantic

    def preload(self, mode: str) -> None:
        """Load the model in the background, for a caller that must wait for Git before it searches."""

        def load() -> None:
            # The search will hit the same error, and report it.
            with self._lock, contextlib.suppress(Exception):
                self._semantic_index()

        if mode != "lexical" and self._semantic is None and (self._local / state.VECTORS).is_dir():
            threading.Thread(target=load).start()

    def _warn_lexical(self, mode: str, reason: str) -> None:
        """Warn once per memory or, if hybrid search was requested explicitly, once per `Searcher`."""
        marker = self._local / _LEXICAL_NOTICE_FILE
        if self._warned_lexical or (mode == "auto" and os.path.lexists(marker)):
            return
        from brain.search.model_choice import NO_RUNTIME, has_runtime, model_name

        if model_name() is None:
            if mode == "auto":
                return
            reason = "embeddings are switched off"
        elif not has_runtime():
            reason = NO_RUNTIME
        self._warned_lexical = True
        self._warn(f"Search is lexical: {reason}.")
        with contextlib.suppress(OSError):
            marker.touch()


def _require_disk_space(folder: Path) -> None:
    from tempfile import TemporaryFile

    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_MIN_FREE_BYTES))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoreError(
                f"The search index in {folder} cannot be updated: {error.strerror}. Free some disk space."
            ) from None


def _may_be_damage(error: BaseException) -> bool:
    """A corrupt index can raise any error, or a Rust panic, which is not an `Exception`.

    A real bug is raised again after the rebuild.
    """
    return not isinstance(error, BrainError | KeyboardInterrupt | SystemExit | Warning | MemoryError)


# Remarks shown to a person with the results: a filter matches nothing, or no query word was found.


_ROLES = ("user", "assistant")
_MAX_NAMES_READ = 2000
_MAX_NAMES_LISTED = 8
_NAME_CHARACTERS = 80


def _has_project(view: IndexView, project: str) -> bool:
    term = project_terms(project)[0]
    return any(part.search(part.term("project", term), 1).addresses for part in (view.turns, view.claims))


def _has_speaker(view: IndexView, speaker: str) -> bool:
    return bool(view.turns.search(candidates.speaker_filter(view, view.turns, speaker), 1).addresses)


def _unknown_filters(view: IndexView, request: Request) -> list[str]:
    remarks = []
    if request.project is not None and not _has_project(view, request.project):
        parts = (view.turns, view.claims)
        endings = {name for part in parts for name in part.terms_with_prefix("", _MAX_NAMES_READ, "project")}
        names = {name for name in endings if name and "/" not in name}
        typed = project_terms(request.project)[-1]
        remarks.append(_unknown_name_remark("project", request.project, typed, names))
    if request.speaker is not None and not _has_speaker(view, request.speaker):
        typed = name_term(request.speaker)
        names = {*view.state.speakers, view.state.owner, *_ROLES} - {"", schema.OWNER, typed}
        remarks.append(_unknown_name_remark("speaker", request.speaker, typed, names))
    return remarks


def _unknown_name_remark(kind: str, value: str, term: str, names: Collection[str]) -> str:
    from difflib import get_close_matches

    unknown = f"No session has the {kind} {clip(value, _NAME_CHARACTERS)!r}."
    if closest := get_close_matches(term, {*names, *(word for name in names for word in name.split())}, 1):
        return f"{unknown} Did you mean {closest[0]!r}?"
    listed = [clip(name, _NAME_CHARACTERS) for name in sorted(names)[:_MAX_NAMES_LISTED]]
    rest = f", and {len(names) - len(listed):,} more" if len(names) > len(listed) else ""
    return f"{unknown} The {kind}s are: {', '.join(listed) or 'none'}{rest}."
