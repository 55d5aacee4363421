"""What an analysis claims about a datapath, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from encoders.controller.datapath import Sum, Term
from encoders.controller.domains.intervals import Interval


@dataclass(frozen=True)
class PartialSum:
    """A sum that can overflow: a node's total or, where each partial sum is stored, some of its terms."""

    node: Sum
    start: int
    stop: int

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.node.terms[self.start : self.stop]

    @property
    def key(self) -> tuple[str, int, int]:
        return self.node.name, self.start, self.stop

    @property
    def is_total(self) -> bool:
        return self.stop - self.start == len(self.node.terms)


@dataclass(frozen=True)
class Ranges:
    spans: Mapping[str, Interval]
    """The words of every signal outside the plant."""
    wanted: Mapping[str, Interval | None]
    """What each fixed node would hold, were its own range unlimited."""
    excess: Mapping[str, tuple[float, float]]
    """For each node that may overflow."""
    possible_overflows: Sequence[tuple[PartialSum, int]]
    """The sums that may overflow, each with the side."""
    float_errors: Mapping[str, float] = field(default_factory=dict)
    """The most that rounding adds to each sum in a float."""


@dataclass(frozen=True)
class Form:
    """constant + the sum of weight * v[column], where each v is anywhere in [-1, 1].

    One variable stands for all that entered at a column: a weighted sum of intervals is an interval.
    """

    constant: Fraction
    weights: Mapping[int, Fraction]


@dataclass(frozen=True)
class Obligation:
    """To show: the form is always below the threshold or, if not `strict`, no more than it."""

    form: Form
    threshold: Fraction
    strict: bool
    what: str = ""

    def holds(self) -> bool:
        most = self.form.constant + sum(map(abs, self.form.weights.values()))
        return most < self.threshold if self.strict else most <= self.threshold
