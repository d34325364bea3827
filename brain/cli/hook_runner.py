"""Run `brain hook EVENT` for a host: read its input, do the event's work within a deadline, print the reply.

A hook always exits 0, never waits for a lock, and records its errors for `brain hook status`.
The host is waiting, so each event imports only what it uses.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from brain.cli.output import say, warn
from brain.cli.workspace import no_memory_error, resolve_memory
from brain.errors import BrainError, FormatError, UsageError
from brain.hooks import COMPACT, END, EVENTS, PERMISSION, PROMPT, START, SUBAGENT, TOOL
from brain.hooks.capture import HookInput, capture, catch_up
from brain.store import failures, hook_runs
from brain.store.ledger import Ledger
from brain.text.own_output import claim_ids, mark

if TYPE_CHECKING:
    from brain.hosts import HookFormat, Integration

_INPUT_SECONDS = 0.5
_MAX_INPUT_BYTES = 16 * 1024 * 1024
# Reading the cached catalog is a bounded amount of work, so it is allowed longer than rebuilding it.
_CACHED_SECONDS = 5.0
_REBUILD_SECONDS = 1.2
_PUSH_SECONDS = 2.0
_TOO_SLOW = "The memory could not be read in time."


def run_hook(event: str, memory: str | Path | None, arguments: Sequence[str] = ()) -> None:
    """Run one hook. It needs a process to itself, since it exits the process when it gives up."""
    hook = _Hook(event)
    with hook.recording_errors():
        hook.run(memory, list(arguments))
    with hook.recording_errors():
        hook.send_reply()
    try:
        sys.stdout.flush()
    except (OSError, AttributeError):
        # The host has gone. Python would flush again at exit, and print an error.
        os._exit(0)


class _Hook:
    def __init__(self, event: str) -> None:
        self._event = event
        self._root: Path | None = None
        self._format: HookFormat | None = None
        self._instructions_file = "CLAUDE.md"
        self._started = time.monotonic()
        self._timeout = _CACHED_SECONDS
        self._texts: list[str] = []

    @contextlib.contextmanager
    def recording_errors(self) -> Iterator[None]:
        """Record and suppress any exception in the block."""
        try:
            yield
        except Exception as error:
            is_expected = isinstance(error, BrainError | OSError)
            self._record_error(str(error) if is_expected else f"{type(error).__name__}: {error}")

    def _record_error(self, reason: str) -> None:
        failures.record(self._event[:40], self._root, reason)
        with contextlib.suppress(OSError, AttributeError):
            warn(f"brain hook: {reason}")

    def run(self, memory: str | Path | None, arguments: list[str]) -> None:
        if self._event not in EVENTS:
            raise UsageError(f"There is no hook {self._event!r}. Choose from {', '.join(EVENTS)}.")
        option, arguments = _take_option("--memory", arguments)
        self._root = root = resolve_memory(memory if option is None else option)
        if root is None:
            raise no_memory_error()
        host, arguments = _take_option("--host", arguments)
        if host:
            integration = _integration(host)
            self._format, self._instructions_file = integration.hook_format, integration.instructions_file
            hook_runs.record(host, self._event)
        if arguments:
            self._record_error(f"These arguments were ignored: {' '.join(arguments)}")
        if self._event in (END, COMPACT):
            hook_input = self._read_input()
            if self._event == COMPACT:
                Ledger(root, hook_input.session, hook_input.agent).reset()
            capture(root, hook_input)
            return
        if self._event == PROMPT:
            self._start_and_push(root, self._read_input())
            return
        if self._event == TOOL:
            self._push(root, self._read_input())
            return
        if self._event == PERMISSION:
            self._permit(root, self._read_input())
            return
        hook_input = HookInput()
        with self.recording_errors():
            hook_input = self._read_input()
        if self._event == SUBAGENT and hook_input.transcript:
            # Codex gives a subagent a log of its own, which no end hook names.
            with self.recording_errors():
                capture(root, hook_input, ended=False)
        if self._event in (START, SUBAGENT):
            self._session_start(root, hook_input)
            self._start_dream(root)
        else:
            parent = os.getppid()
            self._run_until(lambda: catch_up(root, hook_input), lambda: os.getppid() != parent, lambda: None)

    def _read_input(self) -> HookInput:
        return HookInput.parse(_read_stdin(), self._format)

    def _reply(self, text: str) -> None:
        self._texts.append(text)

    def send_reply(self) -> None:
        """Print the texts as one reply, since a host may take only one JSON object."""
        text, self._texts = "\n".join(self._texts), []
        if text:
            say(self._format.format_reply(self._event, text) if self._format else text)
            if sys.stdout:
                sys.stdout.flush()

    def _start_and_push(self, root: Path, hook_input: HookInput) -> None:
        """A prompt also does the start hook's work, if the host has no usable one or it gave up."""
        ledger = Ledger(root, hook_input.session, hook_input.agent)
        if hook_input.source == "prompt":
            with self.recording_errors():
                capture(root, hook_input, ended=False)
            is_first = not ledger.has_started()
        else:
            is_first = ledger.is_start_owed()
        if is_first:
            self._session_start(root, hook_input)
            self._started = time.monotonic()
        self._push(root, hook_input)
        if is_first:
            self._start_dream(root)

    def _session_start(self, root: Path, hook_input: HookInput) -> None:
        session, source, brief = hook_input.session, hook_input.source, self._event == SUBAGENT
        # A subagent that has no id of its own must not use up its parent's lines.
        ledger = Ledger(root, "" if brief and not hook_input.agent else session, hook_input.agent)
        if source == "fork":
            # A fork has a new id, and a copy of the context.
            ledger.record_start(())
            return
        if (source == "resume" or brief) and ledger.has_started():
            return

        from brain.hooks.host_context import NOTHING, Loaded
        from brain.hooks.session_start import start_context
        from brain.hooks.trial import NOTICE, enrol

        texts: list[str] = []

        def is_withheld() -> bool:
            """If the trial's bookkeeping fails, nothing is withheld."""
            enrolment = None
            with self.recording_errors():
                enrolment = enrol(root, session, continues=brief or source in ("resume", "compact"))
                if enrolment and enrolment.withheld:
                    warn(f"brain hook: {NOTICE}")
            return bool(enrolment and enrolment.withheld)

        def compose() -> None:
            index, folder = not is_withheld(), hook_input.folder or str(Path.cwd())
            # Some subagents are not given the project's instructions.
            loaded = NOTHING if brief else Loaded.read(folder, self._instructions_file)
            texts.append(
                start_context(
                    root, folder, session, self._on_rebuild, index=index, brief=brief, loaded=loaded
                )
            )

        def on_timeout() -> None:
            was_owed = ledger.is_start_owed()
            if not was_owed:
                self._reply(mark(f"Long-term memory is in {root}. The MCP tool `context` gives its index."))
            if self._hand_over(root):
                ledger.record_start_owed()
            elif was_owed:
                # Waiting will not help, and later prompts must not all time out too.
                ledger.record_start(())
            self._start_dream(root)

        if source in ("compact", "clear"):
            ledger.reset()
        self._run_until(compose, lambda: time.monotonic() > self._started + self._timeout, on_timeout)
        if any(texts):
            ledger.record_start(claim_ids(texts[0]))
            self._reply(texts[0])

    def _on_rebuild(self) -> None:
        """The catalog is stale. If another process is building it, waiting would only stall the host."""
        from brain.hooks.background_catalog import is_running

        self._timeout = 0 if self._root and is_running(self._root) else _REBUILD_SECONDS

    def _hand_over(self, root: Path) -> bool:
        """Call on a timeout. Returns whether the cause is a stale catalog, which is now being built."""
        from brain.hooks.background_catalog import start_if_behind

        if not (is_building := start_if_behind(root)):
            self._record_error(_TOO_SLOW)
        return is_building

    def _start_dream(self, root: Path) -> None:
        """Call last: the host has its reply first, whatever happens here."""
        from brain.hooks.background_dream import start_if_overdue

        self.send_reply()
        start_if_overdue(root)

    def _push(self, root: Path, hook_input: HookInput) -> None:
        """Print the claims for a prompt or a tool call. If they take too long, print nothing."""
        from brain.hooks import push
        from brain.hooks.host_context import Loaded
        from brain.hooks.trial import is_withheld

        ledger = Ledger(root, hook_input.session, hook_input.agent)
        folder = hook_input.folder or str(Path.cwd())
        texts: list[str] = []
        self._timeout = _PUSH_SECONDS

        def compose() -> None:
            if is_withheld(root, hook_input.session):
                return
            loaded = Loaded.read(folder, self._instructions_file)
            if self._event == PROMPT:
                texts.append(
                    push.for_prompt(root, folder, hook_input.prompt, ledger, self._on_rebuild, loaded)
                )
            else:
                texts.append(
                    push.for_tool(root, folder, hook_input.tool, hook_input.arguments, ledger, loaded)
                )

        self._run_until(
            compose,
            lambda: time.monotonic() > self._started + self._timeout,
            lambda: self._hand_over(root),
        )
        if any(texts):
            self._reply(texts[0])

    def _permit(self, root: Path, hook_input: HookInput) -> None:
        """Print `allow`, or else nothing, which leaves the question to the user."""
        from brain.hooks.page_access import may_read

        def decide() -> None:
            if may_read(root, hook_input.folder, hook_input.tool, hook_input.arguments):
                self._reply("allow")

        self._run_until(
            decide, lambda: time.monotonic() > self._started + self._timeout, lambda: self._hand_over(root)
        )

    def _run_until(
        self, work: Callable[[], None], should_stop: Callable[[], bool], on_stop: Callable[[], object]
    ) -> None:
        """Run `work` in a thread, and exit the process as soon as `should_stop`.

        That is safe at any moment: the store survives a kill, and Git exits when its pipes close.
        """
        thread = threading.Thread(target=self.recording_errors()(work), daemon=True)
        thread.start()
        while thread.is_alive():
            if should_stop():
                with self.recording_errors():
                    on_stop()
                    self.send_reply()
                os._exit(0)
            thread.join(0.02)


def _integration(name: str) -> "Integration":
    from brain.hosts import find_host

    if not ((host := find_host(name)) and host.integration):
        raise UsageError(f"Brain has no hooks for the host {name!r}. `brain connect` lists the hosts.")
    return host.integration


def _take_option(name: str, arguments: list[str]) -> tuple[str | None, list[str]]:
    """The option's value, and the remaining arguments."""
    if name in arguments[:-1]:
        index = arguments.index(name)
        return arguments[index + 1], [*arguments[:index], *arguments[index + 2 :]]
    joined = [argument for argument in arguments if argument.startswith(f"{name}=")]
    others = [argument for argument in arguments if argument not in joined]
    return joined[-1].partition("=")[2] if joined else None, others


def _read_stdin() -> bytes:
    """Read until a whole JSON object or a short timeout: a host need not close the pipe, or write to it."""
    data = bytearray()

    def read() -> None:
        with contextlib.suppress(OSError):
            while len(data) < _MAX_INPUT_BYTES and (chunk := os.read(0, 1 << 20)):
                data.extend(chunk)
                if chunk.rstrip().endswith(b"}"):
                    with contextlib.suppress(FormatError):
                        HookInput.parse(bytes(data))
                        return

    if not os.isatty(0):
        thread = threading.Thread(target=read, daemon=True)
        thread.start()
        thread.join(_INPUT_SECONDS)
    return bytes(data)
