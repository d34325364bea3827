"""Finding the names that credentials go by, such as `DB_PASSWORD`, `apiKey` and `requirepass`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from brain.text.secrets.values import is_scrambled

_REACH = 60
_NAME_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_TRANSLATIONS = ("kennwort", "wachtwoord", "contrase", "senha")
_OTHER_SCRIPTS = ("ароль", "密码", "密碼", "パスワード", "비밀번호")
_CUES = (
    *("pass", "pw", "psk", "pin", "secret", "token", "key", "cred", "auth", "_pat", "salt", "pepper"),
    *("community", "mnemonic", *_TRANSLATIONS),
)
_PASSWORD = "|".join(
    ("pass(?:word|wort|wd|phrase|code)", "pwd", "contrase[nñ]a", *_TRANSLATIONS, *_OTHER_SCRIPTS)
)
_FROM_CUE = re.compile(
    rf"(?P<core>{_PASSWORD}|pass(?:e|in|out)?|pw|psk|pin|secret|token|key|cred(?:ential)?s?|auth|_pat|salt"
    r"|pepper|community|mnemonic)"
    r"(?:[_-]?(?:base|value|prod|production|dev|test|live|staging|\d\d?))?"
    r"(?P<qualifier>(?-i:s?(?:[A-Z0-9_-][A-Za-z0-9_-]{0,30})?))(?![A-Za-z0-9_+/])",
    re.IGNORECASE,
)
_KIND = re.compile(
    rf"(?P<password>{_PASSWORD}|(?:^|[_-]|(?-i:(?<=[a-z])(?=P)))(?:pass|pw|psk)$|(?:root|bind|admin)pw$"
    r"|(?:require|store|key|db|ssh)pass$|mnemonic)"
    r"|(?P<secret>secret|credential|_auth$|(?-i:_PAT|_SALT)$)"
    r"|(?P<key>(?:api|access|secret|private|signing|encryption|master|license|account|auth|app|client|admin"
    r"|service|role|subscription|ssh|deploy|shared)[_ .-]?key|(?-i:_KEY)$)|(?P<token>token)",
    re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"(?:page|next|continuation|sync|max|min|num|[be]os|pad|unk|sep|cls|mask|stop|cancel(?:lation)?)[_-]?token"
    r"|(?:pub|public|publishable|primary|foreign|sort|partition|cache|idempotency|host|site)[_ -]?key"
    r"|^(?:old)?pwd$(?<=(?-i:PWD))|(?:first|second|render|one|single|proxy|fastcgi|uwsgi|grpc)[_-]?pass$",
    re.IGNORECASE,
)
# `TOKEN_GITHUB` is a token, but `TOKEN_FILE` only says something about one.
_ABOUT = re.compile(
    r"(?:id|name|file|path|dir|ur[il]|arn|ref|env|var|type|hash|digest|fingerprint|version|prefix|label|field"
    r"|header|length|count|user|sha\d*|policy|alias|endpoint|method|format|algorithm|pattern|regex)s?$",
    re.IGNORECASE,
)
_IN_PLACEHOLDER = re.compile(r"\[redacted:[a-z-]*\Z")


class Name(NamedTuple):
    text: str
    end: int
    lead: str
    """What stands before it, up to `_REACH` characters."""
    kind: str
    certain: bool
    """False for a name that other things have too, as `key` and `auth` are."""

    @property
    def is_password(self) -> bool:
        return self.certain and self.kind == "password"


def find_names(text: str, lowered: str) -> Iterator[Name]:
    searches = [(lowered, _CUES)] if text.isascii() else [(lowered, _CUES), (text, _OTHER_SCRIPTS)]
    for searched, cues in searches:
        for cue in cues:
            for position in places(searched, cue):
                if (match := _FROM_CUE.match(text, position)) and (name := _name(text, match)):
                    yield name


def is_about_one(name: str) -> bool:
    return _ABOUT.search(name) is not None


def places(text: str, cue: str) -> Iterator[int]:
    position = -1
    while (position := text.find(cue, position + 1)) >= 0:
        yield position


def _is_set(text: str, name: re.Match[str]) -> bool:
    return text[name.end() : name.end() + 3].lstrip(" \"'").startswith(("=", ":"))


def _name(text: str, match: re.Match[str]) -> Name | None:
    before = text[max(0, match.start() - _REACH) : match.start()]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = before[len(lead) :] + match[0]
    qualifier = match["qualifier"]
    stem = name.removesuffix(qualifier)
    if stem.lower() == "key":
        stem = re.split("[ .]", lead[-16:-1])[-1] + stem if lead.endswith((" ", ".")) else stem
    if _HARMLESS.search(stem) or _ABOUT.search(qualifier) or _IN_PLACEHOLDER.search(before):
        return None
    kind = _KIND.search(stem)
    # In "monkey" and "spin" the cue is chance.
    if not kind and before[-1:].isalpha() and match["core"] in ("key", "pin") and not _is_set(text, match):
        return None
    # So it is in a piece of base64.
    if (qualifier or not kind) and is_scrambled(name):
        return None
    unsure = "key" if match["core"].lower() == "key" else "secret"
    return Name(name, match.end(), lead, (kind and kind.lastgroup) or unsure, bool(kind and not qualifier))
