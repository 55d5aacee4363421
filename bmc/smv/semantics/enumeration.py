"""Solver-free enumeration, for small questions: backtracks over the variables that the evaluator asks for."""

from collections.abc import Iterator, Mapping, Sequence

from bmc.smv.language.model import Model
from bmc.smv.semantics.evaluate import Fault, Frame, State, Unassigned
from encoders.smv.expr import Expr, Variable
from encoders.smv.types import Value


class TooLarge(Exception):
    """The search would pass its limit of work, or range over the integers or reals."""


class Search:
    def __init__(self, work: int) -> None:
        """`work` counts the operators that all its searches together may evaluate."""
        self._left = work

    def solutions(
        self,
        conditions: Sequence[Expr],
        now: State | None = None,
        wanted: Sequence[Expr] = (),
        assigned: Mapping[Expr, Expr] | None = None,
    ) -> Iterator[Frame]:
        """Every way to make the conditions true, with values for the variables that they and `wanted` read.

        `assigned` gives the set that a variable's value must come from. A frame is valid until the next.
        """
        states: dict[str, dict[Variable, Value]] = {"now": dict(now or {}), "next": {}}
        frame, goals = Frame(states["now"], states["next"]), (*conditions, *wanted)
        trail: list[tuple[Expr, Iterator[Value], int, int]] = []
        at = 0
        while True:
            try:
                while at < len(goals) and _passes(frame, goals[at], at < len(conditions)):
                    at += 1
                if at == len(goals):
                    frame.work += len(goals) + 10  # What the caller does with a solution.
                    yield frame
            except Unassigned as missing:
                trail.append((*_candidates(frame, missing.leaf, assigned or {}), at, len(frame.known)))
            self._left, frame.work = self._left - frame.work - 3, 0
            if self._left < 0:
                raise TooLarge
            while trail:
                leaf, values, at, known = trail[-1]
                while len(frame.known) > known:
                    frame.known.popitem()
                if (value := next(values, None)) is not None:
                    states[leaf.op][leaf.detail] = value
                    break
                states[leaf.op].pop(leaf.detail, None)
                trail.pop()
            else:
                return


def _passes(frame: Frame, goal: Expr, required: bool) -> bool:
    try:
        return bool(frame.value(goal)) or not required
    except Fault as fault:
        if fault.if_reached:  # No run gets here, so another condition rules these values out.
            return False
        raise


def _candidates(frame: Frame, leaf: Expr, assigned: Mapping[Expr, Expr]) -> tuple[Expr, Iterator[Value]]:
    """The variable to branch on, which is another if this one's assignment needs it first, and its values."""
    while leaf in assigned:
        try:
            choices = list(dict.fromkeys(frame.choices(assigned[leaf])))
        except Unassigned as missing:
            leaf = missing.leaf
        except Fault as fault:
            if not fault.if_reached:
                raise
            return leaf, iter(())
        else:
            groups = (each.type.domain() if isinstance(each, Expr) else (each,) for each in choices)
            return leaf, (value for values in groups for value in values)
    if leaf.type.unbounded:
        raise TooLarge
    return leaf, iter(leaf.type.domain())


class Explorer:
    """The initial states and steps of a model, one by one. Each method may raise `TooLarge`."""

    def __init__(self, model: Model, work: int) -> None:
        terms, assignments = model.names.terms, model.assignments
        self._search = Search(work)
        self._states = [terms.variable(each) for each in model.variables if each.section != "IVAR"]
        self._init = [each.expr for each in (*model.init, *model.invar)]
        self._step = [*(each.expr for each in model.trans), *(terms.next(each.expr) for each in model.invar)]
        self._next = [terms.next(each) for each in self._states]
        always = {terms.variable(each): value for each, value in assignments.always.items()}
        self._first = always | {terms.variable(each): value for each, value in assignments.initial.items()}
        self._then = {terms.next(leaf): terms.next(value) for leaf, value in always.items()} | {
            terms.next(terms.variable(each)): value for each, value in assignments.following.items()
        }

    def initial(self) -> Iterator[State]:
        for frame in self._search.solutions(self._init, None, self._states, self._first):
            yield dict(frame.now)

    def steps(self, state: State, wanted: Sequence[Expr] = ()) -> Iterator[Frame]:
        """Each step from a state, with the next state and the inputs that the step or `wanted` reads."""
        return self._search.solutions(self._step, state, (*self._next, *wanted), self._then)
