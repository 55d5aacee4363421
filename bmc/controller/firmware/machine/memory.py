"""The memory of one path: blocks of cells, with loads and stores through pointers that may be symbolic."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from bmc.controller.firmware.ir.debug import Debug, Leaf, SourceType
from bmc.controller.firmware.ir.types import Unsupported
from bmc.controller.firmware.machine.floats import FLOATS, Builder
from bmc.controller.firmware.machine.signals import Hazard, Integer, Number, Signal, Site, is_float
from bmc.controller.firmware.machine.values import Block, Cells, Either, Packed, Pointer, Value
from encoders.controller.datapath import Relation
from encoders.controller.formats import Rounding

_WIDEST = 16
_BYTE = SourceType("unsigned", "unsigned char", 1)
_CODES = {4: "<f", 8: "<d"}


class Stopped(Exception):
    """The present path ends here, whatever the inputs."""


class Memory:
    def __init__(self, builder: Builder, debug: Debug, site: Callable[[Hazard, str], Site]) -> None:
        self._builder, self._debug, self._site = builder, debug, site
        self.blocks: dict[Block, Cells] = {}
        """Those that the present path has written."""
        self.owned: set[Block] = set()
        """Those of them that no other path shares."""
        self.on_read: Callable[[Block, int, int], None] = lambda block, offset, size: None
        self.on_write: Callable[[Block, int, int], None] = lambda block, offset, size: None
        """Told the offset and size of each access to static memory."""

    def leaves(self, block: Block) -> dict[int, Leaf]:
        """The numbers and pointers that make up a block, by offset. Of a union, the first member's."""
        if block.leaves is None:
            block.leaves, end = {}, 0
            found = list(self._debug.leaves(block.type, block.name)) if block.type else []
            for leaf in [*sorted(found, key=lambda leaf: leaf.offset), Leaf("", block.size, _BYTE)]:
                for offset in range(end, leaf.offset if block.is_static else 0):
                    block.leaves[offset] = Leaf(f"{block.name}+{offset}", offset, _BYTE)
                if end <= leaf.offset < block.size:
                    block.leaves[leaf.offset], end = leaf, leaf.offset + leaf.type.size
        return block.leaves

    def overlapping(self, block: Block, offset: int, size: int) -> Iterator[Leaf]:
        leaves = self.leaves(block)
        if offset in leaves and leaves[offset].type.size == size:
            return iter((leaves[offset],))
        near = (leaves[start] for start in range(offset - _WIDEST, offset + size) if start in leaves)
        return (leaf for leaf in near if leaf.offset + leaf.type.size > offset)

    def load(self, pointer: Value, size: int) -> Value:
        if isinstance(pointer, Either):
            yes, no = (self._on_side(pointer, side, lambda p: self.load(p, size)) for side in (True, False))
            return self.merged(pointer.condition, yes, no, size)
        block, offset, offsets = self._reach(pointer, size)

        def among(offsets: tuple[int, ...]) -> Value:
            if len(offsets) == 1:
                if block.is_static:
                    self.on_read(block, offsets[0], size)
                return self.read(block, offsets[0], size)
            half = len(offsets) // 2
            is_before = self._builder.at(Relation.LESS, offset, offsets[half])
            return self.merged(is_before, among(offsets[:half]), among(offsets[half:]), size)

        return among(offsets)

    def store(self, pointer: Value, size: int, value: Value, when: Integer = 1) -> None:
        builder = self._builder
        if isinstance(pointer, Either):
            for side, condition in ((True, pointer.condition), (False, builder.negation(pointer.condition))):
                chosen = builder.both(when, condition)
                self._on_side(pointer, side, partial(self.store, size=size, value=value, when=chosen))
            return
        block, offset, offsets = self._reach(pointer, size)
        if block.is_constant:
            raise Unsupported(f"this writes to {block.name}, which is constant")
        for start in offsets:
            here = builder.both(when, builder.at(Relation.EQUAL, offset, start)) if len(offsets) > 1 else when
            if here != 1:
                new, old = self._typed(block, start, size, value), self.read(block, start, size)
            self.write(block, start, size, value if here == 1 else self.merged(here, new, old, size))
            if block.is_static:
                self.on_write(block, start, size)

    def check(self, pointer: Value, size: int) -> None:
        """That an access of this size is inside its variable."""
        if not isinstance(pointer, Either):
            self._reach(pointer, size)

    def _on_side(self, choice: Either, side: bool, access: Callable[[Value], Value]) -> Value:
        """An access through one side of a choice, whose faults count only on that side."""
        builder, outer = self._builder, self._builder.guard
        condition = choice.condition if side else builder.negation(choice.condition)
        builder.guard = lambda: builder.both(outer(), condition)
        try:
            return access(choice.yes if side else choice.no)
        except Stopped:
            return 0
        finally:
            builder.guard = outer

    def _reach(self, pointer: Value, size: int) -> tuple[Block, Integer, tuple[int, ...]]:
        """The block, the offset, and the values of it at which the access is inside the block."""
        pointer = self.pointer(pointer)
        assert isinstance(pointer, Pointer)
        block, offset = pointer.block, pointer.offset
        if block is not None and isinstance(offset, int) and 0 <= offset <= block.size - size:
            return block, offset, (offset,)
        if block is None:
            if isinstance(offset, Signal) or not 0 <= offset < 32:
                where = f" at {offset % 2**32:#x}" if isinstance(offset, int) else ""
                raise Unsupported(
                    f"the hardware register{where} cannot be modelled: pass its value as an argument"
                )
            self._builder.fault(1, self._site(Hazard.UNSET, "a null pointer"))
            raise Stopped
        if block.is_guess:
            raise Unsupported(
                f"{block.name} points to an array: give its elements, as in --set '{block.name}=zeros(1,4)'"
            )
        self._builder.require(
            offset, 0, block.size - size, self._site(Hazard.INDEX, f"bytes of {block.name}")
        )
        if not (offsets := tuple(start for start in pointer.offsets if 0 <= start <= block.size - size)):
            raise Stopped
        return block, offset, offsets

    def pointer(self, value: Value) -> Pointer | Either:
        if isinstance(value, Pointer | Either):
            return value
        if value is None:
            self._builder.fault(1, self._site(Hazard.UNSET, ""))
            raise Stopped
        return Pointer(None, self.integer(value))

    def read(self, block: Block, offset: int, size: int, cells: Cells | None = None) -> Value:
        cells = self.blocks.get(block, block.cells) if cells is None else cells
        if (cell := cells.get(offset)) is not None and cell[0] == size:
            return self._typed(block, offset, size, cell[1])
        return self._typed(
            block, offset, size, self.part(cells, offset, size, 0 if block.is_static else None)
        )

    def part(self, cells: Cells, offset: int, size: int, blank: Value = None) -> Value:
        """Some bytes of some cells."""
        pieces: Cells = {}
        end = offset
        for start in range(offset - _WIDEST, offset + size + 1):
            length, value = cells.get(start, (0, None)) if start < offset + size else (1, None)
            if length and start + length > offset:
                for gap in range(end, start, 8):
                    pieces[gap - offset] = min(8, start - gap), blank
                first, end = max(start, offset), min(start + length, offset + size)
                if first < end:
                    pieces[first - offset] = (
                        end - first,
                        self._slice(value, length, first - start, end - first),
                    )
        return pieces[0][1] if len(pieces) == 1 else Packed(pieces)

    def _slice(self, value: Value, length: int, start: int, size: int) -> Value:
        if size == length or value is None:
            return value
        if isinstance(value, Either):
            yes, no = (self._slice(side, length, start, size) for side in (value.yes, value.no))
            return self.merged(value.condition, yes, no, size)
        return self._builder.divided(self.integer(value, length), 256**start, Rounding.FLOOR, structural=True)

    def write(self, block: Block, offset: int, size: int, value: Value) -> None:
        if block not in self.owned:
            self.blocks[block] = dict(self.blocks.get(block, block.cells))
            self.owned.add(block)
        self.put(self.blocks[block], offset, size, value)

    def put(self, cells: Cells, offset: int, size: int, value: Value) -> None:
        if cells and cells.get(offset, (0,))[0] != size:
            for start in range(offset - _WIDEST, offset + size):
                if start in cells and start + cells[start][0] > offset:
                    length, old = cells.pop(start)
                    for first, end in ((start, offset), (offset + size, start + length)):
                        if first < end:
                            cells[first] = end - first, self._slice(old, length, first - start, end - first)
        if isinstance(value, Packed):
            cells.pop(offset, None)
            cells.update((offset + start, cell) for start, cell in value.cells.items())
        else:
            cells[offset] = size, value

    def _typed(self, block: Block, offset: int, size: int, value: Value) -> Value:
        """A constant as the variable's type reads it, so that 255 is not -1 when it meets another value."""
        if isinstance(value, Packed):
            if not all(isinstance(piece, int) for _, piece in value.cells.values()):
                return value
        elif not isinstance(value, int) or 0 < value < 128:
            return value
        leaf = self.leaves(block).get(offset)
        if leaf is None or leaf.type.size != size:
            return value
        if leaf.type.kind == "float" and size in _CODES:
            return self.floating(value, size)
        number = self._builder.view(self.integer(value), 8 * size, leaf.type.kind == "signed")
        return Pointer(None, number) if leaf.type.kind == "pointer" else number

    def merged(self, condition: Integer, yes: Value, no: Value, size: int) -> Value:
        builder = self._builder
        if isinstance(condition, int) or yes is no:
            return yes if condition else no
        if isinstance(yes, Packed) or isinstance(no, Packed):
            sides: list[Cells] = [
                side.cells if isinstance(side, Packed) else {0: (size, side)} for side in (yes, no)
            ]
            shape = next(side.cells for side in (yes, no) if isinstance(side, Packed))
            pairs = {at: (n, [self.part(side, at, n) for side in sides]) for at, (n, _) in shape.items()}
            if not any(isinstance(piece, Packed) for _, pair in pairs.values() for piece in pair):
                return Packed({at: (n, self.merged(condition, a, b, n)) for at, (n, (a, b)) in pairs.items()})
            return builder.select(condition, self.integer(yes), self.integer(no))
        if isinstance(yes, Pointer) and isinstance(no, Pointer) and yes.block is no.block:
            offset = builder.select(condition, yes.offset, no.offset)
            assert not isinstance(offset, float)
            return replace(yes, offset=offset, among=tuple(sorted({*yes.offsets, *no.offsets})))
        if not isinstance(yes, int | float | Signal) or not isinstance(no, int | float | Signal):
            return Either(condition, yes, no)
        if is_float(yes) or is_float(no):
            return builder.select(
                condition, self.floating(yes, size), self.floating(no, size), FLOATS[8 * size]
            )
        return builder.select(condition, yes, no)

    def merge(self, condition: Integer, other: dict[Block, Cells]) -> None:
        """Keep the present memory where the condition holds, and take the other where it does not."""
        for block in {**self.blocks, **other}:
            ours, theirs = self.blocks.get(block, block.cells), other.get(block, block.cells)
            if ours is theirs:
                continue
            differing = [at for at in {**ours, **theirs} if ours.get(at) is not theirs.get(at)]
            extents = {(at, -side[at][0]) for at in differing for side in (ours, theirs) if at in side}
            cells, end = dict(ours), 0
            for at, negated in sorted(extents):
                if (size := at - negated - (start := max(at, end))) > 0:
                    yes, no = (self.read(block, start, size, side) for side in (ours, theirs))
                    self.put(cells, start, size, self.merged(condition, yes, no, size))
                    end = start + size
            self.blocks[block] = cells

    def integer(self, value: Value, size: int = 4) -> Integer:
        """A value that is about to be computed with. `size` is that of a float whose bits are wanted."""
        if isinstance(value, int) or (isinstance(value, Signal) and not is_float(value)):
            return value
        if isinstance(value, float):
            return int.from_bytes(struct.pack(_CODES[size], value), "little")
        if isinstance(value, Packed):
            view = self._builder.view
            pieces = ((256**at, view(self.integer(x, n), 8 * n, False)) for at, (n, x) in value.cells.items())
            return self._builder.linear(*pieces)
        if isinstance(value, Pointer):
            if value.block is not None:
                raise Unsupported(f"the address of {value.block.name} is used as a number")
            return value.offset
        if isinstance(value, Signal):
            raise Unsupported("the bits of a float that varies are used as an integer")
        chosen = self._chosen(value, lambda side: self.integer(side, size), size)
        assert not isinstance(chosen, float)
        return chosen

    def floating(self, value: Value, size: int) -> Number:
        if isinstance(value, float) or (isinstance(value, Signal) and is_float(value)):
            return value
        if value is None or isinstance(value, Either):
            return self._chosen(value, lambda side: self.floating(side, size), size) or 0.0
        if isinstance(bits := self.integer(value), Signal):
            raise Unsupported("the bits of an integer that varies are used as a float")
        return float(struct.unpack(_CODES[size], (bits % 256**size).to_bytes(size, "little"))[0])

    def _chosen(self, value: Either | None, convert: Callable[[Value], Number], size: int) -> Number:
        if value is None:
            self._builder.fault(1, self._site(Hazard.UNSET, ""))
            return 0
        yes, no = (self._on_side(value, side, convert) for side in (True, False))
        chosen = self.merged(
            value.condition, no if value.yes is None else yes, yes if value.no is None else no, size
        )
        assert isinstance(chosen, int | float | Signal)
        return chosen
