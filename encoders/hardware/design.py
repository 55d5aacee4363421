"""A sequential circuit of words and arrays, which is what a BTOR2 file holds. An AIGER file's are all bits.

A *reference* is a node's number, or its negative for the bitwise complement. Node 1 is the bit 1, and every
node comes after its arguments.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple


class Sort(NamedTuple):
    width: int
    """Of the word, or of each cell of an array."""
    address: int = 0
    """The width of an array's index; 0 for a word."""

    def __str__(self) -> str:
        word = f"{self.width}-bit word"
        return f"array of {word}s with a {self.address}-bit index" if self.address else word


class Node(NamedTuple):
    op: str
    """`input`, `state`, `const`, or one of BTOR2's operators."""
    sort: Sort
    args: tuple[int, ...] = ()
    number: int = 0
    """A constant's value, or the lowest bit of a slice."""


BIT = Sort(1)
FIRST_NODES = (Node("const", BIT, number=0), Node("const", BIT, number=1))


@dataclass(frozen=True)
class Signal:
    """What a trace shows under one name."""

    name: str
    sort: Sort
    parts: tuple[int, ...]
    """One reference, or one for each bit, the least significant first."""


@dataclass(frozen=True)
class Property:
    code: str
    """As witnesses name it: b0, b1, ... for bad states, and j0, j1, ... for justice properties."""
    name: str
    conditions: tuple[int, ...]
    """A bad state's one bit is never 1. The bits of a justice property are not all 1 infinitely often."""

    @property
    def is_justice(self) -> bool:
        return self.code.startswith("j")


@dataclass(frozen=True, eq=False)
class Design:
    is_aiger: bool
    nodes: Sequence[Node]
    inputs: Sequence[int]
    states: Sequence[int]
    """Both in the order of the file, by which witnesses number them."""
    init: Mapping[int, int]
    """A state with none starts at any value. A word may stand for an array that has it in every cell."""
    next: Mapping[int, int]
    """A state with none takes any value at each step."""
    constraints: Sequence[int]
    """Bits that are 1 at every step of a run, up to and including a bad one."""
    fairness: Sequence[int]
    """Bits that are 1 infinitely often in a run that refutes a justice property."""
    properties: Sequence[Property]
    signals: Sequence[Signal]
    """Every input and state is part of one, and comes before the outputs and wires. Names are distinct."""

    @cached_property
    def variables(self) -> dict[int, str]:
        """The names by which engines and certificates know the inputs and the states."""
        inputs = {node: f"i{place}" for place, node in enumerate(self.inputs)}
        return inputs | {node: f"s{place}" for place, node in enumerate(self.states)}

    @cached_property
    def reset_order(self) -> list[int]:
        """The initialised states and all that their values read, each after that. May raise `CycleError`."""
        reads: dict[int, list[int]] = {}
        stack = list(self.init)
        while stack:
            if (node := stack.pop()) not in reads:
                reads[node] = list(
                    map(abs, [self.init[node]] if node in self.init else self.nodes[node].args)
                )
                stack += reads[node]
        return list(TopologicalSorter(reads).static_order())

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The nodes that the roots depend on at any step, in order."""
        seen, stack = set(), list(roots)
        while stack:
            if (node := abs(stack.pop())) not in seen:
                seen.add(node)
                stack += self.nodes[node].args or [
                    each[node] for each in (self.init, self.next) if node in each
                ]
        return sorted(seen)
