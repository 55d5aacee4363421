"""The types of LLVM IR, laid out as the target lays them out."""

import re
from dataclasses import dataclass
from typing import Literal


class Unsupported(Exception):
    """Something that cannot be modelled. Whoever knows the line turns it into an `InputError`."""


@dataclass(frozen=True)
class Type:
    kind: Literal["int", "float", "pointer", "array", "struct", "void"]
    size: int = 0
    """In bytes, as an element of an array."""
    align: int = 1
    bits: int = 0
    items: tuple["Type", ...] = ()
    """A struct's fields, or an array's one type of element."""
    offsets: tuple[int, ...] = ()
    count: int = 0

    @property
    def stored(self) -> int:
        """The bytes that a store writes."""
        return -(-self.bits // 8) if self.bits else self.size

    def member(self, index: int) -> tuple[int, "Type"]:
        """Its offset and type."""
        if self.kind == "array":
            return index * self.items[0].size, self.items[0]
        return self.offsets[index], self.items[index]


VOID = Type("void")


class Layout:
    """Makes types according to a module's `target datalayout`."""

    def __init__(self, description: str) -> None:
        self._aligns = {("i", 8): 1, ("i", 16): 2, ("i", 32): 4, ("i", 64): 4, ("f", 32): 4, ("f", 64): 8}
        for letter, bits, align in re.findall(r"-([if])(\d+):(\d+)", description):
            self._aligns[letter, int(bits)] = int(align) // 8
        found = re.search(r"-p:(\d+):(\d+)", description)
        bits, align = (int(found[1]), int(found[2])) if found else (64, 64)
        self.pointer = Type("pointer", bits // 8, align // 8, bits)

    def integer(self, bits: int) -> Type:
        widths = sorted(width for letter, width in self._aligns if letter == "i")
        align = self._aligns["i", next((width for width in widths if width >= bits), widths[-1])]
        return Type("int", _aligned(-(-bits // 8), align), align, bits)

    def floating(self, bits: int) -> Type:
        return Type("float", bits // 8, self._aligns["f", bits], bits)


def array_of(item: Type, count: int) -> Type:
    return Type("array", item.size * count, item.align, items=(item,), count=count)


def struct_of(items: list[Type], packed: bool) -> Type:
    offsets, end = [], 0
    for item in items:
        offsets.append(end if packed else _aligned(end, item.align))
        end = offsets[-1] + item.size
    align = 1 if packed else max((item.align for item in items), default=1)
    return Type("struct", _aligned(end, align), align, 0, tuple(items), tuple(offsets), len(items))


def _aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align
