"""Whether each citation's quote, and a claim's code block, is really in the evidence."""

from collections.abc import Iterator, Sequence

from brain.gate.grounding.inputs import Evidence, Fault
from brain.gate.grounding.sources import Grounds
from brain.text.english import FUNCTION_WORDS
from brain.text.own_output import without_own_output
from brain.text.words import clip, fold_space

_COPY = "Copy a phrase or sentence from the turn exactly, or cite the turn that holds these words."


def check_quotes(evidence: Sequence[Evidence], remembered: bool) -> Iterator[Fault]:
    """`remembered` says that the claim is a whole `remember`, which may be any text at all."""
    if not evidence:
        yield Fault("quote-not-in-turn", "The claim cites no turn.", "Cite the turn that says it.")
    for item in evidence:
        turn = item.session.turn(item.turn)
        quote, text = fold_space(item.quote), fold_space(turn.text) if turn and turn.live else ""
        where = f"turn {item.turn} of {item.session.id}"
        if not quote or quote not in text:
            yield Fault("quote-not-in-turn", f"“{clip(quote, 80)}” is not in {where}.", _COPY)
        elif remembered and item.session.kind == "remember":
            continue
        elif quote != text and _is_trivial(quote):
            yield Fault("quote-not-in-turn", f"“{quote}” is too little of {where} to be evidence.", _COPY)
        elif turn and (rest := without_own_output(turn.text)) != turn.text and quote not in fold_space(rest):
            yield Fault(
                "own-output",
                f"“{clip(quote, 80)}” in {where} is Brain's own output.",
                "Cite the turn in which this was first said, or drop the claim.",
            )


def _is_trivial(quote: str) -> bool:
    letters = "".join(filter(str.isalnum, quote)).lower()
    if letters in ("yes", "no", "ok", "okay", "yeah", "never"):
        return False
    ideographic = any(letter >= "\u3040" for letter in letters)
    return (len(letters) < (2 if ideographic else 3) and len(quote) < 6) or (
        " " not in quote and letters in FUNCTION_WORDS
    )


def check_code(code: str | None, grounds: Grounds) -> Iterator[Fault]:
    if code is None:
        return
    texts = (fold_space(without_own_output(source.turn.text)) for source in grounds.sources)
    if not any(fold_space(code) in text for text in texts):
        yield Fault(
            "code-not-verbatim",
            f"The code “{clip(code, 80)}” is not in the evidence.",
            "Copy one unbroken piece of code from a cited turn exactly, or drop the block.",
        )
