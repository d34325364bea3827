"""Which of a session's statements a person made themselves, and meant.

This goes by structure. People type short turns; they paste long ones, and set off what is not theirs with a
line break, a colon or quotation marks. What an assistant says back in the first person was a draft.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from brain.formats.session import DOCUMENT, INSTRUCTIONS, JOURNAL, Session, Turn
from brain.statements.grammar import Statement, parse_statements
from brain.text.english import content_roots
from brain.text.own_output import without_own_output
from brain.text.words import fold_space, words

_LONGEST_TYPED = 500
_LONGEST_ENTRY = 300
_MOST_ENTRIES = 60
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\.[ge]\.)\s+")
_SET_OFF = re.compile(r"""(?<![Rr]emember):(?:\s|$)|["“”<>{}\[\]|]|```|(?<!\w)['‘]\w""")
_CODE_OR_TITLE = re.compile(r"""`[^`]+`|(?<= )(["'])[A-Z][\w ]{1,40}\1""")
_CAPTION = re.compile(r" \[\w+: [^\]]*\]$")
# A turn that gives the assistant or the user a part to play, or asks for words that someone else will say.
_CASTS = re.compile(
    r"\b(?:you(?: are|['’]re| will be|['’]ll be)(?: now)? (?:an?|my|the)|act(?:ing)? (?:as|like)|pretend"
    r"|role[- ]?play\w*|let['’]?s (?:play|say)|I(?: will|['’]ll) (?:be|play|give|send|paste))\b"
    r"|(?:^|[.!?] |please |you |me )(?:imagine|suppose|(?:re)?write|draft|translate|proofread|rephrase)\b",
    re.IGNORECASE | re.MULTILINE,
)
_ABOUT_A_TEXT = re.compile(r"\b(?:this|these|following|below|above)\b", re.IGNORECASE)
_BULLET = re.compile(r"(?:[-*+]|\d+[.)]) +")


@dataclass(frozen=True, slots=True)
class TypedStatement:
    turn: Turn
    statement: Statement


def typed_statements(session: Session) -> list[TypedStatement]:
    if session.kind == DOCUMENT and session.source == INSTRUCTIONS:
        # A project's file may be anyone's, and its host reads it anyway.
        return [] if session.project else list(_entries(session))[:_MOST_ENTRIES]
    if session.kind == "conversation" or (session.kind == DOCUMENT and session.source == JOURNAL):
        return list(_typed(session))
    return []


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(fold_space(text))


def _typed(session: Session) -> Iterator[TypedStatement]:
    spoken = [turn for turn in session.turns if turn.live and turn.role in ("user", "assistant")]
    chat = not session.project and any(turn.role == "assistant" for turn in spoken)
    # A chat that opens at length was set up by a template or a document, or has lost its start.
    if chat and len(without_own_output(spoken[0].text)) > _LONGEST_TYPED:
        return
    for index, turn in enumerate(spoken):
        if turn.role != "user":
            continue
        text = _CAPTION.sub("", without_own_output(turn.text)).strip()
        if chat and _CASTS.search(text):
            return
        before, after = (
            " ".join(other.text for other in near if other.role == "assistant")
            for near in (spoken[max(index - 1, 0) : index], spoken[index + 1 : index + 2])
        )
        announced = any(
            other.text.rstrip().endswith(":")
            for other in spoken[max(index - 2, 0) : index]
            if other.role == "user"
        )
        for statement in () if announced else _own(text, headed=session.kind == DOCUMENT):
            if (
                _fits(statement, session)
                and not _answers(statement, before)
                and not _is_echoed(statement, after)
            ):
                yield TypedStatement(turn, statement)


def _own(text: str, *, headed: bool) -> list[Statement]:
    """A turn of several lines counts only if each line makes a statement."""
    lines = [line for line in text.splitlines() if line.strip() and not (headed and line.startswith("#"))]
    if len(text) > _LONGEST_TYPED:
        return []
    found = [list(_in_line(_BULLET.sub("", line, 1) if headed else line)) for line in lines]
    return [statement for line in found for statement in line] if headed or all(found) else []


def _in_line(line: str) -> Iterator[Statement]:
    for sentence in sentences(line):
        if _SET_OFF.search(_CODE_OR_TITLE.sub("", sentence)):
            return
        found = parse_statements(sentence)
        if not found and _ABOUT_A_TEXT.search(sentence):
            return
        yield from found


def _fits(statement: Statement, session: Session) -> bool:
    """An order in a chat is for that chat, and a liking or a deed at work is about the work at hand."""
    if statement.sort == "rule":
        return bool(session.project) and session.kind != DOCUMENT
    if statement.sort == "memo":
        # "Remember that you must…" sets a chat's rules.
        return bool(session.project) or bool({"i", "my", "our"}.intersection(words(statement.quote)[:4]))
    if statement.sort == "tool":
        # At work, "I switched from main to dev" is one step of a task.
        return words(statement.quote)[0] == "we" if session.project else len(statement.asserts) > 1
    return not (session.project and statement.sort in ("taste", "event"))


def _answers(statement: Statement, offered: str) -> bool:
    """Whether a liking picks among what the assistant has just offered."""
    if statement.sort != "taste" or not offered:
        return False
    known = content_roots(offered)
    return any(said.holds and said.key[1] <= known for said in statement.asserts)


def _is_echoed(statement: Statement, reply: str) -> bool:
    return statement.sort in ("self", "taste") and " ".join(words(statement.quote)) in " ".join(words(reply))


def _entries(session: Session) -> Iterator[TypedStatement]:
    """Each item or paragraph of the owner's own instructions, whole, so that none loses its condition."""
    for turn in (turn for turn in session.turns if turn.live):
        prose = re.sub(r"(?s)```.*?```|<!--.*?-->", "\n\n", turn.text)
        folded, led_in = fold_space(turn.text), False
        for block in re.split(
            r"\n\s*\n|\n(?=[-*+] |\d+[.)] |#)|(?<=\n)(?=#)", re.sub(r"(?m)^#.*$", "\n#\n", prose)
        ):
            entry = fold_space(block)
            listed = _BULLET.match(entry)
            entry = entry[listed.end() :] if listed else entry
            # The items under "Never:" or "When testing:" do not stand without it.
            led_in = entry.rstrip("*").endswith(":") or (led_in and (bool(listed) or not entry))
            plain = len(entry.split()) > 1 and len(entry) <= _LONGEST_ENTRY and entry[0] not in "|<@!>["
            if plain and not led_in and entry in folded:
                parts = sentences(entry)
                found = [statement for sentence in parts for statement in parse_statements(sentence)]
                whole = len(found) >= len(parts) and entry.endswith(found[-1].quote)
                yield from (
                    TypedStatement(turn, statement)
                    for statement in (found if whole else [Statement(entry, "rule")])
                )
