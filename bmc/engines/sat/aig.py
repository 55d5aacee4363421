"""A finite system as gates, and those as clauses: built once, and renumbered for each step of an unrolling.

Literals are DIMACS integers, in which 1 is true.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from bmc.engines.budget import Budget
from encoders.temporal.reachability import Goal
from encoders.transition.abstraction import structure_of
from encoders.transition.bitblast import Circuits
from encoders.transition.structure import bottom_up, width
from encoders.transition.system import Term

TRUE = 1
_AND, _ITE = 2, 3
"""A gate's kind is the number of its operands."""


class _Gates:
    """Structurally hashed, with constants propagated."""

    def __init__(self) -> None:
        self.operands: list[tuple[int, ...]] = [(), ()]
        self._nodes: dict[tuple[int, ...], int] = {}

    def leaf(self) -> "_Wire":
        self.operands.append(())
        return _Wire(self, len(self.operands) - 1)

    def both(self, a: int, b: int) -> int:
        if a == -TRUE or b == -TRUE or a == -b:
            return -TRUE
        if a in (TRUE, b):
            return b
        return a if b == TRUE else self._gate((a, b) if a < b else (b, a))

    def choose(self, condition: int, a: int, b: int) -> int:
        if condition < 0:
            condition, a, b = -condition, b, a
        if condition == TRUE or a == b:
            return a
        if abs(a) in (TRUE, condition):
            return -self.both(-condition, -b) if a > 0 else self.both(-condition, b)
        if abs(b) in (TRUE, condition):
            return -self.both(condition, -a) if b in (TRUE, -condition) else self.both(condition, a)
        return self._gate((condition, a, b)) if a > 0 else -self._gate((condition, -a, -b))

    def _gate(self, operands: tuple[int, ...]) -> int:
        node = self._nodes.setdefault(operands, len(self.operands))
        if node == len(self.operands):
            self.operands.append(operands)
        return node


class _Wire:
    """A literal, with the operators that `Circuits` asks of a bit."""

    __slots__ = ("gates", "literal")

    def __init__(self, gates: _Gates, literal: int) -> None:
        self.gates, self.literal = gates, literal

    def __invert__(self) -> "_Wire":
        return _Wire(self.gates, -self.literal)

    def __and__(self, other: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.both(self.literal, other.literal))

    def __or__(self, other: "_Wire") -> "_Wire":
        return _Wire(self.gates, -self.gates.both(-self.literal, -other.literal))

    def __xor__(self, other: "_Wire") -> "_Wire":
        return ~self.equiv(other)

    def equiv(self, other: "_Wire") -> "_Wire":
        a, b = (self.literal, other.literal)[:: 1 if abs(self.literal) < abs(other.literal) else -1]
        return _Wire(self.gates, self.gates.choose(a, b, -b))

    def imp(self, other: "_Wire") -> "_Wire":
        return ~self | other

    def ite(self, then: "_Wire", otherwise: "_Wire") -> "_Wire":
        return _Wire(self.gates, self.gates.choose(self.literal, then.literal, otherwise.literal))

    def satisfiable(self) -> bool:
        return self.literal != -TRUE


class Netlist:
    """Variables 2, 3, ... are the latches. An assigned variable is not a leaf but the gates of its value."""

    def __init__(self, goal: Goal, budget: Budget) -> None:
        self.system = system = goal.system
        self._gates = gates = _Gates()
        self._circuits = Circuits(_Wire(gates, TRUE))
        self._values: dict[Term, list[_Wire]] = {}
        structure = structure_of(system)
        self._widths = {s: width(v) for v in system.variables for s in (v.now, v.next) if s is not None}
        steps = structure.parts(system.trans)
        stepped = {name for part in steps for name in part.next}
        unstepped = {v.now for v in system.states if v.name not in stepped}
        invar, derived = self._constrain([p.term for p in structure.parts(system.invar)], unstepped, budget)
        stored = [variable for variable in system.states if variable.now not in derived]
        trans, _ = self._constrain([part.term for part in steps], {v.next for v in stored}, budget)
        init, _ = self._constrain(system.init, set(), budget)
        target = self._bits(goal.target, budget)[0]
        latches = [bit for variable in stored for bit in self._bits(variable.now, budget)]
        nexts = [bit for variable in stored for bit in self._bits(variable.next, budget)]
        words = {variable.name: self._bits(variable.now, budget) for variable in system.variables}

        self._uses = Counter(abs(operand) for operands in gates.operands for operand in operands)
        self._nodes = [0, TRUE, *latches]
        self._numbers = {node: number for number, node in enumerate(self._nodes)}
        self.latches = range(2, len(self._nodes))
        self.nexts = self._renumber(nexts)
        self.words = {name: self._renumber(bits) for name, bits in words.items()}
        self.init, self.invar, self.trans = (self._renumber(self._split(c)) for c in (init, invar, trans))
        self.target = self._renumber([target])[0]
        exact = [self.target, *self.nexts, *(bit for bits in self.words.values() for bit in bits)]
        self.frame_clauses = self.clauses([*self.invar, *self.trans, *exact, *(-bit for bit in exact)])
        """What each step of an unrolling defines. They constrain nothing by themselves."""
        self.frame_size = self.size
        self.init_clauses = self.clauses(self.init)

    @property
    def size(self) -> int:
        """The highest variable so far."""
        return len(self._nodes) - 1

    def choices(self) -> list[int]:
        """The leaves that are not latches: inputs, and next values that no assignment fixes."""
        operands = self._gates.operands
        return [n for n in range(self.latches.stop, self.size + 1) if not operands[self._nodes[n]]]

    def clauses(self, wanted: Iterable[int]) -> list[list[int]]:
        """Clauses by which each wanted literal implies what it stands for (Plaisted and Greenbaum)."""
        stack = [self._nodes[literal] if literal > 0 else -self._nodes[-literal] for literal in wanted]
        operands_of, done, clauses = self._gates.operands, set(), []
        while stack:
            literal = stack.pop()
            if literal in done or not (operands := operands_of[abs(literal)]):
                continue
            done.add(literal)
            if len(operands) == _ITE:
                condition, a, b = operands
                a, b = (a, b) if literal > 0 else (-a, -b)
                implied = [[-condition, a], [condition, b]]
            else:
                conjuncts = self._split(operands, shared=False)
                implied = [[each] for each in conjuncts] if literal > 0 else [[-each for each in conjuncts]]
            for clause in implied:
                stack += clause
                clauses.append(self._renumber([-literal, *clause]))
        return clauses

    def _split(self, literals: Sequence[int], shared: bool = True) -> list[int]:
        """The conjuncts of a conjunction. Unless `shared`, a gate that others read too stays whole."""
        found, seen, stack = [], {TRUE}, list(literals)
        while stack:
            if (literal := stack.pop()) in seen:
                continue
            seen.add(literal)
            operands = self._gates.operands[literal] if literal > 0 else ()
            if len(operands) == _AND and (shared or self._uses[literal] == 1):
                stack += operands
            else:
                found.append(literal)
        return found

    def _renumber(self, literals: Iterable[int]) -> list[int]:
        """Densely, since the solver pays for each variable whether or not a clause mentions it."""
        numbers, renumbered = self._numbers, []
        for literal in literals:
            if (node := abs(literal)) not in numbers:
                numbers[node] = len(self._nodes)
                self._nodes.append(node)
            renumbered.append(numbers[node] if literal > 0 else -numbers[node])
        return renumbered

    def _constrain(
        self, conjuncts: Iterable[Term], assignable: set[Term], budget: Budget
    ) -> tuple[list[int], set[Term]]:
        """The literals of the conjuncts that are left, and the symbols that the others assigned."""
        left, assigned = [], set()
        for term in conjuncts:
            if (term.is_equals() or term.is_iff()) and (symbol := term.arg(0)) in assignable:
                self._bits(term.arg(1), budget)
                # A symbol that nothing has read yet can be no part of a circular definition.
                if symbol not in self._values:
                    self._values[symbol] = self._values[term.arg(1)]
                    assigned.add(symbol)
                    continue
            left.append(term)
        return [self._bits(term, budget)[0] for term in left], assigned

    def _bits(self, root: Term, budget: Budget) -> list[int]:
        values = self._values
        for count, term in enumerate(bottom_up(root, values)):
            if count % 256 == 255:
                budget.check()
            if term.is_symbol():
                values[term] = [self._gates.leaf() for _ in range(self._widths[term])]
            else:
                values[term] = self._circuits.apply(term, [values[arg] for arg in term.args()])
        return [wire.literal for wire in values[root]]
