"""Carrying the ranges of `encoders.hybrid.modelplex.history` along a block of steps at once.

A range is kept as offsets from the variable's readings, and as a pair of upper bounds: on minus the offset
and on the offset. So both ends follow one recurrence, and a pair whose sum is negative is empty. All
rounding is outward.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from bmc.hybrid.language.numbers import to_float
from bmc.hybrid.logs.arrays import Array, Estimate, estimate, padded
from bmc.hybrid.logs.chains import Strips
from encoders.hybrid.logic.syntax import post
from encoders.hybrid.logic.text import number_text
from encoders.hybrid.modelplex.conditions import Group
from encoders.hybrid.modelplex.history import Rule, Tracking

_MOST_PASSES = 8
_NOTHING = Estimate.exact(np.float64(0))


class Estimator:
    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._radii = {name: padded(to_float(error)) for name, error in tracking.errors.items()}
        self._radii |= dict.fromkeys(tracking.unmeasured, math.inf)
        self._last = {name: np.full(2, self._radii[name]) for name in tracking.variables}
        self.ranges = dict.fromkeys(tracking.variables, (-math.inf, math.inf))
        """Of the true values, at the last row that was accepted."""
        self._strips = [Strips(chain) for chain in tracking.chains]
        self.symbols = tracking.readings
        self.reason = ""
        """Why the first rejected step was."""

    def follow(
        self, reading: Callable[[str], Estimate], possible: Callable[[Group], Array], count: int
    ) -> int | None:
        """Takes the next `count` steps, and gives the first that no true values can make, if there is one."""
        tracking = self._tracking

        def read(symbol: str) -> Estimate:
            return _NOTHING if symbol in tracking.hidden else reading(symbol)

        with np.errstate(all="ignore"):
            open_ = [np.array(np.broadcast_to(possible(case.near), count)) for case in tracking.cases]
            ranges = {name: np.full((2, count + 1), self._radii[name]) for name in tracking.variables}
            for name, found in ranges.items():
                found[:, 0] = self._last[name]
            end, blamed = count, ""
            for _ in range(1 if tracking.settled else _MOST_PASSES):
                widths = [found.sum(axis=0) for found in ranges.values()]
                for name in tracking.variables:
                    empty = self._narrow(name, ranges, open_, read, end)
                    if empty[:end].any():
                        end, blamed = int(empty.argmax()), name
                if all(
                    (r.sum(axis=0) >= 0.99 * w)[: end + 1].all()
                    for r, w in zip(ranges.values(), widths, strict=True)
                ):
                    break
            for strips in self._strips:
                if end and (possible_steps := strips.follow(ranges, read, end)) < end:
                    end, blamed = possible_steps, strips.chain.rate
        for name, found in ranges.items():
            self._last[name] = found[:, end]
            side = read(post(name) if end else name).at(np.array([max(end - 1, 0)]))
            middle = float(np.ravel(side.value)[0])
            self.ranges[name] = middle - float(found[0, end]), middle + float(found[1, end])
        if end == count:
            return None
        self.reason = self._reason(blamed)
        return end

    def accepts(self, readings: Mapping[str, Fraction]) -> bool:
        """Takes one step."""

        def reading(symbol: str) -> Estimate:
            return Estimate.nearest(np.float64(to_float(readings[symbol])))

        def possible(near: Group) -> bool:
            """An infinite margin says only that a divisor is within its error of zero."""
            accepted, margin = near.judged(readings)
            return accepted or margin == -math.inf

        return self.follow(reading, possible, 1) is None

    def _narrow(
        self,
        name: str,
        ranges: dict[str, Array],
        open_: Sequence[Array],
        read: Callable[[str], Estimate],
        end: int,
    ) -> Array:
        """Narrows one variable's ranges, closes the cases that they rule out, and says which steps fail.

        A step narrows the range at its start only for itself, so a range owes nothing to later rows, and the
        step that is blamed is the first that cannot follow those before it.
        """
        own, count = ranges[name], len(open_[0])
        hull = np.full((3, 2, count), -math.inf)
        for case, mask in zip(self._tracking.cases, open_, strict=True):
            if not len(steps := np.flatnonzero(mask[:end])):
                continue
            limits = self._limits(name, case.rules[name], ranges, read, steps)
            before, after, change = limits
            np.minimum(before, own[:, :-1].take(steps, axis=1), out=before)
            np.minimum(after, own[:, 1:].take(steps, axis=1), out=after)
            np.minimum(after, padded(before + change), out=after)
            if (closed := (limits[:, 0] + limits[:, 1] < 0).any(axis=0)).any():
                mask[steps[closed]] = False
                limits[:, :, closed] = -math.inf
            for whole, part in zip(hull.reshape(6, -1), limits.reshape(6, -1), strict=True):
                whole[steps] = np.maximum(whole[steps], part)
        before, after, change = hull
        stuck = before[0] == -math.inf
        after[:, stuck] = change[:, stuck] = math.inf
        np.minimum(own[:, 1:], _scanned(own[:, 0], change, after), out=own[:, 1:])
        start = np.minimum(own[:, :-1], before)
        return stuck | (start[0] + start[1] < 0) | (own[0, 1:] + own[1, 1:] < 0)

    def _limits(
        self,
        name: str,
        rules: Sequence[Rule],
        ranges: dict[str, Array],
        read: Callable[[str], Estimate],
        steps: Array,
    ) -> Array:
        """What one case says of the offsets before and after each of the steps, and of their change."""
        radii = {**self._radii, **{post(other): radius for other, radius in self._radii.items()}}
        places = {symbol: (other, k) for other in ranges for k, symbol in enumerate((other, post(other)))}
        truths: dict[str, Estimate] = {}

        def truth(symbol: str) -> Estimate:
            if symbol not in truths:
                offset = Estimate(np.float64(0), radii.get(symbol, 0.0), 0.0)
                if symbol in places:
                    below, above = ranges[places[symbol][0]].take(steps + places[symbol][1], axis=1)
                    offset = Estimate.nearest((above - below) / 2, (above + below) / 2)
                truths[symbol] = read(symbol).at(steps).plus(offset)
            return truths[symbol]

        first, last = read(name).at(steps), read(post(name)).at(steps)
        origins = {"before": first, "after": last, "change": last.plus(first.negated())}
        limits = np.full((3, 2, len(steps)), math.inf)
        for rule in rules:
            found = estimate(rule.limit, truth).plus(origins[rule.about].negated())
            error, sides = found.doubt(), [True, True]
            if rule.slope is not None:
                slope = estimate(rule.slope, truth)
                sides = [slope.is_positive(), slope.is_negative()]
            for bound, value, side in zip(
                limits[list(origins).index(rule.about)], (-found.value, found.value), sides, strict=True
            ):
                if np.any(side):
                    np.fmin(bound, value + error, out=bound, where=side)
        return limits

    def text(self) -> str:
        return " and ".join(map(self._range_text, self.ranges))

    def _range_text(self, name: str) -> str:
        low, high = self.ranges[name]
        digits = next((n for n in range(6, 13) if f"{low:.{n - 2}g}" != f"{high:.{n - 2}g}"), 12)
        first, last = f"{low:.{digits}g}", f"{high:.{digits}g}"
        return f"the true {name} is {first if first == last else f'between {first} and {last}'}"

    def _reason(self, name: str) -> str:
        error = self._tracking.errors.get(name)
        within = f" within {number_text(error)} of its reading" if error else ""
        return f"by the rows before it {self._range_text(name)}, and then no {name}{within} fits the step"


def _scanned(first: Array, change: Array, cap: Array) -> Array:
    """Each bound of `next = min(bound + change, cap)`, by composing steps in spans that double."""
    change, cap = padded(change), padded(cap)
    cap[:, 0] = np.minimum(cap[:, 0], padded(first) + change[:, 0])
    span = 1
    while span < cap.shape[1]:
        reached = cap[:, :-span] + change[:, span:]
        if span == 1 and not (reached < cap[:, span:]).any():
            break
        np.minimum(cap[:, span:], reached, out=cap[:, span:])
        change[:, span:] = change[:, span:] + change[:, :-span]
        span *= 2
    return cap
