"""MATLAB's operators on matrices."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

from bmc.controller.language.matlab.values import (
    EMPTY,
    MAX_ELEMENTS,
    MAX_EXACT_BITS,
    ONE,
    ZERO,
    Matrix,
    Number,
    Real,
    ScriptError,
    Unsupported,
    as_int,
    as_square,
    check_size,
    double,
    from_array,
    from_rows,
    identity,
    modulus,
    real,
    tidy,
    to_array,
    tracked,
)

MAX_PRODUCTS = 2_000_000
_EPSILON = 2.0**-52


def check_products(count: int) -> None:
    if count > MAX_PRODUCTS:
        raise ScriptError(f"this takes more than the limit of {MAX_PRODUCTS:,} multiplications")


def quotient(x: Number, y: Number) -> Number:
    return x / y if y else x * math.inf


def raised(x: Number, y: Number) -> Number:
    if not x and not isinstance(y, complex) and y < 0:
        return math.inf
    if isinstance(x, Fraction) and isinstance(y, Fraction) and y.denominator == 1:
        short = abs(y) * (x.numerator.bit_length() + x.denominator.bit_length() - 2) <= MAX_EXACT_BITS
        return x**y.numerator if short else float(x) ** y.numerator
    result: Number = x**y
    return result


def _test(holds: Callable[[Number, Number], bool]) -> Callable[[Number, Number], Number]:
    return lambda x, y: ONE if holds(x, y) else ZERO


plus, minus, times, over = map(tracked, (operator.add, operator.sub, operator.mul, quotient))
_ARITHMETIC: Mapping[str, Callable[[Number, Number], Number]] = {
    "+": plus,
    "-": minus,
    ".*": times,
    "./": over,
    ".\\": lambda x, y: over(y, x),
    ".^": tracked(raised),
}
TESTS = {
    "==": _test(operator.eq),
    "~=": _test(operator.ne),
    "<": _test(lambda x, y: x.real < y.real),
    "<=": _test(lambda x, y: x.real <= y.real),
    ">": _test(lambda x, y: x.real > y.real),
    ">=": _test(lambda x, y: x.real >= y.real),
    "&": _test(lambda x, y: bool(x and y)),
    "|": _test(lambda x, y: bool(x or y)),
}


def combine(symbol: str, left: Matrix, right: Matrix) -> Matrix:
    if symbol in TESTS:
        result = elementwise(TESTS[symbol], left, right)
        return Matrix(result.height, result.width, result.data, logical=True)
    if symbol in _ARITHMETIC:
        return elementwise(_ARITHMETIC[symbol], left, right)
    scalars = {"*": (left, right), "/": (right,), "\\": (left,), "^": (left,) * (right.shape == (1, 1))}
    if any(side.shape == (1, 1) for side in scalars[symbol]):
        return elementwise(_ARITHMETIC[f".{symbol}"], left, right)
    return {"*": multiply, "/": divide, "\\": solve, "^": power}[symbol](left, right)


def elementwise(function: Callable[[Number, Number], Number], left: Matrix, right: Matrix) -> Matrix:
    """A single row or column is repeated to fit the other side."""
    if any(a != b and 1 not in (a, b) for a, b in zip(left.shape, right.shape, strict=True)):
        raise ScriptError(f"sizes {left.size} and {right.size} do not agree")
    height, width = (b if a == 1 else a for a, b in zip(left.shape, right.shape, strict=True))
    check_size(height, width)

    def stretched(matrix: Matrix) -> tuple[Number, ...]:
        data = (
            matrix.data if matrix.height == height else tuple(x for x in matrix.data for _ in range(height))
        )
        return data if matrix.width == width else data * width

    return Matrix(height, width, tuple(map(tidy, map(function, stretched(left), stretched(right)))))


def add(left: Matrix, right: Matrix) -> Matrix:
    return elementwise(operator.add, left, right)


def subtract(left: Matrix, right: Matrix) -> Matrix:
    return elementwise(operator.sub, left, right)


def negated(matrix: Matrix) -> Matrix:
    return matrix.map(lambda x: -x)


def scaled(matrix: Matrix, factor: Number) -> Matrix:
    return matrix.map(lambda x: x * factor)


def adjoint(matrix: Matrix) -> Matrix:
    if any(isinstance(x, complex) for x in matrix.data):
        matrix = matrix.map(lambda x: x.conjugate())
    return matrix.transposed()


def multiply(left: Matrix, right: Matrix) -> Matrix:
    if (1, 1) in (left.shape, right.shape):
        return elementwise(operator.mul, left, right)
    if left.width != right.height:
        raise ScriptError(f"a {left.size} matrix cannot be multiplied by a {right.size} matrix")
    check_size(left.height, right.width)
    check_products(left.height * left.width * right.width)
    rows = left.rows
    data = (sum(map(operator.mul, across, down), ZERO) for down in right.columns for across in rows)
    return Matrix(left.height, right.width, tuple(map(tidy, data)))


def divide(left: Matrix, right: Matrix) -> Matrix:
    if right.shape != (1, 1) and left.width != right.width:
        raise ScriptError(f"a {left.size} matrix cannot be divided by a {right.size} matrix; ./ may be meant")
    return solve(right.transposed(), left.transposed()).transposed()


def solve(left: Matrix, right: Matrix) -> Matrix:
    """`left \\ right` by Gauss-Jordan elimination with partial pivoting; least squares if `left` is tall."""
    if left.shape == (1, 1):
        return elementwise(quotient, right, left)
    if left.height != right.height:
        raise ScriptError(f"a {left.size} and a {right.size} matrix give no solution")
    if left.height != left.width:
        return multiply(_left_inverse(left), right)
    n = left.height
    check_products(n * n * (n + right.width))
    rows = [[*a, *b] for a, b in zip(left.rows, right.rows, strict=True)]
    for k in range(n):
        sizes = [modulus(entries[k]) for entries in rows[k:]]
        best = k + sizes.index(max(sizes))
        rows[k], rows[best] = rows[best], rows[k]
        if not (pivot := rows[k][k]):
            raise Unsupported("the matrix is singular")
        rows[k] = [tidy(x / pivot) for x in rows[k]]
        for i in range(n):
            if i != k and (factor := rows[i][k]):
                rows[i] = [tidy(x - factor * y) for x, y in zip(rows[i], rows[k], strict=True)]
    return from_rows([entries[n:] for entries in rows], right.width)


def _left_inverse(matrix: Matrix) -> Matrix:
    """Where many solutions fit equally well, MATLAB and Octave each choose their own."""
    import numpy as np

    try:
        if matrix.data and np.linalg.matrix_rank(array := to_array(matrix)) == matrix.width:
            return from_array(np.linalg.pinv(array))
    except ValueError as error:
        raise ScriptError(str(error)) from None
    raise Unsupported(f"this {matrix.size} matrix gives no single solution")


def inverse(matrix: Matrix) -> Matrix:
    return solve(as_square(matrix), identity(matrix.height))


def power(base: Matrix, exponent: Matrix) -> Matrix:
    if base.height != base.width or exponent.shape != (1, 1):
        raise Unsupported("^ takes a square matrix and a whole number; .^ may be meant")
    count = as_int(exponent)
    check_products(count.bit_length() * base.height**3)
    result, base = identity(base.height), base if count >= 0 else inverse(base)
    for bit in f"{abs(count):b}":
        result = multiply(result, result)
        if bit == "1":
            result = multiply(result, base)
    return result


def span_length(first: Number, step: Number, last: Number) -> int:
    """Of `first:step:last`. A last element that misses by a rounding error is kept."""
    steps: Real = (real(last) - real(first)) / real(step) if step else -1.0
    if isinstance(steps, float):
        steps *= 1 + 3 * _EPSILON
    count = math.floor(max(-1, min(steps, MAX_ELEMENTS))) + 1
    check_size(1, count)
    return count


def span_end(first: Number, step: Number, last: Number) -> Number:
    """Between whole numbers MATLAB forgives no rounding error: `1:0.3/0.1` ends at 2."""
    end = real(double(last))
    if math.isfinite(end) and not any(real(double(x)) % 1 for x in (first, step)):
        return Fraction(math.floor(end) if real(step) > 0 else math.ceil(end))
    return last


def beside(parts: Sequence[Matrix]) -> Matrix:
    parts = [part for part in parts if part.data] or [part for part in parts if part.shape != (0, 0)]
    if not parts:
        return EMPTY
    for part in parts:
        if part.height != parts[0].height:
            raise ScriptError(f"a {part.size} matrix cannot stand beside a {parts[0].size} matrix")
    width = sum(part.width for part in parts)
    check_size(parts[0].height, width)
    data = tuple(x for part in parts for x in part.data)
    return Matrix(parts[0].height, width, data, all(part.logical for part in parts))


def stacked(parts: Sequence[Matrix]) -> Matrix:
    widths = [part.width for part in parts if part.data]
    for index, width in enumerate(widths, 1):
        if width != widths[0]:
            raise ScriptError(f"row {index} has {width} columns, but row 1 has {widths[0]}")
    return beside([part.transposed() for part in parts]).transposed()


def blocks(*rows: Sequence[Matrix]) -> Matrix:
    return stacked([beside(parts) for parts in rows])
