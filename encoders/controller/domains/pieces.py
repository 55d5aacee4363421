"""A sample as an exact piecewise affine map, as a domain of `step`.

`step` is run once for each way in which its clamps and comparisons can go. A *form* has weights on the state,
the inputs, the constant 1, and a noise in [-1, 1] for each rounding. Every true sample belongs to a piece
whose guards it satisfies, as long as no demand of that piece fails.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from encoders.controller.datapath import Datapath, Fault, Operator
from encoders.controller.formats import Float, Format, Overflow, Scaling
from encoders.controller.step import Domain, Flag, Weights, step

Form: TypeAlias = dict[int, int | Fraction]
"""The weights that are not zero, by place."""

_MOST_BRANCHES = 1500


class NotPiecewise(Exception):
    """The graph multiplies signals, or has too many pieces."""


@dataclass(frozen=True)
class Demand:
    """A form that must be negative: so that a node does not overflow, or a `Fault` does not hold."""

    node: str
    form: Form
    guards: int | None = None
    """How many of its piece's guards apply, if not all."""


@dataclass
class Piece:
    guards: list[Form] = field(default_factory=list)
    """None of them is positive."""
    demands: list[Demand] = field(default_factory=list)
    outputs: dict[str, Form] = field(default_factory=dict)
    following: list[Form] | None = None
    """None if the piece ends in a fault."""


@dataclass(frozen=True, eq=False)
class Value:
    """`whole` says that it is an integer in every true run."""

    form: Form
    whole: bool


class _Ends(Exception):
    pass


def combined(weights: Weights, forms: Sequence[Form]) -> Form:
    total: Form = {}
    for factor, form in zip(weights, forms, strict=True):
        for place, weight in form.items():
            total[place] = total.get(place, 0) + (weight if factor == 1 else factor * weight)
    return {place: weight for place, weight in total.items() if weight}


class Pieces(Domain[Value]):
    """The nodes in `wrapping` wrap or saturate, and of any other it is demanded that it fits.

    Only the `Fault` nodes in `faults` count. The rounding of floats is covered while no state is larger than
    its `sizes`.
    """

    def __init__(
        self, datapath: Datapath, wrapping: Collection[str], faults: Collection[str], sizes: Weights
    ) -> None:
        self._datapath, self._wrapping, self._faults = datapath, wrapping, faults
        self.states = len(datapath.delays)
        self.one = self._noise = self.states + len(datapath.inputs)
        """The constant's place in a form. The noises follow it."""
        self.length = self.one + 1
        """Of the longest form so far."""
        self._sizes = dict(enumerate([*sizes, *(max(-entry.least, entry.most) for entry in datapath.inputs)]))
        words = ((i, d.type) for i, d in enumerate(datapath.delays) if isinstance(d.type, Format))
        self.ranges: dict[int, Weights] = {i: (layout.least, layout.most) for i, layout in words}
        """Of the places up to the constant, where a type or an input's range gives one."""
        self.ranges |= {self.states + i: (e.least, e.most) for i, e in enumerate(datapath.inputs)}
        self.ranges[self.one] = 1, 1

    def pieces(self) -> Iterator[Piece]:
        waiting: list[list[bool]] = [[]]
        for _ in range(_MOST_BRANCHES):
            if not waiting:
                return
            self._choices, self._piece, self._noise = waiting.pop(), Piece(), self.one
            self._decided: dict[frozenset[tuple[int, int | Fraction]], bool] = {}
            given = len(self._choices)
            try:
                self._run()
            except _Ends:
                self._piece.following = None
            waiting += [[*self._choices[:k], True] for k in range(given, len(self._choices))]
            if self._piece.following is not None or self._piece.demands:
                yield self._piece
        raise NotPiecewise

    def _run(self) -> None:
        datapath = self._datapath
        types = [*(delay.type for delay in datapath.delays), *(entry.type for entry in datapath.inputs)]
        values = [Value({place: 1}, isinstance(layout, Format)) for place, layout in enumerate(types)]
        result = step(datapath, self, values[: self.states], values[self.states :])
        self._piece.outputs = {name: result.values[name].form for name in datapath.outputs}
        self._piece.following = [value.form for value in result.following]

    def _is_always_positive(self, form: Form, strictly: bool = True) -> bool:
        if any(place < self.one and place not in self.ranges for place in form):
            return False
        least = sum(weight * self.ranges.get(place, (-1, 1))[weight < 0] for place, weight in form.items())
        return least > 0 if strictly else least >= 0

    def _affine(self, sign: int, form: Form, constant: int | Fraction) -> Form:
        return combined((sign, constant), (form, {self.one: 1}))

    def _noisy(self, form: Form, low: int | Fraction, high: int | Fraction, whole: bool) -> Value:
        self._noise += 1
        self.length = max(self.length, self._noise + 1)
        box: Form = {self.one: Fraction(high + low) / 2, self._noise: Fraction(high - low) / 2}
        return Value(combined((1, 1), (form, box)), whole)

    def _known(self, value: Value) -> int | Fraction | None:
        return value.form.get(self.one, 0) if value.form.keys() <= {self.one} else None

    def constant(self, value: int | Fraction) -> Value:
        return Value(self._affine(1, {}, value), value.denominator == 1)

    def sum(self, weights: Weights, values: Sequence[Value]) -> Value:
        whole = all(x.whole and weight.denominator == 1 for weight, x in zip(weights, values, strict=True))
        return Value(combined(weights, [value.form for value in values]), whole)

    def round(self, value: Value, scaling: Scaling) -> Value:
        return self._noisy(combined([scaling.gain], [value.form]), *scaling.error, True)

    def fit(self, word: Value, layout: Format, overflow: Overflow) -> tuple[Value, Flag]:
        word, least, most = Value(word.form, True), self.constant(layout.least), self.constant(layout.most)
        if self.node.name not in self._wrapping:
            for form in (
                self._affine(1, word.form, -layout.most - 1),
                self._affine(-1, word.form, layout.least - 1),
            ):
                if not self._is_always_positive(self._affine(-1, form, 0)):
                    self._piece.demands.append(Demand(self.node.name, form))
            return word, False
        for end, is_beyond in ((least, self.less(word, least)), (most, self.less(most, word))):
            if self._holds(is_beyond):
                return end if overflow is Overflow.SATURATE else self._noisy(
                    {}, layout.least, layout.most, True
                ), False
        return word, False

    def to_float(self, value: Value, layout: Float) -> tuple[Value, Flag]:
        size = sum(max(weight, -weight) * self._sizes.get(place, 1) for place, weight in value.form.items())
        error = layout.ulp(2 * size) / 2 if size else 0
        return self._noisy(value.form, -error, error, False), False

    def product(self, left: Value, right: Value) -> Value:
        for factor, other in ((left, right), (right, left)):
            if (known := self._known(factor)) is not None:
                return self.sum([known], [other])
        raise NotPiecewise

    def quotient(self, left: Value, right: Value) -> Value:
        if not (known := self._known(right)):
            raise NotPiecewise
        return self.sum([1 / Fraction(known)], [left])

    def bitwise(self, operator: Operator, left: Value, right: Value) -> Value:
        masks = [mask for mask in map(self._known, (left, right)) if mask is not None and mask >= 0]
        if operator is not Operator.AND or not masks:
            raise NotPiecewise
        return self._noisy({}, 0, min(masks), True)

    # A flag that is not known is a function, so that a comparison splits a piece only if something needs it.

    def less(self, left: Value, right: Value) -> Flag:
        difference = combined((1, -1), (left.form, right.form))
        opposite = self._affine(-1, difference, 0)
        if self._is_always_positive(opposite) or self._is_always_positive(difference, strictly=False):
            return self._is_always_positive(opposite)
        return lambda: self._choose(self._affine(1, difference, int(left.whole and right.whole)), opposite)

    def _choose(self, if_true: Form, if_false: Form) -> bool:
        if (key := frozenset([*if_true.items(), (-1, if_false.get(self.one, 0))])) not in self._decided:
            if len(self._decided) == len(self._choices):
                self._choices.append(False)
            self._decided[key] = self._choices[len(self._decided)]
            guard = if_true if self._decided[key] else if_false
            # Against an earlier guard on the same signal, it is plain whether anything is left.
            alike = (
                earlier for earlier in self._piece.guards if not (earlier.keys() ^ guard.keys()) - {self.one}
            )
            if any(self._is_always_positive(combined((1, 1), (guard, earlier))) for earlier in alike):
                self._piece.demands.clear()
                raise _Ends
            self._piece.guards.append(guard)
        return self._decided[key]

    def _holds(self, flag: Flag) -> bool:
        return flag if isinstance(flag, bool) else bool(flag())

    def equal(self, left: Value, right: Value) -> Flag:
        return self.negation(self.either(self.less(left, right), self.less(right, left)))

    def either(self, left: Flag, right: Flag) -> Flag:
        if isinstance(left, bool) and isinstance(right, bool):
            return left or right
        return lambda: self._holds(left) or self._holds(right)

    def negation(self, condition: Flag) -> Flag:
        return not condition if isinstance(condition, bool) else lambda: not condition()

    def select(self, condition: Flag, yes: Value, no: Value) -> Value:
        holds, guards = self._holds(condition), self._piece.guards
        if holds and isinstance(self.node, Fault) and self.node.name in self._faults:
            # The piece must be empty: its last guard must fail wherever the others hold.
            form: Form = self._affine(-1, guards[-1], 0) if guards else {self.one: 1}
            self._piece.demands.append(Demand(self.node.name, form, max(0, len(guards) - 1)))
            raise _Ends
        return Value((yes if holds else no).form, yes.whole and no.whole)
