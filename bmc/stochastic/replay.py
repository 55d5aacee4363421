"""Recheck a sample path: that the model can run it, and that it has the outcome claimed for it.

One path illustrates a statistical verdict and cannot prove it. The answers of the tests, outer and nested,
are taken as recorded; they must imply the verdict, and the path must agree with its test.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from bmc.errors import ReplayMismatch
from bmc.result import Replay, Result, Verdict
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.read import Study
from bmc.stochastic.semantics.evaluator import Moment, Vector
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.semantics.formula import (
    VERDICTS,
    Formula,
    Property,
    Stay,
    operators,
    outcome,
    truth,
)
from bmc.stochastic.semantics.model import TIME_TOLERANCE, Model, ModelType
from bmc.stochastic.semantics.system import column


def replay(study: Study, options: StochasticOptions, result: Result, edited: bool) -> Replay:
    found = Replay(False, f"there is no property {result.property}")
    for property in study.properties:  # Two properties of a file may have one name.
        if property.name == result.property and found.reproduced is False:
            try:
                found = _replay(study.model, property, result, edited)
            except ReplayMismatch as mismatch:
                found = Replay(False, str(mismatch))
    return found


def _replay(model: Model, property: Property, result: Result, edited: bool) -> Replay:
    if result.evidence.get("exact") and "path" not in result.evidence:
        return Replay(None, "the verdict rests on all the states of the chain: `bmc check` computes it again")
    answers = _answers(model, property, result)
    if not answers:
        return Replay(True, "the initial state settles the property")
    if "path" not in result.evidence and not result.traces:
        return Replay(None, "no one path shows this verdict: `bmc check` samples it again")
    claim, (trace,) = result.evidence["path"], result.traces
    if claim["operator"] not in answers:
        raise ReplayMismatch("the path belongs to no test that the verdict rests on")
    path, states = property.path(claim["operator"]), _states(model, trace.steps, edited)
    nested = {(states[each["step"]], each["operator"]): each["answer"] for each in claim["nested"]}

    def holds(formula: Formula, state: Vector) -> bool | None:
        return truth(formula, Valuation(state), lambda each: nested.get((state, each.number)))

    stays = _stays(model, states, trace.steps, claim["leaves"])
    # An edited model may settle the formula sooner, and then the rest of the path does not matter.
    found = outcome(path, stays if edited else list(stays), holds)
    if found is None and claim["satisfied"] is None:
        return Replay(
            None, "the model can run this path, but it does not settle the formula as far as it was saved"
        )
    if found is None:
        raise ReplayMismatch(f"the path does not settle {path.text}")
    does = f"{'satisfies' if found else 'does not satisfy'} {path.text}"
    if found != answers[claim["operator"]]:
        raise ReplayMismatch(f"the path {does}")
    taken = ", given the recorded nested verdicts" if nested else ""
    return Replay(
        True, f"the model can run this path, and it {does}{taken}; `bmc check` says how likely that is"
    )


def _answers(model: Model, property: Property, result: Result) -> dict[int, bool | None]:
    """By operator, the outcome that a sample path must have to go with the verdict."""
    answers: dict[int, bool | None]
    if property.formula is None:
        implied, answers = (
            Verdict.MEASURED,
            {len(property.quantities) - 1: result.evidence["path"]["satisfied"]},
        )
    else:
        recorded = {test["operator"]: test["answer"] for test in result.evidence.get("tests", ())}
        answers = {n: recorded[n] for each in operators(property.formula) if (n := each.number) in recorded}
        implied = VERDICTS[truth(property.formula, Valuation(model.initial), lambda p: answers.get(p.number))]
    if implied is not result.verdict:
        raise ReplayMismatch(
            f"the initial state and the recorded tests do not give the verdict {result.verdict}"
        )
    return answers


def _states(model: Model, steps: Sequence[Mapping[str, str]], edited: bool) -> list[Vector]:
    names = dict.fromkeys(variable.name for variable in model.variables)
    if differing := names.keys() ^ (steps[0].keys() - {column("time", names), column("event", names)}):
        message = f"the path and the model do not have the same variables: {', '.join(sorted(differing))}"
        raise model.place.error(message) if edited else ReplayMismatch(message)
    return [tuple(int(step[name]) for name in names) for step in steps]


def _stays(
    model: Model, states: Sequence[Vector], steps: Sequence[Mapping[str, str]], leaves: str | None
) -> Iterator[Stay[Vector]]:
    """The recorded path, for as long as the model can run it."""
    names = [variable.name for variable in model.variables]
    time, event = column("time", names), column("event", names)
    if model.type is ModelType.DTMC:
        times = [float(step) for step in range(len(steps) + 1)]
    else:
        times = [*(float(step[time]) for step in steps), math.inf if leaves is None else float(leaves)]
    if states[0] != model.initial or times[0] != 0:
        raise ReplayMismatch("the path does not start in the initial state")
    enabled_since: dict[str, float] = {}
    for index, (state, (entry, exit)) in enumerate(zip(states, itertools.pairwise(times), strict=True)):
        if not all(
            each.low <= value <= each.high for each, value in zip(model.variables, state, strict=True)
        ):
            raise ReplayMismatch(f"step {index} takes a variable out of its range")
        moment = Moment(model, state)
        enabled = [each.name for each in model.timed if moment.values.of(each.enabled)]
        enabled_since = {name: enabled_since.get(name, entry) for name in enabled}
        ready = _ready(model, enabled_since, exit) if entry <= exit < math.inf else None
        if index == len(states) - 1:
            can_last = ready is not None and bool(ready or moment.options())
            yield Stay(state, entry, math.inf if moment.lasts else exit if can_last else entry)
            return
        if ready is None:
            yield Stay(state, entry, entry)
            raise ReplayMismatch(f"the state of step {index} cannot last from {entry:g} until {exit:g}")
        yield Stay(state, entry, exit)
        name, target = steps[index + 1][event], states[index + 1]
        if name in ready:
            possible = any(moment.after(each.updates) == target for each in model.timed if each.name == name)
        else:
            possible = any(moment.leads(each, target) for each in model.actions if each.name == name)
        if not possible:
            raise ReplayMismatch(
                f"the model has no transition `{name}` from step {index} to step {index + 1}"
            )
        enabled_since.pop(name, None)


def _ready(model: Model, enabled_since: Mapping[str, float], time: float) -> set[str] | None:
    """The timed events that can fire then; None if one must have fired before."""
    ready, slack = set(), 4 * TIME_TOLERANCE * time
    for event in model.timed:
        if event.name in enabled_since:
            age, delay = time - enabled_since[event.name], event.delay
            low, high = (delay.first, delay.second) if delay.family == "U" else (0.0, math.inf)
            if age > high + slack:
                return None
            if age >= low - slack:
                ready.add(event.name)
    return ready
