"""Runs and conditions in the user's terms."""

from decimal import Context, Decimal
from fractions import Fraction

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.simulate import TIME, Run
from bmc.hybrid.semantics.truth import nearly, satisfies
from bmc.result import Chart, Series, Trace
from encoders.hybrid.logic.formulas import atoms, conjuncts, negation
from encoders.hybrid.logic.syntax import TRUE, Compare, Formula, Number
from encoders.hybrid.logic.terms import Inexact, names_in
from encoders.hybrid.logic.text import number_text, shown, term_text
from encoders.hybrid.modelplex.conditions import Margin, conditions_of
from encoders.hybrid.modelplex.tolerance import Acceptance

ELAPSED = "(time)"
_SAMPLES = 24
_MOST_CHARTS = 6


def texts(values: Values) -> dict[str, str]:
    return {name: number_text(value) for name, value in values.items()}


def rounded(value: Fraction, digits: int = 9) -> Decimal:
    """For reading. Unlike `float`, it neither overflows nor underflows."""
    return Context(prec=digits).divide(value.numerator, value.denominator)


def trace_of(run: Run) -> Trace:
    steps = [
        ({ELAPSED: number_text(time)} if run.segments else {}) | texts(values) for time, values in run.history
    ]
    return Trace("run", steps, marked=len(steps) - 1)


def explained(formula: Formula, values: Values) -> str:
    """A condition, and for a comparison the values of its sides."""
    if not isinstance(formula, Compare):
        return shown(formula)
    try:
        left, right = nearly(formula.left, values), nearly(formula.right, values)
    except ZeroDivisionError:
        return f"{shown(formula)}, which divides by zero"
    digits = 9
    while left != right and rounded(left, digits - 1) == rounded(right, digits - 1):
        digits += 1
    found = [
        f"{text if len(text := term_text(side)) <= 12 else place} is {rounded(value, digits):g}"
        for side, value, place in (
            (formula.left, left, "the left side"),
            (formula.right, right, "the right side"),
        )
        if not isinstance(side, Number)
    ]
    return f"{shown(formula)}, where {' and '.join(found)}"


def step_trace(before: Values, after: Values, note: str = "") -> Trace:
    return Trace("step", [texts(before), texts(after)], marked=1, note=note)


def broken_conditions(monitor: Acceptance, values: Values) -> list[str]:
    """What a rejected step breaks. With errors, that may be several conditions that cannot hold at once."""
    if not monitor.conditions.accepts(values):
        return [explained(source, values) for source in dict.fromkeys(monitor.conditions.broken(values))]
    exact = dict.fromkeys(conditions_of(TRUE, monitor.monitor, {}).broken(values))
    return [f"{explained(source, values)}; errors that would mend this break the rest" for source in exact]


def broken_notes(monitor: Acceptance, values: Values) -> list[str]:
    return [f"It breaks {condition}." for condition in broken_conditions(monitor, values)]


def margin_text(margin: Margin) -> str:
    return number_text(margin) if isinstance(margin, Fraction) else str(margin)


def broken_part(safe: Formula, values: Values) -> Formula:
    return next(part for part in conjuncts(safe) if _breaks(part, values))


def _breaks(formula: Formula, values: Values) -> bool:
    try:
        return satisfies(negation(formula), values)
    except Inexact:
        return False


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
                (segment.start + moment[TIME], {n: nearly(p, moment) for n, p in segment.paths.items()})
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
                    and _breaks(atom, run.values)
                ):
                    level = float(rounded(nearly(limit, run.values)))
                    series.append(Series(shown(atom), [0, times[-1]], [level, level], "limit"))
        if name in blamed:
            series.append(Series("unsafe", times[-1:], heights[-1:], "failure"))
        charts.append(Chart(name, "time", name, series))
    return charts
