"""The algebraic properties as formulas over the reals. Each is satisfiable exactly if its property fails."""

from collections.abc import Sequence
from fractions import Fraction

from pysmt.environment import Environment

from encoders.algebra.matrices import Rows, dot, integral, transposed
from encoders.algebra.multiaffine import Multiaffine
from encoders.algebra.polynomials import primitive
from encoders.transition.system import Term


class Formulas:
    """Makes the terms of one query. `definitions` give auxiliary variables their meaning, and always hold."""

    def __init__(self) -> None:
        environment = Environment()
        self.make = environment.formula_manager
        self._real = environment.type_manager.REAL()
        self.definitions: list[Term] = []

    def variable(self, stem: str) -> Term:
        return self.make.FreshSymbol(self._real, f"{stem}%d")

    def weighted(self, weights: Sequence[Fraction | int], terms: Sequence[Term]) -> Term:
        make = self.make
        products = [make.Times(make.Real(x), term) for x, term in zip(weights, terms, strict=False) if x]
        return make.Plus(products) if products else make.Real(0)

    def has_root_outside(
        self, polynomial: Sequence[Multiaffine | Fraction], unknowns: Sequence[Term] = ()
    ) -> Term:
        """On or outside the unit circle: some reflection coefficient k of Schur and Cohn has |k| >= 1."""
        make = self.make
        p = [self._expanded(Multiaffine.of(coefficient), unknowns) for coefficient in polynomial]
        one, faults = make.Real(1), []
        while len(p) > 1:
            # After a first fault the leading coefficient may be zero, and then k is left free.
            k = self.variable("k")
            self.definitions.append(
                make.Or(make.Equals(p[0], make.Real(0)), make.Equals(k, make.Div(p[-1], p[0])))
            )
            faults += [make.GE(k, one), make.LE(k, make.Real(-1))]
            p = [make.Minus(p[i], make.Times(k, p[-1 - i])) for i in range(len(p) - 1)]
        return make.Or(faults)

    def _expanded(self, coefficient: Multiaffine, unknowns: Sequence[Term]) -> Term:
        products = [
            self.make.Times([self.make.Real(1), *(t for k, t in enumerate(unknowns) if mask >> k & 1)])
            for mask in coefficient.terms
        ]
        return self.weighted(list(coefficient.terms.values()), products)

    def loses_direction(self, a: Rows, b: Rows, direction: Sequence[Term]) -> Term:
        """`direction` is not zero, and is at right angles to every column of [B, AB, A^2 B, ...]."""
        make, rows = self.make, integral(a)[0]
        columns: Sequence[Sequence[int]] = transposed(integral(b)[0])
        conditions = [make.Or([make.Equals(w, make.Real(1)) for w in direction])]
        for _ in a:
            conditions += [make.Equals(self.weighted(column, direction), make.Real(0)) for column in columns]
            columns = [primitive([dot(row, column) for row in rows]) for column in columns]
        return make.And(conditions)
