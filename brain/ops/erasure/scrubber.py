"""`Scrubber`: removes forgotten text from transcripts and plain files, and records what it removed.

It serves both HEAD and old versions, so it does not depend on a `Tree`.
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
from brain.ops.projects import project_tombstones
from brain.text.words import fold_space
from brain.wiki import indexes

BARE_MARK = MARK.strip("[]")
"""The mark for front matter, where brackets would turn a value into a list."""
_TOML_TEXT = re.compile(
    r'(?<=")(?:[^"\\\n]|\\.)*(?="[ \t]*(?:#|\r?$))|(?<=\')[^\'\n]*(?=\')|#.*', re.MULTILINE
)
_RULE = re.compile(r'\s*(?:%[^\n]*|(?:"(?:[^"\\\n]|\\.)*"|%[^\n]*|\.(?=\S)|[^.])+\.?)')
_CLAIM_ID = re.compile(r"<!--\s*c:([0-9a-z]{10})")
_TRANSCRIPT_LINE = re.compile(
    r"(?:started:|## t\d+\s*$|>|(?:user|assistant|agent|tool|event|system)(?: ·| <!--|\s*$))"
)


class Scrubber:
    """Scrub the transcripts first: what they lose decides which citations survive."""

    def __init__(self, tombstones: TombstoneFilter) -> None:
        self.tombstones = tombstones
        self.forgotten_sessions: dict[str, str] = {}
        """By transcript path, the id of each forgotten session."""
        self.broken: set[str] = set()
        """The transcripts that do not parse, and were scrubbed as plain text."""
        self.old_texts: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """By transcript, the former texts of the turns that were changed."""
        self.remaining_texts: defaultdict[str, dict[int, str]] = defaultdict(dict)
        """By transcript, the remaining text of each turn that has ever been scrubbed."""
        self.session_ids: dict[str, str] = {}
        """By transcript, the id of each session that stays."""
        self.dropped: dict[str, Claim] = {}
        """The claims that were taken out of a file, which the log may not name yet."""
        self.conclusions: set[str] = set()
        """The dropped claims that were removed only because they were concluded from another."""

    def is_forgotten(self, transcript: str) -> bool:
        return transcript in self.forgotten_sessions or self.tombstones.blocks_path(transcript)

    def has_removed_claim(self, line: str) -> bool:
        """Judge by id alone, for a line that does not parse as a claim, as when its comment is damaged."""
        return any(
            claim_id in self.tombstones.claims or claim_id in self.dropped
            for claim_id in _CLAIM_ID.findall(line)
        )

    def citation(self, citation: Citation) -> Citation | None:
        """The citation with its transcript's new path, or None if its evidence is forgotten."""
        path = self.tombstones.scrub_path(citation.path)
        remaining = self.remaining_texts.get(path, {}).get(citation.turn)
        is_cut = remaining is not None and fold_space(citation.quote) not in remaining
        is_gone = self.is_forgotten(citation.path) or self.is_forgotten(path)
        if is_cut or is_gone or self.tombstones.phrases.found_in(citation.quote):
            return None
        return replace(citation, path=path)

    def transcript(self, path: str, data: bytes) -> bytes | None:
        try:
            transcript = Transcript.parse(data)
        except FormatError:
            self.broken.add(path)
            return None if self.is_forgotten(path) else self.text(data)
        old, new_path = transcript.session, self.tombstones.scrub_path(path)
        if self.tombstones.blocks(old):
            self.forgotten_sessions[path] = old.id
            self.old_texts[new_path] |= dict.fromkeys(turn.text for turn in old.turns)
            return None
        new = self.tombstones.scrub_session(old)
        self.session_ids[new_path] = old.id
        for before, after in zip(old.turns, new.turns, strict=True):
            if before.text != after.text:
                self.old_texts[new_path][before.text] = None
            if after.forgotten or MARK in after.text:
                self.remaining_texts[new_path][after.number] = fold_space(after.text)
        encoding, text = Encoding.read(data if new == old else transcript.to_bytes(new))
        # Also scrub what a person wrote between the turns, and the fields that they added.
        lines = (
            line if _TRANSCRIPT_LINE.match(line) else self._scrub_remark(line) for line in split_lines(text)
        )
        return encoding.encode("".join(lines))

    def _scrub_remark(self, line: str) -> str:
        return self.tombstones.phrases.scrub(line, BARE_MARK)

    def other(self, path: str, data: bytes) -> bytes | None:
        """Scrub a file that is neither a transcript nor holds claims."""
        if path == layout.DELETIONS:
            return self._scrub_deletion_log(data)
        if path == layout.PROJECTS:
            kept = project_tombstones.without_forgotten(self.tombstones, data)
            return kept and self.text(kept)
        if path == layout.POLICY:
            data = project_tombstones.with_names_masked(self.tombstones, data)
        encoding, text = Encoding.read(data)
        scrub = self.tombstones.phrases.scrub
        if not self.tombstones.phrases.found_in(text):
            return data
        if layout.is_generated(path):
            handwritten = indexes.handwritten_part(text)
            return encoding.encode(scrub(handwritten) + text[len(handwritten) :])
        if path == layout.POLICY:
            return encoding.encode(_TOML_TEXT.sub(lambda match: scrub(match[0]), text))
        if layout.is_rules(path):
            rest = scrub(_RULE.sub(self._scrub_rule, text))
            return encoding.encode(rest.lstrip("\r\n")) if rest.strip() else None
        return self.text(data)

    def text(self, data: bytes) -> bytes | None:
        """Scrub plain text. A binary file cannot be edited, so one that has a phrase is deleted."""
        encoding, text = Encoding.read(data)
        scrubbed = self.tombstones.phrases.scrub(text)
        if scrubbed == text:
            return data
        return None if "\0" in text else encoding.encode(scrubbed)

    def _scrub_rule(self, match: re.Match[str]) -> str:
        phrases = self.tombstones.phrases
        if match[0].lstrip().startswith("%"):
            return phrases.scrub(match[0])
        return "" if phrases.found_in(match[0]) else match[0]

    def _scrub_deletion_log(self, data: bytes) -> bytes:
        """Entries name sessions and files, and must follow them when those are renamed."""
        try:
            entries = deletions.parse(data)
        except FormatError:
            return self.text(data) or b""
        renamed = {}
        for entry in entries:
            session = entry.session and self.tombstones.logged_id(entry.session)
            new = replace(entry, session=session, file=entry.file and self.tombstones.scrub_path(entry.file))
            if new != entry:
                renamed[entry] = new
        encoding, text = Encoding.read(deletions.amend(data, renamed.values(), renamed))
        scrub = self.tombstones.phrases.scrub
        return encoding.encode(
            "".join(line if deletions.is_entry(line) else scrub(line) for line in split_lines(text))
        )
