"""An inductive invariant over integers, reals and arrays, guessed by z3's Spacer and then rechecked."""

from typing import Any

import z3

from bmc.engines.budget import Budget
from bmc.engines.smt.theories import Timeline, satisfiable
from bmc.engines.solvers.smt import Expr
from encoders.transition.system import Goal


def invariant(goal: Goal, budget: Budget, guided: bool) -> dict[str, Any] | None:
    """Its certificate, or None if none will be found. May raise `Inconclusive`.

    `guided` turns on global guidance (Krishnan, Chen, Shoham and Gurfinkel), which generalises from several
    lemmas at once. It finds relations between counters that Spacer would else learn one value at a time.
    """
    system, timeline = goal.system, Timeline(goal.system)
    at, before, after = timeline.at, timeline.symbols(system.states, 0), timeline.symbols(system.states, 1)
    if not before:
        return None
    holds = z3.Function("invariant", *(symbol.sort() for symbol in before), z3.BoolSort())

    def duties(now: Expr, later: Expr) -> list[Expr]:
        return [
            z3.Implies(at((*system.init, *system.invar), 0), now),
            z3.Implies(z3.And(now, at((*system.invar, *system.trans), 0), at(system.invar, 1)), later),
            z3.Implies(z3.And(now, at((*system.invar, goal.target), 0)), False),
        ]

    guesser, symbols = (
        z3.SolverFor("HORN"),
        [*timeline.symbols(system.variables, 0), *timeline.symbols(system.variables, 1)],
    )
    guesser.set("spacer.global", guided)
    guesser.add([z3.ForAll(symbols, duty) for duty in duties(holds(*before), holds(*after))])
    if not satisfiable(guesser, budget):
        return None
    guess, checker = guesser.model(), z3.Solver()
    checker.add(z3.Not(z3.And(duties(guess.eval(holds(*before)), guess.eval(holds(*after))))))
    if satisfiable(checker, budget):
        return None
    plain = [z3.Const(f"v{number}", symbol.sort()) for number, symbol in enumerate(before)]
    formula = " ".join(guess.eval(holds(*plain)).sexpr().split())
    return {"variables": [variable.name for variable in system.states], "formula": formula, "steps": 0}
