"""Finds Dream's commits, and what each did to each claim. It reads only the files that they changed."""

import contextlib
import json
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cache

from brain.disk import write_atomically
from brain.errors import FormatError
from brain.formats import blocks, layout
from brain.formats.claim import ID_PATTERN, Claim
from brain.formats.encoding import Encoding, text_lines
from brain.ops.erasure.commit_messages import carried_marks
from brain.ops.erasure.scrubbed_history import tombstones_at
from brain.ops.log_and_diff import operation_of, undone_commits
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit
from brain.store.paths import local_folder
from brain.wiki import claims
from brain.wiki.tree import Tree

_CACHE = "inbox-1"
_ID = re.compile(rf"<!-- c:({ID_PATTERN})\b")


@dataclass(frozen=True, slots=True)
class Changes:
    """One commit's changes. It is cached on disk, so it holds no text and no path."""

    claims: dict[str, str]
    """By id: `added`, `filed` (added, already closed), `changed`, `closed`, `reopened` or `confirmed`."""
    summary_claims: list[str]
    has_rules: bool


def run_of(commit: Commit) -> str:
    """A name for the commit that stays the same when a purge rewrites it."""
    run = commit.trailers.get(history.RUN, "")
    return run if re.fullmatch(r"[\w-]+", run) else f"at-{commit.time.timestamp():.0f}"


def unfinished_dreams(git: Git, head: str, finished: Collection[str]) -> list[Commit]:
    """The Dreams that may have undecided changes, oldest first.

    Of those made before Brain had an inbox, only the last counts. A sync that carries a clone's work across a
    purge counts as a Dream, because it stands in for that clone's commits.
    """
    patterns = (f"--grep=^{history.OPERATION}: dream$", "--grep=^Brain-Carries-1: ")
    found = list(history.commits(git, *patterns, head, "--"))[::-1]
    undone = undone_commits(git) if found else set()
    found = [
        commit
        for commit in found
        if (operation_of(commit) == "dream" and history.RUN in commit.trailers) or carried_marks(commit)
    ]
    start = next((n for n, commit in enumerate(found) if history.INBOX in commit.trailers), len(found))
    last = max((n for n in range(start) if operation_of(found[n]) == "dream"), default=start)
    while 0 < last < start and _is_same_dream(git, found[last - 1], found[last]):
        last -= 1
    return [commit for commit in found[last:] if commit.id not in undone and run_of(commit) not in finished]


def _is_same_dream(git: Git, earlier: Commit, later: Commit) -> bool:
    """Whether only Dream's own housekeeping came between two of its commits."""
    if later.first_parent == earlier.id:
        return True
    between = history.commits(git, "-5", f"{earlier.id}..{later.first_parent}", "--")
    return all(operation_of(commit) in ("follow", "refresh", "review", "dream") for commit in between)


def changes_of(tree: Tree, commit: Commit) -> Changes:
    file = local_folder(tree.git.root) / _CACHE / f"{commit.id}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        cached = Changes(**json.loads(file.read_bytes()))
        if isinstance(cached.claims, dict) and isinstance(cached.summary_claims, list):
            return cached
    changes = _find_changes(tree.whole.base, commit)
    with contextlib.suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, json.dumps(asdict(changes)).encode(), sync=False)
    return changes


def _find_changes(tree: Tree, commit: Commit) -> Changes:
    deltas = history.changes_of(tree.git, commit)
    before, after = changed_lines(
        tree.git, [d for d in deltas if layout.is_page(d.path) or layout.is_note(d.path)]
    )
    old_summaries, new_summaries = changed_lines(tree.git, [d for d in deltas if layout.is_summary(d.path)])

    @cache
    def earlier_lines(path: str) -> dict[str, str]:
        return _claim_lines(tree.git.blob(f"{commit.first_parent}:{path}"))

    def other_copy(claim_id: str) -> str | None:
        """A claim that was only copied to another file is not new."""
        paths = (path for path in claims.copies(tree, claim_id) if not layout.is_summary(path))
        return next(filter(None, (earlier_lines(path).get(claim_id) for path in paths)), None)

    changes = {}
    for claim_id, line in after.items():
        if new := parse_line(line):
            changes[claim_id] = _change(parse_line(before.get(claim_id) or other_copy(claim_id)), new)
    summary_claims = sorted(new_summaries.keys() - old_summaries.keys() - after.keys())
    return Changes(changes, summary_claims, any(layout.is_rules(delta.path) for delta in deltas))


def _change(old: Claim | None, new: Claim) -> str:
    if old is None:
        return "filed" if new.closed else "added"
    if bool(old.closed) != bool(new.closed):
        return "closed" if new.closed else "reopened"
    meanings = {(claim.text, claim.facts, claim.when, claim.kind, claim.until) for claim in (old, new)}
    return "changed" if len(meanings) > 1 and not new.closed else "confirmed"


def changed_lines(git: Git, deltas: list[history.Delta]) -> tuple[dict[str, str], dict[str, str]]:
    """By id, the claims' lines that these files lost, and those that they gained."""
    before, after = {}, {}
    for delta in deltas:
        old, new = map(_claim_lines, delta.contents(git)) if delta.regular else ({}, {})
        before.update({key: line for key, line in old.items() if new.get(key) != line})
        after.update({key: line for key, line in new.items() if old.get(key) != line})
    return before, after


def _claim_lines(data: bytes | None) -> dict[str, str]:
    lines = text_lines(Encoding.read(data or b"")[1])
    return {ids[-1]: line for line in lines if (ids := _ID.findall(line))}


def parse_line(line: str | None) -> Claim | None:
    with contextlib.suppress(FormatError):
        return blocks.parse_block(line.lstrip()).claim if line else None
    return None


def earlier_versions(tree: Tree, commit: Commit) -> dict[str, Claim]:
    """By id, the claims that a commit changed, as they were before it.

    Empty if anything was forgotten since: an old wording may paraphrase it.
    """
    if tree.tombstones and not {*tree.tombstones.entries} <= {
        *tombstones_at(tree.git, commit.first_parent).entries
    }:
        return {}
    deltas = [delta for delta in history.changes_of(tree.git, commit) if layout.holds_claims(delta.path)]
    lines = changed_lines(tree.git, deltas)[0]
    return {claim_id: claim for claim_id, line in lines.items() if (claim := parse_line(line))}
