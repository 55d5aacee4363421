"""The rank of [B, AB, A^2 B, ...], by fraction-free elimination. Always exact."""

from collections import deque
from collections.abc import Sequence
from fractions import Fraction

from encoders.algebra.matrices import Rows, dot, integral, transposed
from encoders.algebra.polynomials import PRIME, primitive

Echelon = list[tuple[int, list[int]]]
"""Vectors with the place of their pivot. Each is zero at the pivots of those before it."""


def unreached(a: Rows, b: Rows) -> tuple[int, tuple[int, ...] | None]:
    """The rank and, unless it is full, a w that is not zero with w A^k B = 0 for every k."""
    n = len(a)
    # A rank can only fall modulo a prime, so a full one there is proof, and needs no long numbers.
    if len(_echelon(a, b, PRIME)) == n or len(basis := _echelon(a, b, None)) == n:
        return n, None
    free = min(set(range(n)) - {pivot for pivot, _ in basis})
    # By Cramer's rule, the last pivot clears every denominator.
    w = [0] * n
    w[free] = basis[-1][1][basis[-1][0]] if basis else 1
    for pivot, vector in reversed(basis):
        w[pivot] = -dot(vector, w) // vector[pivot]
    return len(basis), primitive(w)


def is_unreached(a: Rows, b: Rows, direction: Sequence[Fraction | int]) -> bool:
    """Checks a direction that `unreached` gave, by multiplication alone."""
    if len(direction) != len(a) or not any(direction):
        return False
    w: Sequence[int] = primitive(direction)
    a_columns, b_columns = (transposed(integral(matrix)[0]) for matrix in (a, b))
    for _ in a:
        if any(dot(w, column) for column in b_columns):
            return False
        w = [dot(w, column) for column in a_columns]
    return True


def _echelon(a: Rows, b: Rows, modulus: int | None) -> Echelon:
    rows, basis = integral(a)[0], Echelon()
    pending: deque[Sequence[int]] = deque(transposed(integral(b)[0]))
    while pending and len(basis) < len(rows):
        original = pending.popleft()
        vector = [x % modulus for x in original] if modulus else list(original)
        following, previous = [dot(row, vector) for row in rows], 1
        for pivot, known in basis:
            crossed = (known[pivot] * x - vector[pivot] * y for x, y in zip(vector, known, strict=True))
            vector = [x % modulus for x in crossed] if modulus else [x // previous for x in crossed]
            previous = known[pivot]
        if any(vector):
            basis.append((next(k for k, x in enumerate(vector) if x), vector))
            pending.append(following if modulus else primitive(following))
    return basis
