"""A solver's reals, as a domain of `step`: a relaxation in which each rounding is a variable in a box.

Every true run satisfies `assertions`, so only `unsat` proves something. Clamps, selections
and saturations are exact. Reals hold no infinity or NaN, so a run is covered only until one arises: a proof
must also show that none of the flags in `infinite` holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from pysmt.environment import Environment
from pysmt.typing import INT, REAL

from encoders.controller.datapath import Operator
from encoders.controller.formats import Float, Format, NumberType, Overflow, Scaling
from encoders.controller.step import Domain, Flag, Weights
from encoders.transition.system import Term


@dataclass(frozen=True, eq=False)
class Real:
    term: Term
    whole: bool
    """Whether it is an integer in every true run."""


class Reals(Domain[Real]):
    def __init__(self, integral: bool = False, until_fault: bool = False) -> None:
        """With `integral`, words are the solver's integers. With `until_fault`, a checked node is taken not
        to wrap or saturate, which is true up to a run's first fault; its flag still says whether it does.
        """
        self.terms = Environment().formula_manager
        self.assertions: list[Term] = []
        self.infinite: list[Term] = []
        self._integral, self._until_fault, self._count = integral, until_fault, 0

    def variable(self, name: str, layout: NumberType) -> Real:
        """Any finite value of a type. The name gets a number, to make it unique."""
        value = self._fresh(name, isinstance(layout, Format))
        if isinstance(layout, Format | Float):
            self.assertions.append(self.within(value, layout.least, layout.most))
        return value

    def within(self, value: Real, low: int | Fraction, high: int | Fraction) -> Term:
        terms = self.terms
        return terms.And(terms.LE(terms.Real(low), value.term), terms.LE(value.term, terms.Real(high)))

    def formula(self, flag: Flag) -> Term:
        return self.terms.Bool(flag) if isinstance(flag, bool) else flag

    def _fresh(self, name: str, whole: bool) -> Real:
        self._count += 1
        if whole and self._integral:
            return Real(self.terms.ToReal(self.terms.Symbol(f"{name}!{self._count}", INT)), True)
        return Real(self.terms.Symbol(f"{name}!{self._count}", REAL), whole)

    def constant(self, value: int | Fraction) -> Real:
        return Real(self.terms.Real(value), value.denominator == 1)

    def sum(self, weights: Weights, values: Sequence[Real]) -> Real:
        terms, pairs = self.terms, [pair for pair in zip(weights, values, strict=True) if pair[0]]
        products = [x.term if w == 1 else terms.Times(terms.Real(w), x.term) for w, x in pairs]
        whole = all(x.whole and w.denominator == 1 for w, x in pairs)
        return Real(terms.Plus(products or [terms.Real(0)]), whole)

    def round(self, value: Real, scaling: Scaling) -> Real:
        terms, word, zero = self.terms, self._fresh(self.node.name, True), self.terms.Real(0)
        exact = self.sum([scaling.gain], [value])
        error = self.sum([1, -1], [word, exact])
        self.assertions.append(self.within(error, *scaling.error))
        if scaling.error[0] < 0 < scaling.error[1] and scaling.error[1] > Fraction(1, 2):
            # Rounding towards zero never makes a value larger.
            self.assertions.append(
                terms.Ite(
                    terms.LE(zero, exact.term),
                    terms.And(terms.LE(zero, word.term), terms.LE(error.term, zero)),
                    terms.And(terms.LE(word.term, zero), terms.LE(zero, error.term)),
                )
            )
        return word

    def fit(self, word: Real, layout: Format, overflow: Overflow) -> tuple[Real, Flag]:
        least, most, word = self.constant(layout.least), self.constant(layout.most), Real(word.term, True)
        below, above = self.less(word, least), self.less(most, word)
        lost = self.either(below, above)
        if self._until_fault and self.node.checked and self.node.when is None:
            return word, lost
        if overflow is Overflow.SATURATE:
            return self.select(below, least, self.select(above, most, word)), lost
        turns = self._fresh(self.node.name, True)
        wrapped = self.sum([1, -1 << layout.bits], [word, turns])
        self.assertions.append(self.within(wrapped, layout.least, layout.most))
        return self.select(lost, wrapped, word), lost

    def to_float(self, value: Real, layout: Float, lossless: bool = False) -> tuple[Real, Flag]:
        terms, rounded = self.terms, self._fresh(self.node.name, False)
        size = self.select(terms.LT(value.term, terms.Real(0)), self.sum([-1], [value]), value)
        relative = Fraction(not lossless, 1 << layout.precision)
        most = self.sum([relative, 1], [size, self.constant(layout.ulp(0) / 2)]).term
        self.assertions += [terms.LE(self.sum([s, -s], [rounded, value]).term, most) for s in (1, -1)]
        self.infinite.append(terms.LT(terms.Real(layout.most), size.term))
        return rounded, self.infinite[-1]

    def rescaled(self, value: Real, layout: Float) -> tuple[Real, Flag]:
        return self.to_float(value, layout, lossless=True)

    def product(self, left: Real, right: Real) -> Real:
        return Real(self.terms.Times(left.term, right.term), left.whole and right.whole)

    def quotient(self, left: Real, right: Real) -> Real:
        terms, ratio = self.terms, self._fresh(self.node.name, False)
        by_zero = terms.Equals(right.term, terms.Real(0))
        self.assertions.append(
            terms.Or(by_zero, terms.Equals(terms.Times(ratio.term, right.term), left.term))
        )
        if isinstance(self.node.type, Float):
            self.infinite.append(by_zero)
        return ratio

    def bitwise(self, operator: Operator, left: Real, right: Real) -> Real:
        """All three follow from `and`, which is between zero and any operand that is not negative."""
        terms, common, zero = self.terms, self._fresh(self.node.name, True), self.terms.Real(0)
        for operand in (left, right):
            between = terms.And(terms.LE(zero, common.term), terms.LE(common.term, operand.term))
            self.assertions.append(terms.Implies(terms.LE(zero, operand.term), between))
        if operator is Operator.AND:
            return common
        return self.sum([1, 1, -1 if operator is Operator.OR else -2], [left, right, common])

    def less(self, left: Real, right: Real) -> Flag:
        terms = self.terms
        if left.term.is_constant() and right.term.is_constant():
            return bool(left.term.constant_value() < right.term.constant_value())
        less = terms.LT(left.term, right.term)
        if left.whole and right.whole and not self._integral:
            # No integer lies between two neighbours.
            self.assertions.append(
                terms.Implies(less, terms.LE(terms.Plus(left.term, terms.Real(1)), right.term))
            )
        return less

    def equal(self, left: Real, right: Real) -> Flag:
        return self.negation(self.either(self.less(left, right), self.less(right, left)))

    def select(self, condition: Flag, yes: Real, no: Real) -> Real:
        if isinstance(condition, bool):
            return yes if condition else no
        return Real(self.terms.Ite(condition, yes.term, no.term), yes.whole and no.whole)

    def either(self, left: Flag, right: Flag) -> Flag:
        if isinstance(left, bool):
            return left or right
        return right or left if isinstance(right, bool) else self.terms.Or(left, right)

    def negation(self, condition: Flag) -> Flag:
        return not condition if isinstance(condition, bool) else self.terms.Not(condition)
