"""A controller monitor, solved for the decision: its cases, each with the values that its equations give.

Floating-point numbers seldom satisfy an equation such as `r*w = v`. So a sandbox does not test equations. It
takes from a proposal only the values that the model leaves free, computes the others, and acts on those. The
action is then a decision of the model whatever the tolerance, which only says which proposals are taken to
mean it.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    compare,
    conjuncts,
    defined,
    either,
    gap,
    gap_relation,
    guarded,
    map_atoms,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import expand_gap
from encoders.hybrid.logic.syntax import FALSE, And, Compare, Formula, Name, Number, Or, Term, post
from encoders.hybrid.logic.terms import add, apply, divide, multiply, names_in, replace, subterms, subtract
from encoders.hybrid.modelplex.conditions import radius

MOST_WAYS = 500
# Enough for a controller that computes in single precision.
_RELATIVE, _ABSOLUTE = Number(Fraction(1, 2**20)), Number(Fraction(1, 2**40))


class TooManyWays(Exception):
    """The monitor has more than `MOST_WAYS` cases."""


@dataclass(frozen=True)
class Way:
    """Where `guard` holds, the `values` are a decision. Both may mention `xpost` for each free x."""

    guard: Formula
    values: Mapping[str, Term]
    solved: frozenset[str] = frozenset()
    """Variables that an equation gives, where the model's controller chooses them."""

    @property
    def free(self) -> list[str]:
        return [name for name, value in self.values.items() if value == Name(post(name))]

    def at(self, symbols: Mapping[str, Term]) -> "Way":
        values = {name: replace(value, symbols) for name, value in self.values.items()}
        return Way(substitute(self.guard, symbols), values, self.solved)


def given(variable: str) -> str:
    """The symbol that is 1 if a proposal has the variable. If it is 0, `xpost` is x's present value."""
    return f"given({variable})"


def ways_of(monitor: Formula, state: Sequence[str], possible: Callable[[Formula], bool]) -> list[Way]:
    """Those that leave most free come first, since they change a proposal least."""
    posts = {post(name): name for name in state}
    start = {name: Name(symbol) for symbol, name in posts.items()}
    cases = (Way(case, start) for case in _cases([], list(conjuncts(monitor)), posts, possible))
    found = list(
        itertools.islice((w for case in cases for w in _solved(case, posts, possible)), MOST_WAYS + 1)
    )
    if len(found) > MOST_WAYS:
        raise TooManyWays
    return sorted(found, key=lambda way: -len(way.free))


def bounds_on(symbol: str, parts: Sequence[Formula]) -> Iterator[tuple[Term, int]]:
    """Where each comparison that is linear in the symbol is tight, with 1 for a least allowed value, -1 for
    a greatest, and 0 where that is not plain."""
    for part in parts:
        if isinstance(part, Compare) and symbol in names(part) and (root := _root(part, symbol)):
            slope = root[1].value if isinstance(root[1], Number) and gap_relation(part) == ">=" else 0
            yield root[0], (slope > 0) - (slope < 0)


def clipped(way: Way, readings: Collection[str]) -> Way:
    """With each free value held within its limits, as far as a double can hold those exactly.

    Uncertain `readings` stay as they are.
    """
    held: dict[str, Term] = {}
    symbols = {post(name) for name in way.free}
    for symbol in sorted(symbols.difference(readings)):
        for limit, side in bounds_on(symbol, conjuncts(way.guard)):
            if side and names_in(limit).isdisjoint(symbols) and _is_double(limit):
                held[symbol] = apply("max" if side > 0 else "min", held.get(symbol, Name(symbol)), limit)
    return way.at(held)


def derived_outputs(way: Way, ways: Sequence[Way]) -> set[str]:
    """What follows from the rest of a decision, such as a clock's reset, and a controller need not set."""
    symbols = set(map(post, way.values))
    return {
        name
        for name, value in way.values.items()
        if name not in way.free
        and name not in way.solved
        and (names_in(value) & symbols or all(other.values[name] == value for other in ways))
    }


def matches(way: Way, name: str, derived: bool, tolerance: Mapping[str, Fraction] | None) -> Formula:
    """That the proposal for a variable means the way's value. With no tolerance, rounding is allowed."""
    proposed, value = Name(post(name)), way.values[name]
    if value == proposed:
        return both()
    allowed = add(multiply(_RELATIVE, apply("abs", proposed)), _ABSOLUTE)
    if tolerance is not None:
        allowed = Number(tolerance.get(name, Fraction(0)))
    near = guarded(compare(apply("abs", subtract(proposed, value)), "<=", allowed))
    if name in way.solved:
        return either(compare(Name(given(name)), "="), near)
    return either(compare(proposed, "=", Name(name)), near) if derived else near


def robust(formula: Formula, errors: Mapping[str, Fraction], unmeasured: Collection[str]) -> Formula:
    """A condition on readings under which the formula holds of all true values within their errors."""

    def tightened(atom: Compare) -> Formula:
        if not names(atom).isdisjoint(unmeasured):
            return FALSE
        if names(atom).isdisjoint(errors):
            return atom
        distance, slack = gap(atom), radius(gap(atom), errors)
        if atom.relation == "=":
            return guarded(both(atom, compare(slack, "=")))
        if atom.relation == "!=":
            return guarded(compare(apply("abs", distance), ">", slack))
        return guarded(compare(distance, gap_relation(atom), slack))

    return map_atoms(formula, tightened)


def _cases(
    known: list[Formula], rest: list[Formula], posts: Collection[str], possible: Callable[[Formula], bool]
) -> Iterator[Formula]:
    """Only a disjunction that holds an equation about the decision is taken apart."""
    for k, part in enumerate(rest):
        if isinstance(part, Or) and any(a.relation == "=" and names(a) & set(posts) for a in atoms(part)):
            for case in part.parts:
                inner = list(case.parts) if isinstance(case, And) else [case]
                if possible(both(*known, *rest[:k], case)):
                    yield from _cases([*known, *rest[:k]], [*inner, *rest[k + 1 :]], posts, possible)
            return
    yield both(*known, *rest)


def _solved(way: Way, posts: Mapping[str, str], possible: Callable[[Formula], bool]) -> Iterator[Way]:
    parts = conjuncts(way.guard)
    equations = [p for p in parts if isinstance(p, Compare) and p.relation == "="]
    open_ = [(e, symbol) for e in equations for symbol in posts if symbol in names(e)]
    # `xpost = term` is how an assignment reads, and is solved for x.
    open_.sort(key=lambda pair: (pair[0].left != Name(pair[1]), pair[0].right != Name(pair[1])))
    for equation, symbol in open_:
        if solution := solved_for(equation, symbol):
            guard = both(*(p for p in parts if p is not equation), defined(equation.left, equation.right))
            chosen = {posts[symbol]} if Name(symbol) not in (equation.left, equation.right) else set()
            yield from _solved(Way(guard, way.values, way.solved | chosen).at(solution), posts, possible)
            return
    for equation in equations:
        roots = {s: root for e, s in open_ if e is equation and (root := _root(equation, s))}
        if not roots:
            continue
        rest = both(*(p for p in parts if p is not equation), defined(equation.left, equation.right))
        for symbol, (value, slope) in roots.items():
            if possible(guard := both(compare(slope, "!="), rest)):
                found = Way(guard, way.values, way.solved | {posts[symbol]})
                yield from _solved(found.at({symbol: value}), posts, possible)
        if possible(both(way.guard, *(negation(compare(slope, "!=")) for _, slope in roots.values()))):
            break
        return
    if way.guard != FALSE:
        yield Way(both(guarded(way.guard), defined(*way.values.values())), way.values, way.solved)


def _root(atom: Compare, symbol: str) -> tuple[Term, Term] | None:
    """Where the atom's gap is zero, and its slope, if it is linear in the symbol."""
    polynomial = expand_gap(atom)
    if polynomial.hidden([symbol]) or len(coefficients := polynomial.by_powers(symbol)) != 2:
        return None
    offset, slope = coefficients
    value = solved_for(atom, symbol).get(symbol) or divide((-offset).term(), slope.term())
    return value, slope.term()


def _is_double(term: Term) -> bool:
    return all(
        isinstance(part, Name)
        or (
            abs(part.value) < 2**53 and float(part.value) == part.value
            if isinstance(part, Number)
            else part.operator == "neg"
        )
        for part in subterms(term)
    )
