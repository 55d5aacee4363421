"""Runs and conditions in the user's terms."""

from decimal import Context, Decimal
from fractions import Fraction

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.simulate import TIME, Run
from bmc.result import Chart, Series, Trace
from encoders.hybrid.logic.formulas import atoms, conjuncts, holds, negation
from encoders.hybrid.logic.syntax import Compare, Formula, Number
from encoders.hybrid.logic.terms import names_in, value_of
from encoders.hybrid.logic.text import formula_text, number_text, term_text
from encoders.hybrid.modelplex.conditions import Group, Margin

ELAPSED = "(time)"
_SAMPLES = 24
_MOST_CHARTS = 6


def texts(values: Values) -> dict[str, str]:
    return {name: number_text(value) for name, value in values.items()}


def rounded(value: Fraction) -> Decimal:
    """For reading. Unlike `float`, it neither overflows nor underflows."""
    return Context(prec=9).divide(value.numerator, value.denominator)


def trace_of(run: Run) -> Trace:
    steps = [
        ({ELAPSED: number_text(time)} if run.segments else {}) | texts(values) for time, values in run.history
    ]
    return Trace("run", steps, marked=len(steps) - 1)


def explained(formula: Formula, values: Values) -> str:
    """A condition, and for a comparison the values of its sides."""
    if not isinstance(formula, Compare):
        return formula_text(formula)
    found = []
    for side, place in ((formula.left, "the left side"), (formula.right, "the right side")):
        try:
            value = rounded(value_of(side, values))
        except ZeroDivisionError:
            return f"{formula_text(formula)}, which divides by zero"
        if not isinstance(side, Number):
            found.append(f"{text if len(text := term_text(side)) <= 12 else place} is {value:g}")
    return f"{formula_text(formula)}, where {' and '.join(found)}"


def step_trace(before: Values, after: Values, note: str = "") -> Trace:
    return Trace("step", [texts(before), texts(after)], marked=1, note=note)


def broken_notes(monitor: Group, values: Values) -> list[str]:
    return [f"It breaks {explained(source, values)}." for source in dict.fromkeys(monitor.broken(values))]


def margin_text(margin: Margin) -> str:
    return number_text(margin) if isinstance(margin, Fraction) else str(margin)


def broken_part(safe: Formula, values: Values) -> Formula:
    return next(part for part in conjuncts(safe) if holds(negation(part), values))


def charts_of(model: Model, run: Run) -> list[Chart]:
    """Each variable over time, those of the broken condition first, with the limit that it sets."""
    if not run.time:
        return []
    broken = broken_part(model.safe, run.values)
    states = [(Fraction(0), run.history[0][1])]
    for segment in run.segments:
        for k in range(_SAMPLES + 1):
            moment = {TIME: segment.duration * k / _SAMPLES}
            states.append(
                (segment.start + moment[TIME], {n: value_of(p, moment) for n, p in segment.paths.items()})
            )
    states.append((run.time, run.values))
    times = [float(rounded(time)) for time, _ in states]
    blamed = {name for atom in atoms(broken) for name in names_in(atom.left) | names_in(atom.right)}
    moving = [name for name in model.variables if len({values[name] for _, values in states}) > 1]
    charts = []
    for name in sorted(moving, key=lambda name: name not in blamed)[:_MOST_CHARTS]:
        heights = [float(rounded(values[name])) for _, values in states]
        series = [Series(name, times, heights)]
        for atom in atoms(broken):
            for side, limit in ((atom.left, atom.right), (atom.right, atom.left)):
                if (
                    term_text(side) == name
                    and names_in(limit).isdisjoint(moving)
                    and holds(negation(atom), run.values)
                ):
                    level = float(rounded(value_of(limit, run.values)))
                    series.append(Series(formula_text(atom), [0, times[-1]], [level, level], "limit"))
        if name in blamed:
            series.append(Series("unsafe", times[-1:], heights[-1:], "failure"))
        charts.append(Chart(name, "time", name, series))
    return charts
