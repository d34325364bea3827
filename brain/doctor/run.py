"""The check-up: each check in turn, whatever became of those before it."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cache, partial

from brain.doctor import caches, configuration, contents, permissions, repository, unattended
from brain.doctor.results import Checkup, Diagnosis
from brain.doctor.visit import Note, Visit
from brain.errors import BrainError, FormatError
from brain.formats import layout
from brain.formats.policy import refuse_newer
from brain.gate.lint import lint
from brain.progress import Progress, silent
from brain.store import worktree
from brain.store.git import Git
from brain.store.transaction import has_pending_commit
from brain.wiki.tree import Tree


class _Round:
    def __init__(self) -> None:
        self.found: list[Diagnosis] = []

    def check(self, name: str, work: Callable[[], Iterable[Note]], lacking: str | None = None) -> bool:
        """Whether it passed. It is skipped for the reason `lacking`, which an earlier check has reported."""
        notes: list[Note] = []
        try:
            for note in [Note("skipped", f"It needs {lacking}.")] if lacking else work():
                notes.append(note)
        except Exception as error:  # Damage can take any form, and must not hide the other checks.
            cause = (
                str(error) if isinstance(error, BrainError | OSError) else f"{type(error).__name__}: {error}"
            )
            notes.append(Note("fault", f"It could not be checked: {cause}", "Mend that, and run this again."))
        self.found += (
            Diagnosis(check=name, state=state, message=message, remedy=remedy)
            for state, message, remedy in notes or [Note("ok", "")]
        )
        return all(note.state not in ("fault", "skipped") for note in notes)


def doctor(git: Git | None, progress: Progress = silent, *, dry_run: bool = False) -> Checkup:
    """Without a memory, it checks the machine. Only a memory in a newer format makes it raise."""
    visit = None
    if git and (git.directory.exists() or (git.root / layout.POLICY).exists()):
        _refuse_newer(git)
        visit = Visit(git, progress, dry_run)
    done = _Round()
    has_git = done.check("git", repository.program)
    unsettled = None if done.check("settings", configuration.settings) else "sound settings"
    done.check("engine", configuration.engine, unsettled)
    if visit:
        _memory(done, visit, None if has_git else "Git", unsettled)
    else:
        message = f"There is no memory at {git.root}." if git else "No memory was found."
        done.check("memory", lambda: [Note("fault", message, "Name one with --memory, or run `brain init`.")])
    done.check("hosts", partial(unattended.hosts, visit.root if visit else None))
    folders = [visit.root] if visit else []
    if visit and not visit.git.directory.is_relative_to(visit.root):
        folders.append(visit.git.directory)
    done.check("permissions", partial(permissions.check, folders, dry_run))
    return Checkup(path=str(visit.root) if visit else None, checks=tuple(done.found))


def _refuse_newer(git: Git) -> None:
    """The last commit is asked too, since the file may be what is damaged."""
    for read in (partial(worktree.read, git.root, layout.POLICY), partial(git.blob, f"HEAD:{layout.POLICY}")):
        data = None
        with contextlib.suppress(BrainError, OSError):
            data = read()
        refuse_newer(data or b"")


def _memory(done: _Round, visit: Visit, lacking: str | None, unsettled: str | None) -> None:
    def needs(passed: bool, what: str) -> str | None:
        return lacking or (None if passed else what)

    lacking = needs(done.check("history", partial(repository.objects, visit), lacking), "a sound history")
    done.check("repository", partial(repository.state, visit), lacking)
    done.check("forgetting", partial(repository.forgetting, visit), lacking)
    done.check("sources", partial(configuration.sources, visit), lacking or unsettled)
    lacking = needs(done.check("policy", partial(repository.policy, visit)), f"a sound {layout.POLICY}")
    lacking = needs(done.check("caches", partial(caches.folder, visit)), f"the folder {layout.LOCAL}")
    with contextlib.ExitStack() as stack:

        @cache
        def tree() -> Tree:
            # Looking for a person's edits would mend Git's index, or take half a write for theirs.
            readable = repository.has_index(visit) and not has_pending_commit(visit.git)
            opener = contents.FreshTree.on_disk if readable else contents.FreshTree.at_head
            return stack.enter_context(opener(visit.git, visit.progress))

        report = cache(lambda: lint(tree(), visit.progress))
        done.check("catalog", lambda: caches.catalogue(visit, tree()), lacking)
        done.check("deletions", lambda: contents.deletions(tree()), lacking)
        # The index leaves out what the log names, so it cannot be built while the log cannot be read.
        has_log = not lacking and not _is_damaged(lambda: tree().deletions)
        done.check("index", partial(caches.index, visit), needs(has_log, f"a sound {layout.DELETIONS}"))
        done.check("embeddings", partial(caches.embeddings, visit), unsettled)
        done.check("citations", lambda: contents.citations(report()), lacking)
        done.check("secrets", lambda: contents.secrets(visit, tree(), report()), lacking or unsettled)
        done.check("files", lambda: contents.files(visit, tree()), lacking)
        done.check("stages", partial(caches.stages, visit), lacking)
        done.check("backlog", lambda: contents.backlog(visit, tree()), lacking)
    done.check("schedule", partial(unattended.nightly, visit.root))


def _is_damaged(read: Callable[[], object]) -> bool:
    """Whether it does not parse. Any other failure is for the checks to report."""
    try:
        read()
    except Exception as error:
        return isinstance(error, FormatError)
    return False
