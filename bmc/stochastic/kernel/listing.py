"""The states that a model can reach, and the transitions between them, listed by the compiled search."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmc.engines.budget import Budget
from bmc.errors import InternalError
from bmc.stochastic.kernel import expand
from bmc.stochastic.kernel.expand import EXPANDED, FOUND, HASHED, Packing
from bmc.stochastic.kernel.jit import compiled
from bmc.stochastic.kernel.lanes import LANES
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.evaluator import Moment, Vector
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.model import Model

TRANSITIONS_A_STATE = 16
"""A limit on states allows this many transitions for each."""

_MAX_CANDIDATES = 2**27
_CHUNK = 2**16


class TooLarge(Exception):
    """The chain does not fit. The message says by which limit."""


class Lister:
    """A model compiled for listing. States where `stop` holds are listed but not left."""

    def __init__(self, model: Model, stop: Expr = ex.FALSE) -> None:
        self.model, self.packing, self._stop = model, Packing(model.variables), stop
        parties = [party for action in model.actions for party in action.parties]
        branches, words = sum(map(len, parties)), self.packing.words
        self._scratch = (
            np.cumsum([0, *(len(action.parties) for action in model.actions)], dtype=np.int32),
            np.cumsum([0, *map(len, parties)], dtype=np.int32),
            np.zeros(len(model.actions), np.uint8),
            np.zeros(branches * LANES),
            np.zeros(branches * words * LANES, np.uint64),
            np.empty(expand.MAX_WORK, np.uint64),
            np.empty(expand.MAX_WORK),
        )
        self._compiled: dict[Expr | None, Any] = {}

    def search(self, *arguments: int) -> int:
        if None not in self._compiled:
            self._compiled[None] = compiled(expand.search_ir(self.model, self.packing, self._stop))
        return int(self._compiled[None](*arguments, *(array.ctypes.data for array in self._scratch)))

    def values(self, expr: Expr, states: NDArray[np.uint64]) -> NDArray[np.float64]:
        """In each of these states. Raises `InputError` if it has no value in one."""
        if expr.is_constant:
            return np.full(len(states), float(expr.value))
        if expr.partial and not (defined := self._evaluate(ex.defined(expr), states)).all():
            Moment(self.model, self.packing.unpack(states[defined.argmin()])).strictly(expr)
        return self._evaluate(expr, states)

    def pack(self, columns: Sequence[Any], count: int = 1) -> NDArray[np.uint64]:
        """From a value, or an array of them, for each variable."""
        states = np.zeros((count, self.packing.words), np.uint64)
        for variable, (word, bit, _), column in zip(
            self.model.variables, self.packing.fields, columns, strict=True
        ):
            states[:, word] |= np.asarray(column - variable.low).astype(np.uint64) << np.uint64(bit)
        return states

    def initial(self, limit: int, budget: Budget) -> NDArray[np.uint64]:
        if (several := self.model.several) is None:
            return self.pack(self.model.initial)
        candidates = math.prod(high - low + 1 for low, high in several.ranges)
        if candidates > _MAX_CANDIDATES:
            raise TooLarge(f"the init block leaves more than {_MAX_CANDIDATES:,} states to try")
        found = []
        for first in range(0, candidates, _CHUNK):
            budget.check()
            rest, columns = np.arange(first, min(first + _CHUNK, candidates)), []
            for low, high in reversed(several.ranges):
                rest, digit = np.divmod(rest, high - low + 1)
                columns.append(digit + low)
            states = self.pack(columns[::-1], len(rest))
            found.append(states[self.values(several.condition, states) > 0])
            if sum(map(len, found)) > limit:
                raise TooLarge(f"there are more than {limit:,} initial states")
        return np.concatenate(found)

    def _evaluate(self, expr: Expr, states: NDArray[np.uint64]) -> NDArray[np.float64]:
        if expr not in self._compiled:
            self._compiled[expr] = compiled(expand.values_ir(self.packing, expr))
        out = np.empty(len(states) + LANES)
        self._compiled[expr](states.ctypes.data, len(states), out.ctypes.data)
        return out[: len(states)]


class Listing:
    """A breadth-first search from some states, which come first. It can go on under a higher limit."""

    def __init__(self, lister: Lister, starts: NDArray[np.uint64]) -> None:
        self.lister, self.starts = lister, len(starts)
        self._counts = np.array([0, len(starts), 0], np.int64)
        self._states, self._rows = starts.copy(), np.zeros(1, np.int32)
        self._targets, self._rates = np.empty(1024, np.int32), np.empty(1024)
        self._make_room(max(1024, 1 << len(starts).bit_length()))

    @property
    def states(self) -> NDArray[np.uint64]:
        return self._states[: self._counts[FOUND]]

    def state(self, number: int) -> Vector:
        return self.lister.packing.unpack(self._states[number])

    def finish(self, limit: int, budget: Budget) -> None:
        """Raises `TooLarge` once the states, or their transitions, pass the limit."""
        counts = self._counts
        while counts[EXPANDED] < counts[FOUND]:
            budget.check()
            if counts[FOUND] > limit:
                raise TooLarge(f"there are more than {limit:,} states")
            if self._rows[counts[EXPANDED]] > limit * TRANSITIONS_A_STATE:
                raise TooLarge(f"there are more than {limit * TRANSITIONS_A_STATE:,} transitions")
            status = self.lister.search(
                counts.ctypes.data, int(counts[EXPANDED]) + min(_CHUNK, limit // 8 + 1),
                self._states.ctypes.data, len(self._states),
                self._table.ctypes.data, 65 - len(self._table).bit_length(),
                self._rows.ctypes.data, self._targets.ctypes.data, self._rates.ctypes.data, len(self._rates),
            )  # fmt: skip
            counts[HASHED] = counts[FOUND]
            budget.progress(f"{counts[FOUND]:,} states")
            if status == expand.NO_ROOM_FOR_STATES:
                self._make_room(len(self._states) * (8 if len(self._states) < _CHUNK else 2))
            elif status == expand.NO_ROOM_FOR_TRANSITIONS:
                size = 2 * len(self._rates)
                self._targets, self._rates = _grown(self._targets, size), _grown(self._rates, size)
            elif status == expand.TOO_WIDE:
                raise TooLarge("one state has too many transitions")
            elif status == expand.FAULT:
                state = self.state(int(counts[EXPANDED]))
                Moment(self.lister.model, state).try_everything()
                raise InternalError(f"only the listing finds a fault in {self.lister.model.describe(state)}")

    def take_transitions(self) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int32]]:
        """As the arrays of a compressed sparse row matrix. The finished listing keeps only its states."""
        rows = self._rows[: self._counts[FOUND] + 1]
        arrays = self._rates[: rows[-1]], self._targets[: rows[-1]], rows
        del self._rates, self._targets, self._table
        return arrays

    def _make_room(self, states: int) -> None:
        self._states, self._rows = _grown(self._states, states), _grown(self._rows, states + 1)
        self._table = np.zeros(2 * states, np.int32)
        self._counts[HASHED] = 0


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The new part takes no memory until it is written."""
    grown = np.empty((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
