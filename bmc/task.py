"""What a kind of model gives the runner.

A kind is a package with these modules. All but `gather` run in a worker process with a deep stack:

    options   a subclass of `CommonOptions`
    gather    gather(inputs: Inputs, options) -> Inputs, with the files that they refer to  (optional)
    read      read(inputs: Inputs, options) -> model
    check     plan(model, options) -> Plan
    replay    replay(model, options, result: Result, edited: bool) -> Replay
    certify   certify(model, options, result: Result, budget) -> Replay                     (optional)
              obligations(model, options, result: Result) -> {file ending: SMT-LIB, each unsat}
    export    export(model, options) -> {file ending: text}                                 (optional)
    emit      emit(model, options, counterexample: Result | None) -> {ending: text}         (optional)

Any other module with a `plan` is a further action, such as `tune`. Before a result is shown, the runner
replays its evidence and has its certificate checked; if either fails, that is an `InternalError`. With
`edited`, the model is not the one that the result came from: only the run's inputs count, not its recorded
outputs. Any of these may raise `InputError`.

With no `options.bound` a check is about all time. The runner makes a pass `unknown` if it falls short of
that, or of the bound.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Result


@dataclass(frozen=True)
class Attempt:
    """One way to decide a property."""

    run: Callable[[Budget], Result]
    delay: float = 0.0
    """Seconds for which the attempt before this one runs alone."""
    share: float | None = None
    """Of the processor, relative to the other attempts. If all have one, it takes the place of `delay`."""


@dataclass(frozen=True)
class Task:
    """One property. The first final result of any attempt stands; else the best one learnt in the time.

    An attempt starts when the one before it has ended without a final result, or has run for `delay`
    seconds; in that case it gets a process of its own. A process builds the plan once and keeps it from task
    to task, so attempts may share caches. One that stops soon after `Budget.check` raises keeps its process.
    """

    property: str
    attempts: Sequence[Attempt]
    fault: bool = False
    """Looks for a fault of the model (`coefficients`, `deadlock`), in the time that the properties leave.

    It is reported only if violated.
    """
    seconds: float | None = None
    """A time limit shorter than the user's."""
    patience: float = math.inf
    """Seconds that other attempts get to find a proof, once one has ended with `holds` up to the bound."""
    refusal: InputError | None = None
    """Why this property cannot be checked. It has no attempts then, and the other properties still run."""


@dataclass(frozen=True)
class Plan:
    """The same model and options must give the same tasks in every process."""

    tasks: Sequence[Task]
    facts: Sequence[str] = ()
    """Lines shown above the results: what was read, and what is assumed."""
