"""C expressions that know their type and their range, and the statements of the function that holds them."""

import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from bmc.output import c_identifier
from encoders.controller.domains.intervals import ANY, Interval, hull
from encoders.controller.formats import FLOAT32, FLOAT64, Float, NumberType, signed_bits

WIDE = "wide_t"
"""An array of limbs, for what no standard type holds."""
INTEGERS = ("int8_t", "int16_t", "int32_t", "int64_t", WIDE)
FLOATS = {"float": FLOAT32, "double": FLOAT64}
_LINE_WIDTH = 100


class Unwritable(ValueError):
    """A datapath for which there is no C."""


def identifier(signal: str) -> str:
    return c_identifier(re.sub(r"\[-(\d+)\]", r"_ago\1", signal).replace("'", "_next"))


def holding(*spans: Interval) -> str:
    """The narrowest integer type."""
    bits = signed_bits(*hull(spans))
    return next((f"int{width}_t" for width in (8, 16, 32, 64) if bits <= width), WIDE)


def widest(*types: str) -> str:
    return max(types, key=INTEGERS.index)


def type_of(layout: NumberType) -> str:
    if isinstance(layout, Float):
        return "float" if layout == FLOAT32 else "double"
    return holding((layout.least, layout.most))  # type: ignore[union-attr]


def literal(value: int | Fraction | float, kind: str = "int64_t") -> str:
    """The type must hold the value. A float gets the fewest digits that identify it."""
    if kind not in FLOATS:
        # C has no negative literals, so these two would be of a wider type.
        return {-(2**31): "INT32_MIN", -(2**63): "INT64_MIN"}.get(int(value), str(int(value)))
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"{np.float32(value)!s}f" if kind == "float" else repr(float(value))


def array(declaration: str, entries: Iterable[str]) -> str:
    lines = textwrap.fill(", ".join(entries), _LINE_WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"static const {declaration} = {{\n{lines}\n}};"


@dataclass(frozen=True)
class Expression:
    text: str
    type: str
    span: Interval = ANY
    """Of an integer, for every input and every state that the formats hold."""
    is_compound: bool = False
    """Whether it needs parentheses as an operand."""
    is_plain: bool = False
    """Whether it is a variable or a literal, which costs nothing to repeat."""
    signal: str = ""
    """The signal of the datapath that it holds, if any."""
    tap: tuple[str, int] | None = None
    """If it is an element of a delay line: the array and the index."""

    @classmethod
    def constant(cls, value: int) -> "Expression":
        if (kind := holding((value, value))) != WIDE:
            return cls(literal(value), kind, (value, value), is_plain=True)
        limbs = [f"{abs(value) >> low & 0xFFFFFFFF:#x}" for low in range(0, abs(value).bit_length(), 32)]
        size = f"(wide_t){{{{{', '.join(limbs)}}}}}"
        return cls(size if value > 0 else f"minus(widened(0), {size})", WIDE, (value, value), is_plain=True)

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.is_compound else self.text

    def to(self, kind: str) -> "Expression":
        """The type must hold its range."""
        if kind == self.type:
            return self
        if kind == WIDE:
            return Expression(f"widened({self.text})", kind, self.span)
        if self.type == WIDE:
            return Expression(f"narrowed({self.text})", "int64_t", self.span).to(kind)
        return Expression(f"({kind}){self.operand}", kind, self.span)


@dataclass
class Paragraph:
    """The statements for one node."""

    heading: str
    blocks: list[tuple[str | None, Sequence[str]]] = field(default_factory=list)
    """Each with the variable that it computes, or with None if it is there for its effect."""


class Body:
    """The statements of one function, and what they need outside it."""

    def __init__(self) -> None:
        self.paragraphs: list[Paragraph] = []
        self.tables: dict[str, str] = {}
        self.wide_bits = 0
        self._names = {"state", "input", "output", "overflow", "i"}

    def begin(self, heading: str = "") -> Paragraph:
        self.paragraphs.append(Paragraph(heading))
        return self.paragraphs[-1]

    def add(self, variable: str | None, lines: Sequence[str]) -> None:
        self.paragraphs[-1].blocks.append((variable, lines))

    def fresh(self, wanted: str) -> str:
        numbered = itertools.chain([wanted], (f"{wanted}{number}" for number in itertools.count(2)))
        self._names.add(name := next(name for name in numbered if name not in self._names))
        return name

    def arithmetic(self, *spans: Interval) -> str:
        """The narrowest type in which to compute these. It is the same whatever the width of `int`."""
        self.wide_bits = max(self.wide_bits, signed_bits(*hull(spans)) + 1)
        return widest("int32_t", holding(*spans))

    def declare(self, wanted: str, value: Expression, remark: str = "") -> Expression:
        """A constant variable, of the narrowest type that holds the value."""
        name, kind = self.fresh(wanted), value.type if value.type in FLOATS else holding(value.span)
        if value.is_compound and kind == value.type and kind in ("int8_t", "int16_t"):
            value = replace(value, type="int32_t")  # Its operands were promoted.
        self.add(name, [f"const {kind} {name} = {value.to(kind).text};{remark}"])
        return Expression(name, kind, value.span, is_plain=True)

    def lines(self) -> list[str]:
        """Without the variables that nothing reads."""
        read: set[str] = set()
        kept = []
        for paragraph in reversed(self.paragraphs):
            lines: list[str] = []
            for variable, block in reversed(paragraph.blocks):
                if variable is None or variable in read:
                    lines[:0] = block
                    read.update(re.findall(r"\w+", re.sub(r"/\*.*", "", "\n".join(block))))
            kept += [["", *filter(None, [paragraph.heading]), *lines]] if lines else []
        return [line for lines in reversed(kept) for line in lines][1:]
