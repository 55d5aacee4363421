"""One task for each property of a stochastic model."""

from functools import partial

from bmc.engines.budget import Budget
from bmc.phrases import counted
from bmc.result import Result
from bmc.source import Inputs
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.read import Study, read
from bmc.stochastic.sampling.decide import decide
from bmc.stochastic.sampling.kernel.native import CompiledModel
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.semantics.evaluator import Vector
from bmc.task import Attempt, Plan, Task


def plan(study: Study, options: StochasticOptions) -> Plan:
    tasks = [
        Task(property.name, [Attempt(partial(_check, study, options, index))])
        for index, property in enumerate(study.properties)
    ]
    model = study.model
    clocks = f", {counted(len(model.timed), 'clock')}" if model.timed else ""
    return Plan(
        tasks,
        [f"{model.type} with {counted(len(model.variables), 'variable')}{clocks}; seed {options.seed}"],
    )


def _check(study: Study, options: StochasticOptions, index: int, budget: Budget) -> Result:
    return decide(
        _sampler(study, options, index), partial(sampler_from, study.inputs, options, index), budget
    )


def _sampler(study: Study, options: StochasticOptions, index: int) -> Sampler[Vector]:
    return Sampler(CompiledModel(study.model, options.max_steps), study.properties[index], options)


def sampler_from(inputs: Inputs, options: StochasticOptions, index: int) -> Sampler[Vector]:
    """For another process, which gets the text of the model and not its machine code."""
    return _sampler(read(inputs, options), options, index)
