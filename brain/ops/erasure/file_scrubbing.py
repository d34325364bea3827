"""Scrubs a file of any kind: current, from the history, a conflict record or an uncommitted copy."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from brain.disk import write_atomically
from brain.errors import FormatError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript
from brain.ops.erasure import document_scrubbing
from brain.ops.erasure.scrubber import Scrubber
from brain.store import worktree
from brain.store.git import Git, decode_path
from brain.text.words import fold_space
from brain.wiki import indexes

_SESSION_FILES = ("transcript", "summary")
_CITE = re.compile(r"\[cite:(\d{1,9})\]", re.IGNORECASE)
_MAX_FILE_BYTES = 256 << 20
# A folder of old versions, such as `.stversions` or `.trash`, repeats the layout below it.
_ABOVE_THE_LAYOUT = re.compile(r"\A\.[^/]+/(?:[^/]+/)*?(?=(?:sessions|knowledge|notes)/)")


def scrub_file(scrubber: Scrubber, path: str, data: bytes) -> bytes | None:
    """The scrubbed file, or None to delete it. An index keeps its generated part: see `scrub_old_index`."""
    if layout.is_transcript(path):
        return scrubber.transcript(path, data)
    if record := layout.CONFLICT_RECORD.fullmatch(path):
        return _scrub_conflict_record(scrubber, record, data)
    if layout.is_generated(path):
        return scrubber.other(path, data)
    kind = kind_of_copy(path, data)
    if kind == "index":
        # A copy of an index repeats titles and claims, and is never regenerated.
        encoding, text = Encoding.read(data)
        return scrubber.text(encoding.encode(indexes.handwritten_part(text)))
    if _is_beside_a_transcript(path) and scrubber.is_forgotten(layout.transcript_of(path)):
        # Scrub the real summary anyway, so that the scrubber records its claims' ids.
        return document_scrubbing.scrub_document(scrubber, path, data) if layout.is_summary(path) else None
    if kind == "transcript":
        return scrubber.transcript(path, data)
    if kind == "page" or layout.holds_claims(path):
        return document_scrubbing.scrub_document(scrubber, path, data)
    return scrubber.other(path, data)


def kind_of_copy(path: str, data: bytes) -> str | None:
    """The kind of Brain file that the content is, whatever a sync service, editor or person named it."""
    if b"\0" not in data:
        text = Encoding.read(data)[1]
        if "index" in posixpath.basename(path) and indexes.handwritten_part(text) != text:
            return "index"
        if not layout.holds_claims(path) and text.startswith("---") and "\n## t1" in text:
            with contextlib.suppress(FormatError):
                Transcript.parse(data)
                return "transcript"
        if text.startswith("---") and "<!-- c:" in text:
            return "page"
    return "other" if _is_beside_a_transcript(path) else None


def _is_beside_a_transcript(path: str) -> bool:
    name = posixpath.basename(path)
    return layout.is_transcript(layout.transcript_of(path)) and any(part in name for part in _SESSION_FILES)


def scrub_old_index(scrubber: Scrubber, data: bytes, newest: bytes | None) -> bytes | None:
    """An old index repeats titles and claims, so keep only the lines that the current index still has."""
    if newest is None:
        return None
    encoding, text = Encoding.read(data)
    handwritten, known = indexes.handwritten_part(text), set(split_lines(Encoding.read(newest)[1]))
    rest = (line for line in split_lines(text[len(handwritten) :]) if line in known)
    return encoding.encode(scrubber.tombstones.phrases.scrub(handwritten) + "".join(rest))


def load_cited_transcripts(
    scrubber: Scrubber, path: str, data: bytes, read: Callable[[str], bytes | None]
) -> None:
    """Give the scrubber the transcripts that a page cites, for a caller that does not scrub them all."""
    if not (layout.holds_claims(path) or kind_of_copy(path, data) == "page"):
        return
    cited = {citation.path for citation in Document(path, data).definitions().values() if citation}
    for transcript in cited | ({layout.transcript_of(path)} if layout.is_summary(path) else set()):
        is_loaded = (
            transcript in scrubber.forgotten_sessions
            or scrubber.tombstones.scrub_path(transcript) in scrubber.session_ids
        )
        if not is_loaded and (content := read(transcript)) is not None:
            scrubber.transcript(transcript, content)


# Conflict records


def _scrub_conflict_record(scrubber: Scrubber, record: re.Match[str], data: bytes) -> bytes | None:
    """Scrub a file that `sync` keeps under `conflicts/`. `record` is its parsed name. None deletes it."""
    about = record["about"]
    if record["kind"] == "file":
        # The user may still choose this version, so it must stay valid as that kind of file.
        return scrubber.other(about, data)
    transcript = layout.transcript_of(about) if layout.is_summary(about) else about
    if scrubber.is_forgotten(transcript):
        return None
    encoding, text = Encoding.read(data)
    lines = list(split_lines(text))
    if layout.is_transcript(about):
        lines = [_scrub_quoted_line(scrubber, about, line) for line in lines]
    else:
        lines = _without_forgotten_claims(scrubber, about, lines)
    rest = "".join(lines)
    return scrubber.text(data if rest == text else encoding.encode(rest))


def _without_forgotten_claims(scrubber: Scrubber, about: str, lines: list[str]) -> list[str]:
    """Work line by line: these are scraps of a file, often the very lines that kept it from parsing."""
    definitions = (Document(about, line.encode(errors="replace")).definitions() for line in lines)
    dead = {
        label
        for by_label in definitions
        for label, citation in by_label.items()
        if citation and not scrubber.citation(citation)
    }

    def is_forgotten(line: str) -> bool:
        labels = set(map(int, _CITE.findall(line)))
        return scrubber.has_removed_claim(line) or bool(labels and labels <= dead)

    return [line for line in lines if not is_forgotten(line)]


def _scrub_quoted_line(scrubber: Scrubber, transcript: str, line: str) -> str:
    path = scrubber.tombstones.scrub_path(transcript)
    if not line.startswith(">") or path not in scrubber.session_ids:
        return line
    words = fold_space(line[1:])
    in_old_text, in_new_text = (
        any(words in fold_space(text) for text in texts)
        for texts in (scrubber.old_texts.get(path, ()), scrubber.remaining_texts.get(path, {}).values())
    )
    if words and (
        (in_old_text and not in_new_text)
        or scrubber.tombstones.blocks_turn(scrubber.session_ids[path], words)
    ):
        return ""
    return scrubber.tombstones.scrub_in_session(scrubber.session_ids[path], line)


# Uncommitted files


class UncommittedChange(NamedTuple):
    path: str
    new_path: str
    old: bytes
    new: bytes | None


def uncommitted_paths(git: Git, *, ignored: bool) -> list[str]:
    """The files that no commit has as they are. A nested repository is listed as its folder, with a slash."""
    options = ("--others", "--exclude-standard", "--ignored" if ignored else "--modified")
    paths = map(decode_path, filter(None, git.run("ls-files", "-z", *options).split(b"\0")))
    return [path for path in dict.fromkeys(paths) if not path.startswith(f"{layout.LOCAL}/")]


def uncommitted_changes(
    git: Git, tombstones: TombstoneFilter, read: Callable[[str], bytes | None]
) -> Iterator[UncommittedChange]:
    """What scrubbing would do to the uncommitted files, such as a sync service's copies.

    `read` gives the memory's own files. An ignored file changes only if it is a copy of one of those.
    """
    scrubber = Scrubber(tombstones)
    for ignored in (False, True):
        for path in uncommitted_paths(git, ignored=ignored):
            file = worktree.disk_path(git.root, path)
            old = (
                worktree.read(git.root, path)
                if file.is_file() and file.stat().st_size < _MAX_FILE_BYTES
                else None
            )
            layout_path = _ABOVE_THE_LAYOUT.sub("", path)
            if old is None or (ignored and not kind_of_copy(layout_path, old)):
                continue
            load_cited_transcripts(scrubber, layout_path, old, read)
            new, moved = scrub_file(scrubber, layout_path, old), tombstones.scrub_path(path)
            if (new, moved) != (old, path):
                yield UncommittedChange(path, moved, old, new)


def scrub_uncommitted(git: Git, tombstones: TombstoneFilter) -> None:
    """Hold the writer's lock. Safe to repeat."""
    worktree.repair_index(git)
    for path, moved, _, new in list(
        uncommitted_changes(git, tombstones, lambda path: git.blob(f"HEAD:{path}"))
    ):
        file = target = worktree.disk_path(git.root, path)
        if new is not None:
            if not worktree.disk_path(git.root, moved).exists():
                target = worktree.disk_path(git.root, moved)
                target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, new, private=True)
        if new is None or target != file:
            file.unlink()
            with contextlib.suppress(OSError):
                for folder in file.relative_to(git.root).parents[:-1]:
                    (git.root / folder).rmdir()
