"""Find secrets by their position: in a URL, header or password file, or as an argument of a login command."""

import re
from collections.abc import Callable, Iterator

from brain.text.secrets.values import (
    OPENING,
    QUOTE,
    Secret,
    Strictness,
    cue_offsets,
    literal_at,
    may_be_credential,
    secret_at,
)

_Rule = Callable[[str, int], Secret | None]
"""Examines the text around one occurrence of its cue."""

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


def find_by_context(text: str, lowered: str, cues: set[str]) -> list[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    spans = []
    for row in _PASSWORD_FILE.finditer(text):
        if span := secret_at(text, row.end(), Strictness.MIXED, "password"):
            spans.append(span)
    for cue in filter(cues.__contains__, _RULES):
        position = 0
        while (position := lowered.find(cue, position)) >= 0:
            if span := _RULES[cue](text, position):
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
    """Oracle connection strings and those of Go's MySQL driver have no `://`."""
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
    return secret_at(
        text, match.end(), Strictness.WORD if match["scheme"] else Strictness.RANDOM, "authorization"
    )


def _after_bearer(text: str, cue: int) -> Secret | None:
    return secret_at(text, cue + len("bearer "), Strictness.RANDOM, "authorization")


def _in_cookie(text: str, cue: int) -> Secret | None:
    match = _COOKIE.match(text, cue)
    return Secret(*match.span(1), "cookie") if match else None


def _in_command(text: str, cue: int) -> Secret | None:
    match = _CURL_USER.match(text, cue) or _MYSQL_PASSWORD.match(text, cue)
    return secret_at(text, match.end(), Strictness.NONE, "password") if match else None


_RULES: dict[str, _Rule] = {
    "://": _in_url,
    **dict.fromkeys(("@tcp(", "oracle:", "sqlplus ", "expdp ", "impdp "), _in_data_source),
    "sig=": _in_signed_url,
    "signature=": _in_signed_url,
    "authorization": _in_header,
    "bearer ": _after_bearer,
    "cookie: ": _in_cookie,
    "curl ": _in_command,
    "mysql": _in_command,
}


_WINDOW = 160
_MAX_WORDS = 14
_HAS_DIGIT = re.compile(r"\d")
_END = re.compile(r"\[redacted|\n\s*\n|[.?!] +[A-Z]|&&|://|ssh-(?:rsa|ed25519)|(?i:public|fingerprint)")
_WORD = re.compile(rf"""{OPENING}(?P<word>[^\s"'`\\,;:=|<>()\[\]{{}}\x80-\U0010ffff]+)""")
_OWN_LABEL = re.compile(
    r"""(?:\w =|\w\\?["']?(?:=|: )|\w\\?["']:|--[\w-]+ |(?:\b|_)(?:id|sha\d*|md5|hash|commit|version|nonce)"""
    r"""(?: is)?[: ])\s*\Z""",
    re.IGNORECASE,
)
_CONTINUES = ("\\", "(", ",", ":", "=", '"', "'", "<<EOF", "<<'EOF'")

_VERBS = (
    "login",
    "logon",
    "connect",
    "authenticat",
    "user",
    "crypt",
    "hmac",
    "cipher",
    "sign(",
    "bind",
    "securestring",
    "unlock",
    "unseal",
)
_REST_OF_NAME = re.compile(r"\w{0,30}")
_CLAUSE = re.compile(rf"identified (?:with \w{{1,40}} )?by (?:password )?{OPENING}", re.IGNORECASE)

_FLAG = re.compile(rf"""(?<=\s)(?:-|/(?=[pP][: ]))(?P<letter>[pPawkN])(?:["'], ?|:| {{0,9}}){OPENING}""")
_NAMES_A_USER = re.compile(r"\blogin\b|\s(?:-[uUD]|--user(?:name)?|/u(?:ser)?)[ =:]")
# Programs whose password flag cannot be recognised from the rest of the command.
_PASSWORD_FLAG = re.compile(
    r"(?:sshpass +-p|\b(?:mysql\w*|mariadb[\w-]*|7za?|(?:un)?rar) (?:.* )?-p(?=\S)"
    r"|(?:redis|valkey)-cli (?:.* )?-a|zip (?:.* )?-P"
    r"|(?:ldap\w+|security add-\S+) (?:.* )?-w|\blogin .*-p)\S?\Z"
)
_COMMAND_START = re.compile(r".*(?:(?<!\\)\n|[|;&] )", re.DOTALL)
_PAIR = re.compile(
    rf"(?:(?<=\s)(?:-[uUa] ?|--(?:[a-z]{{1,9}}-)?(?:user|auth|creds|credentials)[ =])"
    rf"{OPENING}[\w.@\\/-]{{1,100}}[:%,])"
)
_PIPED = re.compile(
    rf"""(?:echo|printf)(?: -\w| ["']%s(?:\\n)?["'])? {OPENING}(?:[\w.-]{{1,40}}:)?"""
    r"(?=[^\n|]{4,200}(?:\|| >>?) ?(?!e?grep|rg|sed|awk)"
    r"[^\n|;&]{0,120}?(?:pass|secret|token|login|sudo -S|kinit|crypt))"
)


def find_in_statements(text: str, lowered: str, cues: set[str]) -> Iterator[Secret]:
    for cue in filter(cues.__contains__, _STATEMENT_RULES):
        done, rule = 0, _STATEMENT_RULES[cue]
        for position in cue_offsets(lowered, cue):
            if position >= done and (secret := rule(text, position)):
                done = secret.end
                yield secret


def later_in_statement(
    text: str, start: int, kind: str, bare: Strictness, quoted: Strictness
) -> Secret | None:
    """The first of the next few words that cannot be a name or prose, unless it has a label of its own.

    Each strictness is `GENERATED`, `OPAQUE` or `CHOSEN`.
    """
    stop = start + _WINDOW
    if not _HAS_DIGIT.search(text, start, stop):
        return None
    previous = start
    for _, match in zip(range(_MAX_WORDS), _WORD.finditer(text, start, stop), strict=False):
        word = match.start("word")
        newline = text.find("\n", previous, word)
        if newline >= 0 and not text[start:newline].rstrip().endswith(_CONTINUES):
            return None
        previous = match.end()
        if not may_be_credential(text, word):
            continue
        if secret := literal_at(text, match, quoted if match["quote"] else bare, kind, word):
            is_other = _END.search(text, start, word) or _OWN_LABEL.search(text[start : match.start()])
            return None if is_other else secret
    return None


def _after_verb(text: str, cue: int) -> Secret | None:
    name = _REST_OF_NAME.match(text, cue)
    if not name or not text.startswith(("(", " ", ":", "="), name.end()) or name[0].lower().endswith("id"):
        return None
    # The word after `user:` is a user name, but a password follows `/user:NAME`.
    labels = name[0].lower() in ("login", "logon") or text.endswith(" /", 0, cue)
    if not labels and text[name.end()] in ":=":
        return None
    bare = Strictness.GENERATED if text[name.end()] == " " else Strictness.CHOSEN
    return later_in_statement(text, name.end(), "password", bare, Strictness.CHOSEN)


def _in_clause(text: str, cue: int) -> Secret | None:
    match = _CLAUSE.match(text, cue)
    if not match:
        return None
    is_sql = match[0].startswith("IDENTIFIED") or re.search(r"(?i)user \S+ \Z", text[max(0, cue - 80) : cue])
    return secret_at(
        text,
        match.end(),
        Strictness.WORD if is_sql else Strictness.GENERATED,
        "password",
        match["quote"] or "",
    )


def _after_flag(text: str, space: int) -> Secret | None:
    if (pair := _PAIR.match(text, space + 1)) and (
        secret := secret_at(text, pair.end(), Strictness.MIXED, "password")
    ):
        return secret
    flag = _FLAG.match(text, space + 1)
    if not flag:
        return None
    before = text[max(0, space - 2 * _WINDOW) : space]
    earlier = _COMMAND_START.match(before)
    command = before[earlier.end() :].replace("\\\n", " ") if earlier else before
    if _PASSWORD_FLAG.search(command + text[space : space + 4].rstrip()):
        strictness = Strictness.WORD
    elif flag["letter"] in "pPw" and _NAMES_A_USER.search(command):
        strictness = Strictness.MIXED if flag["letter"] != "w" else Strictness.CHOSEN
    else:
        strictness = Strictness.GENERATED
    return literal_at(text, flag, strictness, "password")


def _piped(text: str, cue: int) -> Secret | None:
    match = _PIPED.match(text, cue)
    return match and literal_at(text, match, Strictness.MIXED, "password")


_STATEMENT_RULES: dict[str, _Rule] = {
    **dict.fromkeys(_VERBS, _after_verb),
    "identified ": _in_clause,
    " -": _after_flag,
    " /p": _after_flag,
    "echo ": _piped,
    "printf ": _piped,
}
CONTEXT_CUES = [*_RULES, *_STATEMENT_RULES]
