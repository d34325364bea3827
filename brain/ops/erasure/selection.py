"""Turns what the user asks to forget into tombstones for the deletion log."""

import contextlib
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats import layout, phrases
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion, mask_name, span_of
from brain.formats.encoding import Encoding
from brain.formats.phrases import CLIP, MARK, words_of
from brain.formats.session import CHECKOUT, DOCUMENT, Session, Turn, is_same_message
from brain.formats.times import today
from brain.formats.tombstones import claim_texts, opening_key, session_keys, text_key, turn_key
from brain.formats.transcript import Transcript
from brain.importers.checkouts import place_of
from brain.ops.projects import naming, project_tombstones, tracking
from brain.store.git import decode_path
from brain.wiki import claims, pages, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

_DISTINCT_WORDS = 5
"""A shorter quote could occur anywhere by chance, so it is removed only from its own session."""
_SELF_CONTAINED_WORDS = 3
"""A shorter quote, such as "yes", depends on the rest of its turn, so the whole turn is removed."""
_MIN_PHRASE_LETTERS = 3
_NAMED_AFTER_FILES = (DOCUMENT, "connector")
_LAYOUT_WORDS = """forgotten | sessions undated transcript md | summary md | knowledge index md | notes
    | entities | concepts | projects | learnings | rules | deletions md | instructions md | agents md
    | brain toml | gitignore | gitattributes | cite | title | type | aliases | project | kind | source id
    | session | through | engine | created | updated | started | refs heads | tags | stash | stashes"""
_CLIP_LINE = re.compile(CLIP.pattern.replace(r"\n", ""))
_MIN_FRAGMENT_BYTES = 3


@dataclass(frozen=True, slots=True)
class ForgetRequest:
    claim: str | None = None
    session: str | None = None
    project: str | None = None
    text: str | None = field(default=None, repr=False)
    purge: bool = False

    def check(self) -> None:
        targets = sum(target is not None for target in (self.claim, self.session, self.project, self.text))
        if targets > 1 or not (targets or self.purge):
            raise UsageError(
                "Name one claim, session, project or phrase; or purge what is already forgotten."
            )
        if self.text is not None and (reason := _why_unusable(self.text)):
            raise UsageError(f"That phrase cannot be forgotten: {reason}. Give more of the words around it.")


def _why_unusable(phrase: str) -> str | None:
    letters = "".join(phrases.words_of(phrase))
    if len(letters) < (_MIN_PHRASE_LETTERS if letters.isascii() else _MIN_PHRASE_LETTERS - 1):
        return "it has too few letters and digits"
    reserved = f" {' '.join(_LAYOUT_WORDS.split())} "
    if any(f" {' '.join(words)} " in reserved for words in phrases.phrase_variants(phrase)):
        return "the memory's own layout uses it"
    return None


def tombstones_for(tree: Tree, request: ForgetRequest) -> list[Deletion]:
    """The tombstones that the log lacks. Repeating a request gives none, and is not an error."""
    salt = _salt(tree)
    if request.text is not None:
        entries = _phrase_tombstones(tree, salt, [request.text])
    elif request.session is not None:
        entries = _tombstones_for_session(tree, salt, request.session)
    elif request.project is not None:
        entries = _tombstones_for_project(tree, salt, request.project)
    elif request.claim is not None:
        entries = _tombstones_for_claim(tree, salt, request.claim)
    else:
        return []
    logged = {replace(entry, date="") for entry in tree.deletions}
    return [entry for entry in dict.fromkeys(entries) if replace(entry, date="") not in logged]


def _salt(tree: Tree) -> str:
    """One salt for the whole log, so that a text is hashed once however many phrases there are."""
    return next((entry.salt for entry in tree.deletions if entry.salt), None) or secrets.token_hex(8)


def report_tombstones(tree: Tree, removed: Sequence[Claim]) -> Iterator[tuple[str, Deletion]]:
    """A report that code is gone repeats a name from a claim. It goes with the last claim that needs it."""
    texts, salt = " ".join(text for claim in removed for text in claim_texts(claim) if text), _salt(tree)
    marked = {gone.name for stored in claims.outdated(tree) for gone in stored.claim.mark.gone}
    for info in sessions.list_all(tree) if removed else ():
        if info.kind != CHECKOUT or not (session := tree.session(info.path)):
            continue
        citing = (
            stored
            for stored in claims.citing(tree, info.path)
            if not all(map(layout.is_summary, stored.files))
        )
        needed = {one.turn for stored in citing for one in stored.claim.citations if one.path == info.path}
        turns = [turn for turn in session.turns if turn.live]
        names = {turn: turn.text.removeprefix("`").partition("`")[0] for turn in turns}
        unneeded = [
            turn
            for turn, name in names.items()
            if name in texts and name not in marked and turn.number not in needed
        ]
        if unneeded and unneeded == turns:
            yield info.path, session_tombstone(salt, info.path, session)
        else:
            yield from ((info.path, turn_tombstone(salt, session, turn)) for turn in unneeded)


def _phrase_tombstones(tree: Tree, salt: str, texts: list[str]) -> Iterator[Deletion]:
    variants = [words for text in texts for words in phrases.phrase_variants(text)]
    return _hash_tombstones(salt, [*variants, *_clipped_fragments(tree, variants)])


def _hash_tombstones(salt: str, variants: list[list[str]]) -> Iterator[Deletion]:
    for words in variants:
        yield Deletion(
            today(), "forgotten", salt=salt, hash=phrases.phrase_hash(salt, words), words=len(words)
        )


def _tombstones_for_session(tree: Tree, salt: str, session_id: str) -> Iterator[Deletion]:
    if info := sessions.by_id(tree, session_id):
        yield _stored_session_tombstone(tree, salt, info)
    elif not tree.tombstones.blocks_id(session_id):
        former = [(path, session) for path, session in _deleted_sessions(tree) if session.id == session_id]
        if not former:
            raise NotFoundError(f"There is no session {session_id!r}. sessions/index.md lists them.")
        yield from (session_tombstone(salt, path, session) for path, session in former)


def _deleted_sessions(tree: Tree) -> Iterator[tuple[str, Session]]:
    """The last version of each session that only the history has, as after an undone import."""
    options = ("--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=D")
    fields = tree.git.run("log", *options, tree.commit, "--", "sessions").split(b"\0")
    for status, path in zip(fields[::2], map(decode_path, fields[1::2]), strict=False):
        if layout.is_transcript(path) and tree.read(path) is None:
            with contextlib.suppress(FormatError):
                session = Transcript.parse(tree.git.blob(status.split()[2].decode()) or b"").session
                if not (
                    sessions.by_id(tree, tree.tombstones.scrub_name(session.id))
                    or tree.tombstones.blocks(session)
                ):
                    yield path, replace(session, project=tree.tombstones.scrub_label(session.project))


def session_tombstone(salt: str, path: str, session: Session) -> Deletion:
    keys = tuple(dict.fromkeys(session_keys(salt, path, session)))
    opening = opening_key(salt, session)
    return Deletion(today(), "forgotten", session=_logged_id(session), salt=salt, keys=keys, opening=opening)


def _logged_id(session: Session | SessionInfo) -> str:
    return mask_name(session.id) if session.kind in _NAMED_AFTER_FILES else session.id


def turn_tombstone(salt: str, session: Session, turn: Turn) -> Deletion:
    keys = (text_key(salt, turn.text), *filter(None, [turn_key(session, turn)]))
    return Deletion(today(), "forgotten", session=session.id, turn=turn.number, salt=salt, keys=keys)


def _stored_session_tombstone(tree: Tree, salt: str, info: SessionInfo) -> Deletion:
    if session := tree.session(info.path):
        return session_tombstone(salt, info.path, session)
    return Deletion(today(), "forgotten", session=_logged_id(info), salt=salt)


def _tombstones_for_project(tree: Tree, salt: str, name: str) -> Iterator[Deletion]:
    known = tracking.scan_projects(tree)
    for _, former in _deleted_sessions(tree):
        if former.project:
            known.add_name(former.project)
    matches = naming.candidates(known, name, by_ending=False)
    place = place_of(str(absolute(name))) if naming.is_path(name) else None
    if not matches and (
        any(map(tree.tombstones.blocks_project, (name, naming.project_name(name))))
        or (place and project_tombstones.is_forgotten(tree.tombstones, known, place))
    ):
        return
    matches = matches or naming.candidates(known, name)
    if not matches:
        raise NotFoundError(
            f"No session has the project {name!r}; if you have forgotten it already, none is left. "
            f"The projects are: {', '.join(known.names) or 'none'}."
        )
    if len(set(map(layout.name_key, matches))) > 1:
        raise naming.ambiguity_error(name, matches)
    for project in matches:
        if place and known.of(place) == project:
            tracking.record_session(known, place, project, "")
        yield from project_tombstones.tombstones_for_keys(
            salt, project_tombstones.keys_of_project(known, project, matches)
        )
    infos = (info for info in sessions.list_all(tree) if info.project)
    yield from (
        _stored_session_tombstone(tree, salt, info)
        for info in infos
        if known.canonical(info.project or "") in matches
    )


def _tombstones_for_claim(tree: Tree, salt: str, name: str) -> Iterator[Deletion]:
    stored = claims.lookup(tree, name)
    if stored is None:
        if name.strip().removeprefix("c:") not in tree.tombstones.claims:
            raise NotFoundError(
                f"There is no claim {name!r}. `brain claims --all` lists their ids; a phrase needs --text."
            )
        return
    yield Deletion(today(), "forgotten", claim=stored.id)
    yield from _evidence_tombstones(tree, salt, stored.claim)
    texts = (
        *(citation.quote for citation in stored.claim.citations),
        pages.plain_text(tree, stored.claim.text),
    )
    yield from _phrase_tombstones(tree, salt, list(filter(_is_distinct, texts)))


def _evidence_tombstones(tree: Tree, salt: str, claim: Claim) -> Iterator[Deletion]:
    for citation in claim.citations:
        info, session = sessions.by_path(tree, citation.path), tree.session(citation.path)
        turn = session.turn(citation.turn) if session else None
        if not (info and session and turn and turn.text):
            continue
        is_whole_turn = text_key(salt, citation.quote) == text_key(salt, turn.text)
        if session.kind == "remember":
            yield _stored_session_tombstone(tree, salt, info)
        elif (
            is_whole_turn
            or len(phrases.words_of(citation.quote)) < _SELF_CONTAINED_WORDS
            or _splits_a_word(citation.quote, turn)
        ):
            yield turn_tombstone(salt, session, turn)
            # Another reading of the message has the same words. With the same key, that tombstone covers it.
            for other in session.turns:
                is_twin = other.withdrawn != turn.withdrawn and is_same_message(other, turn)
                if (
                    is_twin
                    and not (turn.key and other.key == turn.key)
                    and span_of(citation.quote, other.text)
                ):
                    yield turn_tombstone(salt, session, other)
        elif not _is_distinct(citation.quote):
            yield from (
                replace(entry, within=mask_name(session.id))
                for entry in _hash_tombstones(salt, phrases.phrase_variants(citation.quote))
            )


def _splits_a_word(quote: str, turn: Turn) -> bool:
    """Whether the quote starts or ends inside a word, so that it would not match its turn as a phrase."""
    part, whole = (f" {' '.join(phrases.words_of(text))} " for text in (quote, turn.text))
    return part not in whole


def _is_distinct(text: str) -> bool:
    return len(phrases.words_of(text)) >= _DISTINCT_WORDS and not _why_unusable(text)


# Clipped fragments


def _clipped_fragments(tree: Tree, variants: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """The parts of the phrases that are left where a tool's output was clipped.

    Each fragment includes the words of the clip marker beside it, so that it matches nowhere else.
    """
    joined = [" ".join(words) for words in variants]
    window = 100 + 4 * max(map(len, joined), default=0)
    for data in _transcript_versions(tree) if variants else ():
        text = Encoding.read(data)[1]
        for clip in _CLIP_LINE.finditer(text):
            before = words_of(text[max(clip.start() - window, 0) : clip.start()].rpartition(MARK)[2])
            after = words_of(text[clip.end() : clip.end() + window].partition(MARK)[0])
            for size in range(1, max(map(len, variants), default=0) + 1):
                head, tail = before[-size:], after[:size]
                if _is_long_enough(head) and any(phrase[:-1].startswith(" ".join(head)) for phrase in joined):
                    yield head + words_of(clip[0])
                if _is_long_enough(tail) and any(phrase[1:].endswith(" ".join(tail)) for phrase in joined):
                    yield words_of(clip[0]) + tail


def _is_long_enough(words: Sequence[str]) -> bool:
    return len("".join(words).encode(errors="replace")) >= _MIN_FRAGMENT_BYTES


def _transcript_versions(tree: Tree) -> Iterator[bytes]:
    """Every version of every transcript: an undone import is only in the history."""
    yield from (data or b"" for path, data in tree.change.items() if layout.is_transcript(path))
    listing = tree.git.run("rev-list", "--objects", "--all", "--reflog", "--missing=allow-any")
    for blob, _, path in (row.partition(" ") for row in decode_path(listing).split("\n")):
        if layout.is_transcript(path):
            yield tree.git.blob(blob) or b""
