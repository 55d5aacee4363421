"""Turning a solver's solution, which may hold algebraic numbers, into one that exact arithmetic can check."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.proof.prover import Answer, Prover
from encoders.hybrid.logic.formulas import both, compare, conjuncts, names
from encoders.hybrid.logic.syntax import Compare, Formula, Name, Number, Or

_ORDERS = 6
_MOST_CASES = 6
_SHORT_ROUNDINGS = 4


def rational_solution(
    prover: Prover, formulas: Sequence[Formula], found: Answer, seconds: float = math.inf
) -> dict[str, Fraction] | None:
    """Pins one symbol after another near its value, and solves for the rest. None if that leads nowhere."""
    # Durations first: once they are numbers, what a motion must reach is mostly linear in the other symbols.
    symbols = sorted(names(*formulas), key=lambda symbol: (not symbol.startswith("tau#"), symbol))
    stage = prover.budget.of_cpu(seconds)
    for attempt in range(_ORDERS):
        answer, pinned = found, list(formulas)
        for symbol in [*symbols, *symbols, None]:
            if all(answer.value(name)[1] for name in symbols):
                return {name: answer.value(name)[0] for name in symbols}
            if not stage.remaining():
                return None
            if symbol is not None and not answer.value(symbol)[1]:
                answer = _pin(prover, pinned, symbol, _roundings(answer.value(symbol)[0]), answer) or answer
        random.Random(attempt).shuffle(symbols)
        # A dead end may come from a choice that was rational but unlucky, so another start is sought.
        for symbol in symbols[:1]:
            moved = prover.solve([*formulas, compare(Name(symbol), "!=", Number(found.value(symbol)[0]))])
            found = moved if moved.outcome is Outcome.SAT else found
    return None


def short_solution(
    prover: Prover, formulas: Sequence[Formula], found: Answer, wished: Mapping[str, Fraction]
) -> dict[str, Fraction] | None:
    """A rational solution with the `wished` values, in their order, or else short decimals, where it can."""
    pinned, symbols = list(formulas), sorted(names(*formulas))
    for symbol in dict.fromkeys([*wished, *symbols]):
        values = itertools.islice(_roundings(found.value(symbol)[0]), _SHORT_ROUNDINGS)
        # A value is no gain if it makes another symbol irrational.
        rational = [name for name in symbols if found.value(name)[1]]
        tried = [wished[symbol], *values] if symbol in wished else values
        found = _pin(prover, pinned, symbol, tried, found, rational) or found
    return rational_solution(prover, pinned, found)


def scattered(prover: Prover, formula: Formula, symbols: Sequence[str]) -> list[dict[str, Fraction]]:
    """A few solutions, rounded if irrational, that between them meet each part of a disjunction."""
    cases = [case for part in conjuncts(formula) if isinstance(part, Or) for case in part.parts]
    equations = [part for part in conjuncts(formula) if isinstance(part, Compare) and part.relation == "="]
    # A solver likes zero, which is often a state that never moves.
    apart = both(
        *(compare(Name(name), "!=") for name in symbols if all(names(e) != {name} for e in equations))
    )
    answers = [
        prover.solve([formula]),
        *(prover.glance([formula, case]) for case in (apart, *cases[:_MOST_CASES])),
    ]
    return [{name: a.value(name)[0] for name in symbols} for a in answers if a.model is not None]


def _pin(
    prover: Prover,
    pinned: list[Formula],
    symbol: str,
    values: Iterable[Fraction],
    found: Answer,
    rational: Sequence[str] = (),
) -> Answer | None:
    """Adds an equation to `pinned`, for the first value that leaves a solution with these `rational`."""
    for value in dict.fromkeys(values):
        equation = compare(Name(symbol), "=", Number(value))
        answer = found if found.value(symbol) == (value, True) else prover.glance([*pinned, equation])
        if answer.outcome is Outcome.SAT and all(answer.value(name)[1] for name in rational):
            pinned.append(equation)
            return answer
    return None


def _roundings(value: Fraction) -> Iterator[Fraction]:
    for places in (0, 1, 3, 8):
        below = Fraction(value * 10**places // 1, 10**places)
        if below == value:
            yield value
            return
        yield from sorted((below, below + Fraction(1, 10**places)), key=lambda other: abs(other - value))
