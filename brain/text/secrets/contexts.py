"""Secrets known by what precedes them: a name, a flag, a header, a URL's user or "my password is"."""

import re
from collections.abc import Callable

from brain.text.secrets.spans import Secret
from brain.text.secrets.values import Doubt, secret_end

_Rule = Callable[[str, int], Secret | None]
"""Looks at the text around one place where its cue occurs."""

_QUOTE = r"""\\{0,3}["'`]"""
_NAMED = re.compile(
    r"(?P<name>(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key|credentials?|auth|_(?:pw|pat|salt))"
    r"(?:[_-]?(?:base|value|prod|production|dev|test|live|staging|\d\d?))?)"
    rf"(?:(?P<sign>(?:{_QUOTE}\]?|\*\*)?(?:: ?(?:str|string))?[ \t]{{0,20}}(?::=|=>|=|:|：)"
    r"(?:\*\* )?[ \t]{0,20}|>)"
    r"|(?P<verb>(?: (?:for|on|of|at|to the|to my|to our)(?: [\w.@'-]{1,30}){1,4}?)?"
    r"(?: is| was|'s| to| will be)(?: now| still| set to)?:? )"
    r"| )"
    rf"(?P<quote>{_QUOTE})?",
    re.IGNORECASE,
)
_NAME_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_SECRET_NAME = re.compile(
    r"(?:(?P<password>pass(?:word|wd|phrase|code)|[_-]pass$|^pass$|pwd|_pw$)"
    r"|(?P<secret>secret|credential|_auth$|(?-i:_PAT|_SALT)$)"
    r"|(?P<key>(?:api|access|secret|private|signing|encryption|master|license|account|auth|app|client|admin"
    r"|service|role|subscription|ssh|deploy)[_ -]?key)|(?P<token>token))",
    re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(
    r"(?:page|next|continuation|sync|max|min|num|[be]os|pad|unk|sep|cls|mask|stop|cancel(?:lation)?)[_-]?token"
    r"|(?:public|publishable|primary|foreign|sort|partition|cache|idempotency)[_-]?key|^(?:old)?pwd$(?<=(?-i:PWD))"
    r"|(?:first|second|render|one|single)[_-]pass$",
    re.IGNORECASE,
)
_OWNED = re.compile(r"\b(?:my|our) (?:[\w-]+ ){0,2}$", re.IGNORECASE)
_LINE_START = re.compile(r"(?:^|\n)[ \t]*(?:- )?\Z")
_REST_OF_VALUE = re.compile(r"""(?![;,&][A-Za-z_]{2,40}=)[^\s"'`\\<>\[\]{}…]*[\w!@#$%^*+=?-]""")

_SIGNATURE = re.compile(r"(?:(?<=[?&;])sig|(?<=-)signature)=([\w%+/-]{32,}=*)", re.IGNORECASE)
_ORACLE = re.compile(r"""oracle:(?:thin|oci):\w{1,60}/([^\s@\[\]"'<>]{1,200})@""")
_GO_PASSWORD = re.compile(r"""\w:([^\s:\[\]"'<>]{1,200})\Z""")
_URL_PASSWORD = re.compile(r"://[^\s:/\[\]\"'<>]{0,100}+:([^\s/\[\]\"'<>]{1,200})@")
_URL_TOKEN = re.compile(r"://([A-Za-z0-9_-]{24,200})@")
_WEBHOOK = re.compile(
    r"://(?:hooks\.slack\.com/(?:services|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,})"
)
_HEADER = re.compile(
    rf"authorization(?:{_QUOTE}\]?)? ?[:=,] {{0,4}}(?:{_QUOTE})?"
    r"(?:(?P<scheme>bearer|basic|token|bot|api-?key) {1,4})?",
    re.IGNORECASE,
)
_COOKIE = re.compile(
    r"""cookie: ((?:[\w.-]{1,60}=[^\s;"']{0,15}; ){0,20}[\w.-]{1,60}=[\w%+/.-]{16}[^\n"']*)""", re.I
)
_CURL_USER = re.compile(r"""curl [^\n]{0,300}?(?<= )(?:-u ?|--user[ =])["']?[\w.@-]{1,100}:""")
_MYSQL_PASSWORD = re.compile(r"""mysql(?:dump|admin)? (?:[^\n|;&]{0,200}? )?-p["']?(?=\S)""")


def find_by_context(text: str, folded: bytes) -> list[Secret]:
    """`folded` is the text in lower-case ASCII, one byte for each character."""
    spans = []
    lowered = folded.decode()
    for cue, rule in _RULES:
        if cue not in lowered:
            continue
        position = 0
        while (position := lowered.find(cue, position)) >= 0:
            if span := rule(text, position):
                spans.append(span)
            position = max(position + 1, span.end if span else 0)
    return spans


def _span(text: str, start: int, doubt: Doubt, kind: str, quote: str = "") -> Secret | None:
    end = secret_end(text, start, doubt, quote)
    return Secret(start, end, kind) if end else None


def _after_name(text: str, cue: int) -> Secret | None:
    match = _NAMED.match(text, cue)
    if not match:
        return None
    before = text[max(0, cue - 60) : cue]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = before[len(lead) :] + match["name"]
    kind = _kind(name, lead)
    if not kind or not (doubt := _doubt(match, name, lead, password=kind == "password")):
        return None
    span = _span(text, match.end(), doubt, kind, match["quote"] or "")
    if span and name.isupper() and not match["quote"] and not lead.endswith((";", "?", "&")):
        # In an .env file or a log of one, a value goes on to the next space whatever signs it has.
        rest = _REST_OF_VALUE.match(text, span.end)
        return Secret(span.start, rest.end(), kind) if rest else span
    return span


def _kind(name: str, lead: str) -> str | None:
    if _HARMLESS_NAME.search(name):
        return None
    if name.lower() == "key":
        name = lead[-14:].rpartition(" ")[0].rpartition(" ")[2] + name
    if secret := _SECRET_NAME.search(name):
        return secret.lastgroup
    return "key" if name.endswith("_KEY") else None


def _doubt(match: re.Match[str], name: str, lead: str, *, password: bool) -> Doubt | None:
    """How much the value has to look like a secret, given how it was introduced."""
    sign, quoted = match["sign"], bool(match["quote"])
    if name.lower() == "pass":  # Far more often a test's result or a verb.
        return Doubt.MIXED if sign and (quoted or sign == "=") else None
    if match["verb"]:
        return _spoken_password_doubt(match["verb"], quoted, lead) if password else Doubt.RANDOM
    if not sign:
        return _doubt_after_a_space(name, password=password)
    if sign == ">" and (not lead.endswith("<") or lead.endswith(":<")):
        return None
    if password:
        return _password_doubt(sign, quoted, name, lead)
    if name.isupper() and (quoted or sign == "=") and not name.endswith(("_KEY", "_AUTH", "_PAT", "_SALT")):
        return Doubt.WORD
    if "secret" in name.lower() and (quoted or (name.isupper() and sign == "=")):
        return Doubt.WORD
    return Doubt.CODE if " =" in sign and not quoted else Doubt.RANDOM


def _spoken_password_doubt(verb: str, quoted: bool, lead: str) -> Doubt:
    if quoted:
        return Doubt.NONE
    return Doubt.WORD if not verb.endswith(" to ") and _OWNED.search(lead) else Doubt.MIXED


def _doubt_after_a_space(name: str, *, password: bool) -> Doubt | None:
    if name.startswith("--"):
        return Doubt.WORD if password else Doubt.RANDOM
    if name.lower().endswith("secret_access_key"):
        return Doubt.RANDOM
    return Doubt.MIXED if name.lower() == "password" else None


def _password_doubt(sign: str, quoted: bool, name: str, lead: str) -> Doubt:
    if quoted or sign == ">":
        return Doubt.NONE
    if sign == "=" and (name.isupper() or name.startswith("--") or lead.endswith((";", "?", "&"))):
        return Doubt.NONE
    if " =" not in sign and _LINE_START.search(lead):
        return Doubt.WORD
    return Doubt.MIXED


def _in_url(text: str, cue: int) -> Secret | None:
    if (match := _URL_PASSWORD.match(text, cue)) and _is_literal(match[1]):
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
    return _span(text, match.end(), Doubt.WORD if match["scheme"] else Doubt.RANDOM, "authorization")


def _after_bearer(text: str, cue: int) -> Secret | None:
    return _span(text, cue + len("bearer "), Doubt.RANDOM, "authorization")


def _in_cookie(text: str, cue: int) -> Secret | None:
    match = _COOKIE.match(text, cue)
    return Secret(*match.span(1), "cookie") if match else None


def _in_command(text: str, cue: int) -> Secret | None:
    match = _CURL_USER.match(text, cue) or _MYSQL_PASSWORD.match(text, cue)
    return _span(text, match.end(), Doubt.NONE, "password") if match else None


_RULES: tuple[tuple[str, _Rule], ...] = (
    *((cue, _after_name) for cue in ("pass", "pwd", "secret", "token", "key", "credential", "auth")),
    *((cue, _after_name) for cue in ("_pw", "_pat", "_salt")),
    ("://", _in_url),
    ("@tcp(", _in_data_source),
    ("oracle:", _in_data_source),
    ("sig=", _in_signed_url),
    ("signature=", _in_signed_url),
    ("authorization", _in_header),
    ("bearer ", _after_bearer),
    ("cookie: ", _in_cookie),
    ("curl ", _in_command),
    ("mysql", _in_command),
)
