"""What the owner lately dropped and reworded in a project, as lines of the author's brief."""

import json
from collections.abc import Iterator
from itertools import islice

from brain.formats import markup
from brain.formats.decisions import REASON_PREFIX
from brain.formats.scope import project_or_none
from brain.ops.inbox import runs
from brain.store import history
from brain.text.words import clip
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_MAX_LISTED = 10
_CHARACTERS = 300
_COMMITS_SEARCHED = 50


def owner_feedback(tree: Tree) -> list[str]:
    """One JSON object a line, newest first: up to ten drops, then up to ten rewordings."""
    entries = (*_drops(tree), *islice(_rewordings(tree), _MAX_LISTED))
    return [
        json.dumps({key: clip(text, _CHARACTERS) for key, text in entry.items()}, ensure_ascii=False)
        for entry in entries
    ]


def _is_from_project(tree: Tree, stored: StoredClaim) -> bool:
    """A shared claim is seen everywhere, but its earlier wording and its reason belong to its own project."""
    whole = claims.get(tree.whole, stored.id)
    infos = [sessions.by_path(tree, citation.path) for citation in whole.claim.citations] if whole else []
    return bool(infos) and all(
        info and (tree.audience is None or project_or_none(info.project) == tree.audience.project)
        for info in infos
    )


def _drops(tree: Tree) -> list[dict[str, str]]:
    """Those with a reason come first: they teach more than one of many dropped at once."""
    ids = dict.fromkeys(entry.claim for entry in reversed(tree.deletions) if entry.action == "retracted")
    dropped = (claims.get(tree, claim_id) for claim_id in ids if claim_id)
    own = (
        stored
        for stored in dropped
        if stored and stored.claim.owner_retracted and _is_from_project(tree, stored)
    )
    drops = []
    for stored in islice(own, _MAX_LISTED * 5):
        claim = stored.claim
        reason = markup.plain(claim.note.removeprefix(REASON_PREFIX)) if claim.has_own_note else ""
        drops.append(
            {"dropped": pages.plain_text(tree, claim.text), **({"reason": reason} if reason else {})}
        )
    return sorted(drops, key=lambda drop: "reason" not in drop)[:_MAX_LISTED]


def _rewordings(tree: Tree) -> Iterator[dict[str, str]]:
    """From `reword`, and from edits by hand, whether Brain or the owner committed them."""
    latest, operation = f"--max-count={_COMMITS_SEARCHED}", f"--grep=^{history.OPERATION}: "
    commits = [
        *history.commits(tree.git, latest, f"{operation}reword$", f"{operation}edit$", tree.commit, "--"),
        *history.commits(tree.git, latest, "--invert-grep", operation, tree.commit, "--"),
    ]
    listed = set()
    for commit in sorted(commits, key=lambda commit: commit.time, reverse=True):
        for claim_id, old in runs.earlier_versions(tree, commit).items():
            stored = None if old.by_hand or claim_id in listed else claims.get(tree, claim_id)
            if stored and stored.claim.by_hand and not stored.claim.closed and _is_from_project(tree, stored):
                before, after = (pages.plain_text(tree, claim.text) for claim in (old, stored.claim))
                if before != after:
                    listed.add(claim_id)
                    yield {"before": before, "after": after}
