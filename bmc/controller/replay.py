"""Recheck a result on the exact simulator, trusting nothing in it but the inputs to try."""

from fractions import Fraction

from bmc.controller.explain.numbers import brief, shown_range
from bmc.controller.explain.runs import cycle_length, cycle_trace, number, start_state, stimulus, trace
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import coefficients, step_tests
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.frequency import witness
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.goals import response_goal
from bmc.controller.semantics.record import MAX_SAMPLES
from bmc.controller.semantics.recurrence import period_from
from bmc.controller.semantics.run import Run
from bmc.errors import ReplayMismatch
from bmc.phrases import counted
from bmc.result import Replay, Result, Trace, Verdict
from encoders.controller import frequency
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Format
from encoders.controller.simulate import State, run, same_state

_SETTLING_SAMPLES = 2000
"""How long an edited model gets to fall into a cycle of its own, or to leave its band."""


def replay(model: Controller, options: ControllerOptions, result: Result, edited: bool) -> Replay:
    datapath, linear = model.datapath(), model.without_limits()
    try:
        match result.property:
            case "coefficients":
                found = coefficients.check(datapath)
                return Replay(found.verdict is Verdict.VIOLATED, found.summary)
            case "quantization-error":
                return _error(_run(datapath, result, options, edited), model.error_limit, result, edited)
            case "overflow":
                return _overflow(_run(datapath, result, options, edited), result, edited)
            case "response":
                return _response(_run(datapath, result, options, edited), model, result, edited)
            case "limit-cycle":
                return _cycle(datapath, result, options.bound, edited)
            # Without that mark, the file is of a release that judged the linear response.
            case name if name in step_tests.NAMES and (edited or "of" in result.evidence):
                return _step(model, datapath, result, edited)
            case name if name in algebraic.PROPERTIES:
                return algebraic.recheck(linear, linear.datapath(), result, edited)
            case name if name in frequency.PROPERTIES:
                return witness.recheck(linear, linear.datapath(), result)
    except ReplayMismatch as mismatch:
        return Replay(False, str(mismatch))
    except Imprecise:
        return Replay(False, "the run cannot be followed precisely enough")
    return Replay(False, f"a controller has no property {result.property!r}")


def _recorded(result: Result, name: str) -> Trace:
    for each in result.traces:
        if each.name == name:
            return each
    raise ReplayMismatch(f"there is no trace named {name!r}")


def _run(datapath: Datapath, result: Result, options: ControllerOptions, edited: bool) -> Run:
    inputs = stimulus(datapath, _recorded(result, "run"), result.evidence, edited)
    if options.bound is not None and len(inputs) > options.bound:
        raise ReplayMismatch(f"the run is longer than the bound, {options.bound}")
    return Run(datapath, inputs)


def _checked(datapath: Datapath, result: Result, recomputed: Trace, edited: bool) -> Trace:
    """Unless the model is edited, it must be the recorded trace. Only words are kept to the last digit."""
    pairs = zip(_recorded(result, recomputed.name).steps, recomputed.steps, strict=False)
    for k, (old, new) in enumerate(() if edited else pairs, recomputed.first):
        for name, text in old.items():
            if (
                name in new
                and text != new[name]
                and not _is_close(datapath, name, number(old, name), number(new, name))
            ):
                raise ReplayMismatch(
                    f"{name} at sample {k} is {new[name][:40]}, not the {str(text)[:40]} recorded"
                )
    return recomputed


def _is_close(datapath: Datapath, name: str, recorded: Fraction, found: Fraction) -> bool:
    if isinstance(datapath.types.get(name), Format):
        return recorded == found
    return abs(recorded - found) <= (abs(found) + datapath.unit) / 10**18


def _error(run: Run, limit: Fraction | None, result: Result, edited: bool) -> Replay:
    worst = run.worst
    shown = trace(run, errors=True, marked=worst.sample, first=_recorded(result, "run").first)
    traces = [_checked(run.datapath, result, shown, edited)]
    summary = f"{worst.output} is off by {brief(worst.error)} at sample {worst.sample}"
    if result.verdict is not Verdict.VIOLATED:
        return Replay(
            worst.error >= number(result.values, "reached") * (1 - Fraction(1, 10**18)), summary, traces
        )
    if limit is None:
        limit = number(result.values, "limit") if edited else None
    if limit is None:
        raise ReplayMismatch("the model sets no error limit")
    fails = worst.error > limit
    return Replay(fails, f"{summary}, {'over' if fails else 'within'} the limit {brief(limit, 17)}", traces)


def _overflow(run: Run, result: Result, edited: bool) -> Replay:
    first = _recorded(result, "run").first
    if run.first_fault is None:
        return Replay(
            False, f"nothing overflows in these {counted(len(run), 'sample')}", [trace(run, first=first)]
        )
    sample, name = run.first_fault
    if sample < first:
        shown = trace(run.until(sample), nodes=[name], marked=sample)
    else:
        shown = trace(run, nodes=[name], marked=sample, first=first)
    return Replay(
        True, f"{name} overflows at sample {sample}", [_checked(run.datapath, result, shown, edited)]
    )


def _response(run: Run, model: Controller, result: Result, edited: bool) -> Replay:
    goal = response_goal(run.datapath, model.response_limits)
    name, sign, _ = goal.nearest(run)
    sample, reached = run.extreme(name, sign)
    shown = _checked(
        run.datapath, result, trace(run, marked=sample, first=_recorded(result, "run").first), edited
    )
    summary = f"{name} reaches {brief(reached)} at sample {sample}"
    if result.verdict is not Verdict.VIOLATED:
        return Replay(
            abs(reached - number(result.values, "reached")) <= abs(reached) / 10**15, summary, [shown]
        )
    if not goal.is_judged:
        raise ReplayMismatch("the model sets no response limit")
    fails = goal.first(run) is not None
    return Replay(
        fails, f"{summary}, {'outside' if fails else 'within'} {shown_range(goal.bands[name])}", [shown]
    )


def _step(model: Controller, datapath: Datapath, result: Result, edited: bool) -> Replay:
    algebraic.require(result.property, model)
    channel = result.evidence.get("input"), result.evidence.get("output")
    tests = step_tests.step_tests(result.property, model, datapath)
    if (test := next((test for test in tests if (test.input, test.output) == channel), None)) is None:
        raise ReplayMismatch("the model has no such input and output")
    if test.final is None:
        return Replay(True, f"{test} has no final value, because the ideal system is not stable")
    if edited:
        recorded = max((each.first + len(each.steps) for each in result.traces), default=0)
        stepped, first = test.run(min(MAX_SAMPLES, 2 * max(recorded, test.first) + _SETTLING_SAMPLES)), None
    else:
        stepped = Run(test.datapath, stimulus(test.datapath, _recorded(result, "run"), result.evidence))
        first = _recorded(result, "run").first
    if (breach := test.breach(stepped)) is None:
        return Replay(False, f"{test} is within its limit for {counted(len(stepped), 'sample')}")
    shown = trace(stepped.until(breach) if edited else stepped, marked=breach, first=first)
    traces = [shown if edited else _checked(datapath, result, shown, edited)]
    return Replay(True, f"{test} is beyond its limit at sample {breach}", traces)


def _cycle(datapath: Datapath, result: Result, bound: int | None, edited: bool) -> Replay:
    recorded, silence = _recorded(result, "cycle"), (0,) * len(datapath.inputs)
    traces = []
    if any(each.name == "run" for each in result.traces):
        lead_in = Run(datapath, stimulus(datapath, _recorded(result, "run"), result.evidence, edited))
        traces.append(
            _checked(datapath, result, trace(lead_in, first=_recorded(result, "run").first), edited)
        )
        start = lead_in.final
    else:
        start = start_state(datapath, recorded, edited, result.evidence)
    longest = cycle_length(recorded, result.evidence)
    if edited and not datapath.has_plant:
        start, longest = (
            Run(datapath, [silence] * _SETTLING_SAMPLES, start).final,
            max(longest, _SETTLING_SAMPLES),
        )
    longest = min(longest, bound or longest)
    if not any(value.numerator for value in start):
        return Replay(False, "with zero input it comes to rest", traces)
    if (period := _period(datapath, start, longest)) is None:
        return Replay(False, f"the state does not come back within {counted(longest, 'sample')}", traces)
    cycle = _checked(datapath, result, cycle_trace(Run(datapath, [silence] * period, start)), edited)
    return Replay(
        True, f"with zero input the state comes back after {counted(period, 'sample')}", [cycle, *traces]
    )


def _period(datapath: Datapath, start: State, longest: int) -> int | None:
    """A plant must come back exactly too, which an enclosure cannot show."""
    silence = (0,) * len(datapath.inputs)
    if not datapath.has_plant:
        return period_from(datapath, start, silence, longest)
    samples = enumerate(run(datapath, [silence] * longest, start), 1)
    return next((k for k, sample in samples if same_state(sample.following, start)), None)
