"""Rechecking evidence with no solver, against the model and never a saved monitor alone."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from bmc.hybrid.explain import broken_part, explained, states_of, trace_of
from bmc.hybrid.language.numbers import bounds, exact
from bmc.hybrid.model import Archive, Model, Values
from bmc.hybrid.modelplex.readings import acceptance, judged
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.read import step_formula
from bmc.hybrid.semantics.conform import makes_step
from bmc.hybrid.semantics.simulate import Run, failing_run
from bmc.result import Replay, Result, Trace
from bmc.source import Source
from encoders.hybrid.logic.formulas import both, holds, names
from encoders.hybrid.logic.intervals import Interval, Real
from encoders.hybrid.logic.syntax import Formula
from encoders.hybrid.logic.terms import Inexact


def replay(archive: Archive, options: HybridOptions, result: Result, edited: bool) -> Replay:
    about = result.evidence["about"]
    if about == "consistency":
        return Replay(None, "that there is no such run rests on the solver's proof")
    if about == "history":
        return Replay(None, "that no true values fit the step rests on all the rows before it in the log")
    model = archive.named(result.evidence["entry"])
    if about == "run":
        return _run(model, result, edited)
    before, after = map(_values, result.traces[0].steps)
    if about == "candidate":
        return _candidate(model, options, before, after)
    if about == "unsafe row":
        return _unsafe_row(model, options, [before, after] if model.loop else [after])
    monitor = model.candidate
    if monitor is None and not edited:
        monitor = step_formula(model, Source.of("the saved monitor", result.evidence["monitor"]))
    return _log_step(model, options, monitor, before, after)


def _run(model: Model, result: Result, edited: bool) -> Replay:
    saved = _values(result.evidence.get("first") or result.traces[0].steps[0])
    if missing := sorted(names(model.init) - set(saved)):
        return Replay(None if edited else False, f"the run gives no first value to {', '.join(missing)}")
    first = {name: saved.get(name, Fraction(0)) for name in model.variables}
    decisions = {kind: list(map(_number, texts)) for kind, texts in result.evidence["decisions"].items()}
    try:
        run = failing_run(
            model, first, decisions, roots=bool(result.evidence.get("roots")), any_branch=edited
        )
    except Inexact as reason:
        return Replay(None if edited else False, str(reason))
    if model.understated and isinstance(run, Run):
        return Replay(None, "a run that witnesses the diamond may be longer than those that are tried")
    if not isinstance(run, Run):
        return Replay(False, run)
    trace = trace_of(run)
    if not edited and not _records(result.traces[0], run):
        return Replay(False, "the recorded states are not those of the run")
    return Replay(True, f"the run breaks {explained(broken_part(model.safe, run), run.values)}", [trace])


def _records(trace: Trace, run: Run) -> bool:
    """Whether it has the run's states: exact ones as they are, and enclosed ones to eight digits."""

    def fits(recorded: Fraction, value: Real) -> bool:
        if not isinstance(value, Interval):
            return recorded == value
        room = abs(recorded) / 10**8 + (value.high - value.low)
        return value.low - room <= recorded <= value.high + room

    states = states_of(run)
    return len(states) == len(trace.steps) and all(
        step.keys() == state.keys() and all(fits(_number(step[name]), state[name]) for name in step)
        for step, state in zip(trace.steps, states, strict=True)
    )


def _candidate(model: Model, options: HybridOptions, before: Values, after: Values) -> Replay:
    if model.candidate is None or not holds(
        both(model.assumptions, model.candidate), model.step(before, after)
    ):
        return Replay(False, "the candidate does not accept the step")
    return _no_run(model, options, (before, after), {})


def _unsafe_row(model: Model, options: HybridOptions, rows: Sequence[Values]) -> Replay:
    safe = acceptance(model, model.safe_after_step, bounds("--tolerance", options.tolerance, model.measured))
    for row in rows:
        if not safe.conditions.accepts(model.step(row, row)):
            return Replay(True, "a logged state breaks the safety condition")
    if all(judged(safe, model.step(row, row))[0] for row in rows):
        return Replay(False, "the logged states are safe")
    return Replay(None, "that no true values within the tolerance are safe rests on the solver's proof")


def _log_step(
    model: Model, options: HybridOptions, monitor: Formula | None, before: Values, after: Values
) -> Replay:
    errors = bounds("--tolerance", options.tolerance, model.measured)
    if model.unkept(before, after):
        return Replay(True, "a parameter does not keep its value")
    if monitor is not None:
        run, readings = acceptance(model, monitor, errors), model.step(before, after)
        if judged(run, readings)[0]:
            return Replay(False, "the monitor accepts the step")
        if model.candidate and run.conditions.accepts(readings):
            return Replay(None, "that no true values pass the candidate rests on the solver's proof")
        if model.candidate:
            return Replay(True, "the candidate rejects the step")
    return _no_run(model, options, (before, after), errors)


def _no_run(model: Model, options: HybridOptions, step: tuple[Values, Values], errors: Values) -> Replay:
    possible = makes_step(model, *step, errors=errors, moves=options.kind == "model")
    if possible is False:
        return Replay(True, f"no run of the model makes the step{', within the tolerance' if errors else ''}")
    if options.kind == "prediction":
        return Replay(None, "that the plant could then leave the safe states rests on the solver's proof")
    if possible is None:
        return Replay(None, "that no run of the model makes the step rests on the solver's proof")
    return Replay(False, "the model has a run that makes the step")


def _values(step: Mapping[str, str]) -> dict[str, Fraction]:
    return {name: _number(text) for name, text in step.items()}


def _number(text: str) -> Fraction:
    if (value := exact(text, most_digits=4000)) is None:
        raise ValueError(f"{text[:40]!r} is not a number")
    return value
