"""Compile the loop for this processor, and call it."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from math import prod
from typing import Any

from bmc.engines.budget import Budget
from bmc.errors import InputError, InternalError
from bmc.stochastic.model import Model, ModelType
from bmc.stochastic.sampling.kernel.loop import FAULT, HOLD, POLL, loop_ir
from bmc.stochastic.semantics.evaluator import Moment, Vector, simulate
from bmc.stochastic.semantics.formula import Formula, Path, Stay, is_nested
from bmc.stochastic.semantics.streams import stream_of
from bmc.stochastic.semantics.system import CODES, MEASURED_PATHS, NO, YES, Batch

_ASK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)
_WORD, _POINTER = ctypes.c_uint64, ctypes.c_void_p
_RUN = ctypes.CFUNCTYPE(None, _WORD, _WORD, _WORD, ctypes.c_double, *[_POINTER] * 5, _WORD, _ASK)
_MEMO_WORDS = 2**20
_WORK_PER_BATCH = 2**26
# LLVM's register allocator is quadratic. Past this size its plain one is worth code that is half as fast.
_LINES_TO_OPTIMISE = 16_000


@lru_cache(maxsize=32)
def compile_loop(text: str) -> Any:
    """Cached, so that forked workers and later checks of the same formula do not compile it again."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    level = 1 if text.count("\n") <= _LINES_TO_OPTIMISE else 0
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=level, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    run: Any = _RUN(engine.get_function_address("run"))
    run.engine = engine  # It owns the machine code.
    return run


class CompiledModel:
    """A model as a `System`. Each path formula is compiled when it is first sampled."""

    def __init__(self, model: Model, max_steps: int) -> None:
        self._model, self._max_steps = model, max_steps
        self._loops: dict[Path, Any] = {}
        self.initial = model.initial
        self.size = model.size
        self.has_time = model.type is not ModelType.DTMC
        self.states = prod(float(variable.high - variable.low + 1) for variable in model.variables)
        self.steps_per_batch = _WORK_PER_BATCH // model.size

    def values(self, state: Vector) -> Vector:
        return state

    def row(self, state: Vector) -> Mapping[str, str]:
        return {
            variable.name: str(value) for variable, value in zip(self._model.variables, state, strict=True)
        }

    def stays(self, start: Vector, key: int, number: int) -> Iterator[Stay[Vector]]:
        return simulate(self._model, start, stream_of(key, number))

    def sample(
        self,
        path: Path,
        start: Vector,
        key: int,
        numbers: range,
        holds: Callable[[Formula, Vector], bool | None],
        budget: Budget,
    ) -> Batch:
        if path not in self._loops:
            self._loops[path] = compile_loop(loop_ir(self._model, path))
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
                    operand = path.hold if question == HOLD else path.target
                    return YES if question == POLL else CODES[holds(operand, tuple(state))]
            except InputError as error:
                faults[:] = [error]
            except BaseException as error:
                stopped.append(error)
            return NO if question == POLL else FAULT

        buffers = vector(*start), outcomes, lengths, state, memo
        self._loops[path](key, numbers.start, count, self._max_steps, *buffers, buckets, _ASK(ask))
        if stopped:
            raise stopped[0]
        good = outcomes.raw.partition(bytes([FAULT]))[0]
        measured = list(map(int, lengths[: min(len(good), MEASURED_PATHS)]))
        if len(good) == count:
            return Batch(good, measured)
        if count > 1:  # Only when it runs alone is the state that is left behind surely this path's.
            return Batch(
                good, measured, self.sample(path, start, key, numbers[len(good) :][:1], holds, budget).error
            )
        return Batch(good, measured, faults[0] if faults else self._fault_in(tuple(state)))

    def _fault_in(self, state: Vector) -> InputError:
        try:
            Moment(self._model, state).try_everything()
        except InputError as error:
            return error
        raise InternalError(f"only the compiled model finds a fault in {self._model.describe(state)}")
