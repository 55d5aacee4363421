"""Building, taking apart and evaluating formulas in negation normal form."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from encoders.hybrid.logic.syntax import FALSE, TRUE, ZERO, And, Compare, Formula, Number, Or, Relation, Term
from encoders.hybrid.logic.terms import divisors, names_in, replace, subtract, value_of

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
        elif isinstance(part, Compare) or part.parts:
            flat[part] = None
        else:
            return part
    return next(iter(flat)) if len(flat) == 1 else kind(tuple(flat))


def negation(formula: Formula) -> Formula:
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
    if isinstance(formula, Compare):
        yield formula
    else:
        for part in formula.parts:
            yield from atoms(part)


def map_atoms(formula: Formula, change: Callable[[Compare], Formula]) -> Formula:
    if isinstance(formula, Compare):
        return change(formula)
    return joined(type(formula), (map_atoms(part, change) for part in formula.parts))


def substitute(formula: Formula, values: Mapping[str, Term]) -> Formula:
    return map_atoms(
        formula, lambda atom: compare(replace(atom.left, values), atom.relation, replace(atom.right, values))
    )


def names(*formulas: Formula) -> set[str]:
    sides = (side for formula in formulas for atom in atoms(formula) for side in (atom.left, atom.right))
    return set().union(*map(names_in, sides))


def gap(atom: Compare) -> Term:
    """The difference of its sides, turned so that an inequality asks for a positive one."""
    if atom.relation in ("<", "<="):
        return subtract(atom.right, atom.left)
    return subtract(atom.left, atom.right)


def gap_relation(atom: Compare) -> Relation:
    """How `gap(atom)` must compare with zero."""
    return MIRRORED[atom.relation] if atom.relation in ("<", "<=") else atom.relation


def defined(*terms: Term) -> Formula:
    return both(*(compare(divisor, "!=") for term in terms for divisor in divisors(term)))


def guarded(formula: Formula) -> Formula:
    """The formula as `holds` reads it, for a reader that gives x/0 some value."""
    return map_atoms(formula, lambda atom: both(defined(atom.left, atom.right), atom))


def holds(formula: Formula, values: Mapping[str, Fraction]) -> bool:
    """Exact. A comparison that divides by zero is false, and so is its negation."""
    if isinstance(formula, Compare):
        try:
            left, right = value_of(formula.left, values), value_of(formula.right, values)
        except ZeroDivisionError:
            return False
        return bool(RELATIONS[formula.relation](left, right))
    return (all if isinstance(formula, And) else any)(holds(part, values) for part in formula.parts)
