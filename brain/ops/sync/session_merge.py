"""Merges two clones' transcripts, so that both number sessions and turns alike before claims are compared.

Their side is published, so their ids and turn numbers stay, and our new turns are appended.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import count

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.claim import Citation, format_definition
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.order import Order
from brain.formats.session import Session, Turn
from brain.formats.source import Message, SourceSession
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import POINTER, Transcript
from brain.ops.importing.reconcile import is_same_session
from brain.ops.importing.tombstone_checks import is_different_session
from brain.ops.sync.sides import Side, Sides
from brain.store import checkout
from brain.truth.conflicts import write_conflict_record
from brain.wiki import sessions
from brain.wiki.tree import Tree

_TurnNumbers = dict[int, int]

_SIMILAR_RATIO = 0.6
_CHARACTERS_COMPARED = 2000


@dataclass(frozen=True, slots=True)
class _Move:
    """The path, id and turn numbers that one of our sessions has after the merge."""

    path: str
    old_id: str
    id: str
    numbers: _TurnNumbers = field(default_factory=dict)


def align_sessions(tree: Tree, sides: Sides) -> None:
    """Renumber our side to match theirs. A transcript that both changed becomes the same on both sides."""
    _rename_id_collisions(tree, sides)
    paths = sorted(filter(layout.is_transcript, sides.ours.changed))
    if not paths:
        return
    incoming = _IncomingSessions(sides)
    moves: dict[str, _Move] = {}
    base_moves: dict[str, _Move] = {}
    merged: dict[str, bytes] = {}
    for path in paths:
        old, mine, other = sides.read(path)
        ours = _parse_transcript(mine) if mine not in (old, other) and (old is None or other != old) else None
        if ours is None:
            continue
        base, session = _parse_transcript(old), ours.session
        target = incoming.same_as(session, path, base.session if base else None)
        if target and (theirs := _parse_transcript(sides.theirs.read(target))):
            result = _merge_sessions(
                base.session if base else None, session, theirs.session, incoming.tombstones
            )
            merged[target] = _with_remarks(tree, base, ours, theirs, result.session)
            for number in result.disputed:
                note = f"Two clones edited turn {number}. The second version is now a later turn.\n"
                write_conflict_record(tree, "text", target, note.encode())
            moves[path] = _Move(target, session.id, result.session.id, result.ours)
            base_moves[path] = replace(moves[path], numbers=result.base)
        elif old is None and (other is not None or incoming.has_taken(session.id, path)):
            renamed, target = _with_free_id(tree, incoming, session)
            merged[target], moves[path] = ours.to_bytes(renamed), _Move(target, session.id, renamed.id)
    documents = sorted(filter(layout.holds_claims, sides.ours.changed))
    _apply_moves(sides, sides.ours, documents, moves)
    _apply_moves(sides, sides.base, documents, base_moves)
    for path, move in moves.items():
        if move.path != path:
            sides.ours.write(path, None)
            sides.base.write(path, None)
    for path, data in merged.items():
        sides.ours.write(path, data)
        sides.theirs.write(path, data)


def _rename_id_collisions(tree: Tree, sides: Sides) -> None:
    """Give a new session another id if the other side forgot a different session with the same id."""
    for side, other in ((sides.theirs, sides.ours), (sides.ours, sides.theirs)):
        own = side.deletions
        if not any(entry.session for entry in TombstoneFilter(set(other.deletions).difference(own)).entries):
            continue
        incoming, known = _IncomingSessions(sides), TombstoneFilter(own)
        moves: dict[str, _Move] = {}
        for path in sorted(filter(layout.is_transcript, side.changed)):
            transcript = _parse_transcript(side.read(path)) if sides.base.read(path) is None else None
            if not transcript or known.blocks(transcript.session):
                continue
            if is_different_session(incoming.tombstones, path, transcript.session):
                renamed, target = _with_free_id(tree, incoming, transcript.session)
                moves[path] = _Move(target, transcript.session.id, renamed.id)
                side.write(path, None)
                side.write(target, transcript.to_bytes(renamed))
        _apply_moves(sides, side, sorted(filter(layout.holds_claims, side.changed)), moves)


class _IncomingSessions:
    """The sessions that their side added or changed."""

    def __init__(self, sides: Sides) -> None:
        self.tombstones = TombstoneFilter((*sides.ours.deletions, *sides.theirs.deletions))
        self._side = sides.theirs
        self._by_source: dict[tuple[str, str], list[str]] = {}
        self._ids: set[str] = set()
        self._paths: set[str] = set()
        for path in sorted(filter(layout.is_transcript, sides.theirs.changed)):
            if transcript := _parse_transcript(sides.theirs.read(path)):
                self._by_source.setdefault(
                    _origin(self.tombstones.scrub_session(transcript.session)), []
                ).append(path)
                self.take(transcript.session.id, path)

    def take(self, session_id: str, path: str) -> None:
        self._ids.add(session_id)
        self._paths.add(layout.name_key(path))

    def has_taken(self, session_id: str, path: str) -> bool:
        return session_id in self._ids or layout.name_key(path) in self._paths

    def same_as(self, session: Session, path: str, base: Session | None) -> str | None:
        """The path of their transcript of this session, matched as an import would match it."""
        session = self.tombstones.scrub_session(session)
        candidates = sorted(
            self._by_source.get(_origin(session), ()), key=lambda candidate: candidate != path
        )
        for candidate in candidates:
            transcript = _parse_transcript(self._side.read(candidate))
            if transcript and is_same_session(
                self.tombstones.scrub_session(transcript.session), _as_source(session)
            ):
                return candidate
        return path if base else None


def _origin(session: Session) -> tuple[str, str]:
    return session.source, session.source_id or session.id


def _as_source(session: Session) -> SourceSession:
    messages = tuple(
        Message(turn.role, turn.text, turn.speaker, turn.time, turn.key) for turn in session.in_order()
    )
    return SourceSession(session.source, session.id, messages, started=session.started)


def _parse_transcript(data: bytes | None) -> Transcript | None:
    try:
        return Transcript.parse(data) if data else None
    except FormatError:
        return None


def _with_free_id(tree: Tree, incoming: _IncomingSessions, session: Session) -> tuple[Session, str]:
    """A new id and path for a session whose own belong to a different session on the other side."""
    source_id = session.source_id or session.id
    for attempt in count():
        salt = f"{attempt} {session.source} {session.started} {[turn.text for turn in session.turns[:1]]}"
        identifier = f"{source_id}-{layout.short_hash(salt)}"
        path = layout.transcript_path(layout.slug(identifier), session.started)
        if not (
            incoming.has_taken(identifier, path)
            or sessions.by_id(tree, identifier)
            or tree.case_collisions(path)
        ):
            break
    incoming.take(identifier, path)
    return replace(session, id=identifier, source_id=source_id), path


def _with_remarks(
    tree: Tree, base: Transcript | None, ours: Transcript, theirs: Transcript, session: Session
) -> bytes:
    """The merged transcript, including what a person wrote between our turns."""
    data = theirs.to_bytes(session)
    lost = _remarks(ours) - _remarks(theirs) - (_remarks(base) if base else set())
    if lost and base:
        plain = base.to_bytes(ours.session)
        merged = checkout.merge_lines(tree.git, plain, data, ours.to_bytes(), "--union")
        if (transcript := _parse_transcript(merged)) and transcript.session == session:
            data, lost = transcript.to_bytes(), lost - _remarks(transcript)
    if lost:
        data += theirs.encoding.encode("\n" + "\n".join(sorted(lost)) + "\n").removeprefix(
            theirs.encoding.bom
        )
    return data


def _remarks(transcript: Transcript) -> set[str]:
    """The lines that are neither a turn's heading, its line of details, nor its quoted text."""
    chunks = ([line for line in chunk.splitlines() if line.strip()][2:] for chunk in transcript.chunks)
    lines = (
        *transcript.head[len(transcript.front.raw) :].splitlines(),
        *(line for chunk in chunks for line in chunk),
    )
    return {line for line in lines if line.strip() and not (line.startswith(">") or POINTER.match(line))}


def _apply_moves(sides: Sides, side: Side, documents: list[str], moves: Mapping[str, _Move]) -> None:
    """Update a side's citations, summaries and new log entries for the sessions that moved."""
    moves = {
        path: move
        for path, move in moves.items()
        if (path, move.old_id) != (move.path, move.id) or any(old != new for old, new in move.numbers.items())
    }
    if not moves:
        return

    def moved(citation: Citation) -> Citation:
        if move := moves.get(citation.path):
            return Citation(move.path, move.numbers.get(citation.turn, citation.turn), citation.quote)
        return citation

    written: dict[str, bytes | None] = {}
    for path in documents:
        if (data := side.read(path)) is None:
            continue
        move = moves.get(layout.transcript_of(path)) if layout.is_summary(path) else None
        new_path = layout.summary_of(move.path) if move else path
        document = _with_moved_citations(Document(path, data), new_path, moved)
        if move and not document.problems:
            _update_coverage(document, move, sides.theirs.document(new_path))
        written.setdefault(path, None)
        written[new_path] = document.to_bytes()
    for path, data in written.items():
        side.write(path, data)
    if side is not sides.base:
        known = set(sides.base.deletions)
        entries = {entry: _moved_entry(entry, moves) for entry in side.deletions if entry not in known}
        if stale := [old for old, new in entries.items() if old != new]:
            log = deletions.amend(side.read(layout.DELETIONS), entries.values(), stale)
            side.write(layout.DELETIONS, log)


def _with_moved_citations(
    document: Document, new_path: str, moved: Callable[[Citation], Citation]
) -> Document:
    encoding, _ = Encoding.read(document.to_bytes())
    for index, block in enumerate(document.blocks):
        if block.kind == "definition" and block.citation and moved(block.citation) != block.citation:
            raw = format_definition(block.labels[0], moved(block.citation), new_path) + encoding.newline
            document.blocks[index] = replace(block, raw=raw)
    return Document(new_path, document.to_bytes())


def _update_coverage(summary: Document, move: _Move, theirs: Document | None) -> None:
    """A merged summary covers the turns only up to the first one that neither side has dreamt."""

    def through(document: Document | None) -> range:
        value = (document.front.text("through") if document else None) or ""
        return range(1, int(value) + 1 if value.isdecimal() and len(value) < 8 else 1)

    dreamt = {*(move.numbers.get(number, number) for number in through(summary)), *through(theirs)}
    summary.set_field("through", next(number for number in count(1) if number not in dreamt) - 1)
    if summary.front.text("session") == move.old_id != move.id:
        summary.set_field("session", move.id)


def _moved_entry(entry: Deletion, moves: Mapping[str, _Move]) -> Deletion:
    for path, move in moves.items():
        if entry.session == move.old_id:
            return replace(entry, session=move.id, turn=move.numbers.get(entry.turn or 0, entry.turn))
        if entry.within == deletions.mask_name(move.old_id):
            return replace(entry, within=deletions.mask_name(move.id))
        if entry.file == layout.summary_of(path):
            return replace(entry, file=layout.summary_of(move.path))
    return entry


# Merging the turns of one session


@dataclass(frozen=True, slots=True)
class _MergedSession:
    session: Session
    ours: _TurnNumbers
    """The number that each of our turns has in `session`."""
    base: _TurnNumbers
    disputed: tuple[int, ...]
    """Turns that a person edited on both sides. Our version of each is appended as a new turn."""


def _merge_sessions(
    base: Session | None, ours: Session, theirs: Session, tombstones: TombstoneFilter
) -> _MergedSession:
    # Compare the turns as they will read after both sides' tombstones are applied.
    old, mine, other = (
        tombstones.scrub_session(version).turns if version else () for version in (base, ours, theirs)
    )
    in_ours, in_theirs = _match_turns(old, mine), _match_turns(old, other)
    origin = {number: before for before, number in in_ours.items()}
    numbers = {number: in_theirs[before] for number, before in origin.items() if before in in_theirs}
    disputed = {
        number: their_number
        for number, their_number in numbers.items()
        if len({old[origin[number] - 1].text, mine[number - 1].text, other[their_number - 1].text}) == 3
    }
    taken = set(in_theirs.values())
    numbers |= _match_turns(
        [turn for turn in mine if turn.number not in numbers],
        [turn for turn in other if turn.number not in taken],
        edited=False,
    )
    turns = list(theirs.turns)
    for turn in ours.turns:
        if turn.number in numbers and turn.number not in disputed:
            index, base_turn = (
                numbers[turn.number] - 1,
                base.turn(origin.get(turn.number, 0)) if base else None,
            )
            turns[index] = _merge_turn(base_turn, turn, turns[index])
        else:
            numbers[turn.number] = len(turns) + 1
            turns.append(replace(turn, number=len(turns) + 1, answers=numbers.get(turn.answers or 0)))
    moved = {numbers[turn]: name for turn, name in ours.branches if turn in numbers}
    project_source = ours if not theirs.project or (base and theirs.project == base.project) else theirs
    session = replace(
        theirs,
        turns=tuple(turns),
        title=ours.title if base and theirs.title == base.title else theirs.title or ours.title,
        project=project_source.project,
        project_aliases=project_source.project_aliases,
        branches=tuple(sorted((moved | dict(theirs.branches)).items())),
        order=_merge_order(ours, theirs, numbers, len(turns)),
    )
    from_base = {before: numbers[number] for before, number in in_ours.items()} | in_theirs
    return _MergedSession(session, numbers, from_base, tuple(disputed.values()))


def _merge_order(ours: Session, theirs: Session, numbers: _TurnNumbers, count: int) -> Order:
    """Their order. A turn that only we have goes before the next one that both have, or else at the end."""
    placed = list(theirs.order.numbers(range(1, count + 1)))
    following = None
    for number in (numbers[turn.number] for turn in reversed(ours.in_order())) if ours.order.runs else ():
        if number > len(theirs.turns):
            placed.remove(number)
            placed.insert(placed.index(following) if following else count, number)
        following = number
    return Order.of(placed)


def _merge_turn(base: Turn | None, ours: Turn, theirs: Turn) -> Turn:
    if ours.forgotten or theirs.forgotten:
        kept = theirs if theirs.forgotten else ours
    else:
        kept = ours if base and theirs.text == base.text else theirs
    withdrawn = (ours.withdrawn, theirs.withdrawn)
    return replace(
        kept,
        number=theirs.number,
        answers=theirs.answers,
        withdrawn=all(withdrawn) if base and base.withdrawn else any(withdrawn),
    )


def _match_turns(turns: Sequence[Turn], others: Sequence[Turn], *, edited: bool = True) -> _TurnNumbers:
    """Map each turn's number to that of its match among `others`. With `edited`, the text may differ."""
    free = {other.number: other for other in others}
    by_content: defaultdict[tuple[str, str], list[Turn]] = defaultdict(list)
    for other in others:
        by_content[_match_key(other)].append(other)
    numbers: _TurnNumbers = {}

    def take(turn: Turn, candidates: Iterable[Turn]) -> None:
        if turn.number not in numbers and (
            match := next((candidate for candidate in candidates if candidate.number in free), None)
        ):
            numbers[turn.number] = free.pop(match.number).number

    for turn in turns:
        if (other_in_place := free.get(turn.number)) and _is_same_turn(turn, other_in_place):
            take(turn, [other_in_place])
    for turn in turns:
        take(turn, (other for other in by_content[_match_key(turn)] if _is_same_turn(turn, other)))
    for turn in (turn for turn in turns if turn.number not in numbers):
        by_key = (other for other in others if turn.key and other.key == turn.key)
        take(turn, (other for other in by_key if turn.forgotten or other.forgotten))
        if edited and (other_in_place := free.get(turn.number)) and _is_edited_version(turn, other_in_place):
            take(turn, [other_in_place])
    return numbers


def _match_key(turn: Turn) -> tuple[str, str]:
    return turn.role, "" if turn.role == "tool" else turn.text


def _metadata_agrees(turn: Turn, other: Turn) -> bool:
    pairs = ((turn.key, other.key), (turn.time, other.time))
    return turn.role == other.role and all(a is None or b is None or a == b for a, b in pairs)


def _is_same_turn(turn: Turn, other: Turn) -> bool:
    # Text that was clipped differently could lack what a citation quotes, so it is a separate turn.
    return _metadata_agrees(turn, other) and (turn.speaker, turn.text) == (other.speaker, other.text)


def _is_edited_version(turn: Turn, other: Turn) -> bool:
    return _metadata_agrees(turn, other) and (
        turn.forgotten
        or other.forgotten
        or turn.key is not None
        or SequenceMatcher(None, turn.text[:_CHARACTERS_COMPARED], other.text[:_CHARACTERS_COMPARED]).ratio()
        > _SIMILAR_RATIO
    )
