"""Pole-zero plots before and after quantization. Floating point is good enough to draw with."""

import cmath
import math
from collections.abc import Sequence
from typing import Literal

from bmc.result import Chart, Series
from encoders.algebra.matrices import diagonal_blocks
from encoders.controller.design import StateSpace

_NEAR = 0.25
"""Poles this close to z = 1 get a second, enlarged plot."""
_FAR = 4.0
"""Zeros further out are left off, so that the circle stays visible."""
_MOST_STATES_FOR_ZEROS = 128


def pole_charts(ideal: StateSpace, quantized: StateSpace) -> list[Chart]:
    import numpy as np

    try:
        with np.errstate(all="ignore"):
            roots = {"ideal poles": _poles(ideal), "quantized poles": _poles(quantized)}
            roots |= {"ideal zeros": _zeros(ideal), "quantized zeros": _zeros(quantized)}
    except (OverflowError, np.linalg.LinAlgError):
        return []
    charts = [_chart("Poles and zeros before and after quantization", roots, math.pi, math.inf)]
    distances = [abs(z - 1) for z in (*roots["ideal poles"], *roots["quantized poles"]) if abs(z - 1) < _NEAR]
    if reach := 1.3 * max(distances, default=0):
        charts.append(_chart("Near z = 1", roots, reach, reach))
    return charts


def _chart(title: str, roots: dict[str, list[complex]], arc: float, reach: float) -> Chart:
    circle = [cmath.exp(1j * arc * k / 45) for k in range(-45, 46)]
    series = [Series("unit circle", *_parts(circle), "limit")]
    for name, points in roots.items():
        shown = [z for z in points if abs(z - 1) <= reach]
        style: Literal["crosses", "points"] = "crosses" if name.endswith("poles") else "points"
        series.append(Series(name if shown else "", *_parts(shown), style))
    return Chart(title, "real", "imaginary", series, "equal")


def _parts(points: Sequence[complex]) -> tuple[list[float], list[float]]:
    return [z.real for z in points], [z.imag for z in points]


def _poles(system: StateSpace) -> list[complex]:
    import numpy as np

    return [
        complex(z) for block in diagonal_blocks(system.a) for z in np.linalg.eigvals(np.array(block, float))
    ]


def _zeros(system: StateSpace) -> list[complex]:
    """A square system's zeros: the finite eigenvalues of its system pencil, by shift and invert."""
    import numpy as np

    if system.inputs != system.outputs or not 0 < system.states <= _MOST_STATES_FOR_ZEROS:
        return []
    shift, states = 0.731 + 1.377j, np.diag([1.0] * system.states + [0.0] * system.inputs)
    rows = [[*left, *right] for left, right in zip(system.a + system.c, system.b + system.d, strict=True)]
    inverse = np.linalg.pinv(np.array(rows, float) - shift * states)
    zeros = shift + 1 / np.linalg.eigvals(inverse @ states)
    return [complex(z) for z in zeros if abs(z) < _FAR]
