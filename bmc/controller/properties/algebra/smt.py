"""The algebraic properties decided by a solver alone, for `--engine smt` and `bmc export`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from bmc.controller.model import Controller
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.algebra import poles, ranks, robust
from bmc.controller.properties.algebra.question import Evidence, Question
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome, solve
from bmc.result import Result, Scope, Verdict
from encoders.algebra.formulas import Formulas
from encoders.algebra.matrices import characteristic_factors
from encoders.algebra.polynomials import primitive
from encoders.controller.datapath import Datapath
from encoders.transition.system import Term


@dataclass(frozen=True)
class _Query:
    violation: Term
    absent: str
    """What there is none of, if the query is unsatisfiable."""
    wanted: Sequence[Term] = ()
    evidence: Callable[[Mapping[Term, Any]], Evidence] = lambda values: {}


def query(name: str, model: Controller, datapath: Datapath) -> list[Term]:
    """Satisfiable exactly if the property is violated."""
    formulas = Formulas()
    violation = _QUERIES[name](Question(name, model, datapath), formulas, Budget()).violation
    return [*formulas.definitions, violation]


def decide(name: str, model: Controller, datapath: Datapath, budget: Budget, solver: str = "z3") -> Result:
    formulas = Formulas()
    asked = _QUERIES[name](Question(name, model, datapath), formulas, budget)
    decision = solve([*formulas.definitions, asked.violation], budget, asked.wanted, solver)
    if decision.outcome is Outcome.UNKNOWN:
        return Result(
            name, Verdict.UNKNOWN, Scope.UNBOUNDED, f"{solver} could not decide it: {decision.reason}"
        )
    if decision.outcome is Outcome.UNSAT:
        return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, f"{solver} finds no {asked.absent}")
    result = Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, evidence=asked.evidence(decision.values))
    return replace(result, summary=algebraic.recheck(model, datapath, result, edited=False).summary)


def _roots(question: Question, formulas: Formulas, budget: Budget) -> _Query:
    matrix = poles.dynamics(question.name, question.quantized)
    factors = characteristic_factors(matrix or [])
    violation = formulas.make.Or(formulas.make.Bool(matrix is None), *map(formulas.has_root_outside, factors))
    return _Query(
        violation, f"{'pole' if question.name == 'stability' else 'zero'} on or outside the unit circle"
    )


def _rank(question: Question, formulas: Formulas, budget: Budget) -> _Query:
    a, b = ranks.pair(question.name, question.quantized)
    direction = [formulas.variable("w") for _ in a]
    return _Query(
        formulas.loses_direction(a, b, direction),
        "direction of the state that is lost",
        direction,
        lambda values: ranks.evidence_of(primitive([values[w] for w in direction])),
    )


def _robust(question: Question, formulas: Formulas, budget: Budget) -> _Query:
    make, loop = formulas.make, robust.interval_loop(question.model)
    choice = [formulas.variable("t") for _ in loop.unknowns]
    box = [make.And(make.LE(make.Real(-1), t), make.LE(t, make.Real(1))) for t in choice]
    return _Query(
        make.And(*box, formulas.has_root_outside(loop.family(), choice)),
        "plant within the intervals that makes the loop unstable",
        choice,
        lambda values: robust.evidence_of(question.model, loop, [Fraction(values[t]) for t in choice]),
    )


_QUERIES = {
    "stability": _roots,
    "minimum-phase": _roots,
    "controllability": _rank,
    "observability": _rank,
    "robust-stability": _robust,
}
