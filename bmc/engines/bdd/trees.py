"""Trees of runs that explain the value of a CTL formula in a state (Clarke, Jha, Lu and Veith).

A run shows that an E is true, or that an A is false. What it relies on at its steps is shown by its children.
A claim about all paths has no run.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from bmc.engines.answer import Run
from bmc.engines.bdd.ctl import Labelling, existential
from bmc.engines.bdd.fixpoints.fair import fair_lasso
from bmc.engines.bdd.fixpoints.search import Rings, step
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.patterns import Claim
from bmc.engines.budget import Budget
from encoders.temporal.formula import Formula, Op
from encoders.transition.system import Term, Valuation

MAX_RUNS = 100
"""A tree is cut off here, breadth first."""


def explain(labelling: Labelling, claim: Claim, first: Run, budget: Budget) -> tuple[Run, ...]:
    """A tree of runs that shows a CTL claim to be true.

    `first` is its root: one state of which the claim is true, or a run that shows its outermost quantifier.
    """
    runs: list[Run] = []
    pending: deque[tuple[Claim, Valuation, tuple[int, int] | None]] = deque()
    explained: set[tuple[Formula[Term], Bdd]] = set()

    def add(run: Run) -> None:
        pending.extend((reason, run.steps[index], (len(runs), index)) for index, reason in _relied_on(run))
        runs.append(run)

    if first.shows is None:
        pending.append((claim, first.steps[0], None))
    else:
        add(first)
    while pending and len(runs) < MAX_RUNS:
        claim, state, parent = pending.popleft()
        if _burden(claim, {}):
            point = labelling.machine.point(state)
            for formula in _reasons(labelling, claim, point, set(), budget):
                if (formula, point) not in explained:
                    explained.add((formula, point))
                    add(replace(_witness(labelling, formula, state, budget), parent=parent, shows=formula))
    return tuple(runs) or (first,)


def with_futures(labelling: Labelling, runs: tuple[Run, ...], budget: Budget) -> tuple[Run, ...]:
    """Add a fair lasso wherever a branch stops, so that the tree can be checked without a search."""
    continued = {run.parent for run in runs}
    futures = [
        replace(_lasso(labelling, run.steps[-1], labelling.states, budget), parent=end)
        for index, run in enumerate(runs)
        if run.loop is None and (end := (index, len(run.steps) - 1)) not in continued
    ]
    return (*runs, *futures)


def _reasons(
    labelling: Labelling, claim: Claim, point: Bdd, seen: set[Claim], budget: Budget
) -> Iterator[Formula[Term]]:
    """The path quantifiers, each shown by one run, on which a claim rests in one state."""
    formula, sign = claim
    if claim in seen:
        return
    seen.add(claim)
    if formula.op in (Op.EXISTS, Op.FORALL):
        if sign == (formula.op is Op.EXISTS):
            yield formula
        return
    claims = [(arg, (labelling.where((arg, True), budget) & point).satisfiable()) for arg in formula.args]
    if formula.op is (Op.OR if sign else Op.AND):
        claims = [min((each for each in claims if each[1] == sign), key=lambda each: _burden(each, {}))]
    for each in claims:
        yield from _reasons(labelling, each, point, seen, budget)


def _burden(claim: Claim, known: dict[Claim, int]) -> int:
    """0 if a state alone shows the claim, 1 if runs do, and 2 if it speaks of all paths."""
    if claim not in known:
        formula, sign = claim
        if formula.op in (Op.EXISTS, Op.FORALL):
            known[claim] = 1 if sign == (formula.op is Op.EXISTS) else 2
        else:
            sign ^= formula.op is Op.NOT
            known[claim] = max((_burden((arg, sign), known) for arg in formula.args), default=0)
    return known[claim]


def _witness(labelling: Labelling, formula: Formula[Term], state: Valuation, budget: Budget) -> Run:
    machine = labelling.machine
    op, claims = existential(formula)
    args = [labelling.where(claim, budget) for claim in claims]
    if op is Op.NEXT:
        return Run(tuple(step(machine, state, labelling.states, labelling.fair(args[0], budget))))
    along, goal = (args[0], args[1]) if op is Op.UNTIL else (args[1], args[0] & args[1])
    search = Rings(machine, machine.point(state), along)
    if goal.satisfiable() and (path := search.path(labelling.fair(goal, budget), budget)):
        return Run(tuple(path))
    return _lasso(labelling, state, along, budget)


def _lasso(labelling: Labelling, state: Valuation, along: Bdd, budget: Budget) -> Run:
    machine, hull = labelling.machine, labelling.hull(along, budget)
    lasso = fair_lasso(machine, labelling.fairness, hull, Rings(machine, machine.point(state), along), budget)
    assert lasso is not None
    return lasso


def _relied_on(run: Run) -> list[tuple[int, Claim]]:
    """The claims that a run needs at each of its steps, those at its end first."""
    assert run.shows is not None
    op, claims = existential(run.shows)
    last = len(run.steps) - 1
    if op is Op.NEXT:
        return [(last, claims[0])]
    if op is Op.UNTIL:
        return [(last, claims[1]), *((index, claims[0]) for index in range(last))]
    released = [(last, claims[0])] if run.loop is None else []
    return [*released, *((index, claims[1]) for index in range(last + 1))]
