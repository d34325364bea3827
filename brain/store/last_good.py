"""Fallbacks for a file that no longer parses: its newest version that does.

Forgetting edits only current files, so an old version may contain forgotten text. That text is removed here.
"""

import contextlib
from collections.abc import Iterator

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.session import Session
from brain.formats.tombstones import TombstoneFilter, claim_texts
from brain.formats.transcript import Transcript
from brain.store import history
from brain.store.git import Git
from brain.text.words import fold_space

_VERSIONS_SEARCHED = 50


def claims(git: Git, commit: str, path: str) -> list[Claim]:
    documents = (Document(path, data) for data in history.versions(git, commit, path, _VERSIONS_SEARCHED))
    return without_forgotten(git, commit, next((old.claims() for old in documents if not old.problems), []))


def without_forgotten(git: Git, commit: str, old_claims: list[Claim]) -> list[Claim]:
    """Drop the claims that were forgotten, contain a forgotten phrase, or have lost a quote."""
    tombstones = _read_tombstones(git, commit)
    if not tombstones:
        return old_claims
    cited = {citation.path for claim in old_claims for citation in claim.citations}
    blobs = {path: git.blob(f"{commit}:{path}") for path in cited if layout.is_transcript(path)}
    sessions = {
        path: session_or_none(data) or session(git, commit, path) for path, data in blobs.items() if data
    }

    def is_supported(citation: Citation) -> bool:
        source = sessions.get(citation.path)
        turn = source.turn(citation.turn) if source else None
        return turn is not None and fold_space(citation.quote) in fold_space(turn.text)

    return [
        claim
        for claim in old_claims
        if claim.id not in tombstones.claims
        and not tombstones.phrases.found_in(*claim_texts(claim))
        and all(map(is_supported, claim.citations))
    ]


def session(git: Git, commit: str, path: str) -> Session | None:
    versions = history.versions(git, commit, path, _VERSIONS_SEARCHED)
    latest, tombstones = (
        next(filter(None, map(session_or_none, versions)), None),
        _read_tombstones(git, commit),
    )
    return None if latest is None or tombstones.blocks(latest) else tombstones.scrub_session(latest)


def rule_versions(git: Git, commit: str, path: str) -> Iterator[bytes]:
    """Versions of a rules file, newest first, except those that contain a forgotten phrase."""
    tombstones = _read_tombstones(git, commit)
    for data in history.versions(git, commit, path, _VERSIONS_SEARCHED):
        if not tombstones.phrases.found_in(Encoding.read(data)[1]):
            yield data


def session_or_none(data: bytes) -> Session | None:
    try:
        return Transcript.parse(data).session
    except FormatError:
        return None


def _read_tombstones(git: Git, commit: str) -> TombstoneFilter:
    """Read the newest version of the deletion log that parses."""
    for data in history.versions(git, commit, layout.DELETIONS, _VERSIONS_SEARCHED):
        with contextlib.suppress(FormatError):
            return TombstoneFilter(deletions.parse(data))
    return TombstoneFilter(())
