"""The subset construction, run to its fixpoint: is there a run that no other run can match?

A node pairs some *outer* states, in which a run may be, with all the *inner* states: those of the runs that
still match it. HyperLTL's forall-exists, opacity and weak detectability are searches of such nodes.

`search` keeps antichains (De Wulf, Doyen, Henzinger and Raskin, CAV 2006): an outer state that was already
explored with fewer inner states is not explored again. That is sound when outer states move independently of
one another, and having fewer inner states never keeps one from a goal.
"""

import heapq
import itertools
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from bmc.engines.budget import Budget

S = TypeVar("S")
L = TypeVar("L")

# Skipping a comparison only costs pruning; this keeps a large antichain from costing quadratic time.
_MOST_UNDER_A_LANDMARK = 256


@dataclass(frozen=True)
class Sets(Generic[S]):
    """How sets are represented. Equal sets must be equal and hash alike."""

    minus: Callable[[S, S], S]
    is_empty: Callable[[S], bool]
    within: Callable[[S, S], bool]
    size: Callable[[S], float]
    """Smaller for a subset. It orders the search, and has no bearing on the answer."""
    cost: Callable[[S], float]
    """Roughly the microseconds that a step from the set takes, to share the time between constructions."""
    landmarks: Callable[[S], Collection[Hashable]] = lambda _: (None,)
    """An index: every landmark of a set is also one of each of its supersets."""


FROZEN: Sets[frozenset[Any]] = Sets(
    frozenset.difference, lambda a: not a, frozenset.issubset, len, len, landmarks=lambda a: a
)


def bdd_sets(variables: int) -> Sets[Any]:
    """Sets as oxidd functions of a manager with that many variables."""
    return Sets(
        minus=lambda a, b: b.imp_strict(a),
        is_empty=lambda a: not a.satisfiable(),
        within=lambda a, b: bool(a.imp(b).valid()),
        size=lambda a: int(a.sat_count(variables)),
        cost=lambda a: 300 + int(a.node_count()),
    )


class Node(NamedTuple, Generic[S]):
    outer: S
    inner: S
    key: Hashable = None
    """Whatever else the future depends on, such as a phase. Only nodes with equal keys are compared."""
    age: int = 0
    """How much of an allowance is used up: a younger node can do all that an older one can."""


@dataclass(frozen=True)
class Construction(Generic[S, L]):
    sets: Sets[S]
    starts: Iterable[Node[S]]
    successors: Callable[[Node[S]], Iterable[tuple[L, Node[S]]]]
    """Labelled steps. Nodes without outer runs are dropped."""
    is_goal: Callable[[Node[S]], bool]
    """Whether some outer state of the node has reached a goal."""
    greedy: bool = False
    """Explore the nodes with the fewest inner runs first. A path is then not the shortest."""
    handicap: float = 0
    """The cost that each other construction may spend before this one joins in."""


@dataclass(frozen=True)
class Outcome(Generic[S, L]):
    construction: Construction[S, L]
    """The one that finished first."""
    path: tuple[Node[S], ...] = ()
    """From a start to a goal, if there is one. Each outer state follows from one of the node before."""
    labels: tuple[L, ...] = ()
    """Of the steps between the nodes of `path`."""


def search(constructions: Sequence[Construction[S, L]], budget: Budget) -> Outcome[S, L]:
    """A shortest path to a goal, or the proof that there is none.

    Several constructions must ask the same question, say forwards and backwards, one of which may be
    exponentially smaller. They share the work equally, and not by the clock, so that answers repeat.
    """
    searches = list(map(_explore, constructions))
    spent = [construction.handicap for construction in constructions]
    while True:
        budget.check()
        turn = spent.index(min(spent))
        try:
            spent[turn] += next(searches[turn])
        except StopIteration as end:
            outcome: Outcome[S, L] = end.value
            return outcome


class _Visit(NamedTuple, Generic[S, L]):
    node: Node[S]
    depth: int
    parent: Any
    label: L | None


def _explore(construction: Construction[S, L]) -> Generator[float, None, Outcome[S, L]]:
    """Yields the cost of each piece of work."""
    sets = construction.sets
    antichain = _Antichain(sets)
    queue: list[tuple[float, float, int, _Visit[S, L]]] = []
    seen: set[Node[S]] = set()
    arrival = itertools.count()
    parent: _Visit[S, L] | None = None
    steps: Iterable[tuple[L | None, Node[S]]] = ((None, node) for node in construction.starts)
    while True:
        depth = parent.depth + 1 if parent else 0
        for label, node in steps:
            yield 8 + sets.cost(node.inner)
            if node in seen or sets.is_empty(node.outer):
                continue
            seen.add(node)
            visit = _Visit(node, depth, parent, label)
            if construction.is_goal(node):
                return Outcome(construction, *_path_to(visit))
            # Within a depth the smallest go first, since they cover the most.
            size = sets.size(node.inner)
            first, second = (size, depth) if construction.greedy else (depth, size)
            heapq.heappush(queue, (first, second, next(arrival), visit))
        if not queue:
            return Outcome(construction)
        visit = heapq.heappop(queue)[-1]
        node, steps = antichain.uncovered(visit.node), ()
        yield 8 + sets.cost(node.inner)
        if not sets.is_empty(node.outer):
            antichain.add(node)
            parent, steps = visit._replace(node=node), construction.successors(node)


def _path_to(visit: _Visit[S, L]) -> tuple[tuple[Node[S], ...], tuple[L, ...]]:
    visits: list[Any] = [visit]
    while visits[-1].parent is not None:
        visits.append(visits[-1].parent)
    visits.reverse()
    return tuple(each.node for each in visits), tuple(each.label for each in visits[1:])


_Index: TypeAlias = dict[Hashable, list[Node[S]]]
"""Nodes by a landmark."""


class _Antichain(Generic[S]):
    """The explored nodes. All are found by equal inner sets and a common outer state; most by subsets."""

    def __init__(self, sets: Sets[S]) -> None:
        self._sets = sets
        self._by_outer: dict[tuple[Hashable, S], _Index[S]] = {}
        self._by_partner: dict[Hashable, _Index[S]] = {}

    def add(self, node: Node[S]) -> None:
        alike = self._by_outer.setdefault((node.key, node.inner), {})
        for mark in self._sets.landmarks(node.outer):
            alike.setdefault(mark, []).append(node)
        filed = self._by_partner.setdefault(node.key, {})
        if landmarks := self._sets.landmarks(node.inner):
            nodes = filed.setdefault(min(landmarks, key=lambda mark: len(filed.get(mark, ()))), [])
            if len(nodes) < _MOST_UNDER_A_LANDMARK:
                nodes.append(node)

    def uncovered(self, node: Node[S]) -> Node[S]:
        """The node without the outer states that were explored with no more inner ones, at no greater age."""
        sets, outer = self._sets, node.outer
        for earlier in self._candidates(node):
            if earlier.age <= node.age and sets.within(earlier.inner, node.inner):
                outer = sets.minus(outer, earlier.outer)
                if sets.is_empty(outer):
                    break
        return node._replace(outer=outer)

    def _candidates(self, node: Node[S]) -> Iterator[Node[S]]:
        def under(index: _Index[S] | None, states: S) -> Iterator[Node[S]]:
            found = map(index.get, self._sets.landmarks(states)) if index else ()
            return itertools.chain.from_iterable(filter(None, found))

        for inner in dict.fromkeys([node.inner, self._sets.minus(node.inner, node.inner)]):
            yield from dict.fromkeys(under(self._by_outer.get((node.key, inner)), node.outer))
        yield from under(self._by_partner.get(node.key), node.inner)
