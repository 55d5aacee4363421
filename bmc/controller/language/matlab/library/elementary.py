"""Constants, and the functions that work on each element."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab.arithmetic import elementwise, quotient, raised
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Cell,
    Function,
    Matrix,
    Number,
    ScriptError,
    Stopped,
    System,
    Value,
    as_int,
    as_matrix,
    as_text,
    exact,
    modulus,
    real,
    scalar,
    truth,
    whole,
)

Unary = Callable[[Number], Number]
_MOST_DIGITS = 400


def _constant(value: Value) -> Function:
    return lambda: value


def _each(function: Unary) -> Function:
    return lambda x: as_matrix(x).map(function)


def _test(holds: Callable[[Number], bool]) -> Function:
    return lambda x: replace(as_matrix(x).map(lambda number: Fraction(holds(number))), logical=True)


def _pairs(function: Callable[[Number, Number], Number]) -> Function:
    return lambda x, y: elementwise(function, as_matrix(x), as_matrix(y))


def _analytic(name: str) -> Unary:
    """Real where it can be, and complex elsewhere."""
    on_reals, on_complex = getattr(math, name), getattr(cmath, name)

    def function(x: Number) -> Number:
        if not x and name.startswith("log"):
            return -math.inf
        try:
            result: Number = on_reals(x)
        except (TypeError, ValueError):
            result = on_complex(x)
        return result

    return function


_log, _log10, _root = map(_analytic, ("log", "log10", "sqrt"))


def _sqrt(x: Number) -> Number:
    if isinstance(x, Fraction) and x >= 0:
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return _root(x)


def _log2(x: Number) -> Number:
    return math.log2(x) if not isinstance(x, complex) and x > 0 else _log(x) / math.log(2)


def _rounding(to_integer: Callable[[Fraction], int]) -> Unary:
    def function(x: Number) -> Number:
        if isinstance(x, complex):
            return function(x.real) + 1j * function(x.imag)
        return Fraction(to_integer(Fraction(x))) if isinstance(x, Fraction) or math.isfinite(x) else x

    return function


_nearest = _rounding(lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)))
_floor, _fix = _rounding(math.floor), _rounding(math.trunc)


def _round(x: Value, digits: Value | None = None) -> Matrix:
    count = 0 if digits is None else as_int(digits)
    if abs(count) > _MOST_DIGITS:
        raise ScriptError(f"it takes at most {_MOST_DIGITS} digits")
    scale = Fraction(10) ** count
    return as_matrix(x).map(lambda number: _nearest(number * scale) / scale)


def _remainder(x: Number, y: Number, to_whole: Unary) -> Number:
    """A quotient that only a rounding error keeps from being whole leaves nothing: `mod(0.3, 0.1)`."""
    ratio = real(x) / real(y)
    if isinstance(y, float) and y % 1 and modulus(ratio - _nearest(ratio)) <= modulus(ratio) / 2**52:
        return ZERO
    return x - to_whole(ratio) * y


def _same_text(normal: Callable[[str], str]) -> Function:
    def function(x: Value, y: Value) -> Matrix:
        if isinstance(x, Cell) or isinstance(y, Cell):
            raise ScriptError("a cell array is not supported")
        return truth(isinstance(x, str) and isinstance(y, str) and normal(x) == normal(y))

    return function


def _exp(x: Value) -> Matrix:
    if isinstance(x, System):
        raise ScriptError("dead time is not supported; multiply the discrete system by z^-N")
    return as_matrix(x).map(_analytic("exp"))


def _factorial(x: Number) -> Number:
    return Fraction(math.factorial(whole(x))) if real(x) <= 170 else math.inf


def _next_power(x: Number) -> Number:
    size = exact(modulus(x)) or ONE
    power = size.numerator.bit_length() - size.denominator.bit_length()
    return Fraction(power + (Fraction(2) ** power < size))


def _sine_of_degrees(x: Number) -> Number:
    quarters = real(x) / 90
    return (
        Fraction((0, 1, 0, -1)[int(quarters) % 4])
        if quarters == int(quarters)
        else math.sin(math.radians(real(x)))
    )


def _in_degrees(function: Unary) -> Unary:
    return lambda x: function(x) * 180 / math.pi


def _bessel(order: Number, x: Number) -> Number:
    from scipy.special import iv

    return float(iv(float(real(order)), float(real(x))))


def _error(message: Value = "", *details: Value) -> Value:
    raise Stopped(f"the script stops here: {message if isinstance(message, str) else ''}"[:200])


def _assert(condition: Value, *message: Value) -> tuple[Value, ...]:
    if not all(as_matrix(condition).data) and not (message and isinstance(message[0], Matrix)):
        _error(*message)
    return ()


_CONSTANTS = {
    "pi": scalar(math.pi),
    "e": scalar(math.e),
    "eps": scalar(Fraction(1, 2**52)),
    **dict.fromkeys(("i", "j"), scalar(1j)),
    **dict.fromkeys(("Inf", "inf"), scalar(math.inf)),
    **dict.fromkeys(("NaN", "nan"), scalar(math.nan)),
}
_ANALYTIC = (
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
)
_UNARY: dict[str, Unary] = {
    **{name: _analytic(name) for name in _ANALYTIC},
    "sqrt": _sqrt,
    "log": _log,
    "log10": _log10,
    "log2": _log2,
    "expm1": lambda x: math.expm1(real(x)),
    "log1p": lambda x: math.log1p(real(x)),
    "cot": lambda x: quotient(ONE, math.tan(real(x))),
    "sinc": lambda x: math.sin(math.pi * real(x)) / (math.pi * x) if x else ONE,
    "sind": _sine_of_degrees,
    "cosd": lambda x: _sine_of_degrees(x + 90),
    "tand": lambda x: quotient(_sine_of_degrees(x), _sine_of_degrees(x + 90)),
    **{f"{name}d": _in_degrees(_analytic(name)) for name in ("asin", "acos", "atan")},
    "pow2db": lambda x: 10 * _log10(x),
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "db2mag": lambda x: raised(Fraction(10), x / 20),
    "mag2db": lambda x: 20 * _log10(x),
    "db": lambda x: 20 * _log10(modulus(x)),
    "pow2": lambda x: raised(Fraction(2), x),
    "db2pow": lambda x: raised(Fraction(10), x / 10),
    "abs": modulus,
    "sign": lambda x: ZERO if not x else x / modulus(x) if x.imag or x != x else ONE if x.real > 0 else -ONE,
    "real": lambda x: x.real,
    "imag": lambda x: x.imag if isinstance(x, complex) else ZERO,
    "conj": lambda x: x.conjugate(),
    "angle": cmath.phase,
    "double": lambda x: x,
    "floor": _floor,
    "ceil": _rounding(math.ceil),
    "fix": _fix,
    "factorial": _factorial,
    "nextpow2": _next_power,
}

FUNCTIONS: dict[str, Function] = {
    **{name: _constant(value) for name, value in _CONSTANTS.items()},
    **{name: _each(function) for name, function in _UNARY.items()},
    "exp": _exp,
    "round": _round,
    **{name: _test(getattr(cmath, name)) for name in ("isnan", "isinf", "isfinite")},
    "isreal": lambda x: truth(not any(isinstance(number, complex) for number in as_matrix(x).data)),
    "atan2": _pairs(lambda y, x: math.atan2(real(y), real(x))),
    "atan2d": _pairs(lambda y, x: math.degrees(math.atan2(real(y), real(x)))),
    "besseli": _pairs(_bessel),
    "ischar": lambda x: truth(isinstance(x, str)),
    "isnumeric": lambda x: truth(isinstance(x, Matrix) and not x.logical),
    "isscalar": lambda x: truth(as_matrix(x).shape == (1, 1)),
    "isvector": lambda x: truth(1 in as_matrix(x).shape),
    "hypot": _pairs(lambda x, y: _sqrt(modulus(x) * modulus(x) + modulus(y) * modulus(y))),
    "power": _pairs(raised),
    "complex": _pairs(lambda x, y: complex(real(x), real(y))),
    "mod": _pairs(lambda x, y: _remainder(x, y, _floor) if y else x),
    "rem": _pairs(lambda x, y: _remainder(x, y, _fix) if y else math.nan),
    "logical": _test(bool),
    "strcmp": _same_text(str),
    "strcmpi": _same_text(str.lower),
    "lower": lambda text: as_text(text).lower(),
    "upper": lambda text: as_text(text).upper(),
    "error": _error,
    "assert": _assert,
}
