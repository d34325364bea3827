"""Holding a memory to what its writers were told."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from brain import Memory
from evals.stress import record
from evals.stress.record import Entry


def git(root: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["git", "-C", str(root), *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


def soundness(root: Path) -> Iterator[str]:
    fsck = git(root, "fsck", "--strict", "--no-dangling")
    if fsck.returncode or fsck.stdout:
        yield f"git fsck: {fsck.stdout}{fsck.stderr}"
    with Memory.open(root) as memory:
        yield from (f"lint: {finding}" for finding in memory.lint().findings)
        if waiting := memory.status().waiting:
            yield f"{waiting} sessions are still waiting after a Dream."


def faults(root: Path, entries: list[Entry]) -> Iterator[str]:
    """All that is wrong. Nothing is mended first: the memory gets one ordinary Dream, as any night."""
    failures = [each for each in entries if each.outcome == "failed"]
    yield from {
        each.key.strip().splitlines()[-1]: f"{each.operation}: {each.key}" for each in failures
    }.values()
    with Memory.open(root, warn=lambda text: None) as memory:
        memory.dream(embed=False)
        yield from soundness(root)
        yield from _sessions(memory, entries)
        yield from _claims(memory, entries)
        log = memory.log(limit=1 << 30)
    commits = set(git(root, "rev-list", "HEAD").stdout.split())
    for dream in record.done(entries, "dream"):
        if dream.key and dream.key not in commits:
            yield f"The Dream {dream.key} is lost."
    for commit in log:
        if commit.operation == "edit":
            yield f"Half of a write was taken for a person's edit: {commit.subject}"
    if changed := git(root, "status", "--porcelain").stdout:
        yield f"The files differ from the last commit: {changed}"


def _sessions(memory: Memory, entries: list[Entry]) -> Iterator[str]:
    committed = git(memory.path, "grep", "-h", " shed", "HEAD", "--", "sessions/*/transcript.md").stdout
    for each in record.done(entries, "import"):
        if each.word not in committed:
            yield f"The session {each.key} is lost."
        elif not any(hit.session == each.key for hit in memory.search(each.word, mode="lexical")):
            yield f"Search does not find the session {each.key}."


def _claims(memory: Memory, entries: list[Entry]) -> Iterator[str]:
    held = {claim.id: claim for claim in memory.claims(all=True)}
    tried = {each.key for each in entries if each.operation == "retract"}
    retracted = {each.key for each in record.done(entries, "retract")}
    for each in record.done(entries, "remember"):
        claim = held.get(each.key)
        # A retraction that was never acknowledged may have happened or not.
        allowed = {"retracted"} if each.key in tried else set()
        allowed |= set() if each.key in retracted else {"current"}
        if claim is None or each.word not in claim.text:
            yield f"The claim {each.key} is lost."
        elif claim.status not in allowed:
            yield f"The claim {each.key} is {claim.status}, and should be {' or '.join(sorted(allowed))}."
        elif claim.status == "current" and not memory.search(each.word, area="knowledge", mode="lexical"):
            yield f"Search does not find the claim {each.key}."
