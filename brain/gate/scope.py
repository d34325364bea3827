"""What a model may not do to scope: carry one project's words to where another is given them."""

from collections.abc import Iterator

from brain.errors import Finding
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.scope import SHARED_NOTES, Audience, Origin, Visibility, project_or_none
from brain.gate.edits import Edit, new_citations
from brain.store.scope_filter import FILE, POINTER, PREFERENCE, TEXT
from brain.wiki import claims
from brain.wiki.scoped import is_global, origins_of, scoped_to
from brain.wiki.tree import Tree

_CODE = "crosses-projects"


def check_scope(tree: Tree, edit: Edit, audience: Audience | None) -> Iterator[Finding]:
    """`audience` is that of the Dream, which works for one project."""
    for block, claim in edit.added_claims():
        if fault := _claim_fault(tree, claim, edit.path, audience):
            yield Finding(edit.path, block.line, _CODE, *fault, claim=claim.id)
    if (
        audience
        and edit.new
        and _wording(edit.new) - _wording(edit.old)
        and not _has_say(tree, edit, audience)
    ):
        message = "This file's names and links would be shown outside this Dream's project."
        yield Finding(edit.path, 1, _CODE, message, "Add a claim of this project to it, or leave it alone.")


def _claim_fault(tree: Tree, claim: Claim, path: str, audience: Audience | None) -> tuple[str, str] | None:
    claim_id = claim.id or ""
    earlier = claims.copies(tree.base, claim_id)
    is_new = not any(
        _words(claim) == _words(old) and claim.code in (None, old.code) for old in earlier.values()
    )
    if path.startswith(SHARED_NOTES) and path not in earlier:
        return "Only the owner gives a claim to all projects.", "Put it on a page, or under another topic."
    if earlier and is_global(tree.base, claim_id):
        if is_new:
            return "This claim is given in every project, so its words stay.", "Add a claim of your own."
        return None
    # Bookkeeping closes and reopens any project's claims, and adds no words in doing so.
    if not (is_new or path not in earlier or (new_citations(claim, earlier) and not claim.closed)):
        return None
    origin = Origin.parse(tree.origins(path)[claim_id])
    before = {place for old in origins_of(tree.base, claim_id) for place in old.places}
    if len(origin.places) > 1 and (is_new or origin.places != before):
        return (
            "Its evidence, or its evidence and its page, come from different projects.",
            "Write a claim for each project, from that project's sessions and on its own pages.",
        )
    if audience and origin.projects and project_or_none(audience.project) not in origin.places:
        return "It is not of this Dream's project.", "Cite only this project's sessions."
    return None


def _words(claim: Claim) -> tuple[object, ...]:
    return claim.text, claim.facts, claim.when


def _wording(document: Document | None) -> set[str | None]:
    """All that a file says outside its claims. A heading is shown only above a claim."""
    if document is None:
        return set()
    prose = {block.prose for block in document.blocks if block.kind in ("text", "links")}
    return {document.title, *document.aliases, document.front.text("project"), *prose}


def _has_say(tree: Tree, edit: Edit, audience: Audience) -> bool:
    """Whether the file is the project's own, holds a claim of the project, or is given to nobody."""
    here, given = project_or_none(audience.project), Visibility(audience, tree.policy)
    labels = tree.origins(edit.path)
    if FILE in labels:
        return given[labels[FILE]]
    said = [Origin.parse(label) for key, label in labels.items() if key not in (TEXT, PREFERENCE, POINTER)]
    if any(here in origin.places for origin in said):
        return True
    return not said and (
        edit.old is None or not layout.is_page(edit.path) or scoped_to(tree.base, audience).shows(edit.path)
    )
