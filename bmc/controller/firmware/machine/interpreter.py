"""Run a function on all its paths at once.

A branch on a signal splits the path, and paths are merged where they meet again. Blocks run in the order in
which clang lays them out, which is the source's, so that each has all its paths before it runs. A loop goes
round again only once its body has no path left.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import TypeAlias

from bmc.controller.firmware.ir.module import Function, Module, source_name
from bmc.controller.firmware.ir.syntax import Instruction
from bmc.controller.firmware.ir.types import Unsupported
from bmc.controller.firmware.machine import library
from bmc.controller.firmware.machine.instructions import Frame, Instructions
from bmc.controller.firmware.machine.memory import Stopped
from bmc.controller.firmware.machine.signals import Hazard, Integer, Signal, Site, Spans
from bmc.controller.firmware.machine.values import Block, Cells, Pointer, Value
from encoders.controller.datapath import Relation

MAX_INSTRUCTIONS = 1_000_000
"""In the initialization, and in one step."""
MAX_CALL_DEPTH = 200


@dataclass(frozen=True, eq=False)
class _Fork:
    number: int
    guard: "Guard"
    condition: Signal


Guard: TypeAlias = frozenset[tuple[_Fork, bool]]
"""The arms of forks, any one of which leads here. With none, everything does."""


@dataclass
class _Path:
    guard: Guard
    known: Spans
    blocks: dict[Block, Cells]
    carried: dict[str, tuple[int, Value]] = field(default_factory=dict)
    """The sizes and values of the next block's phi nodes, or of the result."""


class Machine(Instructions):
    def __init__(self, module: Module, file: str, fused: bool) -> None:
        super().__init__(module, file)
        self.fuel = MAX_INSTRUCTIONS
        self.rounds = 0
        """How far to unroll a loop that only its data can end."""
        self.supply: Callable[[str, Instruction], Value] = lambda name, instruction: None
        """The result of a function that has no body, if the user has given it one."""
        self.can_fuse: set[str] = set()
        """The places of products that a compiler may fuse with an addition."""
        self.called: set[str] = set()
        self._fused, self._forks = fused, count()
        self._guard: Guard = frozenset()
        self._signal, self._latches = cache(self._signal_of), cache(_latches)
        self.builder.guard = lambda: self._signal(self._guard)

    def restart(self, keeps_memory: bool) -> None:
        """For another sample, which shares the nodes that are built."""
        self.fuel, self._guard, self.builder.known, self.builder.met = (
            MAX_INSTRUCTIONS,
            frozenset(),
            {},
            set(),
        )
        if not keeps_memory:
            self.memory.blocks, self.memory.owned = {}, set()

    def run(self, symbol: str, arguments: list[Value]) -> Value:
        """Raises `Stopped` if no path returns."""
        try:
            return self._call(symbol, arguments)
        except Unsupported as reason:
            raise self.place.error(str(reason)) from None

    def invoke(self, instruction: Instruction) -> Value:
        if instruction.opcode == "asm":
            return library.assembly(self, instruction)
        target = self.value(*instruction.operands[0])
        if not isinstance(target, Pointer) or target.block is None or target.block.size:
            raise Unsupported("a call through a pointer that varies, or that is null, is not supported")
        symbol = target.block.symbol
        if symbol in self.module.subprograms:
            return self._call(symbol, [self.value(*operand) for operand in instruction.operands[1:]])
        if (supplied := self.supply(source_name(symbol), instruction)) is not None:
            return supplied
        if "fmuladd" in symbol:
            self.can_fuse.add(str(self.place))
        return library.call(self, symbol[1:], instruction, self._fused)

    def _call(self, symbol: str, arguments: list[Value]) -> Value:
        function = self.module.function(symbol)
        self.called.add(symbol)
        if any(frame.symbol == symbol for frame in self.frames):
            raise Unsupported(
                f"{self.module.debug.name(function.debug)} calls itself: recursion is not supported"
            )
        if len(self.frames) >= MAX_CALL_DEPTH:
            raise Unsupported(f"calls are nested deeper than the limit of {MAX_CALL_DEPTH}")
        if len(arguments) < len(function.parameters):
            raise Unsupported(f"{symbol[1:]} is called with too few arguments")
        registers = {name: value for (_, name), value in zip(function.parameters, arguments, strict=False)}
        frame = Frame(symbol, function, self.signs(function), registers)
        for name, size in function.copied.items():
            frame.locals.append(self.allocate(name[1:], size, None))
            self.memory.write(frame.locals[-1], 0, size, self.memory.load(registers[name], size))
            registers[name] = Pointer(frame.locals[-1])
        self.frames.append(frame)
        returned = self._blocks(frame)
        for path in returned:
            for block in frame.locals:
                path.blocks.pop(block, None)
        result = self._resume(returned).get("", (0, None))[1] if returned else None
        self.frames.pop()
        if not returned:
            raise Stopped
        return result

    def _blocks(self, frame: Frame) -> list[_Path]:
        """The paths that return."""
        function, latches = frame.function, self._latches(frame.function)
        # A path that waits to go round again is kept after the loop's last block, the inner loop's first.
        waiting: dict[tuple[int, int, int], list[_Path]] = {(0, 0, 0): [self._suspend()]}
        returned: list[_Path] = []
        rounds: dict[int, int] = {}
        guards: dict[int, Guard] = {}
        while waiting:
            key = min(waiting)
            index = -key[2] if key[1] else key[0]
            frame.registers.update((name, cell[1]) for name, cell in self._resume(waiting.pop(key)).items())
            if index in latches:
                rounds[index] = rounds.get(index, 0) + (guards.get(index) != self._guard) if key[1] else 0
                guards[index] = self._guard
                if rounds[index] > self.rounds:
                    self.builder.fault(1, self.site(Hazard.LOOP))
                    continue
            try:
                last = self._straight(frame, function.blocks[index])
                successors = self._successors(last)
            except Stopped:
                continue
            if last.opcode == "ret":
                result = {"": (last.type.stored, self.value(*last.operands[0]))} if last.operands else {}
                returned.append(self._suspend(result))
            targets = [function.labels[label] for label in last.labels]
            if len(successors) == 1 and not last.is_hint:
                # A constant has kept the path in a loop, so that a constant will end it.
                for header in rounds:
                    if header <= index <= latches[header] and max(targets) > latches[header]:
                        rounds[header] = 0
            for label, path in successors:
                target = function.labels[label]
                for phi in function.blocks[target]:
                    if phi.opcode != "phi":
                        break
                    if not phi.is_hint:
                        at = next(
                            at for at, source in enumerate(phi.labels) if function.labels.get(source) == index
                        )
                        path.carried[phi.result] = phi.type.stored, self.value(*phi.operands[at])
                key = (latches[target], 1, -target) if target <= index else (target, 0, 0)
                waiting.setdefault(key, []).append(path)
        return returned

    def _straight(self, frame: Frame, block: list[Instruction]) -> Instruction:
        """Run all but the last instruction, which is returned."""
        self.fuel -= len(block)
        if self.fuel < 0:
            raise Unsupported(f"this runs for more than the limit of {MAX_INSTRUCTIONS:,} instructions")
        warnings = self.module.warnings
        for instruction in block:
            frame.instruction = instruction
            for place, warned in (
                warnings.get(self.place.line, ()) if warnings and instruction.location else ()
            ):
                if not warned.is_static and self.place.column in place.statement():
                    self.builder.fault(1, Site(Hazard.CONSTANT, place, warned.words))
            if not instruction.is_hint and instruction is not block[-1] and instruction.opcode != "phi":
                frame.registers[instruction.result] = self.execute(instruction)
        return block[-1]

    def _successors(self, last: Instruction) -> list[tuple[str, _Path]]:
        builder = self.builder
        if last.opcode == "unsupported":
            raise Unsupported(last.flags[0])
        if last.opcode == "unreachable":
            builder.fault(1, self.site(Hazard.UNSET, "the result of a function that ends without one"))
        if last.opcode in ("ret", "unreachable"):
            return []
        if last.is_hint or not last.operands:
            return [(last.labels[0], self._suspend())]
        cases: list[tuple[str, Integer]]
        if last.opcode == "br":
            cases = [(last.labels[0], self.condition(last)), (last.labels[1], 1)]
        else:
            value, *keys = (self.integer(last, index, True) for index in range(len(last.operands)))
            tests = [builder.compare(Relation.EQUAL, value, key) for key in keys]
            cases = [*zip(last.labels[1:], tests, strict=True), (last.labels[0], 1)]
        successors = []
        for label, condition in cases:
            if isinstance(condition, Signal):
                fork = _Fork(next(self._forks), self._guard, condition)
                taken = _Path(frozenset({(fork, True)}), builder.implied(condition), dict(self.memory.blocks))
                successors.append((label, taken))
                opposite = builder.negation(condition)
                assert isinstance(opposite, Signal)
                self._guard, builder.known = frozenset({(fork, False)}), builder.implied(opposite)
                self.memory.owned = set()
            elif condition:
                break
        return [*successors, (label, self._suspend())]

    def _suspend(self, carried: dict[str, tuple[int, Value]] | None = None) -> _Path:
        return _Path(self._guard, self.builder.known, self.memory.blocks, carried or {})

    def _resume(self, paths: list[_Path]) -> dict[str, tuple[int, Value]]:
        """Merge the paths, and make the result the present one."""
        while len(paths) > 1:
            # The latest fork first, so that each choice is by its own condition.
            paths.sort(key=lambda path: max(fork.number for fork, _ in path.guard))
            paths.append(self._merged(paths.pop(), paths.pop()))
        if paths[0].blocks is not self.memory.blocks:
            self.memory.blocks, self.memory.owned = paths[0].blocks, set()
        self._guard, self.builder.known = paths[0].guard, paths[0].known
        return paths[0].carried

    def _merged(self, ours: _Path, theirs: _Path) -> _Path:
        arms = set(ours.guard | theirs.guard)
        condition: Integer | None = None
        while both := [fork for fork, side in arms if side and (fork, False) in arms]:
            if len(ours.guard) == len(theirs.guard) == 1 and condition is None:
                ours, theirs = (ours, theirs) if (both[0], True) in ours.guard else (theirs, ours)
                condition = both[0].condition
            arms = arms - {(both[0], True), (both[0], False)} | both[0].guard
        condition = self._signal(ours.guard) if condition is None else condition
        self.builder.known = {}
        self.memory.blocks, self.memory.owned = ours.blocks, set()
        self.memory.merge(condition, theirs.blocks)
        carried = {
            name: (size, self.memory.merged(condition, value, theirs.carried[name][1], size))
            for name, (size, value) in ours.carried.items()
        }
        known = {
            signal: (min(low, theirs.known[signal][0]), max(high, theirs.known[signal][1]))
            for signal, (low, high) in ours.known.items()
            if signal in theirs.known
        }
        known = {signal: span for signal, span in known.items() if span != (signal.low, signal.high)}
        return _Path(frozenset(arms), known, self.memory.blocks, carried)

    def _signal_of(self, guard: Guard) -> Integer:
        builder = self.builder
        reached: Integer = 0 if guard else 1
        for fork, side in sorted(guard, key=lambda arm: (arm[0].number, arm[1])):
            taken = fork.condition if side else builder.negation(fork.condition)
            reached = builder.either(reached, builder.both(self._signal(fork.guard), taken))
        return reached


def _latches(function: Function) -> dict[int, int]:
    """For each loop's first block, the last one that jumps back to it."""
    jumps = (
        (function.labels[label], index)
        for index, block in enumerate(function.blocks)
        for label in block[-1].labels[: 2 - block[-1].is_hint if block[-1].opcode == "br" else None]
    )
    return {target: index for target, index in jumps if target <= index}
