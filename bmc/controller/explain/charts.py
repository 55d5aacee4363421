"""What `--plot` draws for a run."""

from collections.abc import Sequence
from fractions import Fraction

from bmc.controller.explain.runs import controls, references
from bmc.controller.semantics.run import Run
from bmc.result import Chart, Series
from encoders.controller.formats import Exact

_LARGEST = Fraction(10**300)
_MOST_POINTS, _MOST_LSB = 2000, 1000


def error_charts(run: Run, limit: Fraction | None) -> list[Chart]:
    """The signals and the error of the output that is furthest from the ideal one."""
    name, last = run.worst.output, len(run) - 1
    errors = run.errors(name).floats(run.datapath.types[name].step)
    marks = [] if limit is None else _limits("limit", 0, last, -limit, limit)
    if limit is not None and run.worst.error > limit:
        marks.append(Series("failure", [run.worst.sample], [errors[run.worst.sample]], "failure"))
    outputs = [_signal(run, name), _series(f"ideal {name}", run.ideal.reals(name))]
    return [
        Chart("Input and output", "sample", "value", [*_drives(run), *outputs]),
        Chart("Implementation less ideal", "sample", "error", [_series(f"error of {name}", errors), *marks]),
    ]


def overflow_chart(run: Run, name: str, wanted: Fraction) -> Chart:
    """The signal that overflows at the run's last sample, between the ends of its format."""
    layout, last = run.datapath.types[name], len(run) - 1
    assert not isinstance(layout, Exact)
    series = [
        *_drives(run),
        _signal(run, name),
        *_limits(f"range of {layout}", 0, last, layout.least * layout.step, layout.most * layout.step),
        Series("value wanted", [last], [_height(wanted)], "failure"),
    ]
    return Chart(f"Overflow of {name}", "sample", "value", series)


def band_chart(
    title: str, run: Run, name: str, band: Sequence[Fraction | None], first: int, failure: int | None
) -> Chart:
    """An output, with the band that it must stay in from sample `first` on."""
    last, heights = len(run) - 1, run.reals(name)
    integrals = [_signal(run, state) for state in run.datapath.state_names if state == "integral"]
    series = [*_drives(run), *integrals, _series(name, heights)]
    series += _limits("limit", min(first, last), last, *band)
    if failure is not None:
        series.append(Series("failure", [failure], [heights[failure]], "failure"))
    return Chart(title, "sample", "value", series)


def signal_chart(title: str, run: Run, *names: str) -> Chart:
    return Chart(title, "sample", "value", [_signal(run, name) for name in names])


def cycle_charts(run: Run, name: str) -> list[Chart]:
    """A signal and the control signals, each on its own scale. A small cycle is drawn in LSB."""
    charts = []
    for each in dict.fromkeys([name, *controls(run.datapath)[:3]]):
        words = run.columns([each])[each].floats(1)
        in_words = not run.datapath.has_floats and max(map(abs, words)) <= _MOST_LSB
        series = [_series(each, words) if in_words else _signal(run, each)]
        series += _limits("zero", 0, len(run) - 1, Fraction(0)) if min(words) == max(words) else []
        title = "Limit cycle" if each == name else "Control signal on the cycle"
        charts.append(Chart(title, "sample", "LSB" if in_words else "value", series))
    return charts


def _drives(run: Run) -> list[Series]:
    """The inputs and, in a loop, the control signals."""
    names = [entry.name for entry in run.datapath.inputs[:3]] + controls(run.datapath)[:3]
    types, labels = run.datapath.types, references(run.datapath)
    return [
        _series(labels.get(name, name), column.floats(types[name].step))
        for name, column in run.columns(names).items()
    ]


def _signal(run: Run, name: str) -> Series:
    return _series(name, run.reals(name))


def _series(name: str, heights: Sequence[float]) -> Series:
    """A line of steps. A long run is thinned to the lowest and highest sample of each short stretch."""
    stride, count = 2 * len(heights) // _MOST_POINTS + 1, len(heights)
    stretches = (range(start, min(start + stride, count)) for start in range(0, count, stride))
    kept = sorted(
        {end(part, key=heights.__getitem__) for part in stretches for end in (min, max)} | {count - 1}
    )
    return Series(name, kept, [heights[k] for k in kept], "steps")


def _limits(name: str, first: int, last: int, *ends: Fraction | None) -> list[Series]:
    heights = [_height(end) for end in ends if end is not None]
    return [Series(name * (not i), [first, max(last, 1)], [y] * 2, "limit") for i, y in enumerate(heights)]


def _height(value: Fraction) -> float:
    return float(max(-_LARGEST, min(_LARGEST, value)))
