"""Enclosures of terms, against mpmath at far higher precision."""

import operator
import random
from fractions import Fraction

import mpmath
import pytest

from encoders.hybrid.logic.intervals import Interval, bounds, operate
from encoders.hybrid.logic.terms import Inexact

MEANINGS = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "neg": operator.neg,
    "abs": abs,
    "sin": mpmath.sin,
    "cos": mpmath.cos,
    "exp": mpmath.exp,
    "^": operator.pow,
    "pow": operator.pow,
}


def precise(value):
    return mpmath.mpf(value.numerator) / value.denominator


@pytest.mark.parametrize("name", MEANINGS)
def test_an_operation_encloses_its_value_at_every_point(name):
    chance, decided = random.Random(name), 0
    for _ in range(60):
        count = 1 if name in ("neg", "abs", "sin", "cos", "exp") else 2
        points = [Fraction(chance.randint(-300, 300), 97) for _ in range(count)]
        widths = [chance.choice([0, 0, Fraction(1, 3), 2]) for _ in range(2)]
        wide = [Interval.hull(x - widths[0], x + widths[1]) for x in points]
        if name in ("^", "pow"):
            points[1] = wide[1] = Fraction(chance.randint(2, 5)) ** (1 if name == "^" else -1)
        try:
            low, high = bounds(operate(name, *wide))
        except (Inexact, ZeroDivisionError):
            assert wide[name == "/"].low <= 0
            continue
        with mpmath.workprec(1000):
            assert precise(low) <= MEANINGS[name](*map(precise, points)) <= precise(high)
        assert any(widths) or high - low < Fraction(1, 10**60)
        decided += 1
    assert decided > 10
