"""The rules that keep a comparison true along a flow, and the formulas worth trying them on.

The rules are differential induction, Darboux's inequality and the strict barrier.
"""

import itertools
from collections.abc import Iterator, Mapping

from encoders.hybrid.logic.formulas import (
    both,
    compare,
    defined,
    gap_relation,
    implies,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import Polynomial, expand, expand_gap, variable
from encoders.hybrid.logic.syntax import FALSE, TRUE, Compare, Formula, Name, Operator, Or
from encoders.hybrid.logic.terms import add, apply, multiply, replace, subtract
from encoders.hybrid.programs.flow import Flow

STRICT_BARRIER = 2
"""Its place among the `premises`."""

_ANTIDERIVATIVES: Mapping[str, Operator] = {"sin": "cos", "cos": "sin", "exp": "exp"}


def premises(flow: Flow, polynomial: Polynomial, strict: bool) -> Iterator[Formula]:
    """If one of these holds all along the flow, the polynomial stays above zero (or, not `strict`, at it)."""
    if (smooth := flow.smooth(polynomial)) == FALSE:
        return
    rate = flow.derivative(polynomial)
    # To leave an open set it must fall while inside; to leave a closed one it must fall while outside.
    yield both(smooth, implies(polynomial.compared(">" if strict else "<"), rate.compared(">=")))
    cofactor = rate.quotient(polynomial)
    # Gronwall's lemma needs a cofactor that stays bounded.
    bounded = defined(*(factor.term for factor in cofactor.hidden(flow.rates)))
    yield both(smooth, bounded, (rate - cofactor * polynomial).compared(">=")) if cofactor else FALSE
    yield strict_barrier(flow, polynomial)


def strict_barrier(flow: Flow, polynomial: Polynomial) -> Formula:
    """That it rises wherever it is zero."""
    rises = flow.derivative(polynomial).compared(">")
    return both(flow.smooth(polynomial), implies(polynomial.compared("="), rises))


def sides(flow: Flow, atom: Compare) -> Iterator[tuple[Polynomial, bool, Formula]]:
    """What must stay above zero for the comparison to stay true: each polynomial, whether strictly, and what
    may be assumed in showing so."""
    polynomial, strict = expand_gap(atom), gap_relation(atom) in (">", "!=")
    for side in (polynomial, -polynomial) if atom.relation in ("=", "!=") else (polynomial,):
        yield side, strict, flow.initially(side.compared(">")) if atom.relation == "!=" else TRUE


def given_in(flow: Flow, formula: Or, part: Formula) -> list[Formula]:
    """What may be assumed in showing that one part of a disjunction stays true if it starts so.

    A disjunct with nothing that moves keeps its truth, so the others need to stay true only if it is false.
    """
    fixed = [negation(other) for other in formula.parts if names(other).isdisjoint(flow.rates)]
    return [*fixed, flow.initially(part)]


def conserved(flow: Flow, start: Compare) -> Formula:
    """Turns a fact about the first state into one about every moment, if its gap has derivative zero."""
    now = {value.name: Name(symbol) for symbol, value in flow.origin.items() if isinstance(value, Name)}
    moving = expand_gap(start).replace(now)
    if not moving.mentions(flow.unsolved) or flow.smooth(moving) == FALSE or flow.derivative(moving):
        return TRUE
    return substitute(start, now)


def first_integrals(flow: Flow) -> Iterator[Formula]:
    """Equations f - k*g = constant, where f and g are unsolved variables, their squares, or functions whose
    derivatives the rates have."""
    basis = [variable(symbol) ** degree for degree in (1, 2) for symbol in flow.unsolved]
    functions = dict.fromkeys(f.term for rate in flow.rates.values() for f in rate.hidden(flow.rates))
    for function in functions:
        if (operator := _ANTIDERIVATIVES.get(function.operator)) is not None:
            basis.append(expand(apply(operator, *function.arguments)))
    rates = [flow.derivative(polynomial) for polynomial in basis]
    for (f, rate), (g, other) in itertools.combinations(zip(basis, rates, strict=True), 2):
        for first, first_rate, second, second_rate in ((f, rate, g, other), (g, other, f, rate)):
            ratio = first_rate.quotient(second_rate) if second_rate else Polynomial()
            if ratio and not ratio.mentions(flow.rates) and not first_rate - ratio * second_rate:
                quantity = (first - ratio * second).term()
                yield compare(quantity, "=", replace(quantity, flow.origin))
                break


def travel_bounds(flow: Flow) -> Iterator[Formula]:
    """Where x' = speed * direction and the speed is solved: x moves no further than the distance driven."""
    for symbol, direction in itertools.permutations(flow.unsolved, 2):
        offset, *speed = flow.rates[symbol].by_powers(direction)
        if not offset and len(speed) == 1 and not speed[0].mentions(flow.unsolved):
            if speed[0].hidden([flow.time]):
                continue
            distance, start = speed[0].integral(flow.time).term_in(flow.time), flow.origin[symbol]
            yield both(
                compare(Name(symbol), ">=", subtract(start, distance)),
                compare(Name(symbol), "<=", add(start, distance)),
            )


def trends(flow: Flow) -> Iterator[tuple[Formula, Formula]]:
    """That an unsolved variable only rises, or only falls; and that it is never faster than at the start.

    Together they enclose a lag, such as a room that warms up, closely enough to show that a sampled
    controller reacts in time.
    """
    for symbol in flow.unsolved:
        now, start = Name(symbol), flow.origin[symbol]
        tangent = add(start, multiply(flow.rates[symbol].replace(flow.origin).term(), Name(flow.time)))
        yield compare(now, ">=", start), compare(now, "<=", tangent)
        yield compare(now, "<=", start), compare(now, ">=", tangent)
