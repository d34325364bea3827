"""Parse a claim from its Markdown paragraph, and format a claim as one line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import attributes, markup, outdated
from brain.formats.claim import CLOSINGS, ID_PATTERN, KINDS, Citation, Claim
from brain.formats.times import start_of
from brain.logic.parser import parse_fact

_ID_MARKER = re.compile(rf"\s*c:(?:(?P<id>{ID_PATTERN})|new)?(?=\s|$)")
_DAMAGED_MARKER = re.compile(rf"<!--\s*c:|(?<![\w/])c:{ID_PATTERN}\b")
_BLOCK_ID = re.compile(r"(?<=-->) +\^[A-Za-z0-9-]+\Z")
_ATTRIBUTES_ALONE = re.compile(r"\s*\w+[=(]")
# Entities for the characters that would end a strike-through early, escape its closing `~~` or leave it
# empty.
_STRUCK_ENTITIES = {"&#126;": "~", "&#92;": "\\", "&#32;": " "}


def cite_labels(source: str) -> list[int]:
    return [int(match["label"]) for match in markup.scan(source) if match["cite"]] if "[" in source else []


def split_struck(text: str) -> tuple[str, str] | None:
    """Split `~~old text~~ note` into its two parts; None if the text does not have that form."""
    if not text.startswith("~~"):
        return None
    bare = markup.rewrite(text, lambda match: " " * len(match[0]))
    end = bare.find("~~", 3)
    return (text[2:end], text[end + 2 :].strip()) if end > 0 and "~~" not in bare[end + 2 :] else None


def _escape_struck(text: str) -> str:
    return markup.rewrite(
        text, lambda match: match[0], lambda between: re.sub(r"\\\Z", "&#92;", between).replace("~", "&#126;")
    )


def _unescape_struck(text: str) -> str:
    def restored(between: str) -> str:
        return re.sub("|".join(_STRUCK_ENTITIES), lambda match: _STRUCK_ENTITIES[match[0]], between)

    return markup.as_paragraph(markup.rewrite(text, lambda match: match[0], restored))


def block_id(source: str) -> str:
    """The ` ^id` that Obsidian appends to a claim when someone links to its block, or an empty string."""
    match = _BLOCK_ID.search(source.rstrip()) if "^" in source else None
    return match[0] if match else ""


def read_claim(source: str, definitions: Mapping[int, Citation | None]) -> Claim | None:
    """Parse a paragraph as a claim. Returns None if it has neither a citation nor a claim comment."""
    source = source.strip().removesuffix(block_id(source))
    matches = list(markup.scan(source))
    labels = [int(match["label"]) for match in matches if match["cite"]]
    comment = None
    if matches and matches[-1]["comment"] and matches[-1].end() == len(source):
        inside = matches[-1][0][4:-3]
        if _ID_MARKER.match(inside) or (_ATTRIBUTES_ALONE.match(inside) and (labels or "when=" in inside)):
            comment, source = inside, source[: matches.pop().start()]
    # Without a citation or any trace of a comment, `c:helloworld` is only a word.
    suspect = "c:" in source and (labels or comment or "<" in source or ">" in source)
    if suspect and _DAMAGED_MARKER.search(markup.without_code(source)):
        raise FormatError(
            "its comment is damaged; it must end the paragraph and look like <!-- c:7hq2m4xk5t -->"
        )
    if comment is None and not labels:
        return None
    citations = dict.fromkeys(filter(None, map(definitions.get, labels)))
    claim = _with_comment(Claim(_without_cites(source, matches), tuple(citations)), comment or "")
    if claim.id and (text := outdated.without_notice(claim.text)) != claim.text:
        claim = replace(claim, text=text)
    elif claim.outdated:
        # A person deleted the notice.
        claim = replace(claim, mark=claim.mark.dismissed())
    if claim.closed and (parts := split_struck(claim.text)):
        return replace(claim, text=_unescape_struck(parts[0]), note=_unescape_struck(parts[1]))
    return claim


def _without_cites(source: str, matches: Sequence[re.Match[str]]) -> str:
    parts, done = [], 0
    for match in matches:
        if match["cite"]:
            before, done = source[done : match.start()], match.end()
            parts.append(before if source[done : done + 1].isalnum() else before.rstrip())
    return markup.as_paragraph("".join((*parts, source[done:])))


def _with_comment(claim: Claim, comment: str) -> Claim:
    marker = _ID_MARKER.match(comment)
    items = attributes.parse(comment[marker.end() :] if marker else comment)
    values = {key: value for key, value in items if key}
    for key in ("since", "until", "ended"):
        if key in values:
            start_of(values[key])
    when, by = values.pop("when", None), values.pop("by", None)
    return replace(
        claim,
        id=marker["id"] if marker else None,
        facts=tuple(dict.fromkeys(_atom(value) for key, value in items if not key)),
        when=_atom(when) if when else None,
        kind=_one_of("kind", values.pop("kind", None), KINDS),
        project=values.pop("project", None),
        confidence=_confidence(values.pop("conf", None)),
        premises=tuple(_id("from", item) for item in values.pop("from", "").split(",") if item),
        since=values.pop("since", None),
        until=values.pop("until", None),
        ended=values.pop("ended", None),
        closed=_one_of("closed", values.pop("closed", None), CLOSINGS),
        by=_id("by", by) if by else None,
        by_hand=values.pop("worded", None) == "person",
        reviewed=values.pop("reviewed", None) == "yes",
        pinned=values.pop("pinned", None) == "yes",
        mark=outdated.take_mark(values),
        extra=tuple(values.items()),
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
        note = _escape_struck(markup.as_paragraph(claim.note))
        text = f"~~{_escape_struck(text) or '&#32;'}~~ {note}".rstrip()
    elif claim.outdated:
        text = f"{text} {outdated.notice(claim.outdated)}"
    values = {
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
        "pinned": "yes" if claim.pinned else None,
        **claim.mark.attributes(),
    }
    comment = [
        f"c:{claim.id or 'new'}",
        *map(attributes.escape_strings, claim.facts),
        *([f"when={attributes.escape_strings(claim.when)}"] if claim.when else []),
        *(attributes.format_pair(key, value) for key, value in values.items() if value),
        *(attributes.format_pair(key, value) for key, value in claim.extra),
    ]
    return " ".join(
        (text, *(f"[cite:{label}]" for label in labels), f"<!-- {' '.join(comment)} -->")
    ).lstrip()
