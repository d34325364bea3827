"""The offline engine's quotes: how they are worded, and how they leave pages once a model takes over."""

import re

from brain.formats import markup
from brain.formats.claim import Claim
from brain.formats.session import Session, Turn

QUOTED = "quoted"
"""The attribute that marks the offline engine's claims. Its value is the statement's sort."""

_CODE = re.compile(r"`([^`]*)`")
# Text that would mislead `grep`, or run in an editor's plug-in, even inside a code span.
_UNSAFE_CODE = re.compile(r"^$|^[ =]|^\$=| $|<!--|-->|\[\[|\[cite:|~~|<%", re.IGNORECASE)
_SIGNATURE = re.compile(r"” \((?P<name>[^”]*?)(?:(?:, )?(?P<day>\d{4}-\d\d-\d\d))?\)$")
_GAP = "” … “"
_SPAN = "\ufffc"
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=\w)([^*]+)\*\*(?![\w*])")


def sort_of(claim: Claim) -> str | None:
    """The statement's sort, or None unless the claim is a quote that nobody has reworded."""
    return dict(claim.extra).get(QUOTED) if claim.text.startswith("“") and not claim.by_hand else None


def date_of(session: Session, turn: Turn) -> str | None:
    time = session.time_of(turn)
    return time.date().isoformat() if time else None


def quotation(session: Session, turn: Turn, quote: str) -> str:
    """A claim's text: the words in quotation marks, then the speaker and date. The owner is not named."""
    name = turn.speaker if turn.role == "user" else None
    by = ", ".join(filter(None, (markup.escape_inline(name or ""), date_of(session, turn))))
    return f"“{_escape_quote(quote)}”" + (f" ({by})" if by else "")


def signature_of(claim: Claim) -> tuple[str | None, str | None]:
    """The name and the date that `quotation` put after the words."""
    match = _SIGNATURE.search(claim.text)
    return (markup.plain(match["name"]) or None, match["day"]) if match else (None, None)


def words_of(claim: Claim) -> str:
    """The text between the quotation marks, without the gap that `without_item` leaves."""
    return markup.plain(claim.text[1 : claim.text.rfind("”")]).replace(_GAP, " ").strip()


def without_item(text: str, thing: str) -> str:
    """Remove one item from a quoted list. The remaining pieces stay verbatim, as the gate requires."""
    item, space = rf"(?<!\w){re.escape(markup.escape_inline(thing))}(?!\w)", f"(?:{_GAP}| )"
    joint = f"(?:,? and|,){space}"
    shorter, cut = re.subn(f"{space}{item}{joint}", _GAP, text, count=1)
    return shorter if cut else re.sub(f"{joint}{item}[^”]*", "", text, count=1)


def _escape_quote(quote: str) -> str:
    """Escape a quote, keeping well-formed code spans and dropping bold markers."""
    spans = _CODE.findall(quote)
    if quote.count("`") % 2 or "``" in quote or _SPAN in quote or any(map(_UNSAFE_CODE.search, spans)):
        return markup.escape_inline(quote)
    first, *rest = markup.escape_inline(_BOLD.sub(r"\1", _CODE.sub(_SPAN, quote))).split(_SPAN)
    return first + "".join(f"`{span}`{text}" for span, text in zip(spans, rest, strict=True))
