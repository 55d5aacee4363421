"""A finite system's terms as a circuit. An assigned variable is not a leaf but the gates of its value."""

from collections.abc import Callable, Iterable
from typing import Any

from encoders.transition.abstraction import structure_of
from encoders.transition.bitblast import Circuits
from encoders.transition.circuit import TRUE, Circuit, Gates
from encoders.transition.structure import bottom_up, width
from encoders.transition.system import Goal, Memory, Term, Variable


def circuit_of(goal: Goal, pause: Callable[[], None] = lambda: None) -> Circuit:
    """Bit-blast a goal, or raise `NoCircuit`. `pause` is called now and then, and may raise to stop."""
    system, netlist = goal.system, _Netlist(goal, pause)
    structure = structure_of(system)
    steps = structure.parts(system.trans)
    stepped = {name for part in steps for name in part.next}
    unstepped = {v.now for v in system.states if v.name not in stepped}
    invar, derived = netlist.constrain([part.term for part in structure.parts(system.invar)], unstepped)
    stored = [variable for variable in system.states if variable.now not in derived]
    trans, _ = netlist.constrain([part.term for part in steps], {variable.next for variable in stored})
    init, _ = netlist.constrain(system.init, set())
    nexts = {
        latch: value
        for variable in stored
        for latch, value in zip(netlist.bits(variable.now), netlist.bits(variable.next), strict=True)
    }
    words = {variable.name: netlist.bits(variable.now) for variable in system.variables}
    return Circuit(netlist.gates, nexts, init, invar, trans, netlist.bits(goal.target)[0], words)


def value_of(variable: Variable, bits: Any) -> Any:
    """The variable's value, from that of its bits as an unsigned integer."""
    kind = variable.now.symbol_type()
    if kind.is_array_type():
        size = kind.elem_type.width
        cells = (bits >> start & (1 << size) - 1 for start in range(0, width(variable), size))
        return Memory(0, {index: cell for index, cell in enumerate(cells) if cell})
    return bool(bits) if kind.is_bool_type() else bits


class _Netlist:
    def __init__(self, goal: Goal, pause: Callable[[], None]) -> None:
        self.gates = Gates()
        self._pause = pause
        self._circuits = Circuits(_Wire(self.gates, TRUE))
        self._values: dict[Term, list[_Wire]] = {}
        self._widths = {s: width(v) for v in goal.system.variables for s in (v.now, v.next) if s is not None}

    def constrain(
        self, conjuncts: Iterable[Term], assignable: set[Term]
    ) -> tuple[tuple[int, ...], set[Term]]:
        """The literals of the conjuncts that are left, and the symbols that the others assigned."""
        left, assigned = [], set()
        for term in conjuncts:
            if (term.is_equals() or term.is_iff()) and (symbol := term.arg(0)) in assignable:
                self.bits(term.arg(1))
                # A symbol that nothing has read yet can be no part of a circular definition.
                if symbol not in self._values:
                    self._values[symbol] = self._values[term.arg(1)]
                    assigned.add(symbol)
                    continue
            left.append(term)
        return self.gates.conjuncts([self.bits(term)[0] for term in left]), assigned

    def bits(self, root: Term) -> list[int]:
        values = self._values
        for count, term in enumerate(bottom_up(root, values)):
            if count % 256 == 255:
                self._pause()
            if term.is_symbol():
                values[term] = [_Wire(self.gates, self.gates.leaf()) for _ in range(self._widths[term])]
            else:
                values[term] = self._circuits.apply(term, [values[arg] for arg in term.args()])
        return [wire.literal for wire in values[root]]


class _Wire:
    """A literal, with the operators that `Circuits` asks of a bit."""

    __slots__ = ("gates", "literal")

    def __init__(self, gates: Gates, literal: int) -> None:
        self.gates, self.literal = gates, literal

    def __invert__(self) -> "_Wire":
        return _Wire(self.gates, -self.literal)

    def __and__(self, other: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.both(self.literal, other.literal))

    def __or__(self, other: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.either(self.literal, other.literal))

    def __xor__(self, other: "_Wire") -> "_Wire":
        return ~self.equiv(other)

    def equiv(self, other: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.choose(self.literal, other.literal, -other.literal))

    def imp(self, other: "_Wire") -> "_Wire":
        return ~self | other

    def ite(self, then: "_Wire", otherwise: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.choose(self.literal, then.literal, otherwise.literal))

    def satisfiable(self) -> bool:
        return self.literal != -TRUE
