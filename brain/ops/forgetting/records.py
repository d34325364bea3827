"""A record that `sync` keeps under `conflicts/`, without what is forgotten."""

import re

from brain.formats import layout
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.ops.forgetting.scrubbing import Scrubber
from brain.text.words import fold_space

_CITE = re.compile(r"\[cite:(\d{1,9})\]", re.IGNORECASE)


def scrubbed(scrubber: Scrubber, record: re.Match[str], data: bytes) -> bytes | None:
    """None if it goes whole, as with the session that it is about. `record` is its name, as parsed."""
    about = record["about"]
    if record["kind"] == "file":
        # It may yet be chosen, so it must still read as the file that it is a version of.
        return scrubber.other(about, data)
    transcript = layout.transcript_of(about) if layout.is_summary(about) else about
    if scrubber.is_gone(transcript):
        return None
    encoding, text = Encoding.read(data)
    lines = list(split_lines(text))
    if layout.is_transcript(about):
        lines = [_said(scrubber, about, line) for line in lines]
    else:
        lines = _without_claims(scrubber, about, lines)
    rest = "".join(lines)
    return scrubber.text(data if rest == text else encoding.encode(rest))


def _without_claims(scrubber: Scrubber, about: str, lines: list[str]) -> list[str]:
    """Line by line: these are scraps of a file, and often the very ones that kept it from parsing."""
    definitions = (Document(about, line.encode(errors="replace")).definitions() for line in lines)
    dead = {
        label
        for found in definitions
        for label, each in found.items()
        if each and not scrubber.citation(each)
    }

    def goes(line: str) -> bool:
        labels = set(map(int, _CITE.findall(line)))
        return scrubber.is_lost_claim(line) or bool(labels and labels <= dead)

    return [line for line in lines if not goes(line)]


def _said(scrubber: Scrubber, transcript: str, line: str) -> str:
    path = scrubber.barrier.path(transcript)
    if not line.startswith(">") or path not in scrubber.ids:
        return line
    words = fold_space(line[1:])
    was, still = (
        any(words in fold_space(text) for text in texts)
        for texts in (scrubber.lost.get(path, ()), scrubber.left.get(path, {}).values())
    )
    if words and ((was and not still) or scrubber.barrier.bars_turn(scrubber.ids[path], words)):
        return ""
    return scrubber.barrier.within(scrubber.ids[path], line)
