"""Guided search for the inputs that drive one linear objective highest at the last sample.

The objective's value is a sum along the run: each input, each rounding and each overflow adds what the
response says it is worth. A word is credited, when it is made, with the roundings of all its later products.
`beam` keeps the best runs and proves nothing. `exhaust` is the same recursion as dynamic programming over all
reachable states, dropping only runs that provably cannot reach a floor.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bmc.controller.analysis.bounds import Analysis
from bmc.controller.analysis.response import Floats
from bmc.controller.analysis.roundings import store_error
from bmc.controller.search.batch import Lanes, as_exact, as_float
from bmc.controller.search.deep import matched
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from encoders.controller.certificate import Ranges
from encoders.controller.formats import Format, Ratio, Words
from encoders.controller.simulate import Stimulus

_CHUNK = 2**15
_DRAWN_A_CHOICE = 64
_MOST_KEPT_WORDS = 2**23

_History: TypeAlias = list[tuple[Any, Any, list[Words]]]
"""For each sample: the runs' parents, their choices, and the inputs chosen from."""


@dataclass(frozen=True)
class Exhausted:
    best: Stimulus | None
    """The run with the highest value, if any reaches the floor."""
    value: float
    overflowing: Stimulus | None = None


@dataclass(frozen=True)
class _Runs:
    """Runs of one length, each with the run that it extends and the choice of inputs that did so."""

    scores: Floats
    state: list[Words]
    parents: Any
    choices: Any

    def take(self, indices: Any) -> "_Runs":
        state = [words[indices] for words in self.state]
        return _Runs(self.scores[indices], state, self.parents[indices], self.choices[indices])

    def best_of_each_state(self) -> "_Runs":
        """Keeps the best run into each state, in order of falling score."""
        order = np.lexsort([-self.scores, *self.state])
        first = np.zeros(len(order), dtype=bool)
        first[:1] = True
        for words in self.state:
            first[1:] |= words[order[1:]] != words[order[:-1]]
        kept = order[first]
        return self.take(kept[np.argsort(-self.scores[kept], kind="stable")])


class Search:
    """Finds runs that maximize an objective: weights by lag and column, one lag for each sample."""

    def __init__(self, analysis: Analysis) -> None:
        self._datapath, self._links = analysis.datapath, analysis.links
        self.lanes = Lanes(analysis.datapath)
        self._random = np.random.default_rng(0)
        self._noise = np.zeros(len(self._datapath.columns) + 1)
        for box in analysis.typical_boxes:
            self._noise[box.column] += min(box.high - box.low, 1e150) ** 2 / 12

    def extremes(self, objective: Floats) -> Stimulus:
        """The inputs that would maximize the objective if nothing were rounded."""
        return matched(self._datapath, objective)

    def margin(self, slack: float, floor: float) -> float:
        """How far a score, summed in floating point, can be from the truth, given the envelope's slack."""
        return float(slack * (4 * len(self._datapath.columns) + 8) + abs(floor) * 1e-15)

    def beam(self, objective: Floats, work: float, budget: Budget, lags: int | None = None) -> Stimulus:
        """`work` is in units of `Lanes.cost`; with `lags`, only the last so many are steered."""
        lead_in = self.extremes(objective)[: -(lags or len(objective))]
        objective = objective[:lags]
        worth = self._worth(objective)
        # The variance that the roundings steered at each lag add; the work goes where that is greatest.
        variance = objective**2 @ self._noise
        variance = variance + np.concatenate([[0], variance[:-1]])
        # A word goes on being multiplied as it moves down a delay line.
        for name in worth.keys() & self._datapath.columns:
            units = [float(use.gain) for use in self._links.uses[name]]
            variance = np.fmax(variance, ((worth[name] * units) ** 2).sum(axis=1) / 12)
        steered = np.sqrt(variance)
        shares = np.nan_to_num(steered / (steered.sum() + 1e-300))
        is_linked = any(entry.name in worth for entry in self._datapath.inputs)
        runs, history = self._start(), []
        if lead_in:
            reached = (
                as_float(Fraction(*v)) if isinstance(v, Ratio) else v
                for v in Run(self._datapath, lead_in).final
            )
            runs = replace(runs, state=[np.full_like(a, v) for a, v in zip(runs.state, reached, strict=True)])
        for lag in reversed(range(len(objective))):
            budget.check()
            cells = min(
                2**21 / (len(self._datapath.nodes) + 4), max(16, work / self.lanes.cost * shares[lag])
            )
            width = max(2, round(math.sqrt(cells) / (3 if is_linked else 8)))
            count = max(4, round(cells / len(runs.scores)))
            drawn = max(count, min(_DRAWN_A_CHOICE * count, int(cells), 2**16)) if is_linked else count
            inputs = self._promising(objective[lag], steered[lag], drawn)
            if is_linked:
                # How an input's own products round is the same for every run, so that sifts many cheaply.
                best = _highest(count, self._input_gain(inputs, objective, worth, lag))
                inputs = [words[best] for words in inputs]
            runs = self._extend(runs, inputs, objective, worth, lag, partial(_highest, 3 * width))[0]
            runs = runs.best_of_each_state().take(slice(width))
            history.append((runs.parents, runs.choices, inputs))
        return [*lead_in, *_traced(history, 0)]

    def exhaust(
        self,
        objective: Floats,
        floor: float,
        ranges: Ranges,
        work: float,
        budget: Budget,
        overflow_ends: bool,
    ) -> Exhausted | None:
        """None if it would take more than `work`. With `overflow_ends`, the first overflow is the answer."""
        if not self._datapath.is_integral:
            return None
        spans = [range(int(entry.least), int(entry.most) + 1) for entry in self._datapath.inputs]
        choices = math.prod(span.stop - span.start for span in spans)
        if choices > 2**19 or choices * self.lanes.cost * len(objective) > work:
            return None
        every = [self.lanes.words(words) for words in zip(*itertools.product(*spans), strict=True)]
        worth = self._worth(objective)
        ceilings, input_ceilings = self._ceilings(objective, ranges, overflow_ends)
        if not np.isfinite(ceilings).all():
            return None
        ahead = np.concatenate([[0], ceilings.cumsum()])
        runs = self._start(self._initial_score(objective, worth))
        history: _History = []
        for lag in reversed(range(len(objective))):
            # An input that gives up more than the best run can spare is no use to any run.
            spare = runs.scores[0] + ahead[lag + 1] - floor
            useful = input_ceilings[lag] - self._input_gain(every, objective, worth, lag) <= spare
            inputs = [words[useful] for words in every]
            if not useful.any():
                return Exhausted(None, floor)
            if (work := work - len(runs.scores) * len(inputs[0]) * self.lanes.cost) < 0:
                return None
            parts, rows = [], max(1, _CHUNK // len(inputs[0]))
            for first in range(0, len(runs.scores), rows):
                budget.check()
                some = runs.take(slice(first, first + rows))
                keep = partial(_at_least, floor - ahead[lag])
                part, overflowed = self._extend(some, inputs, objective, worth, lag, keep, first)
                if overflow_ends and overflowed.any():
                    parent, choice = np.argwhere(overflowed)[0]
                    return Exhausted(
                        None, floor, _traced([*history, ([first + parent], [choice], inputs)], 0)
                    )
                parts.append(part.best_of_each_state())
                if sum(len(part.scores) for part in parts) * (len(runs.state) + 3) > _MOST_KEPT_WORDS:
                    parts = [_joined(parts).best_of_each_state()]
                    if len(parts[0].scores) * (len(runs.state) + 3) > _MOST_KEPT_WORDS // 2:
                        return None
            runs = _joined(parts).best_of_each_state()
            if not len(runs.scores):
                return Exhausted(None, floor)
            history.append((runs.parents.astype(np.int32), runs.choices.astype(np.int32), inputs))
        return Exhausted(_traced(history, 0), float(runs.scores[0]))

    def _start(self, score: float = 0.0) -> _Runs:
        return _Runs(np.array([score]), self.lanes.start(1), np.zeros(1, int), np.zeros(1, int))

    def _worth(self, objective: Floats) -> dict[str, Floats]:
        return {name: self._links.worth(name, objective) for name, uses in self._links.uses.items() if uses}

    def _promising(self, worth: Floats, steered: float, count: int) -> list[Words]:
        """Inputs near the best end of their range: only as far in as steering the roundings repays."""
        inputs = []
        for entry, gain in zip(self._datapath.inputs, worth.tolist(), strict=False):
            best, other = (entry.most, entry.least) if gain >= 0 else (entry.least, entry.most)
            reach = min(1.0, 1.5 * steered / (abs(gain * (best - other)) + 1e-300))
            shares = reach * self._random.random(count) ** 2
            shares[0] = 0
            words = self.lanes.between(best, other, shares, entry.type)
            if len(self._datapath.inputs) == 1 and isinstance(entry.type, Format):
                # Rather than try a word twice, go further in.
                steps = np.arange(count).astype(self.lanes.dtype)
                offsets = np.maximum.accumulate(np.sort(abs(words - best)) - steps) + steps
                words = best + offsets[offsets <= abs(best - other)] * (1 if other > best else -1)
            inputs.append(words)
        return inputs

    def _credit(self, name: str, words: Words, worth: dict[str, Floats], lag: int) -> Any:
        if name not in worth:
            return 0.0
        return (worth[name][lag] @ self._links.errors(name, words.ravel())).reshape(words.shape)

    def _input_gain(self, inputs: list[Words], objective: Floats, worth: dict[str, Floats], lag: int) -> Any:
        return sum(
            objective[lag, i] * words.astype(float) + self._credit(entry.name, words, worth, lag)
            for i, (entry, words) in enumerate(zip(self._datapath.inputs, inputs, strict=True))
        )

    def _initial_score(self, objective: Floats, worth: dict[str, Floats]) -> float:
        pairs = zip(self._datapath.delays, self.lanes.start(1), strict=True)
        credits = sum(self._credit(delay.name, words, worth, len(objective) - 1) for delay, words in pairs)
        return float(np.sum(objective[-1, -1] + credits))

    def _extend(
        self,
        runs: _Runs,
        inputs: list[Words],
        objective: Floats,
        worth: dict[str, Floats],
        lag: int,
        keep: Callable[[Floats], Any],
        first: int = 0,
    ) -> tuple[_Runs, Any]:
        """Every run by every choice of inputs. Also says, of all of them, which overflowed."""
        batch = self.lanes.step(
            [words[:, None] for words in runs.state], [words[None, :] for words in inputs]
        )
        scores = runs.scores[:, None] + self._input_gain(inputs, objective, worth, lag)[None, :]
        for node in self._datapath.fixed_nodes:
            words, weight = batch.values[node.name], objective[lag, self._datapath.columns[node.name]]
            scores += self._credit(node.name, words, worth, lag)
            if weight:
                scores += weight * self.lanes.added(batch, node)
        parents, choices = np.divmod(keep(np.nan_to_num(scores, copy=False).ravel()), scores.shape[1])
        state = [np.broadcast_to(words, scores.shape)[parents, choices] for words in batch.following]
        extended = _Runs(scores[parents, choices], state, parents + first, choices)
        return extended, np.broadcast_to(batch.overflowed, scores.shape)

    def _ceilings(self, objective: Floats, ranges: Ranges, overflow_ends: bool) -> tuple[Floats, Floats]:
        """The most that any run can gain at each lag; and the inputs' part of that."""
        gains = {}
        for name in self._datapath.columns:
            free, tightening = self._links.ceilings(name, ranges.spans[name], objective[:, None], 2**24)
            gains[name] = (free - tightening)[:, 0, 0]
        total = sum(gains.values(), np.zeros(len(objective)))
        for node in self._datapath.fixed_nodes:
            excess = (0.0, 0.0) if overflow_ends else ranges.excess.get(node.name, (0.0, 0.0))
            ends = np.array(store_error(self._datapath, node), dtype=float) + excess
            total += np.outer(objective[:, self._datapath.columns[node.name]], ends).max(axis=1)
        return total, sum((gains[entry.name] for entry in self._datapath.inputs), np.zeros(len(objective)))


def _at_least(least: float, scores: Floats) -> Any:
    return np.flatnonzero(scores >= least)


def _highest(count: int, scores: Floats) -> Any:
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))


def _joined(parts: Sequence[_Runs]) -> _Runs:
    scores, parents, choices = (
        np.concatenate([getattr(p, n) for p in parts]) for n in ("scores", "parents", "choices")
    )
    state = [np.concatenate(words) for words in zip(*(part.state for part in parts), strict=True)]
    return _Runs(scores, state, parents, choices)


def _traced(history: _History, index: int) -> Stimulus:
    stimulus = []
    for parents, choices, inputs in reversed(history):
        stimulus.append([as_exact(words[choices[index]]) for words in inputs])
        index = parents[index]
    return stimulus[::-1]
