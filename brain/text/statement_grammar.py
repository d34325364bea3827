"""Match a few fixed English sentence patterns, and extract what each asserts.

A pattern must match a whole clause. All other text is left to search and to the model engines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from brain.text.dates import find_dates
from brain.text.english import AUXILIARIES, FUNCTION_WORDS, content_roots, is_inflected, is_past, word_set
from brain.text.words import words

CITIES = word_set("""
    abu_dhabi accra amsterdam ankara antwerp athens atlanta auckland bali baltimore bangalore bangkok
    barcelona basel beijing belfast belgrade bengaluru berlin bern bilbao birmingham bogota bologna bordeaux
    boston bratislava bremen brighton brisbane bristol brussels bucharest budapest buenos_aires cairo
    calgary cape_town cardiff chennai chicago cologne copenhagen dallas delhi denver detroit dresden dubai
    dublin edinburgh eindhoven frankfurt geneva ghent glasgow gothenburg hamburg hanoi helsinki hong_kong
    houston hyderabad istanbul jakarta johannesburg krakow kuala_lumpur kyiv kyoto lagos leeds leipzig
    lisbon liverpool ljubljana london los_angeles lyon madrid manchester manila marseille melbourne
    mexico_city miami milan minneapolis montreal moscow mumbai munich nairobi naples nashville new_york nyc
    osaka oslo ottawa paris philadelphia pittsburgh portland porto prague pune riga rome rotterdam san_diego
    san_francisco sao_paulo seattle seoul seville shanghai sheffield shenzhen stockholm stuttgart sydney
    taipei tallinn tel_aviv tokyo toronto toulouse turin utrecht vancouver venice vienna vilnius warsaw
    zagreb zurich
""")
"""With `REGIONS`, distinguishes "I moved to Munich" from "I moved to Linux"."""
REGIONS = word_set("""
    africa asia europe antarctica north_america south_america latin_america southeast_asia middle_east
    scandinavia caribbean argentina australia austria belgium brazil canada chile china colombia costa_rica
    croatia cuba denmark egypt england ethiopia finland france germany ghana greece hungary iceland india
    indonesia iran ireland israel italy japan kenya korea south_korea malaysia mexico morocco nepal
    netherlands new_zealand nigeria norway pakistan peru philippines poland portugal romania russia scotland
    singapore south_africa spain sweden switzerland taiwan tanzania thailand uk ukraine usa united_states
    united_kingdom vietnam wales alaska california colorado florida hawaii oregon texas
""")
"""Places that contain other places, so living in one is compatible with living in another."""


Kind = Literal["self", "taste", "event", "tool", "rule", "memo"]


@dataclass(frozen=True, slots=True)
class Assertion:
    relation: str
    value: str
    holds: bool = True
    amount: Decimal | None = None

    @property
    def key(self) -> tuple[str, frozenset[str]]:
        return self.relation, content_roots(self.value)


@dataclass(frozen=True, slots=True)
class Statement:
    quote: str
    kind: Kind
    assertions: tuple[Assertion, ...] = ()
    elided: bool = False
    """True if the subject "I" is implied from an earlier clause."""


_PARTS = {
    "ADV": r"(?:(?:really|actually|absolutely|also|just|still|now|currently|truly|definitely|recently) )*",
    "AM": r"I(?:'m| am)",
    "DID": r"(?:'ve| have)?",
    "NAME": r"(?-i:[A-Z][\w&'+#-]*(?:\.\w+)*(?: (?:of |de |upon |& )?(?!I\b)[A-Z][\w&'+#-]*)*)",
    "TITLE": r"""(?-i:[*'"]?[A-Z][\w'-]*(?: (?:[a-z]{1,3} ){0,2}[A-Z0-9][\w'-]*)*[*"]?)""",
    "TOOL": r"`?[\w@][\w.+#/-]*(?: (?-i:[A-Z0-9])[\w.]*)?`?",
    "THING": r"[\w'][\w' ,&/+#.-]*?",
    "ROLE": r"an? (?:[\w/-]+ ){0,3}?[\w/-]+",
    "WHEN": r"(?: (?:just |earlier )?(?:now|these days"
    r"|(?:since|in|on|last|this|as of|yesterday|today|\w+ \w+ ago)\b[\w ]*))?",
    "FOR": r"(?: (?:for|as|in) [\w' ./-]+?)?",
    "ANYMORE": r" any ?(?:more|longer)",
    "BUT_NOW": r",? but (?=.*\b(?:now|lately|these days|any ?more|no longer|changed)\b).+",
    "LIKE": r"(?:like|love|enjoy|adore)",
    "MUCH": r"(?: (?:a lot|(?:so|very) much))?(?: (?:lately|(?:right )?now|these days))?",
    "KIN": r"(?:wife|husband|partner|son|daughter|child(?:ren)?|kid|sister|brother|mother|father|m[ou]m|dad"
    r"|dog|cat)s?",
    "DIET": r"(?:vegetarian|vegan|diabetic|\w+ intolerant)",
    "TRADE": r"(?!(?:bit|little|lot) )(?:[\w/-]+ ){0,2}\w{3,}(?:er|or|ist|ian|ant|ent|ect|se)",
    "NUMBER": r"\d[\d,]*(?:\.\d+)?",
    "SUM": r"[$€£](?P<amount>\d[\d,]*(?:\.\d+)?)",
}
# Each entry is (kind, relation, pattern). The relation is asserted of the group `x` and denied of `old`.
_SHAPES: tuple[tuple[Kind, str, str], ...] = (
    ("self", "lives_in", r"(?:(?:I|we) {ADV}live|{AM} {ADV}(?:living|based)) in (?:the )?(?P<x>{NAME})"
        r"(?:, {NAME})?{WHEN}"),
    ("self", "lives_in", r"(?:I|we){DID} {ADV}(?:moved|relocated) (?:from {NAME} )?to (?:the )?"
        r"(?P<moved>(?P<x>{NAME}))(?:, {NAME})?{WHEN}"),
    ("self", "lives_in", r"I (?:no longer|don't) live in (?P<old>{NAME})(?:{ANYMORE})?"),
    ("self", "works_at", r"(?:I {ADV}work|{AM} {ADV}working) (?:as {ROLE} )?(?:at|for) (?:the )?(?P<x>{NAME})"
        r"(?: as {ROLE})?{WHEN}"),
    ("self", "works_at", r"{AM} {ADV}{ROLE} at (?P<x>{NAME}){WHEN}"),
    ("self", "works_at", r"I{DID} {ADV}joined (?P<x>{NAME}){WHEN} as {ROLE}{WHEN}"),
    ("self", "works_at", r"I{DID} {ADV}started (?:working|a (?:new )?job) at (?P<x>{NAME}){WHEN}"),
    ("self", "works_at", r"I (?:no longer|don't) work (?:at|for) (?P<old>{NAME})(?:{ANYMORE})?"),
    ("self", "", r"I {ADV}work (?:as|at) {ROLE}"),
    ("self", "allergic", r"{AM} {ADV}(?:\w+ly )?allergic to (?P<x>{THING})"),
    ("self", "allergic", r"{AM} (?:no longer|not) allergic to (?P<old>{THING})(?:{ANYMORE})?"),
    ("self", "is", r"{AM} {ADV}(?:an? )?(?P<x>{DIET}){WHEN}"),
    ("self", "is", r"{AM} {ADV}an? (?P<x>{TRADE})"),
    ("self", "is", r"{AM} (?:no longer|not(?=.*{ANYMORE})) (?:an? )?(?P<old>{DIET})(?:{ANYMORE})?"),
    ("self", "is", r"{AM} (?:no longer|not(?=.*{ANYMORE})) an? (?P<old>{TRADE})(?:{ANYMORE})?"),
    ("self", "", r"(?:my name is|I (?:was born|grew up) in|{AM} (?:originally )?from) {NAME}(?:, {NAME})?"),
    ("self", "", r"I have (?:an?|one|two|three|four|\d) {KIN}(?:,? (?:named|called) {NAME})?"),
    ("self", "", r"my {KIN}(?:'s name is| is (?:called|named)) {NAME}"),
    ("self", "", r"my {KIN},? {NAME},? (?:is {ROLE}|is allergic to {THING}|(?:lives in|works at) {NAME})"),
    ("taste", "likes", r"I(?: {ADV}{LIKE}|'ve always (?:liked|loved|enjoyed)) (?P<x>{THING}){MUCH}"),
    ("taste", "", r"I {ADV}(?:liked|loved|enjoyed|disliked|hated) (?:\w+ing )?(?P<x>{TITLE})(?: in {NAME})?"),
    ("taste", "", r"I {ADV}(?:read|watched|saw|visited) (?P<x>{TITLE}),? and "
        r"(?:I )?{ADV}(?:\w*liked|loved|hated) it"),
    ("taste", "likes", r"(?:{AM}|I've been) {ADV}(?:an? (?:\w+ )?fan of|into|drawn to|fond of) "
        r"(?P<x>{THING}){MUCH}"),
    ("taste", "likes", r"my favou?rite \w+(?: \w+)? is (?P<x>{THING})"),
    ("taste", "likes", r"I {ADV}prefer (?P<x>{THING})(?: (?:to|over) (?P<other>{THING}))?"),
    ("taste", "likes", r"I {ADV}(?:no longer|don't {ADV}(?=.*{ANYMORE})) ?{LIKE} (?P<old>{THING})"
        r"(?:{ANYMORE})?"),
    ("taste", "likes", r"I {ADV}used to {ADV}(?:{LIKE}|prefer|be {ADV}into|think I {ADV}(?:liked|loved)) "
        r"(?P<old>{THING}){BUT_NOW}"),
    ("taste", "dislikes", r"I {ADV}used to {ADV}(?:dislike|hate) (?P<old>{THING}){BUT_NOW}"),
    ("taste", "dislikes", r"I {ADV}(?:dislike|hate|can't stand|don't {ADV}{LIKE}) (?P<x>{THING}){MUCH}"),
    ("taste", "dislikes", r"{AM} {ADV}not {ADV}an? (?:\w+ )?fan of (?P<x>{THING})"),
    ("event", "spent", r"I {ADV}(?:spent|paid) {SUM} (?:on|for) (?P<x>{THING}){WHEN}"),
    ("event", "spent", r"I {ADV}(?:bought|got|had|grabbed) (?:an? |my |some )?(?P<x>{THING}){WHEN} "
        r"for {SUM}{WHEN}"),
    ("event", "measured", r"I{DID} {ADV}(?P<verb>\w+) (?P<amount>{NUMBER}) (?P<x>[a-z]+)(?P<day>{WHEN})"),
    ("event", "", r"I{DID} {ADV}(?P<verb>\w+) (?P<day>(?P<what>\w[\w' ,-]+))"),
    ("event", "", r"I{DID} {ADV}just (?P<verb>\w+) (?P<what>\w[\w' ,-]+)"),
    ("event", "", r"I {ADV}(?:have|(?:need|plan) to) (?P<day>(?P<what>\w[\w' ,-]+))"),
    ("tool", "uses", r"(?:we|I){DID} {ADV}(?:switched|moved|migrated) from (?P<old>{TOOL}) to (?P<x>{TOOL})"
        r"{FOR}{WHEN}"),
    ("tool", "uses", r"we {ADV}use (?P<x>{TOOL}){FOR}"),
    ("tool", "uses", r"we (?:no longer use|don't use(?=.*{ANYMORE})) (?P<old>{TOOL})(?:{ANYMORE})?"),
)  # fmt: skip
_PATTERNS = [
    (kind, relation, re.compile(shape.format(**_PARTS), re.IGNORECASE)) for kind, relation, shape in _SHAPES
]

_MEMO = re.compile(r"(?:please )?remember(?: that|:) (?=\S+ \S+ \S)", re.IGNORECASE)
_RULE = re.compile(
    r"(?:in this (?:repo|repository|project|codebase),? )?(?:please )?"
    r"(?:from now on,?(?: please)?(?: always| never)?|always|never|do(?:n't| not) ever) (?P<verb>\w+) \S",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r"(?:(?:speaking of [^,]*|by the way|for (?:context|the record)|you know|in fact|that reminds me"
    r"|(?P<word>\w+))[,!] "
    r"|(?:and|also|btw|fyi) |I(?:'ve| have)? (?:just )?(?:reali[sz]ed?|noticed?|found|find) (?:that )?(?=I\b)"
    r"|(?:(?:I|it) [\w' ]{1,60} (?:how much|why)"
    r"|(?:[\w' ]{1,40}[,;] (?:and )?)?(?:it|that) reminds me(?: that|,)?) "
    r"(?=I\b))",
    re.IGNORECASE,
)
# Where one clause ends and another begins.
_CLAUSE_BOUNDARY = re.compile(
    r"(?:,? and|,? (?P<reason>because|(?-i:so)(?! much)|which|especially)|;|,? ?(?: -|–|—)"
    r"|,(?= (?:I|it|he|she|they)\b)) ?(?<=[ –—])",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"(?:I|we|my|it|he|she|they)\b|(?P<elided>am|work|live|have)\b", re.IGNORECASE)
_QUALIFIER = re.compile(
    r"\b(?:if|unless|when|whenever|while|until|except|though|although|but|not)\b|n't", re.I
)
# Words that refer to something elsewhere in the conversation.
_REFERENCE = re.compile(
    r"\b(?:it|its|th(?:is|ese|ose)|(?<!\ws )that|they|them|their|he|him|his|she|her"
    r"|here|there|now|above|below|ones?"
    r"|you|your|how|what|both|such|same|more|too(?! \w))\b|\b(?-i:[A-HJ-Z]|\d{1,2}(?![,.]?\d))\b",
    re.IGNORECASE,
)
_THE_PROJECT = re.compile(r"\bthis (?:repo|repository|project|codebase)\b|\bfrom now on\b", re.IGNORECASE)
_MAX_VALUE_WORDS = 8
_LONGEST_SENTENCE = 300


def parse_statements(sentence: str) -> list[Statement]:
    """One statement for each clause that matches a pattern."""
    if len(sentence) > _LONGEST_SENTENCE or "?" in sentence:
        return []
    # The replacement keeps the length, so offsets in `text` are valid in `sentence`.
    text = sentence.replace("’", "'").rstrip(".! ")
    start = 0
    while not (instruction := _instruction(text[start:], sentence[start:])):
        preamble = _PREAMBLE.match(text, start)
        # "Suppose, …" and "Previously, …" change the meaning of what follows; "Oh, …" does not.
        if not preamble or (preamble["word"] and preamble["word"].lower() not in _INTERJECTIONS):
            return list(_clauses(text[start:], sentence[start:]))
        start = preamble.end()
    return instruction


_INTERJECTIONS = frozenset(
    {"oh", "yes", "yeah", "yep", "well", "ok", "okay", "so", "hi", "hello", "hey", "thanks"}
    | {"also", "actually", "anyway", "btw", "fyi"}
)


def _instruction(text: str, quote: str) -> list[Statement]:
    """Parse a rule ("always…") or a memo ("remember that…"), which spans its whole sentence."""
    if memo := _MEMO.match(text):
        rest = text[memo.end() :]
        plain = [
            statement
            for statement in _clauses(rest, quote[memo.end() :])
            if statement.kind in ("self", "tool")
        ]
        if plain and quote.endswith(plain[-1].quote):
            return plain
        return [] if _has_reference(rest) else [Statement(quote, "memo")]
    rule = _RULE.match(text)
    # "Always fails on CI" and "We never reach the loop" report a fault. Only an imperative is a rule.
    if (
        rule
        and not _has_reference(text)
        and not is_inflected(verb := rule["verb"].lower())
        and verb != "mind"
    ):
        return [] if verb in AUXILIARIES - {"do", "be"} else [Statement(quote, "rule")]
    return []


def _has_reference(text: str) -> bool:
    return bool(_REFERENCE.search(re.sub(r"`[^`]*`", "", _THE_PROJECT.sub("", text))))


def _clauses(text: str, original: str) -> Iterator[Statement]:
    boundaries = [
        boundary
        for boundary in _CLAUSE_BOUNDARY.finditer(text)
        if ("and" not in boundary[0] or _CLAUSE.match(text, boundary.end()))
        # The clause after "but" says what is true now, so it belongs to the statement.
        and not (boundary[0] == ", " and " but " in text[: boundary.start()])
    ]
    start = 0
    for boundary in (*boundaries, None):
        end = boundary.start() if boundary else len(text)
        opening = _CLAUSE.match(text, start)
        elided = bool(start and opening and opening["elided"])
        parsed = _match_clause(("I " if elided else "") + text[start:end])
        # "I live in York, so long as the job lasts, but…" does not say that they live in York.
        if parsed and not _QUALIFIER.search(
            "" if boundary and "which" in boundary[0] else _trailing_text(text[end:])
        ):
            yield Statement(original[start : end if boundary else None], *parsed, elided)
        # After "She said that she is tired and", the speaker of the next clause is unknown.
        if boundary is None or boundary["reason"] or not (parsed or ";" in boundary[0]):
            return
        start = boundary.end()


def _trailing_text(rest: str) -> str:
    """The text after a clause, or nothing if that text is a clause with its own subject."""
    boundary = _CLAUSE_BOUNDARY.match(rest)
    return "" if boundary and _CLAUSE.match(rest, boundary.end()) and " but " not in rest else rest


def _match_clause(clause: str) -> tuple[Kind, tuple[Assertion, ...]] | None:
    for kind, relation, pattern in _PATTERNS:
        if (match := pattern.fullmatch(clause)) and _has_valid_parts(kind, parts := match.groupdict()):
            if kind != "taste" and (_QUALIFIER.search(clause) and not parts.get("old")):
                return None
            amount = Decimal(parts["amount"].replace(",", "")) if parts.get("amount") else None
            assertions = (
                Assertion(relation, value.strip("`"), holds, amount)
                for name, holds in (("x", True), ("old", False))
                if relation and parts.get(name)
                for value in (re.split(r",? and |, ", parts[name]) if kind == "taste" else [parts[name]])
            )
            return kind, tuple(assertions)
    return None


def _has_valid_parts(kind: Kind, parts: dict[str, str | None]) -> bool:
    if (place := parts.get("moved")) and place_key(place) not in CITIES | REGIONS:
        return False
    if (verb := (parts.get("verb") or "").lower()) and not _is_past_tense(verb):
        return False
    if (day := parts.get("day")) is not None and not find_dates(day, None):
        return False
    if what := parts.get("what"):
        undated = _without_dates(what)
        cut_short = words(what)[-1] in FUNCTION_WORDS and undated == what
        return not cut_short and bool(content_roots(undated)) and not _REFERENCE.search(undated)
    return all(
        _is_self_contained(value, kind) for name in ("x", "old", "other") if (value := parts.get(name))
    )


def _without_dates(text: str) -> str:
    for mention in reversed(find_dates(text, None)):
        text = text[: mention.start] + text[mention.end :]
    return text


def _is_past_tense(verb: str) -> bool:
    """Whether the verb can be in the past tense, including verbs whose past equals their present."""
    return verb in ("hit", "put", "quit", "read", "set") or (is_past(verb) and verb not in ("was", "used"))


def _is_self_contained(value: str, kind: Kind) -> bool:
    """Whether the phrase names something for a reader who has not seen the conversation."""
    tokens = words(value)
    if not tokens or len(tokens) > _MAX_VALUE_WORDS or _REFERENCE.search(value) or _QUALIFIER.search(value):
        return False
    # "The Smiths" is a name, and "the idea" is something just mentioned.
    named = tokens[0] == "the" and bool(re.match(r"\W*(?:The|the(?: \w+)?) [A-Z]", value))
    if tokens[0] in FUNCTION_WORDS and not (named or (kind == "event" and tokens[0] in ("a", "an", "my"))):
        return False
    return tokens[-1] not in FUNCTION_WORDS and not {"i", "we", *AUXILIARIES}.intersection(tokens)


def place_key(name: str) -> str:
    return "_".join(words(name))
