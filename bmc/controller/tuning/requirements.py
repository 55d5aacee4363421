"""What a candidate must be proved to meet, and the quickest way to find out whether it does."""

import contextlib
import gc
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.bounds import Analysis, Bounds
from bmc.controller.analysis.cuts import linearized
from bmc.controller.certify import certify
from bmc.controller.check import decide
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import coefficients, error, limit_cycle, overflow
from bmc.controller.properties.problem import Problem
from bmc.controller.search.deep import DEEPEST
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError, InternalError
from bmc.result import Result, Scope, Verdict
from encoders.controller.design import Design
from encoders.controller.rewrite import cancelling_wraps, without_wraps

STABILITY = "stability"
_CPU_SECONDS_A_PROPERTY = 4.0
_LONGEST_REFUTATION = 400


@dataclass(frozen=True)
class Trial:
    design: Design
    bits: int
    error: Fraction | None = None
    """The bound proved, if nothing overflows."""
    failing: str | None = None
    """The first requirement that is not proved."""
    reason: str = ""
    """What is known of that, if more than the error."""
    peaks: Mapping[str, float] = field(default_factory=dict)
    """Bounds on the size of each node, as far as they were worked out."""
    overflowing: Sequence[str] = ()
    """The nodes that may overflow."""

    @property
    def passes(self) -> bool:
        return self.failing is None


class _Violated(Exception):
    """Ends a check as soon as it has its verdict, before it works out advice."""


@dataclass(frozen=True)
class Requirements:
    model: Controller
    options: ControllerOptions
    """With no bound if the proofs must hold for all time."""
    names: Sequence[str]

    @property
    def limit(self) -> Fraction | None:
        return self.model.error_limit if error.NAME in self.names else None

    def problem(self, design: Design) -> Problem:
        gc.collect(1)  # An analysis and its bounds refer to each other, so the last trial's are still held.
        return Problem(replace(self.model, design=design, missing_format=None), self.options)

    def bounds(self, problem: Problem) -> tuple[Analysis, Bounds]:
        """Of a linear design. Where overflow is allowed, the words whose wraps cancel are unlimited."""
        datapath = problem.datapath
        if overflow.NAME not in self.names:
            datapath = without_wraps(datapath, cancelling_wraps(datapath))
        analysis = Analysis(datapath, problem.samples)
        return analysis, analysis.unbounded if problem.all_time else analysis.bounded

    def judge(self, design: Design, bits: int, budget: Budget) -> Trial:
        budget.check()
        budget.progress(f"{bits} bits")
        trial = Trial(design, bits)
        try:
            problem = self.problem(design)
        except InputError as fault:
            return replace(trial, failing="format", reason=fault.message)
        if (found := coefficients.check(problem.datapath)).verdict is Verdict.VIOLATED:
            return replace(trial, failing=coefficients.NAME, reason=found.summary)
        names = list(self.names)
        if problem.datapath.is_linear:
            with np.errstate(all="ignore"):
                trial = self._by_responses(problem, trial)
            settled = {overflow.NAME, error.NAME, *[STABILITY] * problem.all_time}
            names = [name for name in names if name not in settled]
        # The quick ones first; then overflow, which would spoil the rest.
        slow = [overflow.NAME, "response", error.NAME, limit_cycle.NAME]
        for name in sorted(names, key=lambda name: slow.index(name) if name in slow else -1):
            trial = self._by_check(name, problem, trial, budget) if trial.passes else trial
        return trial

    def _by_responses(self, problem: Problem, trial: Trial) -> Trial:
        """The proof over the reals alone, which is what `bmc check` tries first."""
        analysis, bounds = self.bounds(problem)
        trial = replace(trial, peaks=peaks_of(analysis, bounds))
        if problem.all_time and STABILITY in self.names and analysis.responses.sums.tail is None:
            return replace(trial, failing=STABILITY)
        if doubts := bounds.before_overflow.possible_overflows:
            return replace(trial, failing=overflow.NAME, overflowing=[each.node.name for each, _ in doubts])
        proved, limit = error.UpperBound(bounds, None).value, self.limit
        if limit is not None and proved is not None and limit < proved * problem.step < 2 * limit:
            proved = error.UpperBound(bounds, analysis.tightening(error.LINK_WORK)).value
        proved = None if proved is None else proved * problem.step
        is_met = limit is None or (proved is not None and proved <= limit)
        return replace(trial, error=proved, failing=None if is_met else error.NAME)

    def _by_check(self, name: str, problem: Problem, trial: Trial, budget: Budget) -> Trial:
        result = self._verdict(name, problem, budget)
        if self._is_met(result):
            is_bound = name == error.NAME and "proved" in result.values
            return replace(trial, error=Fraction(result.values["proved"])) if is_bound else trial
        trial = replace(trial, failing=name, reason=". ".join([result.summary, *result.notes]))
        if name != overflow.NAME:
            return trial
        if result.verdict is Verdict.VIOLATED:
            return replace(trial, overflowing=[result.evidence["node"]])
        return replace(trial, overflowing=linearized(problem.datapath).possible_faults)

    def _is_met(self, result: Result) -> bool:
        if result.verdict is Verdict.MEASURED:
            return True
        return result.verdict is Verdict.HOLDS and (result.is_proof() or self.options.bound is not None)

    def _verdict(self, name: str, problem: Problem, budget: Budget) -> Result:
        latest = Result(name, Verdict.UNKNOWN, Scope.BOUNDED, "not decided in the time for one word")

        def noted(result: Result) -> Result:
            nonlocal latest
            if (latest := result).verdict is Verdict.VIOLATED:
                raise _Violated
            return result

        with contextlib.suppress(_Violated, OutOfTime):
            latest = decide(name, problem, budget.silenced().of_cpu(_CPU_SECONDS_A_PROPERTY).vetting(noted))
        budget.check()
        return latest

    def confirm(self, design: Design, budget: Budget) -> bool | None:
        """Decides it as `bmc check` does. None if that proves less; else whether all of it is certified."""
        problem, is_certified = self.problem(design), True
        for name in self.names:
            if not self._is_met(result := decide(name, problem, budget.silenced())):
                return None
            if not result.certificate:
                is_certified = False
                continue
            found = certify(problem.model, self.options, result, budget.silenced())
            if found.reproduced is False:
                raise InternalError(f"the certificate for {name} does not hold: {found.summary}")
            is_certified &= bool(found.reproduced)
        return is_certified

    def is_refuted(self, design: Design, budget: Budget) -> bool:
        """Whether a quick search shows a linear design to fail."""
        budget.check()
        longest = self.options.bound or DEEPEST
        try:
            problem = self.problem(design).within(self.options.bound or _LONGEST_REFUTATION)
        except InputError:
            return True
        if coefficients.check(problem.datapath).verdict is Verdict.VIOLATED:
            return True
        with np.errstate(all="ignore"):
            guesses = overflow.guesses(problem, longest) if overflow.NAME in self.names else ()
            if any(Run(problem.datapath, each).first_fault for each in guesses):
                return True
            if self.limit is not None and error.is_refuted(problem, budget.silenced(), longest):
                return True
        others = (name for name in self.names if name not in (error.NAME, overflow.NAME))
        return any(self._verdict(name, problem, budget).verdict is Verdict.VIOLATED for name in others)


def peaks_of(analysis: Analysis, bounds: Bounds) -> dict[str, float]:
    """Of each node and of its partial sums that are stored, as real numbers. None of them is infinite."""
    peaks: dict[str, float] = {}
    for (name, *_), size in zip(analysis.rows, bounds.envelope.peaks.max(axis=1).tolist(), strict=True):
        peaks[name] = max(peaks.get(name, 0.0), size * float(analysis.datapath.types[name].step))
    return {name: size for name, size in peaks.items() if size < math.inf}
