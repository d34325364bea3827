"""Choose the traps and rules that name the file, command or code of a tool call."""

import json
import posixpath
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from brain.formats.tool_input import parse_steps, planned_command, planned_edit, strip_quotes
from brain.store import cues
from brain.store.catalog_reader import CatalogReader
from brain.store.ledger import Counts

_MAX_CHARACTERS = 20_000
_MAX_ROWS = 2000
_MAX_MENTIONS = 4
"""A file or name that more claims mention is the project's daily subject, and none of them is its trap."""
_KIND_WEIGHTS = {
    "instruction": 3,
    "correction": 3,
    "preference": 3,
    "lesson": 2,
    "decision": 1,
    "procedure": 1,
}
_TRIGGERS = (
    "SELECT id, kind, pattern, stated, claim_kind FROM {db}.triggers"
    " WHERE key IN (SELECT value FROM json_each(?)) LIMIT ?"
)


class Action(NamedTuple):
    """What a tool call is about to do."""

    paths: list[list[str]]
    """The files that it edits, each split at its slashes."""
    commands: list[list[str]]
    """The commands that it runs, each as words."""
    names: set[str]
    """The names that its edit adds to the code."""

    @classmethod
    def of(cls, tool: str, arguments: Mapping[str, object], folder: str) -> "Action":
        paths, old, new = planned_edit(tool, arguments)
        steps = [] if paths else parse_steps(planned_command(tool, arguments)[:_MAX_CHARACTERS])
        inside = folder.replace("\\", "/").rstrip("/") + "/"
        return cls(
            [posixpath.normpath(path.replace("\\", "/")).removeprefix(inside).split("/") for path in paths],
            [[step.program, *map(strip_quotes, step.words[1:])] for step in steps],
            cues.names(new[:_MAX_CHARACTERS]) - cues.names(old[:_MAX_CHARACTERS]),
        )

    def keys(self) -> list[str]:
        parts = (part for path in self.paths for part in ("*", *path))
        return sorted({*parts, *(command[0] for command in self.commands), *self.names})

    def matches(self, kind: str, pattern: str, stated: bool) -> bool:
        if kind == "name":
            return pattern in self.names
        if kind == "path":
            return any(_is_at(path, pattern, below=stated) for path in self.paths)
        return kind == "command" and any(_runs(command, pattern.split()) for command in self.commands)


def matching_claims(catalog: CatalogReader, action: Action, counts: Mapping[str, Counts]) -> list[str]:
    """Claim ids, best first: what Dream noted for the action, then rules, then traps."""
    by_trigger: dict[tuple[str, str, bool], dict[str, int]] = {}
    for claim_id, kind, pattern, stated, claim_kind in catalog.rows(
        _TRIGGERS, json.dumps(action.keys()), _MAX_ROWS
    ):
        if stated or claim_kind in _KIND_WEIGHTS:
            by_trigger.setdefault((kind, pattern, stated), {})[claim_id] = _KIND_WEIGHTS.get(claim_kind, 0)
    ranks: dict[str, tuple[bool, float, int]] = {}
    for (kind, pattern, stated), claims in by_trigger.items():
        is_specific = stated or kind == "command" or len(claims) <= _MAX_MENTIONS
        if is_specific and action.matches(kind, pattern, stated):
            for claim_id, weight in claims.items():
                rank = (stated, weight * counts.get(claim_id, Counts()).boost, len(pattern))
                ranks[claim_id] = max(rank, ranks.get(claim_id, rank))
    return sorted(sorted(ranks), key=ranks.__getitem__, reverse=True)


def _is_at(path: list[str], pattern: str, *, below: bool) -> bool:
    """Whether the path, or its folder, ends with the pattern. With `below`, any of its folders may."""
    ends = range(1 if below else max(len(path) - 1, 1), len(path) + 1)
    runs = ("/".join(path[start:end]) for end in ends for start in range(end))
    return any(fnmatchcase(run, pattern.replace("**/", "*")) or run == pattern for run in runs)


def _runs(command: list[str], pattern: list[str]) -> bool:
    """Whether the command is the pattern's program, with the pattern's other words in order."""
    arguments = iter(command[1:])
    return command[0] == pattern[0].rpartition("/")[2] and all(
        any(fnmatchcase(argument, word) for argument in arguments) for word in pattern[1:]
    )
