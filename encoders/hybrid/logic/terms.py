"""Building and evaluating terms. The builders fold numbers, and otherwise keep the user's shape."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction

from encoders.hybrid.logic.syntax import ONE, ZERO, Apply, Name, Number, Operator, Term

PIECEWISE = ("abs", "min", "max")
ANALYTIC = ("pow", "sin", "cos", "exp")


class Inexact(Exception):
    """Rational arithmetic cannot give this value, or decide this formula."""


def number(value: Fraction | int) -> Number:
    return Number(Fraction(value))


def add(*terms: Term) -> Term:
    summands: list[Term] = []
    total, place = Fraction(0), 0
    for term in _flattened("+", terms):
        if isinstance(term, Number):
            total, place = total + term.value, len(summands)
        else:
            summands.append(term)
    if total or not summands:
        summands.insert(place, Number(total))
    return summands[0] if len(summands) == 1 else Apply("+", tuple(summands))


def negative(term: Term) -> Term:
    match term:
        case Number(value):
            return Number(-value)
        case Apply("neg", (inner,)):
            return inner
    return Apply("neg", (term,))


def subtract(left: Term, right: Term) -> Term:
    return add(left, negative(right))


def multiply(*terms: Term) -> Term:
    factors: list[Term] = []
    scale = Fraction(1)
    for term in _flattened("*", terms):
        match term:
            case Number(value):
                scale *= value
            case Apply("neg", (inner,)):
                scale = -scale
                factors.append(inner)
            case _:
                factors.append(term)
    if not scale or not factors:
        return Number(scale)
    if abs(scale) != 1:
        factors.insert(0, Number(abs(scale)))
    product = factors[0] if len(factors) == 1 else Apply("*", tuple(factors))
    return product if scale > 0 else negative(product)


def divide(left: Term, right: Term) -> Term:
    if isinstance(left, Number) and isinstance(right, Number) and right.value:
        return Number(left.value / right.value)
    return left if right == ONE else Apply("/", (left, right))


def power(base: Term, exponent: int) -> Term:
    if exponent < 0:
        return divide(ONE, power(base, -exponent))
    if isinstance(base, Number):
        return Number(base.value**exponent)
    return ONE if exponent == 0 else base if exponent == 1 else Apply("^", (base, number(exponent)))


def real_power(base: Term, exponent: Term) -> Term:
    """x^(3/2) is the cube of a root."""
    if not isinstance(exponent, Number):
        return Apply("pow", (base, exponent))
    top, bottom = exponent.value.as_integer_ratio()
    return power(base if bottom == 1 else apply("pow", base, Number(Fraction(1, bottom))), top)


def exponent_of(term: Term) -> int:
    assert isinstance(term, Number)
    return int(term.value)


def apply(operator: Operator, *arguments: Term) -> Term:
    match operator:
        case "+":
            return add(*arguments)
        case "neg":
            return negative(*arguments)
        case "*":
            return multiply(*arguments)
        case "/":
            return divide(*arguments)
        case "^":
            return power(arguments[0], exponent_of(arguments[1]))
    term = Apply(operator, arguments)
    if all(isinstance(part, Number) for part in arguments):
        with contextlib.suppress(Inexact, ZeroDivisionError):
            return Number(value_of(term, {}))
    return term


def replace(term: Term, values: Mapping[str, Term]) -> Term:
    """Simultaneous substitution."""
    if isinstance(term, Apply):
        arguments = [replace(argument, values) for argument in term.arguments]
        if any(new is not before for new, before in zip(arguments, term.arguments, strict=True)):
            return apply(term.operator, *arguments)
    return values.get(term.name, term) if isinstance(term, Name) else term


def value_of(term: Term, values: Mapping[str, Fraction]) -> Fraction:
    """Exact. Raises `Inexact`, and `ZeroDivisionError` for a term that has no value."""
    if isinstance(term, Name):
        return values[term.name]
    if isinstance(term, Number):
        return term.value
    first, *rest = (value_of(argument, values) for argument in term.arguments)
    match term.operator:
        case "+":
            return sum(rest, first)
        case "neg":
            return -first
        case "*":
            return math.prod(rest, start=first)
        case "/":
            return first / rest[0]
        case "^":
            return first ** int(rest[0])
        case "abs":
            return abs(first)
        case "min":
            return min(first, *rest)
        case "max":
            return max(first, *rest)
        case "pow":
            return _rational_power(first, rest[0])
    if first:
        raise Inexact(f"{term.operator}({first}) is irrational")
    return Fraction(term.operator != "sin")


def _rational_power(base: Fraction, exponent: Fraction) -> Fraction:
    if base < 0 or (not base and exponent <= 0):
        raise ZeroDivisionError
    top, bottom = exponent.as_integer_ratio()
    if max(abs(top), bottom) <= 64:
        root = Fraction(*(_whole_root(part, bottom) for part in base.as_integer_ratio()))
        if root**bottom == base:
            return root**top
    raise Inexact(f"({base})^({exponent}) is irrational")


def _whole_root(value: int, degree: int) -> int:
    """Rounded down, by Newton's method."""
    root = 1 << -(-value.bit_length() // degree)
    while root**degree > value:
        root = ((degree - 1) * root + value // int(root ** (degree - 1))) // degree
    return root


def subterms(term: Term) -> Iterator[Term]:
    stack = [term]
    while stack:
        yield (term := stack.pop())
        if isinstance(term, Apply):
            stack.extend(reversed(term.arguments))


def names_in(term: Term) -> set[str]:
    return {part.name for part in subterms(term) if isinstance(part, Name)}


def applications(term: Term, operators: Collection[str]) -> list[Apply]:
    return [part for part in subterms(term) if isinstance(part, Apply) and part.operator in operators]


def divisors(term: Term) -> list[Term]:
    """Those that could be zero."""
    found = (part.arguments[1] for part in applications(term, ["/"]))
    return [divisor for divisor in found if divisor == ZERO or not isinstance(divisor, Number)]


def _flattened(operator: Operator, terms: tuple[Term, ...]) -> Iterator[Term]:
    for term in terms:
        yield from term.arguments if isinstance(term, Apply) and term.operator == operator else (term,)
