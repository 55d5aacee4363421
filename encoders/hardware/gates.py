"""An AIGER design as the circuit that the SAT engines take, gate for gate."""

from dataclasses import replace

from encoders.hardware.design import Design, Property
from encoders.transition.circuit import TRUE, Circuit, Gates


class GateLevel:
    """The gates are built once for all the properties."""

    def __init__(self, design: Design) -> None:
        gates = Gates()
        self._table = table = [TRUE] * len(design.nodes) + [-TRUE] * (len(design.nodes) - 1)
        for number in range(TRUE + 1, len(design.nodes)):
            args = design.nodes[number].args
            literal = gates.copy(args, table) if args else gates.leaf()
            table[number], table[-number] = literal, -literal
        self._circuit = Circuit(
            gates,
            nexts={table[state]: table[value] for state, value in design.next.items()},
            init=tuple(gates.choose(table[value], table[s], -table[s]) for s, value in design.init.items()),
            invar=gates.conjuncts(table[constraint] for constraint in design.constraints),
            trans=(),
            target=-TRUE,
            words={name: [table[node]] for node, name in design.variables.items()},
        )

    def circuit(self, bad: Property) -> Circuit:
        return replace(self._circuit, target=self._table[bad.conditions[0]])
