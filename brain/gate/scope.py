"""The scope check: a model must not move one project's content to where other projects can see it."""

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
    """Check one file. `audience` is the project that this Dream works on."""
    for block, claim in edit.added_claims():
        if fault := _claim_fault(tree, claim, edit.path, audience):
            yield Finding(edit.path, block.line, _CODE, *fault, claim=claim.id)
    if (
        audience
        and edit.new
        and _text_outside_claims(edit.new) - _text_outside_claims(edit.old)
        and not _may_edit(tree, edit, audience)
    ):
        message = "This file's names and links would be shown outside this Dream's project."
        yield Finding(edit.path, 1, _CODE, message, "Add a claim of this project to it, or leave it alone.")


def _claim_fault(tree: Tree, claim: Claim, path: str, audience: Audience | None) -> tuple[str, str] | None:
    claim_id = claim.id or ""
    earlier = claims.copies(tree.base, claim_id)
    # Attributes such as `applies` are text too, and are shown with the claim.
    adds_attribute = not {*claim.extra} <= {pair for old in earlier.values() for pair in old.extra}
    is_new = adds_attribute or not any(
        _content(claim) == _content(old) and claim.code in (None, old.code) for old in earlier.values()
    )
    if path.startswith(SHARED_NOTES) and path not in earlier:
        return (
            "Only the owner can share a claim with all projects.",
            "Put it on a page, or under another topic.",
        )
    if earlier and is_global(tree.base, claim_id):
        if is_new:
            return (
                "This claim is shared with all projects, so Dream may not reword it.",
                "Add a new claim instead.",
            )
        return None
    # Normalization may close or reopen any project's claims, which adds no text.
    if not (is_new or path not in earlier or (new_citations(claim, earlier) and not claim.closed)):
        return None
    origin = Origin.parse(tree.origins(path)[claim_id])
    before = {place for old in origins_of(tree.base, claim_id) for place in old.places}
    if len(origin.places) > 1 and (is_new or origin.places != before):
        return (
            "The claim cites sessions of different projects, or is on another project's page.",
            "Write a claim for each project, from that project's sessions and on its own pages.",
        )
    if audience and origin.projects and project_or_none(audience.project) not in origin.places:
        return "The claim belongs to another project than this Dream's.", "Cite only this project's sessions."
    return None


def _content(claim: Claim) -> tuple[object, ...]:
    return claim.text, claim.facts, claim.when


def _text_outside_claims(document: Document | None) -> set[str | None]:
    """Return a file's text outside its claims. Headings are left out: they show only above visible claims."""
    if document is None:
        return set()
    prose = {block.prose for block in document.blocks if block.kind in ("text", "links")}
    return {document.title, *document.aliases, document.front.text("project"), *prose}


def _may_edit(tree: Tree, edit: Edit, audience: Audience) -> bool:
    """Whether the file belongs to the project, has one of its claims, or is shown to no other project."""
    here, visibility = project_or_none(audience.project), Visibility(audience, tree.policy)
    labels = tree.origins(edit.path)
    if FILE in labels:
        return visibility[labels[FILE]]
    origins = [Origin.parse(label) for key, label in labels.items() if key not in (TEXT, PREFERENCE, POINTER)]
    if any(here in origin.places for origin in origins):
        return True
    if origins:
        return False
    if not layout.is_page(edit.path):
        return True
    # Aliases record no project, so on a page without claims they would pass to the next project to add one.
    old_aliases = edit.old.aliases if edit.old else ()
    adds_alias = edit.new and not {*edit.new.aliases} <= {*old_aliases}
    return not adds_alias and (edit.old is None or scoped_to(tree.base, audience).shows(edit.path))
