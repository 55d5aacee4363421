"""A listed chain as a sparse matrix, and what its graph alone can tell."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bmc.stochastic.exact.enclosure import EPSILON, Numbers, States
from bmc.stochastic.exact.loops import spread
from bmc.stochastic.kernel.listing import Listing
from bmc.stochastic.semantics.model import ModelType

Matrix: TypeAlias = Any
"""A `scipy.sparse.csr_array`."""


class Chain:
    def __init__(self, listing: Listing) -> None:
        self.listing, self.size = listing, len(listing.states)
        model = listing.lister.model
        self.discrete = model.type is ModelType.DTMC
        matrix = sparse.csr_array(listing.take_transitions(), shape=(self.size, self.size))
        lengths = np.diff(matrix.indptr)
        parties = max((len(action.parties) for action in model.actions), default=0)
        self.rounding = (2 * int(lengths.max()) + parties + 8) * EPSILON
        """Bounds the relative error of a row's product with a vector that has no negative entry."""
        totals = row_sums(matrix)
        if not np.isfinite(totals).all():
            raise model.place.error("the sum of the rates overflows")
        if self.discrete:
            matrix.data /= np.repeat(totals, lengths)
        self.loops: Numbers = np.where(lengths > 0, matrix.diagonal(), 1.0)
        """The weight of each state's transitions to itself. A deadlock has one."""
        matrix.data[matrix.indices == np.repeat(np.arange(self.size, dtype=np.int32), lengths)] = 0
        matrix.eliminate_zeros()
        self.moves: Matrix = matrix
        """The rates or probabilities of the other transitions. A pair of states may have several entries."""
        self.exits = row_sums(matrix)
        self.initial: States = np.arange(self.size) < listing.starts

    def successor_in(self, states: States) -> States:
        found: States = (self.moves @ states.astype(float) > 0) | (states & (self.loops > 0))
        return found

    def reaching(self, targets: States, through: States) -> States:
        """The targets, and the states with a path to one on which all earlier states are in `through`."""
        found = targets.copy()
        if targets.any() and (through & ~targets).any():
            found[spread(self._reversed, targets, through)] = True
        return found

    @cached_property
    def closed_classes(self) -> NDArray[np.int32]:
        """For each state, the number of its bottom strongly connected component, or else -1."""
        if (
            self.reaching(np.arange(self.size) == 0, np.ones(self.size, bool)).all()
            and self.listing.starts == 1
        ):
            return np.zeros(self.size, np.int32)
        labels = components(self.moves)
        sources = np.repeat(labels, np.diff(self.moves.indptr))
        is_open = np.zeros(self.size, bool)
        is_open[sources[sources != labels[self.moves.indices]]] = True
        return np.where(is_open[labels], -1, labels)

    @cached_property
    def _reversed(self) -> Matrix:
        return by_columns(self.moves)


def within(matrix: Matrix, first: int, steps: int) -> int:
    """How many of the states, in their order, include all that the `first` can reach in so many steps."""
    done = 0
    for _ in range(steps):
        if done == first:
            break
        furthest = matrix.indices[matrix.indptr[done] : matrix.indptr[first]].max(initial=0)
        done, first = first, max(first, int(furthest) + 1)
    return first


def by_columns(matrix: Matrix) -> Matrix:
    """Where its entries are, so that a search can follow transitions backwards."""
    pattern = np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr
    return sparse.csr_array(pattern, shape=matrix.shape).tocsc()


def components(matrix: Matrix) -> NDArray[np.int32]:
    """The number of each state's strongly connected component."""
    from scipy.sparse.csgraph import connected_components

    matrix.sum_duplicates()
    labels: NDArray[np.int32] = connected_components(matrix, connection="strong")[1]
    return labels


def row_sums(matrix: Matrix) -> Numbers:
    sums: Numbers = matrix @ np.ones(matrix.shape[1])
    return sums


def restricted(matrix: Matrix, states: States) -> Matrix:
    return matrix if states.all() else matrix[states][:, states]
