"""A circuit as a binary AIGER file for ABC, and ABC's runs and invariants as the circuit's."""

import re

from bmc.engines.sat.reduction import INITIAL, Path
from encoders.transition.circuit import AND, TRUE, Circuit


class Aig:
    """The circuit as `pdr` takes one: and-gates, latches that start at 0, one output and no constraints.

    Two more latches say that the first step is over, and that a constraint has been broken. A latch with no
    reset takes its first value from one more input.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._free = [latch for latch in circuit.nexts if latch not in circuit.resets]
        self._inputs = [*circuit.inputs, *self._free]
        self._width = max(1, len(self._inputs))  # With no input, a witness does not show its length.
        self._leaves = self._width + len(circuit.nexts) + 2
        self._ands: list[tuple[int, int]] = []
        started, broken = 2 * self._leaves - 2, 2 * self._leaves
        table = circuit.gates.table(1, 0)
        for number, node in enumerate(self._inputs, start=1):
            table[node], table[-node] = 2 * number, 2 * number + 1
        for number, latch in enumerate(circuit.nexts, start=self._width + 1):
            if latch in circuit.resets:
                table[latch] = 2 * number + (circuit.resets[latch] > 0)
            else:
                table[latch] = self._choose(started, 2 * number, table[latch])
            table[-latch] = table[latch] ^ 1
        for node, operands in circuit.logic:
            values = [table[operand] for operand in operands]
            table[node] = self._and(*values) if len(values) == AND else self._choose(*values)
            table[-node] = table[node] ^ 1
        begun = self._choose(started, 1, self._and(*(table[each] for each in circuit.conditions)))
        valid = self._and(broken ^ 1, begun, *(table[each] for each in circuit.invar))
        self._nexts = [table[value] ^ (circuit.resets.get(n, 0) > 0) for n, value in circuit.nexts.items()]
        self._nexts += [1, self._and(valid, *(table[each] for each in circuit.trans)) ^ 1]
        self._output = self._and(valid, table[circuit.target])

    def binary(self) -> bytes:
        counts = (self._leaves + len(self._ands), self._width, len(self._nexts), 1, len(self._ands))
        lines = [" ".join(map(str, ("aig", *counts))), *map(str, (*self._nexts, self._output)), ""]
        data = bytearray("\n".join(lines).encode())
        for number, (high, low) in enumerate(self._ands, start=self._leaves + 1):
            for delta in (2 * number - high, high - low):
                while delta > 127:
                    data.append(delta & 127 | 128)
                    delta >>= 7
                data.append(delta)
        return bytes(data)

    def path(self, witness: str) -> Path:
        """A line of latches, then a line of inputs for each step."""
        rows = witness.partition("#")[0].split("\n")[1:]
        path = [[node for node, bit in zip(self._inputs, row, strict=False) if bit == "1"] for row in rows]
        free = set(self._free)
        return [*path[:1], *([node for node in step if node not in free] for step in path[1:])]

    def clauses(self, table: str) -> list[list[int]]:
        """ABC's invariant, a PLA table of unreachable cubes, as clauses that hold after the first step."""
        circuit = self._circuit
        ones = [*(-circuit.resets.get(latch, -latch) for latch in circuit.nexts), TRUE, -TRUE]
        columns = [ones[int(number)] for number in re.findall(r"\blo(\d+)", table.partition(".ilb")[2])]
        cubes = re.findall(r"^([-01]+) 1$", table, re.MULTILINE)
        return [
            [
                INITIAL,
                *(one if bit == "0" else -one for one, bit in zip(columns, cube, strict=True) if bit != "-"),
            ]
            for cube in cubes
        ]

    def _and(self, *literals: int) -> int:
        result = 1
        for literal in literals:
            if result == 1 or literal in (0, result):
                result = literal
            elif result and literal != 1:
                self._ands.append((max(result, literal), min(result, literal)))
                result = 2 * (self._leaves + len(self._ands))
        return result

    def _choose(self, condition: int, a: int, b: int) -> int:
        if a == b:
            return a
        return self._and(self._and(condition, a) ^ 1, self._and(condition ^ 1, b) ^ 1) ^ 1
