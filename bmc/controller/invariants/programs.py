"""Thousands of small linear programs over one polytope, solved together by the dual simplex method.

Each maximizes a form over the states in the polytope, the inputs in their box and one region's guards. Only
the polytope's bounds change between solves, so an old basis is a good start. Any basis gives a bound that is
affine in those bounds and true for all of them, which is what policy iteration needs.

The variables are the state, the inputs in [-1, 1], and a costly slack on the guards, so that no program is
infeasible. The constraints are numbered: the inputs' and the slack's, the guards, and then the facets. The
first facets are the upper and then the lower ends of each coordinate.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bmc.controller.analysis.response import Floats

_MOST_PIVOTS = 60
_SLACK_COST = 100
_NEGLIGIBLE = 1e-11


class Regions:
    """Lists of guards, as forms that must not be positive."""

    def __init__(self, states: int, inputs: int, length: int, regions: Sequence[Floats]) -> None:
        self.states, self.one = states, states + inputs
        self.size = self.one + 1
        """Of a basis."""
        units = np.eye(self.size, length)
        boxes = np.concatenate([units[states : self.one], -units[states : self.one], [0 * units[0]]])
        boxes[:-1, self.one] = -1
        forms = np.concatenate([boxes, *regions])
        self.noises = forms[:, self.size :]
        self.bounds = -forms[:, self.one]
        self.rows = forms[:, : self.size].copy()
        self.rows[:, self.one] = np.where(np.arange(len(forms)) < len(boxes) - 1, 0, -1)
        self.slack = len(boxes) - 1
        ends = len(boxes) + np.cumsum([0, *map(len, regions)])
        self.firsts = ends[:-1]
        """The number of each region's first guard."""
        self.members = np.full((len(regions), len(boxes) + max(map(len, regions), default=0)), self.slack)
        """The constraints of each region but the facets, padded with a harmless one."""
        for members, start, stop in zip(self.members, ends, ends[1:], strict=False):
            members[: len(boxes) + stop - start] = [*range(len(boxes)), *range(start, stop)]


class Programs:
    """After `solve`, program k is at most `constants[k] + weights[k] @ bounds[facets[k]]`."""

    _FIELDS = (
        "forms",
        "where",
        "basis",
        "inverse",
        "facets",
        "weights",
        "constants",
        "guards",
        "guard_weights",
    )

    def __init__(self, regions: Regions, forms: Floats, where: Any) -> None:
        self._regions, self.forms, self.where = regions, forms, where
        shape = len(forms), regions.size
        self.basis, self.inverse = np.full(shape, -1), np.zeros((*shape, regions.size))
        self.facets, self.weights = np.zeros(shape, int), np.zeros(shape)
        self.guards, self.guard_weights = np.zeros(shape, int), np.zeros(shape)
        self.constants = np.full(len(forms), 1e100)

    def extend(self, other: "Programs") -> None:
        for name in self._FIELDS:
            setattr(self, name, np.concatenate([getattr(self, name), getattr(other, name)]))

    def renumber(self, kept: Any, facets: Any) -> None:
        """Keeps some programs and some facets, each given as a mask."""
        for name in self._FIELDS:
            setattr(self, name, getattr(self, name)[kept])
        first, places = len(self._regions.rows), np.where(facets, np.cumsum(facets) - 1, -1)
        numbers = np.concatenate([np.arange(first), np.where(facets, places + first, -1), [-1]])
        self.basis = numbers[self.basis]
        self.constants[((places[self.facets] < 0) & (self.weights > 0)).any(axis=1)] = 1e100
        self.facets = np.maximum(places[self.facets], 0)

    def values(self, bounds: Floats) -> Floats:
        values: Floats = self.constants + np.einsum("kd,kd->k", self.weights, bounds[self.facets])
        return values

    def solve(self, directions: Floats, bounds: Floats, chosen: Any = None) -> None:
        """All of the programs, or those with these numbers."""
        regions, chosen = self._regions, np.arange(len(self.forms)) if chosen is None else chosen
        first, size = len(regions.rows), regions.size
        rows = np.concatenate([regions.rows, np.pad(directions, ((0, 0), (0, size - regions.states)))])
        limits = np.concatenate([regions.bounds + np.abs(regions.noises).sum(axis=1), bounds])
        costs = self.forms[chosen, :size]
        costs[:, -1] = -_SLACK_COST * np.maximum(1, np.abs(costs[:, :-1]).max(axis=1, initial=0))
        basis, inverse = self.basis[chosen], self.inverse[chosen]
        self._start(rows, costs, basis, inverse)
        self._pivot(rows, limits, costs, regions.members[self.where[chosen]], basis, inverse)

        weights = np.einsum("kd,kde->ke", costs, inverse)
        weights[weights < _NEGLIGIBLE] = 0
        residual = np.abs(costs - np.einsum("kd,kde->ke", weights, rows[basis]))[:, :-1].sum(axis=1)
        is_facet = basis >= first
        others, places = np.where(is_facet, 0, weights), np.where(is_facet, 0, basis)
        # A guard and the form share their noises, so part of them cancels.
        noise = self.forms[chosen, size:] - np.einsum("kd,kdn->kn", others, regions.noises[places])
        constants = self.forms[chosen, size - 1] + (others * regions.bounds[places]).sum(axis=1)
        rounding = 1e-12 * (weights * (1 + np.abs(limits[basis]).clip(0, 1e3))).sum(axis=1) + 30 * residual
        constants += np.abs(noise).sum(axis=1) + rounding + 1e-10
        facets, weights = np.where(is_facet, basis - first, 0), weights - others
        # For that reason the optimal basis may give a slightly worse bound than an old one.
        better = constants + (weights * bounds[facets]).sum(axis=1) <= self.values(bounds)[chosen]
        found = {
            "constants": constants,
            "facets": facets,
            "weights": weights,
            "guards": places,
            "guard_weights": others,
        }
        for name, part in found.items():
            getattr(self, name)[chosen[better]] = part[better]
        basis[residual > 1e-9 * np.abs(costs[:, -1]) / _SLACK_COST] = -1
        self.basis[chosen], self.inverse[chosen] = basis, inverse

    def _start(self, rows: Floats, costs: Floats, basis: Any, inverse: Floats) -> None:
        """The corner of the box that is best for the form."""
        regions, cold = self._regions, np.flatnonzero((basis < 0).any(axis=1))
        states, inputs = regions.states, regions.one - regions.states
        upper = np.array([*(len(regions.rows) + np.arange(states)), *range(inputs), regions.slack])
        basis[cold] = upper + (costs[cold] < 0) * np.array([states] * states + [inputs] * inputs + [0])
        axes = np.arange(regions.size)
        inverse[cold] = np.eye(regions.size) / rows[basis[cold], axes][:, None, :]

    def _pivot(
        self, rows: Floats, limits: Floats, costs: Floats, members: Any, basis: Any, inverse: Floats
    ) -> None:
        first, states = len(self._regions.rows), self._regions.states
        facets = np.concatenate([rows[first:, :states], -limits[first:, None]], axis=1).T.copy()
        going = np.arange(len(costs))
        for _ in range(_MOST_PIVOTS):
            own, each = inverse[going], np.arange(len(going))
            point = np.einsum("kde,ke->kd", own, limits[basis[going]])
            beyond = np.concatenate([point[:, :states], np.ones((len(going), 1))], axis=1) @ facets
            local = members[going]
            outside = np.einsum("kgd,kd->kg", rows[local], point) - limits[local]
            facet, guard = beyond.argmax(axis=1), outside.argmax(axis=1)
            by_facet, by_guard = beyond[each, facet], outside[each, guard]
            entering = np.where(by_facet > by_guard, first + facet, local[each, guard])
            shares = np.einsum("kd,kde->ke", rows[entering], own)
            usable = shares > 1e-9 * np.abs(shares).max(axis=1, keepdims=True)
            moves = (np.maximum(by_facet, by_guard) > 1e-9) & usable.any(axis=1)
            if not moves.any():
                return
            going, own, shares, usable = going[moves], own[moves], shares[moves], usable[moves]
            weights = np.maximum(np.einsum("kd,kde->ke", costs[going], own), 0)
            # The addend breaks ties in favour of the largest pivot.
            leaving = np.where(usable, (weights + 1e-13) / np.where(usable, shares, 1), np.inf).argmin(axis=1)
            each = np.arange(len(going))
            column = own[each, :, leaving] / shares[each, leaving][:, None]
            own -= column[:, :, None] * shares[:, None, :]
            own[each, :, leaving] = column
            inverse[going], basis[going, leaving] = own, entering[moves]
