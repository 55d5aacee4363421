"""The search over pairs of states (the verifier of Yoo and Lafortune), made only as far as it is visited.

It decides every forall-forall property completely. The pair (x, y) is the number with x in its low bits and
`x ^ y` above them. So a state paired with itself, as most are in a sparse automaton, keeps its own number.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

from bmc.des.findings import WAITS, PairOutcome, Step, Twins
from bmc.des.search.explicit.graph import Graph
from bmc.des.search.explicit.search import Arc, Arcs, Cycles, Tree
from bmc.engines.budget import Budget
from encoders.des.automata import SILENT
from encoders.des.properties import Pairs, Turn

_Moves: TypeAlias = Callable[[int], dict[str, list[tuple[str, int]]]]
"""A state's events and targets, by their symbol."""


def search_pairs(graph: Graph, question: Pairs, budget: Budget) -> PairOutcome:
    search = _Search(graph, question, budget)
    return search.cycle_then_turn() if question.cycle_first else search.turn_then_cycle()


class _Search:
    def __init__(self, graph: Graph, question: Pairs, budget: Budget) -> None:
        self._graph, self._question, self._budget = graph, question, budget
        self._bits = len(graph.automaton.states).bit_length()
        self._low = (1 << self._bits) - 1
        self._faults = graph.plant.faults if question.about_faults else frozenset()
        self._any = self._moves(frozenset())
        self._healthy = self._moves(self._faults) if self._faults else self._any
        self._irregular = graph.unclear | graph.can_fault if self._faults else graph.unclear
        self._before = self._in_step(self._healthy)
        self._after = {
            Turn.FAULT: self._in_step(self._any),
            Turn.WARNING: self._right_alone,
        }.get(question.turn, self._before)

    def turn_then_cycle(self) -> PairOutcome:
        is_at_start = self._question.turn is Turn.START
        before = Tree(self._starts(), (lambda _: ()) if is_at_start else self._before, self._budget)
        cycles = Cycles(self._after, self._question.counts, self._budget)
        entries: dict[int, tuple[int, Sequence[Arc]]] = {}
        for pair, entry, turn in self._turns(before):
            if (found := cycles.find(entry)) is not None:
                prefix = [*before.path(pair), *turn]
                stem, cycle = cycles.lasso(entry, found, self._is_diagonal)
                return PairOutcome(self._twins([*prefix, *stem], cycle, [], len(prefix) - 1))
            if self._question.turn is Turn.FAULT:
                entries.setdefault(entry, (pair, turn))
        delay = 1 + max(cycles.longest.values(), default=-1)
        dead = self._graph.deadlocks if entries else frozenset()
        after = Tree(entries, self._after, self._budget)
        if dead and (ending := after.nearest(lambda pair: pair & self._low in dead)):
            pair, turn = entries[ending[0][0]]
            prefix = [*before.path(pair), *turn]
            return PairOutcome(None, delay, self._twins([*prefix, *ending[1:]], [], [], len(prefix) - 1))
        return PairOutcome(None, delay)

    def cycle_then_turn(self) -> PairOutcome:
        """Look for a cycle of pairs before the turn, leaving out pairs that can never differ again."""
        graph = self._graph
        unclear = filter(graph.unclear.__contains__, graph.by_distance)
        forks = (x for x in unclear if not all(self._is_diagonal(arc[0]) for arc in self._before(x)))
        may_part = frozenset(graph.backward.reach(forks))

        def is_kept(pair: int) -> bool:
            return not self._is_diagonal(pair) or pair in may_part

        def arcs(pair: int) -> list[Arc]:
            return [arc for arc in self._before(pair) if is_kept(arc[0])]

        cycles = Cycles(arcs, self._question.counts, self._budget)
        for start in filter(is_kept, self._starts()):
            if (found := cycles.find(start)) is not None:
                stem, cycle = cycles.lasso(start, found, self._is_diagonal)
                tail = Tree([cycle[-1][0]], arcs, self._budget).nearest(lambda p: not self._is_diagonal(p))[
                    1:
                ]
                turn = len(stem) + len(cycle) + len(tail)
                return PairOutcome(self._twins([(start, WAITS, WAITS), *stem], cycle, tail, turn))
        return PairOutcome()

    def _starts(self) -> Iterator[int]:
        """Before its turn a pair is as good as its mirror image, unless faults tell left from right."""
        initial = sorted(self._graph.initial)
        if self._question.about_faults:
            return itertools.starmap(self._pair, itertools.product(initial, repeat=2))
        return itertools.starmap(self._pair, itertools.combinations_with_replacement(initial, 2))

    def _turns(self, before: Tree) -> Iterator[tuple[int, int, Sequence[Arc]]]:
        """A pair before the turn, a pair after it, and the step between them if there is one."""
        low, turn = self._low, self._question.turn
        if not self._question.about_faults:
            yield from ((pair, pair, ()) for pair in before if not self._is_diagonal(pair))
            return
        can_fault = self._graph.can_fault
        for pair in before:
            if pair & low not in can_fault:
                continue
            if turn is Turn.WARNING:
                yield pair, self._states(pair)[1], ()
            else:
                yield from ((pair, arc[0], (arc,)) for arc in self._after(pair) if arc[1] in self._faults)

    def _moves(self, barred: frozenset[str]) -> _Moves:
        automaton, symbols = self._graph.automaton, self._graph.plant.symbols

        @cache
        def moves(state: int) -> dict[str, list[tuple[str, int]]]:
            by_symbol: dict[str, list[tuple[str, int]]] = {}
            for move in automaton.moves(state):
                if move[0] not in barred:
                    by_symbol.setdefault(symbols[move[0]], []).append(move)
            return by_symbol

        return moves

    def _in_step(self, left: _Moves) -> Arcs:
        """The moves of a pair: one run takes an unobservable event, or both show the same symbol."""
        automaton, right, irregular = self._graph.automaton, self._healthy, self._irregular
        offsets, events, targets = automaton.offsets, automaton.events, automaton.targets
        bits, low = self._bits, self._low

        # The numbering of pairs is spelt out here, where a call would double the time of a search.
        def arcs(pair: int) -> Iterable[Arc]:
            if pair <= low and pair not in irregular:
                own = slice(offsets[pair], offsets[pair + 1])
                return zip(targets[own], events[own], events[own], strict=True)
            x = pair & low
            y = pair >> bits ^ x
            theirs = right(y)
            ours, found = left(x), []
            # Joint steps come first: they close a cycle sooner than steps by which the runs drift apart.
            for symbol, moves in ours.items():
                if symbol and (others := theirs.get(symbol)):
                    found += [((to ^ other) << bits | to, a, b) for a, to in moves for b, other in others]
            if SILENT in ours:
                found += [((to ^ y) << bits | to, event, WAITS) for event, to in ours[SILENT]]
            if SILENT in theirs:
                found += [((x ^ to) << bits | x, WAITS, event) for event, to in theirs[SILENT]]
            return found

        return arcs

    def _right_alone(self, state: int) -> list[Arc]:
        """The left run no longer matters, so the right one stands for both."""
        moves = self._graph.automaton.moves(state)
        return [(target, WAITS, event) for event, target in moves if event not in self._faults]

    def _is_diagonal(self, pair: int) -> bool:
        return pair <= self._low

    def _pair(self, x: int, y: int) -> int:
        return (x ^ y) << self._bits | x

    def _states(self, pair: int) -> tuple[int, int]:
        return pair & self._low, pair >> self._bits ^ pair & self._low

    def _twins(self, stem: list[Arc], cycle: list[Arc], tail: list[Arc], turn: int) -> Twins:
        def steps(arcs: list[Arc]) -> list[Step]:
            return [Step((x,), (y,), a, b) for pair, a, b in arcs for x, y in [self._states(pair)]]

        return Twins.of(steps(stem), steps(cycle), steps(tail), turn)
