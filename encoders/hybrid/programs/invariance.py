"""The rules that keep a comparison true along a flow, and the formulas worth trying them on.

The rules are differential induction, Darboux's inequality and the strict barrier.
"""

import itertools
from collections.abc import Iterator

from encoders.hybrid.logic.formulas import both, compare, implies
from encoders.hybrid.logic.polynomial import Polynomial, variable
from encoders.hybrid.logic.syntax import Formula, Name
from encoders.hybrid.logic.terms import add, multiply, replace, subtract
from encoders.hybrid.programs.flow import Flow


def premises(flow: Flow, polynomial: Polynomial, strict: bool) -> Iterator[Formula]:
    """If one of these holds all along the flow, the polynomial stays above zero (or, not `strict`, at it)."""
    if polynomial.hidden(flow.rates):
        return
    rate = flow.derivative(polynomial)
    # To leave an open set it must fall while inside; to leave a closed one it must fall while outside.
    yield implies(polynomial.compared(">" if strict else "<"), rate.compared(">="))
    cofactor = rate.quotient(polynomial)
    # Gronwall's lemma needs a cofactor that stays bounded.
    if cofactor and all("/" not in factor for factor in cofactor.hidden(flow.rates)):
        yield (rate - cofactor * polynomial).compared(">=")
    yield implies(polynomial.compared("="), rate.compared(">"))


def first_integrals(flow: Flow) -> Iterator[Formula]:
    """Equations f - k*g = constant, where f and g are unsolved variables or their squares."""
    basis = [variable(symbol) ** degree for degree in (1, 2) for symbol in flow.unsolved]
    rates = [flow.derivative(polynomial) for polynomial in basis]
    for (f, rate), (g, other) in itertools.combinations(zip(basis, rates, strict=True), 2):
        for first, first_rate, second, second_rate in ((f, rate, g, other), (g, other, f, rate)):
            ratio = first_rate.quotient(second_rate) if second_rate else Polynomial()
            if ratio and not ratio.mentions(flow.rates) and not first_rate - ratio * second_rate:
                conserved = (first - ratio * second).term()
                yield compare(conserved, "=", replace(conserved, flow.origin))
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
