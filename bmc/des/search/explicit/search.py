"""Shortest paths and cycles in a graph that is made as it is visited.

A step is a tuple that begins with its target. Only some steps *count*, and only a cycle with one is a cycle.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, TypeAlias

from bmc.engines.budget import Budget

Arc: TypeAlias = tuple[int, str, str]
"""The target, and the events of the left and of the right run."""

Arcs: TypeAlias = Callable[[int], Iterable[Arc]]
Counts: TypeAlias = Callable[[str, str], bool]

_NODES_A_CHECK = 1024
_BALL_SIZES = (8, 64, 512, 4096, 16384)


class Tree:
    """A breadth-first search. Iterating gives the nodes, each once its path is known."""

    def __init__(self, starts: Iterable[int], arcs: Arcs, budget: Budget) -> None:
        self._starts, self._arcs, self._budget = starts, arcs, budget
        self._parents: dict[int, int | None] = {}

    def __iter__(self) -> Iterator[int]:
        parents, arcs, queue = self._parents, self._arcs, []
        for node in self._starts:
            if node not in parents:
                parents[node] = None
                queue.append(node)
                yield node
        for count, node in enumerate(queue):
            if not count % _NODES_A_CHECK:
                self._budget.check()
            for target, _, _ in arcs(node):
                if target not in parents:
                    parents[target] = node
                    queue.append(target)
                    yield target

    def path(self, node: int) -> list[Arc]:
        """The start, as a step with no events, and the steps from it to a node that was given."""
        path = []
        while (parent := self._parents[node]) is not None:
            path.append(next(arc for arc in self._arcs(parent) if arc[0] == node))
            node = parent
        return [(node, "", ""), *reversed(path)]

    def nearest(self, is_goal: Callable[[int], object]) -> list[Arc]:
        """The path to the first goal, or nothing."""
        return next((self.path(node) for node in self if is_goal(node)), [])


class Cycles:
    """Gabow's path-based search for strong components, which stops at the first cycle (Couvreur)."""

    def __init__(self, arcs: Arcs, counts: Counts, budget: Budget) -> None:
        self._arcs, self._counts, self._budget = arcs, counts, budget
        self.longest: dict[int, int] = {}
        """For each node from which no cycle can be reached, the most counted steps on a path from it."""
        self.open: dict[int, int] = {}
        """The nodes of unfinished components, numbered. They hold the cycle, and a path to it."""

    def find(self, start: int) -> int | None:
        """A node on a cycle that `start` leads to. Do not ask again after one is found."""
        arcs, counts, longest, opened = self._arcs, self._counts, self.longest, self.open
        if start in longest:
            return None
        opened[start] = 0
        # For each open component: its first node's number, whether the step into it counts, its longest path.
        components: list[list[Any]] = [[0, False, 0]]
        stack = [(start, iter(arcs(start)))]
        while stack:
            node, rest = stack[-1]
            for target, left, right in rest:
                counted, top = counts(left, right), components[-1]
                if target in longest:
                    top[2] = max(top[2], longest[target] + counted)
                elif target in opened:
                    while top[0] > opened[target]:
                        _, entered_counted, most = components.pop()
                        counted, top = counted or entered_counted, components[-1]
                        top[2] = max(top[2], most)
                    if counted:
                        return target
                else:
                    if not (len(opened) + len(longest)) % _NODES_A_CHECK:
                        self._budget.check()
                    components.append([len(opened), counted, 0])
                    opened[target] = len(opened)
                    stack.append((target, iter(arcs(target))))
                    break
            else:
                stack.pop()
                if components[-1][0] == opened[node]:
                    first, counted, most = components.pop()
                    while len(opened) > first:
                        longest[opened.popitem()[0]] = most
                    if components:
                        components[-1][2] = max(components[-1][2], most + counted)
        return None

    def lasso(self, start: int, found: int, promising: Callable[[int], bool]) -> tuple[list[Arc], list[Arc]]:
        """The steps from `start` to a cycle, and round it, once `find` has found one.

        A depth-first path may be thousands of steps long, so a cycle is first sought near the start.
        """
        region: Container[int] = self.open
        for ball in self._balls(start, promising):
            near = Cycles(within(self._arcs, ball), self._counts, self._budget).find(start)
            if near is not None:
                region, found = ball, near
                break
        arcs = within(self._arcs, region)

        def marking(marked: int) -> list[Arc]:
            """The same graph, with a bit that says whether a step has counted yet."""
            steps = arcs(marked >> 1)
            return [
                (2 * to + (marked & 1 | self._counts(left, right)), left, right) for to, left, right in steps
            ]

        tour = Tree([2 * found], marking, self._budget).nearest(lambda marked: marked == 2 * found + 1)
        cycle = [(marked >> 1, left, right) for marked, left, right in tour[1:]]
        after = {arc[0]: place + 1 for place, arc in enumerate(cycle)}
        stem = Tree([start], arcs, self._budget).nearest(after.__contains__)
        entry = after[stem[-1][0]]
        return stem[1:], cycle[entry:] + cycle[:entry]

    def _balls(self, start: int, promising: Callable[[int], bool]) -> Iterator[set[int]]:
        """Growing sets of nodes near the start, in which the promising ones are followed first."""
        ball = {start}
        first: deque[int] = deque([start])
        second: deque[int] = deque()
        for size in _BALL_SIZES:
            while len(ball) < size and (first or second):
                for target, _, _ in self._arcs((first or second).popleft()):
                    if target not in ball and target not in self.longest:
                        ball.add(target)
                        (first if promising(target) else second).append(target)
            yield ball


def within(arcs: Arcs, region: Container[int]) -> Arcs:
    return lambda node: [arc for arc in arcs(node) if arc[0] in region]
