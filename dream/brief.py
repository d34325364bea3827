"""What an agent is told at the start of a Dream: its sessions, and what else needs its judgement."""

from collections.abc import Iterator, Sequence
from itertools import islice

from brain.formats import layout
from brain.formats.document import Document
from brain.logic.syntax import Signature
from brain.ops.reasoning.querying import vocabulary
from brain.store import history
from brain.store.git import Git
from brain.store.places import local_folder
from brain.text.words import counted
from brain.truth.conditions import is_suspended
from brain.truth.conflicts import conflicts
from brain.truth.world import World, is_clock
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree
from dream.engines import OFFLINE
from dream.orient import Waiting

ENGINE_TRAILER = "Brain-Engine"

_LISTED = 30
_COMMITS_SEARCHED = 500
_SEEN = "oriented"


def note_seen(git: Git, commit: str) -> None:
    """A run that changed nothing leaves no commit to show what it saw, and must not be paid for again."""
    (local_folder(git.root) / _SEEN).write_text(commit, encoding="ascii")


def last_seen(git: Git) -> str:
    """The commit that `note_seen` was last given; empty if there is none."""
    file = local_folder(git.root) / _SEEN
    return file.read_text(encoding="ascii", errors="replace") if file.exists() else ""


def further_inputs(tree: Tree) -> list[str]:
    """What has happened to the wiki since an agent last dreamt, and needs one's judgement."""
    seen, since, edited = last_seen(tree.git), None, set()
    for commit in history.commits(tree.git, f"--max-count={_COMMITS_SEARCHED}", tree.commit, "--"):
        since = commit.id
        by_an_agent = commit.trailers.get(ENGINE_TRAILER, OFFLINE) != OFFLINE
        if by_an_agent or commit.id == seen or not commit.parents:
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


def brief_for(tree: Tree, batch: Sequence[Waiting]) -> str:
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
    about = [info.date or "undated", info.kind, info.project and f"project {info.project!r}"] if info else []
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
