"""Builds a session's digest: its dialogue and the outcome of its work, at a fraction of its size.

Only a turn's label starts at the margin. Further lines are indented, so no text can pose as another turn.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile, zip_longest
from operator import itemgetter

from brain.formats import layout
from brain.formats.session import Session, Turn
from brain.formats.tool_calls import tool_calls_of
from brain.formats.work import Entry
from brain.ops.paging import indented, quoted, retraction_label, turn_label
from brain.text.own_output import without_own_output
from brain.text.secrets import redact
from brain.text.secrets.private import find_custom
from brain.text.words import clip
from brain.wiki import claims, sessions, work
from brain.wiki.tree import Tree
from brain.write.withdrawn_turns import EVIDENCE_WITHDRAWN, follow_quote

_USER_CHARS = 5000
_DOCUMENT_CHARS = 20_000
_MESSAGE_CHARS = 2000
_LINE_CHARS = 160
_CONTEXT_TURNS = 2
_CONTEXT_CHARS = 800
_EVENT_CHARS = 400
# A shorter message between tool calls only announces the assistant's next step.
_LONG_MESSAGE = 300
_PASTED_LINES = 8
_SYMBOLS_IN_PROSE = 0.12
_MAX_CHECKS = 12
_MAX_FILES = 25
_MAX_BRANCHES = 4

_FENCED = re.compile(r"^ *```.*\n(?:(?! *```).*\n)*+ *```", re.MULTILINE)
_CHECK = re.compile(r"(?<![\w/.-])\w*(?:test|lint|check|spec)s?\b(?![\w/.-])")
_SYMBOL = re.compile(r"[!-@\[-`{-~]")


@dataclass(frozen=True, slots=True)
class Digest:
    heading: str
    entries: tuple[tuple[int, str], ...]
    """Pairs of a turn's number and its text in the digest."""

    @property
    def text(self) -> str:
        return "\n".join((self.heading, *(entry for _, entry in self.entries)))

    def by_number(self) -> "Digest":
        """The same entries by turn number, which is how a summary records how far it goes."""
        return Digest(self.heading, tuple(sorted(self.entries)))

    def parts(self, characters: int) -> Iterator["Digest"]:
        """Split between turns into digests of about this size. Yields at least one."""
        start = size = 0
        for index, (_, entry) in enumerate(self.entries):
            if size and size + len(entry) > characters:
                yield Digest(self.heading, self.entries[start:index])
                start, size = index, 0
            size += len(entry)
        yield Digest(self.heading, self.entries[start:])


def digest_of(tree: Tree, transcript: str, first: int = 1, last: int | None = None) -> Digest:
    session = tree.session(transcript)
    if session is None:
        return Digest(f"{transcript} cannot be read.", ())
    last = last or len(session.turns)
    record = work.entries(tree, transcript)
    branches = [entry.value for entry in record if entry.kind == "branch"][-_MAX_BRANCHES:]
    shown = {number: _redacted(text) for number, text in _work_lines(session, record).items()} | _dialogue(
        session
    )
    entries: list[tuple[int, str]] = []
    day = session.started.date() if session.started else None
    turns = [turn for turn in session.in_order() if shown.get(turn.number) and turn.number <= last]
    context, lost = _context(turns, first), _lost_claims(tree, transcript, session)
    for turn in (turn for turn in turns if turn.number >= first or turn.number in context):
        time, text = session.time_of(turn), shown[turn.number]
        label = turn_label(session, turn, tree.deletions).removesuffix(
            f" {time:%Y-%m-%d %H:%M}" if time else ""
        )
        if turn.role == "tool" and not retraction_label(session, turn, tree.deletions):
            label = f"t{turn.number} tool"
        if time and time.date() != day:
            day = time.date()
            label += f" {day:%A %Y-%m-%d}"
        if turn.number in context:
            label, text = f"{label} [read before]", _clip_middle(text, _CONTEXT_CHARS)
        lines = (f"{label}: {indented(text)}", *lost.get(turn.number, ()))
        entries.append((context.get(turn.number, turn.number), "\n".join(lines)))
    # A turn and its context are one entry, so that no split parts them.
    entries = [
        (number, "\n".join(text for _, text in group)) for number, group in groupby(entries, itemgetter(0))
    ]
    heading = (
        f"Session {quoted(sessions.short_id(tree, session.id))}",
        f"turns {first} to {last}",
        "in the order said, not by number" if session.order.runs else None,
        "with turns marked [read before] only as context" if context else None,
        f"started {session.started:%A %Y-%m-%d}" if session.started else "undated",
        f"kind {quoted(session.kind)}" if session.kind != "conversation" else None,
        session.title and f"title {quoted(_redacted(session.title))}",
        session.project and f"project {quoted(session.project)}",
        f"branch {', '.join(map(quoted, branches))}" if branches else None,
    )
    return Digest(", ".join(filter(None, heading)), tuple(entries))


def _context(turns: Sequence[Turn], first: int) -> dict[int, int]:
    """Map the dialogue around each turn that was found late, among turns already read, to that turn."""
    turns = [turn for turn in turns if turn.role != "tool" or turn.number >= first]
    end = max((index for index, turn in enumerate(turns) if turn.number < first), default=0)
    context: dict[int, int] = {}
    for index in (index for index in range(end) if turns[index].number >= first):
        for side in (reversed(turns[:index]), turns[index + 1 :]):
            for near in takewhile(lambda turn: turn.number < first, islice(side, _CONTEXT_TURNS)):
                context.setdefault(near.number, turns[index].number)
    return context


def _lost_claims(tree: Tree, transcript: str, session: Session) -> dict[int, list[str]]:
    """By turn, a line for each claim that closed when the turn replaced another, and whose quote it has."""
    lines: dict[int, list[str]] = {}
    for stored in claims.citing(tree, transcript) if any(turn.withdrawn for turn in session.turns) else ():
        if stored.claim.note != EVIDENCE_WITHDRAWN or all(map(layout.is_summary, stored.files)):
            continue
        for citation in (citation for citation in stored.claim.citations if citation.path == transcript):
            moved = follow_quote(session, citation)
            if moved and moved != citation and not claims.blocking_deletion(tree, moved):
                text, quote = (
                    json.dumps(_redacted(part), ensure_ascii=False)
                    for part in (stored.claim.text, citation.quote)
                )
                lines.setdefault(moved.turn, []).append(
                    f"t{moved.turn} note: the claim {text} closed, since it cited a misread copy of this "
                    f"turn, for the words {quote}. Observe again whatever this speaker's words support."
                )
    return lines


def _redacted(text: str) -> str:
    """Apply the user's redaction patterns, which may be newer than the stored text."""
    return redact(text) if find_custom(text) else text


def _dialogue(session: Session) -> dict[int, str]:
    live = [turn for turn in session.in_order() if turn.live]
    return {
        turn.number: _turn_text(session, turn, after)
        for turn, after in zip_longest(live, live[1:])
        if turn.role != "tool" or session.kind != "conversation"
    }


def _turn_text(session: Session, turn: Turn, after: Turn | None) -> str:
    text = _redacted(without_own_output(turn.text))
    if session.kind != "conversation":
        return _clip_middle(text, _DOCUMENT_CHARS)
    if turn.role == "user":
        return _clip_middle(_without_bulk(text) if len(text) > _MESSAGE_CHARS else text, _USER_CHARS)
    if turn.role in ("event", "system"):
        return _clip_middle(text, _EVENT_CHARS)
    narration = after is not None and after.role == "tool" and len(text) < _LONG_MESSAGE
    return (
        ""
        if narration
        else _clip_middle(_FENCED.sub(lambda block: _first_lines(block[0].split("\n")), text), _MESSAGE_CHARS)
    )


def _without_bulk(text: str) -> str:
    """Shorten each long run of lines that are not prose: a pasted log, listing or program."""
    runs = groupby(filter(str.strip, text.split("\n")), _is_prose)
    return "\n".join("\n".join(lines) if is_prose else _first_lines(list(lines)) for is_prose, lines in runs)


def _is_prose(line: str) -> bool:
    return len(_SYMBOL.findall(line)) < len(line.strip()) * _SYMBOLS_IN_PROSE


def _first_lines(lines: Sequence[str]) -> str:
    if len(lines) <= _PASTED_LINES:
        return "\n".join(lines)
    return "\n".join(
        (*lines[: _PASTED_LINES - 3], f"[… {len(lines) - _PASTED_LINES + 1} lines …]", *lines[-2:])
    )


def _clip_middle(text: str, characters: int) -> str:
    """Drop blank lines and, from a long text, the middle: requests and conclusions are at the ends."""
    text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    if len(text) <= characters:
        return text
    return f"{text[: characters * 2 // 3]} […] {text[-characters // 3 :]}"


def _work_lines(session: Session, record: Sequence[Entry]) -> dict[int, str]:
    """By turn: plans, answers to the agent's questions, commits, pull requests, checks and changed files."""
    calls = {call.turn.number: call for call in tool_calls_of(session)}
    shown: dict[int, str] = {}
    changed = [entry for entry in record if entry.kind == "changed"][:_MAX_FILES]
    folder = posixpath.commonprefix([posixpath.dirname(entry.value) + "/" for entry in changed])
    for entry in changed:
        name, number = entry.value.removeprefix(folder[: folder.rfind("/") + 1]), entry.turn
        shown[number] = f"{shown[number]}, {name}" if number in shown else f"changed {name}"
    for number, call in calls.items():
        if plan := call.arguments.get("plan"):
            shown[number] = f"plan: {_clip_middle(plan.replace(chr(10) + '  ', chr(10)), _MESSAGE_CHARS)}"
        elif call.result and "questions" in call.arguments:
            shown[call.result.number] = _clip_middle(call.result.text, _MESSAGE_CHARS)
    created: dict[int, str] = {}
    # Keep the last failure and the last success of each check.
    checks: dict[tuple[str, bool], tuple[int, str]] = {}
    for entry in record:
        if entry.kind == "commit":
            created.setdefault(entry.turn, f"committed {entry.value}: {clip(entry.note, _LINE_CHARS)}")
        elif entry.kind == "pull_request":
            created[entry.turn] = f"opened {clip(entry.value, _LINE_CHARS)}"
        elif entry.kind == "command" and entry.status is not None and (result := calls[entry.turn].result):
            command = calls[entry.turn].command.partition("|")[0].partition("\n")[0]
            if _CHECK.search(command):
                checks[command, not entry.status] = result.number, _outcome(command, entry.status, result)
    outcomes = sorted(checks.values(), key=lambda check: session.order.position(check[0]))
    return shown | dict(outcomes[-_MAX_CHECKS:]) | created


def _outcome(command: str, status: int, result: Turn) -> str:
    ending = without_own_output(result.text).strip().rpartition("\n")[2]
    verb = "failed" if status else "ran"
    return f"{verb} `{clip(command, _LINE_CHARS // 2)}`: {clip(ending, _LINE_CHARS // 2)}"
