"""A short path of a listed chain that illustrates why a property is violated."""

import itertools
import math

import numpy as np

from bmc.result import Result
from bmc.stochastic.exact.chain import Chain
from bmc.stochastic.exact.checker import Checker
from bmc.stochastic.exact.enclosure import States
from bmc.stochastic.semantics.evaluator import Moment, Vector
from bmc.stochastic.semantics.formula import Path, Stay, Threshold, operators
from bmc.stochastic.semantics.trace import Example

_MAX_STEPS = 10_000
_MAX_WORK = 10**8


def with_example(result: Result, checker: Checker, test: Threshold, expected: bool) -> Result:
    """From the first state, with the outcome that goes with the test's answer. Unchanged if none is found."""
    chain, path = checker.chain, test.quantity
    if not isinstance(path, Path):
        return result
    model, (opens, closes) = chain.listing.lister.model, path.window.written
    ((hold, target), *doubts), arrives = checker.operands(path), expected != path.negated
    example = Example[Vector](test.number, path, expected)
    lingers = False
    if doubts or (path.window.opens and not (path.window.counts_steps and closes < math.inf)):
        return result
    if arrives and not opens:
        route = _shortest(chain, hold & ~target, target)
    elif closes == math.inf:
        route = _shortest(chain, hold & ~target, ~chain.reaching(target, hold))
        example.caught = bool(route and hold[route[-1]] and chain.exits[route[-1]])
    elif path.window.counts_steps:
        route = _by_steps(chain, path, hold, target, arrives)
    else:
        route = _shortest(chain, hold & ~target, ~hold & ~target)
        route, lingers = (route, False) if route else ([0], True)
    if not 0 < len(route) <= _MAX_STEPS:
        return result
    states = [chain.listing.state(number) for number in route]
    times = [float(time) for time in range(len(route) + 1)]
    if not chain.discrete:
        # Each state lasts for its mean time, or for less if the path would then be late.
        means = [1 / (chain.exits[number] + chain.loops[number]) for number in route]
        pace = 1.0 if path.window.counts_steps else min(1.0, closes / 2 / (sum(means[:-1]) or 1))
        times = [0.0, *(float(time * pace) for time in itertools.accumulate(means))]
        times[-1] = 2 * closes + 1 if lingers else times[-1]
    event = ""
    for step, (number, state) in enumerate(zip(route, states, strict=True)):
        moment = Moment(model, state)
        example.stays.append(Stay(state, times[step], math.inf if moment.lasts else times[step + 1], event))
        for inner in (inner for inner in operators(path) if inner in checker.answers):
            low, high = checker.answers[inner]
            if low[number] == high[number]:
                example.nested.append({"step": step, "operator": inner.number, "answer": bool(low[number])})
        if moment.lasts or step + 1 == len(route):
            break
        event = next(action.name for action in model.actions if moment.leads(action, states[step + 1]))
    example.settled = not example.caught
    return example.added_to(result, "example path", model.row, not chain.discrete)


def _successors(chain: Chain, state: int) -> list[int]:
    others: list[int] = chain.moves.indices[
        chain.moves.indptr[state] : chain.moves.indptr[state + 1]
    ].tolist()
    return [*others, state] if chain.loops[state] else others


def _shortest(chain: Chain, through: States, goal: States) -> list[int]:
    from scipy.sparse.csgraph import breadth_first_order

    graph = chain.moves.multiply(through[:, None]).tocsr()
    graph.eliminate_zeros()
    order, parents = breadth_first_order(graph, 0)
    route: list[int] = order[goal[order]][:1].tolist()
    while route and route[-1] != 0:
        route.append(int(parents[route[-1]]))
    return route[::-1]


def _by_steps(chain: Chain, path: Path, hold: States, target: States, arrives: bool) -> list[int]:
    """Backwards, the states at each step from which the outcome is possible; then forwards through them."""
    opens, closes = map(int, path.window.written)
    if closes > _MAX_STEPS or closes * (chain.size + chain.moves.nnz) > _MAX_WORK:
        return []
    good = [target == arrives]
    for step in reversed(range(closes)):
        going = np.where(hold, chain.successor_in(good[-1]), not arrives)
        good.append(np.where(target & (step >= opens), arrives, going))
    route = [0]
    for step, following in enumerate(good[-2::-1] if closes else []):
        if not hold[route[-1]] or (target[route[-1]] and step >= opens):
            break
        route.append(next(state for state in _successors(chain, route[-1]) if following[state]))
    return route
