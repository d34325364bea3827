"""Making both sides agree on which session and which turn is which, before any claim is compared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.claim import Citation, format_definition
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.session import Session
from brain.formats.source import Message, SourceSession
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript
from brain.ops.forgetting import id_collisions
from brain.ops.importing.reconcile import is_same
from brain.ops.syncing.sides import Side, Sides
from brain.ops.syncing.turns import Numbers, unite
from brain.store import checkout
from brain.truth.conflicts import write_conflict_record
from brain.wiki import sessions
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class _Move:
    """Where a session of ours is in the merge."""

    path: str
    old_id: str
    id: str
    numbers: Numbers = field(default_factory=dict)


def align(tree: Tree, sides: Sides) -> None:
    """Rewrite our side in their terms. A transcript that both changed becomes the same on both."""
    _spare_namesakes(tree, sides)
    paths = sorted(filter(layout.is_transcript, sides.ours.changed))
    if not paths:
        return
    arrivals = _Arrivals(sides)
    moves: dict[str, _Move] = {}
    base_moves: dict[str, _Move] = {}
    united: dict[str, bytes] = {}
    for path in paths:
        old, mine, other = sides.read(path)
        ours = _parsed(mine) if mine not in (old, other) and (old is None or other != old) else None
        if ours is None:
            continue
        base, session = _parsed(old), ours.session
        target = arrivals.same_as(session, path, base.session if base else None)
        if target and (theirs := _parsed(sides.theirs.read(target))):
            both = unite(base.session if base else None, session, theirs.session, arrivals.barrier)
            united[target] = _with_remarks(tree, base, ours, theirs, both.session)
            for number in both.disputed:
                note = f"Two clones edited turn {number}. The second version is now a later turn.\n"
                write_conflict_record(tree, "text", target, note.encode())
            moves[path] = _Move(target, session.id, both.session.id, both.ours)
            base_moves[path] = replace(moves[path], numbers=both.base)
        elif old is None and (other is not None or arrivals.has_taken(session.id, path)):
            apart, target = _apart(tree, arrivals, session)
            united[target], moves[path] = ours.to_bytes(apart), _Move(target, session.id, apart.id)
    documents = sorted(filter(layout.holds_claims, sides.ours.changed))
    _translate(sides, sides.ours, documents, moves)
    _translate(sides, sides.base, documents, base_moves)
    for path, move in moves.items():
        if move.path != path:
            sides.ours.write(path, None)
            sides.base.write(path, None)
    for path, data in united.items():
        sides.ours.write(path, data)
        sides.theirs.write(path, data)


def _spare_namesakes(tree: Tree, sides: Sides) -> None:
    """A new session gives up its id if the other side forgot a different one of that id."""
    for side, other in ((sides.theirs, sides.ours), (sides.ours, sides.theirs)):
        own = side.deletions
        if not any(each.session for each in TombstoneFilter(set(other.deletions).difference(own)).entries):
            continue
        arrivals, known = _Arrivals(sides), TombstoneFilter(own)
        moves: dict[str, _Move] = {}
        for path in sorted(filter(layout.is_transcript, side.changed)):
            found = _parsed(side.read(path)) if sides.base.read(path) is None else None
            if not found or known.bars(found.session):
                continue
            if id_collisions.is_another(arrivals.barrier, path, found.session):
                apart, target = _apart(tree, arrivals, found.session)
                moves[path] = _Move(target, found.session.id, apart.id)
                side.write(path, None)
                side.write(target, found.to_bytes(apart))
        _translate(sides, side, sorted(filter(layout.holds_claims, side.changed)), moves)


class _Arrivals:
    """The sessions that their side added or changed."""

    def __init__(self, sides: Sides) -> None:
        self.barrier = TombstoneFilter((*sides.ours.deletions, *sides.theirs.deletions))
        self._side = sides.theirs
        self._by_source: dict[tuple[str, str], list[str]] = {}
        self._ids: set[str] = set()
        self._paths: set[str] = set()
        for path in sorted(filter(layout.is_transcript, sides.theirs.changed)):
            if found := _parsed(sides.theirs.read(path)):
                self._by_source.setdefault(_origin(self.barrier.session(found.session)), []).append(path)
                self.take(found.session.id, path)

    def take(self, session_id: str, path: str) -> None:
        self._ids.add(session_id)
        self._paths.add(layout.name_key(path))

    def has_taken(self, session_id: str, path: str) -> bool:
        return session_id in self._ids or layout.name_key(path) in self._paths

    def same_as(self, session: Session, path: str, base: Session | None) -> str | None:
        """Their transcript of this conversation, told as an import would tell it."""
        session = self.barrier.session(session)
        candidates = sorted(self._by_source.get(_origin(session), ()), key=lambda each: each != path)
        for candidate in candidates:
            found = _parsed(self._side.read(candidate))
            if found and is_same(self.barrier.session(found.session), _as_source(session)):
                return candidate
        return path if base else None


def _origin(session: Session) -> tuple[str, str]:
    return session.source, session.source_id or session.id


def _as_source(session: Session) -> SourceSession:
    messages = tuple(Message(t.role, t.text, t.speaker, t.time, t.key) for t in session.turns)
    return SourceSession(session.source, session.id, messages, started=session.started)


def _parsed(data: bytes | None) -> Transcript | None:
    try:
        return Transcript.parse(data) if data else None
    except FormatError:
        return None


def _apart(tree: Tree, arrivals: _Arrivals, session: Session) -> tuple[Session, str]:
    """Another id and folder for a session whose own belong to a different one there."""
    source_id = session.source_id or session.id
    for attempt in count():
        salt = f"{attempt} {session.source} {session.started} {[turn.text for turn in session.turns[:1]]}"
        identifier = f"{source_id}-{layout.short_hash(salt)}"
        path = layout.transcript_path(layout.slug(identifier), session.started)
        if not (arrivals.has_taken(identifier, path) or sessions.by_id(tree, identifier) or tree.alike(path)):
            break
    arrivals.take(identifier, path)
    return replace(session, id=identifier, source_id=source_id), path


def _with_remarks(
    tree: Tree, base: Transcript | None, ours: Transcript, theirs: Transcript, session: Session
) -> bytes:
    """The united transcript, with what a person wrote between our turns."""
    data = theirs.to_bytes(session)
    lost = _remarks(ours) - _remarks(theirs) - (_remarks(base) if base else set())
    if lost and base:
        plain = base.to_bytes(ours.session)
        merged = checkout.merge_lines(tree.git, plain, data, ours.to_bytes(), "--union")
        if (found := _parsed(merged)) and found.session == session:
            data, lost = found.to_bytes(), lost - _remarks(found)
    if lost:
        data += theirs.encoding.encode("\n" + "\n".join(sorted(lost)) + "\n").removeprefix(
            theirs.encoding.mark
        )
    return data


def _remarks(transcript: Transcript) -> set[str]:
    """The lines that are neither a turn's heading, its line of details, nor its quoted text."""
    chunks = ([line for line in chunk.splitlines() if line.strip()][2:] for chunk in transcript.chunks)
    lines = (*transcript.head[len(transcript.front.raw) :].splitlines(), *(x for c in chunks for x in c))
    return {line for line in lines if line.strip() and not line.startswith(">")}


def _translate(sides: Sides, side: Side, documents: list[str], moves: Mapping[str, _Move]) -> None:
    """Make a side's citations, summaries and new entries of the log follow the sessions that moved."""
    moves = {
        path: move
        for path, move in moves.items()
        if (path, move.old_id) != (move.path, move.id) or any(a != b for a, b in move.numbers.items())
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
        home = layout.summary_of(move.path) if move else path
        document = _recited(Document(path, data), home, moved)
        if move and not document.problems:
            _cover(document, move, sides.theirs.document(home))
        written.setdefault(path, None)
        written[home] = document.to_bytes()
    for path, data in written.items():
        side.write(path, data)
    if side is not sides.base:
        known = set(sides.base.deletions)
        entries = {each: _moved_entry(each, moves) for each in side.deletions if each not in known}
        if stale := [old for old, new in entries.items() if old != new]:
            log = deletions.amend(side.read(layout.DELETIONS), entries.values(), stale)
            side.write(layout.DELETIONS, log)


def _recited(document: Document, home: str, moved: Callable[[Citation], Citation]) -> Document:
    encoding, _ = Encoding.read(document.to_bytes())
    for index, block in enumerate(document.blocks):
        if block.kind == "definition" and block.citation and moved(block.citation) != block.citation:
            raw = format_definition(block.labels[0], moved(block.citation), home) + encoding.newline
            document.blocks[index] = replace(block, raw=raw)
    return Document(home, document.to_bytes())


def _cover(summary: Document, move: _Move, theirs: Document | None) -> None:
    """A summary covers turns only up to the first that neither side has dreamt."""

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
