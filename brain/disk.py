"""File-system helpers: resolve users' paths, create private folders and write files atomically."""

import os
from pathlib import Path

from brain.errors import UsageError


def absolute(path: str | os.PathLike[str]) -> Path:
    """The absolute form of a path that the user gave, with `~` and symlinks resolved."""
    if "\0" in str(path):
        raise UsageError(f"{str(path)!r} has a character that no path can have.")
    name = os.fspath(path)
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        # Settings are UTF-8 even when a scheduled run has another locale.
        name = os.fsdecode(name.encode(errors="replace"))
    # pathlib's own methods raise for an unknown `~name` and for a loop of symlinks.
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111


def make_private_folder(folder: Path) -> None:
    """Create a folder and its missing parents with mode 700. `mkdir` applies its mode only to the last."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(
    file: Path, data: bytes, *, scratch: Path | None = None, sync: bool = True, private: bool = False
) -> None:
    """Replace a file so that readers see the old or the new bytes. With `sync`, also after a power cut.

    The bytes are first written to `scratch`, on the same file system. The default is a unique `.tmp` name
    beside the file, which needs no lock. A caller that holds a lock can pass a fixed name, so that killed
    runs do not pile up scratch files. A `private` file has mode 600 from its creation.
    """
    scratch = scratch or file.with_name(f"{file.name}.{os.urandom(4).hex()}.tmp")
    mode = 0o600 if private else 0o666
    # A scratch file left by a killed run would keep its old mode.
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


def size_of(file: Path) -> int:
    """Zero if the file cannot be reached."""
    try:
        return file.stat().st_size
    except (OSError, ValueError):
        return 0
