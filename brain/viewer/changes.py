"""The diff view: a commit as the claims and lines that it changed.

History contains text that has since been forgotten, and quotes of turns that are no longer cited. If either
must stay hidden, only text that is still in the memory is shown. Transcripts are listed, never diffed.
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
from brain.ops.log_and_diff import operation_of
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

_CLAIM_ID_IN_SUBJECT = re.compile(rf"\w+ ({ID_PATTERN})\b")
_LEFT_OUT = re.compile(r"^- left out: ([a-z-]+) in ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class DiffLine:
    change: str
    """`added`, `removed`, `moved off`, `reworded`, `updated`, `reopened`, or why the claim was closed."""
    text: str
    is_claim: bool = False
    was: str | None = None
    """The previous text of a reworded claim."""
    now: StoredClaim | None = None
    """The claim as it is in the memory today."""


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str | None
    """None if the file's name is hidden too."""
    state: str
    lines: list[DiffLine]
    withheld: int


def checks_of(commit: Commit) -> list[str]:
    names = (name.strip() for name in commit.trailers.get(history.CHECKS, "").split(","))
    return [name for name in names if name not in ("", "none")]


def refusals_of(commit: Commit) -> Counter[str]:
    """Count, by finding code, what a Dream's commit message lists as left out."""
    return Counter(_LEFT_OUT.findall(commit.body) if operation_of(commit) == "dream" else ())


def subject_of(site: Site, commit: Commit) -> str:
    """The subject to show. Dream and forget subjects hold only counts; others may quote hidden text."""
    operation = operation_of(commit)
    return (
        commit.subject
        if operation in ("dream", "forget") or not _hides_old_text(site)
        else operation.capitalize()
    )


def _hides_old_text(site: Site) -> bool:
    return site.has_forgotten or not site.transcripts


def claim_of(site: Site, commit: Commit) -> StoredClaim | None:
    """The current version of the claim that a `remember` or `retract` commit names."""
    match = (
        _CLAIM_ID_IN_SUBJECT.match(commit.subject)
        if operation_of(commit) in ("remember", "retract")
        else None
    )
    return site.claim(match[1]) if match else None


def deltas_of(site: Site, commit: Commit) -> tuple[list[Delta], set[str]]:
    """The changed pages, notes, rules and summaries, and the transcript paths of the changed sessions."""
    deltas = history.changes_of(site.tree.git, commit)
    shown = [
        delta
        for delta in deltas
        if delta.regular and is_text_path(delta.path)
        if layout.is_page(delta.path)
        or layout.is_note(delta.path)
        or layout.is_rules(delta.path)
        or (layout.is_summary(delta.path) and site.url_of(delta.path))
    ]
    return shown, {layout.transcript_of(delta.path) for delta in deltas if layout.is_session_file(delta.path)}


def file_change(site: Site, delta: Delta) -> FileChange:
    old, new = map(_body_lines, delta.contents(site.tree.git))
    common = set(old) & set(new)
    removed, added = (
        [_parse_line(delta.path, line) for line in side if line not in common] for side in (old, new)
    )
    lines = list(_diff(site, removed, added))
    state = "new" if delta.old is None else "deleted" if delta.new is None else "changed"
    if not _hides_old_text(site):
        return FileChange(delta.path, state, lines, 0)
    data = site.tree.read(delta.path)
    present = set(_body_lines(data))
    visible = [
        DiffLine(line.change, line.text, line.is_claim, None, line.now)
        for line in lines
        if (line.now and line.now.claim.text == line.text) or (not line.is_claim and line.text in present)
    ]
    return FileChange(None if data is None else delta.path, state, visible, len(lines) - len(visible))


def _body_lines(data: bytes | None) -> list[str]:
    text = Encoding.read(data or b"")[1]
    body = text_lines(text[len(FrontMatter.parse(text).raw) :])
    return [
        line for line in body if line.strip() not in ("", blocks.SPACER) and not line.startswith("[cite:")
    ]


def _parse_line(path: str, line: str) -> Claim | str:
    if "<!--" in line and layout.holds_claims(path):
        with contextlib.suppress(FormatError):
            if (claim := blocks.parse_block(line.lstrip()).claim) and claim.id:
                return claim
    return line


def _diff(site: Site, removed: Sequence[Claim | str], added: Sequence[Claim | str]) -> Iterator[DiffLine]:
    before = {item.id: item for item in removed if isinstance(item, Claim)}
    after = {item.id for item in added if isinstance(item, Claim)}
    for item in removed:
        if isinstance(item, str):
            yield DiffLine("removed", item)
        elif item.id not in after:
            current = site.claim(item.id or "")
            yield DiffLine(
                "moved off" if current and not current.claim.closed else "removed",
                item.text,
                True,
                None,
                current,
            )
    for item in added:
        if isinstance(item, str):
            yield DiffLine("added", item)
            continue
        old = before.get(item.id)
        was = old.text if old and old.text != item.text else None
        yield DiffLine(_change_label(old, item), item.text, True, was, site.claim(item.id or ""))


def _change_label(old: Claim | None, new: Claim) -> str:
    if new.closed and not (old and old.closed):
        return new.closed
    if old is None:
        return "added"
    if old.closed and not new.closed:
        return "reopened"
    return "reworded" if old.text != new.text else "updated"
