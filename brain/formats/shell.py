"""A shell's command line as its separate commands. Nothing is expanded or run."""

import re
from dataclasses import dataclass

_WORD = r"""(?:[^\s;&|<>()'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++"""
_TOKEN = re.compile(
    rf"(?P<redirection>\d?(?:&?>>?|<)(?:&[\d-]|[ \t]*{_WORD}))|(?P<comment>#[^\n]*)|(?P<word>{_WORD})"
    r"|(?P<end>&&|\|\||[;\n&])|(?P<pipe>\|&?)|(?P<other>\S)",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")
_BLOCKS = ("for", "while", "until", "if", "case", "function", "{")


@dataclass(frozen=True, slots=True)
class Step:
    """One command, less its redirections and whatever its output is piped to."""

    words: tuple[str, ...]
    """From the program on, with their quotation marks."""
    text: str
    """As it stands in the line, with any variables that are set for it."""
    folder: str = ""
    """Where an earlier `cd` in the line went."""
    piped: bool = False
    """Whether its output went to another command, whose exit status then hides its own."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def steps_of(line: str, folder: str = "") -> list[Step]:
    """Stops at a loop, subshell or here-document: what follows may be data, or may never run."""
    steps: list[Step] = []
    words: list[re.Match[str]] = []
    piped = False
    for token in _TOKEN.finditer(line := f"{line}\n"):
        kind = token.lastgroup
        if kind == "word" and not piped and token[0] != "\\\n":
            if not words and token[0] in _BLOCKS:
                break
            words.append(token)
        elif kind == "pipe":
            piped = True
        elif kind == "other":
            break
        elif kind == "end":
            first = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word[0])), len(words))
            said = tuple(word[0] for word in words[first:])
            if said[:1] == ("cd",):
                target = unquoted(said[1]) if said[1:] else "~"
                folder = f"{folder}/{target}" if folder and target[:1] not in "/~$" else target
            elif said:
                steps.append(Step(said, line[words[0].start() : words[-1].end()], folder, piped))
            words, piped = [], False
    return steps


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word
