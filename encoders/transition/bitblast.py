"""pySMT's Boolean and bit-vector operators as circuits, with SMT-LIB's meaning.

A bit is a BDD, a gate of a SAT problem, or whatever else has the methods of `Bit`. A word is a list of bits,
the least significant first; a Boolean is a word of one bit, and an array is its cells one after another.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

from pysmt import operators as ops

from encoders.transition.structure import MAX_REGISTER_BITS
from encoders.transition.system import Term


class Bit(Protocol):
    def __invert__(self) -> Self: ...
    def __and__(self, other: Self, /) -> Self: ...
    def __or__(self, other: Self, /) -> Self: ...
    def __xor__(self, other: Self, /) -> Self: ...
    def equiv(self, other: Self, /) -> Self: ...
    def imp(self, other: Self, /) -> Self: ...
    def ite(self, then: Self, otherwise: Self, /) -> Self: ...
    def satisfiable(self) -> bool:
        """False only if the bit is certainly never true."""


B = TypeVar("B", bound=Bit)


class NoCircuit(Exception):
    """The term computes with integers or reals, even if its variables are all finite."""


def fold(combine: Callable[[B, B], B], operands: Sequence[B]) -> B:
    """Combine neighbours in rounds; one by one would be quadratic in a long list."""
    while len(operands) > 1:
        odd = operands[-1:] if len(operands) % 2 else ()
        operands = [*map(combine, operands[::2], operands[1::2]), *odd]
    return operands[0]


class Circuits(Generic[B]):
    def __init__(self, true: B) -> None:
        self._true, self._false = true, ~true

    def apply(self, term: Term, args: list[list[B]]) -> list[B]:
        """The value of a term that is no symbol, given the values of its arguments."""
        kind = term.node_type()
        if kind in _OPERATORS:
            result: list[B] = _OPERATORS[kind](*args)
            return result
        match kind:
            case ops.BOOL_CONSTANT:
                return [self._true if term.constant_value() else self._false]
            case ops.BV_CONSTANT:
                value = term.constant_value()
                return [self._true if value >> bit & 1 else self._false for bit in range(term.bv_width())]
            case ops.BV_EXTRACT:
                return args[0][term.bv_extract_start() : term.bv_extract_end() + 1]
            case ops.BV_ZEXT:
                return args[0] + [self._false] * term.bv_extend_step()
            case ops.BV_SEXT:
                return args[0] + args[0][-1:] * int(term.bv_extend_step())
            case ops.BV_ROL | ops.BV_ROR:
                cut = term.bv_rotation_step() * (1 if kind == ops.BV_ROR else -1) % len(args[0])
                return args[0][cut:] + args[0][:cut]
            case ops.ARRAY_VALUE if len(args) == 1:
                if len(args[0]) << min(index := term.array_value_index_type().width, 64) <= MAX_REGISTER_BITS:
                    return args[0] * (1 << int(index))
        raise NoCircuit(ops.op_to_str(kind))


def _zero(word: list[B]) -> B:
    return word[0] ^ word[0]


def _choose(condition: B, then: list[B], otherwise: list[B]) -> list[B]:
    return list(map(condition.ite, then, otherwise))


def _invert(word: list[B]) -> list[B]:
    return [~bit for bit in word]


def _equal(left: list[B], right: list[B]) -> list[B]:
    result = left[0].equiv(right[0])
    for a, b in zip(left[1:], right[1:], strict=True):
        result &= a.equiv(b)
    return [result]


def _less(left: list[B], right: list[B]) -> list[B]:
    result = _zero(left)
    for a, b in zip(left, right, strict=True):
        result = (a ^ b).ite(b, result)
    return [result]


def _biased(word: list[B]) -> list[B]:
    """Signed words compare as unsigned ones once their sign bits are flipped."""
    return [*word[:-1], ~word[-1]]


def _add(left: list[B], right: list[B]) -> list[B]:
    total, carry = [], _zero(left)
    for a, b in zip(left, right, strict=True):
        differ = a ^ b
        total.append(differ ^ carry)
        carry = differ.ite(carry, a)
    return total


def _subtract(left: list[B], right: list[B]) -> list[B]:
    return _invert(_add(_invert(left), right))


def _negate(word: list[B]) -> list[B]:
    return _subtract([_zero(word)] * len(word), word)


def _multiply(left: list[B], right: list[B]) -> list[B]:
    total = [_zero(left)] * len(left)
    for shift, bit in enumerate(right):
        if bit.satisfiable():
            total[shift:] = _add(total[shift:], [bit & other for other in left[: len(left) - shift]])
    return total


def _divide(left: list[B], right: list[B]) -> tuple[list[B], list[B]]:
    """Restoring division. By zero it gives all ones and leaves the dividend, as SMT-LIB asks."""
    quotient, remainder = [], [_zero(left)] * len(left)
    for bit in reversed(left):
        # After k steps the remainder is below 2^k, so the shift loses nothing.
        remainder = [bit, *remainder[:-1]]
        fits = ~_less(remainder, right)[0]
        remainder = _choose(fits, _subtract(remainder, right), remainder)
        quotient.append(fits)
    return quotient[::-1], remainder


def _negate_if(condition: B, word: list[B]) -> list[B]:
    return _choose(condition, _negate(word), word)


def _divide_signed(left: list[B], right: list[B]) -> tuple[list[B], list[B]]:
    quotient, remainder = _divide(_negate_if(left[-1], left), _negate_if(right[-1], right))
    return _negate_if(left[-1] ^ right[-1], quotient), _negate_if(left[-1], remainder)


def _shift_right(word: list[B], amount: list[B], fill: B) -> list[B]:
    for power, bit in enumerate(amount):
        distance = min(1 << power, len(word))
        word = _choose(bit, word[distance:] + [fill] * distance, word)
    return word


def _select(cells: list[B], index: list[B]) -> list[B]:
    for bit in reversed(index):
        half = len(cells) // 2
        cells = _choose(bit, cells[half:], cells[:half])
    return cells


def _store(cells: list[B], index: list[B], word: list[B]) -> list[B]:
    hits = [~_zero(index)]
    for bit in index:
        hits = [*(hit & ~bit for hit in hits), *(hit & bit for hit in hits)]
    return [hits[place // len(word)].ite(word[place % len(word)], old) for place, old in enumerate(cells)]


_OPERATORS: dict[int, Any] = {
    ops.AND: lambda *args: [fold(operator.and_, [arg[0] for arg in args])],
    ops.OR: lambda *args: [fold(operator.or_, [arg[0] for arg in args])],
    ops.NOT: _invert,
    ops.IMPLIES: lambda a, b: [a[0].imp(b[0])],
    ops.IFF: _equal,
    ops.EQUALS: _equal,
    ops.ITE: lambda condition, a, b: _choose(condition[0], a, b),
    ops.ARRAY_SELECT: _select,
    ops.ARRAY_STORE: _store,
    ops.BV_COMP: _equal,
    ops.BV_NOT: _invert,
    ops.BV_AND: lambda a, b: list(map(operator.and_, a, b)),
    ops.BV_OR: lambda a, b: list(map(operator.or_, a, b)),
    ops.BV_XOR: lambda a, b: list(map(operator.xor, a, b)),
    ops.BV_CONCAT: lambda high, low: low + high,
    ops.BV_ULT: _less,
    ops.BV_ULE: lambda a, b: _invert(_less(b, a)),
    ops.BV_SLT: lambda a, b: _less(_biased(a), _biased(b)),
    ops.BV_SLE: lambda a, b: _invert(_less(_biased(b), _biased(a))),
    ops.BV_NEG: _negate,
    ops.BV_ADD: _add,
    ops.BV_SUB: _subtract,
    ops.BV_MUL: _multiply,
    ops.BV_UDIV: lambda a, b: _divide(a, b)[0],
    ops.BV_UREM: lambda a, b: _divide(a, b)[1],
    ops.BV_SDIV: lambda a, b: _divide_signed(a, b)[0],
    ops.BV_SREM: lambda a, b: _divide_signed(a, b)[1],
    ops.BV_LSHL: lambda a, b: _shift_right(a[::-1], b, _zero(a))[::-1],
    ops.BV_LSHR: lambda a, b: _shift_right(a, b, _zero(a)),
    ops.BV_ASHR: lambda a, b: _shift_right(a, b, a[-1]),
}
