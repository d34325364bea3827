"""The inbox on a terminal: one group on the screen, and one key for each decision."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from brain.cli import inbox_text
from brain.cli.keyboard import line_editing, read_key, terminal_mode
from brain.cli.output import printable, say
from brain.errors import BrainError
from brain.formats.session import DIALOGUE_ROLES
from brain.operations import Operations
from brain.ops.inbox.deciding import StaleError
from brain.ops.workspace import Workspace
from brain.results import InboxGroup, InboxItem

_CLAIM_KEYS = "k keep  r reword  d drop  p pin  s promote to all projects"
_KEYS = (
    "K keep this group  A keep all the rest  space select  a select group  * all",
    "↑↓ item  ←→ group  o open its turn  u undo  q quit",
)
_ACTIONS = {"k": "keep", "d": "drop", "p": "pin", "s": "promote", "t": "reopen"}
_MIN_LIST_ROWS = 3
_DETAIL_ROWS = 9


def review(workspace: Workspace) -> None:
    screen = _Review(workspace)
    if screen.inbox.waiting:
        with (
            screen.console.screen(),
            terminal_mode(by_line=False),
            contextlib.suppress(EOFError, KeyboardInterrupt),
        ):
            screen.run()
    say(*(summary for _, summary in screen.done), inbox_text.heading(screen.inbox))
    if screen.done:
        say("Each was one commit, which `brain undo` reverts.")


class _Review:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.memory = workspace, Operations(workspace)
        self.console = Console(highlight=False)
        self.inbox = self.memory.inbox(limit=0)
        self.through = self.inbox.commit
        """The commit of the listing on screen, so that no key decides on a change that it does not show."""
        self.items: Sequence[InboxItem] = ()
        self.position = self.row = 0
        self.selected: set[str] = set()
        self.done: list[tuple[str, str]] = []
        """The commit and the summary of each decision."""
        self.message = inbox_text.routine_line(self.inbox)

    @property
    def group(self) -> InboxGroup:
        return self.inbox.groups[self.position]

    def run(self) -> None:
        self._load(self.group.name)
        while True:
            self._draw()
            key, self.message = read_key(), ""
            if key == "q":
                return
            try:
                self._handle(key)
            except BrainError as error:
                self.message = str(error)
                if isinstance(error, StaleError):
                    self._load(self.group.name, self.items[self.row].id)

    def _handle(self, key: str) -> None:
        if key == "u":
            self._undo()
        elif not self.items:
            return
        elif key in ("up", "down"):
            self._move(1 if key == "down" else -1)
        elif key in ("left", "right", "\t"):
            self._open(self.position + (-1 if key == "left" else 1))
        elif key == " ":
            self.selected ^= {self.items[self.row].id}
            self._move(1)
        elif key in ("a", "*"):
            ids = set(self.group.ids if key == "a" else self._all_ids())
            self.selected = self.selected - ids if ids <= self.selected else self.selected | ids
        elif key == "K":
            self._decide("keep", self.group.ids, always_ask=False)
        elif key == "A":
            self._decide("keep", (), always_ask=True, all=True)
        elif key in _ACTIONS:
            chosen = [item_id for item_id in self._all_ids() if item_id in self.selected]
            self._decide(_ACTIONS[key], chosen or [self.items[self.row].id], always_ask=False)
        elif key == "r":
            self._reword(self.items[self.row])
        elif key in ("o", "\n"):
            self._read_turn(self.items[self.row])

    def _all_ids(self) -> list[str]:
        return [item_id for group in self.inbox.groups for item_id in group.ids]

    def _move(self, step: int) -> None:
        if 0 <= self.row + step < len(self.items):
            self.row += step
        elif 0 <= self.position + step < len(self.inbox.groups):
            self._open(self.position + step)
            self.row = 0 if step > 0 else len(self.items) - 1

    def _open(self, position: int) -> None:
        self.row = 0
        self._load(self.inbox.groups[position % len(self.inbox.groups)].name)

    def _load(self, name: str | None, item_id: str | None = None) -> None:
        """Show the group of that item or name or, if it is now empty, the one that took its place."""
        self.inbox = self.memory.inbox(limit=0)
        groups = self.inbox.groups
        found = [n for n, group in enumerate(groups) if item_id in group.ids]
        found += [n for n, group in enumerate(groups) if group.name == name]
        self.position = found[0] if found else min(self.position, len(groups) - 1)
        listed = self.memory.inbox(group=self.group.name) if groups else self.inbox
        self.items = listed.items
        self.selected &= set(self._all_ids())
        rows = [n for n, item in enumerate(self.items) if item.id == item_id]
        self.row = rows[0] if rows else min(self.row, len(self.items) - 1) if found else 0
        self.through = self.inbox.commit

    def _read_turn(self, item: InboxItem) -> None:
        """Show the whole turn of the item's first quote, between the messages before and after it."""
        quote = item.evidence[0] if item.evidence else None
        with self.workspace.tree() as tree:
            session, owner = tree.session(quote.path) if quote else None, tree.policy.owner
        if not (quote and session):
            self.message = "It has no turn to open."
            return
        before, after = (
            next((turn for turn in turns if turn.live and turn.role in DIALOGUE_ROLES), None)
            for turns in (session.earlier(quote.turn), session.later(quote.turn))
        )
        lines, top = list[Text](), 0
        for turn in filter(None, (before, session.turn(quote.turn), after)):
            speaker = turn.speaker or (turn.role == "user" and owner) or turn.role
            text = Text("\n").join(map(_text, turn.text.split("\n")))
            lines.append(_text(f"{speaker}, turn {turn.number}", "cyan"))
            if turn.number == quote.turn:
                found = re.search(r"\s+".join(map(re.escape, quote.quote.split())), text.plain)
                start, end = found.span() if found else (0, 0)
                text.stylize("reverse", start, end)
                top = len(lines) + len(self._wrap([text[:start]])) - self.console.height // 3
            lines += [*self._wrap([text]), Text()]
        head = self._wrap([_text(inbox_text.title(item), "bold"), _text("─" * self.console.width, "dim")])
        room = max(1, self.console.height - len(head) - 1)
        steps = {"up": -1, "down": 1, "left": -room, "right": room, " ": room}
        while True:
            top = max(0, min(top, len(lines) - room))
            self._paint(
                [*head, *lines[top : top + room]], [_text("↑↓ line  ←→ page  any other key: back", "dim")]
            )
            if (key := read_key()) not in steps:
                return
            top += steps[key]

    # Decisions

    def _decide(self, action: str, ids: Sequence[str], *, always_ask: bool, **options: Any) -> None:
        if action != "keep" or always_ask:
            plan = self.memory.decide(action, *ids, through=self.through, dry_run=True, **options)
            if always_ask or len(ids) > 1 or inbox_text.needs_consent(plan):
                choices = (
                    "y yes  w yes, and say why  e it was true, and has ended" if action == "drop" else "y yes"
                )
                if options.get("ended"):
                    choices = "y yes, it has ended"
                self._show([*map(_text, inbox_text.decision_lines(plan))], f"{choices}  n no")
                key = read_key()
                if key == "e" and action == "drop" and not options:
                    return self._decide(action, ids, always_ask=False, ended=True)
                if key == "w" and action == "drop" and not options:
                    options["reason"] = self._ask("Why? Dream is told, so that it does better.", "")
                if key != "y" and options.get("reason") is None:
                    self.message = "Nothing changed."
                    return None
        result = self.memory.decide(action, *ids, through=self.through, **options)
        self.message = inbox_text.summary(result)
        if result.commit:
            self.done.append((result.commit, self.message))
        return self._load(self.group.name)

    def _reword(self, item: InboxItem) -> None:
        if "reword" not in item.actions:
            self.message = "Only a current claim can be reworded."
        elif (
            text := self._ask("Edit the claim, then press Enter.", item.wording or "")
        ) and text != item.wording:
            self._decide("reword", [item.id], always_ask=False, text=text)
        else:
            self.message = "Nothing changed."

    def _undo(self) -> None:
        if not self.done:
            self.message = "There is nothing to undo from this review."
            return
        before = set(self._all_ids())
        self.memory.undo(self.done[-1][0])
        self.message = f"Undone: {self.done.pop()[1]}"
        ids = (item_id for group in self.memory.inbox(limit=0).groups for item_id in group.ids)
        self._load(None, next((item_id for item_id in ids if item_id not in before), None))

    def _ask(self, question: str, start: str) -> str | None:
        """A line that the user types, starting from `start`. None if they cancel."""
        self.console.clear()
        for line in (
            *self._detail(self.items[self.row]),
            Text(),
            _text(f"{question} Ctrl-C cancels.", "bold"),
        ):
            self.console.print(line)
        self.console.show_cursor(True)
        try:
            with line_editing(printable(start)):
                return input("> ").strip()
        except (KeyboardInterrupt, EOFError):
            return None
        finally:
            self.console.show_cursor(False)

    # Drawing

    def _draw(self) -> None:
        if not self.items:
            self._show([_text("The inbox is empty."), _text(self.message)], "u undo  q quit")
            return
        width, height = self.console.size
        keys = (_keys_for(self.items[self.row]), *_KEYS)
        footer = [*self._wrap([_text(self.message, "yellow")])[:3], *(_text(line, "dim") for line in keys)]
        detail = self._wrap(self._detail(self.items[self.row]))
        room = height - len(footer) - 3
        rows = min(len(self.items), max(_MIN_LIST_ROWS, min(room - _DETAIL_ROWS, room - len(detail))))
        first = max(0, min(self.row - rows // 2, len(self.items) - rows))
        head = f"{self.group.title}: {self.row + 1} of {len(self.items):,}"
        state = f"group {self.position + 1} of {len(self.inbox.groups)}, {self.inbox.waiting:,} left"
        state += f", {len(self.selected):,} selected" if self.selected else ""
        lines = [Text.assemble(_text(head, "bold"), _text(f"  ({state})", "dim")), Text()]
        for row, item in enumerate(self.items[first : first + rows], first):
            marks = (">" if row == self.row else " ") + ("*" if item.id in self.selected else " ")
            lines.append(_text(marks + inbox_text.title(item), "reverse" if row == self.row else ""))
        lines += [_text("─" * width, "dim"), *detail[: max(0, room - rows)]]
        self._paint(lines, footer)

    def _detail(self, item: InboxItem) -> list[Text]:
        lines = [Text.assemble(_text(inbox_text.title(item), "bold"), _text(f"  {item.id}", "dim"))]
        quotes = [
            Text.assemble(
                _text(f"{source}: ", "cyan"), _text(before, "dim"), _text(quote), _text(after, "dim")
            )
            for source, before, quote, after in map(inbox_text.quote_parts, item.evidence)
        ]
        return [*lines, *quotes[:1], *map(_text, inbox_text.details(item, whole=False)), *quotes[1:]]

    def _show(self, lines: list[Text], keys: str) -> None:
        """Lines that do not fit are counted, so that no one takes part of a list for all of it."""
        wrapped, room = self._wrap(lines), self.console.height - 2
        if len(wrapped) > room:
            wrapped = lines if len(lines) <= room else [*lines[: room - 1], _text("… and more", "bold")]
        self._paint(wrapped, [_text(keys, "bold")])

    def _wrap(self, lines: list[Text]) -> list[Text]:
        return [part for line in lines for part in line.wrap(self.console, self.console.width)]

    def _paint(self, lines: list[Text], footer: list[Text]) -> None:
        gap = [Text()] * max(0, self.console.height - len(lines) - len(footer))
        with self.console:
            self.console.clear()
            screen = Text("\n").join([*lines, *gap, *footer])
            self.console.print(screen, no_wrap=True, overflow="ellipsis", end="")


def _keys_for(item: InboxItem) -> str:
    if "reword" in item.actions:
        return _CLAIM_KEYS
    if not item.claim:
        return "k dismiss"
    if "reopen" in item.actions:
        return "k keep it closed  t still true  d never true"
    return "k keep it closed  d never true"


def _text(words: str, style: str = "") -> Text:
    """Stored text as it is: never markup, and without the characters that drive a terminal."""
    return Text(printable(words).replace("\n", " ").replace("\t", " "), style=style)
