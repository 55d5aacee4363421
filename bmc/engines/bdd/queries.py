"""Each question about a system, put to the right cone of influence, in one variable order.

A method gives a counterexample, or no runs if there is none. A formula is split into its conjuncts, and one
of the form "always p" is first tried as an invariant, which needs neither fairness nor fixpoints.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from bmc.engines.answer import Run
from bmc.engines.bdd.ctl import Labelling
from bmc.engines.bdd.fixpoints.fair import Fairness, Hull, fair_hull, fair_lasso
from bmc.engines.bdd.fixpoints.reach import Reach
from bmc.engines.bdd.fixpoints.search import Rings, leading_to, wander
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.patterns import Claim, as_term, conjuncts, denial, globally
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.slices import Slices
from bmc.engines.bdd.space import Space
from bmc.engines.bdd.trees import explain, with_futures
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InternalError
from encoders.temporal.formula import Formula, Op, atoms
from encoders.temporal.tableau import product
from encoders.transition.system import System, Term, Valuation

Runs: TypeAlias = tuple[Run, ...]

_FUTURES_SECONDS = 2.0


@dataclass(frozen=True)
class States:
    count: int
    """The reachable states in which the formula is true."""
    reachable: int
    listed: tuple[Valuation, ...]


class Questions:
    def __init__(self, space: Space, system: System, budget: Budget) -> None:
        self._space, self._system = space, system
        self._slices = Slices(space, system, budget)
        self._inputs = {variable.name for variable in system.variables if variable.next is None}
        self.inductive: Bdd | None = None
        """The inductive invariant by which the last term, or the last "always p", was proved."""
        self._labellings: dict[tuple[Machine, Bdd], Labelling] = {}

    def invariant(self, term: Term, budget: Budget) -> Runs:
        # A loose cone has every run of the system, so its shortest counterexample is shortest if it is real.
        if loose := self._slices.loose(term, budget):
            if not (path := self._failure(loose, term, budget)):
                return ()
            runs = self._slices.extend(loose, path, budget)
        if not (loose and runs):
            reach = self._slices.exact([term], budget)
            if not (path := self._failure(reach, term, budget)):
                return ()
            runs = self._extend(reach, path, budget)
        if self._is_of_states(term) or self._space.structure.part(term).next:
            return runs
        return (Run(runs[0].steps[:-1]),)

    def deadlock(self, budget: Budget) -> Runs:
        if self._slices.total:
            return ()
        reach = self._slices.exact([], budget)

        def stuck(machine: Machine, states: Bdd, budget: Budget) -> Bdd:
            return states & ~machine.preimage(self._space.true, states, budget)

        path = reach.path(reach.solve(stuck, budget), budget)
        return self._extend(reach, (Run(tuple(path)),), budget) if path else ()

    def has_initial_state(self, budget: Budget) -> bool:
        return self._slices.exact([], budget).machine.init.satisfiable()

    def has_fair_path(self, budget: Budget) -> bool:
        """Whether a fair path starts in an initial state. The system must have an initial state."""
        if self._slices.total and not self._system.has_fairness:
            return True
        reach = self._slices.fair([], budget)

        def cycles(machine: Machine, states: Bdd, budget: Budget) -> Bdd:
            return fair_hull(machine, Fairness.of(machine), states, budget).states

        if (lasso := wander(reach.machine, budget)).satisfiable() and (
            not self._system.has_fairness
            or cycles(reach.machine.confined(lasso, budget), lasso, budget).satisfiable()
        ):
            return True
        return reach.meets(reach.solve(cycles, budget), budget)

    def ctl(self, formula: Formula[Term], budget: Budget) -> Runs:
        for claim in conjuncts((formula, True)):
            if not self._is_invariant(claim, budget) and (runs := self.tree(denial(claim), budget)):
                return runs
        return ()

    def tree(self, claim: Claim, budget: Budget) -> Runs:
        """Runs that show a CTL claim to be true of some fair initial state, if it is."""
        reach = self._slices.fair(atoms(claim[0]), budget)
        # EF p needs no fixpoint of its own: some reachable state must satisfy p, and be fair.
        never = globally(denial(claim))

        def label(machine: Machine, states: Bdd, budget: Budget) -> tuple[Labelling, Bdd]:
            if (machine, states) not in self._labellings:
                self._labellings[machine, states] = Labelling(machine, states, self._slices.total)
            labelling = self._labellings[machine, states]
            if never is None:
                return labelling, labelling.fair(machine.init & labelling.where(claim, budget), budget)
            return labelling, labelling.fair(labelling.where(denial(never), budget), budget)

        labelling, goal = reach.solve(label, budget)
        if not (path := reach.path(goal, budget)):
            return ()
        runs = explain(labelling, claim, Run(tuple(path), shows=claim[0] if never else None), budget)
        whole = self._extend(reach, runs, budget)
        if self._system.total and not self._system.justice:
            return whole
        try:
            allowance = budget.part(min(_FUTURES_SECONDS, budget.remaining() / 2))
            return self._extend(reach, with_futures(labelling, runs, allowance), allowance)
        except OutOfTime:
            return whole

    def ltl(self, formula: Formula[Term], budget: Budget) -> Runs:
        for claim in conjuncts((formula, True)):
            if not self._is_invariant(claim, budget) and (runs := self._lasso(denial(claim), budget)):
                return runs
        return ()

    def states(self, formula: Formula[Term], limit: int, budget: Budget) -> States:
        reach, space = self._slices.whole(budget), self._space
        names, reachable = reach.machine.names, reach.states(budget)
        labelling = Labelling(reach.confined(budget), reachable, self._slices.total, exact=True)
        found = labelling.where((formula, True), budget)
        listed = tuple(islice(space.members(found, names), limit))
        return States(space.count(found, names), space.count(reachable, names), listed)

    def _lasso(self, claim: Claim, budget: Budget) -> Runs:
        """A fair path of which an LTL claim is true, if there is one."""
        formula, sign = claim
        reach = self._slices.fair(atoms(formula), budget)
        system = product(reach.machine.system, formula if sign else Formula(Op.NOT, (formula,)))
        self._space.add(system.variables)
        tableau = Machine(self._space, system, budget)
        fairness, paired = Fairness.of(tableau), Reach(tableau)

        def search(_: Machine, states: Bdd, budget: Budget) -> tuple[Machine, Hull, Bdd]:
            machine = tableau
            if states == reach.known and reach.machine.shortcut:  # The product has events of its own.
                states, machine = paired.states(budget), paired.confined(budget)
            elif states == reach.known:
                machine = tableau.confined(states, budget)
            hull = fair_hull(machine, fairness, states, budget)
            fair = leading_to(machine, hull.states, states, budget) if system.compassion else hull.states
            return machine, hull, fair

        machine, hull, fair = reach.solve(search, budget)
        # Straight to where the outermost eventuality is met, so that `G p` fails as early as it can.
        own = fairness.justice[len(reach.machine.system.justice) :]
        stem = Rings(machine, machine.init & fair, fair).path(fair & own[0] if own else fair, budget)
        if stem is None:
            return ()
        onward = fair_lasso(machine, fairness, hull, Rings(machine, machine.point(stem[-1]), fair), budget)
        assert onward is not None and onward.loop is not None
        lasso = Run((*stem[:-1], *onward.steps), len(stem) - 1 + onward.loop).of(reach.machine.system)
        return self._extend(reach, (lasso.rolled(),), budget)

    def _failure(self, reach: Reach, term: Term, budget: Budget) -> Runs:
        """A shortest run to a state, or through a step, of which the term is false."""
        machine, bad = reach.machine, ~self._space.term(term, budget)
        goal = bad if self._is_of_states(term) else machine.sources(bad, budget)
        if not (path := reach.path(goal, budget)):
            self.inductive = reach.excluding(goal)
        elif goal is not bad:
            path[-1:] = machine.transition(path[-1], bad)
        return (Run(tuple(path)),) if path else ()

    def _is_invariant(self, claim: Claim, budget: Budget) -> bool:
        """Whether the claim is "always p" for a p that is true of every reachable state, fair or not."""
        body = globally(claim)
        term = body and as_term(body, self._system.env.formula_manager)
        if term is None or not self._is_of_states(term):
            return False
        reach = self._slices.loose(term, budget) or self._slices.exact([term], budget)
        if reach.meets(bad := ~self._space.term(term, budget), budget):
            return False
        self.inductive = reach.excluding(bad)
        return True

    def certificate(self, term: Term, most_gates: float) -> dict[str, Any] | None:
        """The certificate of the invariant just proved, as `bmc.certificates.transition` takes it."""
        if self.inductive is None or self.inductive.node_count() > most_gates:
            return None
        return {**self._space.gates(self.inductive), "steps": int(not self._is_of_states(term))}

    def _is_of_states(self, term: Term) -> bool:
        part = self._space.structure.part(term)
        return not part.next and part.now.isdisjoint(self._inputs)

    def _extend(self, reach: Reach, runs: Runs, budget: Budget) -> Runs:
        if not (whole := self._slices.extend(reach, runs, budget)):
            raise InternalError("a run of a cone of influence does not extend to the whole model")
        return whole
