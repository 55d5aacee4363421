"""The tasks of an SMV model: one for each specification, then `consistency` and `deadlock`."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from bmc.engines.answer import Answer
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.options import DEFAULT_BOUND
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from bmc.smv.language.model import Logic, Model, Spec
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.faults import refuse_faults
from bmc.smv.single.explain import fault_result, spec_result
from bmc.smv.single.lowered import lowered
from bmc.task import Attempt, Plan, Task

if TYPE_CHECKING:
    from bmc.engines.bdd.checker import Checker as BddChecker
    from bmc.engines.smt.checker import Checker as SmtChecker
    from bmc.engines.unrolling import Methods

_SAT_SHARE = 0.2
"""Of the processor, for IC3 and for unrolling, beside the BDDs, whose own share falls as they grow."""
_CERTIFYING_SECONDS, _BDD_CERTIFYING_SHARE = 0.15, 0.1
"""Rechecking a model's reachable sets gets so many CPU seconds, and that share of all other work."""
_GATES_A_SECOND, _MOST_GATES = 6_000, 1_000_000
"""A set is not offered for a recheck that it could hardly get through, or is too large to be saved."""
_INDUCTION_PATIENCE, _BDD_PATIENCE = 1.0, 1.0
"""Seconds, one after the other, to try for a proof once the bound that the user gave has been searched."""
_SHORTENING_SECONDS = 3.0
_FAULT_SECONDS = {"consistency": 20.0, "deadlock": 5.0}
_METHODS = {Logic.INVARIANT: "invariant", Logic.LTL: "ltl", Logic.CTL: "ctl"}


def plan(model: Model, options: SmvOptions) -> Plan:
    if options.engine == "bdd" and model.infinite:
        raise InputError("--engine bdd cannot take unbounded integers or reals", model.scope.source.name)
    refuse_faults(model, (atom for spec in model.specs for atom in spec.atoms))
    engines = _Engines(model, options)
    tasks = [engines.spec_task(spec) for spec in model.specs]
    for name, plainly_holds in (("consistency", model.plainly_consistent), ("deadlock", model.total)):
        # They are reported in full when asked for by name, and when there is nothing else to check.
        asked = name in options.properties and all(spec.label != name for spec in model.specs)
        asked = asked or not (model.specs or options.properties)
        if asked or not plainly_holds:
            tasks.append(engines.fault_task(name, asked))
    return Plan(tasks, (_summary(model), *model.remarks))


def _summary(model: Model) -> str:
    inputs = sum(variable.section == "IVAR" for variable in model.variables)
    counts = {
        "state variable": len(model.variables) - inputs,
        "input": inputs,
        "fairness condition": len(model.justice) + len(model.compassion),
    }
    text = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    if model.compassion and any(spec.logic is Logic.CTL for spec in model.specs):
        text += "; CTL ignores COMPASSION, as in NuSMV"
    return text or "no variables"


class _Engines:
    """Each is built on first use, and keeps what it has learnt for the next property."""

    def __init__(self, model: Model, options: SmvOptions) -> None:
        self._model, self._options = model, options
        self._lowering = lowered(model)
        self._racing = options.engine == "auto" and not model.infinite
        self._hurried = self._racing and options.bound is not None
        self._solvers: dict[Methods, SmtChecker] = {}

    @cached_property
    def _bdd(self) -> "BddChecker":
        from bmc.engines.bdd.checker import Checker

        return Checker(self._lowering.whole, self._most_gates)

    def _most_gates(self) -> float:
        seconds = self._allow_certifying(_BDD_CERTIFYING_SHARE)
        return _GATES_A_SECOND * seconds if self._options.certificate is None else _MOST_GATES

    def _allow_certifying(self, share: float) -> float:
        used = self._lowering.seconds_certifying
        self._lowering.allowance = _CERTIFYING_SECONDS + share * (time.process_time() - used) - used
        return self._lowering.allowance

    def _smt(self, methods: "Methods") -> "SmtChecker":
        from bmc.engines.sat.abc import find_abc
        from bmc.engines.smt.checker import Checker

        if methods not in self._solvers:
            patience = _INDUCTION_PATIENCE if self._hurried else math.inf
            abc = find_abc() if self._racing else None
            self._solvers[methods] = Checker(self._lowering.whole, patience, methods, abc)
        return self._solvers[methods]

    def spec_task(self, spec: Spec) -> Task:
        if (formula := spec.formula) is None:
            unsupported = Result(spec.label, Verdict.UNKNOWN, Scope.BOUNDED, f"{spec.logic} is not supported")
            return Task(spec.label, [Attempt(lambda budget: unsupported)])

        def question() -> list[Any]:
            asked = self._lowering.formula(formula)
            return [asked.atom if spec.logic is Logic.INVARIANT else asked]

        report = partial(spec_result, self._model, self._lowering, spec)
        attempts = self._attempts(_METHODS[spec.logic], question, report)
        return Task(spec.label, attempts, patience=_BDD_PATIENCE if self._hurried else math.inf)

    def fault_task(self, name: str, asked: bool) -> Task:
        attempts = self._attempts(name, list, partial(fault_result, self._model, self._lowering, name))
        return Task(name, attempts, fault=not asked, seconds=None if asked else _FAULT_SECONDS[name])

    def _attempts(
        self, method: str, question: Callable[[], list[Any]], report: Callable[[Answer], Result]
    ) -> list[Attempt]:
        """The attempts at one question. `method` names the method of both checkers that answers it."""
        options = self._options
        wishes = {"witness": options.witness} if method == "ctl" else {}

        def solve(methods: "Methods", bound: int | None, budget: Budget, **more: Any) -> Result:
            answer = getattr(self._smt(methods), method)(*question(), bound, budget, **wishes, **more)
            self._allow_certifying(1.0)  # Rechecking a k-induction is much the same work as finding it.
            return report(answer)

        def bdd(budget: Budget) -> Result:
            result = report(getattr(self._bdd, method)(*question(), budget, **wishes))
            if method == "ltl" and result.traces and self._hurried:
                # Whoever gives a bound expects a shortest counterexample, which a fair cycle need not be.
                budget.learnt(result)
                with suppress(OutOfTime):
                    shorter = min(options.depth, len(result.traces[0].steps) - 2)
                    found = solve("all", max(0, shorter), budget.part(_SHORTENING_SECONDS))
                    return found if found.traces and shorter >= 0 else result
            return result

        def smt(methods: "Methods", budget: Budget) -> Result:
            def learnt(answer: Answer) -> None:
                budget.learnt(report(answer))
                if methods == "unrolling" and answer.depth:
                    # Most faults are shallow, so each clear step makes the next less likely to find one.
                    budget.outlook(min(1.0, math.sqrt(DEFAULT_BOUND / answer.depth)))

            return solve(methods, options.bound, budget, learnt=learnt)

        if not self._racing:
            return [Attempt(bdd if options.engine == "bdd" else partial(smt, "all"))]
        # Whoever gives a bound is waiting for the unrolling, and IC3 only gets the time that it leaves.
        apart = method in ("invariant", "ltl") and not self._hurried
        rivals: list[Methods] = ["unrolling", "ic3"] if apart else ["all"]
        share = 1.0 if self._hurried else _SAT_SHARE
        return [Attempt(bdd, share=1.0), *(Attempt(partial(smt, each), share=share) for each in rivals)]
