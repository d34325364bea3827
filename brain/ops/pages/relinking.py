"""Making links follow a page. Only the links' own characters change, and each still reads as it did."""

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
    """The links to a page, found while it still has its file and its names."""

    page: str
    readings: Mapping[str, Mapping[str, str]]
    """For each file that may link to it: the targets that mean the page, and what each reads as."""


def inbound(tree: Tree, page: Document) -> Inbound:
    readings = {}
    for path in sorted(filter(layout.holds_claims, _candidates(tree, page))):
        if document := tree.parsed(path):
            readings[path] = {
                target: pages.title_of(tree, target, path) or target
                for target in _targets(document)
                if pages.resolve(tree, target, path) == page.path
            }
    return Inbound(page.path, readings)


def _targets(document: Document) -> set[str]:
    return {link.target for block in document.blocks for link in markup.links(block.prose) if link.target}


def _candidates(tree: Tree, page: Document) -> Iterator[str]:
    for name in (page.name, page.title, *page.aliases):
        yield from pages.linking_to(tree, name)
    # The catalog has neither the links of closed claims nor Markdown's own.
    closed = "SELECT DISTINCT path FROM {db}.claims WHERE {seen} AND closed IS NOT NULL AND instr(data, '[[')"
    yield from (path for (path,) in tree.rows(closed))
    yield from list(tree.change)
    file = f"{page.name}.md"
    patterns = ("-e", file, "-e", quote(file), "-e", file.replace(" ", "%20"))
    found = tree.git.attempt("grep", "-lzF", *patterns, tree.commit, "--") or ""
    yield from (name.partition(":")[2] for name in found.split("\0"))


def redirect(tree: Tree, links: Inbound, path: str) -> tuple[list[str], list[str]]:
    """Point the links at `path`. Gives the files rewritten, and those left since they do not parse."""
    rewritten, unparsed = [], []
    readings = {source: dict(each) for source, each in links.readings.items()}
    if links.page != path:
        readings[path] = readings.pop(links.page, {}) | readings.get(path, {})
    for source, targets in readings.items():
        document = tree.parsed(source)
        if document is None:
            continue
        if links.page == path:
            targets = {
                target: reading
                for target, reading in targets.items()
                if (pages.resolve(tree, target, source), pages.title_of(tree, target, source))
                != (path, reading)
            }
        aims = {target: _aim(tree, path, reading) for target, reading in targets.items()}
        data = _rewritten(document, aims, source, lambda file: path if file == links.page else file)
        if data != document.to_bytes():
            if document.problems:
                unparsed.append(source)
            else:
                tree.write(source, data)
                rewritten.append(source)
    return sorted(rewritten), sorted(unparsed)


def as_seen_from(tree: Tree, document: Document, path: str) -> Document:
    """A page with its links spelt so that they lead to the same files from `path`."""
    aims = {}
    for target in _targets(document):
        meant = pages.resolve(tree, target, document.path)
        if meant and meant not in (document.path, pages.resolve(tree, target, path)):
            aims[target] = _aim(tree, meant, pages.title_of(tree, target, document.path) or target)
    return Document(document.path, _rewritten(document, aims, path, lambda file: file))


def without_links(line: str) -> str:
    """What rewriting leaves alone in a line."""
    bare = markup.replace(line, "link", lambda match: "[[]]")
    return _DEFINED_ADDRESS.sub(r"\g<lead>", _INLINE_ADDRESS.sub("", bare))


@dataclass(frozen=True, slots=True)
class _Aim:
    address: str
    reading: str | None
    """The label that a link without one needs."""


def _aim(tree: Tree, path: str, reading: str) -> _Aim:
    address = pages.link_to(tree, path)[2:-2]
    return _Aim(address, None if pages.title_of(tree, address) == reading else reading)


def _rewritten(document: Document, aims: Mapping[str, _Aim], home: str, moved: Callable[[str], str]) -> bytes:
    """The file's bytes, with Markdown's links spelt from `home` to wherever their files have `moved`."""

    def address(match: re.Match[str]) -> str:
        old = match["angled"] or match["bare"]
        file = _file_at(old, document.path)
        if _ABSOLUTE.match(old) or _file_at(old, home) == moved(file):
            return match[0]
        new = posixpath.relpath(f"/{moved(file)}", f"/{posixpath.dirname(home)}")
        return match[0].removesuffix(old) + quote(new)

    def block_text(block: Block) -> str:
        if not block.prose:
            return _DEFINED_ADDRESS.sub(address, block.raw) if block.kind == "text" else block.raw
        # A claim's code follows its prose.
        lines, count = split_lines(block.raw), len(split_lines(block.prose))
        pipe = "\\|" if _TABLE_RULE.search(block.prose) else "|"
        prose = markup.rewrite(
            "".join(lines[:count]),
            lambda match: _wikilink(match, aims, pipe) if match["link"] else match[0],
            lambda between: _INLINE_ADDRESS.sub(address, between),
        )
        return "".join((prose, *lines[count:]))

    encoding, _ = Encoding.read(document.to_bytes())
    return encoding.encode("".join((document.front.raw, *map(block_text, document.blocks))))


def _file_at(address: str, source: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(address)))


def _wikilink(match: re.Match[str], aims: Mapping[str, _Aim], pipe: str) -> str:
    parts = _WIKILINK.fullmatch(match["inside"])
    aim = aims.get(parts["target"].strip()) if parts else None
    if parts is None or aim is None:
        return match[0]
    label = parts["label"] or ""
    if aim.reading and not match["embed"] and not label.strip("\\| "):
        # A label has no escapes, so a title with markup gives way to the words that were in the brackets.
        fits = markup.wikilink("", aim.reading) != markup.wikilink("")
        label = pipe + (aim.reading if fits else parts["target"].strip())
    return f"{match['embed']}[[{aim.address}{parts['anchor'] or ''}{label}]]"
