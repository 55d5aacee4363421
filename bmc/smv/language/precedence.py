"""Groups a flat chain of operands and operators, by default as NuSMV does, by the shunting-yard algorithm."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bmc.smv.language.syntax import Node
from encoders.limits import MAX_NESTING

CTL_PREFIXES = frozenset(("EX", "AX", "EF", "AF", "EG", "AG"))
LTL_PREFIXES = frozenset("XFGYZOH")
LTL_INFIXES = frozenset("UVST")
_TEMPORAL_PREFIXES = CTL_PREFIXES | LTL_PREFIXES
_TEMPORAL = _TEMPORAL_PREFIXES | LTL_INFIXES | {"EU", "AU"}

EXPRESSION_LEVELS = ("= != < > <= >=", "in", "union", "..", "<< >>", "+ -", "* / mod", "::", "unary")
"""The operators that bind tighter than any temporal one, loosest first."""


class Precedence:
    """A prefix operator is at the level `temporal` if it is one of `loose_prefixes`, and else at `unary`."""

    def __init__(
        self, loosest_first: Sequence[str], right_to_left: Collection[str], loose_prefixes: Collection[str]
    ) -> None:
        self.levels = {op: level for level, ops in enumerate(loosest_first) for op in ops.split()}
        self.right_to_left = right_to_left
        self.loose_prefixes = loose_prefixes


# A `!` before a temporal operator needs no level of its own: it waits under that operator.
_NUSMV = Precedence(
    ("->", "<->", "?", "| xor xnor", "&", "U V S T BU", "temporal", *EXPRESSION_LEVELS),
    ("->", "?"),
    _TEMPORAL_PREFIXES,
)
_LEVEL = _NUSMV.levels


class Misparse(Exception):
    """A syntax error that the grammar lets through: its message and offset."""


class Operator(NamedTuple):
    op: str
    offset: int
    window: tuple[int, int | None] | None = None
    middle: Node | None = None
    """The `b` of `a ? b : c`."""


def branch(
    op: str, args: Sequence[Node], offset: int, text: str = "", window: tuple[int, int | None] | None = None
) -> Node:
    temporal, depth = op in _TEMPORAL, 0
    for arg in args:
        temporal = temporal or arg.temporal
        if arg.depth > depth:
            depth = arg.depth
    if window:  # Each step of a bounded operator becomes three levels of plain ones.
        depth += 3 * (window[1] or window[0])
    if depth >= 2 * MAX_NESTING:
        raise Misparse(f"this expression is nested more than {2 * MAX_NESTING:,} operators deep", offset)
    return Node(op, tuple(args), offset, text, temporal, window, depth + 1)


def group(chain: Sequence[Node | Operator], precedence: Precedence = _NUSMV) -> Node:
    levels = precedence.levels
    operands: list[Node] = []
    pending: list[tuple[int, int, Operator]] = []  # Level, number of operands, operator.

    def reduce_above(level: int) -> None:
        while pending and pending[-1][0] > level:
            _, count, (op, offset, window, middle) = pending.pop()
            args = operands[-count:]
            del operands[-count:]
            if middle is not None:
                op, args = "case", [args[0], middle, Node("TRUE", (), offset), args[1]]
            operands.append(branch(op, args, offset, "", window))

    after_operand = False
    for item in chain:
        if isinstance(item, Node):
            operands.append(item)
        elif not after_operand:
            pending.append((levels["temporal" if item.op in precedence.loose_prefixes else "unary"], 1, item))
        else:
            level = levels[item.op]
            reduce_above(level)
            if item.op in ("&", "|") and pending and pending[-1][2].op == item.op:
                pending[-1] = (level, pending[-1][1] + 1, pending[-1][2])
            else:
                if item.op not in precedence.right_to_left:
                    reduce_above(level - 1)
                pending.append((level, 2, item))
        after_operand = isinstance(item, Node)
    reduce_above(-1)
    return operands[0]


def unparse(node: Node, within: int = -1) -> str:
    """The text of a formula, with brackets wherever an operator binds no tighter than the one around it."""
    op, level = node.op, _LEVEL.get(node.op, 0)
    if not node.args:
        return node.text or op
    first, last = node.window or (0, 0)
    if op in ("EU", "AU"):
        until = f"BU {first}..{last}" if node.window else "U"
        return f"{op[0]} [ {unparse(node.args[0])} {until} {unparse(node.args[1])} ]"
    if len(node.args) == 1 and op in ("!", "-", "+"):
        return op + unparse(node.args[0], _LEVEL["unary"])
    if op in _TEMPORAL_PREFIXES or op in _LEVEL:
        if node.window:
            op = f"{op[0]}B{op[1]} {first}..{last}" if op in CTL_PREFIXES else f"{op} [{first},{last}]"
        level = _LEVEL["temporal"] if len(node.args) == 1 else level
        parts = [unparse(arg, level - (len(node.args) == 1)) for arg in node.args]
        text = f"{op} {parts[0]}" if len(parts) == 1 else f" {op} ".join(parts)
        return f"({text})" if level <= within else text
    parts = [unparse(arg) for arg in node.args]
    if op == "case":
        return f"case {' '.join(f'{a} : {b};' for a, b in zip(parts[::2], parts[1::2], strict=True))} esac"
    if op in (".", "[]", "[:]"):
        return unparse(node.args[0], _LEVEL["unary"]) + (
            f".{node.text}" if op == "." else f"[{':'.join(parts[1:])}]"
        )
    return f"{{{', '.join(parts)}}}" if op == "{}" else f"{node.text or op}({', '.join(parts)})"
