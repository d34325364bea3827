"""Reading a claim from its paragraph, and writing it back as one line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import attributes, markup
from brain.formats.claim import CLOSINGS, ID_PATTERN, KINDS, Citation, Claim
from brain.formats.times import start_of
from brain.logic.parser import parse_fact

_MARKED = re.compile(rf"\s*c:(?:(?P<id>{ID_PATTERN})|new)?(?=\s|$)")
_DAMAGED = re.compile(rf"<!--\s*c:|(?<![\w/])c:{ID_PATTERN}\b")
_BLOCK_ID = re.compile(r"(?<=-->) +\^[A-Za-z0-9-]+\Z")
_ATTRIBUTES_ALONE = re.compile(r"\s*\w+[=(]")
# Under a strike-through, these stand for what would end it early, undo its closer or leave it empty.
_STAND_INS = {"&#126;": "~", "&#92;": "\\", "&#32;": " "}


def cite_labels(source: str) -> list[int]:
    return [int(match["label"]) for match in markup.scan(source) if match["cite"]] if "[" in source else []


def split_struck(text: str) -> tuple[str, str] | None:
    """The text under a strike-through that starts a claim, and what follows it."""
    if not text.startswith("~~"):
        return None
    bare = markup.rewrite(text, lambda match: " " * len(match[0]))
    end = bare.find("~~", 3)
    return (text[2:end], text[end + 2 :].strip()) if end > 0 and "~~" not in bare[end + 2 :] else None


def _shielded(text: str) -> str:
    return markup.rewrite(
        text, lambda match: match[0], lambda between: re.sub(r"\\\Z", "&#92;", between).replace("~", "&#126;")
    )


def _unshielded(text: str) -> str:
    def restored(between: str) -> str:
        return re.sub("|".join(_STAND_INS), lambda match: _STAND_INS[match[0]], between)

    return markup.as_paragraph(markup.rewrite(text, lambda match: match[0], restored))


def block_id(source: str) -> str:
    """The ` ^id` that Obsidian puts after a claim's comment when someone links to that block."""
    found = _BLOCK_ID.search(source.rstrip()) if "^" in source else None
    return found[0] if found else ""


def read_claim(source: str, definitions: Mapping[int, Citation | None]) -> Claim | None:
    """The claim that a paragraph makes; None for one with neither a citation nor a claim's comment."""
    source = source.strip().removesuffix(block_id(source))
    found = list(markup.scan(source))
    labels = [int(match["label"]) for match in found if match["cite"]]
    comment = None
    if found and found[-1]["comment"] and found[-1].end() == len(source):
        inside = found[-1][0][4:-3]
        if _MARKED.match(inside) or (_ATTRIBUTES_ALONE.match(inside) and (labels or "when=" in inside)):
            comment, source = inside, source[: found.pop().start()]
    # Without a citation or any trace of a comment, `c:helloworld` is only a word.
    suspect = "c:" in source and (labels or comment or "<" in source or ">" in source)
    if suspect and _DAMAGED.search(markup.without_code(source)):
        raise FormatError(
            "its comment is damaged; it must end the paragraph and look like <!-- c:7hq2m4xk5t -->"
        )
    if comment is None and not labels:
        return None
    citations = dict.fromkeys(filter(None, map(definitions.get, labels)))
    claim = _with_comment(Claim(_without_cites(source, found), tuple(citations)), comment or "")
    if claim.closed and (parts := split_struck(claim.text)):
        return replace(claim, text=_unshielded(parts[0]), note=_unshielded(parts[1]))
    return claim


def _without_cites(source: str, found: Sequence[re.Match[str]]) -> str:
    parts, done = [], 0
    for match in found:
        if match["cite"]:
            before, done = source[done : match.start()], match.end()
            parts.append(before if source[done : done + 1].isalnum() else before.rstrip())
    return markup.as_paragraph("".join((*parts, source[done:])))


def _with_comment(claim: Claim, comment: str) -> Claim:
    marked = _MARKED.match(comment)
    items = attributes.parse(comment[marked.end() :] if marked else comment)
    named = {key: value for key, value in items if key}
    for key in ("since", "until", "ended"):
        if key in named:
            start_of(named[key])
    when, by = named.pop("when", None), named.pop("by", None)
    return replace(
        claim,
        id=marked["id"] if marked else None,
        facts=tuple(dict.fromkeys(_atom(value) for key, value in items if not key)),
        when=_atom(when) if when else None,
        kind=_one_of("kind", named.pop("kind", None), KINDS),
        project=named.pop("project", None),
        confidence=_confidence(named.pop("conf", None)),
        premises=tuple(_id("from", item) for item in named.pop("from", "").split(",") if item),
        since=named.pop("since", None),
        until=named.pop("until", None),
        ended=named.pop("ended", None),
        closed=_one_of("closed", named.pop("closed", None), CLOSINGS),
        by=_id("by", by) if by else None,
        by_hand=named.pop("worded", None) == "person",
        reviewed=named.pop("reviewed", None) == "yes",
        extra=tuple(named.items()),
    )


def _atom(source: str) -> str:
    try:
        return str(parse_fact(source))
    except FormatError as error:
        raise FormatError(f"the fact {source[:60]} does not parse: {error}") from None


def _one_of(key: str, value: str | None, allowed: Sequence[str]) -> str | None:
    if value is not None and value not in allowed:
        raise FormatError(f"{key}={value} is not one of {', '.join(allowed)}")
    return value


def _id(key: str, value: str) -> str:
    value = value.removeprefix("c:")
    if not re.fullmatch(ID_PATTERN, value):
        raise FormatError(f"{key}={value} does not name a claim by its ten-character id")
    return value


def _confidence(value: str | None) -> float | None:
    if value is None:
        return None
    if not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", value):
        raise FormatError(f"conf={value} is not a number from 0 to 1")
    return float(value)


def format_claim(claim: Claim, labels: Sequence[int]) -> str:
    text = markup.as_paragraph(claim.text)
    if claim.closed:
        text = f"~~{_shielded(text) or '&#32;'}~~ {_shielded(markup.as_paragraph(claim.note))}".rstrip()
    named = {
        "kind": claim.kind,
        "project": claim.project,
        "conf": None if claim.confidence is None else f"{claim.confidence:.6f}".rstrip("0").rstrip("."),
        "from": ",".join(claim.premises),
        "since": claim.since,
        "until": claim.until,
        "closed": claim.closed,
        "by": claim.by,
        "ended": claim.ended,
        "worded": "person" if claim.by_hand else None,
        "reviewed": "yes" if claim.reviewed else None,
    }
    comment = [
        f"c:{claim.id or 'new'}",
        *map(attributes.escape_strings, claim.facts),
        *([f"when={attributes.escape_strings(claim.when)}"] if claim.when else []),
        *(attributes.format_pair(key, value) for key, value in named.items() if value),
        *(attributes.format_pair(key, value) for key, value in claim.extra),
    ]
    return " ".join(
        (text, *(f"[cite:{label}]" for label in labels), f"<!-- {' '.join(comment)} -->")
    ).lstrip()
