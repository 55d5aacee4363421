"""Building, taking apart and evaluating formulas in negation normal form."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from encoders.hybrid.logic.syntax import (
    FALSE,
    TRUE,
    ZERO,
    And,
    Compare,
    Formula,
    Name,
    Number,
    Or,
    Quantified,
    Relation,
    Term,
)
from encoders.hybrid.logic.terms import (
    ANALYTIC,
    Inexact,
    applications,
    divisors,
    names_in,
    replace,
    subtract,
    value_of,
)

RELATIONS: Mapping[Relation, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED: Mapping[Relation, Relation] = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE: Mapping[Relation, Relation] = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def compare(left: Term, relation: Relation, right: Term = ZERO) -> Formula:
    if isinstance(left, Number) and isinstance(right, Number):
        return TRUE if RELATIONS[relation](left.value, right.value) else FALSE
    return Compare(left, relation, right)


def both(*parts: Formula) -> Formula:
    return joined(And, parts)


def either(*parts: Formula) -> Formula:
    return joined(Or, parts)


def joined(kind: type[And] | type[Or], parts: Iterable[Formula]) -> Formula:
    flat: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, kind):
            flat.update(dict.fromkeys(part.parts))
        elif isinstance(part, Compare | Quantified) or part.parts:
            flat[part] = None
        else:
            return part
    return next(iter(flat)) if len(flat) == 1 else kind(tuple(flat))


def quantified(every: bool, variable: str, body: Formula) -> Formula:
    """The variable is renamed by the depth of its quantifiers, as in `x$1`, which nothing free is."""
    if variable not in names(body):
        return body
    if isinstance(body, And if every else Or):
        return joined(type(body), (quantified(every, variable, part) for part in body.parts))
    bound = f"{stem(variable)}${height(body) + 1}"
    return Quantified(every, bound, substitute(body, {variable: Name(bound)}))


def instance(formula: Quantified, value: Term) -> Formula:
    return substitute(formula.body, {formula.variable: value})


def stem(symbol: str) -> str:
    """The variable that a bound or a fresh symbol was named after."""
    return symbol.partition("#")[0].partition("$")[0]


def height(formula: Formula) -> int:
    """How deeply its quantifiers are nested."""
    if isinstance(formula, Quantified):
        return max(height(formula.body) + 1, int(formula.variable.rpartition("$")[2]))
    return 0 if isinstance(formula, Compare) else max(map(height, formula.parts), default=0)


def is_algebraic(formula: Formula) -> bool:
    """Whether it has no quantifier, and no function but `abs`, `min` and `max`."""
    sides = (side for atom in atoms(formula) for side in (atom.left, atom.right))
    return not height(formula) and not any(applications(side, ANALYTIC) for side in sides)


def negation(formula: Formula) -> Formula:
    if isinstance(formula, Quantified):
        return Quantified(not formula.every, formula.variable, negation(formula.body))
    if isinstance(formula, Compare):
        return Compare(formula.left, _OPPOSITE[formula.relation], formula.right)
    parts = tuple(map(negation, formula.parts))
    return Or(parts) if isinstance(formula, And) else And(parts)


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return either(negation(premise), conclusion)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, And) else (formula,)


def disjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Or) else (formula,)


def atoms(formula: Formula) -> Iterator[Compare]:
    """Those outside its quantifiers."""
    if isinstance(formula, Compare):
        yield formula
    elif not isinstance(formula, Quantified):
        for part in formula.parts:
            yield from atoms(part)


def map_atoms(formula: Formula, change: Callable[[Compare], Formula], *, same: bool = False) -> Formula:
    """With `same`, the result is still shown as the user wrote the formula."""
    if isinstance(formula, Compare):
        return change(formula)
    found: Formula
    if isinstance(formula, Quantified):
        body = map_atoms(formula.body, change)
        found = body if body in (TRUE, FALSE) else Quantified(formula.every, formula.variable, body)
    else:
        found = joined(type(formula), (map_atoms(part, change, same=same) for part in formula.parts))
    return dataclasses.replace(found, text=formula.text) if same and formula.text else found


def substitute(formula: Formula, values: Mapping[str, Term]) -> Formula:
    return map_atoms(
        formula, lambda atom: compare(replace(atom.left, values), atom.relation, replace(atom.right, values))
    )


def names(*formulas: Formula) -> set[str]:
    """Those that are free."""
    found: set[str] = set()
    for formula in formulas:
        if isinstance(formula, Compare):
            found |= names_in(formula.left) | names_in(formula.right)
        elif isinstance(formula, Quantified):
            found |= names(formula.body) - {formula.variable}
        else:
            found |= names(*formula.parts)
    return found


def gap(atom: Compare) -> Term:
    """The difference of its sides, turned so that an inequality asks for a positive one."""
    if atom.relation in ("<", "<="):
        return subtract(atom.right, atom.left)
    return subtract(atom.left, atom.right)


def gap_relation(atom: Compare) -> Relation:
    """How `gap(atom)` must compare with zero."""
    return MIRRORED[atom.relation] if atom.relation in ("<", "<=") else atom.relation


def defined(*terms: Term) -> Formula:
    """That no divisor is zero, no root is of a negative number, and any other power has a positive base."""
    powers = (power.arguments for term in terms for power in applications(term, ["pow"]))
    return both(
        *(compare(divisor, "!=") for term in terms for divisor in divisors(term)),
        *(compare(base, ">=" if isinstance(e, Number) and e.value > 0 else ">") for base, e in powers),
    )


def guarded(formula: Formula) -> Formula:
    """The formula as `holds` reads it, for a reader that gives x/0 some value."""
    return map_atoms(formula, lambda atom: both(defined(atom.left, atom.right), atom), same=True)


def lenient(formula: Formula) -> Formula:
    """What may be assumed of a formula in a proof: a comparison that divides by zero says nothing."""
    return map_atoms(formula, lambda atom: implies(defined(atom.left, atom.right), atom))


def holds(formula: Formula, values: Mapping[str, Fraction]) -> bool:
    """Exact. A comparison that divides by zero is false, and so is its negation. May raise `Inexact`."""
    if isinstance(formula, Quantified):
        raise Inexact("a quantifier cannot be evaluated")
    if isinstance(formula, Compare):
        try:
            left, right = value_of(formula.left, values), value_of(formula.right, values)
        except ZeroDivisionError:
            return False
        return bool(RELATIONS[formula.relation](left, right))
    return (all if isinstance(formula, And) else any)(holds(part, values) for part in formula.parts)
