"""Filter design, on scipy. Where MATLAB and Octave differ, this follows MATLAB."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bmc.controller.language.matlab.library import Function
from bmc.controller.language.matlab.library.design import tustin
from bmc.controller.language.matlab.library.linear import from_array, roots_of, to_array
from bmc.controller.language.matlab.library.models import from_zpk
from bmc.controller.language.matlab.systems import MAX_DENSE_ORDER, as_transfer, from_delays, padded, transfer
from bmc.controller.language.matlab.values import (
    MAX_ELEMENTS,
    ONE,
    ZERO,
    Matrix,
    Number,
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
    row,
    scalar,
    tidy,
)
from encoders.algebra.polynomials import times

_BANDS = {
    "low": "lowpass",
    "high": "highpass",
    "stop": "bandstop",
    "bandpass": "bandpass",
    "pass": "bandpass",
}


def _band(edges: Value, words: Sequence[Value]) -> tuple[Any, str, bool]:
    """The edges as scipy takes them, the kind of band, and whether the filter is analog."""
    frequencies, chosen = to_array(edges).ravel(), [as_text(word).lower() for word in words]
    kinds = [_BANDS.get(word, word) for word in chosen if word not in ("s", "z")]
    if len(kinds) > 1 or not set(kinds) <= set(_BANDS.values()):
        raise ScriptError("the kind of filter is 'low', 'high', 'bandpass' or 'stop'")
    if "s" not in chosen and not all(0 < x.real < 1 for x in frequencies):
        raise ScriptError(
            "frequencies are fractions of half the sample rate, between 0 and 1: write fc/(fs/2)"
        )
    single = len(frequencies) == 1
    return (
        frequencies[0] if single else frequencies,
        kinds[0] if kinds else "lowpass" if single else "bandpass",
        "s" in chosen,
    )


def _order(value: Value, most: int) -> int:
    check_order(order := as_int(value), most)
    if order < 1:
        raise ScriptError("the order must be at least 1")
    return order


def _classical(name: str, ripples: int) -> Function:
    """`ripples` is how many figures in decibels come between the order and the frequencies."""

    def design(order: Value, *more: Value, count: int) -> tuple[Value, ...]:
        from scipy import signal

        if len(more) <= ripples or count > 3:
            raise ScriptError(f"it takes at least {ripples + 2} arguments, and gives [b, a] or [z, p, k]")
        decibels = [float(as_real(value)) for value in more[:ripples]]
        edges, kind, analog = _band(more[ripples], more[ripples + 1 :])
        output = "zpk" if count == 3 else "ba"
        parts = getattr(signal, name)(_order(order, MAX_DENSE_ORDER), *decibels, edges, kind, analog, output)
        if count == 3:
            results = [column(parts[0].tolist()), column(parts[1].tolist()), scalar(float(parts[2]))]
        else:
            results = [row([0.0] * (len(parts[1]) - len(part)) + part.tolist()) for part in parts]
        return tuple(replace(result, analog=analog) for result in results)

    return design


def _least_order(name: str) -> Callable[..., tuple[Value, ...]]:
    def estimate(
        passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
    ) -> tuple[Value, ...]:
        import numpy as np
        from scipy import signal

        (passed, _, analog), (stopped, _, _) = _band(passband, words), _band(stopband, words)
        order, edges = getattr(signal, name)(
            passed, stopped, float(as_real(ripple)), float(as_real(loss)), analog
        )
        return scalar(int(order)), from_array(np.asarray(edges))

    return estimate


def _buttord(
    passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
) -> tuple[Value, ...]:
    """MATLAB's cut-off meets the stop band's demand exactly, whereas scipy's meets the pass band's."""
    if len(as_vector(passband)) != 1:
        raise ScriptError("it is supported for low-pass and high-pass filters only")
    order, _ = _least_order("buttord")(passband, stopband, ripple, loss, *words)
    edge, _, analog = _band(stopband, words)
    exponent = (-1 if edge > as_real(passband) else 1) / (2 * as_int(order))
    ratio = math.pow(10 ** (as_real(loss) / 10) - 1, exponent)
    return order, scalar(
        float(edge) * ratio if analog else 2 / math.pi * math.atan(math.tan(math.pi * edge / 2) * ratio)
    )


def _fir1(order: Value, edges: Value, *words: Value) -> Matrix:
    import numpy as np
    from scipy import signal

    frequencies, kind, _ = _band(edges, [word for word in words if not isinstance(word, Matrix)])
    taps = _order(order, 8 * MAX_DENSE_ORDER) + 1
    # A filter that passes half the sample rate needs an even order.
    taps += kind in ("highpass", "bandstop") and taps % 2 == 0
    windows = [to_array(word).ravel() for word in words if isinstance(word, Matrix)]
    if any(len(window) != taps for window in windows):
        raise ScriptError(f"the window must have {taps} elements")
    ideal = signal.firwin(taps, frequencies, window="boxcar", pass_zero=kind, scale=False)
    shaped = ideal * (windows[0] if windows else np.hamming(taps))
    # The gain is 1 in the middle of the first pass band.
    centre = np.mean(frequencies) if kind == "bandpass" else float(kind == "highpass")
    return from_array(shaped / (shaped @ np.cos(np.pi * centre * (np.arange(taps) - (taps - 1) / 2))))


def _window(name: str, length: Value, *shape: float) -> Matrix:
    import numpy as np

    return from_array(getattr(np, name)(_order(length, MAX_ELEMENTS), *shape)).transposed()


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


def _sections(
    zeros: Sequence[Number], poles: Sequence[Number], gain: Number, words: Sequence[Value], count: int
) -> tuple[Value, ...]:
    from scipy import signal

    options = [as_text(word).lower() for word in words]
    if options not in ([], ["up"], ["down"], ["up", "none"], ["down", "none"]):
        raise ScriptError("only the order 'up' or 'down' is supported, with no scaling")
    check_order(len(poles), 2 * MAX_DENSE_ORDER)
    if (delay := len(poles) - len(zeros)) < 0:
        raise ScriptError("there are more zeros than poles")
    rows = signal.zpk2sos(to_array(row(zeros)).ravel(), to_array(row(poles)).ravel(), 1.0)
    # scipy fills up with zeros at the origin, each of which takes one sample off the delay.
    for section in rows:
        while delay and not section[2]:
            section[:3], delay = (0.0, section[0], section[1]), delay - 1
    rows = rows[::-1] if "down" in options else rows
    if count > 1:
        return replace(from_array(rows), gain=gain), scalar(gain)
    rows[0, :3] *= float(as_real(scalar(gain)))
    return (from_array(rows),)


def _tf2sos(num: Value, den: Value, *words: Value, count: int) -> tuple[Value, ...]:
    system = from_delays(as_vector(num), as_vector(den), -ONE)
    return _sections(roots_of(system.num), roots_of(system.den), system.num[0] / system.den[0], words, count)


def _zp2sos(zeros: Value, poles: Value, gain: Value, *words: Value, count: int) -> tuple[Value, ...]:
    return _sections(as_vector(zeros), as_vector(poles), as_number(gain), words, count)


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
    "butter": _classical("butter", 0),
    "cheby1": _classical("cheby1", 1),
    "cheby2": _classical("cheby2", 1),
    "ellip": _classical("ellip", 2),
    **{name: _least_order(name) for name in ("cheb1ord", "ellipord")},
    "cheb2ord": lambda passband, stopband, ripple, loss, *words: (
        _least_order("cheb2ord")(passband, stopband, ripple, loss, *words)[0],
        stopband,  # MATLAB keeps the stop band's edges, whereas scipy moves them.
    ),
    "buttord": _buttord,
    "fir1": _fir1,
    "hamming": lambda length: _window("hamming", length),
    "hann": lambda length: _window("hanning", length),
    "blackman": lambda length: _window("blackman", length),
    "kaiser": lambda length, beta: _window("kaiser", length, float(as_real(beta))),
    "iirnotch": _resonator("iirnotch"),
    "iirpeak": _resonator("iirpeak"),
    "bilinear": _bilinear,
    "tf2sos": _tf2sos,
    "zp2sos": _zp2sos,
    "sos2tf": _sos2tf,
}
