"""The types of SMV values, each with the values that an expression of it can take."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

Value: TypeAlias = bool | int | Fraction | str
"""A word's value is the number that it stands for; a symbolic constant's is its name."""

MAX_BITS = 4096
"""Of a word, and of an integer computed from constants and ranges."""
_LISTED = 12


class Refusal(Exception):
    """An expression that breaks a rule of the language. Whoever knows its position reports it."""


class Listed(tuple[int | str, ...]):
    """Values in their order of declaration. There may be thousands, so each is found by its hash."""

    @cached_property
    def positions(self) -> Mapping[Any, int]:
        return {value: position for position, value in enumerate(self)}


class Type(NamedTuple):
    kind: Literal["boolean", "integer", "real", "enum", "word"]
    low: int = 0
    high: int = 0
    """With `low`, what an integer or a word lies between."""
    values: Listed = Listed()
    """Those of an enum, and of an integer variable that was declared with gaps."""
    unbounded: bool = False
    """Of a real, and of an integer that `low` and `high` do not bound."""

    @property
    def width(self) -> int:
        """The bits that a finite type needs."""
        return max(1, (len(self.values) - 1 if self.values else self.high - self.low).bit_length())

    @property
    def signed(self) -> bool:
        return self.low < 0

    def domain(self) -> Sequence[Value]:
        """The values of a finite type."""
        return (False, True) if self.kind == "boolean" else self.values or range(self.low, self.high + 1)

    def first(self) -> Value:
        """Some value of the type."""
        return Fraction(0) if self.kind == "real" else self.domain()[0]

    def holds(self, value: Value) -> bool:
        if self.values:
            return value in self.values.positions
        return not isinstance(value, str) and (self.unbounded or self.low <= value <= self.high)

    def wrap(self, number: int) -> int:
        """The word that has the low bits of `number`."""
        return (number - self.low) % (self.high - self.low + 1) + self.low

    def name(self) -> str:
        if self.kind == "word":
            return f"{'signed' if self.signed else 'unsigned'} word[{self.width}]"
        return self.kind

    def __str__(self) -> str:
        if self.values:
            more = ", ..." if len(self.values) > _LISTED else ""
            return f"{{{', '.join(map(str, self.values[:_LISTED]))}{more}}}"
        return f"{self.low}..{self.high}" if self.kind == "integer" and not self.unbounded else self.name()


BOOLEAN = Type("boolean", 0, 1)
INTEGER = Type("integer", unbounded=True)
REAL = Type("real", unbounded=True)


def interval(low: int, high: int) -> Type:
    if max(-low, high).bit_length() > MAX_BITS:
        raise Refusal(f"this number can need more than the limit of {MAX_BITS} bits")
    return Type("integer", low, high)


def word(width: int, signed: bool = False) -> Type:
    if not 1 <= width <= MAX_BITS:
        raise Refusal(f"a word has 1 to {MAX_BITS} bits, not {width}")
    low = -(1 << width - 1) if signed else 0
    return Type("word", low, low + (1 << width) - 1)


def enumeration(values: Sequence[int | str]) -> Type:
    values = tuple(dict.fromkeys(values))
    numbers = sorted(value for value in values if isinstance(value, int))
    if len(numbers) < len(values):
        return Type("enum", values=Listed(values))
    has_gaps = numbers[-1] - numbers[0] >= len(numbers)
    return Type("integer", numbers[0], numbers[-1], Listed(numbers if has_gaps else ()))


def comparable(a: Type, b: Type) -> bool:
    kinds = {a.kind, b.kind}
    if kinds == {"word"}:
        return a == b
    return len(kinds) == 1 or kinds == {"integer", "real"} or kinds == {"integer", "enum"}


def join(*types: Type) -> Type:
    """The least type that has the values of these comparable types."""
    if all(each == types[0] for each in types):
        return types[0]
    kinds = {each.kind for each in types}
    if "real" in kinds:
        return REAL
    if kinds != {"integer"}:
        tables = {id(each.values or each): _listed(each) for each in types}
        return Type("enum", values=Listed(dict.fromkeys(chain.from_iterable(tables.values()))))
    if any(each.unbounded for each in types):
        return INTEGER
    return interval(min(each.low for each in types), max(each.high for each in types))


def _listed(of: Type) -> Sequence[int | str]:
    if not of.values and (of.unbounded or of.high - of.low > 2**16):
        raise Refusal("symbolic constants cannot be mixed with so wide a range of integers")
    return of.values or range(of.low, of.high + 1)


def show(value: Value) -> str:
    return str(value).upper() if isinstance(value, bool) else str(value)
