"""A composition as binary decision diagrams, built from its components without listing its states.

Each bit of a state has four adjacent variables: now and next, for the left and for the right run of a pair.
Above them all is the number of a symbol, through which the two runs agree on what is seen.

It has images of its own, since those of `bmc.engines.bdd` take one relation and must discover its events.
Here they are given, and a relation for each makes the search over pairs many times faster.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial, reduce
from typing import TypeAlias

from bmc.des.findings import Survey
from bmc.engines.bdd.manager import Bdd, Manager, Renaming, and_exists
from bmc.engines.budget import Budget
from bmc.engines.subsets import bdd_sets
from encoders.des.automata import SILENT, Box, Plant, State

Image: TypeAlias = Callable[[Bdd], Bdd]

LEFT, RIGHT = 0, 2
"""The place of a run's variable among a bit's four. Its next value follows it."""


class Diagrams(Manager):
    """It is a `bmc.des.search.estimates.Space`, whose sets are over the left run's variables."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        widths = [(len(component.states) - 1).bit_length() for component in plant.components]
        super().__init__(min(23, 17 + sum(widths) // 11))
        manager = self.manager
        self.hidden = frozenset(event for event, symbol in plant.symbols.items() if symbol == SILENT)
        self._symbols = sorted(set(plant.symbols.values()) - {SILENT})
        self._symbol_bits = list(manager.add_vars(len(self._symbols).bit_length()))
        self._order = _neighbours_together(plant)
        self._bits = {index: list(manager.add_vars(4 * widths[index]))[::4] for index in self._order}
        self.sets = bdd_sets(manager.num_vars())
        self._code = cache(self._encode)
        self._cubes = [self.cube_of(bit + place for bit in self._all_bits()) for place in range(4)]
        self.symbol_cube = self.cube_of(self._symbol_bits)
        self._renaming = cache(self._substitution)
        self.initial, self.secret = self._boxes(plant.initial), self._boxes(plant.secret)
        self._reachable: Bdd | None = None

    def relation(self, events: Iterable[str], place: int = LEFT) -> Bdd:
        """The transitions of these events."""
        return self.at(self.union(self._transitions[event] for event in events), place)

    def labelled(self, events: Iterable[str], place: int = LEFT) -> Bdd:
        """The transitions of these observable events, each with its symbol."""
        symbols = (self._symbol_codes[self.plant.symbols[e]] & self._transitions[e] for e in events)
        return self.at(self.union(symbols), place)

    def at(self, left: Bdd, place: int) -> Bdd:
        """The same set or relation, for either run."""
        return left if place == LEFT else left.substitute(self._renaming((0, 2), (1, 3)))

    def image(self, states: Bdd, relation: Bdd, backward: bool = False, place: int = LEFT) -> Bdd:
        if backward:
            primed = states.substitute(self._renaming((place, place + 1)))
            return and_exists(primed, relation, self._cubes[place + 1])
        primed = and_exists(states, relation, self._cubes[place])
        return primed.substitute(self._renaming((place + 1, place)))

    def fixpoint(self, states: Bdd, step: Image, budget: Budget) -> Bdd:
        """All that the step leads to, again and again."""
        while (more := states | step(states)) != states:
            self.tidy(budget)
            states = more
        return states

    def saturate(self, states: Bdd, steps: Sequence[Image], silent: Sequence[Image], budget: Budget) -> Bdd:
        """All that the steps lead to: up and down the layers, each to its own fixpoint (after Ciardo).

        Sets that are closed under a layer, and under the silent steps, have far smaller diagrams than
        those within some distance of the start.
        """

        def closed(found: Bdd) -> Bdd:
            return self._each_to_its_fixpoint(found, silent, budget)

        def closing(step: Image) -> Image:
            return lambda found: found if (more := found | step(found)) == found else closed(more)

        return self._each_to_its_fixpoint(
            closed(states), list(map(closing, [*steps, *steps[-2:0:-1]])), budget
        )

    def _each_to_its_fixpoint(self, states: Bdd, steps: Sequence[Image], budget: Budget) -> Bdd:
        turns, unchanged = itertools.cycle(steps), 0
        while unchanged < len(steps):
            more = self.fixpoint(states, next(turns), budget)
            states, unchanged = more, (unchanged if more == states else 0) + 1
        return states

    @cached_property
    def layers(self) -> list[frozenset[str]]:
        """The observable events, by the topmost component that shows their symbol. The lowest come first."""
        level = {index: level for level, index in enumerate(self._order)}
        events: dict[str, list[str]] = {symbol: [] for symbol in self._symbols}
        for event in self.plant.symbols.keys() - self.hidden:
            events[self.plant.symbols[event]].append(event)
        layers: dict[int, list[str]] = {}
        for alike in events.values():
            top = min(level[index] for event in alike for index in self.plant.owners[event])
            layers.setdefault(top, []).extend(alike)
        return [frozenset(layers[top]) for top in sorted(layers, reverse=True)]

    def tidy(self, budget: Budget) -> None:
        budget.check()
        self.collect()

    def point(self, state: State, place: int = LEFT) -> Bdd:
        return self._product(lambda index: self._code(index, state[index], place))

    def pick(self, states: Bdd, place: int = LEFT) -> State:
        """One run's part of a member of the set. For the same set, both parts are of the same member."""
        values = states.pick_cube() or []
        return tuple(
            sum(bool(values[bit + place]) << k for k, bit in enumerate(reversed(self._bits[index])))
            for index in range(len(self._bits))
        )

    def lefts(self, pairs: Bdd) -> Bdd:
        return pairs.exists(self._cubes[RIGHT])

    def sources(self, relation: Bdd) -> Bdd:
        return relation.exists(self._cubes[LEFT + 1])

    @cached_property
    def apart(self) -> Bdd:
        """The pairs of different states."""
        return ~self._product(lambda index: self._equal(index, LEFT, RIGHT))

    @cached_property
    def deadlocks(self) -> Bdd:
        return ~self.sources(self.relation(self.plant.symbols))

    def reachable(self, budget: Budget) -> Bdd:
        if self._reachable is None:
            steps = [partial(self.image, relation=self.relation(layer)) for layer in self.layers]
            silent = partial(self.image, relation=self._silent_step)
            self._reachable = self.saturate(self.initial, steps, [silent], budget)
        return self._reachable

    def close(self, states: Bdd, backward: bool, budget: Budget) -> Bdd:
        closed = self.fixpoint(states, lambda s: self.image(s, self._silent_step, backward), budget)
        return closed & self.reachable(budget) if backward else closed

    def steps(self, outer: Bdd, inner: Bdd, backward: bool, budget: Budget) -> Iterator[tuple[str, Bdd, Bdd]]:
        self.tidy(budget)
        led = self.image(outer, self._seen_step, backward)
        followed = self.image(inner, self._seen_step, backward)
        possible = led.exists(self._cubes[LEFT])
        for symbol, code in self._symbol_codes.items():
            if (possible & code).satisfiable():
                a, b = (and_exists(s, code, self.symbol_cube) for s in (led, followed))
                yield symbol, self.close(a, backward, budget), self.close(b, backward, budget)

    def singletons(self, states: Bdd) -> Iterator[Bdd]:
        while states.satisfiable():
            yield (one := self.point(self.pick(states)))
            states &= ~one

    def settled(self, budget: Budget) -> Bdd:
        stays = self._product(lambda index: self._equal(index, LEFT, LEFT + 1))
        calm = self.reachable(budget) & ~self.sources(self._silent_step & ~stays)
        # A symbol is sure in a state unless it can leave some bit at either value.
        sure = self._seen_step & calm
        for bit in self._all_bits():
            self.tidy(budget)
            value = self.manager.var(bit + 1)
            sure &= ~(self.sources(sure & value) & self.sources(sure & ~value))
        return self._endless(calm, sure.exists(self.symbol_cube), budget)

    def survey(self, budget: Budget) -> Survey:
        reachable = self.reachable(budget)
        dead = reachable & self.deadlocks
        return Survey(
            deadlock=self.pick(dead) if dead.satisfiable() else None,
            silent_cycle=self._on_silent_cycle(self._endless(reachable, self._silent_step, budget), budget),
            can_fault=(reachable & self.sources(self.relation(self.plant.faults))).satisfiable(),
            reaches_secret=(reachable & self.secret).satisfiable(),
        )

    def _on_silent_cycle(self, endless: Bdd, budget: Budget) -> State | None:
        """A state on an unobservable cycle, found by narrowing the candidates to a pick's successors."""
        while endless.satisfiable():
            state = self.pick(endless)
            endless &= self.close(self.image(self.point(state), self._silent_step), False, budget)
            if (endless & self.point(state)).satisfiable():
                return state
        return None

    def _endless(self, states: Bdd, relation: Bdd, budget: Budget) -> Bdd:
        """The states from which the relation can go on for ever within the set."""
        while (fewer := states & self.image(states, relation, backward=True)) != states:
            self.tidy(budget)
            states = fewer
        return states

    @cached_property
    def _silent_step(self) -> Bdd:
        return self.relation(self.hidden)

    @cached_property
    def _seen_step(self) -> Bdd:
        return self.labelled(self.plant.symbols.keys() - self.hidden)

    @cached_property
    def _symbol_codes(self) -> dict[str, Bdd]:
        return {symbol: self._number(self._symbol_bits, k) for k, symbol in enumerate(self._symbols)}

    @cached_property
    def _transitions(self) -> dict[str, Bdd]:
        transitions = dict.fromkeys(self.plant.symbols, self.true)
        for index in reversed(self._order):
            component = self.plant.components[index]
            own: dict[str, list[Bdd]] = {event: [] for event in component.alphabet}
            for x in range(len(component.states)):
                for event, y in component.moves(x):
                    own[event].append(self._code(index, x, LEFT) & self._code(index, y, LEFT + 1))
            stays = self._equal(index, LEFT, LEFT + 1)
            for event in transitions:
                transitions[event] &= self.union(own[event]) if event in own else stays
        return transitions

    def _boxes(self, boxes: Sequence[Box]) -> Bdd:
        def states(box: Box) -> Bdd:
            return self._product(lambda index: self.union(self._code(index, x, LEFT) for x in box[index]))

        return self.union(map(states, boxes))

    def _product(self, part: Callable[[int], Bdd]) -> Bdd:
        """The conjunction of a part for each component, from the bottom up."""
        return reduce(operator.and_, map(part, reversed(self._order)))

    def _equal(self, index: int, one: int, other: int) -> Bdd:
        return self.equal((bit + one, bit + other) for bit in self._bits[index])

    def _encode(self, index: int, state: int, place: int) -> Bdd:
        return self._number([bit + place for bit in self._bits[index]], state)

    def _number(self, bits: Sequence[int], value: int) -> Bdd:
        return self.literals({bit: bool(value >> k & 1) for k, bit in enumerate(reversed(bits))})

    def _all_bits(self) -> list[int]:
        return [bit for bits in self._bits.values() for bit in bits]

    def _substitution(self, *moves: tuple[int, int]) -> Renaming:
        return self.renaming((bit + a, bit + b) for bit in self._all_bits() for a, b in moves)


def _neighbours_together(plant: Plant) -> list[int]:
    """The components depth first along shared events, from the one with the most neighbours.

    That puts a controller above what it controls, and keeps a line of machines in line.
    """
    neighbours = [
        {other for event in component.alphabet for other in plant.owners[event]}
        for component in plant.components
    ]
    order: dict[int, None] = {}
    stack = sorted(range(len(neighbours)), key=lambda index: (len(neighbours[index]), -index))
    while stack:
        if (index := stack.pop()) not in order:
            order[index] = None
            stack += sorted(neighbours[index], key=lambda other: (-len(neighbours[other]), -other))
    return list(order)
