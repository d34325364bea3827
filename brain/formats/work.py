"""Extract a session's work record: days, branches, files, commands, errors, commits and tickets.

The record holds only what the turns show. Interpreting it is left to a model.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from brain.formats.layout import project_short_name
from brain.formats.lazy_turns import user_turns
from brain.formats.order import Order
from brain.formats.phrases import MARK
from brain.formats.session import NO_BRANCH, Session, Turn
from brain.formats.times import format_instant
from brain.formats.tool_calls import Call, files_changed, files_read, tool_calls_of
from brain.formats.tool_input import Step, parse_steps, strip_quotes
from brain.text.own_output import without_own_output
from brain.text.words import clip

Kind = Literal["day", "branch", "read", "changed", "command", "error", "commit", "pull_request", "ticket"]

RECORDED = "record"
"""The attribute that marks a claim generated from the work record. Its value is the kind of line."""

_PERIODS = ("day", "branch")
_PROMPT_CHARACTERS = 240
_COMMAND_CHARACTERS = 600
_ERROR_CHARACTERS = 140
_MAX_ERRORS_PER_COMMAND = 5
_ERROR_WORDS = 4
_REQUEST_WORDS = 3
_PASTED_IDS = 4

_ABSOLUTE = re.compile(r"[/~$]|[A-Za-z]:/")
_WORKTREE = re.compile(r"^(?:\.claude/worktrees|\.worktrees)/[^/]+(?:/|$)")
_COMMIT = re.compile(r"^\[(?P<on>[^\]\n]{1,200}) (?P<id>[0-9a-f]{7,40})\] (?P<subject>.+)", re.MULTILINE)
_PULL_REQUEST = re.compile(r"^https://\S+/(?:pull|pulls|pull-requests|merge_requests)/\d+$", re.MULTILINE)
_ON_BRANCH = re.compile(
    r"^(?:On branch (\S+)$|(?:Switched to(?: a new| and reset)? branch|Already on) '(\S+)'$"
    r"|## (\S+?)\.\.\.\S|\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,40}\] )",
    re.MULTILINE,
)
_BRANCH_QUERIES = (("branch", "--show-current"), ("rev-parse", "--abbrev-ref", "HEAD"))
_FILE_NAME = re.compile(r"(?!-)[\w~./@+-]*\.[A-Za-z]\w*")
_FILE_LOCATION = re.compile(r"\S+\.\w+(?::\d+(?::\d+)?:?|\(\d+,\d+\):)\s[\s:-]*")
_LABELLED_ERROR = re.compile(r"\b(?:\w*(?:[Ee]rror|Exception)|ERROR|fatal|panic)(?:\[\w+\]| \w*\d+)?: ")
_TICKET_ID = re.compile(r"(?<![\w.-])[A-Z][A-Z0-9]{1,9}-[1-9]\d{0,5}(?![\w]|[.-]\d)")
_TICKET_IN_BRANCH = re.compile(r"(?:^|/)([A-Za-z]{2,10}-[1-9]\d{1,5})(?=$|[-_/][^\d])")
_ISSUE = re.compile(r"(?i)\b(?:issue|ticket|bug|fix(?:es)?|closes?|resolves?):? (#[1-9]\d{1,5})\b")
_TICKET_CUE = re.compile(
    r"(?i)(?:\b(?:ticket|issue|task|story|bug|epic|fix(?:es|ing)?|closes?|resolves?|refs?|implement|"
    r"work(?:ing)? on|pick up)[:\s]+|/(?:browse|issues?)/)$"
)
# Names of standards, such as UTF-8, look like ticket ids.
_STANDARD = re.compile(
    r"(?:UTF|UCS|SHA\d?|MD|CRC|AES|RSA|HMAC|ISO|IEC|IEEE|RFC|PEP|ECMA|CVE|CWE|TLS|HTTP|GPT|BASE|LATIN|CP"
    r"|WINDOWS|X86|[AL]?GPL|BSD|COVID|UTC|GMT)-"
)


class Entry(NamedTuple):
    kind: Kind
    value: str
    turn: int
    """The turn where it first appears. For a branch, the turn where the session last switched to it."""
    time: str | None
    """The time of that turn. For a day or a branch, the time of its last turn."""
    note: str = ""
    """The first request of a day or branch, a command's description, or a commit's subject."""
    status: int | None = None
    """A command's exit status, if the log shows that it ended."""
    call: int | None = None
    """For an entry taken from a tool result, the turn number of the call."""


class WorkRecord(NamedTuple):
    entries: list[Entry]
    """In the order of their turns. Files inside the project are relative to its root."""
    branch: str = NO_BRANCH
    """The branch at the session's end."""


def work_record(session: Session) -> list[Entry]:
    return whole_record(session).entries


def whole_record(session: Session) -> WorkRecord:
    if session.kind != "conversation":
        return WorkRecord([])
    return _record(session, WorkRecord([]), session.in_order(), tool_calls_of(session))


def extended_record(record: WorkRecord, old: Session, new: Session) -> WorkRecord | None:
    """The record of `new`, which has `old`'s turns and more, from `old`'s. None if all turns must be read."""
    count = len(old.turns)
    added = new.turns[count:]
    # A call that was answered only now is read again, with all that came after it.
    first = min([count + 1, *(turn.answers for turn in added if turn.answers)])
    turns = new.turns[first - 1 :]
    answers = [turn.answers for turn in turns if turn.role == "tool" and turn.part != "call"]
    branches = tuple(change for change in new.branches if change[0] <= count)
    if (
        (old.kind, old.root, old.started, old.order, old.branches)
        != ("conversation", new.root, new.started, new.order, branches)
        or new.kind != old.kind
        or sum(map(len, new.order.runs)) >= first
        or None in answers
        or len(set(answers)) < len(answers)
    ):
        return None
    periods = {(entry.kind, entry.value): entry for entry in record.entries if entry.kind in _PERIODS}
    continued = {("branch", record.branch), *(("day", new.day_of(turn)) for turn in added)}
    openings = {key: _opening(old, entry) for key, entry in periods.items() if key in continued}
    if not all(openings.values()):
        return None
    kept = [entry for entry in record.entries if entry.kind in _PERIODS or (entry.call or entry.turn) < first]
    calls = tool_calls_of(replace(new, turns=turns, order=Order()))
    return _record(new, record._replace(entries=kept), added, calls, lambda *key: openings.get(key, []))


def _opening(session: Session, period: Entry) -> list[Turn]:
    """Two turns that stand for all of a period's in `first_prompt`. Empty if it has no reply yet."""
    for turn in session.later(period.turn):
        if (
            turn.role == "assistant"
            and turn.live
            and (period.kind != "day" or session.day_of(turn) == period.value)
        ):
            return [session.turns[period.turn - 1], turn]
    return []


def _record(
    session: Session,
    earlier: WorkRecord,
    turns: Sequence[Turn],
    calls: Sequence[Call],
    opening: Callable[[Kind, str], list[Turn]] = lambda kind, value: [],
) -> WorkRecord:
    """Add these turns and calls to the record of the earlier ones."""

    def kept(*kinds: Kind) -> list[Entry]:
        return [entry for entry in earlier.entries if entry.kind in kinds]

    def periods(kind: Kind, added: dict[str, list[Turn]], restarted: Sequence[str] = ()) -> Iterator[Entry]:
        yield from (entry for entry in kept(kind) if not (added.get(entry.value) or entry.value in restarted))
        for value, own in added.items():
            if own:
                yield _period_entry(
                    session, kind, value, own if value in restarted else opening(kind, value) + own
                )

    def position(entry: Entry) -> int:
        return session.order.position(entry.turn)

    runs = [(call, project_steps(call.command, session.root, call.folder)) for call in calls if call.command]
    branches, switches = _branches(session, turns, runs, earlier.branch)
    entries = [
        *periods("day", _days(session, turns)),
        *periods("branch", branches, switches),
        *_files(session, calls, runs, kept("read", "changed")),
        *kept("command", "error", "commit", "pull_request"),
    ]
    for call, steps in runs:
        entries += _command_entries(session, call, steps)
    # A name with a forgotten part no longer identifies anything.
    entries = sorted(
        (entry for entry in entries if entry.kind == "command" or MARK not in entry.value), key=position
    )
    return WorkRecord(
        sorted((*entries, *_tickets(session, entries)), key=position), (earlier.branch, *switches)[-1]
    )


def project_path(path: str, project: str | None) -> str:
    """Make a path relative to the project's root, or return it whole if it lies outside.

    For a project named by its remote, the root is the folder with the repository's name.
    """
    path = posixpath.normpath(path.replace("\\", "/"))
    if not (project and _ABSOLUTE.match(path)):
        return path
    root = project if _ABSOLUTE.match(project) else f"/{project_short_name(project)}"
    before, matched, rest = f"{path}/".partition(f"{root.rstrip('/')}/")
    if not matched or (before and root == project):
        return path
    return _WORKTREE.sub("", rest).rstrip("/") or "."


def is_inside(path: str) -> bool:
    """Whether a path returned by `project_path` is inside the project."""
    return not (_ABSOLUTE.match(path) or path.partition("/")[0] == "..")


def project_steps(line: str, project: str | None, folder: str = "") -> list[Step]:
    """The commands of a shell line that ran inside the project."""
    return [step for step in parse_steps(line, folder) if is_inside(project_path(step.folder, project))]


def first_prompt(turns: Sequence[Turn]) -> Turn | None:
    """The first request among these turns, skipping a bare "hi" or "go on" if a longer one follows.

    If the turns open with an accepted plan or a program's prompt, that is the request.
    """
    if turns and turns[0].role == "agent" and turns[0].live and any(t.role == "assistant" for t in turns):
        return turns[0]
    typed = [turn for turn in turns if turn.role == "user" and turn.live and turn.text.strip()]
    substantial = (turn for turn in typed if len(turn.text.split(None, _REQUEST_WORDS)) >= _REQUEST_WORDS)
    return next(substantial, typed[0] if typed else None)


def closing_message(turns: Sequence[Turn]) -> Turn | None:
    """The assistant's last message that is not just the lead-in to a tool call."""
    live = [turn for turn in turns if turn.live and turn.text.strip()]
    for turn, after in zip(reversed(live), (None, *reversed(live)), strict=False):
        if turn.role == "assistant" and not (after and after.role == "tool"):
            return turn
    return None


def _format_time(time: datetime | None) -> str | None:
    return format_instant(time) if time else None


def _time(session: Session, number: int) -> str | None:
    return _format_time(session.time_of(session.turns[number - 1]))


def _period_entry(session: Session, kind: Kind, value: str, turns: Sequence[Turn]) -> Entry:
    prompt = first_prompt(turns)
    asked = (
        clip(without_own_output(prompt.text)[: _PROMPT_CHARACTERS * 4], _PROMPT_CHARACTERS) if prompt else ""
    )
    return Entry(kind, value, (prompt or turns[0]).number, _time(session, turns[-1].number), asked)


def _days(session: Session, turns: Sequence[Turn]) -> dict[str, list[Turn]]:
    days: dict[str, list[Turn]] = {}
    for turn in turns:
        if turn.live and (day := session.day_of(turn)):
            days.setdefault(day, []).append(turn)
    return days


def _branches(
    session: Session, turns: Sequence[Turn], runs: Sequence[tuple[Call, list[Step]]], branch: str
) -> tuple[dict[str, list[Turn]], list[str]]:
    """Each branch's turns since the last switch to it, and the switches, as the host or Git shows them."""
    shown = {
        call.result.number: name
        for call, steps in runs
        if call.result and (name := _branch_in_output(call, steps))
    }
    changes = shown | dict(session.branches)
    branches: dict[str, list[Turn]] = {branch: []}
    switches = []
    for turn in turns:
        if changes.get(turn.number, branch) != branch:
            branch = changes[turn.number]
            branches[branch] = []
            switches.append(branch)
        if turn.live and branch != NO_BRANCH:
            branches[branch].append(turn)
    return branches, switches


def _branch_in_output(call: Call, steps: Sequence[Step]) -> str | None:
    git = [step.words[1:] for step in steps if step.program == "git"]
    if not git or any(words[:1] == ("-C",) for words in git) or len(steps) < len(parse_steps(call.command)):
        return None
    if git[0] in _BRANCH_QUERIES and steps[0].program == "git" and call.status == 0:
        name = call.output.strip().partition("\n")[0]
        return name if len(name.split()) == 1 else None
    prints_branch = any(words[:1] and words[0] in ("status", "checkout", "switch", "commit") for words in git)
    matches = _ON_BRANCH.findall(call.output) if prints_branch else []
    return "".join(matches[-1]) if matches else None


def _files(
    session: Session, calls: Sequence[Call], runs: Sequence[tuple[Call, list[Step]]], earlier: Sequence[Entry]
) -> Iterator[Entry]:
    read, changed = list(files_read(calls).items()), list(files_changed(calls).items())
    for call, steps in runs:
        for step in steps if call.status == 0 else ():
            if step.program in ("cat", "head", "tail", "nl", "sed"):
                in_place = step.program == "sed" and any(word.startswith("-i") for word in step.words)
                for name in filter(
                    _FILE_NAME.fullmatch, map(strip_quotes, step.words[1:][-1 if in_place else 0 :])
                ):
                    path = posixpath.join(step.folder, name)
                    (changed if in_place else read).append((path, call.turn.number))
    by_kind: tuple[tuple[Kind, list[tuple[str, int]]], ...] = (("read", read), ("changed", changed))
    for kind, files in by_kind:
        first = {entry.value: entry for entry in earlier if entry.kind == kind}
        for written, turn in sorted(files, key=lambda item: session.order.position(item[1])):
            if (path := project_path(written, session.root)) not in first:
                first[path] = Entry(kind, path, turn, _time(session, turn))
        yield from first.values()


def _command_entries(session: Session, call: Call, steps: Sequence[Step]) -> Iterator[Entry]:
    number, line = call.turn.number, call.command
    folder = project_path(call.folder, session.root)
    whole = line if folder == "." else f'cd "{folder}" && {line}'
    purpose = clip(call.arguments.get("description", ""), _PROMPT_CHARACTERS)
    yield Entry("command", whole[:_COMMAND_CHARACTERS], number, _time(session, number), purpose, call.status)
    if call.result is None:
        return
    result, time = call.result.number, _time(session, call.result.number)
    if call.status:
        errors = dict.fromkeys(filter(None, map(_error_message, call.output.splitlines())))
        yield from (
            Entry("error", error, result, time, call=number)
            for error in list(errors)[:_MAX_ERRORS_PER_COMMAND]
        )
    # A commit message is often a here-document, where `parse_steps` stops.
    if "commit" in line and all(
        is_inside(project_path(step.folder, session.root)) for step in parse_steps(line)
    ):
        for commit in _COMMIT.finditer(call.output):
            yield Entry("commit", commit["id"], result, time, commit["subject"].strip(), call=number)
    if "create" in line and call.status == 0 and (address := _PULL_REQUEST.search(call.output)):
        yield Entry("pull_request", address[0], result, time, call=number)


def _error_message(line: str) -> str | None:
    """The error on a line that starts with a file location (which is dropped) or has an error label."""
    line = line[: _ERROR_CHARACTERS * 4].strip()
    location, label = _FILE_LOCATION.match(line), _LABELLED_ERROR.search(line[:40])
    message = line[location.end() :] if location else line[label.start() :] if label else ""
    return clip(message, _ERROR_CHARACTERS) if len(message.split()) >= _ERROR_WORDS else None


def _tickets(session: Session, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Ticket ids that a user typed, or that appear in a branch name or commit subject."""
    texts = [(entry.turn, entry.note) for entry in entries if entry.kind == "commit"]
    first_turns: dict[str, int] = {}
    for entry in (entry for entry in entries if entry.kind == "branch"):
        for key in _TICKET_IN_BRANCH.findall(entry.value):
            # `eng-12-login` starts with an id, whereas `node-20` and `release-2026` only end in a number.
            titled = not entry.value.endswith(key) or key.isupper()
            if titled and not _STANDARD.match(key.upper()):
                first_turns.setdefault(key.upper(), entry.turn)
    if session.project or any(turn.role == "tool" for turn in session.turns):
        texts += [(turn.number, turn.text) for turn in user_turns(session)]
    for number, text in sorted(texts, key=lambda item: (session.order.position(item[0]), item[1])):
        for key in _ticket_ids(without_own_output(text)):
            first_turns[key] = min(number, first_turns.get(key, number), key=session.order.position)
    return (Entry("ticket", key, turn, _time(session, turn)) for key, turn in first_turns.items())


def _ticket_ids(text: str) -> list[str]:
    keys = [match for match in _TICKET_ID.finditer(text) if not _STANDARD.match(match[0])]
    pasted = len({match[0] for match in keys}) > _PASTED_IDS
    tickets = (
        match[0]
        for match in keys
        # An id with one digit is often a version or a step, so it needs a cue word or must head the text.
        if (not pasted and match[0][-2] != "-")
        or _TICKET_CUE.search(text[max(match.start() - 20, 0) : match.start()])
        or (match.start() <= 1 and text[match.end() : match.end() + 1] in (":", "]"))
    )
    return [*tickets, *_ISSUE.findall(text)]
