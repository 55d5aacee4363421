"""Where on the unit circle some cosine sums are all negative, by subdivision.

On an interval a polynomial lies between its least and its greatest Bernstein coefficient, so an interval is
cleared once they have one sign. That is exact. A long filter is first tried in floating point, on Taylor
polynomials whose error is bounded.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from bmc.engines.budget import Budget
from encoders.algebra.circle import Negative
from encoders.algebra.polynomials import substituted
from encoders.controller.frequency import Requirement, cosine_of, share_of

_MOST_HALVINGS = 100
_LEAST_FOR_TAYLOR, _MOST_EXACT = 24, 256
"""Degrees."""
_ORDER = 16
_MOST_CELLS = 2**18
_ROUNDING = 2.0**-43
"""Bounds the error of the FFT, of the series' remainder and of evaluation, as a share of the sum of the
coefficients' sizes. It is 1,000 units of round-off, where the FFT's own bound is some 7 for each doubling."""


def suspects(requirement: Requirement, level: float, budget: Budget) -> Iterator[Fraction]:
    """Cosines to look at. If there is none, the quantity is nowhere in the band beyond the level."""
    for conditions in requirement.quantity.failures(level):
        yield from _where(conditions, *requirement.cosines, budget.check)


def _where(
    conditions: Sequence[Negative], low: Fraction, high: Fraction, check: Callable[[], None]
) -> Iterator[Fraction]:
    """Cosines at which the conditions hold or could not be ruled out. If there is none, they hold nowhere."""
    if any(condition.strict and not any(condition.values) for condition in conditions):
        return
    if len(conditions) == 1 and conditions[0].degree >= _LEAST_FOR_TAYLOR:
        if (worst := _by_taylor(conditions[0], share_of(high), share_of(low))) is None:
            return
        share, is_negative = worst
        if is_negative or conditions[0].degree > _MOST_EXACT:
            yield max(low, min(high, cosine_of(share)))
            return
    yield from _by_bernstein(conditions, low, high, check)


def _by_bernstein(
    conditions: Sequence[Negative], low: Fraction, high: Fraction, check: Callable[[], None]
) -> Iterator[Fraction]:
    def meets(condition: Negative, value: int) -> bool:
        return value < 0 if condition.strict else value <= 0

    cells = deque([(low, high, 0, [_bernstein(condition, low, high) for condition in conditions])])
    while cells:
        check()
        left, right, depth, rows = cells.popleft()
        pairs = list(zip(conditions, rows, strict=True))
        if not all(meets(condition, min(row)) for condition, row in pairs):
            continue
        ends = [x for x, end in ((left, 0), (right, -1)) if all(meets(c, row[end]) for c, row in pairs)]
        middle = (left + right) / 2
        if ends or depth == _MOST_HALVINGS:
            yield from ends or [middle]
            continue
        lower, upper = zip(*map(_halves, rows), strict=True)
        cells += [(left, middle, depth + 1, list(lower)), (middle, right, depth + 1, list(upper))]


def _bernstein(condition: Negative, low: Fraction, high: Fraction) -> list[int]:
    """Up to a positive factor."""
    scale, degree = math.lcm(low.denominator, high.denominator), condition.degree
    weighted = substituted(condition.in_powers(), (int(low * scale), int(high * scale)), (scale, scale))
    return [value * math.factorial(k) * math.factorial(degree - k) for k, value in enumerate(weighted)]


def _halves(row: list[int]) -> tuple[list[int], list[int]]:
    """De Casteljau's algorithm, with each half scaled by 2^degree."""
    lower, upper = [], []
    while row:
        lower.append(row[0] << len(row) - 1)
        upper.append(row[-1] << len(row) - 1)
        row = [a + b for a, b in pairwise(row)]
    return lower, upper[::-1]


def _by_taylor(condition: Negative, low: float, high: float) -> tuple[float, bool] | None:
    """None if the sum is surely positive between these shares of the sample rate.

    Otherwise the worst share seen, and whether the sum is surely negative there.
    """
    cosines = condition.values[condition.degree :]
    size = max(map(abs, cosines))
    weights = np.array([value / size for value in cosines]) * ([1] + [2] * condition.degree)
    # Cell i has the angles 2 pi (i + t) / count for t from -1/2 to 1/2, so no term turns by more than pi / 8.
    count = 8 << condition.degree.bit_length()
    turns = -2j * np.pi * np.arange(len(weights)) / count
    terms = [(np.fft.rfft(weights * abs(turns) ** m, count) * (-1j) ** m).real for m in range(_ORDER)]
    series = np.array([term / math.factorial(m) for m, term in enumerate(terms)])
    bend = np.array([m * (m - 1) * 0.5 ** (m - 2) for m in range(_ORDER)]) @ np.abs(series)
    slack = _ROUNDING * np.abs(weights).sum()
    start, stop = low * count * (1 - 2**-50), high * count * (1 + 2**-50)
    cells: Any = np.arange(round(start), min(round(stop), count // 2) + 1)
    ends = np.array([np.maximum(start - cells, -0.5), np.minimum(stop - cells, 0.5)])
    while len(cells):
        values = np.polynomial.polynomial.polyval(ends, series[:, cells], tensor=False)
        end, worst = np.unravel_index(values.argmin(), values.shape)
        is_negative = bool(values[end, worst] < -slack)
        if is_negative or len(cells) > _MOST_CELLS or (ends[1] - ends[0]).max() < 2**-30:
            return max(0.0, min(0.5, float(cells[worst] + ends[end, worst]) / count)), is_negative
        unclear = values.min(axis=0) - bend[cells] * (ends[1] - ends[0]) ** 2 / 8 <= slack
        (left, right), cells = ends[:, unclear], np.tile(cells[unclear], 2)
        middle = (left + right) / 2
        ends = np.array([np.concatenate([left, middle]), np.concatenate([middle, right])])
    return None
