"""One automaton, indexed for the searches, with its estimates as frozen sets of state numbers."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from bmc.des.findings import Survey
from bmc.des.search.explicit.search import Cycles
from bmc.engines.budget import Budget
from bmc.engines.subsets import FROZEN
from encoders.des.automata import SILENT, Plant, State

States: TypeAlias = frozenset[int]


class _Direction:
    """Transitions by their source, or by their target: laid out as in a `Component`."""

    def __init__(self, offsets: Sequence[int], symbols: Sequence[str], ends: Sequence[int]) -> None:
        self.offsets, self.symbols, self.ends = offsets, symbols, ends

    @cached_property
    def origins(self) -> list[int]:
        sizes = map(operator.sub, self.offsets[1:], self.offsets)
        return list(itertools.chain.from_iterable(map(itertools.repeat, itertools.count(), sizes)))

    @cached_property
    def silent(self) -> Mapping[int, Sequence[int]]:
        silent: dict[int, list[int]] = {}
        for i in itertools.compress(itertools.count(), map(operator.not_, self.symbols)):
            silent.setdefault(self.origins[i], []).append(self.ends[i])
        return silent

    def closure(self, states: Iterable[int]) -> States:
        silent, closed = self.silent, set(states)
        queue = [x for x in closed if x in silent]
        for x in queue:
            for y in silent.get(x, ()):
                if y not in closed:
                    closed.add(y)
                    queue.append(y)
        return frozenset(closed)

    def images(self, states: Iterable[int]) -> dict[str, list[int]]:
        """Where each symbol leads, before any unobservable step."""
        offsets, symbols, ends = self.offsets, self.symbols, self.ends
        images: dict[str, list[int]] = {}
        for x in states:
            for i in range(offsets[x], offsets[x + 1]):
                images.setdefault(symbols[i], []).append(ends[i])
        images.pop(SILENT, None)
        return images

    def reach(self, states: Iterable[int]) -> Iterator[int]:
        """The states that these can reach, nearest first."""
        offsets, ends, order = self.offsets, self.ends, list(states)
        seen = set(order)
        for x in order:
            yield x
            for y in ends[offsets[x] : offsets[x + 1]]:
                if y not in seen:
                    seen.add(y)
                    order.append(y)

    def reversed(self, states: States) -> "_Direction":
        """The transitions out of those states, turned round."""
        kept = itertools.compress(itertools.count(), map(states.__contains__, self.origins))
        order = sorted(kept, key=self.ends.__getitem__)
        sizes = Counter(map(self.ends.__getitem__, order))
        offsets = [0, *itertools.accumulate(sizes.get(x, 0) for x in range(len(self.offsets) - 1))]
        return _Direction(offsets, [self.symbols[i] for i in order], [self.origins[i] for i in order])


class Graph:
    """Of a plant with one component. It is a `bmc.des.search.estimates.Space`."""

    sets = FROZEN

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        (self.automaton,) = plant.components
        self.initial: States = frozenset().union(*(states for (states,) in plant.initial))
        self.secret: States = frozenset().union(*(states for (states,) in plant.secret))
        symbols = list(map(plant.symbols.__getitem__, self.automaton.events))
        self.forward = _Direction(self.automaton.offsets, symbols, self.automaton.targets)

    @cached_property
    def by_distance(self) -> list[int]:
        return list(self.forward.reach(sorted(self.initial)))

    @cached_property
    def _reachable(self) -> States:
        return frozenset(self.by_distance)

    @cached_property
    def backward(self) -> _Direction:
        return self.forward.reversed(self._reachable)

    @cached_property
    def deadlocks(self) -> States:
        """The states with no transition, reachable or not."""
        offsets = self.automaton.offsets
        return frozenset(itertools.compress(itertools.count(), map(operator.eq, offsets, offsets[1:])))

    @cached_property
    def unclear(self) -> States:
        """The states with an unobservable transition, or with two that look the same."""
        symbols, ranges = self.forward.symbols, enumerate(itertools.pairwise(self.automaton.offsets))
        return frozenset(x for x, (first, end) in ranges if len({SILENT, *symbols[first:end]}) <= end - first)

    @cached_property
    def can_fault(self) -> States:
        is_fault = map(self.plant.faults.__contains__, self.automaton.events)
        return frozenset(itertools.compress(self.forward.origins, is_fault))

    def around(self, states: Iterable[int]) -> "Graph":
        """The same automaton, with no transitions beyond one observation from these states and the start."""
        near = self.forward.closure(self.initial.union(states))
        near |= self.forward.closure(itertools.chain.from_iterable(self.forward.images(near).values()))
        moves = [
            list(self.automaton.moves(x)) if x in near else [] for x in range(len(self.automaton.states))
        ]
        automaton = replace(
            self.automaton,
            offsets=[0, *itertools.accumulate(map(len, moves))],
            events=[event for own in moves for event, _ in own],
            targets=[target for own in moves for _, target in own],
        )
        part = Graph(replace(self.plant, components=(automaton,)))
        part.deadlocks = self.deadlocks
        return part

    def reachable(self, budget: Budget) -> States:
        return self._reachable

    def close(self, states: States, backward: bool, budget: Budget) -> States:
        return (self.backward if backward else self.forward).closure(states)

    def steps(
        self, outer: States, inner: States, backward: bool, budget: Budget
    ) -> Iterator[tuple[str, States, States]]:
        direction = self.backward if backward else self.forward
        led = direction.images(outer)
        followed = led if outer == inner else direction.images(inner)
        for symbol, targets in sorted(led.items()):
            closed = direction.closure(targets)
            yield symbol, closed, closed if followed is led else direction.closure(followed.get(symbol, ()))

    def singletons(self, states: States) -> Iterator[States]:
        return (frozenset({x}) for x in sorted(states))

    def settled(self, budget: Budget) -> States:
        restless = {x for x, targets in self.forward.silent.items() if set(targets) != {x}}
        sources: dict[int, list[int]] = {x: [] for x in self.by_distance if x not in restless}
        ways = dict.fromkeys(sources, 0)
        for x in sources:
            for y, *others in self.forward.images((x,)).values():
                if y not in restless and others.count(y) == len(others):
                    sources[y].append(x)
                    ways[x] += 1
        lost = [x for x, count in ways.items() if not count]
        for y in lost:
            for x in sources[y]:
                ways[x] -= 1
                if not ways[x]:
                    lost.append(x)
        return frozenset(ways).difference(lost)

    def survey(self, budget: Budget) -> Survey:
        """Most plants have nothing to report, and then it is not worked out which states can be reached."""
        silent = self.forward.silent

        def on_cycle(starts: Iterable[int]) -> State | None:
            cycles = Cycles(lambda x: [(y, "", "") for y in silent.get(x, ())], lambda *_: True, budget)
            return next(((x,) for x in map(cycles.find, starts) if x is not None), None)

        def nearest(states: States) -> State | None:
            order = self.forward.reach(sorted(self.initial)) if states else ()
            return next(((x,) for x in order if x in states), None)

        return Survey(
            deadlock=nearest(self.deadlocks),
            silent_cycle=on_cycle(silent) and on_cycle(self.by_distance),
            can_fault=bool(nearest(self.can_fault)),
            reaches_secret=bool(nearest(self.secret)),
        )
