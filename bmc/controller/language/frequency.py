"""The settings of the frequency properties."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from bmc.controller.language.matlab.values import ScriptError, Value, as_matrix, exact_number
from bmc.controller.language.matlab.workspace import Workspace
from encoders.controller.frequency import PROPERTIES, Band, FrequencySpec

LIMITS = ("magnitude_limit", "phase_limit", "magnitude_mask", "gain_margin_limit", "phase_margin_limit")
_MOST_DECIBELS = 200
_NYQUIST_SLACK = 1e-9
"""fs / 2 may be a rounding error beyond 1 / (2 Ts)."""


def is_wanted(workspace: Workspace, properties: Sequence[str]) -> bool:
    """Otherwise `band` and the sample time are the script's own business."""
    asked = {text.strip().lower().replace("_", "-") for text in properties}
    return any(name in workspace for name in LIMITS) or bool(asked & set(PROPERTIES))


def frequency_spec(workspace: Workspace, sample_time: Fraction | None) -> FrequencySpec:
    rate = _sample_rate(workspace, sample_time)

    def bands(value: Value) -> tuple[Band, ...]:
        return tuple(_band(low, high, rate) for low, high in _rows(value, 2, "[f1 f2] in Hz"))

    def mask(value: Value) -> tuple[tuple[Band, float, float], ...]:
        rows = _rows(value, 4, "[f1 f2 least most] in Hz and dB")
        for _, _, least, most in rows:
            finite = [level for level, end in ((least, -math.inf), (most, math.inf)) if level != end]
            if least > most or not finite or max(map(abs, finite)) > _MOST_DECIBELS:
                raise ScriptError(
                    f"a row's gains must be in order and within {_MOST_DECIBELS} dB; one may be infinite"
                )
        return tuple((_band(low, high, rate), least, most) for low, high, least, most in rows)

    return FrequencySpec(
        workspace.optional("band", bands) or FrequencySpec.bands,
        workspace.optional("magnitude_limit", _below(_MOST_DECIBELS, "dB")),
        workspace.optional("phase_limit", _below(90, "degrees")),
        workspace.optional("magnitude_mask", mask) or (),
        workspace.optional("gain_margin_limit", _below(_MOST_DECIBELS, "dB")),
        workspace.optional("phase_margin_limit", _below(180, "degrees")),
        rate,
    )


def _sample_rate(workspace: Workspace, sample_time: Fraction | None) -> float | None:
    """Filter designs also call the edge of the stop band `fs`. One from `--set` goes before the other."""
    names = [name for name in ("fs", "Fs") if name in workspace]
    names = [name for name in names if workspace.variables[name].overridden] or names
    rates = [workspace.get(name, _rate) for name in names]
    if sample_time is None:
        if len(set(rates)) > 1:
            options = " or ".join(f"--set Ts=1/{rate:.12g}" for rate in rates)
            raise workspace.error(
                "fs", f"fs and Fs differ, and either could be the sample rate: give {options}"
            )
        return rates[0] if rates else None
    rate = float(1 / sample_time)
    if rates and not any(math.isclose(rate, stated, rel_tol=1e-6) for stated in rates):
        raise workspace.error(
            names[0], f"{names[0]} is {rates[0]:g} Hz, but the sample time gives {rate:g} Hz; clear one"
        )
    return rate


def _rate(value: Value) -> float:
    if (number := exact_number(value)) <= 0:
        raise ScriptError("a sample rate must be positive")
    return float(number)


def _below(most: int, unit: str) -> Callable[[Value], float]:
    def convert(value: Value) -> float:
        if not 0 <= (number := exact_number(value)) < most:
            raise ScriptError(f"it must be at least 0 and less than {most} {unit}")
        return float(number)

    return convert


def _rows(value: Value, width: int, form: str) -> list[list[float]]:
    matrix = as_matrix(value)
    matrix = matrix.transposed() if matrix.shape == (width, 1) else matrix
    if not matrix.shape[0] or matrix.shape[1] != width:
        raise ScriptError(f"expected rows of {form}, but it is {matrix.size}")
    if any(isinstance(entry, complex) or entry != entry for entry in matrix.data):
        raise ScriptError(f"expected real numbers, as {form}")
    return [[float(entry.real) for entry in row] for row in matrix.rows]


def _band(low: float, high: float, rate: float | None) -> Band:
    if rate is None:
        raise ScriptError("frequencies in Hz need the sample time: set Ts or fs")
    if not 0 <= low <= high <= rate / 2 * (1 + _NYQUIST_SLACK):
        raise ScriptError(
            f"frequencies must be in order, and from 0 to half the sample rate, {rate / 2:g} Hz"
        )
    return min(0.5, low / rate), min(0.5, high / rate)
