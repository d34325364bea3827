"""Reading single keys, and a line to edit, from a terminal."""

import contextlib
import os
import select
import sys
from collections.abc import Iterator

import typer

# Arrow keys, as sent by a terminal in either of its modes and by Windows.
_ARROWS = {
    start + letter: name
    for start, letters in (("\x1b[", "ABCD"), ("\x1bO", "ABCD"), ("\xe0", "HPMK"), ("\x00", "HPMK"))
    for letter, name in zip(letters, ("up", "down", "right", "left"), strict=True)
}


def read_key() -> str:
    """One key. Bytes are read singly, so that keys typed ahead stay apart."""
    if sys.platform == "win32":
        key = typer.getchar()
        return _ARROWS.get(key, key)
    descriptor = sys.stdin.fileno()
    data = os.read(descriptor, 1)
    if data in (b"", b"\x04"):
        raise EOFError
    # An escape sequence ends with its first letter or `~` after the second byte.
    while data[:1] == b"\x1b" and not (len(data) > 2 and data[-1] >= 0x40):
        if not (select.select([descriptor], [], [], 0.05)[0] and (more := os.read(descriptor, 1))):
            break
        data += more
    key = data.decode("latin-1")
    return _ARROWS.get(key, key)


@contextlib.contextmanager
def terminal_mode(*, by_line: bool) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import termios

    saved, mode = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    flags = termios.ICANON | termios.ECHO
    mode[3] = mode[3] | flags if by_line else mode[3] & ~flags
    if not by_line:
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, saved)


@contextlib.contextmanager
def line_editing(start: str) -> Iterator[None]:
    """Have `input` start with this text, where Python has readline."""
    with terminal_mode(by_line=True), contextlib.ExitStack() as cleanup:
        with contextlib.suppress(ImportError):
            import readline

            readline.set_startup_hook(lambda: readline.insert_text(start))
            cleanup.callback(readline.set_startup_hook)
        yield
