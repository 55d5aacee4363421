"""Wald's sequential probability ratio test, and the search that stands in for it at 0 and 1.

The test's limits are ln(1/beta) and ln(alpha), not Wald's approximations, so that by Ville's inequality the
error bounds hold outright wherever the probability is outside the indifference region.
"""

import math

from bmc.stochastic.options import DEFAULT_DELTA
from bmc.stochastic.semantics.system import CODES, MEASURED_PATHS, NO, UNDECIDED, YES

_MAX_POINTS = 400


def indifference(threshold: float, delta: float | None) -> tuple[float, float]:
    """By default it shrinks near 0 and 1: a region of 0.01 would leave `P<=0.001` with no meaning."""
    if delta is None:
        delta = min(DEFAULT_DELTA, min(threshold, 1 - threshold) / 10)
    return max(0.0, threshold - delta), min(1.0, threshold + delta)


class Wald:
    """Is the probability above the region, rather than below it?

    `alpha` bounds the chance of a wrong no, and `beta` that of a wrong yes. An undecided path counts against
    each answer, so an answer is one that the test would have reached whatever that path's outcome.
    """

    def __init__(self, region: tuple[float, float], alpha: float, beta: float, drawn: bool = False) -> None:
        self.region = low, high = region
        self._up = math.log1p((high - low) / low) if low else math.inf
        self._down = math.log1p((high - low) / (1 - high)) if high < 1 else math.inf
        self.accept, self.reject = -math.log(beta), math.log(alpha)
        self.samples = self.satisfied = self.failed = 0
        self.answer: bool | None = None
        self.points = [(0, 0.0)]
        """If `drawn`, the evidence after evenly spaced numbers of samples, and at the end."""
        self._spacing = 1 if drawn else 2**62

    @property
    def undecided(self) -> int:
        return self.samples - self.satisfied - self.failed

    @property
    def is_over(self) -> bool:
        """It has an answer, or undecided paths could give it either one."""
        least = self._evidence(self.satisfied, self.samples - self.satisfied)
        most = self._evidence(self.samples - self.failed, self.failed)
        return self.answer is not None or not (least > self.reject or most < self.accept)

    def feed(self, outcomes: bytes) -> None:
        """Stops where testing one path at a time would, but leaps over runs that cannot reach a limit."""
        position, leap = 0, 64
        while position < len(outcomes) and self.answer is None:
            count = min(leap, len(outcomes) - position, self._spacing - self.samples % self._spacing)
            satisfied = self.satisfied + outcomes.count(YES, position, position + count)
            failed = self.failed + outcomes.count(NO, position, position + count)
            accepts = self._evidence(satisfied, self.samples - self.satisfied) >= self.accept
            rejects = self._evidence(self.samples - self.failed, failed) <= self.reject
            if (accepts or rejects) and count > 1:
                leap = count // 4 or 1
                continue
            position, leap = position + count, max(leap, 2 * count)
            self.samples, self.satisfied, self.failed = self.samples + count, satisfied, failed
            if accepts or rejects:
                self.answer = accepts
            if accepts or rejects or self.samples % self._spacing == 0:
                self._mark()

    def _evidence(self, satisfied: int, failed: int) -> float:
        """The logarithm of how much likelier these outcomes are at the region's top than at its bottom."""
        return (satisfied and satisfied * self._up) - (failed and failed * self._down)

    def _mark(self) -> None:
        if len(self.points) == _MAX_POINTS:
            self.points, self._spacing = self.points[::2], 2 * self._spacing
        evidence = self._evidence(self.satisfied, self.failed)
        if not math.isfinite(evidence):  # One path can settle a test whose region reaches 0 or 1.
            evidence = self.accept if self.answer else self.reject
        self.points.append((self.samples, evidence))


class Search:
    """Is the probability above 0 (if `wanted` is True), or 1 (if it is False)?

    One path with the wanted outcome settles that for certain. No number of other paths does, so after so many
    batches there is no answer.
    """

    def __init__(self, wanted: bool, batches: int) -> None:
        self._wanted, self._batches = wanted, batches
        self.samples = self.satisfied = self.undecided = 0
        self.answer: bool | None = None

    @property
    def is_over(self) -> bool:
        return self.answer is not None or self._batches <= 0 or self.undecided >= MEASURED_PATHS

    def feed(self, outcomes: bytes) -> None:
        others, found, _ = outcomes.partition(bytes([CODES[self._wanted]]))
        self.samples += len(others + found)
        self.satisfied += (others + found).count(YES)
        self.undecided += others.count(UNDECIDED)
        self._batches -= 1
        if found:
            self.answer = self._wanted
