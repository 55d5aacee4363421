"""Turning what a solver or a simulation finds into a run that replay confirms."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from bmc.engines.budget import OutOfTime
from bmc.hybrid.model import Model, Values
from bmc.hybrid.proof.prover import Answer, Prover
from bmc.hybrid.proof.rational import rational_solution, scattered
from bmc.hybrid.semantics.simulate import Decisions, Run, failing_run
from bmc.hybrid.semantics.truth import nearly
from encoders.hybrid.logic.formulas import guarded, holds, names
from encoders.hybrid.logic.syntax import And, Formula, Or
from encoders.hybrid.logic.terms import Inexact
from encoders.hybrid.programs.execution import Path, decisions_taken

if TYPE_CHECKING:
    from bmc.hybrid.numerical.falsify import Falsifier

# Rounding alone makes some simulated runs unsafe, so after each false alarm a wider margin is asked for.
_MARGINS = (0.0, 0.0, 1e-8, 1e-6, 1e-6, 1e-4, 1e-4, 1e-2, 1e-2, 1e-2)
_RUNS_A_SECOND, _RUNS_FOR_SHORTER = 200, 40
_SECONDS_FOR_RATIONAL = 1.0


@dataclass(frozen=True)
class Counterexample:
    run: Run
    first: Values
    decisions: Decisions
    depth: int
    roots: bool
    """Whether its numbers stand for roots that are beside them."""


def confirmed(model: Model, first: Values, decisions: Decisions, depth: int) -> Counterexample | None:
    for roots in (False, True):
        with contextlib.suppress(Inexact):
            if isinstance(run := failing_run(model, first, decisions, roots=roots), Run):
                return Counterexample(run, first, decisions, depth, roots)
    return None


def from_solution(
    model: Model, prover: Prover, path: Path, answer: Answer, depth: int
) -> Counterexample | None:
    """A rational run is preferred, since it can be shown exactly."""
    if model.understated or answer.model is None:
        return None

    def run_of(solution: Values, fit: Callable[[Formula], float]) -> Counterexample | None:
        values, decisions = defaultdict(Fraction, solution), dict[str, list[Fraction]]()
        try:
            for decision in decisions_taken(path.decisions, fit):
                decisions.setdefault(decision.kind, []).append(nearly(decision.value, values))
        except (Inexact, ZeroDivisionError):
            return None
        return confirmed(model, {name: values[name] for name in model.variables}, decisions, depth)

    found = {name: answer.value(name) for name in names(*path.facts)}
    near, irrational = {name: value for name, (value, _) in found.items()}, None
    if not all(exact for _, exact in found.values()):
        from bmc.hybrid.numerical.floats import margin_at

        irrational = run_of(near, lambda way: margin_at(way, near))
    seconds = _SECONDS_FOR_RATIONAL if irrational else math.inf
    if (solution := rational_solution(prover, path.facts, answer, seconds)) is None:
        return irrational
    return run_of(solution, lambda way: _may_hold(way, defaultdict(Fraction, solution))) or irrational


def _may_hold(formula: Formula, values: Values) -> bool:
    if isinstance(formula, And | Or):
        return (all if isinstance(formula, And) else any)(_may_hold(p, values) for p in formula.parts)
    try:
        return holds(formula, values)
    except Inexact:
        return True


class Simulation:
    """A search by simulation that can be taken up again where it stopped."""

    def __init__(self, model: Model, prover: Prover) -> None:
        self._model, self._prover = model, prover
        self._margins = list(_MARGINS)

    @cached_property
    def _falsifier(self) -> "Falsifier | None":
        from bmc.hybrid.numerical.falsify import Falsifier

        seeds = scattered(self._prover, guarded(self._model.init), self._model.variables)
        seeds = [seed for seed in seeds if all(abs(value) < 10**300 for value in seed.values())]
        return Falsifier(self._model, seeds) if seeds and not self._model.understated else None

    def counterexample(self, most: int, seconds: float) -> Counterexample | None:
        """With at most so many iterations. Once it has one, it looks briefly for a shorter one."""
        if (falsifier := self._falsifier) is None:
            return None
        stage, best, runs_left = self._prover.budget.of_cpu(seconds), None, _RUNS_A_SECOND * seconds
        with contextlib.suppress(OutOfTime):
            while self._margins and most >= 0 and (runs_left := runs_left - 1) > 0:
                stage.check()
                if suspect := falsifier.suspect(most, self._margins[0], stage.check):
                    if found := confirmed(self._model, suspect.first, suspect.decisions, suspect.depth):
                        best, most, runs_left = found, found.depth - 1, _RUNS_FOR_SHORTER
                    else:
                        del self._margins[0]
        return best
