"""Bode plots of the ideal against the quantized system. They illustrate a verdict, and decide nothing."""

import math
from collections.abc import Sequence

import numpy as np

from bmc.result import Chart, Series
from encoders.controller.frequency import RESPONSE, FrequencySpec, Gain, Phase, Responses, cosine_of
from encoders.controller.transfer import Ratio, loop_gains

_POINTS = 240
_MOST_EXACT = 24
"""Coefficients. A short polynomial may have clustered roots, which doubles would smear."""
_DEPTH = 140.0
"""The dB shown below the peak."""


def charts(name: str, responses: Responses, marked: float | None) -> list[Chart]:
    """Of the first channel or loop. `marked` is a share of the sample rate."""
    spec, datapath = responses.spec, responses.datapath
    if name == RESPONSE:
        channel, (ours, ideal) = next(iter(responses.channels.items()))
        title = f"Frequency response {channel}"
    else:
        ours, ideal = (next(iter(loop_gains(datapath, is_ideal).values())) for is_ideal in (False, True))
        title = "Loop gain"
    edges = [edge for band in (*spec.bands, *(row[0] for row in spec.mask)) for edge in band if edge]
    is_long = max(len(ours.top), len(ideal.top)) > _MOST_EXACT
    first = min(1e-3, *(edge / 10 for edge in (*edges, marked or 0.5)))
    shares = np.linspace(0, 0.4999, 8 * _POINTS) if is_long else np.geomspace(first, 0.4999, _POINTS)
    across = (shares * (spec.rate or 1)).tolist()
    (gain, phase), (ideal_gain, ideal_phase) = (_curves(ratio, shares.tolist()) for ratio in (ours, ideal))
    floor = max(filter(math.isfinite, [*gain, *ideal_gain]), default=0.0) - _DEPTH
    gains = [
        Series(n, across, np.maximum(y, floor).tolist())
        for n, y in (("ideal", ideal_gain), ("quantized", gain))
    ]
    phases = [Series("ideal", across, ideal_phase), Series("quantized", across, phase)]
    with np.errstate(all="ignore"):
        change = [Series("quantized less ideal", across, np.subtract(gain, ideal_gain).tolist())]
    if name == RESPONSE:
        gains += _limits(spec, spec.mask, shares[0])
        if spec.magnitude_limit is not None:
            inside = [any(low <= share <= high for low, high in spec.bands) for share in shares]
            change = [Series(change[0].name, across, np.where(inside, change[0].y, np.nan).tolist())]
            change += _limits(
                spec, [(b, -spec.magnitude_limit, spec.magnitude_limit) for b in spec.bands], shares[0]
            )
    if marked is not None:
        at = max(marked, float(shares[0]))
        gains.append(
            Series("failure", [at * (spec.rate or 1)], [max(floor, _curves(ours, [at])[0][0])], "failure")
        )
    label = "Hz" if spec.rate else "share of the sample rate"
    drawn = [(title, "dB", gains), ("Phase", "degrees", phases), ("Change of gain", "dB", change)]
    return [
        Chart(text, label, unit, series, "linear" if is_long else "log-x") for text, unit, series in drawn
    ]


def _curves(ratio: Ratio, shares: Sequence[float]) -> tuple[list[float], list[float]]:
    """Gain in dB, and phase in degrees without its jumps."""
    if len(ratio.top) <= _MOST_EXACT:
        cosines = list(map(cosine_of, shares))
        gains, phases = list(map(Gain(ratio).at, cosines)), list(map(Phase(ratio).at, cosines))
    else:
        size, delays = max(map(abs, ratio.bottom)), np.exp(-2j * np.pi * np.array(shares))
        top, bottom = (
            np.polyval([value / size for value in p[::-1]], delays) for p in (ratio.top, ratio.bottom)
        )
        with np.errstate(all="ignore"):
            gains, phases = (
                (20 * np.log10(np.abs(top / bottom))).tolist(),
                np.angle(top / bottom, deg=True).tolist(),
            )
    return gains, np.unwrap(phases, period=360).tolist()


def _limits(
    spec: FrequencySpec, rows: Sequence[tuple[tuple[float, float], float, float]], first: float
) -> list[Series]:
    return [
        Series("limit", [max(edge, first) * (spec.rate or 1) for edge in band], [level] * 2, "limit")
        for band, *levels in rows
        for level in filter(math.isfinite, levels)
    ]
