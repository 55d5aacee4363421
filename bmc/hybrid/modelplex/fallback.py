"""A sandbox's fallback, proved to pass the monitor in every state of the loop invariant."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bmc.errors import InputError
from bmc.hybrid.explain import rounded
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, invariant_of
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Answer, Prover
from bmc.hybrid.read import discrete_program
from bmc.source import Source
from encoders.hybrid.logic.formulas import (
    both,
    conjuncts,
    defined,
    either,
    guarded,
    holds,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.syntax import TRUE, Compare, Formula, Name, Program, Term, post
from encoders.hybrid.logic.terms import names_in, value_of
from encoders.hybrid.modelplex.step import Step
from encoders.hybrid.programs.execution import Path, is_fresh

_MOST_PATHS = 256


@dataclass(frozen=True)
class Fallback:
    ways: Sequence[tuple[Formula, Mapping[str, Term]]]
    """Conditions, each with the outputs to give under it."""
    forced: Mapping[str, Term]
    """What every decision must set, such as a clock to 0, and a controller need not."""

    def completed(self, before: Values, outputs: Values) -> Values:
        after = dict(before)
        for name, term in self.forced.items():
            with contextlib.suppress(ZeroDivisionError):
                after[name] = value_of(term, before)
        return after | dict(outputs)

    def decisions(self, before: Values) -> list[Values]:
        return [
            self.completed(before, {name: value_of(term, before) for name, term in outputs.items()})
            for condition, outputs in self.ways
            if holds(condition, before)
        ]


def proved_fallback(model: Model, derived: Derived, text: str | None, prover: Prover) -> Fallback:
    if derived.goal == TRUE and not (proof := prove(model, prover)).proved:
        raise model.error(
            " ".join(["a sandbox needs a model that is proved safe, and this one is not.", *proof.notes])
        )
    forced = dict(_forced(model, derived.formula))
    program = model.cycle if text is None else discrete_program(model, Source.of("the fallback", text))
    ways = list(_ways(program))
    invariant = [model.assumptions, guarded(invariant_of(model, prover))]
    answer = None
    for chosen in [*([way] for way in ways if text is None), ways]:
        passes = []
        for condition, outputs in chosen:
            after = {post(name): outputs.get(name, forced.get(name, Name(name))) for name in model.state}
            monitor = substitute(guarded(derived.formula), after)
            passes.append(both(condition, defined(*after.values()), monitor))
        if (answer := prover.settle([*invariant, negation(either(*passes))])).model is None:
            return Fallback(chosen, forced)
    problem = "the fallback" if text else "no fallback was given, and the controller's own fixed choices"
    raise InputError(f"{problem} can fail the monitor, as at {_example(model, answer)}", model.source.name)


def _forced(model: Model, monitor: Formula) -> Iterator[tuple[str, Term]]:
    for part in conjuncts(monitor):
        if (
            isinstance(part, Compare)
            and part.relation == "="
            and names_in(part.right) <= set(model.variables)
        ):
            yield from ((name, part.right) for name in model.state if part.left == Name(post(name)))


def _ways(program: Program) -> Iterator[tuple[Formula, Mapping[str, Term]]]:
    """The paths that make no free choice of a value."""
    for path in Step(None, _MOST_PATHS).run(program, [Path()]):
        condition = both(*(fact for fact in path.facts if not any(s.startswith("tau#") for s in names(fact))))
        if not any(map(is_fresh, names(condition).union(*map(names_in, path.store.values())))):
            yield condition, path.store


def _example(model: Model, answer: Answer | None) -> str:
    assert answer is not None
    return ", ".join(f"{name} = {rounded(answer.value(name)[0]):g}" for name in model.variables)
