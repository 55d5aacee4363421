"""Fair CTL on the part of a model's state graph that is known: some runs, and what is explored from them.

A claim is sure in a state if it is true whatever the unknown successors are, and possible if it is true for
some (three-valued model checking, Bruns and Godefroid 1999). Runs alone can make an existential claim sure; a
universal one needs every successor, which only a small model allows.
"""

from enum import Enum
from typing import TypeAlias

from bmc.smv.language.model import Model
from bmc.smv.semantics.cycles import Edge, on_fair_cycles
from bmc.smv.semantics.enumeration import Explorer
from bmc.smv.semantics.evaluate import Frame, State
from bmc.smv.semantics.runs import Run, without_inputs
from encoders.smv.expr import Expr
from encoders.temporal.formula import Formula, Op

States: TypeAlias = set[int]


class Reading(Enum):
    SURE = 0
    POSSIBLE = 1
    SHOWN = 2
    """Possible, and each outermost existential claim has a path in the graph."""


class Graph:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._variables = [each for each in model.variables if each.section != "IVAR"]
        self._justice = [each.expr for each in model.justice]
        self._numbers: dict[tuple[object, ...], int] = {}
        self._frames: list[Frame] = []
        self._edges: list[dict[int, frozenset[Expr]]] = []  # With the justice conditions met on the way.
        self._sources: list[list[int]] = []
        self._open: States = set()
        self._known: dict[tuple[Formula[Expr], bool, Reading], States] = {}
        self._fair: dict[Reading, States] = {}

    def number(self, state: State) -> int:
        key = tuple(state[variable] for variable in self._variables)
        if key not in self._numbers:
            self._open.add(len(self._frames))
            self._numbers[key] = len(self._frames)
            self._frames.append(Frame(without_inputs(state)))
            self._edges.append({})
            self._sources.append([])
        return self._numbers[key]

    def add(self, run: Run) -> None:
        self.number(run.states[0])
        for frame in run.transitions:
            self._link(self.number(frame.now), frame)

    def explore(self, explorer: Explorer) -> None:
        """Adds successors, from the ends of the runs back, until all are known or `TooLarge` is raised."""
        self._known.clear()
        self._fair.clear()
        while self._open:
            for state in sorted(self._open, reverse=True):
                for frame in explorer.steps(self._frames[state].now, self._justice):
                    self._link(state, frame)
                self._open.remove(state)

    def claim(self, formula: Formula[Expr], sign: bool, state: int, reading: Reading) -> bool:
        """Whether a fair path leaves the state, and the formula has that value there."""
        return state in self._where(formula, sign, reading) and state in self._fair_states(reading)

    def _link(self, source: int, frame: Frame) -> None:
        target = self.number(frame.following)
        met = frozenset(filter(frame.value, self._justice))
        if target not in self._edges[source]:
            self._sources[target].append(source)
        self._edges[source][target] = self._edges[source].get(target, met) | met

    def _where(self, formula: Formula[Expr], sign: bool, reading: Reading) -> States:
        key = (formula, sign, reading)
        if key not in self._known:
            self._known[key] = self._label(formula, sign, reading)
        return self._known[key]

    def _label(self, formula: Formula[Expr], sign: bool, reading: Reading) -> States:
        op, args, every = formula.op, formula.args, set(range(len(self._frames)))
        if formula.atom is not None:
            return {state for state in every if self._frames[state].value(formula.atom) is sign}
        if op is Op.NOT:
            return self._where(args[0], not sign, reading)
        if op is Op.IFF:
            yes, no = (
                self._where(args[0], left, reading) & self._where(args[1], left == sign, reading)
                for left in (True, False)
            )
            return yes | no
        if op not in (Op.EXISTS, Op.FORALL):
            parts = [self._where(arg, sign, reading) for arg in args]
            return every.intersection(*parts) if (op in (Op.AND, Op.TRUE)) == sign else set().union(*parts)
        if sign != (op is Op.EXISTS):
            opposite = Reading.POSSIBLE if reading is Reading.SURE else Reading.SURE
            return every - self._where(formula, not sign, opposite)
        inner = Reading.POSSIBLE if reading is Reading.SHOWN else reading
        parts = [self._where(arg, sign, inner) for arg in args[0].args]
        fair = self._fair_states(reading)
        unknown = self._open if reading is Reading.POSSIBLE else set()
        if args[0].op is Op.NEXT:
            return {source for state in parts[0] & fair for source in self._sources[state]} | unknown
        if (args[0].op is Op.UNTIL) == sign:
            return self._leading_to((parts[1] & fair) | (parts[0] & unknown), parts[0])
        ends = (parts[0] & fair) | unknown | self._fair_cycles(parts[1])
        return self._leading_to(ends & parts[1], parts[1])

    def _fair_states(self, reading: Reading) -> States:
        if reading not in self._fair:
            every = set(range(len(self._frames)))
            goes_on = reading is not Reading.SURE or (self._model.total and not self._justice)
            ends = self._fair_cycles(every) | (self._open if goes_on else set())
            self._fair[reading] = self._leading_to(ends, every)
        return self._fair[reading]

    def _leading_to(self, goal: States, along: States) -> States:
        found, stack = set(goal), list(goal)
        while stack:
            fresh = [each for each in self._sources[stack.pop()] if each in along and each not in found]
            found.update(fresh)
            stack += fresh
        return found

    def _fair_cycles(self, within: States) -> States:
        edges = (
            Edge(source, target, meets)
            for source in within
            for target, meets in self._edges[source].items()
            if target in within
        )
        return on_fair_cycles(edges, self._justice)
