"""What the roundings of one word cannot all add at once.

A word is multiplied by several coefficients, now and as it moves down a delay line. The boxes let every such
product take its worst error; in truth one word fixes them all, so it is enough to try each word.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from encoders.controller.domains.intervals import Interval
from encoders.controller.formats import Scaling

_MOST_WORK = 2**34


def savings(uses: Sequence[tuple[Scaling, Fraction]], worth: Any, span: Interval, own: Any | None) -> Any:
    """By lag and side. `worth` is by lag and use; for an input, `own` is what its value is worth."""
    none, (low, high) = np.zeros((len(worth), 2)), span
    period = 2 * max(scaling.denominator for scaling, _ in uses)
    largest = max(-low, high, 1) * max(abs(scaling.numerator) for scaling, _ in uses)
    if any(period % (2 * scaling.denominator) for scaling, _ in uses) or 2 * (largest + period) >= 2**63:
        return none
    # Among words of one sign the errors repeat, and a multiple of the word is greatest near an end.
    windows = set()
    for first, last in ((int(low), min(int(high), -1)), (max(int(low), 0), int(high))):
        windows.add((first, min(last + 1, first + period)))
        if own is not None:
            windows.add((max(first + period, last + 1 - period), last + 1))
    boxes = [[float(end * weight) for end in scaling.error] for scaling, weight in uses]
    if own is not None:
        worth, boxes = np.concatenate([worth, own[:, None]], axis=1), [*boxes, [float(low), float(high)]]
    if worth.size * sum(max(0, stop - first) for first, stop in windows) > _MOST_WORK:
        return none
    found, chunk = np.full((len(worth), 2), -np.inf), max(256, 2**18 // max(worth.shape))
    for first, stop in windows:
        for start in range(first, stop, chunk):
            words = np.arange(start, min(start + chunk, stop))
            errors = [
                (s.of_words(words) * s.denominator - s.numerator * words) * float(weight / s.denominator)
                for s, weight in uses
            ]
            added = worth @ np.array(errors + [words] * (own is not None))
            found = np.maximum(found, np.stack([added.max(axis=1), -added.min(axis=1)], axis=1))
    corners = worth[:, :, None] * np.array(boxes)
    free = np.stack([corners.max(axis=2).sum(axis=1), -corners.min(axis=2).sum(axis=1)], axis=1)
    doubt = 1e-11 * np.abs(corners).sum(axis=(1, 2))[:, None]
    return np.nan_to_num(free - found - doubt, nan=0, posinf=0).clip(0)
