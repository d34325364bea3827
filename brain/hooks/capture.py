"""`brain hook EVENT`. A hook exits 0 whatever happens, waits for no lock, and records what went wrong.

Everything here is on a host's critical path, so each event imports only what it uses.
"""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from brain.cli.locating import find_named
from brain.cli.output import say, warn
from brain.errors import BrainError, FormatError, NotFoundError, UsageError
from brain.formats.policy import refuse_newer
from brain.importers.projects import place_of
from brain.ops.projects.identity import Projects
from brain.settings import Settings
from brain.store import capture_queue, failures
from brain.text.own_output import mark

START, END, COMPACT, CATCH_UP = EVENTS = ("session-start", "session-end", "pre-compact", "catch-up")

_INPUT_SECONDS = 0.5
_START_SECONDS = 1.2
_GLANCE_SECONDS = 5.0
_LONGEST_INPUT = 16 * 1024 * 1024


class HookInput(NamedTuple):
    """What a host tells a hook."""

    session: str = ""
    transcript: str = ""
    folder: str = ""
    source: str = ""
    """Why a conversation starts: `startup`, `clear`, `resume` or `compact`."""

    @classmethod
    def parse(cls, data: bytes) -> "HookInput":
        try:
            fields = json.loads(data) if data.strip() else {}
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise FormatError("The host's input is not a JSON object.")
        values = (fields.get(name) for name in ("session_id", "transcript_path", "cwd", "source"))
        return cls(*(value if isinstance(value, str) else "" for value in values))


def dispatch(arguments: Sequence[str], otherwise: Callable[[], None]) -> None:
    """Run a command line that has the word `hook`. `status`, help and other commands go to `otherwise`."""
    place = arguments.index("hook")
    before, after = list(arguments[:place]), list(arguments[place + 1 :])
    options_only = before[-1:] != ["--memory"] and all(
        each.startswith("-") or previous == "--memory" for previous, each in pairwise(["", *before])
    )
    if options_only and after[:1] != ["status"] and "--help" not in arguments:
        run(after[0] if after else "", None, [*before, *after[1:]])
        return
    try:
        otherwise()
    except SystemExit as end:
        # As from a path with a space and no quotes. To a host, this status means "do not go on".
        if end.code != 2 or list(arguments[-2:-1]) != ["hook"] or arguments[-1] not in EVENTS:
            raise
        reason = f"Its command line is wrong: brain {' '.join(arguments)}"
        failures.record(arguments[-1], None, reason)


def run(event: str, memory: str | Path | None, extra: Sequence[str] = ()) -> None:
    """For a process of its own: where it has to give up, it ends the process."""
    hook = _Hook(event)
    with hook.guarded():
        hook.run(memory, list(extra))
    try:
        sys.stdout.flush()
    except (OSError, AttributeError):
        # The host has gone. Python would try again at exit, and fail aloud.
        os._exit(0)


class _Hook:
    def __init__(self, event: str) -> None:
        self._event = event
        self._root: Path | None = None
        self._started = time.monotonic()
        self._patience = _GLANCE_SECONDS

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong in the block is recorded, and goes no further."""
        try:
            yield
        except Exception as error:
            known = isinstance(error, BrainError | OSError)
            self._fail(str(error) if known else f"{type(error).__name__}: {error}")

    def _fail(self, reason: str) -> None:
        failures.record(self._event[:40], self._root, reason)
        with contextlib.suppress(OSError, AttributeError):
            warn(f"brain hook: {reason}")

    def run(self, memory: str | Path | None, extra: list[str]) -> None:
        if self._event not in EVENTS:
            raise UsageError(f"There is no hook {self._event!r}. Choose from {', '.join(EVENTS)}.")
        named, extra = _memory_option(extra)
        self._root = root = find_named(memory if named is None else named)
        if root is None:
            raise NotFoundError("You have no memory yet. Make one with `brain init`.")
        if extra:
            self._fail(f"These arguments were ignored: {' '.join(extra)}")
        if self._event in (END, COMPACT):
            capture(root, HookInput.parse(_read_input()))
            return
        call = HookInput()
        with self.guarded():
            call = HookInput.parse(_read_input())
        if self._event == START:
            self._start(root, call)
        else:
            parent = os.getppid()
            self._apart(lambda: catch_up(root, call), lambda: os.getppid() != parent, lambda: None)

    def _start(self, root: Path, call: HookInput) -> None:
        """A glance is a fixed amount of work, so it gets longer than a catalog that must be built."""
        from brain.hooks.session_start import start_context
        from brain.hooks.trial import NOTICE, enrol

        texts: list[str] = []

        def is_withheld() -> bool:
            """A trial that fails withholds nothing."""
            joined = None
            with self.guarded():
                joined = enrol(root, call.session, continues=call.source in ("resume", "compact"))
                if joined and joined.withheld:
                    warn(f"brain hook: {NOTICE}")
            return bool(joined and joined.withheld)

        def hurry() -> None:
            self._patience = _START_SECONDS

        def compose() -> None:
            index = not is_withheld()
            texts.append(
                start_context(root, call.folder or str(Path.cwd()), call.session, hurry, index=index)
            )

        def too_late() -> None:
            self._fail("The memory could not be read in time. `brain status` brings its catalog up to date.")
            say(mark(f"Long-term memory is in {root}. Run `brain context` for its index."))
            sys.stdout.flush()

        self._apart(compose, lambda: time.monotonic() > self._started + self._patience, too_late)
        say(*texts)

    def _apart(
        self, work: Callable[[], None], given_up: Callable[[], bool], last: Callable[[], None]
    ) -> None:
        """Work that can be given up at any moment: the store survives a kill, and Git ends with its pipes."""
        thread = threading.Thread(target=self.guarded()(work), daemon=True)
        thread.start()
        while thread.is_alive():
            if given_up():
                with self.guarded():
                    last()
                os._exit(0)
            thread.join(0.02)


def _memory_option(arguments: list[str]) -> tuple[str | None, list[str]]:
    """What `--memory` names, and the other arguments."""
    if "--memory" in arguments[:-1]:
        place = arguments.index("--memory")
        return arguments[place + 1], [*arguments[:place], *arguments[place + 2 :]]
    joined = [each for each in arguments if each.startswith("--memory=")]
    others = [each for each in arguments if each not in joined]
    return joined[-1].partition("=")[2] if joined else None, others


def _read_input() -> bytes:
    """Standard input as far as it has come: a host need not close it, or write to it."""
    data = bytearray()

    def read() -> None:
        with contextlib.suppress(OSError):
            while len(data) < _LONGEST_INPUT and (piece := os.read(0, 1 << 20)):
                data.extend(piece)
                if piece.rstrip().endswith(b"}"):
                    with contextlib.suppress(FormatError):
                        HookInput.parse(bytes(data))
                        return

    if not os.isatty(0):
        thread = threading.Thread(target=read, daemon=True)
        thread.start()
        thread.join(_INPUT_SECONDS)
    return bytes(data)


def capture(root: Path, call: HookInput, *, ended: bool = True) -> None:
    """Queue the conversation's transcript. Nothing is read, and nothing is locked."""
    if not call.transcript or "\0" in call.transcript:
        raise FormatError("The host named no transcript, so the conversation was not captured.")
    if not (root / ".git").exists() or not (root / "brain.toml").is_file():
        raise NotFoundError(f"There is no memory at {root}, so {call.transcript} was not captured.")
    refuse_newer((root / "brain.toml").read_bytes())
    transcript = Path(call.folder, os.path.expanduser(call.transcript)).absolute()  # noqa: PTH111
    if transcript.exists() and not transcript.is_file():
        raise FormatError(f"{transcript} is not a regular file, so it was not captured.")
    # Settings that cannot be read must not lose the conversation: the import asks again.
    with contextlib.suppress(FormatError):
        if is_excluded(transcript, call.folder):
            return
    checkout = place_of(call.folder).checkout if call.folder else None
    capture_queue.add(root, transcript, call.folder, ended=ended, checkout=checkout)


def is_excluded(transcript: Path, folder: str, known: Projects | None = None) -> bool:
    settings = Settings.load()
    if not (settings.texts("import.exclude_paths") or settings.texts("import.exclude_projects")):
        return False
    from brain.ops.importing.filtering import Exclusions

    exclusions = Exclusions.load()
    known, place = known or Projects(()), place_of(folder) if folder else None
    return exclusions.bars_file(transcript) or exclusions.bars(place and known.of(place), place, known)


def catch_up(root: Path, call: HookInput) -> None:
    """Import the queue unless another write is under way. For a host to run in the background.

    The conversation that is beginning is queued too, since a host that is killed runs no hook at its end.
    """
    from brain.memory import Memory
    from brain.ops.importing import captures
    from brain.progress import silent
    from brain.store.git import Git
    from brain.wiki.tree import Tree

    Memory.open(root)
    if call.transcript:
        capture(root, call, ended=False)
    with Git(root) as git:
        if not captures.is_locked(git):
            captures.drain(git, silent)
        # After a clone or a pull, the next start then finds the catalog ready.
        with Tree.at_head(git):
            pass
