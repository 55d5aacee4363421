"""Terms and formulas as functions of NumPy numbers or arrays. What has no value is NaN."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np

from encoders.hybrid.logic.formulas import gap, gap_relation
from encoders.hybrid.logic.syntax import And, Compare, Formula, Name, Number, Quantified, Term

Point: TypeAlias = Mapping[str, Any]
Function: TypeAlias = Callable[[Point], Any]

SLACK = 1e-9
"""Sides that are nearer than this count as equal."""

_OPERATIONS: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "neg": operator.neg,
    "/": lambda top, bottom: top / bottom + 0 / bottom,
    "^": operator.pow,
    "pow": operator.pow,
    "abs": abs,
    "min": np.minimum,
    "max": np.maximum,
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
}


def as_float(value: Fraction) -> np.float64:
    return np.float64(value if abs(value) < 10**308 else np.inf if value > 0 else -np.inf)


@lru_cache(maxsize=4096)
def function_of(term: Term) -> Function:
    if isinstance(term, Name):
        return operator.itemgetter(term.name)
    if isinstance(term, Number):
        value = as_float(term.value)
        return lambda point: value
    operation, parts = _OPERATIONS[term.operator], list(map(function_of, term.arguments))
    match parts:
        case [only]:
            return only if term.operator in "+*" else lambda point: operation(only(point))
        case [left, right]:
            return lambda point: operation(left(point), right(point))
    return lambda point: reduce(operation, [part(point) for part in parts])


@lru_cache(maxsize=4096)
def margin_of(formula: Formula) -> Function:
    """Positive where the formula holds, and the more so the further inside. A quantifier always holds."""
    if isinstance(formula, Quantified):
        return lambda point: np.inf
    if isinstance(formula, Compare):
        distance, relation = function_of(gap(formula)), gap_relation(formula)
        signed: Function = distance if relation in (">", ">=") else lambda point: abs(distance(point))
        scale, slack = -1 if relation == "=" else 1, SLACK if relation in ("=", ">=") else -SLACK
        return lambda point: np.fmax(scale * signed(point) + slack, -np.inf)
    parts = list(map(margin_of, formula.parts))
    pick, empty = (np.minimum, np.inf) if isinstance(formula, And) else (np.maximum, -np.inf)
    return lambda point: reduce(pick, [part(point) for part in parts], empty)


def point_of(values: Mapping[str, Fraction]) -> Point:
    return {name: as_float(value) for name, value in values.items()}


def margin_at(formula: Formula, values: Mapping[str, Fraction]) -> float:
    with np.errstate(all="ignore"):
        return float(margin_of(formula)(point_of(values)))


def root_of(distance: Function, point: Point, name: str, steps: int = 12) -> Any:
    """Newton's method in one variable, from its value at the point. The result may be no root."""
    value = point[name]
    for _ in range(steps):
        here, step = distance({**point, name: value}), 1e-6 * (1 + abs(value))
        if not np.any(abs(here) > 1e-13):
            break
        change = here * step / (distance({**point, name: value + step}) - here)
        value = value - np.where(np.isfinite(change), change, 0)[()]
    return value


def shortened(value: Any, digits: int = 3) -> Any:
    """Rounded, so that a counterexample is easy to read."""
    unit = 10.0 ** (digits - 1 - np.floor(np.log10(np.maximum(abs(value), 1e-9))))
    return np.round(value * unit) / unit


def rational(value: float) -> Fraction:
    """The simple fraction or the short decimal that a float stands for."""
    simple = Fraction(value).limit_denominator(1000)
    return simple if abs(simple - value) <= 1e-11 * max(abs(value), 0.1) else Fraction(f"{value:.12g}")
