"""What a log's scan comes to, as a result."""

import math
import os
from dataclasses import replace
from fractions import Fraction

from bmc.engines.budget import Budget
from bmc.hybrid.explain import broken_notes, rounded, step_trace
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.logs.scan import Scan, Step, scan
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import Derived, promises
from bmc.hybrid.options import HybridOptions
from bmc.result import Chart, Result, Scope, Series, Verdict
from encoders.hybrid.logic.formulas import conjuncts, holds, names
from encoders.hybrid.logic.text import formula_text, number_text
from encoders.hybrid.modelplex.conditions import INFINITY, conditions_of

# Further places of a logged double show the errors of its arithmetic, and not only its rounding.
_MOST_PLACES = 6


class LogJudge:
    def __init__(self, name: str, model: Model, options: HybridOptions, derived: Derived | None) -> None:
        """With no `derived` monitor, it judges by the model's candidate."""
        self._name = name
        self._model = model
        self._options = options
        self._derived = derived
        formula = derived.formula if derived else model.candidate
        assert formula is not None
        self._formula = formula
        self._errors = bounds("--tolerance", options.tolerance, model.state)
        self._monitor = conditions_of(model.assumptions, formula, self._errors)

    def run(self, path: str | os.PathLike[str], budget: Budget) -> Result:
        def found(so_far: Scan) -> None:
            early = self._result(so_far)
            budget.learnt(replace(early, notes=[*early.notes, "The rest of the log was not read in time."]))

        return self._result(scan(self._model, self._monitor, path, self._options.margins, budget, found))

    def _result(self, seen: Scan) -> Result:
        title = f"the {self._options.kind} monitor" if self._derived else "the candidate"
        values = {"steps": str(seen.steps), "rejected": str(seen.rejected)}
        notes = self._caveats(seen)
        if (tightest := seen.tightest) and math.isfinite(seen.least_margin):
            margin = self._monitor.judged(self._model.step(tightest.before, tightest.after))[1]
            if isinstance(margin, Fraction):
                values |= {"least_margin": number_text(margin), "least_margin_step": str(tightest.number)}
                notes.insert(0, f"The least margin is {rounded(margin):g}, at step {tightest.number}.")
        chart = _chart(seen)
        if (step := seen.first_rejected) is None:
            summary = f"{title} accepts all {seen.steps:,} steps"
            return Result(
                self._name, Verdict.HOLDS, Scope.BOUNDED, summary, seen.steps, values, notes, figures=[chart]
            )
        summary = f"{title} first rejects step {step.number} (line {step.line})"
        notes = [*self._reasons(step), f"It rejects {seen.rejected:,} of {seen.steps:,} steps.", *notes]
        if not self._certain(step):
            summary += ", but it is not exact there, so the model may allow that step"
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
            evidence={"about": "log", "entry": self._model.name, "monitor": formula_text(self._formula)},
            figures=[chart],
        )

    def _certain(self, step: Step) -> bool:
        if self._derived is None or self._model.unkept(step.before, step.after):
            return True
        derived, values = self._derived, self._model.step(step.before, step.after)
        # A comparison also fails, whatever the true values, if a divisor is within its error of zero.
        if self._errors and any(leaf.judged(values)[1] == -INFINITY for leaf in self._monitor.leaves()):
            derived = replace(derived, exact=False)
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
        widened = conditions_of(
            self._model.assumptions, self._formula, dict.fromkeys(self._model.state, error)
        )
        return error if places > 1 and widened.accepts(values) else None

    def _caveats(self, seen: Scan) -> list[str]:
        notes = promises(self._derived, self._options)[1:] if self._derived and self._derived.unsolved else []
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
