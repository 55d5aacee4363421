"""Intervals that may be watched as the samples come in, and stopped on at any time.

They are computed only at sample sizes fixed beforehand, and each has its share of alpha. By the union bound,
all of them hold together except with chance alpha.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist

from bmc.stochastic.semantics.system import MEASURED_PATHS

_LOOKS = 200
_GROWTH = 1.2


def looks(alpha: float, planned: int) -> Iterator[tuple[int, float]]:
    """Sample sizes with their shares. Half goes to the one `planned`, so the worst case costs little more."""
    shares = {math.ceil(MEASURED_PATHS * _GROWTH**look): alpha / 2 / _LOOKS for look in range(_LOOKS)}
    return iter(sorted((shares | {planned: alpha / 2}).items()))


def samples_for(alpha: float, delta: float) -> int:
    """About enough for the planned look to be within `delta` of the estimate, even at a half."""
    return math.ceil((NormalDist().inv_cdf(alpha / 4) ** 2 + 0.3) / (2 * delta) ** 2 + 2 / delta)


def binomial_interval(satisfied: int, samples: int, alpha: float) -> tuple[float, float]:
    """A little wider than that of Clopper and Pearson: a geometric series bounds each binomial tail."""
    return _least(satisfied, samples, alpha / 2), 1 - _least(samples - satisfied, samples, alpha / 2)


def _least(hits: int, samples: int, alpha: float) -> float:
    misses = samples - hits
    ways = math.lgamma(samples + 1) * (1 + 2.0**-49) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    outside, inside = 0.0, hits / samples
    while (
        inside - outside > 1e-9 * min(inside, 1 - outside)
        and outside < (chance := (outside + inside) / 2) < inside
    ):
        ratio = misses * chance / ((hits + 1) * (1 - chance))
        tail = ways + hits * math.log(chance) + misses * math.log1p(-chance) - math.log1p(-ratio)
        outside, inside = (outside, chance) if tail > math.log(alpha) else (chance, inside)
    return outside


def mean_interval(
    total: float, squares: float, samples: int, span: float, alpha: float
) -> tuple[float, float]:
    """For samples between 0 and `span`, by the empirical Bernstein bound of Maurer and Pontil (2009)."""
    mean, level = total / samples, math.log(4 / alpha)
    variance = max(0.0, squares - total * mean) / (samples - 1)
    reach = math.sqrt(2 * variance * level / samples) + 7 * span * level / (3 * (samples - 1))
    return max(0.0, mean - reach), min(span, mean + reach)
