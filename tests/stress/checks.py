"""Check that a memory is intact and contains every acknowledged write."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from brain import Memory
from stress.state import Entry, acknowledged


def git(root: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["git", "-C", str(root), *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


def integrity_problems(root: Path) -> Iterator[str]:
    fsck = git(root, "fsck", "--strict", "--no-dangling")
    if fsck.returncode or fsck.stdout:
        yield f"git fsck: {fsck.stdout}{fsck.stderr}"
    with Memory.open(root) as memory:
        yield from (f"lint: {finding}" for finding in memory.lint().findings)
        if waiting := memory.status().waiting:
            yield f"{waiting} sessions are still waiting after a Dream."


def find_problems(root: Path, entries: list[Entry]) -> Iterator[str]:
    """Yield every problem. Nothing is repaired first: the memory only gets one ordinary Dream."""
    failures = [entry for entry in entries if entry.outcome == "failed"]
    yield from {
        entry.key.strip().splitlines()[-1]: f"{entry.operation}: {entry.key}" for entry in failures
    }.values()
    with Memory.open(root, warn=lambda text: None) as memory:
        memory.dream(embed=False)
        yield from integrity_problems(root)
        yield from _sessions(memory, entries)
        yield from _claims(memory, entries)
        log = memory.log(limit=1 << 30)
    commits = set(git(root, "rev-list", "HEAD").stdout.split())
    for dream in acknowledged(entries, "dream"):
        if dream.key and dream.key not in commits:
            yield f"The Dream {dream.key} is lost."
    for commit in log:
        if commit.operation == "edit":
            yield f"Half of a write was taken for a person's edit: {commit.subject}"
    if changed := git(root, "status", "--porcelain").stdout:
        yield f"The files differ from the last commit: {changed}"


def _sessions(memory: Memory, entries: list[Entry]) -> Iterator[str]:
    committed = git(memory.path, "grep", "-h", " shed", "HEAD", "--", "sessions/*/transcript.md").stdout
    for entry in acknowledged(entries, "import"):
        if entry.word not in committed:
            yield f"The session {entry.key} is lost."
        elif not any(hit.session == entry.key for hit in memory.search(entry.word, mode="lexical")):
            yield f"Search does not find the session {entry.key}."


def _claims(memory: Memory, entries: list[Entry]) -> Iterator[str]:
    claims = {claim.id: claim for claim in memory.claims(all=True)}
    tried = {entry.key for entry in entries if entry.operation == "retract"}
    retracted = {entry.key for entry in acknowledged(entries, "retract")}
    for entry in acknowledged(entries, "remember"):
        claim = claims.get(entry.key)
        # A retraction that was never acknowledged may have happened or not.
        allowed = {"retracted"} if entry.key in tried else set()
        allowed |= set() if entry.key in retracted else {"current"}
        if claim is None or entry.word not in claim.text:
            yield f"The claim {entry.key} is lost."
        elif claim.status not in allowed:
            yield f"The claim {entry.key} is {claim.status}, and should be {' or '.join(sorted(allowed))}."
        elif claim.status == "current" and not memory.search(entry.word, area="knowledge", mode="lexical"):
            yield f"Search does not find the claim {entry.key}."
