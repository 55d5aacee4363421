"""An automaton as a Kripke structure with one observation a step (Zhao, Yin and Li, arXiv 2205.01392).

A state of the structure is a node of the automaton, the last symbol seen, and whether the trace is pausing.
A step is a run that shows one symbol, with the unobservable events before and after it. From any state a
trace may instead pause, which shows as a symbol of its own, and then must return: so none is ever stuck.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from encoders.des.automata import SILENT, Plant, contains
from encoders.des.properties import Atom, Signal
from encoders.transition.system import System, Term, Variable


class Node(NamedTuple):
    state: int
    faulty: bool
    """Whether a fault has happened. It is no part of the state that an observer estimates."""


@dataclass(frozen=True)
class Kripke:
    states: Sequence[str]
    symbols: Sequence[str]
    """The first is `SILENT`: nothing has been seen yet."""
    initial: Sequence[Node]
    steps: Mapping[Node, Sequence[tuple[int, Node]]]
    """For each reachable node, the number of a symbol and where it may lead."""
    labels: Mapping[Signal, Sequence[Node]]


def structure(plant: Plant, spend: Callable[[int], None]) -> Kripke:
    """The Kripke structure of a one-component plant. `spend` is told of the work, and may raise."""
    (automaton,) = plant.components
    symbols = sorted({SILENT, *plant.symbols.values()})
    numbers = {symbol: number for number, symbol in enumerate(symbols)}

    @cache
    def moves(node: Node) -> list[tuple[int, Node]]:
        return [
            (numbers[plant.symbols[event]], Node(target, node.faulty or event in plant.faults))
            for event, target in automaton.moves(node.state)
        ]

    @cache
    def beyond(node: Node) -> frozenset[Node]:
        """Where one or more unobservable events lead."""
        found, stack = set(), [node]
        while stack:
            fresh = {to for symbol, to in moves(stack.pop()) if not symbol and to not in found}
            found |= fresh
            stack += fresh
        spend(len(found))
        return frozenset(found)

    def closed(node: Node) -> frozenset[Node]:
        spend(1 + len(beyond(node)))
        return beyond(node) | {node}

    initial = sorted({node for (x,) in plant.initial_states() for node in closed(Node(x, False))})
    steps: dict[Node, list[tuple[int, Node]]] = {}
    stack = list(initial)
    while stack:
        if (node := stack.pop()) not in steps:
            seen = {move for source in closed(node) for move in moves(source) if move[0]}
            steps[node] = sorted({(symbol, end) for symbol, target in seen for end in closed(target)})
            stack += (end for _, end in steps[node])
    tests: dict[Signal, Callable[[Node], bool]] = {
        Signal.SECRET: lambda node: contains(plant.secret, (node.state,)),
        Signal.INITIAL: lambda node: contains(plant.initial, (node.state,)),
        Signal.CAN_FAULT: lambda node: not node.faulty and any(to.faulty for _, to in moves(node)),
        Signal.SILENT_CYCLE: lambda node: node in beyond(node),
        Signal.DEADLOCK: lambda node: not moves(node),
    }
    nodes = sorted(steps)
    labels = {signal: list(filter(test, nodes)) for signal, test in tests.items()}
    return Kripke(automaton.states, symbols, initial, {node: steps[node] for node in nodes}, labels)


class Copy:
    """The structure as a transition system, for one trace of a formula."""

    def __init__(self, kripke: Kripke, env: Any, trace: int) -> None:
        self._kripke, self._env, self._make = kripke, env, env.formula_manager

        def variable(name: str, values: Sequence[str] | None = None) -> Variable:
            types = env.type_manager
            sort = types.BOOL() if values is None else types.BVType(max(1, (len(values) - 1).bit_length()))
            now, following = (self._make.Symbol(f"{trace}.{name}{prime}", sort) for prime in ("", "'"))
            return Variable(f"{trace}.{name}", now, following)

        self.pause, self.seen = variable("pause"), variable("seen", kripke.symbols)
        self.faulty, self.state = variable("faulty"), variable("state", kripke.states)

    def system(self) -> System:
        make, kripke, pause, seen = self._make, self._kripke, self.pause, self.seen
        kept = (seen, self.faulty, self.state)
        waits = make.Or(pause.now, pause.next)
        moving = (
            make.Implies(
                make.And(make.Not(waits), self._at(node)),
                make.Or(make.And(self._is(seen.next, symbol), self._at(to, True)) for symbol, to in steps),
            )
            for node, steps in kripke.steps.items()
        )
        last_symbol = make.BV(len(kripke.symbols) - 1, seen.now.bv_width())
        return System(
            self._env,
            (pause, *kept),
            init=(make.Not(pause.now), self._is(seen.now, 0), self._among(kripke.initial)),
            trans=(
                make.Not(make.And(pause.now, pause.next)),
                make.Implies(waits, make.And(make.EqualsOrIff(each.next, each.now) for each in kept)),
                make.And(moving),
            ),
            invar=(self._among(kripke.steps), make.BVULE(seen.now, last_symbol)),
            total=True,
        )

    def term(self, atom: Atom, other: "Copy") -> Term:
        """An atom of this trace, which may compare it with the other."""
        make = self._make
        if atom.signal is Signal.STATE:
            return make.Equals(self.state.now, other.state.now)
        if atom.signal is Signal.OBSERVED:
            same = make.Or(self.pause.now, make.Equals(self.seen.now, other.seen.now))
            return make.And(make.Iff(self.pause.now, other.pause.now), same)
        own = {Signal.PAUSE: self.pause, Signal.FAULTY: self.faulty}.get(atom.signal)
        return own.now if own else self._among(self._kripke.labels[atom.signal])

    def _among(self, nodes: Iterable[Node]) -> Term:
        return self._make.Or(map(self._at, nodes))

    def _at(self, node: Node, following: bool = False) -> Term:
        state, faulty = (each.next if following else each.now for each in (self.state, self.faulty))
        return self._make.And(self._is(state, node.state), faulty if node.faulty else self._make.Not(faulty))

    def _is(self, word: Term, number: int) -> Term:
        return self._make.Equals(word, self._make.BV(number, word.bv_width()))
