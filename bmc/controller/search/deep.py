"""Late faults of any graph, by simulating the inputs that usually cause them.

Those are held inputs, steps, square waves at a resonance, and inputs matched to a signal's impulse response.
They are tried short first and then longer, so a fault 100,000 samples deep costs about a second.
"""

import contextlib
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.controller.search.batch import as_float
from bmc.controller.search.rough import RoughIdeal
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.goals import ErrorOver, Faults, Goal, run_for
from bmc.controller.semantics.record import MAX_SAMPLES, simulator_of
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath, Input
from encoders.controller.formats import Exact, Float, Format
from encoders.controller.simulate import Stimulus

DEEPEST = 2**17
WORK = 3e7
"""In lines of `Simulator.cost`: a second or two."""
_LENGTHS = (128, 2048, 20_000, DEEPEST)
_ALWAYS_JUDGED, _LONGEST_JUDGED = 16, 1024
"""Samples of an ideal system with limits. A longer run is judged only if it seems to pass the limit."""
_DRIFT_SAMPLES = 4096
_MEASURED_LAGS, _MOST_MEASURED_SIGNALS, _MOST_MATCHED = 2048, 200, 12


class Best:
    """The run that comes nearest to a goal, among those offered."""

    def __init__(self, datapath: Datapath, goal: Goal) -> None:
        self.datapath, self.goal = datapath, goal
        self.run = run_for(goal, datapath, [[entry.most for entry in datapath.inputs]])
        self.size = goal.size(self.run)
        self.first = goal.first(self.run)
        """The sample at which the run first reaches the goal."""
        self.rough = RoughIdeal(datapath) if RoughIdeal.suits(datapath) else None

    @property
    def found(self) -> Run | None:
        """A run that reaches the goal at its last sample."""
        return None if self.first is None else self.run.until(self.first)

    def offer(self, stimuli: Iterable[Stimulus], budget: Budget, every: bool = False) -> bool:
        """Tries stimuli until one reaches the goal, or with `every` all of them. Returns whether one has."""
        for stimulus in stimuli if every or self.first is None else ():
            budget.check()
            with contextlib.suppress(Imprecise):
                run = self._worth_judging(run_for(self.goal, self.datapath, stimulus))
                if run is not None and (size := self.goal.size(run)) > self.size:
                    self.run, self.size, self.first = run, size, self.goal.first(run)
            if self.first is not None and not every:
                break
        return self.first is not None

    def _worth_judging(self, run: Run) -> Run | None:
        """The part of a run for which an exact run of an ideal system with limits is worth its time."""
        if self.rough is None or not isinstance(self.goal, ErrorOver) or len(run) <= _ALWAYS_JUDGED:
            return run
        names, types = self.datapath.outputs, self.datapath.types
        ideal = self.rough.signals(run.inputs, names) * [[float(types[name].step)] for name in names]
        errors = np.abs(np.array([run.reals(name) for name in names]) - ideal).max(axis=0)
        beyond = np.flatnonzero(errors > (np.inf if self.goal.limit is None else as_float(self.goal.limit)))
        last = int(errors[: max(_LONGEST_JUDGED, beyond[0] + 16 if beyond.size else 0)].argmax())
        return run.until(last) if errors[last] > as_float(self.size) else None


def deep_search(best: Best, budget: Budget, work: float = WORK, longest: int = DEEPEST) -> bool:
    """Offers `best` the usual inputs, up to `longest` samples. Returns whether one reached the goal."""
    datapath = best.datapath
    cost = simulator_of(datapath).cost + 10
    if isinstance(best.goal, ErrorOver):
        cost += 2 * simulator_of(datapath.ideal).cost
    longest = max(1, min(longest, int(work / cost / 3)))
    lengths = sorted({min(length, longest) for length in _LENGTHS})
    patterns = _Patterns(best, min(longest, _MEASURED_LAGS, 1 + int(work / cost / 20)))
    for length in lengths:
        budget.progress(f"simulating {length:,} samples")
        count = max(2, int(work / len(lengths) / (cost * length + 5000)))
        if best.offer(itertools.islice(patterns.of(length), count), budget):
            return True
    return False


def drift_search(best: Best, budget: Budget) -> int | None:
    """Follows a state that drifts steadily under a held input until it overflows, however long that takes.

    If it would take more than a run may have, returns about how many samples.
    """
    datapath, soonest = best.datapath, list[tuple[float, tuple[Any, ...]]]()
    patterns = _Patterns(best, 1)
    for held in map(patterns.at, patterns.corners()[:4]):
        with contextlib.suppress(Imprecise):
            states = [Run(datapath, [held] * (_DRIFT_SAMPLES * k)).final for k in (1, 2, 3)]
            for delay, *words in zip(datapath.delays, *states, strict=True):
                if isinstance(layout := delay.type, Format):
                    early, late = (b.numerator - a.numerator for a, b in itertools.pairwise(words))
                    room = (layout.most if late > 0 else layout.least) - words[-1].numerator
                    if abs(late - early) < abs(late) / 50:
                        soonest.append(((3 + room / late) * _DRIFT_SAMPLES, held))
    if not soonest:
        return None
    samples, held = min(soonest)
    if samples > MAX_SAMPLES:
        return int(samples)
    budget.progress(f"simulating {int(samples):,} samples")
    best.offer([[held] * min(MAX_SAMPLES, int(samples * 1.02) + 16)], budget)
    return None


def level(entry: Input, share: float) -> Any:
    """The input's value at a share, from -1 to 1, of the way from rest to an end of its range."""
    rest = max(entry.least, min(entry.most, 0))
    value = rest + Fraction(abs(share)) * ((entry.most if share > 0 else entry.least) - rest)
    if isinstance(entry.type, Float):
        return entry.type.rounded(value)
    return value if isinstance(entry.type, Exact) else round(value)


def matched(datapath: Datapath, response: Any) -> Stimulus:
    """The inputs that drive a linear signal highest at the last sample. `response` is by lag and input."""
    rises = np.asarray(response)[::-1, : len(datapath.inputs)] >= 0
    changes = [0, *(np.flatnonzero((rises[1:] != rises[:-1]).any(axis=1)) + 1).tolist(), len(rises)]
    inputs: list[tuple[Any, ...]] = []
    for start, stop in itertools.pairwise(changes):
        pairs = zip(datapath.inputs, rises[start].tolist(), strict=True)
        inputs += [tuple(entry.most if up else entry.least for entry, up in pairs)] * (stop - start)
    return inputs


class _Patterns:
    def __init__(self, best: Best, lags: int) -> None:
        self._datapath, self._goal, self._rough, self._lags = best.datapath, best.goal, best.rough, lags
        self._random = random.Random(0)
        self._responses: list[Any] | None = None

    def of(self, length: int) -> Iterator[Stimulus]:
        """Stimuli of this length, the likeliest to fail first."""
        corners = self.corners()
        yield from ([self.at(corner)] * length for corner in corners[:4])
        families = [
            self._resonant(length),
            self._steps(corners, length),
            self._squares(corners, length),
            self._held(corners, length),
            self._noise(length),
        ]
        yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*families)))

    def at(self, shares: Sequence[float], size: float = 1) -> tuple[Any, ...]:
        return tuple(level(e, share * size) for e, share in zip(self._datapath.inputs, shares, strict=True))

    def corners(self) -> list[tuple[int, ...]]:
        """Of the inputs' box, opposed ones first: a reference and a reading are furthest apart there."""
        count = len(self._datapath.inputs)
        signs = [tuple((-1) ** i for i in range(count)), (1,) * count]
        signs += [tuple(self._random.choice((1, -1)) for _ in range(count)) for _ in range(14)]
        return list(dict.fromkeys(tuple(side * s for s in corner) for corner in signs for side in (1, -1)))

    def _held(self, corners: Sequence[Sequence[int]], length: int) -> Iterator[Stimulus]:
        """Roundings that repeat add up, so odd and tiny levels are worth holding too."""
        yield from ([self.at(corner)] * length for corner in corners[4:])
        inputs = self._datapath.inputs
        for attempt in range(24):
            if attempt in (1, 2):
                word = 3 - 2 * attempt
                yield [
                    tuple(max(e.least, min(e.most, word * (i == 0))) for i, e in enumerate(inputs))
                ] * length
            size = 2 ** -self._random.uniform(0, 12) if attempt % 2 else 1
            yield [self.at([self._random.uniform(-1, 1) for _ in inputs], size)] * length

    def _steps(self, corners: Sequence[Sequence[int]], length: int) -> Iterator[Stimulus]:
        for after, corner in itertools.product((-1, 0, 0.5), corners[:4]):
            yield [self.at(corner)] * (length - length // 3) + [self.at(corner, after)] * (length // 3)

    def _squares(self, corners: Sequence[Sequence[int]], length: int) -> Iterator[Stimulus]:
        halves = sorted({round(1.5**power) for power in range(30) if 3 * 1.5**power < length})
        for half, corner in itertools.product(halves[::2] + halves[1::2], corners[:4:2]):
            period = [self.at(corner)] * half + [self.at(corner, -1)] * half
            yield (period * (length // len(period) + 1))[:length]

    def _noise(self, length: int) -> Iterator[Stimulus]:
        for size, dwell in ((1, 1), (1, 16), (0.05, 1), (1, 256)):
            levels = [
                self.at(
                    [max(-1, min(1, self._random.uniform(-1.5, 1.5))) for _ in self._datapath.inputs], size
                )
                for _ in range(256)
            ]
            chosen = self._random.choices(levels, k=length // dwell + 1)
            yield [words for words in chosen for _ in range(dwell)][:length]

    def _resonant(self, length: int) -> Iterator[Stimulus]:
        if self._responses is None:
            self._responses = self._measured()
        for response in self._responses:
            if length <= 16 * len(response):
                yield from (matched(self._datapath, sign * response[:length]) for sign in (1, -1))
            spectrum = np.abs(np.fft.rfft(response, 64 * len(response), axis=0))
            peak, column = np.unravel_index(spectrum.argmax(), spectrum.shape)
            if peak:
                wave = np.cos(2 * np.pi * peak / (64 * len(response)) * np.arange(length))
                signs = np.sign(response[:, column] @ response + 1e-300)
                yield matched(self._datapath, np.outer(wave, signs))

    def _measured(self) -> list[Any]:
        """The ideal system's responses to a small impulse, for the signals nearest to overflowing."""
        datapath = self._datapath
        stores = [node.name for node in datapath.sums if not isinstance(node.type, Exact) and node.checked]
        others = [*datapath.state_names, *stores] if isinstance(self._goal, Faults) else []
        names = list(dict.fromkeys([*datapath.outputs, *others]))[:_MOST_MEASURED_SIGNALS]
        count = len(datapath.inputs)
        rest = [self.at([0] * count)] * self._lags

        def signals(first: tuple[Any, ...]) -> Any:
            if self._rough is not None:
                return self._rough.signals([first, *rest[1:]], names)
            columns = Run(datapath.ideal, [first, *rest[1:]], faults=()).columns(names)
            return np.array([columns[name].floats(Fraction(1)) for name in names]).clip(-1e100, 1e100)

        def impulse(i: int) -> Any:
            entry, sign = datapath.inputs[i], 1 if datapath.inputs[i].most > rest[0][i] else -1
            size = 1 / 64 if entry.most - entry.least > 256 or isinstance(entry.type, Float) else 1
            return (signals(self.at([sign * size * (j == i) for j in range(count)])) - base) * sign / size

        try:
            base = signals(rest[0])
            responses: Any = np.stack([impulse(i) for i in range(count)], axis=2) if 0 < count <= 8 else []
        except Imprecise:
            return []
        found: dict[bytes, tuple[float, Any]] = {}
        for name, response in zip(names, responses, strict=False):
            layout = datapath.types[name]
            fill = np.abs(response).sum() / (layout.most + 1 if isinstance(layout, Format) else 1)
            if fill and (response < 0).any() and (response > 0).any():
                found.setdefault((response[response.any(axis=1)][:64] > 0).tobytes(), (fill, response))
        return [response for _, response in sorted(found.values(), key=lambda pair: -pair[0])[:_MOST_MATCHED]]
