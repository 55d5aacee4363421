"""The tasks of a circuit: one for each bad state and each justice property."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from bmc.engines.answer import Answer, Run
from bmc.engines.budget import Budget
from bmc.engines.sat.abc import find_abc
from bmc.engines.sat.search import CircuitSearch
from bmc.engines.unrolling import Search
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import Model
from bmc.hardware.traces import trace_of
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from bmc.task import Attempt, Plan, Task
from encoders.hardware.design import FIRST_NODES, Design, Property
from encoders.hardware.gates import GateLevel
from encoders.hardware.simulate import run
from encoders.transition.system import Valuation

_PATIENCE = 1.0
"""Seconds to go on trying for a proof once the bound that the user gave has been searched."""
_MOST_GATES = 2_000_000
"""A design of words that would have more is left to z3 as it is."""
_ANY_STEP = Property("b", "consistency", (1,))


def plan(model: Model, options: HardwareOptions) -> Plan:
    engines = _Engines(model.design, options)
    tasks = [Task(each.name, [Attempt(partial(engines.decide, each))]) for each in model.chosen(options)]
    if model.design.constraints:
        tasks.append(Task(_ANY_STEP.name, [Attempt(engines.consistency)], fault=True))
    facts = [_summary(model.design)]
    if model.outputs_are_bad:
        facts.append("no bad states are declared, so each output is one: it must never be 1")
    return Plan(tasks, facts)


def _summary(design: Design) -> str:
    states, logic = len(design.states), len(design.nodes) - len(FIRST_NODES) - len(design.variables)
    counts = [counted(len(design.inputs), "input"), counted(states, "state"), counted(logic, "node")]
    if design.is_aiger:
        counts[1:] = f"{states:,} latch{'' if states == 1 else 'es'}", counted(logic, "gate")
    assumed = {"constraint": design.constraints, "fairness constraint": design.fairness}
    return ", ".join([*counts, *(counted(len(each), noun) for noun, each in assumed.items() if each)])


class _Engines:
    def __init__(self, design: Design, options: HardwareOptions) -> None:
        self._design, self._bound = design, options.bound
        self._patience = math.inf if options.bound is None else _PATIENCE
        self._abc = find_abc() if options.engine == "auto" else None

    @cached_property
    def _gates(self) -> GateLevel:
        return GateLevel(self._design)

    def decide(self, claim: Property, budget: Budget) -> Result:
        def learnt(answer: Answer) -> None:
            budget.learnt(self._result(claim, answer))

        if not claim.is_justice:
            return self._result(claim, self._safety(claim, budget, learnt))
        from bmc.engines.smt.checker import Checker
        from encoders.hardware.lower import justice_system

        checker = Checker(justice_system(self._design, claim), self._patience, abc=self._abc)
        return self._result(claim, checker.no_fair_path(self._bound, budget, learnt))

    def consistency(self, budget: Budget) -> Result:
        """Whether the constraints allow a first step, without which every property holds."""
        search, _ = self._search(_ANY_STEP, 0, budget)
        search.run(budget, 0, lambda steps: None)
        if search.path or search.failure:
            return Result(_ANY_STEP.name, Verdict.HOLDS if search.path else Verdict.UNKNOWN, Scope.UNBOUNDED)
        summary = "the constraints allow no run at all, so every property holds vacuously"
        return Result(_ANY_STEP.name, Verdict.VIOLATED, Scope.UNBOUNDED, summary)

    def _safety(self, bad: Property, budget: Budget, learnt: Callable[[Answer], None]) -> Answer:
        def clear(steps: int) -> Answer:
            return Answer(Verdict.HOLDS, Scope.BOUNDED, "unrolling", steps - 1)

        search, path = self._search(bad, self._bound, budget)
        search.run(budget, self._patience, lambda steps: learnt(clear(steps)))
        if search.path:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "", runs=(Run(tuple(path())),))
        if proof := search.proof:
            return Answer(Verdict.HOLDS, Scope.UNBOUNDED, proof.method, certificate=proof.certificate)
        if search.failure:
            return Answer(Verdict.UNKNOWN, Scope.BOUNDED, search.failure)
        return clear(int(min(search.clear, search.bound + 1)))

    def _search(
        self, bad: Property, bound: int | None, budget: Budget
    ) -> tuple[Search, Callable[[], Sequence[Valuation]]]:
        """The search for a bad state, and a function that reads its path as the design's values."""
        if self._design.is_aiger:
            search: Search = CircuitSearch(self._gates.circuit(bad), bound, abc=self._abc)
            return search, lambda: search.path or ()
        from bmc.engines.smt.search import TheorySearch, search_for, values_of
        from encoders.hardware.lower import bad_goal, gates_needed

        goal = bad_goal(self._design, bad)
        if gates_needed(self._design, bad) > _MOST_GATES:
            search = TheorySearch(goal, bound, 0, True)
        else:
            search = search_for(goal, bound, budget, abc=self._abc)
        return search, lambda: values_of(search, goal.system)

    def _result(self, claim: Property, answer: Answer) -> Result:
        design, method = self._design, answer.method
        if answer.verdict is not Verdict.VIOLATED:
            summary = f"by {method}" if answer.is_proof else "" if answer.verdict is Verdict.HOLDS else method
            certificate = answer.certificate or {}
            return Result(
                claim.name, answer.verdict, answer.scope, summary, answer.depth, certificate=certificate
            )
        (found,) = answer.runs
        choices: list[dict[int, Any]] = [
            {node: step[name] for node, name in design.variables.items() if name in step}
            for step in found.steps
        ]
        last = len(choices) - 1
        summary = (
            f"fails at step {last}"
            if found.loop is None
            else f"fails for ever in steps {found.loop} to {last}"
        )
        trace = trace_of(design, run(design, choices), found.loop)
        return Result(claim.name, Verdict.VIOLATED, Scope.UNBOUNDED, summary, traces=[trace])
