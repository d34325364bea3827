"""Any version of any file, without what the deletion log forgets.

The same scrubbing serves the newest commit and the whole history, so it asks nothing of a `Tree`.
"""

import re
from collections import defaultdict
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.claim import Citation, Claim
from brain.formats.encoding import Encoding, split_lines
from brain.formats.phrases import MARK
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript
from brain.ops.projects import barring
from brain.text.words import fold_space
from brain.wiki import indexes

BARE_MARK = MARK.strip("[]")
"""For front matter, where brackets would make a list of a value."""
_TOML_TEXT = re.compile(
    r'(?<=")(?:[^"\\\n]|\\.)*(?="[ \t]*(?:#|\r?$))|(?<=\')[^\'\n]*(?=\')|#.*', re.MULTILINE
)
_RULE = re.compile(r'\s*(?:%[^\n]*|(?:"(?:[^"\\\n]|\\.)*"|%[^\n]*|\.(?=\S)|[^.])+\.?)')
_CLAIM_ID = re.compile(r"<!--\s*c:([0-9a-z]{10})")
_OWN_LINE = re.compile(
    r"(?:started:|## t\d+\s*$|>|(?:user|assistant|agent|tool|event|system)(?: ·| <!--|\s*$))"
)


class Scrubber:
    """Give it the transcripts first: what they lose decides which citations stand."""

    def __init__(self, barrier: TombstoneFilter) -> None:
        self.barrier = barrier
        self.gone: dict[str, str] = {}
        """The transcripts of the forgotten sessions, and those sessions' ids."""
        self.broken: set[str] = set()
        """The transcripts that do not parse, and were scrubbed as plain text."""
        self.lost: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """By transcript, the former texts of the turns that were changed."""
        self.left: defaultdict[str, dict[int, str]] = defaultdict(dict)
        """By transcript, what remains of each turn that has ever lost something."""
        self.ids: dict[str, str] = {}
        """By transcript, the id of each session that stays."""
        self.dropped: dict[str, Claim] = {}
        """The claims that were taken out of a file, which the log may not name yet."""
        self.conclusions: set[str] = set()
        """The dropped claims that went only because they were concluded from another."""

    def is_gone(self, transcript: str) -> bool:
        return transcript in self.gone or self.barrier.bars_path(transcript)

    def is_lost_claim(self, line: str) -> bool:
        """By its id alone, for a line that does not read as a claim, as when its comment is damaged."""
        return any(each in self.barrier.claims or each in self.dropped for each in _CLAIM_ID.findall(line))

    def citation(self, citation: Citation) -> Citation | None:
        """The citation as it now reads, unless its evidence is forgotten."""
        path = self.barrier.path(citation.path)
        left = self.left.get(path, {}).get(citation.turn)
        cut = left is not None and fold_space(citation.quote) not in left
        gone = self.is_gone(citation.path) or self.is_gone(path)
        if cut or gone or self.barrier.phrases.found_in(citation.quote):
            return None
        return replace(citation, path=path)

    def transcript(self, path: str, data: bytes) -> bytes | None:
        try:
            transcript = Transcript.parse(data)
        except FormatError:
            self.broken.add(path)
            return None if self.is_gone(path) else self.text(data)
        old, moved = transcript.session, self.barrier.path(path)
        if self.barrier.bars(old):
            self.gone[path] = old.id
            self.lost[moved] |= dict.fromkeys(turn.text for turn in old.turns)
            return None
        new = self.barrier.session(old)
        self.ids[moved] = old.id
        for before, after in zip(old.turns, new.turns, strict=True):
            if before.text != after.text:
                self.lost[moved][before.text] = None
            if after.forgotten or MARK in after.text:
                self.left[moved][after.number] = fold_space(after.text)
        encoding, text = Encoding.read(data if new == old else transcript.to_bytes(new))
        # A person's remarks between the turns, and their own fields.
        lines = (line if _OWN_LINE.match(line) else self._remark(line) for line in split_lines(text))
        return encoding.encode("".join(lines))

    def _remark(self, line: str) -> str:
        return self.barrier.phrases.scrub(line, BARE_MARK)

    def other(self, path: str, data: bytes) -> bytes | None:
        """A file that is neither a transcript nor one that holds claims."""
        if path == layout.DELETIONS:
            return self._log(data)
        if path == layout.PROJECTS:
            kept = barring.without_forgotten(self.barrier, data)
            return kept and self.text(kept)
        if path == layout.POLICY:
            data = barring.with_names_masked(self.barrier, data)
        encoding, text = Encoding.read(data)
        scrub = self.barrier.phrases.scrub
        if not self.barrier.phrases.found_in(text):
            return data
        if layout.is_generated(path):
            own = indexes.handwritten_part(text)
            return encoding.encode(scrub(own) + text[len(own) :])
        if path == layout.POLICY:
            return encoding.encode(_TOML_TEXT.sub(lambda found: scrub(found[0]), text))
        if layout.is_rules(path):
            rest = scrub(_RULE.sub(self._rule, text))
            return encoding.encode(rest.lstrip("\r\n")) if rest.strip() else None
        return self.text(data)

    def text(self, data: bytes) -> bytes | None:
        """A file that is not text cannot be edited, so it goes whole."""
        encoding, text = Encoding.read(data)
        scrubbed = self.barrier.phrases.scrub(text)
        if scrubbed == text:
            return data
        return None if "\0" in text else encoding.encode(scrubbed)

    def _rule(self, found: re.Match[str]) -> str:
        phrases = self.barrier.phrases
        if found[0].lstrip().startswith("%"):
            return phrases.scrub(found[0])
        return "" if phrases.found_in(found[0]) else found[0]

    def _log(self, data: bytes) -> bytes:
        """Entries name sessions and files, and follow them when those are renamed."""
        try:
            entries = deletions.parse(data)
        except FormatError:
            return self.text(data) or b""
        renamed = {}
        for entry in entries:
            session = entry.session and self.barrier.logged_id(entry.session)
            new = replace(entry, session=session, file=entry.file and self.barrier.path(entry.file))
            if new != entry:
                renamed[entry] = new
        encoding, text = Encoding.read(deletions.amend(data, renamed.values(), renamed))
        scrub = self.barrier.phrases.scrub
        return encoding.encode(
            "".join(line if deletions.is_entry(line) else scrub(line) for line in split_lines(text))
        )
