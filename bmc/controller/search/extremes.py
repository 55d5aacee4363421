"""A beam search of any graph that keeps, at each sample, the run that has gone furthest in each direction.

What the state can do next is convex, or nearly so, so the worst run of a loop with clamps goes through such
states. They also outline all that can be reached, which is where the guess of an invariant starts.
"""

import itertools
from typing import Any

import numpy as np

from bmc.controller.analysis.response import Floats
from bmc.controller.search.batch import Batch, Lanes, as_exact, as_float
from bmc.controller.semantics.goals import ErrorOver, Faults, Goal, Outside, beyond
from bmc.engines.budget import Budget
from encoders.controller.datapath import Compare, Datapath
from encoders.controller.simulate import Stimulus

_LEAST_SAMPLES = 48
_PROGRESS = 4e-3
_THRESHOLD_SAMPLES = frozenset(round(1.5**power) for power in range(2, 18))
_BISECTIONS, _MOST_CONDITIONS = 34, 8


class Extremes:
    """The beam. A point of its `cloud` is a state and, for an error, then the ideal state less that one."""

    def __init__(self, datapath: Datapath, goal: Goal, width: int = 160, seed: int = 0) -> None:
        self._datapath, self._goal, self._random = datapath, goal, np.random.default_rng(seed)
        self._lanes = [Lanes(datapath), *([Lanes(datapath.ideal)] if isinstance(goal, ErrorOver) else [])]
        self._states = [lanes.start(1) for lanes in self._lanes]
        is_split = isinstance(goal, ErrorOver) and datapath.delays and datapath.inputs
        conditions = [node.name for node in datapath.nodes if isinstance(node, Compare) and is_split]
        self._conditions = conditions[:_MOST_CONDITIONS]
        self._history: list[tuple[Any, Any, list[Any]]] = []
        self._best: tuple[float, int, int, list[Any]] = (-np.inf, 0, 0, [])
        self.cloud = self._points(self._states, (1,))
        """Points that are reached, by rows."""
        self.is_growing = True
        size = self.cloud.shape[1]
        self._unit = self._random.normal(size=(size, width))
        self._directions = np.concatenate([np.eye(size), -np.eye(size), self._unit], axis=1)
        self.cost = sum(lanes.cost for lanes in self._lanes) * (2000 + 6 * width) + 3 * width**2 * size
        """Of a sample, in the units of `Lanes.cost`."""

    @property
    def reached(self) -> tuple[float, int]:
        """The best score, which for an error is its size; and the samples searched."""
        return self._best[0], len(self._history)

    def search(self, samples: int, budget: Budget, patient: bool = False) -> Stimulus:
        """Goes on to at most so many samples, or until nothing gets further. Returns the best run so far."""
        kept = [self.cloud]
        with np.errstate(all="ignore"):
            while len(self._history) < samples and (self.is_growing or patient):
                if isinstance(self._goal, Faults) and self._best[0] > 0:
                    break
                budget.check()
                kept.append(self._advance())
                done = len(self._history)
                if done in (2, 4, 8, samples) or done % max(16, 1 << done.bit_length() >> 3) == 0:
                    self.is_growing = self._refit(np.concatenate(kept)) or done < _LEAST_SAMPLES
                    kept = [self.cloud]
        _, sample, parent, words = self._best
        stimulus = [words]
        for parents, choices, inputs in reversed(self._history[:sample]):
            stimulus.append([each[choices[parent]] for each in inputs])
            parent = parents[parent]
        return [tuple(map(as_exact, words)) for words in reversed(stimulus)]

    def _advance(self) -> Floats:
        inputs = self._inputs()
        shape = len(self._states[0][0]) if self._states[0] else 1, len(inputs[0]) if inputs else 1
        batches = [
            lanes.step([words[:, None] for words in state], [words[None, :] for words in inputs])
            for lanes, state in zip(self._lanes, self._states, strict=True)
        ]
        scores = np.nan_to_num(np.broadcast_to(self._scores(batches), shape), nan=1e300).ravel()
        if scores[top := int(scores.argmax())] > self._best[0] + 1e-6 * abs(scores[top]):
            self._best = scores[top], len(self._history), top // shape[1], [u[top % shape[1]] for u in inputs]
        points = self._points([batch.following for batch in batches], shape)
        chosen = (
            np.unique((self._directions.T @ points.T).argmax(axis=1)) if points.size else np.zeros(1, int)
        )
        parents, choices = np.divmod(chosen, shape[1])
        self._states = [
            [np.broadcast_to(x, shape)[parents, choices] for x in batch.following] for batch in batches
        ]
        self._history.append((parents, choices, inputs))
        return np.asarray(points[chosen], float)

    def _inputs(self) -> list[Any]:
        """The corners of the inputs' box, and some points inside: near a corner, to vary the roundings."""
        entries, random = self._datapath.inputs, self._random
        corners = np.array(list(itertools.product((0.0, 1.0), repeat=min(3, len(entries)))))
        corners = np.concatenate([corners, random.integers(2, size=(len(corners), len(entries)))], axis=1)
        inside = random.random((4, len(entries)))
        inside[2:] = np.abs(inside[2:].round() - 2.0 ** -random.uniform(2, 14, inside[2:].shape))
        shares = np.concatenate([corners[:, : len(entries)], inside])
        if self._conditions and len(self._history) in _THRESHOLD_SAMPLES:
            shares = np.concatenate([shares, self._thresholds()])
        return self._between(shares)

    def _between(self, shares: Floats) -> list[Any]:
        entries = enumerate(self._datapath.inputs)
        return [self._lanes[0].between(e.least, e.most, shares[:, i], e.type) for i, e in entries]

    def _thresholds(self) -> Floats:
        """Inputs just either side of where a comparison turns, in a few of the states, by bisection.

        There the ideal system may take the other branch, which makes a larger error than any rounding.
        """
        count, inputs = 3 * len(self._conditions), len(self._datapath.inputs)
        picked = self._random.integers(len(self._states[0][0]), size=count)
        state, ends = (
            [words[picked] for words in self._states[0]],
            self._random.integers(2, size=(count, inputs)),
        )

        def holds(shares: Floats) -> Any:
            values = self._lanes[0].step(state, self._between(shares)).values
            return np.array(
                [np.broadcast_to(values[name], count)[k] for k, name in enumerate(self._conditions * 3)]
            )

        near, far = ends.astype(float), 1.0 - ends
        first = holds(near)
        for _ in range(_BISECTIONS):
            is_same = (holds(middle := (near + far) / 2) == first)[:, None]
            near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
        return np.concatenate([near, far])

    def _scores(self, batches: list[Batch]) -> Any:
        goal, types = self._goal, self._datapath.types

        def real(batch: Batch, name: str) -> Any:
            return np.asarray(batch.values[name], float) * float(types[name].step)

        if isinstance(goal, Outside):
            parts = [beyond(real(batches[0], name), sign, as_float(end)) for name, sign, end in goal.sides()]
        elif isinstance(goal, ErrorOver):
            parts = [abs(real(batches[0], name) - real(batches[1], name)) for name in self._datapath.outputs]
        else:
            parts = [
                flag for name, flag in batches[0].faults.items() if goal.nodes is None or name in goal.nodes
            ]
        return np.max(np.broadcast_arrays(*parts or [0]), axis=0).astype(float)

    def _points(self, states: list[list[Any]], shape: tuple[int, ...]) -> Floats:
        columns = [[np.broadcast_to(x, shape).ravel().astype(float) for x in state] for state in states]
        apart = [ideal - ours for ours, ideal in zip(columns[0], columns[-1], strict=True) if len(states) > 1]
        points = np.array([*columns[0], *apart]).reshape(-1, int(np.prod(shape))).T
        return np.asarray(np.nan_to_num(points).clip(-1e100, 1e100), float)

    def _refit(self, points: Floats) -> bool:
        """Spreads the directions evenly over the cloud's shape. Says whether it has grown."""
        if not points.size:
            return False
        before, (least, most, furthest) = (_extent(each, self._directions) for each in (self.cloud, points))
        growth = (most - before[1]) / (most - least + 1e-300)
        size = points.shape[1]
        if growth.mean() > 5 * _PROGRESS:
            self._directions[:, 2 * size :] = np.linalg.inv(shape_of(points)).T @ self._unit
            furthest = _extent(points, self._directions)[2]
        self.cloud = points[np.unique(furthest)]
        return bool(growth.mean() > _PROGRESS / 2 or growth[: 2 * size].max() > _PROGRESS)


def _extent(points: Floats, directions: Floats) -> tuple[Floats, Floats, Any]:
    """For each direction, the least and the greatest value of a point, and which point has the greatest."""
    parts = []
    # The whole product would be far larger than the processor's cache.
    for some in np.array_split(directions.T, 1 + len(points) * directions.shape[1] // 2**17):
        values = some @ points.T
        parts.append((values.min(axis=1), values.max(axis=1), values.argmax(axis=1)))
    least, most, furthest = map(np.concatenate, zip(*parts, strict=True))
    return least, most, furthest


def shape_of(points: Floats) -> Floats:
    """A matrix that takes the unit ball to an ellipsoid about the size of the cloud."""
    centred = points - (points.max(axis=0) + points.min(axis=0)) / 2
    sizes = np.abs(centred).max(axis=0)
    sizes = np.where(sizes > 0, sizes, 1)
    variances, axes = np.linalg.eigh((centred / sizes).T @ (centred / sizes) / len(points))
    shape: Floats = sizes[:, None] * axes * np.sqrt(2 * np.maximum(variances, 1e-7))
    return shape
