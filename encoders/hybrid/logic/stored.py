"""Formulas as JSON data: a name or a number is a string, and anything else a list led by its operator."""

import re
from fractions import Fraction
from typing import Any, get_args

from encoders.hybrid.logic.formulas import RELATIONS, height, names
from encoders.hybrid.logic.syntax import (
    And,
    Apply,
    Compare,
    Formula,
    Name,
    Number,
    Operator,
    Or,
    Quantified,
    Term,
)

_NAME = re.compile(r"[A-Za-z]\w*([#$]\d+)?|old\(\w+\)", re.ASCII)
_NUMBER = re.compile(r"-?\d+(/\d+)?", re.ASCII)
_ARGUMENTS = {"/": 2, "^": 2, "min": 2, "max": 2, "pow": 2}
_MOST_EXPONENT = 4096


def stored(node: Formula | Term) -> Any:
    match node:
        case Name(name):
            return name
        case Number(value):
            return str(value)
        case Apply(operator, arguments):
            return [operator, *map(stored, arguments)]
        case Compare(left, relation, right):
            return [relation, stored(left), stored(right)]
        case Quantified(every, variable, body):
            return ["forall" if every else "exists", variable, stored(body)]
    return ["and" if isinstance(node, And) else "or", *map(stored, node.parts)]


def restored(data: Any) -> Formula:
    """The data is not trusted. Raises `ValueError` unless it is a formula."""
    formula = _formula(data)
    if any("$" in name for name in names(formula)):
        raise ValueError("a bound variable is outside its quantifier")
    return formula


def _formula(data: Any) -> Formula:
    match data:
        case ["and" | "or" as connective, *parts]:
            return (And if connective == "and" else Or)(tuple(map(_formula, parts)))
        case ["forall" | "exists" as quantifier, str(variable), inner] if _NAME.fullmatch(variable):
            if int(variable.partition("$")[2]) > height(body := _formula(inner)):
                return Quantified(quantifier == "forall", variable, body)
        case [relation, left, right] if relation in tuple(RELATIONS):
            return Compare(restored_term(left), relation, restored_term(right))
    raise ValueError(f"{str(data)[:60]} is not a formula")


def restored_term(data: Any) -> Term:
    match data:
        case str() if _NAME.fullmatch(data):
            return Name(data)
        case str() if _NUMBER.fullmatch(data):
            return Number(Fraction(data))
        case [operator, *parts] if operator in get_args(Operator) and parts:
            fits = operator in ("+", "*") or len(parts) == _ARGUMENTS.get(operator, 1)
            if fits and (operator != "^" or 1 < int(parts[1]) <= _MOST_EXPONENT):
                return Apply(operator, tuple(map(restored_term, parts)))
    raise ValueError(f"{str(data)[:60]} is not a term")


def restored_number(data: Any) -> Fraction:
    if not isinstance(term := restored_term(data), Number):
        raise ValueError(f"{str(data)[:60]} is not a number")
    return term.value
