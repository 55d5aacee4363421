"""Is there a run that reaches a state, or a fair run that satisfies an LTL formula?

Each question is first asked of the part of the system that it depends on, which is enough for a proof. A
finite prefix counts as a run only if it is known to go on to a fair path.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from bmc.engines.answer import Run
from bmc.engines.budget import Budget
from bmc.engines.schedule import Contender, take_turn
from bmc.engines.smt.search import path_of, search_for
from bmc.engines.unrolling import Methods, Proof, Search
from bmc.options import DEFAULT_BOUND
from encoders.temporal.formula import Formula, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import lasso_goal, rounds_goal, without_compassion
from encoders.transition.abstraction import localise
from encoders.transition.monitors import point
from encoders.transition.structure import is_finite
from encoders.transition.system import Goal, System, Term

_LONGEST_CONTINUATION = 300
"""How far past a prefix to look for a fair loop in a finite system, whatever the bound.

It only confirms what was found within the bound. With integers or reals there is seldom a loop to find.
"""
_MOST_ROUNDS = 1024


@dataclass(frozen=True)
class Limits:
    bound: int | None
    """With none, a search goes on until it has an answer or no method is left."""
    budget: Budget
    patience: float = math.inf
    """Seconds to go on trying for a proof once the bound is reached."""
    cleared: Callable[[int], None] = lambda depth: None
    """Told of each depth up to which there is no run."""
    methods: Methods = "all"
    abc: str | None = None
    """The path of that program, if it is to take part."""

    @property
    def depth(self) -> int:
        """The bound, or the default one for a side question that needs a bound."""
        return DEFAULT_BOUND if self.bound is None else self.bound

    def quiet(self) -> "Limits":
        """The limits for a side question, which is bounded and reports no progress."""
        return Limits(self.depth, self.budget, self.patience)

    def stretched(self, system: System) -> "Limits":
        """The limits for extending a run to a lasso, which may go beyond the user's bound."""
        return Limits(max(self.depth, _LONGEST_CONTINUATION if is_finite(system) else 0), self.budget, 0)

    def search(self, goal: Goal, clear: int = 0, extra: int = 0, prove: bool = True) -> Search:
        """A search for the goal, whose paths are `extra` transitions longer than the runs they stand for."""
        bound = None if self.bound is None else self.bound + extra
        return search_for(goal, bound, self.budget, clear, prove, self.methods, self.abc)


@dataclass(frozen=True)
class Finding:
    """With none of the first three, all that is known is the depth last cleared."""

    run: Run | None = None
    proof: Proof | None = None
    """That there is no run at all."""
    doubt: str | None = None
    """Why there may be a run within the bound, though none was found."""
    clear: int = 0
    """No run to a target has fewer transitions."""


def reach(system: System, target: Term, limits: Limits, clear: int = 0) -> Finding:
    """A run to a state of the target, given that none has fewer than `clear` transitions.

    It is a shortest one, unless IC3 found it and unrolling could not soon do better.
    """
    for level in _levels(system, [target]):
        search = limits.search(Goal(level, target), clear)
        _work(search, limits)
        if not search.reachable:
            break
        clear = search.clear
    run = Run(path_of(search, system)) if search.path else None
    return Finding(run, search.proof, search.failure, search.clear)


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
        if (further := limits.stretched(system)).depth > limits.depth:
            onward = continuation(system, found.run, further)
    if onward.run:
        return onward
    found = _fair_run(system, promises.settled, replace(limits, cleared=lambda depth: None), prefixes=False)
    doubt = (
        f"a run decides the formula by step {len(prefix) - 1}, but none was found to go on fairly for ever"
    )
    return found if found.run or found.proof else Finding(doubt=doubt)


def continuation(system: System, prefix: Run, limits: Limits) -> Finding:
    """The prefix, taken on to a fair lasso; a proof is that it cannot be."""
    *before, last = prefix.steps
    onward = replace(system, init=(point(system.env.formula_manager, system.states, last),))
    found = fair_path(onward, limits.quiet())
    if found.run is None or found.run.loop is None:
        return found
    return Finding(Run((*before, *found.run.steps), len(before) + found.run.loop))


def fair_lasso(system: System, formula: Formula[Term], limits: Limits) -> Finding:
    """A shortest fair lasso that satisfies the formula, never a mere prefix."""
    promises = Promises(system, normal_form(formula))
    return _fair_run(without_compassion(promises.system), promises.settled, limits, prefixes=False)


def fair_path(system: System, limits: Limits) -> Finding:
    """A shortest fair lasso."""
    return _fair_run(without_compassion(system), system.env.formula_manager.TRUE(), limits, prefixes=False)


def _fair_run(system: System, settled: Term, limits: Limits, prefixes: bool) -> Finding:
    """A shortest fair lasso or, with `prefixes`, a run to a settled state if that is no longer."""
    terms, clear = system.env.formula_manager, 0
    for level in _levels(system, [settled]):
        lasso = lasso_goal(level)
        target = terms.Or(lasso.target, settled) if prefixes else lasso.target
        # The last state repeats the loop's first, or follows the step that settles the formula.
        search = limits.search(Goal(lasso.system, target), clear, extra=1, prove=False)
        with closing(_Liveness(level, search, limits)) as liveness:
            _work(search, limits, [liveness.contender], offset=2)
        if search.path is None:
            return Finding(proof=search.proof, doubt=None if search.proof else search.failure)
        clear, path = search.clear, path_of(search, lasso.system)
    if not path[-1][lasso.closed]:
        return Finding(Run(path).of(system))
    return Finding(Run(path[:-1], loop=sum(not step[lasso.looping] for step in path) - 1).of(system))


class _Liveness:
    """Proves that there is no fair path, by showing that fairness is met fewer than 1, 2, 4, ... times."""

    def __init__(self, system: System, refutation: Search, limits: Limits) -> None:
        self._system, self._refutation, self._limits = system, refutation, limits
        self._rounds, self._most = 0, int(min(refutation.bound, _MOST_ROUNDS))
        self._search: Search | None = None
        share = 1.0 if limits.bound is None and limits.methods != "unrolling" else 0.2
        self.contender = Contender(self._work, self._busy, share=share, trial=0.15)

    def close(self) -> None:
        if self._search:
            self._search.close()

    def _busy(self) -> bool:
        if self._refutation.path or self._refutation.proof:
            return False
        if self._search is None or self._search.reachable:
            return self._rounds < self._most
        return any(each.share and each.busy() for each in self._search.contenders)

    def _work(self, _: Budget) -> None:
        """The search's own contenders say how long a turn is, since some lose their work when it ends."""
        if self._search is None or self._search.reachable:
            self.close()
            self._rounds = min(self._most, max(1, 2 * self._rounds))
            self._search = self._limits.search(rounds_goal(self._system, self._rounds), extra=1)
        take_turn(self._search.contenders, self._limits.budget)
        if proof := self._search.proof:
            method = proof.method if self._rounds == 1 else f"{self._rounds}-liveness and {proof.method}"
            self._refutation.proof = Proof(method, {**proof.certificate, "rounds": self._rounds})


def _levels(system: System, terms: Sequence[Term]) -> list[System]:
    abstract = localise(system, terms)
    return [system] if abstract is system else [abstract, system]


def _work(search: Search, limits: Limits, helpers: Sequence[Contender] = (), offset: int = 1) -> None:
    """Depth is `offset` less than `search.clear`."""

    def cleared(clear: int) -> None:
        if clear >= offset:
            limits.cleared(clear - offset)

    search.run(limits.budget, limits.patience, cleared, helpers)
