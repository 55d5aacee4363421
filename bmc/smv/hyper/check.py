"""The tasks of a HyperLTL formula: the formula itself, then `consistency` and `deadlock` of its models."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from bmc.engines.budget import Budget
from bmc.engines.hyper.checker import Checker, HyperAnswer
from bmc.errors import InputError
from bmc.result import Result
from bmc.smv.hyper.explain import explained
from bmc.smv.hyper.read import HyperModel, fallible, in_own_names
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.faults import refuse_faults
from bmc.smv.single import check as single
from bmc.task import Attempt, Plan, Task
from encoders.smv.lower import Lowering
from encoders.temporal.bounded import Semantics
from encoders.temporal.formula import atoms
from encoders.temporal.hyper import HyperFormula, Trace

_RIVAL_SHARE = 0.5
"""Of the processor, beside the first BDD search, which decides most formulas."""
_FAULT_SECONDS = 5.0


def plan(model: HyperModel, options: SmvOptions) -> Plan:
    engines = Engines(model, options)
    if options.engine == "bdd" and engines.infinite:
        raise InputError("--engine bdd cannot take integer or real variables", engines.infinite[0])
    for each in model.distinct:
        with in_own_names(each.scope.source, each.scope.path):
            refuse_faults(each, atoms(model.body) if each is model.distinct[0] else ())
    facts = [_summary(model), *model.remarks]
    task = Task(model.label, engines.attempts())
    return Plan([task, *_fault_tasks(model, options)], facts)


def _summary(model: HyperModel) -> str:
    return (
        " ".join(
            f"{'forall' if trace.universal else 'exists'} {trace.name}"
            + (f" of {trace.model.scope.source.name}" if model.distinct[1:] else "")
            for trace in model.prefix
        )
        + ": each ranges over the fair runs that go on for ever"
    )


def _fault_tasks(model: HyperModel, options: SmvOptions) -> Iterator[Task]:
    """A model with no fair run makes a forall true for no good reason, and a deadlock hides runs from it."""
    for each in fallible(model, options):
        for task in single.plan(each, options).tasks:
            name = each.scope.source.name if model.distinct[1:] else None
            attempts = [
                replace(attempt, run=partial(_blaming, name, attempt.run)) for attempt in task.attempts
            ]
            yield Task(task.property, attempts, fault=True, seconds=_FAULT_SECONDS)


def _blaming(file: str | None, run: Callable[[Budget], Result], budget: Budget) -> Result:
    result = run(budget)
    return replace(result, summary=f"in {file}, {result.summary}") if file else result


class Engines:
    def __init__(self, model: HyperModel, options: SmvOptions) -> None:
        self._model, self._options = model, options
        self._semantics = Semantics(options.semantics) if options.semantics else None
        self.infinite = [each.scope.source.name for each in model.distinct if each.infinite]
        self._lowering = Lowering(bool(self.infinite))

    def attempts(self) -> list[Attempt]:
        if self._options.engine == "smt" or self.infinite:
            return [Attempt(self._smt)]
        attempts = [Attempt(partial(self._bdd, False), share=1)]
        if self._options.engine != "bdd":
            attempts.append(Attempt(self._smt, share=_RIVAL_SHARE))
        if len(self._model.distinct) < len(self._model.prefix):
            # In a process of its own, since in the wrong order a single operation may never end.
            attempts.append(Attempt(partial(self._bdd, True), share=_RIVAL_SHARE))
        return attempts

    @cached_property
    def formula(self) -> HyperFormula:
        lowering = self._lowering
        prefix = tuple(
            Trace(
                trace.name,
                trace.universal,
                lowering.system(trace.model),
                None if trace.halt is None else lowering.condition(trace.halt),
                trace.model.scope.source,
            )
            for trace in self._model.prefix
        )
        return HyperFormula(prefix, lowering.formula(self._model.body))

    def _smt(self, budget: Budget) -> Result:
        checker, learnt = Checker(self.formula), partial(self._learnt, budget)
        # A value under a bounded semantics is for one depth, so the search stops there.
        bound = self._options.depth if self._semantics else self._options.bound
        return self._result(checker.smt(bound, budget, self._semantics, learnt))

    def _bdd(self, interleave: bool, budget: Budget) -> Result:
        checker, learnt = Checker(self.formula, interleave), partial(self._learnt, budget)
        return self._result(checker.bdd(budget, self._options.depth, self._semantics, learnt))

    def _learnt(self, budget: Budget, answer: HyperAnswer) -> None:
        budget.learnt(self._result(answer))

    def _result(self, answer: HyperAnswer) -> Result:
        return explained(self._model, self._options, self._lowering, answer)
