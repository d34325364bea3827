"""Dream's second phase: a session in a few quoted lines."""

from collections.abc import Iterator, Sequence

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
from dream.offline.pages import linking
from dream.offline.reading import Quote, Reading, project_name
from dream.offline.wording import ABOUT, ASKED, CHANGED, LEFT_OPEN, OUTCOME, REPLY

_FILES_A_LINE = 4
_MOST_FILES = 24
_MOST_OUTCOMES = 4
_HIGHLIGHTS = 4


def summarise(
    tree: Tree, session: Session, transcript: str, reading: Reading, highlights: Sequence[Claim]
) -> None:
    """Write or extend the session's summary. `highlights` are its new claims in notes, best first."""
    path = layout.summary_of(transcript)
    title = redact(reading.summary.title or session.title or session.id)
    document = tree.document(path) or Document.new(path, {"title": title, "session": session.id})
    if session.kind != "remember":
        earlier = document.claims()
        _close_outdated(tree, earlier, reading)
        room = max(_HIGHLIGHTS - sum(not each.text.startswith(wording.SUMMARY_LABELS) for each in earlier), 0)
        shown = [each for each in highlights if not claims.kept_off(tree, each.id or "", path)][:room]
        lines = _Lines(session, transcript, [each for each in earlier if not each.closed])
        new = [claim for line in lines.of(reading, shown) if (claim := admitted(tree, line, path))]
        for claim in sorted((*new, *shown), key=_place):
            if document.claim(claim.id or "") is None:
                document.add(linking.without_dead_links(tree, claim))
    document.set_field("through", len(session.turns))
    tree.save(document)


def _close_outdated(tree: Tree, earlier: Sequence[Claim], reading: Reading) -> None:
    """When a session goes on, open work gets done, and the user may turn down what was given as done."""
    standing = {
        (each.turn, fold_space(each.text)) for each in (*reading.summary.outcomes, *reading.summary.left_open)
    }
    for old in earlier:
        stands = not standing.isdisjoint((each.turn, each.quote) for each in old.citations)
        if old.text.startswith((OUTCOME, LEFT_OPEN)) and not old.closed and not stands:
            claims.update(tree, old.close("ended", "The session went on."))


def _place(claim: Claim) -> tuple[int, int]:
    labels = ((ASKED, ABOUT), (), (OUTCOME, REPLY), (CHANGED,), (LEFT_OPEN,))
    rank = next((rank for rank, each in enumerate(labels) if claim.text.startswith(each)), 1)
    return rank, claim.citations[0].turn


class _Lines:
    """The lines that a summary has of its own, given those that it already has."""

    def __init__(self, session: Session, transcript: str, earlier: Sequence[Claim]) -> None:
        self._session, self._transcript, self._earlier = session, transcript, earlier

    def of(self, reading: Reading, shown: Sequence[Claim]) -> Iterator[Claim]:
        about, left_open = reading.summary.about, reading.summary.left_open
        if about and left_open != (about,):
            left_open = tuple(each for each in left_open if each != about)
            if not self._has(ASKED, ABOUT) and not self._is_shown(about, shown):
                answered = any(turn.role == "assistant" for turn in self._session.turns)
                asked = answered and (self._session.project or about.asks)
                yield self._line(ASKED if asked else ABOUT, about)
        yield from (self._line(OUTCOME, each) for each in reading.summary.outcomes[-_MOST_OUTCOMES:])
        if reading.summary.reply and not self._has(REPLY):
            yield self._line(REPLY, reading.summary.reply)
        yield from self._changed(reading.summary.files)
        yield from (self._line(LEFT_OPEN, each) for each in left_open)

    def _has(self, *labels: str) -> bool:
        return any(claim.text.startswith(labels) for claim in self._earlier)

    def _is_shown(self, quote: Quote, shown: Sequence[Claim]) -> bool:
        text = fold_space(quote.text)
        cited = (
            each
            for claim in (*shown, *self._earlier)
            for each in claim.citations
            if not claim.text.startswith(LEFT_OPEN)
        )
        return any(each.turn == quote.turn and (each.quote in text or text in each.quote) for each in cited)

    def _line(self, label: str, quote: Quote) -> Claim:
        turn = self._session.turns[quote.turn - 1]
        return Claim(
            text=label + wording.quotation(self._session, turn, quote.text),
            citations=(Citation(self._transcript, quote.turn, fold_space(quote.text)),),
            kind=None if turn.role in ("user", "agent") else "outcome",
            project=self._session.project,
        )

    def _changed(self, changed: Sequence[Quote]) -> Iterator[Claim]:
        session = self._session
        known = {citation.quote for claim in self._earlier for citation in claim.citations}
        files = [
            Citation(self._transcript, *each) for each in changed[:_MOST_FILES] if each.text not in known
        ]
        for start in range(0, len(files), _FILES_A_LINE):
            group = tuple(files[start : start + _FILES_A_LINE])
            names = ", ".join(markup.code(_within(each.quote, session.project)) for each in group)
            date = wording.date_of(session, session.turns[group[0].turn - 1])
            text = f"{CHANGED}, {date}: {names}" if date else f"{CHANGED}: {names}"
            yield Claim(text, group, kind="outcome", project=session.project)


def _within(file: str, project: str | None) -> str:
    """A file's path from the project's root, which for a remote is the folder named after it."""
    absolute = file.startswith("/") or file[1:2] == ":"
    if not project or not absolute:
        return file
    for separator in "/\\":
        for root in (project, separator + project_name(project)):
            if inside := file.partition(root + separator)[2]:
                return inside
    return file
