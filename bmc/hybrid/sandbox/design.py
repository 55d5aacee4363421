"""Deriving and proving everything that a sandbox does, as formulas that Python and C both run."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.errors import InputError
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, confirm, derive, promises
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.sandbox.fallback import Case, Search
from bmc.hybrid.sandbox.reach import reachable
from encoders.hybrid.logic.formulas import both, compare, conjuncts, guarded, holds, names, substitute
from encoders.hybrid.logic.syntax import FALSE, TRUE, Block, Formula, Name, Number, Term, post, written
from encoders.hybrid.logic.terms import apply, names_in, subtract, value_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.decision import after_motion, plant_first
from encoders.hybrid.modelplex.ways import (
    MOST_WAYS,
    TooManyWays,
    Way,
    clipped,
    derived_outputs,
    given,
    matches,
    robust,
    ways_of,
)


@dataclass(frozen=True)
class Decision:
    """A proposal that meets `matches` and `guard` is accepted, and the action has the `values`."""

    matches: Mapping[str, Formula]
    guard: Formula
    values: Mapping[str, Term]
    unclipped: Mapping[str, Term]
    """The values before any is held within its limits, by which a rejection is explained."""


@dataclass(frozen=True)
class Design:
    model: Model
    derived: Derived
    outputs: tuple[str, ...]
    """The variables that a decision may change."""
    decisions: Sequence[Decision]
    fallback: Sequence[Case]
    notes: Sequence[str]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The variables whose present values matter."""
        formulas = [self.model.assumptions, *(d.guard for d in self.decisions)]
        formulas += (part for case in self.fallback for part in (case.test, case.proved))
        tables = (*(d.values for d in self.decisions), *(case.values for case in self.fallback))
        changes = (value for values in tables for name, value in values.items() if value != Name(name))
        used = names(*formulas).union(*map(names_in, changes))
        return tuple(name for name in self.model.variables if name in used)

    @property
    def fallback_text(self) -> str:
        return " ++ ".join(case.text() for case in self.fallback)

    def meanings(self, before: Values, asked: Values) -> Iterator[Values]:
        """The proposal as each decision reads it: with the decision's value wherever the two match."""
        yield (after := {**before, **asked})
        known = self.model.step(before, after) | {
            given(name): Fraction(name in asked) for name in self.outputs
        }
        for decision in self.decisions:
            matched = [name for name in self.outputs if holds(decision.matches[name], known)]
            for values in (decision.values, decision.unclipped):
                with contextlib.suppress(ZeroDivisionError):
                    yield after | {name: value_of(values[name], known) for name in matched}


def design(model: Model, options: HybridOptions, prover: Prover) -> Design:
    sensors = _Sensors(model, options, prover)
    derived = derive(model, options, prover)
    invariant = derived.goal if options.predicts else _safety_invariant(model, prover)
    ways = _ways(model, derived, prover)
    outputs = tuple(name for name in model.state if any(way.values[name] != Name(name) for way in ways))
    tolerance = _tolerance(model, options, outputs)
    start = both(*(part for part in conjuncts(derived.formula) if names(part) <= set(model.variables)))
    reached = reachable(model, invariant, guarded(start), options.disturbance is not None, prover)
    sensors.know(reached)

    decisions = []
    for way in ways:
        computed, held = derived_outputs(way, ways), clipped(way, sensors.uncertain)
        sensors.refuse_uncertain(held.values)
        fits = {name: matches(held, name, name in computed, tolerance) for name in outputs}
        if (guard := sensors.guard(held.guard)) != FALSE:
            decisions.append(Decision(fits, guard, {name: held.values[name] for name in outputs}, way.values))
    search = Search(model, derived.formula, ways, sensors.readings(), sensors.guard, prover)
    fallback = search.fallback(options.fallback)
    for case in fallback:
        sensors.refuse_uncertain(case.values)

    summary, *notes = promises(derived, options)
    notes.insert(0, f"Its monitor is {summary}.")
    if unknown := [part for part in conjuncts(start) if not prover.proves([model.init], part)]:
        notes.append(
            f"The model has no run, and promises nothing, unless {formula_text(both(*unknown))} at first."
        )
    if plant_first(model.cycle):
        notes.append("It guards the controller that follows the plant: call it after each motion.")
    elif later := written(Block(tuple(after_motion(model.cycle)))):
        notes.append(f"It does not guard {', '.join(later)} after the motion, which it leaves to the plant.")
    return Design(model, derived, outputs, decisions, fallback, notes)


def _safety_invariant(model: Model, prover: Prover) -> Formula:
    if not (proof := prove(model, prover)).proved:
        raise model.error(
            " ".join(["a sandbox needs a model that is proved safe, and this one is not.", *proof.notes])
        )
    return proof.invariants.get(model.loop, TRUE) if model.loop else TRUE


def _ways(model: Model, derived: Derived, prover: Prover) -> list[Way]:
    """Each is proved to pass the monitor."""
    try:
        ways = ways_of(derived.formula, model.state, lambda case: prover.possible(model.assumptions, case))
    except TooManyWays:
        raise model.error(f"the controller has more cases than a sandbox's limit of {MOST_WAYS}") from None
    if not ways:
        raise model.error("the controller has no decision after which the plant can run")
    for way in ways:
        after = {post(name): value for name, value in way.values.items()}
        confirm(model, prover, [(way.guard, substitute(guarded(derived.formula), after))])
    return ways


def _tolerance(model: Model, options: HybridOptions, outputs: Sequence[str]) -> Values | None:
    if options.tolerance is None:
        return None
    for name in sorted(_named(options.tolerance).intersection(model.state).difference(outputs)):
        raise InputError(
            f"a sandbox's tolerance is for what is proposed, and no decision sets {name}; "
            "the error of its reading is --sensor-error"
        )
    return bounds("--tolerance", options.tolerance, outputs)


def _named(errors: str | float | None) -> set[str]:
    return {item.rpartition("=")[0].strip() for item in str(errors).split(",")}


class _Sensors:
    """What the readings must show for a condition to be true, whatever their errors."""

    def __init__(self, model: Model, options: HybridOptions, prover: Prover) -> None:
        self._unmeasured = model.unmeasured
        self._errors = bounds("--sensor-error", options.sensor_error, model.measured)
        # A model may choose anew what is really measured, such as which obstacle is the nearest.
        measured = {*model.moving, *_named(options.sensor_error)}
        self._all_errors = self._errors | {post(n): e for n, e in self._errors.items() if n in measured}
        self._hidden = {*self._unmeasured, *map(post, self._unmeasured)}
        self.uncertain = {*self._all_errors, *self._hidden}
        self._prover = prover
        self._reached: Formula = TRUE
        for name in sorted(names(model.unchecked).intersection(self._unmeasured)):
            raise model.error(f"a sandbox checks the assumptions on {name}, so it needs a value for it")

    def know(self, reached: Formula) -> None:
        self._reached = reached

    def readings(self) -> Formula:
        """What can be read in a reachable state."""
        truths = {name: Name(f"true({name})") for name in self._errors}
        near = (
            compare(apply("abs", subtract(truths[name], Name(name))), "<=", Number(error))
            for name, error in self._errors.items()
        )
        return both(substitute(self._reached, truths), *near)

    def guard(self, formula: Formula) -> Formula:
        """What holds in every reachable state needs no reading."""
        parts = (
            part
            for part in conjuncts(formula)
            if names(part).isdisjoint(self.uncertain) or not self._prover.proves([self._reached], part)
        )
        return robust(both(*parts), self._all_errors, self._hidden)

    def refuse_uncertain(self, values: Mapping[str, Term]) -> None:
        for name, value in values.items():
            for source in (
                sorted(names_in(value) & self.uncertain - {post(name)}) if value != Name(name) else ()
            ):
                raise InputError(
                    f"a decision computes {name} from {source}, whose true value the sandbox would not know; "
                    "give the model a variable for its reading"
                )
