"""What an agent may write in a stage so that it need not number citations or spell paths.

`[cite:SESSION#t3 "exact words"]` becomes a numbered citation with its definition, and a claim's line that
was carried from another file brings its citations along. Lines keep their numbers.
"""

import re
from collections.abc import Callable

from brain.formats.claim import ID_PATTERN, Citation, format_definition
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.text.words import fold_space
from brain.wiki import claims
from brain.wiki.tree import Tree

_SHORT = re.compile(
    r'(?<!\\)\[cite: ?(?P<session>[^\]\n"“]+?) ?#t(?P<turn>[1-9]\d{0,8}),? +["“](?P<quote>.{0,5000}?)["”]\]'
)
_NUMBERED = re.compile(r"(?<!\\)\[cite:(\d{1,9})\]")
_ID = re.compile(rf"<!-- c:({ID_PATTERN})\b")


def expand(tree: Tree, old: Document, data: bytes, locate: Callable[[str], str]) -> bytes:
    """The staged form of `old` in the tree's own syntax. `locate` gives a session's transcript."""
    encoding, text = Encoding.read(data)
    untouched = set(Encoding.read(old.to_bytes())[1].splitlines())
    defined, inherited = Document(old.path, data).definitions(), old.definitions()
    labels = {citation: label for label, citation in defined.items() if citation}
    last = max(map(int, _NUMBERED.findall(text)), default=0)
    added: list[str] = []

    def cite(citation: Citation) -> str:
        if citation not in labels:
            labels[citation] = last + len(added) + 1
            added.append(format_definition(labels[citation], citation, old.path))
        return f"[cite:{labels[citation]}]"

    def short(match: re.Match[str]) -> str:
        quote = fold_space(match["quote"].replace('\\"', '"'))
        return cite(Citation(locate(match["session"]), int(match["turn"]), quote))

    def line_of(line: str) -> str:
        found = _ID.search(line)
        brought = _citations_elsewhere(tree, found[1]) if found and old.claim(found[1]) is None else {}

        def numbered(match: re.Match[str]) -> str:
            label = int(match[1])
            meant = label in defined and (label not in inherited or defined[label] in brought.values())
            return cite(brought[label]) if label in brought and not meant else match[0]

        return _SHORT.sub(short, _NUMBERED.sub(numbered, line))

    text = "".join(
        line if line.rstrip("\r\n") in untouched else line_of(line) for line in text.splitlines(True)
    )
    if added:
        joined = text.rstrip().rpartition("\n")[2].startswith("[cite:")
        text = text.rstrip("\r\n") + encoding.newline.join(("", *([] if joined else [""]), *added, ""))
    return encoding.encode(text)


def _citations_elsewhere(tree: Tree, claim_id: str) -> dict[int, Citation]:
    """What each number means in the files where the claim already stands."""
    found: dict[int, Citation] = {}
    for path in claims.copies(tree.base, claim_id):
        document = tree.base.parsed(path)
        if document and (index := document.index_of(claim_id)) is not None:
            definitions = document.definitions()
            found |= {
                label: each for label in document.blocks[index].labels if (each := definitions.get(label))
            }
    return found
