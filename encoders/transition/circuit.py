"""A finite system as gates and latches, with a target to reach.

A literal is a node's number, negative if it is negated, as in DIMACS; node 1 is true. A *table* is a list
with an entry for each literal, in which negative literals count from the end.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

TRUE = 1
AND, ITE = 2, 3
"""A gate's kind is the number of its operands. A leaf has none."""


class Gates:
    """Structurally hashed, with constants propagated. A gate's number is higher than its operands'."""

    def __init__(self) -> None:
        self.operands: list[tuple[int, ...]] = [(), ()]
        self._nodes: dict[tuple[int, ...], int] = {}

    def clone(self) -> "Gates":
        other = Gates()
        other.operands, other._nodes = list(self.operands), dict(self._nodes)
        return other

    def table(self, true: int = TRUE, false: int = -TRUE) -> list[int]:
        """A table in which every node but the constant is false."""
        count = len(self.operands) - 2
        return [0, true, *[false] * count, *[true] * count, false]

    def leaf(self) -> int:
        self.operands.append(())
        return len(self.operands) - 1

    def both(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a == -TRUE or b == -TRUE or a == -b:
            return -TRUE
        if a in (TRUE, b):
            return b
        if b == TRUE:
            return a
        if b < 0 and len(left := self.operands[-a]) == AND == len(right := self.operands[-b]):
            # A multiplexer or an exclusive or, as an and-inverter graph spells it.
            for condition, then in (left, left[::-1]):
                if -condition in right:
                    return -self.choose(condition, then, right[right[0] == -condition])
        return self._gate((a, b))

    def either(self, a: int, b: int) -> int:
        return -self.both(-a, -b)

    def every(self, literals: Iterable[int]) -> int:
        result = TRUE
        for literal in literals:
            result = self.both(result, literal)
        return result

    def choose(self, condition: int, a: int, b: int) -> int:
        if a == -b and abs(a) < abs(condition):
            condition, a, b = a, condition, -condition
        if condition < 0:
            condition, a, b = -condition, b, a
        if condition == TRUE or a == b:
            return a
        if abs(a) in (TRUE, condition):
            return self.either(condition, b) if a > 0 else self.both(-condition, b)
        if abs(b) in (TRUE, condition):
            return self.either(-condition, a) if b in (TRUE, -condition) else self.both(condition, a)
        return self._gate((condition, a, b)) if a > 0 else -self._gate((condition, -a, -b))

    def copy(self, operands: Sequence[int], table: Sequence[int] | Mapping[int, int]) -> int:
        """A gate from elsewhere, whose operands are here what the table says."""
        if len(operands) == AND:
            return self.both(table[operands[0]], table[operands[1]])
        return self.choose(table[operands[0]], table[operands[1]], table[operands[2]])

    def conjuncts(self, literals: Iterable[int]) -> tuple[int, ...]:
        found, seen, stack = [], {TRUE}, list(literals)
        while stack:
            if (literal := stack.pop()) not in seen:
                seen.add(literal)
                if literal > 0 and len(self.operands[literal]) == AND:
                    stack += self.operands[literal]
                else:
                    found.append(literal)
        return tuple(found)

    def cone(self, roots: Iterable[int], nexts: Mapping[int, int] | None = None) -> list[int]:
        """The nodes that the roots read, in order and without the constant; with `nexts`, through latches."""
        seen, stack, nexts = {TRUE}, list(roots), nexts or {}
        while stack:
            if (node := abs(stack.pop())) not in seen:
                seen.add(node)
                stack += self.operands[node] or ([nexts[node]] if node in nexts else ())
        return sorted(seen)[1:]

    def _gate(self, operands: tuple[int, ...]) -> int:
        node = self._nodes.setdefault(operands, len(self.operands))
        if node == len(self.operands):
            self.operands.append(operands)
        return node


@dataclass(frozen=True, eq=False)
class Circuit:
    """Leaves that are not latches are inputs, which take any value at each step."""

    gates: Gates
    nexts: Mapping[int, int]
    """Each latch, with the literal that is its next value."""
    init: tuple[int, ...]
    """Literals that read only latches, and are true at the first step."""
    invar: tuple[int, ...]
    """True at every step of a run."""
    trans: tuple[int, ...]
    """True at every step of a run but the last."""
    target: int
    words: Mapping[str, Sequence[int]]
    """The bits of each of the model's variables, the least significant first."""

    @cached_property
    def resets(self) -> dict[int, int]:
        """Each latch that starts at a constant, with its literal that is then true."""
        return {abs(literal): literal for literal in self.init if abs(literal) in self.nexts}

    @cached_property
    def conditions(self) -> list[int]:
        """The rest of `init`."""
        return [literal for literal in self.init if self.resets.get(abs(literal)) != literal]

    @cached_property
    def logic(self) -> list[tuple[int, tuple[int, ...]]]:
        """Each gate with its operands, as they were when this was first asked."""
        return [(node, operands) for node, operands in enumerate(self.gates.operands) if operands]

    @cached_property
    def inputs(self) -> list[int]:
        leaves = (node for node, operands in enumerate(self.gates.operands) if not operands)
        return [node for node in leaves if node > TRUE and node not in self.nexts]

    def simulate(self, leaves: Iterable[tuple[int, int]], ones: int = 1) -> list[int]:
        """A table of values for one step, of as many runs as `ones` has bits. Other leaves are false."""
        table = self.gates.table(ones, 0)
        for leaf, value in leaves:
            table[leaf], table[-leaf] = value, value ^ ones
        for node, operands in self.logic:
            if len(operands) == AND:
                a, b = operands
                value = table[a] & table[b]
            else:
                condition, a, b = operands
                value = table[condition] & table[a] | table[-condition] & table[b]
            table[node] = value
            table[-node] = value ^ ones
        return table
