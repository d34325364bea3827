"""Run every check of `brain doctor` in order. A failed check only skips those that depend on it."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cache, partial

from brain.doctor import caches, configuration, contents, repository
from brain.doctor.results import Checkup, Diagnosis, Result, Target
from brain.errors import BrainError, FormatError
from brain.formats import layout
from brain.formats.policy import refuse_newer
from brain.gate.lint import lint
from brain.progress import Progress, silent
from brain.store import worktree
from brain.store.git import Git
from brain.store.transaction import has_pending_commit
from brain.wiki.tree import Tree


class _Checklist:
    def __init__(self) -> None:
        self.diagnoses: list[Diagnosis] = []

    def check(self, name: str, work: Callable[[], Iterable[Result]], missing: str | None = None) -> bool:
        """Run a check and return whether it passed. With `missing`, a failed prerequisite, it is skipped."""
        results: list[Result] = []
        try:
            for result in [Result("skipped", f"It needs {missing}.")] if missing else work():
                results.append(result)
        except Exception as error:  # Damage can take any form, and must not hide the other checks.
            cause = (
                str(error) if isinstance(error, BrainError | OSError) else f"{type(error).__name__}: {error}"
            )
            results.append(
                Result("fault", f"It could not be checked: {cause}", "Fix that, and run this again.")
            )
        self.diagnoses += (
            Diagnosis(check=name, state=state, message=message, remedy=remedy)
            for state, message, remedy in results or [Result("ok", "")]
        )
        return all(result.state not in ("fault", "skipped") for result in results)


def doctor(git: Git | None, progress: Progress = silent, *, dry_run: bool = False) -> Checkup:
    """Without a memory, only the machine is checked. Raises only for a memory in a newer format."""
    target = None
    if git and (git.directory.exists() or (git.root / layout.POLICY).exists()):
        _refuse_newer(git)
        target = Target(git, progress, dry_run)
    checklist = _Checklist()
    has_git = checklist.check("git", repository.check_git)
    missing_settings = None if checklist.check("settings", configuration.check_settings) else "valid settings"
    checklist.check("engine", configuration.check_engine, missing_settings)
    if target:
        _check_memory(checklist, target, None if has_git else "Git", missing_settings)
    else:
        message = f"There is no memory at {git.root}." if git else "No memory was found."
        checklist.check(
            "memory", lambda: [Result("fault", message, "Name one with --memory, or run `brain init`.")]
        )
    checklist.check("hosts", partial(configuration.check_hosts, target.root if target else None))
    folders = [target.root] if target else []
    if target and not target.git.directory.is_relative_to(target.root):
        folders.append(target.git.directory)
    checklist.check("permissions", partial(configuration.check_permissions, folders, dry_run))
    return Checkup(path=str(target.root) if target else None, checks=tuple(checklist.diagnoses))


def _refuse_newer(git: Git) -> None:
    """Check the last commit's policy as well as the file, which may be damaged."""
    for read in (partial(worktree.read, git.root, layout.POLICY), partial(git.blob, f"HEAD:{layout.POLICY}")):
        data = None
        with contextlib.suppress(BrainError, OSError):
            data = read()
        refuse_newer(data or b"")


def _check_memory(
    checklist: _Checklist, target: Target, missing: str | None, missing_settings: str | None
) -> None:
    def needs(passed: bool, requirement: str) -> str | None:
        return missing or (None if passed else requirement)

    missing = needs(
        checklist.check("history", partial(repository.check_history, target), missing), "an intact history"
    )
    checklist.check("repository", partial(repository.check_state, target), missing)
    checklist.check("forgetting", partial(repository.check_pending_forget, target), missing)
    checklist.check("sources", partial(configuration.check_sources, target), missing or missing_settings)
    missing = needs(
        checklist.check("policy", partial(repository.check_policy, target)), f"a valid {layout.POLICY}"
    )
    missing = needs(
        checklist.check("caches", partial(caches.check_folder, target)), f"the folder {layout.LOCAL}"
    )
    with contextlib.ExitStack() as stack:

        @cache
        def tree() -> Tree:
            # Otherwise, looking for hand edits would rebuild Git's index, or mistake half a write for one.
            readable = repository.has_intact_index(target) and not has_pending_commit(target.git)
            opener = contents.FreshTree.on_disk if readable else contents.FreshTree.at_head
            return stack.enter_context(opener(target.git, target.progress))

        report = cache(lambda: lint(tree(), target.progress))
        checklist.check("catalog", lambda: caches.check_catalog(target, tree()), missing)
        checklist.check("deletions", lambda: contents.check_deletions(tree()), missing)
        # The search index excludes forgotten text, so building it needs a readable deletion log.
        has_log = not missing and not _is_damaged(lambda: tree().deletions)
        checklist.check(
            "index", partial(caches.check_search_index, target), needs(has_log, f"a valid {layout.DELETIONS}")
        )
        checklist.check("embeddings", partial(caches.check_embeddings, target), missing_settings)
        checklist.check("citations", lambda: contents.check_citations(report()), missing)
        checklist.check(
            "secrets", lambda: contents.check_secrets(target, tree(), report()), missing or missing_settings
        )
        checklist.check("files", lambda: contents.check_stray_files(target, tree()), missing)
        checklist.check("stages", partial(caches.check_stages, target), missing)
        checklist.check("backlog", lambda: contents.check_backlog(target, tree()), missing)
    checklist.check("schedule", partial(configuration.check_schedule, target.root))


def _is_damaged(read: Callable[[], object]) -> bool:
    """Whether `read` raises a FormatError. The checks report any other error."""
    try:
        read()
    except Exception as error:
        return isinstance(error, FormatError)
    return False
