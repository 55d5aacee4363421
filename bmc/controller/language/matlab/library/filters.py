"""Recursive filters: the classical designs, and the ways from an analog filter to a digital one.

Importing scipy.signal takes longer than a whole check, so the common designs do without it.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from bmc.controller.language.matlab.library.design import discretized, tustin
from bmc.controller.language.matlab.library.models import from_zpk
from bmc.controller.language.matlab.systems import (
    MAX_DENSE_ORDER,
    as_state_space,
    as_transfer,
    padded,
    state_space,
    transfer,
)
from bmc.controller.language.matlab.values import (
    EMPTY,
    ONE,
    ZERO,
    Function,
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
    real,
    row,
    scalar,
    to_array,
)
from encoders.algebra.polynomials import trimmed

Prototype = tuple[list[complex], list[complex], float]
"""The zeros, poles and gain at s = 0 of an analog low-pass filter whose edge is at 1."""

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


def _analog(prototype: Callable[..., Prototype], ripples: int) -> Function:
    def design(order: Value, *more: Value) -> tuple[Value, ...]:
        if len(more) != ripples:
            raise ScriptError(f"it takes {ripples + 1} arguments")
        zeros, poles, level = prototype(
            filter_order(order, MAX_DENSE_ORDER), *(float(as_real(x)) for x in more)
        )
        if prototype in (_chebyshev, _inverse_chebyshev):  # MATLAB lists these by angle, and not in pairs.
            poles = sorted(poles, key=lambda pole: cmath.phase(-pole))
        if prototype is _inverse_chebyshev:
            zeros, poles = ([x.conjugate() for x in roots] for roots in (zeros, poles))
        gain = level * abs(math.prod(poles) / math.prod(zeros))
        return tuple(replace(x, analog=True) for x in (column(zeros), column(poles), scalar(gain)))

    return design


def _warped(
    passband: Value, stopband: Value, words: Sequence[Value]
) -> tuple[list[float], list[float], bool]:
    """The analog edges of the two bands, and whether the filter itself is analog."""
    (passed, _, analog), (stopped, _, _) = band(passband, words), band(stopband, words)
    if len(passed) != len(stopped) or len(passed) > 2:
        raise ScriptError("the two bands must have one edge each, or two")
    if len(passed) == 2 and (stopped[0] - passed[0]) * (stopped[1] - passed[1]) >= 0:
        raise ScriptError("one band must lie inside the other")
    passed, stopped = (
        [x if analog else math.tan(math.pi * x / 2) for x in edges] for edges in (passed, stopped)
    )
    return passed, stopped, analog


def _selectivity(passed: Sequence[float], stopped: Sequence[float]) -> float:
    """How far out the stop band begins, for the low-pass prototype whose pass band ends at 1."""
    width, square = passed[-1] - passed[0], passed[0] * passed[-1]
    ratios = [abs(x - square / x) / width if width else x / passed[0] for x in stopped]
    is_inverted = _is_stop(passed, stopped) if width else stopped[0] < passed[0]
    return 1 / max(ratios) if is_inverted else min(ratios)


def _is_stop(passed: Sequence[float], stopped: Sequence[float]) -> bool:
    return len(passed) == 2 and passed[0] < stopped[0]


def _edges_at(ratio: float, passed: Sequence[float], stopped: Sequence[float]) -> list[float]:
    """The frequencies that the prototype's frequency `ratio` stands for."""
    if len(passed) == 1:
        return [passed[0] * (ratio if stopped[0] > passed[0] else 1 / ratio)]
    half = (passed[1] - passed[0]) / 2 * (1 / ratio if _is_stop(passed, stopped) else ratio)
    return [math.sqrt(half * half + passed[0] * passed[1]) + sign * half for sign in (-1, 1)]


def _elliptic_order(selectivity: float, discrimination: float) -> float:
    from scipy.special import ellipk, ellipkm1

    m, m1 = 1 / selectivity**2, 1 / discrimination**2
    return float(ellipk(m) * ellipkm1(m1) / (ellipkm1(m) * ellipk(m1)))


def _least_order(name: str) -> Function:
    """The cut-off is MATLAB's. Octave and scipy spend what the whole order leaves over in other ways."""
    growth = math.log if name == "buttord" else math.acosh

    def estimate(
        passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
    ) -> tuple[Value, ...]:
        passed, stopped, analog = _warped(passband, stopband, words)
        allowed, wanted = (10 ** (abs(float(as_real(x))) / 10) - 1 for x in (ripple, loss))
        if wanted <= allowed:
            raise ScriptError("the loss in the stop band must be greater than that in the pass band")
        discrimination = math.sqrt(wanted / allowed)

        def order_for(edges: Sequence[float]) -> float:
            ratio = _selectivity(edges, stopped)
            return (
                _elliptic_order(ratio, discrimination)
                if name == "ellipord"
                else growth(discrimination) / growth(ratio)
            )

        if _is_stop(passed, stopped) and name != "ellipord":
            from scipy.optimize import fminbound

            # Each pass band may reach towards the stop band, if that lowers the order.
            passed[0] = fminbound(
                lambda x: order_for([x, passed[1]]), passed[0], stopped[0] - 1e-12, xtol=1e-4
            )
            passed[1] = fminbound(
                lambda x: order_for([passed[0], x]), stopped[1] + 1e-12, passed[1], xtol=1e-4
            )
        order = math.ceil(order_for(passed))
        if name == "buttord":
            cut = _edges_at(
                _selectivity(passed, stopped) * math.pow(wanted, -1 / (2 * order)), passed, stopped
            )
        elif not analog:
            return scalar(order), stopband if name == "cheb2ord" else passband
        elif name == "cheb2ord":
            cut = _edges_at(math.cosh(math.acosh(discrimination) / order), passed, stopped)
        else:
            cut = passed
        return scalar(order), row(float(x) if analog else 2 / math.pi * math.atan(x) for x in cut)

    return estimate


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
    if rate < 1 and rate != 0.5:  # The books use 0.5, for s = (z - 1) / (z + 1).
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


def _impinvar(num: Value, den: Value, rate: Value = EMPTY) -> tuple[Value, ...]:
    """As in MATLAB, b is as long as a only if num is as long as den, and a begins as den does."""
    period = ONE if rate == EMPTY else 1 / as_real(rate)
    (through, *rest), (lead, *poles) = padded(transfer(as_vector(num), as_vector(den), ZERO))
    direct = through / lead
    proper = transfer([x - direct * y for x, y in zip(rest, poles, strict=True)], (lead, *poles), ZERO)
    above, below = padded(as_transfer(discretized(proper, (scalar(period), "impulse"))))
    b = [lead * (x + direct * period * y) for x, y in zip(above, below, strict=True)]
    return row(b if len(as_vector(num)) == len(below) else b[:-1]), row(lead * x for x in below)


def _transformation(name: str) -> Function:
    """From an analog low-pass filter with its edge at 1."""

    def function(num: Value, den: Value, centre: Value, *width: Value) -> tuple[Value, ...]:
        from scipy import signal

        if len(width) != (name in ("lp2bp", "lp2bs")):
            raise ScriptError("it is supported on a numerator and a denominator")
        check_order(len(as_vector(den)) - 1, MAX_DENSE_ORDER)
        above, below = (to_array(row(trimmed(as_vector(p) or (ZERO,)))).ravel() for p in (num, den))
        parts = getattr(signal, name)(above, below, *(float(as_real(x)) for x in (centre, *width)))
        return tuple(replace(from_array(part), analog=True) for part in parts)

    return function


def _also_in_state_space(function: Function) -> Function:
    """The states of the result are not MATLAB's, so only its transfer function can be checked."""

    def either(*arguments: Value, count: int) -> Value | tuple[Value, ...]:
        keywords = {"count": count if count < 4 else 2} if function is _bilinear else {}
        if len(arguments) < (5 if count == 4 else 3):
            raise ScriptError("it takes a system in parts, and then a frequency")
        if count != 4:
            return function(*arguments, **keywords)
        a, b, c, d = map(as_matrix, arguments[:4])
        parts = function(
            *map(row, padded(as_transfer(state_space(a, b, c, d, ZERO)))), *arguments[4:], **keywords
        )
        assert isinstance(parts, tuple)
        system = as_state_space(transfer(as_vector(parts[0]), as_vector(parts[1]), ZERO))
        return tuple(
            replace(x, analog=function is not _bilinear) for x in (system.a, system.b, system.c, system.d)
        )

    return either


FUNCTIONS: dict[str, Function] = {
    "butter": _classical(_butterworth, 0),
    "cheby1": _classical(_chebyshev, 1),
    "cheby2": _classical(_inverse_chebyshev, 1),
    "ellip": _classical(_elliptic, 2),
    **{name: _least_order(name) for name in ("buttord", "cheb1ord", "cheb2ord", "ellipord")},
    "buttap": _analog(_butterworth, 0),
    "cheb1ap": _analog(_chebyshev, 1),
    "cheb2ap": _analog(_inverse_chebyshev, 1),
    "ellipap": _analog(_elliptic, 2),
    "iirnotch": _resonator("iirnotch"),
    "iirpeak": _resonator("iirpeak"),
    "bilinear": _also_in_state_space(_bilinear),
    "impinvar": _impinvar,
    **{name: _also_in_state_space(_transformation(name)) for name in ("lp2lp", "lp2hp", "lp2bp", "lp2bs")},
}
