"""Which records of a conversation's tree were taken back.

Parallel tool calls also branch the tree, and compaction breaks it. Only a rewind puts two prompts
after the same turn, so that is the sign; the branch that was written to last stands.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Node:
    parent: int | None
    """The index of an earlier node."""
    turn: bool
    """False for bookkeeping, which can lie between a turn and the prompt that follows it."""
    prompt: bool


def rewound(nodes: Sequence[Node]) -> set[int]:
    """The indexes of the nodes on abandoned branches."""
    latest, prompts = _branch_totals(nodes)
    abandoned: set[int] = set()
    for previous, rivals in _prompts_by_previous_turn(nodes).items():
        standing = max(rivals, key=lambda index: latest[index])
        # A second root is also what a broken chain leaves, so it takes back one prompt at most.
        abandoned.update(
            index for index in rivals if index != standing and (previous is not None or prompts[index] == 1)
        )
    for index, node in enumerate(nodes):
        if node.parent in abandoned:
            abandoned.add(index)
    return abandoned


def _prompts_by_previous_turn(nodes: Sequence[Node]) -> dict[int | None, list[int]]:
    previous: list[int | None] = []
    prompts = defaultdict(list)
    for index, node in enumerate(nodes):
        parent = node.parent
        previous.append(parent if parent is None or nodes[parent].turn else previous[parent])
        if node.prompt:
            prompts[previous[index]].append(index)
    return prompts


def _branch_totals(nodes: Sequence[Node]) -> tuple[list[int], list[int]]:
    """For the branch from each node: the index of its last turn, and its number of prompts."""
    latest = [index if node.turn else -1 for index, node in enumerate(nodes)]
    prompts = [int(node.prompt) for node in nodes]
    for index in reversed(range(len(nodes))):
        if (parent := nodes[index].parent) is not None:
            latest[parent] = max(latest[parent], latest[index])
            prompts[parent] += prompts[index]
    return latest, prompts
