"""A solver's exact terms, as a domain of `step`: its models are the runs of the datapath, and no others.

A word is a `Number` or a Python integer, in bit-vectors or in integers. An exact signal is a real term or a
`Fraction`, which only `Integers` can hold. Floats have no such encoding here.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from encoders.controller.datapath import Operator
from encoders.controller.domains.integers import Flag, Number, Theory, ends, narrowed
from encoders.controller.domains.intervals import Interval, Intervals
from encoders.controller.formats import Format, Overflow, Rounding, Scaling, signed_bits
from encoders.controller.step import Domain, Weights
from encoders.transition.system import Term


class Terms(Domain[Any]):
    def __init__(
        self,
        theory: Theory,
        spans: Mapping[str, Interval] | None = None,
        may_overflow: Mapping[str, Any] | None = None,
        assumed: bool = False,
        until_fault: bool = False,
    ) -> None:
        """The `spans` of nodes narrow the words. If they do not hold of every run, they are `assumed`: the
        formula demands them. Of the nodes that have one, only those in `may_overflow` do. With `until_fault`,
        what follows a run's first fault is of no interest, so no checked node needs its wrap or saturation.
        """
        self._theory, self._terms = theory, theory.terms
        self._spans, self._may_overflow = spans or {}, may_overflow or {}
        self._assumed, self._until_fault = assumed, until_fault

    def real(self, value: Any) -> Term:
        if isinstance(value, int | Fraction):
            return self._terms.Real(value)
        return self._terms.ToReal(value.term) if isinstance(value, Number) else value

    def constant(self, value: int | Fraction) -> Any:
        return value.numerator if value.denominator == 1 else value

    def sum(self, weights: Weights, values: Sequence[Any]) -> Any:
        pairs = list(zip(weights, values, strict=True))
        if all(weight.denominator == 1 and _is_word(value) for weight, value in pairs):
            return sum(weight.numerator * value for weight, value in pairs)
        terms = self._terms
        return terms.Plus(terms.Real(0), *(terms.Times(terms.Real(a), self.real(b)) for a, b in pairs))

    def round(self, value: Any, scaling: Scaling) -> Any:
        if _is_word(value):
            return scaling.of_words(value)
        # As in `quarters`.
        theory, terms = self._theory, self._terms
        halves: Any = theory.variable(f"halves_{len(theory.assertions)}")
        rest = self.real(self.sum([2 * scaling.gain, -1], [value, halves]))
        theory.assertions += [terms.LE(terms.Real(0), rest), terms.LT(rest, terms.Real(1))]
        sticky = theory.choose(Flag(theory, terms.Equals(rest, terms.Real(0))), 0, 1)
        return scaling.mode.shift(2 * halves + sticky, 2)

    def fit(self, word: Any, layout: Format, overflow: Overflow) -> tuple[Any, Any]:
        node = self.node
        if node.name in self._spans and node.name not in self._may_overflow:
            return word, False
        if self._until_fault and node.checked and node.when is None:
            lost = self._theory.less(word, layout.least) | self._theory.less(layout.most, word)
            return narrowed(word, layout.least, layout.most), lost
        fitted = layout.fit(word, overflow)
        return fitted, fitted != word

    def product(self, left: Any, right: Any) -> Any:
        if isinstance(left, int | Fraction):
            return self.sum([left], [right])
        if isinstance(right, int | Fraction):
            return self.sum([right], [left])
        if not (_is_word(left) and _is_word(right)):
            return self._terms.Times(self.real(left), self.real(right))
        low, high = Intervals().product(ends(left), ends(right))
        return Number(self._theory, self._theory.multiply(left, right, low, high), low, high)

    def quotient(self, left: Any, right: Any) -> Any:
        if isinstance(right, int | Fraction):
            return self.sum([1 / Fraction(right)], [left])
        return self._terms.Div(self.real(left), self.real(right))

    def divide(self, left: Any, right: Any, mode: Rounding) -> Any:
        if not (_is_word(left) and _is_word(right)):
            return super().divide(left, right, mode)
        negative = self.less(right, 0)
        left, right = (self.select(negative, -1 * value, value) for value in (left, right))
        right = narrowed(right, 1, ends(right)[1])
        if isinstance(right, int):
            return mode.divide(left, right)
        halves = self._theory.floor_quotient(2 * left, right)
        sticky = self.select(self.equal(self.product(halves, right), 2 * left), 0, 1)
        return mode.shift(2 * halves + sticky, 2)

    def bitwise(self, operator: Operator, left: Any, right: Any) -> Any:
        """All three follow from `and`."""
        left, right = sorted((left, right), key=lambda value: isinstance(value, int))
        if isinstance(right, int) and (isinstance(left, int) or (right > 0 and not right & right + 1)):
            common = left & right
        else:
            top = max(signed_bits(*ends(left)), signed_bits(*ends(right))) - 1
            weights = [*(1 << bit for bit in range(top)), -1 << top]
            bits = [((left >> bit & 1) + (right >> bit & 1)) >> 1 for bit in range(top + 1)]
            common = self.sum(weights, bits)
        if operator is Operator.AND:
            return common
        return self.sum([1, 1, -1 if operator is Operator.OR else -2], [left, right, common])

    def less(self, left: Any, right: Any) -> Any:
        if _is_word(left) and _is_word(right):
            return self._theory.less(left, right)
        return Flag(self._theory, self._terms.LT(self.real(left), self.real(right)))

    def equal(self, left: Any, right: Any) -> Any:
        if not (_is_word(left) and _is_word(right)):
            return Flag(self._theory, self._terms.Equals(self.real(left), self.real(right)))
        known = Intervals().equal(ends(left), ends(right))
        return Flag(self._theory, self._theory.equal(left, right)) if known is None else known

    def select(self, condition: Any, yes: Any, no: Any) -> Any:
        if isinstance(condition, bool) or (_is_word(yes) and _is_word(no)):
            return self._theory.choose(condition, yes, no)
        return self._terms.Ite(condition.term, self.real(yes), self.real(no))

    def either(self, left: Any, right: Any) -> Any:
        return left | right

    def negation(self, condition: Any) -> Any:
        if isinstance(condition, bool):
            return not condition
        return Flag(self._theory, self._terms.Not(condition.term))

    def stored(self, value: Any) -> Any:
        layout = self.node.type
        if not isinstance(layout, Format):
            return value
        if (span := self._spans.get(self.node.name)) is None:
            return narrowed(value, layout.least, layout.most)
        if self._assumed:
            self._theory.demand(value, *span)
        return narrowed(value, *span)


def _is_word(value: Any) -> bool:
    return isinstance(value, int | Number)
