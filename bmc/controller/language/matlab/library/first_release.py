"""The designs that 0.1.0 took from scipy. Its counterexamples replay only on the very same coefficients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import signal

from bmc.controller.language.matlab.library.filters import band
from bmc.controller.language.matlab.library.sections import sections_by
from bmc.controller.language.matlab.values import (
    Function,
    Matrix,
    Number,
    Value,
    as_int,
    as_real,
    column,
    from_array,
    row,
    scalar,
    to_array,
)


def _band(edges: Value, words: Sequence[Value]) -> tuple[Any, str, bool]:
    frequencies, kind, analog = band(edges, words)
    return frequencies[0] if len(frequencies) == 1 else frequencies, kind, analog


def _classical(name: str, ripples: int) -> Function:
    def design(order: Value, *more: Value, count: int) -> tuple[Value, ...]:
        decibels = [float(as_real(value)) for value in more[:ripples]]
        edges, kind, analog = _band(more[ripples], more[ripples + 1 :])
        parts = getattr(signal, name)(
            as_int(order), *decibels, edges, kind, analog, "zpk" if count == 3 else "ba"
        )
        if count == 3:
            results = [column(parts[0].tolist()), column(parts[1].tolist()), scalar(float(parts[2]))]
        else:
            results = [row([0.0] * (len(parts[1]) - len(part)) + part.tolist()) for part in parts]
        return tuple(replace(result, analog=analog) for result in results)

    return design


def _least_order(name: str) -> Function:
    def estimate(
        passband: Value, stopband: Value, ripple: Value, loss: Value, *words: Value
    ) -> tuple[Value, ...]:
        (passed, _, analog), (stopped, _, _) = _band(passband, words), _band(stopband, words)
        order, edges = getattr(signal, name)(
            passed, stopped, float(as_real(ripple)), float(as_real(loss)), analog
        )
        return scalar(int(order)), stopband if name == "cheb2ord" else from_array(np.asarray(edges))

    return estimate


def _fir1(order: Value, edges: Value, *words: Value) -> Matrix:
    frequencies, kind, _ = _band(edges, [word for word in words if isinstance(word, str)])
    taps = (as_int(order) + 1) | (kind in ("highpass", "bandstop"))
    windows = [to_array(word).ravel() for word in words if isinstance(word, Matrix)] or [np.hamming(taps)]
    shaped = signal.firwin(taps, frequencies, window="boxcar", pass_zero=kind, scale=False) * windows[0]
    centre = np.mean(frequencies) if kind == "bandpass" else float(kind == "highpass")
    return from_array(shaped / (shaped @ np.cos(np.pi * centre * (np.arange(taps) - (taps - 1) / 2))))


def _paired(zeros: Sequence[Number], poles: Sequence[Number]) -> Any:
    rows = signal.zpk2sos(to_array(row(zeros)).ravel(), to_array(row(poles)).ravel(), 1.0)
    delay = len(poles) - len(zeros)
    # scipy fills up with zeros at the origin, each of which takes one sample off the delay.
    for section in rows:
        while delay and not section[2]:
            section[:3], delay = (0.0, section[0], section[1]), delay - 1
    return rows.tolist()


FUNCTIONS: dict[str, Function] = {
    **{name: _classical(name, k) for name, k in {"butter": 0, "cheby1": 1, "cheby2": 1, "ellip": 2}.items()},
    **{name: _least_order(name) for name in ("cheb1ord", "cheb2ord", "ellipord")},
    "fir1": _fir1,
    **sections_by(_paired),
}
