"""Rewrites a memory's working sets and exports once a `forget` or a privacy change has made them stale."""

from pathlib import Path

from filelock import FileLock

from brain.errors import BrainError, StoreError
from brain.ops import copy_registry
from brain.ops.copy_registry import CopyOrigin
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.store.paths import STALE_COPIES, git_folder, stale_copies_marker
from brain.viewer.static_site import export
from sandbox.workset import client


def refresh_copies(root: Path, progress: Progress) -> None:
    """One failure does not stop the other copies. The marker stays until all are done."""
    with FileLock(git_folder(root) / f"{STALE_COPIES}-writer"):
        if (marker := stale_copies_marker(root)) is None:
            return
        errors = []
        for origin in copy_registry.copies_of(root):
            try:
                _refresh(root, origin, progress)
            except (BrainError, OSError) as error:
                errors.append(f"{origin.folder} ({str(error).rstrip('.')})")
        if errors:
            raise StoreError(
                f"These copies may still show forgotten or private text: {', '.join(errors)}. "
                "Fix the error or delete the folder, then run `brain doctor`."
            )
        # Another write may have made the copies stale again meanwhile.
        if stale_copies_marker(root) == marker:
            (git_folder(root) / STALE_COPIES).unlink()


def _refresh(root: Path, origin: CopyOrigin, progress: Progress) -> None:
    if not origin.is_export:
        client.refresh(origin)
        return
    workspace = Workspace(root, progress, lambda warning: None)
    with workspace.with_audience(None if origin.unscoped else origin.audience).tree() as tree:
        export(tree, progress, Path(origin.folder), transcripts=origin.transcripts, keep_other_files=True)
