"""How the offline engine words a claim: someone's own words, then who said them and when."""

import re

from brain.formats import layout, markup
from brain.formats.citation import Citation
from brain.formats.claim import Claim
from brain.formats.session import CLIPPING, DOCUMENT, Session, Turn
from brain.text.words import fold_space
from brain.wiki.claims import Held
from dream.offline.reading import CODING_TOPIC, DOCUMENT_TOPIC, Observation

ASKED = "Asked: "
ABOUT = "About: "
REPLY = "Reply: "
OUTCOME = "Outcome: "
CHANGED = "Changed"
LEFT_OPEN = "Left open: "
SUMMARY_LABELS = (ASKED, ABOUT, REPLY, OUTCOME, CHANGED, LEFT_OPEN)
RULED_OUT = "Ruled out: "
FROM_A_NOTE = "From a note: "
REMEMBERED = "remembered"
"""The topic under which `remember` files its claims."""
MACHINES = ("assistant", "agent", DOCUMENT)
"""What `speaker_of` gives for words that are no person's."""

_CLAIM_KINDS = {"command": "procedure", "ruled_out": "lesson", "fact": None, "event": None}
_LABELS = {"command": "Worked: ", "ruled_out": RULED_OUT}
_OWN_SHAPE = re.compile(
    r"(?:Other than [^“]+: |[A-Z][a-z ]+(?:, [\d-]+)?: )?(?:“.*”|`.*`)(?: \((?P<by>.*)\))?"
)
_REMAINDER = re.compile("Other than [^“]+: “")
_CODE = re.compile(r"`([^`]*)`")
# What would mislead `grep`, or run in an editor's plug-in, even as code.
_UNSAFE_CODE = re.compile(r"^$|^[ =]|^\$=| $|<!--|-->|\[\[|\[cite:|~~|<%", re.IGNORECASE)
_SPAN = "\ufffc"
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=\w)([^*]+)\*\*(?![\w*])")


def date_of(session: Session, turn: Turn) -> str | None:
    time = session.time_of(turn)
    return time.date().isoformat() if time else None


def quotation(session: Session, turn: Turn, quote: str) -> str:
    by = ", ".join(filter(None, (markup.escape_inline(_signer(session, turn)), date_of(session, turn))))
    return f"“{_as_text(fold_space(quote))}”" + (f" ({by})" if by else "")


def _signer(session: Session, turn: Turn) -> str:
    """Empty for the owner, a tool, and a clipping that names no author."""
    if session.source == CLIPPING and turn.speaker:
        return "" if turn.speaker == CLIPPING else turn.speaker
    if turn.role == "user":
        return turn.speaker or ""
    return turn.role if turn.role in MACHINES else ""


def _as_text(quote: str) -> str:
    """Escaped, except that well-formed code spans stay code. Bold type is dropped."""
    spans = _CODE.findall(quote)
    if quote.count("`") % 2 or "``" in quote or _SPAN in quote or any(map(_UNSAFE_CODE.search, spans)):
        return markup.escape_inline(quote)
    first, *rest = markup.escape_inline(_BOLD.sub(r"\1", _CODE.sub(_SPAN, quote))).split(_SPAN)
    return first + "".join(f"`{span}`{text}" for span, text in zip(spans, rest, strict=True))


def claim_for(session: Session, path: str, seen: Observation) -> Claim:
    turn = session.turns[seen.turn - 1]
    date = date_of(session, turn)
    if seen.kind == "command":
        words = markup.code(seen.quote) + (f" ({date})" if date else "")
    else:
        words = quotation(session, turn, seen.quote)
    # A question that an answer needs is the turn before it, which is evidence already.
    support = [
        Citation(path, each.turn, fold_space(each.text)) for each in seen.support if each.turn > seen.turn
    ]
    noted = seen.topic == DOCUMENT_TOPIC and turn.role == "user"
    return Claim(
        text=(FROM_A_NOTE if noted else _LABELS.get(seen.kind, "")) + words,
        citations=(Citation(path, seen.turn, fold_space(seen.quote)), *support),
        kind=_CLAIM_KINDS.get(seen.kind, seen.kind),
        project=session.project if _is_about_project(seen) else None,
    )


def apart_from(claim: Claim, names: list[str]) -> str:
    """The words of a claim that no longer holds of these things."""
    listed = markup.escape_inline(", ".join(dict.fromkeys(names)).replace("“", ""))
    quoted = claim.text[claim.text.index("“") :] if is_remainder(claim) else claim.text
    return f"Other than {listed}: {quoted}"


def is_state_of_work(claim: Claim) -> bool:
    """Whether a claim is a line of a summary that tells how some work stood."""
    return claim.text.startswith((ASKED, OUTCOME, CHANGED, LEFT_OPEN))


def is_remainder(claim: Claim) -> bool:
    return bool(_REMAINDER.match(claim.text))


def leaves_out(claim: Claim, name: str) -> bool:
    """Whether the claim is what remains of one that no longer holds of this name."""
    return is_remainder(claim) and name in markup.plain(claim.text).partition("“")[0]


def _is_about_project(seen: Observation) -> bool:
    if seen.introduces:
        return seen.introduces == "project"
    personal = seen.kind in ("preference", "fact", "event", "plan") and seen.topic != CODING_TOPIC
    return not personal and seen.topic != DOCUMENT_TOPIC


def is_own(held: Held) -> bool:
    """Whether the engine may move a claim on and off pages: it wrote it, and a copy stays elsewhere."""
    kept = [path for path in held.files if not layout.is_page(path)]
    remembered = any(path.startswith(f"notes/{REMEMBERED}/") for path in kept)
    shaped = bool(_OWN_SHAPE.fullmatch(held.claim.text))
    return bool(kept) and not held.claim.by_hand and (remembered or shaped)


def note_of(held: Held) -> str | None:
    return next(filter(layout.is_note, held.files), None)


def topic_of(held: Held) -> str | None:
    """The folder of the note that holds a claim."""
    note = note_of(held)
    return note.split("/")[1] if note else None


def speaker_of(claim: Claim) -> str | None:
    """The name that `quotation` put after the words."""
    if claim.text.startswith(FROM_A_NOTE):
        return DOCUMENT
    match = _OWN_SHAPE.fullmatch(claim.text)
    by = re.sub(r"(?:^|, )\d{4}-\d\d-\d\d$", "", match["by"] or "") if match else ""
    return markup.plain(by) or None
