"""The joint estimate of two uncertain variables, one of which is the rate of the other.

Separate ranges forget that a position far ahead needs a speed that was high all along. With exact inputs,
the offset of the rate at row k is `p + V[k]` and that of the position `q + T[k]*p + X[k]`, for two unknowns.
So each row's range is a strip `low <= q + T*p <= high`, and the history is possible if the strips meet.
"""

import bisect
from collections.abc import Callable, Mapping

import numpy as np

from bmc.hybrid.logs.arrays import Array, Estimate, estimate, padded
from encoders.hybrid.logic.syntax import Term, post
from encoders.hybrid.modelplex.history import Chain

_MOST_ROUNDS = 60
_KEPT = 16
"""A block hands on the strips that bind at so many rates."""
_PADDING = 2.0**-48


class Strips:
    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._earlier = np.empty((3, 0))
        """T, low and high of the strips of earlier blocks, measured from the present row."""

    def follow(self, ranges: Mapping[str, Array], read: Callable[[str], Estimate], count: int) -> int:
        """How many of the first `count` steps are possible. Narrows the rate's range at the end of those."""
        chain = self.chain

        def change(name: str, term: Term) -> Estimate:
            return estimate(term, read).plus(read(name)).plus(read(post(name)).negated())

        slope = _first(estimate(chain.slope, read), count)
        times, drifts = (
            _summed(slope, count),
            _summed(_first(change(chain.rate, chain.rate_change), count), count),
        )
        steps = _first(change(chain.position, chain.change), count).plus(slope.times(_first(drifts, count)))
        shifts = _summed(steps, count)
        (below, above), (slower, faster) = (
            ranges[name][:, : count + 1] for name in (chain.position, chain.rate)
        )
        least = np.fmax.accumulate(-padded(slower + drifts.value) - drifts.doubt())
        most = np.fmin.accumulate(padded(faster - drifts.value) + drifts.doubt())
        finite = np.isfinite(least) & np.isfinite(most)
        if not finite[-1] or not np.isfinite(shifts.doubt()[-1] + times.doubt()[-1]):
            self._earlier = np.empty((3, 0))
            return count
        start = int(finite.argmax())
        speed = max(abs(least[start]), abs(most[start]))
        slack = shifts.doubt() + speed * (times.doubt() + np.abs(times.value) * _PADDING)
        own = [times.value, -padded(below + shifts.value) - slack, padded(above - shifts.value) + slack]
        earlier = self._earlier + speed * _PADDING * np.abs(self._earlier[0]) * np.array([[0], [-1], [1]])
        strips, old = np.concatenate((earlier, own), axis=1), earlier.shape[1]

        def rates(row: int) -> tuple[float, float]:
            row = max(row, start)
            time, low, high = strips[:, : old + row + 1]
            return _least(time, low, high, least[row]), -_least(-time, low, high, -most[row])

        if (found := rates(count))[0] > found[1]:
            count = max(bisect.bisect(range(count), False, key=lambda row: np.greater(*rates(row))) - 1, 0)
            found = rates(count)
        if found[0] <= found[1]:
            doubt, drift = drifts.doubt()[count], drifts.value[count]
            known = padded(np.array([-found[0] - drift, found[1] + drift])) + doubt
            np.minimum(ranges[chain.rate][:, count], known, out=ranges[chain.rate][:, count])
            self._hand_on(
                strips[:, : old + count + 1], found, drifts.at(count), shifts.at(count), times.at(count)
            )
        return count

    def _hand_on(
        self, strips: Array, rates: tuple[float, float], drift: Estimate, shift: Estimate, time: Estimate
    ) -> None:
        """The next block's unknowns are `p + drift` and `q + time*p + shift`."""
        tried = np.linspace(*rates, _KEPT)[:, None] * strips[0]
        kept = np.union1d((strips[1] - tried).argmax(axis=1), (strips[2] - tried).argmin(axis=1))
        times, low, high = strips[:, kept]
        back = Estimate.exact(times).plus(time.negated())
        moved = back.times(drift).plus(shift)
        slack = moved.doubt() + back.doubt() * (max(map(abs, rates)) + drift.size + drift.doubt())
        self._earlier = np.array(
            [back.value, -padded(-low - moved.value) - slack, padded(high + moved.value) + slack]
        )


def _least(times: Array, low: Array, high: Array, rate: float) -> float:
    """The least p from `rate` on at which the strips meet, by Newton's method; infinite if there is none."""
    for _ in range(_MOST_ROUNDS):
        j, i = int((low - times * rate).argmax()), int((high - times * rate).argmin())
        excess, span = low[j] - high[i], times[j] - times[i]
        if not excess - span * rate > _PADDING * (abs(low[j]) + abs(high[i]) + abs(span * rate)):
            break
        if span <= 0:
            return np.inf
        rate = excess / span - _PADDING / 4 * (abs(low[j]) + abs(high[i])) / span
    return rate


def _first(values: Estimate, count: int) -> Estimate:
    return values.at(slice(count))


def _summed(steps: Estimate, count: int) -> Estimate:
    """From 0, at each row."""
    totals = Estimate.nearest(np.concatenate(([0.0], np.cumsum(np.broadcast_to(steps.value, count)))))
    errors = np.concatenate(([0.0], np.broadcast_to(steps.error, count))) + totals.error
    return Estimate(totals.value, np.cumsum(errors), totals.size)
