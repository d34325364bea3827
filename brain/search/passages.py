"""The units that search ranks: live turns, claims, and a person's paragraphs."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.transcript import Transcript
from brain.results import Hit
from brain.wiki import pages, sessions
from brain.wiki.tree import Tree


def passages(tree: Tree, path: str) -> Iterator[tuple[Hit, str]]:
    """Each passage of a file as a hit without a score, and the further words that it is found by."""
    if layout.is_transcript(path):
        yield from _turns(path, tree.read(path))
    elif layout.holds_claims(path) and (document := tree.parsed(path)):
        title = " ".join((document.title, *document.aliases)) if layout.is_page(path) else ""
        for block in document.blocks:
            hit = Hit(path=path, line=block.line, session=None, turn=None, text=block.raw.strip(), score=0)
            if claim := block.claim:
                first = claim.citations[0] if claim.citations else None
                session = sessions.at(tree, first.path) if first else None
                hit = replace(
                    hit, text=pages.plain(tree, claim.text, path), claim=claim.id, status=claim.status
                )
                if first and session:
                    hit = replace(hit, session=session.id, turn=first.turn, date=session.date)
                yield hit, f"{title} {claim.code or ''}"
            elif block.kind == "text":
                yield hit, title


def _turns(path: str, data: bytes | None) -> Iterator[tuple[Hit, str]]:
    try:
        transcript = Transcript.parse(data or b"")
    except FormatError:
        return
    session = transcript.session
    for turn, line in zip(session.turns, transcript.lines(), strict=True):
        if turn.live and turn.text:
            time = session.time_of(turn)
            hit = Hit(
                path=path,
                line=line,
                session=session.id,
                turn=turn.number,
                text=turn.text,
                score=0,
                speaker=turn.speaker or turn.role,
                date=time.date().isoformat() if time else None,
            )
            yield hit, turn.speaker or ""
