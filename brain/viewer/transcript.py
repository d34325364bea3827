"""Arranges a session for reading: its dialogue, with everything between two messages in one fold."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from markupsafe import Markup

from brain.formats.claim import Citation
from brain.formats.session import DIALOGUE_ROLES, DOCUMENT, Session, Turn
from brain.formats.tool_calls import Call, tool_calls_of
from brain.formats.tool_input import PATCHED, PATH_ARGUMENTS
from brain.formats.work import project_path
from brain.text.words import clip
from brain.viewer import turn_html
from brain.viewer.marks import quote_marks, retraction_marks
from brain.viewer.site import Site
from brain.wiki import claims
from brain.wiki.claims import StoredClaim

_LINE_CHARACTERS = 120
_SUBJECTS_PER_TOOL = 3


@dataclass(frozen=True, slots=True)
class ShownTurn:
    turn: Turn
    html: Markup
    citing: list[StoredClaim]


@dataclass(frozen=True, slots=True)
class Message:
    shown: ShownTurn
    continues: bool
    """Whether the previous message had the same speaker and day, so that this one needs no heading."""


@dataclass(frozen=True, slots=True)
class Step:
    """A tool call with its result, or one turn of another kind that is not dialogue."""

    label: str
    subject: str
    """What it was about: a command, a file or the turn's first words."""
    turns: list[ShownTurn]
    failed: bool = False
    folder: str = ""
    """If the subject is a file's name: the folder that it is in."""

    @property
    def cited(self) -> bool:
        return any(shown.citing for shown in self.turns)


@dataclass(frozen=True, slots=True)
class Run:
    steps: list[Step]

    @property
    def outline(self) -> list[tuple[str, str]]:
        """Each label once, with the first few of its subjects."""
        subjects: dict[str, dict[str, None]] = defaultdict(dict)
        for step in self.steps:
            subjects[step.label][step.subject] = None
        return [
            (label, clip(", ".join(list(filter(None, names))[:_SUBJECTS_PER_TOOL]), _LINE_CHARACTERS))
            for label, names in subjects.items()
        ]


def arrange(site: Site, path: str, session: Session) -> Iterator[Message | Run | int]:
    """Yield messages and runs in the order said, and a count for each stretch of hidden turns."""
    cited: dict[int, list[tuple[StoredClaim, Citation]]] = defaultdict(list)
    for stored in claims.citing(site.tree, path):
        for citation in stored.claim.citations:
            if citation.path == path:
                cited[citation.turn].append((stored, citation))

    def show(turn: Turn) -> ShownTurn:
        pairs = cited[turn.number]
        html = _html(site, path, session, turn, [citation for _, citation in pairs])
        return ShownTurn(turn, html, list({stored.id: stored for stored, _ in pairs}.values()))

    def sort_of(turn: Turn) -> str:
        if not site.shows_turn(path, turn.number):
            return "hidden"
        return "message" if turn.live and turn.role in DIALOGUE_ROLES else "step"

    calls = {call.turn.number: call for call in tool_calls_of(session)}
    last_heading = None
    for sort, group in groupby(session.in_order(), sort_of):
        turns = list(group)
        if sort == "hidden":
            last_heading = None
            yield len(turns)
        elif sort == "step":
            yield Run(list(_steps(session, calls, list(map(show, turns)))))
        for turn in turns if sort == "message" else ():
            heading = (turn.role, turn.speaker, turn.time and turn.time.date())
            yield Message(show(turn), heading == last_heading and turn.role == "assistant")
            last_heading = heading


def _html(site: Site, path: str, session: Session, turn: Turn, citations: list[Citation]) -> Markup:
    text = turn.text
    marks = [*quote_marks(text, citations), *retraction_marks(text, site.retracted_spans(path, turn))]
    if not (turn.live and turn.role in DIALOGUE_ROLES):
        return turn_html.plain(text, marks)
    if turn.role == "assistant" or session.kind == DOCUMENT:
        return turn_html.markdown(text, marks, turn_html.REPLY)
    if turn.role == "agent":
        return turn_html.markdown(text, marks, turn_html.PASTE)
    return turn_html.plain(text, marks, fold=True)


def _steps(session: Session, calls: dict[int, Call], turns: Sequence[ShownTurn]) -> Iterator[Step]:
    """A result joins its call only within one run, so no step tells of a hidden turn."""
    waiting = {shown.turn.number: shown for shown in turns}
    for shown in turns:
        turn = shown.turn
        if waiting.pop(turn.number, None) is None:
            continue
        if not turn.live:
            yield Step("forgotten" if turn.forgotten else "withdrawn", "", [shown])
        elif call := calls.get(turn.number):
            result = waiting.pop(call.result.number, None) if call.result else None
            failed = bool(result and (result.turn.part == "error" or (call.command and call.status)))
            step = Step(call.tool or "tool", "", [shown, *filter(None, [result])], failed)
            yield _with_subject(step, call, session.root)
        else:
            label = " ".join(filter(None, (turn.speaker or turn.role, turn.part)))
            yield Step(label, _line(turn.text), [shown], turn.part == "error")


def _with_subject(step: Step, call: Call, root: str | None) -> Step:
    if call.command:
        return replace(step, subject=_line(call.command))
    arguments = call.arguments
    paths = [arguments[name] for name in PATH_ARGUMENTS if name in arguments]
    # A search has a path too, but its pattern says more.
    if (paths := paths or PATCHED.findall(call.turn.text)) and "pattern" not in arguments:
        folder, name = posixpath.split(project_path(paths[0].strip(), root))
        return replace(step, subject=_line(name), folder=_line(folder))
    text = arguments.get("pattern") or next(iter(arguments.values()), call.turn.text)
    # A list or an object, such as a to-do list, has no telling first line.
    return step if text.lstrip().startswith(("[{", '{"', "- ")) else replace(step, subject=_line(text))


def _line(text: str) -> str:
    return clip(text[: _LINE_CHARACTERS * 4], _LINE_CHARACTERS)
