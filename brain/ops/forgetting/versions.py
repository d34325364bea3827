"""Any version of any file, or a copy of one under another name, without what is forgotten."""

import contextlib
import posixpath
from collections.abc import Callable

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.transcript import Transcript
from brain.ops.forgetting import pages, records
from brain.ops.forgetting.scrubbing import Scrubber
from brain.wiki import indexes

_SESSION_FILES = ("transcript", "summary")


def scrubbed(scrubber: Scrubber, path: str, data: bytes) -> bytes | None:
    """None if the file goes. An index keeps its generated part: see `old_index`."""
    if layout.is_transcript(path):
        return scrubber.transcript(path, data)
    if record := layout.CONFLICT_RECORD.fullmatch(path):
        return records.scrubbed(scrubber, record, data)
    if layout.is_generated(path):
        return scrubber.other(path, data)
    kind = kind_of_copy(path, data)
    if kind == "index":
        # It repeats titles and opening claims, and nothing writes it again.
        encoding, text = Encoding.read(data)
        return scrubber.text(encoding.encode(indexes.handwritten_part(text)))
    if _is_beside_a_transcript(path) and scrubber.is_gone(layout.transcript_of(path)):
        # The session's own summary must also give up its claims' ids.
        return pages.scrubbed(scrubber, path, data) if layout.is_summary(path) else None
    if kind == "transcript":
        return scrubber.transcript(path, data)
    if kind == "page" or layout.holds_claims(path):
        return pages.scrubbed(scrubber, path, data)
    return scrubber.other(path, data)


def kind_of_copy(path: str, data: bytes) -> str | None:
    """What a file reads as, whatever a sync service, an editor or a person has named it."""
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


def old_index(scrubber: Scrubber, data: bytes, newest: bytes | None) -> bytes | None:
    """An old index repeats titles and opening claims. It keeps only the lines that it still has today."""
    if newest is None:
        return None
    encoding, text = Encoding.read(data)
    own, known = indexes.handwritten_part(text), set(split_lines(Encoding.read(newest)[1]))
    rest = (line for line in split_lines(text[len(own) :]) if line in known)
    return encoding.encode(scrubber.barrier.phrases.scrub(own) + "".join(rest))


def read_evidence(scrubber: Scrubber, path: str, data: bytes, read: Callable[[str], bytes | None]) -> None:
    """Give the scrubber the transcripts that a page cites, for a caller that does not go through them all."""
    if not (layout.holds_claims(path) or kind_of_copy(path, data) == "page"):
        return
    cited = {citation.path for citation in Document(path, data).definitions().values() if citation}
    for transcript in cited | ({layout.transcript_of(path)} if layout.is_summary(path) else set()):
        known = transcript in scrubber.gone or scrubber.barrier.path(transcript) in scrubber.ids
        if not known and (held := read(transcript)) is not None:
            scrubber.transcript(transcript, held)
