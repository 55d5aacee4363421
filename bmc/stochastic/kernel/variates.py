"""Random numbers and delays in every lane.

The elementary functions are series in plain additions and multiplications, good to a few units in the last
place. Unlike the C library's they are vectorised, and give the same bits on every processor.
"""

import math
from collections.abc import Sequence

from bmc.stochastic.kernel.lanes import REAL, WORD, Lanes, Value, splat
from bmc.stochastic.semantics import streams
from bmc.stochastic.semantics.model import Delay

_ONE = 1023 << 52
_ROOT_HALF = 0x3FE6A09E667F3BCD
_TWO_TO_52 = (1023 + 52) << 52
_MAX_EXPONENT = 708.0


def advanced(b: Lanes, stream: Value, positions: int) -> Value:
    return b.op("+", stream, positions * streams.GAMMA & streams.MASK)


def stream_of(b: Lanes, key: Value, path: Value) -> Value:
    return _mix(b, b.op("+", key, b.op("*", path, streams.GAMMA)))


def uniform(b: Lanes, stream: Value, slot: int) -> Value:
    bits = b.op("or", b.op("lshr", _mix(b, advanced(b, stream, slot)), 12), _ONE)
    return b.op("-", b.cast("bitcast", bits, REAL), 1 - 2.0**-53)


def exponential(b: Lanes, stream: Value, slot: int) -> Value:
    return b.op("*", _log(b, uniform(b, stream, slot)), -1)


def sample(b: Lanes, delay: Delay, stream: Value, slot: int) -> Value:
    if delay.family == "U":
        return b.op("+", b.op("*", uniform(b, stream, slot), delay.second - delay.first), delay.first)
    if delay.family == "W":
        exponent = b.op("*", _log(b, exponential(b, stream, slot)), 1 / delay.second)
    else:
        radius = b.function("sqrt", b.op("*", exponential(b, stream, slot), 2))
        angle = b.op("*", b.op("-", uniform(b, stream, slot + 1), 0.5), math.pi)
        exponent = b.op("*", b.op("-", b.op("*", radius, _sin(b, angle)), delay.second / 2), delay.second)
    return b.op("*", _exp(b, exponent), delay.first)


def _mix(b: Lanes, word: Value) -> Value:
    for shift, factor in streams.ROUNDS:
        word = b.op("*", b.op("xor", word, b.op("lshr", word, shift)), factor)
    return b.op("xor", word, b.op("lshr", word, streams.LAST_SHIFT))


def _log(b: Lanes, x: Value) -> Value:
    """For a positive normal x = m 2^e with m near 1: e ln 2 + 2 artanh((m - 1) / (m + 1))."""
    bits = b.op("+", b.cast("bitcast", x, WORD), _ONE - _ROOT_HALF)
    mantissa = b.cast("bitcast", b.op("+", b.op("and", bits, 2**52 - 1), _ROOT_HALF), REAL)
    biased = b.cast("bitcast", b.op("or", b.op("lshr", bits, 52), _TWO_TO_52), REAL)
    ratio = b.op("/", b.op("-", mantissa, 1), b.op("+", mantissa, 1))
    series = _polynomial(b, b.op("*", ratio, ratio), [2 / (2 * k + 1) for k in range(10)])
    return b.op("+", b.op("*", b.op("-", biased, 2**52 + 1023), math.log(2)), b.op("*", ratio, series))


def _exp(b: Lanes, x: Value) -> Value:
    x = b.greatest(b.least(x, _MAX_EXPONENT), -_MAX_EXPONENT)
    # Adding 2^52 rounds to an integer, which then lies in the low bits.
    biased = b.op("+", b.op("*", x, 1 / math.log(2)), 2**52 + 1023)
    rest = b.op("-", x, b.op("*", b.op("-", biased, 2**52 + 1023), math.log(2)))
    scale = b.cast("bitcast", b.op("shl", b.cast("bitcast", biased, WORD), 52), REAL)
    return b.op("*", _polynomial(b, rest, [1 / math.factorial(k) for k in range(14)]), scale)


def _sin(b: Lanes, x: Value) -> Value:
    """For x within a quarter turn of 0."""
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
    return b.op("*", x, _polynomial(b, b.op("*", x, x), terms))


def _polynomial(b: Lanes, x: Value, coefficients: Sequence[float]) -> Value:
    """By Estrin's scheme, whose chain of dependent operations is much shorter than Horner's."""
    terms = [splat(REAL, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [b.op("+", terms[i], b.op("*", terms[i + 1], x)) for i in range(0, len(terms) - 1, 2)]
        terms, x = pairs + terms[2 * len(pairs) :], b.op("*", x, x)
    return terms[0]
