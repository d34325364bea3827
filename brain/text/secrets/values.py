"""Decide whether a candidate value is a secret, rather than a placeholder, code or an ordinary word."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import pairwise
from typing import NamedTuple


class Secret(NamedTuple):
    """The span of a secret in a text, and its kind."""

    start: int
    end: int
    kind: str


def merge_overlaps(spans: Iterable[Secret]) -> list[Secret]:
    """Sort the spans and merge overlaps. If two start together, the first in the input gives the kind."""
    secrets: list[Secret] = []
    for secret in sorted(spans, key=lambda secret: secret.start):
        if secrets and secret.start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(secrets[-1].end, secret.end))
        else:
            secrets.append(secret)
    return secrets


def cue_offsets(text: str, cue: str) -> Iterator[int]:
    """Yield every offset at which `cue` occurs."""
    position = -1
    while (position := text.find(cue, position + 1)) >= 0:
        yield position


QUOTE = r"""\\{0,3}["'`]"""
OPENING = rf"(?P<quote>{QUOTE})?"


class Strictness(Enum):
    """How much a value must look like a secret. It depends on what else could appear in its position."""

    NONE = auto()
    """Anything but a placeholder is a secret: `DB_PASSWORD=...`."""
    WORD = auto()
    """Anything but a common word or a variable is a secret: `my password is ...`."""
    MIXED = auto()
    """Any word could appear, so a secret needs a digit or a symbol: `the password is ...`."""
    RANDOM = auto()
    """Any word or short value could appear, so a secret must look generated: `token: ...`."""
    CODE = auto()
    """An expression could appear, and its identifiers may contain digits: `token = ...`."""
    GENERATED = auto()
    """Even ids and hashes could appear, so a secret must mix cases and digits: `login ada ...`."""
    OPAQUE = auto()
    """Like `CHOSEN`, but no hash would appear here, so hex digits count: `token ...`."""
    CHOSEN = auto()
    """Like `GENERATED`, but one case is enough, as is a word with a number, as in a human-chosen password."""


_HEAD = 64
_SCRAMBLED = 12
_RUN = re.compile(r"""[^\s"'`\\<>\[\]{}…]*""")
_BARE = re.compile(r"""(?:[^\s"'`\\,;&<>()\[\]{}…]|&(?![\w#]{1,30}[=;]|[\s&]|$))*""")
_HEAD_WORD = re.compile(r"[\w!@#$%^*+/=~.?-]*")
_QUOTED = {quote: re.compile(rf"(?:[^\n\\{quote}]|\\+[^\n\\])*") for quote in "\"'`"}
_ESCAPED_QUOTED = re.compile(r"""[^\n\\"']*""")

_MIXED = re.compile(r"[^\W\d_]\d|\d[^\W\d_]|\w[!@#$%^*+]\w|[^\W\d_]{3}[_!-]\d|\d{6}")
_RANDOM = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|\d{12}|(?:[a-z]{1,2}[A-Z]{1,2}){4}|[A-Z]{4}[a-z]{1,2}[A-Z]{2}")
# Variables start with $ or %, but seldom have a digit inside a lower-case word.
_NOT_A_VARIABLE = re.compile(r"[$%]\w*?(?:[A-Za-z]\d+[a-z]|[a-z]\d+[A-Z])")
_CONSTANT = re.compile(r"[A-Z][A-Z0-9]{0,15}(?:_|$)")
_IN_ARGUMENT = r"[A-Za-z0-9!@#$%^&*+/=~.?_-]"
_ARGUMENT = re.compile(f"{_IN_ARGUMENT}*")
_LONG_WITH_DIGIT = re.compile(rf"(?={_IN_ARGUMENT}{{8}}){_IN_ARGUMENT}{{0,{_HEAD}}}?\d")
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
# A phrase with a word that starts like these names a secret, as in `prod-token-store`.
_PHRASE_WORD = r"(?!sec|pas|key|tok|aut|cre)[a-z]{3,}"
_PHRASE = re.compile(rf"(?:{_PHRASE_WORD}-){{2}}{_PHRASE_WORD}", re.IGNORECASE)
_PHRASE_AND_NUMBER = re.compile(rf"(?:{_PHRASE_WORD}-){{2,}}(?:{_PHRASE_WORD})?{_NUMBER}", re.IGNORECASE)
_ONLY_HEX = re.compile(r"[0-9a-f-]{8}")
_NAME_PART = re.compile(r"[^_.]*")

# A value with one of these prefixes is a placeholder for a secret, or code that computes one.
_PLACEHOLDER_WORDS = ("your", "example", "placeholder", "dummy", "redacted", "insert", "replace")
_PLACEHOLDER_PREFIXES = (
    *("$", "%", "**", "..", "xxx", "./", "~/", "-", "=", *_PLACEHOLDER_WORDS),
    *("enter ", "os.", "env.", "process.", "self.", "this.", "config."),
    *("settings.", "args.", "req.", "request.", "secrets.", "var.", "get_", "http:", "https:"),
    *("/run/", "/etc/", "/home/", "/users/", "/var/", "/tmp/", "/usr/", "/opt/", "/mnt/", "/root/", "/path"),
    *("password ", "password.", "/app/", "/srv/", "!ref", "!sub", "!getatt", "!secret", "!vault"),
)
# A placeholder continues in words. A real password with the same start has a symbol next to a digit.
_PASSWORD_LIKE_PLACEHOLDER = re.compile(
    rf"(?:{'|'.join(_PLACEHOLDER_WORDS)})[\w!@#$%^*+.-]*?(?:\d[!#$^*]|[!@#$^*]\d)", re.IGNORECASE
)
_CODE_STARTS = (
    *("sha1", "sha2", "sha5", "md5", "base64", "b64", "argon2", "pbkdf2", "oauth", "uuid", "utf8", "uint"),
    *("1password", "auth0", "boto3"),
)
_NEVER_SCRAMBLED = (
    "$(",
    "%(",
    *_CODE_STARTS,
    *(prefix for prefix in _PLACEHOLDER_PREFIXES if len(prefix) > 1),
)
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


def secret_at(text: str, start: int, strictness: Strictness, kind: str, quote: str = "") -> Secret | None:
    end = _secret_end(text, start, strictness, quote)
    return Secret(start, end, kind) if end else None


def literal_at(
    text: str, link: re.Match[str], strictness: Strictness, kind: str, start: int | None = None
) -> Secret | None:
    """The secret after the match `link`, unless it is a constant's name. The group `quote` may open it."""
    start = link.end() if start is None else start
    if _CONSTANT.match(_leading(_HEAD_WORD, text[start : start + _HEAD]).rstrip(".")):
        return None
    return secret_at(text, start, strictness, kind, link["quote"] or "")


def may_be_credential(text: str, start: int) -> bool:
    """A quick test that every `GENERATED`, `OPAQUE` or `CHOSEN` secret passes, and few words do."""
    return _LONG_WITH_DIGIT.match(text, start) is not None


def _secret_end(text: str, start: int, strictness: Strictness, quote: str = "") -> int | None:
    """The end of the value at `start`, or None if it is not a secret. `quote` is its opening quote."""
    head = text[start : start + _HEAD]
    if strictness in (Strictness.GENERATED, Strictness.OPAQUE, Strictness.CHOSEN):
        return (
            _argument_end(text, start, quote)
            if _looks_like_credential(_leading(_ARGUMENT, head), strictness)
            else None
        )
    scrambled = strictness is not Strictness.CODE and is_scrambled(head)
    if not scrambled and not _is_secret(head, strictness, bool(quote)):
        return None
    if quote and strictness in (Strictness.NONE, Strictness.WORD):
        return start + len(_leading(_QUOTED.get(quote, _ESCAPED_QUOTED), text, start))
    end = _argument_end(text, start, quote)
    # A delimiter this early in a random-looking value is part of the value.
    return start + len(_leading(_RUN, text, start)) if scrambled and end - start < _SCRAMBLED else end


def _argument_end(text: str, start: int, quote: str) -> int:
    return start + len(_leading(_RUN, text, start) if quote else _leading(_BARE, text, start).rstrip(".:"))


def _looks_like_credential(word: str, strictness: Strictness) -> bool:
    """Whether the word is recognisable as a credential without any context."""
    if len(word) < 8 or word.lower().startswith((*_NEVER_SCRAMBLED, "$", "-")):
        return False
    if strictness is Strictness.OPAQUE:
        rest = word[len(_leading(_KEY_PREFIX, word)) :]
        if (
            _HEX.match(word)
            or _HEX.match(rest)
            or (rest != word and _looks_like_credential(rest, strictness))
        ):
            return True
    if _PATH_OR_ID.match(word):
        return False
    is_lenient = strictness is not Strictness.GENERATED and not _ONLY_HEX.match(word)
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
    # A capital followed by a small letter starts a word, so that change does not suggest randomness.
    pairs = pairwise(char for char in word if char.isalnum())
    jumps = [
        left.isdigit() != right.isdigit() or (left.islower() and right.isupper()) for left, right in pairs
    ]
    return any(sum(jumps[start_index : start_index + 11]) >= 5 for start_index in range(len(jumps)))


def is_scrambled(head: str) -> bool:
    """Whether the text switches between cases, digits and symbols more often than a name or code does."""
    run = _leading(_RUN, head)[:20]
    if len(run) < _SCRAMBLED or run.lower().startswith(_NEVER_SCRAMBLED):
        return False
    classes = [(char.islower(), char.isupper(), char.isdigit()) for char in run if char not in "_./"]
    changes = sum(left != right for left, right in pairwise(classes))
    return changes >= 9 and any(map(str.isupper, run)) and any(map(str.islower, run))


def _leading(pattern: re.Pattern[str], text: str, start: int = 0) -> str:
    match = pattern.match(text, start)
    return match[0] if match else ""


def _is_secret(head: str, strictness: Strictness, quoted: bool) -> bool:
    word = _leading(_HEAD_WORD, head).rstrip(".?!")
    if (len(word) >= 8 and _NOT_A_VARIABLE.match(word)) or _PASSWORD_LIKE_PLACEHOLDER.match(head):
        return True
    lowered = word.lower()
    if quoted and strictness is Strictness.NONE and word:
        lowered = re.split(r"""["'`\\\n…\[]""", head)[0].rstrip().lower()
    if len(lowered) < 4 or lowered.startswith(_PLACEHOLDER_PREFIXES) or lowered in _prefixes(_EMPTY_VALUES):
        return False
    if strictness is Strictness.NONE:
        return True
    if lowered.startswith(_CODE_STARTS) or lowered in _prefixes(" ".join(_CODE_STARTS)):
        return False
    if strictness is Strictness.WORD:
        return _is_mixed(word) or not _is_ordinary(lowered)
    if strictness is Strictness.MIXED:
        return _is_mixed(word) or _PHRASE.match(word) is not None
    if _PHRASE_AND_NUMBER.match(word):
        return True
    if strictness is Strictness.CODE:
        word = _leading(_NAME_PART, word)
    return len(word) >= 8 and _RANDOM.search(word) is not None


def _is_mixed(word: str) -> bool:
    return len(word) >= 6 and _MIXED.search(word) is not None


def _is_ordinary(word: str) -> bool:
    return word.startswith(_VARIABLE_STARTS) or word in _prefixes(_COMMON_WORDS, *_VARIABLE_STARTS)


@cache
def _prefixes(words: str, *more: str) -> frozenset[str]:
    """Every prefix of the words and the placeholders, since clipping can leave any of them."""
    known = (*words.split(), *more, *_PLACEHOLDER_PREFIXES)
    return frozenset(word[:length] for word in known for length in range(1, len(word) + 1))
