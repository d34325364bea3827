"""A commit as the claims and lines that it changed.

History holds what was forgotten since, and quotes of turns that nothing cites any more. Where either must
stay unseen, only words that the memory still holds are shown. Transcripts are named, never compared.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from brain.errors import FormatError
from brain.formats import blocks, layout
from brain.formats.claim import ID_PATTERN, Claim
from brain.formats.encoding import Encoding, text_lines
from brain.formats.frontmatter import FrontMatter
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.history import Commit, Delta
from brain.viewer.site import Site
from brain.wiki.claims import StoredClaim

FILES_PER_VIEW = 50
SESSIONS_PER_VIEW = 100
CHECKS = {
    "form": "Every citation and link resolves, and no secret is written.",
    "conservation": "No claim vanished, and nobody's own text was changed.",
    "grounding": "Each quote is in its turn, and carries the names, numbers and dates claimed.",
    "consistency": "No constraint is broken.",
    "review": "A second model found each claim supported.",
}

_NAMES_A_CLAIM = re.compile(rf"\w+ ({ID_PATTERN})\b")
_LEFT_OUT = re.compile(r"^- left out: ([a-z-]+) in ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Line:
    change: str
    """`added`, `removed`, `moved off`, `reworded`, `updated`, `reopened`, or why the claim was closed."""
    text: str
    is_claim: bool = False
    was: str | None = None
    now: StoredClaim | None = None


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str | None
    """None where even its name is withheld."""
    state: str
    lines: list[Line]
    withheld: int


def operation_of(commit: Commit) -> str:
    return commit.trailers.get(history.OPERATION, "edit")


def checks_of(commit: Commit) -> list[str]:
    names = (each.strip() for each in commit.trailers.get(history.CHECKS, "").split(","))
    return [name for name in names if name not in ("", "none")]


def refusals_of(commit: Commit) -> Counter[str]:
    """The codes of the findings for which a Dream left something out, as far as its message lists them."""
    return Counter(_LEFT_OUT.findall(commit.body) if operation_of(commit) == "dream" else ())


def subject_of(site: Site, commit: Commit) -> str:
    """The subjects of Dreams and forgets hold only counts. Any other may quote."""
    operation = operation_of(commit)
    return (
        commit.subject if operation in ("dream", "forget") or not _is_wary(site) else operation.capitalize()
    )


def _is_wary(site: Site) -> bool:
    return site.has_forgotten or not site.transcripts


def claim_of(site: Site, commit: Commit) -> StoredClaim | None:
    """The claim that a `remember` or `retract` names by id, as the memory now holds it."""
    named = _NAMES_A_CLAIM.match(commit.subject) if operation_of(commit) in ("remember", "retract") else None
    return site.claim(named[1]) if named else None


def deltas_of(site: Site, commit: Commit) -> tuple[list[Delta], set[str]]:
    """The files to show, pages first, and the transcripts of the sessions that were touched."""
    every = history.changes_of(site.tree.git, commit)
    shown = [
        each
        for each in every
        if each.regular and is_text_path(each.path)
        if layout.is_page(each.path) or layout.is_note(each.path) or layout.is_rules(each.path)
    ]
    return shown, {layout.transcript_of(each.path) for each in every if layout.is_session_file(each.path)}


def file_change(site: Site, delta: Delta) -> FileChange:
    old, new = (_lines(site.tree.git.blob(blob) if blob else None) for blob in (delta.old, delta.new))
    common = set(old) & set(new)
    gone, come = ([_read(delta.path, line) for line in side if line not in common] for side in (old, new))
    lines = list(_compared(site, gone, come))
    state = "new" if delta.old is None else "deleted" if delta.new is None else "changed"
    if not _is_wary(site):
        return FileChange(delta.path, state, lines, 0)
    data = site.tree.read(delta.path)
    present = set(_lines(data))
    kept = [
        Line(each.change, each.text, each.is_claim, None, each.now)
        for each in lines
        if (each.now and each.now.claim.text == each.text) or (not each.is_claim and each.text in present)
    ]
    return FileChange(None if data is None else delta.path, state, kept, len(lines) - len(kept))


def _lines(data: bytes | None) -> list[str]:
    text = Encoding.read(data or b"")[1]
    body = text_lines(text[len(FrontMatter.parse(text).raw) :])
    return [
        line for line in body if line.strip() not in ("", blocks.SPACER) and not line.startswith("[cite:")
    ]


def _read(path: str, line: str) -> Claim | str:
    if "<!--" in line and layout.holds_claims(path):
        with contextlib.suppress(FormatError):
            if (claim := blocks.parse_block(line.lstrip()).claim) and claim.id:
                return claim
    return line


def _compared(site: Site, gone: Sequence[Claim | str], come: Sequence[Claim | str]) -> Iterator[Line]:
    before = {each.id: each for each in gone if isinstance(each, Claim)}
    after = {each.id for each in come if isinstance(each, Claim)}
    for each in gone:
        if isinstance(each, str):
            yield Line("removed", each)
        elif each.id not in after:
            now = site.claim(each.id or "")
            yield Line("moved off" if now and not now.claim.closed else "removed", each.text, True, None, now)
    for each in come:
        if isinstance(each, str):
            yield Line("added", each)
            continue
        old = before.get(each.id)
        was = old.text if old and old.text != each.text else None
        yield Line(_what_became_of(old, each), each.text, True, was, site.claim(each.id or ""))


def _what_became_of(old: Claim | None, new: Claim) -> str:
    if new.closed and not (old and old.closed):
        return new.closed
    if old is None:
        return "added"
    if old.closed and not new.closed:
        return "reopened"
    return "reworded" if old.text != new.text else "updated"
