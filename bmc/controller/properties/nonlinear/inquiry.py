"""The methods that apply to any graph, for one goal: searches, an invariant, and a solver up to the bound."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from bmc.controller.analysis.cuts import Linearized, linearized
from bmc.controller.analysis.response import Floats
from bmc.controller.properties import advice
from bmc.controller.properties.problem import GLANCE, Portfolio, Problem, deepening
from bmc.controller.search.deep import DEEPEST, WORK, Best, deep_search, level
from bmc.controller.search.extremes import Extremes
from bmc.controller.search.rough import RoughIdeal
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath

if TYPE_CHECKING:
    from bmc.controller.invariants.prove import Invariant

_BEAM_WORK = 5e8
"""In units of `Extremes.cost`: some tenths of a second."""
_MOST_BEAM_WORK = 16 * _BEAM_WORK
_SLOW_SAMPLES = 20_000


class Inquiry:
    def __init__(self, problem: Problem, best: Best, budget: Budget) -> None:
        self._problem, self.best, self._budget = problem, best, budget
        self._longest = DEEPEST if problem.all_time else problem.samples
        self._extremes = Extremes(problem.datapath, best.goal)

    def search(self, effort: int = 1) -> bool:
        """Searches for a run that reaches the goal. Plain inputs come first, as they are easiest to read."""
        best, budget = self.best, self._budget
        if deep_search(best, budget, WORK * effort / 16, self._longest):
            return True
        budget.progress("searching")
        beam = self._extremes if effort == 1 else Extremes(best.datapath, best.goal, 120 * effort, effort)
        samples = min(self._longest, 1 + int(_BEAM_WORK * effort / beam.cost))
        return best.offer([beam.search(samples, budget, patient=effort > 1)], budget)

    def follow_growth(self, limit: Fraction) -> int | None:
        """Lets the beam go on for as long as the error grows fast enough to pass the limit in time.

        If it grows steadily but too slowly, returns about how many samples it would take.
        """
        beam, most = self._extremes, min(self._longest, int(_MOST_BEAM_WORK / self._extremes.cost))
        before, done = beam.reached
        samples, stimulus = 2 * max(done, 256), None
        while before <= limit and done < most:
            self._budget.progress(f"searching {samples:,} samples")
            stimulus = beam.search(min(samples, most), self._budget, patient=True)
            size, later = beam.reached
            if size <= limit and size < before * (later / done) ** 0.5:
                return None
            if (needed := later + (limit - size) / (size - before + 1e-300) * (later - done)) > most:
                return int(min(needed, 1e18))
            before, done, samples = size, later, min(2 * later, int(1.1 * max(later, needed)))
        self.best.offer([stimulus] if stimulus else [], self._budget)
        return None

    def invariant(self, effort: float = 1) -> "Invariant | None":
        from bmc.controller.invariants import prove

        best, beam = self.best, self._extremes
        if len(best.datapath.delays) > prove.MAX_STATES:
            return None
        beam.search(1 + int(_BEAM_WORK / beam.cost), self._budget)
        cloud = beam.cloud
        if beam.is_growing and best.rough is not None:
            states = cloud[:, : len(best.datapath.delays)]
            cloud = np.concatenate([states, *_slow_states(best.datapath, best.rough)])
        return prove.prove(best.datapath, best.goal, cloud, self._budget, prove.WORK * effort)

    def later_failure(self) -> list[str]:
        """A note that gives the sample of a failure beyond the bound, if a short search finds one."""
        later, beam = Best(self.best.datapath, self.best.goal), self._extremes
        if self._problem.may_search and not deep_search(later, self._budget, WORK / 30, GLANCE):
            later.offer([beam.search(1 + int(_BEAM_WORK / 4 / beam.cost), self._budget)], self._budget)
        return [] if later.first is None else [advice.fails_later(later.first)]

    def solve(self, graph: Datapath) -> str | None:
        """Whether `graph`, whose faults are the goal, has one within the bound: None if it has none.

        Otherwise either `best` has the run, or this is the reason for giving up.
        """
        from encoders.controller.queries import overflow_query

        problem, budget = self._problem, self._budget
        keys = deepening(1, problem.samples)
        portfolio = Portfolio(problem, keys, lambda theory, k: overflow_query(graph, theory, k, None))
        for effort in (4**power for power in itertools.count()):
            if problem.fits_a_solver(problem.samples) and _is_safe_over_the_reals(
                problem, graph, effort, budget
            ):
                return None
            if problem.may_search and 1 < effort <= 16 and self.search(effort):
                return ""
            for solved in portfolio.round(effort / 4, budget):
                if solved.values is not None and self.best.offer(
                    [solved.query.stimulus(solved.values)], budget
                ):
                    return ""
                if solved.values is None and solved.key == problem.samples:
                    return None
            if not portfolio.is_alive() and (effort >= 16 or not problem.may_search):
                return portfolio.reason
        raise AssertionError("unreachable")


def output_range(linear: Linearized, name: str, for_all_time: bool) -> tuple[Fraction, Fraction] | None:
    """The range of a signal's real value. None if it is unbounded, or if an overflow is not ruled out."""
    analysis = linear.analysis
    if linear.possible_faults:
        return None
    peaks = (analysis.unbounded if for_all_time else analysis.bounded).of_signal(name).peaks[0]
    if not np.isfinite(peaks).all():
        return None
    (low, high), size = linear.spans[name], analysis.datapath.types[name].step
    return Fraction(max(low, -Fraction(peaks[1]))) * size, Fraction(min(high, Fraction(peaks[0]))) * size


def clear_samples(datapath: Datapath) -> int:
    """A number of samples within which nothing overflows, wherever each limited signal is in its range."""
    clear = 0
    for samples in (4**power for power in range(1, 8)):
        if linearized(datapath, samples, for_all_time=False).possible_faults:
            break
        clear = samples
    return clear


def _is_safe_over_the_reals(problem: Problem, graph: Datapath, seconds: float, budget: Budget) -> bool:
    """Whether a solver rules out a fault within the bound, with each rounding a variable in a box."""
    from bmc.engines.solvers.smt import Outcome, solve
    from encoders.controller.domains.reals import Reals
    from encoders.controller.step import step

    reals, faults = Reals(until_fault=True), list[Any]()
    state = tuple(map(reals.constant, graph.initial_state))
    for _ in range(problem.samples):
        inputs = [reals.variable(entry.name, entry.type) for entry in graph.inputs]
        reals.assertions += [
            reals.within(u, e.least, e.most) for u, e in zip(inputs, graph.inputs, strict=True)
        ]
        result = step(graph, reals, state, inputs)
        state, faults = result.following, [*faults, *map(reals.formula, result.faults.values())]
    query = [*reals.assertions, reals.terms.Or(*faults, *reals.infinite)]
    return solve(query, budget, solver=problem.solver, seconds=seconds).outcome is Outcome.UNSAT


def _slow_states(datapath: Datapath, rough: RoughIdeal) -> Iterator[Floats]:
    """The states on long steps up and down, which a beam would take too long to follow."""
    for sign in (1, -1):
        up, down = ([level(entry, side) for entry in datapath.inputs] for side in (sign, -sign))
        states = rough.signals([up] * _SLOW_SAMPLES + [down] * _SLOW_SAMPLES, datapath.state_names)
        yield states.T[::200]
