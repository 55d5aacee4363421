"""What each strict operator computes, in exact arithmetic. Folding and the evaluator share it."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from encoders.smv.types import Type, Value


def _divide(a: int, b: int) -> int:
    """Integers divide towards zero, as in C."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATORS: Mapping[str, Callable[..., Any]] = {
    "not": lambda a: not a,
    "equal": lambda a, b: a == b,
    "less": lambda a, b: a < b,
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": _divide,
    "remainder": lambda a, b: a - b * _divide(a, b),
    "complement": lambda a: ~a,
    "bit and": lambda a, b: a & b,
    "bit or": lambda a, b: a | b,
    "bit xor": lambda a, b: a ^ b,
    "shift left": lambda a, b: a << b,
    "shift right": lambda a, b: a >> b,
    "convert": lambda a: a,
}


def compute(op: str, operands: list[Any], result: Type, detail: Any) -> Value:
    """`detail` is the lowest bit that `extract` keeps, or the width of the right operand of `concat`."""
    value: Any
    if op == "divide" and result.kind == "real":
        value = Fraction(operands[0]) / operands[1]
    elif op == "extract":
        value = operands[0] >> detail
    elif op == "concat":
        value = (operands[0] << detail) + operands[1] % (1 << detail)
    else:
        value = _OPERATORS[op](*operands)
    if result.kind == "word":
        return result.wrap(value)
    return Fraction(value) if result.kind == "real" else value
