"""A reviewer's verdict, and its parser. Cheap to import, so that MCP can list the tools quickly."""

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
    """Parse the last JSON list in an agent's answer, which may be wrapped in prose or a code fence."""
    decoder = json.JSONDecoder()
    for start in reversed([index for index, char in enumerate(text) if char == "["]):
        try:
            items = decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if items and all(isinstance(item, dict) for item in items):
            return [_verdict(item) for item in items]
    raise FormatError('No verdicts found. Give a JSON list of {"id", "supported", "consistent", "reason"}.')


def _verdict(item: Mapping[str, object]) -> Verdict:
    claim_id, supported, consistent = item.get("id"), item.get("supported"), item.get("consistent")
    if not (isinstance(claim_id, str) and isinstance(supported, bool) and isinstance(consistent, bool)):
        raise FormatError(f"A verdict needs an id, and `supported` and `consistent` as true or false: {item}")
    useful, reason = item.get("useful") is not False, str(item.get("reason") or "")
    return Verdict(claim_id.removeprefix("c:"), supported, consistent, useful, reason)
