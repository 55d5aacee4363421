"""Plan the checks of a plant: a task for each property, decided by the search that the table names.

One automaton is searched state by state, and a composition on decision diagrams. Diagrams suit components
with structure, so a composition that they are slow on is listed state by state in a second process.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bmc.des.explain import wording
from bmc.des.explain.wording import DEADLOCK
from bmc.des.findings import PairOutcome, Survey, TooLarge
from bmc.des.limits import MAX_KRIPKE_TRANSITIONS, MAX_TRANSITIONS, listed
from bmc.des.options import DesOptions
from bmc.des.search.estimates import Space, find_certainty, find_leak
from bmc.des.search.explicit.graph import Graph
from bmc.des.search.explicit.pairs import search_pairs
from bmc.des.selection import selected
from bmc.engines.budget import Budget
from bmc.errors import InputError, suggest
from bmc.result import Result, Scope, Verdict
from bmc.task import Attempt, Plan, Task
from encoders.des.automata import Plant
from encoders.des.properties import NO_HIDDEN_DEADLOCK, PROPERTIES, Leak, Pairs

ENGINES = ("auto", "explicit", "bdd", "smt")

_GAME_SHARE, _LISTING_SHARE = 0.5, 0.2
"""Of the processor, beside the diagrams. Listing is the last resort, since it wins only on small products."""
_TABLE = {**PROPERTIES, DEADLOCK: NO_HIDDEN_DEADLOCK}


@dataclass(frozen=True)
class _Backend:
    space: Space[Any]
    pairs: Callable[[Pairs, Budget], PairOutcome]


def plan(plant: Plant, options: DesOptions) -> Plan:
    if options.engine not in ENGINES:
        hint = suggest(options.engine, ENGINES)
        raise InputError(f"--engine takes {', '.join(ENGINES)} for automata, not {options.engine!r}{hint}")
    names = selected(options)
    most = MAX_KRIPKE_TRANSITIONS if options.engine == "smt" else MAX_TRANSITIONS
    explicit = _Engine(options, partial(_graph, plant, most))
    symbolic = _Engine(options, lambda _: _diagrams(plant))

    def attempts(name: str) -> list[Attempt]:
        by_states, by_diagrams = partial(explicit.decide, name), partial(symbolic.decide, name)
        if options.engine == "smt":
            # An undecided deadlock would go unreported, so the search stands behind the solver there.
            by_solver = Attempt(partial(explicit.solve, name), share=1)
            return [by_solver, Attempt(by_states, share=_LISTING_SHARE)] if name == DEADLOCK else [by_solver]
        if options.engine == "explicit" or (options.engine == "auto" and len(plant.components) == 1):
            return [Attempt(by_states)]
        found = [Attempt(by_diagrams, share=1)]
        if isinstance(_TABLE[name].search, Leak):
            found.append(Attempt(partial(symbolic.play, name), share=_GAME_SHARE))
        return found if options.engine == "bdd" else [*found, Attempt(by_states, share=_LISTING_SHARE)]

    tasks = [Task(name, attempts(name)) for name in names]
    if "diagnosability" in names:
        tasks.append(Task(DEADLOCK, attempts(DEADLOCK), fault=True))
    return Plan(tasks, wording.facts(plant))


def _graph(plant: Plant, most_transitions: int, budget: Budget) -> _Backend:
    graph = Graph(listed(plant, budget, most_transitions))
    return _Backend(graph, partial(search_pairs, graph))


def _diagrams(plant: Plant) -> _Backend:
    from bmc.des.search.symbolic import pairs, space

    diagrams = space.Diagrams(plant)
    return _Backend(diagrams, partial(pairs.search_pairs, diagrams))


class _Engine:
    """One way to hold states, with what its tasks share."""

    def __init__(self, options: DesOptions, build: Callable[[Budget], _Backend]) -> None:
        self._options, self._build = options, build
        self._built: _Backend | TooLarge | None = None
        self._surveyed: Survey | None = None
        self._outcomes: dict[Pairs, PairOutcome] = {}

    def decide(self, name: str, budget: Budget) -> Result:
        return self._with_caveats(name, self._search, budget)

    def play(self, name: str, budget: Budget) -> Result:
        return self._with_caveats(name, self._play, budget)

    def solve(self, name: str, budget: Budget) -> Result:
        return self._with_caveats(name, self._solve, budget)

    def _with_caveats(
        self, name: str, method: Callable[[str, _Backend, Budget], Result], budget: Budget
    ) -> Result:
        try:
            backend = self._backend(budget)
            if name == DEADLOCK and self._survey(backend, budget).deadlock is None:
                return wording.holds(name)
            result = method(name, backend, budget)
        except (TooLarge, MemoryError) as error:
            return Result(name, Verdict.UNKNOWN, Scope.UNBOUNDED, str(error) or "out of memory")
        if name == DEADLOCK:
            return result
        if self._surveyed is None and len(backend.space.plant.components) > 1:
            # To reach every state of a composition may take longer than the answer did.
            budget.learnt(result)
        notes = wording.caveats(backend.space.plant, _TABLE[name].needs, self._survey(backend, budget))
        return replace(result, notes=[*result.notes, *notes])

    def _backend(self, budget: Budget) -> _Backend:
        try:
            self._built = self._built or self._build(budget)
        except TooLarge as refusal:
            self._built = TooLarge(*refusal.args)  # Without the traceback, which holds all that was listed.
        if isinstance(self._built, TooLarge):
            raise self._built
        return self._built

    def _survey(self, backend: _Backend, budget: Budget) -> Survey:
        self._surveyed = self._surveyed or backend.space.survey(budget)
        return self._surveyed

    def _search(self, name: str, backend: _Backend, budget: Budget) -> Result:
        plant, question, steps = backend.space.plant, _TABLE[name].search, self._options.steps
        if isinstance(question, Pairs):
            if question not in self._outcomes:
                self._outcomes[question] = backend.pairs(question, budget)
            outcome = self._outcomes[question]
            if twins := outcome.hidden_deadlock if name == DEADLOCK else outcome.violation:
                return wording.twins_result(plant, name, question, twins)
            return wording.holds(name, delay=outcome.delay, every_run=outcome.hidden_deadlock is None)
        if isinstance(question, Leak):
            leak = find_leak(backend.space, question.at_start, question.allowance(steps), budget)
            return wording.leak_result(plant, name, question, leak) if leak else wording.holds(name, steps)
        return wording.certainty_result(plant, name, find_certainty(backend.space, budget))

    def _play(self, name: str, backend: _Backend, budget: Budget) -> Result:
        from bmc.des.search.symbolic.simulation_game import has_alibi
        from bmc.des.search.symbolic.space import Diagrams

        question, steps = _TABLE[name].search, self._options.steps
        assert isinstance(question, Leak) and isinstance(backend.space, Diagrams)
        if has_alibi(backend.space, question.at_start, question.allowance(steps), budget):
            return wording.holds(name, steps)
        return Result(name, Verdict.UNKNOWN, Scope.UNBOUNDED, "no innocent run can keep up step by step")

    def _solve(self, name: str, backend: _Backend, budget: Budget) -> Result:
        from bmc.des.smt import solve

        return solve(backend.space.plant, name, _TABLE[name], self._options, budget)
