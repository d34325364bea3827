"""From what the user names to entries for the deletion log."""

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats import layout, phrases
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion, mask_name
from brain.formats.session import DOCUMENT, Session, Turn
from brain.formats.times import today
from brain.formats.tombstones import opening_key, session_keys, text_key, turn_key
from brain.formats.transcript import Transcript
from brain.importers.projects import place_of
from brain.ops.forgetting import fragments
from brain.ops.projects import barring, learning, naming
from brain.store.git import decode_path
from brain.wiki import claims, pages, sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree

_DISTINCT_WORDS = 5
"""A shorter quote could be said anywhere about anything, so it goes only from its own session."""
_OWN_SENSE_WORDS = 3
"""A shorter quote, such as "yes", takes its sense from the rest of its turn, which then goes whole."""
_SHORTEST = 3
_NAMED_AFTER_FILES = (DOCUMENT, "connector")
_OWN_WORDS = """forgotten | sessions undated transcript md | summary md | knowledge index md | notes
    | entities | concepts | projects | learnings | rules | deletions md | instructions md | agents md
    | brain toml | gitignore | gitattributes | cite | title | type | aliases | project | kind | source id
    | session | through | engine | created | updated | started | refs heads | tags | stash | stashes"""


@dataclass(frozen=True, slots=True)
class Request:
    claim: str | None = None
    session: str | None = None
    project: str | None = None
    text: str | None = field(default=None, repr=False)
    purge: bool = False

    def check(self) -> None:
        named = sum(each is not None for each in (self.claim, self.session, self.project, self.text))
        if named > 1 or not (named or self.purge):
            raise UsageError(
                "Name one claim, session, project or phrase; or purge what is already forgotten."
            )
        if self.text is not None and (fault := _fault(self.text)):
            raise UsageError(f"That phrase cannot be forgotten: {fault}. Give more of the words around it.")


def _fault(phrase: str) -> str | None:
    letters = "".join(phrases.words_of(phrase))
    if len(letters) < (_SHORTEST if letters.isascii() else _SHORTEST - 1):
        return "it has too few letters and digits"
    own = f" {' '.join(_OWN_WORDS.split())} "
    if any(f" {' '.join(words)} " in own for words in phrases.phrase_variants(phrase)):
        return "the memory's own layout is spelt with it"
    return None


def entries_for(tree: Tree, request: Request) -> list[Deletion]:
    """Those that the log lacks. What is already forgotten needs none, so a rerun is no error."""
    # One salt for a log, so that a text is read once however many phrases there are.
    salt = next((entry.salt for entry in tree.deletions if entry.salt), None) or secrets.token_hex(8)
    if request.text is not None:
        found = _everywhere(tree, salt, [request.text])
    elif request.session is not None:
        found = _named_session(tree, salt, request.session)
    elif request.project is not None:
        found = _project(tree, salt, request.project)
    elif request.claim is not None:
        found = _claim(tree, salt, request.claim)
    else:
        return []
    known = {replace(entry, date="") for entry in tree.deletions}
    return [entry for entry in dict.fromkeys(found) if replace(entry, date="") not in known]


def _everywhere(tree: Tree, salt: str, texts: list[str]) -> Iterator[Deletion]:
    spellings = [words for text in texts for words in phrases.phrase_variants(text)]
    return _hashed(salt, [*spellings, *fragments.of(tree, spellings)])


def _hashed(salt: str, spellings: list[list[str]]) -> Iterator[Deletion]:
    for words in spellings:
        yield Deletion(
            today(), "forgotten", salt=salt, hash=phrases.phrase_hash(salt, words), words=len(words)
        )


def _named_session(tree: Tree, salt: str, session_id: str) -> Iterator[Deletion]:
    if info := sessions.by_id(tree, session_id):
        yield _session(tree, salt, info)
    elif not tree.barrier.bars_id(session_id):
        former = [(path, each) for path, each in _former(tree) if each.id == session_id]
        if not former:
            raise NotFoundError(f"There is no session {session_id!r}. sessions/index.md lists them.")
        yield from (session_entry(salt, path, each) for path, each in former)


def _former(tree: Tree) -> Iterator[tuple[str, Session]]:
    """The sessions that only the history holds, as after an undone import, each as it last read."""
    options = ("--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=D")
    fields = tree.git.run("log", *options, tree.commit, "--", "sessions").split(b"\0")
    for status, path in zip(fields[::2], map(decode_path, fields[1::2]), strict=False):
        if layout.is_transcript(path) and tree.read(path) is None:
            with contextlib.suppress(FormatError):
                session = Transcript.parse(tree.git.blob(status.split()[2].decode()) or b"").session
                if not (sessions.by_id(tree, tree.barrier.name(session.id)) or tree.barrier.bars(session)):
                    yield path, replace(session, project=tree.barrier.label(session.project))


def session_entry(salt: str, path: str, session: Session) -> Deletion:
    keys = tuple(dict.fromkeys(session_keys(salt, path, session)))
    opening = opening_key(salt, session)
    return Deletion(today(), "forgotten", session=_logged_id(session), salt=salt, keys=keys, opening=opening)


def _logged_id(session: Session | SessionInfo) -> str:
    return mask_name(session.id) if session.kind in _NAMED_AFTER_FILES else session.id


def turn_entry(salt: str, session: Session, turn: Turn) -> Deletion:
    keys = (text_key(salt, turn.text), *filter(None, [turn_key(session, turn)]))
    return Deletion(today(), "forgotten", session=session.id, turn=turn.number, salt=salt, keys=keys)


def _session(tree: Tree, salt: str, info: SessionInfo) -> Deletion:
    if session := tree.session(info.path):
        return session_entry(salt, info.path, session)
    return Deletion(today(), "forgotten", session=_logged_id(info), salt=salt)


def _project(tree: Tree, salt: str, given: str) -> Iterator[Deletion]:
    known = learning.up_to_date(tree)
    for _, former in _former(tree):
        if former.project:
            known.note(former.project)
    meant = naming.candidates(known, given, by_ending=False)
    place = place_of(str(absolute(given))) if naming.is_path(given) else None
    if not meant and (
        any(map(tree.barrier.bars_project, (given, naming.project_name(given))))
        or (place and barring.is_forgotten(tree.barrier, known, place))
    ):
        return
    meant = meant or naming.candidates(known, given)
    if not meant:
        raise NotFoundError(
            f"No session has the project {given!r}; if you have forgotten it already, none is left. "
            f"The projects are: {', '.join(known.names) or 'none'}."
        )
    if len(set(map(layout.name_key, meant))) > 1:
        raise naming.ambiguity(given, meant)
    for project in meant:
        if place and known.of(place) == project:
            learning.learn(known, place, project, "")
        yield from barring.deletions_for(salt, barring.keys_of_project(known, project, meant))
    infos = (info for info in sessions.list_all(tree) if info.project)
    yield from (_session(tree, salt, info) for info in infos if known.canonical(info.project or "") in meant)


def _claim(tree: Tree, salt: str, typed: str) -> Iterator[Deletion]:
    held = claims.lookup(tree, typed)
    if held is None:
        if typed.strip().removeprefix("c:") not in tree.barrier.claims:
            raise NotFoundError(
                f"There is no claim {typed!r}. `brain claims --all` lists their ids; a phrase needs --text."
            )
        return
    yield Deletion(today(), "forgotten", claim=held.id)
    yield from _evidence(tree, salt, held.claim)
    texts = (*(citation.quote for citation in held.claim.citations), pages.plain_text(tree, held.claim.text))
    yield from _everywhere(tree, salt, list(filter(_is_distinct, texts)))


def _evidence(tree: Tree, salt: str, claim: Claim) -> Iterator[Deletion]:
    for citation in claim.citations:
        info, session = sessions.by_path(tree, citation.path), tree.session(citation.path)
        turn = session.turn(citation.turn) if session else None
        if not (info and session and turn and turn.text):
            continue
        whole = text_key(salt, citation.quote) == text_key(salt, turn.text)
        if session.kind == "remember":
            yield _session(tree, salt, info)
        elif (
            whole or len(phrases.words_of(citation.quote)) < _OWN_SENSE_WORDS or _is_cut(citation.quote, turn)
        ):
            yield turn_entry(salt, session, turn)
        elif not _is_distinct(citation.quote):
            yield from (
                replace(each, within=mask_name(session.id))
                for each in _hashed(salt, phrases.phrase_variants(citation.quote))
            )


def _is_cut(quote: str, turn: Turn) -> bool:
    """Whether the quote starts or ends inside a word, so that it is no phrase of its turn."""
    part, whole = (f" {' '.join(phrases.words_of(text))} " for text in (quote, turn.text))
    return part not in whole


def _is_distinct(text: str) -> bool:
    return len(phrases.words_of(text)) >= _DISTINCT_WORDS and not _fault(text)
