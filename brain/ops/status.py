"""The `status` operation. `brain --help` imports this module, so the wiki is imported only on use."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from brain.errors import FormatError
from brain.formats.times import format_timestamp
from brain.formatting import conflict_line
from brain.ops.definition import ToolSpec, operation
from brain.ops.workspace import Workspace
from brain.results import BackgroundDream, FailedDream, Status
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.wiki.tree import Tree

_STRAYS_SHOWN = 10


@operation(
    "reads",
    tool=ToolSpec(
        "Show the memory's status",
        "Whether the memory is up to date: what is waiting, and why a Dream failed or is overdue.",
        paging="lines",
    ),
    examples=["brain status"],
)
def status(workspace: Workspace) -> Status:
    """Count sessions, pages and claims, and say what is waiting or has failed."""
    with workspace.tree() as tree:
        return _status_of(tree)


@status.text
def _status_lines(workspace: Workspace, result: Status) -> Iterator[str]:
    yield result.path
    advice = " for `brain dream`" if result.waiting else ""
    yield f"{counted(result.sessions, 'session')}, {result.waiting:,} waiting{advice}"
    yield ", ".join(
        map(counted, (result.pages, result.notes, result.claims), ("page", "note", "current claim"))
    )
    if result.inbox:
        yield f"{counted(result.inbox, 'item')} in `brain inbox`"
    if failed := result.failed_dream:
        yield f"The last Dream failed ({failed.engine}, {failed.time}): {failed.reason}"
        yield f"  {failed.remedy}"
    if result.overdue:
        yield f"Dream is overdue: {counted(result.overdue, 'session')} arrived over two days ago."
        yield "  Run `brain dream`. `brain dream schedule --install` runs it every night."
        if result.background_dream.state == "off":
            yield "  `brain dream background --on` makes up a missed night when a conversation starts."
    if result.background_dream.state != "off":
        yield background_line(result.background_dream)
    yield from (f"set aside: {entry.session}: {entry.reason}" for entry in result.set_aside)
    if result.set_aside:
        yield "  `brain dream --retry` tries again."
    yield from map(conflict_line, result.conflicts)
    if result.unreviewed:
        yield f"{counted(result.unreviewed, 'paraphrased claim')} not reviewed; see `brain dream review`"
    if result.queued:
        yield f"{counted(result.queued, 'captured conversation')} queued for the next write"
    if result.pushed:
        yield f"{counted(result.pushed, 'claim')} pushed by the hooks, {result.opened:,} then opened"
    if result.hook_failures:
        yield f"{counted(result.hook_failures, 'hook failure')}; see `brain hook status`"
    if result.edited:
        yield f"{counted(result.edited, 'file')} edited by hand, to be committed as yours by the next write"
    yield from (
        f"not part of the memory, and not committed: {path}" for path in result.strays[:_STRAYS_SHOWN]
    )
    if result.strays[_STRAYS_SHOWN:]:
        yield f"  and {len(result.strays) - _STRAYS_SHOWN:,} more; `brain status --json` lists them"


def _status_of(tree: "Tree") -> Status:
    from brain.ops.inbox.backlog import Backlog
    from brain.store import capture_queue, failures, last_dream, ledger, worktree
    from brain.truth.conflicts import find_conflicts
    from brain.truth.world import World
    from brain.wiki import claims, pages, sessions, set_aside

    failed = failed_dream(tree.git.root)
    if failed and tree.filtered_paths():
        # The error's text may quote a session that this audience cannot see.
        failed = replace(failed, reason="The user can run `brain status` to see why.")
    pushes = [count for claim_id, count in ledger.counts(tree.git.root).items() if claims.get(tree, claim_id)]
    conflicts = tuple(find_conflicts(World(tree)))
    return Status(
        path=str(tree.git.root),
        sessions=sessions.count(tree),
        waiting=len(sessions.waiting(tree)),
        pages=len(pages.in_folder(tree, "knowledge")),
        notes=len(pages.in_folder(tree, "notes")),
        claims=claims.count_current(tree),
        unreviewed=len(claims.unreviewed(tree)),
        set_aside=tuple(entry for entry in set_aside.load(tree.whole) if sessions.by_id(tree, entry.session)),
        conflicts=conflicts,
        inbox=len(Backlog(tree, conflicts=conflicts).items),
        edited=len(worktree.paths_to_commit(tree.git)) if tree.change else 0,
        strays=tuple(worktree.stray_files(tree.git)),
        queued=len(capture_queue.list_due(tree.git.root)),
        hook_failures=len(failures.list_recent(tree.git.root)),
        pushed=sum(count.pushed for count in pushes),
        opened=sum(count.opened for count in pushes),
        failed_dream=failed,
        overdue=len(set(last_dream.overdue_sessions(tree, tree.git.root))),
        background_dream=background_state(tree.git.root),
    )


def background_state(root: Path) -> BackgroundDream:
    from brain.settings import Settings
    from brain.store import background_dream, last_dream

    try:
        agreement = background_dream.read_agreement(root, Settings.load())
    except FormatError:
        # The start hook reports this error, and starts nothing.
        agreement = None
    if not (agreement and agreement.is_current):
        return BackgroundDream(state="paused" if agreement else "off")
    unfinished = background_dream.read_attempts(root).total
    if unfinished and last_dream.is_running(root):
        return BackgroundDream(state="running", unfinished=unfinished)
    next_start = format_timestamp(max(background_dream.next_start(root), time.time()))
    return BackgroundDream(state="on", next_start=next_start, unfinished=unfinished)


def background_line(background: BackgroundDream) -> str:
    from brain.formats.layout import LOCAL
    from brain.store.paths import DREAM_LOG

    line, log = f"Background Dream is {background.state}", f"{LOCAL}/{DREAM_LOG}"
    if background.state == "on":
        unfinished = f" {background.unfinished:,} started and did not finish; see {log}."
        return f"{line}, next due {background.next_start}.{unfinished if background.unfinished else ''}"
    if background.state == "running":
        return f"{line}; see {log}."
    reason = ", because the engine's settings changed" if background.state == "paused" else ""
    return f"{line}{reason}. To agree to it, run `brain dream background --on` in your own terminal."


def failed_dream(root: Path) -> FailedDream | None:
    """The last Dream on this machine, if it failed."""
    from brain.store import last_dream

    last = last_dream.last_failure(root)
    if last is None:
        return None
    return FailedDream(
        time=format_timestamp(last.time),
        engine=last.engine,
        reason=last.error or "",
        remedy="Run `brain dream` to go on from where it stopped. `brain doctor` checks your settings.",
    )
