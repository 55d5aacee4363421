"""The invariant zeros of a state-space system, by exact deflation of its system matrix.

An output that no input reaches directly ties the states together while it is held at zero. That removes one
state, whose equation becomes an output in its turn. The same is done to the inputs. What is left has an
invertible D, and its zeros are the eigenvalues of A - B D^-1 C. This is Emami-Naeini and Van Dooren's
reduction, with elimination in place of orthogonal transformations.
"""

from fractions import Fraction

from encoders.algebra.matrices import Rows, characteristic
from encoders.algebra.polynomials import cancelled

_Table = list[list[Fraction]]
"""[A B; C D]"""


def zero_dynamics(a: Rows, b: Rows, c: Rows, d: Rows) -> Rows | None:
    """A matrix whose eigenvalues are the finite zeros; None if the rank is deficient at every z."""
    if _has_no_zeros(a, b, c, d):
        return []
    table = [[*left, *right] for left, right in zip([*a, *c], [*b, *d], strict=True)]
    states, full_rank = len(a), min(len(d), len(d[0]))
    for _ in ("outputs", "inputs"):
        states = _deflate(table, states)
        if len(table) - states < full_rank:
            return None
        table = [list(column) for column in zip(*table, strict=True)]
    for k in range(states, len(table)):
        _eliminate(table, table[k], next(j for j in range(states, len(table)) if table[k][j]), skip=k)
    return [row[:states] for row in table[:states]]


def _has_no_zeros(a: Rows, b: Rows, c: Rows, d: Rows) -> bool:
    """A system that is not square seldom has any, and deflating it down to no states takes very long numbers.

    Each of its zeros is one of every square part, so two parts that share none are proof.
    """
    size = min(len(d), len(d[0]))
    if len(d) == len(d[0]):
        return False
    polynomials = []
    for part in (slice(size), slice(-size, None)):
        dynamics = zero_dynamics(a, [row[part] for row in b], c[part], [row[part] for row in d[part]])
        if dynamics is None:
            return False
        polynomials.append(characteristic(dynamics))
    return len(cancelled(*polynomials)[1]) == len(polynomials[1])


def _eliminate(table: _Table, row: list[Fraction], column: int, skip: int, start: int = 0) -> None:
    """Subtracts multiples of `row` to clear `column`."""
    for i in range(start, len(table)):
        if i != skip and (factor := table[i][column] / row[column]):
            table[i] = [x - factor * y if y else x for x, y in zip(table[i], row, strict=True)]


def _deflate(table: _Table, states: int) -> int:
    """Until D has full row rank. Returns how many states are left."""
    k = states
    while k < len(table):
        row = table[k]
        if (column := next((j for j in range(states, len(row)) if row[j]), None)) is not None:
            _eliminate(table, row, column, skip=k, start=k)
            k += 1
            continue
        if (column := next((j for j in range(states) if row[j]), None)) is None:
            del table[k]
            continue
        weighted = [(x, table[i]) for i, x in enumerate(row[:states]) if x]
        table[k] = [
            sum((x * above[j] for x, above in weighted), Fraction(0)) / row[column] for j in range(len(row))
        ]
        _eliminate(table, row, column, skip=column)
        del table[column]
        for remaining in table:
            del remaining[column]
        # The new output may lean on inputs that earlier outputs have settled, so all are redone.
        k = states = states - 1
    return states
