"""Detecting the guesses written by the first release's offline engine, so that agents never see them.

That engine did not mark its claims, so they are recognised by their wording and by the Dream that wrote them.
The next Dream closes the guesses and marks the other claims, after which nothing here matches.
"""

import re
from collections.abc import Callable
from functools import cached_property

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.session import Session
from brain.store.git import Git
from brain.text.words import words

# The closing notes that a Dream gives to the old engine's claims.
GUESSED_NOTE = "Guessed by an earlier offline engine."
SPLIT_NOTE = "Replaced by one claim for each statement."

_LEGACY_WORDING = re.compile(
    r"(?P<label>Other than [^“]+: |(?:Asked|About|Reply|Outcome|Left open|Ruled out|From a note|Worked): )?"
    r"(?P<quote>“.*”|(?<=Worked: )`.*`)(?: \([^()]*\))?|(?P<files>Changed(?:, [\d-]+)?: `.*`)"
)
_ADDED_CLAIM = re.compile(rb"^\+.*<!-- c:(\w+)", re.MULTILINE)


class GuessFinder:
    def __init__(self, git: Git, commit: str, session_in: Callable[[str, bytes], Session | None]) -> None:
        self._git, self._commit, self._session_in = git, commit, session_in
        self._offline: dict[str, bool] = {}
        self._statement_cache: dict[str, list[tuple[int, str]] | None] = {}

    def in_document(self, document: Document) -> dict[str, bool]:
        """Map the id of each old-engine claim to whether it is a guess.

        A claim is not a guess if the current engine would also have written it.
        """
        verdicts = ((claim.id or "", self._is_guess(claim)) for claim in document.claims())
        return {claim_id: guessed for claim_id, guessed in verdicts if guessed is not None}

    def _is_guess(self, claim: Claim) -> bool | None:
        """Returns None if the old engine did not write the claim."""
        wording = _LEGACY_WORDING.fullmatch(claim.text)
        is_verified = any(
            (claim.extra, claim.by_hand, claim.reviewed, claim.pinned, claim.when, claim.premises)
        )
        if (
            not wording
            or is_verified
            or not claim.citations
            or claim.closed not in (None, "superseded", "ended")
        ):
            return None
        first = claim.citations[0]
        quoted = "".join(words(markup.plain(wording["quote"] or "")))
        if wording["quote"] and quoted != "".join(words(first.quote)):
            return None
        if not (self._is_dreamt_offline(first.path) or claim.id in self._added_offline):
            return None
        stated = [self._statements(citation.path) for citation in claim.citations]
        if stated[0] is None:
            return None
        # A quote that goes beyond the recognised statements is a guess too, as are its facts.
        return bool(wording["label"] or wording["files"]) or not any(
            _is_made_of(citation.quote, [quote for turn, quote in statements or () if turn == citation.turn])
            for citation, statements in zip(claim.citations, stated, strict=True)
        )

    def _read(self, path: str) -> bytes:
        return self._git.blob(f"{self._commit}:{path}") or b""

    def _is_dreamt_offline(self, transcript: str) -> bool:
        if transcript not in self._offline:
            path = layout.summary_of(transcript)
            self._offline[transcript] = Document(path, self._read(path)).front.text("engine") == "offline"
        return self._offline[transcript]

    @cached_property
    def _added_offline(self) -> set[str]:
        """Ids of the claims that offline Dreams added, from Git history.

        Needed once a model has reread a session, because the summary then names the new engine.
        """
        options = ("--format=", "-U0", "--no-ext-diff", "--no-textconv", "--grep=^Brain-Engine: offline$")
        patch = self._git.run("log", *options, self._commit, "--")
        return {claim_id.decode() for claim_id in _ADDED_CLAIM.findall(patch)}

    def _statements(self, transcript: str) -> list[tuple[int, str]] | None:
        """The turn number and quote of each statement that the current engine finds.

        Returns None for a `remember` session, whose claim may have any wording.
        """
        from brain.formats.statements import typed_statements

        if transcript not in self._statement_cache:
            session = self._session_in(transcript, self._read(transcript))
            statements = (
                [(match.turn.number, match.statement.quote) for match in typed_statements(session)]
                if session
                else []
            )
            self._statement_cache[transcript] = None if session and session.kind == "remember" else statements
        return self._statement_cache[transcript]


def _is_made_of(quote: str, statements: list[str]) -> bool:
    from brain.text.english import content_roots

    parts = [statement for statement in statements if quotes_overlap(statement, quote)]
    return bool(parts) and content_roots(quote) <= content_roots(" ".join(parts))


def is_retired(claim: Claim) -> bool:
    return claim.note in (GUESSED_NOTE, SPLIT_NOTE)


def quotes_overlap(first: str, second: str) -> bool:
    """Whether one quote contains the other, ignoring final punctuation."""
    return first.rstrip(".! ") in second or second.rstrip(".! ") in first
