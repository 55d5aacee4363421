"""A better variable order for some given diagrams, by Rudell's sifting of groups of variables.

It works on a copy in a manager of its own. Every swap clears the manager's cache and moves all its nodes,
so there it costs microseconds where in the main manager it would cost milliseconds.
"""

import math
import random
import tempfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from oxidd.bcdd import BCDDManager
from oxidd.util import DDDMPFile

from bmc.engines.bdd.manager import Bdd
from bmc.engines.budget import Budget

_MAX_GROWTH = 1.15
_STILL_HELPING = 0.8
_ROOM = 1 << 28
"""oxidd aborts the process if a swap finds the manager full. Room that is not used costs nothing."""


class Sifter:
    """`groups` partition the manager's variables, and are listed from the top."""

    def __init__(self, diagrams: Sequence[Bdd], groups: Sequence[Sequence[int]]) -> None:
        source = diagrams[0].manager
        self._groups = groups
        self._manager = BCDDManager(_ROOM, 16, 1)
        self._manager.add_vars(source.num_vars())
        self._manager.set_var_order(number for group in groups for number in group)
        with tempfile.TemporaryDirectory() as folder:
            source.export_dddmp(Path(folder) / "copy", diagrams)
            with DDDMPFile(Path(folder) / "copy") as file:
                self._copies = self._manager.import_dddmp(file)
                used = set(file.support_vars)
        self._manager.gc()
        self._active = [index for index, group in enumerate(groups) if not used.isdisjoint(group)]

    @property
    def size(self) -> int:
        return self._manager.num_inner_nodes()

    @property
    def order(self) -> list[int]:
        """The groups' indices, from the top."""
        return sorted(range(len(self._groups)), key=lambda i: self._manager.var_to_level(self._groups[i][0]))

    def sift(self, budget: Budget) -> None:
        """Move each group in turn to its best place, for as long as that helps and there is time."""
        before = math.inf
        while self.size < _STILL_HELPING * before:
            before = self.size
            # Shuffled, so that a round that is cut short does not always serve the same end.
            for index in random.Random(before).sample(self._active, len(self._active)):
                if budget.remaining() > 0:
                    self._settle(index, budget)

    def _settle(self, index: int, budget: Budget) -> None:
        order, active = self.order, set(self._active)
        group, start = self._groups[index], order.index(index)
        others = [self._groups[other] for other in order if other != index]
        least, best = self.size, start

        def put(place: int) -> None:
            self._manager.set_var_order(chain(*others[:place], group, *others[place:]))

        for direction in (-1, 1):
            for place in range(start + direction, -1 if direction < 0 else len(order), direction):
                passed = self._groups[order[place]]
                self._manager.set_var_order(chain(group, passed) if direction < 0 else chain(passed, group))
                if order[place] in active:
                    if (size := self.size) < least:
                        least, best = size, place
                    elif size > _MAX_GROWTH * least or budget.remaining() <= 0:
                        break
            put(start if direction < 0 else best)
