"""One sample as a formula over the reals, inside the ranges that interval arithmetic has found."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from bmc.certificates.ranges.certificate import Relation
from bmc.certificates.ranges.spans import Spans
from encoders.controller.datapath import Operation, Sum
from encoders.controller.domains.intervals import Interval, is_bounded
from encoders.controller.domains.reals import Real, Reals
from encoders.controller.formats import Float, Format, NumberType, Overflow, Scaling
from encoders.controller.step import Flag, Step, Weights, step
from encoders.transition.system import Term

_MOST_RELATIVE = 48
"""With more floats than this, each rounding has a fixed range: its sign would double the solver's cases."""
_DIVISORS = [Fraction(2) ** power for power in (-100, -64, -40, -24, -16, -10, -4, 0, 4, 10, 20)]


class Formula(Reals):
    def __init__(self, spans: Spans, exact: bool) -> None:
        """Unless `exact`, integers are reals and a product of signals is known only by linear bounds."""
        super().__init__(integral=exact)
        self.spans, self._exact, self._datapath = spans, exact, spans.datapath
        self._addends: Sequence[Real] = ()
        self._rounded: dict[tuple[Term, Scaling], Real] = {}
        self._relative = sum(isinstance(node.type, Float) for node in self._datapath.sums) <= _MOST_RELATIVE

    def round(self, value: Real, scaling: Scaling) -> Real:
        """The same rounding of the same value is one variable."""
        if (value.term, scaling) not in self._rounded:
            self._rounded[value.term, scaling] = super().round(value, scaling)
        return self._rounded[value.term, scaling]

    def bounded(self, name: str, layout: NumberType) -> Real:
        """An input or a delay."""
        return self._in_span(self._fresh(name, isinstance(layout, Format)), self.spans.values[name])

    def sample(self, state: Sequence[Real] | None = None) -> Step[Real]:
        datapath = self._datapath
        state = state or [self.bounded(delay.name, delay.type) for delay in datapath.delays]
        return step(
            datapath, self, state, [self.bounded(entry.name, entry.type) for entry in datapath.inputs]
        )

    def combination(self, weights: Mapping[str, Fraction], values: Sequence[Real]) -> Real:
        """Of the delays, at these values."""
        named = dict(zip(self._datapath.state_names, values, strict=True))
        return super().sum(list(weights.values()), [named[name] for name in weights])

    def applies(self, mode: tuple[str, int] | None, values: Sequence[Real]) -> Term:
        """Whether a delay has a value; with no mode, always."""
        if mode is None:
            return self.terms.TRUE()
        return self.formula(
            self.equal(values[self._datapath.state_names.index(mode[0])], self.constant(mode[1]))
        )

    def holds(self, relation: Relation, values: Sequence[Real]) -> Term:
        outside = self.outside(self.combination(relation.weights, values), relation.span)
        return self.terms.Not(self.terms.And(self.applies(relation.mode, values), outside))

    def outside(self, value: Real, span: Interval) -> Term:
        low, high = (self.constant(end) for end in span)
        return self.formula(self.either(self.less(value, low), self.less(high, value)))

    def _in_span(self, value: Real, span: Interval) -> Real:
        if not is_bounded(span):
            return value
        self.assertions.append(self.within(value, *span))
        return self.constant(span[0]) if span[0] == span[1] else value

    def sum(self, weights: Weights, values: Sequence[Real]) -> Real:
        self._addends = values
        if all(value.term.is_constant() for value in values):
            return self.constant(
                sum(w * x.term.constant_value() for w, x in zip(weights, values, strict=True))
            )
        return super().sum(weights, values)

    def stored(self, value: Real) -> Real:
        node, spans = self.node, self.spans
        is_implied = isinstance(node, Sum) and node.name in spans.added and node.name not in spans.claimed
        if isinstance(node, Sum | Operation) and not is_implied and not value.term.is_ite():
            return self._in_span(value, spans.values[node.name])
        low, high = spans.values[node.name]
        return self.constant(low) if low == high else value

    def fit(self, word: Real, layout: Format, overflow: Overflow) -> tuple[Real, Flag]:
        if self.spans.result.lost.get(self.node.name) is False:
            return Real(word.term, True), False
        if not self.node.checked:
            return super().fit(word, layout, overflow)
        lost, kept = (
            self.outside(Real(word.term, True), (layout.least, layout.most)),
            self._fresh(self.node.name, True),
        )
        self.assertions.append(self.terms.Or(lost, self.terms.Equals(kept.term, word.term)))
        return kept, lost

    def to_float(self, value: Real, layout: Float, lossless: bool = False) -> tuple[Real, Flag]:
        terms, name = self.terms, self.node.name
        # Each of two floats is a candidate for their rounded sum, so the error is no larger than the other.
        addends = self._addends if self.spans.is_plain(self.node) and len(self.node.operands) == 2 else ()
        if value.whole:  # Comparing it tells the solver that it has no value between 0 and 1.
            self.equal(value, self.constant(0))
        if (added := self.spans.added.get(name)) == (0, 0):
            return value, False
        rounded = self._fresh(name, False)
        error = self.sum([1, -1], [rounded, value])
        lost = False if added else self.outside(Real(value.term, False), (layout.least, layout.most))
        facts = [self.within(error, *added)] if added else []
        if self._relative or not added:
            size = self._size(value)
            near = terms.Plus(
                terms.Times(terms.Real(Fraction(1, 1 << layout.precision)), size), terms.Real(layout.ulp(0))
            )
            errors = error.term, self.sum([-1], [error]).term
            facts += [
                terms.LE(each, most) for each in errors for most in (near, size, *map(self._size, addends))
            ]
        self.assertions.append(terms.Or(self.formula(lost), terms.And(facts)))
        if not self.node.checked:
            self.infinite.append(self.formula(lost))
        return rounded, lost

    def _size(self, value: Real) -> Term:
        terms = self.terms
        return terms.Ite(terms.LT(value.term, terms.Real(0)), self.sum([-1], [value]).term, value.term)

    def product(self, left: Real, right: Real) -> Real:
        for gain, other in ((left, right), (right, left)):
            if gain.term.is_constant():
                return self.sum([gain.term.constant_value()], [other])
        made = self._fresh(self.node.name, False)
        self._multiplies(left, right, made, [self.spans.values[name] for name in self.node.operands[:2]])
        return Real(made.term, left.whole and right.whole)

    def _multiplies(
        self, left: Real, right: Real, made: Real, spans: list[Interval], unless: Flag = False
    ) -> None:
        """The product of the distances from any corner has their signs (McCormick's bounds)."""
        terms, zero = self.terms, self.terms.Real(0)
        facts = [terms.Equals(made.term, terms.Times(left.term, right.term))] if self._exact else []
        first, second = ({0, *(span if is_bounded(span) else ())} for span in spans)
        for a, b in ((a, b) for a in sorted(first) for b in sorted(second)):
            excess = self.sum([1, -b, -a, a * b], [made, left, right, self.constant(1)]).term
            for up, over in ((True, True), (True, False), (False, True), (False, False)):
                sides = [
                    (terms.GE if side else terms.LE)(value.term, terms.Real(corner))
                    for side, value, corner in ((up, left, a), (over, right, b))
                ]
                facts.append(
                    terms.Implies(terms.And(sides), (terms.GE if up == over else terms.LE)(excess, zero))
                )
        self.assertions.append(terms.Or(self.formula(unless), terms.And(facts)))

    def quotient(self, left: Real, right: Real) -> Real:
        if right.term.is_constant() and right.term.constant_value():
            return self.sum([1 / Fraction(right.term.constant_value())], [left])
        terms, name = self.terms, self.node.name
        ratio, by_zero = self._fresh(name, False), self.equal(right, self.constant(0))
        if isinstance(self.node.type, Float):
            self.infinite.append(self.formula(by_zero))
        spans = [self.spans.values[each] for each in (name, self.node.operands[1])]
        self._multiplies(ratio, right, left, spans, by_zero)
        size = self._size(left)
        for least in _DIVISORS:
            is_large = terms.Or(
                terms.LE(terms.Real(least), right.term), terms.LE(right.term, terms.Real(-least))
            )
            small = (terms.LE(self.sum([side * least], [ratio]).term, size) for side in (1, -1))
            self.assertions.append(terms.Implies(is_large, terms.And(small)))
        return ratio

    def remainder(self, left: Real, right: Real) -> Real:
        if right.term.is_constant():
            return super().remainder(left, right)
        rest, zero = self._fresh(self.node.name, left.whole and right.whole), self.constant(0)
        size = self.select(self.less(right, zero), self.sum([-1], [right]), right)
        sign = self.less(left, zero)
        kept, whole = (self.select(sign, self.sum([-1], [value]), value) for value in (rest, left))
        facts = (
            self.negation(self.less(kept, zero)),
            self.negation(self.less(whole, kept)),
            self.less(kept, size),
        )
        self.assertions += map(self.formula, facts)
        return rest
