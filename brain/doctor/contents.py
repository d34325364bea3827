"""What the tree holds. It is the user's text, so nothing here is mended."""

from collections.abc import Iterable
from typing import Self

from brain.doctor import past_secrets
from brain.doctor.repository import has_index
from brain.doctor.results import State
from brain.doctor.visit import Note, Notes, Visit, first_few
from brain.errors import Finding, FormatError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.gate import forgotten
from brain.gate.edits import Edit
from brain.ops.reading import failed_dream
from brain.progress import Progress, silent, track
from brain.results import Report
from brain.store import worktree
from brain.store.catalog import Catalog
from brain.store.git import Git
from brain.text.secrets import find_secrets
from brain.text.secrets.private import find_custom, find_private
from brain.text.words import counted
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki import claims, sessions, set_aside
from brain.wiki.tree import Tree

_LINT = "`brain lint` lists them all."
_AGAIN = "Run `brain forget` on it again."
_ERASE = "`brain forget --text PHRASE --purge` erases it, from the history too."


class FreshTree(Tree):
    """Read from Git alone: it neither trusts the stored catalog nor changes it."""

    @classmethod
    def at_head(cls, git: Git, progress: Progress = silent) -> Self:
        return cls(Catalog(git, progress, stored=False))


def _notes(findings: Iterable[Finding], state: State, remedy: str | None = None) -> Notes:
    for each in findings:
        yield Note(state, f"{each.file}:{each.line}: {each.code}: {each.message}", remedy or each.remedy)


def citations(report: Report) -> Notes:
    faults = (each for each in report.findings if each.code not in ("secret", "bad-deletion"))
    yield from first_few((*_notes(faults, "fault"), *_notes(report.warnings, "warning")), _LINT)


def deletions(tree: Tree) -> Notes:
    try:
        entries = tree.deletions
    except FormatError as error:
        remedy = f"Mend the entry; `git log -p {layout.DELETIONS}` shows what it was. Deleting it lifts it."
        yield Note("fault", str(error), remedy)
        return
    if tree.read(layout.DELETIONS) is None:
        remedy = f"Bring it back from Git: `git log -- {layout.DELETIONS}` finds it."
        yield Note("fault", f"{layout.DELETIONS} is missing, so what was forgotten can return.", remedy)
    for entry in entries:
        held = claims.get(tree, entry.claim) if entry.claim and not entry.file else None
        if held and not held.claim.closed:
            message = f"Claim {held.id} was {entry.action}, and is current again."
            command = "forget" if entry.action == "forgotten" else "retract"
            yield Note("fault", message, f"Run `brain {command} {held.id}`, or delete its entry in the log.")
    yield from first_few(_returned(tree), _AGAIN)


def _returned(tree: Tree) -> Notes:
    """Only a person's edit or Git's own merge can bring it back, since neither passes the gate."""
    barrier = tree.barrier
    for path in tree.paths() if barrier else ():
        if layout.is_transcript(path) and (session := tree.session(path)):
            spoken = any(turn.text for turn in session.turns)
            back = (spoken and barrier.bars(session)) or barrier.session(session).turns != session.turns
        elif layout.holds_claims(path) and (document := tree.parsed(path)):
            back = any(forgotten.check_document(tree, Edit(path, None, document)))
        else:
            continue
        if back:
            yield Note("fault", f"{barrier.path(path)} holds text that was forgotten.", _AGAIN)


def secrets(visit: Visit, tree: Tree, report: Report) -> Notes:
    """Says where, and never what."""
    stored = (
        Note("fault", f"{each.file}:{each.line} holds a credential.", f"Revoke it. {_ERASE}")
        for each in report.findings
        if each.code == "secret"
    )
    yield from first_few(stored, _LINT)
    yield from first_few(_unwanted(visit, tree), _ERASE)
    past = (
        Note("warning", f"An earlier version of {path} holds a credential.", f"Revoke it. {_ERASE}")
        for path in past_secrets.holders(tree, visit.progress)
    )
    yield from first_few(past, _ERASE)


def _unwanted(visit: Visit, tree: Tree) -> Notes:
    for path in track(tree.paths(), "Looking for private text", visit.progress):
        if layout.is_transcript(path) and (session := tree.session(path)):
            texts = [session.title or "", *(turn.text for turn in session.turns)]
        elif layout.holds_claims(path):
            texts = [Encoding.read(tree.read(path) or b"")[1]]
        else:
            continue
        if count := sum(len(find_private(text) + find_custom(text)) for text in texts):
            message = f"{path} holds text that is marked private or matches your patterns, in "
            yield Note("warning", f"{message}{counted(count, 'place')}.", _ERASE)


def files(visit: Visit, tree: Tree) -> Notes:
    """Files of other kinds: those that Git already holds, and those that lie in the folder."""
    committed = [
        path for path in tree.paths() if not (layout.is_memory_file(path) or layout.is_attachment(path))
    ]
    yield from first_few((_committed_stray(tree, path) for path in committed), "`git ls-files` lists them.")
    loose = worktree.stray_files(visit.git) if has_index(visit) else []
    remedy = "Take what you need from it and move it away, or name it in .gitignore."
    notes = (
        Note("warning", f"{path} is not part of the memory, and is not committed.", remedy)
        for path in loose
        if path not in committed
    )
    yield from first_few(notes, "`brain status --json` lists them all.")


def _committed_stray(tree: Tree, path: str) -> Note:
    remedy = "Move it out of the folder; the next write takes it out of Git."
    if find_secrets(Encoding.read(tree.read(path) or b"")[1]):
        return Note("fault", f"{path} is in Git, and holds a credential.", f"Revoke it. {_ERASE} {remedy}")
    return Note("warning", f"{path} is in Git, but is not part of the memory.", remedy)


def backlog(visit: Visit, tree: Tree) -> Notes:
    if failed := failed_dream(visit.root):
        yield Note("warning", f"The last Dream failed: {failed.reason}", "Mend that, and run `brain dream`.")
    if waiting := len(sessions.waiting(tree)):
        yield Note("warning", f"{counted(waiting, 'session')} waiting.", "Run `brain dream`.")
    aside = set_aside.load(tree) if (visit.root / layout.LOCAL).is_dir() else []
    retry = "Run `brain dream --retry`."
    yield from first_few(
        (Note("warning", f"{e.session} is set aside: {e.reason}", retry) for e in aside), retry
    )
    settle = "Retract the claim that is wrong, or take the name from one page."
    found = (Note("warning", each.message, settle) for each in find_conflicts(World(tree)))
    yield from first_few(found, "`brain status` lists them all.")
