"""Rewriting links when a page moves. Only the link changes, and its displayed text stays the same."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote

from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.wiki import pages
from brain.wiki.tree import Tree

_WIKILINK = re.compile(r"(?P<target>.*?)(?P<anchor>#.*?)?(?P<label>\\?\|.*)?")
_TABLE_RULE = re.compile(r"(?m)^[ \t>]*(?=.*\|)[ \t|:]*-[ \t|:-]*\r?$")
_INLINE_ADDRESS = re.compile(r"(?<=\]\()(?:<(?P<angled>[^<>#\r\n]+)|(?P<bare>(?:[^\s()<#]|\([^\s()]*\))+))")
_DEFINED_ADDRESS = re.compile(
    r"\A(?P<lead> {0,3}\[(?!\^)[^\]]+\]:[ \t]*)(?:<(?P<angled>[^<>#\r\n]+)|(?P<bare>[^\s<#]+))"
)
_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:")


@dataclass(frozen=True, slots=True)
class Inbound:
    """The links to a page, collected before its file or names change."""

    page: str
    display_texts: Mapping[str, Mapping[str, str]]
    """For each file that may link to the page: the targets that resolve to it, with their display text."""


def inbound(tree: Tree, page: Document) -> Inbound:
    display_texts = {}
    for path in sorted(filter(layout.holds_claims, _candidates(tree, page))):
        if document := tree.parsed(path):
            display_texts[path] = {
                target: pages.title_of(tree, target, path) or target
                for target in _targets(document)
                if pages.resolve(tree, target, path) == page.path
            }
    return Inbound(page.path, display_texts)


def _targets(document: Document) -> set[str]:
    return {link.target for block in document.blocks for link in markup.links(block.prose) if link.target}


def _candidates(tree: Tree, page: Document) -> Iterator[str]:
    for name in (page.name, page.title, *page.aliases):
        yield from pages.linking_to(tree, name)
    # The catalog indexes neither links in closed claims nor plain Markdown links.
    closed = "SELECT DISTINCT path FROM {db}.claims WHERE {seen} AND closed IS NOT NULL AND instr(data, '[[')"
    yield from (path for (path,) in tree.rows(closed))
    yield from list(tree.change)
    file = f"{page.name}.md"
    patterns = ("-e", file, "-e", quote(file), "-e", file.replace(" ", "%20"))
    output = tree.git.attempt("grep", "-lzF", *patterns, tree.commit, "--") or ""
    yield from (name.partition(":")[2] for name in output.split("\0"))


def redirect(tree: Tree, links: Inbound, path: str) -> tuple[list[str], list[str]]:
    """Point the links at `path`. Return the files rewritten, and those skipped because they do not parse."""
    rewritten, unparsed = [], []
    display_texts = {source: dict(targets) for source, targets in links.display_texts.items()}
    if links.page != path:
        display_texts[path] = display_texts.pop(links.page, {}) | display_texts.get(path, {})
    for source, targets in display_texts.items():
        document = tree.parsed(source)
        if document is None:
            continue
        if links.page == path:
            targets = {
                target: display_text
                for target, display_text in targets.items()
                if (pages.resolve(tree, target, source), pages.title_of(tree, target, source))
                != (path, display_text)
            }
        new_targets = {
            target: _new_target(tree, path, display_text) for target, display_text in targets.items()
        }
        data = _rewritten(document, new_targets, source, lambda file: path if file == links.page else file)
        if data != document.to_bytes():
            if document.problems:
                unparsed.append(source)
            else:
                tree.write(source, data)
                rewritten.append(source)
    return sorted(rewritten), sorted(unparsed)


def rebase_links(tree: Tree, document: Document, path: str) -> Document:
    """Return the page with its links rewritten to reach the same files from `path`."""
    new_targets = {}
    for target in _targets(document):
        resolved = pages.resolve(tree, target, document.path)
        if resolved and resolved not in (document.path, pages.resolve(tree, target, path)):
            new_targets[target] = _new_target(
                tree, resolved, pages.title_of(tree, target, document.path) or target
            )
    return Document(document.path, _rewritten(document, new_targets, path, lambda file: file))


def without_links(line: str) -> str:
    """Return the line without its link targets: the part that relinking never changes."""
    bare = markup.replace(line, "link", lambda match: "[[]]")
    return _DEFINED_ADDRESS.sub(r"\g<lead>", _INLINE_ADDRESS.sub("", bare))


@dataclass(frozen=True, slots=True)
class _NewTarget:
    address: str
    display_text: str | None
    """The label to add to a link that has none."""


def _new_target(tree: Tree, path: str, display_text: str) -> _NewTarget:
    address = pages.link_to(tree, path)[2:-2]
    return _NewTarget(address, None if pages.title_of(tree, address) == display_text else display_text)


def _rewritten(
    document: Document, new_targets: Mapping[str, _NewTarget], new_path: str, moved: Callable[[str], str]
) -> bytes:
    """Return the file with its links updated: Markdown links go from `new_path` to the `moved` files."""

    def address(match: re.Match[str]) -> str:
        old = match["angled"] or match["bare"]
        file = _file_at(old, document.path)
        if _ABSOLUTE.match(old) or _file_at(old, new_path) == moved(file):
            return match[0]
        new = posixpath.relpath(f"/{moved(file)}", f"/{posixpath.dirname(new_path)}")
        return match[0].removesuffix(old) + quote(new)

    def block_text(block: Block) -> str:
        if not block.prose:
            return _DEFINED_ADDRESS.sub(address, block.raw) if block.kind == "text" else block.raw
        # Only the prose is rewritten; a claim's code comes after it.
        lines, count = split_lines(block.raw), len(split_lines(block.prose))
        pipe = "\\|" if _TABLE_RULE.search(block.prose) else "|"
        prose = markup.rewrite(
            "".join(lines[:count]),
            lambda match: _wikilink(match, new_targets, pipe) if match["link"] else match[0],
            lambda between: _INLINE_ADDRESS.sub(address, between),
        )
        return "".join((prose, *lines[count:]))

    encoding, _ = Encoding.read(document.to_bytes())
    return encoding.encode("".join((document.front.raw, *map(block_text, document.blocks))))


def _file_at(address: str, source: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(address)))


def _wikilink(match: re.Match[str], new_targets: Mapping[str, _NewTarget], pipe: str) -> str:
    parts = _WIKILINK.fullmatch(match["inside"])
    new_target = new_targets.get(parts["target"].strip()) if parts else None
    if parts is None or new_target is None:
        return match[0]
    label = parts["label"] or ""
    if new_target.display_text and not match["embed"] and not label.strip("\\| "):
        # Labels cannot escape markup, so for a title with markup use the link's original text.
        fits = markup.wikilink("", new_target.display_text) != markup.wikilink("")
        label = pipe + (new_target.display_text if fits else parts["target"].strip())
    return f"{match['embed']}[[{new_target.address}{parts['anchor'] or ''}{label}]]"
