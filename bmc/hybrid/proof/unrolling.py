"""Looking for a shortest unsafe run by unrolling loops.

A depth is cleared only if a formula that covers every run has no solution. A counterexample is reported only
after replay has confirmed it, so an approximation can never produce one. Where the solver cannot search,
as along an ODE with no polynomial solution, simulation takes turns with it.
"""

import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.model import Model
from bmc.hybrid.proof.counterexamples import Counterexample, Simulation, from_solution
from bmc.hybrid.proof.prover import Answer, Prover
from bmc.options import DEFAULT_BOUND
from encoders.hybrid.logic.formulas import compare
from encoders.hybrid.logic.syntax import Formula, Name, loops
from encoders.hybrid.logic.terms import number
from encoders.hybrid.programs.execution import Path
from encoders.hybrid.programs.flow import has_unsolved
from encoders.hybrid.programs.unrolling import Unrolling

_ROUNDS_FOR_SHORTER = 2
_ROUNDS_WITHOUT_GAIN = 3
_CLEARED_ONE_BY_ONE, _DEEPEST = 64, 2**14
_SECONDS_FOR_A_DEPTH = 1.0
_SECONDS_TO_SIMULATE, _SECONDS_TO_SIMULATE_LAST = 0.5, 3.0
_DEEPEST_SIMULATED = 1024
_GUESSES = (1, 2, 1, 3, Fraction(1, 2), 5, 10, 0, -1)


@dataclass(frozen=True)
class Findings:
    cleared: int
    """No run with at most this many iterations is unsafe."""
    counterexample: Counterexample | None = None
    obstacle: str = ""
    """Why the next depth cannot be decided, however long the search."""


def search(
    model: Model,
    bound: int | None,
    prover: Prover,
    learnt: Callable[[Findings], None],
    simulates: bool = True,
) -> Findings:
    """With no bound, it goes on past the usual depth for as long as each depth is quickly settled."""
    simulation, deepest = Simulation(model, prover), _DEEPEST_SIMULATED if bound is None else bound

    def simulated(seconds: float) -> Counterexample | None:
        prover.budget.progress("simulating")
        return simulation.counterexample(deepest, seconds) if simulates else None

    first = simulated(_SECONDS_TO_SIMULATE) if has_unsolved(model.program) else None
    found = _up_to(
        model, DEFAULT_BOUND if bound is None else bound, bound is None, prover, learnt, first, simulated
    )
    if found.obstacle and not found.counterexample:
        return replace(found, counterexample=simulated(_SECONDS_TO_SIMULATE_LAST))
    if bound is not None or found.counterexample or found.cleared < DEFAULT_BOUND:
        return found
    for depth in range(found.cleared + 1, _CLEARED_ONE_BY_ONE + 1):
        if (outcome := _Probe(model, depth, prover).outcome(0)) is not Outcome.UNSAT:
            if isinstance(outcome, Counterexample):
                return replace(found, counterexample=outcome)
            break
        learnt(found := Findings(depth))
    return replace(found, counterexample=_far_off(model, found.cleared, prover))


def _far_off(model: Model, cleared: int, prover: Prover) -> Counterexample | None:
    """Finds a slow drift out of the safe states: doubles the depth until a run fails, then bisects."""
    low, depth, best = cleared, 2 * cleared, None
    while low < depth <= _DEEPEST:
        prover.budget.progress(f"depth {depth}")
        start = time.process_time()
        if isinstance(outcome := _Probe(model, depth, prover).outcome(0), Counterexample):
            best = outcome
        else:
            low = depth
        if time.process_time() - start > _SECONDS_FOR_A_DEPTH or (not best and outcome is not Outcome.UNSAT):
            break
        depth = (low + best.depth) // 2 if best else 2 * depth
    return best


def _up_to(
    model: Model,
    bound: int,
    gives_up: bool,
    prover: Prover,
    learnt: Callable[[Findings], None],
    best: Counterexample | None,
    simulated: Callable[[float], Counterexample | None],
) -> Findings:
    depths = list(range(bound + 1 if loops(model.program) else 1))
    end, rounds_left, last_gain = len(depths), _ROUNDS_FOR_SHORTER, 0
    obstacles: dict[int, str] = {}

    def findings() -> Findings:
        first_open = min([*depths[:1], *obstacles, end])
        return Findings(first_open - 1, best, obstacles.get(first_open, ""))

    for round_number in itertools.count():
        stalled = 0
        if best:
            end = min(end, best.depth)
            depths = [depth for depth in depths if depth < end]
            learnt(findings())
        for depth in list(depths):
            prover.budget.progress(f"depth {depth}")
            found = _Probe(model, depth, prover).outcome(round_number)
            if isinstance(found, Counterexample):
                best, end, depths = found, depth, [other for other in depths if other < depth]
                break
            if found is not Outcome.UNKNOWN:
                depths.remove(depth)
                last_gain = round_number
                if found is not Outcome.UNSAT:
                    obstacles[depth] = found
                if not best:  # Each report of a counterexample has it replayed.
                    learnt(findings())
            # A deeper bug is often easier to find than a shallower depth is to clear.
            elif (stalled := stalled + 1) > 2 + 2 * round_number:
                break
            if best and obstacles:
                return findings()
        if not depths or (best and (rounds_left := rounds_left - 1) < 0):
            break
        best = best or simulated(_SECONDS_TO_SIMULATE * (1 + round_number))
        if gives_up and round_number - last_gain >= _ROUNDS_WITHOUT_GAIN:
            break
        learnt(findings())
        prover.try_harder()
    return findings()


class _Probe:
    def __init__(self, model: Model, depth: int, prover: Prover) -> None:
        self._model = model
        self._depth = depth
        self._prover = prover

    def outcome(self, seed: int) -> Counterexample | Outcome | str:
        """A counterexample, `UNSAT`, `UNKNOWN` for want of time, or an obstacle."""
        model = self._model
        covering = Unrolling(model.program, self._depth, genuine=False)
        for path in covering.failures(model.init, model.safe):
            outcome = Outcome.UNKNOWN
            if not covering.unsolved:
                answer = self._prover.solve(path.facts)
                if found := self._confirmed(path, answer):
                    return found
                outcome = answer.outcome
            elif not self._prover.possible(*path.facts):
                outcome = Outcome.UNSAT
            if outcome is not Outcome.UNSAT:
                return self._genuine(seed, covering.unsolved, outcome)
        return Outcome.UNSAT

    def _genuine(self, seed: int, unsolved: bool, covering: Outcome) -> Counterexample | Outcome | str:
        model = self._model
        answer = Answer(Outcome.UNSAT)
        for path in Unrolling(model.program, self._depth, genuine=True).failures(model.init, model.safe):
            answer = self._prover.solve(path.facts)
            if found := self._confirmed(path, answer):
                return found
            for guess in self._parameter_guesses(seed) if answer.outcome is Outcome.UNKNOWN else ():
                narrowed = path.assuming(*guess)
                if found := self._confirmed(narrowed, self._prover.solve(narrowed.facts)):
                    return found
        if answer.outcome is Outcome.SAT and model.understated:
            return "no run was found that witnesses the diamond"
        if answer.outcome is Outcome.SAT:
            return "z3 finds unsafe runs, but none that replay can confirm"
        if answer.outcome is Outcome.UNKNOWN or (covering is Outcome.UNKNOWN and not unsolved):
            return Outcome.UNKNOWN
        if unsolved:
            return "an ODE has no polynomial solution, so only some of its runs can be searched"
        return "safety may fail by a division by zero, or along a domain that is only approximated"

    def _parameter_guesses(self, seed: int) -> Iterator[Sequence[Formula]]:
        """With numbers for the parameters, the degree falls, often to 2."""
        for attempt in range(2 if self._model.constants else 0):
            chance = random.Random(2 * seed + attempt)
            guess: list[Formula] = []
            for name in self._model.constants:
                values = chance.sample(_GUESSES[:7], 7) if seed or attempt else _GUESSES
                equations = (compare(Name(name), "=", number(value)) for value in (*values, *_GUESSES[7:]))
                fits = (
                    e
                    for e in equations
                    if self._prover.solve([self._model.init, *guess, e]).model is not None
                )
                guess += itertools.islice(fits, 1)
            yield guess

    def _confirmed(self, path: Path, answer: Answer) -> Counterexample | None:
        return from_solution(self._model, self._prover, path, answer, self._depth)
