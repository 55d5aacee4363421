"""Recognise a path that is caught where its target is out of reach, by listing what it can still reach."""

import contextlib
from dataclasses import replace

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.stochastic.kernel.listing import Lister, Listing, TooLarge
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.evaluator import Vector
from bmc.stochastic.semantics.formula import Path, envelope
from bmc.stochastic.semantics.model import Action, Branch, Model

MAX_CLASS = 100_000
_EARLY_TRIES = 8
_REMEMBERED = 5_000_000  # Values of variables.


class Traps:
    """A caught path stays caught. So what is tried early, or remembered, changes no path's outcome."""

    def __init__(self, model: Model, path: Path, max_steps: int) -> None:
        self._limit = min(MAX_CLASS, 10 * max_steps)
        # Without their clocks, timed events can only reach more.
        untimed = [Action(e.name, ((Branch(e.enabled, ex.constant(1.0), e.updates),),)) for e in model.timed]
        self._target = envelope(path.target)[1]
        stop = ex.any_of([self._target, ex.negation(envelope(path.hold)[1])])
        self._lister = Lister(replace(model, actions=[*model.actions, *untimed], timed=()), stop)
        self._misses = 0
        self.caught: set[Vector] = set()

    def catches(self, state: Vector, at_last: bool, budget: Budget) -> bool:
        if state in self.caught:
            return True
        if self._misses >= _EARLY_TRIES and not at_last:
            return False
        listing = Listing(self._lister, self._lister.pack(state))
        with contextlib.suppress(TooLarge, InputError):  # A fault counts only if a path meets it.
            listing.finish(self._limit if at_last else self._limit // 10, budget)
            if not self._lister.values(self._target, listing.states).any():
                if len(self.caught) * len(state) < _REMEMBERED:
                    self.caught.update(map(self._lister.packing.unpack, listing.states.tolist()))
                return True
        self._misses += 1
        return False
