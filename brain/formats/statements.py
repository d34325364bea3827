"""Select the statements in a session that the user typed themselves and meant, without a model.

The offline engine stores them, and the catalog uses them to recognise the first release's guesses.

The test is structural. People type short turns; they paste long ones, and set off other people's words with a
line break, a colon or quotation marks. Text that the assistant repeats in the first person was a draft.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from brain.formats.session import DOCUMENT, INSTRUCTIONS, JOURNAL, Session, Turn
from brain.text.english import content_roots
from brain.text.own_output import without_own_output
from brain.text.statement_grammar import Statement, parse_statements
from brain.text.words import fold_space, words

_MAX_TYPED_CHARACTERS = 500
_MAX_ENTRY_CHARACTERS = 300
_MAX_ENTRIES = 60
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\.[ge]\.)\s+")
_INTRODUCES_A_QUOTE = re.compile(r"""(?<![Rr]emember):(?:\s|$)|["“”<>{}\[\]|]|```|(?<!\w)['‘]\w""")
_CODE_OR_TITLE = re.compile(r"""`[^`]+`|(?<= )(["'])[A-Z][\w ]{1,40}\1""")
_CAPTION = re.compile(r" \[\w+: [^\]]*\]$")
# A turn that sets up a role play, or asks for words that someone else will say.
_ROLE_PLAY = re.compile(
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
        # Anyone may have written a project's instruction file, and the host reads it anyway.
        return [] if session.project else list(_from_instructions(session))[:_MAX_ENTRIES]
    if session.kind == "conversation" or (session.kind == DOCUMENT and session.source == JOURNAL):
        return list(_from_user_turns(session))
    return []


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(fold_space(text))


def _from_user_turns(session: Session) -> Iterator[TypedStatement]:
    dialogue = [turn for turn in session.in_order() if turn.live and turn.role in ("user", "assistant")]
    chat = not session.project and any(turn.role == "assistant" for turn in dialogue)
    # A chat with a long first turn was set up by a template or a document, or has lost its start.
    if chat and len(without_own_output(dialogue[0].text)) > _MAX_TYPED_CHARACTERS:
        return
    for index, turn in enumerate(dialogue):
        if turn.role != "user":
            continue
        text = _CAPTION.sub("", without_own_output(turn.text)).strip()
        if chat and _ROLE_PLAY.search(text):
            return
        before, after = (
            " ".join(other.text for other in near if other.role == "assistant")
            for near in (dialogue[max(index - 1, 0) : index], dialogue[index + 1 : index + 2])
        )
        follows_lead_in = any(
            other.text.rstrip().endswith(":")
            for other in dialogue[max(index - 2, 0) : index]
            if other.role == "user"
        )
        for statement in (
            () if follows_lead_in else _statements_in_turn(text, is_markdown=session.kind == DOCUMENT)
        ):
            if (
                _is_lasting(statement, session)
                and not _picks_a_suggestion(statement, before)
                and not _is_echoed(statement, after)
            ):
                yield TypedStatement(turn, statement)


def _statements_in_turn(text: str, *, is_markdown: bool) -> list[Statement]:
    """The turn's statements. A turn of several lines counts only if every line makes a statement."""
    lines = [
        line for line in text.splitlines() if line.strip() and not (is_markdown and line.startswith("#"))
    ]
    if len(text) > _MAX_TYPED_CHARACTERS:
        return []
    by_line = [list(_statements_in_line(_BULLET.sub("", line, 1) if is_markdown else line)) for line in lines]
    return [statement for line in by_line for statement in line] if is_markdown or all(by_line) else []


def _statements_in_line(line: str) -> Iterator[Statement]:
    for sentence in sentences(line):
        if _INTRODUCES_A_QUOTE.search(_CODE_OR_TITLE.sub("", sentence)):
            return
        statements = parse_statements(sentence)
        if not statements and _ABOUT_A_TEXT.search(sentence):
            return
        yield from statements


def _is_lasting(statement: Statement, session: Session) -> bool:
    """False for a rule given in a chat, or a liking or event in a project: those concern only the session."""
    if statement.kind == "rule":
        return bool(session.project) and session.kind != DOCUMENT
    if statement.kind == "memo":
        # "Remember that you must…" sets a chat's rules.
        return bool(session.project) or bool({"i", "my", "our"}.intersection(words(statement.quote)[:4]))
    if statement.kind == "tool":
        # In a project, "I switched from main to dev" is just one step of a task.
        return words(statement.quote)[0] == "we" if session.project else len(statement.assertions) > 1
    return not (session.project and statement.kind in ("taste", "event"))


def _picks_a_suggestion(statement: Statement, previous_reply: str) -> bool:
    """Whether a stated liking only chooses among things that the assistant has just offered."""
    if statement.kind != "taste" or not previous_reply:
        return False
    known = content_roots(previous_reply)
    return any(assertion.holds and assertion.key[1] <= known for assertion in statement.assertions)


def _is_echoed(statement: Statement, reply: str) -> bool:
    return statement.kind in ("self", "taste") and " ".join(words(statement.quote)) in " ".join(words(reply))


def _from_instructions(session: Session) -> Iterator[TypedStatement]:
    """Each item or paragraph of the owner's instruction file, kept whole so that none loses its condition."""
    for turn in (turn for turn in session.turns if turn.live):
        prose = re.sub(r"(?s)```.*?```|<!--.*?-->", "\n\n", turn.text)
        folded, under_lead_in = fold_space(turn.text), False
        for block in re.split(
            r"\n\s*\n|\n(?=[-*+] |\d+[.)] |#)|(?<=\n)(?=#)", re.sub(r"(?m)^#.*$", "\n#\n", prose)
        ):
            entry = fold_space(block)
            listed = _BULLET.match(entry)
            entry = entry[listed.end() :] if listed else entry
            # The items under "Never:" or "When testing:" mean something else without that line.
            under_lead_in = entry.rstrip("*").endswith(":") or (under_lead_in and (bool(listed) or not entry))
            plain = (
                len(entry.split()) > 1 and len(entry) <= _MAX_ENTRY_CHARACTERS and entry[0] not in "|<@!>["
            )
            if plain and not under_lead_in and entry in folded:
                parts = sentences(entry)
                statements = [statement for sentence in parts for statement in parse_statements(sentence)]
                whole = len(statements) >= len(parts) and entry.endswith(statements[-1].quote)
                yield from (
                    TypedStatement(turn, statement)
                    for statement in (statements if whole else [Statement(entry, "rule")])
                )
