"""Builds and checks the recorded lines that summaries and project pages share."""

from collections.abc import Iterable
from dataclasses import replace

from brain.formats import markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.work import RECORDED, Entry
from brain.gate import evidence
from brain.ops.sanitize import is_redacted
from brain.store.history import hand_written_lines
from brain.text.secrets import find_secrets
from brain.text.secrets.private import find_custom
from brain.wiki import claims
from brain.wiki.tree import Tree

BRANCHES = "Branches"


def recorded_line(sort: str, text: str, citations: Iterable[Citation], project: str | None) -> Claim:
    return Claim(
        text, tuple(dict.fromkeys(citations)), kind="outcome", project=project, extra=((RECORDED, sort),)
    )


def sort_of(claim: Claim) -> str | None:
    """Which kind of recorded line the claim is, such as `command`. None for any other claim."""
    return dict(claim.extra).get(RECORDED)


def is_recorded(claim: Claim) -> bool:
    return sort_of(claim) is not None


def without_forged_marks(tree: Tree, path: str, data: bytes) -> bytes:
    """Remove the "recorded" mark from each claim that an author, rather than code, wrote or changed.

    Marked lines skip the review, so an author must not be able to write or reword one.
    """
    document = Document(path, data)
    for claim in filter(is_recorded, document.claims()):
        stored = claims.get(tree, claim.id or "")
        same = stored and (stored.claim.content, stored.claim.extra) == (claim.content, claim.extra)
        if not (stored and same and {*claim.citations} <= {*stored.claim.citations}):
            document.replace(replace(claim, extra=tuple(pair for pair in claim.extra if pair[0] != RECORDED)))
    return document.to_bytes()


def quoted(text: str) -> str:
    return f"“{markup.escape_inline(text)}”"


def branch_link(transcript: str, entry: Entry, label: str) -> str | None:
    """A link rather than a claim: hosts log the branch, but often no turn has words to quote for it."""
    link = markup.wikilink(f"{transcript.removesuffix('.md')}#t{entry.turn}", label)
    return link if link.endswith(f"|{label}]]") else None


def checked_claim(tree: Tree, claim: Claim, path: str) -> Claim | None:
    """The claim with its id, or None if the gate would refuse it. One bad line must not block a Dream."""
    claim = replace(claim, id=claim.id or claim.fresh_id())
    texts = (markup.plain(claim.text), *(citation.quote for citation in claim.citations))
    refused = (
        claims.is_deleted_from(tree, claim.id or "", path)
        or any(claims.blocking_deletion(tree, citation) for citation in claim.citations)
        or any(is_redacted(text) or find_secrets(text) or find_custom(text) for text in texts)
        or tree.tombstones.phrases.found_in(*texts)
        or evidence.faults(tree, claim, path)
    )
    return None if refused else claim


def hand_written_text(tree: Tree, path: str) -> set[str]:
    """The lines of the committed file that a person wrote, stripped."""
    old = tree.base.parsed(path)
    lines = hand_written_lines(tree.git, tree.commit, path) if old else set()
    text = (tree.base.read(path) or b"").decode(errors="replace").split("\n")
    return {text[line - 1].strip() for line in lines} - {""}
