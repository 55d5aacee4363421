"""A model as a system that can be sampled: the calls to its compiled loops."""

import ctypes
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

from bmc.engines.budget import Budget
from bmc.errors import InputError, InternalError
from bmc.stochastic.kernel.jit import compiled
from bmc.stochastic.kernel.loop import CAUGHT, CAUGHT_AT_LAST, FAULT, HOLD, POLL, Loop
from bmc.stochastic.kernel.variants import LevelLoop, RewardLoop
from bmc.stochastic.semantics.evaluator import Moment, Vector, simulate
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.formula import Formula, Path, Reward, Stay, envelope, is_nested
from bmc.stochastic.semantics.model import Model, ModelType
from bmc.stochastic.semantics.streams import stream_of
from bmc.stochastic.semantics.system import CODES, MEASURED_PATHS, NO, YES, Batch

if TYPE_CHECKING:
    from bmc.stochastic.kernel.traps import Traps

_ASK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)
_MEMO_WORDS = 2**20
_WORK_PER_BATCH = 2**26
# The step at which to look for a closed class. Looking is slow, so it comes early only once one is known.
_FIRST_CHECK, _FIRST_CHECK_AFTER_A_CATCH = 2**14, 64


class CompiledModel:
    """A model as a `System`. Each path formula is compiled when it is first sampled."""

    def __init__(self, model: Model, max_steps: int) -> None:
        self.model, self._max_steps = model, max_steps
        self._loops: dict[Path | Reward | Expr, Any] = {}
        self._traps: dict[Path, Traps] = {}
        self.initial = model.initial
        self.size = model.size
        self.has_time = model.type is not ModelType.DTMC
        self.states = prod(float(variable.high - variable.low + 1) for variable in model.variables)
        self.steps_per_batch = _WORK_PER_BATCH // model.size

    def values(self, state: Vector) -> Vector:
        return state

    def row(self, state: Vector) -> Mapping[str, str]:
        return self.model.row(state)

    def stays(self, start: Vector, key: int, number: int) -> Iterator[Stay[Vector]]:
        return simulate(self.model, start, stream_of(key, number))

    def known_caught(self, path: Path, state: Vector) -> bool:
        return path in self._traps and state in self._traps[path].caught

    def sample(
        self,
        measured: Path | Reward,
        start: Vector,
        key: int,
        numbers: range,
        holds: Callable[[Formula, Vector], bool | None],
        budget: Budget,
    ) -> Batch:
        if measured not in self._loops:
            loop = (
                Loop(self.model, measured) if isinstance(measured, Path) else RewardLoop(self.model, measured)
            )
            self._loops[measured] = compiled(loop.emit())
        rewards = array("d", bytes(8 * len(numbers) * isinstance(measured, Reward)))
        batch = self._run(
            self._loops[measured], measured, start, key, numbers, holds, budget, rewards.buffer_info()[0]
        )
        if batch.error is None and len(batch.outcomes) < len(numbers):
            alone = self.sample(measured, start, key, numbers[len(batch.outcomes) :][:1], holds, budget)
            batch = replace(batch, error=alone.error)
        return replace(batch, rewards=rewards) if rewards else batch

    def advance(self, path: Path, distance: Expr, level: float, rows: Any, key: int, budget: Budget) -> bytes:
        """Take a path on from each row of this array, in place, until it ends or its distance is `level`."""
        if distance not in self._loops:
            self._loops[distance] = compiled(LevelLoop(self.model, path, distance).emit())
        loop, numbers = self._loops[distance], range(len(rows))
        batch = self._run(
            loop, path, self.initial, key, numbers, lambda *_: None, budget, rows.ctypes.data, level
        )
        if (good := len(batch.outcomes)) < len(rows):  # That row now has the state where it went wrong.
            raise batch.error or self._fault_in(path, tuple(int(value) for value in rows[good][:-2]))
        return batch.outcomes

    def _run(
        self,
        loop: Any,
        measured: Path | Reward,
        start: Vector,
        key: int,
        numbers: range,
        holds: Callable[[Formula, Vector], bool | None],
        budget: Budget,
        data: int,
        level: float = 0,
    ) -> Batch:
        """Ends before the first path that is at fault. Only for a path that runs alone is the fault known."""
        path = measured if isinstance(measured, Path) else measured.path
        width, count = len(start), len(numbers)
        vector = ctypes.c_int32 * width
        state, outcomes = vector(), ctypes.create_string_buffer(count)
        lengths = (ctypes.c_double * (MEASURED_PATHS + 1))()
        wanted = min(16 * self.states, 64 * count, _MEMO_WORDS // (width + 1)) if is_nested(path) else 1
        buckets = 1 << (int(wanted).bit_length() - 1)
        memo = (ctypes.c_int32 * (2 * buckets * (width + 1)))()
        stopped: list[BaseException] = []
        faults: list[InputError] = []

        def ask(question: int) -> int:
            """No exception can pass through machine code, so each is kept until the loop has returned."""
            try:
                if not stopped:
                    budget.check()
                    if question in (CAUGHT, CAUGHT_AT_LAST):
                        return CODES[self._is_caught(path, tuple(state), question == CAUGHT_AT_LAST, budget)]
                    operand = path.hold if question == HOLD else path.target
                    return YES if question == POLL else CODES[holds(operand, tuple(state))]
            except InputError as error:
                faults[:] = [error]
            except BaseException as error:
                stopped.append(error)
            return NO if question == POLL else FAULT

        check = (
            _FIRST_CHECK_AFTER_A_CATCH if path in self._traps and self._traps[path].caught else _FIRST_CHECK
        )
        buffers = vector(*start), outcomes, lengths, data, state, memo
        loop(
            key,
            numbers.start,
            count,
            self._max_steps,
            min(check, self._max_steps),
            level,
            *buffers,
            buckets,
            _ASK(ask),
        )
        if stopped:
            raise stopped[0]
        good = outcomes.raw.partition(bytes([FAULT]))[0]
        steps = list(map(int, lengths[: min(len(good), MEASURED_PATHS)]))
        if len(good) == count or count > 1:
            return Batch(good, steps)
        return Batch(good, steps, faults[0] if faults else self._fault_in(measured, tuple(state)))

    def _is_caught(self, path: Path, state: Vector, at_last: bool, budget: Budget) -> bool:
        if path not in self._traps:
            from bmc.stochastic.kernel.traps import Traps

            self._traps[path] = Traps(self.model, path, self._max_steps)
        return self._traps[path].catches(state, at_last, budget)

    def _fault_in(self, measured: Path | Reward, state: Vector) -> InputError:
        path = measured if isinstance(measured, Path) else measured.path
        try:
            moment = Moment(self.model, state)
            for side in (*envelope(path.hold), *envelope(path.target)):
                moment.strictly(side)
            if isinstance(measured, Reward):
                moment.reward(measured)
            moment.try_everything()
        except InputError as error:
            return error
        raise InternalError(f"only the compiled model finds a fault in {self.model.describe(state)}")
