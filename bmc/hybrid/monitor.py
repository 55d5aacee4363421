"""`bmc monitor`: derive and prove a monitor, judge the user's own, make test cases, or run it over a log."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.errors import InputError
from bmc.hybrid.check import facts
from bmc.hybrid.explain import broken_notes, margin_text, step_trace
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Archive, Model
from bmc.hybrid.modelplex.derive import Derived, NotDerived, derive, invariant_of, promises
from bmc.hybrid.modelplex.readings import acceptance
from bmc.hybrid.modelplex.testcases import Generator
from bmc.hybrid.options import HybridOptions, refuse_unused
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.rational import short_solution
from bmc.hybrid.sandbox.design import design
from bmc.output import refuse_foreign, write_csv
from bmc.result import Result, Scope, Table, Verdict
from bmc.task import Attempt, Plan, Task
from encoders.hybrid.logic.formulas import atoms, both, guarded, negation
from encoders.hybrid.logic.syntax import TRUE, Formula, post
from encoders.hybrid.logic.text import formula_lines, formula_text, number_text


def plan(archive: Archive, options: HybridOptions) -> Plan:
    model = archive.only()
    refuse_unused(options, "monitor")
    _refuse_overwriting(model, options)
    monitoring = _Monitoring(model, options)
    jobs = [
        ("log", monitoring.log, options.log is not None),
        ("candidate", monitoring.candidate, model.candidate is not None),
        (f"{options.kind}-monitor", monitoring.monitor, options.log is None and model.candidate is None),
        ("tests", monitoring.tests, options.tests is not None),
    ]
    if options.sandboxed:
        jobs = [(options.kind, monitoring.sandbox, True)]
    tasks = [Task(name, [Attempt(partial(_attempt, name, job))]) for name, job, asked in jobs if asked]
    assumed = [f"assuming: {formula_text(model.assumptions)}"] if model.assumptions != TRUE else []
    return Plan(tasks, [*facts(model), *assumed])


def _attempt(name: str, job: Callable[[str, Budget], Result], budget: Budget) -> Result:
    try:
        return job(name, budget)
    except NotDerived as reason:
        return Result(name, Verdict.UNKNOWN, Scope.BOUNDED, f"no monitor was derived: {reason}")


def _refuse_overwriting(model: Model, options: HybridOptions) -> None:
    taken = {os.path.realpath(path) for path in (model.source.name, options.log) if path is not None}
    for path in (options.margins, options.cases):
        if path is not None:
            if os.path.realpath(path) in taken:
                raise InputError(
                    "is already in use by this command, and would be overwritten", os.fspath(path)
                )
            taken.add(os.path.realpath(path))
            refuse_foreign(path)


class _Monitoring:
    def __init__(self, model: Model, options: HybridOptions) -> None:
        self._model = model
        self._options = options
        self._errors = bounds("--tolerance", options.tolerance, model.measured)
        self._derived: Derived | None = None

    def monitor(self, name: str, budget: Budget) -> Result:
        derived = self._derive(budget)
        summary, *notes = promises(derived, self._options)
        values = {"comparisons": str(len(list(atoms(derived.formula)))), "exact": str(int(derived.faithful))}
        table = Table(
            "monitor", ["xpost is x after the step"], [[line] for line in formula_lines(derived.formula)]
        )
        return Result(
            name, Verdict.HOLDS, Scope.UNBOUNDED, summary, values=values, notes=notes, tables=[table]
        )

    def sandbox(self, name: str, budget: Budget) -> Result:
        found = design(self._model, self._options, Prover(budget))
        lines = [[line] for line in formula_lines(found.derived.formula)]
        return Result(
            name,
            Verdict.HOLDS,
            Scope.UNBOUNDED,
            f"wherever the controller runs, the monitor accepts the fallback `{found.fallback_text}`",
            notes=found.notes,
            tables=[Table("monitor", ["xpost is x after the decision"], lines)],
        )

    def log(self, name: str, budget: Budget) -> Result:
        from bmc.hybrid.logs.result import LogJudge

        derived = self._derive(budget) if self._model.candidate is None else None
        return LogJudge(name, self._model, self._options, derived, Prover(budget)).run(
            self._options.log or "", budget
        )

    def candidate(self, name: str, budget: Budget) -> Result:
        model, prover, derived = self._model, Prover(budget), self._derive(budget)
        assert model.candidate is not None
        accepted, real = guarded(both(model.assumptions, model.candidate)), guarded(derived.formula)
        answer = prover.settle([accepted, negation(real)])
        if answer.outcome is Outcome.UNSAT:
            missed = prover.solve([model.assumptions, real, negation(accepted)]).outcome
            compared = {
                Outcome.UNSAT: "It is equivalent to the derived monitor.",
                Outcome.SAT: "It rejects some steps that the derived monitor accepts.",
                Outcome.UNKNOWN: "Whether it is equivalent to the derived monitor was not decided.",
            }
            summary = promises(
                replace(derived, exact=derived.exact and missed is Outcome.UNSAT), self._options
            )
            notes = [compared[missed], *summary[1:]]
            if prover.solve([accepted]).outcome is Outcome.UNSAT:
                notes[0] = "It accepts no step at all."
            return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, summary[0], notes=notes)
        return self._wrongly_accepted(name, derived, [accepted, negation(real)], prover)

    def tests(self, name: str, budget: Budget) -> Result:
        model, prover = self._model, Prover(budget)
        formula = self._derive(budget).formula if model.candidate is None else model.candidate
        monitor = acceptance(model, formula, self._errors)
        generator = Generator(model, monitor, invariant_of(model, prover), prover)
        symbols = model.symbols
        columns = ["branch", "sort", *symbols, "expected", "margin", "condition"]
        cases = list(itertools.islice(generator, self._options.tests))
        rows = [
            [
                *(str(case.branch), case.sort, *(number_text(case.values[symbol]) for symbol in symbols)),
                *("accept" if case.accepted else "reject", margin_text(case.margin), case.condition),
            ]
            for case in cases
        ]
        covered, branches = len({case.branch for case in cases}), len(generator.branches)
        notes = []
        if len(cases) == self._options.tests and len(cases) < 3 * branches:
            notes.append(f"--tests {3 * branches} is enough for every sort of case in every branch.")
        if self._options.cases is not None:
            write_csv(self._options.cases, columns, rows)
            notes.append(f"Written to {os.fspath(self._options.cases)}.")
        return Result(
            name,
            Verdict.MEASURED,
            Scope.UNBOUNDED,
            f"{len(cases)} cases, in {covered} of the monitor's {branches} branches",
            values={"cases": str(len(cases)), "branches": str(branches), "covered": str(covered)},
            notes=notes,
            tables=[Table("cases", columns, rows)],
        )

    def _wrongly_accepted(
        self, name: str, derived: Derived, query: Sequence[Formula], prover: Prover
    ) -> Result:
        model, unknown = self._model, Result(name, Verdict.UNKNOWN, Scope.BOUNDED)
        # A step is more telling from a safe state, and surely wrong only where the derived monitor is exact.
        for wishes in ([derived.provisos, guarded(invariant_of(model, prover))], [derived.provisos], []):
            answer = prover.solve([*wishes, *query])
            if answer.model is None or not (found := short_solution(prover, [*wishes, *query], answer, {})):
                continue
            values = {symbol: found.get(symbol, Fraction(0)) for symbol in model.symbols}
            before = {variable: values[variable] for variable in model.variables}
            after = before | {variable: values[post(variable)] for variable in model.state}
            if derived.rejects_rightly(model, self._options.kind, before, after, {}):
                return Result(
                    name,
                    Verdict.VIOLATED,
                    Scope.UNBOUNDED,
                    f"it accepts a step that the {self._options.kind} monitor must reject",
                    notes=broken_notes(acceptance(model, derived.formula, {}), values),
                    traces=[step_trace(before, after)],
                    evidence={"about": "candidate", "entry": model.name},
                )
        return replace(
            unknown, summary="it accepts more than the derived monitor, but no wrong step was confirmed"
        )

    def _derive(self, budget: Budget) -> Derived:
        self._derived = self._derived or derive(self._model, self._options, Prover(budget))
        return self._derived
