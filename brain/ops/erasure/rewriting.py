"""Builds a copy of the history without forgotten text, beside the old one. No ref moves here."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from brain.errors import StoreError
from brain.formats import layout
from brain.formats.tombstones import TombstoneFilter
from brain.ops.erasure import commit_messages, document_scrubbing, file_scrubbing
from brain.ops.erasure.scrubber import Scrubber
from brain.progress import Progress, track
from brain.store import history
from brain.store.git import Git, decode_path, encode_path, quote_path
from brain.store.objects import PackWriter

SCRATCH_PREFIX = "brain-purge-"
"""The prefix of a purge's temporary folders in `.git`."""

_DELETED, _REPOSITORY = "000000", "160000"
_SIGNED = re.compile(r"^(?:gpgsig(?:-sha256)?|mergetag) .*\n(?: .*\n)*", re.MULTILINE)
_TAG_SIGNATURE = re.compile(r"^-----BEGIN [A-Z ]*(?:SIGNATURE|SIGNED MESSAGE)-----$.*", re.M | re.S)
_PERSON = re.compile(r"^(author|committer|tagger) ([^<\n]*)<([^>\n]*)>", re.MULTILINE)
_ID = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


class _Change(NamedTuple):
    path: str
    mode: str
    blob: str


def rewrite(
    git: Git,
    tombstones: TombstoneFilter,
    tips: Sequence[str],
    progress: Progress,
    unchanged: Sequence[str] = (),
) -> dict[str, str]:
    """Map each commit and tip that changes to its new id. Empty if none has forgotten text.

    The commits that `unchanged` reach stay as they are, and so do the files of HEAD.
    """
    rewriter = _Rewriter(git, tombstones)
    commits = {tip: _commit_for(git, tip) for tip in tips}
    new = rewriter.commits(list(filter(None, commits.values())), unchanged, progress)
    rewriter.objects.store()
    new |= {tip: moved for tip in tips if (moved := rewriter.tip(tip, commits[tip])) != tip}
    rewriter.objects.store()
    head = git.head() or ""
    if head in new and len(set(git.text("rev-parse", f"{head}:", f"{new[head]}:").split())) > 1:
        raise StoreError("Rewriting the history would have changed the newest files, so it was not done.")
    return new


def _commit_for(git: Git, tip: str) -> str | None:
    """The commit that a ref points to. A tree gets a stand-in commit, and a blob gives None."""
    kind, _ = git.read(f"{tip}^{{}}") or ("", b"")
    if kind != "tree":
        return git.text("rev-parse", f"{tip}^{{}}") if kind == "commit" else None
    person = f"{history.BRAIN_IDENTITY[0]} <{history.BRAIN_IDENTITY[1]}> 0 +0000"
    commit = f"tree {git.text('rev-parse', f'{tip}^{{}}')}\nauthor {person}\ncommitter {person}\n\n"
    return git.text("hash-object", "-w", "-t", "commit", "--stdin", feed=commit.encode())


class _Rewriter:
    def __init__(self, git: Git, tombstones: TombstoneFilter) -> None:
        self.objects = PackWriter(git)
        self._git, self._tombstones, self._scrubber = git, tombstones, Scrubber(tombstones)
        self._newest = {delta.path: delta.new for delta in history.deltas(git, None, "HEAD")}
        self._files: dict[str, dict[str, str | None]] = {}
        """By path and blob id, the replacement blob. None means that the file is deleted."""
        self._new: dict[str, str] = {}

    def commits(self, tips: Sequence[str], unchanged: Sequence[str], progress: Progress) -> dict[str, str]:
        selection = "".join(f"{revision}\n" for revision in (*tips, *(f"^{commit}" for commit in unchanged)))
        options = ("--topo-order", "--reverse", "--parents", "--stdin")
        rows = map(str.split, self._git.text("rev-list", *options, feed=selection.encode()).splitlines())
        first_parents = {row[0]: row[1] if row[1:] else None for row in rows}
        changes = self._changes(first_parents)
        written = {
            (change.path, change.blob)
            for commit_changes in changes.values()
            for change in commit_changes
            if change.mode not in (_DELETED, _REPOSITORY)
        }
        has_forgotten = self._scrub_files(written, progress) or any(
            self._new_path(path) != path for path, _ in written
        )
        if not (has_forgotten or any(self._has_phrase_in_metadata(commit) for commit in first_parents)):
            return {}
        self.objects.store()
        trees = self._trees(first_parents, changes)
        for commit in track(list(first_parents), "Rewriting the history", progress):
            self._rewrite_commit(commit, trees[commit], touched=any(map(self._is_touched, changes[commit])))
        return dict(self._new)

    def tip(self, name: str, commit: str | None) -> str:
        """The new target of a ref. `commit` is the result of `_commit_for`."""
        kind, data = self._git.read(name) or ("", b"")
        if kind == "blob":
            return self.objects.add(kind, self._scrubber.text(data) or b"")
        if kind == "tree":
            return self._git.text("rev-parse", f"{self._new.get(commit or '', commit)}:")
        if kind != "tag":
            return self._new.get(name, name)
        head, _, message = decode_path(data).partition("\n\n")
        message = _TAG_SIGNATURE.sub("", message)
        new = re.sub(
            r"(?<=\Aobject )\w+", lambda target: self.tip(target[0], commit), self._scrub_identities(head)
        )
        new = re.sub(r"(?m)(?<=^tag ).*", lambda tag: self._tombstones.scrub_path(tag[0]), new)
        clean = self._tombstones.phrases.scrub(message)
        unchanged = (new, clean) == (head, message)
        return name if unchanged else self.objects.add(kind, encode_path(f"{new}\n\n{clean}"))

    # Files

    def _changes(self, first_parents: dict[str, str | None]) -> dict[str, list[_Change]]:
        pairs = "".join(f"{commit} {parent or ''}".strip() + "\n" for commit, parent in first_parents.items())
        options = ("--stdin", "-r", "--root", "-z", "--no-renames", "--ignore-submodules=none")
        fields = iter(self._git.run("diff-tree", *options, feed=pairs.encode()).split(b"\0"))
        changes: dict[str, list[_Change]] = {commit: [] for commit in first_parents}
        current: list[_Change] = []
        for field in filter(None, fields):
            words = field.decode().split()
            if field.startswith(b":"):
                current.append(_Change(decode_path(next(fields)), words[1], words[3]))
            else:
                current = changes[words[0]]
        return changes

    def _scrub_files(self, written: set[tuple[str, str]], progress: Progress) -> bool:
        """Whether any version had forgotten text. Trimming an old index does not count by itself."""
        has_forgotten = False
        ordered = sorted(written, key=lambda version: (not layout.is_transcript(version[0]), version))
        for path, blob, data in self._scrubbed_versions(ordered, progress):
            self._files.setdefault(path, {})[blob] = None if data is None else self.objects.add("blob", data)
            has_forgotten = (
                has_forgotten or not layout.is_generated(path) or self._index_had_phrase(blob, data)
            )
        return has_forgotten

    def _index_had_phrase(self, blob: str, trimmed: bytes | None) -> bool:
        spans = self._tombstones.phrases.spans
        return len(spans(decode_path(self._git.blob(blob) or b""))) > len(spans(decode_path(trimmed or b"")))

    def _scrubbed_versions(
        self, written: Sequence[tuple[str, str]], progress: Progress
    ) -> Iterator[tuple[str, str, bytes | None]]:
        """Each file version that changes, with its new content. If one comes twice, the later counts."""
        git, scrubber = self._git, self._scrubber
        gone_names: set[str] = set()
        kept_names = {layout.name_key(layout.name_of(path)) for path in self._newest if layout.is_page(path)}
        linking = []
        aliased = []
        for path, blob in track(written, "Searching the history", progress):
            old, newest = git.blob(blob) or b"", self._newest.get(path)
            if layout.is_generated(path):
                new = file_scrubbing.scrub_old_index(scrubber, old, git.blob(newest) if newest else None)
            else:
                new = file_scrubbing.scrub_file(scrubber, path, old)
            if layout.is_page(path):
                names = gone_names if new is None else kept_names
                names.update(map(layout.name_key, document_scrubbing.page_names(path, new or old)))
            if newest != blob:
                if new != old:
                    yield path, blob, new
                if new and b"[[" in new and layout.holds_claims(path):
                    linking.append((path, blob))
                if new and b"aliases" in new and layout.is_page(path):
                    aliased.append((path, blob))
        dead = gone_names - kept_names
        # A forgotten page that was once merged into another left its name there as an alias.
        stale_aliases = gone_names - self._newest_names() if gone_names and aliased else set()
        for path, blob in dict.fromkeys((*(linking if dead else ()), *(aliased if stale_aliases else ()))):
            old = file_scrubbing.scrub_file(scrubber, path, git.blob(blob) or b"") or b""
            new = document_scrubbing.remove_dead_links(
                path, old, lambda target: layout.name_key(target.rpartition("/")[2]) in dead
            )
            new = (
                document_scrubbing.without_aliases(path, new, stale_aliases) if layout.is_page(path) else new
            )
            if new != old:
                yield path, blob, new

    def _newest_names(self) -> set[str]:
        files = ((path, blob) for path, blob in self._newest.items() if blob and layout.is_page(path))
        names = (
            name
            for path, blob in files
            for name in document_scrubbing.page_names(path, self._git.blob(blob) or b"")
        )
        return set(map(layout.name_key, names))

    def _new_path(self, path: str) -> str:
        return path if path in self._newest else self._tombstones.scrub_path(path)

    def _is_touched(self, change: _Change) -> bool:
        path = change.path
        return self._new_path(path) != path or (path in self._files and not layout.is_generated(path))

    def _trees(
        self, first_parents: dict[str, str | None], changes: dict[str, list[_Change]]
    ) -> dict[str, str]:
        """Each commit's new tree. `git fast-import` builds them, under throwaway commits."""
        numbers = {commit: f":{number}" for number, commit in enumerate(first_parents, 1)}

        def script() -> Iterator[bytes]:
            for commit, parent in first_parents.items():
                yield f"reset refs/brain/new\ncommit refs/brain/new\nmark {numbers[commit]}\n".encode()
                yield b"committer <> 0 +0000\ndata 0\n"
                if parent:
                    yield f"from {numbers.get(parent, parent)}\n".encode()
                yield from self._edits(commit, changes[commit])
            yield b"\nreset refs/brain/new\n\ndone\n"

        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=self._git.directory) as folder:
            table = Path(folder, "marks").absolute()
            self._git.stream(["fast-import", "--quiet", "--done", f"--export-marks={table}"], script())
            drafts = dict(map(str.split, table.read_text(encoding="ascii").splitlines()))
        wanted = "".join(f"{drafts[number]}^{{tree}}\n" for number in numbers.values())
        trees = self._git.text("cat-file", "--batch-check=%(objectname)", feed=wanted.encode()).split()
        return dict(zip(numbers, trees, strict=True))

    def _edits(self, commit: str, changes: list[_Change]) -> Iterator[bytes]:
        """Deletions come first: the commit that renamed a file both deletes and writes the new name."""
        writes = []
        for path, mode, blob in changes:
            moved = self._new_path(path)
            new = None if mode == _DELETED else self._files.get(path, {}).get(blob, blob)
            if new is None or moved != path:
                yield b"D %s\n" % quote_path(path)
            # If the commit also has a file under the new name, keep that file.
            if moved != path and self._git.read(f"{commit}:{moved}"):
                continue
            if new:
                writes.append(b"M %s %s %s\n" % (mode.encode(), new.encode(), quote_path(moved)))
            elif moved != path:
                yield b"D %s\n" % quote_path(moved)
        yield from writes

    # Commits

    def _read(self, commit: str) -> tuple[str, str, str | None]:
        """A commit's header without signatures, its message, and its mark from an earlier rewrite."""
        _, data = self._git.read(commit) or ("", b"")
        head, _, message = decode_path(data).partition("\n\n")
        return _SIGNED.sub("", f"{head}\n"), *commit_messages.split_mark(message)

    def _scrub_identities(self, head: str) -> str:
        def scrubbed(person: re.Match[str]) -> str:
            name, email = map(self._tombstones.phrases.scrub, person.group(2, 3))
            return person[0] if person[3] == history.BRAIN_IDENTITY[1] else f"{person[1]} {name}<{email}>"

        return _PERSON.sub(scrubbed, head)

    def _has_phrase_in_metadata(self, commit: str) -> bool:
        head, text, _ = self._read(commit)
        return (
            self._scrub_identities(head),
            commit_messages.scrub_message(self._tombstones.phrases, text, touched=False),
        ) != (
            head,
            text,
        )

    def _rewrite_commit(self, commit: str, tree: str, *, touched: bool) -> None:
        """A commit that gets a new id is marked, so that `sync` can still find what two clones share."""
        head, text, mark = self._read(commit)
        new_head = self._with_new_ids(self._scrub_identities(f"tree {tree}\n" + head.partition("\n")[2]))
        new_text = self._with_new_ids(
            commit_messages.scrub_message(self._tombstones.phrases, text, touched=touched)
        )
        if (new_head, new_text) != (head, text):
            gap = "\n" if commit_messages.OPERATION.search(text) else "\n\n"
            message = (
                new_text.rstrip("\n")
                + gap
                + commit_messages.mark_trailer(mark or commit_messages.mark_of_id(commit))
            )
            self._new[commit] = self.objects.add("commit", encode_path(f"{new_head}\n{message}"))

    def _with_new_ids(self, text: str) -> str:
        return _ID.sub(lambda match: self._new.get(match[0], match[0]), text)
