"""What a chain earns until it leaves a set of states: the solution of M x = b, enclosed.

M = diag(exits) - moves has an inverse with no negative entry. So if M z > 0 and the residual of a guess is at
most c M z, the guess is wrong by at most c z. Only that check, with its rounding, is trusted; the solvers
that make the guesses are not.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain, Matrix, by_columns, components, restricted, within
from bmc.stochastic.exact.enclosure import EPSILON, TINY, Enclosure, Numbers, States
from bmc.stochastic.exact.loops import spread, sweep

PRECISION = 1e-6
_MOST_TO_ELIMINATE = 4_000
_SHALLOW = 120
_ELIMINATE_FIRST = 200
_CHEAP_TO_FACTOR, _MOST_TO_FACTOR = 2e8, 5e12

_Solver: TypeAlias = Callable[[Numbers, Numbers, float], Numbers]
"""Takes b, the size that each entry of x is to be accurate against, and the relative accuracy wanted."""


def accrued_within(chain: Chain, states: States, rates: Numbers, wanted: States, budget: Budget) -> Enclosure:
    """For each of these states, all of which can leave the set, what is earned at these rates until then."""
    rates, wanted = rates[states], wanted[states]
    best = Enclosure(np.zeros(len(rates)), np.full(len(rates), np.inf if rates.any() else 0.0))
    if not (rates.any() and wanted.any()):
        return best
    system = System(restricted(chain.moves, states), chain.exits[states], chain.rounding, budget)
    for found in system.enclosures(rates, (chain.moves @ (~states).astype(float))[states]):
        if (best := best.meet(found)).is_narrow(wanted, PRECISION):
            break
    return best


class System:
    def __init__(self, moves: Matrix, exits: Numbers, rounding: float, budget: Budget) -> None:
        self._moves, self._exits, self._rounding, self._budget = moves, exits, rounding, budget
        self._backwards = np.arange(len(exits), dtype=np.int32)[::-1].copy()
        self._forwards = self._backwards[::-1].copy()

    def enclosures(self, right: Numbers, leaks: Numbers) -> Iterator[Enclosure]:
        """By one method after another, the cheapest first."""
        size = len(right)
        if size <= _ELIMINATE_FIRST:
            yield self._eliminated(right, leaks)
        if not (acyclic := self._is_ordered()):
            labels = components(self._moves)
            self._backwards = np.argsort(labels, kind="stable").astype(np.int32)
            acyclic = labels.max() == size - 1
        if acyclic:
            yield from self._refined(lambda b, *_: self._swept(b, self._backwards), right, [TINY])
        if (work := self._factoring_work()) > _CHEAP_TO_FACTOR:
            if self.is_deep():
                self.aim_at(leaks > 0)
            yield from self._refined(self._iterative(300), right, [1, 1e-8, 1e-16, 1e-24])
        if work <= _MOST_TO_FACTOR:
            with contextlib.suppress(RuntimeError, MemoryError):  # SuperLU's word for a singular matrix.
                yield from self._refined(self.factored(), right, [TINY, TINY])
        else:
            yield from self._refined(self._iterative(10_000), right, [1, 1e-8])
        if _ELIMINATE_FIRST < size <= _MOST_TO_ELIMINATE:
            yield self._eliminated(right, leaks)

    def aim_at(self, goals: States) -> None:
        """Sweep outwards from where the chain is heading, so that one sweep carries values a long way."""
        self._forwards = spread(by_columns(self._moves), goals, ~goals)

    def is_deep(self) -> bool:
        """Whether its paths are long enough for that to be worth a sweep that jumps about in memory."""
        return within(self._moves, 1, _SHALLOW) < within(self._moves, 1, _SHALLOW + 1)

    def times(self, values: Numbers) -> Numbers:
        product: Numbers = self._exits * values - self._moves @ values
        return product

    def rounding_of(self, values: Numbers, right: Numbers | float) -> Numbers:
        """Bounds the rounding error of `right - times(values)`."""
        sizes = np.abs(values)
        error: Numbers = self._rounding * (self._exits * sizes + self._moves @ sizes + right)
        return error

    def smoothed(self, right: Numbers) -> Numbers:
        """A rough solution, by two sweeps of Gauss-Seidel."""
        values = self._swept(right, self._backwards)
        sweep(self._moves, self._exits, right, values, self._forwards)
        return values

    def krylov(
        self, times: Callable[[Numbers], Numbers], right: Numbers, scale: Numbers, accuracy: float, steps: int
    ) -> Numbers:
        """By BiCGSTAB, with each equation divided by its exit rate and its `scale`."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        weights = self._exits * scale
        if not (size := float(np.abs(right / weights).max())):
            return np.zeros(len(right))

        def preconditioned(vector: Numbers) -> Numbers:
            self._budget.check()
            return times(self.smoothed(vector * weights)) / weights

        operator = LinearOperator(self._moves.shape, preconditioned, dtype=float)
        # The method breaks down if its first residual is sparse, as b often is. So it starts from noise.
        start = np.random.default_rng(0).random(len(right)) * 1e-3
        found = bicgstab(operator, right / weights / size, start, rtol=accuracy, maxiter=steps)[0]
        return np.nan_to_num(self.smoothed(found * weights) * size, posinf=0, neginf=0)

    def factored(self) -> _Solver:
        from scipy.sparse.linalg import splu

        self._budget.check()
        matrix = (sparse.diags_array(self._exits) - self._moves).tocsc()
        # Such a matrix needs no pivoting, and without it even tiny entries of x come out accurately.
        factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda right, *_: factors.solve(right)

    def _iterative(self, steps: int) -> _Solver:
        return lambda right, scale, accuracy: self.krylov(self.times, right, scale, accuracy, steps)

    def _refined(self, solve: _Solver, right: Numbers, floors: list[float]) -> Iterator[Enclosure]:
        """Each round corrects the guess. Entries below its floor, relative to the greatest, count as that."""
        guess, scale = np.zeros(len(right)), np.ones(len(right))
        for floor in floors:
            if guess.any():
                scale = np.maximum(guess / guess.max(), floor)
            guess = np.maximum(guess + solve(right - self.times(guess), scale, 1e-9), 0)
            scale = np.maximum(guess / guess.max(), floor)
            residual = np.abs(right - self.times(guess)) + self.rounding_of(guess, right) + 1e-320
            # Where every state earns, the guess itself will do for z.
            earns = (residual <= PRECISION / 4 * right).all()
            shape = guess if earns else solve(self._exits * scale, scale, 0.1 / np.sqrt(len(right)))
            image = self.times(shape) - self.rounding_of(shape, 0.0)
            if not (image > 0).all():
                return
            error = shape * (residual / image).max() * (1 + 8 * EPSILON) + guess * EPSILON
            yield Enclosure(guess - error, guess + error)

    def _swept(self, right: Numbers, order: np.ndarray) -> Numbers:
        values = np.zeros(len(right))
        sweep(self._moves, self._exits, right, values, order)
        return values

    def _sources(self) -> np.ndarray:
        return np.repeat(np.arange(len(self._exits), dtype=np.int32), np.diff(self._moves.indptr))

    def _is_ordered(self) -> bool:
        """Whether every transition leads to a state that was listed later."""
        return bool((self._moves.indices > self._sources()).all())

    def _factoring_work(self) -> float:
        """That of a banded factorisation. Few transitions of a listing span more than two of its levels."""
        spans = np.maximum(self._moves.indices - self._sources(), 0)
        return len(self._exits) * float(spans.max(initial=0)) ** 2

    def _eliminated(self, right: Numbers, leaks: Numbers) -> Enclosure:
        """By the elimination of Grassmann, Taksar and Heyman, which never subtracts.

        By the matrix-tree theorem, a relative error of e in r rows moves the solution by at most about 2 r e.
        """
        size = len(right)
        table = np.column_stack([right, leaks, self._moves.toarray()])
        exits, error = np.zeros(size), 4 * size * self._rounding
        for state in reversed(range(size)):
            self._budget.check()
            row = table[state, : state + 2]
            exits[state] = row[1:].sum()
            sources, columns = np.flatnonzero(table[:state, state + 2]), np.flatnonzero(row)
            added = np.outer(table[sources, state + 2] / exits[state], row[columns])
            if added.min(initial=1) < 1e-300:  # Underflow would make the errors absolute.
                return Enclosure(np.zeros(size), np.full(size, np.inf))
            table[np.ix_(sources, columns)] += added
            error += 2 * (len(sources) + 2) * (len(columns) + 4) * EPSILON
        values = np.zeros(size)
        for state in range(size):
            values[state] = (table[state, 0] + table[state, 2 : state + 2] @ values[:state]) / exits[state]
        low, high = Enclosure.around(values, 2 * error)
        return Enclosure(np.where(np.isfinite(low), low - TINY, 0), high + TINY)
