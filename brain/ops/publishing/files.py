"""Reads and changes the published files of a folder, and no other bytes."""

import contextlib
import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from brain.disk import write_atomically
from brain.errors import BrainError, FormatError
from brain.formats.encoding import Encoding, split_lines
from brain.formats.published import Block, find_block


class File(NamedTuple):
    name: str
    """The path from the folder, with links resolved."""
    data: bytes | None
    encoding: Encoding
    text: str
    block: Block | None


class Folder:
    """Collects changes, so that nothing is written unless all of them can be."""

    def __init__(self, root: Path, *, overwrite: bool) -> None:
        self.root, self._overwrite = root, overwrite
        self.changes: dict[str, tuple[File, bytes | None]] = {}

    def resolve(self, name: str) -> str | None:
        """Where a path leads. None if that is outside the folder, or inside Git's own."""
        real = Path(os.path.realpath(self.root / name))
        parts = real.relative_to(self.root).parts if real.is_relative_to(self.root) else ()
        return "/".join(parts) if parts and ".git" not in map(str.lower, parts) else None

    def require_inside(self, name: str) -> str:
        if real := self.resolve(name):
            return real
        raise BrainError(
            f"Nothing was published: {self.root / name} is a link that leads out of {self.root}."
        )

    def read(self, name: str) -> File:
        name = self.require_inside(name)
        path = self.root / name
        if os.path.lexists(path) and not path.is_file():
            raise BrainError(f"Nothing was published: {path} is not a file.")
        data = path.read_bytes() if path.exists() else None
        encoding, text = Encoding.read(data or b"")
        try:
            return File(name, data, encoding, text, find_block(text))
        except FormatError as error:
            raise FormatError(f"Nothing was published: in {path}, {error}. Fix or delete them.") from None

    def published(self, folder: str, pattern: str) -> dict[str, File]:
        """The files there that `brain publish` wrote, by name. A copy under another name is a person's."""
        found = {}
        for path in sorted((self.root / folder).glob(pattern)):
            name = path.parent.name if "/" in pattern else path.stem
            if path.is_file() and not path.is_symlink() and not path.parent.is_symlink():
                file = self.read(path.relative_to(self.root).as_posix())
                if file.block and file.block.name == name:
                    found[name] = file
        return found

    def names_in(self, folder: str) -> set[str]:
        """An empty folder does not count: a run that failed may have left it."""
        path = self.root / folder
        return {
            entry.name.casefold()
            for entry in (path.iterdir() if path.is_dir() else ())
            if entry.is_symlink() or not entry.is_dir() or any(entry.iterdir())
        }

    def set_file(self, file: File, text: str | None) -> None:
        """Replace or delete a file that is wholly Brain's."""
        if self._is_current(file, text, whole_file=True):
            return
        self._change(file, None if text is None else text.replace("\n", file.encoding.newline))

    def set_block(self, file: File, block: str | None) -> None:
        """Replace, append or remove the block. Removing undoes appending, byte for byte."""
        if self._is_current(file, block, whole_file=False):
            return
        newline, old = file.encoding.newline, file.block
        new = (block or "").replace("\n", newline)
        if old and block:
            self._change(file, old.before + new + old.after)
        elif old and not old.before and old.after == newline and not file.encoding.bom:
            self._change(file, None)
        elif old:
            before = old.before.removesuffix(newline * (1 if old.after else 2))
            self._change(file, before + old.after.removeprefix(newline))
        elif block:
            is_unfinished = file.text and not file.text.endswith(("\n", "\r"))
            gap = "" if file.data is None else newline * (2 if is_unfinished else 1)
            text = file.text + gap + new + ("" if is_unfinished else newline)
            if not find_block(text):
                raise FormatError(
                    f"Nothing was published: {self.root / file.name} ends in an open code fence."
                )
            self._change(file, text)

    def _is_current(self, file: File, text: str | None, *, whole_file: bool) -> bool:
        """Whether the file says this already, though a formatter may have laid it out anew."""
        if file.block and file.block.is_edited(whole_file=whole_file):
            if not self._overwrite:
                raise BrainError(
                    f"Nothing was published: what Brain wrote in {self.root / file.name} has been edited or "
                    "merged. Move text that should stay to a file of your own, or outside the block. "
                    "Then run this again with --overwrite, which shows what it would replace."
                )
            return False
        return bool(file.block and text and text.rstrip().endswith(file.block.last))

    def _change(self, file: File, text: str | None) -> None:
        path = self.root / file.name
        if file.encoding.bad_line:
            raise FormatError(f"Nothing was published: {path} is not UTF-8 or UTF-16. Save it as UTF-8.")
        existing = next(parent for parent in path.parents if os.path.lexists(parent))
        if not existing.is_dir():
            raise BrainError(f"Nothing was published: {existing} is not a folder.")
        for needed in (existing, *([] if file.data is None else [path])):
            if not os.access(needed, os.W_OK):
                raise BrainError(f"Nothing was published: {needed} is read-only.")
        data = None if text is None else file.encoding.encode(text)
        if data != file.data:
            self.changes[file.name] = file, data

    def diff(self) -> Iterator[str]:
        for name, (file, data) in self.changes.items():
            old, new = (
                [line.rstrip("\r\n") for line in split_lines(text)]
                for text in (file.text, Encoding.read(data or b"")[1])
            )
            names = (
                "/dev/null" if file.data is None else f"a/{name}",
                "/dev/null" if data is None else f"b/{name}",
            )
            yield from difflib.unified_diff(old, new, *names, lineterm="")

    def write(self) -> None:
        # The question may have stood for a long time.
        for name, (file, _) in self.changes.items():
            if self.read(name) != file:
                raise BrainError(
                    f"Nothing was published: {self.root / name} changed meanwhile. Run this again."
                )
        for name, (file, data) in self.changes.items():
            path = self.root / name
            if data is None:
                path.unlink()
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self.root / parent).rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = None if file.data is None else path.stat().st_mode
            write_atomically(path, data, private=mode is not None)
            if mode is not None:
                path.chmod(mode & 0o7777)
