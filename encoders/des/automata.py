"""Partially observed automata and their parallel composition, as plain data."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

State: TypeAlias = tuple[int, ...]
"""The number of a state of each component."""

Box: TypeAlias = tuple[frozenset[int], ...]
"""The states in which each component is in one of the given states."""

MAX_STATES = 2_000_000
"""Of one component."""

SILENT = ""
"""What an observer sees of an unobservable event."""


@dataclass(frozen=True, eq=False)
class Component:
    """One automaton. The transitions of state x are `events[i]`, `targets[i]` for i from `offsets[x]` to
    `offsets[x + 1]`: three flat lists cost a fraction of an object a transition."""

    states: Sequence[str]
    alphabet: Sequence[str]
    unobservable: frozenset[str]
    initial: frozenset[int]
    offsets: Sequence[int]
    events: Sequence[str]
    targets: Sequence[int]

    def moves(self, state: int) -> Iterator[tuple[str, int]]:
        first, end = self.offsets[state], self.offsets[state + 1]
        return zip(self.events[first:end], self.targets[first:end], strict=True)

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        return dict(zip(self.states, itertools.count()))


@dataclass(frozen=True, eq=False)
class Plant:
    """Components in parallel, which take shared events together, and what is asked about them."""

    components: tuple[Component, ...]
    symbols: Mapping[str, str]
    """What an observer sees of each event."""
    initial: tuple[Box, ...]
    secret: tuple[Box, ...] = ()
    faults: frozenset[str] = frozenset()

    @cached_property
    def owners(self) -> Mapping[str, Sequence[int]]:
        """The components that take part in each event."""
        owners: dict[str, list[int]] = {}
        for index, component in enumerate(self.components):
            for event in component.alphabet:
                owners.setdefault(event, []).append(index)
        return owners

    def moves(self, state: State) -> Iterator[tuple[str, State]]:
        offers: dict[str, dict[int, list[int]]] = {}
        for index, component in enumerate(self.components):
            for event, target in component.moves(state[index]):
                offers.setdefault(event, {}).setdefault(index, []).append(target)
        for event, offer in offers.items():
            if len(offer) == len(self.owners[event]):
                choices = (offer.get(index, (here,)) for index, here in enumerate(state))
                yield from ((event, target) for target in itertools.product(*choices))

    def initial_states(self) -> Iterator[State]:
        """The initial states, possibly with repeats."""
        for box in self.initial:
            yield from itertools.product(*map(sorted, box))

    def name(self, state: State) -> str:
        return "|".join(component.states[x] for component, x in zip(self.components, state, strict=True))


def contains(boxes: Sequence[Box], state: State) -> bool:
    return any(all(map(frozenset.__contains__, box, state)) for box in boxes)
