"""Read a tool's arguments in any host: the edit, or the command and its steps. Quick to import."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

SHELL = re.compile(r"bash|shell|terminal|exec|command|^sh$|^run$", re.IGNORECASE)
EDITOR = re.compile(r"edit|write|patch|replace|create_?file", re.IGNORECASE)
PATH_ARGUMENTS = (
    "absolute_path",
    "file_path",
    "path",
    "notebook_path",
    "filePath",
    "target_file",
    "filename",
    "file",
)
PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")


def planned_command(tool: str, arguments: Mapping[str, object]) -> str:
    """The command line of a call that has not run yet, or an empty string if the tool is not a shell."""
    line = arguments.get("command") or arguments.get("cmd")
    if isinstance(line, list):
        # Either a program and its arguments, or a shell, its option and a script.
        line = line[-1] if line[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, line))
    return line if isinstance(line, str) and SHELL.search(tool or "shell") else ""


def planned_edit(tool: str, arguments: Mapping[str, object]) -> tuple[list[str], str, str]:
    """The files that a call is about to change, the text that it takes out, and the text that it puts in."""
    texts = list(_texts(arguments))
    if patch := next((text for _, text in texts if "*** Begin Patch" in text[:300]), ""):
        old, new = ("\n".join(line for line in patch.split("\n") if line[:1] == sign) for sign in "-+")
        return [path.strip() for path in PATCHED.findall(patch)], old, new
    if not EDITOR.search(tool or "edit") or arguments.get("command") == "view":
        return [], "", ""
    paths = [text for name, text in texts if name in PATH_ARGUMENTS and text][:1]
    old = "\n".join(text for name, text in texts if name.startswith("old"))
    new = "\n".join(text for name, text in texts if name.startswith(("new", "content")))
    return (paths, old, new) if paths else ([], "", "")


def _texts(arguments: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """A call's text arguments by name, including those in a list of edits."""
    for name, value in arguments.items():
        if isinstance(value, str):
            yield name, value
        for item in value if isinstance(value, list) else ():
            if isinstance(item, dict):
                yield from ((key, text) for key, text in item.items() if isinstance(text, str))


_WORD = r"""(?:[^\s;&|<>()'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++"""
_TOKEN = re.compile(
    rf"(?P<redirection>\d?(?:&?>>?|<)(?:&[\d-]|[ \t]*{_WORD}))|(?P<comment>#[^\n]*)|(?P<word>{_WORD})"
    r"|(?P<end>&&|\|\||[;\n&])|(?P<pipe>\|&?)|(?P<other>\S)",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")
_COMPOUND_KEYWORDS = ("for", "while", "until", "if", "case", "function", "{")


class Step(NamedTuple):
    """One command of a shell line, without its redirections or the rest of its pipeline."""

    words: tuple[str, ...]
    """The program and its arguments, still quoted."""
    text: str
    """The command as written, including any variable assignments before it."""
    folder: str = ""
    """The directory set by an earlier `cd` in the line."""
    piped: bool = False
    """True if the output was piped, in which case the line's exit status is another command's."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def parse_steps(line: str, folder: str = "") -> list[Step]:
    """Split a shell line into commands, without expanding or running anything.

    Parsing stops at a loop, subshell or here-document, because what follows may be data or may never run.
    """
    steps: list[Step] = []
    words: list[re.Match[str]] = []
    piped = False
    for token in _TOKEN.finditer(line := f"{line}\n"):
        kind = token.lastgroup
        if kind == "word" and not piped and token[0] != "\\\n":
            if not words and token[0] in _COMPOUND_KEYWORDS:
                break
            words.append(token)
        elif kind == "pipe":
            piped = True
        elif kind == "other":
            break
        elif kind == "end":
            first = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word[0])), len(words))
            argv = tuple(word[0] for word in words[first:])
            if argv[:1] == ("cd",):
                target = strip_quotes(argv[1]) if argv[1:] else "~"
                folder = f"{folder}/{target}" if folder and target[:1] not in "/~$" else target
            elif argv:
                steps.append(Step(argv, line[words[0].start() : words[-1].end()], folder, piped))
            words, piped = [], False
    return steps


def strip_quotes(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word
