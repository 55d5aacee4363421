"""Bounds, for all time, on linear forms of the state of x' = A x + B w, with each w anywhere in a box.

For a form c, take any rows r(0), ..., r(N) at all, and their residuals e(0) = c - r(0) and
e(k) = r(k-1) A - r(k). Then, with n the lesser of N and T,

    c x(T) = sum over k < n of r(k) B w(T-1-k)  +  r(n) x(T-n)  +  sum over k <= n of e(k) x(T-k).

So the rows need no trust, and are simply c A^k in floating point. The first sum is bounded term by term. The
rest is a small multiple of bounds on the earlier states, which are themselves such forms: an induction. Each
floating-point sum of m products is taken to be off by m * 2^-52 of the sum of their magnitudes.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates.controller.sample import Weights, split
from encoders.controller.domains.intervals import Interval

EARLY = 256
"""The responses at this many first lags are kept."""
_EPSILON, _TINY, _HUGE = 2.0**-52, 1e-290, 1e100
_MOST_DENSE, _BLOCK_ENTRIES, _MOST_ENTRIES = 600, 2**21, 2**27


class Series:
    def __init__(
        self,
        following: Mapping[Hashable, Weights],
        start: Mapping[Hashable, Fraction | int],
        boxes: Mapping[Hashable, Interval],
        forms: Sequence[Weights],
    ) -> None:
        """Each state's next value and first value. The states that are never other than zero are left out."""
        live = _live(following, start, boxes)
        self.states = {state: i for i, state in enumerate(s for s in following if s in live)}
        self.columns = {symbol: i for i, symbol in enumerate(s for s in boxes if s in live)}
        ends = np.array(
            [
                [_float(_widened(end, side)) for side, end in enumerate(boxes[symbol])]
                for symbol in self.columns
            ]
        ).reshape(-1, 2)
        self._boundless = ~np.isfinite(ends).all(axis=1)
        ends[self._boundless] = 0
        self._middle, self.radius = ends.sum(axis=1) / 2, (ends[:, 1] - ends[:, 0]) / 2
        self._size, self._start = np.abs(ends).max(axis=1), np.array([_float(start[s]) for s in self.states])
        # A state that copies another needs no row: it is bounded by the same `root`, or by a first value.
        self._roots, self._first = np.zeros(len(self.states), int), np.abs(self._start)
        sources: list[Any] = []
        for state, i in self.states.items():
            (parent, weight), *others = following[state].items() or [(None, 0)]
            if not others and weight == 1 and (j := self.states.get(parent, i)) < i:
                self._roots[i], self._first[i] = self._roots[j], max(self._first[i], self._first[j])
            else:
                self._roots[i] = len(sources)
                sources.append(following[state])
        self._count, rows = len(forms), [*forms, *(split(source)[0] for source in sources)]
        self._direct = np.abs(_matrix(sources, self.columns))
        nexts = [following[state] for state in self.states]
        self._a, self._b = _matrix(nexts, self.states, len(nexts) > _MOST_DENSE), _matrix(nexts, self.columns)
        self._r = _matrix(rows, self.states)
        self._residuals, self._magnitudes = np.abs(self._r) * _EPSILON, np.zeros(self._r.shape)
        whole = all(w.denominator == 1 for row in nexts for s, w in row.items() if s in self.states)
        grains = [math.lcm(*(w.denominator for w in row.values())) for row in rows]
        self._grains = np.array(
            [min(g, _HUGE) if whole and g.bit_count() == 1 else _HUGE for g in grains], float
        )
        self._exact, self._sizes = np.zeros(len(rows), bool), np.zeros(len(rows))
        self.lags, self.gains = 0, np.zeros((len(rows), len(self.columns)))
        """The sum of each response's magnitudes."""
        self._total, self._late = np.zeros((len(rows), 2)), np.full((len(rows), 2), -np.inf)
        self.early, self._early_peaks = np.zeros((0, *self.gains.shape)), np.zeros((0, len(rows), 2))
        self._length = max(4, min(EARLY, _BLOCK_ENTRIES // max(1, self._r.size, self.gains.size)))

    def extend(self, patience: float) -> bool:
        """Four times as many lags; or False if more would be of no use, or too many.

        Beyond `patience` lags, it goes on only while the rows shrink.
        """
        sizes = np.abs(self._r).sum(axis=1)
        going = (sizes > 1e-15 * self._magnitudes.sum(axis=1) / max(1, self.lags)) & (sizes < _HUGE)
        shrinks, self._sizes = (sizes < 0.99 * self._sizes)[going].all(), sizes
        if self.lags > max(patience, EARLY) and not shrinks:
            return False
        if self.lags and (
            not going.any() or self.lags * max(self._r.size, 32 * len(self._r)) > _MOST_ENTRIES
        ):
            return False
        wanted = max(4 * self.lags, EARLY, len(self.states) + 1)
        while self.lags < wanted:
            most = _BLOCK_ENTRIES // (self._length * max(1, self._r.size, self.gains.size))
            may_leap = self.lags > max(EARLY, len(self.states)) and len(self.states) <= _MOST_DENSE
            self._advance(max(1, min(most, (wanted - self.lags) // self._length)) if may_leap else 1)
        return True

    def _advance(self, blocks: int) -> None:
        """The blocks are computed side by side, each from an estimate of where the one before it ends."""
        length, (rows, n), starts = self._length, self._r.shape, [self._r.astype(np.longdouble)]
        if blocks > 1:
            leap = np.nan_to_num(np.linalg.matrix_power(self._a.astype(np.longdouble), length)).clip(
                -_HUGE, _HUGE
            )
            for _ in range(blocks - 1):
                starts.append(starts[-1] @ leap)
        r = np.empty((length + 1, blocks * rows, n))
        r[0] = np.concatenate(starts)
        for k in range(length):
            r[k + 1] = r[k] @ self._a
        r = r.reshape(length + 1, blocks, rows, n)
        self._residuals += np.abs(r[-1, :-1] - r[0, 1:]).sum(axis=0)
        self._r, r = r[-1, -1], r[:-1].transpose(1, 0, 2, 3).reshape(blocks * length * rows, n)
        shape = (blocks * length, rows)
        h, magnitudes = (r @ self._b).reshape(*shape, len(self.columns)), np.abs(r).reshape(*shape, n)
        self._magnitudes += magnitudes.sum(axis=0)
        self.gains += np.abs(h).sum(axis=0)
        sums = (np.abs(h) @ self.radius)[..., None] + (h @ self._middle)[..., None] * [1, -1]
        sums = np.concatenate([[self._total], sums]).cumsum(axis=0)
        peaks, self._total = sums[:-1] + (r @ self._start).reshape(*shape, 1) * [1, -1], sums[-1]
        kept = max(0, EARLY - self.lags)
        self.early = np.concatenate([self.early, h[:kept]])
        self._early_peaks = np.concatenate([self._early_peaks, peaks[:kept]])
        self._late = np.maximum(self._late, peaks[kept:].max(axis=0, initial=-np.inf))
        self.lags += blocks * length
        # Small multiples of a power of two are multiplied by integers, and added, with no error.
        largest = (self._magnitudes @ abs(self._a) + self._magnitudes).max(axis=1, initial=0)
        self._exact |= (
            (largest * self._grains < 2**52) & ~self._r.any(axis=1) & (self.lags <= 2 * (EARLY + n))
        )

    def _main(self) -> Any:
        return np.maximum(self._early_peaks.max(axis=0), np.maximum(self._late, self._total))

    def relief(self, row: int, savings: Any) -> Any:
        """By side, how far a row's peak falls if sample T is less by `savings[T]`, or by the last of them."""
        late = np.maximum(self._late, self._total)[row] - savings[-1]
        peak = self._main()[row]
        fall = peak - np.maximum((self._early_peaks[:, row] - savings).max(axis=0), late)
        return np.nan_to_num(fall - 4 * _EPSILON * (abs(peak) + savings[-1]), posinf=0).clip(0)

    def peaks(self) -> tuple[Any, Any]:
        """The largest of the first sums, by form and side; and for each form a bound on all else."""
        main = self._main()
        reached = self._magnitudes @ np.abs(self._b)
        count = self.lags + len(self.states) + len(self.columns) + 16
        rounding = (reached @ self._size + self._magnitudes @ np.abs(self._start)) * count * _EPSILON
        rounding += _TINY * self._magnitudes.any(axis=1)
        rounding[(reached * self._boundless).any(axis=1)] = np.inf
        weights = self.weights_of_states()
        sizes = self.sizes(np.abs(main).max(axis=1) + rounding, weights)
        rest = rounding + _times(weights, sizes) * (1 + 1e-9)
        return main[: self._count], np.where(np.isfinite(main.sum(axis=1) + rest), rest, np.inf)[
            : self._count
        ]

    def weights_of_states(self) -> Any:
        """By row and state: the residuals and the last row, in magnitude."""
        spread = self._magnitudes @ abs(self._a)
        errors = spread * (len(self.states) + 2) * _EPSILON + _TINY * (
            (self._magnitudes > 0) @ abs(self._a) > 0
        )
        weights = (self._residuals + errors + np.abs(self._r)) * (1 + 1e-7)
        return np.where(self._exact[:, None], 0, np.where(np.isfinite(weights), weights, np.inf))

    def contraction(self, weights: Any) -> Any:
        """The same for the rows of the roots, by root."""
        matrix = np.zeros((len(weights) - self._count,) * 2)
        np.add.at(matrix.T, self._roots, weights[self._count :].T)
        return matrix

    def sizes(self, known: Any, weights: Any) -> Any:
        """A bound on each state's magnitude, checked to be inductive; infinite where none is."""
        matrix = self.contraction(weights)
        direct = _times(self._direct, np.where(self._boundless, np.inf, self._size))
        base = (known[self._count :] + direct + _times(weights[self._count :], self._first)) * (1 + 1e-9)
        sizes = geometric(matrix, base + 1e-9 * geometric(matrix, base))
        while (failing := ~((base + _times(matrix, sizes)) * (1 + 1e-12) <= sizes) & (sizes != np.inf)).any():
            sizes[failing] = np.inf
        return sizes[self._roots] + self._first


def geometric(matrix: Any, base: Any) -> Any:
    """An estimate of base + M base + M^2 base + ..., which is capped."""
    total, power = np.nan_to_num(base, nan=_HUGE).clip(0, _HUGE), matrix.clip(0, _HUGE)
    for _ in range(24):
        total, power = (total + power @ total).clip(0, _HUGE), (power @ power).clip(0, _HUGE)
        if not power.any():
            break
    return total


def _times(weights: Any, sizes: Any) -> Any:
    """A product in which zero times infinity is zero."""
    return np.where((weights == 0) | (sizes == 0), 0, weights * sizes).sum(axis=1)


def _float(value: Any) -> float:
    """Within 2^-53 of it, in proportion; a number for which that cannot be promised spoils every bound."""
    return float(value) if not value or 1e-290 < abs(value) < 1e300 else math.nan


def _widened(end: Any, side: int) -> Any:
    return (-1e-280, 1e-280)[side] if 0 < abs(end) < 1e-280 else end


def _matrix(rows: Sequence[Weights], columns: Mapping[Hashable, int], sparse: bool = False) -> Any:
    entries = [
        (i, columns[s], _float(w)) for i, row in enumerate(rows) for s, w in row.items() if s in columns
    ]
    i, j, values = (list(part) for part in zip(*entries, strict=True)) if entries else ([], [], [])
    if sparse:
        from scipy.sparse import csr_array

        return csr_array((values, (i, j)), shape=(len(rows), len(columns)))
    matrix = np.zeros((len(rows), len(columns)))
    matrix[i, j] = values
    return matrix


def _live(
    following: Mapping[Hashable, Weights],
    start: Mapping[Hashable, Fraction | int],
    boxes: Mapping[Hashable, Interval],
) -> set[Hashable]:
    readers: dict[Hashable, list[Hashable]] = {}
    for state, weights in following.items():
        for symbol in weights:
            readers.setdefault(symbol, []).append(state)
    waiting = [s for s, box in boxes.items() if any(box) and s in readers] + [s for s in start if start[s]]
    live = set(waiting)
    while waiting:
        fresh = set(readers.get(waiting.pop(), ())) - live
        live |= fresh
        waiting += fresh
    return live
