"""Check CSL properties of a simulator written in Python, by the same tests as a model file."""

import itertools
import math
import numbers
import pickle
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.processes.workers import stop_idle
from bmc.result import Result
from bmc.stochastic.language.properties import read_property
from bmc.stochastic.language.property_file import choose
from bmc.stochastic.language.scope import Names
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.sampling.decide import decide
from bmc.stochastic.sampling.sample_path import Unrepeatable
from bmc.stochastic.sampling.sampler import Sampler, why_not_sampled
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Sort, State
from bmc.stochastic.semantics.formula import Formula, Path, Reward, Stay, outcome
from bmc.stochastic.semantics.streams import stream_of
from bmc.stochastic.semantics.system import CODES, MEASURED_PATHS, Batch

S = TypeVar("S")


class Simulator(Protocol[S]):
    """A stochastic system whose state, of any type, is all that its future depends on."""

    def initial(self) -> S:
        """The one initial state. It is asked for anew for each path."""

    def step(self, state: S, rng: random.Random, /) -> tuple[float, S] | None:
        """How long this state lasts and the one that follows, using no randomness but `rng`.

        None if the state lasts for ever.
        """

    def observe(self, state: S, /) -> Mapping[str, bool | float]:
        """The truth values and numbers that properties may name. Every state has the same names."""


def check_simulator(
    simulator: Simulator[S],
    properties: str | Sequence[str],
    *,
    alpha: float = StochasticOptions.alpha,
    beta: float = StochasticOptions.beta,
    delta: float | None = None,
    relative_error: float | None = None,
    seed: int = StochasticOptions.seed,
    max_steps: int = StochasticOptions.max_steps,
    timeout: float = StochasticOptions.timeout,
    jobs: int | None = 1,
    cluster: str | None = None,
) -> list[Result]:
    """A result for each property. The keywords mean what the options of `bmc check` do.

    A nested P needs states that are immutable and hash by value, such as tuples. Other processes need a
    simulator that pickles.
    """
    options = StochasticOptions(
        properties=properties,
        alpha=alpha,
        beta=beta,
        delta=delta,
        relative_error=relative_error,
        seed=seed,
        max_steps=max_steps,
        timeout=timeout,
        jobs=jobs,
        cluster=cluster,
    )
    recipes = [partial(_sampler, simulator, options, text) for text in options.properties]
    if jobs != 1 or cluster is not None:
        pickle.dumps(simulator)  # Fail now, and not only when a test turns out to be long.
        stop_idle()  # An idle worker may hold an earlier definition of the simulator's class.
    results = []
    for recipe, sampler in [(recipe, recipe()) for recipe in recipes]:
        start = time.monotonic()
        try:
            result = decide(sampler, recipe, Budget(timeout))
        except Unrepeatable:
            raise InputError("the simulator does not repeat a path: it must draw from `rng` alone") from None
        results.append(replace(result, model=type(simulator).__name__, seconds=time.monotonic() - start))
    return results


def _sampler(simulator: Simulator[S], options: StochasticOptions, text: str) -> Sampler["_Seen[S]"]:
    system = _Simulated(simulator, options.max_steps)
    names = Names({})
    for index, (name, value) in enumerate(zip(system.names, system.initial.values, strict=True)):
        if isinstance(value, bool):
            names.variables[name] = names.variables[f'"{name}"'] = ex.variable(index, Sort.BOOL, (0, 1))
        else:
            names.variables[name] = ex.variable(index, Sort.REAL, ex.ANYTHING)
    (entry,) = choose([text], [], names)
    property = read_property(entry, names, discrete=False, markovian=True)
    if obstacle := why_not_sampled(property):
        raise InputError(f"{text}: {obstacle}, which a simulator cannot give")
    sampler = Sampler(system, property, options)
    state = system.initial.state
    if sampler.nested and state is not None and type(state).__hash__ in (None, object.__hash__):
        raise InputError(
            f"a nested P needs states that hash by value, which a {type(state).__name__} does not"
        )
    return sampler


class _Seen(NamedTuple, Generic[S]):
    """A state with what was observed of it, before `step` had the chance to change it in place."""

    state: S
    values: State


class _Simulated(Generic[S]):
    """A simulator as a `System`."""

    has_time = True
    states = math.inf
    size = 8
    steps_per_batch = 10_000

    def __init__(self, simulator: Simulator[S], max_steps: int) -> None:
        self._simulator, self._max_steps = simulator, max_steps
        state = simulator.initial()
        observed = simulator.observe(state)
        for name, value in observed.items():
            if not isinstance(value, numbers.Real) and value not in (False, True):
                raise InputError(f"the simulator observes {name} as {value!r}: not a number or a truth value")
        # NumPy's truth values are not Python's, but unlike its numbers they are not `Real` either.
        self.names = {
            name: float if isinstance(value, numbers.Real) and not isinstance(value, bool) else bool
            for name, value in observed.items()
        }
        self.initial = self._seen(state)

    def values(self, state: _Seen[S]) -> State:
        return state.values

    def row(self, state: _Seen[S]) -> Mapping[str, str]:
        pairs = zip(self.names, state.values, strict=True)
        return {name: repr(float(value)).removesuffix(".0") for name, value in pairs}

    def stays(self, start: _Seen[S], key: int, number: int) -> Iterator[Stay[_Seen[S]]]:
        rng = random.Random(stream_of(key, number))
        seen, now = self._seen(self._simulator.initial()) if start is self.initial else start, 0.0
        if seen.values != start.values:
            raise InputError("the simulator has several initial states: let its first step choose among them")
        while (move := self._simulator.step(seen.state, rng)) is not None and move[0] != math.inf:
            if not move[0] >= 0:
                raise InputError(f"the simulator gave the delay {move[0]} in the state {seen.state!r}")
            yield Stay(seen, now, now := now + float(move[0]))
            seen = self._seen(move[1])
        yield Stay(seen, now, math.inf)

    def known_caught(self, path: Path, state: _Seen[S]) -> bool:
        return False

    def sample(
        self,
        measured: Path | Reward,
        start: _Seen[S],
        key: int,
        numbers: range,
        holds: Callable[[Formula, _Seen[S]], bool | None],
        budget: Budget,
    ) -> Batch:
        assert isinstance(measured, Path), "a simulator has no rewards"
        path, outcomes = measured, bytearray()
        lengths: list[int] = []
        limit = None if path.window.closes < math.inf else self._max_steps + 1

        def counted(stays: Iterable[Stay[_Seen[S]]]) -> Iterator[Stay[_Seen[S]]]:
            for lengths[-1], stay in enumerate(itertools.islice(stays, limit)):
                budget.check()
                yield stay

        for number in numbers:
            lengths.append(0)
            try:
                outcomes.append(CODES[outcome(path, counted(self.stays(start, key, number)), holds)])
            except InputError as error:
                return Batch(bytes(outcomes), lengths[:-1][:MEASURED_PATHS], error)
        return Batch(bytes(outcomes), lengths[:MEASURED_PATHS])

    def _seen(self, state: S) -> _Seen[S]:
        observed = self._simulator.observe(state)
        return _Seen(state, tuple([convert(observed[name]) for name, convert in self.names.items()]))
