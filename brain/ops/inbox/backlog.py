"""Works out which items are waiting, net of later changes, and puts them in order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.decisions import NO_RUN, Decisions
from brain.formats.scope import SHARED_NOTES
from brain.formats.work import RECORDED
from brain.ops.inbox import runs
from brain.ops.log_and_diff import operation_of
from brain.results import Conflict, InboxGroup, RoutineChanges
from brain.store import history, last_dream
from brain.store.history import Commit
from brain.text.words import counted
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki import claims, pages, sessions, set_aside
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

TITLES = {
    "instructions": "Standing instructions",
    "reversals": "Reversals",
    "outdated": "Outdated by the code",
    "conflicts": "Conflicts",
    "failures": "Failures",
    "rules": "Rules",
}
"""The groups that come before the pages, in order."""

_KINDS = ("instruction", "preference", "correction", "decision")
"""The kinds of claim that come first in a group, in order."""
_LEFT_OUT = re.compile(r"^- left out: ([a-z-]+) in ", re.MULTILINE)


@dataclass(slots=True)
class Item:
    id: str
    change: str
    group: str = ""
    stored: StoredClaim | None = None
    replaced: list[StoredClaim] = field(default_factory=list)
    rivals: tuple[str, ...] = ()
    text: str = ""
    """What happened, for an item that is not a claim."""
    note: str | None = None
    log_keys: list[tuple[str, str]] = field(default_factory=list)
    """The (run, id) pairs that a decision on it logs."""
    commit: Commit | None = None
    """The first undecided commit that changed it."""


class Backlog:
    """The undecided items that a tree's audience may see. `through` leaves out Dreams after that commit."""

    def __init__(
        self, tree: Tree, through: str | None = None, conflicts: Sequence[Conflict] | None = None
    ) -> None:
        self.tree = tree
        self.decisions = Decisions(tree.whole.read(layout.INBOX))
        head = history.find_commit(tree.git, through).id if through else tree.commit
        self.commits = runs.unfinished_dreams(tree.git, head, self.decisions.finished)
        self._routine = Counter[str]()
        self._events: dict[str, list[tuple[Commit, str]]] = {}
        notices = [item for commit in self.commits for item in self._read(commit)]
        notices += _conflicts(find_conflicts(World(tree)) if conflicts is None else conflicts)
        notices += _failures(tree)
        undecided = [item for item in notices if item.id not in self.decisions.items[item.log_keys[0][0]]]
        self.groups, self.items = _in_order(tree, [*self._claim_items(), *undecided])
        self.routine = RoutineChanges(**self._routine)

    def group(self, name: str) -> InboxGroup:
        """A group by its name or title, or its page's file name."""
        for names_of in (lambda g: (g.name,), lambda g: (g.title, layout.name_of(g.name))):
            if found := [
                g for g in self.groups if layout.name_key(name) in map(layout.name_key, names_of(g))
            ]:
                if len(found) > 1:
                    raise NotFoundError(f"{name!r} could mean {' or '.join(g.name for g in found)}.")
                return found[0]
        if name in TITLES:
            return InboxGroup(name=name, title=TITLES[name], ids=())
        raise NotFoundError(f"The inbox has no group {name!r}. `brain inbox --list` shows its groups.")

    def _read(self, commit: Commit) -> Iterator[Item]:
        """Record what a commit did to claims, and yield its other items."""
        tree, run, changes = self.tree, runs.run_of(commit), runs.changes_of(self.tree, commit)
        for claim_id, change in changes.claims.items():
            if claim_id not in self.decisions.items[run]:
                self._events.setdefault(claim_id, []).append((commit, change))
        visible = (key for key in changes.summary_claims if not tree.audience or claims.copies(tree, key))
        self._routine["summary_lines"] += sum(1 for _ in visible)
        deltas = history.changes_of(tree.git, commit) if changes.has_rules else []
        for path in (delta.path for delta in deltas if layout.is_rules(delta.path)):
            if tree.read(path) is not None:
                note = f"Read them with `brain diff {commit.id[:10]}`."
                yield _notice("rules", "rules", f"Dream changed the rules in {path}.", note, run, path)
        # An agent is not told of refusals: they may be another project's.
        if not tree.audience and (codes := Counter(_LEFT_OUT.findall(commit.body))):
            text = f"The gate refused {counted(codes.total(), 'edit')} of a Dream: {', '.join(codes)}."
            yield _notice("failure", "failures", text, "The rest landed. `brain remember` adds a claim.", run)

    def _claim_items(self) -> list[Item]:
        items: dict[str, Item] = {}
        closed = []
        for claim_id, events in self._events.items():
            stored = claims.get(self.tree, claim_id)
            change = _net_change(self.tree, stored, events) if stored else None
            log_keys = [(runs.run_of(commit), claim_id) for commit, _ in events]
            if change == "closed":
                closed.append(Item(claim_id, change, stored=stored, log_keys=log_keys))
            elif change in ("record_lines", "confirmed", "merged"):
                self._routine[change] += 1
            elif change:
                items[claim_id] = Item(
                    claim_id, change, stored=stored, log_keys=log_keys, commit=events[0][0]
                )
        for item in closed:
            assert item.stored
            if successor := _successor(self.tree, item.stored):
                new = items.setdefault(successor.id, Item(successor.id, "replaced", stored=successor))
                new.change = "replaced"
                new.replaced.append(item.stored)
                new.log_keys += item.log_keys
            else:
                items[item.id] = item
        for stored in claims.outdated(self.tree):
            key = f"outdated-{layout.short_hash(f'{stored.id} {stored.claim.outdated}', 8)}"
            if key not in self.decisions.items[NO_RUN] and RECORDED not in dict(stored.claim.extra):
                item = items.setdefault(stored.id, Item(stored.id, "outdated", stored=stored))
                item.log_keys.append((NO_RUN, key))
        for item in items.values():
            item.group = _group_of(item)
        return list(items.values())


def _net_change(tree: Tree, stored: StoredClaim, events: list[tuple[Commit, str]]) -> str | None:
    """What is left today of what the Dreams did to a claim. None if a later write has overtaken it."""
    claim, changes = stored.claim, [change for _, change in events]
    is_carried = all(operation_of(commit) != "dream" for commit, _ in events)
    if is_carried and (claim.owner_retracted or _is_remembered(tree, claim)):
        return None
    if RECORDED in dict(claim.extra):
        return "record_lines"
    states = [change for change in changes if change not in ("changed", "confirmed")]
    was_left_closed = bool(states) and states[-1] in ("closed", "filed")
    if claim.closed and was_left_closed and states[0] != "reopened":
        return "merged" if claim.closed == "merged" else "closed"
    if claim.closed or was_left_closed:
        return None
    if states and states[0] == "reopened":
        return "reopened"
    if claims.is_by_hand(tree, claim):
        return None
    if states and states[0] != "closed":
        return "added"
    return "changed" if "changed" in changes else "confirmed"


def _is_remembered(tree: Tree, claim: Claim) -> bool:
    cited = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    return all(info and info.kind == "remember" for info in cited)


def _successor(tree: Tree, stored: StoredClaim) -> StoredClaim | None:
    """The current claim at the end of a chain of replacements."""
    seen, last = {stored.id}, stored
    while last.claim.closed:
        following = claims.get(tree, last.claim.by) if last.claim.by else None
        if following is None or following.id in seen:
            return None
        seen.add(following.id)
        last = following
    return last


def page_of(stored: StoredClaim) -> str:
    return min(stored.files, key=lambda path: (not layout.is_page(path), path.startswith(SHARED_NOTES), path))


def _kind_of(claim: Claim) -> str | None:
    return "instruction" if dict(claim.extra).get("quoted") == "rule" else claim.kind


def _group_of(item: Item) -> str:
    assert item.stored
    if item.stored.claim.outdated:
        return "outdated"
    if item.change in ("replaced", "closed", "reopened"):
        return "reversals"
    return "instructions" if _kind_of(item.stored.claim) in _KINDS[:2] else page_of(item.stored)


def _in_order(tree: Tree, items: list[Item]) -> tuple[list[InboxGroup], dict[str, Item]]:
    def rank(item: Item) -> tuple[bool, bool, int, int, int]:
        kind = _kind_of(item.stored.claim) if item.stored else None
        said_in = {citation.path for citation in item.stored.claim.citations} if item.stored else ()
        return (
            item.change == "closed",
            kind not in _KINDS,
            -len(item.replaced),
            -len(said_in),
            _KINDS.index(kind) if kind in _KINDS else 0,
        )

    by_group: dict[str, dict[str, Item]] = {}
    for item in sorted(items, key=rank):
        by_group.setdefault(item.group, {})[item.id] = item
    paths = sorted(by_group.keys() - TITLES, key=lambda p: (not layout.is_page(p), -len(by_group[p]), p))
    titles = {name: title for name, title in TITLES.items() if name in by_group}
    titles |= {path: page.title if (page := pages.by_path(tree, path)) else path for path in paths}
    groups = [
        InboxGroup(name=name, title=title or name, ids=tuple(by_group[name]), is_page=name not in TITLES)
        for name, title in titles.items()
    ]
    return groups, {key: item for name in titles for key, item in by_group[name].items()}


def _notice(change: str, group: str, text: str, note: str | None, run: str, *key: object) -> Item:
    item_id = f"{change}-{layout.short_hash(repr((run, *key)), 8)}"
    return Item(item_id, change, group, text=text, note=note, log_keys=[(run, item_id)])


def _conflicts(conflicts: Sequence[Conflict]) -> Iterator[Item]:
    for conflict in conflicts:
        key = (conflict.kind, conflict.claims, conflict.pages)
        item = _notice("conflict", "conflicts", conflict.message, None, NO_RUN, *key)
        item.rivals = conflict.claims
        yield item


def _failures(tree: Tree) -> Iterator[Item]:
    """The failures on this machine."""
    if failed := last_dream.last_failure(tree.git.root):
        # The error's text may quote a session that this audience cannot see.
        text = "The last Dream failed." if tree.filtered_paths() else f"The last Dream failed: {failed.error}"
        note = "`brain dream` goes on from where it stopped. `brain doctor` checks your settings."
        yield _notice("failure", "failures", text, note, NO_RUN, failed.time)
    for entry in set_aside.load(tree.whole):
        if sessions.by_id(tree, entry.session):
            text = f"Dream set aside session {entry.session}: {entry.reason}"
            note = "`brain dream --retry` tries again."
            yield _notice("failure", "failures", text, note, NO_RUN, entry.session, entry.engine)
