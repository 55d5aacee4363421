"""Runs of the source model: to and from traces, checked step by step, and re-simulated on an edited model."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from bmc.errors import ReplayMismatch
from bmc.result import Trace
from bmc.smv.language.model import Model
from bmc.smv.semantics.evaluate import Fault, Frame, State, Unassigned
from encoders.smv.expr import Expr, Variable
from encoders.smv.model import Constraint
from encoders.smv.types import Value, show

_MOST_EXTRA_STEPS = 20_000
_NUMBER = re.compile(r"-?[0-9]+(/0*[1-9][0-9]*)?")


@dataclass(frozen=True)
class Run:
    """A finite run's last state may lack inputs. In a lasso, the last state leads to state `loop`."""

    states: Sequence[State]
    loop: int | None = None

    @cached_property
    def frames(self) -> list[Frame]:
        closing = None if self.loop is None else self.states[self.loop]
        return [Frame(*pair) for pair in zip(self.states, [*self.states[1:], closing], strict=True)]

    @property
    def transitions(self) -> list[Frame]:
        return self.frames if self.loop is not None else self.frames[:-1]


def without_inputs(state: State) -> State:
    return {variable: value for variable, value in state.items() if variable.section != "IVAR"}


def to_trace(run: Run, name: str, watched: Mapping[str, Expr] | None = None, prefix: str = "") -> Trace:
    """The run as a trace, with `prefix` taken off each name and the `watched` expressions added."""
    steps = []
    for frame in run.frames:
        step = {variable.name.removeprefix(prefix): show(value) for variable, value in frame.now.items()}
        for label, expr in (watched or {}).items():
            if (value := known_value(frame, expr)) is not None:
                step[label] = show(value)
        steps.append(step)
    return Trace(name, steps, run.loop, layout="changes")


def known_value(frame: Frame, expr: Expr) -> Value | None:
    """The expression's value, or None if it depends on what lies past the end of the run."""
    try:
        return frame.value(expr)
    except Unassigned:
        return None


def replayed(model: Model, trace: Trace, edited: bool, start: State | None = None) -> Run:
    """The run of the model that an untrusted trace gives, from an initial state or else from `start`.

    On an edited model, the trace only says what the inputs are and settles what the model leaves open.
    Raises `ReplayMismatch`.
    """
    if not trace.steps or not (trace.loop is None or 0 <= trace.loop < len(trace.steps)):
        raise ReplayMismatch(f"{trace.name} has no step where it should")
    try:
        recorded = Run([_state(model, step, edited) for step in trace.steps], trace.loop)
        run = _simulated(model, recorded, start) if edited else recorded
        _check(model, run, start)
    except Fault as fault:
        raise fault.place.error(fault.message) from None
    return run


def unfairness(model: Model, run: Run) -> str | None:
    """Why a lasso is not a fair path, if it is not."""

    def recurs(constraint: Constraint) -> bool:
        return any(frame.value(constraint.expr) for frame in run.frames[run.loop :])

    unmet = [each for each in model.justice if not recurs(each)]
    unmet += [wish for wish, grant in model.compassion if recurs(wish) and not recurs(grant)]
    return f"its loop does not meet {_cited(unmet[0])}" if unmet else None


def _cited(constraint: Constraint) -> str:
    return f"{constraint.title} on line {constraint.place.line}"


def _state(model: Model, step: Mapping[str, str], lenient: bool) -> State:
    state, prefix = {}, f"{model.scope.path}." if model.scope.path else ""
    for variable in model.variables:
        text = step.get(variable.name.removeprefix(prefix))
        value = None if text is None else _parsed(text, variable)
        if value is not None:
            state[variable] = value
        elif not lenient and (text is not None or variable.section != "IVAR"):
            raise ReplayMismatch(f"{variable.name} has no value of its type {variable.type}")
    return state


def _parsed(text: str, variable: Variable) -> Value | None:
    of = variable.type
    if of.kind == "boolean":
        return {"TRUE": True, "FALSE": False}.get(text)
    value: Value = text
    if _NUMBER.fullmatch(text):
        if "/" in text and of.kind != "real":
            return None
        value = Fraction(text) if of.kind == "real" else int(text)
    return value if of.holds(value) else None


def _check(model: Model, run: Run, start: State | None) -> None:
    def require(constraints: Sequence[Constraint], step: int) -> None:
        for constraint in constraints:
            if not run.frames[step].value(constraint.expr):
                raise ReplayMismatch(f"step {step} breaks {_cited(constraint)}")

    if start is not None and without_inputs(start) != without_inputs(run.states[0]):
        raise ReplayMismatch("a branch does not begin in the state that it leaves")
    moves = len(run.transitions)
    for step, state in enumerate(run.states):
        if step < moves and len(state) < len(model.variables):
            raise ReplayMismatch(f"step {step} lacks an input")
        require(model.invar, step)
        require(model.init if step == 0 and start is None else (), step)
        require(model.trans if step < moves else (), step)


class _Lazy(dict[Variable, Value]):
    """A state whose values are computed when they are first read, and so in the order that they need."""

    def __init__(self, compute: Callable[[Variable], Value]) -> None:
        self._compute = compute

    def __missing__(self, variable: Variable) -> Value:
        value = self[variable] = self._compute(variable)
        return value


def _simulated(model: Model, recorded: Run, start: State | None) -> Run:
    """A loop may have to be gone round several times before the edited model's state comes back too."""
    states: list[State] = []
    seen: dict[tuple[object, ...], int] = {}
    for position in _positions(recorded):
        if states or start is None:
            state = _settled(model, recorded.states[position], states[-1] if states else None)
        else:
            inputs = [each for each in model.variables if each.section == "IVAR"]
            state = {**start, **{each: recorded.states[0].get(each, each.type.first()) for each in inputs}}
        key = (position, *(state[variable] for variable in model.variables))
        if key in seen:
            return Run(states, seen[key])
        seen[key] = len(states)
        states.append(state)
    if recorded.loop is None and recorded.states[-1].keys() == without_inputs(recorded.states[-1]).keys():
        states[-1] = without_inputs(states[-1])
    return replace(recorded, states=states, loop=None)


def _positions(run: Run) -> Iterator[int]:
    yield from range(len(run.states))
    if run.loop is not None:
        period = len(run.states) - run.loop
        yield from (run.loop + step % period for step in range(_MOST_EXTRA_STEPS))


def _settled(model: Model, wished: State, before: State | None) -> State:
    """The state that ASSIGN allows and that is nearest to the recorded one."""
    assignments = model.assignments

    def compute(variable: Variable) -> Value:
        wish = wished.get(variable, variable.type.first())
        if variable in assignments.always:
            return _nearest(here, assignments.always[variable], wish)
        if before is None and variable in assignments.initial:
            return _nearest(here, assignments.initial[variable], wish)
        if before is not None and variable in assignments.following:
            return _nearest(step, assignments.following[variable], wish)
        return wish

    state = _Lazy(compute)
    here, step = Frame(state), Frame(before or {}, state)
    return {variable: state[variable] for variable in model.variables}


def _nearest(frame: Frame, expr: Expr, wish: Value) -> Value:
    choices = list(frame.choices(expr))
    if any(each.type.holds(wish) if isinstance(each, Expr) else each == wish for each in choices):
        return wish
    return choices[0].type.first() if isinstance(choices[0], Expr) else choices[0]
