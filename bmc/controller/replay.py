"""Recheck a result on the exact simulator, trusting nothing in it but the inputs to try."""

from fractions import Fraction

from bmc.controller.explain.numbers import brief
from bmc.controller.explain.runs import Run, number, start_state, stimulus
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import algebraic, coefficients
from bmc.controller.properties.frequency import witness
from bmc.errors import ReplayMismatch
from bmc.phrases import counted
from bmc.result import Replay, Result, Trace, Verdict
from encoders.controller import frequency
from encoders.controller.datapath import Datapath
from encoders.controller.simulate import State, same_state

_SETTLING_SAMPLES = 2000
"""How long an edited model gets to fall into a cycle of its own."""


def replay(model: Controller, options: ControllerOptions, result: Result, edited: bool) -> Replay:
    datapath = model.datapath()
    try:
        match result.property:
            case "coefficients":
                found = coefficients.check(datapath)
                return Replay(found.verdict is Verdict.VIOLATED, found.summary)
            case "quantization-error":
                return _error(_run(datapath, result, options, edited), model.error_limit, result, edited)
            case "overflow":
                return _overflow(_run(datapath, result, options, edited), result, edited)
            case "limit-cycle":
                return _cycle(datapath, result, options.depth, edited)
            case name if name in algebraic.PROPERTIES:
                return algebraic.recheck(model, datapath, result, edited)
            case name if name in frequency.PROPERTIES:
                return witness.recheck(model, datapath, result)
    except ReplayMismatch as mismatch:
        return Replay(False, str(mismatch))
    return Replay(False, f"a controller has no property {result.property!r}")


def _trace(result: Result, name: str) -> Trace:
    for trace in result.traces:
        if trace.name == name:
            return trace
    raise ReplayMismatch(f"there is no trace named {name!r}")


def _run(datapath: Datapath, result: Result, options: ControllerOptions, edited: bool) -> Run:
    trace = _trace(result, "run")
    if len(trace.steps) > options.depth:
        raise ReplayMismatch(f"the run is longer than the bound, {options.depth}")
    return Run(datapath, stimulus(datapath, trace, edited))


def _compare(recorded: Trace, recomputed: Trace) -> None:
    for k, (old, new) in enumerate(zip(recorded.steps, recomputed.steps, strict=False)):
        for name, text in old.items():
            if name in new and text != new[name] and number(old, name) != Fraction(new[name]):
                raise ReplayMismatch(
                    f"{name} at sample {k} is {new[name][:40]}, not the {str(text)[:40]} recorded"
                )


def _error(run: Run, limit: Fraction | None, result: Result, edited: bool) -> Replay:
    worst = run.worst
    trace = run.trace("run", len(run.samples) - 1, errors=True, marked=worst.sample)
    if not edited:
        _compare(_trace(result, "run"), trace)
    summary = f"{worst.output} is off by {brief(worst.error)} at sample {worst.sample}"
    if result.verdict is not Verdict.VIOLATED:
        return Replay(worst.error >= number(result.values, "reached"), summary, [trace])
    if limit is None:
        limit = number(result.values, "limit") if edited else None
    if limit is None:
        raise ReplayMismatch("the model sets no error limit")
    fails = worst.error > limit
    return Replay(fails, f"{summary}, {'over' if fails else 'within'} the limit {brief(limit, 17)}", [trace])


def _overflow(run: Run, result: Result, edited: bool) -> Replay:
    last = len(run.samples) - 1
    if run.first_overflow is None:
        return Replay(
            False, f"nothing overflows in these {counted(last + 1, 'sample')}", [run.trace("run", last)]
        )
    sample, name = run.first_overflow
    trace = run.trace("run", last, nodes=[name], marked=sample)
    if not edited:
        _compare(_trace(result, "run"), trace)
    return Replay(True, f"{name} overflows at sample {sample}", [trace])


def _cycle(datapath: Datapath, result: Result, bound: int, edited: bool) -> Replay:
    recorded, silence = _trace(result, "cycle"), [0] * len(datapath.inputs)
    has_lead_in = any(trace.name == "run" for trace in result.traces)
    traces = []
    if has_lead_in:
        lead_in = Run(datapath, stimulus(datapath, _trace(result, "run"), edited))
        traces.append(lead_in.trace("run", len(lead_in.samples) - 1))
        start = lead_in.samples[-1].following
        if not edited:
            _compare(_trace(result, "run"), traces[0])
    else:
        start = start_state(datapath, recorded, edited, result.evidence)
    if edited and not datapath.has_plant:
        start = Run(datapath, [silence] * _SETTLING_SAMPLES, start).samples[-1].following
    run = Run(datapath, [silence] * (bound if edited else max(1, min(bound, len(recorded.steps)))), start)
    period = next(
        (k + 1 for k, sample in enumerate(run.samples) if same_state(sample.following, start)), None
    )
    if _is_rest(start):
        return Replay(False, "with zero input it comes to rest", traces)
    if period is None:
        return Replay(
            False, f"the state does not come back within {counted(len(run.samples), 'sample')}", traces
        )
    cycle = run.trace("cycle", period - 1, loop=0)
    if not edited:
        _compare(recorded, cycle)
    return Replay(
        True, f"with zero input the state comes back after {counted(period, 'sample')}", [cycle, *traces]
    )


def _is_rest(state: State) -> bool:
    return not any(value.numerator for value in state)
