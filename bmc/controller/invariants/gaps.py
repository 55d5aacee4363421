"""How far a design with limits can stray from its ideal system: within some samples, or as a guide."""

from collections.abc import Iterator

import numpy as np

from bmc.certificates.multipliers import floats
from bmc.controller.analysis.response import Floats
from bmc.controller.search.extremes import shape_of
from bmc.engines.budget import Budget
from encoders.controller.domains.gaps import Gaps

_DIRECTIONS, _MOST_SAMPLES = 96, 2**13


def ceilings(gaps: Gaps) -> Iterator[Floats]:
    """For each sample in turn, a bound on the gap at each output. It may grow without end.

    Each clamp passes half of its gap, and what it passes more or less is a new noise. A row has a value's
    constant and then its weights on all noises so far. One more noise for each row covers floating point.
    """
    states, length = gaps.states, gaps.length
    befores = floats([channel.before for channel in gaps.channels], length)
    results = floats([*gaps.following, *gaps.outputs.values()], length)
    state = floats([{0: value} for value in gaps.start], 1)
    while True:
        known = state.shape[1]
        values = np.zeros((length, known + length - states + len(gaps.channels) + len(results)))
        values[:states, :known], values[states, 0] = state, 1
        values[states + 1 :, known + 1 : known + length - states] = np.eye(length - states - 1)
        for number, (channel, form) in enumerate(zip(gaps.channels, befores, strict=True)):
            before, slack = _product(form[None], values)
            size, error = float(np.abs(before).sum()), float(max(map(abs, channel.errors)))
            spread = size / 2 + error + slack[0]
            values[channel.place] = before[0] / 2
            values[channel.place, known + length - states + number] = spread * (1 + 1e-9)
        rows, slack = _product(results, values)
        rows[:, -len(results) :] += np.diag(slack)
        yield np.nan_to_num(np.abs(rows[states:]).sum(axis=1) * (1 + 1e-9), nan=np.inf, posinf=np.inf)
        state = rows[:states, np.append(True, rows[:states, 1:].any(axis=0))]


def _product(forms: Floats, values: Floats) -> tuple[Floats, Floats]:
    """And for each row, a bound on the sum of its entries' errors."""
    return forms @ values, np.abs(forms) @ np.abs(values).sum(axis=1) * (len(values) + 8) * 2.0**-52


def outline(gaps: Gaps, budget: Budget) -> Floats | None:
    """The furthest gaps that the pieces reach in many directions; None if they keep growing."""
    states = gaps.states
    forms = np.array([floats(piece.following or [], gaps.length) for piece in gaps.pieces()])
    matrices, constants, noises = forms[:, :, :states], forms[:, :, states], forms[:, :, states + 1 :]
    units = np.random.default_rng(0).normal(size=(_DIRECTIONS, states))
    cloud = points = floats([dict(enumerate(gaps.start))], states)
    done, every = 0, np.arange(_DIRECTIONS + 2 * states)
    while done < _MOST_SAMPLES:
        budget.check()
        directions = np.concatenate([np.eye(states), -np.eye(states), units @ np.linalg.inv(shape_of(cloud))])
        pushes = constants[:, None] + np.sign(directions @ noises) @ noises.transpose(0, 2, 1)
        pulled, gains = directions @ matrices, np.einsum("pds,ds->pd", pushes, directions)
        for _ in range(samples := max(4, done // 2)):
            scores = pulled @ points.T
            pieces = (scores.max(axis=2) + gains).argmax(axis=0)
            parents = points[scores[pieces, every].argmax(axis=1)]
            points = np.einsum("dst,dt->ds", matrices[pieces], parents) + pushes[pieces, every]
        if not np.abs(points).max() < 1e60:
            return None
        is_settled = (np.abs(points).max(axis=0) <= 1.03 * np.abs(cloud).max(axis=0)).all()
        cloud, done = np.concatenate([points, cloud[-1:]]), done + samples
        if is_settled and done > 16:
            return cloud
    return None
