"""Writes one function of LLVM IR whose values are vectors, with a path in each lane.

No text of the user's reaches the IR: only numbers, in a fixed format.
"""

import contextlib
import itertools
import struct
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

LANES = 8
MASK, INT, WORD, REAL = (f"<{LANES} x {element}>" for element in ("i1", "i32", "i64", "double"))

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
_COMPARISONS = {"=": ("eq", "oeq"), "<": ("slt", "olt"), "<=": ("sle", "ole")}


class Value(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Cell(NamedTuple):
    """Memory for a value that outlives a step or a branch."""

    type: str
    address: str


def element_of(type: str) -> str:
    return type.rstrip(">").split()[-1]


def scalar(type: str, number: float) -> Value:
    return Value(type, f"0x{struct.pack('>d', number).hex()}" if type == "double" else str(int(number)))


def splat(type: str, number: float) -> Value:
    return Value(type, f"splat ({scalar(element_of(type), number)})")


NONE, ALL = splat(MASK, 0), splat(MASK, 1)


class Lanes:
    """Shares equal instructions as it goes, so that the IR needs no optimisation passes, which are slow."""

    def __init__(self) -> None:
        self._head: list[str] = []
        self._body: list[str] = []
        self._declarations: dict[str, None] = {}
        self._known: dict[str, Value] = {}
        self._numbers = itertools.count()

    def text(self, signature: str) -> str:
        return "\n".join([*self._declarations, f"define {signature} {{", *self._head, *self._body, "}"])

    def line(self, text: str) -> None:
        self._body.append(text)

    def effect(self, type: str, instruction: str) -> Value:
        """An instruction whose value depends on when it runs."""
        value = Value(type, f"%v{next(self._numbers)}")
        self.line(f"{value.name} = {instruction}")
        return value

    def pure(self, type: str, instruction: str) -> Value:
        if instruction not in self._known:
            self._known[instruction] = self.effect(type, instruction)
        return self._known[instruction]

    # Memory and control.

    def cell(self, type: str) -> Cell:
        cell = Cell(type, f"%c{next(self._numbers)}")
        self._head.append(f"{cell.address} = alloca {type}")
        return cell

    def load(self, cell: Cell) -> Value:
        return self.effect(cell.type, f"load {cell.type}, ptr {cell.address}")

    def store(self, cell: Cell, value: Value) -> None:
        # Or else LLVM makes a masked store of a load, a select and a store, which is very slow on AMD.
        self.line(f"store volatile {value}, ptr {cell.address}")

    def item(self, type: str, array: str, index: Value | int) -> Cell:
        offset = f"i64 {index}" if isinstance(index, int) else index
        return Cell(type, self.pure("ptr", f"getelementptr {type}, ptr {array}, {offset}").name)

    def lane(self, cell: Cell, lane: Value) -> Cell:
        return self.item(element_of(cell.type), cell.address, lane)

    def label(self) -> str:
        """Start a block that can be jumped back to."""
        name = f"b{next(self._numbers)}"
        self.line(f"br label %{name}\n{name}:")
        return name

    def repeat_if(self, condition: Value, label: str) -> None:
        after = f"b{next(self._numbers)}"
        self.line(f"br {condition}, label %{label}, label %{after}\n{after}:")

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """A branch. Values made inside it leave only through cells."""
        inside, after = f"b{next(self._numbers)}", f"b{next(self._numbers)}"
        self.line(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
        known = len(self._known)
        yield
        while len(self._known) > known:
            self._known.popitem()
        self.line(f"br label %{after}\n{after}:")

    @contextlib.contextmanager
    def each(self, mask: Value) -> Iterator[Value]:
        """A loop over the numbers of the lanes that are set. There must be at least one."""
        left = self.cell("i64")
        self.store(left, self.bits(mask))
        start = self.label()
        bits = self.load(left)
        yield self.call("i64", "llvm.cttz.i64", bits, Value("i1", "true"))
        rest = self.op("and", bits, self.op("-", bits, 1))
        self.store(left, rest)
        self.repeat_if(self.pure("i1", f"icmp ne {rest}, 0"), start)

    @contextlib.contextmanager
    def count(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """A loop over a range of 64-bit integers, which may be empty."""
        start, stop = (scalar("i64", end) if isinstance(end, int) else end for end in (start, stop))
        before, latch = self.label(), f"b{next(self._numbers)}"
        top = self.label()
        index = self.effect("i64", f"phi i64 [{start.name}, %{before}], [%{latch}.next, %{latch}]")
        with self.when(self.compare("<", index, stop)):
            yield index
            self.line(f"br label %{latch}\n{latch}:\n%{latch}.next = add {index}, {step}")
            self._leave(f"br label %{top}")

    def return_if(self, condition: Value, status: int) -> None:
        with self.when(condition):
            self._leave(f"ret i64 {status}")

    def _leave(self, jump: str) -> None:
        self.line(f"{jump}\nb{next(self._numbers)}:")

    def index(self, array: str, position: Value | int) -> Value:
        """An entry of an array of 32-bit indices, as a 64-bit integer."""
        return self.cast("zext", self.load(self.item("i32", array, position)), "i64")

    def store_lanes(self, array: str, position: Value | int, value: Value) -> None:
        """Into an array of the caller's, which need not be aligned for vectors."""
        self.line(f"store {value}, ptr {self.item(element_of(value.type), array, position).address}, align 1")

    def any(self, mask: Value) -> Value:
        return self.pure("i1", f"icmp ne {self.bits(mask)}, 0")

    def bits(self, mask: Value) -> Value:
        return self.cast("zext", self.cast("bitcast", mask, f"i{LANES}"), "i64")

    # Operations. A Python number takes the type of the other operand.

    def op(self, op: str, left: Value, right: Value | float) -> Value:
        right = self._like(left, right)
        if op in _ARITHMETIC:
            op = ("f" if element_of(left.type) == "double" else "") + _ARITHMETIC[op]
        return self.pure(left.type, f"{op} {left}, {right.name}")

    def compare(self, op: str, left: Value, right: Value | float) -> Value:
        right = self._like(left, right)
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        real = element_of(left.type) == "double"
        test = f"fcmp {_COMPARISONS[op][1]}" if real else f"icmp {_COMPARISONS[op][0]}"
        return self.pure(MASK if left.type[0] == "<" else "i1", f"{test} {left}, {right.name}")

    def select(self, mask: Value, then: Value, otherwise: Value | float) -> Value:
        otherwise = self._like(then, otherwise)
        if mask in (ALL, NONE) or then == otherwise:
            return then if mask == ALL else otherwise
        return self.pure(then.type, f"select {mask}, {then}, {otherwise}")

    def least(self, left: Value, right: Value | float) -> Value:
        return self.select(self.compare("<", left, right), left, right)

    def greatest(self, left: Value, right: Value | float) -> Value:
        return self.select(self.compare(">", left, right), left, right)

    def all_of(self, masks: Iterable[Value]) -> Value:
        return self._junction("and", list(masks), ALL, NONE)

    def any_of(self, masks: Iterable[Value]) -> Value:
        return self._junction("or", list(masks), NONE, ALL)

    def negation(self, mask: Value) -> Value:
        return NONE if mask == ALL else ALL if mask == NONE else self.op("xor", mask, ALL)

    def cast(self, op: str, value: Value, type: str) -> Value:
        return self.pure(type, f"{op} {value} to {type}")

    def integer(self, value: Value) -> Value:
        """An arbitrary integer, but no undefined behaviour, in the lanes where the value does not fit."""
        return self.pure(INT, f"freeze {self.cast('fptosi', value, INT)}")

    def broadcast(self, value: Value) -> Value:
        type = f"<{LANES} x {value.type}>"
        first = self.pure(type, f"insertelement {type} poison, {value}, i32 0")
        return self.pure(type, f"shufflevector {first}, {type} poison, {INT} zeroinitializer")

    def function(self, name: str, *args: Value) -> Value:
        """One of LLVM's functions on doubles."""
        return self.call(REAL, f"llvm.{name}.v{LANES}f64", *args)

    def call(self, type: str, name: str, *args: Value) -> Value:
        self._declarations[f"declare {type} @{name}({', '.join(arg.type for arg in args)})"] = None
        return self.pure(type, f"call {type} @{name}({', '.join(map(str, args))})")

    def _junction(self, op: str, masks: list[Value], neutral: Value, absorbing: Value) -> Value:
        if absorbing in masks:
            return absorbing
        kept = [mask for mask in dict.fromkeys(masks) if mask != neutral]
        return reduce(lambda left, right: self.op(op, left, right), kept) if kept else neutral

    @staticmethod
    def _like(other: Value, value: Value | float) -> Value:
        if isinstance(value, Value):
            return value
        return splat(other.type, value) if other.type[0] == "<" else scalar(other.type, value)
