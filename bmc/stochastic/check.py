"""One task for each property of a stochastic model, and the choice between the two engines.

The choice depends on the size of the chain, not on a race, so that a command gives the same answer each time.
"""

import contextlib
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from bmc.source import Inputs
from bmc.stochastic.kernel.native import CompiledModel
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.read import Study, read
from bmc.stochastic.sampling.decide import decide
from bmc.stochastic.sampling.sampler import Sampler, why_not_sampled
from bmc.stochastic.semantics.evaluator import Vector
from bmc.stochastic.semantics.formula import operators
from bmc.task import Attempt, Plan, Task

if TYPE_CHECKING:
    from bmc.stochastic.exact.engine import ExactEngine

# Limits on the states to list: before a test that a few samples may settle, before an estimate, and at most.
FEW_STATES, MANY_STATES, MOST_STATES = 100_000, 3_000_000, 20_000_000
_SHARE_BEFORE_SAMPLING = 0.5  # Of the time.
_SLOW_TO_COMPILE = 500  # Branches.


def plan(study: Study, options: StochasticOptions) -> Plan:
    engines = _Engines(study, options)
    tasks = [engines.task(index) for index in range(len(study.properties))]
    for position, name, error in study.refused:
        tasks.insert(position, Task(name, [], refusal=error))
    model = study.model
    clocks = f", {counted(len(model.timed), 'clock')}" if model.timed else ""
    return Plan(
        tasks,
        [f"{model.type} with {counted(len(model.variables), 'variable')}{clocks}; seed {options.seed}"],
    )


class _Engines:
    def __init__(self, study: Study, options: StochasticOptions) -> None:
        self._study, self._options = study, options
        self._exact: ExactEngine | None = None

    def task(self, index: int) -> Task:
        model, property, engine = self._study.model, self._study.properties[index], self._options.engine
        obstacle = (
            "several initial states need the exact engine" if model.several else why_not_sampled(property)
        )
        if model.timed and (obstacle or engine == "exact"):
            obstacle = obstacle or "the exact engine needs a Markov chain"
            refusal = f"{obstacle}, but a model with general delays can only be sampled"
        elif obstacle and engine == "sampling":
            refusal = f"{obstacle}: leave out --engine sampling"
        else:
            run = self._sampled if model.timed or engine == "sampling" else partial(self._either, obstacle)
            return Task(property.name, [Attempt(partial(run, index))])
        return Task(
            property.name, [], refusal=InputError(f"{property.name}: {refusal}", self._study.inputs.name)
        )

    def _either(self, obstacle: str | None, index: int, budget: Budget) -> Result:
        options, property = self._options, self._study.properties[index]
        if obstacle or options.engine == "exact":
            found = self._solved(index, MOST_STATES, budget)
            if isinstance(found, Result):
                return found
            return Result(
                property.name, Verdict.UNKNOWN, Scope.UNBOUNDED, "; ".join(filter(None, [found, obstacle]))
            )
        if property.formula is None:
            is_quick = bool(options.delta or options.relative_error)
        else:
            is_quick = not any(test.is_qualitative for test in operators(property.formula))
        if not (is_quick and self._study.model.size > _SLOW_TO_COMPILE):
            with contextlib.suppress(OutOfTime):
                part = budget.part(budget.remaining() * _SHARE_BEFORE_SAMPLING)
                found = self._solved(index, FEW_STATES if is_quick else MANY_STATES, part)
                if isinstance(found, Result):
                    return found
        sampled = self._sampled(index, budget)
        if sampled.verdict is Verdict.UNKNOWN:
            budget.learnt(sampled)
            with contextlib.suppress(OutOfTime):
                if isinstance(found := self._solved(index, MOST_STATES, budget), Result):
                    return found
                return replace(sampled, notes=[*sampled.notes, f"The exact engine does not apply: {found}."])
        return sampled

    def _solved(self, index: int, limit: int, budget: Budget) -> Result | str:
        """Or else why the chain does not fit."""
        if self._exact is None:
            from bmc.stochastic.exact.engine import ExactEngine

            self._exact = ExactEngine(self._study.model, self._study.properties, self._options)
        return self._exact.solve(self._study.properties[index], limit, budget)

    def _sampled(self, index: int, budget: Budget) -> Result:
        recipe = partial(sampler_from, self._study.inputs, self._options, index)
        return decide(_sampler(self._study, self._options, index), recipe, budget)


def _sampler(study: Study, options: StochasticOptions, index: int) -> Sampler[Vector]:
    return Sampler(CompiledModel(study.model, options.max_steps), study.properties[index], options)


def sampler_from(inputs: Inputs, options: StochasticOptions, index: int) -> Sampler[Vector]:
    """For another process, which gets the text of the model and not its machine code."""
    return _sampler(read(inputs, options), options, index)
