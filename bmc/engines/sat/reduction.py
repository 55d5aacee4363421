"""A smaller circuit with the same runs to the target, and the way back from it for runs and proofs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from bmc.errors import InternalError
from encoders.transition.circuit import TRUE, Circuit, Gates

Path: TypeAlias = Sequence[Collection[int]]
"""Literals of leaves for each step: the first step's latches, and every step's inputs. Others are false."""
INITIAL = 0
"""In a clause of an invariant, this stands for being in an initial state."""


@dataclass(frozen=True)
class Reduction:
    original: Circuit
    circuit: Circuit
    """Only the cone of influence. Its latches are nodes 2, 3, ..., and its inputs follow them."""
    origins: Sequence[int]
    """A table of the original's literals, which are equal to the circuit's in every run."""
    equal: tuple[tuple[int, int], ...] = ()
    """The pairs of the original's literals that were merged. That all are equal is inductive."""

    @classmethod
    def of(cls, original: Circuit) -> "Reduction":
        size = len(original.gates.operands)
        return cls(original, *_cone(original, [*range(size), *range(1 - size, 0)]))

    @property
    def size(self) -> int:
        return len(self.circuit.gates.operands)

    @cached_property
    def nameable(self) -> list[int]:
        """The nodes that a certificate can speak of: those that read only the model's variables."""
        original = self.original
        named = {TRUE, *(bit for bits in original.words.values() for bit in bits)}
        for node, operands in original.logic:
            if named.issuperset(map(abs, operands)):
                named.add(node)
        return [node for node in range(TRUE, self.size) if abs(self.origins[node]) in named]

    def merged(self, leaders: Mapping[int, int]) -> "Reduction":
        """The reduction with each of these nodes replaced by its leader, which equals it in every run."""
        circuit, gates = self.circuit, Gates()
        table = circuit.gates.table()
        for node in range(TRUE + 1, self.size):
            operands = circuit.gates.operands[node]
            if node in leaders:
                value = table[leaders[node]]
            else:
                value = gates.copy(operands, table) if operands else gates.leaf()
            table[node], table[-node] = value, -value
        origins, equal, nameable = [0] * (2 * len(gates.operands) - 1), [], set(self.nameable)
        for node in (*self.nameable, *range(TRUE, self.size)):
            if not origins[table[node]]:
                origins[table[node]], origins[-table[node]] = self.origins[node], self.origins[-node]
            elif node in nameable and origins[table[node]] != self.origins[node]:
                equal.append((self.origins[node], origins[table[node]]))
            nameable.discard(node)
        latches = [latch for latch in circuit.nexts if latch not in leaders]
        smaller = _mapped(circuit, gates, table, latches, circuit.init)
        return Reduction(self.original, *_cone(smaller, origins), (*self.equal, *equal))

    def steps(self, path: Path) -> list[dict[str, int]]:
        """The value of each of the original's variables along the path, until the target is reached."""
        original, steps = self.original, []
        state = [(latch, 1) for latch, literal in original.resets.items() if literal > 0]
        for literals in path:
            table = original.simulate([*state, *((self.origins[leaf], 1) for leaf in literals if leaf > 0)])
            words = original.words.items()
            steps.append({name: sum(table[b] << k for k, b in enumerate(bits)) for name, bits in words})
            asked = (*original.invar, *(original.init if len(steps) == 1 else ()))
            if not all(table[literal] for literal in asked):
                break
            if table[original.target]:
                return steps
            if not all(table[literal] for literal in original.trans):
                break
            state = [(latch, table[value]) for latch, value in original.nexts.items()]
        raise InternalError("a run that was found does not reach the target of the whole circuit")

    def certificate(
        self, clauses: Iterable[Iterable[int]] = (), steps: int = 0, apart: Sequence[tuple[int, int]] = ()
    ) -> dict[str, Any]:
        """A proof about the circuit, as `bmc.certificates.invariant` takes one about the original."""
        original, operands = self.original, self.original.gates.operands
        # In the order of the gates, each equality is an easy consequence of those before it.
        equal = sorted(self.equal, key=lambda pair: (bool(operands[abs(pair[0])]), abs(pair[0])))
        facts = [clause for a, b in equal for clause in ([a, -b], [-a, b]) if TRUE not in clause]
        initial = original.gates.every(self.origins[literal] for literal in self.circuit.init)
        facts += [
            [initial if each == INITIAL else self.origins[each] for each in clause] for clause in clauses
        ]
        state = [self.origins[latch] for latch in self.circuit.nexts] if apart else []
        nodes = original.gates.cone([*state, *(literal for clause in facts for literal in clause)])
        leaves, gates = [n for n in nodes if not operands[n]], [n for n in nodes if operands[n]]
        table = original.gates.table()
        for number, node in enumerate((*leaves, *gates), start=TRUE + 1):
            table[node], table[-node] = number, -number
        names = {bit: [name, k] for name, bits in original.words.items() for k, bit in enumerate(bits)}
        document = {
            "bits": [names[leaf] for leaf in leaves],
            "gates": [[table[operand] for operand in operands[gate]] for gate in gates],
            "clauses": [[table[literal] for literal in clause] for clause in facts],
            "steps": steps,
        }
        if apart:
            document |= {"state": [table[latch] for latch in state], "apart": [list(pair) for pair in apart]}
        return document


def _cone(circuit: Circuit, origins: Sequence[int]) -> tuple[Circuit, list[int]]:
    """Constraints stay, with all that they read: any of them may rule a run out."""
    roots = (circuit.target, *circuit.invar, *circuit.trans, *circuit.conditions)
    nodes, operands = circuit.gates.cone(roots, circuit.nexts), circuit.gates.operands
    nodes.sort(key=lambda node: 0 if node in circuit.nexts else 2 if operands[node] else 1)
    gates, table = Gates(), circuit.gates.table()
    for node in nodes:
        value = gates.copy(operands[node], table) if operands[node] else gates.leaf()
        table[node], table[-node] = value, -value
    kept = [0] * (2 * len(gates.operands) - 1)
    for node in (*reversed(nodes), TRUE):
        kept[table[node]], kept[-table[node]] = origins[node], origins[-node]
    latches = [node for node in nodes if node in circuit.nexts]
    init = [*(circuit.resets[latch] for latch in latches if latch in circuit.resets), *circuit.conditions]
    return _mapped(circuit, gates, table, latches, init), kept


def _mapped(
    circuit: Circuit, gates: Gates, table: Sequence[int], latches: Iterable[int], init: Iterable[int]
) -> Circuit:
    def conjuncts(literals: Iterable[int]) -> tuple[int, ...]:
        return gates.conjuncts(table[literal] for literal in literals)

    return replace(
        circuit,
        gates=gates,
        nexts={table[latch]: table[circuit.nexts[latch]] for latch in latches},
        init=conjuncts(init),
        invar=conjuncts(circuit.invar),
        trans=conjuncts(circuit.trans),
        target=table[circuit.target],
        words={},
    )
