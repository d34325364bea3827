"""A reviewer's answer. Light to import, so that the MCP tools can be listed at once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from brain.errors import FormatError


@dataclass(frozen=True, slots=True)
class Verdict:
    id: str
    supported: bool
    consistent: bool
    useful: bool = True
    reason: str = ""

    @property
    def passed(self) -> bool:
        return self.supported and self.consistent


def parse_verdicts(text: str) -> list[Verdict]:
    """The last JSON list in an agent's answer, which may have prose or a code fence around it."""
    decoder = json.JSONDecoder()
    for start in reversed([index for index, char in enumerate(text) if char == "["]):
        try:
            found = decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if found and all(isinstance(item, dict) for item in found):
            return [_verdict(item) for item in found]
    raise FormatError('No verdicts found. Give a JSON list of {"id", "supported", "consistent", "reason"}.')


def _verdict(item: Mapping[str, object]) -> Verdict:
    claim_id, supported, consistent = item.get("id"), item.get("supported"), item.get("consistent")
    if not (isinstance(claim_id, str) and isinstance(supported, bool) and isinstance(consistent, bool)):
        raise FormatError(f"A verdict needs an id, and `supported` and `consistent` as true or false: {item}")
    useful, reason = item.get("useful") is not False, str(item.get("reason") or "")
    return Verdict(claim_id.removeprefix("c:"), supported, consistent, useful, reason)
