"""An inductive invariant over integers and reals, guessed by z3's Spacer and then rechecked."""

import z3

from bmc.engines.budget import Budget
from bmc.engines.smt.theories import Timeline, satisfiable
from bmc.engines.solvers.smt import Expr
from encoders.temporal.reachability import Goal


def is_unreachable(goal: Goal, budget: Budget, seconds: float) -> bool | None:
    """False if no invariant will be found, and None if that takes longer. May raise `Inconclusive`."""
    system, timeline = goal.system, Timeline(goal.system)
    at, before, after = timeline.at, timeline.symbols(system.states, 0), timeline.symbols(system.states, 1)
    if not before:
        return False
    holds = z3.Function("invariant", *(symbol.sort() for symbol in before), z3.BoolSort())

    def duties(now: Expr, later: Expr) -> list[Expr]:
        return [
            z3.Implies(at((*system.init, *system.invar), 0), now),
            z3.Implies(z3.And(now, at((*system.invar, *system.trans), 0), at(system.invar, 1)), later),
            z3.Implies(z3.And(now, at((*system.invar, goal.target), 0)), False),
        ]

    guesser, symbols = z3.SolverFor("HORN"), [*timeline.symbols(system.variables, 0), *after]
    guesser.add([z3.ForAll(symbols, duty) for duty in duties(holds(*before), holds(*after))])
    if not (found := satisfiable(guesser, budget, seconds=seconds)):
        return found
    guess, checker = guesser.model(), z3.Solver()
    checker.add(z3.Not(z3.And(duties(guess.eval(holds(*before)), guess.eval(holds(*after))))))
    return satisfiable(checker, budget, seconds=seconds) is False
