"""Finding limit cycles by simulation, and ruling them out by subdivision."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.controller.analysis.zero_input import steady_ranges
from bmc.controller.search.batch import Lanes, as_exact
from bmc.controller.search.deep import WORK
from bmc.controller.search.subdivision import feedback_loops, periodic_states
from bmc.controller.semantics.record import simulator_of
from bmc.controller.semantics.recurrence import period_from
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from encoders.controller.certificate import Ranges
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import span_of
from encoders.controller.formats import Exact, Format, Words
from encoders.controller.simulate import State, Stimulus, run, same_state

_BURST = 12
_NEAR = Fraction(1, 1000)
"""In LSB: how far a plant that is seen to repeat may be from its cycle."""


@dataclass(frozen=True)
class Sighting:
    """A run whose words repeat. The values of a plant are left to be found exactly."""

    state: Sequence[Any]
    period: int
    burst: Stimulus = ()
    """The inputs that led to it from the initial state, if it was not started elsewhere."""


@dataclass(frozen=True)
class PeriodicStates:
    """What is known of all the periodic states."""

    ranges: Ranges | None = None
    """Of every signal, on every cycle."""
    complete: bool = False
    starts: list[State] = field(default_factory=list)
    """If complete, every cycle is made of those of single feedback loops; these start the shortest ones."""
    shortest: int | None = None
    """The least period of those, or one more than was looked for. None if there are none."""
    others: list[State] = field(default_factory=list)
    """States on longer cycles."""


class CycleSearch:
    def __init__(self, datapath: Datapath, longest: int) -> None:
        self._datapath, self._longest = datapath, longest
        self._lanes, self._random = Lanes(datapath), np.random.default_rng(0)

    def from_rest(self, count: int, samples: int, budget: Budget) -> Iterator[Sighting]:
        """Short bursts of input of every size, and then silence."""
        lanes, random, bursts = self._lanes, self._random, []
        lengths, scales = np.sort(random.integers(1, _BURST + 1, count)), self._scales(count)
        held = random.random(count) < 0.4
        for entry in self._datapath.inputs:
            shares = np.where(held, random.random(count), random.random((_BURST, count)))
            shares = np.where(random.random(count) < 0.4, shares.round(), shares)
            quiet = max(entry.least, min(entry.most, 0))
            is_word = isinstance(entry.type, Format)
            centre = float((quiet - entry.least + is_word / 2) / (entry.most - entry.least + is_word or 1))
            # Every burst ends at the same sample.
            scaled = np.where(np.arange(_BURST)[::-1, None] < lengths, scales, 0)
            bursts.append(
                lanes.between(entry.least, entry.most, centre + (shares - centre) * scaled, entry.type)
            )
        state = lanes.start(count)
        for k in range(_BURST):
            state = lanes.step(state, [words[k] for words in bursts]).following
        for lane, sighting in self._settle(state, samples, budget):
            burst = [[as_exact(words[k, lane]) for words in bursts] for k in range(_BURST)]
            yield replace(
                sighting, burst=burst[_BURST - lengths[lane] :] if self._datapath.can_idle else burst
            )

    def from_anywhere(self, count: int, samples: int, budget: Budget) -> Iterator[Sighting]:
        return (sighting for _, sighting in self._settle(self._anywhere(count), samples, budget))

    def long_cycles(self, starts: Sequence[State], samples: int, budget: Budget) -> Iterator[Sighting]:
        """Follows a few runs a long way, one at a time, which is quicker than a batch of few."""
        datapath, silence = self._datapath, (0,) * len(self._datapath.inputs)
        if datapath.has_plant:
            return
        samples = min(samples, int(WORK / 6 / simulator_of(datapath).cost))
        random = zip(*(map(as_exact, words) for words in self._anywhere(6)), strict=True)
        for state in [*starts[:3], *random][:6]:
            for length in sorted({min(samples, most) for most in (512, 8192, samples)}):
                budget.check()
                state = Run(datapath, [silence] * length, state).final
                if not any(state):
                    break
                if period := period_from(datapath, state, silence, length):
                    yield Sighting(state, period)
                    break

    def _anywhere(self, count: int) -> list[Words]:
        scales, state = self._scales(count), []
        for delay in self._datapath.delays:
            shares = 0.5 + (self._random.random(count) - 0.5) * scales
            layout = self._datapath.arithmetic.signal if delay.exact else delay.type
            ends = (layout.least, layout.most) if isinstance(layout, Format) else (-1, 1)
            values = self._lanes.between(*ends, shares, layout)
            state.append(values.astype(float) if delay.exact else values)
        return state

    def from_states(self, starts: Sequence[State], samples: int, budget: Budget) -> Iterator[Sighting]:
        found = self._settle(list(self._lanes.words(starts).T), samples, budget) if starts else []
        return (sighting for _, sighting in found)

    def _scales(self, count: int) -> Any:
        """Random amplitudes: a third at full size, and the rest of any size down to an LSB or two."""
        bits = max(each.bits for each in self._datapath.types.values() if not isinstance(each, Exact))
        return np.minimum(1, 2.0 ** -self._random.uniform(-bits / 2, min(bits, 52) - 1, count))

    def _settle(self, state: list[Words], samples: int, budget: Budget) -> list[tuple[int, Sighting]]:
        """Run with zero input, dropping lanes as they repeat or die. The largest cycles come first."""
        lanes, found = np.arange(len(state[0])), []
        floors = np.array([[1e-4 * delay.exact] for delay in self._datapath.delays])
        stretch = max(min(self._longest, samples), 16)
        with np.errstate(all="ignore"):
            for _ in range(0, samples, stretch):
                budget.check()
                silence = [self._lanes.words(lanes * 0, entry.type) for entry in self._datapath.inputs]
                first, periods, sizes = state, np.zeros(len(lanes), int), np.zeros(len(lanes))
                for period in range(1, stretch + 1):
                    state = self._lanes.step(state, silence).following
                    periods[(periods == 0) & _same(self._datapath, first, state)] = period
                    sizes = np.fmax(sizes, (np.abs(np.array(state, dtype=float)) - floors).max(axis=0))
                for i in np.flatnonzero(
                    (periods > 0) & (periods <= self._longest) & (sizes > 0) & (sizes < np.inf)
                ):
                    sighting = Sighting([words[i] for words in first], int(periods[i]))
                    found.append((-sizes[i], sighting.period, int(lanes[i]), sighting))
                if not (going := periods == 0).any():
                    break
                lanes, state = lanes[going], [words[going] for words in state]
        distinct = {
            entry[:2]: entry[2:] for entry in sorted(found, key=lambda entry: entry[:3], reverse=True)
        }
        return [distinct[key] for key in sorted(distinct)]


def exact_state(datapath: Datapath, sighting: Sighting) -> State | None:
    """The exact state of a cycle that a simulated plant only approaches; None if there is none nearby."""
    rough, plant = tuple(map(as_exact, sighting.state)), datapath.plant
    if not datapath.has_plant:
        return rough
    silence = [[0] * len(datapath.inputs)] * sighting.period
    drives = [
        [sample.values[entry.name] for entry in plant.inputs] for sample in run(datapath, silence, rough)
    ]

    def change(start: Sequence[int | Fraction], inputs: Stimulus) -> list[Fraction]:
        *_, last = run(plant, inputs, tuple(start))
        pairs = zip(last.following, start, strict=True)
        return [Fraction(after.numerator, after.denominator) - before for after, before in pairs]

    near = [value for delay, value in zip(datapath.delays, rough, strict=True) if delay.exact]
    units, undriven = np.eye(len(near), dtype=int).tolist(), [[0] * len(plant.inputs)] * sighting.period
    excess = _solution([change(unit, undriven) for unit in units], change(near, drives))
    if any(abs(part) > _NEAR for part in excess):
        return None
    moved = map(operator.sub, near, excess)
    state = tuple(next(moved) if d.exact else value for d, value in zip(datapath.delays, rough, strict=True))
    *_, last = run(datapath, silence, state)
    return state if same_state(last.following, state) and any(state) else None


def _solution(columns: Sequence[Sequence[Fraction]], target: Sequence[Fraction]) -> list[Fraction]:
    """Weights of the columns that make the target, if any do. Those that are free are zero."""
    rows = [list(row) for row in zip(*columns, target, strict=True)]
    pivots: dict[int, int] = {}
    for column in range(len(columns)):
        usable = (k for k, row in enumerate(rows) if row[column] and k not in pivots.values())
        if (k := next(usable, None)) is not None:
            pivots[column], pivot = k, [x / rows[k][column] for x in rows[k]]
            rows = [[x - row[column] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
            rows[k] = pivot
    return [rows[pivots[column]][-1] if column in pivots else Fraction(0) for column in range(len(columns))]


def census(datapath: Datapath, longest: int, most_edges: int, budget: Budget) -> PeriodicStates:
    ranges = steady_ranges(datapath)
    if ranges is not None and not any(any(span) for span in ranges.spans.values()):
        return PeriodicStates(ranges, complete=True)
    if not datapath.is_integral:
        return PeriodicStates(ranges)
    starts: list[tuple[int, State]] = []
    complete = True
    for loop in feedback_loops(datapath) if datapath.is_linear else [datapath]:
        names, own = loop.state_names, steady_ranges(loop)
        if own is None:
            states = _recurring(loop, most_edges // 4, budget)
        elif any(any(own.spans[name]) for name in names):
            states = periodic_states(loop, [own.spans[name] for name in names], most_edges, budget.check)
        else:
            continue
        if states is None:
            complete = False
            continue
        states = states[(states != 0).any(axis=1)]
        periods = _periods(loop, states, longest, budget)
        for i in np.argsort(periods, kind="stable")[:256]:
            words = dict(zip(names, states[i].tolist(), strict=True))
            starts.append((int(periods[i]), tuple(words.get(delay.name, 0) for delay in datapath.delays)))
    shortest = min((period for period, _ in starts), default=None)
    short, long = ([s for period, s in starts if (period <= longest) == wanted] for wanted in (True, False))
    return PeriodicStates(ranges, complete, short, shortest, long)


def _recurring(datapath: Datapath, most: int, budget: Budget) -> Any:
    """The periodic states of any graph, if it has few enough states to follow them all; else None."""
    spans = [range(int(low), int(high) + 1) for low, high in (span_of(d.type) for d in datapath.delays)]
    sizes = [span.stop - span.start for span in spans]
    if math.prod(sizes) > most:
        return None
    lanes, offsets = Lanes(datapath), np.array([span.start for span in spans])[:, None]
    states = np.indices(sizes).reshape(len(sizes), -1) + offsets
    following = lanes.step(
        list(map(lanes.words, states)), [lanes.words(states[0] * 0)] * len(datapath.inputs)
    )
    successors = np.ravel_multi_index(tuple(np.array(following.following, np.int64) - offsets), sizes)
    for _ in range(len(successors).bit_length()):
        budget.check()
        successors = successors[successors]
    return lanes.words(states.T[np.unique(successors)])


def _periods(loop: Datapath, states: Any, longest: int, budget: Budget) -> Any:
    lanes, periods = Lanes(loop), np.full(len(states), longest + 1)
    state = first = list(states.T)
    for period in range(1, longest + 1):
        if not (periods > longest).any():
            break
        budget.check()
        state = lanes.step(state, [first[0] * 0] * len(loop.inputs)).following
        periods[(periods > longest) & _same(loop, first, state)] = period
    return periods


def _same(datapath: Datapath, left: Sequence[Words], right: Sequence[Words]) -> Any:
    """Whether two states are the same, lane by lane. A plant's state only needs to come near."""
    triples = zip(datapath.delays, left, right, strict=True)
    return np.all([abs(a - b) <= 1e-7 if delay.exact else a == b for delay, a, b in triples], axis=0)
