"""What a design computes, in integers. The operators mean what SMT-LIB's do, division by zero included."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from encoders.hardware.design import Design, Node, Sort
from encoders.transition.system import Memory

Content: TypeAlias = int | Memory
Values: TypeAlias = list[Any]
"""The content of each reference at one step. Negative references count from the end."""


def run(design: Design, choices: Iterable[Mapping[int, Content]]) -> Iterator[Values]:
    """Each step's choices give its inputs, and the states that the design leaves open. Missing ones are 0."""
    nodes, before = design.nodes, list[Any]()
    masks = [None if node.sort.address else (1 << node.sort.width) - 1 for node in nodes]
    for chosen in choices:
        values: Values = [0] * (2 * len(nodes) - 1)
        known: dict[int, Content] = {state: before[value] for state, value in design.next.items() if before}
        resetting = () if before else design.reset_order
        for number in (*resetting, *range(1, len(nodes))):
            node = nodes[number]
            if node.op == "and":
                value = values[node.args[0]] & values[node.args[1]]
            elif number in known:
                value = known[number]
            elif not before and number in design.init:
                value = known[number] = _filled(node.sort, values[design.init[number]])
            elif node.op in ("input", "state"):
                value = chosen.get(number, _filled(node.sort, 0))
            else:
                value = _apply(node, nodes[abs(node.args[0])].sort if node.args else node.sort, values)
            if (mask := masks[number]) is None:
                values[number] = value
            else:
                values[number], values[-number] = value & mask, ~value & mask
        yield (before := values)


def equal(sort: Sort, a: Any, b: Any) -> bool:
    if not sort.address:
        return bool(a == b)
    written = a.cells.keys() | b.cells.keys()
    defaults_agree = a.default == b.default or len(written).bit_length() > sort.address
    return defaults_agree and all(cell(a, index) == cell(b, index) for index in written)


def cell(memory: Memory, index: int) -> int:
    return memory.cells.get(index, memory.default)


def _filled(sort: Sort, value: Content) -> Content:
    return Memory(value, {}) if sort.address and isinstance(value, int) else value


def _apply(node: Node, first: Sort, values: Values) -> Any:
    """`first` is the sort of the first argument. The caller cuts a word to its width."""
    args, op, width = [values[arg] for arg in node.args], node.op, first.width
    match op:
        case "const":
            return node.number
        case "slice":
            return args[0] >> node.number
        case "concat":
            return args[0] << node.sort.width - width | args[1]
        case "eq" | "neq":
            return equal(first, *args) == (op == "eq")
    if op in _SIGNED:
        return _SIGNED[op](width, *(arg - (arg >> width - 1 << width) for arg in args))
    return _OF_WIDTH[op](width, *args) if op in _OF_WIDTH else _PLAIN[op](*args)


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _overflows(width: int, value: int) -> bool:
    return not -(1 << width - 1) <= value < 1 << width - 1


def _rotated_left(width: int, word: int, amount: int) -> int:
    return word << amount % width | word >> width - amount % width


_PLAIN: dict[str, Callable[..., Any]] = {
    "uext": lambda a: a,
    "not": operator.invert,
    "inc": lambda a: a + 1,
    "dec": lambda a: a - 1,
    "neg": operator.neg,
    "redor": bool,
    "redxor": int.bit_count,
    "iff": operator.eq,
    "implies": operator.le,
    "ugt": operator.gt,
    "ugte": operator.ge,
    "ult": operator.lt,
    "ulte": operator.le,
    "nand": lambda a, b: ~(a & b),
    "or": operator.or_,
    "nor": lambda a, b: ~(a | b),
    "xor": operator.xor,
    "xnor": lambda a, b: ~(a ^ b),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": lambda a, b: a // b if b else -1,
    "urem": lambda a, b: a % b if b else a,
    "usubo": operator.lt,
    "udivo": lambda a, b: False,
    "ite": lambda condition, a, b: a if condition else b,
    "read": cell,
    "write": lambda memory, index, word: Memory(memory.default, {**memory.cells, index: word}),
}
_OF_WIDTH: dict[str, Callable[..., int]] = {
    "redand": lambda width, a: a.bit_count() == width,
    "sll": lambda width, a, b: a << min(b, width),
    "srl": lambda width, a, b: a >> min(b, width),
    "rol": _rotated_left,
    "ror": lambda width, a, b: _rotated_left(width, a, -b),
    "uaddo": lambda width, a, b: (a + b).bit_length() > width,
    "umulo": lambda width, a, b: (a * b).bit_length() > width,
}
_SIGNED: dict[str, Callable[..., int]] = {
    "sext": lambda width, a: a,
    "sgt": lambda width, a, b: a > b,
    "sgte": lambda width, a, b: a >= b,
    "slt": lambda width, a, b: a < b,
    "slte": lambda width, a, b: a <= b,
    "sra": lambda width, a, b: a >> (b if 0 <= b < width else width),
    "sdiv": lambda width, a, b: _truncated(a, b) if b else 1 if a < 0 else -1,
    "srem": lambda width, a, b: a - b * _truncated(a, b) if b else a,
    "smod": lambda width, a, b: a % b if b else a,
    "saddo": lambda width, a, b: _overflows(width, a + b),
    "ssubo": lambda width, a, b: _overflows(width, a - b),
    "smulo": lambda width, a, b: _overflows(width, a * b),
    "sdivo": lambda width, a, b: b == -1 and _overflows(width, -a),
}
