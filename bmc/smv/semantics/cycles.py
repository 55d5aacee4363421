"""Fair cycles of a graph that is listed edge by edge, by way of its strongly connected components."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

N = TypeVar("N", bound=Hashable)


class Edge(NamedTuple, Generic[N]):
    source: N
    target: N
    meets: frozenset[Hashable]
    """The fairness conditions that are true of this step."""


def on_fair_cycles(
    edges: Iterable[Edge[N]],
    justice: Collection[Hashable],
    compassion: Sequence[tuple[Hashable, Hashable]] = (),
) -> set[N]:
    """The nodes of the cycles that meet all of `justice`, and the response to each request that they meet."""
    found: set[N] = set()
    pending = _components(list(edges))
    while pending:
        component = pending.pop()
        met = frozenset().union(*(edge.meets for edge in component))
        if not met.issuperset(justice):
            continue
        if unanswered := {request for request, response in compassion if response not in met} & met:
            pending += _components([edge for edge in component if unanswered.isdisjoint(edge.meets)])
        else:
            found.update(edge.source for edge in component)
    return found


def _components(edges: list[Edge[N]]) -> list[list[Edge[N]]]:
    """The edges inside each strongly connected component that has any, by Kosaraju's two searches."""
    targets, sources = defaultdict(list), defaultdict(list)
    for source, target, _ in edges:
        targets[source].append(target)
        sources[target].append(source)
    finished, seen = [], set()
    stack = [(node, False) for node in targets]
    while stack:
        node, done = stack.pop()
        if done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((target, False) for target in targets[node])]
    roots: dict[N, N] = {}
    for root in reversed(finished):
        waiting = [root]
        while waiting:
            if (node := waiting.pop()) not in roots:
                roots[node] = root
                waiting += sources[node]
    inside = defaultdict(list)
    for edge in edges:
        if roots[edge.source] == roots[edge.target]:
            inside[roots[edge.source]].append(edge)
    return list(inside.values())
