"""The lines that Git leaves in a file where it could not merge."""

import re

from brain.formats.encoding import Encoding

_FENCE = re.compile(r"`{3,}|~{3,}")
_MARKERS = ("<<<<<<< ", "=======", ">>>>>>> ")


def conflict_lines(data: bytes) -> list[int]:
    """The line on which each conflict starts. One in a code block is only an example."""
    found, fence, start, expected = [], "", 0, 0
    for number, line in enumerate(Encoding.read(data)[1].split("\n"), 1):
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif line.startswith(_MARKERS[expected]):
            start, expected = start or number, expected + 1
            if expected == len(_MARKERS):
                found.append(start)
                start = expected = 0
        elif not expected and (opening := _FENCE.match(line)):
            fence = opening[0]
    return found
