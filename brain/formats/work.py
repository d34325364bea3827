"""A session's record of work: what its turns show was done, with no guess at what it meant."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from brain.formats.layout import project_short_name
from brain.formats.phrases import MARK
from brain.formats.session import NO_BRANCH, Session, Turn
from brain.formats.times import format_instant
from brain.formats.tool_calls import (
    Call,
    Step,
    calls_of,
    files_changed,
    files_read,
    parse_steps,
    strip_quotes,
)
from brain.text.own_output import without_own_output
from brain.text.words import clip

Kind = Literal["day", "branch", "read", "changed", "command", "error", "commit", "pull_request", "ticket"]

RECORDED = "record"
"""The attribute of a claim that code wrote from the record. Its value says which sort of line it is."""

_PROMPT_CHARACTERS = 240
_COMMAND_CHARACTERS = 600
_ERROR_CHARACTERS = 140
_ERRORS_A_RUN = 5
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
_PLACE = re.compile(r"\S+\.\w+(?::\d+(?::\d+)?:?|\(\d+,\d+\):)\s[\s:-]*")
_LABELLED_ERROR = re.compile(r"\b(?:\w*(?:[Ee]rror|Exception)|ERROR|fatal|panic)(?:\[\w+\]| \w*\d+)?: ")
_KEY = re.compile(r"(?<![\w.-])[A-Z][A-Z0-9]{1,9}-[1-9]\d{0,5}(?![\w]|[.-]\d)")
_KEY_IN_A_BRANCH = re.compile(r"(?:^|/)([A-Za-z]{2,10}-[1-9]\d{1,5})(?=$|[-_/][^\d])")
_ISSUE = re.compile(r"(?i)\b(?:issue|ticket|bug|fix(?:es)?|closes?|resolves?):? (#[1-9]\d{1,5})\b")
_AS_A_TICKET = re.compile(
    r"(?i)(?:\b(?:ticket|issue|task|story|bug|epic|fix(?:es|ing)?|closes?|resolves?|refs?|implement|"
    r"work(?:ing)? on|pick up)[:\s]+|/(?:browse|issues?)/)$"
)
# Standards are spelt as tickets are, and go by a few well-known families.
_STANDARD = re.compile(
    r"(?:UTF|UCS|SHA\d?|MD|CRC|AES|RSA|HMAC|ISO|IEC|IEEE|RFC|PEP|ECMA|CVE|CWE|TLS|HTTP|GPT|BASE|LATIN|CP"
    r"|WINDOWS|X86|[AL]?GPL|BSD|COVID|UTC|GMT)-"
)


class Entry(NamedTuple):
    kind: Kind
    value: str
    turn: int
    """Where it first shows. For a branch, where the session last took it up."""
    time: str | None
    """Of that turn. For a day or a branch, of its last turn."""
    note: str = ""
    """What was asked on a day or branch, a command's stated purpose, or a commit's subject."""
    status: int | None = None
    """A command's exit status, where the log shows that it ended."""
    call: int | None = None
    """For what a tool's result shows, the turn of the call."""


def work_record(session: Session) -> list[Entry]:
    """In the order of the turns. Files are named from the project's root, where they lie under it."""
    if session.kind != "conversation":
        return []
    calls = calls_of(session)
    runs = [(call, project_steps(call.command, session.root, call.folder)) for call in calls if call.command]
    entries = [*_days(session), *_branches(session, runs), *_files(session, calls, runs)]
    for call, steps in runs:
        entries += _of_a_command(session, call, steps)
    # What is left of a name once a part is forgotten names nothing.
    entries = [entry for entry in entries if entry.kind == "command" or MARK not in entry.value]
    return sorted((*entries, *_tickets(session, entries)), key=lambda entry: entry.turn)


def project_path(path: str, project: str | None) -> str:
    """A path from the project's root, which for a remote is the folder of its name. Others stay whole."""
    path = posixpath.normpath(path.replace("\\", "/"))
    if not (project and _ABSOLUTE.match(path)):
        return path
    root = project if _ABSOLUTE.match(project) else f"/{project_short_name(project)}"
    before, found, rest = f"{path}/".partition(f"{root.rstrip('/')}/")
    if not found or (before and root == project):
        return path
    return _WORKTREE.sub("", rest).rstrip("/") or "."


def is_inside(path: str) -> bool:
    """Whether a path that `in_project` gave is the project's."""
    return not (_ABSOLUTE.match(path) or path.partition("/")[0] == "..")


def project_steps(line: str, project: str | None, folder: str = "") -> list[Step]:
    """The commands of a line that ran in the project, and not in some other folder."""
    return [step for step in parse_steps(line, folder) if is_inside(project_path(step.folder, project))]


def first_prompt(turns: Sequence[Turn]) -> Turn | None:
    """The first request among these turns, passing over a bare "hi" or "go on" if there is more.

    An accepted plan or a program's prompt is the request, if the work opens with it.
    """
    if turns and turns[0].role == "agent" and turns[0].live and any(t.role == "assistant" for t in turns):
        return turns[0]
    typed = [turn for turn in turns if turn.role == "user" and turn.live and turn.text.strip()]
    worded = (turn for turn in typed if len(turn.text.split(None, _REQUEST_WORDS)) >= _REQUEST_WORDS)
    return next(worded, typed[0] if typed else None)


def closing_message(turns: Sequence[Turn]) -> Turn | None:
    """The assistant's last message, other than one that only leads into a tool's call."""
    live = [turn for turn in turns if turn.live and turn.text.strip()]
    for turn, after in zip(reversed(live), (None, *reversed(live)), strict=False):
        if turn.role == "assistant" and not (after and after.role == "tool"):
            return turn
    return None


def _spelt(time: datetime | None) -> str | None:
    return format_instant(time) if time else None


def _time(session: Session, number: int) -> str | None:
    return _spelt(session.time_of(session.turns[number - 1]))


def _stretch(session: Session, kind: Kind, value: str, turns: Sequence[Turn]) -> Entry:
    prompt = first_prompt(turns)
    asked = (
        clip(without_own_output(prompt.text)[: _PROMPT_CHARACTERS * 4], _PROMPT_CHARACTERS) if prompt else ""
    )
    return Entry(kind, value, (prompt or turns[0]).number, _time(session, turns[-1].number), asked)


def _days(session: Session) -> Iterator[Entry]:
    days: dict[str, list[Turn]] = {}
    for turn in session.turns:
        if turn.live and (time := session.time_of(turn)):
            days.setdefault(time.date().isoformat(), []).append(turn)
    return (_stretch(session, "day", day, turns) for day, turns in days.items())


def _branches(session: Session, runs: Sequence[tuple[Call, list[Step]]]) -> Iterator[Entry]:
    """What the host logged, and what Git's own output shows."""
    shown = {
        call.result.number: name for call, steps in runs if call.result and (name := _shown(call, steps))
    }
    changes = shown | dict(session.branches)
    branches: dict[str, list[Turn]] = {}
    branch = NO_BRANCH
    for turn in session.turns if changes else ():
        if changes.get(turn.number, branch) != branch:
            branch = changes[turn.number]
            branches[branch] = []
        if turn.live and branch != NO_BRANCH:
            branches[branch].append(turn)
    return (_stretch(session, "branch", name, turns) for name, turns in branches.items() if turns)


def _shown(call: Call, steps: Sequence[Step]) -> str | None:
    git = [step.words[1:] for step in steps if step.program == "git"]
    if not git or any(words[:1] == ("-C",) for words in git) or len(steps) < len(parse_steps(call.command)):
        return None
    if git[0] in _BRANCH_QUERIES and steps[0].program == "git" and call.status == 0:
        name = call.output.strip().partition("\n")[0]
        return name if len(name.split()) == 1 else None
    telling = any(words[:1] and words[0] in ("status", "checkout", "switch", "commit") for words in git)
    found = _ON_BRANCH.findall(call.output) if telling else []
    return "".join(found[-1]) if found else None


def _files(
    session: Session, calls: Sequence[Call], runs: Sequence[tuple[Call, list[Step]]]
) -> Iterator[Entry]:
    read, changed = files_read(calls), files_changed(calls)
    for call, steps in runs:
        for step in steps if call.status == 0 else ():
            if step.program in ("cat", "head", "tail", "nl", "sed"):
                in_place = step.program == "sed" and any(word.startswith("-i") for word in step.words)
                for name in filter(
                    _FILE_NAME.fullmatch, map(strip_quotes, step.words[1:][-1 if in_place else 0 :])
                ):
                    path = posixpath.join(step.folder, name)
                    (changed if in_place else read).setdefault(path, call.turn.number)
    found: tuple[tuple[Kind, dict[str, int]], ...] = (("read", read), ("changed", changed))
    for kind, files in found:
        latest_first = sorted(files.items(), key=lambda item: -item[1])
        for path, turn in {project_path(path, session.root): turn for path, turn in latest_first}.items():
            yield Entry(kind, path, turn, _time(session, turn))


def _of_a_command(session: Session, call: Call, steps: Sequence[Step]) -> Iterator[Entry]:
    number, line = call.turn.number, call.command
    folder = project_path(call.folder, session.root)
    whole = line if folder == "." else f'cd "{folder}" && {line}'
    purpose = clip(call.arguments.get("description", ""), _PROMPT_CHARACTERS)
    yield Entry("command", whole[:_COMMAND_CHARACTERS], number, _time(session, number), purpose, call.status)
    if call.result is None:
        return
    result, time = call.result.number, _time(session, call.result.number)
    if call.status:
        errors = dict.fromkeys(filter(None, map(_error_in, call.output.splitlines())))
        yield from (
            Entry("error", error, result, time, call=number) for error in list(errors)[:_ERRORS_A_RUN]
        )
    # A commit's message is often a here-document, at which the steps end.
    if "commit" in line and all(
        is_inside(project_path(step.folder, session.root)) for step in parse_steps(line)
    ):
        for commit in _COMMIT.finditer(call.output):
            yield Entry("commit", commit["id"], result, time, commit["subject"].strip(), call=number)
    if "create" in line and call.status == 0 and (address := _PULL_REQUEST.search(call.output)):
        yield Entry("pull_request", address[0], result, time, call=number)


def _error_in(line: str) -> str | None:
    """A message that names its place in a file, less that place, or one that calls itself an error."""
    line = line[: _ERROR_CHARACTERS * 4].strip()
    place, label = _PLACE.match(line), _LABELLED_ERROR.search(line[:40])
    message = line[place.end() :] if place else line[label.start() :] if label else ""
    return clip(message, _ERROR_CHARACTERS) if len(message.split()) >= _ERROR_WORDS else None


def _tickets(session: Session, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Ids that a user typed, or that stand in a branch's name or a commit's subject."""
    places = [(entry.turn, entry.note) for entry in entries if entry.kind == "commit"]
    found: dict[str, int] = {}
    for entry in (entry for entry in entries if entry.kind == "branch"):
        for key in _KEY_IN_A_BRANCH.findall(entry.value):
            # `eng-12-login` opens with an id, where `node-20` and `release-2026` only end with a number.
            titled = not entry.value.endswith(key) or key.isupper()
            if titled and not _STANDARD.match(key.upper()):
                found.setdefault(key.upper(), entry.turn)
    if session.project or any(turn.role == "tool" for turn in session.turns):
        places += [(turn.number, turn.text) for turn in session.turns if turn.role == "user" and turn.live]
    for number, text in sorted(places):
        for key in _ids_in(without_own_output(text)):
            found[key] = min(number, found.get(key, number))
    return (Entry("ticket", key, turn, _time(session, turn)) for key, turn in found.items())


def _ids_in(text: str) -> list[str]:
    keys = [match for match in _KEY.finditer(text) if not _STANDARD.match(match[0])]
    pasted = len({match[0] for match in keys}) > _PASTED_IDS
    named = (
        match[0]
        for match in keys
        # One digit is as often a version or a step, so it must be called a ticket, or label the text.
        if (not pasted and match[0][-2] != "-")
        or _AS_A_TICKET.search(text[max(match.start() - 20, 0) : match.start()])
        or (match.start() <= 1 and text[match.end() : match.end() + 1] in (":", "]"))
    )
    return [*named, *_ISSUE.findall(text)]
