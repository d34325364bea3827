"""Find secrets next to a name such as `DB_PASSWORD` or `apiKey`: assigned to it, or in the next field."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from brain.text.secrets.contexts import later_in_statement
from brain.text.secrets.values import (
    OPENING,
    QUOTE,
    Secret,
    Strictness,
    cue_offsets,
    is_scrambled,
    literal_at,
    secret_at,
)

_LEAD_CHARACTERS = 60
_NAME_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_TRANSLATIONS = ("kennwort", "wachtwoord", "contrase", "senha")
_OTHER_SCRIPTS = ("ароль", "密码", "密碼", "パスワード", "비밀번호")
NAME_CUES = (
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
# `TOKEN_GITHUB` holds a token, but `TOKEN_FILE` holds only metadata about one.
_METADATA_SUFFIX = re.compile(
    r"(?:id|name|file|path|dir|ur[il]|arn|ref|env|var|type|hash|digest|fingerprint|version|prefix|label|field"
    r"|header|length|count|user|sha\d*|policy|alias|endpoint|method|format|algorithm|pattern|regex)s?$",
    re.IGNORECASE,
)
_IN_PLACEHOLDER = re.compile(r"\[redacted:[a-z-]*\Z")


class Name(NamedTuple):
    """An identifier that may name a credential."""

    text: str
    end: int
    lead: str
    """The text before the name, up to `_LEAD_CHARACTERS` long."""
    kind: str
    certain: bool
    """False for a name that is also used for other things, such as `key` or `auth`."""

    @property
    def is_password(self) -> bool:
        return self.certain and self.kind == "password"


def _find_names(text: str, lowered: str, cues: set[str]) -> Iterator[Name]:
    other_scripts = () if text.isascii() else _OTHER_SCRIPTS
    for searched, wanted in ((lowered, filter(cues.__contains__, NAME_CUES)), (text, other_scripts)):
        for cue in wanted:
            for position in cue_offsets(searched, cue):
                if (match := _FROM_CUE.match(text, position)) and (name := _parse_name(text, match)):
                    yield name


def _is_metadata(name: str) -> bool:
    return _METADATA_SUFFIX.search(name) is not None


def _is_set(text: str, name: re.Match[str]) -> bool:
    return text[name.end() : name.end() + 3].lstrip(" \"'").startswith(("=", ":"))


@lru_cache(maxsize=1024)
def _classify(stem: str, qualifier: str) -> tuple[bool, str | None]:
    """Whether a name is harmless, and the kind of secret that it names. Code repeats its names."""
    kind = _KIND.search(stem)
    return bool(_HARMLESS.search(stem)) or _is_metadata(qualifier), kind and kind.lastgroup


def _parse_name(text: str, match: re.Match[str]) -> Name | None:
    before = text[max(0, match.start() - _LEAD_CHARACTERS) : match.start()]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = before[len(lead) :] + match[0]
    qualifier = match["qualifier"]
    stem = name.removesuffix(qualifier)
    if stem.lower() == "key":
        stem = re.split("[ .]", lead[-16:-1])[-1] + stem if lead.endswith((" ", ".")) else stem
    is_harmless, kind = _classify(stem, qualifier)
    if is_harmless or _IN_PLACEHOLDER.search(before):
        return None
    # In "monkey" and "spin" the cue is a coincidence.
    if not kind and before[-1:].isalpha() and match["core"] in ("key", "pin") and not _is_set(text, match):
        return None
    # So is a cue inside base64.
    if (qualifier or not kind) and is_scrambled(name):
        return None
    unsure = "key" if match["core"].lower() == "key" else "secret"
    return Name(name, match.end(), lead, kind or unsure, bool(kind and not qualifier))


_ASSIGNED = re.compile(
    rf"(?:(?P<sign>(?:{QUOTE}\]?|\*\*)?(?:: ?(?:str|string))?[ \t]{{0,40}}(?::=|=>|=|:|：)"
    r"(?:\*\* )?[ \t]{0,40}|>)"
    r"|(?P<verb>(?: (?:for|on|of|at|to the|to my|to our)(?: [\w.@'-]{1,30}){1,4}?)?"
    r"(?: is| was|'s| to| will be)(?: now| still| set to)?:? )"
    rf"| ){OPENING}",
    re.IGNORECASE,
)
_OWNED = re.compile(r"\b(?:my|our) (?:[\w-]+ ){0,2}$", re.IGNORECASE)
_LINE_START = re.compile(r"(?:^|\n)[ \t]*(?:- )?\Z")
_REST_OF_VALUE = re.compile(r"""(?![;,&][A-Za-z_]{2,40}=)[^\s"'`\\<>\[\]{}…]*[\w!@#$%^*+=?-]""")

_CLOSING = rf"(?:{QUOTE})?[\])]{{0,2}}"
_BREAK = r"(?:\r?\n|\\n)[ \t]{0,40}"
_TYPE = r"(?:\[\w{0,20}\]|: ?[\w&\[][\w&'<>\[\]?. ]{1,24}?| (?:As )?[\w\[\]()]{3,14})"
_OPERATOR = r"(?:[:?+]{0,2}=|\|\|=|=>|<-|->|→|:)"
_DECLARED = re.compile(rf"{_CLOSING}{_TYPE}?[ \t]{{0,40}}{_OPERATOR}\s{{0,40}}[@bru]?(?P<quote>{QUOTE})")
_WRAPPED = re.compile(
    rf"{_CLOSING}{_TYPE}?[ \t]{{0,40}}(?:{_OPERATOR}|>)[ \t]{{0,40}}"
    rf"(?:(?:new )?[\w.:\[\]]{{1,40}}\(b?(?={QUOTE})|<!\[CDATA\[|\[\[?|\("
    rf"|%?[qQ]\{{|\"\"|[!&]{{1,2}}\w{{1,20}} "
    rf"|(?:[|>][+-]?|<<[-~]?['\"]?\w{{1,20}}['\"]?)?{_BREAK}(?![\w.-]{{1,60}}[:=(]))?"
    rf"(?:{QUOTE})??(?:base64:|hex:|plain:|\{{\w{{2,9}}\}})?{OPENING}"
)
_SHELL_DEFAULT = re.compile(rf":?[-=]{OPENING}")
_NEXT_ARGUMENT = re.compile(
    rf"{_CLOSING}\s{{0,40}}(?:,|\|\||\?\?|\?:|or|\{{|\|? ?\.?\w{{2,20}}\((?:\|_?\| )?|{_BREAK}- )\s{{0,40}}"
    rf"(?:\w{{0,9}}(?:default|value)\w{{0,9}} ?[=:] ?)?[@b]?(?:\"(?=\\))?(?P<quote>{QUOTE})",
    re.IGNORECASE,
)
_ELEMENT_TEXT = re.compile(r"""["']?(?: [\w:-]{1,30}="[^"\n]{0,200}"){0,4}>(?P<quote>)""")
_CALLED = re.compile(rf"\(\s{{0,40}}(?:[\w.:\[\] ]{{1,30}}\()?[@b]?(?P<quote>{QUOTE})")
_NEXT_WORD = re.compile(
    rf"(?:{QUOTE}|\*\*)?(?:[ \t]{{0,40}}\|[ \t]{{1,40}}|,|{_BREAK}- |[ \t]{{1,40}}(?:\d )?)"
    rf"(?:pass:)?{OPENING}"
)
_VALUE_FIELD = re.compile(
    r"(?:(?<![\w-])(?:[a-z_]{0,12}value|val|default|data|content)"
    rf"(?:{QUOTE})? {{0,20}}(?:=>|[:=]) {{0,20}}|<(?:[\w:-]{{0,20}}value|string)>"
    rf"|(?<= )--?(?:value|body|b|secret-string|string-value)[ =]){OPENING}",
    re.IGNORECASE,
)
_VALUE_CUE = re.compile("val|default|data|content|<|-[bs?]")
"""Every `_VALUE_FIELD` has one of these, which are far quicker to find."""
_NEXT_RECORD = re.compile(
    r"""[}]|/>|<\w+ |\n\s*(?:-\s|\n)|(?<![\w/-])(?:name|key)\\?["']? *[:=>]""", re.IGNORECASE
)
_LABEL = re.compile(r"""(?:name|key|variable|env|id)\\?["']?[ :=>]{1,20}\\?["']?[\w./:]*\Z""", re.IGNORECASE)
_VALUE_FIRST = re.compile(
    rf"value(?:{QUOTE})? ?[:=] ?(?P<quote>{QUOTE})[^\n\"']{{4,200}}[\"'],?\s{{1,40}}"
    rf"(?:where )?(?:{QUOTE})?(?:name|key)(?:{QUOTE})? ?[:=] ?{QUOTE}\Z",
    re.IGNORECASE,
)
_SETTING = re.compile(r"(?:\b(?:ENV|define|setx|setenv|set(?: -\w{1,3})?) +|\(\\?[\"'][\w.]*)\Z")
_LOOKS_UP = re.compile(r"get|read|load|fetch|find|has|is|ask|prompt|require|delete", re.IGNORECASE)
_HEADER = re.compile(r"[\w\"' .|,;\t-]{3,300}\r?")
_TABLE_RULE = re.compile(r"[ |:+-]{3,}\r?\n")
_ROW = re.compile(r"[^\n]{1,1000}\n?")
_GROUP_START = re.compile(rf"(?:{QUOTE})?(?::|\]|:? ?=? ?[{{\[])[ \t]*\r?\n(?=(?P<indent>[ \t]{{0,40}}))")
_MEMBER = re.compile(
    rf"(?:(?:- )?(?:{QUOTE})?(?P<label>[\w.@-]{{1,60}})(?:{QUOTE})? {{0,40}}(?:=>|[:=]) {{0,9}}|- |)"
    rf"{OPENING}"
)
_FIELD_WINDOW = 200
_MAX_MEMBERS = 50


def find_named(text: str, lowered: str, cues: set[str]) -> Iterator[Secret]:
    covered = range(0)
    for name in _find_names(text, lowered, cues):
        if name.end in covered:
            continue
        secret = (
            (_assigned(text, name) if name.certain else None)
            or _adjacent(text, name)
            or _in_value_field(text, lowered, name)
            or later_in_statement(text, name.end, name.kind, *_distant_strictness(name))
        )
        if secret:
            covered = range(secret.start, secret.end)
            yield secret
        if name.certain:
            yield from _in_column(text, name)
        if name.text.lower().endswith(("passwords", "secrets", "tokens", "keys", "credentials")):
            yield from _in_group(text, name)


def _distant_strictness(name: Name) -> tuple[Strictness, Strictness]:
    """The strictness for a bare word, and for a quoted one, later in the statement."""
    if name.is_password:
        return Strictness.CHOSEN, Strictness.OPAQUE
    if name.certain:
        return Strictness.GENERATED, Strictness.OPAQUE
    return Strictness.GENERATED, Strictness.GENERATED if name.kind == "key" else Strictness.CHOSEN


def _assigned(text: str, name: Name) -> Secret | None:
    match = _ASSIGNED.match(text, name.end)
    if not match or not (strictness := _assignment_strictness(match, name)):
        return None
    secret = secret_at(text, match.end(), strictness, name.kind, match["quote"] or "")
    if secret and name.text.isupper() and not match["quote"] and not name.lead.endswith((";", "?", "&")):
        # In an .env file or a log of one, a value runs to the next space, whatever punctuation it has.
        rest = _REST_OF_VALUE.match(text, secret.end)
        return secret._replace(end=rest.end()) if rest else secret
    return secret


def _assignment_strictness(match: re.Match[str], name: Name) -> Strictness | None:
    """How much the value must look like a secret, given the syntax that introduced it."""
    sign, quoted, spelling = match["sign"], bool(match["quote"]), name.text
    if spelling.lower() == "pass":  # Far more often a test's result or a verb.
        return Strictness.MIXED if sign and (quoted or sign == "=") else None
    if match["verb"]:
        return (
            _prose_password_strictness(match["verb"], quoted, name.lead)
            if name.is_password
            else Strictness.RANDOM
        )
    if not sign:
        return _strictness_after_space(name)
    if sign == ">" and (not name.lead.endswith("<") or name.lead.endswith(":<")):
        return None
    if name.is_password:
        return _password_strictness(sign, quoted, name)
    is_variable = spelling.isupper() and not spelling.endswith(("_KEY", "_AUTH", "_PAT", "_SALT"))
    if is_variable and (quoted or sign == "="):
        return Strictness.WORD
    if "secret" in spelling.lower() and (quoted or (spelling.isupper() and sign == "=")):
        return Strictness.WORD
    return Strictness.CODE if " =" in sign and not quoted else Strictness.RANDOM


def _prose_password_strictness(verb: str, quoted: bool, lead: str) -> Strictness:
    if quoted:
        return Strictness.NONE
    return Strictness.WORD if not verb.endswith(" to ") and _OWNED.search(lead) else Strictness.MIXED


def _strictness_after_space(name: Name) -> Strictness | None:
    if name.text.startswith("--"):
        return Strictness.WORD if name.is_password else Strictness.RANDOM
    return Strictness.MIXED if name.text.lower() == "password" else None


def _password_strictness(sign: str, quoted: bool, name: Name) -> Strictness:
    if quoted or sign == ">":
        return Strictness.NONE
    is_parameter = name.text.startswith("--") or name.lead.endswith((";", "?", "&"))
    if sign == "=" and (name.text.isupper() or is_parameter):
        return Strictness.NONE
    if " =" not in sign and _LINE_START.search(name.lead):
        return Strictness.WORD
    return Strictness.MIXED


def _strictness_for(name: Name, password: Strictness, other: Strictness) -> Strictness:
    if name.certain and name.text.lower() != "pass":
        return password if name.is_password else other
    return Strictness.GENERATED if name.text.lower() in ("key", "keys", "pass", "pin") else Strictness.OPAQUE


def _adjacent(text: str, name: Name) -> Secret | None:
    """Find a value that only syntax separates from the name."""
    is_setting = (name.text.isupper() or name.lead.endswith(".")) and _SETTING.search(name.lead)
    for_password = Strictness.WORD if is_setting else Strictness.MIXED
    # In a list of fields, the next item is another field.
    in_list = name.text.islower() and name.text.isalpha() and not name.lead.endswith(('("', "('"))
    links = [
        (_DECLARED, Strictness.WORD, Strictness.RANDOM),
        (_WRAPPED, Strictness.CHOSEN, Strictness.OPAQUE),
        (
            _NEXT_ARGUMENT,
            Strictness.CHOSEN if in_list else for_password,
            Strictness.RANDOM if is_setting else Strictness.OPAQUE,
        ),
        (_NEXT_WORD, for_password, Strictness.RANDOM if is_setting else Strictness.OPAQUE),
    ]
    if name.lead.endswith("${"):
        links.insert(0, (_SHELL_DEFAULT, Strictness.WORD, Strictness.RANDOM))
    if "<" in name.lead:
        links.append((_ELEMENT_TEXT, Strictness.MIXED, Strictness.OPAQUE))
    if not _LOOKS_UP.match(name.text):
        links.append(
            (_CALLED, Strictness.WORD if name.text.startswith("set") else Strictness.MIXED, Strictness.OPAQUE)
        )
    for link, password, other in links:
        match = link.match(text, name.end)
        if match and (secret := literal_at(text, match, _strictness_for(name, password, other), name.kind)):
            return secret
    return None


def _in_value_field(text: str, lowered: str, name: Name) -> Secret | None:
    """Find the value in a record that has the name in one field and the value in another."""
    stop = name.end + _FIELD_WINDOW
    field = _VALUE_CUE.search(lowered, name.end, stop) and _VALUE_FIELD.search(text, name.end, stop)
    is_quoted = text.startswith(("'", '"'), name.end)
    labelled = (field or is_quoted) and _LABEL.search(name.lead)
    strictness = _strictness_for(
        name, *((Strictness.WORD, Strictness.RANDOM) if labelled else (Strictness.CHOSEN, Strictness.OPAQUE))
    )
    if field and not _NEXT_RECORD.search(text, name.end, field.start()):
        return literal_at(text, field, strictness, name.kind)
    start = name.end - len(name.text)
    if labelled and is_quoted:
        earlier = _VALUE_FIRST.search(text, max(0, start - 2 * _FIELD_WINDOW), start)
        return earlier and secret_at(text, earlier.end("quote"), strictness, name.kind, earlier["quote"])
    return None


def _in_group(text: str, name: Name) -> Iterator[Secret]:
    """Find the secrets in a list, map or section headed by a plural such as `passwords`."""
    group = _GROUP_START.match(text, name.end)
    if not group or not (group["indent"] or name.lead.endswith("[")):
        return
    strictness = Strictness.GENERATED if name.text.lower() == "keys" else Strictness.OPAQUE
    position = group.end()
    for _ in range(_MAX_MEMBERS):
        row = _ROW.match(text, position)
        if not row or not row[0].strip() or not row[0].startswith(group["indent"]):
            return
        if row[0].startswith("[") or row[0].lstrip().startswith(name.text):
            return
        member = _MEMBER.match(text, row.end() - len(row[0].lstrip()))
        if member and not _is_metadata(member["label"] or ""):
            yield from filter(None, [literal_at(text, member, strictness, name.kind)])
        position = row.end()


def _in_column(text: str, name: Name) -> Iterator[Secret]:
    """Find the secrets in a table column headed by the name."""
    end = text.find("\n", name.end, name.end + _FIELD_WINDOW)
    start = text.rfind("\n", max(0, name.end - _FIELD_WINDOW), name.end) + 1
    if end < 0 or not _HEADER.fullmatch(text, start, end):
        return
    separator = max("|,;\t", key=text[start:end].count)
    column = text.count(separator, start, name.end)
    cells = text[start:end].split(separator)
    if (
        len(cells) < 2
        or len(cells[column].split()) > 2
        or not text[name.end : end + 1].lstrip("\"' \r").startswith((separator, "\n"))
    ):
        return
    cell = re.compile(rf"(?:[^\n{separator}]{{0,200}}[{separator}]){{{column}}} {{0,40}}{OPENING}")
    rule = _TABLE_RULE.match(text, end + 1)
    position = rule.end() if rule else end + 1
    while (row := _ROW.match(text, position)) and (match := cell.match(text, position)):
        secret = literal_at(
            text, match, _strictness_for(name, Strictness.MIXED, Strictness.OPAQUE), name.kind
        )
        if secret is None:
            return
        cell_end = text.find(separator, secret.start, secret.end)
        yield secret._replace(end=cell_end) if cell_end > secret.start and not match["quote"] else secret
        position = row.end()
