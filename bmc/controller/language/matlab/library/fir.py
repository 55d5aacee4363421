"""FIR filters by windows, least squares and equal ripple, and estimates of their order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from bmc.controller.language.matlab.library.filters import band, filter_order
from bmc.controller.language.matlab.values import (
    EMPTY,
    MAX_ELEMENTS,
    MAX_ORDER,
    Cell,
    Function,
    Matrix,
    ScriptError,
    Value,
    as_int,
    as_real,
    as_vector,
    column,
    from_array,
    real,
    scalar,
    to_array,
)
from encoders.controller.design import MAX_TAPS

_MULTIBAND = {"dc-0": "bandpass", "dc-1": "stop"}


def _floats(value: Value) -> list[float]:
    return [float(real(x)) for x in as_vector(value)]


def _fir1(order: Value, edges: Value, *more: Value) -> tuple[Value, ...]:
    import numpy as np

    words = [_MULTIBAND.get(word.lower(), word.lower()) for word in more if isinstance(word, str)]
    cuts, kind, analog = band(edges, [word for word in words if word not in ("scale", "noscale")])
    if analog:
        raise ScriptError("there is no analog FIR filter")
    passes_zero = kind in ("lowpass", "bandstop")
    ends = [0.0] * passes_zero + cuts
    taps = filter_order(order, MAX_TAPS) + 1
    if len(ends) % 2:  # A filter that passes half the sample rate needs an even order.
        ends, taps = [*ends, 1.0], taps | 1
    windows = [to_array(x).ravel() for x in more if not isinstance(x, str) and x != EMPTY]
    if any(len(window) != taps for window in windows):
        raise ScriptError(f"the window must have {taps} elements")
    times = np.arange(taps) - (taps - 1) / 2
    ideal = sum((-1) ** (k + 1) * end * np.sinc(end * times) for k, end in enumerate(ends))
    shaped = ideal * (windows[0] if windows else np.hamming(taps))
    if "noscale" not in words:
        # The gain is 1 in the first pass band: at 0, at half the sample rate, or else in its middle.
        centre = 0.0 if passes_zero else 1.0 if ends[1] == 1 else (ends[0] + ends[1]) / 2
        shaped /= shaped.sum() if passes_zero else abs(shaped @ np.exp(1j * np.pi * centre * times))
    return from_array(shaped), scalar(1)


def _window(shape: Callable[..., Any]) -> Function:
    def function(length: Value, *more: Value) -> Matrix:
        import numpy as np

        numbers = [float(as_real(x)) for x in more if x != "symmetric"]
        try:
            return from_array(shape(np, filter_order(length, MAX_ELEMENTS), *numbers)).transposed()
        except TypeError:
            raise ScriptError("it takes fewer arguments") from None

    return function


def _firpm(order: Value, edges: Value, gains: Value, weights: Value = EMPTY, grid: Value = EMPTY) -> Matrix:
    from scipy.signal import remez

    if isinstance(weights, Cell):
        weights, grid = EMPTY, weights
    density = as_int(grid.items[0]) if isinstance(grid, Cell) and len(grid.items) == 1 else 16
    if (grid != EMPTY and not isinstance(grid, Cell)) or isinstance(weights, str):
        raise ScriptError("differentiators and Hilbert transformers are not supported")
    ends, wanted, taps = _floats(edges), _floats(gains), filter_order(order, MAX_ORDER) + 1
    if not ends or len(ends) != len(wanted) or wanted[::2] != wanted[1::2]:
        raise ScriptError("each band must have two edges, and the same gain at both")
    if (
        taps < 4
        or not 1 < density <= 1024
        or not all(a < b for a, b in zip(ends[::2], ends[1::2], strict=True))
    ):
        raise ScriptError("the order must be at least 3, and no band may be empty")
    taps |= ends[-1] == 1 and wanted[-1] != 0
    found = remez(
        taps, ends, wanted[::2], weight=_floats(weights) or None, fs=2, maxiter=250, grid_density=density
    )
    return from_array(found)


def _firls(order: Value, edges: Value, gains: Value, weights: Value = EMPTY) -> Matrix:
    """By the normal equations, whose integrals over a band with a straight gain are in closed form."""
    import numpy as np

    ends, wanted, taps = _floats(edges), _floats(gains), filter_order(order, MAX_ORDER) + 1
    if (
        not ends
        or len(ends) % 2
        or len(ends) != len(wanted)
        or ends != sorted(ends)
        or not 0 <= ends[0] <= ends[-1] <= 1
    ):
        raise ScriptError("each band must have two edges, rising from 0 to 1, and a gain at each")
    taps |= ends[-1] == 1 and wanted[-1] != 0
    times = np.arange(taps // 2, taps) - (taps - 1) / 2
    gram, moments = np.zeros((len(times),) * 2), np.zeros(len(times))
    for k, weight in zip(range(0, len(ends), 2), _floats(weights) or [1.0] * (len(ends) // 2), strict=True):
        slope = (wanted[k + 1] - wanted[k]) / (ends[k + 1] - ends[k])
        for factor, end, gain in ((-weight, ends[k], wanted[k]), (weight, ends[k + 1], wanted[k + 1])):
            gram += factor * end / 2 * sum(np.sinc(end * (times[:, None] + x)) for x in (times, -times))
            moments += (
                factor * end * (gain * np.sinc(end * times) - slope * end / 2 * np.sinc(end * times / 2) ** 2)
            )
    half = np.linalg.solve(gram, moments) / 2
    half[0] *= 1 + taps % 2
    return from_array(np.concatenate([half[taps % 2 :][::-1], half]))


def _from_scipy(name: str, default: float) -> Function:
    def shape(np: Any, length: int, parameter: float = default) -> Any:
        from scipy.signal import windows

        return getattr(windows, name)(length, parameter)

    return _window(shape)


def _transitions(
    edges: Value, gains: Value, deviations: Value, rate: Value
) -> tuple[list[float], list[float], list[float], list[tuple[float, float, float]]]:
    """The edges as fractions of the rate, the gains, the relative deviations, and the transitions.

    Each of those is its width, the deviation of its inner band (the lower, of only two), and the other's.
    """
    ends = [x / (2.0 if rate == EMPTY else float(as_real(rate))) for x in _floats(edges)]
    levels, allowed = _floats(gains), _floats(deviations)
    if len(levels) != len(allowed) or len(ends) != 2 * len(levels) - 2 or not ends:
        raise ScriptError("it takes two edges for each transition, and a gain and a deviation for each band")
    if ends != sorted(ends) or ends[0] < 0 or ends[-1] > 0.5:
        raise ScriptError("the edges must rise, from 0 to half the sample rate")
    allowed = [x / (level or 1) for x, level in zip(allowed, levels, strict=True)]
    widths = [high - low for low, high in zip(ends[::2], ends[1::2], strict=True)]
    sides = [(k, other) for k in range(1, len(levels) - 1) for other in (k - 1, k + 1)] or [(0, 1)]
    return ends, levels, allowed, [(widths[min(k, other)], allowed[k], allowed[other]) for k, other in sides]


def _even_if_passing(length: float, levels: Sequence[float]) -> int:
    order = math.ceil(length) - 1
    return order + order % 2 if levels[-1] else order


def _firpmord(
    edges: Value, gains: Value, deviations: Value, rate: Value = EMPTY, form: Value = ""
) -> Value | tuple[Value, ...]:
    """The estimate of Herrmann, Rabiner and Chan (1973)."""

    def length(width: float, first: float, second: float) -> float:
        p, s = math.log10(first), math.log10(second)
        product = (0.005309 * p * p + 0.07114 * p - 0.4761) * s - (0.00266 * p * p + 0.5941 * p + 0.4278)
        return product / width - (11.01217 + 0.51244 * (p - s)) * width + 1

    ends, levels, allowed, transitions = _transitions(edges, gains, deviations, rate)
    results = (
        scalar(_even_if_passing(max(length(*each) for each in transitions), levels)),
        column([0.0, *(2 * x for x in ends), 1.0]),
        column(x for x in levels for _ in range(2)),
        column(max(allowed) / x for x in allowed),
    )
    return Cell(results) if form == "cell" else results


def _kaiserord(
    edges: Value, gains: Value, deviations: Value, rate: Value = EMPTY, form: Value = ""
) -> Value | tuple[Value, ...]:
    """Kaiser's formulas (1974), for the transition that needs the longest window."""
    ends, levels, _, transitions = _transitions(edges, gains, deviations, rate)
    demands = [(width, -20 * math.log10(min(pair))) for width, *pair in transitions]
    length, loss = max(((loss - 7.95) / (2 * math.pi * 2.285) / width + 1, loss) for width, loss in demands)
    beta = (
        0.1102 * (loss - 8.7)
        if loss > 50
        else 0.5842 * max(0, loss - 21) ** 0.4 + 0.07886 * max(0, loss - 21)
    )
    if len(levels) == 2:
        kind = "low" if levels[0] else "high"
    else:
        kind = "DC-0" if not levels[0] else "stop" if len(levels) == 3 else "DC-1"
    order = _even_if_passing(length, levels)
    cuts = column(low + high for low, high in zip(ends[::2], ends[1::2], strict=True))
    if form == "cell":
        return Cell((scalar(order), cuts, kind, _kaiser(scalar(order + 1), scalar(beta)), "noscale"))  # type: ignore[arg-type]
    return scalar(order), cuts, scalar(beta), kind


_kaiser = _window(lambda np, n, beta=0.5: np.kaiser(n, beta))

FUNCTIONS: dict[str, Function] = {
    "fir1": _fir1,
    "firpm": _firpm,
    "remez": _firpm,
    "firls": _firls,
    "firpmord": _firpmord,
    "kaiserord": _kaiserord,
    "hamming": _window(lambda np, n: np.hamming(n)),
    "hann": _window(lambda np, n: np.hanning(n)),
    # MATLAB's leaves out the zeros at the ends, whereas Octave's is `hann`.
    "hanning": _window(lambda np, n: np.hanning(n + 2)[1:-1]),
    "blackman": _window(lambda np, n: np.blackman(n)),
    "bartlett": _window(lambda np, n: np.bartlett(n)),
    "triang": _window(lambda np, n: 1 - abs(2 * np.arange(n) - n + 1) / (n + n % 2)),
    **dict.fromkeys(("rectwin", "boxcar"), _window(lambda np, n: np.ones(n))),
    "kaiser": _kaiser,
    "chebwin": _from_scipy("chebwin", 100),
    "tukeywin": _from_scipy("tukey", 0.5),
}
