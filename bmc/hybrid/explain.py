"""Runs and conditions in the user's terms."""

import itertools
from decimal import Context, Decimal
from fractions import Fraction

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.simulate import Run
from bmc.hybrid.semantics.truth import nearly
from bmc.result import Chart, Series, Trace
from encoders.hybrid.logic.formulas import atoms, conjuncts, gap, negation
from encoders.hybrid.logic.intervals import Interval, Real, State, enclose, middle, signs
from encoders.hybrid.logic.syntax import TRUE, Compare, Formula, Number
from encoders.hybrid.logic.terms import Inexact, names_in
from encoders.hybrid.logic.text import number_text, shown, term_text
from encoders.hybrid.modelplex.conditions import Margin, conditions_of
from encoders.hybrid.modelplex.tolerance import Acceptance

ELAPSED = "(time)"
_SAMPLES, _MOST_SAMPLES = 6, 240
_MOST_CHARTS = 6
_MOST_BRANCHES = 3
_DIGITS = 9


def texts(values: Values) -> dict[str, str]:
    return {name: number_text(value) for name, value in values.items()}


def rounded(value: Fraction, digits: int = _DIGITS) -> Decimal:
    """For reading. Unlike `float`, it neither overflows nor underflows."""
    return Context(prec=digits).divide(value.numerator, value.denominator)


def states_of(run: Run) -> list[State]:
    return [({ELAPSED: time} if run.segments else {}) | dict(values) for time, values in run.history]


def trace_of(run: Run) -> Trace:
    states = states_of(run)
    steps = [{name: _value_text(value) for name, value in state.items()} for state in states]
    enclosed = any(isinstance(value, Interval) for state in states for value in state.values())
    note = "Irrational values are enclosed rigorously, and shown rounded." if enclosed else ""
    return Trace("run", steps, marked=len(steps) - 1, note=note)


def _shortened(value: Real) -> Fraction:
    """An enclosed value gets the fewest digits that put it in its enclosure."""
    if not isinstance(value, Interval):
        return value
    shortened = (Fraction(rounded(middle(value), digits)) for digits in range(1, _DIGITS))
    return next((x for x in (Fraction(0), *shortened) if value.low <= x <= value.high), middle(value))


def _value_text(value: Real) -> str:
    if not isinstance(value, Interval):
        return number_text(value)
    near = rounded(_shortened(value))
    return f"{near:f}" if 1e-6 < abs(near) < 1e12 else f"{near:g}"


def explained(formula: Formula, values: State) -> str:
    """A condition, and for a comparison the values of its sides."""
    if not isinstance(formula, Compare):
        return shown(formula)
    try:
        left, right = (_shortened(enclose(side, values)) for side in (formula.left, formula.right))
    except ZeroDivisionError:
        return f"{shown(formula)}, which divides by zero"
    if 0 in signs(enclose(gap(formula), values)):
        left = right
    digits = _DIGITS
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
    """Only the controller knows which branch it meant, so a few of the others are named too."""
    others = itertools.islice(filter(None, monitor.conditions.other_branches(values)), _MOST_BRANCHES)
    return [
        *(f"It breaks {condition}." for condition in broken_conditions(monitor, values)),
        *(f"Another branch needs {explained(sources[0], values)}." for sources in others),
    ]


def margin_text(margin: Margin) -> str:
    return number_text(margin) if isinstance(margin, Fraction) else str(margin)


def broken_part(safe: Formula, run: Run) -> Formula:
    return next(part for part in conjuncts(safe) if _breaks(part, run))


def _breaks(formula: Formula, run: Run) -> bool:
    try:
        return run.satisfies(negation(formula))
    except Inexact:
        return False


def charts_of(model: Model, run: Run) -> list[Chart]:
    """Each variable over time, those of the broken condition first, with the limit that it sets."""
    if not run.time:
        return []
    broken = broken_part(model.safe, run)
    points = [(Fraction(0), run.history[0][1])]
    samples = max(_SAMPLES, _MOST_SAMPLES // len(run.segments))
    for segment in run.segments:
        moments = (segment.duration * k / samples for k in range(samples + 1))
        points += ((segment.start + moment, segment.motion.at(moment)) for moment in moments)
    points.append((middle(run.time), run.values))
    states = [(time, {name: middle(value) for name, value in state.items()}) for time, state in points]
    times = [float(rounded(time)) for time, _ in states]
    blamed = {name for atom in atoms(broken) for name in names_in(atom.left) | names_in(atom.right)}
    moving = [name for name in model.variables if len({values[name] for _, values in states}) > 1]
    charts = []
    for name in sorted(moving, key=lambda name: name not in blamed)[:_MOST_CHARTS]:
        heights = [float(rounded(values[name])) for _, values in states]
        series = [Series(name, times, heights)]
        for atom in atoms(broken):
            for side, limit in ((atom.left, atom.right), (atom.right, atom.left)):
                if term_text(side) == name and names_in(limit).isdisjoint(moving) and _breaks(atom, run):
                    level = float(rounded(nearly(limit, run.values)))
                    series.append(Series(shown(atom), [0, times[-1]], [level, level], "limit"))
        if name in blamed:
            series.append(Series("unsafe", times[-1:], heights[-1:], "failure"))
        charts.append(Chart(name, "time", name, series))
    return charts
