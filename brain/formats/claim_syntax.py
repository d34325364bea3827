"""Reading a claim from its paragraph, and writing it back as one line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import attributes, markup
from brain.formats.citation import Citation
from brain.formats.claim import CLOSINGS, ID_PATTERN, KINDS, Claim
from brain.formats.times import start_of
from brain.logic.parser import parse_fact

_MARKED = re.compile(rf"\s*c:(?:(?P<id>{ID_PATTERN})|new)?(?=\s|$)")
_DAMAGED = re.compile(rf"<!--\s*c:|(?<![\w/])c:{ID_PATTERN}\b")
_ATTRIBUTES_ALONE = re.compile(r"\s*\w+[=(]")
_STRUCK = re.compile(r"~~(?P<text>(?:\\.|[^\\])+)~~\s*(?P<note>[^~]*)")


def cite_labels(source: str) -> list[int]:
    return [int(match["label"]) for match in markup.scan(source) if match["cite"]] if "[" in source else []


def struck(text: str) -> tuple[str, str] | None:
    """The text under a strike-through that starts a claim, and what follows it."""
    match = _STRUCK.fullmatch(text)
    return (match["text"], match["note"]) if match else None


def read_claim(source: str, definitions: Mapping[int, Citation | None]) -> Claim | None:
    """The claim that a paragraph makes; None for one with neither a citation nor a claim's comment."""
    source = source.strip()
    found = list(markup.scan(source))
    labels = [int(match["label"]) for match in found if match["cite"]]
    comment = None
    if found and found[-1]["comment"] and found[-1].end() == len(source):
        inside = found[-1][0][4:-3]
        if _MARKED.match(inside) or (_ATTRIBUTES_ALONE.match(inside) and (labels or "when=" in inside)):
            comment, source = inside, source[: found.pop().start()]
    if "c:" in source and _DAMAGED.search(markup.without_code(source)):
        raise FormatError(
            "its comment is damaged; it must end the paragraph and look like <!-- c:7hq2m4xk5t -->"
        )
    if comment is None and not labels:
        return None
    citations = dict.fromkeys(filter(None, map(definitions.get, labels)))
    claim = _with_comment(Claim(_without_cites(source, found), tuple(citations)), comment or "")
    if claim.closed and (parts := struck(claim.text)):
        return replace(claim, text=parts[0], note=parts[1])
    return claim


def _without_cites(source: str, found: Sequence[re.Match[str]]) -> str:
    for match in reversed(found):
        if match["cite"]:
            source = source[: match.start()].rstrip() + source[match.end() :]
    return re.sub(r"\s*\n\s*", " ", source).strip()


def _with_comment(claim: Claim, comment: str) -> Claim:
    marked = _MARKED.match(comment)
    items = attributes.parse(comment[marked.end() :] if marked else comment)
    named = {key: value for key, value in items if key}
    for key in ("since", "until"):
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


def spell_claim(claim: Claim, labels: Sequence[int]) -> str:
    text = f"~~{claim.text}~~ {claim.note}".rstrip() if claim.closed else claim.text
    named = {
        "kind": claim.kind,
        "project": claim.project,
        "conf": None if claim.confidence is None else f"{claim.confidence:.6f}".rstrip("0").rstrip("."),
        "from": ",".join(claim.premises),
        "since": claim.since,
        "until": claim.until,
        "closed": claim.closed,
        "by": claim.by,
        "worded": "person" if claim.by_hand else None,
        "reviewed": "yes" if claim.reviewed else None,
    }
    comment = [
        f"c:{claim.id or 'new'}",
        *map(attributes.shield, claim.facts),
        *([f"when={attributes.shield(claim.when)}"] if claim.when else []),
        *(attributes.spell(key, value) for key, value in named.items() if value),
        *(attributes.spell(key, value) for key, value in claim.extra),
    ]
    return " ".join((text, *(f"[cite:{label}]" for label in labels), f"<!-- {' '.join(comment)} -->"))
