"""The value of a formula or a quantity in the states of a chain, from the inside out.

A formula is the enclosure of its indicator: 0 to 1 in a state where a threshold is too close to call. An
operator around it is then bounded from both sides, so doubt is carried outwards and never guessed away.
"""

import math
from functools import reduce

import numpy as np

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain
from bmc.stochastic.exact.enclosure import EPSILON, Enclosure, Numbers, States, combine
from bmc.stochastic.exact.paths import Paths
from bmc.stochastic.semantics.evaluator import Moment
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.formula import (
    And,
    Arithmetic,
    Filter,
    Formula,
    Indicator,
    LongRun,
    Not,
    Path,
    Quantity,
    Reward,
    Threshold,
)


class Checker:
    """Results are right in every state, and narrow in those that are `wanted`."""

    def __init__(self, chain: Chain, budget: Budget) -> None:
        self.chain, self._paths = chain, Paths(chain, budget)
        self._all = np.ones(chain.size, bool)
        self.compared: dict[Threshold, Enclosure] = {}
        """The quantity of each threshold that needed its value."""
        self._operands: dict[Path, list[tuple[States, States]]] = {}
        self.answers: dict[Threshold, Enclosure] = {}

    def truth(self, formula: Formula, wanted: States | None = None) -> Enclosure:
        wanted = self._all if wanted is None else wanted
        match formula:
            case Expr():
                return self.value(formula, wanted)
            case Not(operand):
                low, high = self.truth(operand, wanted)
                return Enclosure(1 - high, 1 - low)
            case And(operands):
                found = Enclosure.exactly(self._all)
                for operand in operands:
                    if (open_states := wanted & (found.high > 0)).any():
                        low, high = self.truth(operand, open_states)
                        found = Enclosure(found.low * low, found.high * high)
                    else:
                        found = Enclosure(found.low * 0, found.high)
                return found
            case Threshold():
                self.answers[formula] = self._compare(formula, wanted)
                return self.answers[formula]

    def value(self, quantity: Quantity, wanted: States) -> Enclosure:
        match quantity:
            case Expr():
                return Enclosure.exactly(
                    self.chain.listing.lister.values(quantity, self.chain.listing.states)
                )
            case Indicator(operand):
                return self.truth(operand, wanted)
            case Arithmetic(op, left, right):
                return combine(op, self.value(left, wanted), self.value(right, wanted))
            case Filter():
                return Enclosure(*(np.full(self.chain.size, end) for end in self._filtered(quantity)))
            case Path():
                cases = self.operands(quantity)
                return _hull([self._paths.probability(quantity, *case, wanted) for case in cases])
            case LongRun(operand):
                return _hull([self._paths.share(states, wanted) for (states,) in _cases(self.truth(operand))])
            case Reward():
                rates, targets = self._rates(quantity), _cases(self.truth(quantity.path.target))
                return _hull([self._paths.reward(quantity, rates, target, wanted) for (target,) in targets])

    def selected(self, filter: Filter) -> States:
        states = self.truth(filter.states)
        if (states.low != states.high).any():
            raise filter.place.error("the states of this filter depend on a value too close to its threshold")
        return states.low > 0

    def in_order(self, states: States) -> list[int]:
        """Their numbers, sorted by the values of the variables, as PRISM sorts them."""
        numbers, listing = np.flatnonzero(states), self.chain.listing
        words = listing.states[numbers]
        keys = [
            words[:, word] >> np.uint64(bit) & np.uint64(mask)
            for word, bit, mask in listing.lister.packing.fields
        ]
        return list(numbers[np.lexsort(keys[::-1])] if keys else numbers)

    def _compare(self, threshold: Threshold, wanted: States) -> Enclosure:
        path = threshold.quantity
        if threshold.is_qualitative and isinstance(path, Path):
            satisfied = threshold.bound == 0
            cases = [
                self._paths.possible(path, *case, satisfied) == satisfied for case in self.operands(path)
            ]
            return _hull([Enclosure.exactly(case) for case in cases])
        low, high = self.compared[threshold] = self.value(path, wanted)
        above = np.greater if threshold.strict else np.greater_equal
        surely, possibly = above(low, threshold.bound), above(high, threshold.bound)
        if isinstance(path, Path) and (tied := wanted & possibly & ~surely).any():
            for case in (cases := self.operands(path))[: len(cases) == 1]:
                for state, sign in self._paths.signs(path, *case, threshold.bound, tied).items():
                    surely[state] = possibly[state] = above(sign, 0)
        return Enclosure(surely.astype(float), possibly.astype(float))

    def operands(self, path: Path) -> list[tuple[States, States]]:
        """`hold` and `target`, in one case or two."""
        if path not in self._operands:
            cases = _cases(self.truth(path.hold), self.truth(path.target))
            self._operands[path] = [(hold, target) for hold, target in cases]
        return self._operands[path]

    def _rates(self, reward: Reward) -> Numbers:
        rates, listing = self.value(reward.rate, self._all).low, self.chain.listing
        if not (valid := (rates >= 0) & (rates < math.inf)).all():
            Moment(listing.lister.model, listing.state(int(valid.argmin()))).reward(reward)
        return rates

    def _filtered(self, filter: Filter) -> tuple[float, float]:
        states, op = self.selected(filter), filter.op
        if (count := int(states.sum())) != 1 and op == "state":
            raise filter.place.error(f"this filter needs exactly one state, but {count:,} satisfy it")
        if not count and op != "sum":
            raise filter.place.error("no reachable state satisfies this filter")
        if op == "first":
            states = np.arange(self.chain.size) == self.in_order(states)[0]
        low, high = (end[states] for end in self.value(filter.operand, states))
        if op not in ("sum", "avg"):
            return float(low.max() if op == "max" else low.min()), float(
                high.min() if op == "min" else high.max()
            )
        ends = [math.fsum(end) / (count if op == "avg" else 1) for end in (low, high)]
        whole = op == "sum" and isinstance(filter.operand, Indicator)
        slack = [0 if whole or math.isinf(end) else 2 * EPSILON * abs(end) for end in ends]
        return ends[0] - slack[0], ends[1] + slack[1]


def _cases(*formulas: Enclosure) -> list[tuple[States, ...]]:
    """Where the formulas surely hold; and, if that is not the same, where they may."""
    surely, possibly = (tuple(formula[end] > 0 for formula in formulas) for end in (0, 1))
    return [surely] if all(map(np.array_equal, surely, possibly)) else [surely, possibly]


def _hull(cases: list[Enclosure]) -> Enclosure:
    """Each operator is monotone in its operands, so its value lies between those of the two cases."""
    return reduce(lambda a, b: Enclosure(np.minimum(a.low, b.low), np.maximum(a.high, b.high)), cases)
