"""The least polytope with given facet directions that a piecewise affine map keeps, and better directions.

Policy iteration (Costan, Gaubert, Goubault, Martel and Putot, 2005): a linear program bounds each facet after
one sample of each piece. Its dual is affine in the facets' bounds, so the least bounds that satisfy all duals
solve a linear system. The duals also tell where the directions are too coarse: a facet whose image is bounded
by a combination of others would be better served by that combination's own direction.

Until the directions are good enough for any finite answer, each bound is held under a cap that rises.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bmc.controller.analysis.response import Floats
from bmc.controller.invariants.programs import Programs, Regions
from bmc.controller.search.extremes import shape_of

_WEIGHT_BITS = 22
_FIRST_MARGIN, _UNBOUNDED = 0.4, 1e6
_SAME_DIRECTION = 2e-3
_STALE = 0.25
"""A program that was this far below its facet's bound is not solved again."""


@dataclass(frozen=True)
class Map:
    """In coordinates in which the cloud is about 1 in size. The first regions are those of the pieces."""

    regions: Regions
    guards: list[Floats]
    """By piece, the forms that are not positive in it."""
    following: Floats
    """By piece and state, a form."""
    demands: Floats
    where: Any
    """The region of each demand."""
    ends: Floats
    """The upper and then the negated lower ends of the states' types, or infinity."""


class Polytope:
    """`directions @ state <= bounds`. Each direction is a multiple of a row of `integers`."""

    def __init__(self, system: Map, cloud: Floats) -> None:
        self._map, self._cloud, self.shape = system, cloud, shape_of(cloud)
        self._pieces, self._states = system.following.shape[:2]
        self.demands = Programs(system.regions, system.demands, system.where)
        self._images = Programs(system.regions, system.demands[:0], system.where[:0])
        self._idle = np.zeros(0, bool)
        self.integers, self.directions = np.zeros((2, 0, self._states))
        self.bounds, self._floors, self._caps = np.zeros((3, 0))
        axes = np.eye(self._states)
        self._append(np.concatenate([axes, -axes]))
        self._ends = system.ends * np.abs(self.directions).sum(axis=1)
        self._limit_caps()

    def __len__(self) -> int:
        return len(self.bounds)

    def add(
        self, directions: Floats, most: int, apart: float = _SAME_DIRECTION, caps: Floats | None = None
    ) -> None:
        """The first of these that are new."""
        sizes = np.linalg.norm(directions @ self.shape, axis=1)
        known, chosen = self.directions @ self.shape, list[int]()
        for k in np.flatnonzero(sizes > 1e-9).tolist():
            unit = directions[k] @ self.shape / sizes[k]
            if len(chosen) < most and (known @ unit).max() < 1 - apart**2 / 2:
                known = np.concatenate([known, [unit]])
                chosen.append(k)
        if chosen:
            self._append(directions[chosen], None if caps is None else caps[chosen] / sizes[chosen])

    def _append(self, directions: Floats, caps: Floats | None = None) -> None:
        integers = np.round(directions / np.abs(directions).max(axis=1, keepdims=True) * 2.0**_WEIGHT_BITS)
        directions = integers / np.linalg.norm(integers @ self.shape, axis=1, keepdims=True)
        floors = (self._cloud @ directions.T).max(axis=0) + 1e-10
        caps = floors + _FIRST_MARGIN if caps is None else np.maximum(caps, floors) + _FIRST_MARGIN / 8
        forms = np.einsum("ms,psl->mpl", directions, self._map.following)
        change = forms.copy()
        change[:, :, : self._states] -= directions[:, None]
        self._idle = np.append(
            self._idle, self._never_rise(change / np.abs(directions).max(axis=1)[:, None, None])
        )
        where = np.tile(np.arange(self._pieces), len(directions))
        self._images.extend(Programs(self._map.regions, forms.reshape(len(where), -1), where))
        added = {
            "integers": integers,
            "directions": directions,
            "bounds": caps,
            "_floors": floors,
            "_caps": caps,
        }
        for name, more in added.items():
            setattr(self, name, np.concatenate([getattr(self, name), more]))

    def _never_rise(self, changes: Floats) -> Any:
        """By facet and piece: whether the change in its value is zero, or by some guard not positive.

        Such a piece keeps any bound on the facet, which a linear program would miss by its own rounding.
        """
        idle, one = np.abs(changes).max(axis=2) <= 1e-14, self._map.regions.one
        for piece, guards in enumerate(self._map.guards):
            change, linear = changes[:, piece], np.arange(changes.shape[2]) != one
            shares = change[:, linear] @ guards[:, linear].T / (guards[:, linear] ** 2).sum(axis=1)
            rest = change[:, None] - shares.clip(0)[:, :, None] * guards
            rest[:, :, one] = rest[:, :, one].clip(0)
            idle[:, piece] |= (np.abs(rest).max(axis=2) <= 1e-14).any(axis=1)
        return idle

    def _limit_caps(self) -> None:
        box = len(self._ends)
        self._caps[:box] = np.minimum(self._caps[:box], self._ends)
        self.bounds = np.minimum(self.bounds, self._caps)

    def tighten(self, thoroughly: bool = False) -> None:
        for _ in range(3):
            near = (
                self._values(self.bounds)
                > (self.bounds - _STALE * np.maximum(1, self.bounds - self._floors))[:, None]
            )
            chosen = np.flatnonzero(~self._idle if thoroughly else near.ravel())
            self._images.solve(self.directions, self.bounds, chosen)
            before, self.bounds = self.bounds, self._least_bounds()
            if np.abs(before - self.bounds).max() < 2e-3:
                break
        self.demands.solve(self.directions, self.bounds)

    def _values(self, bounds: Floats) -> Floats:
        return np.where(self._idle, -np.inf, self._images.values(bounds)).reshape(len(bounds), self._pieces)

    def _matrix(self, pieces: Any, rows: Any) -> Floats:
        """How each of these facets' bounds depends on the others, in the piece given for it."""
        matrix, programs = np.zeros((len(self), len(self))), rows * self._pieces + pieces[rows]
        np.add.at(matrix, (rows[:, None], self._images.facets[programs]), self._images.weights[programs])
        return matrix

    def _least_bounds(self) -> Floats:
        """From below. A facet moves to another piece only to grow, so no cycle that merely keeps a bound is
        ever chosen (Gawlitza and Seidl, 2007)."""
        bounds, pieces = np.minimum(self._floors, self._caps), np.full(len(self), -1)
        for _ in range(200):
            values = self._values(bounds)
            lack = np.where(bounds < self._caps, values.max(axis=1) - bounds, 0)
            if not (grows := lack > 1e-12 * (1 + np.abs(bounds))).any():
                return bounds
            pieces[grows] = values.argmax(axis=1)[grows]
            rows = np.flatnonzero((pieces >= 0) & (bounds < self._caps))
            room = (self._caps - bounds)[rows]
            growth = _geometric_sum(self._matrix(pieces, rows)[np.ix_(rows, rows)], lack[rows].clip(0), room)
            # Go only a little past the first cap, since the others' growth assumed that there was none.
            share = min(1.0, 1.25 * float((room / np.maximum(growth, 1e-300)).min()))
            raised = bounds[rows] + share * growth
            bounds[rows] = np.where(
                share * growth >= 0.7 * room if share < 1 else growth >= room, self._caps[rows], raised
            )
        return self._caps.copy()

    @property
    def is_given(self) -> Any:
        """The facets that only say what a state's type does."""
        return np.append(
            self.bounds[: len(self._ends)] >= self._ends, np.zeros(len(self) - len(self._ends), bool)
        )

    def needs(self, facet: int | None) -> set[int]:
        """The facets from which one's bound follows, or with None the demands'."""
        if facet is None:
            return set(self.demands.facets[self.demands.weights > 0].tolist())
        rows = np.flatnonzero(~self._idle[facet * self._pieces :][: self._pieces]) + facet * self._pieces
        own = {facet} if len(rows) < self._pieces else set()
        return own | set(self._images.facets[rows][self._images.weights[rows] > 0].tolist())

    def multipliers(self, facet: int) -> list[tuple[dict[int, float], dict[int, float]]] | None:
        """For each piece, the weights of the facets and of its guards; None if some piece needs none."""
        images, found = self._images, []
        for row, first in enumerate(self._map.regions.firsts[: self._pieces].tolist(), facet * self._pieces):
            if self._idle[row]:
                return None
            facets = zip(images.facets[row].tolist(), images.weights[row].tolist(), strict=True)
            guards = zip(images.guards[row].tolist(), images.guard_weights[row].tolist(), strict=True)
            found.append(
                ({k: w for k, w in facets if w}, {k - first: w for k, w in guards if w and k >= first})
            )
        return found

    def needed(self) -> Any:
        """The box, and all that it and the demands rest on."""
        used = np.where(self._idle[:, None], 0, self._images.weights).reshape(len(self), -1) > 0
        facets, given = self._images.facets.reshape(len(self), -1), self.is_given
        needed, new = np.zeros(len(self), bool), np.arange(len(self)) < len(self._ends)
        new[list(self.needs(None))] = True
        while new.any():
            needed |= new
            rows, new = new & ~given, np.zeros(len(self), bool)
            new[facets[rows][used[rows]]] = True
            new &= ~needed
        return needed

    def unproved(self) -> Any:
        """The needed facets that only their caps hold. With none, the needed facets are invariant."""
        exceeds = self._values(self.bounds).max(axis=1) > self.bounds + 1e-11 * (1 + np.abs(self.bounds))
        return exceeds & self.needed() & ~self.is_given

    def raise_caps(self, facets: Any, factor: float) -> bool:
        """False if they can rise no further."""
        facets = np.flatnonzero(facets)
        margins = (self._caps - self._floors)[facets]
        self._caps[facets] = self._floors[facets] + factor * np.maximum(margins, _FIRST_MARGIN / 4)
        self.bounds[facets] = self._caps[facets]
        self._limit_caps()
        return bool(margins.min() < _UNBOUNDED)

    def refine(self, demands: Floats, most: int) -> None:
        """Adds the directions that promise most for the demands, each of which is given a weight."""
        values, every, unproved = self._values(self.bounds), np.arange(len(self)), self.unproved()
        pieces, is_free = values.argmax(axis=1), (self.bounds > self._floors) & ~self.is_given
        matrix = self._matrix(pieces, every[is_free]) * np.where(unproved, 0.5, 1)[:, None]
        source = 0.02 * self.needed() / len(self) + unproved / max(1, unproved.sum())
        np.add.at(source, self.demands.facets, self.demands.weights * demands[:, None])
        worth = _geometric_sum(0.9995 * matrix.T, source, np.full(len(self), 1e4)) * is_free
        # A piece that is nearly the worst would take over at once.
        shares = worth[:, None] * np.exp(-((self.bounds[:, None] - values).clip(0) / 0.01).clip(0, 50))
        rows = np.flatnonzero(shares.ravel() > 1e-6 * shares.max(initial=0))
        facets = np.concatenate([self._images.facets[rows], self.demands.facets])
        weights = np.concatenate([self._images.weights[rows], self.demands.weights])
        own = facets == np.append(rows // self._pieces, np.full(len(demands), -1))[:, None]
        # In a slow system a facet's image is nearly itself, so take several samples' turn at once.
        turn = np.linalg.norm(
            np.einsum("kd,kds->ks", weights * ~own, self.directions[facets]) @ self.shape, axis=1
        )
        weights = np.where(own, np.minimum(weights, 2 * turn[:, None]), weights)
        directions = np.einsum("kd,kds->ks", weights, self.directions[facets])
        corner = weights.sum(axis=1) - np.linalg.norm(directions @ self.shape, axis=1)
        gap = (weights * self._floors[facets]).sum(axis=1) - (self._cloud @ directions.T).max(axis=0)
        scores = np.append(shares.ravel()[rows], demands) * (gap + 0.2 * corner)
        order = np.argsort(-scores)[: min(4 * most, np.count_nonzero(scores > 1e-9))]
        self.add(directions[order], most, caps=(weights * self.bounds[facets]).sum(axis=1)[order])

    def prune(self) -> None:
        kept = self.needed()
        self._images.renumber(programs := np.repeat(kept, self._pieces), kept)
        self.demands.renumber(slice(None), kept)
        self._idle = self._idle[programs]
        for name in ("integers", "directions", "bounds", "_floors", "_caps"):
            setattr(self, name, getattr(self, name)[kept])


def _geometric_sum(matrix: Floats, first: Floats, room: Floats) -> Floats:
    """first + matrix @ first + ...; if that has no limit, as far as it takes to fill some room."""
    try:
        total: Floats = np.linalg.solve(np.eye(len(first)) - matrix, first).astype(float)
        if (total >= first - 1e-9 * np.abs(total).max(initial=0)).all():
            return np.maximum(total, first)
    except np.linalg.LinAlgError:
        pass
    total = first
    for _ in range(60):
        if (total >= room).any():
            break
        total, matrix = total + matrix @ total, np.minimum(matrix @ matrix, 1e100)
    return total


def seeds(system: Map, shape: Floats, starts: Floats) -> Floats:
    """Directions that the pieces keep, and those that they turn into the starts."""
    states = system.following.shape[1]
    matrices = system.following[:, :, :states]
    distinct = list({matrix.round(6).tobytes(): matrix for matrix in matrices}.values())[:8]
    found = list(starts)
    for matrix in distinct:
        for start in starts:
            found += _chain(start, matrix, shape)
    for matrix in distinct:
        roots, vectors = np.linalg.eig(matrix.T)
        for root, vector in zip(roots, vectors.T, strict=True):
            turns = np.exp(1j * np.pi * np.arange(4) / 4) if root.imag > 0 else [1] * int(root.imag == 0)
            found += [(vector * turn).real for turn in turns]
    return np.array([sign * direction for direction in found for sign in (1, -1)]).reshape(-1, states)


def _chain(direction: Floats, matrix: Floats, shape: Floats) -> list[Floats]:
    """Its images under the powers of the matrix, each some way round from the last."""
    found, last, power = [], direction @ shape, matrix
    for count in range(1, 200):
        direction = direction @ power
        if not 0.02 < (size := np.linalg.norm(direction @ shape) / (np.linalg.norm(last) + 1e-300)) < 1e3:
            break
        if direction @ shape @ last < 0.95 * size * (last @ last):
            found.append(direction)
            last = direction @ shape
        if len(found) == 8:
            break
        power = power @ power if count % 20 == 0 else power
    return found
