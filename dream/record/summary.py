"""Writes a session's summary from its record: the request, the last reply, and the work done.

Each line is dated and stays true, so a session that continues gains lines and closes none.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.session import Session, Turn
from brain.formats.work import Entry, closing_message, first_prompt, project_steps
from brain.text.own_output import without_own_output
from brain.text.secrets import redact
from brain.text.words import clip, fold_space
from brain.wiki import work
from brain.wiki.tree import Tree
from dream.record.commands import command_family, is_project_specific
from dream.record.lines import (
    BRANCHES,
    branch_link,
    checked_claim,
    is_recorded,
    quoted,
    recorded_line,
    sort_of,
)

SECTION = "Work"

_ORDER = ("asked", "reply", "changed", "commit", "pull_request", "ticket", "ran", "read")
_LABELS = {"changed": "Changed", "read": "Opened", "ticket": "Mentioned"}
_MAX_ITEMS = {"changed": 24, "read": 6, "ticket": 6, "commit": 8, "pull_request": 4, "ran": 4}
_NAMES_PER_LINE = 6
_QUOTE_CHARACTERS = 300
_MIN_CHARACTERS = 20
_TITLE_CHARACTERS = 70
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？]")
_CODE_OR_TABLE = re.compile(r"```|\n *\|")


def summarise(tree: Tree, session: Session, path: str) -> None:
    """Write or extend the summary of the session whose transcript is at `path`, through its last turn."""
    summary_path, prompt = layout.summary_of(path), first_prompt(session.in_order())
    opening = prompt and not work.blocked_turns(tree, session.id) and without_own_output(prompt.text).strip()
    title = redact(session.title or clip(opening or "", _TITLE_CHARACTERS) or session.id)
    summary = tree.document(summary_path) or Document.new(
        summary_path, {"title": title, "session": session.id}
    )
    add_lines(tree, summary, session, len(session.turns))
    summary.set_field("through", len(session.turns))
    tree.save(summary)


def add_lines(tree: Tree, summary: Document, session: Session, through: int) -> None:
    """Add the recorded lines that the summary lacks, up to the turn `through`."""
    if session.kind != "conversation" or None in work.blocked_turns(tree, session.id):
        return
    path = layout.transcript_of(summary.path)
    entries = [entry for entry in work.entries(tree, path) if entry.turn <= through]
    earlier = list(filter(is_recorded, summary.claims()))
    writer = _SummaryLines(tree, session, path, earlier)
    turns = [turn for turn in session.in_order() if turn.number <= through]
    for claim in (*writer.dialogue(turns), *writer.work(entries)):
        with contextlib.suppress(FormatError):
            if summary.claim(claim.id or "") is None:
                _insert(summary, session, claim)
    linked = {block.prose for block in summary.blocks}
    for entry in (entry for entry in entries if entry.kind == "branch"):
        link = branch_link(path, entry, entry.value)
        if link and not any(prose.endswith(f"|{entry.value}]]") for prose in linked):
            with contextlib.suppress(FormatError):
                summary.add_link(link, BRANCHES)


def _insert(summary: Document, session: Session, claim: Claim) -> None:
    """Insert by `_ORDER`, newest reply first: an agent's starting context shows a summary's first lines."""

    def rank(other: Claim) -> tuple[int, int]:
        sort = sort_of(other)
        turn = session.order.position(other.citations[0].turn) if other.citations else 0
        return _ORDER.index(sort) if sort in _ORDER else len(_ORDER), -turn if sort == "reply" else turn

    with summary.editing():
        block, end = summary.claim_block(claim, "- "), summary.end_of(SECTION)
        later = (
            index
            for index, (section, other) in enumerate(summary.blocks_with_sections())
            if section == SECTION and other.claim and other.prefix == "- " and rank(other.claim) > rank(claim)
        )
        summary.insert(next(later, end), block)


class _SummaryLines:
    def __init__(self, tree: Tree, session: Session, path: str, earlier: Sequence[Claim]) -> None:
        self._tree, self._session, self._path = tree, session, path
        self._covered = {(sort_of(claim), citation.turn) for claim in earlier for citation in claim.citations}

    def _checked_line(
        self, sort: str, label: str, rest: str, quotes: Sequence[tuple[int, str]]
    ) -> Claim | None:
        time = self._session.time_of(self._session.turns[quotes[0][0] - 1])
        text = f"{label}, {time.date()}: {rest}" if time else f"{label}: {rest}"
        cited = (Citation(self._path, turn, fold_space(quote)) for turn, quote in quotes)
        return checked_claim(
            self._tree, recorded_line(sort, text, cited, self._session.project), layout.summary_of(self._path)
        )

    def dialogue(self, turns: Sequence[Turn]) -> Iterator[Claim]:
        """The request and the last reply. Skipped for a chat between people, where they say little."""
        if not any(turn.role in ("assistant", "tool") for turn in turns):
            return
        for sort, label, turn in (
            # Only a user's turn: the gate refuses to pass on an agent's order, so a plan gives just the
            # title.
            ("asked", "Asked", first_prompt([turn for turn in turns if turn.role == "user"])),
            ("reply", "Reply", closing_message(turns)),
        ):
            if turn and (sort, turn.number) not in self._covered:
                forms = (
                    self._checked_line(sort, label, quoted(shown), [(turn.number, quote)])
                    for quote, shown in _openings(without_own_output(turn.text))
                )
                if claim := next(filter(None, forms), None):
                    yield claim

    def work(self, entries: Sequence[Entry]) -> Iterator[Claim]:
        changed = {entry.value for entry in entries if entry.kind == "changed"}
        for sort, label in _LABELS.items():
            named = [
                entry
                for entry in entries
                if entry.kind == sort and not (sort == "read" and entry.value in changed)
            ]
            yield from self._names(sort, label, named[: _MAX_ITEMS[sort]])
        created = [self._commit_or_pull_request(entry) for entry in entries if entry.kind == "commit"][
            -_MAX_ITEMS["commit"] :
        ]
        created += [self._commit_or_pull_request(entry) for entry in entries if entry.kind == "pull_request"][
            -_MAX_ITEMS["pull_request"] :
        ]
        yield from filter(None, (*created, *self._runs(entries)))

    def _names(self, sort: str, label: str, entries: Sequence[Entry]) -> Iterator[Claim]:
        """Group the names several to a line. A line has one date, so it covers one day."""
        days: dict[str, list[tuple[int, str]]] = {}
        for entry in entries:
            turn = self._session.turns[entry.turn - 1]
            if entry.value in turn.text and (sort, turn.number) not in self._covered:
                days.setdefault(str(self._session.time_of(turn))[:10], []).append((turn.number, entry.value))
        for quotes in days.values():
            for start in range(0, len(quotes), _NAMES_PER_LINE):
                group = quotes[start : start + _NAMES_PER_LINE]
                names = ", ".join(markup.code(name) for _, name in group)
                if claim := self._checked_line(sort, label, names, group):
                    yield claim

    def _commit_or_pull_request(self, entry: Entry) -> Claim | None:
        if (entry.kind, entry.turn) in self._covered:
            return None
        if entry.kind == "commit":
            shown = f"{markup.code(entry.value)} {quoted(entry.note)}"
            quotes = [(entry.turn, f"{entry.value}] {entry.note}"), (entry.call or entry.turn, "commit")]
            return self._checked_line("commit", "Committed", shown, quotes)
        quotes = [(entry.turn, entry.value), (entry.call or entry.turn, "create")]
        return self._checked_line("pull_request", "Created", markup.escape_inline(entry.value), quotes)

    def _runs(self, entries: Sequence[Entry]) -> Iterator[Claim | None]:
        """The last run of each of the session's most used commands, with its exit status."""
        runs: dict[tuple[str, ...], list[Entry]] = {}
        for entry in (entry for entry in entries if entry.kind == "command" and entry.status is not None):
            for key in {
                command_family(step)
                for step in project_steps(entry.value, self._session.root)
                if is_project_specific(step)
            }:
                runs.setdefault(key, []).append(entry)
        last = {same[-1] for same in sorted(runs.values(), key=len, reverse=True)[: _MAX_ITEMS["ran"]]}
        for entry in sorted(last, key=lambda entry: self._session.order.position(entry.turn)):
            command = fold_space(entry.value)
            if ("ran", entry.turn) in self._covered or len(command) > _QUOTE_CHARACTERS // 2:
                continue
            quotes = [(entry.turn, command)]
            results = (turn for turn in self._session.later(entry.turn) if turn.answers == entry.turn)
            if (result := next(results, None)) and (opening := result.text.strip().partition("\n")[0][:80]):
                quotes.append((result.number, opening))
            # Without the label, `make test` would read as an order.
            shown = f"the command {markup.code(command)}"
            with_status = entry.status and self._checked_line(
                "ran", "Ran", f"{shown} (exit code {entry.status})", quotes
            )
            yield with_status or self._checked_line("ran", "Failed" if entry.status else "Ran", shown, quotes)


def _openings(text: str) -> Iterator[tuple[str, str]]:
    """The start of a message in whole sentences, then a shorter start: each as quoted and as displayed."""
    prose, *rest = _CODE_OR_TABLE.split(text[: _QUOTE_CHARACTERS * 4], maxsplit=1)
    text = fold_space(prose)
    ends = [match.end() for match in _SENTENCE_END.finditer(text, 0, _QUOTE_CHARACTERS)]
    ends = [end for end in ends if not re.search(r"(?:^|\s)\d+\.$", text[:end])]
    longest = (
        text[: ends[-1]] if ends and ends[-1] > _QUOTE_CHARACTERS // 3 else clip(text, _QUOTE_CHARACTERS)
    )
    # Skip a first sentence as short as "Excellent!".
    first = [text[:end] for end in ends if end >= _MIN_CHARACTERS][:1]
    for quote in (text if len(text) <= _QUOTE_CHARACTERS else longest, *first):
        if quote := quote.removesuffix("…").strip():
            more = "" if quote == text and not rest else " …" if quote[-1] in ".!?" else "…"
            yield quote, quote.replace("`", "").replace("**", "") + more
