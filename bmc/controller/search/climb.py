"""Mutates whole runs towards the largest error: once values overflow, no linear objective leads there."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.response import Floats
from bmc.controller.search.batch import Lanes
from bmc.engines.budget import Budget
from encoders.controller.formats import Format, Words
from encoders.controller.simulate import Stimulus

_POPULATION, _ELITE = 256, 4
_OVERHEAD = 2000
"""What a numpy call costs, in lanes."""


def climb(lanes: Lanes, seeds: Sequence[Stimulus], ideal: Floats, work: float, budget: Budget) -> Stimulus:
    """Hill climbing on the error from the seeds, for so much `work`. `ideal` is the ideal response."""
    random, entries = np.random.default_rng(0), lanes.datapath.inputs
    are_words = all(isinstance(entry.type, Format) for entry in entries)
    runs = lanes.words(seeds) if are_words else np.array(seeds, object)
    length = runs.shape[1]
    for _ in range(int(work / (lanes.cost * (_POPULATION + _OVERHEAD) * length))):
        budget.check()
        elite = runs[np.argsort(-_errors(lanes, runs, ideal), kind="stable")[:_ELITE]]
        runs = elite[random.integers(len(elite), size=_POPULATION)]
        # Each run holds one input at one level for a stretch, usually a short one at an end of its range.
        offsets = np.arange(length) - random.integers(length, size=(_POPULATION, 1))
        stretch = (offsets >= 0) & (offsets <= random.random((_POPULATION, 1)) ** 4 * length)
        chosen = random.integers(len(entries), size=(_POPULATION, 1))
        for i, entry in enumerate(entries):
            shares = random.uniform(-1, 2, (_POPULATION, 1)).clip(0, 1)
            levels = lanes.between(entry.least, entry.most, shares, entry.type)
            runs[:, :, i] = np.where(stretch & (chosen == i), levels, runs[:, :, i])
        runs[0] = elite[0]
    best = runs[_errors(lanes, runs, ideal).argmax()].tolist()
    return [[Fraction(value) if isinstance(value, float) else value for value in row] for row in best]


def _errors(lanes: Lanes, runs: Words, ideal: Floats) -> Floats:
    state, worst, inputs = lanes.start(len(runs)), np.zeros(len(runs)), runs.astype(float)
    for k in range(runs.shape[1]):
        entries = enumerate(lanes.datapath.inputs)
        batch = lanes.step(state, [lanes.words(runs[:, k, i], entry.type) for i, entry in entries])
        expected = np.tensordot(inputs[:, : k + 1], ideal[k::-1, :, : runs.shape[2]], ([1, 2], [0, 2]))
        for row, name in enumerate(lanes.datapath.outputs):
            error = np.asarray(batch.values[name], float) - expected[:, row] - ideal[k, row, -1]
            worst = np.fmax(worst, np.abs(error))
        state = batch.following
    return worst
