"""What a log's scan comes to, as a result."""

import contextlib
import math
import os
from dataclasses import replace
from fractions import Fraction

from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.errors import InputError
from bmc.hybrid.explain import broken_notes, explained, rounded, step_trace
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.logs.estimator import Estimator
from bmc.hybrid.logs.scan import Demands, Scan, Step, scan
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, promises
from bmc.hybrid.modelplex.readings import acceptance, judged, tracking
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from bmc.result import Chart, Result, Scope, Series, Verdict
from encoders.hybrid.logic.formulas import conjuncts, holds, names
from encoders.hybrid.logic.syntax import TRUE, Formula
from encoders.hybrid.logic.text import formula_text, number_text
from encoders.hybrid.modelplex.conditions import INFINITY, conditions_of
from encoders.hybrid.modelplex.tolerance import Acceptance

# Further places of a logged double show the errors of its arithmetic, and not only its rounding.
_MOST_PLACES = 6


class LogJudge:
    def __init__(
        self, name: str, model: Model, options: HybridOptions, derived: Derived | None, prover: Prover
    ) -> None:
        """With no `derived` monitor, it judges by the model's candidate."""
        self._name = name
        self._model = model
        self._options = options
        self._derived = derived
        formula = derived.formula if derived else model.candidate
        assert formula is not None
        self._errors = bounds("--tolerance", options.tolerance, model.measured)
        self._monitor = acceptance(model, formula, self._errors)
        self._safe = acceptance(model, model.safe_after_step, self._errors)
        found = tracking(model, (derived and derived.with_unmeasured) or formula, self._errors)
        self._history = Estimator(found) if found else None
        self._prover = prover

    def run(self, path: str | os.PathLike[str], budget: Budget) -> Result:
        def found(so_far: Scan) -> None:
            early = self._result(so_far)
            budget.learnt(replace(early, notes=[*early.notes, "The rest of the log was not read in time."]))

        demands = Demands(self._monitor, self._safe, self._solvable, self._history)
        return self._result(scan(self._model, demands, path, self._options.margins, budget, found))

    def _solvable(self, query: Formula) -> bool | None:
        outcome = self._prover.patiently([query]).outcome
        return None if outcome is Outcome.UNKNOWN else outcome is Outcome.SAT

    def _passes(self, monitor: Acceptance, readings: Values) -> bool | None:
        """None where it is not known whether any true values pass."""
        accepted = judged(monitor, readings)[0]
        if (
            accepted
            or monitor.branches is None
            or not conditions_of(monitor.assumptions, TRUE, {}).accepts(readings)
        ):
            return accepted
        if monitor.conditions.accepts(readings):
            return self._solvable(monitor.query(readings))
        # A comparison also fails, whatever the true values, if a divisor is within its error of zero.
        doubtful = any(leaf.judged(readings)[1] == -INFINITY for leaf in monitor.conditions.leaves())
        return None if doubtful and self._solvable(monitor.query(readings)) is not False else False

    def _result(self, seen: Scan) -> Result:
        title = f"the {self._options.kind} monitor" if self._derived else "the candidate"
        values = {"steps": str(seen.steps), "rejected": str(seen.rejected)}
        notes = self._caveats(seen)
        if (tightest := seen.tightest) and math.isfinite(seen.least_margin):
            margin = judged(self._monitor, self._model.step(tightest.before, tightest.after))[1]
            if isinstance(margin, Fraction):
                values |= {"least_margin": number_text(margin), "least_margin_step": str(tightest.number)}
                notes.insert(0, f"The least margin is {rounded(margin):g}, at step {tightest.number}.")
        chart = _chart(seen)
        if (step := seen.first_rejected) is None:
            summary = f"{title} accepts all {seen.steps:,} steps"
            result = Result(
                self._name, Verdict.HOLDS, Scope.BOUNDED, summary, seen.steps, values, notes, figures=[chart]
            )
            if self._derived and not self._derived.lasting:
                summary += ", but it looks only one cycle ahead, and a later one may have no safe decision"
                return replace(result, verdict=Verdict.UNKNOWN, summary=summary)
            return result
        readings = self._model.step(step.before, step.after)
        evidence = {"about": "log", "entry": self._model.name, "monitor": formula_text(self._monitor.monitor)}
        if seen.by_history and self._history:
            summary = f"{title} first rejects step {step.number} (line {step.line})"
            reasons = [f"Alone it would pass, but {self._history.reason}."]
            certain = self._derived is None or self._derived.is_exact_at(self._parameters(step.before))
            evidence["about"] = "history"
        elif self._model.unkept(step.before, step.after) or not self._passes(self._monitor, readings):
            summary = f"{title} first rejects step {step.number} (line {step.line})"
            reasons, certain = self._reasons(step), self._certain(step)
        else:
            summary, reasons, certain = "", [], False
        if not certain and (unsafe := self._unsafe(step)):
            summary, certain = unsafe, True
            evidence = {"about": "unsafe row", "entry": self._model.name}
        notes = [*reasons, f"It rejects {seen.rejected:,} of {seen.steps:,} steps.", *notes]
        if not certain:
            summary = summary or f"the state after step {step.number} (line {step.line}) was not shown safe"
            summary += ", but it is not exact there, so the model may allow that step" if reasons else ""
            return Result(
                self._name, Verdict.UNKNOWN, Scope.BOUNDED, summary, None, values, notes, figures=[chart]
            )
        return Result(
            self._name,
            Verdict.VIOLATED,
            Scope.UNBOUNDED,
            summary,
            values={"first_violation": str(step.number), "line": str(step.line), **values},
            notes=notes,
            traces=[
                step_trace(step.before, step.after, f"rows {step.number - 1} and {step.number} of the log")
            ],
            evidence=evidence,
            figures=[chart],
        )

    def _parameters(self, row: Values) -> Values:
        return {name: value for name, value in row.items() if name in self._model.parameters}

    def _unsafe(self, step: Step) -> str:
        """Which state of the step surely breaks the safety condition, and how."""
        rows = [(f"the state after step {step.number} (line {step.line})", step.after)]
        if step.number == 1 and self._model.loop:
            rows.insert(0, ("the first row", step.before))
        for title, row in rows:
            if self._passes(self._safe, self._model.step(row, row)) is False:
                broken = next(
                    part
                    for part in conjuncts(self._model.measurable(self._model.safe))
                    if not holds(part, row)
                )
                return f"{title} is unsafe: it breaks {explained(broken, row)}"
        return ""

    def _certain(self, step: Step) -> bool:
        if self._model.unkept(step.before, step.after):
            return True
        surely = self._passes(self._monitor, self._model.step(step.before, step.after)) is False
        if self._derived is None:
            return surely
        derived = self._derived if surely else replace(self._derived, exact=False)
        return derived.rejects_rightly(self._model, self._options.kind, step.before, step.after, self._errors)

    def _reasons(self, step: Step) -> list[str]:
        if unkept := self._model.unkept(step.before, step.after):
            return [f"The parameter {name} must keep one value, but does not." for name in unkept]
        values = self._model.step(step.before, step.after)
        notes = broken_notes(self._monitor, values)
        if self._options.tolerance is None and (error := self._rounding(values)):
            notes.append(
                "Decimals are read exactly. If the log is rounded, state its error: "
                f"--tolerance {number_text(error)} accepts this step."
            )
        return notes

    def _rounding(self, values: Values) -> Fraction | None:
        """Half a unit of the step's last decimal place, if that error would explain it."""
        places = max(len(number_text(value).partition(".")[2]) for value in values.values())
        error = Fraction(1, 2 * 10 ** min(places, _MOST_PLACES))
        with contextlib.suppress(InputError):
            errors = dict.fromkeys(self._model.measured, error)
            if places > 1 and judged(acceptance(self._model, self._monitor.monitor, errors), values)[0]:
                return error
        return None

    def _caveats(self, seen: Scan) -> list[str]:
        derived = self._derived
        notes = (
            promises(derived, self._options)[1:] if derived and (derived.unsolved or derived.loops) else []
        )
        if self._history and seen.first_rejected is None:
            notes.append(f"By the whole log, at its end {self._history.text()}.")
        known = (part for part in conjuncts(self._model.init) if names(part) <= set(seen.first_row))
        if outside := [formula_text(part) for part in known if not holds(part, seen.first_row)]:
            notes.append(
                f"The first row breaks {' & '.join(outside)}, so a proof of safety does not cover this run."
            )
        return notes


def _chart(seen: Scan) -> Chart:
    points = [(step, margin) for step, margin in seen.points.T.tolist() if math.isfinite(margin)]
    series = [
        Series("margin", [step for step, _ in points], [margin for _, margin in points]),
        Series("boundary", [1, seen.steps], [0, 0], "limit"),
    ]
    if seen.first_rejected:
        number = seen.first_rejected.number
        series.append(Series("first rejected", [number], [dict(points).get(number, 0)], "failure"))
    title = "margin" if seen.stride == 1 else f"least margin of every {seen.stride:,} steps"
    return Chart(title, "step", "margin", series)
