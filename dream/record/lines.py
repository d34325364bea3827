"""What all the record's lines share: their mark, and the checks that they pass before they are written."""

from collections.abc import Iterable
from dataclasses import replace

from brain.formats import markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.work import RECORDED, Entry
from brain.gate import evidence
from brain.ops.sanitizing import is_redacted
from brain.text.secrets import find_secrets
from brain.text.secrets.private import find_custom
from brain.wiki import claims
from brain.wiki.tree import Tree

BRANCHES = "Branches"


def line(sort: str, text: str, citations: Iterable[Citation], project: str | None) -> Claim:
    return Claim(
        text, tuple(dict.fromkeys(citations)), kind="outcome", project=project, extra=((RECORDED, sort),)
    )


def sort_of(claim: Claim) -> str | None:
    return dict(claim.extra).get(RECORDED)


def is_recorded(claim: Claim) -> bool:
    return sort_of(claim) is not None


def without_false_marks(tree: Tree, path: str, data: bytes) -> bytes:
    """An author's file, with the mark taken off each claim that code did not write just so.

    Marked lines are not put before a reviewer, so nobody else may write or reword one.
    """
    document = Document(path, data)
    for claim in filter(is_recorded, document.claims()):
        held = claims.get(tree, claim.id or "")
        same = held and (held.claim.content, held.claim.extra) == (claim.content, claim.extra)
        if not (held and same and {*claim.citations} <= {*held.claim.citations}):
            document.replace(replace(claim, extra=tuple(pair for pair in claim.extra if pair[0] != RECORDED)))
    return document.to_bytes()


def quoted(text: str) -> str:
    return f"“{markup.escape_inline(text)}”"


def branch_link(transcript: str, entry: Entry, label: str) -> str | None:
    """A link, and not a claim: a host logs the branch, and often no turn has words to quote for it."""
    link = markup.wikilink(f"{transcript.removesuffix('.md')}#t{entry.turn}", label)
    return link if link.endswith(f"|{label}]]") else None


def admitted(tree: Tree, claim: Claim, path: str) -> Claim | None:
    """The claim with its id, if the gate will take it. One refused line must not hold up a Dream."""
    claim = replace(claim, id=claim.id or claim.fresh_id())
    texts = (markup.plain(claim.text), *(citation.quote for citation in claim.citations))
    refused = (
        claims.is_deleted_from(tree, claim.id or "", path)
        or any(claims.blocking_deletion(tree, citation) for citation in claim.citations)
        or any(is_redacted(text) or find_secrets(text) or find_custom(text) for text in texts)
        or tree.barrier.phrases.found_in(*texts)
        or evidence.faults(tree, claim, path)
    )
    return None if refused else claim
