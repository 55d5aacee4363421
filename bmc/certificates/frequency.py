"""Frequency specifications as formulas in one real unknown, the cosine of the frequency, for z3 to refute."""

from collections.abc import Sequence
from fractions import Fraction

from pysmt.environment import Environment
from pysmt.typing import REAL

from bmc.engines.solvers.smt import smtlib
from encoders.algebra.circle import Negative
from encoders.controller.frequency import Requirement, Responses
from encoders.transition.system import Term


class Circle:
    def __init__(self) -> None:
        self.make = Environment().formula_manager
        self.cosine = self.make.Symbol("cosine", REAL)

    def somewhere(self, conditions: Sequence[Negative], low: Fraction, high: Fraction) -> Term:
        make = self.make
        within = make.LE(make.Real(low), self.cosine), make.LE(self.cosine, make.Real(high))
        return make.And(*within, *map(self._negative, conditions))

    def _negative(self, condition: Negative) -> Term:
        make, (first, *rest) = self.make, condition.in_powers()
        value = make.Real(first)
        for coefficient in rest:
            value = make.Plus(make.Times(value, self.cosine), make.Real(coefficient))
        return (make.LT if condition.strict else make.LE)(value, make.Real(0))


def breach(requirements: Sequence[Requirement]) -> Term:
    """Satisfiable exactly if some limit is passed at some frequency."""
    circle = Circle()
    return circle.make.Or(
        circle.somewhere(conditions, *requirement.cosines)
        for requirement in requirements
        if requirement.limit is not None
        for conditions in requirement.quantity.failures(requirement.limit)
    )


def limits_kept(responses: Responses, name: str) -> str:
    """An SMT-LIB script that is unsatisfiable if the property keeps to its limits."""
    return smtlib([breach(responses.requirements(name))])
