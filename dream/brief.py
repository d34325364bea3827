"""Builds the brief that an agent gets at the start of a Dream: its sessions, and other work to judge."""

from collections.abc import Iterator, Sequence
from itertools import islice

from brain.formats import layout
from brain.formats.document import Document
from brain.formats.scope import Audience, Origin, project_or_none
from brain.formats.session import CHECKOUT
from brain.logic.syntax import Signature
from brain.ops.log_and_diff import operation_of
from brain.ops.paging import quoted
from brain.ops.query import relations_in
from brain.store import history
from brain.store.git import Git
from brain.store.legacy_guesses import is_retired
from brain.store.paths import local_folder
from brain.store.scope_filter import FILE, PREFERENCE, TEXT
from brain.text.words import counted
from brain.truth.conditions import is_suspended
from brain.truth.conflicts import find_conflicts
from brain.truth.world import CODE_RELATIONS, World, is_time_relation
from brain.wiki import claims, pages, sessions
from brain.wiki.scoped import scoped_to
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from brain.write.projects import RELATIONS
from dream import code_changes
from dream.backlog import PendingSession, last_covered_turn
from dream.engine_names import OFFLINE
from dream.feedback import owner_feedback

ENGINE_TRAILER = "Brain-Engine"
PROJECT_TRAILER = "Brain-Project"
"""The commit trailer that holds the `audience_key` of the Dream's project."""

_MAX_LISTED = 30
_COMMITS_SEARCHED = 500
_EXAMINED_FILE = "oriented"


def write_examined(git: Git, record: str) -> None:
    """Record which commits Dream has examined.

    A run that changes nothing leaves no commit, and without this record the next run would pay for the same
    work.
    """
    (local_folder(git.root) / _EXAMINED_FILE).write_text(record, encoding="ascii")


def read_examined(git: Git) -> str:
    """The text that `write_examined` stored, or an empty string."""
    file = local_folder(git.root) / _EXAMINED_FILE
    return file.read_text(encoding="ascii", errors="replace") if file.exists() else ""


def mark_examined(git: Git, commit: str, audience: Audience | None) -> None:
    """Record that this audience's Dream examined the commit. An entry with no audience counts for all."""
    suffix = f":{audience_key(audience)}" if audience else ""
    others = [entry for entry in read_examined(git).split() if suffix and not entry.endswith(suffix)]
    write_examined(git, " ".join((*others, commit + suffix)))


def audience_key(audience: Audience) -> str:
    return layout.short_hash(audience.project or "", 12)


def audiences_with_upkeep(tree: Tree) -> list[Audience]:
    """The audience of each project that has `upkeep_tasks`."""
    projects = {project_or_none(info.project) for info in sessions.list_all(tree)} | {None}
    audiences = map(Audience, sorted(projects, key=lambda project: project or ""))
    return [audience for audience in audiences if upkeep_tasks(scoped_to(tree, audience))]


def upkeep_tasks(tree: Tree) -> list[str]:
    """Hand edits and claims that lost their evidence since an agent last dreamt, as lines of the brief."""
    seen, last_commit, edited = read_examined(tree.git).split(), None, set()
    key = tree.audience and audience_key(tree.audience)
    for commit in history.commits(tree.git, f"--max-count={_COMMITS_SEARCHED}", tree.commit, "--"):
        last_commit = commit.id
        by_an_agent = commit.trailers.get(ENGINE_TRAILER, OFFLINE) != OFFLINE
        by_an_agent &= key is None or commit.trailers.get(PROJECT_TRAILER, key) == key
        if by_an_agent or commit.id in seen or f"{commit.id}:{key}" in seen or not commit.parents:
            break
        if operation_of(commit) == "edit":
            edited |= {delta.path for delta in history.changes_of(tree.git, commit) if delta.new}
    lines = [
        f"The owner edited {path} by hand. Bring other claims into line with it."
        for path in sorted(edited)
        if layout.is_page(path) and tree.read(path) is not None and _is_own_page(tree, path)
    ]
    return list(dict.fromkeys((*_lost_support(tree, last_commit), *lines)))[:_MAX_LISTED]


def has_other_work(tree: Tree) -> bool:
    """Whether a brief without sessions would still ask for something."""
    return bool(upkeep_tasks(tree) or _conflicts(tree))


def _is_own_page(tree: Tree, page: str) -> bool:
    """Whether this project's Dream should handle the page.

    Every project sees the owner's page, but only one needs to handle an edit to it.
    """
    if tree.audience is None:
        return True
    labels = tree.origins(page)
    own = [labels[key] for key in (FILE, TEXT, PREFERENCE) if key in labels] or labels.values()
    return any(tree.audience.project in Origin.parse(label).places for label in own)


def _lost_support(tree: Tree, since: str | None) -> Iterator[str]:
    for (claim_id,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND closed = 'unsupported'"):
        stored = claims.get(tree, claim_id)
        if stored and not (
            layout.is_summary(stored.files[0]) or is_suspended(stored.claim) or is_retired(stored.claim)
        ):
            old = Document(stored.files[0], tree.git.blob(f"{since}:{stored.files[0]}") or b"").claim(
                claim_id
            )
            if old is None or not old.closed:
                text = pages.plain_text(tree, stored.claim.text)
                yield f"Claim {claim_id} in {stored.files[0]} lost its evidence: {text!r}. What holds now?"


def speaker_guidance(tree: Tree) -> str:
    owner = tree.policy.owner
    head = f"The owner is {owner}. " if owner else ""
    return f"{head}Call each speaker by their name. A user who has none is {owner or 'the owner'}."


def brief_for(tree: Tree, batch: Sequence[PendingSession], *, list_sessions: bool = True) -> str:
    """The brief, which an agent is given together with the skill."""
    infos = [info for pending in batch if (info := sessions.by_path(tree, pending.path))]
    listed = [_session_line(tree, pending) for pending in batch] or ["None."]
    parts = {
        "Projects": [
            _project_line(tree, name, infos) for name in dict.fromkeys(i.project for i in infos) if name
        ],
        "Sessions, oldest first": listed if list_sessions else [],
        code_changes.TITLE: code_changes.outdated_tasks(tree, batch),
        "Also look at": upkeep_tasks(tree),
        "Open conflicts: close what is wrong, date what changed, or leave both": _conflicts(tree),
        "What the owner dropped or reworded (examples, not evidence)": owner_feedback(tree),
        "Further relations (see also knowledge/rules/)": list(_vocabulary(tree)),
    }
    head = speaker_guidance(tree)
    if tree.deletions:
        head += (
            f" deletions.md has {counted(len(tree.deletions), 'entry', 'entries')}; what they name stays out."
        )
    if newer := _newest_dreamt_date(tree, [info for info in infos if info.kind != CHECKOUT]):
        head += (
            f"\n\nThese sessions are older than the wiki, which knows of work up to {newer}. Where they "
            "disagree with a page, the page stands. Add what has lasted, and file the rest as history."
        )
    sections = [
        f"## {title}\n\n" + "\n".join(f"- {line}" for line in lines)
        for title, lines in parts.items()
        if lines
    ]
    owner_instructions = standing_instructions(tree)
    sections += (
        [f"## The owner's standing instructions\n\n{owner_instructions}"] if owner_instructions else []
    )
    return "\n\n".join(("# Brief", head, *sections))


def standing_instructions(tree: Tree) -> str:
    """The lines of instructions.md that the owner wrote, without those from the template."""
    lines = (tree.read(layout.INSTRUCTIONS) or b"").decode(errors="replace").splitlines()
    hand_written = history.hand_written_lines(tree.git, tree.commit, layout.INSTRUCTIONS) if lines else set()
    return "\n".join(line for number, line in enumerate(lines, 1) if number in hand_written).strip()


def _newest_dreamt_date(tree: Tree, batch: Sequence[SessionInfo]) -> str | None:
    """The date of the newest session that a model has read in these projects, if it is after the batch."""
    projects, last = {info.project for info in batch}, max((info.moment or 0 for info in batch), default=0)
    for info in reversed(sessions.list_all(tree)) if batch else ():
        if (info.moment or 0) <= last:
            break
        if (
            info.project in projects
            and info.kind != CHECKOUT
            and last_covered_turn(tree, info.path)
            and not sessions.is_dreamt_offline(tree, info.path)
        ):
            return info.date
    return None


def _project_line(tree: Tree, project: str, batch: Sequence[SessionInfo]) -> str:
    page = pages.of_project(tree, project)
    state = f"its page is {pages.link_to(tree, page)}" if page else "it has no page yet"
    return (
        f"{quoted(project)} ({counted(sum(info.project == project for info in batch), 'session')}): {state}."
    )


def _session_line(tree: Tree, pending: PendingSession) -> str:
    info = sessions.by_path(tree, pending.path)
    about = [info.date or "undated", info.kind, info.project and quoted(info.project)] if info else []
    about += ["dreamt offline" * pending.again]
    turns = f"turns {pending.first} to {pending.turns}"
    return (
        f"`{sessions.short_id(tree, pending.id)}`, {turns} ({', '.join(filter(None, about))}): {pending.path}"
    )


def _conflicts(tree: Tree) -> list[str]:
    return [
        f"{conflict.message} See {', '.join(conflict.claims + conflict.pages)}."
        for conflict in find_conflicts(World(tree))[:_MAX_LISTED]
    ]


def _vocabulary(tree: Tree) -> Iterator[str]:
    """The relations that an author may state: not derived ones, time relations or those in the skill."""
    usable = (
        relation
        for relation in relations_in(World(tree))
        if not (
            relation.rules
            or is_time_relation(Signature(relation.name, relation.arity))
            or relation.name in RELATIONS
            or Signature(relation.name, relation.arity) in CODE_RELATIONS
        )
    )
    for relation in islice(usable, _MAX_LISTED):
        example = f", as in {relation.example}" if relation.example else ""
        single = " (#single: a newer value supersedes)" if relation.single else ""
        yield f"{relation.name}/{relation.arity}{example}{single}"
