"""A deterministic parity automaton, as a system whose fair paths read the words that it rejects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from encoders.transition.monitors import Extension
from encoders.transition.system import System, Term


class Edge(NamedTuple):
    source: int
    target: int
    priority: int | None
    """A word is accepted if the least priority that recurs is even."""


def complement(env: Any, guards: Mapping[Edge, Sequence[Term]], tag: str) -> System:
    """The automaton starts in state 0. A word for which it has no edge counts as accepted."""
    extension = Extension(System(env, (), (), ()), tag)
    terms = extension.terms
    priorities = sorted({edge.priority for edge in guards if edge.priority is not None})
    width = max((edge.target for edge in guards), default=0).bit_length() or 1
    state, last = (
        extension.state(env.type_manager.BVType(w)) for w in (width, max(priorities, default=1).bit_length())
    )

    def equals(symbol: Term, value: int) -> Term:
        return terms.Equals(symbol, terms.BV(value, symbol.symbol_type().width))

    extension.init += [equals(state.now, 0), equals(last.now, 0)]
    extension.trans.append(
        terms.Or(
            terms.And(
                equals(state.now, source),
                equals(state.next, target),
                equals(last.next, priority or 0),
                terms.Or(letters),
            )
            for (source, target, priority), letters in guards.items()
        )
    )
    compassion = tuple(
        (
            equals(last.now, even),
            terms.Or(equals(last.now, odd) for odd in priorities if odd % 2 and odd < even),
        )
        for even in priorities
        if even % 2 == 0
    )
    return replace(extension.system(), compassion=compassion)
