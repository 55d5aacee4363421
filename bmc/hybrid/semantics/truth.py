"""Whether a state satisfies a formula that may have quantifiers, roots or transcendental functions."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from encoders.hybrid.logic.elimination import Elimination, Stuck
from encoders.hybrid.logic.formulas import (
    RELATIONS,
    gap,
    gap_relation,
    guarded,
    lenient,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.intervals import Interval, State, enclose, middle, signs
from encoders.hybrid.logic.polynomial import expand_gap
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import And, Compare, Formula, Number, Or, Quantified, Term
from encoders.hybrid.logic.terms import Inexact
from encoders.hybrid.logic.text import shown


def satisfies(formula: Formula, values: State, equal: Sequence[Compare] = ()) -> bool:
    """As `holds`. The sides of each comparison in `equal` are known to be equal.

    Raises `Inexact` if neither exact arithmetic nor an enclosure can tell.
    """

    def truth(part: Compare | Quantified) -> bool:
        if isinstance(part, Quantified):
            return _quantified(part, values)
        try:
            distance = enclose(gap(part), values)
        except ZeroDivisionError:
            return False
        return decided(part, [0] if any(ratio(part, other) for other in equal) else signs(distance))

    return combined(formula, truth)


def combined(formula: Formula, truth: Callable[[Compare | Quantified], bool]) -> bool:
    """A part that raises `Inexact` matters only if no other part settles the formula."""
    if not isinstance(formula, And | Or):
        return truth(formula)
    settles, doubt = isinstance(formula, Or), None
    for part in formula.parts:
        try:
            if combined(part, truth) == settles:
                return settles
        except Inexact as error:
            doubt = error
    if doubt:
        raise doubt
    return not settles


def decided(atom: Compare, gap_signs: Iterable[int]) -> bool:
    """The truth of a comparison whose gap has one of these signs."""
    truths = {bool(RELATIONS[gap_relation(atom)](sign, 0)) for sign in gap_signs}
    if len(truths) > 1:
        raise Inexact(f"an enclosure is too wide to decide {shown(atom)}")
    return truths.pop()


def ratio(atom: Compare, other: Compare) -> Fraction | None:
    """The number that turns the other's gap into this one's, if there is one."""
    ours, theirs = expand_gap(atom).coefficients, expand_gap(other).coefficients
    found = {ours[monomial] / theirs[monomial] for monomial in ours} if ours.keys() == theirs.keys() else ()
    return next(iter(found)) if len(found) == 1 else None


def nearly(term: Term, values: State) -> Fraction:
    """The value, or if it is irrational, a close one."""
    return middle(enclose(term, values))


def exact_part(values: State) -> dict[str, Term]:
    return {name: Number(value) for name, value in values.items() if not isinstance(value, Interval)}


def _quantified(formula: Quantified, values: State) -> bool:
    if not names(formula) <= (exact := exact_part(values)).keys():
        raise Inexact("a quantifier cannot be evaluated on enclosures")
    closed = substitute(formula.body, exact)
    try:
        body = Elimination().without_quantifiers(
            lenient(negation(closed)) if formula.every else guarded(closed)
        )
    except Stuck:
        raise Inexact("nested quantifiers cannot be evaluated") from None
    return has_solution(body, formula.variable) != formula.every
