"""Paths that users name, private folders, and files that are replaced whole or not at all."""

import os
from pathlib import Path

from brain.errors import UsageError


def absolute(path: str | os.PathLike[str]) -> Path:
    """A folder that the user named, with `~` and symlinks resolved."""
    if "\0" in str(path):
        raise UsageError(f"{str(path)!r} has a character that no path can have.")
    spelt = os.fspath(path)
    try:
        os.fsencode(spelt)
    except UnicodeEncodeError:
        # The settings are in UTF-8, also for a scheduled run whose locale is not.
        spelt = os.fsdecode(spelt.encode(errors="replace"))
    # pathlib's own methods raise for an unknown `~name` and for a loop of symlinks.
    return Path(os.path.realpath(os.path.expanduser(spelt)))  # noqa: PTH111


def make_private_folder(folder: Path) -> None:
    """`mkdir` gives its mode to the last folder only, and the umask's to those that it makes above it."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(
    file: Path, data: bytes, *, scratch: Path | None = None, sync: bool = True, private: bool = False
) -> None:
    """Readers see the old bytes or the new. With `sync`, so does a machine that has lost power.

    The bytes go first to `scratch`, on the same file system. By default that is a new name ending in `.tmp`
    beside the file, which needs no lock. A caller that holds a lock can give a fixed one, so that kills do
    not leave one each. A `private` file is its owner's alone from its first byte.
    """
    scratch = scratch or file.with_name(f"{file.name}.{os.urandom(4).hex()}.tmp")
    mode = 0o600 if private else 0o666
    # One that a kill left would keep its own mode.
    scratch.unlink(missing_ok=True)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
            if sync:
                stream.flush()
                os.fsync(stream.fileno())
        scratch.replace(file)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
