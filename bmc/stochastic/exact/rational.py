"""Settle a probability that is too close to its threshold, as a fair coin's is to 0.5, in fractions.

A double is read as the fraction with a small denominator that it is within rounding of, so 1-0.9 is a tenth.
If there is none, or the chain is large, or time is continuous and bounded, the tie stays.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain
from bmc.stochastic.exact.enclosure import EPSILON, States
from bmc.stochastic.semantics.formula import Path

_MAX_WORK = 200_000
_MAX_UNKNOWNS = 300
_MAX_DENOMINATOR = 10**5


class _NoFraction(Exception):
    pass


def compare_exactly(
    chain: Chain,
    path: Path,
    hold: States,
    target: States,
    hopeless: States,
    bound: float,
    states: States,
    budget: Budget,
) -> dict[int, int]:
    """By state, the sign of the probability less the bound."""
    (opens, closes), moving = path.window.written, hold & ~target & ~hopeless
    steps = opens if closes == math.inf else closes
    if (not path.window.counts_steps and (path.window.opens or closes < math.inf)) or (
        (steps + 1) * (chain.moves.nnz + chain.size) > _MAX_WORK
        or (closes == math.inf and moving.sum() > _MAX_UNKNOWNS)
    ):
        return {}
    fraction = cache(_fraction)
    try:
        rows = {state: _row(chain, state, fraction) for state in np.flatnonzero(hold).tolist()}
    except _NoFraction:
        return {}
    values = [Fraction(int(reached)) for reached in target]

    def mean(state: int) -> Fraction:
        return sum((chance * values[other] for other, chance in rows[state].items()), Fraction(0))

    if closes == math.inf:
        unknowns = np.flatnonzero(moving).tolist()
        _eliminate(rows, unknowns, budget)
        for state in unknowns:
            values[state] = mean(state)
        rows = {state: _row(chain, state, fraction) for state in rows}
    for step in reversed(range(int(steps))):
        budget.check()
        values = [
            Fraction(1) if target[state] and step >= opens else mean(state) if hold[state] else Fraction(0)
            for state in range(chain.size)
        ]
    limit = Fraction(repr(bound))
    gaps = {
        state: (1 - values[state] if path.negated else values[state]) - limit
        for state in np.flatnonzero(states).tolist()
    }
    return {state: (gap > 0) - (gap < 0) for state, gap in gaps.items()}


def _fraction(number: float) -> Fraction:
    simple = Fraction(number).limit_denominator(_MAX_DENOMINATOR)
    if not math.isclose(simple, number, rel_tol=8 * EPSILON):
        raise _NoFraction
    return simple


def _row(chain: Chain, state: int, fraction: Callable[[float], Fraction]) -> dict[int, Fraction]:
    entries = slice(*chain.moves.indptr[state : state + 2])
    row = {state: fraction(float(chain.loops[state]))}
    for other, weight in zip(
        chain.moves.indices[entries].tolist(), chain.moves.data[entries].tolist(), strict=True
    ):
        row[other] = row.get(other, 0) + fraction(weight)
    total = sum(row.values())
    return {other: weight / total for other, weight in row.items() if weight}


def _eliminate(rows: dict[int, dict[int, Fraction]], unknowns: list[int], budget: Budget) -> None:
    """Rewrites the row of each unknown to lead only to earlier unknowns and to other states."""
    for position, state in reversed(list(enumerate(unknowns))):
        budget.check()
        leaves = 1 - rows[state].pop(state, 0)
        rows[state] = {other: chance / leaves for other, chance in rows[state].items()}
        for row in (rows[earlier] for earlier in unknowns[:position]):
            if through := row.pop(state, 0):
                for other, chance in rows[state].items():
                    row[other] = row.get(other, 0) + through * chance
