"""Opacity and weak detectability as subset constructions, each run forwards and backwards at once.

A leak is an observation with an instant marked in it. Outer runs are the runs that are secret at that
instant, and inner runs those that are not: the secret is out when an outer run has no inner run left.
Forwards, the sets are the observer's estimates; backwards, they are the states from which the rest of the
observation is possible. Either may be exponentially larger than the other, and either alone decides
completely.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from bmc.des.findings import Observation, Survey
from bmc.engines.budget import Budget
from bmc.engines.subsets import Construction, Node, Sets, search
from encoders.des.automata import Plant

S = TypeVar("S")

_WORK_FOR_A_SHORTEST_LEAK = 150_000
_INSTANT = ""
"""The label of the step that marks the instant. No symbol is empty."""


class Space(Protocol[S]):
    """A plant's sets of states."""

    plant: Plant

    @property
    def sets(self) -> Sets[S]: ...

    @property
    def initial(self) -> S: ...

    @property
    def secret(self) -> S: ...

    def reachable(self, budget: Budget) -> S: ...

    def close(self, states: S, backward: bool, budget: Budget) -> S:
        """The states, with all that unobservable events lead to from them or, backwards, come from."""

    def steps(self, outer: S, inner: S, backward: bool, budget: Budget) -> Iterator[tuple[str, S, S]]:
        """Each symbol that an outer state can take, with the closed sets to which it takes both."""

    def singletons(self, states: S) -> Iterator[S]: ...

    def settled(self, budget: Budget) -> S:
        """The states that, once known, can stay known along some endless observation."""

    def survey(self, budget: Budget) -> Survey: ...


def find_leak(space: Space[S], at_start: bool, hindsight: float, budget: Budget) -> Observation | None:
    """An observation that gives the secret away, at most `hindsight` symbols after the instant.

    It is a shortest one, unless both breadth-first searches grow large and a greedy one overtakes them.
    """

    def leaks(backward: bool) -> Construction[S, str]:
        return _Leaks(space, at_start, hindsight, backward, budget).construction()

    backward, greedy = leaks(True), replace(leaks(False), greedy=True, handicap=_WORK_FOR_A_SHORTEST_LEAK)
    outcome = search([leaks(False), backward, greedy], budget)
    if not outcome.path:
        return None
    labels = outcome.labels[::-1] if outcome.construction is backward else outcome.labels
    return Observation([label for label in labels if label != _INSTANT], labels.index(_INSTANT))


class _Leaks(Generic[S]):
    """A node's key says whether the instant is behind it; its age counts symbols where they are limited."""

    def __init__(
        self, space: Space[S], at_start: bool, hindsight: float, backward: bool, budget: Budget
    ) -> None:
        self._space, self._backward, self._budget = space, backward, budget
        self._at_start = at_start
        allowances = [0 if at_start else math.inf, hindsight]
        self._allowances = allowances[::-1] if backward else allowances

    def construction(self) -> Construction[S, str]:
        return Construction(self._space.sets, self._starts(), self._successors, self._is_goal)

    def _starts(self) -> Iterator[Node[S]]:
        space = self._space
        if self._backward:
            states = space.reachable(self._budget)
        else:
            states = space.initial if self._at_start else space.close(space.initial, False, self._budget)
        yield Node(states, states, key=False)

    def _successors(self, node: Node[S]) -> Iterator[tuple[str, Node[S]]]:
        space, minus, is_past = self._space, self._space.sets.minus, bool(node.key)
        if not is_past and not space.sets.is_empty(outer := _meet(space, node.outer, space.secret)):
            inner = minus(node.inner, space.secret)
            if not (self._backward and self._at_start):
                outer, inner = (space.close(s, self._backward, self._budget) for s in (outer, inner))
            yield _INSTANT, Node(minus(outer, inner), inner, key=True)
        allowance = self._allowances[is_past]
        if node.age < allowance:
            age = node.age + (allowance < math.inf)
            for symbol, outer, inner in space.steps(node.outer, node.inner, self._backward, self._budget):
                # Past the instant, an inner run in an outer run's own state can copy it for ever.
                yield symbol, Node(minus(outer, inner) if is_past else outer, inner, is_past, age)

    def _is_goal(self, node: Node[S]) -> bool:
        if self._backward:
            return bool(node.key) and _only_outer_start(self._space, node)
        return bool(node.key) and self._space.sets.is_empty(node.inner)


def find_certainty(space: Space[S], budget: Budget) -> Observation | None:
    """An endless observation along which the state is known from some point on."""
    sets, settled = space.sets, space.settled(budget)
    if sets.is_empty(settled):
        return None

    def is_known(states: S) -> bool:
        return sets.within(states, settled) and states == next(space.singletons(states))

    def onward(node: Node[S]) -> Iterator[tuple[str, Node[S]]]:
        for symbol, outer, inner in space.steps(node.outer, node.inner, False, budget):
            yield symbol, Node(outer, inner)

    def ends() -> Iterator[Node[S]]:
        for state in space.singletons(settled):
            others = space.close(sets.minus(space.reachable(budget), state), True, budget)
            yield Node(sets.minus(state, others), others)

    def back(node: Node[S]) -> Iterator[tuple[str, Node[S]]]:
        for symbol, outer, inner in space.steps(node.outer, node.inner, True, budget):
            yield symbol, Node(sets.minus(outer, inner), inner)

    first = space.close(space.initial, False, budget)
    forward = Construction(sets, [Node(first, first)], onward, lambda n: is_known(n.inner), greedy=True)
    backward = Construction(sets, ends(), back, lambda node: _only_outer_start(space, node))
    outcome = search([forward, backward], budget)
    if not outcome.path:
        return None
    if outcome.construction is forward:
        symbols, state = list(outcome.labels), outcome.path[-1].inner
    else:
        symbols, state = list(outcome.labels[::-1]), outcome.path[0].outer
    instant, visited = len(symbols), {}
    while state not in visited:
        budget.check()
        visited[state] = len(symbols)
        ways = [(symbol, to) for symbol, to, _ in space.steps(state, state, False, budget) if is_known(to)]
        symbol, state = next((way for way in ways if way[1] in visited), ways[0])
        symbols.append(symbol)
    return Observation(symbols, instant, cycle=visited[state])


def _only_outer_start(space: Space[S], node: Node[S]) -> bool:
    outer, inner = (_meet(space, states, space.initial) for states in (node.outer, node.inner))
    return space.sets.is_empty(inner) and not space.sets.is_empty(outer)


def _meet(space: Space[S], a: S, b: S) -> S:
    return space.sets.minus(a, space.sets.minus(a, b))
