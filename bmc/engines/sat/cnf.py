"""Gates as clauses (Tseitin). Variables are numbered densely, since a solver pays for each one."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

from bmc.engines.solvers.sat import eliminated
from encoders.transition.circuit import AND, ITE, TRUE, Circuit, Gates


class Encoder:
    """Hands over the clauses of each gate when it is first needed. Nodes up to `fixed` keep their numbers."""

    def __init__(self, gates: Gates, add: Callable[[list[int]], object], fixed: int = TRUE) -> None:
        self.size = fixed
        self.numbers = [0] * (2 * len(gates.operands) - 1)
        """A table of the solver's literals, with 0 for a node that it does not know."""
        for node in range(TRUE, fixed + 1):
            self.numbers[node], self.numbers[-node] = node, -node
        self._operands, self._add = gates.operands, add
        self._uses = Counter(map(abs, chain.from_iterable(gates.operands)))
        add([TRUE])

    def __call__(self, root: int) -> int:
        numbers, add, waiting = self.numbers, self._add, list[int]()

        def number(literal: int) -> int:
            if not numbers[literal]:
                self.size += 1
                numbers[abs(literal)], numbers[-abs(literal)] = self.size, -self.size
                waiting.append(abs(literal))
            return numbers[literal]

        result = number(root)
        while waiting:
            node = waiting.pop()
            operands, gate = self._operands[node], numbers[node]
            if len(operands) == ITE:
                condition, a, b = map(number, operands)
                add([-gate, -condition, a])
                add([gate, -condition, -a])
                add([-gate, condition, b])
                add([gate, condition, -b])
            elif operands:
                conjuncts = list(map(number, self._conjuncts(operands)))
                for conjunct in conjuncts:
                    add([-gate, conjunct])
                add([gate, *(-conjunct for conjunct in conjuncts)])
        return result

    def _conjuncts(self, operands: Sequence[int]) -> list[int]:
        """An and-gate takes in those below it that nothing else reads."""
        found, stack = [], list(operands)
        while stack:
            literal = stack.pop()
            if literal > 0 and self._uses[literal] == 1 and len(self._operands[literal]) == AND:
                stack += self._operands[literal]
            else:
                found.append(literal)
        return found


class Step:
    """The clauses that define one step of a reduced circuit, whose leaves keep their numbers.

    They constrain nothing by themselves. The fields are those of the circuit, as the solver's literals.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.latches = range(TRUE + 1, TRUE + 1 + len(circuit.nexts))
        self.inputs = range(self.latches.stop, self.latches.stop + len(circuit.inputs))
        gates, arrival = _arrival(circuit)
        self.clauses: list[list[int]] = []
        encode = Encoder(gates, self.clauses.append, self.inputs.stop - 1)
        groups = [[circuit.target], circuit.nexts.values(), circuit.invar, circuit.trans]
        roots = [list(map(encode, group)) for group in (*groups, arrival, arrival.values())]
        self.size = encode.size
        roots = self._eliminate(roots)
        (self.target,), self.nexts, self.invar, self.trans, self.domain, self.next_domain = roots
        """`domain` is the part of `invar` that reads no input; `next_domain` says it of the next state."""

    def start(self, first: int) -> tuple[list[list[int]], int]:
        """The initial states in the domain, as clauses with variables from `first` on; and the last."""
        circuit, clauses = self.circuit, list[list[int]]()
        encode = Encoder(circuit.gates, clauses.append, self.inputs.stop - 1)
        encode.size = first - 1
        units = [[encode(literal)] for literal in (*circuit.init, *_over_latches(circuit))]
        return clauses + units, encode.size

    def _eliminate(self, roots: list[list[int]]) -> list[list[int]]:
        """Resolve inner variables away. That costs as much as some hundred easy queries, and halves each."""
        kept = {*range(TRUE, self.inputs.stop), *map(abs, chain.from_iterable(roots))}
        clauses = eliminated(self.clauses, kept)
        table = [0] * (2 * self.size + 1)
        left = sorted(kept.union(map(abs, chain.from_iterable(clauses))))
        for number, variable in enumerate(left, start=1):
            table[variable], table[-variable] = number, -number
        self.size = len(left)
        self.clauses = [[table[literal] for literal in clause] for clause in clauses]
        return [[table[literal] for literal in group] for group in roots]


def _over_latches(circuit: Circuit) -> list[int]:
    """The conjuncts of `invar` that read no input."""
    free = set(circuit.inputs)
    for node in circuit.gates.cone(circuit.invar):
        if not free.isdisjoint(map(abs, circuit.gates.operands[node])):
            free.add(node)
    return [literal for literal in circuit.invar if abs(literal) not in free]


def _arrival(circuit: Circuit) -> tuple[Gates, dict[int, int]]:
    """The circuit's gates and more, among which is each such conjunct as said of the next state."""
    if not (domain := _over_latches(circuit)):
        return circuit.gates, {}
    gates, table = circuit.gates.clone(), circuit.gates.table()
    for node in gates.cone(domain):
        value = circuit.nexts.get(node) or gates.copy(gates.operands[node], table)
        table[node], table[-node] = value, -value
    return gates, {literal: table[literal] for literal in domain}
