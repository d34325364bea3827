"""Telling a secret value from a placeholder, a piece of code or an ordinary word."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import pairwise
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def merge_overlaps(found: Iterable[Secret]) -> list[Secret]:
    """In order and without overlaps. Of two that start together, the one given first names the kind."""
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if secrets and secret.start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(secrets[-1].end, secret.end))
        else:
            secrets.append(secret)
    return secrets


def cue_offsets(text: str, cue: str) -> Iterator[int]:
    position = -1
    while (position := text.find(cue, position + 1)) >= 0:
        yield position


QUOTE = r"""\\{0,3}["'`]"""
OPENING = rf"(?P<quote>{QUOTE})?"


class Strictness(Enum):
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
    GENERATED = auto()
    """Anything, ids and hashes too, so it must mix cases and digits as no name does: `login ada ...`."""
    OPAQUE = auto()
    """As `CHOSEN`, but no hash would stand here, so hex digits count: `token ...`."""
    CHOSEN = auto()
    """As `GENERATED`, but one case is enough, and so is a word with a number, as people make passwords up."""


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
_CONSTANT = re.compile(r"[A-Z][A-Z0-9]{0,15}(?:_|$)")
_ARGUMENT = re.compile(r"[A-Za-z0-9!@#$%^&*+/=~.?_-]*")
_PATH_OR_ID = re.compile(r"[/.@#]|[a-z]{2,}[_./]|[A-Z]?[a-z]{3,}[./]|\d{4}-\d\d")
_KEY_PREFIX = re.compile(r"(?:[a-z]{2,10}[_.-]){1,3}")
_HEX = re.compile(
    r"(?:0x)?(?=[a-f-]*\d)(?:[0-9a-f]{20}|[0-9a-f]{8}-[0-9a-f]{4}-)|(?-i:(?=[A-Z]{0,15}\d)[A-Z0-9]{16})", re.I
)
_SIGN = re.compile(r"[!@#$^&*]|%(?![0-9A-F]|$)")
# The names of types and algorithms end in a number of bits.
_NUMBER = r"(?!16|25|32|38|51|64)\d\d"
_WORD_AND_NUMBER = re.compile(
    rf"[A-Z][a-z]{{2,}}[A-Za-z_-]*{_NUMBER}"
    r"|[a-z]{2}[0134][a-z]+[_-]?[a-z]*\d|[a-z]\d+[!#$]|[a-z]{4}(?:123|(?:19|20)\d\d)"
)
# Words that start so are the name of a secret, as in `prod-token-store`.
_PHRASE_WORD = r"(?!sec|pas|key|tok|aut|cre)[a-z]{3,}"
_PHRASE = re.compile(rf"(?:{_PHRASE_WORD}-){{2}}{_PHRASE_WORD}", re.IGNORECASE)
_PHRASE_AND_NUMBER = re.compile(rf"(?:{_PHRASE_WORD}-){{2,}}(?:{_PHRASE_WORD})?{_NUMBER}", re.IGNORECASE)
_ONLY_HEX = re.compile(r"[0-9a-f-]{8}")
_NAME_PART = re.compile(r"[^_.]*")

# A value that starts so stands for a secret, or computes one.
_PLACEHOLDER_WORDS = ("your", "example", "placeholder", "dummy", "redacted", "insert", "replace")
_STAND_INS = (
    *("$", "%", "**", "..", "xxx", "./", "~/", "-", "=", *_PLACEHOLDER_WORDS),
    *("enter ", "os.", "env.", "process.", "self.", "this.", "config."),
    *("settings.", "args.", "req.", "request.", "secrets.", "var.", "get_", "http:", "https:"),
    *("/run/", "/etc/", "/home/", "/users/", "/var/", "/tmp/", "/usr/", "/opt/", "/mnt/", "/root/", "/path"),
    *("password ", "password.", "/app/", "/srv/", "!ref", "!sub", "!getatt", "!secret", "!vault"),
)
# A placeholder goes on in words. A password that only starts like one has a sign beside a digit.
_ONLY_STARTS_AS_ONE = re.compile(
    rf"(?:{'|'.join(_PLACEHOLDER_WORDS)})[\w!@#$%^*+.-]*?(?:\d[!#$^*]|[!@#$^*]\d)", re.IGNORECASE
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


def secret_at(text: str, start: int, doubt: Strictness, kind: str, quote: str = "") -> Secret | None:
    end = _secret_end(text, start, doubt, quote)
    return Secret(start, end, kind) if end else None


def literal_at(
    text: str, link: re.Match[str], doubt: Strictness, kind: str, start: int | None = None
) -> Secret | None:
    """The secret after `link`, whose group `quote` may open it, where a variable's name could stand too."""
    start = link.end() if start is None else start
    if _CONSTANT.match(_leading(_HEAD_WORD, text[start : start + _HEAD]).rstrip(".")):
        return None
    return secret_at(text, start, doubt, kind, link["quote"] or "")


def _secret_end(text: str, start: int, doubt: Strictness, quote: str = "") -> int | None:
    """Where the value at `start` ends, if it is a secret. `quote` is the mark that opened it."""
    head = text[start : start + _HEAD]
    if doubt in (Strictness.GENERATED, Strictness.OPAQUE, Strictness.CHOSEN):
        return _argument_end(text, start, quote) if _stands_out(_leading(_ARGUMENT, head), doubt) else None
    scrambled = doubt is not Strictness.CODE and is_scrambled(head)
    if not scrambled and not _is_secret(head, doubt, bool(quote)):
        return None
    if quote and doubt in (Strictness.NONE, Strictness.WORD):
        return start + len(_leading(_QUOTED.get(quote, _ESCAPED_QUOTED), text, start))
    end = _argument_end(text, start, quote)
    # Where one of its first signs would end a value, that sign is part of it.
    return start + len(_leading(_RUN, text, start)) if scrambled and end - start < _SCRAMBLED else end


def _argument_end(text: str, start: int, quote: str) -> int:
    return start + len(_leading(_RUN, text, start) if quote else _leading(_BARE, text, start).rstrip(".:"))


def _stands_out(word: str, doubt: Strictness) -> bool:
    """Whether the word is a credential by its looks alone."""
    if len(word) < 8 or word.lower().startswith((*_NEVER_SCRAMBLED, "$", "-")):
        return False
    if doubt is Strictness.OPAQUE:
        rest = word[len(_leading(_KEY_PREFIX, word)) :]
        if _HEX.match(word) or _HEX.match(rest) or (rest != word and _stands_out(rest, doubt)):
            return True
    if _PATH_OR_ID.match(word):
        return False
    is_lenient = doubt is not Strictness.GENERATED and not _ONLY_HEX.match(word)
    if is_lenient and (_WORD_AND_NUMBER.search(word) or _PHRASE_AND_NUMBER.match(word)):
        return True
    word = word[:24]
    has_lower, has_upper, has_digit = (
        any(map(test, word)) for test in (str.islower, str.isupper, str.isdigit)
    )
    if not (has_lower and has_digit and (has_upper or is_lenient)):
        return False
    if has_upper and _SIGN.search(word):
        return True
    # A capital before a small letter starts a word, and so is no sign of chance.
    pairs = pairwise(char for char in word if char.isalnum())
    jumps = [one.isdigit() != other.isdigit() or (one.islower() and other.isupper()) for one, other in pairs]
    return any(sum(jumps[at : at + 11]) >= 5 for at in range(len(jumps)))


def is_scrambled(head: str) -> bool:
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


def _is_secret(head: str, doubt: Strictness, quoted: bool) -> bool:
    word = _leading(_HEAD_WORD, head).rstrip(".?!")
    if (len(word) >= 8 and _NOT_A_VARIABLE.match(word)) or _ONLY_STARTS_AS_ONE.match(head):
        return True
    lowered = word.lower()
    if quoted and doubt is Strictness.NONE and word:
        lowered = re.split(r"""["'`\\\n…\[]""", head)[0].rstrip().lower()
    if len(lowered) < 4 or lowered.startswith(_STAND_INS) or lowered in _beginnings(_EMPTY_VALUES):
        return False
    if doubt is Strictness.NONE:
        return True
    if lowered.startswith(_CODE_STARTS) or lowered in _beginnings(" ".join(_CODE_STARTS)):
        return False
    if doubt is Strictness.WORD:
        return _is_mixed(word) or not _is_ordinary(lowered)
    if doubt is Strictness.MIXED:
        return _is_mixed(word) or _PHRASE.match(word) is not None
    if _PHRASE_AND_NUMBER.match(word):
        return True
    if doubt is Strictness.CODE:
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
