"""Parse and write the files that `brain publish` puts in a repository.

Each statement is a list item that ends with the tag of the memory that published it. The files are therefore
their own record: no manifest is needed to keep a teammate's statements, or to know Brain's own.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.encoding import split_lines
from brain.text.own_output import PUBLISHED_BEGIN, PUBLISHED_END, PUBLISHER
from brain.text.words import fold_space

PAGES = "docs/knowledge"

_BEGIN_LINE = "<!-- brain:begin Written by `brain publish`. Put your own text outside this block or file. -->"
_BEGIN, _END = re.compile(PUBLISHED_BEGIN), re.compile(PUBLISHED_END)
_MARKER = re.compile(r"\s*<!--\s*brain:(?:begin|end)\b")
_TAGGED = re.compile(rf"(?:[-*+] +(?P<text>.*?)|Covers: (?P<topics>.*?)) *{PUBLISHER}\s*")
_FENCE = re.compile(r"( +)(`{3,})([\w+#.-]*)")


class Statement(NamedTuple):
    publisher: str
    section: str
    text: str
    """Inline Markdown that is safe to write as it is."""
    code: str = ""
    language: str = ""

    def lines(self) -> list[str]:
        fence = markup.fence_for(self.code)
        code = [f"{fence}{self.language}", *self.code.split("\n"), fence] if self.code else []
        return [f"- {self.text} <!-- b:{self.publisher} -->", *(f"  {line}".rstrip() for line in code)]


class Sheet(NamedTuple):
    """The content of a page, a skill or the block."""

    title: str
    statements: tuple[Statement, ...] = ()
    topics: tuple[tuple[str, str], ...] = ()
    """What the sheet covers, each with its publisher."""

    def topic_lines(self) -> list[str]:
        by_publisher: dict[str, list[str]] = {}
        for publisher, topic in self.topics:
            by_publisher.setdefault(publisher, []).append(topic)
        return [f"\nCovers: {', '.join(names)} <!-- b:{tag} -->" for tag, names in by_publisher.items()]

    def statement_lines(self, level: int = 2) -> Iterator[str]:
        for section in dict.fromkeys(("", *(statement.section for statement in self.statements))):
            if statements := [statement for statement in self.statements if statement.section == section]:
                yield f"\n{'#' * level} {section}\n" if section else ""
                yield from (line for statement in statements for line in statement.lines())


def parse(lines: Sequence[str]) -> Sheet:
    """Read the lines between a pair of markers. Lines without a tag are not statements."""
    title, section, topics = "", "", []
    statements: list[Statement] = []
    rest = (line.rstrip() for line in lines)
    for line in rest:
        if tagged := _TAGGED.fullmatch(line):
            if tagged["text"]:
                statements.append(Statement(tagged["publisher"], section, tagged["text"]))
            elif tagged["topics"]:
                topics += [(tagged["publisher"], topic) for topic in tagged["topics"].split(", ")]
        elif (fence := _FENCE.fullmatch(line)) and statements:
            code = []
            for inner in rest:
                if inner.strip() == fence[2]:
                    break
                code.append(inner.removeprefix(fence[1]))
            statements[-1] = statements[-1]._replace(code="\n".join(code), language=fence[3])
        elif heading := re.fullmatch(r"#{1,3} +(.+)", line):
            title, section = (title, heading[1]) if title else (heading[1], "")
    return Sheet(title, tuple(statements), tuple(topics))


def _checksum(text: str) -> str:
    """Ignores what a Markdown formatter rewrites: spacing, bullets and escapes."""
    return layout.short_hash(fold_space(markup.unescape(re.sub(r"(?m)^[*+] ", "- ", text))), 8)


def managed(name: str, lines: Sequence[str], front_matter: str = "") -> str:
    """The lines between markers. The last marker has a checksum, which shows an edit by hand."""
    text = front_matter + "\n".join((_BEGIN_LINE, "", *lines, "", ""))
    return f"{text}<!-- brain:end {name} {_checksum(text)} -->"


class Block(NamedTuple):
    """A file's text, split at its markers."""

    before: str
    inside: str
    """From the first marker to the start of the last."""
    last: str
    after: str
    name: str
    checksum: str

    @property
    def sheet(self) -> Sheet:
        return parse(split_lines(self.inside))

    def is_edited(self, *, whole_file: bool) -> bool:
        return self.checksum != _checksum(
            self.before + self.inside + self.after if whole_file else self.inside
        )


def find_block(text: str) -> Block | None:
    """None if there are no markers outside code. Raises `FormatError` if they are not one sound pair."""
    if "brain:" not in text:
        return None
    from markdown_it import MarkdownIt

    lines = split_lines(text)
    spans = (token.map for token in MarkdownIt().parse(text) if token.type in ("fence", "code_block"))
    in_code = {number for span in spans if span for number in range(*span)}
    found = [number for number, line in enumerate(lines) if number not in in_code and _MARKER.match(line)]
    if not found:
        return None
    first, last = found[0], found[-1]
    end = _END.fullmatch(lines[last].strip())
    if len(found) != 2 or not end or not _BEGIN.fullmatch(lines[first].strip()):
        where = ", ".join(str(number + 1) for number in found)
        raise FormatError(
            f"the `brain:begin` and `brain:end` markers (line{'s' * (len(found) > 1)} {where}) "
            "are damaged, doubled or out of order"
        )
    marker = lines[last].rstrip("\r\n")
    after = "".join(lines[last:]).removeprefix(marker)
    return Block("".join(lines[:first]), "".join(lines[first:last]), marker, after, end["name"], end["sum"])
