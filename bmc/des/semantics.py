"""What an observer knows along one observation, straight from the definitions.

Components that share no unobservable event and no masked symbol are followed apart in a large composition:
its estimate is then exactly the product of theirs, which may be far too large to list.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from bmc.des.findings import TooLarge
from encoders.des.automata import SILENT, Plant, State

MAX_ESTIMATE = 100_000
"""Of components that must be followed together. That of one automaton has no limit."""

_LISTED_WHOLE = 2_000
_NAMES_SHOWN = 12

Run: TypeAlias = list[tuple[str, State]]
"""Each event, none at first, with the state that it leads to."""

_Place: TypeAlias = tuple[int, State]
"""A state, after so many symbols."""


@dataclass(frozen=True)
class Estimate:
    """The product of a set of states for each part of the plant."""

    parts: Sequence[Plant]
    factors: Sequence[Collection[State]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.factors))

    def is_secret(self) -> bool:
        """Whether it has states, and all of them are secret."""
        # For each state so far, the secret boxes that may still hold it, as bits.
        chances = {-1}
        for part, states in zip(self.parts, self.factors, strict=True):
            own = {
                sum(all(map(frozenset.__contains__, box, x)) << k for k, box in enumerate(part.secret))
                for x in states
            }
            chances = {a & b for a in chances for b in own}
        return bool(chances) and 0 not in chances

    def __str__(self) -> str:
        if not self.size:
            return "{}"
        return "|".join(map(_listing, self.parts, self.factors))


def _listing(plant: Plant, states: Collection[State]) -> str:
    names = [plant.name(state) for state in sorted(states)[:_NAMES_SHOWN]]
    more = f", and {len(states) - len(names):,} more" if len(states) > len(names) else ""
    return f"{{{', '.join(names)}{more}}}"


class Observer:
    def __init__(self, plant: Plant, symbols: Sequence[str]) -> None:
        self._plants = list(_independent_parts(plant))
        known = set(plant.symbols.values()) - {SILENT}
        self._parts = [_Part(part, symbols, known) for part in self._plants]
        self.length = len(symbols)

    def estimate(self, count: int) -> Estimate:
        """The states in which the plant may be after so many symbols."""
        return Estimate(self._plants, [part.layers[count] for part in self._parts])

    def hindsight(self, instant: int, at_start: bool) -> Iterator[Estimate]:
        """The states in which it may have been at an instant: as known then, and after each later symbol."""
        lives = [part.lives(instant, at_start) for part in self._parts]
        for count in range(instant, self.length + 1):
            yield Estimate(self._plants, [[x for x, life in each.items() if life >= count] for each in lives])

    def run(self, instant: int, at_start: bool) -> tuple[Run, int]:
        """A run that is seen so, and its step at the instant; no run if the plant is followed in parts."""
        part, *others = self._parts
        if others:
            return [], 0
        through = min(x for x, life in part.lives(instant, at_start).items() if life == self.length)
        before = [(SILENT, through)] if at_start else part.path(part.initial, 0, instant, through)
        return [*before, *part.path([through], instant, self.length, None)[1:]], len(before) - 1


class _Part:
    def __init__(self, plant: Plant, symbols: Sequence[str], known: set[str]) -> None:
        self._plant, self._symbols = plant, symbols
        self._ignored = known - set(plant.symbols.values())
        self._moves = cache(self._moves_by_symbol)
        self._most = max(MAX_ESTIMATE, *(len(component.states) for component in plant.components))
        self.initial = sorted(self._within_limit(plant.initial_states()))
        self.layers = [self._closed(self.initial)]
        for count in range(len(symbols)):
            self.layers.append(self._closed([y for x in self.layers[-1] for _, y in self._seen(count, x)]))

    def lives(self, instant: int, at_start: bool) -> dict[State, int]:
        """For each state at the instant, the length of the longest prefix that a run through it explains."""
        later: dict[State, int] = {}
        for count in reversed(range(instant, len(self.layers))):
            layer = self.layers[count]
            own = {x: max((later[y] for _, y in self._seen(count, x)), default=count) for x in layer}
            sources: dict[State, list[State]] = {}
            for x in layer:
                for _, y in self._moves(x).get(SILENT, ()):
                    sources.setdefault(y, []).append(x)
            later = {}
            for best in sorted(own, key=own.__getitem__, reverse=True):
                stack = [best]
                while stack:
                    if (x := stack.pop()) not in later:
                        later[x] = own[best]
                        stack += sources.get(x, ())
        return {x: later[x] for x in self.initial} if at_start else later

    def path(self, starts: Sequence[State], first: int, last: int, end: State | None) -> Run:
        """A shortest run that shows the symbols from `first` to `last`, and stops in `end` if given."""
        parents: dict[_Place, tuple[str, _Place | None]] = {(first, x): (SILENT, None) for x in starts}
        queue = list(parents)
        for count, x in queue:
            if count == last and end in (None, x):
                break
            silent = [(event, (count, y)) for event, y in self._moves(x).get(SILENT, ())]
            seen = [(event, (count + 1, y)) for event, y in self._seen(count, x) if count < last]
            for event, place in (*seen, *silent):
                if place not in parents:
                    parents[place] = (event, (count, x))
                    queue.append(place)
        run: Run = []
        here: _Place | None = (count, x)
        while here is not None:
            run.append((parents[here][0], here[1]))
            here = parents[here][1]
        return run[::-1]

    def _seen(self, count: int, state: State) -> Sequence[tuple[str, State]]:
        """The moves that show the symbol after the first `count`."""
        if count == len(self._symbols) or self._symbols[count] == SILENT:
            return ()
        symbol = self._symbols[count]
        return [(symbol, state)] if symbol in self._ignored else self._moves(state).get(symbol, ())

    def _closed(self, states: Sequence[State]) -> set[State]:
        closed: set[State] = set()
        queue = self._within_limit(states)
        while queue:
            closed |= queue
            onward = (y for x in queue for _, y in self._moves(x).get(SILENT, ()) if y not in closed)
            queue = self._within_limit(onward, len(closed))
        return closed

    def _within_limit(self, states: Iterable[State], already: int = 0) -> set[State]:
        listed: set[State] = set()
        for state in states:
            listed.add(state)
            if already + len(listed) > self._most:
                limit = f"the limit of {self._most:,} states"
                raise TooLarge(f"the evidence cannot be rechecked, since an estimate has more than {limit}")
        return listed

    def _moves_by_symbol(self, state: State) -> dict[str, list[tuple[str, State]]]:
        moves: dict[str, list[tuple[str, State]]] = {}
        for move in self._plant.moves(state):
            moves.setdefault(self._plant.symbols[move[0]], []).append(move)
        return moves


def _independent_parts(plant: Plant) -> Iterator[Plant]:
    """Stretches of neighbouring components, so that a product of estimates reads like a state's name."""
    count = len(plant.components)
    if math.prod(len(component.states) for component in plant.components) <= _LISTED_WHOLE:
        yield plant
        return
    alike: dict[str, list[str]] = {}
    for event, symbol in plant.symbols.items():
        alike.setdefault(symbol, []).append(event)
    ties = [list(plant.owners[event]) for event in alike.pop(SILENT, ())]
    ties += [[i for e in events for i in plant.owners[e]] for events in alike.values() if len(events) > 1]
    ties.append([i for i in range(count) if len({box[i] for box in plant.initial}) > 1])
    tied = {cut for tie in ties if tie for cut in range(min(tie) + 1, max(tie) + 1)}
    for first, end in itertools.pairwise(cut for cut in range(count + 1) if cut not in tied):
        components = plant.components[first:end]
        yield Plant(
            components,
            {event: plant.symbols[event] for component in components for event in component.alphabet},
            initial=tuple(box[first:end] for box in plant.initial),
            secret=tuple(box[first:end] for box in plant.secret),
        )
