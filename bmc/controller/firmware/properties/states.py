"""Visit every reachable state, where integers and inputs are few: flags, counters and filters of bytes.

It decides what no range does, and a run that it finds is a shortest one. `certify` repeats the search.
"""

import itertools
import math

import numpy as np

from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.question import ASSERTION, OVERFLOW, Question
from bmc.controller.search.batch import Lanes
from bmc.engines.budget import Budget
from encoders.controller.difference import needed_by
from encoders.controller.simulate import Stimulus

METHOD = "states"
_MOST_INPUTS, _MOST_NUMBERS, _WORK = 4096, 2**20, 1e8
_LANES = 2**15
_CALL = 1500
"""What one sample costs beside its lanes, in lanes."""


def explore(question: Question, budget: Budget) -> Stimulus | int | None:
    """Inputs that end in a fault; or how many states there are, if none has one; or None if too many."""
    hazards = question.hazards
    checked = [node.name for node in question.datapath.nodes if node.checked and node.name in hazards]
    datapath = needed_by(question.datapath, checked)
    if question.name not in (OVERFLOW, ASSERTION) or not datapath.is_integral or not datapath.delays:
        return None
    if math.prod(entry.most - entry.least + 1 for entry in datapath.inputs) > _MOST_INPUTS:
        return None
    ending = {
        name for name in checked if question.name == OVERFLOW and hazards[name].hazard is Hazard.ASSERTION
    }
    lanes, work = Lanes(datapath), 0.0
    rows = list(itertools.product(*(range(int(e.least), int(e.most) + 1) for e in datapath.inputs)))
    start = tuple(map(int, datapath.initial_state))
    states, origins = [start], {start: (0, 0)}
    """For each state, the numbers of the state and of the row of inputs that first led to it."""

    def path(origin: tuple[int, int]) -> Stimulus:
        inputs = [rows[origin[1]]]
        while origin[0]:
            origin = origins[states[origin[0]]]
            inputs.append(rows[origin[1]])
        return inputs[::-1]

    done, table = 0, lanes.words(rows).reshape(len(rows), -1 if datapath.inputs else 0)
    while done < len(states):
        budget.check()
        block = lanes.words(states[done : done + _LANES // len(rows)])
        count = len(block) * len(rows)
        work += (lanes.cost + 40) * (count + _CALL)
        if work > _WORK or len(states) * len(start) > _MOST_NUMBERS:
            return None
        batch = lanes.step(list(block.repeat(len(rows), axis=0).T), list(np.tile(table, (len(block), 1)).T))
        is_running = np.ones(count, bool)
        for name, flag in batch.faults.items():
            if name not in ending and len(faulty := np.flatnonzero(is_running & flag)):
                return path((done + int(faulty[0]) // len(rows), int(faulty[0]) % len(rows)))
            is_running &= np.logical_not(flag)
        running = np.flatnonzero(is_running)
        columns = (np.broadcast_to(words, count)[running].tolist() for words in batch.following)
        for state, lane in dict(zip(zip(*columns, strict=True), running.tolist(), strict=True)).items():
            if state not in origins:
                origins[state] = done + lane // len(rows), lane % len(rows)
                states.append(state)
        done += len(block)
    return len(states)
