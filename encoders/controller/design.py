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


Range: TypeAlias = tuple[Fraction | None, Fraction | None]
"""The lowest and the highest value, where there is one."""


class AntiWindup(StrEnum):
    NONE = "none"
    CLAMP = "clamp"
    """The integral is kept within the output's limits."""
    CONDITIONAL = "conditional"
    """The integral stops while the output is limited and the error would drive it further."""
    BACK_CALCULATION = "back-calculation"
    """What the limits cut off the output is fed back into the integral."""


@dataclass(frozen=True)
class Limits:
    """They act in the ideal system too. Each is empty, or has a range for each input or output."""

    output: tuple[Range, ...] = ()
    rate: tuple[Range, ...] = ()
    """Of an output's change in one sample."""
    input: tuple[Range, ...] = ()
    dead_zone: tuple[Range, ...] = ()
    """An input within it counts as zero, and one beyond it by how far it is beyond."""
    anti_windup: AntiWindup = AntiWindup.NONE
    tracking: Fraction = Fraction(0)
    """For back-calculation: the share of what is cut off that enters the integral in one sample."""


@dataclass(frozen=True)
class Pid:
    """proportional + integral (integral_share + 1 / (z - 1)) + derivative (z - 1) / (z - derivative_pole)."""

    proportional: Fraction
    integral: Fraction
    integral_share: Fraction
    """0 for forward Euler, 1 for backward Euler, and 1/2 for the trapezoidal rule."""
    derivative: Fraction
    derivative_pole: Fraction
    is_gated: bool = False
    """Whether the integral's next value depends on the output."""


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
    """Closes a unity negative feedback loop, unless `reads_separately`. Not together with `gain`."""
    adc: Converter | None = None
    """What reads the plant; or in an open loop, the inputs."""
    decimation: int = 1
    """Of so many outputs of an open loop one is kept. Which one is left open, so every one is judged."""
    strides: tuple[int, ...] = ()
    """If a cascade decimates between its sections: for each section, the input samples to one of its own.

    Such a section is computed at the input's rate, with each delay so many times as long. That is as many
    copies of it taking turns, one for each phase at which the decimation may start, and exact to the bit.
    """
    limits: Limits = Limits()
    pid: Pid | None = None
    """`system` in parallel form. It is computed so unless a `realization` is chosen."""
    section_scales: Vector = ()
    """For each section of a cascade but the last, a factor on its output, which the next section undoes."""

    @property
    def reads_separately(self) -> bool:
        return self.plant is not None and reads_separately(self.system, self.plant)


def reads_separately(controller: System, plant: System) -> bool:
    """Whether the controller's inputs are the references and then the readings, and not their differences."""
    outputs = plant.outputs if isinstance(plant, StateSpace) else 1
    return isinstance(controller, StateSpace) and controller.inputs == 2 * outputs
