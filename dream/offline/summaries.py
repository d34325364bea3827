"""Dream's second phase: a session in a few quoted lines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.formats import layout, markup
from brain.formats.citation import Citation
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.session import Session
from brain.text.secrets import redact
from brain.text.words import fold_space
from brain.wiki import claims
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.admitting import admitted
from dream.offline.reading import Quote, Summary

OUTCOME = "Outcome: "
LEFT_OPEN = "Left open: "

_CHANGED = "Changed "
_FILES_A_LINE = 8
_MOST_FILES = 24
_HIGHLIGHTS = 4


def summarise(
    tree: Tree, session: Session, transcript: str, summary: Summary, highlights: Sequence[Claim]
) -> Claim | None:
    """Write or extend the session's summary. Gives its outcome, if that is new."""
    path = layout.summary_of(transcript)
    title = redact(summary.title or session.title or session.id)
    document = tree.document(path) or Document.new(path, {"title": title, "session": session.id})
    earlier = document.claims()
    lines = (
        [] if session.kind == "remember" else list(_lines(session, transcript, summary, earlier, highlights))
    )
    wanted = [claim for line in lines if (claim := admitted(tree, line, path))]
    said = {claim.citations[0] for claim in wanted}
    for old in earlier:
        if (
            old.text.startswith((OUTCOME, LEFT_OPEN))
            and not old.closed
            and not said.intersection(old.citations)
        ):
            claims.update(tree, old.close("ended", "The session went on."))
    cited = {citation for claim in earlier for citation in claim.citations}
    new = [claim for claim in wanted if claim.citations[0] not in cited]
    room = max(_HIGHLIGHTS - sum(claim.text.startswith("“") for claim in earlier), 0)
    shown = [claim for claim in highlights if not claims.kept_off(tree, claim.id or "", path)][:room]
    for claim in sorted((*new, *shown), key=_place):
        if document.claim(claim.id or "") is None:
            document.add(claim)
    document.set_field("through", len(session.turns))
    tree.save(document)
    return next((claim for claim in new if claim.text.startswith(OUTCOME)), None)


def _place(claim: Claim) -> tuple[int, int]:
    ranks = [
        rank for rank, label in enumerate((OUTCOME, _CHANGED, LEFT_OPEN), 1) if claim.text.startswith(label)
    ]
    return ranks[0] if ranks else 0, claim.citations[0].turn


def _lines(
    session: Session, path: str, summary: Summary, earlier: Sequence[Claim], highlights: Sequence[Claim]
) -> Iterator[Claim]:
    def line(label: str, quote: Quote, *, dated: bool = False) -> Claim:
        turn = session.turns[quote.turn - 1]
        return Claim(
            text=label + wording.quotation(session, turn, quote.text, dated=dated),
            citations=(Citation(path, quote.turn, fold_space(quote.text)),),
            kind=None if turn.role in ("user", "agent") else "outcome",
        )

    about = summary.about
    shown = (claim.citations[0] for claim in highlights[:_HIGHLIGHTS])
    if about and not any(each.turn == about.turn and each.quote in fold_space(about.text) for each in shown):
        asked = any(turn.role == "assistant" for turn in session.turns)
        yield line("Asked: " if asked and (session.project or about.text.endswith("?")) else "About: ", about)
    if summary.outcome:
        yield replace(line(OUTCOME, summary.outcome, dated=True), project=session.project)
    known = {citation.quote for claim in earlier for citation in claim.citations}
    files = [Citation(path, turn, text) for turn, text in summary.files[:_MOST_FILES] if text not in known]
    for start in range(0, len(files), _FILES_A_LINE):
        group = tuple(files[start : start + _FILES_A_LINE])
        names = (markup.code(_within(each.quote, session.project)) for each in group)
        yield Claim(f"{_CHANGED}{', '.join(names)}", group, kind="outcome")
    for quote in summary.left_open:
        yield replace(line(LEFT_OPEN, quote), project=session.project)


def _within(file: str, project: str | None) -> str:
    return file.removeprefix(f"{project}/") if project else file
