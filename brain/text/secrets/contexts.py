"""Secrets known by their place in an address, a header or a password file."""

import re
from collections.abc import Callable

from brain.text.secrets.spans import Secret
from brain.text.secrets.values import QUOTE, Doubt, secret_at

_Rule = Callable[[str, int], Secret | None]
"""Looks at the text around one place where its cue occurs."""

_SIGNATURE = re.compile(r"(?:(?<=[?&;])sig|(?<=-)signature)=([\w%+/-]{32,}=*)", re.IGNORECASE)
_ORACLE = re.compile(
    r"""(?:oracle:(?:thin|oci):|(?:sqlplus|expdp|impdp)(?: -\w)? ["']?)\w{1,60}/"""
    r"""["]?([^\s@\[\]"'<>]{1,200})"?[@ ]"""
)
_GO_PASSWORD = re.compile(r"""\w:([^\s:\[\]"'<>]{1,200})\Z""")
_URL_PASSWORD = re.compile(r"://[^\s:/\[\]\"'<>]{0,100}+:([^\s/\[\]\"'<>]{1,200})@")
_URL_PASSWORD_WITH_SLASH = re.compile(
    r"://[\w.-]{0,100}+:(?!\d+/|port/)((?=[^\s@]{0,60}\d)[^\s@:\[\]\"'<>]{1,200})@"
)
_PASSWORD_FILE = re.compile(r":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,60}|\*):[A-Za-z_][\w.-]{0,60}:")
"""A row of host, port, database, user and password."""
_URL_TOKEN = re.compile(r"://([A-Za-z0-9_-]{24,200})@")
_WEBHOOK = re.compile(
    r"://(?:hooks\.slack\.com/(?:services|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,})"
)
_HEADER = re.compile(
    rf"authorization(?:{QUOTE}\]?)? ?[:=,] {{0,4}}(?:{QUOTE})?"
    r"(?:(?P<scheme>bearer|basic|token|bot|api-?key) {1,4})?",
    re.IGNORECASE,
)
_COOKIE = re.compile(
    r"""cookie: ((?:[\w.-]{1,60}=[^\s;"']{0,15}; ){0,20}[\w.-]{1,60}=[\w%+/.-]{16}[^\n"']*)""", re.I
)
_CURL_USER = re.compile(r"""curl [^\n]{0,300}?(?<= )(?:-u ?|--user[ =])["']?[\w.@-]{1,100}:""")
_MYSQL_PASSWORD = re.compile(r"""mysql(?:dump|admin)? (?:[^\n|;&]{0,200}? )?-p["']?(?=\S)""")


def find_by_context(text: str, lowered: str) -> list[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    rows = (secret_at(text, row.end(), Doubt.MIXED, "password") for row in _PASSWORD_FILE.finditer(text))
    spans = list(filter(None, rows))
    for cue, rule in _RULES:
        if cue not in lowered:
            continue
        position = 0
        while (position := lowered.find(cue, position)) >= 0:
            if span := rule(text, position):
                spans.append(span)
            position = max(position + 1, span.end if span else 0)
    return spans


def _in_url(text: str, cue: int) -> Secret | None:
    match = _URL_PASSWORD.match(text, cue) or _URL_PASSWORD_WITH_SLASH.match(text, cue)
    if match and _is_literal(match[1]):
        return Secret(*match.span(1), "password")
    if match := _URL_TOKEN.match(text, cue) or _WEBHOOK.match(text, cue):
        return Secret(*match.span(1), "token")
    return None


def _in_data_source(text: str, cue: int) -> Secret | None:
    """Oracle's addresses and those of Go's MySQL driver have no `://`."""
    match = (
        _GO_PASSWORD.search(text, max(0, cue - 202), cue) if text[cue] == "@" else _ORACLE.match(text, cue)
    )
    return Secret(*match.span(1), "password") if match and _is_literal(match[1]) else None


def _in_signed_url(text: str, cue: int) -> Secret | None:
    match = _SIGNATURE.match(text, cue)
    return Secret(*match.span(1), "signature") if match else None


def _is_literal(password: str) -> bool:
    first = password.partition("@")[0].lower()
    return first not in ("password", "pass", "pwd") and not first.startswith(
        ("$", "{", "%s", "%(", "**", "your")
    )


def _in_header(text: str, cue: int) -> Secret | None:
    match = _HEADER.match(text, cue)
    if not match:
        return None
    return secret_at(text, match.end(), Doubt.WORD if match["scheme"] else Doubt.RANDOM, "authorization")


def _after_bearer(text: str, cue: int) -> Secret | None:
    return secret_at(text, cue + len("bearer "), Doubt.RANDOM, "authorization")


def _in_cookie(text: str, cue: int) -> Secret | None:
    match = _COOKIE.match(text, cue)
    return Secret(*match.span(1), "cookie") if match else None


def _in_command(text: str, cue: int) -> Secret | None:
    match = _CURL_USER.match(text, cue) or _MYSQL_PASSWORD.match(text, cue)
    return secret_at(text, match.end(), Doubt.NONE, "password") if match else None


_RULES: tuple[tuple[str, _Rule], ...] = (
    ("://", _in_url),
    ("@tcp(", _in_data_source),
    *((cue, _in_data_source) for cue in ("oracle:", "sqlplus ", "expdp ", "impdp ")),
    ("sig=", _in_signed_url),
    ("signature=", _in_signed_url),
    ("authorization", _in_header),
    ("bearer ", _after_bearer),
    ("cookie: ", _in_cookie),
    ("curl ", _in_command),
    ("mysql", _in_command),
)
