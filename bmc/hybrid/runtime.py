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
from typing import Literal, TypeAlias, TypeVar

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.explain import broken_conditions
from bmc.hybrid.language.numbers import bounds, exact
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, NotDerived, derive
from bmc.hybrid.modelplex.fallback import Fallback, proved_fallback
from bmc.hybrid.modelplex.readings import acceptance, judged
from bmc.hybrid.options import HybridOptions, refuse_unused
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.processes.workers import Failure, run_alone
from bmc.source import Inputs, Source
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import post
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import INFINITY, Margin

Reading: TypeAlias = int | float | str | Decimal | Fraction
State: TypeAlias = Mapping[str, Reading]
File: TypeAlias = str | os.PathLike[str] | Source
_Job = TypeVar("_Job")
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


@dataclass(frozen=True)
class Action:
    state: Mapping[str, Fraction]
    """The state to act on: the parameters and every variable, after the decision."""
    proposal: Judgement
    """If this is false, `state` is the fallback's."""
    monitored: bool
    """Whether the monitor accepts `state`. False only outside the invariant, where nothing was proved."""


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
        disturbance: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        self._options = HybridOptions(
            kind=kind,
            entry=entry,
            settings=settings or {},
            tolerance=tolerance,
            disturbance=disturbance,
            timeout=timeout,
        )
        refuse_unused(self._options, "emit")
        source = model if isinstance(model, Source) else Source.load(model)
        self._model, self._derived = self._in_worker(_derived, (source, self._options))
        errors = bounds("tolerance", tolerance, self._model.state)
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

    def _values(self, state: State) -> dict[str, Fraction]:
        known = (*self._model.variables, *self._model.settings)
        return {name: _exactly(name, state[name]) for name in known if name in state}

    def _in_worker(self, function: Callable[[_Job, Budget], _Value], job: _Job) -> _Value:
        outcome: _Value | Failure = run_alone(function, job, self._options.timeout, None)
        if isinstance(outcome, Failure):
            raise InputError(f"could not be proved: {outcome.reason}")
        return outcome


class Sandbox(Monitor):
    """Lets an untrusted controller act only where the controller monitor accepts its decision.

    `fallback` is a program without `:= *`, such as "a := -b;". It is proved to pass the monitor in every
    state of the loop invariant. By default it is the first branch of the model's own controller that does.
    With `predict`, or a `disturbance`, the prediction monitor is used.
    """

    def __init__(
        self,
        model: File,
        fallback: str | None = None,
        *,
        predict: bool = False,
        entry: str | None = None,
        settings: Mapping[str, str | float] | None = None,
        disturbance: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        kind: Literal["controller", "prediction"] = "prediction" if predict or disturbance else "controller"
        super().__init__(
            model, kind, entry=entry, settings=settings, disturbance=disturbance, timeout=timeout
        )
        self._fallback = self._in_worker(_fallback, (self._model, self._derived, fallback))

    def apply(self, state: State, proposal: State) -> Action:
        """`proposal` holds the controller's outputs. Of the rest, clocks are reset as the model says."""
        if missing := [name for name in self._model.variables if name not in state and name in self._used]:
            raise InputError(f"the sandbox needs the value of {', '.join(missing)}")
        before = dict.fromkeys(self._model.variables, Fraction(0)) | self._values(state)
        try:
            after = self._fallback.completed(before, self._outputs(proposal))
            judgement = self.check(before, after)
        except InputError as error:
            judgement = Judgement(False, -INFINITY, (error.message,))
        if judgement:
            return Action(after, judgement, True)
        choices = self._fallback.decisions(before) or [before]
        passing = next((choice for choice in choices if self.check(before, choice)), None)
        return Action(passing or choices[0], judgement, passing is not None)

    def _outputs(self, proposal: object) -> Values:
        if not isinstance(proposal, Mapping):
            raise InputError("the proposal is not a mapping from names to numbers")
        for name in proposal:
            if name not in self._model.variables and name not in self._model.settings:
                raise InputError(f"{name!r} is not a variable of the model")
        return self._values(proposal)


def _exactly(name: str, reading: Reading) -> Fraction:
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
        raise InputError(f"{name} is {reading!r}, which is not a finite number")
    return value


def _derived(job: tuple[Source, HybridOptions], budget: Budget) -> tuple[Model, Derived]:
    source, options = job
    model = read(Inputs((source,)), options).only()
    try:
        return model, derive(model, options, Prover(budget))
    except NotDerived as reason:
        raise model.error(f"no monitor was derived: {reason}") from None


def _fallback(job: tuple[Model, Derived, str | None], budget: Budget) -> Fallback:
    return proved_fallback(*job, Prover(budget))
