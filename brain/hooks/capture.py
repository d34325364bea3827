"""Queue a conversation's log for import when a host's hook names it, and import the queue later."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from brain.errors import FormatError, NotFoundError
from brain.settings import Settings

if TYPE_CHECKING:
    from brain.hosts import HookFormat
    from brain.ops.projects.identity import Projects

_TEXT_FIELDS = {
    "session": "session_id",
    "transcript": "transcript_path",
    "folder": "cwd",
    "source": "source",
    "agent": "agent_id",
    "prompt": "prompt",
    "tool": "tool_name",
}


class HookInput(NamedTuple):
    """The fields of the JSON that a host sends to a hook."""

    session: str = ""
    transcript: str = ""
    folder: str = ""
    source: str = ""
    """Why a conversation starts: `startup`, `clear`, `resume` or `compact`.

    `prompt` tells `user-prompt` that the host runs no start hook.
    """
    agent: str = ""
    """The id of the subagent that the event is in, if any."""
    prompt: str = ""
    tool: str = ""
    arguments: Mapping[str, object] = {}
    """The tool's input."""

    @classmethod
    def parse(cls, data: bytes, hook_format: "HookFormat | None" = None) -> "HookInput":
        try:
            fields = json.loads(data) if data.strip() else {}
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise FormatError("The host's input is not a JSON object.")
        if hook_format:
            fields = hook_format.parse_input(fields)
        texts = {
            name: value for name, key in _TEXT_FIELDS.items() if isinstance(value := fields.get(key), str)
        }
        arguments = fields.get("tool_input")
        return cls(**texts, arguments=arguments if isinstance(arguments, dict) else {})


def capture(root: Path, hook_input: HookInput, *, ended: bool = True) -> None:
    """Queue the conversation's log, without reading it or taking the lock."""
    from brain.formats.policy import refuse_newer
    from brain.importers.checkouts import place_of
    from brain.store import capture_queue

    if not hook_input.transcript or "\0" in hook_input.transcript:
        raise FormatError("The host named no transcript, so the conversation was not captured.")
    if not (root / ".git").exists() or not (root / "brain.toml").is_file():
        raise NotFoundError(f"There is no memory at {root}, so {hook_input.transcript} was not captured.")
    refuse_newer((root / "brain.toml").read_bytes())
    transcript = Path(hook_input.folder, os.path.expanduser(hook_input.transcript)).absolute()  # noqa: PTH111
    if transcript.exists() and not transcript.is_file():
        raise FormatError(f"{transcript} is not a regular file, so it was not captured.")
    # Unreadable settings must not lose the conversation. The import checks the exclusions again.
    with contextlib.suppress(FormatError):
        if is_excluded(transcript, hook_input.folder):
            return
    checkout = place_of(hook_input.folder).checkout if hook_input.folder else None
    capture_queue.add(root, transcript, hook_input.folder, ended=ended, checkout=checkout)


def is_excluded(transcript: Path, folder: str, known: "Projects | None" = None) -> bool:
    """Whether the user's settings keep this log, or its project, out of imports."""
    settings = Settings.load()
    if not (settings.texts("import.exclude_paths") or settings.texts("import.exclude_projects")):
        return False
    from brain.importers.checkouts import place_of
    from brain.ops.importing.filtering import Exclusions
    from brain.ops.projects.identity import Projects

    exclusions = Exclusions.load()
    known, place = known or Projects(()), place_of(folder) if folder else None
    return exclusions.excludes_file(transcript) or exclusions.excludes(
        place and known.of(place), place, known
    )


def catch_up(root: Path, hook_input: HookInput) -> None:
    """Import the queue and what teammates published, and check the code, unless a write is in progress.

    Hosts run this in the background. The conversation that is starting is queued too, since a host that is
    killed runs no end hook.
    """
    from brain.ops.code_check.operation import check_unasked
    from brain.ops.importing import captures
    from brain.ops.importing.publications import import_publications
    from brain.ops.workspace import Workspace
    from brain.progress import silent
    from brain.store import failures
    from brain.store.git import Git
    from brain.wiki.tree import Tree

    Workspace(root).close()  # Raises unless this is a memory that Brain can open.
    if hook_input.transcript:
        capture(root, hook_input, ended=False)
    with Git(root) as git:
        if not captures.is_locked(git):
            captures.drain(git, silent)
            import_publications(git, [hook_input.folder], silent)
            for warning in check_unasked(git):
                failures.record("catch-up", root, warning.message)
        # After a clone or a pull, the next start then finds the catalog ready.
        with Tree.at_head(git):
            pass
