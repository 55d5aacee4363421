"""A monitor's verdict and margin on every step of a block of rows.

Floating point settles each comparison that is further from its boundary than rounding could reach. The rest,
which include every equation that holds, are settled in integers. So each verdict is exact.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from bmc.hybrid.logs.arrays import Array, Estimate, Ratio, estimate, exactly
from bmc.hybrid.logs.csv_blocks import SHORT, Rows
from bmc.hybrid.logs.errors import fitting
from encoders.hybrid.logic.syntax import post
from encoders.hybrid.modelplex.conditions import Condition, Group
from encoders.hybrid.modelplex.tolerance import Branch

_BEFORE, _AFTER = slice(None, -1), slice(1, None)


@dataclass(frozen=True)
class _Sketch:
    """What floating point says of a part of the monitor."""

    part: Group | Condition
    possible: Array
    gap: Estimate | None = None
    parts: Sequence["_Sketch"] = ()


class Steps:
    def __init__(self, rows: Rows, columns: Sequence[str], state: Sequence[str]) -> None:
        self._rows = rows
        self._count = len(rows.lines) - 1
        self._places: Mapping[str, tuple[int, slice]] = {
            **{name: (k, _BEFORE) for k, name in enumerate(columns)},
            **{post(name): (k, _AFTER) for k, name in enumerate(columns) if name in state},
        }
        self._estimates: dict[int, Estimate] = {}
        self._ratios: dict[int, Ratio] = {}
        self._sketches: dict[Condition, _Sketch] = {}

    def judged(self, monitor: Group) -> tuple[Array, Array]:
        """Whether each step is accepted, and its margin."""
        with np.errstate(all="ignore"):
            sketch = self._sketch(monitor)
            return self._settle(sketch, sketch.possible)

    def fitted(self, branches: Sequence[Branch], wanted: Array) -> Array:
        """Of the `wanted` steps, those for which floating point shows that one of the branches is met."""
        left = wanted.copy()
        for branch in branches:
            if left.any() and len(steps := np.flatnonzero(left & self.judged(branch.near)[0])):
                with np.errstate(all="ignore"):
                    left[fitting(branch, self.estimate, steps)] = False
        return wanted & ~left

    def possible(self, monitor: Group) -> Array:
        """False only where the step is surely rejected."""
        return self._sketch(monitor).possible

    def unchanged(self, name: str) -> Array:
        column = self._places[name][0]
        values = self._rows.floats[column] if self._rows.short[column] else self._whole_column(column).top
        return np.full(self._count, True) if isinstance(values, int) else values[_BEFORE] == values[_AFTER]

    def _sketch(self, part: Group | Condition) -> _Sketch:
        if isinstance(part, Condition):
            if part not in self._sketches:
                gap = estimate(part.gap, self.estimate)
                self._sketches[part] = _Sketch(part, np.broadcast_to(~gap.is_negative(), self._count), gap)
            return self._sketches[part]
        parts = [self._sketch(inner) for inner in part.parts]
        return _Sketch(part, self._joined(part.every, [inner.possible for inner in parts]), parts=parts)

    def _settle(self, sketch: _Sketch, matters: Array) -> tuple[Array, Array]:
        """Where it `matters`, exactly. Elsewhere a comparison beside this part is surely false."""
        part = sketch.part
        if isinstance(part, Group):
            settled = [self._settle(inner, matters & inner.possible) for inner in sketch.parts]
            margin = np.full(self._count, math.inf if part.every else -math.inf)
            for _, other in settled:
                (np.minimum if part.every else np.maximum)(margin, other, out=margin)
            return self._joined(part.every, [true for true, _ in settled]), margin
        assert sketch.gap is not None
        true = np.array(sketch.possible)
        margin = np.array(np.broadcast_to(sketch.gap.value, self._count))
        if len(close := np.flatnonzero(matters & ~sketch.gap.is_positive())):
            gap = exactly(part.gap, lambda name: self._ratio(name, close))
            true[close] = (gap.bottom != 0) & (gap.top > 0 if part.strict else gap.top >= 0)
            margin[close] = np.where(gap.bottom == 0, -math.inf, np.where(gap.top == 0, 0.0, margin[close]))
        margin = np.where(true, math.inf if part.selects else np.fmax(margin, 0.0), np.minimum(margin, 0.0))
        return true, np.where(np.isnan(margin), -math.inf, margin)

    def _joined(self, every: bool, truths: Sequence[Array]) -> Array:
        joined = np.full(self._count, every)
        for truth in truths:
            (np.logical_and if every else np.logical_or)(joined, truth, out=joined)
        return joined

    def estimate(self, name: str) -> Estimate:
        """Its error is that of the block's largest reading."""
        column, side = self._places[name]
        if column not in self._estimates:
            values = self._rows.floats[column]
            low, high = values.min(), values.max()
            values = values[0] if low == high else np.ascontiguousarray(values)
            self._estimates[column] = Estimate.nearest(values, size=max(-low, high))
        whole = self._estimates[column]
        return Estimate(whole.value[side], whole.error, whole.size) if whole.value.ndim else whole

    def _ratio(self, name: str, steps: Array) -> Ratio:
        column, side = self._places[name]
        if self._rows.short[column] or column in self._ratios or len(steps) > self._count // 20:
            whole = self._whole_column(column)
            return whole if isinstance(whole.top, int) else Ratio(whole.top[side][steps], whole.bottom)
        return _parsed([self._rows.row(k + (side is _AFTER))[column] for k in steps.tolist()])

    def _whole_column(self, column: int) -> Ratio:
        if column not in self._ratios:
            found = _recovered(self._rows.floats[column]) if self._rows.short[column] else None
            self._ratios[column] = found or _parsed(self._rows.texts(column))
        return self._ratios[column]


def _recovered(floats: Array) -> Ratio | None:
    """Short decimals from their doubles: no two decimals of at most `SHORT` digits have the same double."""
    for places in range(SHORT + 1):
        scale = 10**places
        if np.abs(floats).max() * scale >= 10**SHORT:
            break
        if all((np.rint(part * scale) / scale == part).all() for part in (floats[:50], floats)):
            tops = np.rint(floats * scale).astype(np.int64)
            return Ratio(int(tops[0]) if tops.min() == tops.max() else tops, scale)
    return None


def _parsed(texts: Sequence[str]) -> Ratio:
    ratios = {text: Decimal(text).as_integer_ratio() for text in set(texts)}
    scale = math.lcm(*{bottom for _, bottom in ratios.values()})
    tops = {text: top * (scale // bottom) for text, (top, bottom) in ratios.items()}
    return Ratio(
        tops[texts[0]] if len(tops) == 1 else np.array([tops[t] for t in texts], dtype=object), scale
    )
