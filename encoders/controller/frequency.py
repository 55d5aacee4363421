"""Frequency specifications, each as conditions on x = cos w that some frequency meets if it is broken.

Limits in dB, degrees and Hz are converted in double precision. From there on everything is exact.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import TypeAlias

from encoders.algebra.circle import Integers, Negative, Phasor, combined, convolved, real_part, squared
from encoders.algebra.polynomials import cancelled, plus, trimmed
from encoders.algebra.schur import is_inside
from encoders.controller.datapath import Datapath
from encoders.controller.transfer import Ratio, Transfer, loop_gains

PROPERTIES = RESPONSE, GAIN_MARGIN, PHASE_MARGIN = "frequency-response", "gain-margin", "phase-margin"
_MOST_CANCELLED = 300

Band: TypeAlias = tuple[float, float]
"""As shares of the sample rate, from 0 to 1/2."""
EVERYWHERE: Band = (0.0, 0.5)


@dataclass(frozen=True)
class FrequencySpec:
    """Gains are in dB and phases in degrees."""

    bands: tuple[Band, ...] = (EVERYWHERE,)
    magnitude_limit: float | None = None
    phase_limit: float | None = None
    mask: tuple[tuple[Band, float, float], ...] = ()
    """A band, with the least and the greatest gain in it. Either may be infinite."""
    gain_margin_limit: float | None = None
    phase_margin_limit: float | None = None
    rate: float | None = None
    """Samples a second."""

    @property
    def limited(self) -> list[str]:
        """The properties that it sets a limit for."""
        limits = {
            RESPONSE: self.magnitude_limit is not None or self.phase_limit is not None or bool(self.mask),
            GAIN_MARGIN: self.gain_margin_limit is not None,
            PHASE_MARGIN: self.phase_margin_limit is not None,
        }
        return [name for name, is_set in limits.items() if is_set]


def cosine_of(share: float) -> Fraction:
    """Through the half angle, which keeps its digits near either end."""
    if share > 0.25:
        return -cosine_of(0.5 - share)
    return Fraction(0) if share == 0.25 else 1 - Fraction(2 * math.sin(math.pi * share) ** 2)


def share_of(cosine: Fraction) -> float:
    return math.atan2(math.sqrt(1 - cosine), math.sqrt(1 + cosine)) / math.pi


def _power(decibels: float) -> Fraction:
    rise = 1 + Fraction(math.expm1(abs(decibels) * math.log(10) / 10))
    return rise if decibels >= 0 else 1 / rise


def _decibels(top: int, bottom: int) -> float:
    if not top or not bottom:
        return 0.0 if top == bottom else math.copysign(math.inf, top - bottom)
    if 2 * abs(top - bottom) < bottom:
        return 10 * math.log1p((top - bottom) / bottom) / math.log(10)
    return 10 * (math.log10(top) - math.log10(bottom))


@dataclass(frozen=True)
class Quantity(ABC):
    """A real function of frequency, made from a ratio of polynomials."""

    ratio: Ratio

    @abstractmethod
    def failures(self, level: float) -> list[list[Negative]]:
        """It is beyond the level exactly where all the conditions of some list hold."""

    @abstractmethod
    def at(self, cosine: Fraction) -> float:
        """Its value, to show."""

    @cached_property
    def _squares(self) -> tuple[Integers, Integers]:
        return squared(self.ratio.top), squared(self.ratio.bottom)

    @cached_property
    def _real(self) -> Integers:
        return real_part(self.ratio.top, self.ratio.bottom)

    @cached_property
    def _fourth_powers(self) -> tuple[Integers, Integers]:
        """Of top conj(bottom): four times its real part squared, and its modulus squared."""
        return convolved(self._real, self._real), convolved(*self._squares)

    def products(self, cosine: Fraction) -> tuple[int, int, int, int]:
        """On one scale: |top|^2, |bottom|^2, and the real part and Im / sin w of top conj(bottom)."""
        top, bottom = Phasor.of(self.ratio.top, cosine), Phasor.of(self.ratio.bottom, cosine)
        return top.dot(top), bottom.dot(bottom), top.dot(bottom), top.cross(bottom)


class Gain(Quantity):
    """In dB. It is beyond a level where it is greater."""

    def failures(self, level: float) -> list[list[Negative]]:
        return [[Negative(combined((_power(level), self._squares[1]), (-1, self._squares[0])))]]

    def at(self, cosine: Fraction) -> float:
        return _decibels(*self.products(cosine)[:2])

    def exceeds(self, level: float, cosine: Fraction) -> bool:
        top, bottom, _, _ = self.products(cosine)
        return top * _power(level).denominator > bottom * _power(level).numerator


class Phase(Quantity):
    """In degrees. It is beyond a level, of less than 90, where its size is greater."""

    def failures(self, level: float) -> list[list[Negative]]:
        real, whole = self._fourth_powers
        return [
            [Negative(self._real)],
            [Negative(combined((1, real), (-4 * self._cosine_squared(level), whole)))],
        ]

    def at(self, cosine: Fraction) -> float:
        _, _, real, imaginary = self.products(cosine)
        size = max(abs(real), abs(imaginary), 1)
        return math.degrees(math.atan2(imaginary / size * math.sqrt(1 - cosine**2), real / size))

    def exceeds(self, level: float, cosine: Fraction) -> bool:
        top, bottom, real, _ = self.products(cosine)
        least = self._cosine_squared(level)
        return real < 0 or real * real * least.denominator < least.numerator * top * bottom

    @staticmethod
    def _cosine_squared(level: float) -> Fraction:
        return 1 - Fraction(math.sin(math.radians(level)) ** 2)


class GainMargin(Quantity):
    """In dB, up or down, where the loop gain L is real and negative. It is beyond a level if less."""

    def failures(self, level: float) -> list[list[Negative]]:
        (top, bottom), (real, whole), power = self._squares, self._fourth_powers, _power(level)
        near = [Negative(combined((1, a), (-power, b))) for a, b in ((top, bottom), (bottom, top))]
        return [[Negative(self._real), *near, Negative(combined((4, whole), (-1, real)), strict=False)]]

    def at(self, cosine: Fraction) -> float:
        return abs(Gain(self.ratio).at(cosine))

    def is_unstable_with(self, change: float) -> bool:
        """With the loop's gain changed by so many dB."""
        gain = _power(change / 2)
        return not is_inside(combined((1, self.ratio.bottom), (gain, self.ratio.top)))


class PhaseMargin(Quantity):
    """In degrees, where the loop gain L has a size of 1. It is beyond a level if less."""

    def failures(self, level: float) -> list[list[Negative]]:
        top, bottom = self._squares
        crossing = [Negative(combined((sign, top), (-sign, bottom)), strict=False) for sign in (1, -1)]
        return [[Negative(combined((1, self._real), (2 * cosine_of(level / 360), bottom))), *crossing]]

    def at(self, cosine: Fraction) -> float:
        return 180 - abs(Phase(self.ratio).at(cosine))

    def is_unstable_with(self, change: float) -> bool:
        """With the loop's phase turned by so many degrees, t. It tests the real (D + e^jt N)(D + e^-jt N)."""
        top, bottom = self.ratio.top, self.ratio.bottom
        squares = plus(convolved(top, top), convolved(bottom, bottom))
        return not is_inside(
            combined((1, squares), (2 * cosine_of(abs(change) / 360), convolved(top, bottom)))
        )


@dataclass(frozen=True)
class Requirement:
    """A quantity is not beyond its limit anywhere in a band. With no limit it is only measured."""

    role: str
    """`rise`, `fall` or `phase`, against the design; a mask's `ceiling` or `floor`; or `margin`."""
    channel: str
    """Empty where there is only one."""
    quantity: Quantity
    limit: float | None
    band: Band = EVERYWHERE

    @property
    def cosines(self) -> tuple[Fraction, Fraction]:
        return cosine_of(self.band[1]), cosine_of(self.band[0])


def degree(requirements: Iterable[Requirement]) -> int:
    """Of the longest polynomial whose sign decides these."""
    limited = (entry.quantity.failures(entry.limit) for entry in requirements if entry.limit is not None)
    return max((each.degree for failures in limited for failure in failures for each in failure), default=0)


class Responses:
    """The linear part of a datapath, with the quantized and with the ideal coefficients."""

    def __init__(self, datapath: Datapath, spec: FrequencySpec) -> None:
        self.datapath, self.spec = datapath, spec
        self.quantized, self.ideal = Transfer(datapath), Transfer(datapath, ideal=True)

    @cached_property
    def channels(self) -> dict[str, tuple[Ratio, Ratio]]:
        """The quantized and the ideal transfer function from each input to each output."""
        pairs = list(product((entry.name for entry in self.datapath.inputs), self.datapath.outputs))
        return {
            f"{source} to {target}" if pairs[1:] else "": (
                self.quantized.between(source, target),
                self.ideal.between(source, target),
            )
            for source, target in pairs
        }

    def lacks_stability(self, name: str) -> bool:
        """Mirroring a pole in the circle leaves a gain as it was, so a gain alone would not show it.

        An integrator, a resonator or a controller that was designed unstable is judged all the same.
        """
        if all(map(is_inside, self.quantized.factors)):
            return False
        if name != RESPONSE or self.datapath.has_plant or all(map(is_inside, self.ideal.factors)):
            return True
        just_outside = 1 + Fraction(1, 2**40)
        ours, designed = (
            all(is_inside(factor, just_outside) for factor in transfer.factors)
            for transfer in (self.quantized, self.ideal)
        )
        return not ours and (designed or bool(self.spec.mask))

    def requirements(self, name: str) -> list[Requirement]:
        if name == RESPONSE:
            return [entry for channel in self.channels for entry in self._of_channel(channel)]
        loops = loop_gains(self.datapath)
        quantity, limit = (
            (GainMargin, self.spec.gain_margin_limit)
            if name == GAIN_MARGIN
            else (PhaseMargin, self.spec.phase_margin_limit)
        )
        return [
            Requirement("margin", cut * (len(loops) > 1), quantity(loop), limit)
            for cut, loop in loops.items()
        ]

    def _of_channel(self, channel: str) -> Iterator[Requirement]:
        spec, (ours, ideal) = self.spec, self.channels[channel]
        measuring = RESPONSE not in spec.limited
        if measuring or spec.magnitude_limit is not None or spec.phase_limit is not None:
            change = _reduced(Ratio(convolved(ours.top, ideal.bottom), convolved(ours.bottom, ideal.top)))
            quantities = [
                ("rise", Gain(change), spec.magnitude_limit),
                ("fall", Gain(change.inverse), spec.magnitude_limit),
                ("phase", Phase(change), spec.phase_limit),
            ]
            for (role, quantity, limit), band in product(quantities, spec.bands):
                if measuring or limit is not None:
                    yield Requirement(role, channel, quantity, limit, band)
        own = _reduced(ours)
        for band, least, most in spec.mask:
            if math.isfinite(most):
                yield Requirement("ceiling", channel, Gain(own), most, band)
            if math.isfinite(least):
                yield Requirement("floor", channel, Gain(own.inverse), -least, band)


def _reduced(ratio: Ratio) -> Ratio:
    """A root on the circle that top and bottom share would make 0/0, which no search could decide."""
    if ratio.top == ratio.bottom:
        return Ratio((1,), (1,))
    if len(ratio.top) > _MOST_CANCELLED or not any(ratio.top) or not any(ratio.bottom):
        return Ratio.of(ratio.top, ratio.bottom)
    top, bottom = cancelled(*(list(map(Fraction, trimmed(p[::-1]))) for p in (ratio.top, ratio.bottom)))
    return Ratio.of(tuple(top)[::-1], tuple(bottom)[::-1])
