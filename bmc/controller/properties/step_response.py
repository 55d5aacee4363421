"""`settling-time` and `overshoot` of the implementation, roundings and all.

The run is simulated until the rest of it is known: either the linear response and the worst that rounding can
add have come inside the band, or its words have begun to repeat.
"""

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.cuts import linearized
from bmc.controller.explain.charts import band_chart
from bmc.controller.explain.numbers import brief, exact, real, up
from bmc.controller.explain.runs import recorded
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.problem import Problem, clear_for
from bmc.controller.properties.step_tests import StepTest, step_tests
from bmc.controller.search.deep import DEEPEST
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.record import MAX_SAMPLES
from bmc.controller.semantics.recurrence import steady_outputs
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Constant
from encoders.controller.simulate import State

_FIRST_SAMPLES = 256


@dataclass(frozen=True)
class _Finding:
    test: StepTest
    verdict: Verdict
    run: Run | None = None
    """None if there is no final value."""
    never_settles: bool = False

    @property
    def settled(self) -> int:
        """The sample after the last one seen outside the band."""
        test = self.test
        return 1 + max(self.run.outside(test.signal, test.low, test.high) if self.run else (), default=-1)

    @property
    def overshoot(self) -> Fraction:
        """The largest overshoot in the run, as a share of the final value."""
        if not (self.run and (final := self.test.final)):
            return Fraction(0)
        return max(Fraction(0), self.run.extreme(self.test.signal, 1 if final > 0 else -1)[1] / final - 1)


def check(name: str, problem: Problem, budget: Budget) -> Result:
    findings = (_followed(test, budget) for test in step_tests(name, problem.model, problem.datapath))
    order = [Verdict.HOLDS, Verdict.UNKNOWN, Verdict.VIOLATED]
    worst = max(
        findings, key=lambda f: (order.index(f.verdict), f.overshoot if name == "overshoot" else f.settled)
    )
    budget.learnt(result := _result(name, problem, worst))
    with contextlib.suppress(OutOfTime):
        linear = algebraic.decide(name, problem.linear.model, problem.linear.datapath, budget)
        values = {
            f"linear_{key}".replace("linear_ideal", "ideal"): value for key, value in linear.values.items()
        }
        notes = [f"Without rounding{' or limits' * (problem.linear is not problem)}, {linear.summary}."]
        if linear.verdict is Verdict.HOLDS and result.verdict is Verdict.VIOLATED and worst.run:
            fault = worst.run.first_fault
            notes.append(f"{fault[1]} overflows at sample {fault[0]}." if fault else _blame(problem))
        result = replace(result, values={**result.values, **values}, notes=[*notes, *linear.notes])
    return result


def _blame(problem: Problem) -> str:
    if problem.datapath.is_linear:
        return "Rounding is to blame: a change of under an LSB is lost. Give the states more fractional bits."
    return "A limit or rounding is to blame."


def _followed(test: StepTest, budget: Budget) -> _Finding:
    if test.final is None:
        return _Finding(test, Verdict.VIOLATED)
    needed, found = _samples_to_band(test), _Finding(test, Verdict.UNKNOWN)
    longest = min(MAX_SAMPLES, max(DEEPEST, 4 * test.first, needed or 0))
    samples = max(_FIRST_SAMPLES, min(2 * test.first, DEEPEST // 4, needed or MAX_SAMPLES))
    with contextlib.suppress(Imprecise):
        while True:
            budget.check()
            run = test.run(samples)
            steady = steady_outputs(test.datapath, run.final, test.held, samples // 2)
            size = test.datapath.types[test.signal].step
            ends = test.low and test.low / size, test.high and test.high / size
            strays = steady is not None and bool(steady[test.signal].outside(*ends))
            if test.breach(run) is not None:
                return _Finding(test, Verdict.VIOLATED, run, strays)
            found = _Finding(test, Verdict.UNKNOWN, run)
            if any(k >= test.first for k in run.outside(test.signal, test.low, test.high, surely=False)):
                break
            if (needed is not None and needed <= max(samples, test.first)) or (
                steady is not None and not steady[test.signal].outside(*ends, surely=False)
            ):
                return _Finding(test, Verdict.HOLDS, run)
            if needed is None and _stays_in_band(test, run.final):
                return _Finding(test, Verdict.HOLDS, run)
            if samples == longest:
                break
            samples = min(longest, 4 * samples)
    return found


def _stays_in_band(test: StepTest, state: State) -> bool:
    """Whether the output is proved to stay in the band from this state, after the first transients.

    The plant's part of it is known to 2^-96 LSB. No response that can be followed makes 2^-10 of that.
    """
    pairs = zip(test.datapath.delays, state, strict=True)
    if any(isinstance(value, float) for value in state):
        return False
    delays = tuple(replace(delay, initial=Constant.of(real(value, delay.type))) for delay, value in pairs)
    margin = 2.0**-10 if test.datapath.has_plant else 0.0
    return _samples_to_band(replace(test, datapath=replace(test.datapath, delays=delays)), margin) == 0


def _samples_to_band(test: StepTest, margin: float = 0.0) -> int | None:
    """The sample from which the linear response and all roundings keep the output in the band, if any."""
    linear = linearized(test.datapath)
    if linear.possible_faults:
        return None
    ceilings = linear.analysis.unbounded.of_signal(test.signal).ceilings[:, 0] + margin
    size = test.datapath.types[test.signal].step
    ends = [
        np.inf if end is None else float(sign * end / size) for sign, end in ((1, test.high), (-1, test.low))
    ]
    beyond = np.flatnonzero((ceilings > np.nextafter(ends, -np.inf)).any(axis=1))
    if not len(beyond):
        return 0
    return None if beyond[-1] == len(ceilings) - 1 else int(beyond[-1]) + 1


def _result(name: str, problem: Problem, finding: _Finding) -> Result:
    test, run, verdict = finding.test, finding.run, finding.verdict
    evidence = {"input": test.input, "output": test.output, "of": "implementation"}
    if test.final is None:
        summary = f"{test} has no final value, because the ideal system is not stable"
        return Result(name, verdict, Scope.UNBOUNDED, summary, evidence=evidence)
    if run is None or verdict is Verdict.UNKNOWN:
        clear = len(run or ())
        summary = f"{test} neither repeats nor is proved to stay within its limit{clear_for(clear)}"
        return Result(name, Verdict.UNKNOWN, Scope.BOUNDED, summary, clear)
    summary, values = (_overshoot if name == "overshoot" else _settling)(problem, finding, test.final, run)
    breach = test.breach(run)
    drawn = run.until(
        max(20, 2 * min(finding.settled, test.first), 2 * (breach or 0), 100 * (not finding.settled))
    )
    chart = band_chart("Step response", drawn, test.signal, (test.low, test.high), test.first, breach)
    result = Result(name, verdict, Scope.UNBOUNDED, summary, values=values, figures=[chart])
    if breach is None:
        return result
    record = recorded(run.until(breach))
    return replace(result, traces=record["traces"], evidence=evidence | record["evidence"])


def _overshoot(problem: Problem, finding: _Finding, final: Fraction, run: Run) -> tuple[str, dict[str, str]]:
    if not final:
        return _at_zero(finding, run), {}
    percent, limit = finding.overshoot * 100, brief(problem.model.overshoot_limit or Fraction(0))
    summary = (
        f"{finding.test} passes the ideal final value {brief(final)} by {brief(percent, 4)}% (limit {limit}%)"
    )
    return summary, {"overshoot": up(percent)}


def _settling(problem: Problem, finding: _Finding, final: Fraction, run: Run) -> tuple[str, dict[str, str]]:
    model, test = problem.model, finding.test
    assert model.sample_time and model.settling_band and model.settling_time is not None
    if not final:
        return _at_zero(finding, run), {}
    band = f"within {brief(model.settling_band)}% of the ideal final value {brief(final)}"
    if finding.never_settles:
        late = run.reals(test.signal)[-max(1, len(run) // 8) :]
        low, high = (f"{end(late):.4g}" for end in (min, max))
        ending = f"sticks at {low}" if low == high else f"keeps moving between {low} and {high}"
        return f"{test} {ending}, and never settles {band}", {}
    seconds, limit = finding.settled * model.sample_time, f"(limit {brief(model.settling_time)} s)"
    if finding.settled > len(run) * 3 // 4 and finding.verdict is Verdict.VIOLATED:
        value = run.reals(test.signal)[finding.settled - 1]
        when = brief(seconds - model.sample_time, 3)
        return f"{test} is still at {value:.4g} after {when} s, and not {band} {limit}", {}
    return f"{test} stays {band} from {brief(seconds)} s on {limit}", {"settling_time": exact(seconds)}


def _at_zero(finding: _Finding, run: Run) -> str:
    """The summary for a final value of zero, around which a band in percent has no width."""
    breach = finding.test.breach(run)
    how = "stays there" if breach is None else f"is off it at sample {breach}"
    return f"{finding.test} has a final value of 0, and {how}"
