"""Telling a secret value from a placeholder, a piece of code or an ordinary word."""

import re
from enum import Enum, auto
from functools import cache
from itertools import pairwise


class Doubt(Enum):
    """What else could stand where the value does, and so what it takes to count as a secret."""

    NONE = auto()
    """Only a placeholder: `DB_PASSWORD=...`."""
    WORD = auto()
    """A common word or a variable: `my password is ...`."""
    MIXED = auto()
    """Any word, so it needs a digit or a symbol: `the password is ...`."""
    RANDOM = auto()
    """Any word or short value, so it must look generated: `token: ...`."""
    CODE = auto()
    """An expression, whose names may hold digits: `token = ...`."""


_HEAD = 64
_SCRAMBLED = 12
_RUN = re.compile(r"""[^\s"'`\\<>\[\]{}…]*""")
_BARE = re.compile(r"""(?:[^\s"'`\\,;&<>()\[\]{}…]|&(?![\w#]{1,30}[=;]|[\s&]|$))*""")
_HEAD_WORD = re.compile(r"[\w!@#$%^*+/=~.?-]*")
_QUOTED = {quote: re.compile(rf"(?:[^\n\\{quote}]|\\+[^\n\\])*") for quote in "\"'`"}
_ESCAPED_QUOTED = re.compile(r"""[^\n\\"']*""")

_MIXED = re.compile(r"[^\W\d_]\d|\d[^\W\d_]|\w[!@#$%^*+]\w|[^\W\d_]{3}[_!-]\d|\d{6}")
_RANDOM = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|\d{12}|(?:[a-z]{1,2}[A-Z]{1,2}){4}|[A-Z]{4}[a-z]{1,2}[A-Z]{2}")
# Variables start with these signs, but seldom have a digit inside a lower-case word.
_NOT_A_VARIABLE = re.compile(r"[$%]\w*?(?:[A-Za-z]\d+[a-z]|[a-z]\d+[A-Z])")
_NAME_PART = re.compile(r"[^_.]*")

# A value that starts so stands for a secret, or computes one.
_STAND_INS = (
    *("$", "%", "**", "..", "xxx", "./", "~/", "-", "=", "your", "example", "placeholder", "dummy"),
    *("redacted", "insert", "replace", "enter ", "os.", "env.", "process.", "self.", "this.", "config."),
    *("settings.", "args.", "req.", "request.", "secrets.", "var.", "get_", "http:", "https:"),
    *("/run/", "/etc/", "/home/", "/users/", "/var/", "/tmp/", "/usr/", "/opt/", "/mnt/", "/root/", "/path"),
    *("password ", "password.", "/app/", "/srv/", "!ref", "!sub", "!getatt", "!secret", "!vault"),
)
_CODE_STARTS = (
    *("sha1", "sha2", "sha5", "md5", "base64", "b64", "argon2", "pbkdf2", "oauth", "uuid", "utf8", "uint"),
    *("1password", "auth0", "boto3"),
)
_NEVER_SCRAMBLED = ("$(", "%(", *_CODE_STARTS, *(each for each in _STAND_INS if len(each) > 1))
_VARIABLE_STARTS = ("get", "hash", "user", "new_", "form", "data", "input", "optional", "password_", "db_")
_EMPTY_VALUES = "password none null nil true false undefined string required changeme todo"
_COMMON_WORDS = """
    absolutely actually again already also always another anything apparently are available awful based
    basically because before being blank boolean broken cached called case-sensitive changed changing
    completely complex complicated compromised configured correct currently default definitely different
    easy either embarrassing empty encrypted everywhere expired expires expiring failing field fine flag
    forgotten from generated getting going gone good great hard hard-coded hardcoded header here hidden
    incorrect inside instead invalid just kept known leaked likely literally locked long longer lost
    managed mandatory maybe minimum missing more much must needed never nothing often okay only options
    parameter pretty private probably protected quite rather ready really rejected reset reused right
    rotated safe same saved secret secretstr secure sent shared short shorter should showing shown simple
    somehow something somewhere still stolen stored strong stronger stuck supposed terrible text than
    that their there this token tokens unchanged unique unknown updated used usually valid value varchar
    very visible weak weaker what whatever when where which will with without working written wrong
"""


def secret_end(text: str, start: int, doubt: Doubt, quote: str = "") -> int | None:
    """Where the value at `start` ends, if it is a secret. `quote` is the mark that opened it."""
    head = text[start : start + _HEAD]
    scrambled = doubt is not Doubt.CODE and _is_scrambled(head)
    if not scrambled and not _is_secret(head, doubt, bool(quote)):
        return None
    if quote and doubt in (Doubt.NONE, Doubt.WORD):
        return start + len(_leading(_QUOTED.get(quote, _ESCAPED_QUOTED), text, start))
    end = start + len(_leading(_BARE, text, start).rstrip(".:"))
    # Where one of its first signs would end a value, that sign is part of it.
    return start + len(_leading(_RUN, text, start)) if scrambled and end - start < _SCRAMBLED else end


def _is_scrambled(head: str) -> bool:
    """Whether it changes between cases, digits and signs more often than a name or code does."""
    run = _leading(_RUN, head)[:20]
    if len(run) < _SCRAMBLED or run.lower().startswith(_NEVER_SCRAMBLED):
        return False
    sorts = [(char.islower(), char.isupper(), char.isdigit()) for char in run if char not in "_./"]
    changes = sum(one != other for one, other in pairwise(sorts))
    return changes >= 9 and any(map(str.isupper, run)) and any(map(str.islower, run))


def _leading(pattern: re.Pattern[str], text: str, start: int = 0) -> str:
    match = pattern.match(text, start)
    return match[0] if match else ""


def _is_secret(head: str, doubt: Doubt, quoted: bool) -> bool:
    word = _leading(_HEAD_WORD, head).rstrip(".?!")
    if len(word) >= 8 and _NOT_A_VARIABLE.match(word):
        return True
    lowered = word.lower()
    if quoted and doubt is Doubt.NONE and word:
        lowered = re.split(r"""["'`\\\n…\[]""", head)[0].lower()
    if len(lowered) < 4 or lowered.startswith(_STAND_INS) or lowered in _beginnings(_EMPTY_VALUES):
        return False
    if doubt is Doubt.NONE:
        return True
    if lowered.startswith(_CODE_STARTS) or lowered in _beginnings(" ".join(_CODE_STARTS)):
        return False
    if doubt is Doubt.WORD:
        return _is_mixed(word) or not _is_ordinary(lowered)
    if doubt is Doubt.MIXED:
        return _is_mixed(word)
    if doubt is Doubt.CODE:
        word = _leading(_NAME_PART, word)
    return len(word) >= 8 and _RANDOM.search(word) is not None


def _is_mixed(word: str) -> bool:
    return len(word) >= 6 and _MIXED.search(word) is not None


def _is_ordinary(word: str) -> bool:
    return word.startswith(_VARIABLE_STARTS) or word in _beginnings(_COMMON_WORDS, *_VARIABLE_STARTS)


@cache
def _beginnings(words: str, *more: str) -> frozenset[str]:
    """Every start of the words and of the stand-ins, since clipping can leave any of them."""
    known = (*words.split(), *more, *_STAND_INS)
    return frozenset(word[:length] for word in known for length in range(1, len(word) + 1))
