"""Which identifiers a source file uses and defines, and what one was renamed to. It needs no parser."""

import posixpath
import re
from collections.abc import Set

from brain.ops.code_check.names import is_plain_word

_PROSE = re.compile(
    r"(?i)\.(?:md|mdx|markdown|rst|adoc|org|tex|patch|diff|log|lock|snap|svg|po|jsonl)$|(?<!CMakeLists)\.txt$"
    r"|(?:^|/)(?:changelog|changes|history|news|readme|notice|todo)$"
)
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_TRIPLE = r"""(?s:\"\"\".*?\"\"\"|'''.*?''')"""
# In each, the first group is kept, and the rest of a match is a comment.
_HASH = re.compile(
    rf"(?<=[(=\[,])(\s*{_TRIPLE})|^[ \t]*r?{_TRIPLE}|({_TRIPLE}|{_STRING})|(?<!\S)#.*", re.MULTILINE
)
_SLASHES = re.compile(
    rf"({_STRING}|`[^`]*`)|(?<![:\\])//.*|(?s:/\*.*?\*/|<!--.*?-->)|^[ \t]*# .*", re.MULTILINE
)
_DASHES = re.compile(rf"({_STRING})|--.*|(?s:/\*.*?\*/)")
_COMMENTS = {
    **dict.fromkeys(
        ("", ".py", ".pyi", ".rb", ".sh", ".bash", ".zsh", ".pl", ".r", ".ex", ".exs", ".jl"), _HASH
    ),
    **dict.fromkeys((".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".tf", ".ps1", ".mk", ".nix"), _HASH),
    **dict.fromkeys((".sql", ".lua", ".hs", ".elm"), _DASHES),
}
_SEPARATORS = bytes(byte if (chr(byte).isalnum() and byte < 128) or byte == 95 else 32 for byte in range(256))
_KEYWORDS = (
    "def|defp|defmodule|class|func|function|fn|fun|sub|struct|enum|union|trait|interface|protocol|type"
    "|record|object|module|mod|namespace|const|let|var|val|define|(?i:table|view|exists)"
)
_TYPES = r"(?!(?:return|await|raise|throw|new|yield|assert)\b)(?:[\w<>\[\],*&:?]++[ *&]++){0,6}"
# In these, NUL stands for the name.
_DECLARATION = re.compile(rf"\b(?:{_KEYWORDS}) +(?:\([^()]*\) *|mut |self\.|\*)?\0|^\s*\0 *\(\) *\{{")
_DEFINITION = re.compile(
    "|".join(
        (
            _DECLARATION.pattern,
            rf"^\s*+{_TYPES}(?:\w+::)?\0 *(?:<[^()]*>)?\((?:[^;]*\)[^;=()]*\{{.*|)$",  # A method
            rf"^\s*(?:public|private|protected|internal|static) {_TYPES}\0",
            r"^(?:\} *|typedef .*)\0;",
            rf"^\s*+(?!(?:else|case|do)\b)(?=\w){_TYPES}(?<=\w )\0\([^=]*\)[\w ,]*;",  # A prototype
            r"^\s*\w+(?:! +| +(?::\w+, *)*:)\0",  # By a macro
            rf"""^\s*+{_TYPES}(?:self\.|this\.|[@$"'])?\0["'?]? *(?::(?!:)|=(?![=>]))""",  # A variable or key
            r"^\s*\0(?:,|\s+[\w*\[\].]+(?:\s+[`=].*| ?\{.*)?)?\s*$",  # A field, or a member of an enum
        )
    )
)
# A setting or environment variable is the project's if it reads it. One that it sets is another program's.
_SETTING = re.compile(rf"""{_DEFINITION.pattern}|["'`]\0["'`](?!\] *=[^=])""")
# The shapes above are known to cover these files. In any other language, a definition is taken to be a line
# that opens with the name: at the margin, or after a few words that do not import or call it.
_FAMILIAR = re.compile(
    r"(?i)\.(?:pyi?|rb|(?:ba|z)?sh|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|cs|[ch](?:c|pp)?|php|swift|sql"
    r"|ya?ml|toml|json|ini|cfg|conf|mk|ps1|x?html?|xml|[ct]sv|s?css|ipynb)$|(?:^|/)\.?[^./]*$"
)
_HEADING = re.compile(
    r"(?i)^\0(?!\.)|^(?:[(-]|\s*+)"
    r"(?:(?!(?:import|use|using|open|require|include|call|return|if)\b)[\w!*-]++ +){1,3}\0(?!\.)"
)
_OWN_LINE_BRACE = re.compile(r"\n[ \t]*\{(?=[ \t]*\n)")
_LINE_WORDS = re.compile(r"(\w+)")
_MAX_LINE = 400


def is_source(path: str) -> bool:
    return not _PROSE.search(path)


def _words(data: bytes) -> set[str]:
    return set(data.translate(_SEPARATORS).decode().split())


def code_of(path: str, data: bytes) -> str:
    """The text without comments and docstrings, and with each opening brace on its heading's line."""
    comments = _COMMENTS.get(posixpath.splitext(path)[1].lower(), _SLASHES)
    text = data.decode("latin-1").replace("\r\n", "\n")
    code = comments.sub(lambda match: match[match.lastindex] if match.lastindex else "", text)
    return _OWN_LINE_BRACE.sub(" {", code)


def used(path: str, data: bytes, names: Set[str]) -> set[str]:
    """Those of the names that are in the file's code."""
    if b"\0" in data[:8000] or not (anywhere := _words(data) & names):
        return set()
    return anywhere & _words(code_of(path, data).encode("latin-1"))


def definition(path: str, code: str, name: str) -> str | None:
    """The line that defines a name. A library's name has none, and a claim about it outlives its last use."""
    pattern = _DECLARATION if is_plain_word(name) else _SETTING if "_" in name else _DEFINITION
    patterns = (pattern,) if _FAMILIAR.search(path) else (pattern, _HEADING)
    lines = [line for line in code.split("\n") if name in line and len(line) < _MAX_LINE]
    found = (line for shape in patterns for line in lines if shape.search(_with_placeholder(line, name)))
    return next(found, None)


def _with_placeholder(line: str, name: str) -> str:
    return "".join("\0" if part == name else part for part in _LINE_WORDS.split(line))


def renamed_to(path: str, name: str, before: str, after: str) -> str:
    """The one new word that stands in the name's place in its defining line, if there is one."""
    old = _LINE_WORDS.split((definition(path, before, name) or "").strip())
    if name not in old:
        return ""
    place, known = old.index(name), set(_LINE_WORDS.findall(before))
    lines = (_LINE_WORDS.split(line.strip()) for line in after.split("\n"))
    candidates = {
        new[place]
        for new in lines
        if len(new) == len(old) and new[place] not in known
        if [new[place] if word == name else word for word in old] == new
    }
    # With a signature as common as `def f(self):`, the next line must be the same too.
    body = _next_line(path, before, name)
    same = {new for new in candidates if _next_line(path, after, new) == body.replace(name, new)}
    return same.pop() if len(same) == 1 else ""


def _next_line(path: str, code: str, name: str) -> str:
    line = definition(path, code, name)
    opens_block = line and line.rstrip().endswith((":", "{", "(", "[", ",", ")"))
    return code.partition(f"{line}\n")[2].lstrip().partition("\n")[0].strip() if opens_block else ""
