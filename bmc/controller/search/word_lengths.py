"""One realization at several word lengths: the shortest at which all requirements are proved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from bmc.controller.check import decide
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import coefficients, error, overflow
from bmc.controller.properties.problem import Problem
from bmc.controller.search.deep import DEEPEST
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.result import Verdict
from encoders.controller.formats import MAX_WORD_BITS, Format
from encoders.controller.linear import is_stable

_SECONDS_A_PROPERTY = 2.0
_ROWS_BEFORE, _ROWS_BEYOND = 3, 1
_LONGEST_REFUTATION = 400


@dataclass(frozen=True)
class Trial:
    signal: Format
    error: Fraction | None = None
    """The bound proved, if nothing overflows."""
    failing: str | None = None
    """The first requirement that is not proved."""


@dataclass(frozen=True)
class Sweep:
    model: Controller
    options: ControllerOptions
    required: Sequence[str]
    unbounded: bool
    """Whether the proofs must hold for all time."""

    def trials(self, budget: Budget) -> list[Trial]:
        """Around the fewest fractional bits that pass, each with the fewest integer bits."""
        found: dict[int, Trial | None] = {}

        def passes(frac_bits: int) -> bool:
            if frac_bits not in found:
                budget.progress(f"{frac_bits} fractional bits")
                latest = next(filter(None, reversed(found.values())), None)
                found[frac_bits] = self._fewest_int_bits(frac_bits, latest, budget)
            return (trial := found[frac_bits]) is not None and trial.failing is None

        with np.errstate(all="ignore"):
            first = 0
            while first < MAX_WORD_BITS and not passes(first):
                first += self._stride(found[first], first)
            # Coefficients may happen to round well in a shorter word than one that fails.
            below = first = min(first, MAX_WORD_BITS)
            while (below := below - 1) >= max(0, first - _ROWS_BEFORE):
                first = below if passes(below) else first
            for beyond in range(first + 1, min(first + 1 + _ROWS_BEYOND, MAX_WORD_BITS)):
                passes(beyond)
        least = first - _ROWS_BEFORE if first < MAX_WORD_BITS else 0
        return [trial for frac_bits, trial in sorted(found.items()) if trial and frac_bits >= least]

    def _stride(self, failed: Trial | None, frac_bits: int) -> int:
        """Each further bit about halves the error."""
        limit = self.model.error_limit
        if failed is None or not failed.error or not limit or failed.error <= limit:
            return 1 + frac_bits // 4
        excess = failed.error / limit
        return max(1, min(16, excess.numerator.bit_length() - excess.denominator.bit_length()))

    def problem(self, signal: Format, bound: int | None = None) -> Problem:
        """Separate coefficients get the signals' word length, and an accumulator keeps its extra bits."""
        old = self.model.design.arithmetic
        arithmetic = replace(old, signal=signal, coefficient=signal)
        if self.keeps_coefficients_apart:
            needed = min(signal.bits, self._coefficient_int_bits(Format(1, signal.bits - 1)))
            arithmetic = replace(arithmetic, coefficient=Format(needed, signal.bits - needed))
        if not self.model.missing_format:
            if old.accumulator_int_bits is not None:
                guard = old.accumulator_int_bits - old.signal.int_bits
                arithmetic = replace(arithmetic, accumulator_int_bits=max(1, signal.int_bits + guard))
            if old.accumulator_frac_bits is not None:
                spare = old.sum_frac_bits - old.signal.frac_bits
                extra = spare if spare < old.coefficient.frac_bits else arithmetic.coefficient.frac_bits
                arithmetic = replace(arithmetic, accumulator_frac_bits=max(0, signal.frac_bits + extra))
        design = replace(self.model.design, arithmetic=arithmetic)
        options = replace(self.options, bound=bound or self.options.bound)
        return Problem(replace(self.model, design=design, missing_format=None), options)

    @property
    def keeps_coefficients_apart(self) -> bool:
        arithmetic = self.model.design.arithmetic
        return arithmetic.coefficient != arithmetic.signal or not arithmetic.wires

    def confirm(self, signal: Format, budget: Budget) -> None:
        """Have the solver check the proof, as `bmc check` would."""
        problem = self.problem(signal)
        bounds = problem.analysis.unbounded if self.unbounded else problem.analysis.bounded
        obligations = bounds.overflow_obligations() or []
        if self.model.error_limit is not None and error.NAME in self.required:
            ceiling = error.UpperBound(bounds, problem.analysis.tightening(error.LINK_WORK))
            obligations += ceiling.obligations(self.model.error_limit / problem.step)
        problem.confirm(obligations, budget)

    def unrefuted(self, bits: int, budget: Budget) -> Format | None:
        """A split of the word for which no failure was found. With None, every one fails."""
        splits = (Format(int_bits, bits - int_bits) for int_bits in range(self._floor, bits + 1))
        with np.errstate(all="ignore"):
            return next((signal for signal in splits if not self._fails(signal, budget)), None)

    @property
    def _floor(self) -> int:
        """The integer bits that the inputs need. As in Q15, the very top of a range may be a step short."""
        largest = max(abs(end) for ends in self.model.design.input_ranges for end in ends)
        return 1 + (max(1, math.ceil(largest)) - 1).bit_length()

    def _coefficient_int_bits(self, layout: Format) -> int:
        """With the inputs' range out of the way."""
        arithmetic = replace(self.model.design.arithmetic, signal=Format(64, 64), coefficient=layout)
        model = replace(
            self.model, design=replace(self.model.design, arithmetic=arithmetic), missing_format=None
        )
        return max((c.int_bits_needed or 1 for c in model.datapath().coefficients()), default=1)

    def _fewest_int_bits(self, frac_bits: int, near: Trial | None, budget: Budget) -> Trial | None:
        """A `near` trial's integer bits are mostly the answer, which saves analysing a shorter word first."""
        int_bits = near.signal.int_bits if near and near.error else self._floor
        if int_bits + frac_bits > MAX_WORD_BITS:
            int_bits = self._floor
        least, problems = self._floor, dict[int, Problem]()
        while (signal := Format(int_bits, frac_bits)).bits <= MAX_WORD_BITS:
            budget.check()
            try:
                problem = problems[int_bits] = problems.get(int_bits) or self.problem(signal)
            except InputError:
                return None
            found = coefficients.check(problem.datapath)
            if found.verdict is Verdict.VIOLATED:
                if not found.values.keys() & {"int_bits", "coefficient_int_bits"}:
                    return Trial(signal, failing=coefficients.NAME)
                int_bits = least = max(int_bits + 1, int(found.values.get("int_bits", 0)))
                continue
            if "stability" in self.required and not is_stable(problem.datapath):
                return Trial(signal, failing="stability")
            bounds = problem.analysis.unbounded if self.unbounded else problem.analysis.bounded
            peak = float(bounds.envelope.peaks.max())
            wanted = signal.int_bits_for(0, int(peak * 0.99)) if peak < math.inf else least
            if bounds.before_overflow.possible_overflows:
                if peak == math.inf:
                    return Trial(signal, failing=overflow.NAME)
                int_bits = least = max(int_bits + 1, wanted)
            elif int_bits > max(least, wanted):
                int_bits = least = max(least, wanted)
            else:
                return self._judged(problem, budget)
        return None

    def _judged(self, problem: Problem, budget: Budget) -> Trial:
        analysis, limit, signal = problem.analysis, self.model.error_limit, problem.datapath.arithmetic.signal
        bounds = analysis.unbounded if self.unbounded else analysis.bounded
        proved = error.UpperBound(bounds, None).value
        if limit is not None and proved is not None and limit < proved * problem.step < 2 * limit:
            proved = error.UpperBound(bounds, analysis.tightening(error.LINK_WORK)).value
        proved = None if proved is None else proved * problem.step
        for name in self.required:
            if name == error.NAME:
                if proved is None or (limit is not None and proved > limit):
                    return Trial(signal, proved, name)
            elif (
                name not in (overflow.NAME, "stability")
                and self._verdict(name, problem, budget) is not Verdict.HOLDS
            ):
                return Trial(signal, proved, name)
        return Trial(signal, proved)

    def _fails(self, signal: Format, budget: Budget) -> bool:
        try:
            problem = self.problem(signal, max(self.options.depth, _LONGEST_REFUTATION * self.unbounded))
        except InputError:
            return True
        longest = DEEPEST if self.unbounded else self.options.depth
        others = [
            coefficients.NAME,
            *(name for name in self.required if name not in (error.NAME, overflow.NAME)),
        ]
        if any(self._verdict(name, problem, budget) is Verdict.VIOLATED for name in others):
            return True
        if any(Run(problem.datapath, each).first_fault for each in overflow.guesses(problem, longest)):
            return True
        return error.NAME in self.required and error.is_refuted(problem, budget.silenced(), longest)

    def _verdict(self, name: str, problem: Problem, budget: Budget) -> Verdict:
        try:
            result = decide(name, problem, budget.silenced().part(_SECONDS_A_PROPERTY))
        except OutOfTime:
            budget.check()
            return Verdict.UNKNOWN
        return result.verdict if result.is_final() or not self.unbounded else Verdict.UNKNOWN


def shortest(trials: Sequence[Trial]) -> Trial | None:
    passing = (trial for trial in trials if trial.failing is None)
    return min(passing, key=lambda trial: (trial.signal.bits, trial.error or 0), default=None)
