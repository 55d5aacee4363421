"""One realization, laid out in one way, at several word lengths: the shortest at which all is proved."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from bmc.controller.properties import overflow
from bmc.controller.tuning.requirements import Requirements, Trial
from bmc.controller.tuning.scaling import Scaling, Sizes, int_bits_for
from bmc.engines.budget import Budget
from encoders.controller.design import Design, Unrealizable
from encoders.controller.formats import FLOAT32, FLOAT64, MAX_WORD_BITS, Format
from encoders.controller.presets import PRESETS, Preset, with_preset

SHORTEST = 2
_MOST_FITTINGS = 8
_AMPLE_BITS = 32
_FILLS = (0.95, 0.5)
"""Of a format, by what lies between a cascade's sections. The rest is room for rounding errors."""


class Layout(StrEnum):
    """The simplest first."""

    ONE_FORMAT = "one format"
    SPREAD = "gain spread"
    OWN_FORMATS = "own formats"


@dataclass
class Sweep:
    requirements: Requirements
    layout: Layout
    trials: dict[int, Trial] = field(default_factory=dict)
    """By word length."""

    @property
    def best(self) -> Trial | None:
        return next((trial for _, trial in sorted(self.trials.items()) if trial.passes), None)

    @property
    def lengths(self) -> Sequence[int]:
        raise NotImplementedError

    @property
    def untried(self) -> list[int]:
        """The lengths that would be shorter than the best."""
        end = self.best.bits if self.best else math.inf
        return [bits for bits in self.lengths if bits < end and bits not in self.trials]

    def search(self, start: int, budget: Budget) -> Iterator[Trial]:
        """Yields the trials that are news: each best so far, and failures until there is one."""
        yield from self.try_shorter(len(self.lengths), budget)

    def try_shorter(self, failures: int, budget: Budget) -> Iterator[Trial]:
        """Until so many lengths below the best have failed: coefficients may round better there."""
        while (untried := self.untried) and (not self.best or untried[-1] >= self.best.bits - failures):
            if (trial := self.tried(untried[-1 if self.best else 0], budget)).passes:
                yield trial

    def tried(self, bits: int, budget: Budget) -> Trial:
        self.trials[bits] = self._trial(bits, budget)
        return self.trials[bits]

    def _trial(self, bits: int, budget: Budget) -> Trial:
        raise NotImplementedError


@dataclass(kw_only=True)
class Choices(Sweep):
    """Of floats, or of presets: there are only a few words."""

    designs: dict[int, Sequence[Design]]

    @property
    def lengths(self) -> Sequence[int]:
        return sorted(self.designs)

    def _trial(self, bits: int, budget: Budget) -> Trial:
        for design in self.designs[bits]:
            if (trial := self.requirements.judge(design, bits, budget)).passes:
                break
        return trial


@dataclass(kw_only=True)
class Words(Sweep):
    """Of fixed point: any length, each with the fewest integer bits at which nothing overflows."""

    scaling: Scaling
    sizes: Sizes

    @property
    def lengths(self) -> Sequence[int]:
        return range(SHORTEST, MAX_WORD_BITS + 1)

    def search(self, start: int, budget: Budget) -> Iterator[Trial]:
        bits, stride = max(SHORTEST, start), 2
        while not (trial := self.tried(bits, budget)).passes:
            yield trial
            if bits == MAX_WORD_BITS or (_runs_away(trial) and bits >= _AMPLE_BITS):
                return
            stride = _AMPLE_BITS // 2 if _runs_away(trial) else stride
            stride, lacking = 2 * stride, self._spare_bits(trial)
            bits = min(MAX_WORD_BITS, bits + (math.ceil(-lacking) if lacking and lacking < 0 else stride))
        yield (best := trial)
        while (failed := max([SHORTEST - 1, *(n for n in self.trials if n < best.bits)])) < best.bits - 1:
            spare = self._spare_bits(best)
            guess = (failed + best.bits) // 2 if spare is None else best.bits - max(1, math.floor(spare))
            is_held_up = failed in self.trials and (self._spare_bits(self.trials[failed]) or 0) >= 0
            bits = max(guess, (failed + best.bits) // 2 if is_held_up else failed + 1)
            if (trial := self.tried(bits, budget)).passes:
                yield (best := trial)

    def _spare_bits(self, trial: Trial) -> float | None:
        """Each further bit about halves the error."""
        limit = self.requirements.limit
        return math.log2(limit) - math.log2(trial.error) if limit and trial.error else None

    def _trial(self, bits: int, budget: Budget) -> Trial:
        build = self.scaling.own_formats if self.layout is Layout.OWN_FORMATS else self.scaling.one_format
        trial, sizes = self.fitted(lambda sizes: build(bits, sizes), bits, budget)
        if trial.passes and not trial.peaks:
            self.sizes = sizes  # With limits, finding them again would take several proofs.
        return trial

    def fitted(
        self, build: Callable[[Sizes], Design | None], bits: int, budget: Budget
    ) -> tuple[Trial, Sizes]:
        """Moves the binary points until they are where the trial's own ranges put them."""
        sizes, tried = self.sizes, list[Trial]()
        while (design := build(sizes)) and len(tried) < _MOST_FITTINGS:
            if any(design == trial.design for trial in tried):
                break
            tried.append(trial := self.requirements.judge(design, bits, budget))
            if trial.passes:
                return trial, sizes
            if not trial.overflowing and (len(tried) > 1 or (self._spare_bits(trial) or 0) < -2):
                break
            repeats = sum(set(each.overflowing) == set(trial.overflowing) for each in tried)
            if _runs_away(trial) and repeats > 3:
                break
            sizes = self.scaling.revised(sizes, trial, 16.0 if _runs_away(trial) and repeats > 2 else 1.001)
        too_short = Trial(self.scaling.design, bits, failing=overflow.NAME)
        return min(reversed(tried), key=lambda each: bool(each.overflowing), default=too_short), sizes

    def unrefuted(self, bits: int, budget: Budget) -> Format | None:
        """A split of one format for which no failure was found. With None, every one fails."""
        least = max(1, int_bits_for(max(self.scaling.floors.values(), default=0)))
        splits = (Format(int_bits, bits - int_bits) for int_bits in range(least, bits + 1))
        is_refuted = self.requirements.is_refuted
        return next((each for each in splits if not is_refuted(self.scaling.in_format(each), budget)), None)


def _runs_away(trial: Trial) -> bool:
    """Whether it may overflow, and no bound on the signal is known, as when an integral winds up."""
    return bool(trial.overflowing) and not trial.peaks


def sweeps(design: Design, requirements: Requirements, layouts: Sequence[Layout]) -> Iterator[Sweep]:
    """One for each of these layouts that the design can have."""
    arithmetic, preset = design.arithmetic, Preset.of(design.arithmetic)
    if arithmetic.floating:
        yield Choices(requirements, Layout.ONE_FORMAT, designs=_in_floats(design))
        return
    scaling = Scaling.of(design, requirements)
    if preset:
        yield Choices(requirements, Layout.ONE_FORMAT, designs=_in_presets([design], preset))
        if spread := [each for fill in _FILLS if (each := scaling.spread(fill, top=1))]:
            yield Choices(requirements, Layout.SPREAD, designs=_in_presets(spread, preset))
        return
    yield Words(requirements, Layout.ONE_FORMAT, scaling=scaling, sizes=scaling.sizes)
    if Layout.SPREAD in layouts and (moved := scaling.spread(_FILLS[0])):
        rescaled = Scaling.of(moved, requirements)
        yield Words(requirements, Layout.SPREAD, scaling=rescaled, sizes=rescaled.sizes)
    if Layout.OWN_FORMATS in layouts:
        yield Words(requirements, Layout.OWN_FORMATS, scaling=scaling, sizes=scaling.sizes)


def _in_floats(design: Design) -> dict[int, Sequence[Design]]:
    found: dict[int, Sequence[Design]] = {}
    for layout in (FLOAT32,) if design.arithmetic.routine else (FLOAT32, FLOAT64):
        whole = Format(layout.bits, 0)
        arithmetic = replace(design.arithmetic, floating=layout, signal=whole, coefficient=whole)
        found[layout.bits] = [replace(design, arithmetic=arithmetic)]
    return found


def _in_presets(designs: Sequence[Design], preset: Preset) -> dict[int, Sequence[Design]]:
    found: dict[int, Sequence[Design]] = {}
    for other in (each for each in PRESETS.values() if each.routine is preset.routine):
        if not (arithmetic := other.arithmetic()).floating:
            with contextlib.suppress(Unrealizable):
                found[arithmetic.signal.bits] = [with_preset(design, other) for design in designs]
    return found
