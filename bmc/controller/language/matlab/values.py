"""What a script's variables hold.

A number stays an exact rational for as long as only + - * / and whole powers touch it. Anything else, such as
`sqrt` or `pi`, gives a double, as it would in MATLAB. Rounding and comparing go by the double that MATLAB
would hold, so that the script takes the same turns: `ceil(0.14/0.02)` is 8.
"""

import cmath
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

Number = Fraction | float | complex
Real = Fraction | float

ZERO, ONE = Fraction(0), Fraction(1)
MAX_ELEMENTS = 1_000_000
MAX_EXACT_BITS = 4096
MAX_ORDER = 512


class ScriptError(Exception):
    """A fault in one operation. The evaluator adds its position."""


class Unsupported(ScriptError):
    """MATLAB may have a result for this, but there is none here. The result is `Unknown`."""


class Stopped(ScriptError):
    """The script calls `error`, or fails an `assert`."""


class Needed(Exception):
    """What was deferred at this offset is needed after all, so the script must be followed again."""


class Drifted(Fraction):
    """An exact value from which the same calculation in doubles has drifted, to `double`."""

    __slots__ = ("double",)
    double: float

    def __float__(self) -> float:
        return self.double


@dataclass(frozen=True)
class Matrix:
    height: int
    width: int
    data: tuple[Number, ...]
    """Column by column, the order in which MATLAB counts elements."""
    logical: bool = False
    """Selects elements when used as an index."""
    analog: bool = field(default=False, compare=False)
    """Came out of a continuous-time system or filter, and has at most been scaled or rearranged since."""
    gain: Number | None = field(default=None, compare=False)
    """For second-order sections, the gain that `[sos, g] = ...` returned apart from them."""
    peak: float | None = field(default=None, compare=False)
    """For the taps of a designed FIR filter, the largest of them before any scaling."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> str:
        return f"{self.height}x{self.width}"

    @property
    def rows(self) -> list[tuple[Number, ...]]:
        return [self.data[i :: self.height] for i in range(self.height)]

    @property
    def columns(self) -> list[tuple[Number, ...]]:
        return [self.data[j * self.height : (j + 1) * self.height] for j in range(self.width)]

    def transposed(self) -> "Matrix":
        data = tuple(x for row in self.rows for x in row)
        return Matrix(self.width, self.height, data, self.logical, self.analog, peak=self.peak)

    def map(self, function: Callable[[Number], Number]) -> "Matrix":
        return Matrix(self.height, self.width, tuple(tidy(function(x)) for x in self.data))


@dataclass(frozen=True)
class Transfer:
    """One input and one output. Coefficients are in falling powers of s or z, with no leading zeros."""

    num: tuple[Number, ...]
    den: tuple[Number, ...]
    ts: Real
    """0 in continuous time, and -1 in discrete time with no stated period."""
    positive: bool = field(default=False, compare=False)
    """Is a regulator from `reg` or `lqgreg`, and so is meant for a loop with positive feedback."""
    is_pid: bool = field(default=False, compare=False)
    gains: tuple[Real, ...] = field(default=(), compare=False)
    """From `pid`: Kp, Ki, Kd, Tf, and the share of the present sample in its two integrators."""


@dataclass(frozen=True)
class StateSpace:
    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    ts: Real
    positive: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Cell:
    items: tuple["Value", ...]
    """Column by column."""
    height: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return (self.height, len(self.items) // self.height) if self.items else (0, 0)


@dataclass(frozen=True)
class Struct:
    fields: Mapping[str, "Value"]


@dataclass(frozen=True)
class Closure:
    call: Callable[[Sequence["Value"]], "Value"]
    matrices: tuple[Any, ...] = ()
    """The origins of the square matrices that it reads."""


@dataclass(frozen=True)
class Unknown:
    """A result that is not computed, as of `step`. It is an error only if the checked system needs it."""

    reason: str
    at: int | None
    deferred: bool = False
    """It can be computed, and is if it turns out to be needed."""
    system: bool = False
    """It may be a discrete system, so no other is the only one."""
    variable: str = ""
    """The first variable that held it, which `--set` could give instead."""


System = Transfer | StateSpace
Value = Matrix | str | System | Cell | Struct | Closure | Unknown
Function = Callable[..., Value | tuple[Value, ...]]

EMPTY = Matrix(0, 0, ())


def tidy(x: Number) -> Number:
    """A rational that has grown too long becomes a double, so that a loop cannot square it for ever."""
    if isinstance(x, Fraction):
        return float(x) if x.numerator.bit_length() + x.denominator.bit_length() > MAX_EXACT_BITS else x
    return x.real if isinstance(x, complex) and not x.imag else x


def double(x: Number) -> Number:
    """What MATLAB would hold. A whole number that a double holds exactly stays a rational."""
    if not isinstance(x, Fraction) or (
        type(x) is Fraction and x.denominator == 1 and abs(x.numerator) < 2**53
    ):
        return x
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def tracked(operation: Callable[[Number, Number], Number]) -> Callable[[Number, Number], Number]:
    """The operation, which also notes where doubles would give another result than exact arithmetic."""

    def apply(x: Number, y: Number) -> Number:
        result = operation(x, y)
        if not isinstance(result, Fraction):
            return result
        try:
            rounded = operation(float(real(x)), float(real(y)))
            if not isinstance(rounded, float) or not math.isfinite(rounded) or rounded == float(result):
                return result
        except OverflowError:
            return result
        drifted = Drifted(result)
        drifted.double = rounded
        return drifted

    return apply


def modulus(x: Number) -> Real:
    if isinstance(x, Drifted):
        size = Drifted(abs(x))
        size.double = abs(x.double)
        return size
    return abs(x) if isinstance(x, complex) else -x if x < 0 else x


def first_unknown(values: Iterable[Value]) -> Unknown | None:
    """One that cannot be computed comes first, since computing the others would not help."""
    return min((x for x in values if isinstance(x, Unknown)), key=lambda x: x.deferred, default=None)


def exact(x: Number) -> Fraction:
    """A double is read as its binary value or its shortest decimal, whichever is the simpler fraction."""
    if isinstance(x, Fraction):
        return Fraction(x) if isinstance(x, Drifted) else x
    if isinstance(x, complex) or not cmath.isfinite(x):
        raise ScriptError(f"must be real and finite, but holds {x:.6g}")
    return min(Fraction(x), Fraction(repr(x)), key=lambda candidate: candidate.denominator)


def exact_rows(value: Value) -> tuple[tuple[Fraction, ...], ...]:
    return tuple(tuple(map(exact, entries)) for entries in as_matrix(value).rows)


def exact_vector(value: Value) -> tuple[Fraction, ...]:
    return tuple(map(exact, as_vector(value)))


def exact_number(value: Value) -> Fraction:
    return exact(as_number(value))


def check_size(height: int, width: int) -> None:
    if max(height * width, height, width) > MAX_ELEMENTS:
        raise ScriptError(f"a matrix may have at most {MAX_ELEMENTS:,} elements")


def check_order(order: int, most: int = MAX_ORDER) -> None:
    if order > most:
        raise ScriptError(f"an order of {order} is above the limit of {most}")


def scalar(x: Number | int) -> Matrix:
    return Matrix(1, 1, (Fraction(x) if isinstance(x, int) else tidy(x),))


def truth(holds: bool) -> Matrix:
    return Matrix(1, 1, (ONE if holds else ZERO,), logical=True)


def row(numbers: Iterable[Number]) -> Matrix:
    data = tuple(map(tidy, numbers))
    return Matrix(1, len(data), data)


def column(numbers: Iterable[Number]) -> Matrix:
    return row(numbers).transposed()


def from_rows(rows: Sequence[Sequence[Number]], width: int = 0) -> Matrix:
    """`width` is that of a matrix with no rows."""
    data = tuple(tidy(x) for entries in zip(*rows, strict=True) for x in entries)
    return Matrix(len(rows), len(rows[0]) if rows else width, data)


def build(height: int, width: int, entry: Callable[[int, int], Number]) -> Matrix:
    check_size(height, width)
    return Matrix(height, width, tuple(entry(i, j) for j in range(width) for i in range(height)))


def filled(height: int, width: int, x: Number = ZERO) -> Matrix:
    check_size(height, width)
    return Matrix(height, width, (x,) * (height * width))


def identity(n: int) -> Matrix:
    return build(n, n, lambda i, j: ONE if i == j else ZERO)


def describe(value: Value) -> str:
    if isinstance(value, Matrix):
        return "a number" if value.shape == (1, 1) else f"a {value.size} matrix"
    if isinstance(value, str):
        return f"the text {value[:40]!r}"
    names = {Cell: "a cell array", Struct: "a struct", Closure: "a function", Unknown: "an unknown result"}
    return names.get(type(value), "a system")


def is_discrete(value: Value) -> bool:
    """Or may be."""
    return value.system if isinstance(value, Unknown) else isinstance(value, System) and value.ts != 0


def are_equal(left: Value, right: Value) -> bool:
    if isinstance(left, str) or isinstance(right, str):
        return left == right
    first, second = as_matrix(left), as_matrix(right)
    return first.shape == second.shape and all(x == y for x, y in zip(first.data, second.data, strict=True))


def as_matrix(value: Value) -> Matrix:
    if not isinstance(value, Matrix):
        raise Unsupported(f"expected numbers, not {describe(value)}")
    return value


def as_square(value: Value) -> Matrix:
    matrix = as_matrix(value)
    if matrix.height != matrix.width:
        raise ScriptError(f"expected a square matrix, not {describe(value)}")
    return matrix


def as_vector(value: Value) -> tuple[Number, ...]:
    if min(as_matrix(value).shape) > 1:
        raise ScriptError(f"expected a row or a column, not {describe(value)}")
    return as_matrix(value).data


def as_number(value: Value) -> Number:
    if as_matrix(value).shape != (1, 1):
        raise ScriptError(f"expected one number, not {describe(value)}")
    return as_matrix(value).data[0]


def real(x: Number) -> Real:
    if isinstance(x, complex):
        raise ScriptError(f"expected a real number, not {x:.6g}")
    return x


def whole(x: Number) -> int:
    if (value := exact(x)).denominator != 1:
        raise ScriptError(f"expected a whole number, not {float(value):g}")
    return value.numerator


def as_real(value: Value) -> Real:
    return real(as_number(value))


def as_int(value: Value) -> int:
    return whole(as_number(value))


def as_text(value: Value) -> str:
    if not isinstance(value, str):
        raise ScriptError(f"expected a text in quotes, not {describe(value)}")
    return value


def in_doubles(value: Value) -> Value:
    return replace(value, data=tuple(map(double, value.data))) if isinstance(value, Matrix) else value


def to_array(value: Value) -> Any:
    import numpy as np

    matrix = as_matrix(value)
    if min(matrix.shape) > 1:
        check_order(max(matrix.shape))
    kind = complex if any(isinstance(x, complex) for x in matrix.data) else float
    return np.asarray_chkfinite(np.array(matrix.data, kind).reshape(matrix.shape, order="F"))


def from_array(array: Any) -> Matrix:
    """One dimension makes a row."""
    height, width = array.shape if array.ndim == 2 else (1, array.size)
    return Matrix(height, width, tuple(tidy(x + 0.0) for x in array.flatten("F").tolist()))
