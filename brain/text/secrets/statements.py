"""A secret among the arguments of a command, call or statement that authenticates."""

import re
from collections.abc import Iterator

from brain.text.secrets.names import places
from brain.text.secrets.spans import Secret
from brain.text.secrets.values import OPENING, Doubt, literal_at, secret_at

_REACH = 160
_MOST_WORDS = 14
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
# Programs whose flag for a password nothing else in the command gives away.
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


def find_in_statements(text: str, lowered: str) -> Iterator[Secret]:
    rules = (
        *((verb, _after_verb) for verb in _VERBS),
        ("identified ", _in_clause),
        (" -", _after_flag),
        (" /p", _after_flag),
        ("echo ", _piped),
        ("printf ", _piped),
    )
    for cue, rule in rules:
        done = 0
        for position in places(lowered, cue):
            if position >= done and (secret := rule(text, position)):
                done = secret.end
                yield secret


def later_in_statement(text: str, start: int, kind: str, bare: Doubt, quoted: Doubt) -> Secret | None:
    """The first of the next few words that no name or prose could be, unless it has a label of its own."""
    stop = start + _REACH
    if not _HAS_DIGIT.search(text, start, stop):
        return None
    previous = start
    for _, match in zip(range(_MOST_WORDS), _WORD.finditer(text, start, stop), strict=False):
        word = match.start("word")
        line, newline, _ = text[previous:word].partition("\n")
        if newline and not text[start : previous + len(line)].rstrip().endswith(_CONTINUES):
            return None
        previous = match.end()
        if secret := literal_at(text, match, quoted if match["quote"] else bare, kind, word):
            is_other = _END.search(text, start, word) or _OWN_LABEL.search(text[start : match.start()])
            return None if is_other else secret
    return None


def _after_verb(text: str, cue: int) -> Secret | None:
    name = _REST_OF_NAME.match(text, cue)
    if not name or name[0].lower().endswith("id"):
        return None
    # What follows `user:` is the user, but a password comes after `/user:NAME`.
    labels = name[0].lower() in ("login", "logon") or text.endswith(" /", 0, cue)
    if not text.startswith(("(", " ", ":", "=") if labels else ("(", " "), name.end()):
        return None
    bare = Doubt.GENERATED if text[name.end()] == " " else Doubt.CHOSEN
    return later_in_statement(text, name.end(), "password", bare, Doubt.CHOSEN)


def _in_clause(text: str, cue: int) -> Secret | None:
    match = _CLAUSE.match(text, cue)
    if not match:
        return None
    is_sql = match[0].startswith("IDENTIFIED") or re.search(r"(?i)user \S+ \Z", text[max(0, cue - 80) : cue])
    return secret_at(
        text, match.end(), Doubt.WORD if is_sql else Doubt.GENERATED, "password", match["quote"] or ""
    )


def _after_flag(text: str, space: int) -> Secret | None:
    if (pair := _PAIR.match(text, space + 1)) and (
        secret := secret_at(text, pair.end(), Doubt.MIXED, "password")
    ):
        return secret
    flag = _FLAG.match(text, space + 1)
    if not flag:
        return None
    before = text[max(0, space - 2 * _REACH) : space]
    earlier = _COMMAND_START.match(before)
    command = before[earlier.end() :].replace("\\\n", " ") if earlier else before
    if _PASSWORD_FLAG.search(command + text[space : space + 4].rstrip()):
        doubt = Doubt.WORD
    elif flag["letter"] in "pPw" and _NAMES_A_USER.search(command):
        doubt = Doubt.MIXED if flag["letter"] != "w" else Doubt.CHOSEN
    else:
        doubt = Doubt.GENERATED
    return literal_at(text, flag, doubt, "password")


def _piped(text: str, cue: int) -> Secret | None:
    match = _PIPED.match(text, cue)
    return match and literal_at(text, match, Doubt.MIXED, "password")
