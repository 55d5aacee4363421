"""Fair CTL by fixpoints (Clarke, Emerson and Sistla; McMillan).

Path quantifiers range over infinite just paths. Compassion is ignored, as in NuSMV.
"""

import operator

from bmc.engines.bdd.fixpoints.fair import Fairness, Hull, fair_hull
from bmc.engines.bdd.fixpoints.search import leading_to
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.patterns import Claim
from bmc.engines.bdd.relation import Machine
from bmc.engines.budget import Budget
from encoders.temporal.formula import Formula, Op
from encoders.transition.bitblast import fold
from encoders.transition.system import Term

_DUAL = {Op.NEXT: Op.NEXT, Op.UNTIL: Op.RELEASE, Op.RELEASE: Op.UNTIL}


def existential(formula: Formula[Term]) -> tuple[Op, list[Claim]]:
    """What some path must do for an E to be true, or for an A to be false."""
    path, sign = formula.args[0], formula.op is Op.EXISTS
    return path.op if sign else _DUAL[path.op], [(arg, sign) for arg in path.args]


class Labelling:
    """The states, of a set closed under successors, in which formulas are true.

    A verdict rests on fair states alone, and there `EX TRUE` is plainly true. Unless `exact` is set, the
    other states may be labelled wrongly to save that work. `total` says that every state has a successor.
    """

    def __init__(self, machine: Machine, states: Bdd, total: bool, exact: bool = False) -> None:
        self.machine, self.states, self._exact = machine, states, exact
        self.fairness = Fairness(Fairness.of(machine).justice)
        self._all_fair = total and not self.fairness.justice
        self._truth: dict[Formula[Term], Bdd] = {}
        self._hulls: dict[Bdd, Hull] = {}
        self._untils: dict[tuple[Bdd, Bdd], Bdd] = {}

    def where(self, claim: Claim, budget: Budget) -> Bdd:
        formula, sign = claim
        if formula not in self._truth:
            self._truth[formula] = self._label(formula, budget) & self.states
        return self._truth[formula] if sign else self.states & ~self._truth[formula]

    def fair(self, states: Bdd, budget: Budget) -> Bdd:
        """Those of the states that start a fair path."""
        return states & self.hull(self.states, budget).states if states.satisfiable() else states

    def hull(self, states: Bdd, budget: Budget) -> Hull:
        """The fair paths that stay within some states."""
        if states not in self._hulls:
            whole = self._all_fair and states == self.states
            self._hulls[states] = (
                Hull(states, states) if whole else fair_hull(self.machine, self.fairness, states, budget)
            )
        return self._hulls[states]

    def _label(self, formula: Formula[Term], budget: Budget) -> Bdd:
        space = self.machine.space
        if formula.op is Op.ATOM:
            return space.term(formula.atom, budget)
        if formula.op in (Op.EXISTS, Op.FORALL):
            op, claims = existential(formula)
            found = self._exists(op, [self.where(claim, budget) for claim in claims], budget)
            return found if formula.op is Op.EXISTS else ~found
        args = [self.where((arg, True), budget) for arg in formula.args]
        match formula.op:
            case Op.TRUE | Op.AND:
                return space.conjunction(args)
            case Op.FALSE | Op.OR:
                return fold(operator.or_, [space.false, *args])
            case Op.NOT:
                return ~args[0]
            case Op.IFF:
                return args[0].equiv(args[1])
        raise ValueError(f"in CTL, {formula.op} needs a path quantifier")

    def _exists(self, op: Op, args: list[Bdd], budget: Budget) -> Bdd:
        if args[-1] == self.states and not self._exact:
            return self.states
        if op is Op.NEXT:
            return self.machine.preimage(self.fair(args[0], budget), self.states, budget)
        if op is Op.UNTIL:
            return self._until(args[0], args[1], budget)
        return self._until(args[1], args[0] & args[1], budget) | self.hull(args[1], budget).states

    def _until(self, along: Bdd, goal: Bdd, budget: Budget) -> Bdd:
        if (along, goal) not in self._untils:
            self._untils[along, goal] = leading_to(self.machine, self.fair(goal, budget), along, budget)
        return self._untils[along, goal]
