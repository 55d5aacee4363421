"""Is there a run that reaches a state, or a fair run that satisfies an LTL formula?

Each question is first asked of the part of the system that it depends on, which is enough for a proof. A
finite prefix counts as a run only if it is known to go on to a fair path.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bmc.engines.answer import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.smt.search import Search, Worker, take_turn
from encoders.temporal.formula import Formula, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import Goal, lasso_goal, rounds_goal, without_compassion
from encoders.transition.abstraction import localise
from encoders.transition.monitors import point
from encoders.transition.structure import is_finite
from encoders.transition.system import System, Term

_LONGEST_CONTINUATION = 300
"""How far past a prefix to look for a fair loop in a finite system, whatever the bound.

It only confirms what was found within the bound. With integers or reals there is seldom a loop to find.
"""


@dataclass(frozen=True)
class Limits:
    bound: int
    budget: Budget
    patience: float = math.inf
    """Seconds to go on trying for a proof once the bound is reached."""
    cleared: Callable[[int], None] = lambda depth: None
    """Told of each depth up to which there is no run."""

    def quiet(self) -> "Limits":
        """For a question asked on the way to another."""
        return Limits(self.bound, self.budget, self.patience)

    def stretched(self, system: System) -> "Limits":
        """For continuing a run that was found."""
        return Limits(max(self.bound, _LONGEST_CONTINUATION if is_finite(system) else 0), self.budget, 0)


@dataclass(frozen=True)
class Finding:
    """With none of the three, there is no run within the bound, and nothing is known beyond it."""

    run: Run | None = None
    proof: str | None = None
    """How it was shown that there is no run at all."""
    doubt: str | None = None
    """Why there may be a run within the bound, though none was found."""


def reach(system: System, target: Term, limits: Limits, clear: int = 0) -> Finding:
    """A shortest run to a state of the target, given that none has fewer than `clear` transitions."""
    for level in _levels(system, [target]):
        search = Search(Goal(level, target), limits.bound, limits.budget, clear)
        _work(search, search.workers, limits, offset=1)
        if not search.reachable:
            break
        clear = search.clear
    return Finding(Run(tuple(search.path)) if search.path else None, search.proof, search.failure)


def satisfy(promises: Promises, limits: Limits, endless: Callable[[], bool]) -> Finding:
    """A fair run of the automaton: a lasso, or a prefix that settles the formula in an endless system.

    `endless` says whether every finite run of the system goes on to a fair path. A run has at most `bound`
    transitions before its loop closes or the formula is settled.
    """
    system = without_compassion(promises.system)
    found = _fair_run(system, promises.settled, limits, prefixes=True)
    if found.run is None or found.run.loop is not None:
        return found
    prefix = found.run.steps[:-1]
    finite = Finding(found.run if promises.reads_next else Run(prefix))
    if promises.base.total and not promises.base.has_fairness:
        return finite
    onward = continuation(system, found.run, limits)
    if onward.run is None and onward.proof is None:
        if endless():
            return finite
        if (further := limits.stretched(system)).bound > limits.bound:
            onward = continuation(system, found.run, further)
    if onward.run:
        return onward
    found = _fair_run(system, promises.settled, limits.quiet(), prefixes=False)
    doubt = (
        f"a run decides the formula by step {len(prefix) - 1}, but none was found to go on fairly for ever"
    )
    return found if found.run or found.proof else Finding(doubt=doubt)


def continuation(system: System, prefix: Run, limits: Limits) -> Finding:
    """The prefix, taken on to a fair lasso; a proof is that it cannot be."""
    *before, last = prefix.steps
    onward = replace(system, init=(point(system.env.formula_manager, system.states, last),))
    found = _fair_run(without_compassion(onward), system.env.formula_manager.TRUE(), limits.quiet(), False)
    if found.run is None or found.run.loop is None:
        return found
    return Finding(Run((*before, *found.run.steps), len(before) + found.run.loop))


def fair_lasso(system: System, formula: Formula[Term], limits: Limits) -> Finding:
    """A shortest fair lasso that satisfies the formula, never a mere prefix."""
    promises = Promises(system, normal_form(formula))
    return _fair_run(without_compassion(promises.system), promises.settled, limits, prefixes=False)


def _fair_run(system: System, settled: Term, limits: Limits, prefixes: bool) -> Finding:
    """A shortest fair lasso or, with `prefixes`, a run to a settled state if that is no longer."""
    terms, clear = system.env.formula_manager, 0
    for level in _levels(system, [settled]):
        lasso = lasso_goal(level)
        target = terms.Or(lasso.target, settled) if prefixes else lasso.target
        # The last state repeats the loop's first, or follows the step that settles the formula.
        search = Search(Goal(lasso.system, target), limits.bound + 1, limits.budget, clear, prove=False)
        liveness = _Liveness(level, search, limits.bound + 1)
        _work(search, [*search.workers, liveness.worker], limits, offset=2)
        if search.path is None:
            return Finding(proof=search.proof, doubt=None if search.proof else search.failure)
        clear, path = search.clear, tuple(search.path)
    if not path[-1][lasso.closed]:
        return Finding(Run(path).of(system))
    return Finding(Run(path[:-1], loop=sum(not step[lasso.looping] for step in path) - 1).of(system))


class _Liveness:
    """Proves that there is no fair path, by showing that fairness is met fewer than 1, 2, 4, ... times."""

    def __init__(self, system: System, refutation: Search, bound: int) -> None:
        self._system, self._refutation, self._bound = system, refutation, bound
        self._rounds = 0
        self._search: Search | None = None
        self.worker = Worker(self._work, self._busy, 0.2, 0.15)

    def _busy(self) -> bool:
        if self._refutation.path or self._refutation.proof:
            return False
        if self._search is None or self._search.reachable:
            return self._rounds < self._bound
        return any(worker.busy() for worker in self._search.workers)

    def _work(self, budget: Budget, _: float) -> None:
        if self._search is None or self._search.reachable:
            self._rounds = min(self._bound, max(1, 2 * self._rounds))
            self._search = Search(rounds_goal(self._system, self._rounds), self._bound, budget)
        take_turn(self._search.workers, budget)
        if proof := self._search.proof:
            self._refutation.proof = proof if self._rounds == 1 else f"{self._rounds}-liveness and {proof}"


def _levels(system: System, terms: Sequence[Term]) -> list[System]:
    abstract = localise(system, terms)
    return [system] if abstract is system else [abstract, system]


def _work(search: Search, workers: Sequence[Worker], limits: Limits, offset: int) -> None:
    """Until there is a path, a proof, or nothing more to try. Depth is `offset` less than `search.clear`."""
    budget, told = limits.budget, search.clear
    while search.is_unrolling():
        take_turn(workers, budget)
        if told < search.clear >= offset:
            told = search.clear
            budget.progress(f"unrolled to depth {told - offset}")
            limits.cleared(told - offset)
    if search.path is None:
        extra = budget.part(limits.patience)
        try:
            while take_turn(workers, extra):
                pass
        except OutOfTime:
            budget.check()
