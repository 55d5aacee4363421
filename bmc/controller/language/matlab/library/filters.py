"""Recursive filters: the classical designs, and second-order sections.

Importing scipy.signal takes longer than a whole check, so the common designs do without it.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from bmc.controller.language.matlab.library.design import tustin
from bmc.controller.language.matlab.library.linear import from_roots, roots_of
from bmc.controller.language.matlab.library.models import from_zpk
from bmc.controller.language.matlab.systems import MAX_DENSE_ORDER, as_transfer, from_delays, padded, transfer
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Function,
    Number,
    Real,
    ScriptError,
    Value,
    as_int,
    as_matrix,
    as_number,
    as_real,
    as_text,
    as_vector,
    check_order,
    column,
    from_array,
    from_rows,
    modulus,
    real,
    row,
    scalar,
    tidy,
)
from encoders.algebra.polynomials import times

Prototype = tuple[list[complex], list[complex], float]
"""The zeros, poles and gain at s = 0 of an analog low-pass filter whose edge is at 1."""

_UNITY = scalar(1)
_NEARLY_REAL = 100 * 2.0**-52
_BANDS = {
    "low": "lowpass",
    "high": "highpass",
    "stop": "bandstop",
    "bandpass": "bandpass",
    "pass": "bandpass",
}


def band(edges: Value, words: Sequence[Value]) -> tuple[list[float], str, bool]:
    """The edges, the kind of band, and whether the filter is analog."""
    frequencies, chosen = (
        [float(real(x)) for x in as_vector(edges)],
        [as_text(word).lower() for word in words],
    )
    kinds = [_BANDS.get(word, word) for word in chosen if word not in ("s", "z")]
    if len(kinds) > 1 or not set(kinds) <= set(_BANDS.values()):
        raise ScriptError("the kind of filter is 'low', 'high', 'bandpass' or 'stop'")
    if "s" not in chosen and not all(0 < x < 1 for x in frequencies):
        raise ScriptError(
            "frequencies are fractions of half the sample rate, between 0 and 1: write fc/(fs/2)"
        )
    if not frequencies or not all(0 < x < y for x, y in pairwise([*frequencies, math.inf])):
        raise ScriptError("the frequencies must be positive and rise")
    return (
        frequencies,
        kinds[0] if kinds else "lowpass" if len(frequencies) == 1 else "bandpass",
        "s" in chosen,
    )


def filter_order(value: Value, most: int) -> int:
    check_order(order := as_int(value), most)
    if order < 1:
        raise ScriptError("the order must be at least 1")
    return order


def _ellipse(order: int, across: float, along: float) -> list[complex]:
    """Evenly spaced in angle over the left half of an ellipse, in exact conjugate pairs."""
    angles = [math.pi * m / (2 * order) for m in range(order - 1, 0, -2)]
    upper = [complex(-across * math.cos(angle), along * math.sin(angle)) for angle in angles]
    return [x for pole in upper for x in (pole, pole.conjugate())] + [complex(-across)] * (order % 2)


def _butterworth(order: int) -> Prototype:
    return [], _ellipse(order, 1, 1), 1.0


def _chebyshev(order: int, ripple: float) -> Prototype:
    spread = math.asinh(1 / math.sqrt(10 ** (ripple / 10) - 1)) / order
    return (
        [],
        _ellipse(order, math.sinh(spread), math.cosh(spread)),
        1.0 if order % 2 else 10 ** (-ripple / 20),
    )


def _inverse_chebyshev(order: int, loss: float) -> Prototype:
    spread = math.asinh(math.sqrt(10 ** (loss / 10) - 1)) / order
    zeros = [1 / x for x in _ellipse(order, 0, 1) if x]
    return zeros, [1 / x for x in _ellipse(order, math.sinh(spread), math.cosh(spread))], 1.0


def _elliptic(order: int, ripple: float, loss: float) -> Prototype:
    from scipy.signal import ellipap

    zeros, poles, _ = ellipap(order, ripple, loss)
    return zeros.ravel().tolist(), poles.ravel().tolist(), 1.0 if order % 2 else 10 ** (-ripple / 20)


def _moved(
    prototype: Prototype, edges: Sequence[float], kind: str
) -> tuple[list[complex], list[complex], complex]:
    """The analog zeros and poles for these edges, and the s at which the gain is the prototype's at 0."""
    zeros, poles, _ = prototype
    spare = len(poles) - len(zeros)
    if kind in ("highpass", "bandstop"):
        zeros, poles, spare = [1 / x for x in zeros] + [0j] * spare, [1 / x for x in poles], 0
    if len(edges) == 1:
        return (
            [edges[0] * x for x in zeros],
            [edges[0] * x for x in poles],
            math.inf if kind == "highpass" else 0,
        )
    square = edges[0] * edges[1]

    def doubled(roots: Sequence[complex]) -> list[complex]:
        halves = [x * (edges[1] - edges[0]) / 2 for x in roots]
        return [x + sign * cmath.sqrt(x * x - square) for sign in (1, -1) for x in halves]

    return doubled(zeros) + [0j] * spare, doubled(poles), 1j * math.sqrt(square) if kind == "bandpass" else 0


def _classical(prototype: Callable[..., Prototype], ripples: int) -> Function:
    """`ripples` is how many figures in decibels come between the order and the frequencies."""

    def design(order: Value, *more: Value, count: int) -> tuple[Value, ...]:
        if len(more) <= ripples or count > 3:
            raise ScriptError(f"it takes at least {ripples + 2} arguments, and gives [b, a] or [z, p, k]")
        edges, kind, analog = band(more[ripples], more[ripples + 1 :])
        if len(edges) != 1 + kind.startswith("band"):
            raise ScriptError(f"a {kind} filter does not have {len(edges)} edges")
        low = prototype(filter_order(order, MAX_DENSE_ORDER), *(float(as_real(x)) for x in more[:ripples]))
        zeros, poles, point = _moved(
            low, edges if analog else [math.tan(math.pi * x / 2) for x in edges], kind
        )
        if not analog:
            zeros, poles = ([(1 + x) / (1 - x) for x in roots] for roots in (zeros, poles))
            zeros += [complex(-1)] * (len(poles) - len(zeros))
            point = -1 if point == math.inf else (1 + point) / (1 - point)
        gain = low[2]
        if point != math.inf:
            gain *= abs(math.prod(point - x for x in poles) / math.prod(point - x for x in zeros))
        if count == 3:
            results = [column(zeros), column(poles), scalar(gain)]
        else:
            system = from_zpk(zeros, poles, gain, ZERO)
            results = [row(float(x.real) for x in part) for part in padded(system)]
        return tuple(replace(result, analog=analog) for result in results)

    return design


def _bands(passband: Value, stopband: Value, words: Sequence[Value]) -> tuple[list[float], list[float], bool]:
    (passed, _, analog), (stopped, _, _) = band(passband, words), band(stopband, words)
    if len(passed) != len(stopped) or len(passed) > 2:
        raise ScriptError("the two bands must have one edge each, or two")
    if len(passed) == 2 and not (stopped[0] < passed[0] and passed[1] < stopped[1]):
        raise ScriptError(
            "a band-stop filter is not supported, since each tool moves its edges in its own way"
        )
    return passed, stopped, analog


def _least_order(name: str) -> Function:
    def estimate(
        passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
    ) -> tuple[Value, ...]:
        from scipy import signal

        passed, stopped, analog = _bands(passband, stopband, words)
        order, _ = getattr(signal, name)(
            passed, stopped, float(as_real(ripple)), float(as_real(loss)), analog
        )
        # MATLAB keeps the edges that it was given, whereas scipy may move them.
        return scalar(int(order)), stopband if name == "cheb2ord" else passband

    return estimate


def _buttord(
    passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
) -> tuple[Value, ...]:
    """MATLAB's cut-off meets the stop band's demand exactly, whereas scipy's meets the pass band's."""
    *given, analog = _bands(passband, stopband, words)
    passed, stopped = ([x if analog else math.tan(math.pi * x / 2) for x in edges] for edges in given)
    width, square = passed[-1] - passed[0], passed[0] * passed[-1]
    # How far out the stop band begins, for a low-pass filter whose pass band ends at 1.
    ratio = min(abs(x - square / x) / width if width else max(x / passed[0], passed[0] / x) for x in stopped)
    allowed, wanted = (10 ** (abs(float(as_real(x))) / 10) - 1 for x in (ripple, loss))
    order = math.ceil(math.log10(wanted / allowed) / (2 * math.log10(ratio)))
    if order < 1:
        raise ScriptError("the loss in the stop band must be greater than that in the pass band")
    if width:
        half = ratio * math.pow(wanted, -1 / (2 * order)) * width / 2
        cut = [math.sqrt(half * half + square) + sign * half for sign in (-1, 1)]
    else:
        cut = [stopped[0] * math.pow(wanted, (-1 if stopped > passed else 1) / (2 * order))]
    return scalar(order), row(x if analog else 2 / math.pi * math.atan(x) for x in cut)


def _resonator(name: str) -> Function:
    def design(centre: Value, bandwidth: Value) -> tuple[Value, ...]:
        from scipy import signal

        frequency = float(as_real(centre))
        return tuple(map(from_array, getattr(signal, name)(frequency, frequency / as_real(bandwidth))))

    return design


def _bilinear(*arguments: Value, count: int) -> tuple[Value, ...]:
    size = 3 if count == 3 else 2
    if count > 3 or len(arguments) - size not in (1, 2):
        raise ScriptError("expected [b, a] = bilinear(num, den, fs) or [z, p, k] = bilinear(z, p, k, fs)")
    rate, *matched = map(as_real, arguments[size:])
    if rate < 1:
        raise ScriptError(
            "MATLAB reads its last argument as a rate and Octave as a period; use c2d with 'tustin'"
        )
    first, second = map(as_vector, arguments[:2])
    system = (
        from_zpk(first, second, as_number(arguments[2]), ZERO)
        if count == 3
        else transfer(first, second, ZERO)
    )
    result = as_transfer(tustin(system, 1 / rate, 2 * math.pi * matched[0] if matched else ZERO))
    if count < 3:
        return tuple(map(row, padded(result)))
    # Root by root: finding a many-fold zero at -1 again would scatter it.
    h = math.tan(math.pi * matched[0] / rate) / (2 * math.pi * matched[0]) if matched else 1 / (2 * rate)
    zeros, poles = ([(1 + h * x) / (1 - h * x) for x in roots] for roots in (first, second))
    return column(zeros + [-ONE] * (len(poles) - len(zeros))), column(poles), scalar(result.num[0])


def _pairs_and_reals(roots: Sequence[Number]) -> tuple[list[complex], list[Real]]:
    """One of each conjugate pair, and the real roots, both from left to right."""
    pairs = [x for x in roots if isinstance(x, complex) and abs(x.imag) > _NEARLY_REAL * abs(x)]
    upper = sorted((x for x in pairs if x.imag > 0), key=lambda x: (x.real, -x.imag))
    if 2 * len(upper) != len(pairs) or any(isinstance(x, complex) for x in from_roots(pairs)):
        raise ScriptError("complex roots must come in conjugate pairs")
    return upper, sorted((x.real for x in roots if x not in pairs), key=float)


def _paired(zeros: Sequence[Number], poles: Sequence[Number]) -> list[list[Number]]:
    """Rows of sections, as MATLAB forms them.

    The poles queue up, complex pairs before real ones, and the nearest to the unit circle first. Each in
    turn takes the nearest complex pair of zeros while there is one, and after that the nearest real zero. The
    head of the queue makes the last section, and a pole left over makes a first section of first order.
    """
    (zero_pairs, real_zeros), (pole_pairs, real_poles) = map(_pairs_and_reals, (zeros, poles))
    queue: list[Number] = [
        x for p in sorted(pole_pairs, key=lambda p: abs(abs(p) - 1)) for x in (p, p.conjugate())
    ]
    queue += sorted(real_poles, key=lambda p: modulus(modulus(p) - 1) if p else 0)
    taken: list[Number] = []
    while zero_pairs or real_zeros:
        remaining: list[Any] = zero_pairs or real_zeros
        distances = [modulus(x - queue[len(taken)]) for x in remaining]
        nearest = remaining.pop(distances.index(min(distances)))
        taken += [nearest, nearest.conjugate()] if isinstance(nearest, complex) else [nearest]
    rows = []
    for k in range(0, max(1, len(queue)), 2):
        num, den = padded(from_zpk(taken[k : k + 2], queue[k : k + 2], ONE, -ONE))
        rows.append([*(*num, ZERO, ZERO)[:3], *(*den, ZERO, ZERO)[:3]])
    return rows[::-1]


def sections_by(pairing: Callable[[Sequence[Number], Sequence[Number]], Any]) -> dict[str, Function]:
    def zp2sos(
        zeros: Value, poles: Value, gain: Value = _UNITY, *words: Value, count: int
    ) -> tuple[Value, ...]:
        options = [as_text(word).lower() for word in words]
        if options not in ([], ["up"], ["down"], ["up", "none"], ["down", "none"]):
            raise ScriptError("only the order 'up' or 'down' is supported, with no scaling")
        check_order(len(as_vector(poles)), 2 * MAX_DENSE_ORDER)
        if len(as_vector(zeros)) > len(as_vector(poles)):
            raise ScriptError("there are more zeros than poles")
        first, *others = pairing(as_vector(zeros), as_vector(poles))[:: -1 if "down" in options else 1]
        if count > 1:
            return replace(from_rows([first, *others]), gain=as_real(gain)), gain
        return (
            replace(from_rows([[*(x * as_real(gain) for x in first[:3]), *first[3:]], *others]), gain=ONE),
        )

    def tf2sos(num: Value, den: Value, *words: Value, count: int, first_release: bool) -> tuple[Value, ...]:
        system = from_delays(as_vector(num), as_vector(den), -ONE)
        above, below = system.num, system.den
        while not first_release and len(above) > 1 and not above[-1] and not below[-1]:
            above, below = above[:-1], below[:-1]
        return zp2sos(
            row(roots_of(above)), row(roots_of(below)), scalar(above[0] / below[0]), *words, count=count
        )

    return {"zp2sos": zp2sos, "tf2sos": tf2sos}


def _sos2tf(sections: Value, gains: Value | None = None) -> tuple[Value, ...]:
    matrix = as_matrix(sections)
    if matrix.width != 6:
        raise ScriptError("each section is a row of six numbers")
    check_order(2 * matrix.height)
    num: tuple[Number, ...] = (math.prod(map(tidy, as_vector(gains or scalar(1))), start=ONE),)
    den: tuple[Number, ...] = (ONE,)
    for section in matrix.rows:
        num, den = row(times(num, section[:3])).data, row(times(den, section[3:])).data
    while len(den) > 1 and not num[-1] and not den[-1]:
        num, den = num[:-1], den[:-1]
    return row(num), row(den)


FUNCTIONS: dict[str, Function] = {
    "butter": _classical(_butterworth, 0),
    "cheby1": _classical(_chebyshev, 1),
    "cheby2": _classical(_inverse_chebyshev, 1),
    "ellip": _classical(_elliptic, 2),
    **{name: _least_order(name) for name in ("cheb1ord", "cheb2ord", "ellipord")},
    "buttord": _buttord,
    "iirnotch": _resonator("iirnotch"),
    "iirpeak": _resonator("iirpeak"),
    "bilinear": _bilinear,
    **sections_by(_paired),
    "sos2tf": _sos2tf,
}
