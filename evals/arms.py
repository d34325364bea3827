"""Copy a memory with part of it withheld, for one arm (one condition) of a study.

Every arm, including the complete one, is a new repository with one commit. Withheld text is therefore in no
file, index, cache or earlier commit, and no arm has history that another lacks.
"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from brain import Memory
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.ops.workspace import Workspace
from brain.store import history
from brain.store.git import Git, decode_path
from brain.store.history import Message
from brain.store.transaction import create_repository
from brain.wiki import indexes
from evals.validation import require_known

WITHHELD: dict[str, Callable[[str], bool]] = {
    "wiki": lambda path: False,
    "no-wiki": lambda path: path.startswith("knowledge/"),
    "transcripts": lambda path: path.startswith(("knowledge/", "notes/")) or layout.is_summary(path),
}
"""Which paths each arm withholds. `no-wiki` keeps notes and summaries, and so the claims in them."""


def copy_arm(source: Path, target: Path, arm: str = "wiki", *, commit: str = "HEAD") -> Path:
    """Create `target`, which must not exist, from the files of `source` at a commit."""
    require_known("arm", [arm], WITHHELD)
    if target.exists():
        raise UsageError(f"{target} exists already.")
    files = _files_at(source, commit)
    withheld = list(filter(WITHHELD[arm], files))
    if withheld:
        files = _rebuild_indexes({path: files[path] for path in files.keys() - withheld}, withheld)
    # Rename last, so that an interrupted copy is never mistaken for a finished one.
    unfinished = target.with_name(f"{target.name}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    _create(unfinished, files)
    return unfinished.rename(target)


def cached_arm(source: Path, folder: Path, arm: str) -> Path:
    """Return the arm's copy in `folder`, creating it if necessary."""
    target = folder / f"{commit_id(source)[:16]}-{arm}"
    return target if target.exists() else copy_arm(source, target, arm)


def commit_id(source: Path, commit: str = "HEAD") -> str:
    with Memory.open(source) as memory, Workspace(memory.path).git() as git:
        resolved = git.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{commit}^{{commit}}")
    if not resolved:
        raise NotFoundError(f"{source} has no commit {commit!r}.")
    return resolved


def _files_at(source: Path, commit: str) -> dict[str, bytes]:
    resolved = commit_id(source, commit)
    with Git(source.absolute()) as git:
        entries = (line.split(None, 2) for line in git.run("ls-tree", "-rz", resolved).split(b"\0") if line)
        regular_files = (rest.partition(b"\t") for mode, _, rest in entries if mode.startswith(b"100"))
        return {decode_path(path): git.blob(blob.decode()) or b"" for blob, _, path in regular_files}


def _rebuild_indexes(files: dict[str, bytes], withheld: list[str]) -> dict[str, bytes]:
    """Rebuild the generated indexes, which would otherwise quote withheld pages and summaries."""
    with tempfile.TemporaryDirectory() as folder:
        _create(Path(folder) / "memory", files)
        with Memory.open(Path(folder) / "memory") as memory, Workspace(memory.path).tree() as tree:
            indexes.refresh(tree, withheld)
            paths = {layout.KNOWLEDGE_INDEX, *filter(layout.is_generated, files)}
            return files | {path: tree.read(path) or b"" for path in paths}


def _create(root: Path, files: dict[str, bytes]) -> None:
    message = Message("Start a memory", (), {history.OPERATION: "init", history.CHECKS: "none"})
    create_repository(root.absolute(), dict(sorted(files.items())), message)
