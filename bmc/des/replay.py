"""Recheck evidence against the definitions, on the components themselves.

On the saved model a run must pass through its recorded states. On an edited one only its events count, and
it fails again if any run with those events does.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from bmc.des.explain.traces import EVENT, SEEN, STATE, observation_trace
from bmc.des.findings import TooLarge
from bmc.des.language.names import states_spelt
from bmc.des.options import DesOptions
from bmc.des.semantics import Observer
from bmc.errors import ReplayMismatch
from bmc.result import Replay, Result, Trace, Verdict
from encoders.des.automata import Plant, State, contains

_States: TypeAlias = frozenset[State]


def replay(plant: Plant, options: DesOptions, result: Result, edited: bool) -> Replay:
    name, is_violation = result.property, result.verdict is Verdict.VIOLATED
    try:
        if name == "weak-detectability" and is_violation:
            return Replay(None, "it rests on a search of every estimate, which no single run can show")
        if name == "weak-detectability" and result.verdict is Verdict.HOLDS:
            return _certainty(plant, _first(result.traces, 1)[0])
        _require(
            is_violation and name in _OF_TWO_RUNS.keys() | _HINDSIGHT.keys(), "there is no such evidence"
        )
        if name in _HINDSIGHT:
            allowed = options.steps if name == "k-step-opacity" else _HINDSIGHT[name]
            (observation,) = _first(result.traces, 1)
            for run in () if edited else result.traces[1:]:
                _shows(_Run(plant, _first([run], 1)[0], pinned=True), observation)
            return _leak(plant, observation, name == "initial-state-opacity", allowed or 0)
        left, right = (_Run(plant, trace, pinned=not edited) for trace in _first(result.traces, 2))
        return Replay(True, _OF_TWO_RUNS[name](left, right, result))
    except ReplayMismatch as mismatch:
        return Replay(False, str(mismatch))
    except TooLarge as refusal:
        return Replay(None, str(refusal))


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ReplayMismatch(otherwise)


def _first(traces: Sequence[Trace], count: int) -> Sequence[Trace]:
    _require(len(traces) >= count and all(trace.steps for trace in traces), "a trace is missing")
    return traces[:count]


def _step_number(number: object, least: int, end: int) -> int:
    if not isinstance(number, int) or not least <= number < end:
        raise ReplayMismatch("a marked step or a loop lies outside its trace")
    return number


class _Run:
    """A trace's events. `first` and `end` are step numbers, and step 0 has no event."""

    def __init__(self, plant: Plant, trace: Trace, pinned: bool) -> None:
        self.plant, self.trace, self._pinned = plant, trace, pinned
        self.events = ["", *(step.get(EVENT, "") for step in trace.steps[1:])]
        self.end = len(self.events)
        for event in filter(None, self.events):
            _require(event in plant.symbols, f"there is no event {event!r}")
        if pinned:
            for number, (event, step) in enumerate(zip(self.events, trace.steps, strict=True)):
                symbol = plant.symbols.get(event, "")
                _require(step.get(SEEN, symbol) == symbol, f"step {number} is seen as {symbol or 'nothing'}")
            named = states_spelt(trace.steps[0].get(STATE, ""), plant.components)
            self.starts = frozenset(state for state in named if contains(plant.initial, state))
        else:
            self.starts = frozenset(plant.initial_states())
        _require(self.starts, f"the {trace.name} run does not start in an initial state")

    @property
    def loop(self) -> int:
        return _step_number(self.trace.loop, 1, self.end)

    def seen(self, first: int, end: int) -> list[str]:
        return [symbol for event in self.events[first:end] if (symbol := self.plant.symbols.get(event))]

    def has_fault(self) -> bool:
        return not self.plant.faults.isdisjoint(self.events)

    def follow(self, states: Iterable[State], first: int, end: int) -> _States:
        plant, reached = self.plant, frozenset(states)
        for event, step in zip(self.events[first:end], self.trace.steps[first:end], strict=True):
            if event:
                reached = frozenset(to for x in reached for taken, to in plant.moves(x) if taken == event)
            if self._pinned:
                reached = frozenset(x for x in reached if plant.name(x) == step.get(STATE))
        return reached

    def reach(self, end: int) -> _States:
        states = self.starts
        for step in range(1, end):
            states = self.follow(states, step, step + 1)
            _require(states, f"the {self.trace.name} run cannot take step {step} ({self.events[step]})")
        return states

    def lasts(self, states: Iterable[State], first: int) -> bool:
        """Whether the steps from `first` can be taken, and then the loop any number of times."""
        reached, visited = self.follow(states, first, self.end), set()
        while reached not in visited:
            visited.add(reached)
            reached = self.follow(reached, self.loop, self.end)
        return bool(reached)

    def must_last(self) -> None:
        _require(
            self.lasts(self.reach(self.end), self.end), f"the {self.trace.name} run's loop cannot repeat"
        )


def _look_alike(left: _Run, right: _Run, *cuts: int) -> None:
    """Require the same observation from both runs between each two cuts, so that loops can repeat."""
    _require(left.end == right.end and left.trace.loop == right.trace.loop, "the runs are not aligned")
    for first, end in zip((1, *cuts), (*cuts, left.end), strict=True):
        ours, theirs = (" ".join(run.seen(first, end)) or "nothing" for run in (left, right))
        difference = f"from step {first}, one run shows {ours} and the other {theirs}"
        _require(left.seen(first, end) == right.seen(first, end), difference)


def _faulty_and_healthy(left: _Run, right: _Run) -> None:
    _require(left.has_fault(), f"the {left.trace.name} run has no fault")
    _require(not right.has_fault(), f"the {right.trace.name} run has a fault")


def _undiagnosed(left: _Run, right: _Run, result: Result) -> str:
    _faulty_and_healthy(left, right)
    _look_alike(left, right, left.loop)
    _require(any(left.events[left.loop :]), "the faulty run does not go on")
    left.must_last()
    right.must_last()
    return "an endless run with a fault looks like a run with none"


def _hidden_deadlock(left: _Run, right: _Run, result: Result) -> str:
    _faulty_and_healthy(left, right)
    _look_alike(left, right)
    right.reach(right.end)
    _require(any(not any(left.plant.moves(x)) for x in left.reach(left.end)), "the faulty run can go on")
    return "a run with a fault ends in a deadlock, and looks like a run with none"


def _unpredicted(left: _Run, right: _Run, result: Result) -> str:
    _faulty_and_healthy(left, right)
    fault = next(step for step, event in enumerate(left.events) if event in left.plant.faults)
    left.reach(fault + 1)
    warning = left.seen(1, fault)
    _require(right.seen(1, right.end)[: len(warning)] == warning, "the runs differ before the fault")
    _require(any(right.events[right.loop :]), "the healthy run does not go on")
    right.must_last()
    return "until its fault, a run looks like one that stays healthy for ever"


def _never_told_apart(left: _Run, right: _Run, result: Result) -> str:
    latest = 1 if result.property == "i-detectability" else left.loop
    after = 1 + _step_number(left.trace.marked, 0, latest)
    _look_alike(left, right, after, left.loop)
    _require(left.seen(left.loop, left.end), "nothing is seen in the loop")
    ours, theirs = ({x for x in run.reach(after) if run.lasts([x], after)} for run in (left, right))
    _require(ours and theirs, "a run cannot go on for ever")
    _require(len(ours | theirs) > 1, f"the runs are in the same state at step {after - 1}")
    return f"two endless runs look the same, and are in different states at step {after - 1}"


def _ambiguous_again(left: _Run, right: _Run, result: Result) -> str:
    first = _step_number(result.evidence.get("repeat_from"), 1, left.end)
    end = 1 + _step_number(result.evidence.get("repeat_to"), first, left.end)
    _look_alike(left, right, first, end)
    _require(left.seen(first, end), "nothing is seen in the steps that repeat")
    rounds: dict[tuple[_States, _States], int] = {}
    sets = (left.reach(first), right.reach(first))
    while sets not in rounds:
        rounds[sets] = len(rounds)
        sets = (left.follow(sets[0], first, end), right.follow(sets[1], first, end))
    for ours, theirs in list(rounds)[rounds[sets] :]:
        ours, theirs = left.follow(ours, end, left.end), right.follow(theirs, end, right.end)
        if ours and theirs and len(ours | theirs) > 1:
            return (
                "two runs that look the same, and can be made as long as one likes, end in different states"
            )
    raise ReplayMismatch("the runs do not end in different states once their steps are repeated")


def _watch(plant: Plant, trace: Trace) -> tuple[Observer, list[str], int]:
    symbols = [step.get(SEEN, "") for step in trace.steps[1:]]
    observer = Observer(plant, symbols)
    for step, symbol in enumerate(symbols, 1):
        _require(observer.estimate(step).size, f"no run shows {symbol!r} at step {step}")
    return observer, symbols, _step_number(trace.marked, 0, len(trace.steps))


def _shows(run: _Run, observation: Trace) -> None:
    run.reach(run.end)
    symbols = [step.get(SEEN) for step in observation.steps[1:]]
    _require(run.seen(1, run.end) == symbols, "the run is not seen as the observation")


def _leak(plant: Plant, trace: Trace, at_start: bool, hindsight: float) -> Replay:
    observer, symbols, instant = _watch(plant, trace)
    _require(
        len(symbols) - instant <= hindsight and not (at_start and instant), "the instant is out of range"
    )
    *_, known = observer.hindsight(instant, at_start)
    verdict = "and all of those are secret" if known.is_secret() else "and not all of those are secret"
    summary = f"the state at {'the start' if at_start else f'step {instant}'} is one of {known}, {verdict}"
    return Replay(known.is_secret(), summary, [observation_trace(observer, symbols, instant, None, at_start)])


def _certainty(plant: Plant, trace: Trace) -> Replay:
    observer, symbols, instant = _watch(plant, trace)
    cycle = _step_number(trace.loop, instant + 1, len(trace.steps)) - 1
    for step in range(instant, len(trace.steps)):
        _require(
            observer.estimate(step).size == 1, f"the estimate at step {step} is {observer.estimate(step)}"
        )
    _require(observer.estimate(cycle).factors == observer.estimate(len(symbols)).factors, "the loop is open")
    summary = f"the estimate is one state from step {instant} on, for ever"
    return Replay(True, summary, [observation_trace(observer, symbols, instant, cycle)])


_OF_TWO_RUNS: dict[str, Callable[[_Run, _Run, Result], str]] = {
    "diagnosability": _undiagnosed,
    "deadlock": _hidden_deadlock,
    "predictability": _unpredicted,
    "strong-detectability": _ambiguous_again,
    "i-detectability": _never_told_apart,
    "delayed-detectability": _never_told_apart,
}
_HINDSIGHT = {
    "initial-state-opacity": math.inf,
    "current-state-opacity": 0,
    "infinite-step-opacity": math.inf,
    "k-step-opacity": None,
}
