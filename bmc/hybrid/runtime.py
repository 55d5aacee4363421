"""Monitors and sandboxes for use inside a running program.

Making one derives and proves it, in a process of its own and under a time limit. Using one takes no solver.
All arithmetic is exact: a float counts as the binary number that it is, and a `Decimal`, a `Fraction` or a
string such as "0.1" counts as written.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias, TypeVar

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.explain import broken_conditions
from bmc.hybrid.language.numbers import bounds, exact
from bmc.hybrid.logs.estimator import Estimator
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, NotDerived, derive
from bmc.hybrid.modelplex.readings import acceptance, judged, tracking
from bmc.hybrid.options import HybridOptions, refuse_unused
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.hybrid.sandbox.design import design
from bmc.hybrid.sandbox.emit_python import python_file
from bmc.processes.workers import Failure, run_alone
from bmc.source import Inputs, Source
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import post
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import INFINITY, Margin

Reading: TypeAlias = int | float | str | Decimal | Fraction
State: TypeAlias = Mapping[str, Reading]
File: TypeAlias = str | os.PathLike[str] | Source
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Judgement:
    """True if the step is accepted."""

    accepted: bool
    margin: Margin
    broken: Sequence[str] = ()
    """The conditions that a rejected step breaks."""

    def __bool__(self) -> bool:
        return self.accepted


class _Proposal(Judgement):
    """A sandbox's judgement. Its margin and its reasons are worked out only if they are asked for."""

    def __init__(self, accepted: bool, explain: Callable[[], Judgement]) -> None:
        vars(self).update(accepted=accepted, _explain=explain)

    @cached_property
    def _explained(self) -> Judgement:
        found: Judgement = vars(self)["_explain"]()
        return found

    margin = property(lambda self: self._explained.margin)
    broken = property(lambda self: self._explained.broken)


@dataclass(frozen=True)
class Action:
    state: Mapping[str, Fraction]
    """The state to act on: the parameters and every variable, after the decision."""
    proposal: Judgement
    """If this is false, `state` is the fallback's."""
    monitored: bool
    """Whether the monitor accepts `state`. False only in a state that the model cannot reach."""


class Monitor:
    """A proved monitor. `formula` is its text; `exact` says that it accepts just the model's steps."""

    def __init__(
        self,
        model: File,
        kind: Literal["model", "controller", "prediction"] = "model",
        *,
        entry: str | None = None,
        settings: Mapping[str, str | float] | None = None,
        tolerance: str | float | None = None,
        unmeasured: str | None = None,
        disturbance: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        options = HybridOptions(
            kind=kind,
            unmeasured=unmeasured,
            entry=entry,
            settings=settings or {},
            tolerance=tolerance,
            disturbance=disturbance,
            timeout=timeout,
        )
        found, derived = _in_worker(_derived, model, options)
        self._adopt(found, derived, bounds("tolerance", tolerance, found.measured))

    def _adopt(self, model: Model, derived: Derived, errors: Values) -> None:
        self._model, self._derived = model, derived
        self._unread = model.unmeasured if derived.with_unmeasured is not None else ()
        self._conditions = acceptance(self._model, self._derived.formula, errors)
        self._used = names(self._model.assumptions, self._derived.formula)
        self.formula = formula_text(self._derived.formula)
        self.exact = self._derived.faithful

    def check(self, before: State, after: State) -> Judgement:
        """`before` includes the parameters. A missing name is an `InputError`; a NaN is rejected."""
        model = self._model
        missing = [f"{name} before" for name in model.variables if name in self._used and name not in before]
        missing += [f"{name} after" for name in model.state if post(name) in self._used and name not in after]
        if missing:
            raise InputError(f"the monitor needs the value of {', '.join(missing)} the step")
        try:
            first, last = self._values(before), self._values(after)
        except InputError as error:
            return Judgement(False, -INFINITY, (error.message,))
        if unkept := model.unkept(first, last):
            return Judgement(
                False, -INFINITY, tuple(f"the parameter {name} must not change" for name in unkept)
            )
        values = model.step(first, last)
        accepted, margin = judged(self._conditions, values)
        return Judgement(
            accepted, margin, () if accepted else tuple(broken_conditions(self._conditions, values))
        )

    def history(self, first: State) -> "History":
        """For judging a run, from its first state on."""
        return History(self, first)

    def _values(self, state: State) -> dict[str, Fraction]:
        known = (*self._model.variables, *self._model.settings)
        return {
            name: _exactly(name, state[name]) for name in known if name in state and name not in self._unread
        }


class History:
    """Judges each step together with those before it, which `Monitor.check` knows nothing of.

    `ranges` has the least and the greatest true value of each noisy or unmeasured variable that a step uses.
    After a rejected step it starts afresh.
    """

    def __init__(self, monitor: Monitor, first: State) -> None:
        formula = monitor._derived.with_unmeasured or monitor._derived.formula
        self._monitor, self._last = monitor, dict(first)
        self._tracking = tracking(monitor._model, formula, monitor._conditions.errors)
        self._estimator = Estimator(self._tracking) if self._tracking else None

    @property
    def ranges(self) -> Mapping[str, tuple[float, float]]:
        return dict(self._estimator.ranges) if self._estimator else {}

    def step(self, state: State) -> Judgement:
        """`state` is the next one. What it leaves out keeps its value."""
        monitor, before, after = self._monitor, self._last, {**self._last, **state}
        judgement, self._last = monitor.check(before, after), after
        if judgement and self._estimator:
            values = monitor._model.step(monitor._values(before), monitor._values(after))
            if missing := sorted(self._estimator.symbols - set(values)):
                raise InputError(f"the monitor needs the value of {', '.join(missing)}")
            if not self._estimator.accepts(values):
                judgement = Judgement(False, min(judgement.margin, Fraction(0)), (self._estimator.reason,))
        if not judgement:
            self._estimator = Estimator(self._tracking) if self._tracking else None
        return judgement


class Sandbox(Monitor):
    """Lets an untrusted controller act only where the controller monitor accepts its decision.

    `fallback` is a program without `:= *`, such as "a := -b;", and by default is made from the model's own
    controller. It is proved to pass the monitor in every state that the model can reach. With `predict`, or a
    `disturbance`, the prediction monitor is used.

    A proposal within `tolerance` of a decision of the model, by default within rounding, is taken to mean
    that decision. With a `sensor_error`, it must be allowed for every state within that error of the given.
    """

    def __init__(
        self,
        model: File,
        fallback: str | None = None,
        *,
        predict: bool = False,
        entry: str | None = None,
        settings: Mapping[str, str | float] | None = None,
        tolerance: str | float | None = None,
        sensor_error: str | float | None = None,
        unmeasured: str | None = None,
        disturbance: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        options = HybridOptions(
            kind="prediction-sandbox" if predict or disturbance else "sandbox",
            fallback=fallback,
            entry=entry,
            settings=settings or {},
            tolerance=tolerance,
            sensor_error=sensor_error,
            unmeasured=unmeasured,
            disturbance=disturbance,
            timeout=timeout,
        )
        self._design = _in_worker(design, model, options)
        self._adopt(self._design.model, self._design.derived, {})
        self.fallback = self._design.fallback_text
        self.outputs = self._design.outputs
        self.notes = self._design.notes
        module: dict[str, Any] = {}
        exec(python_file(self._design, ()), module)
        module["_converted"] = _number
        self._step = module["step"]

    def apply(self, state: State, proposal: State) -> Action:
        """`proposal` holds the controller's outputs. Clocks and dependent values may be left out."""
        try:
            after, accepted, monitored = self._step(state, proposal)
        except KeyError as missing:
            raise InputError(f"the sandbox needs the value of {missing.args[0]}") from None
        except ValueError:
            self._values(state)
            raise
        copy = dict(proposal) if isinstance(proposal, Mapping) else None
        explain = partial(self._judgement, dict(state), copy, after.copy() if accepted else None)
        return Action(after, _Proposal(accepted, explain), monitored)

    def _judgement(self, state: State, proposal: State | None, action: Values | None) -> Judgement:
        model = self._model
        before = dict.fromkeys(model.variables, Fraction(0)) | self._values(state)
        if action is not None:
            return Judgement(True, self.check(before, action).margin)
        if proposal is None:
            return Judgement(False, -INFINITY, ("the proposal is not a mapping from names to numbers",))
        for name in proposal:
            if name not in model.variables and name not in model.settings:
                return Judgement(False, -INFINITY, (f"{name!r} is not a variable of the model",))
        try:
            asked = self._values(proposal)
        except InputError as error:
            return Judgement(False, -INFINITY, (error.message,))
        readings = [self.check(before, after) for after in self._design.meanings(before, asked)]
        if any(readings):
            return Judgement(
                False, Fraction(0), ("it is not allowed for every state within the sensor error",)
            )
        return min(readings, key=lambda judgement: (len(judgement.broken), -judgement.margin))


def _exactly(name: str, reading: Reading) -> Fraction:
    try:
        return _number(reading)
    except ValueError:
        raise InputError(f"{name} is {reading!r}, which is not a finite number") from None


def _number(reading: Reading) -> Fraction:
    try:
        if isinstance(reading, str | Decimal):
            value = exact(str(reading).strip())
        else:
            # NumPy's integers are not Python's, and would overflow inside a fraction.
            value = (
                Fraction(*reading.as_integer_ratio())
                if not hasattr(reading, "__index__")
                else Fraction(int(reading))
            )
    except (AttributeError, TypeError, ValueError, OverflowError):
        value = None
    if value is None:
        raise ValueError("not a finite number")
    return value


def _in_worker(
    build: Callable[[Model, HybridOptions, Prover], _Value], file: File, options: HybridOptions
) -> _Value:
    refuse_unused(options, "emit")
    source = file if isinstance(file, Source) else Source.load(file)
    outcome: _Value | Failure = run_alone(_built, (build, source, options), options.timeout, None)
    if isinstance(outcome, Failure):
        raise InputError(f"could not be proved: {outcome.reason}")
    return outcome


def _built(
    job: tuple[Callable[[Model, HybridOptions, Prover], _Value], Source, HybridOptions], budget: Budget
) -> _Value:
    build, source, options = job
    model = read(Inputs((source,)), options).only()
    try:
        return build(model, options, Prover(budget))
    except NotDerived as reason:
        raise model.error(f"no monitor was derived: {reason}") from None


def _derived(model: Model, options: HybridOptions, prover: Prover) -> tuple[Model, Derived]:
    return model, derive(model, options, prover)
