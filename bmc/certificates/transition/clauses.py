"""A certificate's obligations about a circuit, decided by a SAT solver on a plain Tseitin encoding."""

import operator
from collections.abc import Iterable, Sequence
from itertools import count

from bmc.certificates.transition.induction import Certificate, Malformed, Part
from bmc.engines.budget import Budget
from bmc.engines.solvers.sat import Sat
from encoders.transition.circuit import AND, ITE, TRUE, Circuit


def failed_obligation(circuit: Circuit, certificate: Certificate, budget: Budget) -> str | None:
    steps = _Steps(circuit, certificate)
    for name, statements in certificate.obligations():
        solver = steps.start()
        for verb, part, at in statements:
            budget.check()
            for clause in steps.clauses(part, at):
                if verb == "prove" and solver.solve([-literal for literal in clause], budget):
                    return name
                solver.add(clause)
    return None


class _Steps:
    def __init__(self, circuit: Circuit, certificate: Certificate) -> None:
        self._circuit, self._gates = circuit, circuit.gates.clone()
        table = certificate.table(
            TRUE, operator.neg, lambda name, k: circuit.words[name][k], self._gates.copy
        )
        if certificate.formula or certificate.variables:
            raise Malformed("a circuit has only bits")
        self._lemma = [[table[literal] for literal in clause] for clause in certificate.clauses]
        self._state = [abs(table[each]) for each in certificate.state if abs(table[each]) in circuit.nexts]
        read = [
            circuit.target,
            *circuit.invar,
            *circuit.trans,
            *(x for clause in self._lemma for x in clause),
        ]
        self._latches = [node for node in self._gates.cone(read, circuit.nexts) if node in circuit.nexts]

    def start(self) -> Sat:
        self._solver, self._fresh = Sat("cadical"), count(TRUE + 1)
        self._variables: dict[int, dict[int, int]] = {}
        """For each step, the solver's literal of each of the circuit's."""
        self._solver.add([TRUE])
        return self._solver

    def clauses(self, part: Part, at: Sequence[int]) -> list[list[int]]:
        circuit, step = self._circuit, at[0]
        match part:
            case "lemma":
                self._at((literal for clause in self._lemma for literal in clause), step)
                return [[self._variables[step][literal] for literal in clause] for clause in self._lemma]
            case "link" | "forgetful link":
                latches = self._latches if part == "link" else self._state
                values = self._at([circuit.nexts[latch] for latch in latches], step)
                pairs = zip(values, self._at(latches, step + 1), strict=True)
                return [clause for a, b in pairs for clause in ([a, -b], [-a, b])]
            case "differ":
                clauses, flags = [], [next(self._fresh) for _ in self._state]
                for flag, a, b in zip(flags, *(self._at(self._state, each) for each in at), strict=True):
                    clauses += [[-flag, a, b], [-flag, -a, -b]]
                return [*clauses, [-TRUE, *flags]]
        units = {
            "init": circuit.init,
            "invar": circuit.invar,
            "trans": circuit.trans,
            "safe": [-circuit.target],
        }
        return [[literal] for literal in self._at(units[part], step)]

    def _at(self, literals: Iterable[int], step: int) -> list[int]:
        literals, known = list(literals), self._variables.setdefault(step, {TRUE: TRUE, -TRUE: -TRUE})
        for node in self._gates.cone(literal for literal in literals if literal not in known):
            if node in known:
                continue
            gate = next(self._fresh)
            known[node], known[-node] = gate, -gate
            operands = [known[operand] for operand in self._gates.operands[node]]
            if len(operands) == AND:
                a, b = operands
                self._solver.add_all(([-gate, a], [-gate, b], [gate, -a, -b]))
            elif len(operands) == ITE:
                c, a, b = operands
                self._solver.add_all(([-gate, -c, a], [gate, -c, -a], [-gate, c, b], [gate, c, -b]))
        return [known[literal] for literal in literals]
