"""Prove a whole family of polynomials stable by zero exclusion, in exact integers.

Roots move continuously, so if one member is stable and none has a root on the unit circle, all are stable.
z = (1 + s)/(1 - s) turns the circle into s = jw, where a member's value is R(x) + jw I(x) with x = w^2. At
each x the family's points (R, I) lie in a zonotope. The axis of x is halved until, on each piece, one line
parts the origin from the zonotopes of all the Bernstein control points. The test is exact for a family that
is affine in its unknowns. Products of unknowns are only bounded, so the caller may have to split the box.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from math import comb, lcm

from encoders.algebra.matrices import integral
from encoders.algebra.multiaffine import Multiaffine
from encoders.algebra.polynomials import substituted, times

Point = tuple[int, int]
Curve = list[Point]
"""Control points."""

_MAX_DEPTH = 160


def crossing(
    polynomial: Sequence[Multiaffine], unknowns: int, pause: Callable[[], None]
) -> list[Fraction] | None:
    """None if no member, with each unknown in [-1, 1], has a root on the circle; else values to suspect."""
    masks = [0, *(1 << k for k in range(unknowns))]
    masks += {mask for coefficient in polynomial for mask in coefficient.terms}.difference(masks)
    rows, _ = integral([[entry.terms.get(mask, Fraction(0)) for entry in polynomial] for mask in masks])
    rising = [substituted(row, (1, 1), (-1, 1))[::-1] for row in rows]
    centre, linear, products = rising[0], rising[1 : unknowns + 1], rising[unknowns + 1 :]
    slack = [sum(abs(row[k]) for row in products) for k in range(len(centre))]
    for end in (0, -1):  # z = 1 and z = -1
        if abs(centre[end]) <= slack[end] + sum(abs(row[end]) for row in linear):
            return [Fraction(-_sign(centre[end] * row[end])) for row in linear]
    curves = [_curve(_alternating(row[::2]), _alternating(row[1::2])) for row in (centre, *linear)]
    if products:
        curves += [_curve(slack[::2], [0] * len(slack[1::2])), _curve([0] * len(slack[::2]), slack[1::2])]
    pending = [(curves, 0)]
    while pending:
        pause()
        curves, depth = pending.pop()
        halves = [_halves(curve) for curve in curves]
        middle = [[right[0]] for _, right in halves]
        directions = [d for d in _directions([point for (point,) in middle]) if _parts(d, middle)]
        if not directions or depth > _MAX_DEPTH:
            return _nearest_zero([point for (point,) in middle])[:unknowns]
        if not any(_parts(direction, curves) for direction in directions):
            pending += [([pair[side] for pair in halves], depth + 1) for side in (0, 1)]
    return None


def _sign(x: int) -> int:
    return (x > 0) - (x < 0)


def _alternating(coefficients: Sequence[int]) -> list[int]:
    return [-x if k % 2 else x for k, x in enumerate(coefficients)]


def _curve(real: Sequence[int], imaginary: Sequence[int]) -> Curve:
    """With x = t/(1 - t), rising powers of x are Bernstein coefficients in t, but for their binomials."""
    if len(imaginary) < len(real):
        imaginary = times(imaginary, (1, 1))
    n = len(real) - 1
    scale = lcm(*(comb(n, k) for k in range(n + 1)))
    return [(real[k] * scale // comb(n, k), imaginary[k] * scale // comb(n, k)) for k in range(n + 1)]


def _halves(curve: Curve) -> tuple[Curve, Curve]:
    """De Casteljau's algorithm. Both halves come out 2^degree times too large, which keeps them whole."""
    left, right = [], []
    for shift in reversed(range(len(curve))):
        left.append((curve[0][0] << shift, curve[0][1] << shift))
        right.append((curve[-1][0] << shift, curve[-1][1] << shift))
        curve = [(a[0] + b[0], a[1] + b[1]) for a, b in pairwise(curve)]
    return left, right[::-1]


def _directions(points: Sequence[Point]) -> Iterator[Point]:
    """If the origin is outside the zonotope, one of these parts them. Each points towards the centre."""
    (cx, cy), *generators = points
    for x, y in {(1, 0), (0, 1), *points, *((-y, x) for x, y in generators)}:
        if side := _sign(x * cx + y * cy):
            yield side * x, side * y


def _parts(direction: Point, curves: Sequence[Curve]) -> bool:
    dx, dy = direction
    return all(
        dx * cx + dy * cy > sum(abs(dx * x + dy * y) for x, y in generators)
        for (cx, cy), *generators in zip(*curves, strict=True)
    )


def _nearest_zero(points: Sequence[Point]) -> list[Fraction]:
    """The unknowns at the edge of the zonotope that lies behind the origin, as seen from the centre."""
    (cx, cy), *generators = points

    def reach(direction: Point) -> Fraction:
        dx, dy = direction
        return Fraction(sum(abs(dx * x + dy * y) for x, y in generators), dx * cx + dy * cy)

    dx, dy = min(_directions(points), key=reach, default=(0, 0))
    values = [Fraction(-_sign(dx * x + dy * y)) for x, y in generators]
    # The generators along that edge make up what is left across the direction.
    across = [dx * y - dy * x for x, y in generators]
    free = sum(abs(size) for size, value in zip(across, values, strict=True) if not value)
    if not free:
        return values
    left = (dx * cy - dy * cx) * reach((dx, dy)) + sum(
        v * size for v, size in zip(values, across, strict=True)
    )
    share = max(Fraction(-1), min(Fraction(1), -left / free)).limit_denominator(2**20)
    return [value or share * _sign(size) for value, size in zip(values, across, strict=True)]
