"""Dream's first phase: what a run is about."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice

from brain.formats import layout
from brain.formats.document import Document
from brain.formats.session import Turn
from brain.logic.syntax import Signature
from brain.ops.reasoning.querying import vocabulary
from brain.store import history
from brain.store.git import Git
from brain.store.transaction import local_folder
from brain.text.words import counted
from brain.truth.conditions import is_suspended
from brain.truth.conflicts import conflicts
from brain.truth.world import World, is_clock
from brain.wiki import claims, pages, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

ENGINE_TRAILER = "Brain-Engine"

_LISTED = 30
_COMMITS_SEARCHED = 500
# What a turn adds to a batch at most: a longer one is paged, and an agent reads on only if it matters.
_TURN_WEIGHT = 8_000


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    path: str
    turns: int
    """The last turn that this run covers."""
    through: int
    """The last turn that an earlier Dream covered, or 0."""

    @property
    def again(self) -> bool:
        """Whether it was dreamt offline, and is being done over."""
        return self.through >= self.turns

    @property
    def first(self) -> int:
        return 1 if self.again else self.through + 1


def orient(tree: Tree, batch: Sequence[SessionInfo]) -> tuple[Waiting, ...]:
    return tuple(Waiting(info.id, info.path, info.turns, covered(tree, info.path)) for info in batch)


def covered(tree: Tree, transcript: str) -> int:
    """The last turn that the session's summary covers."""
    rows = tree.rows(
        "SELECT through FROM {db}.documents WHERE {seen} AND path = ?", layout.summary_of(transcript)
    )
    return int(rows[0][0]) if rows else 0


def backlog(tree: Tree, *, redo: bool) -> list[SessionInfo]:
    """The waiting sessions and, with `redo`, those that only the offline engine has seen. Oldest first."""
    waiting = sessions.waiting(tree)
    if not redo:
        return waiting
    paths = {info.path for info in waiting}
    return [info for info in sessions.every(tree) if info.path in paths or _dreamt_offline(tree, info)]


def _dreamt_offline(tree: Tree, info: SessionInfo) -> bool:
    summary = tree.parsed(layout.summary_of(info.path))
    return summary is not None and summary.front.text("engine") == "offline"


def weight(turns: Iterable[Turn]) -> int:
    return sum(min(len(turn.text), _TURN_WEIGHT) + 40 for turn in turns)


def batch_of(tree: Tree, candidates: Sequence[SessionInfo], characters: int) -> tuple[Waiting, ...]:
    """The first sessions that fit a size together. One that is too long alone is taken in parts."""
    batch: list[Waiting] = []
    for waiting in orient(tree, candidates):
        session = tree.session(waiting.path)
        turns = session.turns[waiting.first - 1 :] if session else ()
        if weight(turns) > characters:
            if not batch:
                fitting = sum(size <= characters for size in accumulate(weight([turn]) for turn in turns))
                batch.append(
                    waiting if waiting.again else replace(waiting, turns=waiting.through + max(fitting, 1))
                )
            break
        batch.append(waiting)
        characters -= weight(turns)
    return tuple(batch)


def note_seen(git: Git, commit: str) -> None:
    """A run that changed nothing leaves no commit to show what it saw, and must not be paid for again."""
    (local_folder(git.root) / "oriented").write_text(commit, encoding="ascii")


def further_inputs(tree: Tree) -> list[str]:
    """What has happened to the wiki since an agent last dreamt, and needs one's judgement."""
    file = local_folder(tree.git.root) / "oriented"
    seen = file.read_text(encoding="ascii", errors="replace") if file.exists() else None
    since, edited = None, set()
    for commit in history.commits(tree.git, f"--max-count={_COMMITS_SEARCHED}", tree.commit, "--"):
        since = commit.id
        if (
            commit.id == seen
            or commit.trailers.get(ENGINE_TRAILER, "offline") != "offline"
            or not commit.parents
        ):
            break
        if commit.trailers.get(history.OPERATION, "edit") == "edit":
            edited |= {
                delta.path for delta in history.deltas(tree.git, commit.parents[0], commit.id) if delta.new
            }
    lines = [
        f"The owner edited {path} by hand. Bring other claims into line with it."
        for path in sorted(edited)
        if layout.is_page(path)
    ]
    return list(dict.fromkeys((*_lost_support(tree, since), *lines)))[:_LISTED]


def _lost_support(tree: Tree, since: str | None) -> Iterator[str]:
    for (claim_id,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND closed = 'unsupported'"):
        held = claims.get(tree, claim_id)
        if held and not (layout.is_summary(held.files[0]) or is_suspended(held.claim)):
            old = Document(held.files[0], tree.git.blob(f"{since}:{held.files[0]}") or b"").claim(claim_id)
            if old is None or not old.closed:
                text = pages.plain(tree, held.claim.text)
                yield f"Claim {claim_id} in {held.files[0]} lost its evidence: {text!r}. What holds now?"


def brief(tree: Tree, batch: Sequence[Waiting]) -> str:
    """What an agent is told at the start, beside the skill."""
    owner = tree.policy.owner
    parts = {
        "Sessions": [_session_line(tree, waiting) for waiting in batch] or ["None."],
        "Also look at": further_inputs(tree),
        "Open conflicts: close what is wrong, date what changed, or leave both": _conflicts(tree),
        "Vocabulary of facts (see also knowledge/rules/)": list(_vocabulary(tree)),
    }
    head = f"The owner is {owner}. " if owner else ""
    head += f"Call each speaker by their name. A user who has none is {owner or 'the owner'}."
    if tree.deletions:
        head += (
            f" deletions.md has {counted(len(tree.deletions), 'entry', 'entries')}; what they name stays out."
        )
    sections = (
        f"## {title}\n\n" + "\n".join(f"- {line}" for line in lines)
        for title, lines in parts.items()
        if lines
    )
    return "\n\n".join(
        ("# Brief", head, *sections, f"## The owner's standing instructions\n\n{instructions(tree)}")
    )


def instructions(tree: Tree) -> str:
    """instructions.md less the lines that the template put there."""
    now = (tree.read(layout.INSTRUCTIONS) or b"").decode(errors="replace").splitlines()
    theirs = history.persons_lines(tree.git, tree.commit, layout.INSTRUCTIONS) if now else set()
    return "\n".join(line for number, line in enumerate(now, 1) if number in theirs).strip() or "None."


def _session_line(tree: Tree, waiting: Waiting) -> str:
    info = sessions.at(tree, waiting.path)
    about = (
        (info.date or "undated", info.kind, f"project {info.project!r}" if info.project else None)
        if info
        else ()
    )
    turns = f"turns {waiting.first} to {waiting.turns}"
    line = f"`{waiting.id}`, {turns} ({', '.join(filter(None, about))}): {waiting.path}"
    if waiting.again:
        line += ". Dreamt offline: replace its quotes on pages with syntheses; the notes keep them"
    return line


def _conflicts(tree: Tree) -> list[str]:
    return [
        f"{each.message} See {', '.join(each.claims + each.pages)}."
        for each in conflicts(World(tree))[:_LISTED]
    ]


def _vocabulary(tree: Tree) -> Iterator[str]:
    """What claims state and what rules read, but not what rules derive or the clock gives."""
    usable = (
        each
        for each in vocabulary(World(tree))
        if not each.rules and not is_clock(Signature(each.name, each.arity))
    )
    for each in islice(usable, _LISTED):
        example = f", as in {each.example}" if each.example else ""
        yield f"{each.name}/{each.arity}{example}{' (#single: a newer value supersedes)' * each.single}"
