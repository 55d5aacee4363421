"""A monitor as it is evaluated: each comparison a gap that must not be negative, widened by sensor errors.

A gap is widened by the most that those errors can move it (midpoint-radius arithmetic). So a step whose true
values satisfy the monitor meets every condition, whatever its readings within the errors. That is necessary
but not enough, and `tolerance` asks the rest. Every evaluator, exact or vectorised or generated, works from
this one form.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from encoders.hybrid.logic.formulas import both, compare, conjuncts, either, gap, gap_relation, guarded
from encoders.hybrid.logic.syntax import ZERO, And, Compare, Formula, Name, Number, Quantified, Term, post
from encoders.hybrid.logic.terms import (
    add,
    apply,
    divide,
    exponent_of,
    multiply,
    negative,
    power,
    subtract,
    value_of,
)

Margin: TypeAlias = Fraction | float
"""Exact, or else infinite."""

INFINITY = float("inf")
_NEAR_MISS = Fraction(1, 20)


@dataclass(frozen=True)
class Condition:
    source: Compare
    gap: Term
    strict: bool
    selects: bool
    """An equation or an assumption, which picks the branch but once true has no margin to speak of."""

    def judged(self, values: Mapping[str, Fraction]) -> tuple[bool, Margin]:
        try:
            value = value_of(self.gap, values)
        except ZeroDivisionError:
            return False, -INFINITY
        true = value > 0 if self.strict else value >= 0
        return true, INFINITY if true and self.selects else value

    def formula(self) -> Formula:
        return guarded(compare(self.gap, ">" if self.strict else ">="))

    def leaves(self) -> Iterator["Condition"]:
        yield self


@dataclass(frozen=True)
class Group:
    every: bool
    """Whether all parts must hold, or only one."""
    parts: tuple["Group | Condition", ...]

    def judged(self, values: Mapping[str, Fraction]) -> tuple[bool, Margin]:
        """The verdict and the margin. A margin of 0 alone cannot tell `>` from `>=`."""
        verdicts = (part.judged(values) for part in self.parts)
        return (
            min(verdicts, default=(True, INFINITY))
            if self.every
            else max(verdicts, default=(False, -INFINITY))
        )

    def accepts(self, values: Mapping[str, Fraction]) -> bool:
        return self.judged(values)[0]

    def broken(self, values: Mapping[str, Fraction]) -> list[Compare]:
        """What a rejected step breaks, in the branch that it comes nearest to taking."""
        failed = self._failures(values)
        return [source for sources in failed for source in sources] if self.every else next(iter(failed), [])

    def other_branches(self, values: Mapping[str, Fraction]) -> Iterator[list[Compare]]:
        """What keeps a rejected step from each of the branches that `broken` passes over."""
        if not self.every:
            yield from self._failures(values)[1:]
        failed = [part for part in self.parts if isinstance(part, Group) and not part.accepts(values)]
        for part in failed:
            if self.every or part.broken(values) == self.broken(values):
                yield from part.other_branches(values)

    def _failures(self, values: Mapping[str, Fraction]) -> list[list[Compare]]:
        """What each failing part breaks. Of alternatives, the nearest comes first."""

        def distance(failure: tuple["Group | Condition", list[Compare]]) -> tuple[bool, int, Fraction]:
            """Equations that hold say that this branch was meant, and one missed by far that it was not."""
            part, sources = failure
            misses = [(source.relation == "=", _miss(source, values)) for source in sources]
            selects = any(leaf.source.relation == "=" and leaf.judged(values)[0] for leaf in part.leaves())
            far = sum(equation and miss > _NEAR_MISS for equation, miss in misses)
            unselected = not selects or any(equation for equation, _ in misses)
            return unselected, far, sum((miss for _, miss in misses), Fraction(0))

        failed = [
            (part, [part.source] if isinstance(part, Condition) else part.broken(values))
            for part in self.parts
            if not part.judged(values)[0]
        ]
        return [sources for _, sources in (failed if self.every else sorted(failed, key=distance))]

    def formula(self) -> Formula:
        return (both if self.every else either)(*(part.formula() for part in self.parts))

    def leaves(self) -> Iterator[Condition]:
        for part in self.parts:
            yield from part.leaves()


def conditions_of(assumptions: Formula, monitor: Formula, errors: Mapping[str, Fraction]) -> Group:
    """`errors` is by variable, and applies to its readings both before and after the step."""
    radii = {**errors, **{post(name): error for name, error in errors.items()}}

    def convert(formula: Formula, assumed: bool) -> Group | Condition:
        assert not isinstance(formula, Quantified)
        if not isinstance(formula, Compare):
            return Group(isinstance(formula, And), tuple(convert(part, assumed) for part in formula.parts))
        distance, relation = gap(formula), gap_relation(formula)
        slack = radius(distance, radii)
        if relation in ("=", "!="):
            distance = apply("abs", distance) if relation == "!=" else negative(apply("abs", distance))
        return Condition(
            formula, add(distance, slack), relation in (">", "!="), assumed or relation in ("=", "!=")
        )

    parts = [(part, True) for part in conjuncts(assumptions)] + [(part, False) for part in conjuncts(monitor)]
    return Group(True, tuple(convert(part, assumed) for part, assumed in parts))


def _miss(atom: Compare, values: Mapping[str, Fraction]) -> Fraction:
    """How far apart its sides are, from 0 to 1, beside their size or that of a unit."""
    try:
        left, right = value_of(atom.left, values), value_of(atom.right, values)
    except ZeroDivisionError:
        return Fraction(1)
    return abs(left - right) / max(abs(left) + abs(right), Fraction(1))


def radius(term: Term, radii: Mapping[str, Fraction | Term]) -> Term:
    """A bound on how far the term moves when each name moves by at most its radius."""
    if isinstance(term, Name):
        found = radii.get(term.name, ZERO)
        return Number(found) if isinstance(found, Fraction) else found
    if isinstance(term, Number):
        return ZERO
    spreads = [radius(argument, radii) for argument in term.arguments]
    if all(spread == ZERO for spread in spreads):
        return ZERO
    sizes = [apply("abs", argument) for argument in term.arguments]
    match term.operator:
        case "+" | "neg" | "abs":
            return add(*spreads)
        case "min" | "max":
            return apply("max", *spreads)
        case "^":
            exponent = exponent_of(term.arguments[1])
            return subtract(power(add(sizes[0], spreads[0]), exponent), power(sizes[0], exponent))
        case "*":
            return subtract(multiply(*map(add, sizes, spreads)), multiply(*sizes))
        case _:
            # Where the errors could make the divisor zero, this divides by zero and the comparison fails.
            least = sizes[1] if spreads[1] == ZERO else apply("max", subtract(sizes[1], spreads[1]), ZERO)
            return divide(add(spreads[0], multiply(apply("abs", term), spreads[1])), least)
