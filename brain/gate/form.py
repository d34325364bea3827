"""The form check on pages, notes and summaries: front matter, citations, links, markup and secrets."""

from collections.abc import Iterator

from brain.errors import Finding
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.gate.edits import Edit, new_citations
from brain.gate.forgotten import GENERATED_FIELDS
from brain.gate.grounding.parsing import parse_text, shared_roots
from brain.text.english import content_roots, is_past
from brain.text.secrets import find_secrets
from brain.text.secrets.private import find_custom
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree

_MAX_HEADING_WORDS = 10
_MAX_FIELD_WORDS = 3
_NAME_FIELDS = ("title", "aliases", "project", "session")
_LABELS = {"hypothesis": "hypothes", "inference": "infer"}
_PROBLEM_REMEDIES = {
    "bad-encoding": "Save it as UTF-8.",
    "bad-front-matter": "Fix the line; a value with quotes or colons goes in single quotes.",
    "bad-claim": "Fix the claim's comment. Until then the file keeps its last good claims.",
}


def parse_errors(document: Document) -> Iterator[Finding]:
    for problem in document.problems:
        message = f"{problem.message[0].upper()}{problem.message[1:].rstrip('.')}."
        yield Finding(document.path, problem.line, problem.code, message, _PROBLEM_REMEDIES[problem.code])


def check_front_matter(tree: Tree, document: Document) -> Iterator[Finding]:
    path, front = document.path, document.front
    if front.error:
        return
    if layout.is_summary(path):
        yield from _check_summary(tree, document)
    elif not front.text("title"):
        remedy = "Start the file with `---`, a line `title: …`, and `---`."
        yield Finding(path, 1, "bad-front-matter", "The file has no front matter with a title.", remedy)
    elif layout.is_page(path) and front.text("type") not in layout.PAGE_FOLDERS:
        remedy = f"Add `type:` with one of {', '.join(layout.PAGE_FOLDERS)}."
        yield Finding(
            path, front.lines_of("type").start, "bad-front-matter", "The page has no known type.", remedy
        )


def _check_summary(tree: Tree, document: Document) -> Iterator[Finding]:
    session = sessions.by_path(tree, layout.transcript_of(document.path))
    through = document.front.text("through") or ""
    if session is None:
        remedy = "Put a summary in the folder of its transcript."
        yield Finding(
            document.path, 1, "no-such-session", "There is no transcript beside this summary.", remedy
        )
    elif not (through.isdecimal() and len(through) < 10 and int(through) <= session.turns):
        yield Finding(
            document.path,
            document.front.lines_of("through").start,
            "bad-front-matter",
            f"`through` must be the last turn that the summary covers; the session has {session.turns}.",
            f"Write `through: {session.turns}` in the front matter.",
        )


def undefined_citations(document: Document, block: Block) -> Iterator[Finding]:
    definitions, claim_id = document.definitions(), block.claim.id if block.claim else None
    for label in dict.fromkeys(block.labels):
        if definitions.get(label) is None and block.kind != "definition":
            cause = "does not point at a turn" if label in definitions else "is not defined"
            remedy = (
                f'After a blank line, write [cite:{label}]: ../../sessions/…/transcript.md#tN "exact quote".'
            )
            yield Finding(
                document.path, block.line, "undefined-citation", f"[cite:{label}] {cause}.", remedy, claim_id
            )


def broken_links(tree: Tree, edit: Edit, block: Block) -> Iterator[Finding]:
    links = markup.links(block.prose)
    if not links or (block.claim and block.claim.closed):
        return
    # A link that was already broken is not a new error, even if its claim has just gained a citation.
    known = {link.target for old in edit.removed for link in markup.links(old.prose)}
    for target in dict.fromkeys(link.target for link in links):
        if pages.resolve(tree, target, edit.path) is None:
            if target in known and pages.resolve(tree.base, target, edit.path) is None:
                continue
            candidates = pages.by_name(tree, target)
            cause = f"could mean {' or '.join(candidates)}" if candidates else "leads to no page"
            remedy = "Link to a page by its file name, create the page, or drop the brackets."
            claim_id = block.claim.id if block.claim else None
            yield Finding(edit.path, block.line, "broken-link", f"[[{target}]] {cause}.", remedy, claim_id)


def orphaned_links(tree: Tree, edit: Edit) -> Iterator[Finding]:
    """Refuse to break links in other files by removing a page or one of its names."""
    if edit.old is None or not layout.is_page(edit.path):
        return
    new_names = (edit.new.name, edit.new.title, *edit.new.aliases) if edit.new else ()
    for name in {edit.old.name, edit.old.title, *edit.old.aliases}.difference(new_names):
        sources = [] if pages.resolve(tree, name) else pages.linking_to(tree, name)
        if sources:
            message = f"{sources[0]} links to [[{name}]], which would lead nowhere."
            yield Finding(
                edit.path, 1, "broken-link", message, "Keep the name as an alias, or change the links."
            )


def is_pointer(tree: Tree, path: str, prose: str) -> bool:
    """Whether a sentence only refers the reader to other pages, and so needs no citation."""
    links = markup.links(prose)
    targets = [pages.resolve(tree, link.target, path) for link in links]
    linked_pages = [page for target in targets if target and (page := tree.parsed(target))]
    if not links or len(linked_pages) < len(links):
        return False
    shape = markup.pointer_in(prose)
    if shape is None:
        return False
    names = (
        name
        for page in linked_pages
        for name in (
            page.name,
            page.title,
            *page.aliases,
            *(block.prose for block in page.blocks if block.level),
        )
    )
    page_roots = content_roots(" ".join(names))
    subject, label = shape["subject"] or shape["subject_first"], shape["label"] or shape["label_last"]
    shown = (link.label or link.anchor or "" for link in links)
    return (
        all(_is_topic(words, page_roots, spare=0) for words in (label or "", *shown))
        and _is_topic(subject or "", page_roots, spare=1)
        and not (label and not content_roots(label))
    )


def _is_topic(text: str, page_roots: frozenset[str], spare: int) -> bool:
    """Whether a phrase uses only the page's words, plus up to `spare` others.

    The others must not be names, numbers, negators or past-tense verbs, which would make it a statement.
    """
    parsed = parse_text(text)
    others = [word for word in parsed.words if word.content and not shared_roots([word.root], page_roots)]
    return (
        len(parsed.clauses) <= 1
        and len(others) <= spare
        and not any(word.negator for word in parsed.words)
        and all(word.text.isalpha() and word.text.islower() and not is_past(word.folded) for word in others)
    )


def check_block(tree: Tree, path: str, block: Block) -> Iterator[Finding]:
    """Check that a new block is something Brain may write: a cited claim, a short heading or a pointer."""
    claim = block.claim
    if claim and claim.id:
        yield from _check_claim(tree, path, block, claim)
    elif (block.kind == "text" and not is_pointer(tree, path, block.prose)) or (
        block.kind == "heading" and len(block.prose.split()) > _MAX_HEADING_WORDS
    ):
        message = f"{block.raw.strip()[:60]!r} has no citation."
        remedy = "Cite a turn with [cite:N], or remove it. Only short headings and “See [[page]].” need none."
        yield Finding(path, block.line, "uncited", message, remedy)
    elif block.kind == "links" and any(
        len((link.label or "").split()) > _MAX_HEADING_WORDS for link in markup.links(block.prose)
    ):
        yield Finding(
            path, block.line, "uncited", "A link's label is a statement.", "Label it with the page's name."
        )
    if foreign := markup.foreign_markup(f"{claim.text} {claim.note}" if claim else block.prose):
        remedy = "Escape it with a backslash, or put it in backticks."
        yield Finding(
            path,
            block.line,
            "markup",
            f"{foreign[:60]!r} is HTML or an image.",
            remedy,
            claim.id if claim else None,
        )


def _check_claim(tree: Tree, path: str, block: Block, claim: Claim) -> Iterator[Finding]:
    def finding(code: str, message: str, remedy: str) -> Finding:
        return Finding(path, block.line, code, message, remedy, claim.id)

    if not claim.text:
        yield finding("empty-claim", "The claim has no text.", "Write the statement before its citation.")
    if not (block.labels or claim.premises or claim.when):
        yield finding("uncited", "The claim has no citation.", "Cite the turn that says so with [cite:N].")
    for other in claim.premises:
        if other == claim.id or not (claims.copies(tree, other) or other in tree.tombstones.claims):
            yield _no_such_claim(path, block, claim, other)
    if claim.kind in _LABELS and _LABELS[claim.kind] not in claim.text.lower():
        remedy = f"Start it with `{claim.kind.capitalize()}:`."
        yield finding("unlabelled", f"A reader cannot see that this claim's kind is {claim.kind}.", remedy)


def check_field_prose(edit: Edit) -> Iterator[Finding]:
    """Refuse sentences in front matter, where they would have no citation."""
    if edit.new is None:
        return
    old = edit.old.front.fields if edit.old else {}
    for key, value in edit.new.front.fields.items():
        is_prose = (
            key not in _NAME_FIELDS and isinstance(value, str) and len(value.split()) > _MAX_FIELD_WORDS
        )
        if is_prose and old.get(key) != value:
            line, remedy = edit.new.front.lines_of(key).start, "Make it a cited claim, or remove it."
            yield Finding(edit.path, line, "uncited", f"The field `{key}` is a statement.", remedy)


def check_successors(tree: Tree, edit: Edit) -> Iterator[Finding]:
    known = {(claim.id, claim.by) for _, claim in edit.removed_claims()}
    for block, claim in edit.added_claims():
        if (
            claim.by
            and (claim.id, claim.by) not in known
            and (claim.by == claim.id or not claims.copies(tree, claim.by))
        ):
            yield _no_such_claim(edit.path, block, claim, claim.by)


def _no_such_claim(path: str, block: Block, claim: Claim, other: str) -> Finding:
    message, remedy = (
        f"There is no other claim {other}.",
        "Copy the id from that claim's `<!-- c:ID -->` comment.",
    )
    return Finding(path, block.line, "no-such-claim", message, remedy, claim.id)


def check_text_secrets(path: str, line: int, text: str, claim_id: str | None = None) -> Iterator[Finding]:
    for secret in find_secrets(text)[:1]:
        yield Finding(
            path, line, "secret", f"This would store a secret ({secret.kind}).", "Leave it out.", claim_id
        )


def check_redact_patterns(tree: Tree, edit: Edit) -> Iterator[Finding]:
    """Refuse new text that matches the owner's `redact.patterns`. Text that is already stored may stay."""

    def words(claim: Claim) -> set[str]:
        return {
            markup.plain(claim.text),
            claim.code or "",
            claim.when or "",
            claim.note,
            *claim.facts,
            *(value for _, value in claim.extra),
        }

    for line, text in _new_text_outside_claims(tree, edit):
        if find_custom(text):
            message = "This name, field or heading contains text that matches the owner's redact.patterns."
            yield Finding(edit.path, line, "secret", message, "Leave it out.")
    for block, claim in edit.added_claims():
        earlier = claims.copies(tree.base, claim.id or "")
        new = words(claim).difference(*map(words, earlier.values()))
        if any(map(find_custom, (*new, *(citation.quote for citation in new_citations(claim, earlier))))):
            message = "This claim or its quote contains text that matches the owner's redact.patterns."
            yield Finding(edit.path, block.line, "secret", message, "Leave it out.", claim.id)


def _new_text_outside_claims(tree: Tree, edit: Edit) -> Iterator[tuple[int, str]]:
    """The file name, fields, headings and link labels that an edit adds, each with its line."""
    if edit.new is None:
        return
    known = {text for _, text in _text_outside_claims(edit.old)} if edit.old else set()
    # Code copies these from stored sessions, so refusing them would block every Dream of those sessions.
    project = edit.new.front.text("project") or ""
    known.add(project.rpartition("/")[2])
    if layout.is_summary(edit.path) and (session := tree.session(layout.transcript_of(edit.path))):
        known |= {session.id, session.title or ""}
    yield from ((line, text) for line, text in _text_outside_claims(edit.new) if text not in known)


def _text_outside_claims(document: Document) -> Iterator[tuple[int, str]]:
    if layout.is_page(document.path):
        yield 1, document.name
    for key, value in document.front.fields.items():
        if key not in (*GENERATED_FIELDS, "project", "session"):
            line = document.front.lines_of(key).start
            yield from ((line, str(item)) for item in (value if isinstance(value, list | tuple) else [value]))
    for block in document.blocks:
        if block.kind == "links":
            yield from ((block.line, link.label or "") for link in markup.links(block.raw))
        elif block.kind != "definition" and not block.claim:
            yield block.line, markup.plain(block.prose)


def check_secrets(edit: Edit) -> Iterator[Finding]:
    if edit.new and (edit.old is None or edit.old.front.fields != edit.new.front.fields):
        known = set(edit.old.front.raw.splitlines()) if edit.old else set()
        yield from check_text_secrets(
            edit.path, 1, "\n".join(line for line in edit.new.front.raw.splitlines() if line not in known)
        )
    for block in edit.written:
        if claim := block.claim:
            parts = (
                markup.plain(claim.text),
                claim.code or "",
                *claim.facts,
                *(value for _, value in claim.extra),
            )
            yield from check_text_secrets(edit.path, block.line, "\n".join(parts), claim.id)
        else:
            yield from check_text_secrets(
                edit.path, block.line, block.citation.quote if block.citation else block.raw
            )
