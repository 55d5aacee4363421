"""Polynomials and linear algebra. What has no exact answer is computed in doubles, by numpy and scipy."""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import Any

from bmc.controller.language.matlab.arithmetic import add, check_products, multiply, scaled
from bmc.controller.language.matlab.systems import MAX_DENSE_ORDER, inverted
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Function,
    Matrix,
    Number,
    ScriptError,
    Value,
    as_matrix,
    as_real,
    as_square,
    as_text,
    as_vector,
    check_order,
    column,
    exact_rows,
    from_array,
    identity,
    modulus,
    row,
    scalar,
    tidy,
    to_array,
)
from encoders.algebra.matrices import characteristic
from encoders.algebra.polynomials import times, trimmed, value_at

_CONJUGATE_TOLERANCE = 1e-12


def from_roots(roots: Iterable[Number]) -> tuple[Number, ...]:
    """Real if the roots come in conjugate pairs."""
    polynomial: tuple[Number, ...] = (ONE,)
    for root in roots:
        check_order(len(polynomial))
        polynomial = tuple(map(tidy, times(polynomial, (ONE, -root))))
    largest = max(map(modulus, polynomial))
    if all(modulus(x.imag) <= _CONJUGATE_TOLERANCE * largest for x in polynomial):
        return tuple(x.real for x in polynomial)
    return polynomial


def roots_of(polynomial: Sequence[Number]) -> tuple[Number, ...]:
    import numpy as np

    check_order(len(polynomial) - 1)
    if len(short := trimmed(polynomial)) == 2:
        return (-short[1] / short[0],)
    return from_array(np.roots(to_array(row(polynomial))[0])).data


def _poly(value: Value) -> Matrix:
    matrix = as_matrix(value)
    if min(matrix.shape) <= 1:
        return row(from_roots(matrix.data))
    check_order(as_square(matrix).height, MAX_DENSE_ORDER)
    result = row(characteristic(exact_rows(matrix)))
    return result.map(complex) if any(isinstance(x, float) for x in matrix.data) else result


def _det(value: Value) -> Matrix:
    return scalar((-1) ** as_square(value).height * _poly(value).data[-1])


def _conv(left: Value, right: Value, part: Value = "full") -> Matrix:
    p, q = as_vector(left), as_vector(right)
    check_products(len(p) * len(q))
    if not p or not q:
        raise ScriptError("an argument is empty")
    full, middle = times(p, q), len(q) // 2
    parts = {"full": full, "same": full[middle : middle + len(p)], "valid": full[len(q) - 1 : len(p)]}
    if as_text(part) not in parts:
        raise ScriptError("the part is 'full', 'same' or 'valid'")
    result, leader = row(parts[as_text(part)]), left if len(p) > len(q) or part != "full" else right
    return result.transposed() if as_matrix(leader).height > 1 else result


def _deconv(dividend: Value, divisor: Value) -> tuple[Value, ...]:
    rest, q, result = list(as_vector(dividend)), as_vector(divisor), []
    check_products(len(rest) * len(q))
    if not q or not q[0]:
        raise ScriptError("the divisor must not start with zero")
    for k in range(len(rest) - len(q) + 1):
        result.append(tidy(rest[k] / q[0]))
        rest[k : k + len(q)] = [
            ZERO,
            *(tidy(x - result[-1] * y) for x, y in zip(rest[k + 1 :], q[1:], strict=False)),
        ]
    return row(result or [ZERO]), row(rest)


def _polyval(polynomial: Value, points: Value) -> Matrix:
    p = as_vector(polynomial) or (ZERO,)
    check_order(len(p) - 1)
    check_products(len(p) * len(as_matrix(points).data))
    return as_matrix(points).map(lambda x: value_at(p, x))


def _polyvalm(polynomial: Value, value: Value) -> Matrix:
    matrix = as_square(value)
    check_products(len(as_vector(polynomial)) * matrix.height**3)
    result = scaled(one := identity(matrix.height), ZERO)
    for coefficient in as_vector(polynomial):
        result = add(multiply(result, matrix), scaled(one, coefficient))
    return result


def _polyder(polynomial: Value, *, first_release: bool) -> Matrix:
    p = as_vector(polynomial) if first_release else trimmed(as_vector(polynomial) or (ZERO,))
    return row([x * (len(p) - k) for k, x in enumerate(p[:-1], 1)] or [ZERO])


def eigen(value: Value) -> tuple[Matrix, Matrix]:
    """The eigenvalues as a column, and the eigenvectors."""
    import numpy as np

    array = to_array(as_square(value))
    found, vectors = np.linalg.eigh(array) if np.array_equal(array, array.conj().T) else np.linalg.eig(array)
    return from_array(found).transposed(), from_array(vectors)


def _norm(value: Value, order: Value | None = None) -> Matrix:
    import numpy as np

    array = to_array(value)
    named: dict[Value | None, Any] = {None: 2, "fro": None, "inf": math.inf, "Inf": math.inf}
    kind = named[order] if order in list(named) else float(as_real(order or ""))
    return from_array(np.array(np.linalg.norm(array.ravel() if 1 in array.shape else array, kind)))


def _rank(value: Value) -> Matrix:
    import numpy as np

    return scalar(int(np.linalg.matrix_rank(to_array(value))))


def _pinv(value: Value) -> Matrix:
    import numpy as np

    return from_array(np.linalg.pinv(array := to_array(value), max(array.shape) * 2.0**-52))


def _from_scipy(name: str) -> Function:
    def function(value: Value) -> Matrix:
        from scipy import linalg

        return from_array(getattr(linalg, name)(to_array(as_square(value))))

    return function


def expm(value: Value) -> Matrix:
    """Exact where the series ends, as for a chain of integrators, whose poles must stay exactly at 1."""
    matrix = as_square(value)
    if matrix.height <= 16 and not any(x for j, line in enumerate(matrix.columns) for x in line[j:]):
        result = term = identity(matrix.height)
        for k in range(1, matrix.height):
            term = scaled(multiply(term, matrix), ONE / k)
            result = add(result, term)
        return result
    from scipy import linalg

    result = from_array(linalg.expm(to_array(matrix)))
    if not all(map(cmath.isfinite, result.data)):
        raise OverflowError("the matrix exponential is too large")
    return result


FUNCTIONS: dict[str, Function] = {
    "conv": _conv,
    "deconv": _deconv,
    "poly": _poly,
    "roots": lambda polynomial: column(roots_of(as_vector(polynomial))),
    "polyval": _polyval,
    "polyvalm": _polyvalm,
    "polyder": _polyder,
    "inv": inverted,
    "pinv": _pinv,
    "det": _det,
    "trace": lambda value: scalar(sum(as_square(value).data[:: as_square(value).height + 1], ZERO)),
    "rank": _rank,
    "norm": _norm,
    "expm": expm,
    "logm": _from_scipy("logm"),
    "sqrtm": _from_scipy("sqrtm"),
    "chol": _from_scipy("cholesky"),
}
