"""Unrolling a finite system into an incremental SAT solver."""

from collections.abc import Hashable, Iterable, Sequence
from operator import itemgetter

from bmc.engines.budget import Budget
from bmc.engines.sat.aig import TRUE, Netlist
from bmc.engines.solvers.sat import Sat
from encoders.transition.system import Valuation, Value


class ClauseUnrolling:
    """Each step has a table from the netlist's literals to the solver's; negations count from its end."""

    def __init__(self, netlist: Netlist, initial: bool) -> None:
        self._netlist = netlist
        self._solver = Sat("cadical153")
        self._solver.add([TRUE])
        self._variables = TRUE
        self._templates = [itemgetter(*clause) for clause in netlist.frame_clauses]
        self._tables: list[list[int]] = []
        table = self._add_state(self._fresh(len(netlist.latches)), netlist.size)
        if initial:
            self._solver.add_all([table[literal] for literal in clause] for clause in netlist.init_clauses)
            self._solver.add_all([table[literal]] for literal in netlist.init)

    @property
    def depth(self) -> int:
        return len(self._tables) - 1

    def extend(self) -> None:
        netlist, table = self._netlist, self._tables[-1]
        self._solver.add_all([table[literal]] for literal in (-netlist.target, *netlist.trans))
        self._add_state([table[literal] for literal in netlist.nexts], netlist.frame_size)

    def reaches(self, budget: Budget, seconds: float) -> bool | None:
        return self._solver.solve([self._tables[-1][self._netlist.target]], budget, seconds)

    def steps(self) -> list[Valuation]:
        true, system, words = self._solver.model(), self._netlist.system, self._netlist.words
        steps: list[Valuation] = []
        for table in self._tables:
            step: dict[str, Value] = {}
            for variable in system.states if table is self._tables[-1] else system.variables:
                value = sum(true(table[bit]) << place for place, bit in enumerate(words[variable.name]))
                step[variable.name] = bool(value) if variable.now.symbol_type().is_bool_type() else value
            steps.append(step)
        return steps

    def states(self) -> list[Hashable]:
        true = self._solver.model()
        return [tuple(true(table[latch]) for latch in self._netlist.latches) for table in self._tables]

    def separate(self, first: int, second: int) -> None:
        pairs = [(self._tables[first][n], self._tables[second][n]) for n in self._netlist.latches]
        differ = self._fresh(len(pairs))
        for literal, (a, b) in zip(differ, pairs, strict=True):
            self._solver.add_all(([-literal, a, b], [-literal, -a, -b]))
        self._solver.add([-TRUE, *differ])

    def _fresh(self, count: int) -> Sequence[int]:
        self._variables += count
        return range(self._variables - count + 1, self._variables + 1)

    def _add_state(self, latches: Iterable[int], size: int) -> list[int]:
        table = [0, TRUE, *latches]
        table += self._fresh(size + 1 - len(table))
        table += [-literal for literal in table[:0:-1]]
        self._tables.append(table)
        self._solver.add_all(template(table) for template in self._templates)
        self._solver.add_all([table[literal]] for literal in self._netlist.invar)
        return table
