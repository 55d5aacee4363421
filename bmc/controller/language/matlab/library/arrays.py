"""Building, measuring, rearranging and summing matrices."""

import cmath
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise

from bmc.controller.language.matlab.arithmetic import (
    adjoint,
    beside,
    elementwise,
    minus,
    over,
    plus,
    raised,
    stacked,
    times,
)
from bmc.controller.language.matlab.values import (
    EMPTY,
    ONE,
    ZERO,
    Cell,
    Function,
    Matrix,
    Number,
    Real,
    ScriptError,
    StateSpace,
    Struct,
    Transfer,
    Unsupported,
    Value,
    are_equal,
    as_int,
    as_matrix,
    as_number,
    as_text,
    as_vector,
    build,
    check_size,
    double,
    filled,
    from_rows,
    modulus,
    real,
    row,
    scalar,
    tidy,
    truth,
    whole,
)

Line = Sequence[Number]


def _dimensions(sizes: Sequence[Value]) -> tuple[int, int]:
    numbers = [max(0, whole(x)) for size in sizes for x in as_vector(size)] or [1]
    if len(numbers) > 2:
        raise Unsupported("this form of the call is not supported")
    return numbers[0], numbers[-1]


def _shape(value: Value) -> tuple[int, int]:
    if isinstance(value, Cell):
        return value.shape
    if isinstance(value, str):
        return min(1, len(value)), len(value)
    if isinstance(value, Transfer | Struct):
        return 1, 1
    return (value.d if isinstance(value, StateSpace) else as_matrix(value)).shape


def _size(value: Value, dimension: Value | None = None, *, count: int) -> Value | tuple[Value, ...]:
    shape = _shape(value)
    if dimension is not None:
        return scalar(1 if as_int(dimension) > 2 else shape[_dimension(dimension) - 1])
    return tuple(map(scalar, shape)) if count > 1 else row(map(Fraction, shape))


def _dimension(value: Value) -> int:
    if as_int(value) not in (1, 2):
        raise ScriptError("the dimension must be 1 or 2")
    return as_int(value)


def diagonal(value: Value, offset: Value | None = None) -> Matrix:
    matrix, k = as_matrix(value), 0 if offset is None else as_int(offset)
    if 1 in matrix.shape:
        n = len(matrix.data) + abs(k)
        return build(n, n, lambda i, j: matrix.data[min(i, j)] if j - i == k else ZERO)
    return row(line[i + k] for i, line in enumerate(matrix.rows) if 0 <= i + k < matrix.width).transposed()


def _blkdiag(*values: Value) -> Matrix:
    parts = [as_matrix(value) for value in values]
    height, top, columns = sum(part.height for part in parts), 0, []
    check_size(height, sum(part.width for part in parts))
    for part in parts:
        columns += [(ZERO,) * top + line + (ZERO,) * (height - top - part.height) for line in part.columns]
        top += part.height
    return from_rows(columns, height).transposed()


def _kron(left: Value, right: Value) -> Matrix:
    a, b = as_matrix(left).rows, as_matrix(right).rows
    (height, width), (rows, columns) = _shape(left), _shape(right)
    return build(
        height * rows,
        width * columns,
        lambda i, j: tidy(a[i // rows][j // columns] * b[i % rows][j % columns]),
    )


def _reshape(value: Value, *sizes: Value) -> Matrix:
    data = as_matrix(value).data
    if len(sizes) == 2 and EMPTY in sizes:
        known = max(1, as_int(sizes[1 - sizes.index(EMPTY)]))
        sizes = tuple(scalar(len(data) // known) if size == EMPTY else size for size in sizes)
    height, width = _dimensions(sizes)
    check_size(height, width)
    if height * width != len(data):
        raise ScriptError(f"{len(data)} elements do not fill {height}x{width}")
    return Matrix(height, width, data)


def _linspace(first: Value, last: Value, points: Value | None = None) -> Matrix:
    a, b, n = as_number(first), as_number(last), 100 if points is None else as_int(points)
    check_size(1, n)
    offsets = (over(times(Fraction(k), minus(b, a)), Fraction(n - 1)) for k in range(n - 1))
    return row([*(plus(a, offset) for offset in offsets), b][: max(0, n)])


def _logspace(first: Value, last: Value, points: Value | None = None) -> Matrix:
    if as_number(last) == math.pi:  # Then the points end at pi itself.
        last = scalar(math.log10(math.pi))
    return _linspace(first, last, points or scalar(50)).map(lambda x: raised(Fraction(10), x))


def _along(function: Callable[[Line], Iterable[Number]]) -> Callable[..., Matrix]:
    """Applies to each column, or to a matrix that is one row."""

    def apply(value: Value, dimension: Value | None = None) -> Matrix:
        matrix = row(()) if value == EMPTY else as_matrix(value)
        if dimension == "all":
            return row(function(matrix.data))
        if matrix.height == 1 if dimension is None else _dimension(dimension) == 2:
            return from_rows([list(function(line)) for line in matrix.rows])
        return from_rows([list(function(line)) for line in matrix.columns]).transposed()

    return apply


def _running(function: Callable[[Number, Number], Number], line: Iterable[Number]) -> list[Number]:
    return list(accumulate(line, lambda total, x: tidy(function(total, x))))


def _total(line: Iterable[Number]) -> Number:
    return _running(plus, (ZERO, *line))[-1]


def _order(line: Line) -> Callable[[Number], tuple[Real, Real]]:
    """Complex numbers go by modulus, then by angle. NaN comes last."""
    if any(isinstance(x, complex) for x in line):
        return lambda x: (modulus(x), cmath.phase(x))
    return lambda x: (x != x, real(double(x)))


def _extreme(choose: Callable[..., Number]) -> Function:
    def pick(line: Line) -> Number:
        return choose([x for x in line if x == x] or line, key=_order(line))

    def function(value: Value, other: Value = EMPTY, dimension: Value | None = None) -> tuple[Value, ...]:
        if other != EMPTY:
            return (elementwise(lambda x, y: pick((x, y)), as_matrix(value), as_matrix(other)),)
        places = _along(lambda line: [Fraction(list(map(id, line)).index(id(pick(line))) + 1)])
        return _along(lambda line: [pick(line)])(value, dimension), places(value, dimension)

    return function


def _sort(value: Value, direction: Value = "ascend") -> tuple[Value, ...]:
    if direction not in ("ascend", "descend"):
        raise ScriptError("the second argument must be 'ascend' or 'descend'")

    def places(line: Line) -> list[int]:
        key = _order(line)
        return sorted(range(len(line)), key=lambda k: key(line[k]), reverse=direction == "descend")

    ordered = _along(lambda line: [line[k] for k in places(line)])
    return ordered(value), _along(lambda line: [Fraction(k + 1) for k in places(line)])(value)


def _find(value: Value, most: Value | None = None, end: Value = "first") -> Matrix:
    places = [Fraction(k) for k, x in enumerate(as_matrix(value).data, 1) if x]
    if most is not None:
        places = places[-as_int(most) :] if end == "last" else places[: as_int(most)]
    found = row(places)
    return found if as_matrix(value).height == 1 else found.transposed()


def _quantifier(test: Callable[[Line], bool]) -> Function:
    apply = _along(lambda line: [Fraction(test(line))])
    return lambda value, dimension=None: replace(apply(value, dimension), logical=True)


def _triangle(keep: Callable[[int, int], bool]) -> Function:
    def function(value: Value, offset: Value | None = None) -> Matrix:
        rows, k = as_matrix(value).rows, 0 if offset is None else as_int(offset)
        return build(*_shape(value), lambda i, j: rows[i][j] if keep(j - i, k) else ZERO)

    return function


def _struct(*pairs: Value) -> Struct:
    if any(isinstance(value, Cell) and len(value.items) != 1 for value in pairs[1::2]):
        raise ScriptError("an array of structs is not supported")
    values = [value.items[0] if isinstance(value, Cell) else value for value in pairs[1::2]]
    return Struct(dict(zip(map(as_text, pairs[::2]), values, strict=True)))


def _getfield(value: Value, name: Value) -> Value:
    if not isinstance(value, Struct) or as_text(name) not in value.fields:
        raise ScriptError("there is no such field")
    return value.fields[as_text(name)]


def _cell(*sizes: Value) -> Cell:
    check_size(*(shape := _dimensions(sizes or (scalar(0),))))
    return Cell((EMPTY,) * math.prod(shape), max(1, shape[0]))


_flip = _along(reversed)

FUNCTIONS: dict[str, Function] = {
    "zeros": lambda *sizes: filled(*_dimensions(sizes), ZERO),
    "ones": lambda *sizes: filled(*_dimensions(sizes), ONE),
    "true": lambda *sizes: replace(filled(*_dimensions(sizes), ONE), logical=True),
    "false": lambda *sizes: replace(filled(*_dimensions(sizes), ZERO), logical=True),
    "cell": _cell,
    "getfield": _getfield,
    "eye": lambda *sizes: build(*_dimensions(sizes), lambda i, j: ONE if i == j else ZERO),
    "diag": diagonal,
    "blkdiag": _blkdiag,
    "kron": _kron,
    "repmat": lambda value, *sizes: _kron(filled(*_dimensions(sizes), ONE), value),
    "reshape": _reshape,
    "linspace": _linspace,
    "logspace": _logspace,
    "horzcat": lambda *parts: beside(list(map(as_matrix, parts))),
    "vertcat": lambda *parts: stacked(list(map(as_matrix, parts))),
    "transpose": lambda value: as_matrix(value).transposed(),
    "ctranspose": lambda value: adjoint(as_matrix(value)),
    "flip": _flip,
    "flipud": lambda value: _flip(value, scalar(1)),
    "fliplr": lambda value: _flip(value, scalar(2)),
    "triu": _triangle(operator.ge),
    "tril": _triangle(operator.le),
    "squeeze": as_matrix,
    "size": _size,
    "numel": lambda value: scalar(math.prod(_shape(value))),
    "length": lambda value: scalar(max(_shape(value)) if all(_shape(value)) else 0),
    "rows": lambda value: scalar(_shape(value)[0]),
    "columns": lambda value: scalar(_shape(value)[1]),
    "isempty": lambda value: truth(not all(_shape(value))),
    "isequal": lambda left, right: truth(are_equal(left, right)),
    "sum": _along(lambda line: [_total(line)]),
    "mean": _along(lambda line: [over(_total(line), Fraction(len(line)))]),
    "prod": _along(lambda line: _running(times, (ONE, *line))[-1:]),
    "cumsum": _along(lambda line: _running(plus, line)),
    "cumprod": _along(lambda line: _running(times, line)),
    "diff": lambda value: _along(lambda line: [minus(b, a) for a, b in pairwise(line)])(value),
    "dot": lambda a, b: scalar(
        _total(x.conjugate() * y for x, y in zip(as_vector(a), as_vector(b), strict=True))
    ),
    "max": _extreme(max),
    "min": _extreme(min),
    "sort": _sort,
    "find": _find,
    "nnz": lambda value: scalar(sum(map(bool, as_matrix(value).data))),
    "any": _quantifier(any),
    "all": _quantifier(all),
    "struct": _struct,
    "deal": lambda *values, count: values * count if len(values) == 1 else values,
}
