"""Rechecks a result on the evaluator of the source model, trusting nothing in it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bmc.errors import InputError, ReplayMismatch
from bmc.result import Replay, Result, Trace, Verdict
from bmc.smv.language.model import Logic, Model, Spec
from bmc.smv.semantics.ctl import Graph, Reading
from bmc.smv.semantics.enumeration import Explorer, TooLarge
from bmc.smv.semantics.evaluate import Fault, State
from bmc.smv.semantics.ltl import Path
from bmc.smv.semantics.runs import Run, known_value, replayed, to_trace, unfairness, without_inputs
from encoders.smv.expr import Expr
from encoders.temporal.formula import Formula, Op

_WORK = 100_000
"""For what no run can show, such as that a state has no successor: about a tenth of a second."""
_EXHAUSTIVE = "rests on a search of more states than replay goes through"


def replay(model: Model, result: Result, edited: bool) -> Replay:
    try:
        return _replay(model, result, edited)
    except ReplayMismatch as mismatch:
        return Replay(False, f"it is not a run of the model: {mismatch}")
    except Fault as fault:
        raise fault.place.error(fault.message) from None


def failing_step(formula: Formula[Expr], logic: Logic, run: Run) -> int | None:
    """The first step at which an invariant, or the body of an LTL formula `G p`, is false."""
    if logic is not Logic.INVARIANT:
        if formula.op is not Op.RELEASE or formula.args[0].op is not Op.FALSE:
            return None
        formula = formula.args[1]
    path = path_of(run)
    return next((step for step in range(len(run.states)) if path.truth(formula, step) is False), None)


def path_of(run: Run) -> Path[Expr]:
    return Path(len(run.states), run.loop, lambda atom, step: known_value(run.frames[step], atom))


def _replay(model: Model, result: Result, edited: bool) -> Replay:
    checked = result.evidence.get("check")
    if result.verdict is not Verdict.VIOLATED and (
        result.verdict is not Verdict.HOLDS or checked != Logic.CTL
    ):
        return Replay(False, "only a violation, or the witness of a CTL formula, has evidence")
    if checked == result.property == "consistency":
        return _consistency(model)
    if not result.traces:
        return Replay(False, "it has no trace")
    if checked == result.property == "deadlock":
        run = replayed(model, result.traces[0], edited)
        return replace(_deadlock(model, run), traces=[_redrawn(result.traces[0], run, None)])
    specs = [spec for spec in model.specs if (spec.label, spec.logic) == (result.property, checked)]
    if not specs:
        raise InputError(f"has no specification {result.property}", model.scope.source.name)
    # Two specifications can have one label, and the evidence may be that of either.
    found = [_spec(model, spec, result, edited) for spec in specs]
    return max(found, key=lambda each: (each.reproduced is not False, bool(each.reproduced)))


def _spec(model: Model, spec: Spec, result: Result, edited: bool) -> Replay:
    if spec.formula is None:
        return Replay(False, f"{spec.logic} is not supported")
    continuations = _continuations(result)
    if spec.logic is Logic.CTL:
        runs = _tree(model, result.traces, edited)
        for trace in continuations:
            with suppress(
                ReplayMismatch
            ):  # One that does not fit shows nothing, and the tree may stand without it.
                runs.append(_branch(model, trace, runs, edited))
        found = _ctl(model, spec.formula, result.verdict is Verdict.HOLDS, runs)
        return replace(
            found, traces=[_redrawn(*pair, spec) for pair in zip(result.traces, runs, strict=False)]
        )
    recheck = partial(_linear, model, spec, spec.formula, edited=edited)
    whole = _joined(result.traces[0], continuations)
    if not edited:
        return recheck(whole)
    # An edit may spoil the continuation and yet leave the run itself failing as before.
    with suppress(ReplayMismatch):
        if continuations and (found := recheck(whole)).reproduced:
            return found
    return recheck(result.traces[0])


def _linear(model: Model, spec: Spec, formula: Formula[Expr], trace: Trace, edited: bool) -> Replay:
    run = replayed(model, trace, edited)
    step = failing_step(formula, spec.logic, run)
    found = _ltl(model, formula, run) if spec.logic is Logic.LTL else _invariant(model, spec, run, step)
    return replace(found, traces=[replace(_redrawn(trace, run, spec), marked=step)])


def _continuations(result: Result) -> list[Trace]:
    """The fair lassos that go on from where the traces end."""
    saved, found = result.evidence.get("continuations", []), []
    for each in saved if isinstance(saved, list) else [None]:
        match each:
            case {"parent": [int(trace), int(step)], "loop": int(loop), "steps": [*steps]} if all(
                isinstance(row, dict) and all(isinstance(cell, str) for cell in row.values()) for row in steps
            ):
                found.append(Trace("the continuation", steps, loop, parent=(trace, step)))
            case _:
                raise ReplayMismatch("a continuation is malformed")
    return found


def _joined(prefix: Trace, continuations: Sequence[Trace]) -> Trace:
    """A prefix, and the fair lasso that goes on from its last state, as one run."""
    if not continuations:
        return prefix
    onward, last = continuations[0], len(prefix.steps) - 1
    if prefix.loop is not None or onward.loop is None or onward.parent != (0, last):
        raise ReplayMismatch(f"{onward.name} is no loop that goes on from the end of {prefix.name}")
    if min(last, onward.loop) < 0 or not onward.steps or _differ(prefix.steps[last], onward.steps[0]):
        raise ReplayMismatch(f"{onward.name} does not begin where {prefix.name} ends")
    return replace(prefix, steps=[*prefix.steps[:last], *onward.steps], loop=last + onward.loop)


def _differ(a: Mapping[str, str], b: Mapping[str, str]) -> bool:
    return any(a[name] != b[name] for name in a.keys() & b.keys())


def _redrawn(trace: Trace, run: Run, spec: Spec | None) -> Trace:
    return replace(trace, steps=to_trace(run, "", spec.watched if spec else None).steps, loop=run.loop)


def _searched(question: Callable[[], bool]) -> bool | None:
    try:
        return question()
    except TooLarge:
        return None


def _is_stuck(model: Model, state: State) -> bool | None:
    if model.total:
        return False
    return _searched(lambda: next(Explorer(model, _WORK).steps(state), None) is None)


def _invariant(model: Model, spec: Spec, run: Run, step: int | None) -> Replay:
    if step is None:
        return Replay(False, "the invariant is true at every step")
    if spec.about_steps and step == len(run.transitions):
        # It speaks of a step, so there must be one.
        if (stuck := _is_stuck(model, run.states[step])) is None:
            return Replay(None, f"that the last inputs are possible {_EXHAUSTIVE}")
        if stuck:
            return Replay(False, "the model cannot take the last step")
    return Replay(True, f"the invariant is false at step {step}")


def _ltl(model: Model, formula: Formula[Expr], run: Run) -> Replay:
    if path_of(run).truth(formula) is not False:
        return Replay(False, "the run does not make the formula false")
    if run.loop is not None:
        why = unfairness(model, run)
        return Replay(why is None, why or "the formula is false on this fair run, which goes on for ever")
    if model.plainly_fair:
        return Replay(True, "the formula is false however this run goes on")
    return Replay(None, f"the formula is false on this run; that the run goes on fairly {_EXHAUSTIVE}")


def _tree(model: Model, traces: Sequence[Trace], edited: bool) -> list[Run]:
    runs = [replayed(model, traces[0], edited)]
    for trace in traces[1:]:
        runs.append(_branch(model, trace, runs, edited))
    return runs


def _branch(model: Model, trace: Trace, earlier: Sequence[Run], edited: bool) -> Run:
    parent, step = trace.parent or (0, 0)
    if not (0 <= parent < len(earlier) and 0 <= step < len(earlier[parent].states)):
        raise ReplayMismatch(f"{trace.name} branches from no step of an earlier run")
    return replayed(model, trace, edited, earlier[parent].states[step])


def _ctl(model: Model, formula: Formula[Expr], sign: bool, runs: Sequence[Run]) -> Replay:
    graph, value = Graph(model), "true" if sign else "false"
    for run in runs:
        graph.add(run)
    root = graph.number(runs[0].states[0])
    if not graph.claim(formula, sign, root, Reading.SHOWN):
        return Replay(False, f"the runs do not make the formula {value}")
    if not graph.claim(formula, sign, root, Reading.SURE):
        with suppress(TooLarge):
            graph.explore(Explorer(model, _WORK))
    if graph.claim(formula, sign, root, Reading.SURE):
        return Replay(True, f"the formula is {value} in this initial state")
    if not graph.claim(formula, sign, root, Reading.POSSIBLE):
        return Replay(False, f"the formula is not {value} in this initial state, or no fair path leaves it")
    return Replay(None, f"every step fits the model, but what the formula says of all paths {_EXHAUSTIVE}")


def _deadlock(model: Model, run: Run) -> Replay:
    stuck = _is_stuck(model, without_inputs(run.states[-1]))
    if stuck is None:
        return Replay(None, f"every step fits the model, but that the last has no successor {_EXHAUSTIVE}")
    return Replay(stuck, f"the last state has {'no' if stuck else 'a'} successor")


def _consistency(model: Model) -> Replay:
    def has_no_fair_path() -> bool:
        explorer, graph = Explorer(model, _WORK), Graph(model)
        initial = [graph.number(state) for state in explorer.initial()]
        graph.explore(explorer)
        if not any(graph.claim(Formula(Op.TRUE), True, state, Reading.SURE) for state in initial):
            return True
        if model.compassion:  # The graph, made for CTL, knows only justice.
            raise TooLarge
        return False

    found = False if model.plainly_consistent else _searched(has_no_fair_path)
    if found is None:
        return Replay(None, f"that the model has no fair path {_EXHAUSTIVE}")
    return Replay(found, f"the model has {'no' if found else 'a'} fair path")
