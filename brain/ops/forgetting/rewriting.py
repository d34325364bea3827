"""What each file and message of the history becomes. The callbacks run in git-filter-repo's process."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from brain.formats import deletions, layout
from brain.formats.encoding import Encoding, split_lines
from brain.formats.forgotten import Barrier
from brain.ops.forgetting import marks, pages, records
from brain.ops.forgetting.scrubbing import Scrubber
from brain.progress import Progress, track
from brain.store import history
from brain.store.git import Git, decode_path, encode_path
from brain.wiki import indexes

PLAN = "brain-plan.json"
SCRATCH = "brain-purge-"
"""How the names of a purge's temporary folders in `.git` begin."""

Files = dict[str, dict[str, str | None]]
"""By path and blob, the blob that takes its place; None where the file goes. The rest stay as they are."""

_RAW = re.compile(rb":\d+ (\d+) \w+ (\w+) [A-Z]\d*\0([^\0]*)\0")
_OPERATION = re.compile(rf"^{history.OPERATION}: (\w+)$", re.MULTILINE)
_ONLY_COUNTING = ("import", "dream", "forget", "init", "follow")
"""The operations whose subject lines name nothing."""


def plan(git: Git, barrier: Barrier, tips: Sequence[str], progress: Progress) -> Files:
    """Scrub every version of every file that these commits lead to, and store the results as blobs."""
    commits = git.run("rev-list", "--stdin", feed="\n".join(tips).encode() + b"\n")
    raw = git.run("diff-tree", "--stdin", "-r", "-m", "--root", "-z", "--no-renames", feed=commits)
    found = {
        (decode_path(path), blob.decode())
        for mode, blob, path in _RAW.findall(raw)
        if mode not in (b"000000", b"160000")
    }
    newest = {delta.path: delta.new for delta in history.deltas(git, None, "HEAD")}
    versions = sorted(found, key=lambda each: (not layout.is_transcript(each[0]), each))
    files: Files = {}
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=git.directory) as folder:
        written: list[tuple[str, str]] = []
        for path, blob, data in _changes(git, Scrubber(barrier), versions, newest, progress):
            files.setdefault(path, {})[blob] = None
            if data is not None:
                Path(folder, str(len(written))).write_bytes(data)
                written.append((path, blob))
        names = b"".join(bytes(Path(folder, str(number))) + b"\n" for number in range(len(written)))
        stored = git.text("hash-object", "-w", "--no-filters", "--stdin-paths", feed=names).split()
    for (path, blob), new in zip(written, stored, strict=True):
        files[path][blob] = new
    return files


def _changes(
    git: Git,
    scrubber: Scrubber,
    versions: Sequence[tuple[str, str]],
    newest: dict[str, str | None],
    progress: Progress,
) -> Iterator[tuple[str, str, bytes | None]]:
    """A version may come twice; the later counts."""
    gone_names: set[str] = set()
    kept_names: set[str] = set()
    linking = []
    for path, blob in track(versions, "Searching the history", progress):
        old = git.blob(blob) or b""
        new = _scrubbed(git, scrubber, path, old, newest.get(path))
        if layout.is_page(path):
            names = gone_names if new is None else kept_names
            names.update(map(layout.name_key, pages.names_of(path, new or old)))
        if newest.get(path) != blob:
            if new != old:
                yield path, blob, new
            if new and b"[[" in new and layout.holds_claims(path):
                linking.append((path, blob))
    dead = gone_names - kept_names
    for path, blob in linking if dead else ():
        old = pages.scrubbed(scrubber, path, git.blob(blob) or b"") or b""
        new = pages.unlinked(path, old, lambda target: layout.name_key(target.rpartition("/")[2]) in dead)
        if new != old:
            yield path, blob, new


def _scrubbed(git: Git, scrubber: Scrubber, path: str, data: bytes, newest: str | None) -> bytes | None:
    if layout.is_transcript(path):
        return scrubber.transcript(path, data)
    if layout.holds_claims(path):
        return pages.scrubbed(scrubber, path, data)
    if record := layout.RECORD.fullmatch(path):
        return records.scrubbed(scrubber, record, data)
    if not layout.is_generated(path):
        return scrubber.other(path, data)
    # An old index repeats titles and opening claims. It keeps only the lines that it still has today.
    if newest is None:
        return None
    encoding, text = Encoding.read(data)
    own, known = indexes.persons_part(text), set(split_lines(Encoding.read(git.blob(newest) or b"")[1]))
    rest = (line for line in split_lines(text[len(own) :]) if line in known)
    return encoding.encode(scrubber.barrier.phrases.scrub(own) + "".join(rest))


@cache
def _planned() -> tuple[Barrier, Files, set[str]]:
    held = json.loads(Path(PLAN).read_bytes())
    return Barrier(deletions.parse(encode_path(held["log"]))), held["files"], set(held["newest"])


def _clean(text: bytes) -> bytes:
    return encode_path(_planned()[0].phrases.scrub(decode_path(text)))


@cache
def _renamed() -> set[int]:
    """The commits so far that get a new id, by git-filter-repo's numbers."""
    return set()


def rewrite_commit(commit: Any) -> None:
    """A commit that gets a new id is marked, so that `sync` can still tell what two clones have in common."""
    text, mark = marks.split(decode_path(commit.message))
    commit.message = encode_path(text)
    before = _contents(commit)
    _scrub_commit(commit)
    # Another program's commit may have a signature, which it loses unseen.
    foreign = commit.committer_email != history.BRAIN[1].encode()
    if mark or foreign or _contents(commit) != before or not _renamed().isdisjoint(commit.parents):
        _renamed().add(commit.id)
        gap = "\n" if _OPERATION.search(text) else "\n\n"
        trailer = marks.trailer(mark or marks.of_id(commit.original_id.decode()))
        commit.message = commit.message.rstrip(b"\n") + encode_path(gap + trailer)


def _contents(commit: Any) -> tuple[object, ...]:
    files = [(change.type, change.filename, change.blob_id) for change in commit.file_changes]
    return commit.message, commit.author_name, commit.author_email, files


def _scrub_commit(commit: Any) -> None:
    barrier, files, newest = _planned()
    changes: dict[bytes, Any] = {}
    touched = False
    for change in commit.file_changes:
        path = decode_path(change.filename)
        change.filename = encode_path(path if path in newest else barrier.path(path))
        touched |= change.filename != encode_path(path) or (path in files and not layout.is_generated(path))
        if change.type == b"M" and (blob := change.blob_id.decode()) in files.get(path, ()):
            new = files[path][blob]
            change.type, change.blob_id = (b"M", new.encode()) if new else (b"D", None)
        # The commit that renamed a file now both deletes and writes the new name.
        if change.type == b"M" or change.filename not in changes:
            changes[change.filename] = change
    commit.file_changes = list(changes.values())
    commit.message = _message(decode_path(commit.message), touched)
    if commit.author_email != history.BRAIN[1].encode():
        commit.author_name, commit.author_email = _clean(commit.author_name), _clean(commit.author_email)
    if commit.committer_email != history.BRAIN[1].encode():
        commit.committer_name = _clean(commit.committer_name)
        commit.committer_email = _clean(commit.committer_email)


def _message(text: str, touched: bool) -> bytes:
    """Brain's messages list titles and paths, clipped so that no search for a phrase would find them."""
    operation = _OPERATION.search(text)
    if not operation:
        return _clean(encode_path(text))
    told, _, trailers = text.rstrip().rpartition("\n\n")
    if touched:
        counting = operation[1] in _ONLY_COUNTING
        told = told.partition("\n")[0] if counting else f"{operation[1].capitalize()} (details forgotten)"
    return _clean(encode_path(told)) + encode_path(f"\n\n{trailers}\n")


def rewrite_tag(tag: Any) -> None:
    tag.message = _clean(tag.message)
    if tag.tagger_name:
        tag.tagger_name, tag.tagger_email = _clean(tag.tagger_name), _clean(tag.tagger_email)
