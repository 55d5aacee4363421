"""Number types: fixed-point formats, IEEE floats and exact numbers; and the ways to round and to overflow.

A *word* is the integer that a format holds. The operations on words use only operators that Python's integers
and numpy's arrays share, so one definition serves the simulator, the searches and the formulas.
"""

import itertools
import math
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

MAX_WORD_BITS = 64
MAX_ACCUMULATOR_BITS = 128
SIGN_SHIFT = 1024
"""Leaves only the sign of any word or product."""

Words: TypeAlias = Any
"""An integer, a numpy array of integers, or a solver's integer."""


class Ratio(NamedTuple):
    """A rational that is never reduced: in a long exact run, reducing would take nearly all the time."""

    numerator: int
    denominator: int


Value: TypeAlias = int | Fraction | Ratio


class Rounding(StrEnum):
    NEAREST = "nearest"
    """Ties go away from zero."""
    FLOOR = "floor"
    ZERO = "zero"
    CONVERGENT = "convergent"
    """Ties go to the even word."""

    def shift(self, value: Words, bits: int) -> Words:
        """value / 2^bits, rounded. With negative `bits` nothing is lost."""
        if bits <= 0:
            return value << -bits if bits else value
        return value >> bits if self is Rounding.FLOOR else (value + self.bias(value, bits)) >> bits

    def bias(self, value: Words, bits: int) -> Words:
        """What is added to a value before its lowest bits are dropped."""
        half = 1 << bits - 1
        if self is Rounding.NEAREST:
            return half + _sign(value)
        if self is Rounding.CONVERGENT:
            return half - 1 + (value >> bits & 1)
        return 0 if self is Rounding.FLOOR else _sign(value) & 2 * half - 1

    def divide(self, value: Words, divisor: int) -> Words:
        """value / divisor, rounded. The divisor is positive."""
        if not divisor & divisor - 1:
            return self.shift(value, divisor.bit_length() - 1)
        if self is Rounding.FLOOR:
            return value // divisor
        if self is Rounding.ZERO:
            return (value + (1 - divisor) * _sign(value)) // divisor
        tie = _sign(value) if self is Rounding.NEAREST else (value // divisor & 1) - 1
        return (2 * value + divisor + tie) // (2 * divisor)

    def to_integer(self, value: Value) -> int:
        return int(self.shift(quarters(value), 2))


def quarters(value: Value) -> int:
    """Two bits below the point, the last of them set if anything was lost, decide every rounding."""
    halves, rest = divmod(2 * value.numerator, value.denominator)
    return 2 * halves + (rest != 0)


def _sign(value: Words) -> Words:
    """-1 if negative, else 0. numpy defines a shift by more than the width."""
    return -(value < 0) if isinstance(value, int) else value >> SIGN_SHIFT


class Overflow(StrEnum):
    WRAP = "wrap"
    SATURATE = "saturate"


class Accumulator(StrEnum):
    GUARDED = "guarded"
    """Each product is rounded; the sum is exact."""
    WIDE = "wide"
    """The exact sum is rounded once."""
    NARROW = "narrow"
    """Every product and partial sum is rounded and stored, left to right."""


class Routine(StrEnum):
    """Of CMSIS-DSP, as in the names of its functions."""

    DF1 = "biquad_cascade_df1"
    DF2T = "biquad_cascade_df2T"
    FIR = "fir"
    PID = "pid"


@dataclass(frozen=True)
class Format:
    """Two's complement, or unsigned. `int_bits` includes the sign. `int32_t` is `Format(32, 0)`.

    The binary point may lie outside the word, so either count may be negative.
    """

    int_bits: int
    frac_bits: int
    signed: bool = True

    def __str__(self) -> str:
        return f"{'' if self.signed else 'unsigned '}<{self.int_bits},{self.frac_bits}>"

    @cached_property
    def bits(self) -> int:
        return self.int_bits + self.frac_bits

    @cached_property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @cached_property
    def most(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @cached_property
    def step(self) -> Fraction:
        return Fraction(2) ** -self.frac_bits

    def nearest(self, value: Fraction) -> int:
        """The word nearest to a value, whether or not it fits."""
        return Rounding.NEAREST.to_integer(value / self.step)

    def holds(self, low: int, high: int) -> bool:
        return self.least <= low and high <= self.most

    def fit(self, word: Words, overflow: Overflow) -> Words:
        if overflow is Overflow.WRAP:
            return ((word - self.least) & (1 << self.bits) - 1) + self.least
        if isinstance(word, int):
            return max(self.least, min(self.most, word))
        return word.clip(self.least, self.most)

    def int_bits_for(self, low: int, high: int) -> int:
        """The fewest integer bits that hold these words, with this many fractional bits."""
        return max(min(1, self.int_bits), signed_bits(low, high) - self.frac_bits)


@dataclass(frozen=True)
class Float:
    """An IEEE 754 binary format, with subnormals. It rounds to nearest, ties to even."""

    bits: int
    precision: int
    """The significand's bits, with the hidden one."""
    frac_bits = 0
    step = Fraction(1)

    def __str__(self) -> str:
        return f"float{self.bits}"

    @cached_property
    def _top(self) -> int:
        """Every finite value is below 2 to this power."""
        return 1 << self.bits - self.precision - 1

    @cached_property
    def _finest(self) -> int:
        return 3 - self._top - self.precision

    @cached_property
    def most(self) -> int:
        return (1 << self.precision) - 1 << self._top - self.precision

    @cached_property
    def least(self) -> int:
        return -self.most

    @property
    def decimal_digits(self) -> int:
        """Enough to tell any two values apart."""
        return math.ceil(self.precision * math.log10(2)) + 1

    def _spacing(self, value: Value) -> int:
        """The exponent of the unit in the last place."""
        size, denominator = abs(value.numerator), value.denominator
        exponent = size.bit_length() - denominator.bit_length()
        exponent += size << max(0, -exponent) >= denominator << max(0, exponent)
        return max(exponent - self.precision, self._finest) if size else self._finest

    def ulp(self, value: Value) -> Fraction:
        return Fraction(2) ** self._spacing(value)

    def error(self, size: Fraction | int) -> Fraction:
        """The most that rounding moves a number of at most this size. A power of two is itself exact."""
        below = self.ulp(size * (1 - Fraction(1, 1 << 2 * self.precision)))
        return below / 2 if size else Fraction(0)

    def rounded(self, value: Value, mode: Rounding = Rounding.CONVERGENT) -> Fraction:
        """As if the exponent had no upper limit."""
        spacing = self._spacing(value)
        up, down = max(0, spacing), max(0, -spacing)
        units = mode.to_integer(Ratio(value.numerator << down, value.denominator << up))
        return Fraction(units << up, 1 << down)

    def nearest(self, value: Value) -> Fraction | float:
        """A Python float only if it is infinite."""
        rounded = self.rounded(value)
        if abs(rounded.numerator) <= self.most * rounded.denominator:
            return rounded
        return math.inf if rounded > 0 else -math.inf


@dataclass(frozen=True)
class Exact:
    """Any rational, counted in units of 2^-frac_bits like the words around it."""

    frac_bits: int = 0
    whole: bool = False
    """Whether it is known to hold only integers, as a word of unlimited length does."""

    def __str__(self) -> str:
        return "exact"

    @cached_property
    def step(self) -> Fraction:
        return Fraction(2) ** -self.frac_bits


NumberType: TypeAlias = Format | Float | Exact
"""A signal's real value is what it holds times its type's `step`."""

FLOAT32, FLOAT64 = Float(32, 24), Float(64, 53)
TRUTH = Format(1, 0, signed=False)
"""A condition: 0 or 1."""


@dataclass(frozen=True)
class Scaling:
    """A multiplication by numerator / denominator, in lowest terms, whose result is rounded to an integer."""

    numerator: int
    denominator: int
    mode: Rounding
    whole: bool
    """Whether the operand is an integer."""
    grain: int = 1
    """If so, something that divides it."""

    @classmethod
    def by(cls, gain: Fraction, mode: Rounding, whole: bool) -> "Scaling":
        return cls(gain.numerator, gain.denominator, mode, whole)

    @cached_property
    def gain(self) -> Fraction:
        return Fraction(self.numerator, self.denominator)

    @cached_property
    def is_exact(self) -> bool:
        return self.denominator == 1 and (self.whole or not self.numerator)

    @cached_property
    def error(self) -> tuple[Fraction, Fraction]:
        """The least and the most that the rounding adds."""
        parts = self.denominator // math.gcd(self.denominator, self.grain)
        if self.is_exact or (self.whole and parts == 1):
            return Fraction(0), Fraction(0)
        most = 1 - Fraction(self.whole, parts)
        if self.mode is Rounding.FLOOR:
            return -most, Fraction(0)
        return (-most, most) if self.mode is Rounding.ZERO else (Fraction(-1, 2), Fraction(1, 2))

    def of_words(self, words: Words) -> Words:
        return self.mode.divide(self.numerator * words, self.denominator)

    def of(self, value: Value) -> int:
        return self.mode.to_integer(
            Ratio(self.numerator * value.numerator, self.denominator * value.denominator)
        )


def signed_bits(low: int, high: int) -> int:
    """The width of the shortest two's complement word that holds both."""
    return 1 + max((~word if word < 0 else word).bit_length() for word in (low, high))


@dataclass(frozen=True)
class Arithmetic:
    """How a sum of products is computed and stored.

    Each product is rounded to `sum_frac_bits`. Products and partial sums are kept in `register`, if there is
    one. The total is rounded to the signal format, then wrapped or saturated.
    """

    signal: Format
    coefficient: Format
    rounding: Rounding = Rounding.NEAREST
    overflow: Overflow = Overflow.WRAP
    accumulator: Accumulator = Accumulator.GUARDED
    accumulator_int_bits: int | None = None
    """By default the signals' if `narrow`, and otherwise as many as any sum needs."""
    accumulator_frac_bits: int | None = None
    """By default a whole product's if `wide`, and otherwise the signals'."""
    accumulator_overflow: Overflow | None = None
    """By default, `overflow`."""
    wires: bool = True
    """Whether coefficients of exactly 1 and -1 need no multiplier, and so always fit."""
    floating: Float | None = None
    """If set, the type of every coefficient, and of every signal that has no format of its own."""
    fused: bool = False
    formats: tuple[tuple[str, Format], ...] = ()
    """The signals that have a format of their own, by name."""
    coefficient_bits: int | None = None
    """If set, every coefficient has a word of this length, with the binary point that suits it best."""
    error_feedback: tuple[int, ...] = ()
    """The weights with which the bits that a filter's recursive sum dropped are added to its next sums."""
    routine: Routine | None = None
    """Set by a preset."""

    def coefficient_type(self, ideal: Fraction) -> Format | Float:
        if self.floating or not self.coefficient_bits:
            return self.floating or self.coefficient
        int_bits = abs(ideal.numerator).bit_length() - ideal.denominator.bit_length()
        layouts = (Format(bits, self.coefficient_bits - bits) for bits in itertools.count(int_bits))
        return next(each for each in layouts if each.holds(each.nearest(ideal), each.nearest(ideal)))

    def settings(self, with_coefficients: bool) -> dict[str, int | str]:
        """The word lengths, as a file sets them."""
        bits: dict[str, int | str] = {"int_bits": self.signal.int_bits, "frac_bits": self.signal.frac_bits}
        bits |= {f"formats.{name}": f"[{own.int_bits} {own.frac_bits}]" for name, own in self.formats}
        if self.coefficient_bits:
            bits["coefficient_bits"] = self.coefficient_bits
        elif with_coefficients:
            bits["coefficient_int_bits"] = self.coefficient.int_bits
            bits["coefficient_frac_bits"] = self.coefficient.frac_bits
        register = {
            "accumulator_int_bits": self.accumulator_int_bits,
            "accumulator_frac_bits": self.accumulator_frac_bits,
        }
        return bits | {name: value for name, value in register.items() if value is not None}

    @cached_property
    def sum_frac_bits(self) -> int:
        if self.accumulator_frac_bits is not None:
            return self.accumulator_frac_bits
        wide = self.accumulator is Accumulator.WIDE
        return self.signal.frac_bits + (self.coefficient.frac_bits if wide else 0)

    @cached_property
    def register(self) -> Format | None:
        """The accumulator's format, or None if it never overflows."""
        if self.accumulator_int_bits is not None:
            return Format(self.accumulator_int_bits, self.sum_frac_bits)
        narrow = self.accumulator is Accumulator.NARROW
        return Format(self.signal.int_bits, self.sum_frac_bits) if narrow else None

    @cached_property
    def register_overflow(self) -> Overflow:
        return self.accumulator_overflow or self.overflow
