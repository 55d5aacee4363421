"""Signals that are constant, or equal to others, in every run (van Eijk's signal correspondence).

Simulation proposes classes, and they are split until their equality is inductive. In each round the solver
sees the circuit with the classes already merged (speculative reduction), which makes most queries trivial.

Only resets, and the constraints of earlier steps, are assumed. An equality that rested on a constraint of
its own step could, once merged, erase that constraint.
"""

import random
from collections.abc import Sequence

from bmc.engines.sat.cnf import Encoder
from bmc.engines.sat.reduction import Reduction
from bmc.engines.solvers.sat import Sat, Work
from encoders.transition.circuit import TRUE, Circuit, Gates

_RUNS = 120
_ONES = (1 << _RUNS) - 1
_QUIET_STEPS = 8
"""The first simulation ends when so many steps have split nothing."""
_CONFLICTS = 1000
"""An equality that takes more is given up."""


def equivalences(reduction: Reduction, with_gates: bool) -> Work[dict[int, int]]:
    """A map from latches, and optionally gates, to earlier literals that equal them in every run."""
    circuit, operands = reduction.circuit, reduction.circuit.gates.operands
    nodes = [node for node in reduction.nameable if node in circuit.resets or (with_gates and operands[node])]
    classes = _Classes(circuit, nodes)
    yield from classes.simulate(classes.start(), [], _QUIET_STEPS)
    for initial in (True, False):
        while classes.leaders and not (yield from classes.confirm(initial)):
            pass
    return classes.by_node()


class _Classes:
    def __init__(self, circuit: Circuit, nodes: Sequence[int]) -> None:
        self._circuit, self._random = circuit, random.Random(0)
        first = circuit.simulate((latch, literal > 0) for latch, literal in circuit.resets.items())
        self.leaders = {node if first[node] else -node: TRUE for node in nodes}
        """Each literal, with the first of its class. All are true in one initial state, which fixes signs."""

    def by_node(self) -> dict[int, int]:
        return {abs(literal): leader if literal > 0 else -leader for literal, leader in self.leaders.items()}

    def start(self) -> list[int]:
        resets = self._circuit.resets
        return [_ONES * (resets[n] > 0) if n in resets else self._noise() for n in self._circuit.nexts]

    def simulate(self, state: list[int], inputs: list[int], patience: int) -> Work[None]:
        """Split classes by random runs from this state. The first run starts with these inputs."""
        circuit, alive, quiet = self._circuit, _ONES, 0
        while alive and self.leaders and quiet < patience:
            values = [self._near(bit) for bit in inputs] or [self._noise() for _ in circuit.inputs]
            leaves = zip((*circuit.nexts, *circuit.inputs), (*state, *values), strict=True)
            table = circuit.simulate(leaves, _ONES)
            quiet = 0 if self._split(table, alive) else quiet + 1
            for literal in (*circuit.invar, *circuit.trans):
                alive &= table[literal]
            state, inputs = [table[value] for value in circuit.nexts.values()], []
            yield

    def confirm(self, initial: bool) -> Work[bool]:
        """Whether the classes hold initially, or else are kept by a step. Splits those that fail."""
        circuit, gates, leaders = self._circuit, Gates(), self.by_node()
        assumed: list[tuple[int, int]] = []
        if initial:
            resets = circuit.resets
            state = [
                (TRUE if resets[n] > 0 else -TRUE) if n in resets else gates.leaf() for n in circuit.nexts
            ]
        else:
            table, pairs = _speculate(circuit, gates, [gates.leaf() for _ in circuit.nexts], leaders)
            assumed = [*pairs.values(), *((table[each], TRUE) for each in (*circuit.invar, *circuit.trans))]
            state = [table[value] for value in circuit.nexts.values()]
            yield
        table, claimed = _speculate(circuit, gates, state, leaders)
        inputs = [table[leaf] for leaf in circuit.inputs]
        if not claimed:
            return True
        solver = Sat("minisat")
        encode = Encoder(gates, solver.add)
        for a, b in assumed:
            solver.add_all(([encode(a), -encode(b)], [-encode(a), encode(b)]))
        state = list(map(encode, state))
        before, confirmed = dict(self.leaders), True
        for node, pair in claimed.items():
            literal = node if node in before else -node
            if self.leaders.get(literal) != before[literal]:
                continue
            a, b = map(encode, pair)
            differ = solver.attempt([a, -b], _CONFLICTS)
            if differ is False:
                differ = solver.attempt([-a, b], _CONFLICTS)
            if differ is None:
                del self.leaders[literal]
            elif differ:
                true = solver.model()
                chosen = [true(encode.numbers[leaf] or -TRUE) for leaf in inputs]
                yield from self.simulate([_ONES * true(latch) for latch in state], [*map(int, chosen)], 1)
            confirmed &= differ is False
            yield
        return confirmed

    def _split(self, table: Sequence[int], alive: int) -> bool:
        leaders, founders = self.leaders, dict[tuple[int, int], int]()
        strays = [each for each, leader in leaders.items() if (table[each] ^ table[leader]) & alive]
        for literal in strays:
            leaders[literal] = founders.setdefault((leaders[literal], table[literal] & alive), literal)
            if leaders[literal] == literal:
                del leaders[literal]
        return bool(strays)

    def _noise(self) -> int:
        return self._random.getrandbits(_RUNS)

    def _near(self, bit: int) -> int:
        """This value in the first run and in most others, since what splits one class nearly splits more."""
        return _ONES * bit ^ (self._noise() & self._noise() & self._noise() & ~1)


def _speculate(
    circuit: Circuit, gates: Gates, state: Sequence[int], leaders: dict[int, int]
) -> tuple[list[int], dict[int, tuple[int, int]]]:
    """Build one step with each node replaced by the leader of its class.

    Gives the table of new literals, and for each replaced node its own literal and its leader's.
    """
    table, pairs = circuit.gates.table(), {}
    latches = dict(zip(circuit.nexts, state, strict=True))
    for node in range(TRUE + 1, len(circuit.gates.operands)):
        operands = circuit.gates.operands[node]
        value = gates.copy(operands, table) if operands else latches.get(node) or gates.leaf()
        if node in leaders and value != table[leaders[node]]:
            pairs[node] = value, table[leaders[node]]
            value = table[leaders[node]]
        table[node], table[-node] = value, -value
    return table, pairs
