"""How large each signal of a design gets, and the formats and section gains that follow from that."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from bmc.controller.analysis.cuts import linearized
from bmc.controller.c.sums import SHORTEST_LOOP
from bmc.controller.explain.numbers import down
from bmc.controller.semantics.run import Run
from bmc.controller.tuning.requirements import Requirements, Trial, peaks_of
from encoders.controller.datapath import Datapath, Literal
from encoders.controller.design import Design
from encoders.controller.formats import Arithmetic, Format
from encoders.controller.realize import realize, sections, signals

Sizes: TypeAlias = Mapping[str, float]
"""By signal: the largest size that its format must hold."""

AMPLE = Format(64, 64)
"""Nothing overflows it, and it rounds too finely to matter."""
_SLACK = 0.99
"""A first guess errs on the small side, as the trial then shows what is missing."""
_HALF_PERIODS = (1, 2, 4, 8, 16, 64, 256, 1024)


def in_ample_words(design: Design) -> Design:
    old = design.arithmetic
    plain = Arithmetic(AMPLE, AMPLE, old.rounding, accumulator=old.accumulator, routine=old.routine)
    return replace(design, arithmetic=plain)


@dataclass(frozen=True)
class Scaling:
    """Of one realization."""

    design: Design
    owners: Mapping[str, str]
    """For each input, delay and node: the signal whose format it has, if that is for `tune` to choose."""
    floors: Sizes
    """From input ranges, limits and initial values, which do not depend on the arithmetic."""
    sizes: Sizes
    """A first guess."""
    coefficients: tuple[Fraction, ...]
    has_own_coefficients: bool
    """Whether the file gives them a format apart from the signals'."""
    keeps_guard_bits: bool
    """If not, the file has no format, and an accumulator's size is taken as it stands."""

    @classmethod
    def of(cls, design: Design, requirements: Requirements) -> "Scaling":
        ample, arithmetic = in_ample_words(design), design.arithmetic
        problem = requirements.problem(ample)
        datapath, owners = problem.datapath, _owners(ample, set(dict(arithmetic.formats)))
        stated = {name: max(-low, high) for name, (low, high) in _input_ranges(design, datapath).items()}
        stated |= {n.name: abs(n.constant.ideal) for n in datapath.nodes if isinstance(n, Literal)}
        stated |= {delay.name: abs(delay.initial.ideal) for delay in datapath.delays if delay.initial.ideal}
        floors = _by_owner(owners, {name: float(size) for name, size in stated.items()}, {})
        with np.errstate(all="ignore"):
            peaks = peaks_of(*requirements.bounds(problem)) if datapath.is_linear else _with_limits(datapath)
        ideals = (coefficient.ideal for coefficient in datapath.coefficients())
        is_apart = arithmetic.coefficient != arithmetic.signal or any(
            f"coefficient_{part}_bits" in requirements.model.places for part in ("int", "frac")
        )
        return cls(
            design,
            owners,
            floors,
            _by_owner(owners, {name: _SLACK * size for name, size in peaks.items()}, floors),
            tuple({ideal for ideal in ideals if abs(ideal) != 1}),
            is_apart,
            not requirements.model.missing_format,
        )

    def revised(self, sizes: Sizes, trial: Trial, factor: float) -> Sizes:
        """After a trial: what it found, and room for `factor` times the format of whatever may overflow."""
        found = {**sizes, **_by_owner(self.owners, trial.peaks, self.floors)} if trial.peaks else dict(sizes)
        arithmetic = trial.design.arithmetic
        formats = dict(arithmetic.formats)
        for signal in {self.owners[name] for name in trial.overflowing if name in self.owners}:
            top = 2.0 ** (formats.get(signal, arithmetic.signal).int_bits - 1)
            found[signal] = max(found.get(signal, 0), factor * top)
        return (
            {name: max(size, sizes.get(name, 0)) for name, size in found.items()}
            if trial.overflowing
            else found
        )

    def one_format(self, bits: int, sizes: Sizes) -> Design | None:
        """With the fewest integer bits; None if those are more than the word has."""
        int_bits = max(1, int_bits_for(max(sizes.values(), default=0)))
        if not (self.has_own_coefficients or self.design.arithmetic.coefficient_bits):
            int_bits = max(int_bits, self._coefficient_format(bits).int_bits)
        return self.in_format(Format(int_bits, bits - int_bits)) if int_bits <= bits else None

    def in_format(self, signal: Format) -> Design:
        """Separate coefficients get the signals' word length, and an accumulator keeps its extra bits."""
        old = self.design.arithmetic
        coefficient = self._coefficient_format(signal.bits) if self.has_own_coefficients else signal
        new = replace(old, signal=signal, coefficient=coefficient)
        new = replace(new, coefficient_bits=old.coefficient_bits and max(2, signal.bits))
        if self.keeps_guard_bits and old.accumulator_int_bits is not None:
            guard = old.accumulator_int_bits - old.signal.int_bits
            new = replace(new, accumulator_int_bits=max(1, signal.int_bits + guard))
        if self.keeps_guard_bits and old.accumulator_frac_bits is not None:
            spare = old.sum_frac_bits - old.signal.frac_bits
            extra = spare if spare < old.coefficient.frac_bits else coefficient.frac_bits
            new = replace(new, accumulator_frac_bits=max(0, signal.frac_bits + extra))
        return replace(self.design, arithmetic=new)

    def own_formats(self, bits: int, sizes: Sizes, widths: Mapping[str, int] | None = None) -> Design:
        """Each signal has so many bits, or its entry in `widths`. So has each coefficient, or `bits`."""
        formats = {}
        for name, size in sizes.items():
            width, int_bits = (widths or {}).get(name, bits), int_bits_for(size)
            formats[name] = Format(int_bits, width - int_bits)
        usable = Counter(each for each in formats.values() if each.int_bits > 0 <= each.frac_bits)
        common = max(usable, key=usable.__getitem__, default=Format(1, bits - 1))
        old = self.design.arithmetic
        own = (*old.formats, *((name, each) for name, each in formats.items() if each != common))
        new = replace(old, signal=common, coefficient=common, formats=own, coefficient_bits=bits)
        # A long FIR is one loop over one table, so its taps cannot each have their own shift.
        is_table = any(len(each.num) > SHORTEST_LOOP for each in sections(self.design))
        if (self.has_own_coefficients or is_table) and not old.coefficient_bits:
            new = replace(new, coefficient=self._coefficient_format(bits), coefficient_bits=None)
        return replace(self.design, arithmetic=new)

    def _coefficient_format(self, bits: int) -> Format:
        """With the fewest integer bits; or, if the word is too short, with more than it has."""
        ends = min(self.coefficients, default=Fraction(0)), max(self.coefficients, default=Fraction(0))
        layouts = (Format(int_bits, bits - int_bits) for int_bits in range(1, bits + 1))
        return next((each for each in layouts if each.holds(*map(each.nearest, ends))), Format(bits, 0))

    def spread(self, fill: float, top: float | None = None) -> Design | None:
        """The cascade with its gain moved, so that what lies between sections reaches this share of `top`.

        By default that is the end of the shortest format for the other signals.
        """
        count = len(sections(self.design))
        between = [0.0] * (count + 1)
        for name, size in self.sizes.items():
            between[_junction(name, count)] = max(between[_junction(name, count)], size)
        if count < 2 or not all(between[1:-1]) or self.design.arithmetic.formats:
            return None
        top = top or 2.0 ** (max(1, int_bits_for(max(between[0], between[-1]))) - 1)
        old = self.design.section_scales or (Fraction(1),) * (count - 1)
        scales = (scale * Fraction(fill * top / size) for scale, size in zip(old, between[1:-1], strict=True))
        return replace(self.design, section_scales=tuple(Fraction(down(scale, 3)) for scale in scales))


def int_bits_for(size: float) -> int:
    """With the sign. As in Q15, the very top of a range may be an LSB beyond the format."""
    fraction, exponent = math.frexp(size or 1)
    return exponent + (fraction > 0.5)


def _junction(signal: str, count: int) -> int:
    """The number of the section whose scale multiplies a signal; 0 or `count` if none does."""
    if not (found := re.match(r"section(\d+)\.(w|x|in)?", signal)):
        return count
    return int(found[1]) - bool(found[2])


def _owners(design: Design, kept: set[str]) -> dict[str, str]:
    """Found by giving every signal a format that no other has."""
    tags = {Format(AMPLE.int_bits, 1000 + number): name for number, name in enumerate(signals(design))}
    formats = tuple((name, tag) for tag, name in tags.items())
    tagged = realize(replace(design, arithmetic=replace(design.arithmetic, formats=formats)))
    owners = ((name, tags.get(layout)) for name, layout in tagged.types.items() if isinstance(layout, Format))
    return {name: owner for name, owner in owners if owner and owner not in kept}


def _input_ranges(design: Design, datapath: Datapath) -> dict[str, tuple[Fraction, Fraction]]:
    return {entry.name: ends for entry, ends in zip(datapath.inputs, design.input_ranges, strict=True)}


def _by_owner(owners: Mapping[str, str], peaks: Mapping[str, float], floors: Sizes) -> dict[str, float]:
    sizes = dict(floors)
    for name in (name for name in peaks if name in owners):
        sizes[owners[name]] = max(sizes.get(owners[name], 0.0), peaks[name])
    return sizes


def _with_limits(datapath: Datapath) -> dict[str, float]:
    """In an open loop the linear analysis is mostly tight. Around a plant it is not, once a limit acts."""
    reached = _simulated(datapath)
    if datapath.has_plant:
        return reached
    analysis = linearized(datapath).analysis
    proved = peaks_of(analysis, analysis.unbounded)
    return reached | {name: size for name, size in proved.items() if size < 16 * reached.get(name, 0)}


def _simulated(datapath: Datapath) -> dict[str, float]:
    """The peaks under square waves."""
    levels = [[entry.most for entry in datapath.inputs], [entry.least for entry in datapath.inputs]]
    run = Run(datapath, [level for half in _HALF_PERIODS for level in 2 * levels for _ in range(half)])
    columns = run.columns([node.name for node in datapath.nodes if isinstance(node.type, Format)])
    return {name: max(map(abs, each.floats(datapath.types[name].step))) for name, each in columns.items()}
