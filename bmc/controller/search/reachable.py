"""Every state that any input can reach, for graphs whose words are short enough to list them all."""

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from bmc.controller.search.batch import Lanes
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath
from encoders.controller.simulate import Stimulus

_MOST_CHOICES, _MOST_STATES, _CHUNK = 2**12, 2**18, 2**16
_OVERHEAD = 2000
"""What a NumPy call costs, in lanes."""


def first_fault(
    datapath: Datapath, work: float, budget: Budget, faults: Collection[str] | None = None
) -> Stimulus | int:
    """A shortest input that ends in a fault; if none does, the number of states; or 0 if undecided."""
    if not datapath.is_integral or not datapath.delays:
        return 0
    spans = [range(int(entry.least), int(entry.most) + 1) for entry in datapath.inputs]
    if math.prod(span.stop - span.start for span in spans) > _MOST_CHOICES:
        return 0
    lanes, choices = Lanes(datapath), list(itertools.product(*spans))
    inputs = [lanes.words(words)[None, :] for words in zip(*choices, strict=True)]
    start = tuple(map(int, datapath.initial_state))
    parents: dict[tuple[int, ...], Any] = {start: None}
    waiting, rows = [start], max(1, _CHUNK // len(choices))
    while waiting:
        budget.check()
        states, waiting = waiting[:rows], waiting[rows:]
        if (work := work - lanes.cost * (len(states) * len(choices) + _OVERHEAD)) < 0 or len(
            parents
        ) > _MOST_STATES:
            return 0
        shape = len(states), len(choices)
        batch = lanes.step([words[:, None] for words in lanes.words(states).T], inputs)
        flags = [batch.overflowed] if faults is None else [batch.faults.get(name, False) for name in faults]
        if (failing := np.argwhere(np.any([np.broadcast_to(flag, shape) for flag in flags], axis=0))).size:
            state, choice = states[failing[0, 0]], failing[0, 1]
            stimulus = [choices[choice]]
            while parents[state]:
                state, choice = parents[state]
                stimulus.append(choices[choice])
            return stimulus[::-1]
        following = zip(
            *(np.broadcast_to(words, shape).ravel().tolist() for words in batch.following), strict=True
        )
        for state, index in dict(zip(following, itertools.count())).items():
            if state not in parents:
                parents[state] = states[index // len(choices)], index % len(choices)
                waiting.append(state)
    return len(parents)
