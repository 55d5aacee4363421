"""Proposing the errors of readings, by linearising a branch's aims and running the simplex method.

This file is also copied into generated Python monitors, so it imports only the standard library.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

ROUNDS = 10
FIRST_ROOM, LEAST_ROOM = 2.0**-3, 2.0**-20
"""The share of each range that is kept clear, for what linearising and rounding leave out."""


def proposed_errors(
    aims: Callable[[Sequence[Any]], Sequence[Any]], widths: Sequence[Fraction | None], count: int
) -> Iterator[list[Fraction]]:
    """Errors between -1 and 1 that may bring each of `aims(errors)` between 0 and its width."""
    yield [Fraction(0)] * count
    errors, room = [0.0] * count, FIRST_ROOM
    try:
        for _ in range(ROUNDS):
            if (found := _linear_step(aims, widths, errors, room)) is not None:
                yield list(map(Fraction, errors := found))
            elif (room := room / 16) < LEAST_ROOM:
                break
    except (ArithmeticError, ValueError):
        pass
    # Exact arithmetic finds errors that lie on a boundary, or below a double's precision.
    exact: list[Fraction] | None = [Fraction(0)] * count
    for share in (Fraction(0), Fraction(1, 2**10)):
        if exact is not None and (exact := _linear_step(aims, widths, exact, share)) is not None:
            yield exact


def _linear_step(
    aims: Callable[[Sequence[Any]], Sequence[Any]],
    widths: Sequence[Fraction | None],
    at: list[Any],
    room: Any,
) -> list[Any] | None:
    count, half = len(at), (room + 1) / (room + 1) / 2
    ahead, behind = (
        [aims([*at[:j], at[j] + step, *at[j + 1 :]]) for j in range(count)] for step in (half, -half)
    )
    table, values, low, high = [], list(at), [room - 1] * count, [1 - room] * count
    for i, (value, width) in enumerate(zip(aims(at), widths, strict=True)):
        slopes = [ahead[j][i] - behind[j][i] for j in range(count)]
        if scale := sum(map(abs, slopes)):
            table.append([slope / scale for slope in slopes])
            values.append(value / scale)
            low.append(room if width is None else room * min(1, width / scale / 2))
            high.append(max(values[-1], 0) + 4 if width is None else width / scale - low[-1])
    return values[:count] if _simplex(table, values, low, high) else None


def _simplex(table: list[list[Any]], values: list[Any], low: list[Any], high: list[Any]) -> bool:
    """Moves the values within their bounds. The last ones are `table` times the first, plus a constant."""
    count = len(values) - len(table)
    free, basic = list(range(count)), list(range(count, len(values)))
    for _ in range(2 * len(values) + 1):
        needs = [min(max(values[b], low[b]), high[b]) - values[b] for b in basic]
        if not any(needs):
            return True
        i = max(range(len(basic)), key=lambda k: abs(needs[k]))
        row, need = table[i], needs[i]
        gains = [
            abs(a) * (high[f] - values[f] if (a > 0) == (need > 0) else values[f] - low[f])
            for a, f in zip(row, free, strict=True)
        ]
        if sum(gains) < abs(need):
            return False
        j = max(range(count), key=gains.__getitem__)
        pivot, leaving = row[j], basic[i]
        target = low[leaving] if need > 0 else high[leaving]
        values[free[j]] += need / pivot
        row[:] = [1 / pivot if k == j else -a / pivot for k, a in enumerate(row)]
        for other, b in zip(table, basic, strict=True):
            if other is not row:
                factor, other[j] = other[j], 0
                values[b] += factor * need / pivot
                other[:] = [a + factor * r for a, r in zip(other, row, strict=True)]
        values[leaving], free[j], basic[i] = target, leaving, free[j]
    return False
