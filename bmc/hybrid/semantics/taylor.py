"""Taylor coefficients of terms along the solution of an ODE, by automatic differentiation."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TypeAlias

from encoders.hybrid.logic.intervals import Real, State, enclose, operate, product, signs
from encoders.hybrid.logic.syntax import Apply, Name, Term
from encoders.hybrid.logic.terms import Inexact, exponent_of, names_in, power

Series: TypeAlias = list[Real]
"""The k-th derivative divided by k!, from k = 0."""

_ZERO = Fraction(0)


class Taylor:
    def __init__(self, rates: Sequence[tuple[str, Term]], watched: Iterable[Term]) -> None:
        """The variables come first in what `expanded` returns, and then the watched terms."""
        self._moving = [name for name, _ in rates]
        self._places: dict[Term, int] = {Name(name): k for k, name in enumerate(self._moving)}
        self._constants: list[tuple[int, Term]] = []
        self._operations: list[tuple[int, Apply, list[int]]] = []
        self._rates = [self._place(rate) for _, rate in rates]
        self._wanted = [*range(len(rates)), *map(self._place, watched)]

    def expanded(self, state: State, order: int) -> list[Series]:
        """They hold of every state in the enclosures. Raises `Inexact` where a derivative may not exist."""
        table: list[Series] = [[] for _ in self._places]
        for place, term in self._constants:
            table[place] += [enclose(term, state), *[_ZERO] * order]
        for k in range(order + 1):
            for place, (name, rate) in enumerate(zip(self._moving, self._rates, strict=True)):
                table[place].append(product(table[rate][k - 1], Fraction(1, k)) if k else state[name])
            for place, term, arguments in self._operations:
                first, *rest = (table[argument] for argument in arguments)
                if k:
                    table[place].append(self._next(term, table, table[place], first, rest, k))
                else:
                    table[place].append(operate(term.operator, first[0], *(other[0] for other in rest)))
        return [table[place] for place in self._wanted]

    def _place(self, term: Term) -> int:
        if term in self._places:
            return self._places[term]
        if not isinstance(term, Apply) or names_in(term).isdisjoint(self._moving):
            self._constants.append((len(self._places), term))
            return self._places.setdefault(term, len(self._places))
        step, (first, *rest) = term, term.arguments
        if term.operator == "^":
            half = (exponent := exponent_of(rest[0])) // 2
            step = Apply("*", (power(first, half), power(first, exponent - half)))
        elif term.operator == "*" and len(rest) > 1:
            step = Apply("*", (first, Apply("*", tuple(rest))))
        arguments = list(map(self._place, step.arguments))
        self._operations.append((place := len(self._places), step, arguments))
        self._places[term] = place
        if term.operator in ("sin", "cos"):
            self._place(_partner(term))
        return place

    def _next(
        self, term: Apply, table: list[Series], own: Series, u: Series, rest: list[Series], k: int
    ) -> Real:
        """The usual recurrences, each from the differential equation of its function."""
        later = range(1, k + 1)
        match term.operator:
            case "+" | "neg":
                return operate(term.operator, u[k], *(other[k] for other in rest))
            case "*":
                return _dot(u[: k + 1], rest[0][k::-1])
            case "/":
                return operate("/", u[k] - _dot(rest[0][1 : k + 1], own[::-1]), rest[0][0])
            case "exp" | "sin" | "cos":
                outer = own if term.operator == "exp" else table[self._places[_partner(term)]]
                scale = -k if term.operator == "cos" else k
                return _dot([product(u[j], Fraction(j, scale)) for j in later], outer[k - 1 :: -1])
            case "pow" if not any(rest[0][1:]) and 0 not in signs(u[0]):
                weighted = [product(u[j], (rest[0][0] * j + (j - k)) / k) for j in later]
                return operate("/", _dot(weighted, own[::-1]), u[0])
            case "abs" | "min" | "max":
                other = rest[0] if rest else [-u[0], *[_ZERO] * (k - 1), -u[k]]
                if 0 not in (lead := signs(u[0] - other[0])):
                    return u[k] if (1 in lead) != (term.operator == "min") else other[k]
        raise Inexact(f"{term.operator} may have no derivative along an ODE")


def _partner(term: Apply) -> Apply:
    return Apply("cos" if term.operator == "sin" else "sin", term.arguments)


def _dot(left: Sequence[Real], right: Sequence[Real]) -> Real:
    first, *rest = [a * b for a, b in zip(left, right, strict=True) if a and b] or [_ZERO]
    return sum(rest, first)


def value_at(series: Sequence[Real], time: Real) -> Real:
    value: Real = _ZERO
    for coefficient in reversed(series):
        value = product(value, time) + coefficient
    return value
