"""`ScopedTree`: a view of a tree that hides whatever is outside an audience's scope.

Any code that reads a `Tree` can take a `ScopedTree`, and needs no scope check of its own.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from brain.formats import attributes, frontmatter, layout, projects
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.policy import FORMAT, Policy
from brain.formats.scope import OUTSIDE, Audience, Origin, Visibility, is_private
from brain.formats.session import Session
from brain.store.catalog_tables import line_keys
from brain.wiki import indexes
from brain.wiki.tree import Tree

_FIELDS = ("title", "type", "project", "created", "updated", "session", "through", "engine")
_LINE_END = re.compile(r"\r\n|\r|\n")


def scoped_to(tree: Tree, audience: Audience | None) -> Tree:
    """Return the tree as `audience` may see it, or the whole tree if `audience` is None."""
    return tree.whole if audience is None else ScopedTree(tree.whole, audience)


def origins_of(tree: Tree, claim_id: str) -> list[Origin]:
    """Return the origin of each copy of a claim."""
    query = "SELECT path FROM {db}.claims WHERE {seen} AND id = ?"
    return [Origin.parse(tree.origins(path)[claim_id]) for (path,) in tree.rows(query, claim_id)]


def is_global(tree: Tree, claim_id: str) -> bool:
    """Whether the claim is shown in every project."""
    return any(origin.is_everywhere(tree.policy) for origin in origins_of(tree, claim_id))


class ScopedTree(Tree):
    """A live, filtered view of a tree. Never commit content read through it: hidden lines would be lost."""

    def __init__(self, whole: Tree, audience: Audience) -> None:
        self._whole, self.audience = whole, audience
        self.catalog, self.git = whole.catalog, whole.git
        self.passed = {}
        self.reworded = {} if whole.reworded == {} else None
        self.visibility = Visibility(audience, whole.policy)

    def __exit__(self, *exception: object) -> None:
        self._whole.__exit__()

    @property
    def whole(self) -> Tree:
        return self._whole

    @cached_property
    def base(self) -> Tree:
        return scoped_to(self._whole.base, self.audience)

    @cached_property
    def policy(self) -> Policy:
        return self._whole.policy

    @cached_property
    def deletions(self) -> list[Deletion]:
        return self._whole.deletions

    def rows(self, query: str, *parameters: object) -> list[Any]:
        return self._whole.rows_for(self.visibility, query, parameters)

    def shows(self, path: str) -> bool:
        return bool(self.rows("SELECT 1 FROM {db}.files WHERE {seen} AND path = ?", path))

    def without_hidden_parts(self, claim: Claim) -> Claim:
        shown = claim.filter_citations(self.shows)
        return shown if self._may_name_project(claim) else replace(shown, project=None)

    def _may_name_project(self, claim: Claim) -> bool:
        return (
            claim.project is None
            or not is_private(claim.project, self.policy)
            or self.visibility.sees_project(claim.project)
        )

    def filtered_paths(self) -> set[str]:
        lines = self._whole.origin_rows("SELECT path, origin FROM {db}.file_origins WHERE {seen}")
        hidden = {path for path, label in lines if not self.visibility[label]}
        if not (hidden or self.policy.private):
            return set()
        visible = {path for path, label in lines if self.visibility[label]}
        cites = self._whole.rows("SELECT DISTINCT path, transcript FROM {db}.cites WHERE {seen}")
        partly_hidden = hidden.union(path for path, transcript in cites if transcript in hidden)
        settings_files = (layout.POLICY, layout.DELETIONS, layout.PROJECTS)
        return {
            path
            for path in visible
            if path in partly_hidden or path in settings_files or layout.is_generated(path)
        }

    # Files

    @property
    def change(self) -> Mapping[str, bytes | None]:
        changed = (path for path in list(self._whole.change) if self.shows(path) or self.base.shows(path))
        return {path: self.read(path) for path in changed}

    def read(self, path: str) -> bytes | None:
        """Hidden lines are blanked rather than removed, so that line numbers stay correct."""
        data = self._whole.read(path) if self.shows(path) else None
        if data is None:
            return None
        if layout.holds_claims(path):
            return self._visible_part(path, data)
        if path == layout.POLICY and self.policy.private:
            return (
                f"format = {FORMAT}\nowner = {json.dumps(self.policy.owner, ensure_ascii=False)}\n".encode()
            )
        if path == layout.DELETIONS and self._hides_anything():
            return "".join(f"{entry}\n" for entry in self.deletions if self._shows_entry(entry)).encode()
        if path == layout.PROJECTS:
            entries = (entry._replace(apart="") for entry in projects.parse(data))
            visible = [entry for entry in entries if self.visibility.sees_project(entry.project)]
            return projects.amend(None, visible) or b""
        if layout.is_generated(path) and self._hides_anything():
            return indexes.render(self, path, data if self.visibility.sees_project(OUTSIDE) else None)
        return data

    def _hides_anything(self) -> bool:
        labels = self._whole.origin_rows("SELECT DISTINCT origin FROM {db}.file_origins WHERE {seen}")
        return not all(self.visibility[label] for (label,) in labels)

    def _shows_entry(self, entry: Deletion) -> bool:
        query = "SELECT 1 FROM {db}.sessions WHERE {seen} AND id = ?"
        return self.shows(entry.file) if entry.file else bool(self.rows(query, entry.session))

    def _visible_part(self, path: str, data: bytes) -> bytes:
        origins = self._whole.origins(path)
        visible = {key for key, label in origins.items() if self.visibility[label]}
        cited = self._whole.rows("SELECT DISTINCT transcript FROM {db}.cites WHERE {seen} AND path = ?", path)
        document = Document(path, data)
        is_whole = len(visible) == len(origins) and not document.problems
        if is_whole and all(self.shows(transcript) for (transcript,) in cited):
            return data
        keys = line_keys(document)
        shown = {index for index, key in enumerate(keys) if key in visible}
        used = {label for index in shown for label in document.blocks[index].labels}
        defined = {
            label
            for label, citation in document.definitions().items()
            if label in used and citation and self.shows(citation.path)
        }
        parts = [document.front.raw if is_whole else _minimal_front_matter(document)]
        for index, block in enumerate(document.blocks):
            if index in shown:
                raw = _without_citations(block, defined)
                if block.claim and block.claim.project and not self._may_name_project(block.claim):
                    raw = raw.replace(f" {attributes.format_pair('project', block.claim.project)}", "")
                parts.append(raw)
            elif (
                block.labels[0] in defined
                if block.kind == "definition"
                else _is_needed_heading(document, index, shown)
            ):
                parts.append(block.raw)
            else:
                parts.append("\n" * len(_LINE_END.findall(block.raw)))
        return "".join(parts).encode(errors="replace")

    def document(self, path: str) -> Document | None:
        return self.parsed(path)

    def write(self, path: str, data: bytes | None) -> None:
        self._whole.write(path, data)

    def save(self, document: Document) -> None:
        self._whole.save(document)

    def session(self, path: str) -> Session | None:
        return self._whole.session(path) if self.shows(path) else None

    def lazy_session(self, path: str) -> Session | None:
        return self._whole.lazy_session(path) if self.shows(path) else None


def _minimal_front_matter(document: Document) -> str:
    """Render the front matter without aliases or fields that a person added."""
    fields = {key: value for key in _FIELDS if (value := document.front.text(key))}
    front = frontmatter.render(fields) if fields else ""
    return front + "\n" * (len(_LINE_END.findall(document.front.raw)) - front.count("\n"))


def _without_citations(block: Block, defined: Collection[int]) -> str:
    raw = block.raw
    for label in (label for label in block.labels if label not in defined):
        raw = re.sub(rf" ?\[(?i:cite):{label}\]", "", raw)
    return raw


def _is_needed_heading(document: Document, index: int, shown: Collection[int]) -> bool:
    """Whether the block is a heading whose section contains a shown block."""
    level = document.blocks[index].level
    for later in range(index + 1, len(document.blocks)) if level else ():
        if later in shown:
            return True
        if 0 < document.blocks[later].level <= level:
            break
    return False
