"""A controller as its designer wrote it, in exact rationals, and the arithmetic that it is to run in."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import TypeAlias

from encoders.controller.formats import Arithmetic

MAX_STATES = 128
MAX_TAPS = 4096
"""Of a filter with no poles, in a direct form and outside any loop."""
MAX_CHANNELS = 32
"""Inputs, and outputs."""

Vector: TypeAlias = tuple[Fraction, ...]
Matrix: TypeAlias = tuple[Vector, ...]
"""By rows."""


class Unrealizable(ValueError):
    """A design that cannot be built as asked. `setting` is the variable of the file that is to blame."""

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting


@dataclass(frozen=True)
class StateSpace:
    """x(k+1) = A x + B u, y = C x + D u. With no states, `a` and `b` are empty and `c` has empty rows."""

    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    x0: Vector = ()
    """Empty means zero."""

    @property
    def states(self) -> int:
        return len(self.a)

    @property
    def inputs(self) -> int:
        return len(self.d[0])

    @property
    def outputs(self) -> int:
        return len(self.d)


@dataclass(frozen=True)
class TransferFunction:
    """In powers of z^-1. The lengths may differ; `den[0]` is not zero, and need not be 1."""

    num: Vector
    den: Vector


@dataclass(frozen=True)
class Cascade:
    """Sections in the order in which the signal meets them. A plain gain is a section of order zero."""

    sections: tuple[TransferFunction, ...]


System: TypeAlias = StateSpace | TransferFunction | Cascade


class Realization(StrEnum):
    """DSVerifier's names: a leading C is a cascade, and a doubled D uses the delta operator."""

    DFI = "DFI"
    DFII = "DFII"
    TDFII = "TDFII"
    DDFI = "DDFI"
    DDFII = "DDFII"
    TDDFII = "TDDFII"
    CDFI = "CDFI"
    CDFII = "CDFII"
    CTDFII = "CTDFII"
    CDDFI = "CDDFI"
    CDDFII = "CDDFII"
    CTDDFII = "CTDDFII"

    @property
    def is_cascade(self) -> bool:
        return self.startswith("C")

    @property
    def is_delta(self) -> bool:
        return "DD" in self

    @property
    def form(self) -> "Realization":
        """DFI, DFII or TDFII."""
        return Realization(self.removeprefix("C").replace("DD", "D"))


@dataclass(frozen=True)
class Converter:
    """An ADC. It saturates at the ends of its range."""

    bits: int
    full_scale: tuple[Fraction, Fraction] | None = None
    """From -high or 0, to high. By default that of the reading's format, or of an open loop's inputs."""


@dataclass(frozen=True)
class Design:
    system: System
    """The controller; or, with `gain`, the plant."""
    arithmetic: Arithmetic
    input_ranges: tuple[tuple[Fraction, Fraction], ...]
    """One for each input, which in a closed loop is the reference."""
    realization: Realization | None = None
    """By default a state-space system is computed as written, and any other as DFI. A `Cascade` stays one."""
    delta: Fraction = Fraction(1)
    """The delta operator is (z - 1) / delta."""
    gain: Matrix | None = None
    """K, if the loop u = r - K x is closed around `system`, which is then a `StateSpace`."""
    plant: System | None = None
    """Closes a unity negative feedback loop. Not together with `gain`."""
    adc: Converter | None = None
    """What reads the plant; or in an open loop, the inputs."""
    decimation: int = 1
    """Of so many outputs of an open loop, only the last is kept."""
