"""Expands the citation shorthand that agents may write in a stage.

`[cite:SESSION#t3 "exact words"]` becomes a numbered citation with its definition. A claim's line that was
copied from another file brings its citations along. Line numbers do not change.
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
    """Rewrite `data`, the staged version of `old`, in ordinary syntax.

    `locate` maps a session's id to its transcript.
    """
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

    def expand_shorthand(match: re.Match[str]) -> str:
        quote = fold_space(match["quote"].replace('\\"', '"'))
        return cite(Citation(locate(match["session"]), int(match["turn"]), quote))

    def expand_line(line: str) -> str:
        id_match = _ID.search(line)
        carried = (
            _citations_elsewhere(tree, id_match[1]) if id_match and old.claim(id_match[1]) is None else {}
        )

        def renumber(match: re.Match[str]) -> str:
            label = int(match[1])
            is_defined_here = label in defined and (
                label not in inherited or defined[label] in carried.values()
            )
            return cite(carried[label]) if label in carried and not is_defined_here else match[0]

        return _SHORT.sub(expand_shorthand, _NUMBERED.sub(renumber, line))

    text = "".join(
        line if line.rstrip("\r\n") in untouched else expand_line(line) for line in text.splitlines(True)
    )
    if added:
        joined = text.rstrip().rpartition("\n")[2].startswith("[cite:")
        text = text.rstrip("\r\n") + encoding.newline.join(("", *([] if joined else [""]), *added, ""))
    return encoding.encode(text)


def _citations_elsewhere(tree: Tree, claim_id: str) -> dict[int, Citation]:
    """The claim's citations by number, from the files that already hold the claim."""
    citations: dict[int, Citation] = {}
    for path in claims.copies(tree.base, claim_id):
        document = tree.base.parsed(path)
        if document and (index := document.index_of(claim_id)) is not None:
            definitions = document.definitions()
            citations |= {
                label: citation
                for label in document.blocks[index].labels
                if (citation := definitions.get(label))
            }
    return citations
