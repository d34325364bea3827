"""Directed graphs, walked without recursion so that a long chain of rules is no trouble."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def components(graph: Mapping[N, Iterable[N]]) -> Iterator[list[N]]:
    """Strongly connected components, each after all that it reaches (Tarjan). Every node must be a key."""
    # A node's number is its place in `pending`, and `low` holds only the nodes that are still there.
    pending: list[N] = []
    low: dict[N, int] = {}
    seen: set[N] = set()
    walk: list[tuple[N, int, Iterator[N]]] = []

    def enter(node: N) -> None:
        seen.add(node)
        low[node] = len(pending)
        walk.append((node, len(pending), iter(graph[node])))
        pending.append(node)

    for root in graph:
        if root not in seen:
            enter(root)
        while walk:
            node, number, targets = walk[-1]
            for target in targets:
                if target not in seen:
                    enter(target)
                    break
                low[node] = min(low[node], low.get(target, number))
            else:
                walk.pop()
                if low[node] < number:
                    parent = walk[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                component = pending[number:]
                del pending[number:]
                for member in component:
                    del low[member]
                yield component


def shortest_path(graph: Mapping[N, Iterable[N]], start: N, goal: N) -> list[N]:
    """The nodes from `start` to `goal`, both included. There must be such a path."""
    previous = {start: start}
    queue = deque([start])
    while goal not in previous:
        node = queue.popleft()
        for target in graph[node]:
            if target not in previous:
                previous[target] = node
                queue.append(target)
    path = [goal]
    while path[-1] != start:
        path.append(previous[path[-1]])
    return path[::-1]
