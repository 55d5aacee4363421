"""Responses in time and frequency, for the scripts that set a gain from one."""

import cmath
import math
from dataclasses import replace

from bmc.controller.language.matlab.arithmetic import check_products
from bmc.controller.language.matlab.library.linear import roots_of
from bmc.controller.language.matlab.library.models import response_at
from bmc.controller.language.matlab.systems import as_system, as_transfer
from bmc.controller.language.matlab.values import (
    EMPTY,
    ONE,
    Function,
    Matrix,
    Unknown,
    Unsupported,
    Value,
    as_int,
    as_matrix,
    as_number,
    as_real,
    as_vector,
    check_size,
    column,
    filled,
    from_array,
    modulus,
    real,
    scalar,
    to_array,
)
from encoders.algebra.polynomials import value_at


def _freqz(num: Value, den: Value | None = None, *more: Value) -> tuple[Value, ...]:
    """At a number of points, or at listed frequencies; then perhaps a sample rate."""
    vectors = [value for value in (num, den, *more) if isinstance(value, Matrix) and min(value.shape) == 1]
    if den is None or len(more) > 2 or len(vectors) != 2 + len(more):
        raise Unsupported("this form of the call is not supported")
    points, rate = more[0] if more else scalar(512), as_real(more[1]) if more[1:] else 2 * math.pi
    if (frequencies := as_matrix(points)).shape == (1, 1):
        check_size(1, count := as_int(points))
        frequencies = column(rate * k / (2 * count) for k in range(count))
    b, a = as_vector(num)[::-1], as_vector(den)[::-1]
    check_products(len(frequencies.data) * (len(b) + len(a)))
    delays = frequencies.map(lambda f: cmath.exp(-2j * math.pi * f / rate))
    return delays.map(lambda delay: value_at(b, delay) / value_at(a, delay)), frequencies


def _filter(num: Value, den: Value, signal: Value) -> Matrix:
    from scipy.signal import lfilter

    b, a, x = (to_array(column(as_vector(value))).ravel() for value in (num, den, signal))
    check_products(len(x) * (len(b) + len(a)))
    return replace(as_matrix(signal), data=from_array(lfilter(b, a, x)).data, logical=False)


def _impz(num: Value, *more: Value) -> Matrix:
    """Without a length, MATLAB and Octave each choose their own."""
    if len(more) != 2:
        raise Unsupported("this form of the call is not supported")
    silence = filled(max(1, as_int(more[1])), 1)
    return _filter(num, more[0], replace(silence, data=(ONE, *silence.data[1:])))


def _fourier(name: str) -> Function:
    """A spectrum that is symmetric but for rounding errors gives real taps."""

    def transform(signal: Value, length: Value = EMPTY) -> Matrix:
        import numpy as np

        check_size(1, count := len(as_vector(signal)) if length == EMPTY else as_int(length))
        result = getattr(np.fft, name)(to_array(signal).ravel(), count)
        is_real = abs(result.imag).max() <= 1e-13 * abs(result).max()
        found = from_array(result.real if is_real else result)
        return found if as_matrix(signal).height == 1 < as_matrix(signal).width else found.transposed()

    return transform


def _shifted(sign: int) -> Function:
    def shift(signal: Value) -> Matrix:
        data = as_vector(signal)
        cut = sign * (len(data) // 2)
        return replace(as_matrix(signal), data=data[cut:] + data[:cut])

    return shift


def _freqresp(value: Value, frequency: Value | None = None) -> Matrix:
    """At one frequency: more would give an array of three dimensions."""
    if frequency is None or as_matrix(frequency).shape != (1, 1):
        raise Unsupported("this form of the call is not supported")
    return response_at(value, scalar(_point(value, frequency)))


def _point(system: Value, frequency: Value) -> complex:
    """The s, or for a discrete system the z, of a frequency in radians a second."""
    s, ts = complex(0, as_real(frequency)), as_system(system).ts
    return cmath.exp(s * abs(float(ts))) if ts else s


def _bode(value: Value, frequency: Value | None = None, *, count: int) -> tuple[Value, ...]:
    """The phase is given where following it up from zero leads to its principal value, as all tools agree."""
    gain = as_number(_freqresp(value, frequency))
    phase: Value = scalar(math.degrees(cmath.phase(gain)))
    if count > 1:
        system, point = as_transfer(value), _point(value, frequency or "")
        above, below = (sum(cmath.phase(point - x) for x in roots_of(p)) for p in (system.num, system.den))
        if real(system.num[0] / system.den[0]) < 0 or abs(above - below - cmath.phase(gain)) > 1:
            phase = Unknown(
                "tools differ by 360 degrees on this phase from bode; angle(freqresp(...)) is sure", None
            )
    return scalar(modulus(gain)), phase, frequency or ""


FUNCTIONS: dict[str, Function] = {
    "freqz": _freqz,
    "filter": _filter,
    "impz": _impz,
    **{name: _fourier(name) for name in ("fft", "ifft")},
    "fftshift": _shifted(-1),
    "ifftshift": _shifted(1),
    "freqresp": _freqresp,
    "bode": _bode,
}
